//! Creates and extends the replica's tables, and binds a map to the table as it is.

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::sync::OnceCell;
use tokio_postgres::Statement;

use super::catalog::{ColumnDefinition, TableDefinition};
use super::columns::{holds, takes_binary};
use super::ordered::RowStatements;
use super::sql::{column_type, identifier, list, literal, table_name};
use super::widening::Widening;
use crate::error::{Error, Result};
use crate::schema::{Field, TableMap, ValueType};

/// A map together with the table that it writes to. Statements call that table `t`.
pub struct Binding {
    pub map: Arc<TableMap>,
    pub definition: TableDefinition,
    pub table: String,
    /// For each field, its column and the cast that takes a value to the column's type.
    columns: Vec<(String, String)>,
    /// Every column reads its field's binary form as it is.
    pub takes_copy: bool,
    /// For each field, what makes its values fit for COPY, if that can be done for all.
    pub widenings: Option<Vec<Widening>>,
    pub copy: OnceCell<Statement>,
    pub row_statements: OnceCell<RowStatements>,
}

impl Binding {
    pub fn new(map: Arc<TableMap>, definition: TableDefinition) -> Result<Self> {
        let wrong = |cause: String| Error::usage(format!("{}: {} {cause}", map.file, map.target));
        if !definition.is_table {
            return Err(wrong("is not a table. Give the map another `target`".to_owned()));
        }
        if definition.hides_rows {
            return Err(wrong(
                "has row security, which would hide rows from deletes and clears. Let this role own the table, with NO \
                 FORCE ROW LEVEL SECURITY, or give it BYPASSRLS"
                    .to_owned(),
            ));
        }
        let (mut columns, mut takes_copy) = (Vec::new(), true);
        for field in &map.fields {
            let column = fitting_column(&map, &definition, field).map_err(|mismatch| wrong(mismatch.cause))?;
            let exact = takes_binary(column, field.value_type);
            takes_copy &= exact;
            // A `character` column compares with text only through a cast, which its index does not serve.
            let cast = if exact && column.base != "bpchar" { String::new() } else { format!("::{}", column.cast) };
            columns.push((identifier(&field.name), cast));
        }
        let table = table_name(&map.target);
        let widenings =
            map.fields.iter().map(|field| Widening::of(field.value_type, definition.column(&field.name)?)).collect();
        Ok(Self {
            map,
            definition,
            table,
            columns,
            takes_copy,
            widenings,
            copy: OnceCell::new(),
            row_statements: OnceCell::new(),
        })
    }

    /// Names what is legal in a user's table, and will hurt.
    pub fn warn(&self) {
        let Self { map, definition, table, .. } = self;
        if !definition.has_key_index(map) {
            let (target, key) = (&map.target, names(map, &map.key));
            tracing::warn!("{target} has no index on its key, which can be very slow: CREATE INDEX ON {table} ({key})");
        }
        if definition.is_unlogged {
            tracing::warn!(
                "{} is unlogged, so a crash empties it unnoticed: ALTER TABLE {table} SET LOGGED",
                map.target
            );
        }
    }

    pub fn column(&self, field: usize) -> &str {
        &self.columns[field].0
    }

    pub fn column_list(&self) -> String {
        list(self.columns.iter().map(|(name, _)| name.clone()), ", ")
    }

    /// A value of a field, as the column's type.
    pub fn cast(&self, field: usize, value: impl std::fmt::Display) -> String {
        format!("{value}{}", self.columns[field].1)
    }

    /// The test that a row has a key. `value` gets each key field's place in the key and in the row.
    pub fn has_key(&self, value: impl Fn(usize, usize) -> String) -> String {
        let equal = |(place, &field)| format!("t.{} = {}", self.column(field), self.cast(field, value(place, field)));
        list(self.map.key.iter().enumerate().map(equal), " AND ")
    }

    /// The fields that an update sets when the key stays. SQL needs one, even if all are key fields.
    pub fn updated_fields(&self) -> Vec<usize> {
        let others: Vec<_> = (0..self.columns.len()).filter(|field| !self.map.key.contains(field)).collect();
        if others.is_empty() { vec![0] } else { others }
    }

    pub fn row_types(&self) -> Vec<ValueType> {
        self.map.fields.iter().map(|field| field.value_type).collect()
    }

    pub fn key_types(&self) -> Vec<ValueType> {
        self.map.key.iter().map(|&field| self.map.fields[field].value_type).collect()
    }
}

/// Why a table cannot take a field.
pub struct Mismatch {
    pub cause: String,
    /// The clause of ALTER TABLE that puts it right.
    pub change: String,
}

pub fn fitting_column<'a>(
    map: &TableMap,
    definition: &'a TableDefinition,
    field: &Field,
) -> Result<&'a ColumnDefinition, Mismatch> {
    let (name, wanted) = (identifier(&field.name), column_type(field.value_type));
    match definition.column(&field.name) {
        Some(column) if holds(column, field.value_type, map.capacity(field)) => Ok(column),
        Some(column) => Err(Mismatch {
            cause: format!(
                "has the column {name} as {}, which would round or cut values. Alter it to {wanted}",
                column.declared
            ),
            change: format!("ALTER {name} TYPE {wanted} USING {name}::{wanted}"),
        }),
        None => Err(Mismatch {
            cause: format!("has no column {name}. Add it as {wanted}, or give the field a `target` or `skip = true`"),
            change: format!("ADD {name} {wanted}"),
        }),
    }
}

