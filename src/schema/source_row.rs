//! A row by the source's column names, for people and for Db2 SQL.

use super::column::Generated;
use super::image::{Image, InvalidValue};
use super::lob::LobKind;
use super::row::{self, Cell};
use super::table_map::{Field, TableMap};

#[derive(Clone)]
pub struct SourceRow<'a> {
    pub map: &'a TableMap,
    cells: Vec<u8>,
    /// Values whose bytes are invalid, and that were replaced as the map says.
    pub invalid_values: Vec<InvalidValue>,
}

#[derive(Clone, Copy)]
pub struct ColumnValue<'a> {
    /// The column's name at the source.
    pub name: &'a str,
    pub field: &'a Field,
    pub cell: Cell<'a>,
    pub generated: Option<Generated>,
    pub lob: Option<LobKind>,
}

impl<'a> SourceRow<'a> {
    pub fn decode(map: &'a TableMap, image: &Image) -> Result<Self, InvalidValue> {
        let (mut cells, mut invalid_values) = (Vec::new(), Vec::new());
        map.decode_row(image, &mut cells, &mut invalid_values)?;
        Ok(Self { map, cells, invalid_values })
    }

    pub fn values(&self) -> impl Iterator<Item = ColumnValue<'_>> {
        self.map.values(&self.cells)
    }
}

impl TableMap {
    /// A row's values in the source's columns, less those that the map skips.
    pub fn values<'a>(&'a self, row: &'a [u8]) -> impl Iterator<Item = ColumnValue<'a>> {
        self.fields.iter().zip(row::cells(row)).filter_map(|(field, cell)| {
            let column = &self.columns[field.column?];
            Some(ColumnValue { name: &column.name, field, cell, generated: self.generated(field), lob: column.lob() })
        })
    }

    /// An identity is GENERATED ALWAYS unless its map says otherwise, as in Db2.
    pub fn generated(&self, field: &Field) -> Option<Generated> {
        self.columns[field.column?].generated.or(field.identity.then_some(Generated::Always))
    }
}

impl ColumnValue<'_> {
    /// As PostgreSQL prints it, unless it is null or was not recorded.
    pub fn text(&self) -> Option<String> {
        match self.cell {
            Cell::Value(value) => Some(self.field.value_type.render(value)),
            Cell::Null | Cell::Absent => None,
        }
    }
}
