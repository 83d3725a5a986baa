//! Columns, and values as the bytes of a record image.

use super::ebcdic::{BLANK, ebcdic, put_text};
use super::lob::Lob;

/// The values of one row, in column order: `row![7, "BOLT", "12.50", Value::Null]`.
#[macro_export]
#[doc(hidden)]
macro_rules! row {
    ($($value:expr),* $(,)?) => { &[$($crate::demo::writer::Value::from($value)),*] };
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    /// For a decimal column, a whole number: 12 in `packed(5,2)` is 12.00.
    Integer(i64),
    /// Text, a decimal like `-12.50`, or a date or timestamp in ISO 8601.
    Text(String),
    /// The field's bytes as they are, padded with blanks to its width.
    Raw(Vec<u8>),
}

impl Value {
    /// Raw bytes from hex digits, which blanks may group.
    pub fn hex(digits: &str) -> Self {
        let bytes = hex::decode(digits.replace(' ', ""));
        assert!(bytes.is_ok(), "{digits:?} is not hex");
        Self::Raw(bytes.unwrap_or_default())
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
value_from!(i32 => Integer, u32 => Integer, i64 => Integer, &str => Text, String => Text, Vec<u8> => Raw);

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

#[derive(Clone, Debug)]
pub struct Column {
    pub(super) name: String,
    pub(super) width: usize,
    pub(super) nullable: bool,
    encoding: Encoding,
    /// What follows the name in the column's line of the map.
    settings: String,
}

#[derive(Clone, Copy, Debug)]
enum Encoding {
    Text,
    Varying,
    Packed { scale: u32 },
    Zoned { scale: u32 },
    Binary,
    Date,
    Timestamp,
    Lob(Lob),
}

impl Column {
    pub fn char(name: &str, length: usize) -> Self {
        Self::raw(name, &format!("char({length})"), length)
    }

    pub fn varchar(name: &str, length: usize) -> Self {
        Self::new(name, &format!("varchar({length})"), 2 + length, Encoding::Varying)
    }

    pub fn packed(name: &str, digits: usize, scale: u32) -> Self {
        Self::new(name, &format!("packed({digits},{scale})"), digits / 2 + 1, Encoding::Packed { scale })
    }

    pub fn zoned(name: &str, digits: usize, scale: u32) -> Self {
        Self::new(name, &format!("zoned({digits},{scale})"), digits, Encoding::Zoned { scale })
    }

    pub fn smallint(name: &str) -> Self {
        Self::new(name, "smallint", 2, Encoding::Binary)
    }

    pub fn integer(name: &str) -> Self {
        Self::new(name, "integer", 4, Encoding::Binary)
    }

    pub fn bigint(name: &str) -> Self {
        Self::new(name, "bigint", 8, Encoding::Binary)
    }

    pub fn date(name: &str) -> Self {
        Self::new(name, "date", 10, Encoding::Date)
    }

    pub fn timestamp(name: &str) -> Self {
        Self::new(name, "timestamp", 26, Encoding::Timestamp)
    }

    /// Its values are text, or its contents as raw bytes. Its table gives it a width.
    pub fn lob(name: &str, lob: Lob) -> Self {
        let column = Self::new(name, &format!("{lob:?}").to_lowercase(), 0, Encoding::Lob(lob));
        if lob == Lob::Dbclob { column.with("ccsid = 1200") } else { column }
    }

    pub(super) fn as_lob(&self) -> Option<Lob> {
        if let Encoding::Lob(lob) = self.encoding { Some(lob) } else { None }
    }

    /// Any other type of a map, `width` bytes wide. Its values are raw bytes, or text that is stored as it is spelled.
    pub fn raw(name: &str, map_type: &str, width: usize) -> Self {
        Self::new(name, map_type, width, Encoding::Text)
    }

    fn new(name: &str, map_type: &str, width: usize, encoding: Encoding) -> Self {
        Self { name: name.to_owned(), width, nullable: false, encoding, settings: format!("type = \"{map_type}\"") }
    }

    pub fn nullable(self) -> Self {
        Self { nullable: true, ..self.with("nullable = true") }
    }

    /// Adds a setting to the column's line of the map, such as `invalid = "stop"`. The bytes stay the same.
    pub fn with(self, setting: &str) -> Self {
        Self { settings: format!("{}, {setting}", self.settings), ..self }
    }

    pub(super) fn map_line(&self) -> String {
        format!("{{ name = {}, {} }}", toml::Value::from(self.name.as_str()), self.settings)
    }

    pub(super) fn encode(&self, value: &Value, image: &mut Vec<u8>) {
        let end = image.len() + self.width;
        match (value, self.encoding) {
            (_, Encoding::Lob(lob)) => lob.put_descriptor(value, self.width, image),
            (Value::Raw(bytes), _) => image.extend(bytes),
            (Value::Null, _) => self.encode_default(image),
            (Value::Text(text), Encoding::Text | Encoding::Date) => put_text(image, text, text.chars().count()),
            (Value::Text(text), Encoding::Varying) => {
                let bytes = ebcdic(text);
                image.extend((bytes.len() as u16).to_be_bytes());
                image.extend(bytes);
            }
            (Value::Text(text), Encoding::Timestamp) => {
                let (seconds, fraction) = text.split_once('.').unwrap_or((text, ""));
                let seconds = seconds.replace([' ', 'T'], "-").replace(':', ".");
                put_text(image, &format!("{seconds}.{fraction:0<6}"), self.width);
            }
            (Value::Text(text), _) => self.encode_number(self.parse_unscaled(text), image),
            (Value::Integer(number), _) => self.encode_number(i128::from(*number) * 10i128.pow(self.scale()), image),
        }
        assert!(image.len() <= end, "{value:?} does not fit {}", self.name);
        image.resize(end, BLANK);
    }

    /// The filler of a field that is null or was not recorded.
    pub(super) fn encode_default(&self, image: &mut Vec<u8>) {
        match self.encoding {
            Encoding::Text => put_text(image, "", self.width),
            Encoding::Varying | Encoding::Lob(_) => self.encode(&"".into(), image),
            Encoding::Date => self.encode(&"0001-01-01".into(), image),
            Encoding::Timestamp => self.encode(&"0001-01-01 00:00:00".into(), image),
            Encoding::Packed { .. } | Encoding::Zoned { .. } | Encoding::Binary => self.encode_number(0, image),
        }
    }

    fn scale(&self) -> u32 {
        match self.encoding {
            Encoding::Packed { scale } | Encoding::Zoned { scale } => scale,
            _ => 0,
        }
    }

    fn parse_unscaled(&self, text: &str) -> i128 {
        let scale = self.scale() as usize;
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let number = format!("{whole}{fraction:0<scale$}").parse();
        assert!(number.is_ok() && fraction.len() <= scale, "{text:?} is not a number for {}", self.name);
        number.unwrap_or_default()
    }

    fn encode_number(&self, unscaled: i128, image: &mut Vec<u8>) {
        let mut rest = unscaled.unsigned_abs();
        let mut next_digit = || {
            let digit = (rest % 10) as u8;
            rest /= 10;
            digit
        };
        let sign = if unscaled < 0 { 0xD } else { 0xF };
        let start = image.len();
        // Last byte first: the field is turned round below.
        match self.encoding {
            Encoding::Packed { .. } => {
                image.push(next_digit() << 4 | sign);
                image.extend((1..self.width).map(|_| next_digit() | next_digit() << 4));
            }
            Encoding::Zoned { .. } => {
                image.push(sign << 4 | next_digit());
                image.extend((1..self.width).map(|_| 0xF0 | next_digit()));
            }
            other => {
                assert!(matches!(other, Encoding::Binary), "{} takes no numbers", self.name);
                image.extend(&unscaled.to_le_bytes()[..self.width]);
                rest = u128::from(!matches!(unscaled >> (8 * self.width - 1), 0 | -1));
            }
        }
        assert!(rest == 0, "{unscaled} does not fit {}", self.name);
        image[start..].reverse();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes(column: Column, value: impl Into<Value>) -> String {
        let mut image = Vec::new();
        column.encode(&value.into(), &mut image);
        hex::encode_upper(image)
    }

    #[test]
    fn values_have_the_bytes_that_ibm_documents() {
        assert_eq!(bytes(Column::packed("A", 6, 2), "-1234.56"), "0123456D");
        assert_eq!(bytes(Column::packed("A", 5, 2), 12), "01200F");
        assert_eq!(bytes(Column::zoned("A", 5, 2), "-123.45"), "F1F2F3F4D5");
        assert_eq!(bytes(Column::integer("A"), -2), "FFFFFFFE");
        assert_eq!(bytes(Column::char("A", 4), "A@1"), "C17CF140");
        assert_eq!(bytes(Column::varchar("A", 3), "a"), "0001814040");
        assert_eq!(
            bytes(Column::timestamp("A"), "2026-03-14 07:00:41.5"),
            hex::encode_upper(ebcdic("2026-03-14-07.00.41.500000"))
        );
    }
}
