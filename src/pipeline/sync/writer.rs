//! Applies the queue to the replica, through every outage. While another process is the writer, follows the replica.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use backon::ExponentialBackoff;
use jiff::{SignedDuration, Timestamp};
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

use super::SyncOptions;
use super::messages::{Message, StateHandle};
use super::queue::Queued;
use super::reporting::Reporter;
use crate::error::{Error, ErrorKind, Result};
use crate::pipeline::backoff::backoff;
use crate::pipeline::library::{self, Route};
use crate::pipeline::metrics::{Metrics, ReplicaFacts};
use crate::pipeline::reloading::MapsFolder;
use crate::pipeline::session::{Progress, Session};
use crate::pipeline::settings::{Cutoff, Settings};
use crate::reader::LastEntry;
use crate::replica::{FrozenWriter, Heartbeat, Library, Status, Subscription, Watchdog};
use crate::schema::Maps;
use crate::verdict::HaltReason;

const LONGEST_RECONNECT_WAIT: Duration = Duration::from_secs(5);
const STEP_DOWN_WAIT: Duration = Duration::from_millis(200);
/// A halt waits for a person, and each try reads the extract again.
const LONGEST_RETRY_WAIT: Duration = Duration::from_secs(15);
/// How often all tables are checked against their maps. With thousands of them, that takes a second.
const CHECK_INTERVAL: Duration = Duration::from_secs(300);
/// How often the tables are checked while `load` or `verify` has one, since a command that is killed leaves no sign.
const COPY_CHECK_INTERVAL: Duration = Duration::from_secs(3);
/// A standby reads the replica's whole status, which is too much for a short `--interval`.
const STANDBY_INTERVAL: Duration = Duration::from_secs(1);
/// Each commit leaves dead rows in the `jrnsync` schema. Autovacuum may be off or busy, and loses its count in a crash.
const COMMITS_A_VACUUM: u32 = 200;
/// Clocks differ by less than this, and time zones by more.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(10);

pub struct Links {
    pub state: StateHandle,
    pub route: Route,
    /// Whether this process is the writer, and has stored what it follows.
    pub is_writer: watch::Sender<bool>,
}

struct Writer {
    settings: Settings,
    options: SyncOptions,
    maps: MapsFolder,
    /// With the replica's own, as the state was last told.
    maps_in_use: Maps,
    metrics: Metrics,
    state: StateHandle,
    route: Route,
    is_writer: watch::Sender<bool>,
    /// Of the last connection, whose server process the next one ends.
    predecessor: Option<Watchdog>,
    previous: Option<Session>,
    /// Whether anything has worked yet. Until then, a wrong set-up ends the process.
    has_worked: bool,
    /// When the tables are next checked against the maps, even with nothing to apply.
    check_tables_at: Option<Instant>,
    /// After a halt, no run starts before this.
    paused_until: Option<Instant>,
    retry_waits: ExponentialBackoff,
    reconnect_waits: ExponentialBackoff,
    commits_since_vacuum: u32,
    warned_of_clock: bool,
    /// Its queue is then of the old journal, which a `rejoin` while it had no connection would let it apply.
    has_seen_promotion: bool,
    /// Doubles with each takeover, so that two processes that are only slow cannot replace each other for ever.
    frozen_after: Duration,
}

