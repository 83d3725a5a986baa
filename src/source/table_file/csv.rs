//! A table as CSV, with field names as its header.

use std::sync::Arc;

use crate::error::{Error, Result};
use crate::name::Name;
use crate::schema::row::{self, Cell};
use crate::schema::{Field, Members, TableMap, ValueType};
use crate::source::csv_file::{CsvFile, CsvRow, CsvRows};
use crate::source::pinned::PinnedFile;

const MEMBER: &str = "_MEMBER";

pub struct CsvTable {
    rows: CsvRows,
    layout: Layout,
    /// Where the last row ended, if an empty line is a row too.
    line: Option<u64>,
    /// A row that was read past an empty line.
    held: Vec<u8>,
}

struct Layout {
    map: Arc<TableMap>,
    /// For each of the map's fields, its place in a row.
    places: Vec<usize>,
    /// The place of `_MEMBER`, and the one member that the map takes.
    only_member: Option<(usize, Name)>,
    least_fields: usize,
    /// Whether the table can hold a row whose every field is exported as empty.
    can_be_blank: bool,
}

impl CsvTable {
    pub fn open(file: &PinnedFile, map: &Arc<TableMap>) -> Result<Self> {
        let names: Vec<_> = map.fields.iter().flat_map(|field| [source_name(map, field), &field.name]).collect();
        let csv = CsvFile::with_header(file, &names)?.ok_or_else(|| {
            Error::refused(format!(
                "it has no header with the field names of {}, such as {}. Export it with column names; raw records must \
                 be transferred in binary mode",
                map.source, names[0]
            ))
        })?;
        let layout = Layout::new(&csv, map)?;
        let rows = csv.rows()?;
        let line = (layout.can_be_blank && csv.width() == 1).then(|| rows.line());
        Ok(Self { rows, layout, line, held: Vec::new() })
    }

    pub fn read(&mut self, out: &mut Vec<u8>) -> Result<bool> {
        if !self.held.is_empty() {
            out.append(&mut self.held);
            return Ok(true);
        }
        let layout = &self.layout;
        while let Some(row) = self.rows.read()? {
            if row.is_blank() && !layout.can_be_blank {
                continue;
            }
            row.require_fields(layout.least_fields)?;
            if !layout.takes_member(row).map_err(|cause| row.locate(Error::refused(cause)))? {
                continue;
            }
            // In a file of one column, an empty line between rows is the row with the empty key.
            let lines = || row.get(0).iter().filter(|&&byte| byte == b'\n').count() as u64 + 1;
            let follows_empty =
                self.line.as_mut().is_some_and(|line| std::mem::replace(line, row.line()) + lines() < row.line());
            if follows_empty {
                Cell::Value(&[]).write(out);
            }
            layout.parse(row, if follows_empty { &mut self.held } else { out })?;
            return Ok(true);
        }
        Ok(false)
    }
}

impl Layout {
    fn new(csv: &CsvFile, map: &Arc<TableMap>) -> Result<Self> {
        let (mut places, mut lacking) = (Vec::new(), Vec::new());
        for field in &map.fields {
            let is_anothers = || map.columns.iter().any(|column| column.name.eq_ignore_ascii_case(&field.name));
            match csv.column(source_name(map, field))? {
                Some(place) => places.push(place),
                None => match csv.column(&field.name)? {
                    Some(place) if !is_anothers() => places.push(place),
                    _ => lacking.push(source_name(map, field).to_uppercase()),
                },
            }
        }
        if !lacking.is_empty() {
            let how = match lacking.iter().any(|name| name == "_RRN") {
                true => "A table with no `key` needs its record numbers: SELECT RRN(T) AS \"_RRN\", T.* FROM … T",
                false => "Export every field, or give a field `skip = true` in the map",
            };
            let more = if lacking.len() > 10 { ", …" } else { "" };
            lacking.truncate(10);
            let (names, separator) = (lacking.join(", "), csv.separator_name());
            return Err(Error::refused(format!(
                "its header, read as separated by {separator}, lacks {names}{more}. {how}"
            )));
        }
        let only_member = csv.column(MEMBER)?.zip(match map.members {
            Members::Own => Some(map.source.name),
            Members::One(member) => Some(member),
            Members::All => None,
        });
        let can_be_empty = |field: &Field| {
            field.column.is_some_and(|column| map.columns[column].nullable || field.value_type == ValueType::Text)
        };
        let least_fields = places.iter().max().map_or(0, |last| last + 1);
        Ok(Self {
            map: map.clone(),
            places,
            only_member,
            least_fields,
            can_be_blank: map.fields.iter().all(can_be_empty),
        })
    }

    fn takes_member(&self, row: CsvRow) -> Result<bool, String> {
        let Some((place, wanted)) = self.only_member else { return Ok(true) };
        match Name::typed(text(row, place)?)? {
            member if member != wanted && self.map.members == Members::Own => Err(format!(
                "the row is of member {member}, which the map says nothing about. Set `members` in {}",
                self.map.file
            )),
            member => Ok(member == wanted),
        }
    }

    fn parse(&self, row: CsvRow, out: &mut Vec<u8>) -> Result<()> {
        for (index, (field, &place)) in self.map.fields.iter().zip(&self.places).enumerate() {
            text(row, place).and_then(|text| self.write_cell(index, field, text, out)).map_err(|cause| {
                row.locate(Error::refused(format!("column {}: {cause}", source_name(&self.map, field))))
            })?;
        }
        Ok(())
    }

    fn write_cell(&self, index: usize, field: &Field, text: &str, out: &mut Vec<u8>) -> Result<(), String> {
        let is_text = field.value_type == ValueType::Text;
        let Some(column) = field.column.map(|column| &self.map.columns[column]) else {
            if is_text {
                Cell::Value(Name::typed(text)?.to_string().as_bytes()).write(out);
                return Ok(());
            }
            return row::write_value(out, |out| field.value_type.parse(text, out));
        };
        let is_null = if is_text { text.is_empty() && column.nullable } else { text.trim().is_empty() };
        if !is_null {
            return row::write_value(out, |out| column.parse(text, out));
        }
        if self.map.key.contains(&index) {
            return Err("it is empty, which a key cannot be. If the row is a total or a footer, remove it".to_owned());
        }
        Cell::Null.write(out);
        Ok(())
    }
}

fn source_name<'a>(map: &'a TableMap, field: &'a Field) -> &'a str {
    field.column.map_or(&field.name, |column| &map.columns[column].name)
}

fn text(row: CsvRow<'_>, place: usize) -> Result<&str, String> {
    str::from_utf8(row.get(place)).map_err(|_| "it is not UTF-8. Save the file as CSV in UTF-8 (CCSID 1208)".to_owned())
}
