//! Dates and times as PostgreSQL counts them: days and microseconds from 2000-01-01.
//!
//! A calendar library does not serve here, since 24:00:00 is a time and ends even the last day of 9999.

use super::numeric::push_digits;

pub(super) const MICROS_A_DAY: i64 = 86_400_000_000;
/// 0001-01-01, the first date that Db2 holds.
pub(super) const FIRST_DAY: i32 = -730_119;
const DAYS_BEFORE_MONTH: [u32; 13] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
const DAYS_IN_400_YEARS: i64 = 146_097;

#[inline]
fn days_before(month: u32, year: u32) -> Option<u32> {
    let leap = year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
    Some(DAYS_BEFORE_MONTH.get(month.checked_sub(1)? as usize)? + u32::from(leap && month > 2))
}

#[inline]
pub(super) fn date(year: u32, month: u32, day: u32) -> Option<i32> {
    let (before, through) = (days_before(month, year)?, days_before(month + 1, year)?);
    (1..=through - before).contains(&day).then(|| ordinal_date(year, before + day))?
}

#[inline]
pub(super) fn ordinal_date(year: u32, day: u32) -> Option<i32> {
    let valid = (1..=10_000).contains(&year) && (1..=days_before(13, year)?).contains(&day);
    valid.then(|| {
        let years = year - 1;
        FIRST_DAY + (years * 365 + years / 4 - years / 100 + years / 400 + day - 1) as i32
    })
}

/// The IBM i reads a year of two digits as 1940 to 2039.
#[inline]
pub(super) fn full_year(year: u32) -> u32 {
    year + if year < 40 { 2000 } else { 1900 }
}

#[inline]
pub(super) fn time(hour: u32, minute: u32, second: u32, micros: u32) -> Option<i64> {
    let time = ((i64::from(hour) * 60 + i64::from(minute)) * 60 + i64::from(second)) * 1_000_000 + i64::from(micros);
    (minute < 60 && second < 60 && time <= MICROS_A_DAY).then_some(time)
}

/// In Db2's USA format, 12:00 AM ends the day and 00:00 AM starts it.
pub(super) fn usa_time(hour: u32, minute: u32, afternoon: bool) -> Option<i64> {
    match (hour, minute, afternoon) {
        (0, 0, false) => Some(0),
        (12, 0, false) => Some(MICROS_A_DAY),
        (1..=12, ..) => time(hour % 12 + if afternoon { 12 } else { 0 }, minute, 0, 0),
        _ => None,
    }
}

#[inline]
pub(super) fn timestamp(date: i32, time: i64) -> i64 {
    i64::from(date) * MICROS_A_DAY + time
}

pub(super) fn render_date(days: i32, text: &mut String) {
    match days {
        i32::MAX => text.push_str("infinity"),
        i32::MIN => text.push_str("-infinity"),
        _ => render_day(days.into(), None, text),
    }
}

pub(super) fn render_timestamp(micros: i64, text: &mut String) {
    match micros {
        i64::MAX => text.push_str("infinity"),
        i64::MIN => text.push_str("-infinity"),
        _ => render_day(micros.div_euclid(MICROS_A_DAY), Some(micros.rem_euclid(MICROS_A_DAY)), text),
    }
}

pub(super) fn render_time(micros: i64, text: &mut String) {
    let seconds = micros / 1_000_000;
    let parts =
        [(seconds / 3600, 2, ":"), (seconds / 60 % 60, 2, ":"), (seconds % 60, 2, "."), (micros % 1_000_000, 6, "")];
    push_parts(&parts, text);
    text.truncate(text.trim_end_matches('0').trim_end_matches('.').len());
}

/// The date of any day, as its year and its twin in the years from 2000: jiff has a limited range of years, and the
/// calendar repeats every 400.
pub(super) fn civil(days: i64) -> (i64, jiff::civil::Date) {
    let twin = jiff::civil::date(2000, 1, 1)
        .saturating_add(jiff::SignedDuration::from_hours(24 * days.rem_euclid(DAYS_IN_400_YEARS)));
    (i64::from(twin.year()) + 400 * days.div_euclid(DAYS_IN_400_YEARS), twin)
}

fn render_day(days: i64, time: Option<i64>, text: &mut String) {
    let (year, twin) = civil(days);
    let (year, era) = if year > 0 { (year, "") } else { (1 - year, " BC") };
    push_parts(&[(year, 4, "-"), (twin.month().into(), 2, "-"), (twin.day().into(), 2, "")], text);
    if let Some(micros) = time {
        text.push(' ');
        render_time(micros, text);
    }
    text.push_str(era);
}

/// Each is a number, its least width, and what follows it.
fn push_parts(parts: &[(i64, usize, &str)], text: &mut String) {
    for &(number, width, then) in parts {
        push_digits(text, number.unsigned_abs(), width);
        text.push_str(then);
    }
}
