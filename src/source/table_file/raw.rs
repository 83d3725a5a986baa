//! Record images end to end, as a binary transfer of a physical file gives them.

use std::io::{BufReader, Read};
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::name::Name;
use crate::schema::{Image, InvalidValue, Members, TableMap};
use crate::source::pinned::{Content, PinnedFile, unreadable};
use crate::text::ENCODING_ADVICE;

const BUFFER_LENGTH: usize = 256 << 10;

pub struct RawRecords {
    content: BufReader<Content>,
    map: Arc<TableMap>,
    record: Vec<u8>,
    count: u64,
}

impl RawRecords {
    pub fn open(file: &PinnedFile, map: &Arc<TableMap>) -> Result<Self> {
        if let Some(lack) = lack(map) {
            return Err(Error::refused(format!(
                "{lack}. Export {} as CSV, with a header of field names. {ENCODING_ADVICE}",
                map.source
            )));
        }
        if !file.is_gzipped() && !file.size().is_multiple_of(map.width() as u64) {
            return Err(misfit(file.size(), map));
        }
        let content = BufReader::with_capacity(BUFFER_LENGTH, file.content()?);
        Ok(Self { content, map: map.clone(), record: Vec::new(), count: 0 })
    }

    pub fn read(&mut self, out: &mut Vec<u8>, invalid_values: &mut Vec<InvalidValue>) -> Result<bool> {
        let Self { content, map, record, count } = self;
        record.clear();
        match content.take(map.width() as u64).read_to_end(record).map_err(unreadable)? {
            0 => return Ok(false),
            length if length < map.width() => return Err(misfit(*count * map.width() as u64 + length as u64, map)),
            _ => *count += 1,
        }
        let image = Image { data: record, nulls: &[], member: Name::BLANK, rrn: 0 };
        map.decode_row(&image, out, invalid_values).map(|()| true).map_err(|invalid| {
            Error::refused(format!(
                "record {count}: {invalid}. Correct the column's type, or set its `invalid`, in {}",
                map.file
            ))
        })
    }
}

/// What the table needs, and raw records do not have.
fn lack(map: &TableMap) -> Option<String> {
    let nullable = map.columns.iter().find(|column| column.nullable && !column.skip);
    Some(match nullable {
        _ if let Some(lob) = map.first_lob() => {
            format!("raw records carry no contents of LOBs, and {} does not skip {}", map.file, lob.name)
        }
        _ if map.by_rrn() => "raw records carry no record numbers (_RRN), which a table with no `key` needs".to_owned(),
        Some(column) => format!("raw records carry no nulls, and {} is nullable", column.name),
        None if map.members == Members::All => "raw records do not name their member (_MEMBER)".to_owned(),
        None if map.fits(map.width() + 1, false) => {
            "the record length is unknown, since a skipped column has no `length`".to_owned()
        }
        None => return None,
    })
}

fn misfit(length: u64, map: &TableMap) -> Error {
    Error::refused(format!(
        "its {length} bytes are no whole number of records of {} bytes, which {} describes. Either the file is cut short \
         or was transferred in text mode, or the map is not this table's. If it is meant as CSV: {ENCODING_ADVICE}",
        map.width(),
        map.file
    ))
}
