//! Dates in the format of the job that made an extract, which the file does not state.

use std::fmt;
use std::str::FromStr;

use jiff::civil::Date;
use jiff::tz::Offset;
use jiff::{Timestamp, ToSpan};

/// The DATFMT of the job that made the extract.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobDateFormat {
    Mdy,
    Dmy,
    Ymd,
    Julian,
}

impl JobDateFormat {
    /// IBM's default comes first.
    const ALL: [Self; 4] = [Self::Mdy, Self::Dmy, Self::Ymd, Self::Julian];

    /// The format in which `read` can read a sample of the `field`, and a warning if another format would give other
    /// dates.
    pub(super) fn choose(
        field: &str,
        today: Date,
        read: impl Fn(Self) -> Option<Vec<Date>>,
    ) -> Option<(Self, Option<String>)> {
        let mut readings: Vec<_> = Self::ALL.into_iter().filter_map(|format| Some((format, read(format)?))).collect();
        // The source's clock can be a day ahead of this one.
        let recent = today.saturating_sub(10.years())..=today.saturating_add(1.day());
        readings.sort_by_key(|(_, dates)| !dates.iter().all(|date| recent.contains(date)));
        let (taken, others) = readings.split_first()?;
        let show = |(format, dates): &(Self, Vec<Date>)| dates.first().map(|date| format!("{format} ({date})"));
        let others: Vec<_> = others.iter().filter(|other| other.1 != taken.1).filter_map(show).collect();
        let doubt = show(taken).filter(|_| !others.is_empty()).map(|taken| {
            format!("{field} is taken as {taken}, but also reads as {}; --date-format says which", others.join(" or "))
        });
        Some((taken.0, doubt))
    }
}

impl FromStr for JobDateFormat {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let named = |format: &Self| format.to_string().eq_ignore_ascii_case(text.trim_start_matches('*'));
        Self::ALL.into_iter().find(named).ok_or_else(|| "the date formats are mdy, dmy, ymd and jul".to_owned())
    }
}

impl fmt::Display for JobDateFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Mdy => "mdy",
            Self::Dmy => "dmy",
            Self::Ymd => "ymd",
            Self::Julian => "jul",
        })
    }
}

pub(super) fn today() -> Date {
    Offset::UTC.to_datetime(Timestamp::now()).date()
}

/// No journal is older than 1970.
pub(super) fn full_year(two_digits: u64) -> i16 {
    two_digits as i16 + if two_digits < 70 { 2000 } else { 1900 }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(first: i8, second: i8) -> (JobDateFormat, Option<String>) {
        let read = |format| match format {
            JobDateFormat::Mdy => Some(vec![Date::new(2026, first, second).ok()?]),
            JobDateFormat::Dmy => Some(vec![Date::new(2026, second, first).ok()?]),
            _ => None,
        };
        JobDateFormat::choose("JODATE", Date::constant(2026, 6, 1), read).unwrap()
    }

    #[test]
    fn a_date_with_one_reading_leaves_no_doubt() {
        assert_eq!(choose(13, 3), (JobDateFormat::Dmy, None));
        assert_eq!(choose(3, 3), (JobDateFormat::Mdy, None));
    }

    #[test]
    fn the_default_is_taken_and_the_other_is_named() {
        let doubt = "JODATE is taken as mdy (2026-03-04), but also reads as dmy (2026-04-03); --date-format says which";
        assert_eq!(choose(3, 4), (JobDateFormat::Mdy, Some(doubt.to_owned())));
    }

    #[test]
    fn a_reading_in_the_future_loses() {
        assert_eq!(choose(12, 3).0, JobDateFormat::Dmy);
    }
}
