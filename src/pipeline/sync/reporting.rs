//! Keeps the verdict true under a running `sync`: tells the replica what is outstanding, and reads the verdict back.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::messages::{Message, Outstanding, StateHandle};
use crate::error::{ErrorKind, Result};
use crate::pipeline::backlog::{file_name, high_water};
use crate::pipeline::input;
use crate::pipeline::metrics::ReplicaFacts;
use crate::pipeline::session::Session;
use crate::pipeline::settings::Cutoff;
use crate::replica::Heartbeat;
use crate::schema::Maps;
use crate::verdict::{Backlog, HighWaterMark, WriterState};

/// A DBA can drop a table at any time, and no journal entry tells of that.
const VERDICT_INTERVAL: Duration = Duration::from_secs(5);
/// A reading this quick is worth making after every change.
const CHEAP: Duration = Duration::from_millis(20);
/// Beyond a few intervals, so that a busy machine does not let the lease run out.
const LEASE_MARGIN: Duration = Duration::from_secs(10);

/// Lasts as long as one connection.
pub struct Reporter {
    heartbeat: Heartbeat,
    state: StateHandle,
    interval: Duration,
    is_delayed: bool,
    /// The unreadable files that the backlog has been told of.
    unreadable: BTreeMap<PathBuf, String>,
    /// When the verdict was last read, and how long that took.
    last_read: Option<(Instant, Duration)>,
    has_changed: bool,
}

impl Reporter {
    pub fn new(heartbeat: Heartbeat, state: StateHandle, interval: Duration, is_delayed: bool) -> Self {
        let (unreadable, last_read, has_changed) = Default::default();
        Self { heartbeat, state, interval, is_delayed, unreadable, last_read, has_changed }
    }

    /// Tells the replica what a promotion now would lose. Returns whether that is nothing.
    pub async fn store_outstanding(&mut self, session: &mut Session, maps: &Maps) -> Result<bool> {
        let outstanding = self.state.ask(Message::Outstanding).await?;
        if !outstanding.is_caught_up {
            self.fall_behind(session).await?;
            self.raise_backlog(session, maps, &outstanding).await?;
        }
        let replaced = |backlog: &mut Backlog| {
            outstanding.replaced.iter().for_each(|file| backlog.note_readable(&file_name(file)))
        };
        self.has_changed |= session.update_backlog(replaced).await?;
        self.unreadable = outstanding.unreadable;
        let subscription = &session.writer.subscription;
        session.ask(self.heartbeat.store_halts(subscription, outstanding.halts)).await?;
        if outstanding.is_caught_up {
            session.ask(self.heartbeat.renew(subscription, Some(self.interval * 3 + LEASE_MARGIN))).await?;
        }
        Ok(outstanding.is_caught_up)
    }

    /// Takes back the word that nothing waits.
    pub async fn fall_behind(&mut self, session: &Session) -> Result<()> {
        session.ask(self.heartbeat.renew(&session.writer.subscription, None)).await
    }

    async fn raise_backlog(&mut self, session: &mut Session, maps: &Maps, outstanding: &Outstanding) -> Result<()> {
        let plan = match session.restart_point().await {
            Ok(point) => input::plan(point.history.clone(), &outstanding.extracts, maps),
            Err(error) if error.kind() == ErrorKind::Unreachable => return Err(error),
            // Every run halts on this too, as after a promotion, and that halt keeps the verdict from being clean.
            Err(_) => return Ok(()),
        };
        let halt = outstanding.halts.iter().find(|halt| halt.holds_up_work());
        let reason = match halt {
            Some(halt) => &halt.message,
            None if self.is_delayed => Cutoff::DELAYED,
            None => "sync is catching up",
        };
        let end = plan.end();
        let unfetched = end.filter(|_| outstanding.unfetched > 0).map(|end| end.next());
        let unseen = unfetched.max(outstanding.highest_position).filter(|&through| plan.is_new(through));
        let unseen = unseen.map(|through| HighWaterMark::unseen(through, outstanding.entries, reason.to_owned()));
        let new_files = outstanding.unreadable.iter().filter(|&(file, cause)| self.unreadable.get(file) != Some(cause));
        let raise = |backlog: &mut Backlog| {
            high_water(&plan, false, reason).into_iter().chain(unseen).for_each(|mark| backlog.raise(mark));
            new_files.for_each(|(file, cause)| backlog.note_unreadable(file_name(file), cause.clone(), end));
        };
        self.has_changed |= session.update_backlog(raise).await?;
        Ok(())
    }

    pub fn note_change(&mut self) {
        self.has_changed = true;
    }

    /// Reads the verdict for the metrics, if that is due. With thousands of tables that is slow, so it gets at most a
    /// tenth of the time.
    pub async fn read_verdict(&mut self, session: &Session) -> Result<()> {
        let least = if self.has_changed { Duration::ZERO } else { VERDICT_INTERVAL };
        let is_early = |(at, took): (Instant, Duration)| at.elapsed() < least.max(took.saturating_sub(CHEAP) * 9);
        if !self.last_read.is_some_and(is_early) {
            let started = Instant::now();
            let mut status = session.status().await?;
            // The owner of the state knows these sooner than the replica does, and adds them.
            (status.verdict.writer, status.verdict.halts) = (WriterState::CaughtUp, Vec::new());
            self.state.send(Message::Facts(ReplicaFacts::of(&status)));
            (self.last_read, self.has_changed) = (Some((Instant::now(), started.elapsed())), false);
        }
        Ok(())
    }
}
