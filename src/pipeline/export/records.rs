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
    /// Where the first NULL is. The rows after it are still checked.
    null: Option<String>,
}

impl<'a> Records<'a> {
    pub fn new(map: &'a TableMap) -> Result<Self> {
        let skipped = map.columns.iter().find(|column| column.skip && !map.source.is_data_area());
        let cause = match (map.first_lob(), skipped) {
            (Some(lob), _) => format!("records carry no contents of LOBs, and {} is one", lob.name),
            (_, Some(column)) => format!("a record has every column, and the replica lacks {}", column.name),
            _ => return Ok(Self { map, record: Vec::new(), null: None }),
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
                self.null.get_or_insert_with(|| {
                    format!("row {} has one in column {}", map.describe_key(&map.key_of(row)), value.field.name)
                });
            }
            misfits.export(row, value, &mut self.record);
        }
        match map.member_of(row) {
            Ok(member) if misfits.is_empty() && self.null.is_none() => files.add(member, &self.record),
            _ => Ok(()),
        }
    }

    fn refusal(&self) -> Option<Error> {
        self.null.as_ref().map(|place| refusal(&format!("records carry no nulls, and {place}")))
    }

    fn commands(&self, upload: &Upload) -> Result<Vec<String>, String> {
        loading::records(self.map, upload)
    }
}
