//! What operators ask of a subscription. Reads only, so a standby can answer too.

use std::collections::BTreeMap;

use tokio_postgres::Client;
use tokio_postgres::types::Type;

use super::{CopyProgress, FeedBacklog, Holders, Stored, Subscription};
use crate::error::Error;
use crate::name::ObjectName;
use crate::replica::catalog;
use crate::replica::failure::Failure;
use crate::replica::subscription::format;
use crate::verdict::{Doubt, Event, TableVerdict, Verdict, WriterState};

#[derive(Default)]
pub struct Status {
    pub stored: Stored,
    pub verdict: Verdict,
    /// Changes that were skipped for want of a map.
    pub unmapped: BTreeMap<ObjectName, u64>,
    /// The rows of `jrnsync.faults`, by kind.
    pub faults: BTreeMap<String, u64>,
    /// Whether a `sync` or a `catch-up` holds the subscription.
    pub has_writer: bool,
    pub feed: FeedBacklog,
    pub copies: CopyProgress,
}

const COUNTS: &str = "
SELECT (SELECT coalesce(jsonb_object_agg(source_table, changes), '{}') FROM jrnsync.unmapped WHERE subscription = $1),
       (SELECT coalesce(jsonb_object_agg(kind, count), '{}')
        FROM (SELECT kind, count(*) FROM jrnsync.faults WHERE subscription = $1 GROUP BY kind) kinds),
       ARRAY(SELECT name FROM jrnsync.subscriptions ORDER BY name)";

impl Status {
    /// A database that jrnsync has not written yet has an empty status. In any other, the subscription must exist.
    pub async fn read(client: &Client, subscription: &str) -> Result<Self, Failure> {
        if !format::exists(client).await? {
            return Ok(Self::default());
        }
        let holders = Holders::read(client, subscription).await?;
        let row = client.query_typed_one(COUNTS, &[(&subscription, Type::TEXT)]).await?;
        let names: Vec<String> = row.try_get(2)?;
        let stored = match Stored::read(client, subscription, None).await? {
            Some(stored) => stored,
            None if names.is_empty() => Stored::default(),
            None => {
                let cause = format!("it has no subscription {subscription:?}. Give --subscription one of {names:?}");
                return Err(Failure::Replica(Error::usage(cause)));
            }
        };
        let (unmapped, faults) = (serde_json::from_value(row.try_get(0)?)?, serde_json::from_value(row.try_get(1)?)?);
        let verdict = verdict(client, &stored, &holders).await?;
        let feed = FeedBacklog::read(client, subscription).await?;
        let copies = CopyProgress::read(client, subscription, &stored).await?;
        Ok(Self { stored, verdict, feed, copies, unmapped, faults, has_writer: holders.writer })
    }
}

/// The subscription as its connection sees it, and the verdict that others would get once that connection has ended.
pub async fn read_verdict(subscription: &Subscription) -> Result<Status, Failure> {
    // Asked first, so that a writer that ends in between has left its last position.
    let holders = Holders::read(&subscription.client, &subscription.name).await?;
    let stored = subscription.read().await?;
    let verdict = verdict(&subscription.client, &stored, &holders).await?;
    let feed = FeedBacklog::read(&subscription.client, &subscription.name).await?;
    let copies = CopyProgress::read(&subscription.client, &subscription.name, &stored).await?;
    Ok(Status { stored, verdict, feed, copies, has_writer: holders.writer, ..Status::default() })
}

/// Gathers the facts of a verdict. A table that is no longer the same is doubted here at once, and in its stored state
/// by the next writer.
async fn verdict(client: &Client, stored: &Stored, holders: &Holders) -> Result<Verdict, Failure> {
    let owned: Vec<_> = stored.tables.values().filter_map(|table| table.replica_table.as_ref()).collect();
    let mut found = catalog::examine(client, &owned).await?.into_iter();
    let tables = stored.tables.iter().map(|(&name, table)| {
        let doubt = match &table.replica_table {
            Some(own) => found.next().and_then(|found| found.doubt(&own.name, &table.state)),
            None => Some(Doubt::NotLoaded),
        };
        let mut state = table.state.clone();
        let doubt = doubt.or(stored.backlog.doubt(stored.last_entry));
        doubt.into_iter().for_each(|doubt| state.apply(&Event::Doubt(doubt)));
        match state.verdict() {
            // No load can end that.
            TableVerdict::Unproven(Doubt::NotLoaded) if stored.feeds_only() => {
                (name, TableVerdict::Unproven(Doubt::FeedOnly))
            }
            verdict => (name, verdict),
        }
    });
    let writer = match holders {
        _ if stored.promoted_at.is_some() => WriterState::Stopped,
        Holders { lease: true, .. } => WriterState::CaughtUp,
        Holders { writer: true, .. } | Holders { sync: true, .. } => WriterState::Behind,
        _ if stored.halts.is_some() => WriterState::Lost,
        _ => WriterState::Stopped,
    };
    Ok(Verdict {
        last_entry: stored.last_entry,
        tables: tables.collect(),
        unlisted: stored.library.iter().flat_map(|library| library.unlisted()).collect(),
        backlog: stored.backlog.clone(),
        halts: stored.halts.clone().unwrap_or_default(),
        writer,
    })
}
