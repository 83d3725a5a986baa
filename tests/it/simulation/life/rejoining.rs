//! A failover and the way back, after which both sides have changed with no entry to tell of it.

use fastrand::Rng;
use jrnsync::demo::writer::NO_CYCLE;

use super::judge::Expectations;
use super::trial::{Checked, TABLES, Trial};

impl Trial<'_> {
    /// The operator is honest: no later extract starts before the failback. Those of before it may come again.
    pub fn rejoin(&mut self, random: &mut Rng) -> Checked {
        self.jrnsync(&["promote", "--yes", "--force", "--check-for=0s"])?;
        self.source.commit_all();
        for table in 0..TABLES {
            if random.bool() {
                self.source.change_unjournaled(table, random);
            } else if random.bool() {
                _ = self.bench.try_query(&format!("UPDATE sim.{} SET qty = 1", self.source.members[table].name));
            }
        }
        if self.jrnsync(&["rejoin", "--yes"])?.code != Some(0) {
            return Err("the subscription did not rejoin".to_owned());
        }
        self.expected = Expectations::default();
        for table in 0..TABLES {
            (self.tables[table].marked, self.tables[table].may_be_marked) = (false, false);
            self.harm(table);
            self.write_map(table);
        }
        // Before the first extract, a copy needs no mark.
        for table in (0..TABLES).filter(|_| random.bool()) {
            let rows = self.source.read(table);
            let (file, name) = (self.write_copy(table, &rows), self.source.members[table].table.source());
            self.jrnsync(&[
                if self.source.members[table].unique_id { "verify" } else { "load" },
                &file,
                "--table",
                &name,
            ])?;
        }
        let first = self.written();
        self.source.journal.entry(NO_CYCLE, "C BC");
        let next = self.extract(first..self.written(), random);
        self.catch_up(&[next], &[])
    }
}
