//! Binary COPY converts nothing, so an integer for a column of a wider type is converted here.

use crate::replica::catalog::ColumnDefinition;
use crate::replica::catalog::columns::takes_binary;
use crate::schema::ValueType;
use crate::schema::row::{Cell, cells};

#[derive(Clone, Copy, PartialEq)]
pub enum Widening {
    None,
    Integer,
    BigInt,
    Numeric,
}

impl Widening {
    /// `None` if only a cast on the server gets the value into the column.
    pub fn of(value_type: ValueType, column: &ColumnDefinition) -> Option<Self> {
        use ValueType as V;
        match (value_type, column.base.as_str()) {
            _ if takes_binary(column, value_type) => Some(Self::None),
            (V::SmallInt, "int4") => Some(Self::Integer),
            (V::SmallInt | V::Integer, "int8") => Some(Self::BigInt),
            (V::SmallInt | V::Integer | V::BigInt, "numeric") => Some(Self::Numeric),
            _ => None,
        }
    }
}

/// Appends a row, given each field's widening.
pub fn write_row(row: &[u8], widenings: &[Widening], out: &mut Vec<u8>) {
    for (cell, widening) in cells(row).zip(widenings) {
        match (cell, widening) {
            (Cell::Value(bytes), Widening::Integer) => Cell::Value(&integer(bytes).to_be_bytes()[4..]).write(out),
            (Cell::Value(bytes), Widening::BigInt) => Cell::Value(&integer(bytes).to_be_bytes()).write(out),
            (Cell::Value(bytes), Widening::Numeric) => Cell::Value(numeric(integer(bytes)).as_flattened()).write(out),
            _ => cell.write(out),
        }
    }
}

fn integer(big_endian: &[u8]) -> i64 {
    let sign = big_endian.first().map_or(0, |&first| i64::from(first.cast_signed() >> 7));
    big_endian.iter().fold(sign, |high, &byte| high << 8 | i64::from(byte))
}

/// Count, weight, sign and scale, then five digits in base 10,000. The server drops the zeros at either end.
fn numeric(value: i64) -> [[u8; 2]; 9] {
    let digit = |place| (value.unsigned_abs() / 10_000u64.pow(place) % 10_000) as u16;
    [5, 4, if value < 0 { 0x4000 } else { 0 }, 0, digit(4), digit(3), digit(2), digit(1), digit(0)]
        .map(u16::to_be_bytes)
}
