//! The one owner of what `sync` knows. It takes messages on a thread of its own, and publishes a snapshot.
//!
//! It waits for neither the source nor the replica, so the snapshot stays true while one of them hangs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::{Notify, watch};

use super::SyncOptions;
use super::messages::{Message, Outstanding, SourceEvent, SourceProgress, SourceReply};
use super::position::ReplicaPosition;
use super::queue::{Queue, Queued, waits_at_gaps};
use crate::error::{Error, Result};
use crate::name::ObjectName;
use crate::pipeline::metrics::{Gauges, ReplicaFacts};
use crate::reader::Rules;
use crate::verdict::{Halt, HaltReason};

/// Uploads can overtake each other, so a gap is a halt only once it has lasted this long.
const GAP_GRACE: Duration = Duration::from_secs(1);

pub struct State {
    options: SyncOptions,
    rules: Rules,
    wake_source: Box<dyn Fn() + Send>,
    wake_writer: Arc<Notify>,
    started: Timestamp,
    queue: Queue,
    progress: SourceProgress,
    /// For the next reply to the source.
    start_over: bool,
    lob_tables: BTreeSet<ObjectName>,
    source_alive: Option<Timestamp>,
    position: ReplicaPosition,
    applied_at: Option<Timestamp>,
    facts: ReplicaFacts,
    standby: bool,
    /// The outcome of the last try to reach each of them.
    source: Option<Result<()>>,
    target: Option<Result<()>>,
    halts: BTreeMap<HaltReason, String>,
    gap_since: Option<Instant>,
}

/// What HTTP answers from. It holds times and no ages, so lag rises without a new snapshot.
pub struct Snapshot {
    pub gauges: Gauges,
    /// Why this process is not applying what arrives, if it is not.
    pub unready: Option<&'static str>,
}

impl State {
    pub fn new(
        options: SyncOptions,
        rules: Rules,
        wake_source: Box<dyn Fn() + Send>,
        wake_writer: Arc<Notify>,
    ) -> Self {
        Self {
            options,
            rules,
            wake_source,
            wake_writer,
            started: Timestamp::now(),
            queue: Queue::default(),
            progress: SourceProgress::default(),
            start_over: false,
            lob_tables: BTreeSet::new(),
            source_alive: None,
            position: ReplicaPosition::default(),
            applied_at: None,
            facts: ReplicaFacts::default(),
            standby: false,
            source: None,
            target: None,
            halts: BTreeMap::new(),
            gap_since: None,
        }
    }

    /// Ends when nobody reads the snapshots any more.
    pub fn run(mut self, messages: &mpsc::Receiver<Message>, snapshots: &watch::Sender<Arc<Snapshot>>) {
        while let Ok(first) = messages.recv() {
            // A snapshot costs a plan, so one serves all the messages that have piled up.
            let piled_up: Vec<_> = messages.try_iter().collect();
            std::iter::once(first).chain(piled_up).for_each(|message| self.handle(message));
            self.look_for_gap();
            if snapshots.send(Arc::new(self.snapshot())).is_err() {
                return;
            }
        }
    }

    fn handle(&mut self, message: Message) {
        match message {
            Message::SourceReport(events, progress, reply) => _ = reply.send(self.take_report(events, progress)),
            Message::SourceConnection(outcome) => note_connection(&mut self.source, outcome, "the source"),
            Message::TargetConnection(outcome) => note_connection(&mut self.target, outcome, "the replica"),
            Message::Halt(reason, cause) => self.halt(reason, cause),
            Message::Maps(maps) => {
                self.lob_tables = maps.iter().filter(|map| map.first_lob().is_some()).map(|map| map.source).collect();
                self.queue.use_maps(maps);
            }
            Message::Standby(standby) => {
                // A standby takes old extracts for applied without checking them, which a writer may not.
                if std::mem::replace(&mut self.standby, standby) && !standby {
                    self.restart_source();
                }
            }
            Message::Facts(facts) => self.facts = facts,
            Message::Committed(last_entry) => {
                if self.position.move_to(last_entry) {
                    self.restart_source();
                }
            }
            Message::Replica { history, applied_at } => {
                self.applied_at = applied_at;
                let (is_first, moved) = (!self.position.is_known(), history.position() != self.position.current());
                if self.position.set_history(history) || is_first {
                    self.restart_source();
                }
                if moved || is_first {
                    self.queue.drop_applied(&self.position, self.standby);
                    (self.wake_source)();
                }
            }
            Message::RunEnded(extracts, refusal) => {
                self.queue.end_run(&extracts, refusal.as_ref(), &self.position);
                (self.wake_source)();
                if refusal.is_some() {
                    // The extracts after the refused one may be sound.
                    self.wake_writer.notify_one();
                }
            }
            Message::NextRun(reply) => _ = reply.send(self.next_run()),
            Message::Outstanding(reply) => _ = reply.send(self.outstanding()),
        }
    }