/// Ends when the sender of `stop` is dropped, or for a wrong set-up before anything has worked.
pub async fn write(
    settings: Settings,
    options: SyncOptions,
    maps: MapsFolder,
    metrics: Metrics,
    Links { state, route, is_writer }: Links,
    woken: Arc<Notify>,
    mut stop: watch::Receiver<()>,
) -> Result<()> {
    state.send(Message::Maps(maps.current().clone()));
    let mut writer = Writer {
        frozen_after: settings.patience,
        settings,
        options,
        maps_in_use: maps.current().clone(),
        maps,
        metrics,
        state,
        route,
        is_writer,
        predecessor: None,
        previous: None,
        has_worked: false,
        check_tables_at: None,
        paused_until: None,
        retry_waits: backoff(LONGEST_RETRY_WAIT),
        reconnect_waits: backoff(LONGEST_RECONNECT_WAIT),
        commits_since_vacuum: 0,
        warned_of_clock: false,
        has_seen_promotion: false,
    };
    loop {
        let connected = tokio::select! {
            connected = Box::pin(writer.connect()) => connected,
            _ = stop.changed() => return Ok(()),
        };
        let served = async {
            let (mut session, mut reporter) = connected?;
            let outcome = Box::pin(writer.serve(&mut session, &mut reporter, &woken, &mut stop)).await;
            // If the connection still answers, it goes on showing that a `sync` is there until the next one does.
            let stepping_down = timeout(STEP_DOWN_WAIT, Heartbeat::step_down(&mut session.writer.subscription));
            if outcome.is_err() && matches!(stepping_down.await, Ok(Ok(()))) {
                writer.previous = Some(session);
            }
            outcome
        };
        let error = match Box::pin(served).await {
            Err(error) if error.kind() != ErrorKind::Usage || writer.has_worked => error,
            ended => return ended,
        };
        writer.is_writer.send_replace(false);
        writer.state.send(Message::TargetConnection(Err(error)));
        writer.state.send(Message::Standby(false));
        if timeout(writer.reconnect_waits.next().unwrap_or(LONGEST_RECONNECT_WAIT), stop.changed()).await.is_ok() {
            return Ok(());
        }
    }
}

impl Writer {
    /// Returns once no other process is the writer.
    async fn connect(&mut self) -> Result<(Session, Reporter)> {
        let mut session = Session::connect(&self.settings).await?;
        let predecessor = self.predecessor.as_ref().map(Watchdog::backend);
        let heartbeat = session.ask(Heartbeat::start(&session.writer.subscription, predecessor)).await?;
        (self.predecessor, self.previous) = (Some(session.watchdog.clone()), None);
        if !session.become_writer(Duration::from_secs(1)).await? {
            tracing::info!("another process is the writer of {:?}: standing by", self.settings.subscription);
            self.state.send(Message::Standby(true));
            self.state.send(Message::Halt(HaltReason::Stopped, None));
            let take_over = async {
                // A long wait, since PostgreSQL logs each one that runs out.
                while !session.become_writer(Duration::from_secs(600)).await? {}
                Ok::<_, Error>(())
            };
            let follow = async {
                loop {
                    let Err(error) = self.follow().await;
                    self.state.send(Message::TargetConnection(Err(error)));
                    sleep(STANDBY_INTERVAL).await;
                }
            };
            tokio::select! { taken = take_over => taken?, () = follow => {} }
            self.state.send(Message::Standby(false));
        }
        tracing::info!("this process is the writer of {:?} in {}", self.settings.subscription, self.settings.target);
        let SyncOptions { interval, delay, .. } = self.options;
        Ok((session, Reporter::new(heartbeat, self.state.clone(), interval, !delay.is_zero())))
    }

    /// Reports what the writer has stored, and ends it if it freezes. This has a connection of its own, since the
    /// session's waits for the lock.
    async fn follow(&mut self) -> Result<Infallible> {
        let Settings { target, subscription, patience, .. } = self.settings.clone();
        let client = target.connect().await?;
        loop {
            self.reload_maps();
            let status = async {
                if let Some(frozen) = FrozenWriter::find(&client, &subscription, self.frozen_after).await? {
                    self.frozen_after = self.frozen_after.saturating_mul(2);
                    frozen.terminate(&client).await?;
                }
                Status::read(&client, &subscription).await
            };
            let status = target.within(patience, status).await?;
            self.has_seen_promotion |= status.stored.promoted_at.is_some();
            self.state.send(Message::Facts(ReplicaFacts::of(&status)));
            self.state
                .send(Message::Replica { history: status.stored.history(), applied_at: status.stored.applied_at });
            self.state.send(Message::TargetConnection(Ok(())));
            sleep(self.options.interval.max(STANDBY_INTERVAL)).await;
        }
    }

