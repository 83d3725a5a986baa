//! The change feed.

mod amqp;
mod contents;
mod instead_of_tables;
mod kills;
mod procedure;
mod rabbit;
mod subscribers;

use std::cell::Cell;

use jrnsync::row;
use serde_json::Value;

use crate::support::{Folder, Jrnsync, Replica, jrnsync};
use crate::writer::{Column, Format, Journal, NO_CYCLE, Table};

/// A replica with the maps of two tables, and their journal.
struct Site<'a> {
    replica: Replica<'a>,
    folder: Folder,
    journal: Journal,
    stock: Table,
    notes: Table,
    extracts: Cell<u32>,
}

impl<'a> Site<'a> {
    fn new() -> Self {
        Self::on(Replica::new())
    }

    fn on(replica: Replica<'a>) -> Self {
        let stock = Table::new("SHOP/STOCK", [Column::char("ITEM", 8), Column::packed("QTY", 31, 2)]).key(&["ITEM"]);
        let notes = Table::new("SHOP/NOTES", [Column::char("TEXT", 20).nullable()]);
        let folder = Folder::new();
        [&stock, &notes].iter().for_each(|table| table.write_map(folder.join("maps")).unwrap());
        Self { replica, folder, journal: Journal::new(), stock, notes, extracts: Cell::new(0) }
    }

    /// With the feed turned on.
    fn feeding(flags: &str) -> Self {
        let site = Self::new();
        site.command(&format!("feed on {flags}")).run().exits(0);
        site
    }

    fn command(&self, words: &str) -> Jrnsync {
        jrnsync(words.split_whitespace()).env("JRNSYNC_TARGET", self.replica.url())
    }

    /// Writes the entries since the last extract to a file.
    fn extract(&mut self) -> String {
        let path = self.folder.join(&format!("{}.bin", self.extracts.replace(self.extracts.get() + 1)));
        Format::outfile(5).write(&path, &self.journal.take()).unwrap();
        path
    }

    fn applying(&self, extract: &str) -> Jrnsync {
        self.command("catch-up").args([extract, "--maps", &self.folder.join("maps")])
    }

    fn catch_up(&mut self) -> Jrnsync {
        let extract = self.extract();
        self.applying(&extract)
    }

    /// Applies one insert for each item.
    fn stock_up(&mut self, items: &[&str]) {
        items.iter().for_each(|&item| drop(self.journal.insert(NO_CYCLE, &self.stock, row![item, 1])));
        self.catch_up().run().exits(0);
    }

    #[track_caller]
    fn changes(&self, flags: &str) -> Vec<Value> {
        parse(&self.command(&format!("changes {flags}")).run().exits(0).stdout)
    }

    /// Each change in a few words.
    #[track_caller]
    fn story(&self, flags: &str) -> Vec<String> {
        self.changes(flags).iter().map(brief).collect()
    }

    fn overview(&self) -> Value {
        self.command("feed --json").run().exits(0).json()
    }
}

fn parse(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn brief(change: &Value) -> String {
    let row = if change["after"].is_null() { &change["before"] } else { &change["after"] };
    let words = [&change["operation"], &row["item"], &row["text"], &change["action"]];
    words.iter().filter_map(|word| word.as_str()).collect::<Vec<_>>().join(" ")
}
