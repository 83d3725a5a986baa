//! `verify` from a host that sends only the ranges of keys whose hashes differ.

mod changes;
mod differences;
mod fallbacks;
mod random;

use jrnsync::demo::writer::Value;
use serde_json::Value as Json;

use super::live::from_host;
use super::*;
use crate::stand_in::{Fault, StandIn};

/// With keys that go up by 4, a range is a hundred of them.
const RANGE_ROWS: usize = 25;
/// The fewest that are hashed, and one range to lose.
const ROWS: usize = 1025;

/// A replica that is loaded from its host.
struct Pair {
    shop: Shop,
    host: StandIn,
}

impl Pair {
    fn of(table: &Table, records: &[Record]) -> Self {
        Self::unlike(table, table, records)
    }

    /// The host's catalog describes the records of `SHOP/PARTS` otherwise than the map.
    fn unlike(mapped: &Table, on_host: &Table, records: &[Record]) -> Self {
        let host = StandIn::start();
        host.system().set_rows(on_host, "PARTS", records);
        Self::loaded(host, &[mapped])
    }

    fn loaded(host: StandIn, tables: &[&Table]) -> Self {
        let mut shop = Shop::of(tables);
        shop.journal.clear_member(tables[0]);
        host.system().append(shop.journal.entries());
        shop.apply_new().exits(0);
        from_host(&shop, &host, &["load"]).run().exits(0);
        Self { shop, host }
    }

    fn run(&self, flags: &[&str]) -> Outcome {
        self.host.system().table_rows_sent = 0;
        from_host(&self.shop, &self.host, &["verify", "--show", "100"]).args(flags).run()
    }

    /// The report of each table. Together they must own up to the rows that the host sent.
    #[track_caller]
    fn reports(&self, flags: &[&str], code: i32) -> Vec<Json> {
        let tables = self.run(&[flags, &["--json"]].concat()).exits(code).json()["tables"].as_array().unwrap().clone();
        assert_eq!(tables.iter().map(transferred).sum::<usize>(), self.host.system().table_rows_sent);
        tables
    }

    #[track_caller]
    fn report(&self, flags: &[&str], code: i32) -> Json {
        self.reports(flags, code).remove(0)
    }
}

fn transferred(report: &Json) -> usize {
    report["rows_transferred"].as_u64().unwrap() as usize
}

/// Missing, extra and differing.
fn counts(report: &Json) -> [u64; 3] {
    ["missing", "extra", "differing"].map(|kind| report[kind].as_u64().unwrap())
}

/// `SHOP/PARTS`, keyed by `ID`.
fn parts(more: impl IntoIterator<Item = Column>) -> Table {
    Table::new("SHOP/PARTS", [Column::packed("ID", 7, 0)].into_iter().chain(more).collect::<Vec<_>>()).key(&["ID"])
}

/// Rows of [`parts`] that differ only in their keys.
fn alike(table: &Table, rows: usize, more: &[Value]) -> Vec<Record> {
    (0..rows as i64).map(|row| table.record(row as u64 + 1, &[&[(4 * row).into()], more].concat())).collect()
}

/// Parts with a `QTY` of 1.
fn counted() -> (Table, Vec<Record>) {
    let table = parts([Column::packed("QTY", 7, 0)]);
    let records = alike(&table, ROWS, row![1]);
    (table, records)
}
