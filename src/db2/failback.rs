//! The statements that turn a row of a copy into the replica's. Each names all the old values that SQL can compare, so
//! it passes over a row that has changed since the copy. An error says why there is no such statement.

use super::clauses::{is_comparable, is_in_key, overriding, push_insert, push_list, push_test, push_update};
use super::literal::{column_name, push_constant, table_name};
use crate::schema::row::{Cell, cells};
use crate::schema::{Column, ColumnValue, Field, Generated, TableMap, ValueType};

/// In characters. Db2 takes 2 MB, as UTF-16.
const LONGEST_STATEMENT: usize = 1_000_000;
/// The bytes of the values that one statement can write: each takes up to four hex digits.
pub const MOST_BYTES: usize = 200_000;

/// What a copy does not tell of its table.
#[derive(Clone, Copy, Default)]
pub struct BlindSpots {
    /// A CSV shows the empty string as NULL.
    pub empty_strings: bool,
    /// Some of its NULLs or zeros stand in for invalid bytes.
    pub invalid_values: bool,
}

/// Each statement is appended to the `sql` that is given, with no semicolon.
pub struct Statements<'a> {
    map: &'a TableMap,
    blind_spots: BlindSpots,
    /// In SQL, by their place in the map's `columns`.
    names: Vec<String>,
}

/// The values that a statement has to write. Where the replica has none for a generated column, Db2 gives one.
pub fn written<'a>(map: &'a TableMap, old: Option<&'a [u8]>, new: &'a [u8]) -> Vec<ColumnValue<'a>> {
    let is_given = |new: &ColumnValue| match new.generated {
        Some(Generated::Expression) => false,
        Some(_) => new.cell != Cell::Null,
        None => true,
    };
    let mut values = Vec::with_capacity(map.fields.len());
    let Some(old) = old else {
        values.extend(map.values(new).filter(is_given));
        return values;
    };
    let pairs = || map.values(new).zip(map.values(old)).filter(|(new, _)| is_given(new));
    // Db2 would give a row change timestamp that is not set the time of the script.
    let is_stamp = |new: &ColumnValue| new.generated.is_some() && new.field.value_type == ValueType::Timestamp;
    let differs = pairs().any(|(new, old)| new.cell != old.cell);
    values.extend(pairs().filter(|(new, old)| new.cell != old.cell || (differs && is_stamp(new))).map(|(new, _)| new));
    values
}

/// Makes an identity go on with this number.
pub fn restart(map: &TableMap, field: &Field, next: i128) -> Result<String, String> {
    let (table, column) = (table_name(map.source)?, column_name(&map.source_name(field))?);
    Ok(format!("ALTER TABLE {table} ALTER COLUMN {column} RESTART WITH {next}"))
}

impl<'a> Statements<'a> {
    pub fn new(map: &'a TableMap, blind_spots: BlindSpots) -> Result<Self, String> {
        let names = map.columns.iter().map(|column| column_name(&column.name)).collect::<Result<_, _>>()?;
        Ok(Self { map, blind_spots, names })
    }

    pub fn insert(&self, table: &str, new: &[u8], sql: &mut String) -> Result<(), String> {
        let values = written(self.map, None, new);
        if values.is_empty() {
            return Err("Db2 generates every column that the map has, so no value is left to give".to_owned());
        }
        push_insert(table, &values, |value| Ok(self.name(value.field)), sql)
    }

    pub fn delete(&self, table: &str, old: &[u8], sql: &mut String) -> Result<(), String> {
        sql.extend(["DELETE FROM ", table, " T WHERE "]);
        self.condition(table, old, sql)
    }

    pub fn update(&self, table: &str, old: &[u8], new: &[u8], sql: &mut String) -> Result<(), String> {
        push_update(table, &written(self.map, Some(old), new), |value| Ok(self.name(value.field)), sql)?;
        sql.push_str(" WHERE ");
        self.condition(table, old, sql)
    }

