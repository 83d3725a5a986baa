//! The decimal numbers of a record image: packed, zoned, scaled binary and DECFLOAT.

use super::numeric::{self, Decimal};
use super::value::ValueType;

pub(super) const MAX_DIGITS: u8 = 63;

const NOT_PACKED: &str = "the bytes are not a packed decimal";
const NOT_ZONED: &str = "the bytes are not a zoned decimal";

/// The digits of a number, and how many of them follow the point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Precision {
    pub(super) digits: u8,
    pub(super) scale: u8,
}

impl Precision {
    #[inline]
    pub(super) fn value_type(self) -> ValueType {
        match (self.digits, self.scale) {
            (..=4, 0) => ValueType::SmallInt,
            (..=9, 0) => ValueType::Integer,
            (..=18, 0) => ValueType::BigInt,
            (digits, scale) => ValueType::Numeric(Some((digits, scale))),
        }
    }

    #[inline]
    fn write(self, negative: bool, digits: &[u8], out: &mut Vec<u8>) {
        let whole = || {
            let magnitude = digits.iter().fold(0, |sum, &digit| sum * 10 + i64::from(digit));
            if negative { -magnitude } else { magnitude }
        };
        match self.value_type() {
            ValueType::SmallInt => out.extend_from_slice(&(whole() as i16).to_be_bytes()),
            ValueType::Integer => out.extend_from_slice(&(whole() as i32).to_be_bytes()),
            ValueType::BigInt => out.extend_from_slice(&whole().to_be_bytes()),
            _ => Decimal { negative, digits, exponent: -i32::from(self.scale) }.write(self.scale.into(), out),
        }
    }
}

#[inline]
fn is_negative(sign: u8) -> Option<bool> {
    (sign > 9).then_some(sign == 0xB || sign == 0xD)
}

#[inline]
pub(super) fn packed(bytes: &[u8], precision: Precision, out: &mut Vec<u8>) -> Result<(), &'static str> {
    let mut nibbles = [[0; 2]; 32];
    for (pair, byte) in nibbles.iter_mut().zip(bytes) {
        *pair = [byte >> 4, byte & 0xF];
    }
    let (&sign, digits) =
        nibbles.as_flattened().get(..2 * bytes.len()).and_then(<[u8]>::split_last).ok_or(NOT_PACKED)?;
    let negative = is_negative(sign).filter(|_| digits.iter().all(|&digit| digit <= 9)).ok_or(NOT_PACKED)?;
    // An even precision leaves the first half-byte over.
    if precision.digits.is_multiple_of(2) && digits.first() != Some(&0) {
        return Err("the number has one digit more than the column's precision");
    }
    precision.write(negative, digits, out);
    Ok(())
}

#[inline]
pub(super) fn zoned(bytes: &[u8], precision: Precision, out: &mut Vec<u8>) -> Result<(), &'static str> {
    let (last, leading) = bytes.split_last().ok_or(NOT_ZONED)?;
    let all_digits = last & 0xF <= 9 && leading.iter().all(|byte| (0xF0..=0xF9).contains(byte));
    let negative = is_negative(last >> 4).filter(|_| all_digits).ok_or(NOT_ZONED)?;
    let mut digits = [0; MAX_DIGITS as usize];
    for (digit, byte) in digits.iter_mut().zip(bytes) {
        *digit = byte & 0xF;
    }
    precision.write(negative, digits.get(..bytes.len()).ok_or(NOT_ZONED)?, out);
    Ok(())
}

/// A two's complement integer of up to 8 bytes, with an implied point.
pub(super) fn scaled(bytes: &[u8], scale: u8, out: &mut Vec<u8>) {
    let negative = bytes.first().is_some_and(|&first| first >= 0x80);
    let mut rest = bytes.iter().fold(-i64::from(negative), |sum, &byte| sum << 8 | i64::from(byte)).unsigned_abs();
    let mut digits = [0; 19];
    for digit in digits.iter_mut().rev() {
        *digit = (rest % 10) as u8;
        rest /= 10;
    }
    Decimal { negative, digits: &digits, exponent: -i32::from(scale) }.write(scale.into(), out);
}

/// IEEE 754 decimal64 or decimal128, densely packed. Every pattern of bits is a value.
pub(super) fn decfloat(bytes: &[u8], out: &mut Vec<u8>) {
    let (declets, exponent_bits, bias) = if bytes.len() == 8 { (5, 8, 398) } else { (11, 12, 6176) };
    let bits = bytes.iter().fold(0, |sum, &byte| sum << 8 | u128::from(byte));
    let top_bits = (bits >> (10 * declets)) as u32;
    let negative = top_bits >> (exponent_bits + 5) & 1 == 1;
    let (exponent_top, first_digit) = match top_bits >> exponent_bits & 0b11111 {
        0b11111 => return out.extend_from_slice(&numeric::NAN),
        0b11110 if negative => return out.extend_from_slice(&numeric::MINUS_INFINITY),
        0b11110 => return out.extend_from_slice(&numeric::INFINITY),
        large @ 0b11000.. => (large >> 1 & 3, 8 + (large & 1)),
        small => (small >> 3, small & 7),
    };
    let exponent = (exponent_top << exponent_bits | top_bits & ((1 << exponent_bits) - 1)) as i32 - bias;
    let mut digits = [0; 34];
    digits[0] = first_digit as u8;
    for (three, declet) in digits[1..].as_chunks_mut().0.iter_mut().zip((0..declets).rev()) {
        *three = unpack_declet((bits >> (10 * declet)) as u16);
    }
    let number = Decimal { negative, digits: &digits[..=3 * declets], exponent };
    number.write(number.scale() as u16, out);
}

/// Three digits from the ten bits `pqr stu v wxy`. An 8 or a 9 needs one bit, and `v`, `wx` and `st` say which are.
fn unpack_declet(declet: u16) -> [u8; 3] {
    let bits = |shift: u8, mask: u16| (declet >> shift & mask) as u8;
    let (pq, r, st, u, wx, y) = (bits(8, 3), bits(7, 1), bits(5, 3), bits(4, 1), bits(1, 3), bits(0, 1));
    const LARGE: u8 = 4;
    let [first, second, third] = match (bits(3, 1), wx, st) {
        (0, ..) => [pq, st, wx],
        (_, 0, _) => [pq, st, LARGE],
        (_, 1, _) => [pq, LARGE, st],
        (_, 2, _) => [LARGE, st, pq],
        (.., 0) => [LARGE, LARGE, pq],
        (.., 1) => [LARGE, pq, LARGE],
        (.., 2) => [pq, LARGE, LARGE],
        _ => [LARGE; 3],
    };
    [first << 1 | r, second << 1 | u, third << 1 | y]
}
