//! One row of a query's result.

use std::borrow::Cow;
use std::cell::Cell;
use std::str::FromStr;
use std::sync::Arc;

use super::failures::garbled;
use crate::error::Result;
use crate::host_server::{Block, Value};
use crate::name::ObjectName;

/// Rows that came together.
#[derive(Debug)]
pub(super) struct Page {
    pub columns: Arc<[String]>,
    pub block: Block,
}

#[derive(Clone, Debug)]
pub struct Row {
    pub(super) page: Arc<Page>,
    pub(super) place: usize,
    /// Columns are mostly read in their order, so a search begins at the one before.
    pub(super) last_column: Cell<usize>,
}

pub(super) fn text(value: Value<'_>) -> Result<Option<&str>> {
    match value {
        Value::Null => Ok(None),
        Value::Text(text) => Ok(Some(text.trim_end_matches(' '))),
        Value::Bytes(_) => Err(garbled("bytes came in place of text")),
    }
}

/// Whether they came as they are or in hex.
pub(super) fn bytes(value: Value<'_>) -> Result<Option<Cow<'_, [u8]>>> {
    match value {
        Value::Null => Ok(None),
        Value::Text(digits) => Ok(Some(hex::decode(digits.trim_end_matches(' ')).map_err(garbled)?.into())),
        Value::Bytes(bytes) => Ok(Some(bytes.into())),
    }
}

impl Row {
    /// A column's value without trailing blanks; `None` if it is NULL or the query has no such column.
    pub fn get(&self, column: &str) -> Option<&str> {
        self.value(column).and_then(text).ok().flatten()
    }

    /// In the query's order.
    pub(super) fn values(&self) -> impl Iterator<Item = Value<'_>> {
        self.page.block.row(self.place)
    }

    pub(super) fn value(&self, column: &str) -> Result<Value<'_>> {
        let (columns, start) = (&self.page.columns, self.last_column.get());
        let place = (start..columns.len()).chain(0..start).find(|&place| columns[place] == column);
        self.last_column.set(place.ok_or_else(|| garbled(format!("the column {column} is missing")))?);
        Ok(self.page.block.value(self.place, self.last_column.get()))
    }

    /// The value of a column that must be there; NULL reads as empty.
    pub(super) fn text(&self, column: &str) -> Result<&str> {
        self.value(column).and_then(text).map(Option::unwrap_or_default)
    }

    pub(super) fn optional<T: FromStr>(&self, column: &str) -> Result<Option<T>> {
        match self.text(column)? {
            "" => Ok(None),
            text => text.parse().map(Some).map_err(|_| garbled(format!("{column} is {text:?}"))),
        }
    }

    pub(super) fn required<T: FromStr>(&self, column: &str) -> Result<T> {
        self.optional(column)?.ok_or_else(|| garbled(format!("{column} is empty")))
    }

    pub(super) fn object(&self, library: &str, name: &str) -> Result<Option<ObjectName>> {
        Ok(self.optional(library)?.zip(self.optional(name)?).map(|(library, name)| ObjectName::new(library, name)))
    }

    /// A switch, which IBM's services spell in several ways.
    pub(super) fn switch(&self, column: &str) -> Result<Option<bool>> {
        match self.text(column)?.trim_start_matches('*') {
            "" => Ok(None),
            "0" | "NO" => Ok(Some(false)),
            "1" | "YES" => Ok(Some(true)),
            other => Err(garbled(format!("{column} is {other:?}"))),
        }
    }
}
