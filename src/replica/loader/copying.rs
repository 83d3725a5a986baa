//! Streams a copy's rows into a table.

use std::ops::Range;

use bytes::Bytes;
use futures_util::SinkExt;
use tokio_postgres::Client;

use crate::error::{Error, Result};
use crate::replica::connect::COPY_HEADER;
use crate::replica::failure::Failure;
use crate::replica::rows::Binding;
use crate::replica::rows::sets;
use crate::replica::subscription::{Records, Subscription};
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

pub(super) async fn fill(
    subscription: &Subscription,
    binding: &Binding,
    chunks: &mut impl Chunks,
) -> Result<(), Failure> {
    let client = subscription.client();
    loop {
        let (faults, more) = match binding.takes_copy {
            true => copy_some(&client, binding, chunks).await,
            false => insert_some(&client, binding, chunks).await,
        }
        .map_err(refusal)?;
        let mut records = Records::new(&client, subscription.name());
        records.faults(&faults).await?;
        records.finish().await?;
        if !more {
            return Ok(());
        }
    }
}

/// Returns the faults of the rows that it took, and whether more may follow.
async fn copy_some(
    client: &Client,
    binding: &Binding,
    chunks: &mut impl Chunks,
) -> Result<(Vec<Fault>, bool), Failure> {
    let statement = sets::copy_statement(client, binding).await?;
    let mut sink = std::pin::pin!(client.copy_in::<_, Bytes>(statement).await?);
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

async fn insert_some(
    client: &Client,
    binding: &Binding,
    chunks: &mut impl Chunks,
) -> Result<(Vec<Fault>, bool), Failure> {
    let Some(chunk) = chunks.next().await? else { return Ok((Vec::new(), false)) };
    let rows: Vec<_> = chunk.rows.iter().map(|row| &chunk.bytes[row.clone()]).collect();
    sets::insert_rows(client, binding, &rows).await?;
    Ok((chunk.faults, true))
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
