//! Reads a subscription's stored state.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};
use tokio_postgres::Client;
use tokio_postgres::types::{ToSql, Type};

use super::failure::Failure;
use crate::error::Result;
use crate::journal::Position;
use crate::name::ObjectName;
use crate::reader::{AppliedRange, History, LastEntry, OpenCycle, ReaderState};
use crate::schema::TableMap;
use crate::transformer::{FeedSettings, TableState};

/// All that the replica remembers of a subscription, but for the entries of its open cycles.
#[derive(Default, Deserialize)]
pub struct Stored {
    pub(super) version: i64,
    #[serde(rename = "head")]
    pub last_entry: Option<LastEntry>,
    has_cycle_starts: bool,
    #[serde(rename = "loose")]
    pub reader_state: Option<ReaderState>,
    pub backlog: Option<Backlog>,
    pub applied_at: Option<jiff::Timestamp>,
    pub promoted_at: Option<jiff::Timestamp>,
    pub feed: Option<FeedSettings>,
    pub(super) ranges: Vec<AppliedRange>,
    /// Oldest first.
    pub open_cycles: Vec<OpenCycle>,
    pub tables: BTreeMap<ObjectName, StoredTable>,
}

#[derive(Clone, Default, Deserialize)]
pub struct StoredTable {
    /// The text of its map, once it has had one.
    pub map: Option<String>,
    pub state: TableState,
}

/// Entries that a writer has seen and not applied, which a promotion would lose.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Backlog {
    pub entries: u64,
    pub reason: String,
    /// The first of them, if `catch-up` left them.
    pub first: Option<Position>,
    /// It is over once the position gets here, also if its writer dies before it can say so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub through: Option<Position>,
}

/// One statement, and so one snapshot.
const STORED: &str = "
SELECT (to_jsonb(s) || jsonb_build_object(
  'ranges', ARRAY(SELECT stretch FROM jrnsync.stretches WHERE subscription = s.name AND $2 IS NULL),
  'open_cycles', ARRAY(SELECT start FROM jrnsync.open_cycles WHERE subscription = s.name),
  'tables', (SELECT coalesce(jsonb_object_agg(source_table, jsonb_build_object('map', map, 'state', state)), '{}')
             FROM jrnsync.tables WHERE subscription = s.name AND ($2 IS NULL OR source_table = $2))))::text
FROM jrnsync.subscriptions s WHERE name = $1";

impl Stored {
    pub(super) async fn read(client: &Client, subscription: &str) -> Result<Option<Self>, Failure> {
        Self::read_of(client, subscription, None).await
    }

    /// With a table, leaves out the other tables and the stretches.
    pub(super) async fn read_of(
        client: &Client,
        subscription: &str,
        table: Option<ObjectName>,
    ) -> Result<Option<Self>, Failure> {
        let table = table.map(String::from);
        let row = client.query_typed_opt(STORED, &[(&subscription, Type::TEXT), (&table, Type::TEXT)]).await?;
        let Some(row) = row else { return Ok(None) };
        let mut stored: Self = serde_json::from_str(row.try_get(0)?)?;
        stored.ranges.sort_by_key(AppliedRange::place);
        stored.open_cycles.sort_by_key(|cycle| cycle.position);
        let position = stored.last_entry.map(|last_entry| last_entry.position);
        stored.backlog.take_if(|backlog| backlog.through.is_some_and(|through| Some(through) <= position));
        Ok(Some(stored))
    }

    /// The map that the replica remembers for a table; `map` itself if that is the one, or if there is none.
    pub fn map_of(&self, map: &Arc<TableMap>) -> Result<Arc<TableMap>> {
        stored_map(&self.tables, map)
    }

    pub fn history(&self) -> History {
        History { last_entry: self.last_entry, ranges: self.ranges.clone(), has_cycle_starts: self.has_cycle_starts }
    }
}

pub(super) fn stored_map(tables: &BTreeMap<ObjectName, StoredTable>, map: &Arc<TableMap>) -> Result<Arc<TableMap>> {
    match tables.get(&map.source).and_then(|table| table.map.as_ref()) {
        Some(text) if *text != map.text => {
            TableMap::parse(text, &format!("the replica's earlier version of {}", map.file)).map(Arc::new)
        }
        _ => Ok(map.clone()),
    }
}

/// Streams the chunks of every open cycle, each cycle's in order.
pub(super) async fn read_open_entries(
    client: &Client,
    subscription: &str,
    mut take: impl FnMut(u64, Vec<u8>) -> Result<()>,
) -> Result<Result<()>, Failure> {
    // In pages, since one statement that sends gigabytes looks to the watchdog like a connection that hangs.
    let query = "SELECT cycle::text::jsonb, chunk, entries FROM jrnsync.open_entries e
                 WHERE subscription = $1 AND (subscription, e.cycle, chunk) > ($1, $2::numeric, $3)
                 ORDER BY subscription, e.cycle, chunk LIMIT 500";
    let mut last = (0u64, -1i64);
    loop {
        let after = last;
        let parameters: [(&(dyn ToSql + Sync), Type); 3] =
            [(&subscription, Type::TEXT), (&after.0.to_string(), Type::TEXT), (&after.1, Type::INT8)];
        let mut rows = std::pin::pin!(client.query_typed_raw(query, parameters).await?);
        while let Some(row) = rows.try_next().await? {
            last = (serde_json::from_value(row.try_get(0)?)?, row.try_get(1)?);
            if let Err(error) = take(last.0, row.try_get(2)?) {
                return Ok(Err(error));
            }
        }
        if last == after {
            return Ok(Ok(()));
        }
    }
}
