//! What the source, the writer and the metrics share.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use tokio::sync::Notify;

use super::SyncOptions;
use super::inbox::Inbox;
use crate::error::{Error, Result};
use crate::pipeline::metrics::{Gauges, HaltReason, Metrics, ReplicaFacts};
use crate::schema::Maps;
use crate::source::Nudge;

pub struct Board {
    pub metrics: Metrics,
    pub zone: TimeZone,
    pub delay: Duration,
    pub interval: Duration,
    /// The inbox has something new for the writer.
    pub delivered: Notify,
    /// The writer has made room, or has news of the position.
    pub taken: Notify,
    started: Timestamp,
    state: Mutex<State>,
}

pub struct State {
    pub inbox: Inbox,
    pub replica: ReplicaFacts,
    pub source_alive: Option<Timestamp>,
    pub source: Link,
    pub target: Link,
    pub standby: bool,
    /// What the folder held at the start is not all known yet, so a lag of 0 says nothing.
    pub starting: bool,
    /// Wakes the thread that watches a folder, as `taken` wakes a task.
    pub nudge: Option<Nudge>,
    halts: BTreeMap<HaltReason, String>,
}

#[derive(Clone, PartialEq)]
pub enum Link {
    Untried,
    Up,
    Down(String),
}

impl Board {
    pub fn new(subscription: &str, options: &SyncOptions, maps: Maps) -> Result<Arc<Self>> {
        let state = State {
            inbox: Inbox::new(maps),
            replica: ReplicaFacts::default(),
            source_alive: None,
            source: Link::Untried,
            target: Link::Untried,
            standby: false,
            starting: false,
            nudge: None,
            halts: BTreeMap::new(),
        };
        Ok(Arc::new(Self {
            metrics: Metrics::new(subscription)?,
            zone: options.zone.clone(),
            delay: options.delay,
            interval: options.interval,
            delivered: Notify::new(),
            taken: Notify::new(),
            started: Timestamp::now(),
            state: Mutex::new(state),
        }))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn wake_source(&self) {
        self.taken.notify_one();
        self.state().nudge.iter().for_each(Nudge::send);
    }

    pub fn gauges(&self) -> Gauges {
        let state = self.state();
        let pending = if state.standby { Default::default() } else { state.inbox.pending(&self.zone) };
        Gauges {
            oldest_pending: pending.waiting_since,
            pending_entries: pending.entries,
            // A restart must not make a silent source look alive.
            source_alive: state.source_alive.or(state.inbox.applied_at()).or(Some(self.started)),
            delay: self.delay,
            replica: state.replica.clone(),
            halts: state.halts().map(|(reason, _)| reason).collect(),
            source_up: state.source == Link::Up,
            target_up: state.target == Link::Up,
            standby: state.standby,
        }
    }
}

impl State {
    /// Sets or clears a reason for an operator to act. It is logged when it changes, not each time that it is met.
    pub fn halt(&mut self, reason: HaltReason, cause: Option<&Error>) {
        match cause.map(ToString::to_string) {
            Some(cause) if self.halts.get(&reason) == Some(&cause) => {}
            Some(cause) => {
                tracing::error!("{cause}");
                self.halts.insert(reason, cause);
            }
            None => {
                if self.halts.remove(&reason).is_some() {
                    tracing::info!(?reason, "a halt is over");
                }
            }
        }
    }

    pub fn halts(&self) -> impl Iterator<Item = (HaltReason, &str)> {
        let refused = self.inbox.refusal().filter(|_| !self.standby).map(|cause| (HaltReason::RefusedFile, cause));
        self.halts.iter().map(|(&reason, cause)| (reason, cause.as_str())).chain(refused)
    }

    /// Why it is not applying what arrives, if it is not.
    pub fn unready(&self) -> Option<&'static str> {
        let causes = [
            (self.target != Link::Up, "the replica is not connected"),
            (self.standby, "another process is the writer"),
            (self.source != Link::Up, "the source cannot be read"),
            (self.halts().next().is_some(), "halted; the log says why"),
            (self.starting, "the files that were there at the start are being read"),
        ];
        causes.into_iter().find_map(|(holds, cause)| holds.then_some(cause))
    }

    pub fn proved_alive(&mut self, at: Timestamp) {
        self.source_alive = self.source_alive.max(Some(at));
    }
}

impl Link {
    /// Logs a change, and stays quiet through an outage.
    pub fn report(&mut self, what: &str, failure: Option<&Error>) {
        let now = failure.map_or(Self::Up, |error| Self::Down(error.to_string()));
        match (&*self, &now) {
            (before, Self::Down(cause)) if *before != now => tracing::warn!("{cause}; trying again"),
            (Self::Down(_), Self::Up) => tracing::info!("{what} is back"),
            _ => {}
        }
        *self = now;
    }
}

/// Waits that double after each failure, up to a limit.
pub struct Backoff {
    next: Duration,
    longest: Duration,
}

impl Backoff {
    const FIRST: Duration = Duration::from_millis(100);

    pub fn up_to(longest: Duration) -> Self {
        Self { next: Self::FIRST, longest }
    }

    pub fn next(&mut self) -> Duration {
        let doubled = (self.next * 2).min(self.longest);
        std::mem::replace(&mut self.next, doubled)
    }

    pub fn reset(&mut self) {
        self.next = Self::FIRST;
    }
}