    /// One UPDATE of rows that take each other's keys. Db2 checks keys at the end of a statement.
    pub fn swap(&self, table: &str, rows: &[(&[u8], &[u8])], sql: &mut String) -> Result<(), String> {
        let (mut cases, mut all) = (vec![String::new(); self.names.len()], Vec::new());
        for &(old, new) in rows {
            let mut key = String::new();
            self.identify(table, old, &mut key)?;
            for value in written(self.map, Some(old), new) {
                let case = &mut cases[value.field.column.unwrap_or_default()];
                case.extend([" WHEN ", &key, " THEN "]);
                push_constant(value, case)?;
                all.push(value);
            }
        }
        let changed = self.names.iter().zip(cases).filter(|(_, cases)| !cases.is_empty());
        let assignments: Vec<_> =
            changed.map(|(name, cases)| format!("{name} = CASE{cases} ELSE {name} END")).collect();
        sql.extend(["UPDATE ", table, " T", overriding(&all), " SET ", &assignments.join(", "), " WHERE ("]);
        push_list(rows, ") OR (", sql, |(old, _), sql| self.condition(table, old, sql))?;
        sql.push(')');
        match sql.len() {
            ..=LONGEST_STATEMENT => Ok(()),
            _ => Err(format!("{} rows take each other's keys, which is too much for one statement", rows.len())),
        }
    }

    fn name(&self, field: &Field) -> &str {
        field.column.map_or("", |column| &self.names[column])
    }

    /// By its key or its record number. A row that the script has inserted has no known number, and is the last one
    /// with its values.
    fn identify(&self, table: &str, row: &[u8], sql: &mut String) -> Result<(), String> {
        if !self.map.by_rrn() {
            let key = self.map.values(row).filter(|value| is_in_key(self.map, value));
            return push_list(key, " AND ", sql, |value, sql| push_test(self.map, self.name(value.field), value, sql));
        }
        match self.map.key.last().and_then(|&field| cells(row).nth(field)) {
            Some(Cell::Value(rrn)) => sql.extend(["RRN(T) = ", &ValueType::BigInt.render(rrn)]),
            _ => {
                sql.extend(["RRN(T) = (SELECT MAX(RRN(X)) FROM ", table, " X WHERE "]);
                push_list(self.guards(row), " AND ", sql, |value, sql| self.test(value, sql))?;
                sql.push(')');
            }
        }
        Ok(())
    }

    fn condition(&self, table: &str, row: &[u8], sql: &mut String) -> Result<(), String> {
        self.identify(table, row, sql)?;
        self.guards(row).try_for_each(|value| {
            sql.push_str(" AND ");
            self.test(value, sql)
        })
    }

    /// The values outside the key that the source surely has, and can compare.
    fn guards<'b>(&'b self, row: &'b [u8]) -> impl Iterator<Item = ColumnValue<'b>> {
        let is_sure = |value: &ColumnValue| match (value.cell, self.map.column_of(value.field)) {
            (cell, Some(column)) if self.blind_spots.invalid_values && column.may_stand_in(cell) => false,
            (Cell::Null, Some(column)) => column.nullable,
            (cell, _) => cell != Cell::Absent,
        };
        let values = self.map.values(row).filter(|value| !is_in_key(self.map, value));
        values.filter(is_sure).filter(|value| is_comparable(self.map, value))
    }

    fn test(&self, value: ColumnValue, sql: &mut String) -> Result<(), String> {
        let name = self.name(value.field);
        let may_be_empty = self.blind_spots.empty_strings && value.cell == Cell::Null;
        if !(may_be_empty && self.map.column_of(value.field).is_some_and(Column::can_be_empty)) {
            return push_test(self.map, name, value, sql);
        }
        sql.extend(["(", name, " IS NULL OR "]);
        push_test(self.map, name, ColumnValue { cell: Cell::Value(&[]), ..value }, sql)?;
        sql.push(')');
        Ok(())
    }
}