    /// Works until the connection fails, or `sync` is told to stop.
    async fn serve(
        &mut self,
        session: &mut Session,
        reporter: &mut Reporter,
        woken: &Notify,
        stop: &mut watch::Receiver<()>,
    ) -> Result<()> {
        self.start_afresh();
        while stop.has_changed().is_ok() {
            let outcome = match self.turn(session, reporter).await {
                Err(error) if error.kind() == ErrorKind::Unreachable => return Err(error),
                Err(error) if error.kind() == ErrorKind::Usage && !self.has_worked => return Err(error),
                outcome => outcome,
            };
            self.reconnect_waits = backoff(LONGEST_RECONNECT_WAIT);
            match &outcome {
                Ok(_) if self.paused_until.is_some() => {}
                Ok(_) => self.state.send(Message::Halt(HaltReason::Stopped, None)),
                Err(error) => {
                    self.has_seen_promotion |= is_promoted(session).await?;
                    self.state.send(Message::Halt(HaltReason::Stopped, Some(error.clone())));
                    self.paused_until = Some(Instant::now() + self.retry_waits.next().unwrap_or(LONGEST_RETRY_WAIT));
                }
            }
            self.state.send(Message::TargetConnection(Ok(())));
            if outcome != Ok(true) {
                reporter.store_outstanding(session, &self.maps_in_use).await?;
                reporter.read_verdict(session).await?;
                tokio::select! {
                    _ = timeout(self.options.interval, woken.notified()) => {}
                    _ = stop.changed() => {}
                }
            }
        }
        if reporter.store_outstanding(session, &self.maps_in_use).await? {
            session.ask(Heartbeat::sign_off(&session.writer.subscription)).await?;
        }
        Ok(())
    }

    /// Returns whether there may be more to apply at once.
    async fn turn(&mut self, session: &mut Session, reporter: &mut Reporter) -> Result<bool> {
        self.reload_maps();
        if session.was_fenced().await? {
            self.start_afresh();
        }
        self.paused_until.take_if(|until| *until <= Instant::now());
        if self.paused_until.is_some() {
            return Ok(false);
        }
        if self.has_seen_promotion && !is_promoted(session).await? {
            return Err(Error::halted(
                "the subscription has rejoined since this sync began. Stop it, and start a new one",
            ));
        }
        if self.check_tables_at.is_some_and(|at| at <= Instant::now()) {
            session.check_owner(self.maps.current()).await?;
            library::store_selection(session, self.settings.selection.as_ref(), self.route, self.maps.current())
                .await?;
            self.apply(session, reporter, &[]).await?;
            self.has_worked = true;
            self.is_writer.send_if_modified(|is_writer| !std::mem::replace(is_writer, true));
            // From here on, the replica knows that a `sync` may hold work.
            reporter.store_outstanding(session, &self.maps_in_use).await?;
        }
        let extracts = self.state.ask(Message::NextRun).await?;
        if extracts.is_empty() {
            return Ok(false);
        }
        reporter.fall_behind(session).await?;
        let before = session.restart_point().await?.history.position();
        // The first copies come with the catalog, and need their tables marked from the first entry on.
        let Subscription { library, tables, .. } = &session.writer.subscription;
        let is_unlisted = |library: &Library| !library.is_live && library.unlisted().next().is_some();
        let has_marks = || tables.states().any(|(_, state)| state.mark().is_some());
        if before.is_none() && library.as_ref().is_some_and(is_unlisted) && !has_marks() {
            return Ok(false);
        }
        let is_refusal = |error: &Error| error.kind() == ErrorKind::Refused;
        match self.apply(session, reporter, &extracts).await {
            // One at a time, each is either applied or shown to be the one at fault.
            Err(error) if is_refusal(&error) => {
                for extract in extracts.chunks(1) {
                    let outcome = if extracts.len() > 1 {
                        self.apply(session, reporter, extract).await
                    } else {
                        Err(error.clone())
                    };
                    match outcome {
                        Err(error) if is_refusal(&error) => {
                            self.state.send(Message::RunEnded(extract.to_vec(), Some(error)));
                            break;
                        }
                        outcome => outcome?,
                    }
                }
            }
            outcome => outcome?,
        }
        self.retry_waits = backoff(LONGEST_RETRY_WAIT);
        if self.commits_since_vacuum >= COMMITS_A_VACUUM {
            self.commits_since_vacuum = 0;
            session.ask(session.writer.subscription.vacuum()).await?;
        }
        // Under `--delay` more falls due all the time, and that can wait for the next interval.
        Ok(self.options.delay.is_zero() && session.restart_point().await?.history.position() != before)
    }

