//! A subscription's writer: resumes from the replica, and tries again until all that can be applied is.
//!
//! A batch holds many transactions, so a stop in one of them cannot be undone in memory. The batch is dropped instead,
//! and the run repeated from the replica's position up to that transaction. The usual path pays nothing for this.

use std::sync::Arc;
use std::time::Duration;

use hashbrown::HashMap;

use super::attempt::{Job, Setback};
use super::input::Input;
use super::metrics::ReplicaFacts;
use super::producer::{Halt, Limits};
use super::settings::{Cutoff, OnTableError, Settings};
use crate::error::{Error, ErrorKind, Result};
use crate::journal::Position;
use crate::name::ObjectName;
use crate::reader::{History, LastEntry, Part, Reader, Spill};
use crate::replica::{Applier, Backlog, Failure, Rejection, Watchdog, promoted};
use crate::schema::{Maps, TableMap};
use crate::transformer::{Counters, Remedy, Stale, StateChange, Stop};

/// What open cycles may hold in memory before they spill.
pub(super) const OPEN_CYCLE_BYTES: usize = 24 << 20;
const MAX_DEADLOCKS: u32 = 5;
/// A rejected batch is tried again in this many pieces, until one transaction is left.
const NARROWING: u64 = 16;

pub struct Session {
    pub(super) settings: Settings,
    pub(super) applier: Applier,
    pub(super) watchdog: Watchdog,
    /// As of the replica's last commit. Absent while the reader is ahead of that, and after any failure.
    pub(super) standing: Option<RestartPoint>,
    /// When the replica last moved its position, as of the last time that it was resumed.
    pub(super) applied_at: Option<jiff::Timestamp>,
    /// The first entry that an earlier run saw and did not apply.
    pub(super) left: Option<Position>,
    /// The map with which each stale table's kept changes last failed.
    pub(super) tried: HashMap<ObjectName, Arc<TableMap>>,
    /// What the replica was last told of the backlog, on this connection.
    told: Option<Option<Backlog>>,
}

pub struct RestartPoint {
    pub reader: Reader,
    pub history: History,
}

