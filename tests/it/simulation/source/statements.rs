//! Statements that change several rows, and whose keys are unique only when they end.

use fastrand::Rng;

use super::{Row, Source};

impl Source {
    /// `SET id = id + 1`, a swap of two keys, or a MERGE that inserts a key before its holder moves off. Some fail
    /// part of the way and are undone. The job's cycle stays open.
    pub fn shift_keys(&mut self, member: usize, job: usize, random: &mut Rng) {
        self.wait_for_locks(member);
        let mut rows: Vec<(u64, Row)> = self.current[member].iter().map(|(&rrn, &row)| (rrn, row)).collect();
        if random.bool() {
            random.shuffle(&mut rows);
        }
        let moved = |(rrn, row): (u64, Row), id| (Some(rrn), Row { id, ..row });
        let unused = rows.iter().map(|(_, row)| row.id + 1).max().unwrap_or(1);
        let mut changes: Vec<_> = match (random.u8(..3), rows.as_slice()) {
            (0, &[first, second, ..]) => vec![moved(first, second.1.id), moved(second, first.1.id)],
            (1, &[holder, ..]) => {
                vec![(None, Row { id: holder.1.id, ..self.random_row(member, random) }), moved(holder, unused)]
            }
            _ => rows.iter().map(|&row| moved(row, row.1.id + 1)).collect(),
        };

        self.transaction(job).shifted_keys = true;
        let (fails, minimized) = (random.u8(..3) == 0, random.u8(..6) == 0);
        if fails {
            changes.truncate(random.usize(..=changes.len()).max(1));
            self.set_savepoint(job, random.bool());
        }
        changes.into_iter().for_each(|(rrn, row)| self.write(member, job, rrn, row, minimized));
        if fails {
            let open = self.transaction(job);
            let savepoint = open.savepoints.pop().unwrap();
            let undone = open.changes.split_off(savepoint.changes_before);
            self.undo(undone);
            self.journal.rollback_to(savepoint.written);
        }
    }

    /// Deletes every row, at once or one by one, inserts the same keys again, and commits.
    pub fn refill(&mut self, member: usize, job: usize, random: &mut Rng) {
        self.wait_for_locks(member);
        let (rows, cycle) = (self.current[member].clone(), self.transaction(job).cycle);
        if random.bool() {
            self.fast_clear(job, member, random);
        }
        for (rrn, row) in self.current[member].clone() {
            self.journal.delete(cycle, &self.record(member, rrn, row));
            self.finish_change(Some(job), member, rrn, None);
        }
        for Row { id, .. } in rows.into_values() {
            self.write(member, job, None, Row { id, ..self.random_row(member, random) }, false);
        }
        self.commit(job);
    }

    /// Inserts rows with keys that follow the highest, and commits.
    pub fn add_rows(&mut self, member: usize, count: i32, random: &mut Rng) {
        self.wait_for_locks(member);
        let highest = self.current[member].values().map(|row| row.id).max().unwrap_or(0);
        for id in highest + 1..=highest + count {
            self.write(member, 0, None, Row { id, ..self.random_row(member, random) }, false);
        }
        self.commit(0);
    }

    /// Inserts a row, or updates the one at `rrn`, whoever else has its key. A minimized update carries only the key.
    fn write(&mut self, member: usize, job: usize, rrn: Option<u64>, row: Row, minimized: bool) {
        let (cycle, values) = (self.transaction(job).cycle, self.members[member].values(row));
        let written = match rrn.map(|rrn| self.record(member, rrn, self.current[member][&rrn])) {
            Some(before) if minimized => self.journal.update_minimized(cycle, &before, &values, &["ID"]),
            Some(before) => self.journal.update(cycle, &before, &values),
            None => self.journal.insert(cycle, &self.members[member].table, &values),
        };
        self.finish_change(Some(job), member, written.rrn, Some(row));
    }
}
