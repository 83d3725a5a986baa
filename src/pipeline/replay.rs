//! Applies the changes that were held for a table.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::session::Session;
use crate::name::ObjectName;
use crate::reader::MappedAt;
use crate::replica::held::{self, HeldEntry, HeldReader};
use crate::replica::{Failure, Prepared, Subscription, TableLock, Writer};
use crate::schema::{Maps, TableMap};
use crate::transformer::{Batch, TableError, TableSetup, Transformer};
use crate::verdict::{Event, MarkedBy, Remedy, Stale};

/// Between tries of changes that the replica rejects. The wait doubles.
const FIRST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// A try of a stale table's held changes that failed.
pub(super) struct Tried {
    map: Arc<TableMap>,
    /// When the next is due, and after what wait. `None` if only another map can help.
    again: Option<(Instant, Duration)>,
}

pub(super) enum Resumption {
    Applied,
    /// The replica's table may be corrected at any time, and nothing tells of that.
    Rejected,
    NeedsMap,
}

impl Session {
    /// When a run is next worth making for the sake of a stale table.
    pub fn next_try(&self, maps: &Maps) -> Option<Instant> {
        let waiting = self.writer.subscription.tables.states().filter(|(table, state)| {
            matches!(state.stale(), Some(Stale { remedy: Remedy::Correction { .. }, .. }))
                && !state.is_being_copied()
                && maps.get(table).is_some()
        });
        let due = |table| match self.tried.get(&table) {
            Some(tried) => tried.again.map(|(at, _)| at),
            None => Some(Instant::now() + FIRST_WAIT),
        };
        waiting.filter_map(|(table, _)| due(table)).min()
    }

    /// Readies the replica's tables for a run. A stale table whose cause may have been put right gets another try:
    /// when its map changes, once for each connection, and from time to time while the replica rejects its changes.
    pub(super) async fn prepare(&mut self, maps: &Maps, at: Option<MappedAt>) -> Result<Vec<Prepared>, Failure> {
        let Self { writer, watchdog, tried, settings, .. } = self;
        let mut tables = watchdog.watch(writer.prepare(&maps.iter().collect::<Vec<_>>())).await?;
        let mapped = Event::Mapped(at);
        maps.iter().for_each(|map| writer.subscription.tables.record(map.source, &mapped));
        if writer.subscription.has_uncommitted() {
            watchdog.watch(writer.commit()).await?;
        }
        for prepared in &mut tables {
            let table = prepared.map.source;
            if writer.subscription.tables.state(table).is_being_copied() {
                if !watchdog.watch(TableLock::of(&writer.subscription, table).is_free(&writer.subscription)).await? {
                    continue;
                }
                watchdog.watch(abandon_copy(writer, prepared)).await?;
            }
            let state = writer.subscription.tables.state(table);
            let Some(&Stale { remedy: Remedy::Correction { at_alter }, .. }) = state.stale() else {
                tried.remove(&table);
                continue;
            };
            if watchdog.watch(writer.is_blocked(table)).await? {
                tried.remove(&table);
                continue;
            }
            let (last, started) = (tried.get(&table).filter(|last| last.map.text == prepared.map.text), Instant::now());
            if last.is_some_and(|last| last.again.is_none_or(|(at, _)| at > started)) {
                continue;
            }
            let (stored, ordered) = (prepared.stored.clone(), prepared.ordered);
            let setup = TableSetup { stored, ordered, alter_ahead: at_alter, ..TableSetup::new(&prepared.map, state) };
            let wait = last.and_then(|last| last.again).map_or(FIRST_WAIT, |(_, wait)| (wait * 2).min(LONGEST_WAIT));
            let map = prepared.map.clone();
            match watchdog.watch(resume(writer, setup, &settings.accept)).await? {
                Resumption::Applied => tried.remove(&table),
                Resumption::NeedsMap => tried.insert(table, Tried { map, again: None }),
                Resumption::Rejected => {
                    // A long replay holds up the other tables, so it gets at most a tenth of the time.
                    let at = Instant::now() + wait.max(started.elapsed() * 9);
                    tried.insert(table, Tried { map, again: Some((at, wait)) })
                }
            };
            prepared.stored = writer.subscription.tables.stored_map(&prepared.map)?;
        }
        Ok(tables)
    }
}

