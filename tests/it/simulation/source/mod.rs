//! A source with concurrent jobs and locks. It writes a journal, but knows its committed rows without reading it.

mod foreign_keys;
mod statements;
mod whole_tables;

use std::collections::HashMap;

use fastrand::Rng;
use jrnsync::demo::writer::{Cycle, Journal, NO_CYCLE, Record, Savepoint};

use super::history::{Action, Setup, Step};
use super::tables::{Member, PARTS, Row, Rows, describe, members};

pub const JOBS: usize = 3;

/// A job by its index, or `None` for work outside commitment control.
type Worker = Option<usize>;

/// Held until the job's cycle ends, also past a rollback to a savepoint.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Lock {
    Member,
    Record(u64),
    Id(i32),
    Code(char),
}

enum Change {
    Row { member: usize, rrn: u64, before: Option<Row>, after: Option<Row> },
    Clear { member: usize, before: Rows },
}

struct Transaction {
    cycle: Cycle,
    changes: Vec<Change>,
    savepoints: Vec<OpenSavepoint>,
    /// Whether a key passed from row to row, so that a part of the changes could hold it twice.
    shifted_keys: bool,
}

struct OpenSavepoint {
    written: Savepoint,
    marked: bool,
    changes_before: usize,
}

pub struct Source {
    pub journal: Journal,
    /// Each state that was committed, with the number of entries that the journal had by then.
    pub states: Vec<(usize, String)>,
    setup: Setup,
    pub members: Vec<Member>,
    /// The members that this history works on: the fewer, the more the jobs meet.
    busy: Vec<usize>,
    current: Vec<Rows>,
    committed: Vec<Rows>,
    locks: HashMap<(usize, Lock), usize>,
    jobs: [Option<Transaction>; JOBS],
}

impl Source {
    pub fn new(setup: Setup) -> Self {
        Self::of(members(setup.indicators), setup)
    }

    pub fn of(members: Vec<Member>, setup: Setup) -> Self {
        let mut random = Rng::with_seed(!setup.seed);
        let mut busy: Vec<_> = (0..random.usize(1..7)).map(|_| random.usize(..members.len())).collect();
        busy.extend(busy.iter().any(|&member| members[member].foreign_key.is_some()).then_some(PARTS));
        Self {
            journal: Journal::starting_at(setup.first_sequence),
            states: vec![(0, String::new())],
            setup,
            busy,
            current: vec![Rows::new(); members.len()],
            committed: vec![Rows::new(); members.len()],
            members,
            locks: HashMap::new(),
            jobs: Default::default(),
        }
    }

    pub fn act(&mut self, step: Step) {
        let random = &mut Rng::with_seed(step.seed);
        let (job, member) = (random.usize(..JOBS), self.busy[random.usize(..self.busy.len())]);
        self.act_on(member, job, step.action, random);
    }

    pub fn act_on(&mut self, member: usize, job: usize, action: Action, random: &mut Rng) {
        let worker = (random.u8(..4) > 0).then_some(job);
        // Low numbers recur, and outfiles with whole seconds could not place them if they all had the same time.
        self.journal.step_clock(self.setup.restarts.into());
        match action {
            Action::Insert => {
                self.insert(worker, member, random);
                self.add_many_children(member, job, random);
            }
            Action::Update => self.update(worker, member, random),
            Action::Delete => self.delete(worker, member, random),
            Action::Commit => self.commit(job),
            Action::Rollback => self.roll_back(job, random),
            Action::Savepoint => self.set_savepoint(job, random.bool()),
            Action::EndSavepoint => self.end_savepoint(job, random),
            Action::FastClear => self.fast_clear(job, member, random),
            Action::ClearMember => self.clear_member(member),
            Action::SwitchReceiver => self.journal.switch_receiver(),
            Action::Upset if self.setup.restarts => self.restart_numbers(),
            Action::Upset => self.journal.step_clock(-random.i64(1..600)),
            Action::Noise => match random.u8(..4) {
                0 => self.journal.skip_numbers(random.u64(1..20)),
                1 => self.journal.step_clock(random.i64(1..600)),
                2 => _ = self.journal.entry(NO_CYCLE, "C BC"),
                _ => _ = self.journal.table_entry(NO_CYCLE, "F OP", &self.members[member].table),
            },
            Action::Deliver => {}
        }
        if self.is_idle() {
            assert_eq!(self.current, self.committed, "the model contradicts itself");
        }
    }

