//! The columns of a result, in the super extended format.
//!
//! After 16 bytes, with the count at 4, each column has 48: its type at 2, length at 4, scale at 8, precision at 10, CCSID
//! at 12, a LOB's greatest length at 26, and at 32 the offset from there to its names and at 36 their length.

use super::failure::{Failure, damaged};
use super::frame::{length, parameter, short, shown, slice};
use crate::schema::{CodePage, NumberForm};

const MAX_COLUMNS: usize = 8000;
/// 128 characters, in any code page.
const MAX_NAME_BYTES: usize = 512;
const NAME: u16 = 0x3840;
const BIT_DATA: u16 = 65535;

pub struct Column {
    pub name: String,
    /// In a row.
    pub length: usize,
    pub(super) layout: Layout,
    pub(super) contents: Contents,
    /// The bytes of each unit that a length counts.
    pub(super) unit: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layout {
    Fixed,
    /// After a length of two bytes.
    Varying,
    /// After a length of four.
    Lob,
    /// The row has only a number, by which up to so many units are fetched.
    Locator(usize),
}

#[derive(Clone, Copy)]
pub(super) enum Contents {
    Text(CodePage),
    /// A date, a time or a timestamp.
    Clock(CodePage),
    /// Characters with no CCSID. They are given in hex, as JDBC does.
    BitData,
    Bytes,
    Number(NumberForm),
    Boolean,
    Unknown {
        sql_type: u16,
        ccsid: u16,
    },
}

impl Column {
    /// Whether it is a CHAR or a BINARY.
    pub fn is_flat(&self) -> bool {
        let is_string = matches!(self.contents, Contents::Text(_) | Contents::BitData | Contents::Bytes);
        is_string && self.layout == Layout::Fixed && self.unit == 1
    }

    /// `field` goes on to the end of the format.
    fn parse(field: &[u8]) -> Result<Self, Failure> {
        // The lowest bit says that it can be NULL.
        let (sql_type, ccsid) = (short(field, 2)? & !1, short(field, 12)?);
        let (scale, digits) = (short(field, 8)?, short(field, 10)?);
        let unknown = Contents::Unknown { sql_type, ccsid };
        let page = CodePage::get(ccsid.into());
        let text = if ccsid == BIT_DATA { Contents::BitData } else { page.map_or(unknown, Contents::Text) };
        let locator = Layout::Locator(length(field, 26)?);
        let (layout, contents, unit) = match sql_type {
            384 | 388 | 392 => (Layout::Fixed, page.or(CodePage::get(37)).map_or(unknown, Contents::Clock), 1),
            452 => (Layout::Fixed, text, 1),
            468 => (Layout::Fixed, text, 2),
            396 | 448 | 456 => (Layout::Varying, text, 1),
            464 | 472 => (Layout::Varying, text, 2),
            912 => (Layout::Fixed, Contents::Bytes, 1),
            908 => (Layout::Varying, Contents::Bytes, 1),
            404 => (Layout::Lob, Contents::Bytes, 1),
            408 => (Layout::Lob, text, 1),
            412 => (Layout::Lob, text, 2),
            960 => (locator, Contents::Bytes, 1),
            964 => (locator, text, 1),
            968 => (locator, text, 2),
            480 => (Layout::Fixed, Contents::Number(NumberForm::Float), 1),
            484 => (Layout::Fixed, Contents::Number(NumberForm::Packed { digits, scale }), 1),
            488 => (Layout::Fixed, Contents::Number(NumberForm::Zoned { digits, scale }), 1),
            492 | 496 | 500 => (Layout::Fixed, Contents::Number(NumberForm::Binary { scale }), 1),
            996 => (Layout::Fixed, Contents::Number(NumberForm::DecFloat), 1),
            2436 => (Layout::Fixed, Contents::Boolean, 1),
            _ => (Layout::Fixed, unknown, 1),
        };
        let name = parameter(slice(field, length(field, 32)?, length(field, 36)?)?, NAME)?;
        let name = name.filter(|name| name.len() <= MAX_NAME_BYTES).ok_or_else(|| damaged("a column has no name"))?;
        Ok(Self { name: shown(short(name, 0)?, &name[2..]), length: length(field, 4)?, layout, contents, unit })
    }
}

pub(super) fn columns(format: &[u8]) -> Result<Vec<Column>, Failure> {
    match length(format, 4)? {
        count @ 1..=MAX_COLUMNS => {
            (0..count).map(|place| Column::parse(format.get(16 + 48 * place..).unwrap_or_default())).collect()
        }
        count => Err(damaged(format!("a result has {count} columns"))),
    }
}
