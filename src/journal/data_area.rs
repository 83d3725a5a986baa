//! The value in an entry about a data area, as IBM's header QWCJRNL lays it out.

use std::fmt;

use super::{Entry, EntryType};

/// The longest data area.
const MAX_LENGTH: usize = 2000;
/// Where an `E EE` has its value.
const FIRST_VALUE: usize = 52;
const BLANK: u8 = 0x40;

/// Some or all of a data area's bytes.
#[derive(Debug, PartialEq)]
pub struct AreaValue {
    /// How many bytes of the area come before them.
    pub start: usize,
    pub bytes: Vec<u8>,
    /// The decimal positions of a `*DEC` area, whose bytes are one packed number.
    pub decimals: Option<usize>,
    /// The area is known to have no other bytes.
    pub is_all: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unreadable {
    /// The extract had no room for the data, which takes at least this many bytes.
    Cut(usize),
    Malformed(&'static str),
}

#[derive(Clone, Copy, PartialEq)]
enum AreaType {
    Character,
    Decimal,
    Logical,
}

impl EntryType {
    /// Whether the data is that of such an entry about a data area, going by the area's type in it.
    pub fn has_area_type_in(self, data: &[u8]) -> bool {
        self.area_type(data).is_some()
    }

    fn area_type(self, data: &[u8]) -> Option<AreaType> {
        let offset = if self == Self::EE { 28 } else { 16 };
        // *CHAR, *DEC and *LGL are spelled alike in every EBCDIC code page.
        match data.get(offset..).filter(|_| self.has_area_value())? {
            [0x5C, 0xC3, 0xC8, 0xC1, 0xD9, ..] => Some(AreaType::Character),
            [0x5C, 0xC4, 0xC5, 0xC3, ..] => Some(AreaType::Decimal),
            [0x5C, 0xD3, 0xC7, 0xD3, ..] => Some(AreaType::Logical),
            _ => None,
        }
    }
}

impl Entry {
    /// The value of an `E EA`, `E EB` or `E EE`. The data states its own length, so padding does no harm.
    pub fn area_value(&self) -> Result<AreaValue, Unreadable> {
        let (is_new, data) = (self.kind == EntryType::EE, &self.data[..]);
        let header = part(data, 0, if is_new { FIRST_VALUE } else { 26 })?;
        let area_type = self.kind.area_type(header).ok_or(Unreadable::Malformed("it names no type of data area"))?;
        let number = |at: usize| header[at..at + 4].iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte));
        let (position, length, decimals, offset) = if is_new {
            (1, number(40), number(44), FIRST_VALUE)
        } else {
            (number(0), number(4), number(8), number(12))
        };
        let is_all = is_new || area_type != AreaType::Character;
        if position == 0 || length == 0 || position - 1 + length > MAX_LENGTH || (is_all && position != 1) {
            return Err(Unreadable::Malformed("its position and length fit no data area"));
        }
        if !(21..=usize::from(u16::MAX)).contains(&offset) {
            return Err(Unreadable::Malformed("the offset of its value is not valid"));
        }
        // CRTDTAARA fills in what its VALUE leaves out.
        let given = if is_new { number(48).min(length) } else { length };
        let bytes = match area_type {
            AreaType::Decimal if given == 0 => [vec![0; length / 2], vec![0x0F]].concat(),
            AreaType::Decimal => packed(data, offset, length)?,
            AreaType::Logical if given == 0 => vec![0xF0],
            _ => [part(data, offset, given)?, &vec![BLANK; length - given]].concat(),
        };
        Ok(AreaValue {
            start: position - 1,
            bytes,
            decimals: (area_type == AreaType::Decimal).then_some(decimals),
            is_all,
        })
    }
}

impl AreaValue {
    pub fn end(&self) -> usize {
        self.start + self.bytes.len()
    }
}

fn part(data: &[u8], offset: usize, length: usize) -> Result<&[u8], Unreadable> {
    data.get(offset..offset + length).ok_or(Unreadable::Cut(offset + length))
}

/// IBM does not say whether the length counts digits or bytes. A packed number ends at its sign, which tells.
fn packed(data: &[u8], offset: usize, length: usize) -> Result<Vec<u8>, Unreadable> {
    for width in [length / 2 + 1, length] {
        if let [digits @ .., last] = part(data, offset, width)?
            && last & 0xF > 9
            && last >> 4 <= 9
            && digits.iter().all(|pair| pair >> 4 <= 9 && pair & 0xF <= 9)
        {
            // A copy has such an area as text, and so with the sign that IBM i prefers.
            let sign = if matches!(last & 0xF, 0xB | 0xD) { 0xD } else { 0xF };
            return Ok([digits, &[last & 0xF0 | sign]].concat());
        }
    }
    Err(Unreadable::Malformed("its value is no packed number of the length that it states"))
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cut(needed) => {
                write!(f, "is cut short of the data area's value. Extract again with an ENTDTALEN of at least {needed}")
            }
            Self::Malformed(cause) => {
                write!(f, "is not laid out as IBM describes: {cause}. Copy the data area, and `load` it")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CHAR: &str = "5CC3C8C1D94040404040";
    const DEC: &str = "5CC4C5C3404040404040";

    fn change([position, length, decimals, offset]: [u32; 4], rest: &[&str]) -> Entry {
        let data = format!("{position:08X}{length:08X}{decimals:08X}{offset:08X}{}", rest.concat());
        Entry { kind: EntryType::EA, data: hex::decode(data).unwrap(), ..Entry::default() }
    }

    #[test]
    fn the_value_lies_at_its_offset_and_ends_at_its_length() {
        let value = change([4, 2, 0, 28], &[CHAR, "FFFF", "C1C2", "4040"]).area_value().unwrap();
        assert_eq!(value, AreaValue { start: 3, bytes: vec![0xC1, 0xC2], decimals: None, is_all: false });
    }

    #[test]
    fn a_decimals_length_counts_digits_or_bytes() {
        for (length, padding) in [(7, ""), (7, "40404040"), (6, ""), (4, "")] {
            let value = change([1, length, 2, 26], &[DEC, "0012345C", padding]).area_value().unwrap();
            assert_eq!((value.bytes, value.decimals), (vec![0x00, 0x12, 0x34, 0x5F], Some(2)), "{length}");
        }
        let neither = change([1, 5, 2, 26], &[DEC, "0012345F4040"]).area_value();
        assert!(matches!(neither, Err(Unreadable::Malformed(_))));
    }

    #[test]
    fn data_that_is_cut_anywhere_or_states_nonsense_gives_no_value() {
        let whole = change([1, 3, 0, 26], &[CHAR, "C1C2C3"]);
        for length in 0..whole.data.len() {
            let cut = Entry { data: whole.data[..length].to_vec(), ..whole.clone() };
            assert!(matches!(cut.area_value(), Err(Unreadable::Cut(needed)) if needed > length));
        }
        for numbers in [[0, 1, 0, 26], [1, 0, 0, 26], [2000, 2, 0, 26], [1, 1, 0, 4], [u32::MAX; 4]] {
            assert!(matches!(change(numbers, &[CHAR, "C1C2C3"]).area_value(), Err(Unreadable::Malformed(_))));
        }
    }
}