    pub fn is_idle(&self) -> bool {
        self.jobs.iter().all(Option::is_none)
    }

    fn insert(&mut self, worker: Worker, member: usize, random: &mut Rng) {
        let row = self.random_row(member, random);
        let rows = &self.current[member];
        let free = (1..rows.keys().last().map_or(0, |&last| last)).filter(|rrn| !rows.contains_key(rrn));
        let reused = random.choice(free.collect::<Vec<_>>()).filter(|_| random.bool());
        self.insert_row(worker, member, row, reused);
    }

    fn insert_row(&mut self, worker: Worker, member: usize, row: Row, reused: Option<u64>) {
        let Some(cycle) = self.start_change(worker, member, reused, None, Some(row)) else { return };
        let (table, values) = (&self.members[member].table, self.members[member].values(row));
        let Record { rrn, .. } = match reused {
            Some(rrn) => self.journal.insert_at(cycle, table, rrn, &values),
            None => self.journal.insert(cycle, table, &values),
        };
        self.finish_change(worker, member, rrn, Some(row));
    }

    fn update(&mut self, worker: Worker, member: usize, random: &mut Rng) {
        let Some((&rrn, &before)) = random.choice(&self.current[member]) else { return };
        let other = self.random_row(member, random);
        let (after, field) = match random.u8(..4) {
            0 => (Row { id: other.id, ..before }, "ID"),
            1 => (Row { code: other.code, ..before }, "CODE"),
            _ => (Row { quantity: other.quantity, ..before }, "QTY"),
        };
        let Some(cycle) = self.start_change(worker, member, Some(rrn), Some(before), Some(after)) else { return };
        let (record, values) = (self.record(member, rrn, before), self.members[member].values(after));
        if self.setup.indicators && random.u8(..4) == 0 {
            let fields = [field, if self.members[member].unique_id { "ID" } else { field }];
            self.journal.update_minimized(cycle, &record, &values, &fields);
        } else {
            self.journal.update(cycle, &record, &values);
        }
        self.finish_change(worker, member, rrn, Some(after));
    }

    /// Updates a row outside commitment control, with whole images. Gives its record number and its id.
    pub fn update_quantity(&mut self, member: usize, random: &mut Rng) -> Option<(u64, i32)> {
        let (&rrn, &before) = random.choice(&self.current[member])?;
        let after = Row { quantity: self.random_row(member, random).quantity, ..before };
        let cycle = self.start_change(None, member, Some(rrn), Some(before), Some(after))?;
        self.journal.update(cycle, &self.record(member, rrn, before), &self.members[member].values(after));
        self.finish_change(None, member, rrn, Some(after));
        Some((rrn, before.id))
    }

    fn delete(&mut self, worker: Worker, member: usize, random: &mut Rng) {
        let Some((&rrn, &before)) = random.choice(&self.current[member]) else { return };
        let Some(cycle) = self.start_change(worker, member, Some(rrn), Some(before), None) else { return };
        self.journal.delete(cycle, &self.record(member, rrn, before));
        self.finish_change(worker, member, rrn, None);
    }

    fn record(&self, member: usize, rrn: u64, row: Row) -> Record {
        self.members[member].table.record(rrn, &self.members[member].values(row))
    }

    fn random_row(&self, member: usize, random: &mut Rng) -> Row {
        let null = self.setup.indicators && random.u8(..5) == 0;
        Row {
            id: random.i32(1..12),
            code: random.char('a'..='l'),
            quantity: (!null).then(|| random.i32(-999..1000)),
            added: self.members[member].altered.then(|| random.i32(0..100)),
        }
    }

