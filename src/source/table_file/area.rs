//! A copy of a data area in a file: its bytes, its columns as CSV, or an export of `QSYS2.DATA_AREA_INFO`.

use crate::error::{Error, Result};
use crate::name::{Name, ObjectName};
use crate::schema::{AreaInfo, TableMap};
use crate::source::csv::{CsvFile, CsvRow};
use crate::source::pinned::PinnedFile;
use crate::text::ENCODING_ADVICE;

const VALUE: &str = "DATA_AREA_VALUE";
const BINARY_VALUE: &str = "DATA_AREA_BINARY_VALUE";

pub fn read_raw(file: &PinnedFile, map: &TableMap) -> Result<Vec<u8>> {
    let bytes = file.head(map.width() + 1)?;
    if bytes.len() != map.width() {
        return Err(Error::refused(format!(
            "it is not the {} bytes that {} describes. Either it was not transferred in binary mode, or the map is not \
             this data area's. If it is meant as CSV: {ENCODING_ADVICE}",
            map.width(),
            map.file
        )));
    }
    Ok(bytes)
}

/// `None` if the file has no header of either kind.
pub fn find_header(file: &PinnedFile, map: &TableMap) -> Result<Option<CsvFile>> {
    let fields = map.fields.iter().filter(|field| field.column.is_some()).map(|field| field.name.as_str());
    let names = map.columns.iter().map(|column| column.name.as_str()).chain(fields);
    CsvFile::with_header(file, &names.chain([VALUE, BINARY_VALUE]).collect::<Vec<_>>())
}

pub fn read_csv(file: &PinnedFile, map: &TableMap) -> Result<Vec<u8>> {
    let csv = find_header(file, map)?.ok_or_else(|| {
        Error::refused(format!(
            "it has no header with {VALUE}, {BINARY_VALUE} or the column names of {}. Export the data area's row of \
             QSYS2.DATA_AREA_INFO, with column names. {ENCODING_ADVICE}",
            map.file
        ))
    })?;
    let is_info = csv.column(VALUE)?.or(csv.column(BINARY_VALUE)?).is_some();
    let (mut rows, mut found) = (csv.rows()?, None);
    while let Some(row) = rows.read()? {
        let cells = Cells { csv: &csv, row };
        let read = || match is_info {
            _ if row.is_blank() || !cells.is_about(map.source)? => Ok(None),
            true => cells.info().and_then(|info| map.area_from_info(&info).map_err(Error::refused)).map(Some),
            false => cells.columns(map).map(Some),
        };
        if let Some(bytes) = read().map_err(|error| row.locate(error))?
            && found.replace(bytes).is_some()
        {
            return Err(row.locate(Error::refused(
                "it is a second row, and a data area has one. Remove it, or export DATA_AREA_LIBRARY and DATA_AREA_NAME too",
            )));
        }
    }
    found.ok_or_else(|| {
        let area = map.source.untyped();
        Error::refused(format!("it has no row of the data area {area}. Export again, with {BINARY_VALUE}"))
    })
}

struct Cells<'a> {
    csv: &'a CsvFile,
    row: CsvRow<'a>,
}

impl<'a> Cells<'a> {
    fn get(&self, column: &str) -> Result<Option<&'a str>> {
        let Some(place) = self.csv.column(column)? else { return Ok(None) };
        if self.row.require_fields(place + 1).is_err() {
            return Err(Error::refused(format!("the row ends before {column}. Export again")));
        }
        let not_utf8 = |_| Error::refused(format!("{column} is not UTF-8. Save the file as CSV in UTF-8 (CCSID 1208)"));
        str::from_utf8(self.row.get(place)).map(Some).map_err(not_utf8)
    }

    /// An export can hold many areas.
    fn is_about(&self, area: ObjectName) -> Result<bool> {
        let is = |column, name: Name| Ok(self.get(column)?.is_none_or(|text| Name::typed(text) == Ok(name)));
        Ok::<_, Error>(is("DATA_AREA_LIBRARY", area.library)? && is("DATA_AREA_NAME", area.name)?)
    }

    fn info(&self) -> Result<AreaInfo<'a>> {
        let [area_type, length, decimals, value, hex] = AreaInfo::COLUMNS.map(|column| self.get(column));
        // The bytes of a packed field are seldom UTF-8, and are not needed as text if they are there in hex.
        let value = if matches!(hex, Ok(Some(_))) { value.unwrap_or_default() } else { value? };
        let info = AreaInfo { area_type: area_type?, length: length?, decimals: decimals?, value, hex: hex? };
        let is_empty = |cell: Option<&str>| cell.is_some_and(|text| text.trim().is_empty());
        if is_empty(info.area_type)
            || is_empty(info.length)
            || (info.area_type.is_none() && is_empty(info.hex) && is_empty(info.value))
        {
            return Err(Error::refused("its cells are empty. Export again, as a user with *USE authority to the area"));
        }
        Ok(info)
    }

    fn columns(&self, map: &TableMap) -> Result<Vec<u8>> {
        let mut bytes = vec![0; map.width()];
        for (field, column) in map.fields.iter().filter_map(|field| Some((field, &map.columns[field.column?]))) {
            let is_anothers = map.columns.iter().any(|other| other.name.eq_ignore_ascii_case(&field.name));
            let text =
                self.get(&column.name)?.or(self.get(&field.name)?.filter(|_| !is_anothers)).ok_or_else(|| {
                    Error::refused(format!("the header lacks {}. Export every column, or {BINARY_VALUE}", column.name))
                })?;
            let encoded =
                column.encode(text).map_err(|cause| Error::refused(format!("column {}: {cause}", column.name)))?;
            bytes[column.place.clone()].copy_from_slice(&encoded);
        }
        Ok(bytes)
    }
}
