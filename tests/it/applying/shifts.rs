//! Statements within which two rows share a key.

use fastrand::Rng;
use jrnsync::demo::writer::{Cycle, Record};

use super::*;
use crate::support::jrnsync;

/// The replica's table: jrnsync's own, one that takes its changes in order, and one with no unique index.
const DEFINITIONS: [&str; 3] = [
    "",
    "CREATE TABLE shop.lines (id bigint PRIMARY KEY, tag int UNIQUE, qty int, note text)",
    "CREATE TABLE shop.lines (id int, tag int, qty int, note text); CREATE INDEX ON shop.lines (id)",
];

/// A row of the source. Its `tag` never changes.
#[derive(Clone)]
struct Line {
    id: i32,
    tag: i32,
    qty: i32,
    record: Record,
}

struct Source {
    site: Site,
    journal: Journal,
    table: Table,
    lines: Vec<Line>,
    tags: i32,
    /// Makes each row this much larger.
    note: String,
    minimized: bool,
}

impl Source {
    /// A proven table with the keys 1 to `count`.
    fn new(definition: &str, count: i32, note_length: usize) -> Self {
        let numbers = ["ID", "TAG", "QTY"].map(|name| Column::packed(name, 7, 0));
        let columns = numbers.into_iter().chain([Column::char("NOTE", note_length as _)]);
        let table = Table::new("SHOP/LINES", columns.collect::<Vec<_>>()).key(&["ID"]);
        let (site, mut journal) = (Site::new(&[&table]), Journal::new());
        site.replica.sql(&format!("CREATE SCHEMA shop; {definition}"));
        journal.clear_member(&table);
        let note = "N".repeat(note_length);
        let mut source = Self { site, journal, table, lines: Vec::new(), tags: 0, note, minimized: false };
        (1..=count).for_each(|id| source.insert(NO_CYCLE, id));
        source.apply_and_compare(&[]);
        source
    }

    fn insert(&mut self, cycle: Cycle, id: i32) {
        self.tags += 1;
        let record = self.journal.insert(cycle, &self.table, row![id, self.tags, 0, &self.note[..]]);
        self.lines.push(Line { id, tag: self.tags, qty: 0, record });
    }

    fn update(&mut self, cycle: Cycle, place: usize, id: i32) {
        let line = &mut self.lines[place];
        (line.id, line.qty) = (id, line.qty + 1);
        let row = row![id, line.tag, line.qty, &self.note[..]];
        line.record = match self.minimized {
            true => self.journal.update_minimized(cycle, &line.record, row, &["ID", "QTY"]),
            false => self.journal.update(cycle, &line.record, row),
        };
    }

    fn shift(&mut self, cycle: Cycle, places: impl IntoIterator<Item = usize>, by: i32) {
        places.into_iter().for_each(|place| self.update(cycle, place, self.lines[place].id + by));
    }

    /// Updates, deletes and adds rows in any order, and leaves each key unique. One that `fails` ends at any row.
    fn merge(&mut self, cycle: Cycle, random: &mut Rng, fails: bool) {
        random.shuffle(&mut self.lines);
        let untouched = random.usize(..=self.lines.len() / 2);
        let is_free = |id: &i32| fails || self.lines[..untouched].iter().all(|line| line.id != *id);
        let mut ids: Vec<_> = (1..=12).filter(is_free).collect();
        random.shuffle(&mut ids);
        for place in (untouched..self.lines.len()).rev() {
            if let Some(id) = ids.pop_if(|_| random.u8(..4) == 0) {
                self.insert(cycle, id);
            }
            match ids.pop_if(|_| random.u8(..6) != 0) {
                Some(id) => self.update(cycle, place, id),
                None => self.journal.delete(cycle, &self.lines.remove(place).record),
            }
            if fails && random.u8(..5) == 0 {
                return;
            }
        }
        ids.pop().into_iter().for_each(|id| self.insert(cycle, id));
    }

    /// Statements of which some are undone, each with whole or with minimized entries.
    fn transaction(&mut self, random: &mut Rng, may_minimize: bool) {
        let cycle = self.journal.begin();
        for _ in 0..random.u8(1..4) {
            let (before, undone) = (self.lines.clone(), random.u8(..3) == 0);
            let savepoint = if random.u8(..4) == 0 {
                self.journal.savepoint(cycle)
            } else {
                self.journal.unmarked_savepoint(cycle)
            };
            self.minimized = may_minimize && random.u8(..3) == 0;
            if random.bool() {
                self.merge(cycle, random, false);
            }
            self.merge(cycle, random, undone);
            if undone {
                self.journal.rollback_to(savepoint);
                self.lines = before;
            }
        }
        self.journal.commit(cycle);
    }

    #[track_caller]
    fn apply_and_compare(&mut self, flags: &[&str]) {
        self.site.apply_with(&self.journal.take(), flags).exits(0);
        self.compare();
    }

    #[track_caller]
    fn compare(&self) {
        let mut rows = self.site.select("id, tag, qty, length(note) FROM shop.lines");
        let describe = |line: &Line| format!("{}|{}|{}|{}", line.id, line.tag, line.qty, self.note.len());
        let mut expected: Vec<_> = self.lines.iter().map(describe).collect();
        rows.sort();
        expected.sort();
        assert_eq!(rows.iter().zip(&expected).find(|(row, expected)| row != expected), None);
        assert_eq!(rows.len(), expected.len());
        assert_eq!(self.site.faults(), NONE);
        assert_eq!(listed(&self.site, "unproven_tables"), NONE);
    }

