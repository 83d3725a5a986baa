//! Reads a subscription's stored state.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::TryStreamExt;
use serde::Deserialize;
use serde_json::Value;
use tokio_postgres::Client;
use tokio_postgres::types::{ToSql, Type};

use super::library::{Library, Listing};
use crate::error::Result;
use crate::name::{Name, ObjectName};
use crate::reader::{AppliedRange, Forgotten, History, LastEntry, OpenCycle, ReaderState};
use crate::replica::catalog::{ReplicaTable, Storage};
use crate::replica::failure::Failure;
use crate::schema::{TableMap, TargetTable};
use crate::transformer::FeedSettings;
use crate::verdict::{Backlog, Halt, TableState, read_backlog, read_table_state};

/// All that the replica remembers of a subscription, but for the entries of its open cycles and its held changes.
#[derive(Default, Deserialize)]
pub struct Stored {
    pub(super) version: i64,
    #[serde(rename = "head")]
    pub last_entry: Option<LastEntry>,
    has_cycle_starts: bool,
    #[serde(rename = "loose")]
    pub reader_state: Option<ReaderState>,
    #[serde(skip)]
    pub backlog: Backlog,
    /// `None` unless a `sync` has begun and not signed off.
    pub(super) halts: Option<Vec<Halt>>,
    pub applied_at: Option<jiff::Timestamp>,
    pub promoted_at: Option<jiff::Timestamp>,
    pub feed: Option<FeedSettings>,
    pub library: Option<Library>,
    ranges: Vec<AppliedRange>,
    forgotten: Option<Arc<Forgotten>>,
    #[serde(default)]
    earlier_numberings: i32,
    /// Oldest first.
    pub open_cycles: Vec<OpenCycle>,
    #[serde(skip)]
    pub tables: BTreeMap<ObjectName, StoredTable>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "TableRow")]
pub struct StoredTable {
    /// The text of its map, once it has had one.
    pub map: Option<String>,
    pub state: TableState,
    /// The last clear, load or verify that proved it.
    pub proven_at: Option<jiff::Timestamp>,
    pub listing: Option<Listing>,
    /// `None` until the subscription has had a table for it.
    pub(in crate::replica) replica_table: Option<ReplicaTable>,
}

#[derive(Deserialize)]
struct TableRow {
    map: Option<String>,
    state: Value,
    target: Option<TargetTable>,
    oid: Option<u32>,
    storage: Option<Storage>,
    proven_at: Option<jiff::Timestamp>,
    listing: Option<Listing>,
    is_format_1: bool,
}

/// One statement, and so one snapshot. Format 1 lacks five columns of `jrnsync.tables`, and there the names fall
/// through to `absent`. The tables are `json`, which takes a third of the time that `jsonb` does.
const STORED: &str = "
SELECT backlog, (to_jsonb(s) || jsonb_build_object(
  'ranges', ARRAY(SELECT stretch FROM jrnsync.stretches WHERE subscription = s.name AND $2 IS NULL),
  'open_cycles', ARRAY(SELECT start FROM jrnsync.open_cycles WHERE subscription = s.name)))::text,
  (SELECT coalesce(json_object_agg(source_table, t), '{}')::text FROM (
     SELECT source_table, map, state, target, relation::oid::int8 AS oid, storage, proven_at, listing,
            (SELECT max(version) = 1 FROM jrnsync.format) AS is_format_1
     FROM jrnsync.tables WHERE subscription = s.name AND ($2 IS NULL OR source_table = $2)) t)
FROM jrnsync.subscriptions s, (SELECT NULL::jsonb, NULL::regclass, NULL::jsonb, NULL::jsonb, NULL::jsonb)
  absent (target, relation, storage, proven_at, listing)
WHERE name = $1";

impl Stored {
    /// With a table, leaves out the other tables and the applied ranges.
    pub(in crate::replica) async fn read(
        client: &Client,
        subscription: &str,
        table: Option<ObjectName>,
    ) -> Result<Option<Self>, Failure> {
        let table = table.map(String::from);
        let row = client.query_typed_opt(STORED, &[(&subscription, Type::TEXT), (&table, Type::TEXT)]).await?;
        let Some(row) = row else { return Ok(None) };
        let mut stored: Self = serde_json::from_str(row.try_get(1)?)?;
        stored.tables = serde_json::from_str(row.try_get(2)?)?;
        stored.backlog = read_backlog(row.try_get::<_, Option<Value>>(0)?.unwrap_or_default(), stored.last_entry)?;
        stored.feed.iter_mut().for_each(|feed| feed.earlier_numberings = stored.earlier_numberings);
        stored.ranges.sort_by_key(AppliedRange::place);
        stored.open_cycles.sort_by_key(|cycle| cycle.position);
        Ok(Some(stored))
    }

