//! Random work on a table with LOBs, cut into extracts anywhere, against a model of what has been committed.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::*;
use crate::support::setting;
use crate::writer::{Cycle, Record, Separator};

/// Each row by its key, with the text that the replica must show for it.
type Rows = BTreeMap<i32, (Record, String)>;

const SHOWN: &str = "id, coalesce(body, '-'), coalesce(encode(scan, 'hex'), '-'), coalesce(meta, '-'), \
                     coalesce(wide, '-') FROM shop.letters";

struct Source {
    random: Rng,
    table: Table,
    /// Values that begin with Q can be told apart only from runs of 16.
    letters: Vec<char>,
    journal: Journal,
    rows: Rows,
    /// The rows as of each entry that changed what is committed.
    history: Vec<(u64, Vec<String>)>,
}

impl Source {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let (length, before_empty) = ([16, 16, 15, 0][seed as usize % 4], random.bool());
        let byte = if random.bool() { 0xD8 } else { b'Q' };
        let separator = Separator { byte, length, before_empty, before_null: before_empty && random.bool() };
        let lob = |name, lob| Column::lob(name, lob).nullable();
        let columns = [
            Column::integer("ID"),
            lob("BODY", Lob::Clob),
            lob("OLD", Lob::Blob).with("skip = true"),
            lob("SCAN", Lob::Blob),
            lob("META", Lob::Xml),
            lob("WIDE", Lob::Dbclob),
        ];
        let table = Table::new("SHOP/LETTERS", columns).separated_by(separator);
        let table = if random.bool() { table.key(&["ID"]) } else { table };
        let letters = if length == 16 { "QQaé'" } else { "abü'" }.chars().collect();
        Self { random, table, letters, journal: Journal::new(), rows: Rows::new(), history: vec![(0, Vec::new())] }
    }

    fn text(&mut self) -> Option<String> {
        let length = match self.random.u8(..20) {
            0..4 => return None,
            4..8 => 0,
            8 => self.random.usize(30_000..150_000),
            _ => self.random.usize(1..40),
        };
        Some((0..length).map(|_| self.letters[self.random.usize(..self.letters.len())]).collect())
    }

    fn change(&mut self, cycle: Cycle) {
        let (id, texts) = (self.random.i32(0..8), [(); 5].map(|()| self.text()));
        let values = [&[Value::from(id)][..], &texts.clone().map(Value::from)].concat();
        let [body, _, scan, meta, wide] = texts;
        let shown = [body, scan.map(hex::encode), meta, wide].map(|text| text.unwrap_or("-".into())).join("|");
        let record = match self.rows.remove(&id) {
            Some((record, _)) if self.random.u8(..3) == 0 => return self.journal.delete(cycle, &record),
            Some((record, _)) => self.journal.update(cycle, &record, &values),
            None => self.journal.insert(cycle, &self.table, &values),
        };
        self.rows.insert(id, (record, format!("{id}|{shown}")));
    }

    fn transaction(&mut self) {
        if self.random.u8(..4) == 0 {
            self.change(NO_CYCLE);
        } else {
            let (cycle, at_start) = (self.journal.begin(), self.rows.clone());
            self.change(cycle);
            let marked = self.random.bool();
            let savepoint = if marked { self.journal.savepoint(cycle) } else { self.journal.unmarked_savepoint(cycle) };
            let at_savepoint = self.rows.clone();
            (0..self.random.u8(1..4)).for_each(|_| self.change(cycle));
            match self.random.u8(..5) {
                0 => (self.rows, ()) = (at_start, self.journal.rollback(cycle)),
                1 => (self.rows, ()) = (at_savepoint, self.journal.rollback_incompletely(cycle, 1)),
                2 => {
                    (self.rows, (), ()) =
                        (at_savepoint, self.journal.rollback_to(savepoint), self.journal.commit(cycle))
                }
                _ => self.journal.commit(cycle),
            }
        }
        self.history.push((self.journal.sequence(), self.rows.values().map(|(_, shown)| shown.clone()).collect()));
    }
}

#[test]
fn the_replica_shows_the_committed_contents_after_every_extract() {
    for seed in setting("JRNSYNC_SEED").map_or(0..4, |seed| seed..seed + 1) {
        let mut source = Source::new(seed);
        source.journal.clear_member(&source.table);
        (0..25).for_each(|_| source.transaction());
        let (site, entries, mut start) = (Site::new(&[&source.table]), source.journal.take(), 0);
        while start + 1 < entries.len() {
            let end = (start + source.random.usize(2..70)).min(entries.len());
            export(&site, &entries[start..end], &[]).exits(0);
            let (_, rows) = source.history.iter().rfind(|(at, _)| *at <= entries[end - 1].sequence).unwrap();
            assert!(site.select(SHOWN) == *rows, "seed {seed}, at entry {}", entries[end - 1].sequence);
            start = end - 1;
        }
        assert_eq!((state(&site), site.faults()), ("proven".into(), vec![]), "seed {seed}");
    }
}

#[test]
fn a_cycle_larger_than_memory_is_spilled_stored_and_then_held_for_a_stale_table() {
    let table = letters_with(Column::lob("BODY", Lob::Blob));
    let (site, mut journal) = proven(&table);
    let cycle = journal.begin();
    (1..=9).for_each(|id| drop(journal.insert(cycle, &table, row![id, vec![id as u8; 3 << 20]])));
    export(&site, &journal.take(), &[]).exits(0);
    site.replica.sql("ALTER TABLE shop.letters ADD CONSTRAINT few CHECK (id < 9)");
    journal.commit(cycle);
    export(&site, &journal.take(), &["--on-table-error", "stale"]);
    assert_eq!((site.select("id FROM shop.letters"), state(&site)), (vec![], "stale".into()));
    site.replica.sql("ALTER TABLE shop.letters DROP CONSTRAINT few");
    export(&site, &[], &[]).exits(0);
    let whole = "count(*) FROM shop.letters WHERE body = decode(repeat('0' || id, 3 << 20), 'hex')";
    assert_eq!((site.select(whole), state(&site)), (vec!["9".into()], "proven".into()));
}
