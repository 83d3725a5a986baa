//! Code pages: the bytes of a CCSID as UTF-8 that PostgreSQL can store.

mod tables;
mod writing;

use std::fmt;

use tables::{DoubleByte, SingleByte, UNMAPPED};

use crate::name::Name;

const SHIFT_OUT: u8 = 0x0E;
const SHIFT_IN: u8 = 0x0F;
const EBCDIC_BLANK: u8 = 0x40;
const REPLACEMENT: u16 = 0xFFFD;
const UCS2: u32 = 13488;

const NO_CHARACTER: &str = "the column's CCSID has no character for some of the bytes";
const HALF_CHARACTER: &str = "the text ends inside a double-byte character";
const UNBALANCED: &str = "the shift bytes (0E, 0F) do not balance";

/// PostgreSQL's text cannot hold NUL, so U+2400, the symbol for NUL, replaces it.
pub(super) fn storable(letter: char) -> char {
    if letter == '\0' { '\u{2400}' } else { letter }
}

pub(super) fn write_char(letter: char, out: &mut Vec<u8>) {
    match storable(letter) {
        ascii if ascii.is_ascii() => out.push(ascii as u8),
        other => out.extend_from_slice(other.encode_utf8(&mut [0; 4]).as_bytes()),
    }
}

pub(super) fn write_text(text: &str, out: &mut Vec<u8>) {
    if text.contains('\0') {
        text.chars().for_each(|letter| write_char(letter, out));
    } else {
        out.extend_from_slice(text.as_bytes());
    }
}

#[derive(Clone, Copy)]
pub struct CodePage {
    ccsid: u32,
    scheme: Scheme,
}

#[derive(Clone, Copy)]
enum Scheme {
    Single(&'static SingleByte),
    Mixed(&'static SingleByte, &'static DoubleByte),
    Double(&'static DoubleByte),
    Utf8,
    Utf16,
}

impl CodePage {
    pub fn get(ccsid: u32) -> Option<Self> {
        let single = |page| SingleByte::get(page).map(Scheme::Single);
        let double = |set| DoubleByte::get(set).map(Scheme::Double);
        let mixed = |page, set| Some(Scheme::Mixed(SingleByte::get(page)?, DoubleByte::get(set)?));
        let scheme = match ccsid {
            1208 => Some(Scheme::Utf8),
            1200 | UCS2 => Some(Scheme::Utf16),
            930 | 5026 => mixed(930, 4396),
            939 | 931 | 5035 => mixed(939, 4396),
            1390 | 1399 => mixed(ccsid, 16684),
            933 => mixed(933, 834),
            1364 => mixed(1364, 4930),
            935 => mixed(935, 837),
            1388 | 9580 => mixed(1388, 4933),
            937 => mixed(937, 835),
            1371 => mixed(1371, 9027),
            300 | 20780 => double(16684),
            // The single-byte halves that ICU holds only within their mixed pages.
            1027 => single(939),
            833 => single(933),
            13121 => single(1364),
            836 => single(935),
            13124 => single(1388),
            28709 => single(937),
            1159 => single(1371),
            9030 => single(838),
            // These differ from their pages only in the order of display.
            8612 | 62224 => single(420),
            62211 | 62235 | 62245 => single(424),
            _ => single(ccsid).or_else(|| double(ccsid)),
        }?;
        Some(Self { ccsid, scheme })
    }

    /// The page as a graphic column uses it: two bytes a unit, and no shifts.
    pub(super) fn graphic(self) -> Option<Self> {
        match self.scheme {
            Scheme::Mixed(_, set) => Some(Self { scheme: Scheme::Double(set), ..self }),
            Scheme::Double(_) | Scheme::Utf16 => Some(self),
            Scheme::Single(_) | Scheme::Utf8 => None,
        }
    }

    pub(super) fn is_double_byte(self) -> bool {
        matches!(self.scheme, Scheme::Double(_) | Scheme::Utf16)
    }

    /// Whether the page has single EBCDIC bytes, which [`Self::unit`], [`Self::name`] and [`Self::encode`] need.
    pub fn is_ebcdic(self) -> bool {
        self.single_bytes().is_some()
    }

    pub(super) fn is_single_byte(self) -> bool {
        matches!(self.scheme, Scheme::Single(_))
    }

    /// Whether each position of a column holds one character, and a blank pads it.
    pub(super) fn counts_characters(self) -> bool {
        self.is_single_byte() || self.ccsid == UCS2
    }

    /// UTF-16 does not: its surrogates come before U+E000.
    pub(super) fn sorts_by_code_point(self) -> bool {
        matches!(self.scheme, Scheme::Utf8) || self.ccsid == UCS2
    }

    /// The characters of the single bytes as the replica holds them, in the order of those bytes.
    pub fn characters(self) -> impl Iterator<Item = char> {
        let units = (0..=u8::MAX).map(move |byte| self.unit(byte)).filter(|&unit| unit != REPLACEMENT);
        units.filter_map(|unit| char::from_u32(unit.into())).map(storable)
    }

    pub(super) fn has(self, letter: char) -> bool {
        self.characters().any(|own| own == letter)
    }

    pub fn ccsid(self) -> u32 {
        self.ccsid
    }

    fn single_bytes(self) -> Option<&'static SingleByte> {
        match self.scheme {
            Scheme::Single(page) | Scheme::Mixed(page, _) => Some(page),
            _ => None,
        }
    }

    /// The UTF-16 unit of a single byte, or U+FFFD if it has none.
    #[inline]
    pub fn unit(self, byte: u8) -> u16 {
        let unit = self.single_bytes().map(|page| page.units[usize::from(byte)]);
        unit.filter(|&unit| unit != UNMAPPED).unwrap_or(REPLACEMENT)
    }

    #[inline]
    pub fn name(self, bytes: &[u8]) -> Name {
        Name::from_units(bytes.iter().map(|&byte| self.unit(byte)))
    }

    /// `None` unless each character has a single byte.
    pub fn encode(self, text: &str) -> Option<Vec<u8>> {
        let page = self.single_bytes()?;
        text.chars().map(|letter| page.byte(letter)).collect()
    }

    /// Appends the text as UTF-8. After an error, which gives the cause, `out` may hold a part of it.
    pub fn decode(self, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), &'static str> {
        match self.scheme {
            Scheme::Single(page) => decode_single(page, bytes, out),
            Scheme::Mixed(page, set) => decode_mixed(page, set, bytes, out),
            Scheme::Double(set) => decode_double(set, bytes, out),
            Scheme::Utf8 => {
                write_text(str::from_utf8(bytes).map_err(|_| "the bytes are not UTF-8")?, out);
                Ok(())
            }
            Scheme::Utf16 => {
                for letter in char::decode_utf16(pairs(bytes)?.iter().map(|&pair| u16::from_be_bytes(pair))) {
                    write_char(letter.map_err(|_| "the text holds half a UTF-16 surrogate pair")?, out);
                }
                Ok(())
            }
        }
    }