    /// For when the maps, the connection or the subscription have changed, which may also have ended a halt.
    fn start_afresh(&mut self) {
        (self.check_tables_at, self.paused_until) = (Some(Instant::now()), None);
    }

    fn reload_maps(&mut self) {
        if self.maps.refresh() {
            self.maps_in_use = self.maps.current().clone();
            self.state.send(Message::Maps(self.maps_in_use.clone()));
            self.start_afresh();
        }
        self.state.send(Message::Halt(HaltReason::Maps, self.maps.fault().cloned()));
    }

    /// Makes one run, and reports where it leaves the replica.
    async fn apply(&mut self, session: &mut Session, reporter: &mut Reporter, extracts: &[Queued]) -> Result<()> {
        let (maps, cutoff) = (self.maps.current(), self.cutoff());
        let inputs: Vec<_> = extracts.iter().map(|extract| extract.input.clone()).collect();
        let observe = |event: Progress| {
            if let Progress::Committed { counters, last_entry, took } = event {
                self.metrics.committed(counters, took);
                self.commits_since_vacuum = self.commits_since_vacuum.saturating_add(1);
                self.state.send(Message::Committed(last_entry));
                tracing::debug!(entries = counters.entries, transactions = counters.committed, "committed");
            }
        };
        let outcome = session.apply(maps, &inputs, &cutoff, observe).await;
        if outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Unreachable) {
            return outcome;
        }
        let maps = &session.maps(maps)?;
        if !maps.is_clone_of(&self.maps_in_use) {
            self.maps_in_use = maps.clone();
            self.state.send(Message::Maps(maps.clone()));
        }
        reporter.note_change();
        reporter.read_verdict(session).await?;
        let history = session.restart_point().await?.history.clone();
        let last_entry = history.last_entry;
        self.state.send(Message::Replica { history, applied_at: session.applied_at });
        if outcome.is_ok() {
            let is_being_copied = session.writer.subscription.tables.states().any(|(_, state)| state.is_being_copied());
            let copy_check = is_being_copied.then(|| Instant::now() + COPY_CHECK_INTERVAL);
            // A run with extracts may have looked only at their tables.
            let check =
                self.check_tables_at.filter(|_| !extracts.is_empty()).unwrap_or(Instant::now() + CHECK_INTERVAL);
            self.check_tables_at = copy_check.into_iter().chain(session.next_try(maps)).chain([check]).min();
            self.state.send(Message::RunEnded(extracts.to_vec(), None));
        }
        self.check_clock(last_entry);
        outcome
    }

    fn check_clock(&mut self, last_entry: Option<LastEntry>) {
        let now = Timestamp::now();
        if let Some(LastEntry { time, .. }) = last_entry
            && time.instant(&self.options.zone, now).duration_since(now) > CLOCK_SKEW
            && !std::mem::replace(&mut self.warned_of_clock, true)
        {
            tracing::warn!(
                "the journal's time {time} is still to come here, so ages are wrong. Check --source-timezone"
            );
        }
    }

    fn cutoff(&self) -> Cutoff {
        let (zone, now, due) = (self.options.zone.clone(), Timestamp::now(), self.options.due());
        if self.options.delay.is_zero() {
            Cutoff::None
        } else {
            Cutoff::Due(Arc::new(move |time| time.instant(&zone, now) <= due))
        }
    }
}

async fn is_promoted(session: &Session) -> Result<bool> {
    Ok(session.ask(session.writer.subscription.read_position()).await?.promoted_at.is_some())
}
