use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

const SECOND: i64 = 1_000_000;

/// A time on the source's wall clock, in microseconds from 1970-01-01 00:00. It has no zone, and can step back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct JournalTime(pub i64);

impl JournalTime {
    pub fn from_civil(time: DateTime) -> Self {
        Self(time.duration_since(DateTime::constant(1970, 1, 1, 0, 0, 0, 0)).as_micros() as i64)
    }

    pub fn civil(self) -> DateTime {
        let beyond = if self.0 < 0 { DateTime::MIN } else { DateTime::MAX };
        Timestamp::from_microsecond(self.0).map_or(beyond, |instant| Offset::UTC.to_datetime(instant))
    }

    /// The instant of this wall-clock time. When summer time ends, an hour occurs twice. The later instant is then
    /// taken, unless it lies after `seen`, a time at which the entry already existed.
    pub fn instant(self, zone: &TimeZone, seen: Timestamp) -> Timestamp {
        const SKEW: SignedDuration = SignedDuration::from_mins(5);
        let readings = zone.to_ambiguous_timestamp(self.civil());
        let later = readings.later().ok().filter(|later| later.duration_since(seen) <= SKEW);
        later.or(readings.earlier().ok()).unwrap_or(seen)
    }

    /// How long before `now` it was; zero if the source's clock is ahead.
    pub fn age(self, zone: &TimeZone, now: Timestamp) -> Duration {
        now.duration_since(self.instant(zone, now)).try_into().unwrap_or_default()
    }

    pub fn second(self) -> i64 {
        self.0.div_euclid(SECOND)
    }

    /// The latest time that this one can stand for: `*TYPE1`, `*TYPE2` and some exports have whole seconds only.
    pub fn at_latest(self) -> Self {
        if self.0 % SECOND == 0 { Self(self.0.saturating_add(SECOND - 1)) } else { self }
    }
}

/// Reads ISO 8601 with a blank or a `T`, and Db2's `2026-03-14-07.00.41.660736`.
impl FromStr for JournalTime {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        DateTime::strptime("%Y-%m-%d-%H.%M.%S%.f", text)
            .or_else(|_| text.parse())
            .map(Self::from_civil)
            .map_err(|_| format!("{text:?} is not a time like 2026-03-14 07:00:51"))
    }
}

impl fmt::Display for JournalTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.civil().strftime("%Y-%m-%d %H:%M:%S%.6f").fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn iso_and_db2_spellings_are_the_same_time() {
        for text in ["2026-03-14 07:00:41.660736", "2026-03-14T07:00:41.660736", "2026-03-14-07.00.41.660736"] {
            assert_eq!(text.parse::<JournalTime>().unwrap().to_string(), "2026-03-14 07:00:41.660736");
        }
    }
}
