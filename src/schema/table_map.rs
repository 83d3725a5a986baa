//! The map of one table: its record at the source, and its fields in the replica.

use std::fmt;

use super::column::Column;
use super::constraints::{Check, ForeignKey, Index, PromoteWith};
use super::encoding::Encoding;
use super::numeric_date::NumericDate;
use super::row::{Cell, cells};
use super::value::ValueType;
use super::view::View;
use crate::name::{Name, ObjectName, is_unprintable};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableMap {
    pub source: ObjectName,
    pub target: TargetTable,
    pub members: Members,
    pub columns: Vec<Column>,
    pub comment: Option<String>,
    pub indexes: Vec<Index>,
    pub checks: Vec<Check>,
    pub foreign_keys: Vec<ForeignKey>,
    pub views: Vec<View>,
    pub promote_with: PromoteWith,
    pub file: String,
    /// The TOML, by which the replica remembers a layout.
    pub text: String,
    /// The replica's columns: those not skipped, then `_member` and `_rrn` where they are needed.
    pub fields: Vec<Field>,
    /// What identifies a row, as positions in `fields`: `_member` if any, then the key or `_rrn`.
    pub key: Vec<usize>,
    /// Whether the record ends in skipped columns of unknown width.
    pub(super) open_ended: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct TargetTable {
    pub schema: String,
    pub table: String,
}

impl fmt::Display for TargetTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}.{}", self.schema, self.table))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Members {
    /// The member named like the file, and no other is expected.
    Own,
    All,
    /// This one, and the others are skipped.
    One(Name),
}

impl Members {
    pub(super) const FIELD: &str = "_member";
}

/// A column of the replica's table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    pub value_type: ValueType,
    /// Its position in the map's columns; `None` for `_member`, `_rrn` and a data area's `_bytes`.
    pub column: Option<usize>,
    pub comment: Option<String>,
    /// Whether it gets a generator when the replica is promoted.
    pub identity: bool,
    /// The number that the source's catalog said it would give next.
    pub next_value: Option<i128>,
    /// The value of rows older than the column, as PostgreSQL reads it.
    pub default: Option<String>,
    /// Those rows have NULL. With neither this nor a `default`, their value is not known.
    pub default_null: bool,
    /// A new row gets the current date, time or timestamp.
    pub default_current: bool,
    /// Only new rows get the `default`. What older ones have is not known.
    pub new_rows_only: bool,
    /// The form of the date that the number holds.
    pub date: Option<NumericDate>,
}

impl Field {
    /// The `default`, if rows older than the column have it.
    pub fn default_of_older_rows(&self) -> Option<&str> {
        self.default.as_deref().filter(|_| !self.new_rows_only)
    }

    /// The column that shows its `date`.
    pub fn date_name(&self) -> String {
        format!("{}_date", self.name)
    }
}

impl TableMap {
    /// What an outfile's record of 32,766 bytes has for an image and its null indicators, after the header of `*TYPE5`
    /// and two lengths.
    pub const OUTFILE_ROOM: usize = 32_766 - 555 - 4;
    pub const MOST_INDICATORS: usize = 8000;

    pub(super) fn key_fields(&self) -> impl Iterator<Item = &Field> {
        self.key.iter().map(|&position| &self.fields[position])
    }

    pub fn by_rrn(&self) -> bool {
        self.key_fields().all(|field| field.column.is_none())
    }

    /// `None` for a field of jrnsync's own.
    pub fn column_of(&self, field: &Field) -> Option<&Column> {
        field.column.map(|column| &self.columns[column])
    }

    /// The place of `_member` in `fields`.
    pub fn member_field(&self) -> Option<usize> {
        self.key.first().copied().filter(|_| self.members == Members::All)
    }

