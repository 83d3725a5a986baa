//! Writes what goes with a batch's rows: faults, held changes, open cycles, table states and the position.

use serde_json::json;
use tokio_postgres::Client;
use tokio_postgres::types::{ToSql, Type};

use super::Finishing;
use super::stored::StoredTable;
use crate::name::ObjectName;
use crate::reader::{AppliedRange, CycleUpdate, PassedReceiver};
use crate::replica::connect::Pipe;
use crate::replica::failure::Failure;
use crate::transformer::{Checkpoint, Counters, Fault, HeldEntries, HighWaterMark};

type Parameter<'a> = (Box<dyn ToSql + Sync + 'a>, Type);

/// Statements on the `jrnsync` schema, sent together. In each, `$1` is the subscription.
pub struct Records<'a> {
    client: &'a Client,
    subscription: &'a str,
    pipe: Pipe<'a, ()>,
}

impl<'a> Records<'a> {
    pub fn new(client: &'a Client, subscription: &'a str) -> Self {
        Self { client, subscription, pipe: Pipe::new() }
    }

    pub async fn faults(&mut self, faults: &'a [Fault]) -> Result<(), Failure> {
        let sql = "INSERT INTO jrnsync.faults (subscription, source_table, sequence, kind, detail)
                   SELECT $1, * FROM unnest($2, $3::numeric[], $4, $5)";
        let columns = [
            array(faults.iter().map(|fault| fault.table.map(String::from)), Type::TEXT_ARRAY),
            array(faults.iter().map(|fault| fault.sequence.to_string()), Type::TEXT_ARRAY),
            array(faults.iter().map(|fault| fault.kind.name()), Type::TEXT_ARRAY),
            array(faults.iter().map(|fault| &fault.detail), Type::TEXT_ARRAY),
        ];
        self.send_unless(faults.is_empty(), sql, columns).await
    }

    pub async fn held(&mut self, held: &'a [HeldEntries]) -> Result<(), Failure> {
        let sql = "INSERT INTO jrnsync.kept (subscription, source_table, numbering, applied, entries)
                   SELECT $1, * FROM unnest($2, $3, $4, $5)";
        let columns = [
            array(held.iter().map(|held| held.table.to_string()), Type::TEXT_ARRAY),
            array(held.iter().map(|held| held.numbering), Type::INT4_ARRAY),
            array(held.iter().map(|held| held.applied), Type::BOOL_ARRAY),
            array(held.iter().map(|held| &held.packed), Type::BYTEA_ARRAY),
        ];
        self.send_unless(held.is_empty(), sql, columns).await
    }

    /// Raises marks. `covered` gives the table of one that accounts for all its rows.
    pub async fn high_water(
        &mut self,
        marks: &'a [HighWaterMark],
        covered: impl Fn(ObjectName) -> Option<u32>,
    ) -> Result<(), Failure> {
        let sql =
            "INSERT INTO jrnsync.high_water_marks AS m SELECT $1, * FROM unnest($2, $3, $4::numeric[], $5::regclass[])
                   ON CONFLICT (subscription, source_table, source_column) DO UPDATE
                   SET value = greatest(m.value, excluded.value), covers = coalesce(excluded.covers, m.covers)
                   WHERE excluded.value > m.value OR excluded.covers IS NOT NULL";
        let columns = [
            array(marks.iter().map(|mark| mark.table.to_string()), Type::TEXT_ARRAY),
            array(marks.iter().map(|mark| &mark.column), Type::TEXT_ARRAY),
            array(marks.iter().map(|mark| mark.value.to_string()), Type::TEXT_ARRAY),
            array(marks.iter().map(|mark| covered(mark.table)), Type::OID_ARRAY),
        ];
        self.send_unless(marks.is_empty(), sql, columns).await
    }

    pub async fn cycles(&mut self, update: &'a [CycleUpdate]) -> Result<(), Failure> {
        let (mut ended, mut opened, mut chunks) = (Vec::new(), Vec::new(), Vec::new());
        for item in update {
            match item {
                CycleUpdate::Ended(id) => ended.push(id.to_string()),
                CycleUpdate::Opened(cycle) => opened.push(json!(cycle)),
                CycleUpdate::Entries { cycle, chunk, packed } => chunks.push((cycle, *chunk as i64, packed)),
            }
        }
        let sql =
            "WITH entries AS (DELETE FROM jrnsync.open_entries WHERE subscription = $1 AND cycle = ANY ($2::numeric[]))
                   DELETE FROM jrnsync.open_cycles WHERE subscription = $1 AND cycle = ANY ($2::numeric[])";
        self.send_unless(ended.is_empty(), sql, [array(ended, Type::TEXT_ARRAY)]).await?;
        let sql = "INSERT INTO jrnsync.open_cycles SELECT $1, (start->>'id')::numeric, start FROM unnest($2) start";
        self.send_unless(opened.is_empty(), sql, [array(opened, Type::JSONB_ARRAY)]).await?;
        let sql = "INSERT INTO jrnsync.open_entries SELECT $1, * FROM unnest($2::numeric[], $3, $4)";
        let columns = [
            array(chunks.iter().map(|chunk| chunk.0.to_string()), Type::TEXT_ARRAY),
            array(chunks.iter().map(|chunk| chunk.1), Type::INT8_ARRAY),
            array(chunks.iter().map(|chunk| chunk.2), Type::BYTEA_ARRAY),
        ];
        self.send_unless(chunks.is_empty(), sql, columns).await
    }

