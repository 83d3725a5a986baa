//! PostgreSQL's binary form of `numeric`: count, weight, sign and scale, then digits in base 10,000.

const NEGATIVE: u16 = 0x4000;
const POWERS: [u16; 4] = [1, 10, 100, 1000];

pub(super) const NAN: [u8; 8] = [0, 0, 0, 0, 0xC0, 0, 0, 0];
// The server sends the infinities with a scale of 32.
pub(super) const INFINITY: [u8; 8] = [0, 0, 0, 0, 0xD0, 0, 0, 32];
pub(super) const MINUS_INFINITY: [u8; 8] = [0, 0, 0, 0, 0xF0, 0, 0, 32];

/// The number `digits` × 10^`exponent`, with a digit from 0 to 9 in each byte.
#[derive(Clone, Copy)]
pub(super) struct Decimal<'a> {
    pub(super) negative: bool,
    pub(super) digits: &'a [u8],
    pub(super) exponent: i32,
}

impl Decimal<'_> {
    pub(super) const ZERO: Self = Self { negative: false, digits: &[], exponent: 0 };

    /// The same number with no zero at either end, and so no digit at all if it is 0.
    #[inline]
    pub(super) fn trimmed(mut self) -> Self {
        while let [0, rest @ ..] = self.digits {
            self.digits = rest;
        }
        while let [rest @ .., 0] = self.digits {
            self.digits = rest;
            self.exponent += 1;
        }
        if self.digits.is_empty() { Self::ZERO } else { self }
    }

    /// The digits after the point, as written.
    pub(super) fn scale(self) -> i32 {
        (-self.exponent).max(0)
    }

    /// The digits before the point, from the first that is not 0.
    pub(super) fn whole_digits(self) -> i32 {
        let number = self.trimmed();
        (number.digits.len() as i32 + number.exponent).max(0)
    }

    /// Appends the number, to be shown with `scale` digits after the point. None may lie beyond them.
    #[inline]
    pub(super) fn write(self, scale: u16, out: &mut Vec<u8>) {
        let Self { negative, digits, exponent } = self.trimmed();
        let top = exponent + digits.len() as i32 - 1;
        let weight = if digits.is_empty() { 0 } else { top >> 2 };
        let groups = if digits.is_empty() { 0 } else { weight - (exponent >> 2) + 1 };
        let header = [groups as u16, weight as u16, if negative { NEGATIVE } else { 0 }, scale];
        out.extend_from_slice(header.map(u16::to_be_bytes).as_flattened());
        let (mut place, mut group) = ((top & 3) as usize, 0);
        for &digit in digits {
            group += u16::from(digit) * POWERS[place];
            if place == 0 {
                out.extend_from_slice(&group.to_be_bytes());
                group = 0;
            }
            place = (place + 3) & 3;
        }
        if group != 0 {
            out.extend_from_slice(&group.to_be_bytes());
        }
    }
}

/// Gives a value the least scale that holds it, so that 1.0 and 1.00 have the same bytes.
pub(super) fn drop_trailing_zeros(value: &mut [u8]) {
    let ([count, weight, sign, scale, groups @ ..], []) = value.as_chunks_mut::<2>() else { return };
    if u16::from_be_bytes(*sign) > NEGATIVE {
        return;
    }
    let needed = groups.last().map_or(0, |&last| {
        let zeros = POWERS[1..].iter().filter(|&&power| u16::from_be_bytes(last).is_multiple_of(power)).count();
        4 * (i32::from(i16::from_be_bytes(*count)) - 1 - i32::from(i16::from_be_bytes(*weight))) - zeros as i32
    });
    *scale = (needed.max(0) as u16).to_be_bytes();
}

/// Appends nothing if the bytes are no number.
pub(super) fn render(value: &[u8], text: &mut String) -> Option<()> {
    let ([_, weight, sign, scale, groups @ ..], []) = value.as_chunks::<2>() else { return None };
    let (start, has_digits) = match u16::from_be_bytes(*sign) {
        0 => ("", true),
        NEGATIVE => ("-", true),
        0xC000 => ("NaN", false),
        0xD000 => ("Infinity", false),
        0xF000 => ("-Infinity", false),
        _ => return None,
    };
    text.push_str(start);
    if !has_digits {
        return Some(());
    }
    let (weight, scale) = (i32::from(i16::from_be_bytes(*weight)), usize::from(u16::from_be_bytes(*scale)));
    let group = |power: i32| {
        let group = usize::try_from(weight - power).ok().and_then(|index| groups.get(index));
        group.map_or(0, |&group| u16::from_be_bytes(group))
    };
    push_digits(text, group(weight.max(0)).into(), 1);
    for power in (0..weight).rev() {
        push_digits(text, group(power).into(), 4);
    }
    if scale > 0 {
        text.push('.');
        let end = text.len() + scale;
        for power in 1..=scale.div_ceil(4) as i32 {
            push_digits(text, group(-power).into(), 4);
        }
        text.truncate(end);
    }
    Some(())
}

/// Appends a number with zeros before it, up to `width`. The feed renders every value, and `format!` is slow for that.
pub(super) fn push_digits(text: &mut String, number: u64, width: usize) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number);
    (digits.len()..width).for_each(|_| text.push('0'));
    text.push_str(digits);
}
