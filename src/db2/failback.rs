//! The statements that turn a row of a copy into the replica's. Each names all the old values that SQL can compare, so
//! it passes over a row that has changed since the copy. An error says why there is no such statement.

use super::literal::{column_name, constant, literal, table_name};
use super::statement::{is_comparable, overriding};
use crate::schema::row::{Cell, cells};
use crate::schema::{ColumnValue, Field, Generated, TableMap, ValueType};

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
    let Some(old) = old else { return map.values(new).filter(is_given).collect() };
    let pairs = || map.values(new).zip(map.values(old)).filter(|(new, _)| is_given(new));
    // Db2 would give a row change timestamp that is not set the time of the script.
    let is_stamp = |new: &ColumnValue| new.generated.is_some() && new.field.value_type == ValueType::Timestamp;
    let differs = pairs().any(|(new, old)| new.cell != old.cell);
    pairs().filter(|(new, old)| new.cell != old.cell || (differs && is_stamp(new))).map(|(new, _)| new).collect()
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

    pub fn insert(&self, table: &str, new: &[u8]) -> Result<String, String> {
        let values = written(self.map, None, new);
        if values.is_empty() {
            return Err("Db2 generates every column that the map has, so no value is left to give".to_owned());
        }
        let names: Vec<_> = values.iter().map(|value| self.name(value.field)).collect();
        let constants = values.iter().map(|&value| constant(value)).collect::<Result<Vec<_>, _>>()?;
        let (names, clause, constants) = (names.join(", "), overriding(&values), constants.join(", "));
        Ok(["INSERT INTO ", table, " (", &names, ")", clause, " VALUES (", &constants, ")"].concat())
    }

    pub fn delete(&self, table: &str, old: &[u8]) -> Result<String, String> {
        Ok(format!("DELETE FROM {table} T WHERE {}", self.condition(table, old)?))
    }

    pub fn update(&self, table: &str, old: &[u8], new: &[u8]) -> Result<String, String> {
        let values = written(self.map, Some(old), new);
        let set = |&value: &ColumnValue| Ok([self.name(value.field), " = ", &constant(value)?].concat());
        let assignments = values.iter().map(set).collect::<Result<Vec<_>, String>>()?.join(", ");
        Ok(format!("UPDATE {table} T{} SET {assignments} WHERE {}", overriding(&values), self.condition(table, old)?))
    }

    /// One UPDATE of rows that take each other's keys. Db2 checks keys at the end of a statement.
    pub fn swap(&self, table: &str, rows: &[(&[u8], &[u8])]) -> Result<String, String> {
        let (mut cases, mut all, mut conditions) = (vec![String::new(); self.names.len()], Vec::new(), Vec::new());
        for &(old, new) in rows {
            let key = self.key(old)?.join(" AND ");
            for value in written(self.map, Some(old), new) {
                cases[value.field.column.unwrap_or_default()] += &format!(" WHEN {key} THEN {}", constant(value)?);
                all.push(value);
            }
            conditions.push(format!("({})", self.condition(table, old)?));
        }
        let changed = self.names.iter().zip(cases).filter(|(_, cases)| !cases.is_empty());
        let assignments: Vec<_> =
            changed.map(|(name, cases)| format!("{name} = CASE{cases} ELSE {name} END")).collect();
        let (assignments, conditions) = (assignments.join(", "), conditions.join(" OR "));
        match format!("UPDATE {table} T{} SET {assignments} WHERE {conditions}", overriding(&all)) {
            sql if sql.len() <= LONGEST_STATEMENT => Ok(sql),
            _ => Err(format!("{} rows take each other's keys, which is too much for one statement", rows.len())),
        }
    }

    fn name(&self, field: &Field) -> &str {
        field.column.map_or("", |column| &self.names[column])
    }

    /// No test if the row has no key, and a record number that is not known.
    fn key(&self, row: &[u8]) -> Result<Vec<String>, String> {
        if self.map.by_rrn() {
            let Some(Cell::Value(rrn)) = self.map.key.last().and_then(|&field| cells(row).nth(field)) else {
                return Ok(Vec::new());
            };
            return Ok(vec![format!("RRN(T) = {}", ValueType::BigInt.render(rrn))]);
        }
        let values = self.map.values(row).filter(|value| self.is_in_key(value));
        values.map(|value| Ok([self.name(value.field), " = ", &literal(value)?].concat())).collect()
    }

    fn is_in_key(&self, value: &ColumnValue) -> bool {
        self.map.key.iter().any(|&field| self.map.fields[field].column == value.field.column)
    }

    fn condition(&self, table: &str, row: &[u8]) -> Result<String, String> {
        let mut tests = self.key(row)?;
        let by_values = tests.is_empty();
        tests.extend(self.map.values(row).filter(|value| !self.is_in_key(value)).filter_map(|value| self.test(value)));
        Ok(match by_values {
            true => format!("RRN(T) = (SELECT MAX(RRN(X)) FROM {table} X WHERE {})", tests.join(" AND ")),
            false => tests.join(" AND "),
        })
    }

    /// `None` if the source's value is not surely this one, or cannot be compared.
    fn test(&self, value: ColumnValue) -> Option<String> {
        let (column, name) = (&self.map.columns[value.field.column?], self.name(value.field));
        if !is_comparable(self.map, &value) || (self.blind_spots.invalid_values && column.may_stand_in(value.cell)) {
            return None;
        }
        match value.cell {
            Cell::Null if column.nullable && self.blind_spots.empty_strings && column.can_be_empty() => {
                let empty = literal(ColumnValue { cell: Cell::Value(&[]), ..value }).ok()?;
                Some(format!("({name} IS NULL OR {name} = {empty})"))
            }
            Cell::Null if column.nullable => Some(format!("{name} IS NULL")),
            Cell::Value(_) => Some([name, " = ", &literal(value).ok()?].concat()),
            Cell::Null | Cell::Absent => None,
        }
    }
}
