//! Dates and times from text, as PostgreSQL, Db2 and spreadsheets write them.

use super::calendar;
use super::datetime::{self, DateFormat};

const NOT_A_DATE: &str = "is not a date: write it as 2024-12-31";
const NOT_A_TIME: &str = "is not a time: write it as 23:59:59";
const NOT_A_TIMESTAMP: &str = "is not a timestamp with its seconds: write it as 2024-12-31 23:59:59.999999";
const AMBIGUOUS: &str = "may have its day or its month first: export dates as 2024-12-31";
const DATE_SEPARATORS: [char; 5] = ['-', '/', '.', ',', ' '];

fn number(digits: &str) -> Option<u32> {
    (digits.len() <= 8 && digits.bytes().all(|byte| byte.is_ascii_digit())).then(|| digits.parse().ok())?
}

/// A date with a two-digit year is read only in the column's own `format`, since nothing else says which number is the
/// year.
pub(super) fn date(text: &str, format: DateFormat) -> Result<i32, &'static str> {
    let mut parts = text.split(DATE_SEPARATORS).map(|part| (part.len(), number(part)));
    let day = match [parts.next(), parts.next(), parts.next(), parts.next()] {
        [Some((4..=5, Some(year))), Some((_, Some(month))), Some((_, Some(day))), None] => {
            calendar::date(year, month, day)
        }
        [Some((..=2, Some(first))), Some((_, Some(second))), Some((4, Some(year))), None] => {
            let (month_first, day_first) = (calendar::date(year, first, second), calendar::date(year, second, first));
            match format {
                _ if text.contains('.') => day_first,
                DateFormat::Usa | DateFormat::Mdy => month_first,
                DateFormat::Dmy => day_first,
                _ if first != second && month_first.is_some() && day_first.is_some() => return Err(AMBIGUOUS),
                _ => month_first.or(day_first),
            }
        }
        [Some((..=2, Some(first))), Some((..=2, Some(second))), Some((..=2, Some(third))), None] => {
            format.short_date([first, second, third])
        }
        [Some((2, Some(year))), Some((3, Some(day))), None, _] => {
            calendar::ordinal_date(calendar::full_year(year), day)
        }
        [Some((4, Some(year))), Some((3, Some(day))), None, _] => calendar::ordinal_date(year, day),
        [Some((8, Some(digits))), None, ..] if format == DateFormat::Iso => {
            calendar::date(digits / 10_000, digits / 100 % 100, digits % 100)
        }
        _ => None,
    };
    day.ok_or(NOT_A_DATE)
}

/// A time of day as it was written.
struct Clock {
    micros: i64,
    has_seconds: bool,
    /// The digits of the fraction, up to the last that is not 0.
    precision: usize,
}

fn clock(text: &str) -> Option<Clock> {
    let (text, afternoon) = match text.split_at_checked(text.len().saturating_sub(2))? {
        (rest, half) if half.eq_ignore_ascii_case("am") => (rest.trim_end(), Some(false)),
        (rest, half) if half.eq_ignore_ascii_case("pm") => (rest.trim_end(), Some(true)),
        _ => (text, None),
    };
    let mut parts = text.splitn(4, [':', '.', ',', ' ']);
    let (hour, minute) = (number(parts.next()?)?, number(parts.next()?)?);
    let (second, fraction) = (parts.next(), parts.next().unwrap_or_default());
    // A spreadsheet shows a timestamp as minutes, seconds and tenths: 59:30.0.
    if second.is_some_and(|second| second.len() != 2) || !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let micros = fraction.bytes().chain([b'0'; 6]).take(6).fold(0, |sum, digit| sum * 10 + u32::from(digit - b'0'));
    let micros = match (afternoon, second) {
        (Some(afternoon), None) => calendar::usa_time(hour, minute, afternoon),
        (Some(_), _) if hour > 12 => None,
        (Some(afternoon), Some(second)) => {
            calendar::time(hour % 12 + if afternoon { 12 } else { 0 }, minute, number(second)?, micros)
        }
        (None, _) => calendar::time(hour, minute, second.map_or(Some(0), number)?, micros),
    }?;
    Some(Clock { micros, has_seconds: second.is_some(), precision: fraction.trim_end_matches('0').len() })
}

impl Clock {
    fn within(self, precision: u8) -> Result<i64, &'static str> {
        let fits = self.precision <= usize::from(precision);
        fits.then_some(self.micros).ok_or("has more digits after the seconds than the column")
    }
}

pub(super) fn time(text: &str, precision: u8) -> Result<i64, &'static str> {
    clock(text).ok_or(NOT_A_TIME)?.within(precision)
}

/// Digits past microseconds are cut, as in a record image, if the column's `precision` has them.
pub(super) fn timestamp(text: &str, precision: u8) -> Result<i64, &'static str> {
    let (day, clock) = day_and_clock(text)?;
    Ok(calendar::timestamp(day, clock.within(precision)?))
}

pub(super) fn timestamp_loss(text: &str) -> Option<&'static str> {
    let (day, clock) = day_and_clock(text).ok()?;
    datetime::loss(day, clock.micros, clock.precision > 6)
}

fn day_and_clock(text: &str) -> Result<(i32, Clock), &'static str> {
    let (end, _) = text.match_indices(['-', '/', '.', ' ', 'T', 't']).nth(2).ok_or(NOT_A_TIMESTAMP)?;
    let day = date(&text[..end], DateFormat::Iso).map_err(|cause| match cause {
        NOT_A_DATE => NOT_A_TIMESTAMP,
        other => other,
    })?;
    let clock = clock(text[end + 1..].trim_start()).filter(|clock| clock.has_seconds).ok_or(NOT_A_TIMESTAMP)?;
    Ok((day, clock))
}
