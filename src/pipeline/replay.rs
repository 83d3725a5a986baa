//! Applies the changes that were kept aside for a table.

use super::producer::BATCH_BYTES;
use super::session::Session;
use crate::journal::{Entry, Packed, Position};
use crate::replica::{Applier, Failure, Prepared};
use crate::schema::Maps;
use crate::transformer::{HeldEntries, Remedy, Stale, StateChange, TableSetup, TableState, Transformer};

impl Session {
    /// Readies the replica's tables for a run. A stale table whose cause may have been put right gets another try:
    /// when its map changes, and once for each connection.
    pub(super) async fn prepare(&mut self, maps: &Maps) -> Result<Vec<Prepared>, Failure> {
        let mut tables = match self.applier.feeds_only() {
            true => self.applier.prepare_for_feed(maps.iter())?,
            false => self.watchdog.watch(self.applier.prepare(maps.iter())).await?,
        };
        if self.applier.has_uncommitted() {
            self.watchdog.watch(self.applier.commit()).await?;
        }
        for prepared in &mut tables {
            let table = prepared.map.source;
            if self.applier.state(table).is_borrowed() && self.watchdog.watch(self.applier.is_table_free(table)).await?
            {
                self.watchdog.watch(put_back(&mut self.applier, prepared)).await?;
            }
            let state = self.applier.state(table);
            let Some(Stale { remedy: Remedy::Correction { at_alter }, .. }) = state.stale else { continue };
            if self.tried.get(&table).is_some_and(|tried| tried.text == prepared.map.text) {
                continue;
            }
            let Prepared { map, stored, ordered } = prepared;
            let setup = TableSetup {
                map: map.clone(),
                stored: stored.clone(),
                state,
                ordered: *ordered,
                alter_ahead: at_alter,
                stop: None,
            };
            self.watchdog.watch(resume(&mut self.applier, setup, &self.settings.accept)).await?;
            self.tried.insert(table, map.clone());
            *stored = self.applier.stored_map(map)?;
        }
        Ok(tables)
    }
}

/// Leaves a table as it would stand if a `load` or `verify` that did not finish had never begun.
pub(super) async fn put_back(applier: &mut Applier, prepared: &Prepared) -> Result<(), Failure> {
    let (table, stored) = (prepared.map.source, &prepared.stored);
    applier.begin().await?;
    if applier.state(table).marked_by_command {
        applier.end_mark(table).await?;
    }
    let state = applier.state(table);
    match (&state.stale, state.lasting_staleness().cloned()) {
        (Some(_), None) => {
            let (map, stored, ordered) = (stored.clone(), stored.clone(), prepared.ordered);
            resume(applier, TableSetup { map, stored, state, ordered, alter_ahead: false, stop: None }, &[]).await
        }
        (_, lasting) => {
            applier.change_state(table, |state| state.stale = lasting);
            applier.commit().await.map(drop)
        }
    }
}

/// Ends a table's staleness in one transaction, or records why it goes on.
pub(super) async fn resume(applier: &mut Applier, setup: TableSetup, accept: &[u64]) -> Result<(), Failure> {
    let (table, gap) = (setup.map.source, setup.state.gap.clone());
    applier.begin().await?;
    match replay(applier, setup, accept, |held, _| !held.applied).await? {
        None => {
            applier.release_held(table).await?;
            applier.change_state(table, |state| {
                // A clear that was kept may be older than the gap.
                gap.into_iter().for_each(|gap| state.change(&StateChange::Doubt(gap.reason)));
                state.change(&StateChange::Resumed);
            });
            tracing::info!("{table} is no longer stale: the changes that were kept are applied");
        }
        Some(stale) => {
            applier.undo().await?;
            applier.change_state(table, |state| state.stale = Some(stale));
        }
    }
    applier.commit().await.map(drop)
}

/// Applies the kept entries that `wanted` picks, in the open transaction. If one cannot be applied, says why, and the
/// transaction must be undone.
pub(super) async fn replay(
    applier: &mut Applier,
    setup: TableSetup,
    accept: &[u64],
    mut wanted: impl FnMut(&HeldEntries, &Entry) -> bool,
) -> Result<Option<Stale>, Failure> {
    let (table, at_alter) = (setup.map.source, setup.alter_ahead);
    let state = TableState { stale: None, marked: false, ..setup.state.clone() };
    let mut transformer = Transformer::new([TableSetup { state, ..setup }], accept);
    let (mut entry, mut after) = (Entry::default(), 0);
    loop {
        let page = applier.held(table, after).await?;
        for (id, held) in &page {
            let mut packed = Packed(&held.packed);
            while packed.read(&mut entry)? {
                if !wanted(held, &entry) {
                    continue;
                }
                let position = Position { numbering: held.numbering, sequence: entry.sequence };
                if let Err(stop) = transformer.apply(position, &entry) {
                    return Ok(Some(stop.stale));
                }
                if let Some(stale) = transformer.staleness(table) {
                    return Ok(Some(stale.clone()));
                }
            }
            after = *id;
        }
        if page.is_empty() || transformer.bytes() >= BATCH_BYTES / 2 {
            match applier.apply(transformer.take_batch(), || false).await {
                Err(Failure::Rejected(rejection)) => {
                    let reason = format!("the replica rejects the changes that were kept: {}", rejection.cause);
                    return Ok(Some(Stale { reason, remedy: Remedy::Correction { at_alter } }));
                }
                outcome => outcome?,
            };
        }
        if page.is_empty() {
            return Ok(None);
        }
    }
}
