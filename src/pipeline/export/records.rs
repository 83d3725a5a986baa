//! Record images end to end, as the source has them.

use super::Writer;
use super::files::Files;
use crate::db2::loading::{self, Upload};
use crate::error::{Error, Result};
use crate::pipeline::way_back::Misfits;
use crate::replica::ReplicaRow;
use crate::schema::{Cell, TableMap};

pub struct Records<'a> {
    map: &'a TableMap,
    record: Vec<u8>,
}

impl<'a> Records<'a> {
    pub fn new(map: &'a TableMap) -> Result<Self> {
        let skipped = map.columns.iter().find(|column| column.skip && !map.source.is_data_area());
        let cause = match (map.first_lob(), skipped) {
            (Some(lob), _) => format!("records carry no contents of LOBs, and {} is one", lob.name),
            (_, Some(column)) => format!("a record has every column, and the replica lacks {}", column.name),
            _ => return Ok(Self { map, record: Vec::new() }),
        };
        Err(refusal(&cause))
    }
}

fn refusal(cause: &str) -> Error {
    Error::refused(format!("{cause}. Use --format csv, or `jrnsync failback`"))
}

impl Writer for Records<'_> {
    fn write(&mut self, row: &ReplicaRow, misfits: &mut Misfits, files: &mut Files) -> Result<()> {
        let (map, row) = (self.map, &row.cells);
        self.record.clear();
        if map.source.is_data_area() {
            self.record.extend(misfits.area(row).unwrap_or_default());
        }
        for value in map.values(row).filter(|_| !map.source.is_data_area()) {
            if value.cell == Cell::Null && map.column_of(value.field).is_some_and(|column| column.nullable) {
                let (key, column) = (map.describe_key(&map.key_of(row)), &value.field.name);
                return Err(refusal(&format!("records carry no nulls, and row {key} has one in column {column}")));
            }
            misfits.write(row, value, &mut self.record);
        }
        match map.member_of(row) {
            Ok(member) if misfits.is_empty() => files.add(member, &self.record),
            _ => Ok(()),
        }
    }

    fn commands(&self, upload: &Upload) -> Result<Vec<String>, String> {
        loading::records(self.map, upload)
    }
}
