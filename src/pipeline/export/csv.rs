//! CSV in UTF-8, as both CPYFRMIMPF and `verify` read it: the source's columns in order, then `_MEMBER` and `_RRN`.

use std::collections::BTreeSet;

use super::Writer;
use super::files::Files;
use crate::db2::loading::{self, Upload};
use crate::error::Result;
use crate::pipeline::way_back::Misfits;
use crate::replica::{ReplicaRow, TableReader};
use crate::schema::row::{Cell, cells};
use crate::schema::{Capacity, Field, TableMap, ValueType, db2_timestamp};

pub struct Csv<'a> {
    map: &'a TableMap,
    /// The columns in which NULL has replaced an invalid value, which the source does hold.
    with_invalid_values: BTreeSet<&'a str>,
    /// Why CPYFRMIMPF would not load the values as they are.
    obstacle: Option<String>,
    /// The columns with a value that `load` and `verify` do not read back.
    warned_of: BTreeSet<Option<usize>>,
    line: String,
    scratch: Vec<u8>,
}

/// A data area's row is told by its columns alone.
fn is_listed(map: &TableMap, field: &Field) -> bool {
    field.column.is_some() || !map.source.is_data_area()
}

pub fn header(map: &TableMap) -> String {
    let mut line = String::new();
    for field in map.fields.iter().filter(|field| is_listed(map, field)) {
        quote(&field.column.map_or_else(|| field.name.to_uppercase(), |it| map.columns[it].name.clone()), &mut line);
        line.push(',');
    }
    line.pop();
    line + "\n"
}

fn quote(text: &str, line: &mut String) {
    line.push('"');
    // U+2400 stands for NUL in the replica.
    match text.contains(['"', '\u{2400}']) {
        true => line.push_str(&text.replace('"', "\"\"").replace('\u{2400}', "\0")),
        false => line.push_str(text),
    }
    line.push('"');
}

impl<'a> Csv<'a> {
    pub fn new(reader: &'a TableReader) -> Self {
        let with_invalid_values = reader.invalid_values.keys().map(String::as_str).collect();
        let (obstacle, warned_of, line, scratch) = Default::default();
        Self { map: &reader.map, with_invalid_values, obstacle, warned_of, line, scratch }
    }

    fn push(&mut self, field: &Field, value: &[u8]) {
        let column = self.map.column_of(field);
        match field.value_type {
            // Two quotes with nothing between them are NULL to CPYFRMIMPF.
            ValueType::Text if value.is_empty() && column.is_some_and(|column| column.is_padded()) => {
                self.line.push_str("\" \"")
            }
            ValueType::Text | ValueType::Bytea if value.is_empty() => {
                self.line.push_str("\"\"");
                self.obstruct(field, "has an empty string, which CPYFRMIMPF takes for NULL");
                if column.is_some_and(|column| column.nullable) {
                    self.warn(field, "has empty strings, which they take for NULL");
                }
            }
            ValueType::Text => {
                let text = String::from_utf8_lossy(value);
                if text.contains('\n') {
                    self.obstruct(field, "has a line break, which CPYFRMIMPF takes for the end of a row");
                }
                quote(&text, &mut self.line);
            }
            ValueType::Bytea => self.line.push_str(&hex::encode_upper(value)),
            ValueType::Boolean => self.line.push(if value == [0] { '0' } else { '1' }),
            ValueType::Time => self.line.push_str(&field.value_type.render(value).replace(':', ".")),
            ValueType::Timestamp => self.line.push_str(&db2_timestamp(value)),
            ValueType::Real | ValueType::Double | ValueType::Numeric(None) => {
                let text = field.value_type.render(value);
                if text.contains("NaN") || text.contains("Inf") {
                    self.obstruct(field, &format!("is {text}, which CPYFRMIMPF is not known to read"));
                }
                self.line.push_str(&text);
            }
            other => self.line.push_str(&other.render(value)),
        }
    }

    fn warn(&mut self, field: &Field, cause: &str) {
        if self.warned_of.insert(field.column) {
            let (table, name) = (self.map.source, self.map.source_name(field));
            tracing::warn!(
                "{table}: `load` and `verify` cannot take this file for a copy, since {name} {cause}. For them, copy the \
                 source with --system"
            );
        }
    }

    fn obstruct(&mut self, field: &Field, cause: &str) {
        self.obstacle.get_or_insert_with(|| format!("{} {cause}", self.map.source_name(field)));
    }
}

impl Writer for Csv<'_> {
    fn write(&mut self, row: &ReplicaRow, misfits: &mut Misfits, files: &mut Files) -> Result<()> {
        let (map, row) = (self.map, &row.cells);
        for value in map.values(row) {
            let is_nullable = map.column_of(value.field).is_some_and(|column| column.nullable);
            if value.cell == Cell::Null && !is_nullable && self.with_invalid_values.contains(value.name) {
                self.obstruct(value.field, "is NULL where it was invalid, which the column does not allow");
                // An empty field reads back as an invalid value only in a decimal column.
                if !matches!(map.capacity(value.field), Capacity::Digits { .. }) {
                    self.warn(value.field, "has NULL for an invalid value, which they do not read as one");
                }
            } else {
                self.scratch.clear();
                misfits.export(row, value, &mut self.scratch);
            }
        }
        self.line.clear();
        for (field, cell) in map.fields.iter().zip(cells(row)).filter(|(field, _)| is_listed(map, field)) {
            if let Cell::Value(value) = cell {
                self.push(field, value);
            }
            self.line.push(',');
        }
        self.line.pop();
        self.line.push('\n');
        match map.member_of(row) {
            Ok(member) if misfits.is_empty() => files.add(member, self.line.as_bytes()),
            _ => Ok(()),
        }
    }

    fn commands(&self, upload: &Upload) -> Result<Vec<String>, String> {
        loading::csv(self.map, upload).and_then(|commands| self.obstacle.clone().map_or(Ok(commands), Err))
    }
}