    /// The map that the replica's table follows now; `map` itself if that is the one, or if there is none.
    pub fn map_of(&self, map: &Arc<TableMap>) -> Result<Arc<TableMap>> {
        stored_map(&self.tables, map)
    }

    pub fn history(&self) -> History {
        History {
            last_entry: self.last_entry,
            ranges: self.ranges.clone(),
            has_cycle_starts: self.has_cycle_starts,
            forgotten: self.forgotten.clone(),
            ..History::default()
        }
    }

    /// Those whose catalog has not been read, or not since some DDL.
    pub fn undescribed_libraries(&self) -> BTreeSet<Name> {
        let Some(library) = &self.library else { return BTreeSet::new() };
        let undescribed = self.tables.iter().filter(|(_, table)| !table.state.ddl().is_described());
        let selected = undescribed.filter(|&(&name, _)| library.selection.contains(name));
        selected.map(|(name, _)| name.library).chain(library.unlisted()).collect()
    }

    pub fn has_rejoined(&self) -> bool {
        self.forgotten.is_some()
    }

    pub fn feeds_only(&self) -> bool {
        self.feed.as_ref().is_some_and(|feed| feed.instead_of_tables)
    }
}

impl StoredTable {
    /// The text of the map that it is to follow, which a `load` takes.
    pub fn wanted_map(&self) -> Option<&str> {
        self.listing.as_ref().and_then(|listing| listing.next_map.as_deref()).or(self.map.as_deref())
    }

    /// The map that it follows, if it has one that can be read.
    pub fn followed(&self) -> Option<TableMap> {
        TableMap::parse(self.map.as_ref()?, "").ok()
    }

    /// The same for the map that it is to follow.
    pub fn wanted(&self) -> Option<TableMap> {
        TableMap::parse(self.wanted_map()?, "").ok()
    }

    pub fn is_overridden(&self) -> bool {
        self.listing.as_ref().is_some_and(|listing| listing.is_overridden)
    }

    pub(super) fn drop_reached_map(&mut self) {
        if let Some(listing) = &mut self.listing {
            listing.next_map.take_if(|next| Some(&*next) == self.map.as_ref());
        }
    }
}

impl TryFrom<TableRow> for StoredTable {
    type Error = serde_json::Error;

    fn try_from(row: TableRow) -> serde_json::Result<Self> {
        let of_map = || Some(TableMap::parse(row.map.as_ref().filter(|_| row.is_format_1)?, "").ok()?.target);
        let replica_table =
            row.target.or_else(of_map).map(|name| ReplicaTable { name, oid: row.oid, storage: row.storage });
        let TableRow { map, proven_at, listing, .. } = row;
        Ok(Self { map, state: read_table_state(row.state)?, proven_at, listing, replica_table })
    }
}

pub(super) fn stored_map(tables: &BTreeMap<ObjectName, StoredTable>, map: &Arc<TableMap>) -> Result<Arc<TableMap>> {
    match tables.get(&map.source) {
        Some(StoredTable { map: Some(text), replica_table, .. }) if *text != map.text => {
            let mut stored = TableMap::parse(text, &format!("the replica's earlier version of {}", map.file))?;
            // The table may have moved while this map still serves.
            stored.target = replica_table.as_ref().map_or(&map.target, |own| &own.name).clone();
            Ok(Arc::new(stored))
        }
        _ => Ok(map.clone()),
    }
}

/// Streams the chunks of every open cycle, each cycle's in order.
pub async fn read_open_entries(
    subscription: &super::Subscription,
    mut take: impl FnMut(u64, Vec<u8>) -> Result<()>,
) -> Result<(), Failure> {
    // In pages, since one statement that sends gigabytes looks to the watchdog like a connection that hangs.
    let query = "SELECT cycle::text::jsonb, chunk, entries FROM jrnsync.open_entries e
                 WHERE subscription = $1 AND (subscription, e.cycle, chunk) > ($1, $2::numeric, $3)
                 ORDER BY subscription, e.cycle, chunk LIMIT 500";
    let mut last = (0u64, -1i64);
    loop {
        let after = last;
        let parameters: [(&(dyn ToSql + Sync), Type); 3] =
            [(&subscription.name, Type::TEXT), (&after.0.to_string(), Type::TEXT), (&after.1, Type::INT8)];
        let mut rows = std::pin::pin!(subscription.client.query_typed_raw(query, parameters).await?);
        while let Some(row) = rows.try_next().await? {
            last = (serde_json::from_value(row.try_get(0)?)?, row.try_get(1)?);
            take(last.0, row.try_get(2)?)?;
        }
        if last == after {
            return Ok(());
        }
    }
}
