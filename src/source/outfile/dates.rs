//! The dates of headers. JODATE is in the format of the job that ran DSPJRN, and the file does not say which.

use jiff::civil::Date;

use super::ebcdic::{BLANK, number};
use crate::source::JobDateFormat;
use crate::source::date_format::full_year;

/// The date part of JOTSTP.
pub fn iso_date(field: &[u8]) -> Option<Date> {
    let part = |range| field.get(range).and_then(number);
    Date::new(part(0..4)? as i16, part(5..7)? as i8, part(8..10)? as i8).ok()
}

pub fn job_date(field: &[u8], format: JobDateFormat) -> Option<Date> {
    let pair = |index: usize| field.get(2 * index..2 * index + 2).and_then(number);
    let date = |y, m, d| Date::new(full_year(pair(y)?), pair(m)? as i8, pair(d)? as i8).ok();
    match format {
        JobDateFormat::Mdy => date(2, 0, 1),
        JobDateFormat::Dmy => date(2, 1, 0),
        JobDateFormat::Ymd => date(0, 1, 2),
        JobDateFormat::Julian => {
            let digits = number(field.strip_suffix(&[BLANK]).or_else(|| field.strip_prefix(&[BLANK]))?)?;
            Date::new(full_year(digits / 1000), 1, 1).ok()?.with().day_of_year((digits % 1000) as i16).build().ok()
        }
    }
}
