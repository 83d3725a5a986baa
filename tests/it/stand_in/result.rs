//! What a query gives, before a protocol encodes it.

use super::datum::Datum;
use super::select::{Failure, cast_type};
use super::tables;

/// A longer string can only be a LOB.
const MAX_VARYING_BYTES: usize = 32_740;

#[derive(Default)]
pub struct ResultSet {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Datum>>,
}

pub struct Column {
    /// The expression, unless the query names it.
    pub name: String,
    pub kind: Kind,
}

#[derive(Clone)]
pub enum Kind {
    /// Its length is in bytes, or in units of UTF-16 if it is `wide`: some value is outside CCSID 37.
    Text {
        length: usize,
        wide: bool,
        lob: bool,
    },
    Binary {
        length: usize,
        lob: bool,
    },
    Integer,
    Decimal {
        precision: usize,
        scale: usize,
    },
    Timestamp,
    /// A file's own column, in a result without rows.
    Stored(tables::Column),
}

impl ResultSet {
    /// Views declare no types, so a column's type comes from its expression and its values.
    pub fn new(list: Vec<(&str, &str)>, rows: Vec<Vec<Datum>>) -> Result<Self, Failure> {
        let misfit = || Failure::sql("42825", "Operands of UNION not compatible.");
        if rows.iter().any(|row| row.len() != list.len()) {
            return Err(Failure::sql("42826", "Number of columns not consistent."));
        }
        let column = |(index, (expression, name)): (usize, (&str, &str))| {
            let mut kinds = declared(expression).into_iter().chain(rows.iter().filter_map(|row| Kind::of(&row[index])));
            let first = kinds.next().unwrap_or(Kind::Text { length: 1, wide: false, lob: false });
            Ok(Column { name: name.to_owned(), kind: kinds.try_fold(first, Kind::join).ok_or_else(misfit)?.settled() })
        };
        Ok(Self { columns: list.into_iter().enumerate().map(column).collect::<Result<_, _>>()?, rows })
    }
}

fn declared(expression: &str) -> Option<Kind> {
    let function = expression.split(['(', '\'']).next().filter(|function| function.len() < expression.len())?;
    match cast_type(expression).unwrap_or((function, 1)) {
        ("VARBINARY" | "BX", length) => Some(Kind::Binary { length, lob: false }),
        ("BLOB", length) => Some(Kind::Binary { length, lob: true }),
        ("CLOB", length) => Some(Kind::Text { length, wide: false, lob: true }),
        _ => None,
    }
}

impl Kind {
    fn of(datum: &Datum) -> Option<Self> {
        Some(match datum {
            Datum::Null | Datum::Unmappable => return None,
            Datum::Text(text) if text.is_ascii() => Self::Text { length: text.len(), wide: false, lob: false },
            Datum::Text(text) => {
                // CCSID 37 holds exactly the characters of Latin-1.
                Self::Text { length: text.encode_utf16().count(), wide: text.chars().any(|c| c > 'ÿ'), lob: false }
            }
            Datum::Clob(bytes) => Self::Text { length: bytes.len(), wide: false, lob: true },
            Datum::Blob(bytes) | Datum::Xml(bytes) => Self::Binary { length: bytes.len(), lob: true },
            Datum::Bytes(bytes) | Datum::Graphic(bytes) | Datum::RowId(bytes) => {
                Self::Binary { length: bytes.len(), lob: false }
            }
            Datum::Integer(_) => Self::Integer,
            &Datum::Decimal { precision, scale, .. } => Self::Decimal { precision, scale },
            Datum::Timestamp(_) => Self::Timestamp,
        })
    }

    fn join(self, other: Self) -> Option<Self> {
        Some(match (self, other) {
            (Self::Text { length, wide, lob }, Self::Text { length: other, wide: is_wide, lob: is_lob }) => {
                Self::Text { length: length.max(other), wide: wide || is_wide, lob: lob || is_lob }
            }
            (Self::Binary { length, lob }, Self::Binary { length: other, lob: is_lob }) => {
                Self::Binary { length: length.max(other), lob: lob || is_lob }
            }
            (Self::Decimal { precision, scale }, Self::Decimal { precision: other, scale: same }) if scale == same => {
                Self::Decimal { precision: precision.max(other), scale }
            }
            (kind @ Self::Integer, Self::Integer) | (kind @ Self::Timestamp, Self::Timestamp) => kind,
            _ => return None,
        })
    }

    fn settled(self) -> Self {
        match self {
            Self::Text { length, wide, lob } => {
                let bytes = if wide { 2 * length } else { length };
                Self::Text { length: length.max(1), wide, lob: lob || bytes > MAX_VARYING_BYTES }
            }
            Self::Binary { length, lob } => {
                Self::Binary { length: length.max(1), lob: lob || length > MAX_VARYING_BYTES }
            }
            other => other,
        }
    }
}
