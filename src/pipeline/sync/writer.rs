//! Empties the inbox into the replica, through every outage.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};

use super::board::{Backoff, Board};
use super::inbox::{Letter, Next};
use super::reloading::MapsFolder;
use crate::error::{Error, ErrorKind, Result};
use crate::pipeline::metrics::{HaltReason, ReplicaFacts};
use crate::pipeline::session::{Event, Session};
use crate::pipeline::settings::{Cutoff, Settings};
use crate::replica::Backlog;

const LONGEST_RECONNECT_WAIT: Duration = Duration::from_secs(5);
/// A stop waits for a person, and each try at it reads the extract again.
const LONGEST_RETRY_WAIT: Duration = Duration::from_secs(15);
/// How often the tables are looked over while `load` or `verify` has one: if killed, it leaves no other sign.
const LOAN_REVIEW: Duration = Duration::from_secs(3);
/// Clocks differ by less than this, and time zones by more.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(10);

/// The extract that fills a gap may be in the folder already, and only be waiting its turn to be read.
const GAP_GRACE: Duration = Duration::from_secs(1);

struct Writer<'a> {
    settings: &'a Settings,
    maps: MapsFolder,
    board: &'a Board,
    /// Whether anything has worked yet. Until then, a wrong set-up ends the process.
    has_worked: bool,
    /// When the tables are next checked against the maps, even with nothing to apply.
    review: Option<Instant>,
    /// Until when a stop is not tried again.
    stopped: Option<Instant>,
    retries: Backoff,
    warned_of_clock: bool,
    gap_since: Option<Instant>,
}

/// Ends only for a wrong set-up, before anything has worked.
pub async fn write(settings: &Settings, maps: MapsFolder, board: &Board) -> Error {
    let retries = Backoff::up_to(LONGEST_RETRY_WAIT);
    let mut writer = Writer {
        settings,
        maps,
        board,
        has_worked: false,
        review: None,
        stopped: None,
        retries,
        warned_of_clock: false,
        gap_since: None,
    };
    let (mut backoff, mut predecessor) = (Backoff::up_to(LONGEST_RECONNECT_WAIT), None);
    loop {
        let error = match Session::connect(settings, predecessor.as_ref()).await {
            Ok(mut session) => {
                predecessor = Some(session.watchdog.clone());
                writer.serve(&mut session, &mut backoff).await
            }
            Err(error) => error,
        };
        if error.kind() == ErrorKind::Usage && !writer.has_worked {
            return error;
        }
        {
            let mut state = board.state();
            state.target.report("the replica", Some(&error));
            state.standby = false;
        }
        tokio::time::sleep(backoff.next()).await;
    }
}

