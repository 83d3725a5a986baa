//! What `catch-up` makes of a journal, rule by rule.

mod alter;
mod batches;
mod before_images;
mod blocked_alter;
mod cascades;
mod clears;
mod fast_clears;
mod folding;
mod gaps;
mod indexes;
mod input;
mod kill;
mod members;
mod minimized;
mod names;
mod next_extract;
mod own_tables;
mod position;
mod restarts;
mod rows;
mod shifts;
mod stale;
mod states;
mod text;
mod transactions;
mod until;
mod values;
mod wal_writer;

use jrnsync::demo::writer::{Column, Entry, Format, Journal, NO_CYCLE, Outfile, Slot, Table, Value};
use jrnsync::row;

use crate::support::Site;
use crate::support::shop::*;

const NONE: [&str; 0] = [];

fn shop() -> (Site, Journal) {
    (Site::new(&[&stock(), &moves()]), Journal::new())
}

/// One committed cycle that adds an item to the stock.
fn add_item(journal: &mut Journal, item: &str) {
    let cycle = journal.begin();
    journal.insert(cycle, &stock(), row![item, 1]);
    journal.commit(cycle);
}

/// The next extract, which ends with the item being added.
fn extract_adding(journal: &mut Journal, item: &str) -> Vec<Entry> {
    add_item(journal, item);
    journal.take()
}

/// The tables that `status --json` lists under `stale_tables` or `unproven_tables`.
#[track_caller]
fn listed(site: &Site, list: &str) -> Vec<String> {
    let mut tables: Vec<String> = serde_json::from_value(site.status()[list].clone()).unwrap();
    tables.sort();
    tables
}
