//! Finds, names and repairs the rows in which a table differs from its staged copy. All of it stays in the server.

use std::sync::Arc;

use tokio_postgres::Row;

use super::STAGED;
use crate::error::Error;
use crate::replica::catalog;
use crate::replica::connect::Connection;
use crate::replica::failure::Failure;
use crate::replica::rows::Binding;
use crate::replica::sql::{identifier, list};
use crate::schema::TableMap;

/// The key of each differing row, with its place in the copy and in the table. Statements call it `d`.
const FOUND: &str = "pg_temp.jrnsync_differences";
const SHOWN_OF_LOB: usize = 60;
const IS_COPY_ROW: &str = r#"s.ctid = d."copy row""#;
const IS_TABLE_ROW: &str = r#"t.ctid = d."table row" AND t.tableoid = d."table part""#;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DifferenceKind {
    /// Only the copy has the row.
    Missing,
    /// Only the replica has it.
    Extra,
    Differing,
}

#[derive(Default)]
pub struct Differences {
    /// In the order of [`DifferenceKind::ALL`].
    pub counts: [u64; 3],
    /// The first of each kind, by key.
    pub first: Vec<Difference>,
}

pub struct Difference {
    pub kind: DifferenceKind,
    /// Field names, with their values.
    pub key: Vec<(String, Option<String>)>,
    /// Field names, with their values in the copy and in the replica.
    pub columns: Vec<(String, Option<String>, Option<String>)>,
}

/// Valid until the end of the transaction that made it.
pub struct Comparison {
    client: Arc<Connection>,
    table: Binding,
}

impl Difference {
    pub fn describe_key(&self) -> String {
        list(self.key.iter().map(|(name, value)| format!("{name}={}", value.as_deref().unwrap_or("NULL"))), ", ")
    }
}

impl DifferenceKind {
    pub const ALL: [Self; 3] = [Self::Missing, Self::Extra, Self::Differing];

    pub fn name(self) -> &'static str {
        match self {
            Self::Missing => "missing",
            Self::Extra => "extra",
            Self::Differing => "differing",
        }
    }

    fn condition(self) -> &'static str {
        match self {
            Self::Missing => r#"d."table row" IS NULL"#,
            Self::Extra => r#"d."copy row" IS NULL"#,
            Self::Differing => r#"(d."copy row", d."table row") IS NOT NULL"#,
        }
    }
}

impl Differences {
    pub fn total(&self) -> u64 {
        self.counts.iter().sum()
    }
}

impl Comparison {
    pub(super) async fn new(client: Arc<Connection>, map: &Arc<TableMap>, to_repair: bool) -> Result<Self, Failure> {
        let absent = || Error::usage(format!("the table {} does not exist: `load` creates it", map.target));
        let table = Binding::new(map.clone(), catalog::definition(&client, &map.target).await?.ok_or_else(absent)?)?;
        let (name, keys) = (&table.table, columns(&table, "", &map.key));
        let all: Vec<_> = (0..map.fields.len()).collect();
        let each_key =
            |form: fn(&str) -> String| map.key.iter().map(|&field| form(table.column(field))).collect::<Vec<_>>();
        let lock = if to_repair { format!("LOCK TABLE {name} IN SHARE ROW EXCLUSIVE MODE;") } else { String::new() };
        // With no unique index a key can be there twice, and the second row is an extra one.
        let nth = if table.definition.guards_key(map) {
            "1".to_owned()
        } else {
            format!("row_number() OVER (PARTITION BY {keys})")
        };
        let sql = format!(
            r#"{lock} SET LOCAL enable_seqscan = on;
               CREATE TEMPORARY TABLE {FOUND} ON COMMIT DROP AS
               SELECT {}, s.ctid AS "copy row", t."table row", t."table part"
               FROM {STAGED} s
               FULL JOIN (SELECT {}, ctid AS "table row", tableoid AS "table part", {nth} AS "nth row" FROM {name}) t
                 ON {} AND t."nth row" = 1
               WHERE s.ctid IS NULL OR t."table row" IS NULL OR ROW({}) IS DISTINCT FROM ROW({});
               ANALYZE {FOUND}"#,
            each_key(|key| format!("coalesce(s.{key}, t.{key}) AS {key}")).join(", "),
            table.column_list(),
            each_key(|key| format!("s.{key} = t.{key}")).join(" AND "),
            columns(&table, "s.", &all),
            columns(&table, "t.", &all),
        );
        client.batch_execute(&sql).await?;
        Ok(Self { client, table })
    }

    /// Counts the differences, and names at most `most` of each kind.
    pub async fn differences(&self, most: u32) -> Result<Differences, Failure> {
        let (table, map) = (&self.table, &self.table.map);
        let array = |fields: &[usize], form: fn(&str) -> String| {
            list(fields.iter().map(|&field| form(table.column(field))), ", ")
        };
        let all: Vec<_> = (0..map.fields.len()).collect();
        let values = |row: &str| list(all.iter().map(|&field| shown(table, row, field)), ", ");
        let mut differences = Differences::default();
        for (kind, count) in DifferenceKind::ALL.into_iter().zip(&mut differences.counts) {
            let (these, order) = (format!("FROM {FOUND} d WHERE {}", kind.condition()), columns(table, "d.", &map.key));
            let row = self.client.query_typed_one(&format!("SELECT count(*) {these}"), &[]).await?;
            *count = row.try_get::<_, i64>(0)?.cast_unsigned();
            let query = format!(
                "SELECT ARRAY[{}], ARRAY[{}], ARRAY[{}], ARRAY[{}] FROM (SELECT * {these} ORDER BY {order} LIMIT {most}) d
                 LEFT JOIN {STAGED} s ON {IS_COPY_ROW} LEFT JOIN {} t ON {IS_TABLE_ROW} ORDER BY {order}",
                array(&map.key, |column| format!("d.{column}::text")),
                values("s"),
                values("t"),
                array(&all, |column| format!("s.{column} IS DISTINCT FROM t.{column}")),
                table.table,
            );
            for row in self.client.query_typed(&query, &[]).await? {
                differences.first.push(difference(map, kind, &row)?);
            }
        }
        Ok(differences)
    }

