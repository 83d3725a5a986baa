//! Copies of tables: `mark`, `load`, `verify` and `retire`. All work beside a running writer.
//!
//! While `load` or `verify` works on a table, it holds that table's lock and the table is marked, by the command
//! itself if need be. If the command dies, the writer finds the lock free and puts the table back.

mod jobs;
mod load;
mod mark;
mod range_hashes;
mod retire;
mod rows;
mod verify;

use std::sync::Arc;
use std::time::Duration;

pub use jobs::{Jobs, MappedCopy};
pub use load::Loaded;
pub use mark::Marking;
pub use rows::Origin;
pub(super) use rows::Rows;
pub use verify::{Verified, VerifyOptions};

use super::replay::{HeldBatches, abandon_copy};
use super::session::Session;
use super::settings::Settings;
use crate::error::{Error, Result};
use crate::name::ObjectName;
use crate::reader::LastEntry;
use crate::replica::held::{self, HeldEntry, HeldReader};
use crate::replica::{Failure, Loader, Status, Subscription, TableLock, check_owner, read_verdict};
use crate::schema::TableMap;
use crate::transformer::{BarrierScan, Replay, TableSetup};
use crate::verdict::{CopyEnd, Doubt, Event, MarkedBy, TableState};

const POLL: Duration = Duration::from_millis(200);

/// A connection to the replica that is not its writer.
pub struct Copier {
    session: Session,
}

impl Copier {
    pub async fn connect(settings: &Settings) -> Result<Self> {
        Ok(Self { session: Session::connect(settings).await? })
    }

    fn subscription(&mut self) -> &mut Subscription {
        &mut self.session.writer.subscription
    }

    fn state(&mut self, table: ObjectName) -> TableState {
        self.subscription().tables.state(table)
    }

    /// Makes this the one table that is read, unless it is another subscription's.
    async fn focus_on(&mut self, map: &TableMap) -> Result<()> {
        self.subscription().focus_on(map.source);
        let checked = check_owner(self.subscription(), [map].into_iter()).await;
        checked.map_err(|failure| self.error(map.source, failure))
    }

    fn error(&self, table: ObjectName, failure: Failure) -> Error {
        self.session.error(failure).at(table)
    }

    async fn require_free(&mut self, table: ObjectName) -> Result<(), Failure> {
        match TableLock::of(self.subscription(), table).is_free(self.subscription()).await? {
            true => Ok(()),
            false => {
                Err(Error::unreachable(format!("a load or verify is at work on {table}. Wait for it to end")).into())
            }
        }
    }

    /// Makes sure that the table exists and that its changes are held from now on. The caller commits that.
    async fn begin_copy(&mut self, map: &Arc<TableMap>, origin: &Origin) -> Result<(), Failure> {
        let table = map.source;
        if !TableLock::of(self.subscription(), table).take(self.subscription()).await? {
            return Err(Error::unreachable("another load or verify is at work on it. Wait for that to end").into());
        }
        self.abandon_unfinished(map).await?;
        if origin.is_live() {
            self.await_first_entry().await?;
        }
        let stored = self.subscription().lock_unless_promoted().await?;
        self.require_described(map)?;
        Loader::prepare(self.subscription(), map).await?;
        match self.state(table).mark().map(|mark| mark.by) {
            // A live copy begins now, so a mark of its own has the least to replay and forgets any gap.
            _ if origin.is_live() => held::start_mark(self.subscription(), table, &stored, MarkedBy::LiveCopy).await,
            Some(MarkedBy::Operator) => Ok(()),
            _ => held::start_mark(self.subscription(), table, &stored, MarkedBy::FileCopy).await,
        }
    }

    /// DDL from here on is a barrier to the copy. Earlier DDL is in a derived map only if the catalog has been read since.
    fn require_described(&mut self, map: &TableMap) -> Result<(), Failure> {
        let Session { settings, writer, .. } = &self.session;
        let Subscription { library, tables, .. } = &writer.subscription;
        let (table, text) = (tables.get(map.source), Some(map.text.as_str()));
        let is_selected = library.as_ref().is_some_and(|library| library.selection.contains(map.source));
        let is_derived = table.is_some_and(|table| !table.is_overridden() && table.wanted_map() == text);
        let is_described = table.is_some_and(|table| table.state.ddl().is_described() && table.wanted_map() == text);
        if is_described || !(settings.selection.is_some() || (is_selected && is_derived)) {
            return Ok(());
        }
        let cause = "its definition may have changed since the catalog was read. Let `sync --library` read it first";
        Err(Error::halted(cause).into())
    }

