//! Compares a table with a copy, leaving out the keys that changed since the mark.

use std::sync::Arc;

use super::rows::{Origin, Rows};
use super::{Copier, Cover, HeldPages, is_reached, outdated};
use crate::error::{Error, Result};
use crate::journal::Position;
use crate::name::ObjectName;
use crate::replica::{Differences, Failure};
use crate::schema::TableMap;
use crate::transformer::{CopyEnd, Overlay, StateChange, TableSetup, TableState, Transformer};

#[derive(Clone, Copy)]
pub struct VerifyOptions {
    pub repair: bool,
    /// How many rows of each kind of difference are named.
    pub show: u32,
}

pub struct Verified {
    pub rows: u64,
    pub cover: Cover,
    pub overlay: Overlay,
    pub differences: Differences,
    pub state: TableState,
}

impl Copier {
    pub async fn verify(
        &mut self,
        map: &Arc<TableMap>,
        origin: &Origin,
        options: VerifyOptions,
        progress: &dyn Fn(u64),
    ) -> Result<Verified> {
        self.refuse_if_anothers(map.source, Some(&map.target)).await?;
        let mut rows = Rows::open(origin, map, progress).await?;
        rows.records_faults = false;
        self.applier().focus_on(map.source);
        let outcome = self.check(map, origin, rows, options).await;
        let outcome = self.release(map, outcome).await.map_err(|failure| match failure {
            Failure::Rejected(rejection) if options.repair => {
                Error::halted(format!("the replica rejects the repair, so nothing is changed: {}", rejection.cause))
                    .into()
            }
            failure => failure,
        });
        let verified = outcome.map_err(|failure| self.error(map.source, failure))?;
        Ok(Verified { state: self.applier().state(map.source), ..verified })
    }

    async fn check(
        &mut self,
        map: &Arc<TableMap>,
        origin: &Origin,
        mut rows: Rows<'_>,
        options: VerifyOptions,
    ) -> Result<Verified, Failure> {
        let table = map.source;
        // A promoted replica can still be compared, but nothing is recorded of it.
        let only_looks = self.applier().resume().await?.promoted_at.is_some() && !options.repair;
        let cover = match only_looks {
            true if self.applier().state(table).marked => Cover::Marked,
            true => Cover::Quiet,
            false => self.borrow(map, origin).await?,
        };
        self.require_comparable(map)?;
        if !only_looks {
            self.applier().commit().await?;
        }
        let stated = origin.stated_end(self.last_entry().await?);
        self.await_end(stated).await?;
        self.applier().stage(map, &mut rows).await?;
        let end = match stated {
            None => origin.end(self.last_entry().await?).await?,
            stated => stated,
        };
        self.await_end(end).await?;

        // Behind the fence, no newer value can arrive between comparing a row and mending it.
        if options.repair {
            self.seize().await?
        } else {
            self.applier().snapshot().await?
        };
        self.require_comparable(map)?;
        let (seen, overlay) = (self.applier().state(table), self.overlay(map, cover, end).await?);
        if let Some(disorder) = overlay.disorder.as_ref().filter(|_| options.repair) {
            return Err(Error::refused(format!("a repair could undo newer changes, since {disorder}")).into());
        }
        let differences = self.compare(map, &overlay, options).await?;
        // A promotion in the meantime leaves the result standing.
        if !only_looks && (options.repair || self.applier().seize().await?.promoted_at.is_none()) {
            let unmended = if options.repair { 0 } else { differences.total() };
            // With no mark, the table is assumed to have been quiet.
            let doubt = overlay.doubt().or_else(|| outdated(&overlay).filter(|_| cover != Cover::Quiet));
            self.record(table, &seen, doubt, unmended, end.is_some()).await?;
        }
        Ok(Verified { rows: rows.count, cover, overlay, differences, state: seen })
    }

    fn require_comparable(&mut self, map: &Arc<TableMap>) -> Result<()> {
        if let Some(stale) = self.applier().state(map.source).stale {
            return Err(Error::halted(format!("it is stale, which no comparison can end: {}", stale.reason)));
        }
        match self.applier().stored_map(map)?.same_layout(map) {
            true => Ok(()),
            false => Err(Error::usage(format!(
                "the replica's table does not follow {} yet. Apply the journal with that map first, or `load` the table",
                map.file
            ))),
        }
    }

    async fn await_end(&mut self, end: Option<CopyEnd>) -> Result<(), Failure> {
        let Some(end) = end else { return Ok(()) };
        self.await_position(&end.to_string(), |last_entry| is_reached(end, last_entry)).await?.map_err(|last_entry| {
            let stands = last_entry.map_or_else(
                || "has no position yet".to_owned(),
                |last_entry| format!("stands at entry {} of {}", last_entry.position.sequence, last_entry.time),
            );
            let cause = format!("the copy ended at {end}, and the replica {stands}. Apply the journal that far first");
            Error::refused(cause).into()
        })
    }

    async fn compare(
        &self,
        map: &Arc<TableMap>,
        overlay: &Overlay,
        options: VerifyOptions,
    ) -> Result<Differences, Failure> {
        let applier = &self.session.applier;
        let comparison = applier.compare(map, options.repair).await?;
        let (mut pages, mut passed) = (HeldPages::new(map.source), 0..overlay.skipped);
        let mut transformer = Transformer::new([TableSetup::plain(map)], &[]);
        // No entry past the last barrier stops the transformer.
        while pages
            .next(applier, |_, held, entry| {
                if passed.next().is_none() {
                    _ = transformer.apply(Position { numbering: held.numbering, sequence: entry.sequence }, entry);
                }
            })
            .await?
        {
            comparison.leave_out(&transformer.take_batch().steps).await?;
        }
        let differences = comparison.differences(options.show).await?;
        if options.repair && differences.total() > 0 {
            if let Some(cause) = outdated(overlay) {
                return Err(Error::refused(format!("a repair could undo newer changes, since {cause}")).into());
            }
            comparison.repair().await?;
        }
        Ok(differences)
    }

    /// Draws the table's state from the result. `seen` is the state at the instant of the comparison.
    async fn record(
        &mut self,
        table: ObjectName,
        seen: &TableState,
        doubt: Option<String>,
        differences: u64,
        has_end: bool,
    ) -> Result<(), Failure> {
        let applier = self.applier();
        let now = applier.state(table);
        if differences > 0 {
            // The mark stays, so that a repair with the same copy still knows which rows are newer.
            let doubt = StateChange::Doubt(format!("verify found differences in {differences} of its rows"));
            applier.change_state(table, |state| state.change(&doubt));
        } else {
            if now.marked && now.stale.is_none() && (&now.doubt, &now.gap) == (&seen.doubt, &seen.gap) {
                applier.change_state(table, |state| {
                    state.doubt = doubt;
                    state.settling = state.settling.filter(|_| !has_end);
                });
            }
            applier.end_mark(table).await?;
        }
        applier.commit().await.map(drop)
    }
}
