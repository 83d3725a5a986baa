//! Numbers from text, exactly: what does not fit is an error and is never rounded.

use std::borrow::Cow;

use super::numeric::{self, Decimal};

/// What PostgreSQL's `numeric` holds before and after the point.
const MAX_WHOLE_DIGITS: i32 = 131_072;
const MAX_SCALE: i32 = 16_383;
const NOT_A_NUMBER: &str = "is not a number";

/// A number as it was written, with its trailing zeros.
pub(super) struct Number {
    negative: bool,
    digits: Vec<u8>,
    exponent: i32,
}

impl Number {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let exponent: i16 = exponent.parse().map_err(|_| NOT_A_NUMBER)?;
        let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let digits: Vec<u8> = whole.bytes().chain(fraction.bytes()).map(|byte| byte.wrapping_sub(b'0')).collect();
        if digits.is_empty() || digits.iter().any(|&digit| digit > 9) {
            return Err(NOT_A_NUMBER.to_owned());
        }
        if digits.len() > (MAX_WHOLE_DIGITS + MAX_SCALE) as usize {
            return Err("has more digits than PostgreSQL holds".to_owned());
        }
        Ok(Self { negative: mantissa.starts_with('-'), digits, exponent: i32::from(exponent) - fraction.len() as i32 })
    }

    pub(super) fn decimal(&self) -> Decimal<'_> {
        Decimal { negative: self.negative, digits: &self.digits, exponent: self.exponent }
    }

    pub(super) fn check_fits(&self, whole_digits: i32, scale: i32) -> Result<(), String> {
        if self.decimal().whole_digits() > whole_digits {
            return Err(format!("has more than the column's {whole_digits} digits before the point"));
        }
        if self.decimal().trimmed().scale() > scale {
            return Err(format!("has more than the column's {scale} digits after the point"));
        }
        Ok(())
    }
}

pub(super) fn integer<T: TryFrom<i128>>(text: &str) -> Result<T, String> {
    let value = match text.parse() {
        Ok(value) => value,
        Err(_) => {
            let number = Number::parse(text)?;
            number.check_fits(19, 0)?;
            let Decimal { negative, digits, exponent } = number.decimal().trimmed();
            let magnitude = digits.iter().fold(0, |sum, &digit| sum * 10 + i128::from(digit));
            magnitude * 10_i128.pow(exponent.unsigned_abs()) * if negative { -1 } else { 1 }
        }
    };
    T::try_from(value).map_err(|_| "is outside the range of the column's type".to_owned())
}

/// NaN or an infinity, as PostgreSQL and Db2 spell them.
pub(super) fn special(text: &str) -> Option<[u8; 8]> {
    let word = text.strip_prefix(['-', '+']).unwrap_or(text);
    let is = |words: [&str; 2]| words.iter().any(|known| word.eq_ignore_ascii_case(known));
    let infinity = if text.starts_with('-') { numeric::MINUS_INFINITY } else { numeric::INFINITY };
    is(["nan", "snan"]).then_some(numeric::NAN).or(is(["inf", "infinity"]).then_some(infinity))
}

pub(super) fn write_numeric(text: &str, precision: Option<(u8, u8)>, out: &mut Vec<u8>) -> Result<(), String> {
    if let Some(value) = special(text).filter(|&value| precision.is_none() || value == numeric::NAN) {
        out.extend_from_slice(&value);
        return Ok(());
    }
    let number = Number::parse(text)?;
    let (whole_digits, scale) = match precision {
        Some((digits, scale)) => (i32::from(digits) - i32::from(scale), scale.into()),
        None => (MAX_WHOLE_DIGITS, number.decimal().scale().min(MAX_SCALE)),
    };
    number.check_fits(whole_digits, scale)?;
    number.decimal().write(scale as u16, out);
    Ok(())
}

pub(super) fn float<T: std::str::FromStr + Copy + Into<f64>>(text: &str) -> Result<T, String> {
    let value: T = text.parse().map_err(|_| NOT_A_NUMBER)?;
    let mantissa = text.split(['e', 'E']).next().unwrap_or(text);
    let lost = value.into().is_infinite() || value.into() == 0.0;
    if lost && mantissa.contains(|digit| matches!(digit, '1'..='9')) {
        return Err("is outside the range of the column's type".to_owned());
    }
    Ok(value)
}

/// An exported number in PostgreSQL's spelling: a point for a decimal comma, no grouping, and the sign first.
pub(super) fn plain(text: &str, scale: Option<u8>) -> Result<Cow<'_, str>, String> {
    if let Some(unsigned) = text.strip_suffix('-').filter(|unsigned| !unsigned.ends_with('-')) {
        return Ok(format!("-{}", plain(unsigned, scale)?).into());
    }
    let Some(comma) = text.rfind(',') else { return Ok(text.into()) };
    let ungrouped = |whole: &str, separator: char| {
        let mut groups = whole.trim_start_matches(['-', '+']).split(separator);
        let first = groups.next().is_some_and(|first| (1..=3).contains(&first.len()) && !first.starts_with('0'));
        (first && groups.all(|group| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit())))
            .then(|| whole.replace(separator, ""))
    };
    let joined = |whole: Option<String>, fraction: &str| whole.map(|whole| format!("{whole}.{fraction}"));
    let plain = match text.rfind('.') {
        Some(point) if point > comma => joined(ungrouped(&text[..point], ','), &text[point + 1..]),
        Some(_) => joined(ungrouped(&text[..comma], '.'), &text[comma + 1..]),
        None if text[..comma].contains(',') => ungrouped(text, ','),
        // 1,234 can be a thousand or a fraction. It is surely a fraction only if the column has three decimals.
        None if scale != Some(3) && ungrouped(text, ',').is_some() => {
            return Err("has a comma that may group digits or start the decimals: export without grouping, \
                        and with a decimal point"
                .to_owned());
        }
        None => Some(text.replace(',', ".")),
    };
    Ok(plain.ok_or(NOT_A_NUMBER)?.into())
}