/// Leaves a table as it would stand if a `load` or `verify` that did not finish had never begun.
pub(super) async fn abandon_copy(writer: &mut Writer, prepared: &Prepared) -> Result<(), Failure> {
    let (table, subscription) = (prepared.map.source, &mut writer.subscription);
    subscription.begin().await?;
    if subscription.tables.state(table).mark().is_some_and(|mark| mark.by != MarkedBy::Operator) {
        held::end_mark(subscription, table).await?;
    }
    let state = subscription.tables.state(table);
    if state.stale().is_none() && !state.applies_changes() {
        let setup = TableSetup { ordered: prepared.ordered, ..TableSetup::new(&prepared.stored, state) };
        return resume(writer, setup, &[]).await.map(drop);
    }
    subscription.tables.record(table, &Event::LoadAbandoned);
    writer.commit().await
}

/// Applies a table's held changes in one transaction, or records why it stays stale.
pub(super) async fn resume(writer: &mut Writer, mut setup: TableSetup, accept: &[u64]) -> Result<Resumption, Failure> {
    let (table, at_alter, was_stale) = (setup.map.source, setup.alter_ahead, setup.state.stale().is_some());
    // The replay takes the entries as any table would, and does not hold them again.
    [Event::Resumed, Event::Unmarked].iter().for_each(|event| setup.state.apply(event));
    setup.area_bytes = writer.area_bytes(&setup.stored).await?;
    let mut batches = HeldBatches::new(setup, accept);
    let replayed = async {
        writer.subscription.begin().await?;
        while let Some(batch) = batches.next(&writer.subscription, |held| !held.applied).await? {
            writer.apply(batch, || false).await?;
        }
        writer.check_cascades().await?;
        // A deferred constraint must fail here, and not at the commit.
        writer.subscription.check_constraints().await
    };
    let (stale, resumption) = match replayed.await {
        Ok(()) => {
            writer.subscription.tables.record(table, &Event::Resumed);
            held::set_applied(&writer.subscription, table).await?;
            if was_stale {
                tracing::info!("{table} is no longer stale: the changes that were held are applied");
            }
            return writer.commit().await.map(|()| Resumption::Applied);
        }
        Err(Failure::Table(error)) => (error.stale, Resumption::NeedsMap),
        Err(Failure::Rejected(rejection)) => {
            let reason = format!(
                "the replica rejects the changes that were held: {}. Correct the replica's table",
                rejection.cause
            );
            (Stale { reason, remedy: Remedy::Correction { at_alter } }, Resumption::Rejected)
        }
        Err(Failure::Blocked(blocked)) => {
            (Stale { reason: blocked.cause, remedy: Remedy::Correction { at_alter } }, Resumption::Rejected)
        }
        Err(failure) => return Err(failure),
    };
    writer.undo().await?;
    [Event::LoadAbandoned, Event::Stale(stale)]
        .iter()
        .for_each(|event| writer.subscription.tables.record(table, event));
    writer.commit().await.map(|()| resumption)
}

/// Turns a table's held entries into batches, a few megabytes at a time.
pub(super) struct HeldBatches {
    table: ObjectName,
    /// `None` once the last batch is given.
    reader: Option<HeldReader>,
    transformer: Transformer,
}

impl HeldBatches {
    pub fn new(setup: TableSetup, accept: &[u64]) -> Self {
        let table = setup.map.source;
        Self { table, reader: Some(HeldReader::new(table)), transformer: Transformer::new([setup], accept) }
    }

    /// An entry that cannot be applied, or that makes the table stale, is a [`Failure::Table`].
    pub async fn next(
        &mut self,
        subscription: &Subscription,
        mut is_wanted: impl FnMut(&HeldEntry) -> bool,
    ) -> Result<Option<Batch>, Failure> {
        let Self { table, reader: Some(reader), transformer } = self else { return Ok(None) };
        let take = |held: HeldEntry| {
            if is_wanted(&held) {
                transformer.apply(held.position, held.entry).map_err(Failure::Table)?;
            }
            let error = |stale: &Stale| TableError { table: *table, commit: held.position, stale: stale.clone() };
            transformer.staleness(*table).map_or(Ok(()), |stale| Err(Failure::Table(error(stale).into())))
        };
        if reader.next(subscription, take).await? {
            return Ok(Some(self.transformer.take_part()));
        }
        self.reader = None;
        Ok(Some(self.transformer.take_batch()))
    }
}
