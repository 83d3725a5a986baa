//! Selects rows, and gives them the types of their map, whatever types a DBA has given the columns.

use crate::error::{Error, Result};
use crate::replica::catalog::TableDefinition;
use crate::replica::catalog::columns::takes_binary;
use crate::replica::sql::{identifier, list, literal, table_name};
use crate::schema::row::{self, Cell};
use crate::schema::{Field, TableMap, ValueType};

/// A cell for each field of the map. More may follow.
#[derive(Default)]
pub struct ReplicaRow {
    pub cells: Vec<u8>,
    /// The place of each field whose value is none of its type, and why. Its cell is absent.
    pub unreadable: Vec<(usize, String)>,
}

pub(super) struct Selected {
    /// The column, less the blanks that do not count at the source.
    pub expression: String,
    /// What makes the expression text, unless its binary form is the field's.
    cast: Option<&'static str>,
    value_type: ValueType,
    pub is_numeric: bool,
}

impl Selected {
    pub fn new(map: &TableMap, field: &Field, definition: &TableDefinition) -> Result<Self> {
        let (name, value_type) = (identifier(&field.name), field.value_type);
        let lack = || Error::usage(format!("{} has no column {name}, which {} names", map.target, map.file));
        let column = definition.column(&field.name).ok_or_else(lack)?;
        let expression = match map.column_of(field) {
            Some(source) if source.is_padded() => format!("rtrim({name}::text, {})", literal(&source.blanks())),
            _ if value_type == ValueType::Text => format!("{name}::text"),
            _ => name,
        };
        let cast = match column.base.as_str() {
            _ if value_type == ValueType::Text || takes_binary(column, value_type) => None,
            "timestamptz" => Some("::timestamp::text"),
            _ => Some("::text"),
        };
        Ok(Self { expression, cast, value_type, is_numeric: column.base == "numeric" })
    }

    /// What to send of a value of the expression.
    pub fn sent(&self, value: &str) -> String {
        format!("{value}{}", self.cast.unwrap_or_default())
    }
}

/// The query for a record of each row of the table.
pub(super) fn select(map: &TableMap, fields: &[Selected], clauses: &str) -> String {
    let values = list(fields.iter().map(|field| field.sent(&field.expression)), ", ");
    format!("SELECT record_send(ROW({values})) FROM {} {clauses}", table_name(&map.target))
}

impl ReplicaRow {
    /// Takes what `record_send` gives: a count, and then each cell after the id of its type.
    pub(super) fn read(&mut self, record: &[u8], fields: &[Selected]) {
        self.cells.clear();
        self.unreadable.clear();
        let mut rest = record.get(4..).unwrap_or_default();
        for place in 0.. {
            let Some(cell) = rest.get(4..).and_then(|cells| row::cells(cells).next()) else { break };
            rest = &rest[8 + if let Cell::Value(value) = cell { value.len() } else { 0 }..];
            match (cell, fields.get(place)) {
                (Cell::Value(text), Some(&Selected { cast: Some(_), value_type, .. })) => {
                    let text = String::from_utf8_lossy(text);
                    let text =
                        text.strip_suffix(" 00:00:00").filter(|_| value_type == ValueType::Date).unwrap_or(&text);
                    if let Err(cause) = row::write_value(&mut self.cells, |out| parse(value_type, text, out)) {
                        Cell::Absent.write(&mut self.cells);
                        self.unreadable.push((place, cause));
                    }
                }
                _ => cell.write(&mut self.cells),
            }
        }
    }
}

fn parse(value_type: ValueType, text: &str, out: &mut Vec<u8>) -> Result<(), String> {
    if let (ValueType::Real, Ok(wide), Ok(narrow)) = (value_type, text.parse::<f64>(), text.parse::<f32>()) {
        // A 4-byte float is widened either by its bits or by its digits.
        if wide.is_finite() && wide != f64::from(narrow) && narrow.to_string().parse() != Ok(wide) {
            return Err(format!("{text:?} does not fit a 4-byte float, which would make it {narrow}"));
        }
    }
    value_type.parse(text, out)
}
