//! What happens to a table as a whole, with no entry for the rows that it changes.

use fastrand::Rng;
use jrnsync::demo::writer::{Column, NO_CYCLE};

use super::{JOBS, Rows, Source};

impl Source {
    /// Adds or widens a column, in one entry or in two. Gives whether the new map tells what older rows then hold.
    pub fn alter(&mut self, member: usize, random: &mut Rng) -> bool {
        self.wait_for_locks(member);
        let (table, entries) = (self.members[member].table.clone(), random.u8(..3));
        let cycle = if entries == 0 { NO_CYCLE } else { self.journal.begin() };
        self.journal.alter(cycle, &table);
        if entries == 2 {
            let data = self.journal.entries().last().unwrap().data.clone();
            self.journal.table_entry(cycle, "D CG", &table).data = data;
        }
        if cycle != NO_CYCLE {
            self.journal.commit(cycle);
        }

        if random.u8(..4) == 0 {
            self.members[member].table = self.members[member].widened();
            return false;
        }
        let column = Column::integer("ADDED").nullable();
        let (column, value, is_told) = match random.u8(..5) {
            0 => (column, Some(random.i32(0..100)), false),
            1 | 2 => (column.with("default_null = true"), None, true),
            _ => (column.with("default = 7"), Some(7), true),
        };
        (self.members[member].table, self.members[member].altered) = (table.adding(column), true);
        self.rewrite(member, |rows| rows.values_mut().for_each(|row| row.added = value));
        is_told
    }

    pub fn restore(&mut self, member: usize, random: &mut Rng) {
        self.announce(member, &[if random.bool() { "F MR" } else { "D DZ" }]);
        self.change_unjournaled(member, random);
    }

    /// Closes the holes between the records.
    pub fn reorganize(&mut self, member: usize) {
        self.announce(member, &["F RG"]);
        self.rewrite(member, |rows| *rows = (1..).zip(rows.values().copied()).collect());
    }

    pub fn end_journaling(&mut self, member: usize) {
        self.announce(member, &["F EJ", "D EF"]);
    }

    pub fn start_journaling(&mut self, member: usize) {
        let Self { journal, members, .. } = self;
        ["D JF", "F JM"]
            .into_iter()
            .for_each(|kind| journal.table_entry(NO_CYCLE, kind, &members[member].table).flag = 1);
    }

    pub fn write_harmless_entry(&mut self, member: usize, random: &mut Rng) {
        const KINDS: [&str; 11] =
            ["F JP", "F EP", "F PD", "F PM", "F PN", "F JC", "F FI", "F IU", "D ID", "D LF", "D DJ"];
        let (journal, table) = (&mut self.journal, &self.members[member].table);
        match random.u8(..3) {
            0 => journal.change_file(NO_CYCLE, table, 2),
            1 => journal.entry(NO_CYCLE, random.choice(["J CI", "J IN", "J RS", "C LW"]).unwrap()),
            _ => journal.table_entry(NO_CYCLE, random.choice(KINDS).unwrap(), table),
        };
    }

    /// Writes an entry of the journal itself, and changes a member's rows behind it. A standby allows no open cycle.
    pub fn hide_changes(&mut self, kind: &'static str, member: usize, random: &mut Rng) {
        self.commit_all();
        self.journal.entry(NO_CYCLE, kind);
        self.change_unjournaled(member, random);
    }

    /// Removes a row or none, and changes the others.
    pub fn change_unjournaled(&mut self, member: usize, random: &mut Rng) {
        self.rewrite(member, |rows| {
            if random.u8(..3) == 0 {
                rows.pop_first();
            }
            rows.values_mut().for_each(|row| row.quantity = Some(random.i32(-999..1000)));
        });
    }

    /// What a reader under cursor stability sees now. It waits for a clear that has locked the member.
    pub fn read(&mut self, member: usize) -> Rows {
        if let Some((job, _)) = self.pending_clear(member) {
            self.commit(job);
        }
        self.committed[member].clone()
    }

    /// Lets every job that uses the member commit.
    pub(super) fn wait_for_locks(&mut self, member: usize) {
        for job in 0..JOBS {
            if self.locks.iter().any(|(&(locked, _), &holder)| (locked, holder) == (member, job)) {
                self.commit(job);
            }
        }
    }

    fn announce(&mut self, member: usize, kinds: &[&'static str]) {
        self.wait_for_locks(member);
        kinds.iter().for_each(|kind| _ = self.journal.table_entry(NO_CYCLE, kind, &self.members[member].table));
    }

    fn rewrite(&mut self, member: usize, change: impl FnOnce(&mut Rows)) {
        change(&mut self.committed[member]);
        self.current[member] = self.committed[member].clone();
        self.publish(Vec::new());
    }
}
