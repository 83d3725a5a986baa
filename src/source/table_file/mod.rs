//! A copy of one table in a file: raw records, or CSV.

mod area;
mod csv;
mod folder;
mod raw;

use std::path::Path;
use std::sync::Arc;

pub use folder::files_of_tables;

use self::csv::CsvTable;
use self::raw::RawRecords;
use super::pinned::PinnedFile;
use crate::error::{Error, Result};
use crate::schema::{InvalidValue, TableMap};

const SAMPLE_LENGTH: usize = 64 << 10;

pub struct TableFile {
    name: String,
    rows: Rows,
}

enum Rows {
    Csv(Box<CsvTable>),
    Raw(RawRecords),
    /// A data area's bytes, until they are read.
    Area(Arc<TableMap>, Option<Vec<u8>>),
}

impl TableFile {
    /// Refuses at once what the file's start and length reveal.
    pub fn open(path: &Path, map: &Arc<TableMap>) -> Result<Self> {
        let name = path.display().to_string();
        let rows = PinnedFile::pin(path).and_then(|file| match is_csv(&name, &file, map)? {
            is_csv if map.source.is_data_area() => {
                let bytes = if is_csv { area::read_csv(&file, map) } else { area::read_raw(&file, map) };
                Ok(Rows::Area(map.clone(), Some(bytes?)))
            }
            true => Ok(Rows::Csv(Box::new(CsvTable::open(&file, map)?))),
            false => RawRecords::open(&file, map).map(Rows::Raw),
        });
        Ok(Self { rows: rows.map_err(|error| error.at(&name))?, name })
    }

    /// Appends a row and its invalid values as [`TableMap::decode_row`] does, or returns false at the end.
    pub fn read(&mut self, out: &mut Vec<u8>, invalid_values: &mut Vec<InvalidValue>) -> Result<bool> {
        match &mut self.rows {
            Rows::Csv(table) => table.read(out, invalid_values),
            Rows::Raw(records) => records.read(out, invalid_values),
            Rows::Area(map, bytes) => bytes.take().map_or(Ok(false), |bytes| {
                map.decode_area(bytes, out, invalid_values).map(|()| true).map_err(Error::refused)
            }),
        }
        .map_err(|error| error.at(&self.name))
    }
}

/// Lines of text count as CSV, whatever they hold. Read as raw records, a file whose length happened to fit
/// would load as nonsense.
fn is_csv(name: &str, file: &PinnedFile, map: &Arc<TableMap>) -> Result<bool> {
    let name = name.to_lowercase();
    if [".csv", ".tsv"].iter().any(|ending| name.trim_end_matches(".gz").ends_with(ending)) {
        return Ok(true);
    }
    let head = file.text_head(SAMPLE_LENGTH)?;
    let is_text = |byte: &u8| !byte.is_ascii_control() || byte.is_ascii_whitespace();
    // EBCDIC has its letters and digits above 127, and its blank where ASCII has the @.
    let plain = head.iter().filter(|&&byte| byte.is_ascii() && byte != b'@').count();
    let has_lines =
        (head.contains(&b'\n') || head.contains(&b'\r')) && head.iter().all(is_text) && plain > head.len() / 2;
    let has_header = || match map.source.is_data_area() {
        true => area::find_header(file, map).is_ok_and(|header| header.is_some()),
        false => CsvTable::open(file, map).is_ok(),
    };
    Ok(has_lines || has_header())
}
