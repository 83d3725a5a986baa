//! The characters of a header that are the same in every EBCDIC code page.

pub const BLANK: u8 = 0x40;
pub const ZERO: u8 = 0xF0;

pub fn is_digit(byte: u8) -> bool {
    matches!(byte, 0xF0..=0xF9)
}

/// A capital letter, a digit or a blank in ASCII; `?` for any other character.
pub fn ascii(byte: u8) -> u8 {
    match byte {
        0xC1..=0xC9 => byte - 0xC1 + b'A',
        0xD1..=0xD9 => byte - 0xD1 + b'J',
        0xE2..=0xE9 => byte - 0xE2 + b'S',
        0xF0..=0xF9 => byte - ZERO + b'0',
        0 | BLANK => b' ',
        _ => b'?',
    }
}

/// Unsigned digits. `None` for anything else, or past 64 bits.
#[inline(always)]
pub fn number(digits: &[u8]) -> Option<u64> {
    let (short, eights) = digits.as_rchunks::<8>();
    // Nearly every number of a `*TYPE5` header, and one that cannot overflow.
    if let ([ZERO, ZERO, ZERO, ZERO], &[high, low]) = (short, eights) {
        let high = if high == [ZERO; 8] { 0 } else { eight_digits(high)? };
        return Some(high * 100_000_000 + eight_digits(low)?);
    }
    let start = short.iter().try_fold(0, |sum, &byte| is_digit(byte).then(|| sum * 10 + u64::from(byte & 0x0F)))?;
    eights.iter().try_fold(start, |sum, &eight| sum.checked_mul(100_000_000)?.checked_add(eight_digits(eight)?))
}

/// Sums eight digits at once: pairs, then fours, then all.
#[inline]
fn eight_digits(bytes: [u8; 8]) -> Option<u64> {
    const EACH: u64 = 0x0101_0101_0101_0101;
    let digits = u64::from_le_bytes(bytes) ^ (0xF0 * EACH);
    if (digits | digits.wrapping_add(6 * EACH)) & (0xF0 * EACH) != 0 {
        return None;
    }
    let pairs = (digits * 10 + (digits >> 8)) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_FFFF_0000_FFFF;
    Some((fours & 0xFFFF) * 10_000 + (fours >> 32))
}

/// Whether a zoned field holds -1, which stands for a value too large for it.
pub fn is_minus_one(field: &[u8]) -> bool {
    field.split_last().is_some_and(|(&last, rest)| last == 0xD1 && rest.iter().all(|&byte| byte == ZERO))
}

/// Whether a field holds what the journal writes when it does not collect it: blanks, zeros or `*OMITTED`.
pub fn is_omitted(field: &[u8]) -> bool {
    const OMITTED: [u8; 8] = [0x5C, 0xD6, 0xD4, 0xC9, 0xE3, 0xE3, 0xC5, 0xC4];
    field.starts_with(&OMITTED) || field.iter().all(|&byte| byte == BLANK || byte == 0)
}

/// The length of `bytes` without the run of blanks, or of zeros, that ends it.
pub fn unpadded_length(bytes: &[u8]) -> usize {
    match bytes.last() {
        Some(&pad @ (BLANK | 0)) => bytes.iter().rposition(|&byte| byte != pad).map_or(0, |last| last + 1),
        _ => bytes.len(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn digits_of_any_width_give_their_number(value: u64, width in 1..=20usize) {
            let digits: Vec<u8> = format!("{value:0width$}").bytes().map(|digit| digit | ZERO).collect();
            prop_assert_eq!(number(&digits), Some(value));
        }
    }

    #[test]
    fn any_other_byte_anywhere_and_overflow_are_no_number() {
        for (place, byte) in (0..20).flat_map(|place| (0..=255).map(move |byte| (place, byte))) {
            let mut digits = [ZERO; 20];
            digits[place] = byte;
            assert_eq!(number(&digits).is_some(), is_digit(byte) && (place > 0 || byte <= 0xF1));
        }
    }
}
