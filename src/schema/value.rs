//! The types of the replica's values. A value is held in PostgreSQL's binary form, as the server would send it.

use std::fmt::{Display, LowerExp};

use super::datetime::DateFormat;
use super::numeric::{self, Decimal};
use super::{calendar, code_page, datetime_text, number_text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueType {
    Text,
    Bytea,
    SmallInt,
    Integer,
    BigInt,
    /// With its precision and scale, unless it is a DECFLOAT.
    Numeric(Option<(u8, u8)>),
    Real,
    Double,
    Boolean,
    Date,
    Time,
    Timestamp,
}

impl ValueType {
    /// The value as PostgreSQL prints it. Bytes that are not valid for the type are shown in hex.
    pub fn render(self, value: &[u8]) -> String {
        let mut text = String::new();
        self.render_to(value, &mut text);
        text
    }

    /// The same, appended.
    pub fn render_to(self, value: &[u8], text: &mut String) {
        if self.render_valid(value, text).is_none() {
            text.extend(["\\x", &hex::encode(value)]);
        }
    }

    fn render_valid(self, value: &[u8], text: &mut String) -> Option<()> {
        let mut digits = itoa::Buffer::new();
        match self {
            Self::Text => text.push_str(&String::from_utf8_lossy(value)),
            Self::Bytea => return None,
            Self::SmallInt => text.push_str(digits.format(i16::from_be_bytes(value.try_into().ok()?))),
            Self::Integer => text.push_str(digits.format(i32::from_be_bytes(value.try_into().ok()?))),
            Self::BigInt => text.push_str(digits.format(i64::from_be_bytes(value.try_into().ok()?))),
            Self::Numeric(_) => numeric::render(value, text)?,
            Self::Real => text.push_str(&render_float(f32::from_be_bytes(value.try_into().ok()?), f32::DIGITS)),
            Self::Double => text.push_str(&render_float(f64::from_be_bytes(value.try_into().ok()?), f64::DIGITS)),
            Self::Boolean => text.push(if value == [0] { 'f' } else { 't' }),
            Self::Date => calendar::render_date(i32::from_be_bytes(value.try_into().ok()?), text),
            Self::Time => calendar::render_time(i64::from_be_bytes(value.try_into().ok()?), text),
            Self::Timestamp => calendar::render_timestamp(i64::from_be_bytes(value.try_into().ok()?), text),
        }
        Some(())
    }

    /// Appends the value of text as PostgreSQL prints it. An error quotes the text, and nothing is appended.
    pub fn parse(self, text: &str, out: &mut Vec<u8>) -> Result<(), String> {
        self.write_parsed(text, out).map_err(|cause| quoted(text, &cause))
    }

    /// As [`Self::parse`], but an error is only the cause, such as "is neither true nor false".
    pub(super) fn write_parsed(self, text: &str, out: &mut Vec<u8>) -> Result<(), String> {
        let word = text.trim();
        match self {
            Self::Text => code_page::write_text(text, out),
            Self::Bytea => out.extend(parse_hex(word).ok_or("is not hex, two digits a byte: export it with HEX()")?),
            Self::SmallInt => out.extend(number_text::integer::<i16>(word)?.to_be_bytes()),
            Self::Integer => out.extend(number_text::integer::<i32>(word)?.to_be_bytes()),
            Self::BigInt => out.extend(number_text::integer::<i64>(word)?.to_be_bytes()),
            Self::Numeric(precision) => number_text::write_numeric(word, precision, out)?,
            Self::Real => write_real(number_text::float(word)?, out),
            Self::Double => write_double(number_text::float(word)?, out),
            Self::Boolean => out.push(parse_boolean(word).ok_or("is neither true nor false")?.into()),
            Self::Date => out.extend(datetime_text::date(word, DateFormat::Iso)?.to_be_bytes()),
            Self::Time => out.extend(datetime_text::time(word, 6)?.to_be_bytes()),
            Self::Timestamp => out.extend(datetime_text::timestamp(word, 6)?.to_be_bytes()),
        }
        Ok(())
    }

    /// Appends 0, or what comes nearest: nothing, false, midnight, the first day of the year 1.
    pub(super) fn write_zero(self, out: &mut Vec<u8>) {
        match self {
            Self::Text | Self::Bytea => {}
            Self::Boolean => out.push(0),
            Self::SmallInt => out.extend([0; 2]),
            Self::Integer | Self::Real => out.extend([0; 4]),
            Self::BigInt | Self::Double | Self::Time => out.extend([0; 8]),
            Self::Numeric(precision) => Decimal::ZERO.write(precision.map_or(0, |(_, scale)| scale.into()), out),
            Self::Date => out.extend(calendar::FIRST_DAY.to_be_bytes()),
            Self::Timestamp => out.extend(calendar::timestamp(calendar::FIRST_DAY, 0).to_be_bytes()),
        }
    }

    /// Gives values that PostgreSQL holds equal the same bytes, as a key needs.
    #[inline]
    pub(super) fn normalise(self, value: &mut [u8]) {
        match (self, value) {
            (Self::Numeric(None), value) => numeric::drop_trailing_zeros(value),
            (Self::Real | Self::Double, [sign @ 0x80, rest @ ..]) if rest.iter().all(|&byte| byte == 0) => *sign = 0,
            _ => {}
        }
    }
}

pub(super) fn write_real(value: f32, out: &mut Vec<u8>) {
    out.extend(if value.is_nan() { 0x7FC0_0000 } else { value.to_bits() }.to_be_bytes());
}

pub(super) fn write_double(value: f64, out: &mut Vec<u8>) {
    out.extend(if value.is_nan() { 0x7FF8_0000_0000_0000 } else { value.to_bits() }.to_be_bytes());
}

pub(super) fn quoted(text: &str, cause: &str) -> String {
    match text.char_indices().nth(80) {
        Some((cut, _)) => format!("{:?}… {cause}", &text[..cut]),
        None => format!("{text:?} {cause}"),
    }
}

fn render_float(value: impl Display + LowerExp, digits: u32) -> String {
    let scientific = format!("{value:e}");
    match scientific.split_once('e').and_then(|(mantissa, power)| Some((mantissa, power.parse::<i32>().ok()?))) {
        None => scientific.replace("inf", "Infinity"),
        Some((_, power)) if (-4..digits as i32).contains(&power) => value.to_string(),
        Some((mantissa, power)) => format!("{mantissa}e{power:+03}"),
    }
}

fn parse_hex(text: &str) -> Option<Vec<u8>> {
    let literal = ["X'", "x'", "BX'", "bx'"].iter().find_map(|start| text.strip_prefix(start)?.strip_suffix('\''));
    let prefixed = || ["\\x", "0x", "0X"].iter().find_map(|start| text.strip_prefix(start));
    hex::decode(literal.or_else(prefixed).unwrap_or(text)).ok()
}

fn parse_boolean(text: &str) -> Option<bool> {
    let among = |words: [&str; 6]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    let yes = among(["t", "true", "1", "y", "yes", "on"]);
    (yes || among(["f", "false", "0", "n", "no", "off"])).then_some(yes)
}