    /// As [`Self::decode`], less the blanks that fill a field of fixed length.
    pub(super) fn decode_padded(self, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), &'static str> {
        let start = out.len();
        match self.scheme {
            Scheme::Single(page) => return decode_single(page, without_blanks(bytes), out),
            Scheme::Mixed(..) => self.decode(without_blanks(bytes), out)?,
            _ => self.decode(bytes, out)?,
        }
        let mut text = &out[start..];
        while let Some(rest) = self.blanks().iter().find_map(|blank| text.strip_suffix(blank.as_bytes())) {
            text = rest;
        }
        out.truncate(start + text.len());
        Ok(())
    }

    /// Cuts the trailing blanks that [`Self::decode_padded`] would cut.
    pub(super) fn trim(self, mut text: &str) -> &str {
        while let Some(rest) = self.blanks().iter().find_map(|blank| text.strip_suffix(blank)) {
            text = rest;
        }
        text
    }

    /// Double-byte EBCDIC is padded with 4040, the ideographic space.
    pub(super) fn blanks(self) -> &'static [&'static str] {
        match self.scheme {
            Scheme::Mixed(..) | Scheme::Double(_) => &[" ", "\u{3000}"],
            _ => &[" "],
        }
    }
}

#[inline]
fn without_blanks(mut bytes: &[u8]) -> &[u8] {
    while let Some(rest) = bytes.strip_suffix(&[EBCDIC_BLANK; 8]) {
        bytes = rest;
    }
    while let [rest @ .., EBCDIC_BLANK] = bytes {
        bytes = rest;
    }
    bytes
}

fn pairs(bytes: &[u8]) -> Result<&[[u8; 2]], &'static str> {
    match bytes.as_chunks() {
        (pairs, []) => Ok(pairs),
        _ => Err(HALF_CHARACTER),
    }
}

#[inline]
fn decode_single(page: &SingleByte, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), &'static str> {
    let start = out.len();
    out.extend(bytes.iter().map(|&byte| page.ascii[usize::from(byte)]));
    if out[start..].is_ascii() {
        return Ok(());
    }
    out.truncate(start);
    bytes.iter().try_for_each(|&byte| page.glyphs[usize::from(byte)].write(out)).ok_or(NO_CHARACTER)
}

fn decode_double(set: &DoubleByte, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), &'static str> {
    pairs(bytes)?.iter().try_for_each(|&pair| set.write(pair, out)).ok_or(NO_CHARACTER)
}

fn decode_mixed(page: &SingleByte, set: &DoubleByte, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), &'static str> {
    let mut shifted = false;
    for run in bytes.split_inclusive(|&byte| byte == SHIFT_OUT || byte == SHIFT_IN) {
        match (shifted, run) {
            (false, [single @ .., SHIFT_OUT]) => decode_single(page, single, out)?,
            (true, [double @ .., SHIFT_IN]) => decode_double(set, double, out)?,
            (true, _) | (false, [.., SHIFT_IN]) => return Err(UNBALANCED),
            (false, last) => return decode_single(page, last, out),
        }
        shifted = !shifted;
    }
    if shifted { Err(UNBALANCED) } else { Ok(()) }
}

impl PartialEq for CodePage {
    fn eq(&self, other: &Self) -> bool {
        self.ccsid == other.ccsid && self.is_double_byte() == other.is_double_byte()
    }
}

impl Eq for CodePage {}

impl fmt::Debug for CodePage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CCSID {}", self.ccsid)
    }
}
