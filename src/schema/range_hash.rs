//! What the host and the replica must agree on to hash a table's rows alike.
//!
//! A row is hashed as UTF-8 text, with [`HashForm::SEPARATOR`] between its fields. A field is `0` if it is NULL, and
//! otherwise `1` and its [`HashForm`]. The replica gives no hash to a row that has the separator in a value, so equal
//! texts have equal fields. The row's hash is the first 8 bytes of that text's SHA-256, as a signed number.

use std::collections::HashMap;

use super::code_page::CodePage;
use super::encoding::Encoding;
use super::table_map::{Field, TableMap};
use super::value::ValueType;
use crate::error::{Error, Result};

/// How a value is spelled. Numbers are the hex of their bytes in the record, so that Db2 never computes with an
/// invalid one, and only the map says what they mean.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HashForm {
    /// Without the padding of a fixed field.
    Text {
        page: CodePage,
        varying: bool,
    },
    /// In hex.
    Bytes {
        varying: bool,
    },
    Packed {
        digits: u8,
        scale: u8,
    },
    Zoned {
        digits: u8,
        scale: u8,
    },
    Integer {
        width: u8,
    },
    /// `TRUE` or `FALSE`.
    Boolean,
    /// `2024-12-31`
    Date,
    /// `23.59.00`
    Time,
    /// `2024-12-31-23.59.00.000000`
    Timestamp,
    /// As text.
    Member,
    /// As an integer of 8 bytes.
    RecordNumber,
}

/// Divides a table into ranges: the rows of one share the first bytes of a key field, as that is hashed. For a number
/// these are its leading digits. Every row is in exactly one range, and no collation has a say in which.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct KeyPrefix {
    pub field: usize,
    pub bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RangeHash {
    pub rows: u64,
    /// Of the rows' hashes. `None` if a row has none.
    pub sum: Option<i128>,
}

/// By the range's prefix, in upper-case hex.
pub type RangeHashes = HashMap<String, RangeHash>;

impl HashForm {
    /// Unicode's SUB, which Db2 also puts for a character that it cannot convert.
    pub const SEPARATOR: u8 = 0x1A;

    /// What the map cuts from the end of a value.
    pub fn padding(self) -> &'static [&'static str] {
        if let Self::Text { page, varying: false } = self { page.blanks() } else { &[] }
    }
}

impl KeyPrefix {
    pub const LONGEST: usize = 64;
    /// Neither side's hashes are kept for more.
    pub const MOST_RANGES: usize = 50_000;
}

impl RangeHash {
    pub fn matches(&self, other: &Self) -> bool {
        self.sum.is_some() && self == other
    }
}

impl TableMap {
    /// The form of each field. The error names one that has none.
    pub fn hash_forms(&self) -> Result<Vec<HashForm>> {
        let lacking = |field: &Field| Error::usage(format!("the type of {} cannot be hashed exactly", field.name));
        self.fields.iter().map(|field| self.hash_form(field).ok_or_else(|| lacking(field))).collect()
    }

    fn hash_form(&self, field: &Field) -> Option<HashForm> {
        let Some(column) = field.column.map(|index| &self.columns[index]) else {
            return match field.value_type {
                ValueType::Text => Some(HashForm::Member),
                ValueType::BigInt => Some(HashForm::RecordNumber),
                _ => None,
            };
        };
        Some(match column.encoding {
            Encoding::Text(slot, page) => HashForm::Text { page, varying: slot.varying },
            Encoding::Bytes(slot) => HashForm::Bytes { varying: slot.varying },
            Encoding::Packed(size) => HashForm::Packed { digits: size.digits, scale: size.scale },
            Encoding::Zoned(size) => HashForm::Zoned { digits: size.digits, scale: size.scale },
            Encoding::Integer { width, scale: 0 } => HashForm::Integer { width },
            Encoding::Boolean => HashForm::Boolean,
            Encoding::Date(_) => HashForm::Date,
            Encoding::Time(_) => HashForm::Time,
            // A key must not lose its digits past the microsecond unseen.
            Encoding::Timestamp { precision } if precision <= 6 || !column.in_key => HashForm::Timestamp,
            _ => return None,
        })
    }
}
