//! A subscription's writer: resumes from the replica, and tries again until all that can be applied is.
//!
//! A batch holds many transactions, so a stop in one of them cannot be undone in memory. The batch is dropped instead,
//! and the run repeated from the replica's position up to that transaction. The usual path pays nothing for this.

use std::sync::Arc;
use std::time::Duration;

use hashbrown::HashMap;

use super::attempt::Job;
use super::backlog::high_water;
use super::input::{self, Input};
use super::locks::{Overflow, too_many_locks};
use super::replay::Tried;
use super::settings::{Cutoff, OnTableError, Settings};
use super::stored_maps::MapsInUse;
use super::tables::Tables;
use crate::error::{Error, ErrorKind, Result};
use crate::journal::Position;
use crate::name::ObjectName;
use crate::reader::{History, LastEntry, Merge, Reader, Spill};
use crate::replica::{
    Failure, Rejection, Status, Subscription, Watchdog, Writer, check_owner, promoted, read_open_entries, read_verdict,
};
use crate::schema::Maps;
use crate::transformer::{Counters, TableError};
use crate::verdict::{Backlog, Remedy, Stale};

/// What open cycles may hold in memory before they spill.
pub(super) const OPEN_CYCLE_BYTES: usize = 24 << 20;
const MAX_DEADLOCKS: u32 = 5;
/// A rejected batch is tried again in this many pieces, until one transaction is left.
const NARROWING: u64 = 16;

pub struct Session {
    pub(super) settings: Settings,
    pub(super) writer: Writer,
    pub(super) watchdog: Watchdog,
    /// As of the replica's last commit. Absent while the reader is ahead of that, and after any failure.
    pub(super) restart_point: Option<RestartPoint>,
    /// When the replica last moved its position, as of the last time that it was resumed.
    pub(super) applied_at: Option<jiff::Timestamp>,
    /// As the replica has it.
    pub(super) backlog: Backlog,
    pub(super) overflow: Option<Overflow>,
    /// How each stale table's held changes last failed.
    pub(super) tried: HashMap<ObjectName, Tried>,
    /// The extracts as `--delay` left them at a position, so that the next run need not read them from their start.
    pub(super) not_due: Option<(Option<Position>, Merge)>,
    /// That the extracts may lack the entries of data areas, which is said once.
    pub(super) warned_of_areas: bool,
    maps_in_use: MapsInUse,
}

pub struct RestartPoint {
    pub reader: Reader,
    pub history: History,
    /// As the last run left them.
    pub(super) tables: Option<Box<Tables>>,
}

/// How a run is getting on.
pub enum Progress<'a> {
    /// About this many entries are new.
    Planned {
        entries: u64,
    },
    Committed {
        counters: &'a Counters,
        last_entry: Option<LastEntry>,
        took: Duration,
    },
}

impl Session {
    /// Connects, but is not the writer yet.
    pub async fn connect(settings: &Settings) -> Result<Self> {
        let Settings { target, subscription, patience, .. } = settings;
        let opening = Subscription::create(target.connect().await?, subscription);
        let subscription = target.within(*patience, opening).await?;
        Ok(Self {
            settings: settings.clone(),
            watchdog: Watchdog::new(subscription.backend().clone(), target.clone(), *patience),
            writer: Writer::new(subscription),
            restart_point: None,
            applied_at: None,
            backlog: Backlog::default(),
            overflow: None,
            tried: HashMap::new(),
            not_due: None,
            warned_of_areas: false,
            maps_in_use: MapsInUse::default(),
        })
    }

    /// False if another process is still the writer after `wait`.
    pub async fn become_writer(&mut self, wait: Duration) -> Result<bool> {
        let becoming = self.writer.subscription.become_writer(wait);
        self.watchdog.watch_quietly(becoming).await.map_err(|failure| self.error(failure))
    }

    /// The folder's maps and, if the subscription follows a library, the replica's as of the last reading.
    pub fn maps(&mut self, folder: &Maps) -> Result<Maps> {
        let subscription = &self.writer.subscription;
        match subscription.library {
            Some(_) => self.maps_in_use.update(folder, &subscription.tables),
            None => Ok(folder.clone()),
        }
    }

