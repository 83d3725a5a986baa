//! The fixed part of a record: where each outfile type has its fields, and what a header looks like.

use std::ops::Range;

use super::ebcdic::{ascii, is_digit, is_minus_one, number};
use crate::journal::EntryType;
use crate::source::OutfileType;

/// JOJOB, JOUSER, JONBR and JOPGM follow each other.
pub const JOB_LENGTH: usize = 36;
/// So do JOOBJ, JOLIB and JOMBR.
pub const OBJECT_LENGTH: usize = 30;
/// JOENTL comes first, and JOSEQN after it.
const SEQUENCE: usize = 5;

/// The offsets of a header's fields.
#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub outfile_type: OutfileType,
    pub length: usize,
    /// The width of JOSEQN, JOCTRR and JOCCID.
    digits: usize,
    pub job: usize,
    pub object: usize,
    pub minimized: usize,
    pub ignore_on_apply: Option<usize>,
    pub receiver: Option<usize>,
}

impl Header {
    pub fn of(outfile_type: OutfileType) -> Self {
        let (length, digits, job, object, minimized, ignore_on_apply, receiver) = match outfile_type {
            OutfileType::Type1 => (125, 10, 30, 66, 118, None, None),
            OutfileType::Type2 => (155, 10, 30, 66, 136, None, None),
            OutfileType::Type3 => (169, 10, 44, 80, 150, None, None),
            OutfileType::Type4 => (169, 10, 44, 80, 163, Some(162), None),
            OutfileType::Type5 => (555, 20, 54, 115, 218, Some(217), Some(240)),
        };
        Self { outfile_type, length, digits, job, object, minimized, ignore_on_apply, receiver }
    }

    /// The header that `bytes` begins with.
    pub fn recognize(bytes: &[u8]) -> Option<Self> {
        use OutfileType::{Type1, Type2, Type3, Type4, Type5};
        let digits = |range: Range<usize>| bytes.get(range).and_then(number).is_some();
        let family = [Type5, Type3, Type1]
            .map(Self::of)
            .into_iter()
            .find(|header| bytes.len() >= header.length && header.likeness(bytes) == 3)?;
        Some(match family.outfile_type {
            // *TYPE3 and *TYPE4 have the same length. *TYPE4 has flags where *TYPE3 has reserved bytes.
            Type3 if digits(161..164) => Self::of(Type4),
            // *TYPE2 has a user profile, which never starts with a digit, where *TYPE1 has its flags.
            Type1
                if !is_digit(bytes[117]) && claimed_length(bytes) >= 155 && (bytes[117] > 0x40 || digits(135..137)) =>
            {
                Self::of(Type2)
            }
            _ => family,
        })
    }

    /// `*TYPE1` and `*TYPE2` have JODATE and JOTIME in place of a timestamp, and no null indicators.
    pub fn is_early(&self) -> bool {
        matches!(self.outfile_type, OutfileType::Type1 | OutfileType::Type2)
    }

    pub fn sequence(&self) -> Range<usize> {
        SEQUENCE..SEQUENCE + self.digits
    }

    #[inline(always)]
    pub fn kind(&self, record: &[u8]) -> EntryType {
        let at = self.sequence().end;
        EntryType([ascii(record[at]), ascii(record[at + 1]), ascii(record[at + 2])])
    }

    /// JODATE, or the date part of JOTSTP.
    pub fn date(&self) -> Range<usize> {
        let start = self.sequence().end + 3;
        start..start + if self.is_early() { 6 } else { 10 }
    }

    /// Microseconds since midnight.
    #[inline(always)]
    pub fn time_of_day(&self, record: &[u8]) -> Option<i64> {
        let time = &record[self.date().end..self.job];
        let part = |at: usize| number(time[at..].first_chunk::<2>()?);
        let (hour, minute, second, microsecond) = if self.is_early() {
            (part(0)?, part(2)?, part(4)?, 0)
        } else {
            (part(1)?, part(4)?, part(7)?, number(time.last_chunk::<6>()?)?)
        };
        let seconds = hour * 3600 + minute * 60 + second;
        (minute < 60 && second < 60 && seconds <= 86_400).then_some((seconds * 1_000_000 + microsecond) as i64)
    }

    pub fn count(&self) -> Range<usize> {
        let start = self.object + OBJECT_LENGTH;
        start..start + self.digits
    }

    pub fn flag(&self) -> usize {
        self.count().end
    }

    pub fn cycle(&self) -> Range<usize> {
        self.flag() + 1..self.flag() + 1 + self.digits
    }

    /// Whether `bytes` begins with such a header, perhaps a damaged one.
    pub fn resembles(&self, bytes: &[u8]) -> bool {
        self.likeness(bytes) >= 2
    }

    /// Whether `bytes`, too short to judge by [`Self::resembles`], could be the first few of a header.
    pub fn is_stub(&self, bytes: &[u8]) -> bool {
        (SEQUENCE..self.job).contains(&bytes.len()) && bytes.iter().take(self.sequence().end).copied().all(is_digit)
    }

    /// How many of a header's three parts are there: its start, its time, and its count and cycle.
    fn likeness(&self, bytes: &[u8]) -> u8 {
        if bytes.len() < self.job {
            return 0;
        }
        let numeric =
            |range: Range<usize>| bytes.get(range).is_some_and(|field| number(field).is_some() || is_minus_one(field));
        let start = numeric(0..SEQUENCE) && numeric(self.sequence()) && self.kind(bytes).code().is_ascii_uppercase();
        let date = self.date().start;
        let time = self.time_of_day(bytes).is_some() && (self.is_early() != (bytes[date + 4] == 0x60));
        if !start && !time {
            return 0;
        }
        // Entries of other journal codes need not fill these two.
        let counts = numeric(self.count()) && numeric(self.cycle()) || start && time;
        u8::from(start) + u8::from(time) + u8::from(counts)
    }
}

/// JOENTL: the entry's length before any truncation. What it counts besides the data is known only for the early types.
pub fn claimed_length(record: &[u8]) -> usize {
    record.get(..SEQUENCE).and_then(number).unwrap_or(0) as usize
}
