//! A column of a source table, and its values from a CSV export.

use std::borrow::Cow;
use std::ops::Range;

use super::encoding::{Encoding, Slot};
use super::lob::{MAX_LOB_BYTES, too_large};
use super::number_text::{self, Number};
use super::row::Cell;
use super::{code_page, datetime_text, value};

/// What to do with bytes that are not valid for their column's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum OnInvalid {
    Null,
    Zero,
    Stop,
}

/// Who gives a column its value at the source. The first two are for an identity, a ROWID or a row change timestamp,
/// which the column's type tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generated {
    /// Db2 takes a value only with OVERRIDING SYSTEM VALUE.
    Always,
    ByDefault,
    /// Any other generated column, for which Db2 takes no value.
    Expression,
}

impl Generated {
    /// As a map spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Always => "always",
            Self::ByDefault => "by-default",
            Self::Expression => "expression",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    /// As the map spells it.
    pub name: String,
    pub nullable: bool,
    pub skip: bool,
    pub generated: Option<Generated>,
    pub(super) encoding: Encoding,
    /// Its bytes in a record image.
    pub place: Range<usize>,
    pub(super) on_invalid: OnInvalid,
    pub(super) in_key: bool,
    /// A time's, which only writing needs.
    pub(super) separator: u8,
}

impl Column {
    /// What follows the cause, for a timestamp in a key that PostgreSQL cannot hold exactly.
    pub(super) fn merging_keys(&self) -> String {
        format!(
            "so two keys could become one: give the column type = \"char({})\", or take `key` out of the map, and \
             `load` the table",
            self.place.len()
        )
    }

    /// Appends the value of a field of a CSV export: the bytes that its record image would have given.
    /// An error quotes the text, and nothing is appended.
    pub fn parse(&self, text: &str, out: &mut Vec<u8>) -> Result<(), String> {
        let start = out.len();
        if let Err(cause) = self.write_parsed(text, out) {
            out.truncate(start);
            return Err(value::quoted(text, &cause));
        }
        if self.in_key {
            self.encoding.value_type().normalise(&mut out[start..]);
        }
        Ok(())
    }

    /// Whether the replica keeps the padding of both columns alike, so that values that are equal at the source stay so.
    pub fn pads_like(&self, other: &Self) -> bool {
        match (self.encoding, other.encoding) {
            (Encoding::Text(own, _), Encoding::Text(other, _)) => own.varying == other.varying,
            (Encoding::Bytes(own), Encoding::Bytes(other)) => own == other || (own.varying && other.varying),
            _ => true,
        }
    }

    /// Whether blanks fill it, so that those at the end of a value do not count.
    pub fn is_padded(&self) -> bool {
        matches!(self.encoding, Encoding::Text(Slot { varying: false, .. }, _))
    }

    /// The characters that fill it, if it [is padded](Self::is_padded).
    pub fn blanks(&self) -> String {
        if let Encoding::Text(_, page) = self.encoding { page.blanks().concat() } else { String::new() }
    }

    /// Whether invalid bytes would be read as this.
    pub fn may_stand_in(&self, cell: Cell<'_>) -> bool {
        let mut zero = Vec::new();
        self.encoding.value_type().write_zero(&mut zero);
        match self.on_invalid {
            OnInvalid::Null => cell == Cell::Null,
            OnInvalid::Zero => cell == Cell::Value(&zero),
            OnInvalid::Stop => false,
        }
    }

    /// Whether an empty field of a CSV export can be a value.
    pub fn can_be_empty(&self) -> bool {
        matches!(self.encoding, Encoding::Text(..) | Encoding::Bytes(Slot { varying: true, .. }) | Encoding::Lob { .. })
    }

    fn write_parsed(&self, text: &str, out: &mut Vec<u8>) -> Result<(), String> {
        let (value_type, word, start) = (self.encoding.value_type(), text.trim(), out.len());
        match self.encoding {
            Encoding::Text(slot, page) => {
                let text = if slot.varying { text } else { page.trim(text) };
                // A column of n bytes holds at most n characters, in any code page.
                let most = slot.units * slot.unit;
                if text.len() > most && text.chars().count() > most {
                    let hint = match text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
                        true => ". If it is the hex of text tagged with CCSID 65535, cast it to its real CCSID",
                        false => "",
                    };
                    return Err(format!("is longer than the column, which holds {}{hint}", slot.units));
                }
                code_page::write_text(text, out);
            }
            Encoding::Bytes(slot) => {
                value_type.write_parsed(word, out)?;
                let (length, room) = (out.len() - start, slot.units * slot.unit);
                if length > room || (length < room && !slot.varying) {
                    return Err(format!("is hex for {length} bytes, and the column has {room}"));
                }
            }
            Encoding::Lob { .. } if word == "*POINTER" => {
                return Err("stands in for contents that the export left out: export the table with SQL".to_owned());
            }
            Encoding::Lob { page, .. } => {
                value_type.write_parsed(text, out)?;
                // Each character took a byte or more at the source.
                let least = if page.is_some() { text.chars().count() } else { out.len() - start };
                if least > MAX_LOB_BYTES {
                    let cause = too_large(least as u64);
                    return Err(format!("is too long: {cause}. Shorten it, or give the table's LOBs skip = true"));
                }
            }
            Encoding::Packed(precision) | Encoding::Zoned(precision) => {
                let plain = exact(word, precision.scale)?;
                Number::parse(&plain)?
                    .check_fits((precision.digits - precision.scale).into(), precision.scale.into())?;
                value_type.write_parsed(&plain, out)?;
            }
            Encoding::Integer { scale, .. } => {
                let plain = exact(word, scale)?;
                // PostgreSQL's numeric would accept NaN, but the source's integer cannot hold it.
                Number::parse(&plain)?;
                value_type.write_parsed(&plain, out)?;
            }
            Encoding::DecFloat { digits } => {
                let plain = number_text::plain(word, None)?;
                if Number::parse(&plain).is_ok_and(|number| number.decimal().trimmed().digits.len() > digits.into()) {
                    return Err(format!("has more than the column's {digits} digits"));
                }
                value_type.write_parsed(&plain, out)?;
            }
            Encoding::Real | Encoding::Double => value_type.write_parsed(&number_text::plain(word, None)?, out)?,
            Encoding::Date(format) => out.extend(datetime_text::date(word, format)?.to_be_bytes()),
            Encoding::Time(_) => out.extend(datetime_text::time(word, 0)?.to_be_bytes()),
            Encoding::Timestamp { precision } => {
                out.extend(datetime_text::timestamp(word, precision)?.to_be_bytes());
                if let Some(loss) = self.in_key.then(|| datetime_text::timestamp_loss(word)).flatten() {
                    return Err(format!("{loss}, {}", self.merging_keys()));
                }
            }
            Encoding::Boolean | Encoding::Opaque { .. } => value_type.write_parsed(word, out)?,
        }
        Ok(())
    }
}

/// The plain spelling of an exact number. No export writes one as 1.23457E+15 unless it has dropped digits.
fn exact(text: &str, scale: u8) -> Result<Cow<'_, str>, String> {
    if text.split_once(['e', 'E']).is_some_and(|(_, power)| power.parse::<u16>().is_ok_and(|power| power > 0)) {
        return Err("has been rounded, as a spreadsheet does to long numbers: export the table again, and do not \
                    save it from a spreadsheet"
            .to_owned());
    }
    number_text::plain(text, Some(scale))
}
