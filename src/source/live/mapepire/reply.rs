//! Mapepire's replies.

use std::fmt;

use serde::Deserialize;
use serde::de::{self, Deserializer, Visitor};

use crate::error::{Error, Result};
use crate::host_server::{Block, BlockBuilder, Value};
use crate::source::live::failures::{garbled, sql_error};
use crate::source::live::transport::Heading;

#[derive(Deserialize)]
pub struct Reply {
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
    columns: Vec<Column>,
}

#[derive(Deserialize)]
struct Column {
    name: String,
    /// As the JDBC driver names it, such as `CHAR () FOR BIT DATA`.
    #[serde(rename = "type")]
    data_type: Option<String>,
    precision: Option<i64>,
}

impl Reply {
    pub fn parse(text: &str) -> Result<Self> {
        serde_json::from_str(text).map_err(garbled)
    }

    pub fn failure(&self) -> Error {
        sql_error(self.sql_state.as_deref(), self.error.as_deref().unwrap_or("no reason given"))
    }

    pub(super) fn headings(&mut self) -> Result<Vec<Heading>> {
        let heading = |Column { name, data_type, precision }| {
            let is_flat = data_type.is_some_and(|name| name.starts_with("CHAR") || name == "BINARY");
            Heading { name, flat_length: precision.filter(|_| is_flat).and_then(|length| length.try_into().ok()) }
        };
        let metadata = self.metadata.take().ok_or_else(|| garbled("a query has no result"))?;
        Ok(metadata.columns.into_iter().map(heading).collect())
    }

    /// The rows, and whether they are the last.
    pub(super) fn page(self, width: usize, asked: usize) -> Result<(Block, bool)> {
        let (Some(data), Some(done)) = (self.data, self.is_done) else {
            return Err(garbled("a page lacks its rows or its end mark"));
        };
        // An empty page that is not the last could repeat for ever.
        if data.len() > asked || (data.is_empty() && !done) {
            return Err(garbled(format!("a page has {} rows, where {asked} were asked for", data.len())));
        }
        if width == 0 || data.iter().any(|cells| cells.len() != width) {
            return Err(garbled("a row does not have the query's columns"));
        }
        let mut block = BlockBuilder::default();
        data.iter().flatten().for_each(|cell| block.push(cell.0.as_deref().map_or(Value::Null, Value::Text)));
        Ok((block.finish(width).map_err(garbled)?, done))
    }
}

/// A value as text. Fractions and numbers beyond 64 bits are refused, since JSON would round them.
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
