//! A table's record, as SQL selects it and as it is put together again.

use std::ops::Range;

use super::failures::{garbled, printable};
use super::lobs::{self, Lob};
use super::row::{self, Row};
use super::slices::{self, SLICE};
use super::transport::{Binary, Heading};
use crate::db2::quote::identifier;
use crate::error::{Error, Result};
use crate::host_server::Value;
use crate::name::Name;
use crate::schema::{LobKind, TableMap, ValueType};

/// A result row holds about 32,000 bytes, not counting what is in its LOBs.
const MAX_PLAIN_ROW: usize = 30_000;
/// Room for a number, a date or a time as text. A LOB takes about as much of a row.
const SHORT: usize = 40;

/// The layout comes from the host's catalog, so a map that no longer fits is noticed.
pub(super) struct Record {
    columns: Vec<SourceColumn>,
    pub image: Vec<u8>,
    /// As in a journal entry. A column that comes as text, or is a LOB, counts as not recorded.
    pub nulls: Vec<u8>,
    /// The values of the columns that come as text, in their order.
    pub texts: Vec<String>,
    /// In their order.
    pub lobs: Vec<Lob>,
}

/// A column of the query.
pub(super) struct Selected {
    pub sql: String,
    length: usize,
    pub is_binary: bool,
}

struct SourceColumn {
    name: String,
    /// The column in SQL.
    expression: String,
    place: Range<usize>,
    nullable: bool,
    form: Form,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// SQL counts `unit` bytes a character, and shows a varying field without its length.
    Bytes {
        unit: usize,
        varying: bool,
        /// A string of single bytes, which a cast to binary leaves as it is. A number needs `HEX`.
        is_string: bool,
    },
    /// `HEX` would show these, and timestamps, in an internal form.
    DateOrTime,
    TimestampOrBoolean,
    Lob,
    Unread,
}

impl Record {
    pub const CATALOG_COLUMNS: &str = "SYSTEM_COLUMN_NAME, DATA_TYPE, BUFFER_POSITION, BUFFER_LENGTH, IS_NULLABLE";

    pub fn from_catalog(catalog: &[Row], map: &TableMap) -> Result<Self> {
        // A map may cut up a record of plain characters in its own way, and have as many columns by chance.
        let is_flat = catalog.iter().all(|row| row.get("DATA_TYPE") == Some("CHAR"));
        let places = catalog.iter().map(|row| place(row).ok());
        let is_in_place = places.eq(map.columns.iter().map(|column| Some(column.place.clone())));
        let aligned = catalog.len() == map.columns.len() && (!is_flat || is_in_place);
        let column = |(index, row)| SourceColumn::new(row, map, aligned.then_some(index));
        Self::new(catalog.iter().enumerate().map(column).collect::<Result<_>>()?, map)
    }

    /// SQL shows such a record as one column of characters, or as several if the file has a key.
    pub fn program_described(headings: &[Heading], map: &TableMap) -> Result<Self> {
        let mut end = 0;
        let column = |Heading { name, flat_length }: &Heading| {
            let length = flat_length.filter(|&length| length <= usize::from(u16::MAX) - end).ok_or_else(|| {
                Error::halted(
                    "QSYS2.SYSCOLUMNS2 lists no columns of it, and it is not program-described. Check that the user \
                     has *USE authority to it",
                )
            })?;
            end += length;
            Ok(SourceColumn {
                name: printable(name),
                expression: identifier(name),
                place: end - length..end,
                nullable: false,
                form: Form::Bytes { unit: 1, varying: false, is_string: true },
            })
        };
        Self::new(headings.iter().map(column).collect::<Result<_>>()?, map)
    }

    fn new(columns: Vec<SourceColumn>, map: &TableMap) -> Result<Self> {
        let width = columns.iter().map(|column| column.place.end).max().unwrap_or(0);
        if width < map.width() || !map.fits(width, false) {
            return Err(misfit(map, &format!("a record has {width} bytes, and the map describes {}", map.width())));
        }
        Ok(Self {
            image: vec![0; width],
            nulls: vec![b'0'; columns.len()],
            texts: Vec::new(),
            lobs: Vec::new(),
            columns,
        })
    }

