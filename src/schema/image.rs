//! Record images as rows.

use std::borrow::Cow;
use std::convert::Infallible;
use std::fmt;

use super::column::{Column, OnInvalid};
use super::encoding::Encoding;
use super::lob::Contents;
use super::row::{self, Cell};
use super::table_map::{Field, Members, TableMap};
use super::{code_page, datetime};
use crate::name::Name;

/// What a message shows of a LOB that is invalid.
const SHOWN_OF_LOB: usize = 32;

#[derive(Clone, Copy, Debug)]
pub struct Image<'a> {
    pub data: &'a [u8],
    /// A character a column, in ASCII: `1` for NULL, `9` for not recorded. May be short or empty.
    pub nulls: &'a [u8],
    pub member: Name,
    pub rrn: u64,
}

/// Bytes that are not valid for their column's type, such as blanks in a packed number.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InvalidValue {
    pub column: String,
    cause: Cow<'static, str>,
    bytes: Vec<u8>,
    /// What was stored in their place or, if they stop the run, what to do.
    consequence: Cow<'static, str>,
    is_lob: bool,
    /// It is a LOB that the entry does not give, and the message has the whole way out.
    pub is_missing: bool,
}

impl InvalidValue {
    #[cold]
    fn new(column: &Column, cause: &'static str, bytes: &[u8]) -> Self {
        Self {
            column: column.name.clone(),
            cause: cause.into(),
            bytes: bytes.to_vec(),
            consequence: "compare the map with the table".into(),
            is_lob: column.lob().is_some(),
            is_missing: false,
        }
    }

    /// No `invalid` policy applies, since the source has a value.
    pub(super) fn missing(column: &Column, cause: Cow<'static, str>, way_out: String) -> Self {
        Self { cause, consequence: way_out.into(), is_missing: true, ..Self::new(column, "", &[]) }
    }

    /// No `invalid` policy applies, since any stand-in would be another row's key too.
    #[cold]
    fn merging_keys(column: &Column, loss: &str, bytes: &[u8]) -> Self {
        let (cause, consequence) = (format!("it {loss}").into(), column.merging_keys().into());
        Self { cause, consequence, ..Self::new(column, "", bytes) }
    }
}

impl fmt::Display for InvalidValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "column {}: {}", self.column, self.cause)?;
        if self.is_lob && self.bytes.len() > SHOWN_OF_LOB {
            write!(f, " ({} bytes, hex {}…)", self.bytes.len(), hex::encode_upper(&self.bytes[..SHOWN_OF_LOB]))?;
        } else if !self.bytes.is_empty() {
            write!(f, " (hex {})", hex::encode_upper(&self.bytes))?;
        }
        write!(f, "; {}", self.consequence)
    }
}

impl TableMap {
    /// Appends the image's row to `out`, and each value that had to be replaced to `invalid_values`. An error appends
    /// no row.
    pub fn decode_row(
        &self,
        image: &Image,
        out: &mut Vec<u8>,
        invalid_values: &mut Vec<InvalidValue>,
    ) -> Result<(), InvalidValue> {
        let (start, mut lobs) = (out.len(), Contents::default());
        (self.fields.iter())
            .try_for_each(|field| {
                self.decode_field(field, image, &mut lobs, out, |invalid| invalid_values.push(invalid))
            })
            .inspect_err(|_| out.truncate(start))
    }

    /// Appends the cells that identify the row. They are those that [`Self::decode_row`] gives for these fields.
    pub fn decode_key(&self, image: &Image, out: &mut Vec<u8>) -> Result<(), InvalidValue> {
        let (start, mut lobs) = (out.len(), Contents::default());
        self.key_fields()
            .try_for_each(|field| self.decode_field(field, image, &mut lobs, out, drop))
            .inspect_err(|_| out.truncate(start))
    }

    /// Appends the key fields and the `wanted` ones of a row whose key is valid, and leaves the others absent. So it
    /// leaves a LOB, whose contents may be cut, and an invalid value, for which an earlier map may have had another policy.
    pub fn decode_comparable(&self, image: &Image, out: &mut Vec<u8>, wanted: impl Fn(usize) -> bool) {
        for (place, field) in self.fields.iter().enumerate() {
            let column = field.column.map(|column| &self.columns[column]);
            let in_key = column.is_none_or(|column| column.in_key);
            let (start, mut is_replaced) = (out.len(), false);
            let is_decoded = (in_key || (wanted(place) && column.is_some_and(|column| column.lob().is_none())))
                && self.decode_field(field, image, &mut Contents::default(), out, |_| is_replaced = true).is_ok();
            if !is_decoded || (is_replaced && !in_key) {
                out.truncate(start);
                Cell::Absent.write(out);
            }
        }
    }

    /// The cells that identify a decoded row.
    pub fn key_of(&self, row: &[u8]) -> Vec<u8> {
        let mut key = Vec::new();
        self.key.iter().filter_map(|&field| row::cells(row).nth(field)).for_each(|cell| cell.write(&mut key));
        key
    }

