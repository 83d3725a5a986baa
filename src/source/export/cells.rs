//! The values of an export, in the spellings of ACS, Excel and CPYTOIMPF. Errors say what is wrong with the value.

use jiff::civil::{Date, Time};

use crate::journal::JournalTime;
use crate::name::{Name, ObjectName};
use crate::source::JobDateFormat;
use crate::source::date_format::full_year;
use crate::source::indicators::read_indicators;

pub const ROUNDED: &str = "was rounded by a spreadsheet; export again, straight to CSV";
pub const STRIPPED: &str = "has lost digits, as when a spreadsheet drops leading zeros; export again, straight to CSV";
const NULL_WORDS: [&str; 9] = ["null", "<null>", "(null)", "[null]", "\\n", "-", "n/a", "#n/a", "nan"];

pub type Reading<T> = Result<T, &'static str>;

/// The cell without padding, or the marks that keep it text in a spreadsheet. NULL is empty.
#[inline]
pub fn plain(cell: &[u8]) -> &[u8] {
    match (cell.first(), cell.last()) {
        (None, _) | (Some(b'0'..=b'9' | b'A'..=b'M' | b'O'..=b'Z'), Some(b'!'..)) => cell,
        _ => unwrapped(cell),
    }
}

fn unwrapped(cell: &[u8]) -> &[u8] {
    let cell = cell.trim_ascii();
    let formula = cell.strip_prefix(b"=\"").and_then(|rest| rest.strip_suffix(b"\""));
    let cell = formula.or_else(|| cell.strip_prefix(b"'")).unwrap_or(cell);
    if NULL_WORDS.iter().any(|word| cell.eq_ignore_ascii_case(word.as_bytes())) { &[] } else { cell }
}

#[inline]
fn digits(text: &[u8]) -> Option<u64> {
    let add = |sum: u64, byte: &u8| sum.checked_mul(10)?.checked_add(char::from(*byte).to_digit(10)?.into());
    text.iter().try_fold(0, add)
}

fn has_exponent(cell: &[u8]) -> bool {
    str::from_utf8(cell).is_ok_and(|text| text.contains(['e', 'E']) && text.replace(',', ".").parse::<f64>().is_ok())
}

/// A whole number, perhaps with its digits in groups or with `.0` after them. Empty is 0.
#[inline]
pub fn number(cell: &[u8]) -> Reading<u64> {
    digits(cell).map_or_else(|| formatted_number(cell), Ok)
}

#[cold]
fn formatted_number(cell: &[u8]) -> Reading<u64> {
    let number = str::from_utf8(cell).ok().and_then(grouped);
    number.ok_or_else(|| if has_exponent(cell) { ROUNDED } else { "is not a whole number that fits 64 bits" })
}

fn grouped(text: &str) -> Option<u64> {
    let text = text.strip_prefix('+').unwrap_or(text);
    let whole = text.rsplit_once(['.', ',']).filter(|(_, fraction)| ["", "0", "00"].contains(fraction));
    let whole = whole.map_or(text, |(whole, _)| whole);
    let Some(mark) = whole.chars().find(|c| ",.' ’\u{a0}\u{202f}".contains(*c)) else {
        return digits(whole.as_bytes()).filter(|_| !whole.is_empty());
    };
    let groups: Vec<_> = whole.split(mark).collect();
    let (first, last) = (groups.first()?, groups.last()?);
    let regular = (1..=3).contains(&first.len())
        && last.len() == 3
        && groups[1..].iter().all(|group| (2..=3).contains(&group.len()));
    digits(groups.concat().as_bytes()).filter(|_| regular)
}

pub fn switch(cell: &[u8]) -> Reading<Option<bool>> {
    let among = |words: [&str; 3]| words.iter().any(|word| cell.eq_ignore_ascii_case(word.as_bytes()));
    match cell {
        [] => Ok(None),
        b"0" | b"NO" => Ok(Some(false)),
        _ if among(["no", "n", "false"]) => Ok(Some(false)),
        _ if among(["yes", "y", "true"]) => Ok(Some(true)),
        _ => {
            number(cell).ok().filter(|&value| value <= 1).map(|value| Some(value == 1)).ok_or("is not 0, 1, NO or YES")
        }
    }
}

/// JOFLAG: one character, which a spreadsheet may have made a number.
pub fn flag(cell: &[u8]) -> Reading<u8> {
    match *cell {
        [] => Ok(b' '),
        [one] => Ok(one),
        _ if let Ok(digit @ 0..=9) = number(cell) => Ok(b'0' + digit as u8),
        _ if let Ok(Some(on)) = switch(cell) => Ok(b'0' + u8::from(on)),
        _ => Err("is not one character"),
    }
}