    /// Undoes whatever the command has left unfinished, and lets other commands at the table.
    async fn end_copy(&mut self, map: &Arc<TableMap>) {
        let lock = TableLock::of(self.subscription(), map.source);
        let ended = async {
            self.subscription().roll_back().await?;
            if lock.is_free(self.subscription()).await? {
                self.abandon_unfinished(map).await?;
                lock.release(self.subscription()).await?;
            }
            Ok::<_, Failure>(())
        };
        // Whatever is left undone, the writer does.
        if let Err(failure) = ended.await {
            tracing::debug!("{}: not put back: {failure:?}", map.source);
        }
    }

    async fn abandon_unfinished(&mut self, map: &Arc<TableMap>) -> Result<(), Failure> {
        let stored = self.session.writer.resume().await?;
        if stored.promoted_at.is_none() && self.state(map.source).is_being_copied() {
            self.subscription().lock_unless_promoted().await?;
            for prepared in self.session.writer.prepare(&[map]).await? {
                abandon_copy(&mut self.session.writer, &prepared).await?;
            }
        }
        Ok(())
    }

    async fn last_entry(&mut self) -> Result<Option<LastEntry>, Failure> {
        Ok(self.subscription().read().await?.last_entry)
    }

    /// A writer that starts at the journal's last entry after the copy has begun would miss the changes in between.
    async fn await_first_entry(&mut self) -> Result<(), Failure> {
        match self.await_position("the writer's first entry", |last_entry| last_entry.is_some()).await? {
            Ok(()) => Ok(()),
            Err(_) => Err(Error::usage(
                "the replica has no position yet, so changes during the copy would be lost. Start `jrnsync sync` first, \
                 and run this beside it",
            )
            .into()),
        }
    }

    /// Waits for as long as a writer runs. If none does, the inner error is the position.
    async fn await_position(
        &mut self,
        what: &str,
        is_enough: impl Fn(Option<LastEntry>) -> bool,
    ) -> Result<Result<(), Option<LastEntry>>, Failure> {
        for round in 0u64.. {
            let Status { stored, has_writer, .. } = read_verdict(self.subscription()).await?;
            if is_enough(stored.last_entry) {
                break;
            }
            if !has_writer || stored.promoted_at.is_some() {
                return Ok(Err(stored.last_entry));
            }
            if round % 150 == 0 {
                let backlog =
                    stored.backlog.summary().map(|backlog| format!(" ({})", backlog.reason)).unwrap_or_default();
                tracing::info!("waiting until the replica reaches {what}{backlog}");
            }
            tokio::time::sleep(POLL).await;
        }
        Ok(Ok(()))
    }

    /// Finds which of the held changes go on top of the copy.
    async fn plan_replay(&mut self, map: &Arc<TableMap>, end: Option<CopyEnd>) -> Result<Replay, Failure> {
        let (mut scan, mut reader) = (BarrierScan::new(map, self.state(map.source)), HeldReader::new(map.source));
        let mut take = |held: HeldEntry| {
            scan.take(held.chunk, held.position, held.entry);
            Ok(())
        };
        while reader.next(self.subscription(), &mut take).await? {}
        Ok(scan.finish(end)?)
    }

    /// Brings a copy up to the position.
    async fn replay(
        &mut self,
        map: &Arc<TableMap>,
        copy: &Loader,
        replay: &Replay,
        is_load: bool,
    ) -> Result<(), Failure> {
        let setup =
            TableSetup { area_bytes: copy.area_bytes(self.subscription()).await?, ..TableSetup::for_replay(map) };
        let (mut batches, mut skipped) = (HeldBatches::new(setup, &[]), 0..replay.skipped);
        while let Some(mut batch) = batches.next(self.subscription(), |_| skipped.next().is_none()).await? {
            batch.faults.retain(|_| is_load);
            batch.high_water.retain(|_| is_load);
            copy.replay(self.subscription(), &batch).await?;
        }
        Ok(())
    }

    /// Records a load or a verify, which proves nothing of a table that no change will reach.
    fn record_proof(&mut self, table: ObjectName, proof: &Event) {
        self.subscription().tables.record(table, proof);
        if self.session.writer.feeds_only() {
            self.subscription().tables.record(table, &Event::Doubt(Doubt::FeedOnly));
        }
    }
}
