//! Whether an existing column can hold every value of a field, neither rounded nor cut.

use super::ColumnDefinition;
use crate::replica::sql::wire_types;
use crate::schema::{Capacity, ValueType};

/// A type modifier counts the four bytes of a varying value's header.
const HEADER: i32 = 4;

pub fn holds(column: &ColumnDefinition, value_type: ValueType, capacity: Capacity) -> bool {
    use ValueType as V;
    let unlimited = column.modifier < 0;
    let whole_digits = |most: u8| matches!(capacity, Capacity::Digits { precision, scale: 0 } if precision <= most);
    match (column.base.as_str(), value_type) {
        ("text", _) | ("citext" | "uuid" | "enum", V::Text) => true,
        // A number or a date that is too long for such a column is an error, never a cut.
        ("varchar" | "bpchar", _) => match capacity {
            Capacity::Characters(count) => unlimited || count <= (column.modifier - HEADER) as usize,
            _ => true,
        },
        ("int8", V::SmallInt | V::Integer | V::BigInt) | ("int4", V::SmallInt | V::Integer) | ("int2", V::SmallInt) => {
            true
        }
        ("int8", _) => whole_digits(18),
        ("int4", _) => whole_digits(9),
        ("int2", _) => whole_digits(4),
        ("numeric", V::SmallInt | V::Integer | V::BigInt | V::Numeric(_)) => match capacity {
            Capacity::Digits { precision, scale } if !unlimited => {
                let (room, room_scale) =
                    ((column.modifier - HEADER) >> 16, (((column.modifier - HEADER) & 0x7FF) ^ 1024) - 1024);
                room_scale >= scale.into() && room - room_scale >= i32::from(precision) - i32::from(scale)
            }
            _ => unlimited,
        },
        ("float8", V::Real | V::Double) | ("float4", V::Real) => true,
        ("float8", _) => whole_digits(15),
        ("float4", _) => whole_digits(7),
        ("timestamp" | "timestamptz", V::Timestamp) => match capacity {
            Capacity::Fraction(digits) => unlimited || i32::from(digits.min(6)) <= column.modifier,
            _ => unlimited,
        },
        ("timestamp" | "timestamptz", V::Date) => true,
        (base, _) => base == wire_types(value_type).0.name(),
    }
}

/// Whether the column reads a value's binary form as it is. Binary COPY converts nothing.
pub fn takes_binary(column: &ColumnDefinition, value_type: ValueType) -> bool {
    column.base == wire_types(value_type).0.name()
        || (value_type == ValueType::Text && matches!(column.base.as_str(), "varchar" | "bpchar"))
}
