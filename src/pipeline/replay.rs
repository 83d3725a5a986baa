//! Applies the changes that were held for a table.

use super::session::Session;
use crate::name::ObjectName;
use crate::replica::held::{self, HeldEntry, HeldReader};
use crate::replica::{Failure, Prepared, Subscription, TableLock, Writer};
use crate::schema::Maps;
use crate::transformer::{Batch, TableError, TableSetup, Transformer};
use crate::verdict::{Event, MarkedBy, Remedy, Stale};

impl Session {
    /// Readies the replica's tables for a run. A stale table whose cause may have been put right gets another try:
    /// when its map changes, and once for each connection.
    pub(super) async fn prepare(&mut self, maps: &Maps) -> Result<Vec<Prepared>, Failure> {
        let Self { writer, watchdog, tried, settings, .. } = self;
        let mut tables = watchdog.watch(writer.prepare(&maps.iter().collect::<Vec<_>>())).await?;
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
            let Some(&Stale { remedy: Remedy::Correction { at_alter }, .. }) = state.stale() else { continue };
            if watchdog.watch(writer.is_blocked(table)).await? {
                tried.remove(&table);
                continue;
            }
            if tried.get(&table).is_some_and(|tried| tried.text == prepared.map.text) {
                continue;
            }
            let (map, stored, ordered) = (prepared.map.clone(), prepared.stored.clone(), prepared.ordered);
            let setup = TableSetup { map, stored, state, ordered, alter_ahead: at_alter, stop: None };
            watchdog.watch(resume(writer, setup, &settings.accept)).await?;
            tried.insert(table, prepared.map.clone());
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
        let (map, stored, ordered) = (prepared.stored.clone(), prepared.stored.clone(), prepared.ordered);
        return resume(writer, TableSetup { map, stored, state, ordered, alter_ahead: false, stop: None }, &[]).await;
    }
    subscription.tables.record(table, &Event::LoadAbandoned);
    writer.commit().await
}

/// Applies a table's held changes in one transaction, or records why it stays stale.
async fn resume(writer: &mut Writer, mut setup: TableSetup, accept: &[u64]) -> Result<(), Failure> {
    let (table, at_alter) = (setup.map.source, setup.alter_ahead);
    // The replay takes the entries as any table would, and does not hold them again.
    [Event::Resumed, Event::Unmarked].iter().for_each(|event| setup.state.apply(event));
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
    let stale = match replayed.await {
        Ok(()) => {
            writer.subscription.tables.record(table, &Event::Resumed);
            held::set_applied(&writer.subscription, table).await?;
            tracing::info!("{table} is no longer stale: the changes that were held are applied");
            return writer.commit().await;
        }
        Err(Failure::Table(error)) => error.stale,
        Err(Failure::Blocked(blocked)) => Stale { reason: blocked.cause, remedy: Remedy::Correction { at_alter } },
        Err(Failure::Rejected(rejection)) => Stale {
            reason: format!("the replica rejects the changes that were held: {}", rejection.cause),
            remedy: Remedy::Correction { at_alter },
        },
        Err(failure) => return Err(failure),
    };
    writer.undo().await?;
    [Event::LoadAbandoned, Event::Stale(stale)]
        .iter()
        .for_each(|event| writer.subscription.tables.record(table, event));
    writer.commit().await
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
