//! Replaces a table's rows with a copy, and replays over it the changes that were kept.
//!
//! The fence is taken only once the rows are in, so the other tables go on meanwhile. A plain table is emptied and
//! filled, and is stale for that time so that the writer never waits for its row locks. A table with foreign keys,
//! triggers or other unique indexes goes on too: its copy is staged, and only the difference is applied.

use std::sync::Arc;

use super::rows::{Origin, Rows};
use super::{Copier, Cover, is_reached, outdated};
use crate::error::{Error, Result};
use crate::journal::JournalTime;
use crate::pipeline::replay::replay;
use crate::reader::LastEntry;
use crate::replica::Failure;
use crate::schema::TableMap;
use crate::transformer::{CopyEnd, Overlay, Remedy, Stale, TableSetup, TableState};

pub struct Loaded {
    pub rows: u64,
    pub invalid_values: u64,
    pub cover: Cover,
    pub overlay: Overlay,
    pub state: TableState,
}

impl Copier {
    /// The inner error is a constraint's objection, which may pass once another table is loaded.
    pub async fn load(
        &mut self,
        map: &Arc<TableMap>,
        origin: &Origin,
        progress: &dyn Fn(u64),
    ) -> Result<Result<Loaded>> {
        self.refuse_if_anothers(map.source, Some(&map.target)).await?;
        let rows = Rows::open(origin, map, progress).await?;
        self.applier().focus_on(map.source);
        let outcome = self.replace(map, origin, rows).await;
        match self.release(map, outcome).await {
            Err(Failure::Rejected(rejection)) => Ok(Err(Error::refused(format!(
                "{}: the replica rejects the copy: {}. Load the tables that it is tied to as well, or correct the copy",
                map.source, rejection.cause
            )))),
            outcome => outcome.map(Ok).map_err(|failure| self.error(map.source, failure)),
        }
    }

    async fn replace(&mut self, map: &Arc<TableMap>, origin: &Origin, mut rows: Rows<'_>) -> Result<Loaded, Failure> {
        let table = map.source;
        let cover = self.borrow(map, origin).await?;
        let refills = self.applier().can_refill(map).await?;
        if refills {
            self.applier().change_state(table, |state| {
                let reason = "a load is under way; if it was interrupted, the next run puts the table back".to_owned();
                let remedy = Remedy::Loading { earlier: state.stale.take().map(Box::new) };
                state.stale = Some(Stale { reason, remedy });
            });
        }
        self.applier().commit().await?;

        self.applier().begin_unfenced().await?;
        // A copy that is too old is refused before it is read.
        if let Some(end) = origin.stated_end(self.last_entry().await?) {
            self.overlay(map, cover, Some(end)).await?;
        }
        match refills {
            true => self.applier().refill(map, &mut rows).await?,
            false => self.applier().stage(map, &mut rows).await?,
        }
        let end = origin.end(self.last_entry().await?).await?;
        if let Some(end) = end.filter(|_| !refills) {
            // The copy's rows may refer to rows of other tables that the replica is yet to get.
            _ = self.await_position(&end.to_string(), |last_entry| is_reached(end, last_entry)).await?;
        }

        let stored = self.applier().take_fence().await?;
        self.refuse_if_promoted(&stored)?;
        let (before, overlay) = (self.applier().state(table), self.overlay(map, cover, end).await?);
        if !refills {
            self.applier().divert(map).await?;
        }
        self.replay_over_copy(map, &overlay).await?;
        if !refills {
            self.applier().adopt(map).await?;
            self.applier().compare(map, true).await?.repair().await?;
        }
        let doubt = overlay.doubt().or_else(|| unwatched(cover, &before)).or_else(|| outdated(&overlay));
        let settling = end.filter(|&end| !is_reached(end, stored.last_entry));
        let used = rows.count > 0 || overlay.changes > 0;
        self.applier().change_state(table, |state| {
            *state = TableState { doubt, settling, used, created: state.created, ..TableState::default() };
        });
        self.applier().release_held(table).await?;
        self.applier().commit().await?;
        let state = self.applier().state(table);
        Ok(Loaded { rows: rows.count, invalid_values: rows.invalid_values, cover, overlay, state })
    }

    async fn replay_over_copy(&mut self, map: &Arc<TableMap>, overlay: &Overlay) -> Result<(), Failure> {
        // The copy holds some of these changes already, so repairs are expected.
        self.applier().change_state(map.source, |state| state.settling = Some(CopyEnd::Time(JournalTime(i64::MAX))));
        let mut passed = 0..overlay.skipped;
        match replay(self.applier(), TableSetup::plain(map), &[], |_, _| passed.next().is_none()).await? {
            Some(stale) => Err(Error::halted(stale.reason).into()),
            None => Ok(()),
        }
    }

    pub(super) async fn last_entry(&mut self) -> Result<Option<LastEntry>, Failure> {
        Ok(self.applier().standing().await?.0.last_entry)
    }
}

/// With no mark a load proves nothing.
fn unwatched(cover: Cover, before: &TableState) -> Option<String> {
    // A mark ends early if the writer has no map for the table.
    (!before.marked || (cover == Cover::Quiet && before.doubt.is_some()))
        .then(|| "loaded with no mark, so changes during the copy may be lost: `mark` and `verify` it".to_owned())
}
