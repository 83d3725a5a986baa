//! Numbers as packed, zoned, scaled binary and DECFLOAT, with the signs that IBM i prefers: F and D.

use super::whole;
use crate::schema::decimal::{MAX_DIGITS, Precision};
use crate::schema::encoding::integer_digits;
use crate::schema::numeric::{INFINITY, MINUS_INFINITY, NAN};
use crate::schema::value::ValueType;

const OUT_OF_RANGE: &str = "is outside the range of the column's type";

/// A number's digits, set to the right.
type Digits = [u8; MAX_DIGITS as usize];

/// A finite number in groups of four digits, as PostgreSQL's `numeric` has it.
struct Number<'a> {
    is_negative: bool,
    /// The power of 10,000 of the first group.
    weight: i32,
    /// The digits that are shown after the point.
    scale: i32,
    groups: &'a [[u8; 2]],
}

impl<'a> Number<'a> {
    fn of(value: &'a [u8]) -> Result<Self, &'static str> {
        match value.as_chunks() {
            ([_, weight, [sign @ (0 | 0x40), 0], scale, groups @ ..], []) => Ok(Self {
                is_negative: *sign != 0,
                weight: i16::from_be_bytes(*weight).into(),
                scale: u16::from_be_bytes(*scale).into(),
                groups,
            }),
            _ => Err("is not a finite number"),
        }
    }

    /// Those that are not 0, each with its power of ten, from the highest.
    fn digits(&self) -> impl Iterator<Item = (i32, u8)> {
        let of_group = |(place, group): (i32, &[u8; 2])| {
            let (power, group) = (4 * (self.weight - place), u16::from_be_bytes(*group));
            [(3, group / 1000), (2, group / 100), (1, group / 10), (0, group)]
                .map(|(up, upper)| (power + up, (upper % 10) as u8))
        };
        (0..).zip(self.groups).flat_map(of_group).filter(|&(_, digit)| digit != 0)
    }

    /// At most `count` digits, of which `scale` follow the point.
    fn fixed(&self, count: i32, scale: i32) -> Result<Digits, String> {
        let mut digits = [0; _];
        for (power, digit) in self.digits() {
            match power + scale {
                ..0 => return Err(format!("has more than the column's {scale} digits after the point")),
                place if place >= count => return Err(too_large(count - scale)),
                place => digits[usize::from(MAX_DIGITS) - 1 - place as usize] = digit,
            }
        }
        Ok(digits)
    }
}

fn too_large(whole_digits: i32) -> String {
    format!("has more than the column's {whole_digits} digits before the point")
}

/// The digits, and the sign as a half-byte.
fn decimal(value_type: ValueType, value: &[u8], precision: Precision) -> Result<(Digits, u8), String> {
    let (digits, is_negative) = if let ValueType::Numeric(_) = value_type {
        let number = Number::of(value)?;
        (number.fixed(precision.digits.into(), precision.scale.into())?, number.is_negative)
    } else {
        let (mut digits, mut rest): (Digits, _) = ([0; _], whole(value).unsigned_abs());
        for digit in digits.iter_mut().rev().take(precision.digits.into()) {
            (*digit, rest) = ((rest % 10) as u8, rest / 10);
        }
        if rest > 0 {
            return Err(too_large(precision.digits.into()));
        }
        (digits, whole(value) < 0)
    };
    Ok((digits, if is_negative { 0xD } else { 0xF }))
}

fn last(digits: &Digits, count: u8) -> &[u8] {
    &digits[usize::from(MAX_DIGITS - count)..]
}

pub fn packed(value_type: ValueType, value: &[u8], precision: Precision, out: &mut Vec<u8>) -> Result<(), String> {
    let (digits, sign) = decimal(value_type, value, precision)?;
    let pairs = last(&digits, precision.digits | 1).chunks(2);
    out.extend(pairs.map(|pair| pair[0] << 4 | pair.get(1).unwrap_or(&sign)));
    Ok(())
}

pub fn zoned(value_type: ValueType, value: &[u8], precision: Precision, out: &mut Vec<u8>) -> Result<(), String> {
    let (digits, sign) = decimal(value_type, value, precision)?;
    let zone = |nth| if nth == precision.digits { sign << 4 } else { 0xF0 };
    out.extend(last(&digits, precision.digits).iter().zip(1..).map(|(digit, nth)| zone(nth) | digit));
    Ok(())
}

pub fn scaled(value: &[u8], width: u8, scale: u8, out: &mut Vec<u8>) -> Result<(), String> {
    let number = Number::of(value)?;
    let digits = number.fixed(integer_digits(width).into(), scale.into())?;
    let magnitude = digits.iter().fold(0, |sum, &digit| sum * 10 + i128::from(digit));
    let unscaled = if number.is_negative { -magnitude } else { magnitude };
    if !matches!(unscaled >> (8 * width - 1), 0 | -1) {
        return Err(OUT_OF_RANGE.to_owned());
    }
    out.extend_from_slice(&unscaled.to_be_bytes()[16 - usize::from(width)..]);
    Ok(())
}

/// Keeps the trailing zeros, as far as they fit.
pub fn decfloat(value: &[u8], count: u8, out: &mut Vec<u8>) -> Result<(), String> {
    let (width, exponent_bits, bias) = if count == 16 { (8, 8, 398) } else { (16, 12, 6176) };
    let specials = [(NAN, 0x7C), (INFINITY, 0x78), (MINUS_INFINITY, 0xF8)];
    if let Some((_, first)) = specials.into_iter().find(|(special, _)| value.starts_with(&special[..6])) {
        out.push(first);
        out.resize(out.len() + width - 1, 0);
        return Ok(());
    }
    let number = Number::of(value)?;
    let least = number.digits().next().map_or(-bias, |(highest, _)| highest + 1 - i32::from(count));
    let exponent = (-number.scale).max(least).max(-bias);
    let biased = (exponent + bias).unsigned_abs();
    if biased >= 3 << exponent_bits {
        return Err(OUT_OF_RANGE.to_owned());
    }
    let too_precise = |_| format!("cannot be written in the column's {count} digits");
    let digits = number.fixed(count.into(), -exponent).map_err(too_precise)?;
    let (first, top) = (u32::from(last(&digits, count)[0]), biased >> exponent_bits);
    let combination = if first < 8 { top << 3 | first } else { 0b11000 | top << 1 | first & 1 };
    let sign = u32::from(number.is_negative) << 5;
    let head = ((sign | combination) << exponent_bits) | (biased % (1 << exponent_bits));
    let declets = last(&digits, count - 1).as_chunks().0.iter().map(|&three| u128::from(declet(three)));
    let bits = declets.fold(u128::from(head), |sum, declet| sum << 10 | declet);
    out.extend_from_slice(&bits.to_be_bytes()[16 - width..]);
    Ok(())
}

/// Three digits as the ten bits `pqr stu v wxy`. Each keeps its lowest bit, and an 8 or a 9 needs no other.
fn declet(digits: [u8; 3]) -> u16 {
    let [first, second, third] = digits.map(|digit| u16::from(digit >> 1));
    let (pq, st, vwx) = match digits.map(|digit| digit >= 8) {
        [false, false, false] => (first, second, third),
        [false, false, true] => (first, second, 0b100),
        [false, true, false] => (first, third, 0b101),
        [true, false, false] => (third, second, 0b110),
        [true, true, false] => (third, 0, 0b111),
        [true, false, true] => (second, 1, 0b111),
        [false, true, true] => (first, 2, 0b111),
        [true, true, true] => (0, 3, 0b111),
    };
    let [r, u, y] = digits.map(|digit| u16::from(digit & 1));
    pq << 8 | r << 7 | st << 5 | u << 4 | vwx << 1 | y
}