    /// Applies what is new in the inputs. Whatever is left of them stays in the backlog.
    pub async fn apply(
        &mut self,
        maps: &Maps,
        inputs: &[Input],
        cutoff: &Cutoff,
        observe: impl FnMut(Progress),
    ) -> Result<()> {
        let outcome = self.retry(Job::new(maps, inputs, cutoff), observe).await;
        self.watchdog.wal_waker.stop().await;
        let (reason, is_refused) = match (&outcome, cutoff) {
            (Err(error), _) if error.kind() == ErrorKind::Unreachable => return outcome,
            (Err(error), _) if error.kind() == ErrorKind::Refused => (format!("refused: {error}"), true),
            (Err(error), _) => (format!("stopped: {error}"), false),
            (Ok(()), Cutoff::Until(point)) => (format!("catch-up ended at --until {point}"), false),
            (Ok(()), _) => return outcome,
        };
        let noted = self.note_unapplied(maps, inputs, &reason, is_refused).await;
        outcome.and(noted.map(drop))
    }

    /// Comes first, and again with new maps, so that a forgotten `--subscription` leaves no subscription behind.
    pub async fn check_owner(&self, maps: &Maps) -> Result<()> {
        let subscription = &self.writer.subscription;
        if self.writer.feeds_only() {
            return Ok(());
        }
        match self.ask(check_owner(subscription, maps.iter().map(|map| &**map))).await {
            // A feed that stands in for the tables owns none.
            Err(_) if self.ask(subscription.read()).await.is_ok_and(|stored| stored.feeds_only()) => Ok(()),
            checked => checked,
        }
    }

    async fn retry(&mut self, mut job: Job<'_>, mut observe: impl FnMut(Progress)) -> Result<()> {
        let (mut halt, mut deadlocks) = (None, 0);
        loop {
            let Err(failure) = self.attempt(&mut job, &mut observe).await else { return halt.map_or(Ok(()), Err) };
            let (transactions, last_commit) = std::mem::take(&mut job.transactions);
            let stop = match failure {
                Failure::Fenced => continue,
                Failure::Deadlock(cause) if deadlocks < MAX_DEADLOCKS => {
                    tracing::warn!("trying again: {cause}");
                    deadlocks += 1;
                    continue;
                }
                Failure::At(at, error) if job.limits.before.is_none_or(|earlier| at < earlier) => {
                    (job.limits.before, halt) = (Some(at), Some(error));
                    continue;
                }
                Failure::Table(error) => *error,
                Failure::Blocked(blocked) => {
                    match self.get_past(&blocked, job.altered.contains(&blocked.table)).await {
                        Ok(()) | Err(Failure::Fenced) => continue,
                        Err(failure) => return Err(self.give_up(self.error(failure)).await),
                    }
                }
                Failure::Rejected(_) | Failure::OutOfLocks(_)
                    if transactions > 1 && !self.settings.rules.no_commit_entries =>
                {
                    job.limits.narrow = Some((last_commit, transactions.div_ceil(NARROWING)));
                    continue;
                }
                Failure::Rejected(ref rejection)
                    if let (1, Some(error)) = (transactions, rejected(rejection, last_commit)) =>
                {
                    error
                }
                Failure::OutOfLocks(cause) if transactions > 0 => {
                    return Err(self.give_up(self.error(too_many_locks(&cause, transactions, last_commit))).await);
                }
                failure => return Err(self.give_up(self.error(failure)).await),
            };
            let learnt = match self.settings.on_table_error {
                OnTableError::Stale => {
                    job.stops.insert(stop.table, stop.clone()).is_none_or(|earlier| stop.commit < earlier.commit)
                }
                OnTableError::Stop => {
                    job.limits.before.replace(stop.commit).is_none_or(|earlier| stop.commit < earlier)
                }
            };
            if !learnt {
                return Err(self.give_up(stop.error()).await);
            }
            halt = Some(stop.error()).filter(|_| self.settings.on_table_error == OnTableError::Stop).or(halt);
        }
    }

    /// Records what the inputs hold beyond the position, so that no later run can pass it by unnoticed. Returns where
    /// they end.
    pub async fn note_unapplied(
        &mut self,
        maps: &Maps,
        inputs: &[Input],
        reason: &str,
        is_refused: bool,
    ) -> Result<Option<Position>> {
        let plan = input::plan(self.restart_point().await?.history.clone(), inputs, &self.maps(maps)?);
        let every_entry = is_refused || self.settings.rules.no_commit_entries;
        let Some(mut mark) = high_water(&plan, every_entry, reason) else { return Ok(plan.end()) };
        // A refused extract may lie anywhere.
        if !is_refused {
            mark.first = input::first_new(&plan, inputs)?;
        }
        self.update_backlog(|backlog| backlog.raise(mark)).await?;
        Ok(plan.end())
    }

