//! Scenarios in a short notation, run with no file and no database.

mod barriers;
mod batches;
mod before_images;
mod feed;
mod holding;
mod layouts;
mod limits;
mod rows;
mod shifts;
mod states;
mod tables;

use std::sync::Arc;

use super::batch::Counts;
use super::*;
use crate::journal::{Entry, EntryType, JournalTime, Minimized, Position};
use crate::name::ObjectName;
use crate::schema::TableMap;
use crate::schema::row::{Cell, cells};
use crate::verdict::{CopyEnd, CopyFacts, Doubt, Event, Mark, MarkedBy, Remedy, Stale, TableState};

const KEYED: &str = "key = ['ID']";
const BY_RRN: &str = "";

fn object(name: &str) -> ObjectName {
    format!("LIB/{name}").parse().unwrap()
}

fn at(sequence: u64) -> Position {
    Position { numbering: 0, sequence }
}

/// A map of LIB/T with further keys and columns. Its first columns are ID and QTY, and each holds one digit.
fn map(keys: &str, more: &[&str]) -> Arc<TableMap> {
    let columns = ["name = 'ID'", "name = 'QTY', nullable = true"].iter().chain(more);
    let columns: String = columns.map(|column| format!("{{ type = 'zoned(1,0)', {column} }},")).collect();
    let text = format!("source = 'LIB/T'\nccsid = 37\n{keys}\ncolumns = [{columns}]");
    Arc::new(TableMap::parse(&text, "t.toml").unwrap())
}

/// A table that is proven, and has had no row yet.
fn empty(keys: &str) -> TableSetup {
    let (map, state) = (map(keys, &[]), TableState::default());
    let setup = TableSetup::new(&map, state);
    after(setup, Event::Cleared(at(0)))
}

/// A table that was loaded, and is proven.
fn loaded(keys: &str) -> TableSetup {
    after(empty(keys), Event::RowsApplied)
}

/// A table that was loaded from a copy whose end is not reached yet.
fn copied_until(end: CopyEnd) -> TableSetup {
    let copy = CopyFacts { end: Some(end), ..CopyFacts::default() };
    after(empty(KEYED), Event::Loaded { copy, position: None, has_rows: true })
}

fn after(mut setup: TableSetup, event: Event) -> TableSetup {
    setup.state.apply(&event);
    setup
}

fn mark(by: MarkedBy, held_before: i64) -> Event {
    Event::Marked(Mark { by, at: None, first_entry: None, oldest_cycle: None, held_before })
}

fn stale() -> Stale {
    Stale { reason: "it was restored".to_owned(), remedy: Remedy::Load }
}

/// An entry of LIB/T such as `RPT 15 rrn=7`, whose image has ID 1 and QTY 5. In an image, `_` is a blank.
fn entry(sequence: u64, line: &str) -> Entry {
    let image = |text: &str| text.bytes().map(|byte| if byte == b'_' { 0x40 } else { byte | 0xF0 }).collect();
    let mut words = line.split_whitespace();
    let kind = EntryType(words.next().unwrap().as_bytes().try_into().unwrap());
    let mut entry = Entry { sequence, kind, table: object("T"), rrn: 1, ..Entry::default() };
    if kind.code() != b'D' {
        entry.member = entry.table.name;
    }
    for word in words {
        match word.split_once('=').unwrap_or((word, "")) {
            ("table", name) => entry.table = object(name),
            ("names", name) => entry.related = object(name),
            ("member", name) => entry.member = name.parse().unwrap(),
            ("cycle", id) => entry.cycle = id.parse().unwrap(),
            ("rrn", rrn) => entry.rrn = rrn.parse().unwrap(),
            ("nulls", nulls) => entry.nulls = nulls.into(),
            ("carries", nulls) => (entry.minimized, entry.nulls) = (Minimized::Fields, nulls.into()),
            ("unreadable", _) => entry.minimized = Minimized::File,
            ("padded", _) => entry.padded = true,
            ("subtype", subtype) => entry.data = image(&format!("{subtype:_>109}")),
            (digits, "") => entry.data = image(digits),
            _ => panic!("{word} is not part of the notation"),
        }
    }
    entry
}

