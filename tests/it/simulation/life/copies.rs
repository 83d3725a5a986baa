//! An honest operator's copies: each begins after its mark, and holds committed rows only.

use std::fmt::Write;

use fastrand::Rng;

use super::steps::ROW_WORK;
use super::trial::{Checked, TABLES, Trial};
use crate::simulation::history::Step;
use crate::simulation::tables::{Row, Rows};

impl Trial<'_> {
    pub fn mark(&mut self, table: usize) -> Checked {
        let name = self.source.members[table].table.source();
        self.tables[table].marked = self.jrnsync(&["mark", "--table", &name])?.code == Some(0);
        self.tables[table].may_be_marked = true;
        Ok(())
    }

    /// If journaling has ended or is in standby, and the entry that says so may be lost, nothing can tell jrnsync that
    /// a copy goes out of date.
    pub fn can_copy(&self, table: usize) -> bool {
        !(self.tables[table].journaling_ended || self.in_standby) || self.lost.is_empty()
    }

    /// Marks the table, copies it while it moves, and gives the copy to the command, mostly after the next extract.
    pub fn use_copy(&mut self, table: usize, command: &[&str], random: &mut Rng) -> Checked {
        self.write_map(table);
        if !self.tables[table].marked {
            self.mark(table)?;
        }
        if !std::mem::take(&mut self.tables[table].marked) {
            return Ok(());
        }
        self.move_rows(table, random);
        let (mut rows, pause) = (self.source.read(table), random.u64(1..6));
        self.move_rows(table, random);
        rows.retain(|&rrn, _| rrn < pause);
        rows.extend(self.source.read(table).split_off(&pause));
        let (file, as_of) = (self.write_copy(table, &rows), self.as_of());

        self.move_rows(table, random);
        match random.u8(..10) {
            0 | 1 => {}
            2 if self.can_lose_entries() => self.deliver_after_gap(random)?,
            _ => self.deliver(random)?,
        }
        let name = self.source.members[table].table.source();
        self.jrnsync(&[command, &[&file, "--table", &name, &as_of]].concat())?;
        self.tables[table].was_copied = true;
        if self.tables[table].harmed_while_marked {
            self.harm(table);
        }
        Ok(())
    }

    pub fn load_all(&mut self) -> Checked {
        // A mark that is set stays as it is, and a gap may have spoiled it.
        if self.tables.iter().any(|table| table.may_be_marked) {
            self.jrnsync(&["mark", "--all", "--drop"])?;
        }
        self.jrnsync(&["mark", "--all"])?;
        for table in 0..TABLES {
            let rows = self.source.read(table);
            self.write_copy(table, &rows);
        }
        self.jrnsync(&["load", "copies", &self.as_of()]).map(drop)
    }

    fn move_rows(&mut self, table: usize, random: &mut Rng) {
        for _ in 0..random.usize(..4) {
            self.work(Step::random(&ROW_WORK, random).action, table, random);
        }
    }

    fn as_of(&self) -> String {
        format!("--as-of={}", self.source.journal.entries().last().unwrap().sequence)
    }

    pub fn write_copy(&mut self, table: usize, rows: &Rows) -> String {
        let member = &self.source.members[table];
        let field = |value: &Option<i32>| value.map(|value| value.to_string()).unwrap_or_default();
        let mut csv = format!("_RRN,ID,CODE,QTY{}\n", if member.altered { ",ADDED" } else { "" });
        for (rrn, Row { id, code, quantity, added }) in rows {
            let added = if member.altered { format!(",{}", field(added)) } else { String::new() };
            writeln!(csv, "{rrn},{id},{code},{}{added}", field(quantity)).unwrap();
        }
        let name = format!("copies/{}.csv", member.name);
        self.note(&format!("{name}: {}", csv.replace('\n', " ")));
        self.folder.write(&name, csv);
        name
    }
}