    pub fn skips(&self, name: &str) -> bool {
        self.columns.iter().any(|column| column.name == name && column.form == Form::Unread)
    }

    /// The columns to select, and the most bytes that their values take.
    pub fn select_list(&self, binary: Binary) -> (Vec<Selected>, usize) {
        let mut cells: Vec<_> = self.columns.iter().flat_map(|column| column.cells(binary)).collect();
        let bytes = cells.iter().map(|cell| cell.length + 4).sum();
        for Selected { sql, length, is_binary } in
            cells.iter_mut().filter(|cell| bytes > MAX_PLAIN_ROW && cell.length > SHORT)
        {
            *sql = format!("CAST({sql} AS {}({length}))", if *is_binary { "BLOB" } else { "CLOB" });
        }
        (cells, bytes)
    }

    /// Takes the values of [`Self::select_list`].
    pub fn fill<'a>(&mut self, mut values: impl Iterator<Item = Value<'a>>) -> Result<()> {
        self.texts.clear();
        self.lobs.clear();
        for (position, (column, indicator)) in self.columns.iter().zip(&mut self.nulls).enumerate() {
            let mut next = || values.next().ok_or_else(|| garbled("a row lacks columns"));
            *indicator = match column.form {
                Form::Unread => b'0',
                Form::DateOrTime | Form::TimestampOrBoolean => row::text(next()?)?.map_or(b'1', |text| {
                    self.texts.push(text.to_owned());
                    b'9'
                }),
                Form::Lob => match (row::text(next()?)?, next()?) {
                    (None, _) => b'1',
                    (Some(length), slice) => {
                        self.lobs.push(Lob::new(position, &column.expression, length, slice)?);
                        b'9'
                    }
                },
                Form::Bytes { unit, varying, .. } => {
                    let present = fill_field(&mut self.image[column.place.clone()], unit, varying, next);
                    if present.map_err(|error| error.at(format_args!("column {}", column.name)))? { b'0' } else { b'1' }
                }
            };
            if *indicator == b'1' && !column.nullable {
                return Err(Error::halted(format!(
                    "Db2 gives no value for the column {}, which cannot be NULL. Its bytes are probably invalid: \
                     correct them at the source, or load a binary copy of the file",
                    column.name
                )));
            }
        }
        Ok(())
    }
}

/// False for NULL.
fn fill_field<'a>(
    field: &mut [u8],
    unit: usize,
    varying: bool,
    mut next: impl FnMut() -> Result<Value<'a>>,
) -> Result<bool> {
    let (prefix, room) = field.split_at_mut(if varying { 2 } else { 0 });
    let (mut left, mut present) = (room.len(), true);
    if varying {
        let units: u16 = row::text(next()?)?.map_or(Ok(0), |units| units.trim().parse()).map_err(garbled)?;
        prefix.copy_from_slice(&units.to_be_bytes());
        left = usize::from(units) * unit;
    }
    for slice in room.chunks_mut(SLICE) {
        // What follows the end of a varying field is padding.
        let used = left.min(slice.len());
        match next()? {
            Value::Null => present = false,
            Value::Text(digits) => {
                let digits = digits.get(..2 * used).filter(|_| varying).unwrap_or(digits);
                hex::decode_to_slice(digits, &mut slice[..used]).map_err(garbled)?;
            }
            Value::Bytes(bytes) => {
                let whole = bytes.get(..used).filter(|_| varying || bytes.len() == used);
                slice[..used].copy_from_slice(whole.ok_or_else(|| garbled(format!("it has {} bytes", bytes.len())))?);
            }
        }
        left -= used;
    }
    Ok(present)
}

