//! Text in CCSID 37 and in UTF-16.

use std::sync::LazyLock;

use super::super::writer::ebcdic;

pub const EBCDIC: u16 = 37;
pub const UTF_16: u16 = 1200;
pub const NO_TEXT: u16 = 65535;
pub const BLANK: u8 = 0x40;

static FROM_LATIN_1: LazyLock<[u8; 256]> =
    LazyLock::new(|| ebcdic(&('\0'..='ÿ').collect::<String>()).try_into().unwrap());

pub fn put_ebcdic(out: &mut Vec<u8>, text: &str) {
    let table = &*FROM_LATIN_1;
    if text.is_ascii() {
        out.extend(text.bytes().map(|byte| table[usize::from(byte)]));
    } else {
        out.extend(ebcdic(text));
    }
}

/// In CCSID 37, cut or filled with blanks.
pub fn padded(text: &str, width: usize) -> Vec<u8> {
    let mut bytes = ebcdic(text);
    bytes.resize(width, BLANK);
    bytes
}

pub fn utf_16(text: &str) -> impl Iterator<Item = u8> {
    text.encode_utf16().flat_map(u16::to_be_bytes)
}

pub fn decode(ccsid: u16, bytes: &[u8]) -> Option<String> {
    let latin_1 = |byte| FROM_LATIN_1.iter().position(|known| known == byte).map(|index| char::from(index as u8));
    match ccsid {
        EBCDIC => bytes.iter().map(latin_1).collect(),
        UTF_16 | 13488 => char::decode_utf16(bytes.as_chunks().0.iter().map(|&unit| u16::from_be_bytes(unit)))
            .map(Result::ok)
            .collect(),
        _ => None,
    }
}
