//! How large a field's values can be, for comparing with a column that a DBA made.

use super::encoding::Encoding;
use super::lob::MAX_LOB_BYTES;
use super::table_map::{Field, TableMap};
use super::value::ValueType;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Capacity {
    Characters(usize),
    Digits {
        precision: u8,
        scale: u8,
    },
    /// The digits after a timestamp's seconds.
    Fraction(u8),
    /// No limit but that of its PostgreSQL type.
    Whole,
}

impl TableMap {
    pub fn capacity(&self, field: &Field) -> Capacity {
        let whole_digits = |precision| Capacity::Digits { precision, scale: 0 };
        match (field.column.map(|column| self.columns[column].encoding), field.value_type) {
            (Some(Encoding::Text(slot, _)), _) => Capacity::Characters(slot.units),
            (Some(Encoding::Lob { .. }), ValueType::Text) => Capacity::Characters(MAX_LOB_BYTES),
            (Some(Encoding::Packed(size) | Encoding::Zoned(size)), _) => {
                Capacity::Digits { precision: size.digits, scale: size.scale }
            }
            (Some(Encoding::Timestamp { precision }), _) => Capacity::Fraction(precision),
            // A member's name, and a record number.
            (None, ValueType::Text) => Capacity::Characters(10),
            (None, ValueType::BigInt) => whole_digits(10),
            (_, ValueType::Numeric(Some((precision, scale)))) => Capacity::Digits { precision, scale },
            (_, ValueType::SmallInt) => whole_digits(5),
            (_, ValueType::Integer) => whole_digits(10),
            (_, ValueType::BigInt) => whole_digits(19),
            _ => Capacity::Whole,
        }
    }
}
