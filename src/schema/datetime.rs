//! The dates and times of a record image. They are text, in characters that all EBCDIC pages share.

use super::calendar;

pub(super) const DASH: u8 = 0x60;
pub(super) const SLASH: u8 = 0x61;
pub(super) const POINT: u8 = 0x4B;
const COMMA: u8 = 0x6B;
pub(super) const COLON: u8 = 0x7A;
pub(super) const BLANK: u8 = 0x40;
pub(super) const A: u8 = 0xC1;
pub(super) const P: u8 = 0xD7;
pub(super) const M: u8 = 0xD4;

/// JIS dates are spelled as ISO dates are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DateFormat {
    Iso,
    Usa,
    Eur,
    Mdy,
    Dmy,
    Ymd,
    Jul,
}

/// The formats other than USA differ only in their separator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TimeFormat {
    Hms,
    Usa,
}

impl DateFormat {
    pub(super) fn width(self) -> usize {
        match self {
            Self::Iso | Self::Usa | Self::Eur => 10,
            Self::Mdy | Self::Dmy | Self::Ymd => 8,
            Self::Jul => 6,
        }
    }

    /// The day of a date with a two-digit year, from its three numbers in the order written.
    #[inline]
    pub(super) fn short_date(self, numbers: [u32; 3]) -> Option<i32> {
        match (self, numbers) {
            (Self::Mdy, [month, day, year]) | (Self::Dmy, [day, month, year]) | (Self::Ymd, [year, month, day]) => {
                calendar::date(calendar::full_year(year), month, day)
            }
            _ => None,
        }
    }
}

#[inline]
fn number(digits: &[u8]) -> Option<u32> {
    digits.iter().try_fold(0, |sum, byte| (0xF0..=0xF9).contains(byte).then(|| sum * 10 + u32::from(byte & 0xF)))
}

#[inline]
pub(super) fn date(bytes: &[u8], format: DateFormat) -> Option<i32> {
    let separates = |byte| matches!(byte, SLASH | DASH | POINT | COMMA | BLANK);
    match (format, bytes) {
        (DateFormat::Iso, &[y1, y2, y3, y4, DASH, m1, m2, DASH, d1, d2])
        | (DateFormat::Usa, &[m1, m2, SLASH, d1, d2, SLASH, y1, y2, y3, y4])
        | (DateFormat::Eur, &[d1, d2, POINT, m1, m2, POINT, y1, y2, y3, y4]) => {
            calendar::date(number(&[y1, y2, y3, y4])?, number(&[m1, m2])?, number(&[d1, d2])?)
        }
        (DateFormat::Jul, &[y1, y2, separator, d1, d2, d3]) if separates(separator) => {
            calendar::ordinal_date(calendar::full_year(number(&[y1, y2])?), number(&[d1, d2, d3])?)
        }
        (_, &[a1, a2, first, b1, b2, second, c1, c2]) if separates(first) && first == second => {
            format.short_date([number(&[a1, a2])?, number(&[b1, b2])?, number(&[c1, c2])?])
        }
        _ => None,
    }
}

#[inline]
pub(super) fn time(bytes: &[u8], format: TimeFormat) -> Option<i64> {
    match (format, bytes) {
        (TimeFormat::Hms, &[h1, h2, first @ (POINT | COLON | COMMA | BLANK), m1, m2, second, s1, s2])
            if first == second =>
        {
            calendar::time(number(&[h1, h2])?, number(&[m1, m2])?, number(&[s1, s2])?, 0)
        }
        (TimeFormat::Usa, &[h1, h2, COLON, m1, m2, BLANK, half @ (A | P), M]) => {
            calendar::usa_time(number(&[h1, h2])?, number(&[m1, m2])?, half == P)
        }
        _ => None,
    }
}

/// Why PostgreSQL would take a timestamp for another that Db2 keeps apart, from what it has beyond a plain one.
pub(super) fn loss(day: i32, time: i64, is_past_micros: bool) -> Option<&'static str> {
    // The midnight after 9999-12-31, a common mark for "no end", is no other value of Db2's.
    let is_next_midnight = time == calendar::MICROS_A_DAY && Some(day) != calendar::date(9999, 12, 31);
    match (is_past_micros, is_next_midnight) {
        (true, _) => Some("has digits past microseconds, which PostgreSQL cuts"),
        (_, true) => Some("has hour 24, which PostgreSQL takes for the next midnight"),
        _ => None,
    }
}

/// The [`loss`] of a valid timestamp in a record image.
#[inline]
pub(super) fn timestamp_loss(bytes: &[u8]) -> Option<&'static str> {
    let is_past_micros = bytes.iter().skip(26).any(|&digit| digit != 0xF0);
    loss(date(bytes.get(..10)?, DateFormat::Iso)?, time(bytes.get(11..19)?, TimeFormat::Hms)?, is_past_micros)
}

#[inline]
pub(super) fn timestamp(bytes: &[u8]) -> Option<i64> {
    let (day, [DASH, rest @ ..]) = bytes.split_at_checked(10)? else { return None };
    let (clock, fraction) = rest.split_at_checked(8)?;
    let micros = match fraction {
        [] => 0,
        [POINT, digits @ ..] => {
            let (kept, cut) = digits.split_at(digits.len().min(6));
            number(cut)?;
            number(kept)? * 10_u32.pow(6 - kept.len() as u32)
        }
        _ => return None,
    };
    let time = time(clock, TimeFormat::Hms)? + i64::from(micros);
    (time <= calendar::MICROS_A_DAY).then_some(calendar::timestamp(date(day, DateFormat::Iso)?, time))
}
