//! Binds a map to the replica's table as it is.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use tokio::sync::OnceCell;
use tokio_postgres::Statement;

use super::ordered::RowStatements;
use super::plans::Plans;
use super::widening::Widening;
use crate::error::{Error, Result};
use crate::replica::catalog::columns::{holds, takes_binary};
use crate::replica::catalog::{ColumnDefinition, TableDefinition};
use crate::replica::sql::{column_type, identifier, list, table_name};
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
    pub(super) plans: RefCell<Option<Plans>>,
    /// Rows may be waiting for their keys.
    pub has_duplicates: Cell<bool>,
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
            plans: RefCell::default(),
            has_duplicates: Cell::new(false),
        })
    }

    /// Names what is legal in a user's table, and will hurt.
    pub fn warn(&self) {
        let Self { map, definition, table, .. } = self;
        for Mismatch { cause, change } in fixed_keys(map, definition) {
            tracing::warn!("{} {cause}: ALTER TABLE {table} {change}", map.target);
        }
        for field in map.fields.iter().filter(|field| field.date.is_some()) {
            let (target, name) = (&map.target, identifier(&field.date_name()));
            match definition.column(&field.date_name()).map(ColumnDefinition::date) {
                Some(None) => {
                    tracing::warn!("{target} has a column {name} that its `date` did not make: drop or rename it")
                }
                found if found != Some(field.date) && !definition.is_owner => {
                    tracing::warn!("{target} cannot get its date {name}, since the role does not own the table")
                }
                _ => {}
            }
        }
        if definition.is_unlogged {
            tracing::warn!(
                "{} is unlogged, so a crash empties it unnoticed: ALTER TABLE {table} SET LOGGED",
                map.target
            );
        }
    }

    pub fn oid(&self) -> u32 {
        self.definition.storage.oid
    }

    /// Whether the table has columns that the user fills, or that their defaults do.
    pub fn has_own_columns(&self) -> bool {
        self.definition.columns.iter().filter(|column| !column.is_computed).count() > self.columns.len()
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
        let settable = || (0..self.columns.len()).find(|&field| !self.definition.is_fixed(&self.map, field));
        if others.is_empty() { Vec::from_iter(settable()) } else { others }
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

/// The key columns that would stop a change of key. Only folded changes make that a delete and an insert.
pub fn fixed_keys(map: &TableMap, definition: &TableDefinition) -> Vec<Mismatch> {
    let fixed = map.key.iter().filter(|&&key| definition.is_ordered(map) && definition.is_fixed(map, key));
    let mismatch = |name| Mismatch {
        cause: format!("has the key column {name} as GENERATED ALWAYS, so an update that changes it would be rejected"),
        change: format!("ALTER {name} SET GENERATED BY DEFAULT"),
    };
    fixed.map(|&key| mismatch(identifier(&map.fields[key].name))).collect()
}

pub fn fitting_column<'a>(
    map: &TableMap,
    definition: &'a TableDefinition,
    field: &Field,
) -> Result<&'a ColumnDefinition, Mismatch> {
    let (name, wanted) = (identifier(&field.name), column_type(field.value_type));
    // An update sets every column but the key's, and must set some.
    let is_updated = || {
        map.key.iter().all(|&key| map.fields[key].name != field.name)
            || (0..map.fields.len()).all(|field| definition.is_fixed(map, field))
    };
    let generated = |cannot: &str, clause: &str| Mismatch {
        cause: format!(
            "has the column {name} as GENERATED ALWAYS, which {cannot}. Alter it with {clause}, or give its field \
             `skip = true`"
        ),
        change: format!("ALTER {name} {clause}"),
    };
    match definition.column(&field.name) {
        Some(column) if column.is_computed => Err(generated("takes no value from the source", "DROP EXPRESSION")),
        Some(column) if column.is_fixed && is_updated() => {
            Err(generated("no update can set", "SET GENERATED BY DEFAULT"))
        }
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
