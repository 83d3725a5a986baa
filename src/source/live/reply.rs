//! Mapepire's replies, and the rows in them.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::{self, Deserializer, Visitor};

use crate::error::{Error, Result};
use crate::name::ObjectName;

#[derive(Deserialize)]
pub(super) struct Reply {
    pub id: String,
    pub success: bool,
    pub error: Option<String>,
    pub sql_state: Option<String>,
    metadata: Option<Metadata>,
    data: Option<Vec<Vec<Cell>>>,
    is_done: Option<bool>,
}

#[derive(Deserialize)]
struct Metadata {
    columns: Vec<Heading>,
}

#[derive(Deserialize)]
pub(super) struct Heading {
    pub name: String,
    /// As the JDBC driver names it, such as `CHAR () FOR BIT DATA`.
    #[serde(rename = "type")]
    pub data_type: Option<String>,
    pub precision: Option<i64>,
}

impl Reply {
    pub fn parse(text: &str) -> Result<Self> {
        serde_json::from_str(text).map_err(garbled)
    }

    pub fn failure(&self) -> Error {
        let text = printable(self.error.as_deref().unwrap_or("no reason given"));
        match self.sql_state.as_deref().map(printable) {
            // Class 42 is a missing object or authority; 38 is what a table function reports, for the same causes.
            Some(state) if state.starts_with("42") || state.starts_with("38") => Error::halted(format!(
                "{text} (SQLSTATE {state}). Check that the object exists and that the user has authority to it"
            )),
            Some(state) => Error::unreachable(format!("{text} (SQLSTATE {state})")),
            None => Error::unreachable(text),
        }
    }

    pub fn headings(&mut self) -> Result<Vec<Heading>> {
        self.metadata.take().map(|metadata| metadata.columns).ok_or_else(|| garbled("a query has no result"))
    }

    /// The rows, and whether they are the last.
    pub fn page(self, columns: &Arc<[String]>, asked: usize) -> Result<(Vec<Row>, bool)> {
        let (Some(data), Some(done)) = (self.data, self.is_done) else {
            return Err(garbled("a page lacks its rows or its end mark"));
        };
        // An empty page that is not the last could repeat for ever.
        if data.len() > asked || (data.is_empty() && !done) {
            return Err(garbled(format!("a page has {} rows, where {asked} were asked for", data.len())));
        }
        if data.iter().any(|cells| cells.len() != columns.len()) {
            return Err(garbled("a row does not have the query's columns"));
        }
        Ok((data.into_iter().map(|cells| Row { columns: columns.clone(), cells }).collect(), done))
    }
}

pub(super) fn garbled(cause: impl fmt::Display) -> Error {
    let cause = printable(&cause.to_string());
    Error::unreachable(format!("the host's reply is not what Mapepire sends: {cause}"))
}

/// The host's words, made fit for a terminal and a log line.
pub(super) fn printable(text: &str) -> String {
    text.chars().take(1000).map(|letter| if letter.is_control() { ' ' } else { letter }).collect()
}

/// A value as text. Fractions and numbers beyond 64 bits are refused, since JSON would round them.
#[derive(Clone, Debug)]
struct Cell(Option<String>);

impl<'de> Deserialize<'de> for Cell {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(CellVisitor).map(Self)
    }
}

struct CellVisitor;

impl Visitor<'_> for CellVisitor {
    type Value = Option<String>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("text, a whole number or null")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Some(text.to_owned()))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Self::Value, E> {
        Ok(Some(number.to_string()))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Self::Value, E> {
        Ok(Some(number.to_string()))
    }
}

/// One row of a query's result.
#[derive(Clone, Debug)]
pub struct Row {
    columns: Arc<[String]>,
    cells: Vec<Cell>,
}

impl Row {
    /// A column's value without trailing blanks; `None` if it is NULL or the query has no such column.
    pub fn get(&self, column: &str) -> Option<&str> {
        self.cell(column).ok().flatten()
    }

    /// The values in the query's order, as they came.
    pub fn values(&self) -> impl Iterator<Item = Option<&str>> {
        self.cells.iter().map(|cell| cell.0.as_deref())
    }

    fn cell(&self, column: &str) -> Result<Option<&str>> {
        let found = self.columns.iter().zip(self.values()).find(|(name, _)| *name == column);
        let (_, value) = found.ok_or_else(|| garbled(format!("the column {column} is missing")))?;
        Ok(value.map(|text| text.trim_end_matches(' ')))
    }

    /// The value of a column that must be there; NULL reads as empty.
    pub(super) fn text(&self, column: &str) -> Result<&str> {
        self.cell(column).map(Option::unwrap_or_default)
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

    pub(super) fn size(&self) -> usize {
        size_of::<Self>() + self.values().map(|value| size_of::<Cell>() + value.map_or(0, str::len)).sum::<usize>()
    }
}
