//! Copies of tables: `mark`, `load` and `verify`. All three work beside a running writer.
//!
//! While `load` or `verify` works on a table, it holds that table's lock and the table is marked, by the command
//! itself if need be. If the command dies, the writer finds the lock free and puts the table back.

mod load;
mod mark;
mod rows;
mod verify;

use std::sync::Arc;
use std::time::Duration;

pub use load::Loaded;
pub use mark::Marking;
pub use rows::Origin;
pub use verify::{Verified, VerifyOptions};

use super::replay::put_back;
use super::session::Session;
use super::settings::Settings;
use crate::error::{Error, Result};
use crate::journal::{Entry, Packed};
use crate::name::ObjectName;
use crate::reader::LastEntry;
use crate::replica::{Applier, Failure, Prepared, Stored, promoted};
use crate::schema::{TableMap, TargetTable};
use crate::transformer::{Barriers, CopyEnd, HeldEntries, Overlay};

const POLL: Duration = Duration::from_millis(200);

/// A connection to the replica that is not its writer.
pub struct Copier {
    session: Session,
}

/// What is known of the changes that the source made while a table was copied.
#[derive(Clone, Copy, PartialEq)]
pub enum Cover {
    /// They are kept: the table was marked before the copy began.
    Marked,
    /// They are kept, since the table is stale.
    Stale,
    /// They are all still to come, since nothing has been applied yet.
    Unstarted,
    /// Nothing: there must have been none.
    Quiet,
}

impl Copier {
    pub async fn connect(settings: &Settings) -> Result<Self> {
        Ok(Self { session: Session::connect(settings, None).await? })
    }

    fn applier(&mut self) -> &mut Applier {
        &mut self.session.applier
    }

    /// An error here can be the copy's as well as the replica's, so it does not name the replica.
    fn error(&self, table: ObjectName, failure: Failure) -> Error {
        match failure {
            Failure::Error(error) => error.at(table),
            failure => self.session.error(failure).at(table),
        }
    }

    /// Refuses a table that only another subscription applies, to `target` if that is known. With `--subscription`
    /// forgotten, a load would replace its rows behind that one's back, and a mark would keep nothing.
    async fn refuse_if_anothers(&self, table: ObjectName, target: Option<&TargetTable>) -> Result<()> {
        let others = self.session.applier.other_appliers(table).await.map_err(|failure| self.error(table, failure))?;
        for (other, map) in others {
            let theirs = TableMap::parse(&map, "a map that the replica stored")?.target;
            if target.is_none_or(|target| *target == theirs) {
                let own = &self.session.settings.subscription;
                return Err(Error::usage(format!(
                    "{table}: subscription {other:?} applies it, and {own:?} does not. Give --subscription {other:?}; \
                     or, if {own:?} is meant, first run sync or catch-up with it"
                )));
            }
        }
        Ok(())
    }

    async fn lock(&mut self, table: ObjectName) -> Result<(), Failure> {
        match self.applier().lock_table(table).await? {
            true => Ok(()),
            false => Err(Error::unreachable("another load or verify is at work on it. Wait for that to end").into()),
        }
    }

    /// Takes the fence of a subscription that still applies.
    async fn seize(&mut self) -> Result<Stored, Failure> {
        let stored = self.applier().seize().await?;
        self.refuse_if_promoted(&stored)?;
        Ok(stored)
    }

    fn refuse_if_promoted(&self, stored: &Stored) -> Result<()> {
        stored.promoted_at.map_or(Ok(()), |at| Err(promoted(&self.session.settings.subscription, at)))
    }

    /// Makes sure that the table exists and that its changes are kept from now on. The caller commits that.
    async fn borrow(&mut self, map: &Arc<TableMap>, origin: &Origin) -> Result<Cover, Failure> {
        let table = map.source;
        self.lock(table).await?;
        self.restore(map).await?;
        if origin.is_live() {
            self.await_first_entry().await?;
        }
        let stored = self.seize().await?;
        self.prepare(map).await?;
        let state = self.applier().state(table);
        let is_marked = state.marked && !state.marked_by_command;
        // A live copy begins now, so a mark of its own has the least to replay and forgets any gap.
        if !is_marked || origin.is_live() {
            self.start_mark(table, stored.last_entry, true, origin.is_live()).await?;
        }
        Ok(match () {
            () if is_marked || origin.is_live() => Cover::Marked,
            () if state.stale.is_some() => Cover::Stale,
            () if stored.last_entry.is_none() => Cover::Unstarted,
            () => Cover::Quiet,
        })
    }