impl SourceColumn {
    /// `index` is the column's place in the map, if the map has the table's columns one for one.
    fn new(row: &Row, map: &TableMap, index: Option<usize>) -> Result<Self> {
        let (name, kind) = (row.required::<Name>("SYSTEM_COLUMN_NAME")?, row.text("DATA_TYPE")?);
        let place = place(row)?;
        let length = place.len();
        let mapped = map.fields.iter().find(|field| index.is_some() && field.column == index);
        let lob = index.and_then(|index| map.columns[index].lob());
        let unlike = || misfit(map, &format!("the column {name} has the type {kind:?}, unlike in the map"));
        let form = match (kind, mapped.map(|field| field.value_type)) {
            (_, None) if index.is_some() => Form::Unread,
            _ if lob.is_some() && lob == LobKind::named(kind) => Form::Lob,
            _ if lob.is_some() && kind != "DISTINCT" => return Err(unlike()),
            ("CHAR" | "BINARY", _) => Form::Bytes { unit: 1, varying: false, is_string: true },
            ("DECIMAL" | "NUMERIC" | "SMALLINT" | "INTEGER" | "BIGINT" | "FLOAT" | "DECFLOAT", _) => {
                Form::Bytes { unit: 1, varying: false, is_string: false }
            }
            ("GRAPHIC", _) => Form::Bytes { unit: 2, varying: false, is_string: false },
            ("VARCHAR" | "VARBIN" | "ROWID", _) if length > 2 => {
                Form::Bytes { unit: 1, varying: true, is_string: true }
            }
            ("VARG", _) if length > 2 => Form::Bytes { unit: 2, varying: true, is_string: false },
            ("DATE", Some(ValueType::Date)) | ("TIME", Some(ValueType::Time)) => Form::DateOrTime,
            ("TIMESTMP", Some(ValueType::Timestamp | ValueType::Text)) | ("BOOLEAN", Some(ValueType::Boolean)) => {
                Form::TimestampOrBoolean
            }
            ("DISTINCT", _) => {
                return Err(Error::usage(format!(
                    "the catalog hides how the distinct type of {name} is stored. Load a binary copy of the file, or \
                     give the column skip = true in {}",
                    map.file
                )));
            }
            _ => return Err(unlike()),
        };
        let expression = match kind {
            // A row ID is no string until it is cast to one.
            "ROWID" => format!("CAST({} AS VARBINARY({}))", identifier(name), length.saturating_sub(2)),
            _ => lob.map_or_else(|| identifier(name), |kind| lobs::as_blob(&identifier(name), kind)),
        };
        Ok(Self { name: name.to_string(), expression, place, nullable: row.text("IS_NULLABLE")? == "Y", form })
    }

    fn cells(&self, binary: Binary) -> Vec<Selected> {
        let name = &self.expression;
        let short = |sql| Selected { sql, length: SHORT, is_binary: false };
        let bytes =
            |sql, length, is_binary| Selected { sql, length: if is_binary { length } else { 2 * length }, is_binary };
        let (unit, varying, is_binary) = match self.form {
            Form::Unread => return Vec::new(),
            Form::DateOrTime => return vec![short(format!("CHAR({name}, ISO)"))],
            Form::TimestampOrBoolean => return vec![short(format!("VARCHAR({name})"))],
            Form::Lob => {
                let first = bytes(slices::select(binary, name, 1), SLICE, binary == Binary::AsBytes);
                return vec![short(format!("VARCHAR(LENGTH({name}))")), first];
            }
            Form::Bytes { unit, varying, is_string } => (unit, varying, is_string && binary == Binary::AsBytes),
        };
        let (room, function) =
            (self.place.len() - if varying { 2 } else { 0 }, if is_binary { "VARBINARY" } else { "HEX" });
        let slices = (0..room).step_by(SLICE).map(|offset| match (room - offset).min(SLICE) {
            length if length == room => bytes(format!("{function}({name})"), length, is_binary),
            length => bytes(
                format!("{function}(SUBSTR({name}, {}, {}))", offset / unit + 1, length / unit),
                length,
                is_binary,
            ),
        });
        varying.then(|| short(format!("VARCHAR(LENGTH({name}))"))).into_iter().chain(slices).collect()
    }
}

pub(super) fn place(row: &Row) -> Result<Range<usize>> {
    let start = usize::from(row.required::<u16>("BUFFER_POSITION")?).saturating_sub(1);
    Ok(start..start + usize::from(row.required::<u16>("BUFFER_LENGTH")?))
}

fn misfit(map: &TableMap, cause: &str) -> Error {
    Error::usage(format!("{} does not fit the table on the host: {cause}. Write it anew with jrnsync map", map.file))
}
