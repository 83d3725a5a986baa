//! What `promote` adds to the tables: generators, defaults and constraints.

mod generators;

use std::ops::Deref;

use jrnsync::demo::writer::{Column, Journal, NO_CYCLE, Record, Table, Value};
use jrnsync::row;

use crate::support::{Connection, Jrnsync, Outcome, Site, jrnsync, wait_until};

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
        let mut journal = Journal::starting_at(1000);
        tables.iter().for_each(|table| journal.clear_member(table));
        Self { site: Site::new(tables), journal }
    }

    fn add(&mut self, table: &Table, row: &[Value]) -> Record {
        self.journal.insert(NO_CYCLE, table, row)
    }

    #[track_caller]
    fn apply_new(&mut self) -> Outcome {
        self.site.apply(&self.journal.take())
    }

    fn command(&self, words: &str) -> Jrnsync {
        jrnsync(words.split(' ')).args(["--target", &self.replica.url()])
    }

    #[track_caller]
    fn run(&self, words: &str) -> Outcome {
        self.command(words).run()
    }

    /// `load` or `verify`, with a CSV of the table as it is at the journal's end.
    #[track_caller]
    fn copy(&self, words: &str, table: &Table, csv: &str) -> Outcome {
        let (file, maps, now) = (self.folder.write("copy.csv", csv), self.folder.join("maps"), self.journal.sequence());
        self.command(words)
            .args([&file, "--table", &table.source(), "--maps", &maps, "--as-of", &now.to_string()])
            .run()
    }

    fn session(&self) -> Connection {
        Connection::open(&self.replica.url())
    }

    /// The rows that sequential scans and indexes have given from the shop's tables, once all other sessions have ended.
    fn rows_read(&self) -> u64 {
        let others = "count(*) FROM pg_stat_activity WHERE usename = user AND pid <> pg_backend_pid()";
        let read = "(SELECT sum(seq_tup_read) FROM pg_stat_user_tables WHERE schemaname = 'shop')
                  + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE schemaname = 'shop')";
        wait_until("the sessions have handed in their statistics", || self.select(others) == ["0"]);
        self.select(read)[0].parse().unwrap()
    }
}
