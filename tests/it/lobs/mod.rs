//! The contents of LOBs, from every input that has them, and named by every input that has not.

mod applying;
mod copies;
mod live;
mod mapping;
mod model;
mod showing;

use jrnsync::row;

use crate::support::{Jrnsync, Outcome, Site, jrnsync};
use crate::writer::{Column, Entry, Format, Journal, Lob, NO_CYCLE, Table, Value};

const LETTERS: &str = "id, coalesce(body, 'NULL') FROM shop.letters";
const LIMIT: usize = 16 << 20;

fn letters() -> Table {
    letters_with(Column::lob("BODY", Lob::Clob).nullable())
}

fn letters_with(body: Column) -> Table {
    Table::new("SHOP/LETTERS", [Column::integer("ID"), body]).key(&["ID"])
}

fn skipping() -> Table {
    letters_with(Column::lob("BODY", Lob::Clob).nullable().with("skip = true"))
}

/// `catch-up` of a CSV export.
#[track_caller]
fn export(site: &Site, entries: &[Entry], flags: &[&str]) -> Outcome {
    site.catch_up(&[&[&*site.file_as(Format::Csv, entries)], flags].concat())
}

fn on_replica(site: &Site, words: &[&str]) -> Jrnsync {
    jrnsync(words).env("JRNSYNC_TARGET", site.replica.url()).env("JRNSYNC_MAPS", site.folder.join("maps"))
}

/// `load` or `verify` of the letters.
#[track_caller]
fn given(site: &Site, words: &[&str], csv: &str) -> Outcome {
    on_replica(site, words).args([&site.folder.write("copy.csv", csv), "--table", "SHOP/LETTERS"]).run()
}

/// Of the one table.
#[track_caller]
fn state(site: &Site) -> String {
    site.status()["tables"][0]["state"].as_str().unwrap().to_owned()
}

/// A replica whose table is proven and empty.
fn proven(table: &Table) -> (Site, Journal) {
    let (site, mut journal) = (Site::new(&[table]), Journal::new());
    journal.clear_member(table);
    export(&site, &journal.take(), &[]).exits(0);
    (site, journal)
}
