//! Streams a copy's rows into a table.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::SinkExt;

use super::applier::Applier;
use super::failure::Failure;
use super::records::Records;
use super::sets::{self, COPY_HEADER};
use super::sql::table_name;
use super::tables::Binding;
use crate::error::{Error, Result};
use crate::schema::TableMap;
use crate::transformer::Fault;

/// No statement can run amid a COPY, so one ends whenever this many faults wait to be stored.
const FAULTS_AT_ONCE: usize = 20_000;

/// Some rows of a copy, as binary COPY takes them.
#[derive(Default)]
pub struct Chunk {
    bytes: Vec<u8>,
    rows: Vec<Range<usize>>,
    pub faults: Vec<Fault>,
}

pub trait Chunks {
    /// `None` once all rows are given.
    async fn next(&mut self) -> Result<Option<Chunk>>;
}

impl Chunk {
    const BYTES: usize = 256 << 10;

    pub fn push(&mut self, fields: usize, row: &[u8]) {
        self.bytes.extend_from_slice(&(fields as u16).to_be_bytes());
        self.rows.push(self.bytes.len()..self.bytes.len() + row.len());
        self.bytes.extend_from_slice(row);
    }

    pub fn rows(&self) -> usize {
        self.rows.len()
    }

    pub fn is_full(&self) -> bool {
        self.bytes.len() >= Self::BYTES || self.faults.len() >= FAULTS_AT_ONCE
    }
}

impl Applier {
    /// Whether the table's rows can simply be deleted and copied in: nothing in the database reacts to that, and its
    /// own index finds a duplicate key.
    pub async fn can_refill(&self, map: &Arc<TableMap>) -> Result<bool, Failure> {
        let stored = self.stored_map(map)?;
        // A table of jrnsync's own making gets the new map's key once it is empty.
        let keyed = if self.state(map.source).created && stored.target == map.target { &stored } else { map };
        Ok(self
            .definition(map)
            .await?
            .is_none_or(|definition| definition.guards_key(keyed) && !definition.is_ordered(keyed)))
    }

    /// Replaces the table's rows in the open transaction, and makes it follow `map`.
    pub async fn refill(&mut self, map: &Arc<TableMap>, chunks: &mut impl Chunks) -> Result<(), Failure> {
        if self.definition(map).await?.is_some() {
            // After TRUNCATE, a reader's older snapshot would see an empty table.
            let delete = format!("DELETE FROM {}", table_name(&map.target));
            self.client.batch_execute(&delete).await?;
        }
        self.adopt(map).await?;
        self.fill(self.bindings.get(&map.source).ok_or(Failure::Fenced)?, chunks).await
    }

    pub(super) async fn fill(&self, binding: &Binding, chunks: &mut impl Chunks) -> Result<(), Failure> {
        loop {
            let (faults, more) = match binding.takes_copy {
                true => self.copy_some(binding, chunks).await,
                false => self.insert_some(binding, chunks).await,
            }
            .map_err(refusal)?;
            let mut records = Records::new(&self.client, &self.subscription);
            records.faults(&faults).await?;
            records.pipe.finish().await?;
            if !more {
                return Ok(());
            }
        }
    }

    /// Returns the faults of the rows that it took, and whether more may follow.
    async fn copy_some(&self, binding: &Binding, chunks: &mut impl Chunks) -> Result<(Vec<Fault>, bool), Failure> {
        let statement = sets::copy_statement(&self.client, binding).await?;
        let mut sink = std::pin::pin!(self.client.copy_in::<_, Bytes>(statement).await?);
        sink.feed(Bytes::from_static(COPY_HEADER)).await?;
        let mut faults = Vec::new();
        let more = loop {
            match chunks.next().await {
                Ok(Some(chunk)) => {
                    sink.send(chunk.bytes.into()).await?;
                    faults.extend(chunk.faults);
                    if faults.len() >= FAULTS_AT_ONCE {
                        break Ok(true);
                    }
                }
                ended => break ended.map(|_| false),
            }
        };
        // A COPY ends in good order also when the input fails, which leaves the connection fit to roll back.
        sink.feed(Bytes::from_static(&[0xFF; 2])).await?;
        sink.finish().await?;
        Ok((faults, more?))
    }

    async fn insert_some(&self, binding: &Binding, chunks: &mut impl Chunks) -> Result<(Vec<Fault>, bool), Failure> {
        let Some(chunk) = chunks.next().await? else { return Ok((Vec::new(), false)) };
        let rows: Vec<_> = chunk.rows.iter().map(|row| &chunk.bytes[row.clone()]).collect();
        sets::insert_rows(&self.client, binding, &rows).await?;
        Ok((chunk.faults, true))
    }
}

/// A row of a copy that the replica will not take is the copy's fault.
pub(super) fn refusal(failure: Failure) -> Failure {
    match failure {
        Failure::Rejected(rejection) => {
            let way_out = match rejection.is_duplicate {
                true => {
                    "The map's `key` must be unique. If it is, a row moved while it was copied: copy the table again"
                }
                false => "Correct the copy, or the replica's table",
            };
            let what = if rejection.is_duplicate { "the copy has a duplicate key" } else { "a row is rejected" };
            Error::refused(format!("{what}: {}. {way_out}", rejection.cause)).into()
        }
        other => other,
    }
}
