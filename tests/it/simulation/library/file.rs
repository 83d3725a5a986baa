//! A physical file of the model. Every value is a string of digits, or empty.

use std::collections::BTreeMap;

use jrnsync::demo::writer::{Column, Record, Table, Value};

pub const LIBRARY: &str = "PRODLIB";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Char(usize),
    Zoned(usize),
    Packed(usize),
}

#[derive(Clone)]
pub struct Field {
    pub name: String,
    pub kind: Kind,
    pub default: Option<u32>,
}

pub type Row = Vec<String>;

#[derive(Clone)]
pub struct File {
    pub name: String,
    /// The first is the key, if it has one.
    pub fields: Vec<Field>,
    pub is_keyed: bool,
    /// Each member's rows, by record number.
    pub members: BTreeMap<String, BTreeMap<u64, Row>>,
    pub journal: Option<&'static str>,
}

impl File {
    pub fn new(name: &str, is_keyed: bool, journal: Option<&'static str>) -> Self {
        let fields = [("ID", Kind::Packed(7)), ("QTY", Kind::Zoned(5)), ("NOTE", Kind::Char(6))];
        let fields = fields.map(|(name, kind)| Field { name: name.into(), kind, default: None }).into();
        Self { name: name.into(), fields, is_keyed, members: [(name.into(), BTreeMap::new())].into(), journal }
    }

    pub fn table(&self) -> Table {
        let column = |Field { name, kind, default }: &Field| {
            let column = match *kind {
                Kind::Char(length) => Column::char(name, length),
                Kind::Zoned(digits) => Column::zoned(name, digits, 0),
                Kind::Packed(digits) => Column::packed(name, digits, 0),
            };
            default.map_or(column.clone(), |default| column.with(&format!("default = {default}")))
        };
        let table = Table::new(&format!("{LIBRARY}/{}", self.name), self.fields.iter().map(column).collect::<Vec<_>>());
        if self.is_keyed { table.key(&["ID"]) } else { table }
    }

    pub fn records(&self) -> Vec<(&str, Vec<Record>)> {
        let table = self.table();
        let records = |member: &str, rows: &BTreeMap<u64, Row>| {
            rows.iter().map(|(&rrn, row)| table.member(member).record(rrn, &values(row))).collect()
        };
        self.members.iter().map(|(member, rows)| (member.as_str(), records(member, rows))).collect()
    }

    pub fn rows_mut(&mut self) -> impl Iterator<Item = &mut Row> {
        self.members.values_mut().flat_map(BTreeMap::values_mut)
    }

    /// As [`shown`] gives the replica's.
    pub fn rows(&self) -> Vec<String> {
        let named = |row: &Row| self.fields.iter().map(|field| field.name.to_lowercase()).zip(row.clone()).collect();
        shown(self.members.values().flat_map(BTreeMap::values).map(named))
    }

    /// As the script would export it.
    pub fn csv(&self) -> String {
        let names: Vec<_> = self.fields.iter().map(|field| field.name.as_str()).collect();
        let lines = self.members.iter().flat_map(|(member, rows)| {
            rows.iter().map(move |(rrn, row)| format!("{member},{rrn},{}\n", row.join(",")))
        });
        format!("_MEMBER,_RRN,{}\n{}", names.join(","), lines.collect::<String>())
    }
}

pub fn values(row: &Row) -> Vec<Value> {
    row.iter().map(|value| Value::from(value.as_str())).collect()
}

/// Rows in an order, each with its columns in an order.
pub fn shown(rows: impl Iterator<Item = BTreeMap<String, String>>) -> Vec<String> {
    let mut rows: Vec<_> = rows.map(|row| format!("{row:?}")).collect();
    rows.sort();
    rows
}