    fn take_report(&mut self, events: Vec<SourceEvent>, progress: SourceProgress) -> SourceReply {
        let has_news = events.iter().any(|event| !matches!(event, SourceEvent::Alive(_)));
        for event in events {
            match event {
                SourceEvent::Read(path, input, seen) => self.queue.add(path, input, seen, &self.position, self.standby),
                SourceEvent::Unreadable(path, cause) => self.queue.add_unreadable(path, &cause),
                SourceEvent::Gone(path) => self.queue.remove(&path),
                SourceEvent::AllGone => self.queue.clear(),
                SourceEvent::Alive(at) => self.source_alive = self.source_alive.max(Some(at)),
            }
        }
        let start_over = std::mem::take(&mut self.start_over);
        let read_again = match start_over {
            true => self.queue.take_overflow(),
            false => self.queue.refill(&self.position, progress.is_complete),
        };
        // The source made its report before it knew what this reply asks of it.
        let is_complete = progress.is_complete && !start_over && read_again.is_empty();
        if has_news || (is_complete && !self.progress.is_complete) {
            self.wake_writer.notify_one();
        }
        self.progress = SourceProgress { is_complete, ..progress };
        SourceReply {
            applied: self.queue.take_applied(),
            read_again,
            start_over,
            waiting: self.queue.inputs().len(),
            last_entry: self.position.is_known().then(|| self.position.last_entry()),
            applied_at: self.applied_at,
            is_writer: self.target == Some(Ok(())) && !self.standby && self.position.is_known(),
            lob_tables: self.lob_tables.clone(),
        }
    }

    fn restart_source(&mut self) {
        (self.start_over, self.progress.is_complete) = (true, false);
        (self.wake_source)();
    }

    fn next_run(&self) -> Vec<Queued> {
        // With no overlap to check, an extract that is applied too early makes an older, unread one useless.
        let checks_order = waits_at_gaps(self.rules) && self.position.current().is_some();
        let SyncOptions { zone, delay, .. } = &self.options;
        let is_due = || delay.is_zero() || self.queue.is_due(&self.position, zone, self.options.due());
        if !((checks_order || self.progress.is_complete) && is_due()) {
            return Vec::new();
        }
        self.queue.ready(&self.position, self.rules).unwrap_or_default().into_iter().cloned().collect()
    }

    fn look_for_gap(&mut self) {
        let gap = match self.queue.ready(&self.position, self.rules) {
            Ok(ready) if !ready.is_empty() => None,
            Ok(_) => self.position.lost_error().filter(|_| self.unfetched() == 0),
            // A standby leaves it to the writer, whose folder may hold what this one lacks.
            Err(gap) => self.position.lost_error().or((self.position.is_known() && !self.standby).then_some(gap)),
        };
        // An unread extract may fill it.
        if gap.is_some() && !self.progress.is_complete {
            return;
        }
        self.gap_since = gap.as_ref().map(|_| self.gap_since.unwrap_or_else(Instant::now));
        let has_lasted = self.gap_since.is_some_and(|since| since.elapsed() >= GAP_GRACE);
        self.halt(HaltReason::Gap, gap.filter(|_| has_lasted));
    }

