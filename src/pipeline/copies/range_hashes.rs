//! Stages a copy of a live table, and transfers only the ranges of keys whose hashes differ from the replica's.
//!
//! A range with the same hash on both sides has the rows that the host read for it, after the mark. So the result is a
//! copy like any other, whatever changes meanwhile, and nothing that follows needs to know of hashes.

use std::sync::Arc;

use super::rows::Rows;
use crate::error::Error;
use crate::replica::{Chunk, Chunks, Failure, Loader, StagedRanges, Subscription};
use crate::schema::{RangeHashes, TableMap};
use crate::source::live::RangeQuery;

/// Fewer rows come in about the time of the extra queries.
const LEAST_ROWS: u64 = 1000;

pub(super) enum Staging {
    /// With the number of rows that were not transferred.
    Done(Box<Loader>, u64),
    /// Hashes are of no use, and no row has been read.
    Untried,
    /// The rows have to be opened anew.
    BrokenOff,
}

pub(super) async fn stage(
    subscription: &Subscription,
    map: &Arc<TableMap>,
    rows: &mut Rows<'_>,
) -> Result<Staging, Failure> {
    let mut otherwise = Staging::Untried;
    let attempt = async {
        let Some(source) = rows.live_table() else { return Ok(None) };
        if !StagedRanges::has_rows(subscription, map, LEAST_ROWS).await? {
            return Ok(None);
        }
        let forms = map.hash_forms()?;
        let query = RangeQuery::new(source, &forms).await?;
        let mut staged = StagedRanges::new(subscription, map, forms).await?;
        let (query, prefix) = (query.expecting(staged.rows), staged.choose_prefix().await?);
        let on_host = query.hashes(source, prefix).await?;
        let on_replica = staged.hashes(prefix).await?;
        let wanted = unmatched(&on_host, &on_replica);
        if is_most(&wanted, &on_host) {
            return Err(Error::usage("most of its ranges differ").into());
        }
        staged.delete(prefix, &unmatched(&on_replica, &on_host)).await?;
        let kept = staged.rows;
        if wanted.is_empty() {
            // A rule may have come since the copy was opened.
            source.check_access_control().await?;
            return Ok(Some((staged.complete(subscription, &mut NoRows).await?, kept)));
        }
        otherwise = Staging::BrokenOff;
        query.restrict(source, prefix, &wanted)?;
        Ok(Some((staged.complete(subscription, rows).await?, kept)))
    };
    match attempt.await {
        Ok(Some((copy, kept))) => Ok(Staging::Done(copy.into(), kept)),
        Ok(None) => Ok(Staging::Untried),
        // If the cause is more than an obstacle to hashes, the whole copy meets it too.
        Err(Failure::Error(cause)) => {
            tracing::info!("{}: every row is read, since hashes do not help: {cause}", map.source);
            Ok(otherwise)
        }
        Err(failure) => Err(failure),
    }
}

/// The ranges of one side that the other lacks, or has otherwise.
fn unmatched<'a>(these: &'a RangeHashes, others: &RangeHashes) -> Vec<&'a str> {
    let differing = these.iter().filter(|(range, hash)| !others.get(*range).is_some_and(|other| hash.matches(other)));
    let mut ranges: Vec<_> = differing.map(|(range, _)| range.as_str()).collect();
    ranges.sort_unstable();
    ranges
}

fn is_most(ranges: &[&str], all: &RangeHashes) -> bool {
    let rows: u128 = ranges.iter().filter_map(|range| all.get(*range)).map(|hash| u128::from(hash.rows)).sum();
    ranges.len() > RangeQuery::MOST_FETCHED || 2 * rows >= all.values().map(|hash| u128::from(hash.rows)).sum()
}

struct NoRows;

impl Chunks for NoRows {
    async fn next(&mut self) -> Result<Option<Chunk>, Error> {
        Ok(None)
    }
}