/// `CREATE SCHEMA IF NOT EXISTS` needs the right to create even when the schema is there.
pub fn create_schema(schema: &str) -> String {
    let body = format!(
        "BEGIN IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = {}) THEN CREATE SCHEMA {}; END IF; END",
        literal(schema),
        identifier(schema)
    );
    format!("DO {};", literal(&body))
}

pub fn create_table(map: &TableMap) -> String {
    let table = table_name(&map.target);
    let columns = list(map.fields.iter().map(column_definition), ", ");
    let mut sql = format!("CREATE TABLE {table} ({columns}, PRIMARY KEY ({}));", names(map, &map.key));
    for index in &map.indexes {
        sql += &format!("CREATE INDEX ON {table} ({});", names(map, index));
    }
    if let Some(comment) = &map.comment {
        sql += &format!("COMMENT ON TABLE {table} IS {};", literal(comment));
    }
    sql + &list(map.fields.iter().map(|field| comment(&table, field)), "")
}

/// Adds the columns that the table lacks. A field's `default` is for the rows that are there, and no others.
pub fn add_columns(map: &TableMap, definition: &TableDefinition) -> String {
    let table = table_name(&map.target);
    let add = |field: &Field| {
        let (name, column) = (identifier(&field.name), column_definition(field));
        let default = field.default.as_deref().map_or_else(|| "NULL".to_owned(), literal);
        format!(
            "ALTER TABLE {table} ADD {column} DEFAULT {default}; ALTER TABLE {table} ALTER {name} DROP DEFAULT; {}",
            comment(&table, field)
        )
    };
    list(map.fields.iter().filter(|field| definition.column(&field.name).is_none()).map(add), "")
}

/// Gives the rows their `default` in those new columns that a DBA has added ahead of the ALTER.
pub fn fill_added_columns(old: &TableMap, new: &TableMap, definition: &TableDefinition) -> String {
    let is_new = |field: &&Field| old.fields.iter().all(|known| known.name != field.name);
    let assign = |field: &Field| {
        let default = field.default.as_deref().filter(|_| definition.column(&field.name).is_some())?;
        Some(format!("{} = {}", identifier(&field.name), literal(default)))
    };
    let assignments = list(new.fields.iter().filter(is_new).filter_map(assign), ", ");
    if assignments.is_empty() { assignments } else { format!("UPDATE {} SET {assignments};", table_name(&new.target)) }
}

/// Gives an empty table that jrnsync created for `old` the columns and key of `new`. Grants and other indexes stay.
pub fn reshape(old: &TableMap, new: &TableMap, definition: &TableDefinition) -> String {
    let table = table_name(&new.target);
    let mut changes = Vec::new();
    for field in old.fields.iter().filter(|field| definition.column(&field.name).is_some()) {
        let name = identifier(&field.name);
        match new.fields.iter().find(|kept| kept.name == field.name) {
            None => changes.push(format!("DROP {name}")),
            Some(kept) if kept.value_type == field.value_type => {}
            Some(kept) => changes.push(format!("ALTER {name} TYPE {} USING NULL", column_type(kept.value_type))),
        }
    }
    let mut sql = list(changes.into_iter().map(|change| format!("ALTER TABLE {table} {change};")), "")
        + &add_columns(new, definition);
    let key = |map: &TableMap| map.key.iter().map(|&field| map.fields[field].name.clone()).collect::<BTreeSet<_>>();
    if key(old) != key(new) {
        let drop_key = format!(
            "DECLARE key name := (SELECT conname FROM pg_constraint WHERE conrelid = {0}::regclass AND contype = 'p');
             BEGIN IF key IS NOT NULL THEN EXECUTE format('ALTER TABLE %s DROP CONSTRAINT %I', {0}, key); END IF; END",
            literal(&table)
        );
        sql += &format!("DO {};", literal(&drop_key));
        for field in new.fields.iter().filter(|field| key(old).contains(&field.name)) {
            sql += &format!("ALTER TABLE {table} ALTER {} DROP NOT NULL;", identifier(&field.name));
        }
        sql += &format!("ALTER TABLE {table} ADD PRIMARY KEY ({});", names(new, &new.key));
    }
    sql
}

fn column_definition(field: &Field) -> String {
    format!("{} {}", identifier(&field.name), column_type(field.value_type))
}

pub fn names(map: &TableMap, fields: &[usize]) -> String {
    list(fields.iter().map(|&field| identifier(&map.fields[field].name)), ", ")
}

fn comment(table: &str, field: &Field) -> String {
    let comment =
        |text: &String| format!("COMMENT ON COLUMN {table}.{} IS {};", identifier(&field.name), literal(text));
    field.comment.as_ref().map(comment).unwrap_or_default()
}
