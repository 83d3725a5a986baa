//! Commitment control: cycles, savepoints, fast clears, and the entries that undo them.

use super::ebcdic::put_digits;
use super::entry::{Cycle, Job};
use super::journal::Journal;
use super::table::{Record, Table};

const CLERK: Job = Job { number: 104_201, user: "CLERK", name: "QPADEV0001", program: "ORDENTRY" };
const JOURNALING_RESTARTS: [&str; 4] = ["F EJ", "D EF", "D JF", "F JM"];

/// A change that a rollback would have to take back.
#[derive(Debug)]
pub(super) enum Undo {
    Insert(Record),
    Update { before: Record, after: Record },
    Delete(Record),
    Clear { table: Table, last_rrn: u64 },
}

#[derive(Clone, Copy, Debug)]
pub struct Savepoint {
    cycle: Cycle,
    /// The number of its `C SB`, on a system that writes one.
    mark: Option<u64>,
    changes_before: usize,
}

impl Journal {
    /// `C SC`.
    pub fn begin(&mut self) -> Cycle {
        self.begin_as(CLERK)
    }

    pub fn begin_as(&mut self, job: Job) -> Cycle {
        let entry = self.entry(job.no_cycle(), "C SC");
        entry.cycle.id = entry.sequence;
        let cycle = entry.cycle;
        self.undo.insert(cycle.id, Vec::new());
        cycle
    }

    /// `C CM`.
    pub fn commit(&mut self, cycle: Cycle) {
        self.undo.remove(&cycle.id);
        self.entry(cycle, "C CM");
    }

    /// The undo entries, last change first, and `C RB`.
    pub fn rollback(&mut self, cycle: Cycle) {
        self.end_in_rollback(cycle, 0, 0);
    }

    /// A rollback that gives up early, and leaves the cycle's first `kept` changes in the tables.
    pub fn rollback_incompletely(&mut self, cycle: Cycle, kept: usize) {
        self.end_in_rollback(cycle, kept, 1);
    }

    fn end_in_rollback(&mut self, cycle: Cycle, kept: usize, flag: u8) {
        let restored = self.undo_changes(cycle, kept);
        self.undo.remove(&cycle.id);
        self.entry(cycle, "C RB").flag = flag;
        restored.iter().for_each(|table| self.journaling_entries(cycle.job, table, &JOURNALING_RESTARTS, true));
    }

    /// Drops what a rollback of the cycle would need, so that a huge one can be written in flat memory.
    pub fn never_roll_back(&mut self, cycle: Cycle) {
        self.undo.remove(&cycle.id);
    }

    /// `C SB`.
    pub fn savepoint(&mut self, cycle: Cycle) -> Savepoint {
        self.entry(cycle, "C SB").data = vec![1];
        Savepoint { mark: Some(self.sequence()), ..self.unmarked_savepoint(cycle) }
    }

    /// A savepoint on a system that journals none: only undo entries show a rollback to it.
    pub fn unmarked_savepoint(&self, cycle: Cycle) -> Savepoint {
        Savepoint { cycle, mark: None, changes_before: self.undo.get(&cycle.id).map_or(0, Vec::len) }
    }

    /// `C SQ`.
    pub fn release(&mut self, savepoint: Savepoint) {
        self.end_savepoint(savepoint, "C SQ");
    }

    /// The undo entries and `C SU`.
    pub fn rollback_to(&mut self, savepoint: Savepoint) {
        let Savepoint { cycle, changes_before, .. } = savepoint;
        let restored = self.undo_changes(cycle, changes_before);
        self.end_savepoint(savepoint, "C SU");
        restored.iter().for_each(|table| self.journaling_entries(cycle.job, table, &JOURNALING_RESTARTS, true));
    }

    /// The other way in which the system undoes a clear: with an `F MD`, though the member is still there.
    pub fn rollback_to_with_false_removal(&mut self, savepoint: Savepoint) {
        let Savepoint { cycle, changes_before, .. } = savepoint;
        let restored = self.undo_changes(cycle, changes_before);
        self.end_savepoint(savepoint, "C SU");
        for table in &restored {
            self.table_entry(cycle.job.no_cycle(), "F MD", table);
            self.journaling_entries(cycle.job, table, &JOURNALING_RESTARTS[1..], true);
        }
    }

    fn end_savepoint(&mut self, savepoint: Savepoint, kind: &'static str) {
        if let Some(mark) = savepoint.mark {
            put_digits(&mut self.entry(savepoint.cycle, kind).data, mark, 20);
        }
    }

    /// `TRUNCATE` under commitment control, with all the entries that come with it.
    pub fn truncate(&mut self, cycle: Cycle, table: &Table) {
        self.fast_clear(cycle, table, 8);
    }

    /// `DELETE` without `WHERE` under commitment control, with all the entries that come with it.
    pub fn delete_all(&mut self, cycle: Cycle, table: &Table) {
        self.fast_clear(cycle, table, 3);
    }

    /// A fast clear that the system tries and gives up.
    pub fn fail_to_clear(&mut self, cycle: Cycle, table: &Table) {
        let savepoint = self.savepoint(cycle);
        self.attempt(cycle.job, table, 3);
        self.rollback_to(savepoint);
    }

    fn fast_clear(&mut self, cycle: Cycle, table: &Table, subtype: u8) {
        let savepoint = self.savepoint(cycle);
        self.attempt(cycle.job, table, subtype);
        self.journaling_entries(cycle.job, table, &JOURNALING_RESTARTS, true);
        self.change_file(cycle, table, subtype);
        let last_rrn = std::mem::take(self.last_rrn(table));
        self.remember(cycle, || Undo::Clear { table: table.clone(), last_rrn });
        self.release(savepoint);
    }

    pub(super) fn remember(&mut self, cycle: Cycle, change: impl FnOnce() -> Undo) {
        if let Some(changes) = self.undo.get_mut(&cycle.id) {
            changes.push(change());
        }
    }

    /// Undoes all but the first `kept` changes. Returns the tables whose clears were among them.
    fn undo_changes(&mut self, cycle: Cycle, kept: usize) -> Vec<Table> {
        let undone = self.undo.get_mut(&cycle.id).map(|changes| changes.split_off(kept));
        assert!(undone.is_some(), "cycle {} cannot be rolled back", cycle.id);
        let mut restored = Vec::new();
        for change in undone.into_iter().flatten().rev() {
            match change {
                Undo::Insert(record) => _ = self.row_entry(cycle, "R DR", &record),
                Undo::Delete(record) => _ = self.row_entry(cycle, "R UR", &record),
                Undo::Update { before, after } => {
                    self.row_entry(cycle, "R BR", &after);
                    self.row_entry(cycle, "R UR", &before);
                }
                Undo::Clear { table, last_rrn } => {
                    *self.last_rrn(&table) = last_rrn;
                    restored.retain(|other: &Table| other.source() != table.source());
                    restored.push(table);
                }
            }
        }
        restored
    }
}
