//! Dates and times as a record spells them. A format with a choice of separator gets IBM's default.

use super::whole;
use crate::schema::ValueType;
use crate::schema::calendar::{self, MICROS_A_DAY};
use crate::schema::datetime::{A, BLANK, COLON, DASH, DateFormat, M, P, POINT, SLASH, TimeFormat};

/// 9999-12-31-24.00.00, a common mark for "no end", which PostgreSQL holds as the midnight after.
const LAST_TIMESTAMP: i64 = 2_921_940 * MICROS_A_DAY;
/// 0001-01-01-00.00.00
const FIRST_TIMESTAMP: i64 = -730_119 * MICROS_A_DAY;

/// A timestamp as Db2 spells it.
pub fn db2_timestamp(value: &[u8]) -> String {
    match whole(value) {
        LAST_TIMESTAMP => "9999-12-31-24.00.00".to_owned(),
        _ => ValueType::Timestamp.render(value).replace(' ', "-").replace(':', "."),
    }
}

/// The other spelling of a midnight: hour 24 of the day before, if Db2 has both days.
pub fn db2_hour_24(value: &[u8]) -> Option<String> {
    let (micros, eve) = (whole(value), whole(value).checked_sub(MICROS_A_DAY)?);
    let has_both = micros % MICROS_A_DAY == 0 && (FIRST_TIMESTAMP + 1..LAST_TIMESTAMP).contains(&micros);
    has_both.then(|| db2_timestamp(&eve.to_be_bytes()).replace("-00.00.00", "-24.00.00"))
}

/// Appends numbers of so many digits each, with a separator between them.
fn put(parts: &[(i64, u32)], separator: u8, out: &mut Vec<u8>) {
    for (place, &(number, digits)) in parts.iter().enumerate() {
        out.extend((place > 0).then_some(separator));
        out.extend((0..digits).rev().map(|power| 0xF0 | (number / 10_i64.pow(power) % 10) as u8));
    }
}

pub fn date(days: i64, format: DateFormat, out: &mut Vec<u8>) -> Result<(), String> {
    let (year, twin) = calendar::civil(days);
    let (years, digits) = if format.width() == 10 { (1..=9999, 4) } else { (1940..=2039, 2) };
    if !years.contains(&year) {
        return Err(format!("is outside the column's years, {} to {}", years.start(), years.end()));
    }
    let (year, month, day) = ((year, digits), (twin.month().into(), 2), (twin.day().into(), 2));
    match format {
        DateFormat::Iso => put(&[year, month, day], DASH, out),
        DateFormat::Usa | DateFormat::Mdy => put(&[month, day, year], SLASH, out),
        DateFormat::Eur => put(&[day, month, year], POINT, out),
        DateFormat::Dmy => put(&[day, month, year], SLASH, out),
        DateFormat::Ymd => put(&[year, month, day], SLASH, out),
        DateFormat::Jul => put(&[year, (twin.day_of_year().into(), 3)], SLASH, out),
    }
    Ok(())
}

pub fn time(micros: i64, format: TimeFormat, separator: u8, out: &mut Vec<u8>) -> Result<(), String> {
    let seconds = micros / 1_000_000;
    let (hour, minute, second) = (seconds / 3600, seconds / 60 % 60, seconds % 60);
    match format {
        _ if micros % 1_000_000 != 0 => return Err("has a fraction of a second, and the column has none".to_owned()),
        TimeFormat::Hms => put(&[(hour, 2), (minute, 2), (second, 2)], separator, out),
        TimeFormat::Usa if second != 0 => return Err("has seconds, and the column's format has none".to_owned()),
        TimeFormat::Usa => {
            // 00:00 AM starts the day, and 12:00 AM ends it.
            let shown = if seconds == 0 { 0 } else { (hour + 11) % 12 + 1 };
            put(&[(shown, 2), (minute, 2)], COLON, out);
            out.extend([BLANK, if (12..24).contains(&hour) { P } else { A }, M]);
        }
    }
    Ok(())
}

pub fn timestamp(micros: i64, precision: u8, out: &mut Vec<u8>) -> Result<(), String> {
    let days = micros.div_euclid(MICROS_A_DAY) - i64::from(micros == LAST_TIMESTAMP);
    date(days, DateFormat::Iso, out)?;
    let clock = micros - days * MICROS_A_DAY;
    out.push(DASH);
    time(clock - clock % 1_000_000, TimeFormat::Hms, POINT, out)?;
    let (picos, unit) = (clock % 1_000_000 * 1_000_000, 10_i64.pow(12 - u32::from(precision)));
    if picos % unit != 0 {
        return Err(format!("has more than the column's {precision} digits after the seconds"));
    } else if precision > 0 {
        out.push(POINT);
        put(&[(picos / unit, precision.into())], POINT, out);
    }
    Ok(())
}