/// How a run is getting on.
pub enum Event<'a> {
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
    /// Connects, but is not the writer yet. `predecessor` watched the connection that this one replaces.
    pub async fn connect(settings: &Settings, predecessor: Option<&Watchdog>) -> Result<Self> {
        let Settings { target, subscription, .. } = settings;
        let starting = Applier::new(target.connect().await?, subscription, predecessor.map(Watchdog::backend));
        let started = tokio::time::timeout(settings.patience.max(Duration::from_secs(2)), starting).await;
        let silent = |_| Error::unreachable(format!("replica {target}: no answer in time (--target-timeout)"));
        let applier = started.map_err(silent)?.map_err(|failure| failure.into_error(target))?;
        let watchdog = Watchdog::new(applier.backend().clone(), settings.target.clone(), settings.patience);
        Ok(Self {
            settings: settings.clone(),
            applier,
            watchdog,
            standing: None,
            applied_at: None,
            left: None,
            tried: HashMap::new(),
            told: None,
        })
    }

    /// False if another process is still the writer after `wait`.
    pub async fn become_writer(&mut self, wait: Duration) -> Result<bool> {
        self.watchdog.watch_quietly(self.applier.become_writer(wait)).await.map_err(|failure| self.error(failure))
    }

    /// Applies what is new in the inputs.
    pub async fn apply(
        &mut self,
        maps: &Maps,
        inputs: &[Input],
        cutoff: &Cutoff,
        mut observe: impl FnMut(Event),
    ) -> Result<()> {
        let mut job = Job { maps, inputs, cutoff, limits: Limits::default(), stops: HashMap::new() };
        let (mut halt, mut deadlocks) = (None, 0);
        loop {
            let Err(setback) = self.attempt(&job, &mut observe).await else { return halt.map_or(Ok(()), Err) };
            let stop = match setback {
                Setback::Replica(Failure::Fenced) => continue,
                Setback::Replica(Failure::Collided(cause)) if deadlocks < MAX_DEADLOCKS => {
                    tracing::warn!("trying again: {cause}");
                    deadlocks += 1;
                    continue;
                }
                Setback::Replica(failure) => return Err(self.give_up(self.error(failure)).await),
                Setback::Producer(Halt::Error(error)) => return Err(self.give_up(error).await),
                Setback::Producer(Halt::Unheard) => continue,
                Setback::Producer(Halt::Unapplied(error, part)) => match self.doubt(&part).await {
                    Err(Failure::Fenced) => continue,
                    outcome => return Err(outcome.map_or_else(|failure| self.error(failure), |()| error)),
                },
                Setback::Producer(Halt::Table(stop)) => *stop,
                Setback::Rejected(_, transactions, last)
                    if transactions > 1 && !self.settings.rules.no_commit_entries =>
                {
                    job.limits.narrow = Some((last, transactions.div_ceil(NARROWING)));
                    continue;
                }
                Setback::Rejected(rejection, transactions, commit) => {
                    match rejected(&rejection, commit).filter(|_| transactions == 1) {
                        Some(stop) => stop,
                        None => return Err(self.give_up(self.error(Failure::Rejected(rejection))).await),
                    }
                }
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
            halt = Some(stop.error()).filter(|_| self.settings.on_table_error == OnTableError::Stop);
        }
    }

    /// The reader and the history, as of the replica's last commit.
    pub async fn standing(&mut self) -> Result<&RestartPoint> {
        match self.take_restart_point().await {
            Ok(standing) => Ok(self.standing.insert(standing)),
            Err(Setback::Producer(Halt::Error(error))) => Err(error),
            Err(Setback::Replica(failure)) => Err(self.error(failure)),
            Err(_) => Err(self.error(Failure::Fenced)),
        }
    }

    /// What the metrics tell of the replica.
    pub async fn facts(&mut self, maps: &Maps) -> Result<ReplicaFacts> {
        let RestartPoint { reader, history } = self.standing().await?;
        let (position_time, open) = (history.last_entry.map(|last_entry| last_entry.time), reader.open_cycles());
        let tables = maps.iter().map(|map| (map.source, self.applier.state(map.source).verdict().0)).collect();
        let oldest_open_cycle = open.first().map(|cycle| cycle.time);
        Ok(ReplicaFacts { position_time, open_cycles: open.len(), oldest_open_cycle, tables })
    }

    /// Whether another command has changed the subscription. It also proves that the connection is alive.
    pub async fn was_fenced(&mut self) -> Result<bool> {
        match self.watchdog.watch(self.applier.check_fence()).await {
            Ok(()) => Ok(false),
            Err(Failure::Fenced) => {
                self.standing = None;
                Ok(true)
            }
            Err(failure) => Err(self.error(failure)),
        }
    }

    /// Stores, for `promote`, what is known and not applied.
    pub async fn set_backlog(&mut self, backlog: Option<Backlog>) -> Result<()> {
        self.tell(backlog).await.map_err(|failure| self.error(failure))
    }

    pub(super) async fn tell(&mut self, backlog: Option<Backlog>) -> Result<(), Failure> {
        if self.told.as_ref() != Some(&backlog) {
            self.watchdog.watch(self.applier.set_backlog(backlog.as_ref())).await?;
            self.told = Some(backlog);
        }
        Ok(())
    }

    pub(super) async fn take_restart_point(&mut self) -> Result<RestartPoint, Setback> {
        if let Some(standing) = self.standing.take() {
            return Ok(standing);
        }
        let stored = self.watchdog.watch(self.applier.resume()).await?;
        self.applied_at = stored.applied_at;
        self.left = stored.backlog.as_ref().and_then(|backlog| backlog.first);
        if let Some(at) = stored.promoted_at {
            return Err(promoted(&self.settings.subscription, at).into());
        }
        let (history, has_cycles) = (stored.history(), !stored.open_cycles.is_empty());
        let spill = Spill::new(self.settings.spill_folder.clone(), OPEN_CYCLE_BYTES);
        let mut reader = Reader::resume(stored.reader_state.unwrap_or_default(), stored.open_cycles, spill)?;
        if has_cycles {
            self.watchdog.watch(self.applier.open_entries(|cycle, chunk| reader.restore(cycle, chunk))).await??;
        }
        Ok(RestartPoint { reader, history })
    }

    async fn doubt(&mut self, part: &Part) -> Result<(), Failure> {
        let history = self.watchdog.watch(self.applier.resume()).await?.history();
        let doubt = StateChange::Gap(format!("{} holds older entries that were never applied", part.name()));
        part.unvouched(&history).for_each(|table| self.applier.change_state(table, |state| state.change(&doubt)));
        self.watchdog.watch(self.applier.commit()).await.map(drop)
    }

    /// Frees the fence, which an open transaction would hold against other commands.
    async fn give_up(&mut self, error: Error) -> Error {
        if error.kind() != ErrorKind::Unreachable {
            _ = self.watchdog.watch(self.applier.roll_back()).await;
        }
        error
    }

    pub(super) fn error(&self, failure: Failure) -> Error {
        failure.into_error(&self.settings.target)
    }
}

/// The stop for a table that rejected the transaction that commits at `commit`.
pub(super) fn rejected(rejection: &Rejection, commit: Position) -> Option<Stop> {
    let reason = format!(
        "the replica rejects the transaction that commits at entry {}: {}. Correct the replica's table, and run again",
        commit.sequence, rejection.cause
    );
    Some(Stop {
        table: rejection.table?,
        commit,
        stale: Stale { reason, remedy: Remedy::Correction { at_alter: false } },
    })
}