/// Applies entries that `;` separates, in transactions that `|` separates. They are numbered from 1.
fn apply(transformer: &mut Transformer, script: &str) -> Result<(), Box<TableError>> {
    let mut sequence = 0;
    for transaction in script.split('|').filter(|transaction| !transaction.is_empty()) {
        let commit = at(sequence + transaction.split(';').count() as u64);
        for line in transaction.split(';') {
            sequence += 1;
            transformer.apply(commit, &entry(sequence, line))?;
        }
        transformer.committed();
    }
    Ok(())
}

#[track_caller]
fn next_batch(transformer: &mut Transformer, script: &str) -> Batch {
    apply(transformer, script).unwrap();
    transformer.take_batch()
}

#[track_caller]
fn batch(setup: TableSetup, script: &str) -> Batch {
    next_batch(&mut Transformer::new([setup], &[]), script)
}

#[track_caller]
fn steps(setup: TableSetup, script: &str) -> Vec<String> {
    describe(&batch(setup, script))
}

#[track_caller]
fn stop(setup: TableSetup, script: &str) -> TableError {
    *apply(&mut Transformer::new([setup], &[]), script).unwrap_err()
}

#[track_caller]
fn assert_stops(setup: TableSetup, script: &str, words: &str) {
    let message = stop(setup, script).error().to_string();
    assert!(message.contains(words), "{message:?} should say: {words}");
}

/// Each step in words. Net changes read `insert`, `update` or `delete`, and those in journal order `old -> new`.
fn describe(batch: &Batch) -> Vec<String> {
    let describe = |Step { map, action }: &Step| {
        let row = |row: &[u8]| {
            let values = cells(row).zip(&map.fields).map(|(cell, field)| match cell {
                Cell::Value(value) => field.value_type.render(value),
                other => format!("{other:?}"),
            });
            format!("({})", values.collect::<Vec<_>>().join(","))
        };
        let net = |change: NetChange| match (change.expects_row, change.row, map.describe_key(change.key)) {
            (false, Some(new), key) => format!("insert {key} {}", row(new)),
            (true, Some(new), key) => format!("update {key} {}", row(new)),
            (true, None, key) => format!("delete {key}"),
            (false, None, key) => format!("no {key}"),
        };
        match action {
            Action::Check(images) => images
                .iter()
                .map(|image| format!("check {} at {}", row(image.row), image.sequence))
                .collect::<Vec<_>>()
                .join("; "),
            Action::Set(set) => set.changes().map(net).collect::<Vec<_>>().join("; "),
            Action::Row(RowChange { old_key, new, .. }) => {
                let old = old_key.as_ref().map(|key| map.describe_key(key));
                let new = new.as_ref().map(|(key, new)| format!("{} {}", map.describe_key(key), row(new)));
                format!("{} -> {}", old.as_deref().unwrap_or("none"), new.as_deref().unwrap_or("none"))
            }
            Action::Clear { member, after_rrn } => {
                let member = member.map(|member| format!(" {member}")).unwrap_or_default();
                format!("clear{member}{}", after_rrn.map(|rrn| format!(" after {rrn}")).unwrap_or_default())
            }
            Action::EndTransaction => "end".to_owned(),
            Action::Adopt => format!("adopt {} columns", map.columns.len()),
            Action::State(Event::Doubt(doubt)) => format!("doubt: {doubt}"),
            Action::State(Event::Stale(stale)) => format!("stale: {}", stale.reason),
            Action::State(Event::Cleared(_)) => "Cleared".to_owned(),
            Action::State(event) => format!("{event:?}"),
        }
    };
    batch.steps.iter().map(describe).collect()
}
