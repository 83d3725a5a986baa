//! Which copy begins next, how far they all are, and how long one that keeps coming back waits.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::arrivals::CopyFile;
use super::needs::Work;
use crate::name::ObjectName;
use crate::replica::{CopyProgress, RunningCopy};

const LONGEST_WAIT: Duration = Duration::from_secs(3600);
/// One or two failures are what a lock or an ALTER at the source causes.
const FAILURES_TO_TELL: u32 = 3;
/// A table's queries and commits take about as long as so many rows.
const ROWS_A_TABLE: u64 = 2000;

#[derive(Clone)]
pub(super) struct Task {
    pub table: ObjectName,
    pub work: Work,
    pub map: String,
    pub rows: u64,
    pub proven_at: Option<Timestamp>,
    pub via: Via,
}

#[derive(Clone)]
pub(super) enum Via {
    Host,
    File(CopyFile),
    /// A person has yet to fetch it.
    Nowhere,
}

pub(super) struct Schedule {
    first_wait: Duration,
    waiting: Vec<Task>,
    /// Each with the rows that it has read.
    running: BTreeMap<ObjectName, (Task, u64)>,
    tries: BTreeMap<ObjectName, Tries>,
    /// Until then, copies from the host may begin.
    open_until: Option<Instant>,
    /// Since when loads have been going on, and the rows of those that have ended.
    done: Option<(Instant, u64)>,
}

struct Tries {
    ended: Instant,
    /// Loads that work count too, since a table can go stale again after each.
    count: u32,
    failures: u32,
    cause: String,
}

impl Schedule {
    pub fn new(first_wait: Duration) -> Self {
        let (waiting, running, tries) = Default::default();
        Self { first_wait, waiting, running, tries, open_until: None, done: None }
    }

    /// Takes what the tables needed at `read_at`.
    pub fn plan(&mut self, mut tasks: Vec<Task>, read_at: Instant) {
        tasks.retain_mut(|task| match self.tries.get(&task.table).filter(|tries| tries.ended >= read_at) {
            _ if self.running.contains_key(&task.table) => false,
            // One that has failed since stays listed, or its alert would flicker.
            Some(tries) => {
                task.via = Via::Nowhere;
                tries.failures > 0
            }
            None => true,
        });
        // If audits cannot keep up, those of small tables must not starve the others.
        tasks.sort_by_key(|task| (task.work, task.proven_at.filter(|_| task.work == Work::Audit), task.rows));
        self.waiting = tasks;
        let is_waiting = |table: &ObjectName| self.waiting.iter().any(|task| task.table == *table);
        self.tries.retain(|table, tries| read_at - tries.ended.min(read_at) < 2 * LONGEST_WAIT || is_waiting(table));
        if self.loads().all(|(task, _)| !self.running.contains_key(&task.table) && self.is_waited_for(task, read_at)) {
            self.done = None;
        }
    }

    /// Whether a copy from the host is due, and waits only for [`Self::open`].
    pub fn wants_host(&self, now: Instant) -> bool {
        self.open_until <= Some(now)
            && self.waiting.iter().any(|task| matches!(task.via, Via::Host) && !self.is_waited_for(task, now))
    }

    pub fn open(&mut self, until: Option<Instant>) {
        self.open_until = until;
    }

    pub fn next(&mut self, now: Instant) -> Option<Task> {
        let may_begin = |task: &Task| match task.via {
            Via::File(_) => true,
            Via::Nowhere => false,
            Via::Host => {
                let is_in_turn = task.work != Work::Audit || self.running.is_empty();
                Some(now) < self.open_until && is_in_turn && !self.is_waited_for(task, now)
            }
        };
        let task = self.waiting.remove(self.waiting.iter().position(may_begin)?);
        if task.work != Work::Audit {
            self.done.get_or_insert((now, 0));
        }
        self.running.insert(task.table, (task.clone(), 0));
        Some(task)
    }

    fn is_waited_for(&self, task: &Task, now: Instant) -> bool {
        self.tries.get(&task.table).filter(|tries| tries.count > 0).is_some_and(|tries| {
            now < tries.ended + self.first_wait.saturating_mul(2u32.saturating_pow(tries.count - 1)).min(LONGEST_WAIT)
        })
    }

    pub fn advance(&mut self, table: ObjectName, rows: u64) {
        self.running.entry(table).and_modify(|(_, read)| *read = rows);
    }

    pub fn end(&mut self, table: ObjectName, failure: Option<String>, now: Instant) {
        let Some((task, rows)) = self.running.remove(&table) else { return };
        let tries =
            self.tries.entry(table).or_insert(Tries { ended: now, count: 0, failures: 0, cause: String::new() });
        tries.ended = now;
        tries.count = if task.work == Work::Audit && failure.is_none() { 0 } else { tries.count.saturating_add(1) };
        tries.failures = match (&failure, &task.via) {
            (None, _) => 0,
            // No second try of a file comes by itself.
            (Some(_), Via::File(_)) => FAILURES_TO_TELL,
            (Some(_), _) => tries.failures.saturating_add(1),
        };
        if let Some((_, done)) = self.done.as_mut().filter(|_| task.work != Work::Audit) {
            *done += rows + ROWS_A_TABLE;
        }
        if let Some(cause) = failure {
            tries.cause = cause;
            // It is listed until the next plan, and begins only after that.
            self.waiting.push(Task { via: Via::Nowhere, ..task });
        }
    }

    /// For when the copies that were running have been dropped.
    pub fn interrupt(&mut self) {
        (self.waiting, self.running, self.open_until, self.done) = Default::default();
    }

    fn all(&self) -> impl Iterator<Item = (&Task, u64)> {
        self.running.values().map(|(task, rows)| (task, *rows)).chain(self.waiting.iter().map(|task| (task, 0)))
    }

    fn loads(&self) -> impl Iterator<Item = (&Task, u64)> {
        self.all().filter(|(task, _)| task.work != Work::Audit)
    }

    pub fn progress(&self, now: Instant) -> CopyProgress {
        let running = self.running.values().map(|(task, rows)| RunningCopy {
            table: task.table,
            is_audit: task.work == Work::Audit,
            rows: *rows,
            expected_rows: task.rows,
        });
        let failing = self.all().filter_map(|(task, _)| {
            let tries = self.tries.get(&task.table).filter(|tries| tries.failures >= FAILURES_TO_TELL)?;
            Some((task.table, tries.cause.clone()))
        });
        let to_load = self.loads().count();
        let rows_left = self.loads().map(|(task, read)| task.rows.saturating_sub(read)).fold(0, u64::saturating_add);
        let seconds_left = self.done.filter(|_| to_load > 0).and_then(|(since, done)| {
            let done = done + self.loads().map(|(_, read)| read).sum::<u64>();
            let left = rows_left as f64 + to_load as f64 * ROWS_A_TABLE as f64;
            (done > 0).then(|| ((now - since).as_secs_f64() * left / done as f64).ceil() as u64)
        });
        let (running, failing) = (running.collect(), failing.collect());
        CopyProgress { running, to_load, rows_left, seconds_left, waits_for: None, failing }
    }
}