pub fn hex(cell: &[u8], bytes: &mut Vec<u8>) -> Reading<()> {
    let literal =
        [b"X'".as_slice(), b"x'", b"BX'"].iter().find_map(|start| cell.strip_prefix(*start)?.strip_suffix(b"'"));
    let cell = literal.or_else(|| cell.strip_prefix(b"0x")).unwrap_or(cell);
    bytes.resize(cell.len() / 2, 0);
    hex::decode_to_slice(cell, bytes).map_err(|_| match cell {
        _ if cell.iter().all(u8::is_ascii_digit) => STRIPPED,
        _ if cell.iter().all(u8::is_ascii_hexdigit) => "has an odd number of hex digits: it is cut short; export again",
        _ if has_exponent(cell) || number(cell).is_ok() => ROUNDED,
        _ => "is not hex; select it as HEX(CAST(ENTRY_DATA AS VARBINARY(8000))) AS ENTRY_DATA",
    })
}

/// Null indicators, as characters or as the hex of their EBCDIC.
pub fn indicators(cell: &[u8], indicators: &mut Vec<u8>) -> Reading<()> {
    if read_indicators(cell, indicators) {
        return Ok(());
    }
    Err(if has_exponent(cell) || number(cell).is_ok() { ROUNDED } else { "is not a string of 0, 1 and 9" })
}

/// A name that decides something, so it is never cut.
pub fn system_name(cell: &[u8]) -> Reading<Name> {
    let name = str::from_utf8(cell).ok().and_then(|text| text.parse().ok());
    name.ok_or("is not a system name of up to ten characters, in UTF-8")
}

/// A name that is only shown.
pub fn name(cell: &[u8]) -> Name {
    Name::from_units(String::from_utf8_lossy(cell).encode_utf16())
}

/// File, library and member, ten characters each.
pub fn object(cell: &[u8]) -> Reading<(ObjectName, Name)> {
    let mut units = str::from_utf8(cell).map_err(|_| "is not UTF-8; save the file as CSV in UTF-8")?.encode_utf16();
    let [name, library, member] = [(); 3].map(|()| Name::from_units(units.by_ref().take(10)));
    let broken = [name, library, member].iter().any(|name| name.units().contains(&b' '.into()));
    if broken || library.is_blank() != name.is_blank() || units.next().is_some() {
        return Err("is not a file, library and member of ten characters each; export it with its blanks");
    }
    Ok((ObjectName::new(library, name), member))
}

/// A timestamp with any punctuation. `format` gives the order of a date that does not start with a four-digit year.
pub fn timestamp(cell: &[u8], format: JobDateFormat) -> Reading<JournalTime> {
    let time = civil_time(cell, format).ok_or(
        "is not a date and a time with seconds, like 2026-03-14 07:00:51.5. A spreadsheet may have shortened it; \
         if its date is in another order, give --date-format",
    )?;
    Ok(JournalTime::from_civil(time))
}

/// Reads timestamps, which mostly differ from the one before only in their microseconds.
pub struct Timestamps {
    format: JobDateFormat,
    /// The last one with microseconds, as written up to them, and its whole second.
    second: (Vec<u8>, JournalTime),
}

impl Timestamps {
    pub fn new(format: JobDateFormat) -> Self {
        Self { format, second: Default::default() }
    }

    #[inline]
    pub fn read(&mut self, cell: &[u8]) -> Reading<JournalTime> {
        let Some((start @ [.., b'.'], Some(fraction))) =
            cell.split_last_chunk::<6>().map(|(start, fraction)| (start, digits(fraction)))
        else {
            return timestamp(cell, self.format);
        };
        if self.second.0 != start {
            let (first, last) = ([start, b"000000"].concat(), [start, b"999999"].concat());
            match (timestamp(&first, self.format), timestamp(&last, self.format)) {
                (Ok(first), Ok(last)) if last.0 - first.0 == 999_999 => self.second = (start.to_vec(), first),
                _ => return timestamp(cell, self.format),
            }
        }
        Ok(JournalTime(self.second.1.0 + fraction as i64))
    }
}