    /// Stores a change to the backlog, and returns whether it made one. No transaction may be open.
    pub async fn update_backlog(&mut self, change: impl FnOnce(&mut Backlog)) -> Result<bool> {
        let mut backlog = self.backlog.clone();
        change(&mut backlog);
        if backlog == self.backlog {
            return Ok(false);
        }
        self.ask(self.writer.subscription.store_backlog(&backlog)).await?;
        self.backlog = backlog;
        Ok(true)
    }

    /// The reader and the history, as of the replica's last commit.
    pub async fn restart_point(&mut self) -> Result<&RestartPoint> {
        let point = self.take_restart_point().await.map_err(|failure| self.error(failure))?;
        Ok(self.restart_point.insert(point))
    }

    pub(super) async fn take_restart_point(&mut self) -> Result<RestartPoint, Failure> {
        let mut point = match self.restart_point.take() {
            Some(point) => point,
            None => self.resume().await?,
        };
        if self.settings.passes_unmapped {
            let mapped_at = self
                .writer
                .subscription
                .tables
                .states()
                .filter_map(|(table, state)| Some((table, state.mapped_at()?.clone())));
            point.history.mapped_at = Arc::new(mapped_at.collect());
        }
        Ok(point)
    }

    async fn resume(&mut self) -> Result<RestartPoint, Failure> {
        let stored = self.watchdog.watch(self.writer.resume()).await?;
        if let Some(at) = stored.promoted_at {
            return Err(promoted(&self.settings.subscription, at).into());
        }
        let (history, has_cycles) = (stored.history(), !stored.open_cycles.is_empty());
        (self.applied_at, self.backlog) = (stored.applied_at, stored.backlog);
        let spill = Spill::new(self.settings.spill_folder.clone(), OPEN_CYCLE_BYTES);
        let mut reader = Reader::resume(stored.reader_state.unwrap_or_default(), stored.open_cycles, spill)?;
        if has_cycles {
            let restoring = read_open_entries(&self.writer.subscription, |cycle, chunk| reader.restore(cycle, chunk));
            self.watchdog.watch(restoring).await?;
        }
        Ok(RestartPoint { reader, history, tables: None })
    }

    pub async fn status(&self) -> Result<Status> {
        self.ask(read_verdict(&self.writer.subscription)).await
    }

    /// Whether another command has changed the subscription. It also proves that the connection is alive.
    pub async fn was_fenced(&mut self) -> Result<bool> {
        match self.watchdog.watch(self.writer.subscription.check_fence()).await {
            Ok(()) => Ok(false),
            Err(Failure::Fenced) => {
                self.restart_point = None;
                Ok(true)
            }
            Err(failure) => Err(self.error(failure)),
        }
    }

    /// Waits for the replica's answer to a request that is not worth another try.
    pub(super) async fn ask<T>(&self, request: impl Future<Output = Result<T, Failure>>) -> Result<T> {
        self.watchdog.watch(request).await.map_err(|failure| self.error(failure))
    }

    /// The same for work that writes.
    pub(super) async fn ask_mut<T>(&mut self, work: impl AsyncFnOnce(&mut Writer) -> Result<T, Failure>) -> Result<T> {
        self.watchdog.watch(work(&mut self.writer)).await.map_err(|failure| self.error(failure))
    }

    /// Frees the fence, which an open transaction would hold against other commands.
    async fn give_up(&mut self, error: Error) -> Error {
        if error.kind() != ErrorKind::Unreachable {
            _ = self.watchdog.watch(self.writer.subscription.roll_back()).await;
        }
        error
    }

    pub(super) fn error(&self, failure: Failure) -> Error {
        failure.into_error(&self.settings.target)
    }
}

/// The error of the table that rejected the transaction that commits at `commit`.
fn rejected(rejection: &Rejection, commit: Position) -> Option<TableError> {
    let reason = format!(
        "the replica rejects the transaction that commits at entry {}: {}. Correct the replica's table, and run again",
        commit.sequence, rejection.cause
    );
    let stale = Stale { reason, remedy: Remedy::Correction { at_alter: false } };
    Some(TableError { table: rejection.table?, commit, stale })
}
