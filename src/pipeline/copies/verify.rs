//! Compares a table with a copy that has the changes since the mark replayed over it, as a load would.

use std::sync::Arc;

use super::Copier;
use super::range_hashes::{self, Staging};
use super::rows::{Origin, Rows};
use crate::error::{Error, Result};
use crate::replica::{Differences, Failure, Loader, held};
use crate::schema::TableMap;
use crate::transformer::Replay;
use crate::verdict::{CopyEnd, CopyFacts, Doubt, Event, TableState, TableVerdict};

#[derive(Clone, Copy)]
pub struct VerifyOptions {
    pub repair: bool,
    /// How many rows of each kind of difference are named.
    pub show: u32,
    /// Whether rows of a live host are left there if their hashes equal the replica's.
    pub hashes: bool,
}

pub struct Verified {
    pub rows: u64,
    /// How many were read from the host or the file.
    pub transferred: u64,
    pub replay: Replay,
    pub differences: Differences,
    pub state: TableState,
}

struct Staged {
    copy: Loader,
    rows: u64,
    transferred: u64,
}

impl Copier {
    pub async fn verify(
        &mut self,
        map: &Arc<TableMap>,
        origin: &Origin,
        options: VerifyOptions,
        progress: &dyn Fn(u64),
    ) -> Result<Verified> {
        self.subscription().focus_on(map.source);
        if self.subscription().read().await.is_ok_and(|stored| stored.feeds_only()) {
            let cause = "the change feed stands in for the tables, so none follows the source. To compare one, first run \
                         `jrnsync feed on --yes` without --instead-of-tables, and `load` it";
            return Err(Error::usage(cause).at(map.source));
        }
        self.focus_on(map).await?;
        let rows = open(map, origin, progress).await?;
        let outcome = self.check(map, origin, rows, options, progress).await;
        self.end_copy(map).await;
        let outcome = outcome.map_err(|failure| match failure {
            Failure::Rejected(rejection) if options.repair => {
                Error::halted(format!("the replica rejects the repair, so nothing is changed: {}", rejection.cause))
                    .into()
            }
            failure => failure,
        });
        let verified = outcome.map_err(|failure| self.error(map.source, failure))?;
        Ok(Verified { state: self.state(map.source), ..verified })
    }

    async fn check(
        &mut self,
        map: &Arc<TableMap>,
        origin: &Origin,
        rows: Rows<'_>,
        options: VerifyOptions,
        progress: &dyn Fn(u64),
    ) -> Result<Verified, Failure> {
        let table = map.source;
        // A promoted replica can still be compared, but nothing is recorded of it.
        let only_looks = self.subscription().resume().await?.promoted_at.is_some() && !options.repair;
        if !only_looks {
            self.begin_copy(map, origin).await?;
        }
        self.require_comparable(map)?;
        if !only_looks {
            self.subscription().commit().await?;
        }
        let stated = origin.stated_end(self.last_entry().await?);
        self.await_end(stated).await?;
        let Staged { copy, rows, transferred } = Box::pin(self.stage(map, origin, rows, options, progress)).await?;
        let end = match stated {
            None => origin.end(self.last_entry().await?).await?,
            stated => stated,
        };
        self.await_end(end).await?;
        let marks = if options.repair { copy.measure(self.subscription()).await? } else { Vec::new() };

        // Behind the fence, no newer value can arrive between comparing a row and mending it.
        if options.repair {
            self.subscription().lock_unless_promoted().await?
        } else {
            self.subscription().snapshot().await?
        };
        self.require_comparable(map)?;
        let (state, replay) = (self.state(table), self.plan_replay(map, end).await?);
        self.replay(map, &copy, &replay, false).await?;
        let comparison = copy.compare(self.subscription(), options.repair).await?;
        let differences = comparison.differences(options.show).await?;
        if options.repair && differences.total() > 0 {
            check_repairable(&replay.copy)?;
            comparison.repair().await?;
            Loader::raise_marks(self.subscription(), &marks).await?;
        }
        // A promotion in the meantime does not void the result.
        if !only_looks && (options.repair || self.subscription().lock().await?.promoted_at.is_none()) {
            match differences.total() {
                // The mark stays, so that a repair with the same copy still has the changes since. After a change
                // of key that cannot be replayed, the differences may be the replay's own, and only a new mark helps.
                rows @ 1.. if !options.repair && replay.copy.key_change.is_none() => {
                    self.subscription().tables.record(table, &Event::Doubt(Doubt::Differences { rows }))
                }
                _ => {
                    let verified = Event::Verified { copy: replay.copy.clone(), compared: state.clone().into() };
                    self.record_proof(table, &verified);
                    // The rows may have been there before jrnsync, and now follow this map like any others.
                    if rows > 0 || replay.changes > 0 {
                        self.subscription().tables.record(table, &Event::RowsApplied);
                    }
                    held::end_mark(self.subscription(), table).await?;
                }
            }
            self.subscription().commit().await?;
        }
        Ok(Verified { rows, transferred, replay, differences, state })
    }

