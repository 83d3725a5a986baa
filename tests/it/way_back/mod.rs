//! `export`, `failback`, `rejoin`, and a drill.

mod any_value;
mod drill;
mod export;
mod failback;
mod live;
mod rejoin;
mod story;

use std::ops::Deref;

use jrnsync::demo::writer::{Column, DataArea, Journal, NO_CYCLE, Record, Table, Value};
use jrnsync::row;

use crate::support::shop::*;
use crate::support::{Jrnsync, Outcome, Site, jrnsync};

struct Shop {
    site: Site,
    journal: Journal,
}

impl Deref for Shop {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

impl Shop {
    /// Its journal starts with clears, which prove the tables.
    fn of(tables: &[&Table]) -> Self {
        let mut shop = Self { site: Site::new(tables), journal: Journal::starting_at(5000) };
        tables.iter().for_each(|table| shop.journal.clear_member(table));
        shop
    }

    fn add(&mut self, table: &Table, row: &[Value]) -> Record {
        self.journal.insert(NO_CYCLE, table, row)
    }

    fn add_area(&mut self, area: &DataArea) {
        self.site.map(&area.table);
        self.journal.create_area(area);
    }

    #[track_caller]
    fn apply_new(&mut self) -> Outcome {
        self.site.apply(&self.journal.take())
    }

    /// Applies the journal, promotes, and lets the business work.
    #[track_caller]
    fn fail_over(&mut self, work: &str) {
        self.apply_new().exits(0);
        self.run("promote --yes").exits(0);
        self.replica.sql(work);
    }

    fn command(&self, words: &str) -> Jrnsync {
        let command = jrnsync(words.split(' ')).in_folder(&self.folder);
        command.env("JRNSYNC_TARGET", self.replica.url()).env("JRNSYNC_MAPS", "maps")
    }

    #[track_caller]
    fn run(&self, words: &str) -> Outcome {
        self.command(words).run()
    }

    #[track_caller]
    fn read(&self, file: &str) -> Vec<u8> {
        std::fs::read(self.folder.join(file)).unwrap()
    }

    #[track_caller]
    fn text(&self, file: &str) -> String {
        String::from_utf8(self.read(file)).unwrap()
    }

    /// Such as `SHOP/STOCK proven`, for each table.
    fn states(&self) -> Vec<String> {
        let line = |table: &serde_json::Value| ["table", "state"].map(|field| table[field].as_str().unwrap()).join(" ");
        self.status()["tables"].as_array().unwrap().iter().map(line).collect()
    }
}

fn heads() -> Table {
    let columns = [
        Column::integer("ID").with("identity = true"),
        Column::char("CODE", 4),
        Column::varchar("NAME", 12).nullable(),
        Column::date("PLACED").with("default_current = true"),
    ];
    let rules = "promote_with = ['defaults', 'not-null']\nindexes = [{ columns = ['CODE'], unique = true }]";
    Table::new("SHOP/HEADS", columns).key(&["ID"]).with(rules)
}

/// Its name sorts before its parent's.
fn details() -> Table {
    let rules = "checks = [{ condition = 'QTY > 0' }]
                 foreign_keys = [{ columns = ['HEAD'], references = 'SHOP/HEADS', on_delete = 'cascade' }]";
    let columns = [Column::integer("LINE"), Column::integer("HEAD"), Column::packed("QTY", 5, 2)];
    Table::new("SHOP/DETAILS", columns).key(&["LINE"]).with(rules)
}

fn control() -> DataArea {
    DataArea::character("SHOP/CONTROL", &[Column::char("BRANCH", 4), Column::packed("NEXTNO", 5, 0)], row!["LYON", 41])
}
