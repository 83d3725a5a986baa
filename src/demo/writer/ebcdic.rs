//! Text and digits in CCSID 37.

use std::sync::LazyLock;

pub const BLANK: u8 = 0x40;
const SUBSTITUTE: u8 = 0x3F;

/// CCSID 37 holds exactly the characters of Latin-1.
static FROM_LATIN_1: LazyLock<Vec<u8>> = LazyLock::new(|| {
    hex::decode(concat!(
        "00010203372d2e2f1605250b0c0d0e0f101112133c3d322618193f271c1d1e1f",
        "405a7f7b5b6c507d4d5d5c4e6b604b61f0f1f2f3f4f5f6f7f8f97a5e4c7e6e6f",
        "7cc1c2c3c4c5c6c7c8c9d1d2d3d4d5d6d7d8d9e2e3e4e5e6e7e8e9bae0bbb06d",
        "79818283848586878889919293949596979899a2a3a4a5a6a7a8a9c04fd0a107",
        "202122232415061728292a2b2c090a1b30311a333435360838393a3b04143eff",
        "41aa4ab19fb26ab5bdb49a8a5fcaafbc908feafabea0b6b39dda9b8bb7b8b9ab",
        "6465626663679e687471727378757677ac69edeeebefecbf80fdfefbfcadae59",
        "4445424643479c4854515253585556578c49cdcecbcfcce170dddedbdc8d8edf",
    ))
    .unwrap_or_default()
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
