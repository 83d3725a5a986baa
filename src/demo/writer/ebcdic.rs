//! Text and digits in CCSID 37.

use std::sync::LazyLock;

use crate::schema::CodePage;

pub const BLANK: u8 = 0x40;
const SUBSTITUTE: u8 = 0x3F;

/// CCSID 37 holds exactly the characters of Latin-1. Looking them up here keeps the writer ahead of what it feeds.
static FROM_LATIN_1: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let latin_1: String = ('\0'..='ÿ').collect();
    CodePage::get(37).and_then(|page| page.encode(&latin_1)).unwrap_or_default()
});

/// The text in CCSID 37.
pub fn ebcdic(text: &str) -> Vec<u8> {
    encode(text).collect()
}

fn encode(text: &str) -> impl Iterator<Item = u8> {
    let table = FROM_LATIN_1.as_slice();
    text.chars().map(move |character| table.get(character as usize).copied().unwrap_or(SUBSTITUTE))
}

/// Appends the text, cut or padded with blanks to `width`.
pub fn put_text(out: &mut Vec<u8>, text: &str, width: usize) {
    let end = out.len() + width;
    out.extend(encode(text).take(width));
    out.resize(end, BLANK);
}

/// Appends the number's last `width` digits.
pub fn put_digits(out: &mut Vec<u8>, mut number: u64, width: usize) {
    let start = out.len();
    out.resize(start + width, 0xF0);
    for digit in out[start..].iter_mut().rev() {
        if number == 0 {
            break;
        }
        *digit |= (number % 10) as u8;
        number /= 10;
    }
}
