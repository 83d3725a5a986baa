//! How a column lies in a record image, and its bytes as a value.

use super::code_page::CodePage;
use super::datetime::{self, DateFormat, TimeFormat};
use super::decimal::{self, Precision};
use super::lob::LobKind;
use super::value::{self, ValueType};

/// The space that a string column takes in a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Slot {
    pub(super) units: usize,
    /// The bytes of a unit: 2 in a graphic column.
    pub(super) unit: usize,
    /// Whether two bytes come first that count the units in use.
    pub(super) varying: bool,
}

impl Slot {
    #[inline]
    fn contents(self, bytes: &[u8]) -> Result<&[u8], &'static str> {
        if !self.varying {
            return Ok(bytes);
        }
        let used = bytes
            .split_first_chunk()
            .and_then(|(&units, rest)| rest.get(..usize::from(u16::from_be_bytes(units)) * self.unit));
        used.ok_or("the length in the first two bytes is more than the column holds")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Encoding {
    Text(Slot, CodePage),
    Bytes(Slot),
    Packed(Precision),
    Zoned(Precision),
    Integer {
        width: u8,
        scale: u8,
    },
    DecFloat {
        digits: u8,
    },
    Real,
    Double,
    Boolean,
    Date(DateFormat),
    Time(TimeFormat),
    Timestamp {
        precision: u8,
    },
    /// A LOB whose contents are replicated. They are text if it has a code page.
    Lob {
        width: usize,
        kind: LobKind,
        page: Option<CodePage>,
    },
    /// A column that takes space but is not decoded: its contents are not in the image, or mean nothing outside the
    /// source.
    Opaque {
        width: usize,
        /// Of a LOB, the bytes of each unit that its length counts.
        lob_unit: Option<u8>,
    },
}

impl Encoding {
    pub(super) fn width(self) -> usize {
        match self {
            Self::Text(slot, _) | Self::Bytes(slot) => slot.units * slot.unit + if slot.varying { 2 } else { 0 },
            Self::Packed(precision) => usize::from(precision.digits) / 2 + 1,
            Self::Zoned(precision) => precision.digits.into(),
            Self::Integer { width, .. } => width.into(),
            Self::Boolean => 1,
            Self::Real => 4,
            Self::DecFloat { digits: 16 } | Self::Double | Self::Time(_) => 8,
            Self::DecFloat { .. } => 16,
            Self::Date(format) => format.width(),
            Self::Timestamp { precision: 0 } => 19,
            Self::Timestamp { precision } => 20 + usize::from(precision),
            Self::Lob { width, .. } | Self::Opaque { width, .. } => width,
        }
    }

    pub(super) fn value_type(self) -> ValueType {
        match self {
            Self::Text(..) | Self::Lob { page: Some(_), .. } => ValueType::Text,
            Self::Bytes(_) | Self::Lob { .. } | Self::Opaque { .. } => ValueType::Bytea,
            Self::Packed(precision) | Self::Zoned(precision) => precision.value_type(),
            Self::Integer { width: 2, scale: 0 } => ValueType::SmallInt,
            Self::Integer { width: 4, scale: 0 } => ValueType::Integer,
            Self::Integer { scale: 0, .. } => ValueType::BigInt,
            Self::Integer { width, scale } => ValueType::Numeric(Some((integer_digits(width), scale))),
            Self::DecFloat { .. } => ValueType::Numeric(None),
            Self::Real => ValueType::Real,
            Self::Double => ValueType::Double,
            Self::Boolean => ValueType::Boolean,
            Self::Date(_) => ValueType::Date,
            Self::Time(_) => ValueType::Time,
            Self::Timestamp { .. } => ValueType::Timestamp,
        }
    }

    /// Appends the value of [`Self::width`] bytes, or of a LOB's contents. After an error, which gives the cause, `out`
    /// may hold a part.
    #[inline]
    pub(super) fn decode(&self, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), &'static str> {
        const NOT_A_FLOAT: &str = "the bytes are not a floating-point number";
        match *self {
            Self::Text(slot, page) if slot.varying => page.decode(slot.contents(bytes)?, out)?,
            Self::Text(_, page) => page.decode_padded(bytes, out)?,
            Self::Bytes(slot) => out.extend_from_slice(slot.contents(bytes)?),
            Self::Packed(precision) => decimal::packed(bytes, precision, out)?,
            Self::Zoned(precision) => decimal::zoned(bytes, precision, out)?,
            Self::Lob { page: Some(page), .. } => page.decode(bytes, out)?,
            Self::Integer { scale: 0, .. } | Self::Lob { .. } | Self::Opaque { .. } => out.extend_from_slice(bytes),
            Self::Integer { scale, .. } => decimal::scaled(bytes, scale, out),
            Self::DecFloat { .. } => decimal::decfloat(bytes, out),
            Self::Real => value::write_real(f32::from_be_bytes(bytes.try_into().or(Err(NOT_A_FLOAT))?), out),
            Self::Double => value::write_double(f64::from_be_bytes(bytes.try_into().or(Err(NOT_A_FLOAT))?), out),
            Self::Boolean => match bytes {
                [digit @ (0xF0 | 0xF1)] => out.push(digit & 1),
                _ => return Err("the byte is neither true (F1) nor false (F0)"),
            },
            Self::Date(format) => {
                let days = datetime::date(bytes, format).ok_or("the bytes are not a date in the column's format")?;
                out.extend_from_slice(&days.to_be_bytes());
            }
            Self::Time(format) => {
                let micros = datetime::time(bytes, format).ok_or("the bytes are not a time in the column's format")?;
                out.extend_from_slice(&micros.to_be_bytes());
            }
            Self::Timestamp { .. } => {
                let micros = datetime::timestamp(bytes).ok_or("the bytes are not a timestamp")?;
                out.extend_from_slice(&micros.to_be_bytes());
            }
        }
        Ok(())
    }
}

/// The digits of the largest integer of so many bytes.
pub(super) fn integer_digits(width: u8) -> u8 {
    match width {
        2 => 5,
        4 => 10,
        _ => 19,
    }
}
