//! Db2's numbers outside a record, as text.

use super::decimal::Precision;
use super::encoding::Encoding;

const MAX_DIGITS: u16 = 63;

/// The size of the forms that have no digits is that of their bytes.
#[derive(Clone, Copy)]
pub enum NumberForm {
    Packed { digits: u16, scale: u16 },
    Zoned { digits: u16, scale: u16 },
    Binary { scale: u16 },
    Float,
    DecFloat,
}

impl NumberForm {
    pub fn render(self, bytes: &[u8]) -> Result<String, &'static str> {
        let precision = |digits, scale| {
            ((1..=MAX_DIGITS).contains(&digits) && scale <= digits)
                .then_some(Precision { digits: digits as u8, scale: scale as u8 })
        };
        let encoding = match (self, bytes.len()) {
            (Self::Packed { digits, scale }, _) => precision(digits, scale).map(Encoding::Packed),
            (Self::Zoned { digits, scale }, _) => precision(digits, scale).map(Encoding::Zoned),
            (Self::Binary { scale: scale @ ..=18 }, width @ (2 | 4 | 8)) => {
                Some(Encoding::Integer { width: width as u8, scale: scale as u8 })
            }
            (Self::Binary { .. }, _) => None,
            (Self::Float, width) => Some(if width == 4 { Encoding::Real } else { Encoding::Double }),
            (Self::DecFloat, width) => Some(Encoding::DecFloat { digits: if width == 8 { 16 } else { 34 } }),
        };
        let encoding = encoding.filter(|encoding| encoding.width() == bytes.len()).ok_or("no number has this size")?;
        let mut value = Vec::new();
        encoding.decode(bytes, &mut value).map(|()| encoding.value_type().render(&value))
    }
}