    fn keys(&self, member: usize, row: Option<Row>) -> Vec<Lock> {
        let Member { unique_id, unique_code, .. } = self.members[member];
        let keys = row.map(|row| [unique_id.then_some(Lock::Id(row.id)), unique_code.then_some(Lock::Code(row.code))]);
        keys.into_iter().flatten().flatten().collect()
    }

    /// The cycle in which to write the change, unless it would break a constraint or have to wait for a lock.
    fn start_change(
        &mut self,
        worker: Worker,
        member: usize,
        rrn: Option<u64>,
        before: Option<Row>,
        after: Option<Row>,
    ) -> Option<Cycle> {
        let new_keys = self.keys(member, after);
        let mut others = self.current[member].iter().filter(|&(&other, _)| Some(other) != rrn);
        let duplicate = others.any(|(_, &row)| self.keys(member, Some(row)).iter().any(|key| new_keys.contains(key)));
        // The job that locked a member can still write to it outside commitment control.
        let needed = [rrn.map(Lock::Record), worker.map(|_| Lock::Member)].into_iter().flatten();
        let mut needed = needed.chain(self.keys(member, before)).chain(new_keys);
        let waits = needed.any(|lock| self.locks.get(&(member, lock)).is_some_and(|&job| Some(job) != worker));
        if duplicate || waits || !self.keeps_references(worker, member, before, after) {
            return None;
        }
        match (worker, self.pending_clear(member)) {
            (Some(job), _) => Some(self.transaction(job).cycle),
            // What a rollback to a savepoint set after the clear does to such a write has never been observed.
            (None, Some((job, index)))
                if self.transaction(job).savepoints.iter().any(|open| open.changes_before > index) =>
            {
                None
            }
            (None, _) => Some(NO_CYCLE),
        }
    }

    fn finish_change(&mut self, worker: Worker, member: usize, rrn: u64, after: Option<Row>) {
        let before = set(&mut self.current[member], rrn, after);
        if let Some(job) = worker {
            let locks = [self.keys(member, before), self.keys(member, after), vec![Lock::Record(rrn)]].concat();
            self.locks.extend(locks.into_iter().map(|lock| ((member, lock), job)));
            let parents = [before, after].map(|row| self.parent_key(member, row));
            self.locks.extend(parents.into_iter().flatten().map(|key| ((PARTS, key), job)));
        }
        let change = Change::Row { member, rrn, before, after };
        match worker.or(self.pending_clear(member).map(|(job, _)| job)) {
            Some(job) => self.transaction(job).changes.push(change),
            None => self.publish(vec![change]),
        }
    }

    /// The job with an uncommitted clear of the member, and the place of the last one among its changes.
    fn pending_clear(&self, member: usize) -> Option<(usize, usize)> {
        let &job = self.locks.get(&(member, Lock::Member))?;
        let clears = |change: &Change| matches!(change, Change::Clear { member: cleared, .. } if *cleared == member);
        Some((job, self.jobs[job].as_ref()?.changes.iter().rposition(clears)?))
    }

    fn transaction(&mut self, job: usize) -> &mut Transaction {
        self.jobs[job].get_or_insert_with(|| Transaction {
            cycle: self.journal.begin(),
            changes: Vec::new(),
            savepoints: Vec::new(),
            shifted_keys: false,
        })
    }

    fn is_used_by_others(&self, member: usize, worker: Worker) -> bool {
        self.locks.iter().any(|(&(locked, _), &job)| locked == member && Some(job) != worker)
    }

    fn fast_clear(&mut self, job: usize, member: usize, random: &mut Rng) {
        if !self.members[member].alone || self.is_tied(member) {
            return;
        }
        let (cycle, table) = (self.transaction(job).cycle, self.members[member].table.clone());
        if self.is_used_by_others(member, Some(job)) {
            return self.journal.fail_to_clear(cycle, &table);
        }
        let clear = if random.bool() { Journal::truncate } else { Journal::delete_all };
        clear(&mut self.journal, cycle, &table);
        self.locks.insert((member, Lock::Member), job);
        let before = std::mem::take(&mut self.current[member]);
        self.transaction(job).changes.push(Change::Clear { member, before });
    }