    /// The member that a row is in. An error is why no member can have the name that the row gives.
    pub fn member_of(&self, row: &[u8]) -> Result<Name, String> {
        match (self.members, self.member_field().and_then(|field| cells(row).nth(field))) {
            (Members::Own, _) => Ok(self.source.name),
            (Members::One(member), _) => Ok(member),
            (Members::All, Some(Cell::Value(text))) => {
                let text = String::from_utf8_lossy(text);
                let member = Name::typed(&text)?;
                let is_exact = member.to_string() == text && !text.contains(is_unprintable);
                is_exact.then_some(member).ok_or_else(|| format!("{text:?} is not a system name, such as {member}"))
            }
            (Members::All, _) => Err("it is NULL".to_owned()),
        }
    }

    /// The record's length.
    pub fn width(&self) -> usize {
        self.columns.last().map_or(0, |column| column.place.end)
    }

    /// The bytes up to the end of the last column that is replicated.
    pub fn needed_width(&self) -> usize {
        self.columns.iter().rfind(|column| !column.skip).map_or(0, |column| column.place.end)
    }

    /// The null indicators up to the last that matters.
    pub fn needed_indicators(&self) -> usize {
        self.columns.iter().rposition(|column| column.nullable && !column.skip).map_or(0, |last| last + 1)
    }

    /// Whether an image of this length can be a record of the table. One that is `padded` to its slot may be longer.
    pub fn fits(&self, length: usize, padded: bool) -> bool {
        let width = self.width();
        if length < width {
            // An extract cuts a record that it has no room for, which does no harm if only skipped columns are lost.
            let room = Self::OUTFILE_ROOM - self.columns.len().clamp(50, Self::MOST_INDICATORS);
            width > room && length >= self.needed_width().max(Self::OUTFILE_ROOM - Self::MOST_INDICATORS)
        } else {
            length == width || padded || self.open_ended
        }
    }

    /// Whether both maps make the same rows of the same records.
    pub fn same_layout(&self, other: &Self) -> bool {
        self.columns.len() == other.columns.len() && self.starts_with(other)
    }

    /// Whether both maps read the same values from a record, whatever they call them and identify its row by.
    pub fn same_record(&self, other: &Self) -> bool {
        self.columns.len() == other.columns.len() && self.starts_with_columns(other)
    }

    /// Whether both maps find values of the same types in the same places, replicated or not.
    pub fn same_bytes(&self, other: &Self) -> bool {
        let bytes = |column: &Column| (column.place.clone(), column.encoding);
        self.columns.iter().map(bytes).eq(other.columns.iter().map(bytes))
    }

    /// Whether this map is the older one with columns added at the end.
    pub fn extends(&self, older: &Self) -> bool {
        self.columns.len() > older.columns.len() && self.starts_with(older)
    }

    /// Whether this map is the older one with records of another length, or only with more digits in the same bytes.
    /// The images then show which of the two they follow.
    pub fn resizes(&self, older: &Self) -> bool {
        let retyped = self.columns.iter().zip(&older.columns).filter(|(new, old)| new.encoding != old.encoding);
        let mut gains = retyped.map(|(new, old)| {
            matches!((new.encoding, old.encoding), (Encoding::Packed(new), Encoding::Packed(old))
                if new.scale == old.scale && new.digits > old.digits)
        });
        self.width() != older.width() || self.extends(older) || (gains.next() == Some(true) && gains.all(|gain| gain))
    }

    fn starts_with_columns(&self, older: &Self) -> bool {
        self.columns.iter().zip(&older.columns).all(|(new, old)| {
            new.name.eq_ignore_ascii_case(&old.name) && new.skip == old.skip && new.encoding == old.encoding
        })
    }

    fn starts_with(&self, older: &Self) -> bool {
        let same_field = |(new, old): (&Field, &Field)| old.column.is_none() || new.name == old.name;
        self.target == older.target
            && self.members == older.members
            && self.key_fields().map(|field| field.column).eq(older.key_fields().map(|field| field.column))
            && self.starts_with_columns(older)
            && self.fields.iter().zip(&older.fields).all(same_field)
    }
}
