//! Text as the bytes of a CCSID.

use super::tables::{DoubleByte, SingleByte};
use super::{CodePage, EBCDIC_BLANK, SHIFT_IN, SHIFT_OUT, Scheme, storable};

impl CodePage {
    /// The reverse of [`Self::decode`]. An error is the first character that the page lacks, and `out` may hold a part.
    pub(in crate::schema) fn write(self, text: &str, out: &mut Vec<u8>) -> Result<(), char> {
        let letters = text.chars().map(original);
        match self.scheme {
            Scheme::Single(page) => {
                for letter in letters {
                    out.push(page.byte(letter).ok_or(letter)?);
                }
            }
            Scheme::Mixed(page, set) => write_mixed(page, set, text, out)?,
            Scheme::Double(set) => {
                let mut rest = text;
                while let Some(letter) = rest.chars().next() {
                    out.extend(set.take(&mut rest).ok_or(letter)?);
                }
            }
            Scheme::Utf8 => letters.for_each(|letter| out.extend(letter.encode_utf8(&mut [0; 4]).bytes())),
            Scheme::Utf16 => letters.for_each(|letter| {
                out.extend(letter.encode_utf16(&mut [0; 2]).iter().flat_map(|unit| unit.to_be_bytes()))
            }),
        }
        Ok(())
    }

    /// The bytes that fill a field.
    pub(in crate::schema) fn padding(self) -> &'static [u8] {
        match self.scheme {
            Scheme::Utf8 => b" ",
            Scheme::Utf16 => b"\0 ",
            _ => &[EBCDIC_BLANK],
        }
    }
}

/// The reverse of [`storable`].
fn original(letter: char) -> char {
    if letter == storable('\0') { '\0' } else { letter }
}

fn write_mixed(page: &SingleByte, set: &'static DoubleByte, mut text: &str, out: &mut Vec<u8>) -> Result<(), char> {
    let mut shifted = false;
    while let Some(letter) = text.chars().next() {
        let single = page.byte(original(letter)).filter(|byte| ![SHIFT_OUT, SHIFT_IN].contains(byte));
        if shifted != single.is_none() {
            out.push(if shifted { SHIFT_IN } else { SHIFT_OUT });
            shifted = !shifted;
        }
        match single {
            Some(byte) => {
                out.push(byte);
                text = &text[letter.len_utf8()..];
            }
            None => out.extend(set.take(&mut text).ok_or(letter)?),
        }
    }
    out.extend(shifted.then_some(SHIFT_IN));
    Ok(())
}