fn civil_time(cell: &[u8], format: JobDateFormat) -> Option<jiff::civil::DateTime> {
    let mut runs = cell.split(|byte| !byte.is_ascii_digit()).filter(|run| !run.is_empty());
    let mut part = |most: usize| runs.next().filter(|run| run.len() <= most).and_then(digits);
    let (first, second, third, hour, minute, seconds) = (part(4)?, part(2)?, part(4)?, part(2)?, part(2)?, part(2)?);
    let dotted = cell.iter().find(|byte| !byte.is_ascii_digit()) == Some(&b'.');
    let (year, month, day) = match format {
        _ if first > 99 => (first, second, third),
        JobDateFormat::Ymd => (first, second, third),
        JobDateFormat::Dmy => (third, second, first),
        JobDateFormat::Mdy if !dotted => (third, first, second),
        _ => return None,
    };
    let year = if year < 100 { full_year(year) } else { year as i16 };
    let date = Date::new(year, month as i8, i8::try_from(day).ok()?).ok()?;

    // Digits after a sign are a zone's offset. The journal's time is the wall clock's.
    let fraction = runs.next().filter(|run| {
        let before = cell.get(..run.as_ptr().addr() - cell.as_ptr().addr()).and_then(<[u8]>::last);
        matches!(before, Some(b'.' | b','))
    });
    let microsecond = fraction.unwrap_or_default().iter().chain(b"000000").take(6);
    let microsecond = microsecond.fold(0, |sum, digit| sum * 10 + i32::from(digit - b'0'));
    let hour = match cell.last_chunk().map(|half: &[u8; 2]| half.map(|byte| byte.to_ascii_uppercase())) {
        Some([b'A', b'M']) if hour <= 12 => hour % 12,
        Some([b'P', b'M']) if hour <= 12 => hour % 12 + 12,
        _ => hour,
    };
    Some(date.to_datetime(Time::new(hour as i8, minute as i8, seconds as i8, microsecond * 1000).ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_in_every_grouping() {
        for text in ["3791110", "3,791,110", "3.791.110,00", "3 791 110", "3'791'110", "37,91,110", "3791110.0"] {
            assert_eq!(number(text.as_bytes()), Ok(3_791_110), "{text}");
        }
        assert_eq!(number(b"18446744073709551615"), Ok(u64::MAX));
    }

    #[test]
    fn rounded_and_fractional_numbers_are_refused() {
        assert_eq!([number(b"1.23457E+11"), number(b"1,2e11")], [Err(ROUNDED); 2]);
        for text in ["1.5", "1234.567", "-1", ".", "18446744073709551616"] {
            assert!(number(text.as_bytes()).is_err(), "{text}");
        }
    }

    #[test]
    fn timestamps_are_read_in_every_spelling() {
        for (text, format) in [
            ("2026-03-14-19.00.41.500000", JobDateFormat::Dmy),
            ("2026-03-14T19:00:41.500000000123+01:00", JobDateFormat::Mdy),
            ("2026/03/14 19:00:41,5", JobDateFormat::Mdy),
            ("3/14/2026 7:00:41.5 PM", JobDateFormat::Mdy),
            ("14.03.26 19:00:41.500", JobDateFormat::Dmy),
        ] {
            assert_eq!(timestamp(text.as_bytes(), format).unwrap().to_string(), "2026-03-14 19:00:41.500000", "{text}");
        }
        let with_offset = timestamp(b"2026-03-14 19:00:41-05:00", JobDateFormat::Mdy).unwrap();
        assert_eq!(with_offset.to_string(), "2026-03-14 19:00:41.000000");
    }

    #[test]
    fn a_timestamp_reads_the_same_whatever_came_before() {
        let mut timestamps = Timestamps::new(JobDateFormat::Mdy);
        for start in ["2026-03-14-19.00.41.", "2026-03-14 19:00:42.", "2026-03-14 19:00:42.5 x.", "2026-03-14 19.", "."]
        {
            for cell in ["000001", "654321", "5", "5000000", "12345x"].map(|end| format!("{start}{end}")) {
                assert_eq!(timestamps.read(cell.as_bytes()), timestamp(cell.as_bytes(), JobDateFormat::Mdy), "{cell}");
            }
        }
    }

    #[test]
    fn timestamps_that_a_spreadsheet_shortened_are_refused() {
        for text in ["00:41.7", "3/14/2026 7:00", "46095.29215", "2026-03-14", ""] {
            assert!(timestamp(text.as_bytes(), JobDateFormat::Mdy).is_err(), "{text}");
        }
    }

    #[test]
    fn indicators_are_read_as_characters_or_hex() {
        let read = |text: &str| {
            let mut found = Vec::new();
            indicators(text.as_bytes(), &mut found).map(|()| String::from_utf8(found).unwrap())
        };
        assert_eq!([read("019"), read("F0F1F94040"), read("4040")], ["019", "019", ""].map(|text| Ok(text.to_owned())));
        assert_eq!(read("1.00E+20"), Err(ROUNDED));
    }
}