    async fn stage<'a>(
        &mut self,
        map: &Arc<TableMap>,
        origin: &Origin,
        mut rows: Rows<'a>,
        options: VerifyOptions,
        progress: &'a dyn Fn(u64),
    ) -> Result<Staged, Failure> {
        let mut in_vain = 0;
        if options.hashes {
            match range_hashes::stage(self.subscription(), map, &mut rows).await? {
                Staging::Done(copy, kept) => {
                    return Ok(Staged { copy: *copy, rows: kept + rows.count, transferred: rows.count });
                }
                Staging::Untried => {}
                Staging::BrokenOff => (in_vain, rows) = (rows.count, open(map, origin, progress).await?),
            }
        }
        let copy = Loader::stage(self.subscription(), map, &mut rows).await?;
        Ok(Staged { copy, rows: rows.count, transferred: in_vain + rows.count })
    }

    fn require_comparable(&mut self, map: &Arc<TableMap>) -> Result<()> {
        if let TableVerdict::Stale(reason) = self.state(map.source).verdict() {
            return Err(Error::halted(format!("it is stale, which no comparison can end: {reason}")));
        }
        match self.subscription().tables.stored_map(map)?.same_layout(map) {
            true => Ok(()),
            false => Err(Error::usage(format!(
                "the replica's table does not follow {} yet. Apply the journal with that map first, or `load` the table",
                map.file
            ))),
        }
    }

    async fn await_end(&mut self, end: Option<CopyEnd>) -> Result<(), Failure> {
        let Some(end) = end else { return Ok(()) };
        self.await_position(&end.to_string(), |last_entry| end.is_reached(last_entry)).await?.map_err(|last_entry| {
            let stands = last_entry.map_or_else(
                || "has no position yet".to_owned(),
                |last_entry| format!("stands at entry {} of {}", last_entry.position.sequence, last_entry.time),
            );
            let cause = format!("the copy ended at {end}, and the replica {stands}. Apply the journal that far first");
            Error::refused(cause).into()
        })
    }
}

async fn open<'a>(map: &Arc<TableMap>, origin: &Origin, progress: &'a dyn Fn(u64)) -> Result<Rows<'a>> {
    let mut rows = Rows::open(origin, map, progress).await?;
    rows.records_faults = false;
    Ok(rows)
}

/// A repair writes the copy's rows, so it needs a copy that the held changes bring fully up to date.
fn check_repairable(copy: &CopyFacts) -> Result<()> {
    match copy.too_early.clone().or(copy.outdated.clone()).or(copy.key_change.map(Doubt::KeyChangeOverCopy)) {
        Some(doubt) => Err(Error::refused(format!("a repair could undo newer changes, since {doubt}"))),
        None => Ok(()),
    }
}
