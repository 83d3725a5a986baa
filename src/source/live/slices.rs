//! A long binary value, read as rows of slices.
//!
//! A BLOB is never selected as it is: some Mapepire servers send it whole, however large, and others send only a URL.
//! A cast to VARBINARY cuts it at 32,740 bytes in silence.

use super::failures::garbled;
use super::host::Host;
use super::row::{self, Row};
use super::transport::Binary;
use crate::error::Result;
use crate::host_server::Value;

/// `HEX` takes at most 16,336 bytes and a result row about 32,000, so data comes in slices. One that is not full is the
/// last.
pub const SLICE: usize = 8000;

/// The slice of `value` that starts at a byte, counted from 1.
pub fn select(binary: Binary, value: &str, start: impl std::fmt::Display) -> String {
    binary.select(format!("CAST(SUBSTRING({value}, {start}, {SLICE}) AS VARBINARY({SLICE}))"))
}

pub fn decode(value: Value) -> Result<Option<Vec<u8>>> {
    match row::bytes(value)? {
        Some(bytes) if bytes.len() > SLICE => Err(garbled(format!("a slice has {} bytes", bytes.len()))),
        bytes => Ok(bytes.map(Into::into)),
    }
}

/// A BLOB of the one row that a condition finds.
pub struct LongValue<'a> {
    pub host: &'a Host,
    /// Statements that must run first, in the same job.
    pub setup: &'a [String],
    pub value: &'a str,
    pub table: &'a str,
    pub condition: &'a str,
}

pub enum Length {
    NoRow,
    Null,
    Bytes(usize),
}

impl LongValue<'_> {
    pub async fn length(&self) -> Result<Length> {
        let Self { host, setup, value, table, condition } = self;
        let sql = format!("SELECT VARCHAR(LENGTH({value})) AS DATA_LENGTH FROM {table} WHERE {condition}");
        let (mut cursor, mut length) = (host.cursor(setup, &sql, SLICE).await?, Length::NoRow);
        while let Some(row) = cursor.next().await? {
            length = row.optional("DATA_LENGTH")?.map_or(Length::Null, Length::Bytes);
        }
        Ok(length)
    }

    /// The value, with one query. `None` unless every slice came, and the value has just this length.
    pub async fn read(&self, length: usize) -> Result<Option<Vec<u8>>> {
        let Self { host, setup, value, table, condition } = self;
        // The last slice is never full, so a value that has grown shows in it.
        let count = length / SLICE + 1;
        let sql = format!(
            "WITH SLICES (SLICE_START) AS (SELECT 1 FROM SYSIBM.SYSDUMMY1 UNION ALL SELECT SLICE_START + {SLICE} FROM \
             SLICES WHERE SLICE_START < {}) SELECT VARCHAR(SLICE_START) AS SLICE_START, {} AS DATA_SLICE FROM {table}, \
             SLICES WHERE {condition}",
            (count - 1) * SLICE + 1,
            select(host.binary(), value, "SLICE_START"),
        );
        let mut cursor = host.cursor(setup, &sql, 4 * SLICE).await?;
        let (mut bytes, mut seen) = (vec![0; length], vec![false; count]);
        while let Some(row) = cursor.next().await? {
            let (index, slice) = (index(&row, count)?, decode(row.value("DATA_SLICE")?)?);
            let room = &mut bytes[index * SLICE..length.min((index + 1) * SLICE)];
            match slice {
                Some(slice) if slice.len() == room.len() && !seen[index] => room.copy_from_slice(&slice),
                _ => return cursor.close().await.map(|()| None),
            }
            seen[index] = true;
        }
        Ok((!seen.contains(&false)).then_some(bytes))
    }
}

/// Slices come in any order.
fn index(row: &Row, count: usize) -> Result<usize> {
    match row.required::<usize>("SLICE_START")? {
        start if start % SLICE == 1 && start / SLICE < count => Ok(start / SLICE),
        start => Err(garbled(format!("no slice was asked for at {start}"))),
    }
}
