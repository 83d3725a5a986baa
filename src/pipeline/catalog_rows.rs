//! The result of a catalog query, from a live host or from an export of it.

use std::fmt::Display;
use std::path::Path;

use crate::db2::quote;
use crate::derive::Rows;
use crate::error::Result;
use crate::name::Name;
use crate::source::live::Host;
use crate::source::{CsvFile, PinnedFile};

pub fn of_library(sql: &str, library: impl Display) -> String {
    sql.trim_end().replace('?', &quote::string(library))
}

pub async fn query(host: &Host, sql: &str, columns: &[&str], library: Name) -> Result<Rows> {
    let mut rows = Rows::new(columns);
    for (number, row) in (1..).zip(host.query(&of_library(sql, library)).await?) {
        let cells = columns.iter().map(|column| row.get(column).unwrap_or_default().to_owned());
        rows.push(format!("row {number}"), cells.collect());
    }
    Ok(rows)
}

/// `None` if no header has the first two of the names.
pub fn open_csv(path: &Path, names: &[&str]) -> Result<Option<CsvFile>> {
    let Some(file) = CsvFile::with_header(&PinnedFile::pin(path)?, names)? else { return Ok(None) };
    for name in names.iter().take(2) {
        if file.column(name)?.is_none() {
            return Ok(None);
        }
    }
    Ok(Some(file))
}

/// Those of the named columns that the file has.
pub fn read_csv(path: &Path, names: &[&str]) -> Result<Option<Rows>> {
    let Some(file) = open_csv(path, names)? else { return Ok(None) };
    let mut columns = vec![];
    for name in names {
        columns.extend(file.column(name)?.map(|place| (name, place)));
    }
    let mut rows = Rows::new(columns.iter().map(|(name, _)| name));
    let mut reader = file.rows()?;
    while let Some(row) = reader.read()? {
        if !row.is_blank() {
            row.require_fields(2)?;
            let line = format!("line {}", row.line);
            rows.push(line, columns.iter().map(|&(_, place)| String::from_utf8_lossy(row.get(place)).into()).collect());
        }
    }
    Ok(Some(rows))
}