    pub async fn unmapped(&mut self, counters: &Counters) -> Result<(), Failure> {
        let sql = "INSERT INTO jrnsync.unmapped AS u SELECT $1, * FROM unnest($2, $3)
                   ON CONFLICT (subscription, source_table) DO UPDATE SET changes = u.changes + excluded.changes";
        let columns = [
            array(counters.unmapped.keys().map(ToString::to_string), Type::TEXT_ARRAY),
            array(counters.unmapped.values().map(|&count| count as i64), Type::INT8_ARRAY),
        ];
        self.send_unless(counters.unmapped.is_empty(), sql, columns).await
    }

    pub(super) async fn tables<'t>(
        &mut self,
        tables: impl Iterator<Item = (&'t ObjectName, &'t StoredTable)> + Clone,
    ) -> Result<(), Failure> {
        let sql = "WITH mapped AS (DELETE FROM jrnsync.unmapped WHERE subscription = $1 AND source_table = ANY ($2))
                   INSERT INTO jrnsync.tables SELECT $1, * FROM unnest($2, $3, $4, $5, $6::regclass[], $7, $8, $9)
                   ON CONFLICT (subscription, source_table) DO UPDATE
                   SET (map, state, target, relation, storage, proven_at, listing) = (excluded.map, excluded.state,
                     excluded.target, excluded.relation, excluded.storage, excluded.proven_at, excluded.listing)";
        let owned = || tables.clone().map(|(_, table)| table.replica_table.as_ref());
        let columns = [
            array(tables.clone().map(|(name, _)| name.to_string()), Type::TEXT_ARRAY),
            array(tables.clone().map(|(_, table)| table.map.clone()), Type::TEXT_ARRAY),
            array(tables.clone().map(|(_, table)| json!(table.state)), Type::JSONB_ARRAY),
            array(owned().map(|own| Some(json!(own?.name))), Type::JSONB_ARRAY),
            array(owned().map(|own| own?.oid), Type::OID_ARRAY),
            array(owned().map(|own| Some(json!(own?.storage.as_ref()?))), Type::JSONB_ARRAY),
            array(tables.clone().map(|(_, table)| Some(json!(table.proven_at?))), Type::JSONB_ARRAY),
            array(tables.clone().map(|(_, table)| Some(json!(table.listing.as_ref()?))), Type::JSONB_ARRAY),
        ];
        self.send_unless(tables.clone().next().is_none(), sql, columns).await
    }

    /// `stored` are the applied ranges that the replica has so far.
    pub async fn checkpoint(&mut self, checkpoint: &Checkpoint, stored: &[AppliedRange]) -> Result<(), Failure> {
        let history = &checkpoint.history;
        let only_in = |these: &[AppliedRange], those: &[AppliedRange]| {
            let is_among = |range: &AppliedRange| {
                let same_place = &those[those.partition_point(|other| other.place() < range.place())..];
                same_place.iter().take_while(|other| other.place() == range.place()).any(|other| other == range)
            };
            array(these.iter().filter(|range| !is_among(range)).map(|range| json!(range)), Type::JSONB_ARRAY)
        };
        let sql = "WITH gone AS (DELETE FROM jrnsync.stretches WHERE subscription = $1 AND stretch = ANY ($2)),
                        new AS (INSERT INTO jrnsync.stretches SELECT $1, * FROM unnest($3))
                   UPDATE jrnsync.subscriptions SET head = $4, has_cycle_starts = $5, loose = $6, applied_at = clock_timestamp()
                   WHERE name = $1";
        let parameters = [
            only_in(stored, &history.ranges),
            only_in(&history.ranges, stored),
            (Box::new(history.last_entry.map(|last_entry| json!(last_entry))), Type::JSONB),
            (Box::new(history.has_cycle_starts), Type::BOOL),
            (Box::new(json!(checkpoint.reader_state)), Type::JSONB),
        ];
        self.send_unless(false, sql, parameters).await
    }

    pub async fn receivers(&mut self, finishing: &'a Finishing, passed: &'a [PassedReceiver]) -> Result<(), Failure> {
        self.pipe.send(finishing.record(self.client, self.subscription, passed)).await
    }

    pub(super) async fn commit(&mut self) -> Result<(), Failure> {
        let client = self.client;
        self.pipe.send(async { Ok(client.batch_execute("COMMIT").await?) }).await
    }

    /// Waits until every statement has succeeded.
    pub async fn finish(self) -> Result<(), Failure> {
        self.pipe.finish().await.map(drop)
    }

    async fn send_unless<const N: usize>(
        &mut self,
        idle: bool,
        sql: &'static str,
        parameters: [Parameter<'a>; N],
    ) -> Result<(), Failure> {
        if idle {
            return Ok(());
        }
        let (client, subscription) = (self.client, self.subscription);
        let request = async move {
            let mut all: Vec<(&(dyn ToSql + Sync), Type)> = vec![(&subscription, Type::TEXT)];
            all.extend(parameters.iter().map(|(value, kind)| (&**value as _, kind.clone())));
            client.execute_typed(sql, &all).await?;
            Ok(())
        };
        self.pipe.send(request).await
    }
}

fn array<'a, T: ToSql + Sync + 'a>(items: impl IntoIterator<Item = T>, kind: Type) -> Parameter<'a> {
    (Box::new(items.into_iter().collect::<Vec<_>>()), kind)
}
