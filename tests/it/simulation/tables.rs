//! The simulated tables: at the source, in the replica, and as text by which the two are compared.

use std::collections::BTreeMap;

use jrnsync::demo::writer::{Column, Table, Value};

/// The user's own tables, with second unique indexes and foreign keys. The source keeps the same constraints.
pub const OWN_TABLES: &str = "
    CREATE SCHEMA sim; CREATE TABLE sim.seats (id int PRIMARY KEY, code text UNIQUE, qty numeric(9,2));
    CREATE TABLE sim.parts (id int PRIMARY KEY, code text UNIQUE, qty numeric(9,2));
    CREATE TABLE sim.prices (id int PRIMARY KEY REFERENCES sim.parts, code text, qty numeric(9,2));
    CREATE TABLE sim.uses (id int PRIMARY KEY, code text REFERENCES sim.parts (code), qty numeric(9,2))";
/// The place among the [`members`] of the table that the foreign keys refer to.
pub const PARTS: usize = 0;

/// Every row of the replica, in the words of [`describe`].
pub const REPLICA_STATE: &str = "
    SELECT coalesce(string_agg(line, ' ' ORDER BY line COLLATE \"C\"), '') FROM (
        SELECT format('%s#%s(%s,%s,%s)', member, rrn, id, code, qty::int) AS line FROM (
            SELECT 'STOCK' AS member, NULL::bigint AS rrn, id, code, qty FROM sim.stock
            UNION ALL SELECT 'SEATS', NULL, id, code, qty FROM sim.seats
            UNION ALL SELECT 'PARTS', NULL, id, code, qty FROM sim.parts
            UNION ALL SELECT 'PRICES', NULL, id, code, qty FROM sim.prices
            UNION ALL SELECT 'USES', NULL, id, code, qty FROM sim.uses
            UNION ALL SELECT 'LOG', _rrn, id, code, qty FROM sim.log
            UNION ALL SELECT _member, NULL, id, code, qty FROM sim.sales
            UNION ALL SELECT _member, _rrn, id, code, qty FROM sim.notes) AS rows) AS lines";

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Row {
    pub id: i32,
    pub code: char,
    pub quantity: Option<i32>,
    /// The column that an ALTER adds.
    pub added: Option<i32>,
}

/// A member's rows by record number.
pub type Rows = BTreeMap<u64, Row>;

/// The column by which a row refers to one of PARTS.
#[derive(Clone, Copy, PartialEq)]
pub enum ForeignKey {
    Id,
    Code,
}

pub struct Member {
    pub name: &'static str,
    pub table: Table,
    pub mapped: bool,
    pub unique_id: bool,
    pub unique_code: bool,
    /// The only member of its file, as a table that SQL can clear is.
    pub alone: bool,
    pub altered: bool,
    pub foreign_key: Option<ForeignKey>,
}

impl Member {
    pub fn new(name: &'static str, table: Table) -> Self {
        Self {
            name,
            table,
            mapped: true,
            unique_id: true,
            unique_code: false,
            alone: true,
            altered: false,
            foreign_key: None,
        }
    }

    /// Its table of the life histories, with a longer CODE.
    pub fn widened(&self) -> Table {
        let table = file_with(self.name, true, 5);
        if self.unique_id { table.key(&["ID"]) } else { table }
    }

    pub fn values(&self, row: Row) -> Vec<Value> {
        let added = self.altered.then(|| row.added.into());
        [row.id.into(), row.code.to_string().into(), row.quantity.into()].into_iter().chain(added).collect()
    }
}

pub fn file(name: &str, nullable: bool) -> Table {
    file_with(name, nullable, 3)
}

fn file_with(name: &str, nullable: bool, code_length: usize) -> Table {
    let quantity = Column::packed("QTY", 7, 2);
    let columns = [
        Column::integer("ID").with("identity = true"),
        Column::char("CODE", code_length),
        if nullable { quantity.nullable() } else { quantity },
    ];
    Table::new(&format!("SIM/{name}"), columns)
}

pub fn members(nullable: bool) -> Vec<Member> {
    let file = |name| file(name, nullable);
    let keyed = |name| file(name).key(&["ID"]);
    let plain = Member::new;
    let one_of =
        |name, file: Table| Member { alone: false, ..plain(name, file.with("members = \"all\"").member(name)) };
    let child = |name, key| Member { foreign_key: Some(key), ..plain(name, keyed(name)) };
    vec![
        Member { unique_code: true, ..plain("PARTS", keyed("PARTS")) },
        child("PRICES", ForeignKey::Id),
        child("USES", ForeignKey::Code),
        plain("STOCK", keyed("STOCK")),
        Member { unique_code: true, ..plain("SEATS", keyed("SEATS")) },
        Member { unique_id: false, ..plain("LOG", file("LOG").after_images_only()) },
        one_of("NORTH", keyed("SALES")),
        one_of("SOUTH", keyed("SALES")),
        Member { unique_id: false, ..one_of("NOTES", file("NOTES")) },
        Member { unique_id: false, ..one_of("OLDER", file("NOTES")) },
        Member { mapped: false, ..plain("OTHER", keyed("OTHER")) },
    ]
}

pub fn describe(members: &[Member], rows: &[Rows]) -> String {
    let mut lines = Vec::new();
    for (member, rows) in members.iter().zip(rows).filter(|(member, _)| member.mapped) {
        for (rrn, Row { id, code, quantity, added }) in rows {
            let rrn = if member.unique_id { String::new() } else { rrn.to_string() };
            let quantity = quantity.map(|quantity| quantity.to_string()).unwrap_or_default();
            let added = added.map(|added| format!(",{added}")).unwrap_or_default();
            lines.push(format!("{}#{rrn}({id},{code},{quantity}{added})", member.name));
        }
    }
    lines.sort();
    lines.join(" ")
}