    /// A key for people to read: `ORDNO=7, LINE=2`.
    pub fn describe_key(&self, key: &[u8]) -> String {
        let parts = self.key_fields().zip(row::cells(key)).map(|(field, cell)| {
            let name = field.column.map_or(&field.name, |column| &self.columns[column].name);
            match cell {
                Cell::Null => format!("{name}=NULL"),
                Cell::Absent => format!("{name} not recorded"),
                Cell::Value(value) => match field.value_type.render(value) {
                    text if text.contains(char::is_control) => format!("{name}={text:?}"),
                    text => format!("{name}={text}"),
                },
            }
        });
        parts.collect::<Vec<_>>().join(", ")
    }

    #[inline]
    pub(super) fn decode_field<'a>(
        &self,
        field: &Field,
        image: &Image<'a>,
        lobs: &mut Contents<'a>,
        out: &mut Vec<u8>,
        replaced: impl FnOnce(InvalidValue),
    ) -> Result<(), InvalidValue> {
        let Some(index) = field.column else {
            write_identity(field, image, out);
            return Ok(());
        };
        let column = &self.columns[index];
        match image.nulls.get(index) {
            Some(b'1') if column.in_key => {
                return Err(InvalidValue::new(column, "it is NULL, which a key cannot be", &[]));
            }
            Some(b'1') => Cell::Null.write(out),
            Some(b'9') => Cell::Absent.write(out),
            _ if column.lob().is_some() => {
                if let Some(invalid) = column.decode_lob(field, lobs.of(self, image, index)?, out)? {
                    replaced(invalid);
                }
            }
            _ => {
                let Some(bytes) = image.data.get(column.place.clone()) else {
                    let part = image.data.get(column.place.start..).unwrap_or_default();
                    return Err(InvalidValue::new(column, "the record ends before the column does", part));
                };
                let start = out.len();
                match row::write_value(out, |out| column.encoding.decode(bytes, out)) {
                    Ok(()) if column.in_key => {
                        if let Encoding::Timestamp { .. } = column.encoding
                            && let Some(loss) = datetime::timestamp_loss(bytes)
                        {
                            return Err(InvalidValue::merging_keys(column, loss, bytes));
                        }
                        field.value_type.normalise(&mut out[start + 4..])
                    }
                    Ok(()) => {}
                    Err(cause) => replaced(replace(field, column, InvalidValue::new(column, cause, bytes), out)?),
                }
            }
        }
        Ok(())
    }
}

impl Column {
    /// Appends the cell of a LOB's contents. Returns them as an invalid value if they had to be replaced.
    pub fn decode_lob(
        &self,
        field: &Field,
        contents: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<Option<InvalidValue>, InvalidValue> {
        let decoded = row::write_value(out, |out| self.encoding.decode(contents, out));
        decoded.err().map(|cause| replace(field, self, InvalidValue::new(self, cause, contents), out)).transpose()
    }

    /// Appends what stands in for an empty field of a CSV export, in a column that has no NULL and no empty value.
    /// SQL gives nothing for decimal bytes that are not valid, so such a column follows its `invalid`.
    pub fn replace_empty(&self, field: &Field, out: &mut Vec<u8>) -> Result<InvalidValue, String> {
        let how = match self.encoding {
            Encoding::Packed(_) | Encoding::Zoned(_) => {
                let invalid = InvalidValue::new(self, "the cell is empty, as of a number that is not valid", &[]);
                return replace(field, self, invalid, out)
                    .map_err(|stop| format!("{}; {}", stop.cause, stop.consequence));
            }
            Encoding::Date(_) => {
                "Export again with ISO dates (JDBC: date format=iso), since a format with two-digit years leaves out \
                 dates such as 9999-12-31"
            }
            _ => "Export again",
        };
        Err(format!("it is empty, and the column cannot be NULL. {how}. If it can be NULL, give it `nullable = true`"))
    }
}

/// Writes `_member`, `_rrn` or a data area's `_bytes`.
fn write_identity(field: &Field, image: &Image, out: &mut Vec<u8>) {
    if field.name == TableMap::AREA_BYTES {
        return Cell::Value(image.data).write(out);
    }
    if field.name != Members::FIELD {
        return Cell::Value(&image.rrn.to_be_bytes()).write(out);
    }
    write_cell(out, |out| {
        for letter in char::decode_utf16(image.member.units().iter().copied()) {
            code_page::write_char(letter.unwrap_or(char::REPLACEMENT_CHARACTER), out);
        }
    });
}

#[cold]
fn replace(
    field: &Field,
    column: &Column,
    invalid: InvalidValue,
    out: &mut Vec<u8>,
) -> Result<InvalidValue, InvalidValue> {
    let with = |consequence: &'static str| InvalidValue { consequence: consequence.into(), ..invalid };
    match column.on_invalid {
        OnInvalid::Zero => {
            write_cell(out, |out| field.value_type.write_zero(out));
            Ok(with("zero stands in for it"))
        }
        _ if column.in_key => Err(with("it is in the key: correct the map, or give the column invalid = \"zero\"")),
        OnInvalid::Null => {
            Cell::Null.write(out);
            Ok(with("NULL stands in for it"))
        }
        OnInvalid::Stop => Err(with("correct the map, or change the column's `invalid` to \"null\" or \"zero\"")),
    }
}

fn write_cell(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let Ok(()) = row::write_value(out, |out| {
        write(out);
        Ok::<_, Infallible>(())
    });
}