impl Writer<'_> {
    /// Works for as long as the connection does.
    async fn serve(&mut self, session: &mut Session, backoff: &mut Backoff) -> Error {
        if let Err(error) = self.stand_by(session).await {
            return error;
        }
        (self.review, self.stopped) = (Some(Instant::now()), None);
        loop {
            let outcome = match self.turn(session).await {
                Err(error) if error.kind() == ErrorKind::Unreachable => return error,
                Err(error) if error.kind() == ErrorKind::Usage && !self.has_worked => return error,
                outcome => outcome,
            };
            backoff.reset();
            self.board.state().target.report("the replica", None);
            match &outcome {
                Ok(_) if self.stopped.is_some() => {}
                Ok(_) => self.board.state().halt(HaltReason::Stopped, None),
                Err(error) => {
                    self.board.state().halt(HaltReason::Stopped, Some(error));
                    self.stopped = Some(Instant::now() + self.retries.next());
                }
            }
            if outcome != Ok(true) {
                if let Err(error) = session.set_backlog(self.backlog()).await {
                    return error;
                }
                _ = tokio::time::timeout(self.board.interval, self.board.delivered.notified()).await;
            }
        }
    }

    /// Waits until no other process is the writer.
    async fn stand_by(&mut self, session: &mut Session) -> Result<()> {
        let mut wait = Duration::from_secs(1);
        while !session.become_writer(wait).await? {
            let mut state = self.board.state();
            state.target.report("the replica", None);
            if !std::mem::replace(&mut state.standby, true) {
                tracing::info!("another process is the writer of {:?}: standing by", self.settings.subscription);
            }
            // PostgreSQL logs each wait that runs out.
            wait = Duration::from_secs(600);
        }
        self.board.state().standby = false;
        tracing::info!("this process is the writer of {:?} in {}", self.settings.subscription, self.settings.target);
        Ok(())
    }

    /// Says whether it applied anything, and so may have more to do.
    async fn turn(&mut self, session: &mut Session) -> Result<bool> {
        if self.maps.refresh().await {
            self.board.state().inbox.use_maps(self.maps.current().clone());
            (self.review, self.stopped) = (Some(Instant::now()), None);
        }
        self.board.state().halt(HaltReason::Maps, self.maps.fault());
        if session.was_fenced().await? {
            (self.review, self.stopped) = (Some(Instant::now()), None);
        }
        if self.stopped.is_some_and(|until| Instant::now() < until) {
            return Ok(false);
        }
        self.stopped = None;
        if self.review.is_some_and(|at| at <= Instant::now()) {
            self.apply(session, &[]).await?;
            self.has_worked = true;
        }
        let next = self.board.state().inbox.next(self.settings.rules);
        self.report_gap(if let Next::Gap(gap) = &next { Some(gap) } else { None });
        let (Next::Apply(letters), true) = (next, self.is_due()) else { return Ok(false) };
        let before = self.board.state().inbox.position();
        match self.apply(session, &letters).await {
            // Alone, each is either applied or shown to be the one at fault.
            Err(error) if error.kind() == ErrorKind::Refused && letters.len() > 1 => {
                self.apply_apart(session, &letters).await?
            }
            Err(error) if error.kind() == ErrorKind::Refused => self.board.state().inbox.settle(&letters, Some(&error)),
            outcome => outcome?,
        }
        self.retries.reset();
        // With a delay, more falls due all the time, and is taken an interval at a time.
        Ok(self.board.delay.is_zero() && self.board.state().inbox.position() != before)
    }

    fn report_gap(&mut self, gap: Option<&Error>) {
        self.gap_since = gap.map(|_| self.gap_since.unwrap_or_else(Instant::now));
        let has_lasted = self.gap_since.is_some_and(|since| since.elapsed() >= GAP_GRACE);
        self.board.state().halt(HaltReason::Gap, gap.filter(|_| has_lasted));
    }

    async fn apply_apart(&mut self, session: &mut Session, letters: &[Letter]) -> Result<()> {
        for letter in letters.chunks(1) {
            match self.apply(session, letter).await {
                Err(error) if error.kind() == ErrorKind::Refused => {
                    self.board.state().inbox.settle(letter, Some(&error));
                    // Those after it may be sound, and merely have to wait for it.
                    self.board.delivered.notify_one();
                    break;
                }
                outcome => outcome?,
            }
        }
        Ok(())
    }

    async fn apply(&mut self, session: &mut Session, letters: &[Letter]) -> Result<()> {
        let (board, inputs) = (self.board, letters.iter().map(|letter| letter.input.clone()).collect::<Vec<_>>());
        let observe = |event: Event| {
            if let Event::Committed { counters, last_entry, took } = event {
                board.metrics.committed(counters, took);
                let mut state = board.state();
                state.inbox.advance(last_entry);
                state.replica.position_time = last_entry.map(|last_entry| last_entry.time);
                tracing::debug!(entries = counters.entries, transactions = counters.committed, "committed");
            }
        };
        let outcome = session.apply(self.maps.current(), &inputs, &self.cutoff(), observe).await;
        if outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Unreachable) {
            return outcome;
        }
        let maps = self.maps.current();
        let facts = session.facts(maps).await?;
        let has_loan = maps.iter().any(|map| session.applier.state(map.source).is_borrowed());
        self.review = if outcome.is_err() { self.review } else { has_loan.then(|| Instant::now() + LOAN_REVIEW) };
        self.publish(session, facts).await?;
        if outcome.is_ok() {
            board.state().inbox.settle(letters, None);
        }
        board.wake_source();
        outcome
    }

    async fn publish(&mut self, session: &mut Session, facts: ReplicaFacts) -> Result<()> {
        let now = Timestamp::now();
        let ahead =
            facts.position_time.filter(|time| time.instant(&self.board.zone, now).duration_since(now) > CLOCK_SKEW);
        if let Some(time) = ahead.filter(|_| !std::mem::replace(&mut self.warned_of_clock, true)) {
            tracing::warn!(
                "the journal's time {time} is still to come here, so ages are wrong. Check --source-timezone"
            );
        }
        let applied_at = session.applied_at;
        let history = &session.standing().await?.history;
        let mut state = self.board.state();
        state.inbox.stand(history, applied_at);
        state.replica = facts;
        Ok(())
    }

    /// What a promotion now would lose.
    fn backlog(&self) -> Option<Backlog> {
        let state = self.board.state();
        let pending = state.inbox.pending(&self.board.zone);
        let halt = state.halts().find(|&(reason, _)| reason != HaltReason::Maps).map(|(_, cause)| cause.to_owned());
        let waits = pending.waiting_since.map(|_| match self.board.delay.is_zero() {
            true => "sync is catching up".to_owned(),
            false => "--delay holds them back".to_owned(),
        });
        halt.or(waits).map(|reason| Backlog { entries: pending.entries, reason, first: None, through: None })
    }

    fn is_due(&self) -> bool {
        self.board.delay.is_zero() || self.board.state().inbox.is_due(&self.board.zone, self.due())
    }

    fn due(&self) -> Timestamp {
        Timestamp::now().checked_sub(self.board.delay).unwrap_or(Timestamp::MIN)
    }

    fn cutoff(&self) -> Cutoff {
        let (zone, now, due) = (self.board.zone.clone(), Timestamp::now(), self.due());
        if self.board.delay.is_zero() {
            Cutoff::None
        } else {
            Cutoff::Due(Arc::new(move |time| time.instant(&zone, now) <= due))
        }
    }
}
