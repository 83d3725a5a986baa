//! A table as CSV, with field names as its header.

use std::collections::HashSet;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::name::Name;
use crate::schema::row::{self, Cell};
use crate::schema::{Field, InvalidValue, Members, TableMap, ValueType};
use crate::source::csv::{CsvFile, CsvRow, CsvRows, LongFields};
use crate::source::pinned::PinnedFile;
use crate::text::ENCODING_ADVICE;

const MEMBER: &str = "_MEMBER";

pub struct CsvTable {
    rows: CsvRows,
    layout: Layout,
    /// Whether an empty line is a row too.
    takes_empty_lines: bool,
    /// A row that was read past an empty line.
    held: Vec<u8>,
    /// The columns in which an empty cell was taken for an invalid value.
    warned_of: HashSet<String>,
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
    has_text: bool,
    /// For each place, whether it is a text's whose heading has blanks before it, and after it.
    padded: Vec<(bool, bool)>,
}

impl CsvTable {
    pub fn open(file: &PinnedFile, map: &Arc<TableMap>) -> Result<Self> {
        if file.text_head(1)?.is_empty() {
            return Err(Error::refused(
                "it is empty, as after an export that failed. A table with no rows has a header",
            ));
        }
        let names: Vec<_> = map.fields.iter().flat_map(|field| [source_name(map, field), &field.name]).collect();
        let csv = CsvFile::with_header(file, &names)?.ok_or_else(|| {
            Error::refused(format!(
                "it has no header with the field names of {}, such as {}. Export it with column names; raw records must \
                 be transferred in binary mode. {ENCODING_ADVICE}",
                map.source, names[0]
            ))
        })?;
        let layout = Layout::new(&csv, map)?;
        let takes_empty_lines = layout.can_be_blank && csv.width() == 1;
        let lobs = map.fields.iter().zip(&layout.places).filter_map(|(field, &place)| {
            let column = &map.columns[field.column?];
            column.lob().map(|_| (place, column.name.clone()))
        });
        let rows = match lobs.collect::<Vec<_>>() {
            lobs if lobs.is_empty() => csv.rows()?,
            lobs => csv.rows()?.with(LongFields::Columns(lobs, map.file.clone())),
        };
        Ok(Self { rows, layout, takes_empty_lines, held: Vec::new(), warned_of: HashSet::new() })
    }

    pub fn read(&mut self, out: &mut Vec<u8>, invalid_values: &mut Vec<InvalidValue>) -> Result<bool> {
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
            let follows_empty = self.takes_empty_lines && row.follows_empty_line;
            if follows_empty {
                Cell::Value(&[]).write(out);
            }
            layout.parse(row, if follows_empty { &mut self.held } else { out }, invalid_values)?;
            for invalid in invalid_values.iter().filter(|invalid| self.warned_of.insert(invalid.column.clone())) {
                tracing::warn!("the copy of {}, first on line {}: {invalid}", layout.map.source, row.line);
            }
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
            field.column.is_some_and(|column| map.columns[column].nullable || map.columns[column].can_be_empty())
        };
        let texts = map.fields.iter().zip(&places).filter(|(field, _)| field.value_type == ValueType::Text);
        let has_text = texts.clone().next().is_some();
        let mut padded = vec![(false, false); csv.width()];
        texts.for_each(|(_, &place)| {
            padded[place] = (csv.heading(place).starts_with(' '), csv.heading(place).ends_with(' '))
        });
        let least_fields = places.iter().max().map_or(0, |last| last + 1);
        Ok(Self {
            map: map.clone(),
            places,
            only_member,
            least_fields,
            can_be_blank: map.fields.iter().all(can_be_empty),
            has_text,
            padded,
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

    fn parse(&self, row: CsvRow, out: &mut Vec<u8>, invalid_values: &mut Vec<InvalidValue>) -> Result<()> {
        if self.has_text && row.lacks_blank() {
            return Err(row.locate(Error::refused(
                "the header has a blank after each separator and this row has not, so a text's first blank cannot be \
                 told. Remove the blanks from the header",
            )));
        }
        for (index, (field, &place)) in self.map.fields.iter().zip(&self.places).enumerate() {
            let start = out.len();
            let written = text(row, place).and_then(|text| self.write_cell(index, field, text, out, invalid_values));
            written.and_then(|()| self.check_padding(place, &out[start..])).map_err(|cause| {
                row.locate(Error::refused(format!("column {}: {cause}", source_name(&self.map, field))))
            })?;
        }
        Ok(())
    }

    /// Where a heading has blanks, the columns may have been lined up with them.
    fn check_padding(&self, place: usize, cell: &[u8]) -> Result<(), String> {
        let (before, after) = self.padded[place];
        if !before && !after {
            return Ok(());
        }
        match row::cells(cell).next() {
            Some(Cell::Value(text)) if (before && text.starts_with(b" ")) || (after && text.ends_with(b" ")) => {
                Err("it has blanks where its heading has them too, so they may be padding. Export without padding; if \
                     they belong to the text, remove those of the header"
                    .to_owned())
            }
            _ => Ok(()),
        }
    }

    fn write_cell(
        &self,
        index: usize,
        field: &Field,
        text: &str,
        out: &mut Vec<u8>,
        invalid_values: &mut Vec<InvalidValue>,
    ) -> Result<(), String> {
        let is_text = field.value_type == ValueType::Text;
        let Some(column) = field.column.map(|column| &self.map.columns[column]) else {
            if is_text {
                Cell::Value(Name::typed(text)?.to_string().as_bytes()).write(out);
                return Ok(());
            }
            return row::write_value(out, |out| field.value_type.parse(text, out));
        };
        let is_empty = if is_text { text.is_empty() } else { text.trim().is_empty() };
        if !is_empty || (column.can_be_empty() && !column.nullable) {
            return row::write_value(out, |out| column.parse(text, out));
        }
        if column.nullable {
            Cell::Null.write(out);
        } else if self.map.key.contains(&index) {
            return Err("it is empty, which a key cannot be. If the row is a total or a footer, remove it".to_owned());
        } else {
            invalid_values.push(column.replace_empty(field, out)?);
        }
        Ok(())
    }
}

fn source_name<'a>(map: &'a TableMap, field: &'a Field) -> &'a str {
    field.column.map_or(&field.name, |column| &map.columns[column].name)
}

fn text(row: CsvRow<'_>, place: usize) -> Result<&str, String> {
    str::from_utf8(row.get(place)).map_err(|_| "it is not UTF-8. Save the file as CSV in UTF-8 (CCSID 1208)".to_owned())
}