    /// Logs a halt when it changes, not each time that it is met.
    fn halt(&mut self, reason: HaltReason, cause: Option<Error>) {
        match cause.map(|cause| cause.to_string()) {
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

    fn halts(&self) -> impl Iterator<Item = Halt> {
        let refused = self.queue.first_refusal().filter(|_| !self.standby);
        let halts = self.halts.iter().chain(refused.map(|cause| (&HaltReason::RefusedFile, cause)));
        halts.map(|(&reason, cause)| Halt { reason, message: cause.clone() })
    }

    fn unfetched(&self) -> u64 {
        self.progress.unfetched.saturating_add(self.queue.overflow_entries())
    }

    /// The entries that are known and not applied, and the time from which lag counts.
    fn lag(&self) -> (u64, Option<Timestamp>) {
        let (zone, now) = (&self.options.zone, Timestamp::now());
        let (queued, unfetched, lost) =
            (self.queue.pending(&self.position, zone), self.unfetched(), self.position.lost());
        let position_time = self.position.last_entry().map(|last_entry| last_entry.time.instant(zone, now).min(now));
        // Entries that are not at hand may hold a commit as old as the last entry before them.
        let unfetched_since = || self.queue.end(zone).or(position_time).filter(|_| unfetched > 0);
        let lost_since = lost.map(|(_, noticed)| position_time.map_or(noticed, |time| time.min(noticed)));
        // Lag 0 says "caught up", which takes both a position and a source that has been read.
        let unknown_since = (!self.position.is_known() || !self.progress.has_started).then_some(self.started);
        let since = [queued.waiting_since.or_else(unfetched_since), lost_since, unknown_since];
        let entries = queued.entries.saturating_add(unfetched).max(lost.map_or(0, |(entries, _)| entries));
        (entries, since.into_iter().flatten().min())
    }

    fn outstanding(&mut self) -> Outstanding {
        let lag = self.lag();
        Outstanding {
            extracts: self.queue.inputs().cloned().collect(),
            unfetched: self.unfetched(),
            entries: lag.0,
            highest_position: self.position.highest(),
            unreadable: self.queue.unreadable().clone(),
            replaced: self.queue.take_replaced(),
            halts: self.halts().collect(),
            is_caught_up: self.is_caught_up(lag),
        }
    }

    fn is_caught_up(&self, lag: (u64, Option<Timestamp>)) -> bool {
        let is_read = self.progress.is_complete && !self.progress.is_receiving;
        let is_halted = self.halts().any(|halt| halt.holds_up_work());
        is_read && lag == (0, None) && self.queue.inputs().len() == 0 && !is_halted
    }

    pub fn snapshot(&self) -> Snapshot {
        let (lag @ (pending_entries, oldest_pending), target_up) = (self.lag(), self.target == Some(Ok(())));
        let replica = ReplicaFacts {
            position_time: self.position.last_entry().map(|last_entry| last_entry.time),
            // A standby's facts have the writer's own word in them.
            is_clean: self.facts.is_clean && target_up && (self.standby || self.is_caught_up(lag)),
            ..self.facts.clone()
        };
        let gauges = Gauges {
            oldest_pending,
            pending_entries,
            // A restart must not make a silent source look alive.
            source_alive: self.source_alive.or(self.applied_at).or(Some(self.started)),
            delay: self.options.delay,
            replica,
            halts: self.halts().map(|halt| halt.reason).collect(),
            source_up: self.source == Some(Ok(())),
            target_up,
            standby: self.standby,
        };
        let causes = [
            (!gauges.target_up, "the replica is not connected"),
            (gauges.standby, "another process is the writer"),
            (!gauges.source_up, "the source cannot be read"),
            (!gauges.halts.is_empty(), "halted; the log says why"),
            (!self.progress.has_started, "what the source held at the start is being read"),
        ];
        Snapshot { gauges, unready: causes.into_iter().find_map(|(holds, cause)| holds.then_some(cause)) }
    }
}

/// Logs a change, and stays quiet through an outage.
fn note_connection(last: &mut Option<Result<()>>, outcome: Result<()>, what: &str) {
    match (&*last, &outcome) {
        (before, Err(cause)) if before.as_ref() != Some(&outcome) => tracing::warn!("{cause}; trying again"),
        (Some(Err(_)), Ok(())) => tracing::info!("{what} is back"),
        _ => {}
    }
    *last = Some(outcome);
}