    /// Makes the differing rows as the copy has them, and touches no other.
    pub async fn repair(&self) -> Result<(), Failure> {
        self.refuse_cascades().await?;
        let (binding, table) = (&self.table, &self.table.table);
        let [missing, extra, differing] = DifferenceKind::ALL.map(DifferenceKind::condition);
        // Two rows that swap their values in a second unique index can only be removed and added again.
        let replace = !binding.definition.reacts && binding.definition.is_ordered(&binding.map);
        let (replaced, updated) = if replace { (differing, "false") } else { ("false", differing) };
        let assign = |field| format!("{0} = s.{0}", binding.column(field));
        let all: Vec<_> = (0..binding.map.fields.len()).collect();
        // One statement, at whose end a foreign key to the table itself is checked. The counts put its parts in order.
        let sql = format!(
            "WITH deleted AS (DELETE FROM {table} t USING {FOUND} d WHERE {IS_TABLE_ROW} AND ({extra} OR {replaced}) RETURNING 1),
                  updated AS (UPDATE {table} t SET {} FROM {FOUND} d JOIN {STAGED} s ON {IS_COPY_ROW}
                              WHERE {IS_TABLE_ROW} AND {updated} AND (SELECT count(*) FROM deleted) >= 0 RETURNING 1)
             INSERT INTO {table} ({}) OVERRIDING SYSTEM VALUE SELECT {} FROM {FOUND} d JOIN {STAGED} s ON {IS_COPY_ROW}
             WHERE ({missing} OR {replaced}) AND (SELECT count(*) FROM deleted) + (SELECT count(*) FROM updated) >= 0;
             SET CONSTRAINTS ALL IMMEDIATE",
            list(binding.updated_fields().into_iter().map(assign), ", "),
            binding.column_list(),
            columns(binding, "s.", &all),
        );
        Ok(self.client.batch_execute(&sql).await?)
    }

    /// Any chain of foreign keys begins with a child of this table, so those are enough to look at.
    async fn refuse_cascades(&self) -> Result<(), Failure> {
        let (binding, table, oid) = (&self.table, &self.table.table, self.table.definition.storage.oid);
        let is_mapped = |column: &String| binding.map.fields.iter().any(|field| field.name == *column);
        for (_, action) in catalog::ForeignKeys::from_tables(&self.client, &[oid]).await?.direct(oid) {
            let changes = |column: &String| format!("t.{0} IS DISTINCT FROM s.{0}", identifier(column));
            let changes = list(action.parent.columns.iter().filter(|column| is_mapped(column)).map(changes), " OR ");
            // The action comes after the repair, when a table that refers to itself is as the copy has it.
            let refers_to_itself = action.child.root == action.parent.root;
            let (child, join) = (&action.child.table, action.join());
            let parents = match action.on_delete {
                _ if refers_to_itself && !action.child.columns.iter().all(is_mapped) => continue,
                true => DifferenceKind::Extra.condition().to_owned(),
                false if changes.is_empty() => continue,
                false => format!("EXISTS (SELECT FROM {STAGED} s WHERE {IS_COPY_ROW} AND ({changes}))"),
            };
            let children = if refers_to_itself { STAGED } else { child };
            let query = format!(
                "SELECT count(*) FROM {FOUND} d JOIN {table} t ON {IS_TABLE_ROW} JOIN {children} c ON {join} WHERE {parents}"
            );
            let rows: i64 = self.client.query_typed_one(&query, &[]).await?.try_get(0)?;
            if rows > 0 {
                let cause = format!(
                    "a foreign key would delete or change {rows} rows of {child}, whose parents the copy lacks"
                );
                return Err(Failure::rejected(cause));
            }
        }
        Ok(())
    }
}

/// A value as text. Of a long LOB that is its length, a digest and its start, so that two that differ look different.
fn shown(binding: &Binding, row: &str, field: usize) -> String {
    let (map, text) = (&binding.map, format!("{row}.{}::text", binding.column(field)));
    if map.fields[field].column.is_none_or(|column| map.columns[column].lob().is_none()) {
        return text;
    }
    format!(
        "CASE WHEN length({text}) > {SHOWN_OF_LOB} THEN format('(%s characters, SHA-256 %s) %s...', length({text}), \
         left(encode(sha256(convert_to({text}, 'UTF8')), 'hex'), 8), left({text}, {SHOWN_OF_LOB})) ELSE {text} END"
    )
}

fn columns(binding: &Binding, prefix: &str, fields: &[usize]) -> String {
    list(fields.iter().map(|&field| format!("{prefix}{}", binding.column(field))), ", ")
}

fn difference(map: &TableMap, kind: DifferenceKind, row: &Row) -> Result<Difference, Failure> {
    let texts = |place| row.try_get::<_, Vec<Option<String>>>(place);
    let key = map.key.iter().map(|&field| map.fields[field].name.clone()).zip(texts(0)?).collect();
    let values = map.fields.iter().zip(texts(1)?).zip(texts(2)?).zip(row.try_get::<_, Vec<bool>>(3)?);
    let columns = values
        .filter(|(_, differs)| *differs && kind == DifferenceKind::Differing)
        .map(|(((field, copy), replica), _)| (field.name.clone(), copy, replica));
    Ok(Difference { kind, key, columns: columns.collect() })
}