    fn csv(&self) -> String {
        let rows = self.lines.iter().map(|line| format!("{},{},{},{}\n", line.id, line.tag, line.qty, self.note));
        format!("ID,TAG,QTY,NOTE\n{}", rows.collect::<String>())
    }
}

#[test]
fn statements_may_pass_through_any_duplicates_and_be_undone() {
    for (definition, seed) in DEFINITIONS.into_iter().zip(0..) {
        let (mut source, mut random) = (Source::new(definition, 8, 1), Rng::with_seed(seed));
        for round in 0..12 {
            (0..1 + round % 4).for_each(|_| source.transaction(&mut random, round % 3 == 0));
            source.apply_and_compare(&["--batch-size", if round % 2 == 0 { "1" } else { "1000" }]);
        }
    }
}

#[test]
fn a_rollback_that_stops_early_leaves_the_statements_before_it() {
    for definition in DEFINITIONS {
        let mut source = Source::new(definition, 4, 1);
        let cycle = source.journal.begin();
        source.shift(cycle, 0..4, 1);
        let after_first = source.lines.clone();
        source.shift(cycle, [3, 1], -1);
        source.journal.rollback_incompletely(cycle, 4);
        source.lines = after_first;
        source.apply_and_compare(&[]);
    }
}

#[test]
fn keys_shift_outside_commitment_control_too() {
    for definition in DEFINITIONS {
        let mut source = Source::new(definition, 4, 1);
        source.shift(NO_CYCLE, 0..4, 1);
        source.shift(NO_CYCLE, [0, 2, 1, 3], 1);
        source.insert(NO_CYCLE, 2);
        source.shift(NO_CYCLE, (0..5).rev(), -1);
        source.apply_and_compare(&[]);
    }
}

/// Every other row moves first, so half the table waits at once, over several batches.
#[test]
#[ignore = "takes minutes in a debug build"]
fn a_shift_may_be_larger_than_memory() {
    let mut source = Source::new("", 320_000, 1);
    let cycle = source.journal.begin();
    source.journal.never_roll_back(cycle);
    source.shift(cycle, (0..320_000).step_by(2).chain((1..320_000).step_by(2)), 1);
    source.insert(cycle, 1);
    source.journal.commit(cycle);
    source.apply_and_compare(&[]);
}

#[test]
fn a_batch_may_end_between_two_rows_with_one_key() {
    for definition in DEFINITIONS {
        let mut source = Source::new(definition, 500, 30_000);
        let cycle = source.journal.begin();
        (1..=3).for_each(|id| source.insert(cycle, id));
        source.shift(cycle, (0..500).rev().step_by(2).chain((0..500).step_by(2)), 3);
        let (savepoint, before) = (source.journal.unmarked_savepoint(cycle), source.lines.clone());
        source.shift(cycle, 0..450, 1);
        source.journal.rollback_to(savepoint);
        source.lines = before;
        source.minimized = true;
        source.shift(cycle, 490..500, 1);
        source.journal.commit(cycle);
        source.apply_and_compare(&[]);
    }
}

#[test]
fn shifts_are_replayed_over_a_copy_from_before_amid_or_after_them() {
    for copied_after in [0, 3, 6] {
        let (mut source, mut random) = (Source::new("", 8, 1), Rng::with_seed(copied_after as u64));
        let command = |source: &Source, words: &[&str]| {
            jrnsync(words).args(["--table", "SHOP/LINES", "--target", &source.site.replica.url()])
        };
        command(&source, &["mark"]).run().exits(0);
        let mut copies = vec![source.csv()];
        for _ in 0..6 {
            source.transaction(&mut random, false);
            copies.push(source.csv());
        }
        source.apply_and_compare(&[]);
        let copy = source.site.folder.write("copy.csv", &copies[copied_after]);
        command(&source, &["load", &copy, "--maps", &source.site.folder.join("maps")]).run().exits(0);
        source.compare();
    }
}

#[test]
fn a_key_that_stays_a_duplicate_is_a_repair() {
    for definition in DEFINITIONS {
        let mut source = Source::new(definition, 4, 1);
        let cycle = source.journal.begin();
        source.shift(cycle, 0..3, 1);
        source.journal.commit(cycle);
        source.site.apply(&source.journal.take()).exits(0);
        assert_eq!(source.site.select("id, tag FROM shop.lines"), ["2|1", "3|2", "4|3"]);
        assert_eq!(source.site.select("kind, left(detail, 5) FROM jrnsync.faults"), ["row-existed|ID=4:"]);
        assert_eq!(listed(&source.site, "unproven_tables"), ["SHOP/LINES"]);
    }
}

#[test]
fn a_shift_with_no_record_numbers_or_no_end_leaves_its_table_unproven() {
    for is_cut in [false, true] {
        let mut source = Source::new("", 2, 1);
        let cycle = if is_cut { NO_CYCLE } else { source.journal.begin() };
        source.lines.iter_mut().for_each(|line| line.record.rrn *= u64::from(is_cut));
        source.shift(cycle, [0], 1);
        source.site.apply(&source.journal.take()).exits(0);
        source.shift(cycle, [1], 1);
        if !is_cut {
            source.journal.commit(cycle);
        }
        source.site.apply(&source.journal.take()).exits(0);
        assert_eq!(listed(&source.site, "unproven_tables"), ["SHOP/LINES"]);
    }
}