    /// Puts the table back if the work on it did not end its loan, and lets other commands at it.
    async fn release<T>(&mut self, map: &Arc<TableMap>, outcome: Result<T, Failure>) -> Result<T, Failure> {
        let released = async {
            self.applier().roll_back().await?;
            if self.applier().is_table_free(map.source).await? {
                self.restore(map).await?;
                self.applier().unlock_table(map.source).await?;
            }
            Ok::<_, Failure>(())
        };
        // Whatever is left undone, the writer does.
        if let Err(failure) = released.await {
            tracing::debug!("{}: not put back: {failure:?}", map.source);
        }
        outcome
    }

    /// Clears up after a command that did not finish with the table.
    async fn restore(&mut self, map: &Arc<TableMap>) -> Result<(), Failure> {
        let stored = self.applier().resume().await?;
        if stored.promoted_at.is_none() && self.applier().state(map.source).is_borrowed() {
            self.seize().await?;
            let prepared = self.prepare(map).await?;
            put_back(self.applier(), &prepared).await?;
        }
        Ok(())
    }

    async fn prepare(&mut self, map: &Arc<TableMap>) -> Result<Prepared, Failure> {
        self.applier().prepare([map].into_iter()).await?.pop().ok_or(Failure::Fenced)
    }

    /// A writer that starts at the journal's head after the copy has begun would miss the changes in between.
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
            let (stored, has_writer) = self.applier().standing().await?;
            if is_enough(stored.last_entry) {
                break;
            }
            if !has_writer || stored.promoted_at.is_some() {
                return Ok(Err(stored.last_entry));
            }
            if round % 150 == 0 {
                let backlog = stored.backlog.map(|backlog| format!(" ({})", backlog.reason)).unwrap_or_default();
                tracing::info!("waiting until the replica reaches {what}{backlog}");
            }
            tokio::time::sleep(POLL).await;
        }
        Ok(Ok(()))
    }

    /// Finds which of the kept changes go on top of the copy.
    async fn overlay(&mut self, map: &Arc<TableMap>, cover: Cover, end: Option<CopyEnd>) -> Result<Overlay, Failure> {
        let mut barriers = Barriers::new(map, self.applier().state(map.source), cover == Cover::Marked);
        let mut pages = HeldPages::new(map.source);
        while pages.next(self.applier(), |id, held, entry| barriers.take(id, held.numbering, entry)).await? {}
        let mut overlay = barriers.overlay(end)?;
        if self.applier().feeds_only() {
            overlay.gap = Some("its changes go to the feed instead of the table".to_owned());
        }
        Ok(overlay)
    }
}

/// Goes through a table's kept entries, in flat memory.
pub(super) struct HeldPages {
    table: ObjectName,
    after: i64,
}

impl HeldPages {
    pub fn new(table: ObjectName) -> Self {
        Self { table, after: 0 }
    }

    /// Hands over the next few megabytes of entries, each with its piece and that piece's id. False at the end.
    pub async fn next(
        &mut self,
        applier: &Applier,
        mut take: impl FnMut(i64, &HeldEntries, &Entry),
    ) -> Result<bool, Failure> {
        let (page, mut entry) = (applier.held(self.table, self.after).await?, Entry::default());
        for (id, held) in &page {
            let mut packed = Packed(&held.packed);
            while packed.read(&mut entry)? {
                take(*id, held, &entry);
            }
            self.after = *id;
        }
        Ok(!page.is_empty())
    }
}

/// Why a copy that ended before its table's changes were kept proves nothing.
fn outdated(overlay: &Overlay) -> Option<String> {
    overlay.outdated.as_ref().map(|cause| format!("{cause}: `mark` the table first, and then copy it"))
}

fn is_reached(end: CopyEnd, last_entry: Option<LastEntry>) -> bool {
    last_entry.is_some_and(|last_entry| end.compare(last_entry.position, last_entry.time).is_ge())
}