    fn clear_member(&mut self, member: usize) {
        let has_children = self.is_parent(member) && self.referred_to().next().is_some();
        if !self.is_used_by_others(member, None) && !has_children {
            self.journal.clear_member(&self.members[member].table);
            let before = std::mem::take(&mut self.current[member]);
            self.publish(vec![Change::Clear { member, before }]);
        }
    }

    fn set_savepoint(&mut self, job: usize, marked: bool) {
        let Transaction { cycle, ref changes, .. } = *self.transaction(job);
        let changes_before = changes.len();
        let written = if marked { self.journal.savepoint(cycle) } else { self.journal.unmarked_savepoint(cycle) };
        self.transaction(job).savepoints.push(OpenSavepoint { written, marked, changes_before });
    }

    fn end_savepoint(&mut self, job: usize, random: &mut Rng) {
        let Some(open) = self.jobs[job].as_mut().filter(|open| !open.savepoints.is_empty()) else { return };
        let savepoint = open.savepoints.split_off(random.usize(..open.savepoints.len())).swap_remove(0);
        // Only a savepoint's entries can show that a clear was undone.
        if random.u8(..4) == 0 || !savepoint.marked && has_clear(&open.changes[savepoint.changes_before..]) {
            return self.journal.release(savepoint.written);
        }
        let undone = open.changes.split_off(savepoint.changes_before);
        self.undo(undone);
        let roll_back = if random.bool() { Journal::rollback_to } else { Journal::rollback_to_with_false_removal };
        roll_back(&mut self.journal, savepoint.written);
    }

    pub fn commit_all(&mut self) {
        (0..JOBS).for_each(|job| self.commit(job));
    }

    fn commit(&mut self, job: usize) {
        let Some(transaction) = self.end_cycle(job) else { return };
        self.journal.commit(transaction.cycle);
        self.publish(transaction.changes);
    }

    fn roll_back(&mut self, job: usize, random: &mut Rng) {
        let Some(Transaction { cycle, mut changes, shifted_keys, .. }) = self.end_cycle(job) else { return };
        if random.u8(..4) == 0 && !has_clear(&changes) && !shifted_keys {
            let kept = random.usize(..=changes.len());
            self.undo(changes.split_off(kept));
            self.journal.rollback_incompletely(cycle, kept);
            self.publish(changes);
        } else {
            self.undo(changes);
            self.journal.rollback(cycle);
        }
    }

    fn end_cycle(&mut self, job: usize) -> Option<Transaction> {
        self.locks.retain(|_, holder| *holder != job);
        self.jobs[job].take()
    }

    fn restart_numbers(&mut self) {
        self.commit_all();
        self.journal.step_clock(1);
        self.journal.restart_numbers();
    }

    fn undo(&mut self, changes: Vec<Change>) {
        for change in changes.into_iter().rev() {
            match change {
                Change::Row { member, rrn, before, .. } => _ = set(&mut self.current[member], rrn, before),
                Change::Clear { member, before } => self.current[member] = before,
            }
        }
    }

    fn publish(&mut self, changes: Vec<Change>) {
        for change in changes {
            match change {
                Change::Row { member, rrn, after, .. } => _ = set(&mut self.committed[member], rrn, after),
                Change::Clear { member, .. } => self.committed[member].clear(),
            }
        }
        self.states.push((self.journal.entries().len(), describe(&self.members, &self.committed)));
    }
}

fn has_clear(changes: &[Change]) -> bool {
    changes.iter().any(|change| matches!(change, Change::Clear { .. }))
}

fn set(rows: &mut Rows, rrn: u64, row: Option<Row>) -> Option<Row> {
    match row {
        Some(row) => rows.insert(rrn, row),
        None => rows.remove(&rrn),
    }
}
