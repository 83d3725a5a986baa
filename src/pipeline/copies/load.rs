//! Replaces a table's rows with a copy, and replays over it the changes that were held.
//!
//! The fence is taken only once the rows are in, so the other tables go on meanwhile. A plain table is emptied and
//! filled, and is stale for that time so that the writer never waits for its row locks. A table with foreign keys,
//! triggers or other unique indexes goes on too: its copy is staged, and only the difference is applied.

use std::sync::Arc;

use super::Copier;
use super::rows::{Origin, Rows};
use crate::error::{Error, Result};
use crate::replica::{Failure, Loader, StoredTable, copy_aside, held};
use crate::schema::TableMap;
use crate::transformer::Replay;
use crate::verdict::{Event, TableState};

pub struct Loaded {
    pub rows: u64,
    pub invalid_values: u64,
    pub replay: Replay,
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
        self.focus_on(map).await?;
        let rows = Rows::open(origin, map, progress).await?;
        let outcome = self.replace(map, origin, rows).await;
        self.end_copy(map).await;
        match outcome {
            Err(Failure::Rejected(rejection)) => Ok(Err(Error::refused(format!(
                "{}: the replica rejects the copy: {}. Load the tables that it is tied to as well, or correct the copy",
                map.source, rejection.cause
            )))),
            outcome => outcome.map(Ok).map_err(|failure| self.error(map.source, failure)),
        }
    }

    async fn replace(&mut self, map: &Arc<TableMap>, origin: &Origin, mut rows: Rows<'_>) -> Result<Loaded, Failure> {
        let table = map.source;
        self.begin_copy(map, origin).await?;
        let refills = Loader::can_refill(self.subscription(), map).await?;
        if refills {
            self.subscription().tables.record(table, &Event::LoadStarted);
        }
        self.subscription().commit().await?;

        self.subscription().begin_unfenced().await?;
        // A copy that is too old is refused before it is read.
        if let Some(end) = origin.stated_end(self.last_entry().await?) {
            self.plan_replay(map, Some(end)).await?;
        }
        let before = self.state(table);
        let wanted = wanted_map(self.subscription().tables.get(table));
        if let Some(removed_at) = before.ddl().removed_at() {
            let stored = self.subscription().tables.stored_map(map)?;
            copy_aside(self.subscription(), &stored, removed_at).await?;
        }
        let copy = match refills {
            true => Loader::refill(self.subscription(), map, &mut rows).await?,
            false => Loader::stage(self.subscription(), map, &mut rows).await?,
        };
        let end = origin.end(self.last_entry().await?).await?;
        // The copy's rows may refer to rows of other tables that the replica is yet to get. And a library's file may have been
        // made anew in entries that are still to come, so that the rows which go are the only ones left of the old one.
        let may_lose_rows =
            self.subscription().library.is_some() && before.is_used() && before.ddl().removed_at().is_none();
        if let Some(end) = end.filter(|_| !refills || may_lose_rows) {
            _ = self.await_position(&end.to_string(), |last_entry| end.is_reached(last_entry)).await?;
        }
        let marks = copy.measure(self.subscription()).await?;

        let stored = self.subscription().take_fence().await?;
        let stored = self.subscription().unless_promoted(stored)?;
        if may_lose_rows && self.state(table).ddl().removed_at().is_some() {
            return Err(Error::halted("the file was deleted or renamed meanwhile. Load it again").into());
        }
        // A reading of the catalog since the load began was held against the map that this one would replace.
        if wanted.zip(wanted_map(stored.tables.get(&table))).is_some_and(|(then, now)| !then.same_layout(&now)) {
            return Err(Error::halted("the catalog has shown another layout meanwhile. Load it again").into());
        }
        let replay = self.plan_replay(map, end).await?;
        self.replay(map, &copy, &replay, true).await?;
        if !refills {
            copy.merge(self.subscription()).await?;
        }
        Loader::raise_marks(self.subscription(), &marks).await?;
        let (position, has_rows) = (stored.last_entry, rows.count > 0 || replay.changes > 0);
        self.record_proof(table, &Event::Loaded { copy: replay.copy.clone(), position, has_rows });
        held::set_applied(self.subscription(), table).await?;
        self.subscription().commit().await?;
        Ok(Loaded { rows: rows.count, invalid_values: rows.invalid_values, replay, state: self.state(table) })
    }
}

/// Only a library's table has one.
fn wanted_map(table: Option<&StoredTable>) -> Option<TableMap> {
    table.filter(|table| table.listing.is_some())?.wanted()
}
