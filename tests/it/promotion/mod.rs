//! What `promote` adds to the tables: generators, defaults and constraints.

mod foreign_keys;
mod generators;
mod rules;
mod unique;

use std::ops::Deref;

use jrnsync::demo::writer::{Column, Journal, NO_CYCLE, Record, Table, Value};
use jrnsync::row;

use crate::support::{Connection, Jrnsync, Outcome, Site, jrnsync, wait_until};

const OK: &str = "ok";
const NO_PARENT: &str = "23503";
const DUPLICATE: &str = "23505";
const CHECK_FAILS: &str = "23514";

fn outcome(session: &Connection, statements: &str) -> String {
    let code = |error: tokio_postgres::Error| match error.code().map(|code| code.code()) {
        Some(code) if code.starts_with("23") => code.to_owned(),
        _ => format!("{error:?}"),
    };
    session.try_query(statements).map_or_else(code, |_| OK.to_owned())
}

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

    /// The SQLSTATE with which the statements fail, or `ok`.
    fn outcome(&self, statements: &str) -> String {
        outcome(&self.session(), statements)
    }

    /// Each rule of the kind in a report, as its name and then the values at these JSON pointers.
    #[track_caller]
    fn listed(&self, words: &str, kind: &str, pointers: &[&str]) -> Vec<String> {
        let report = self.run(&format!("{words} --json")).json();
        let describe = |rule: &serde_json::Value| {
            let values =
                ["/name"].iter().chain(pointers).map(|pointer| rule.pointer(pointer).cloned().unwrap_or_default());
            values
                .map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
                .collect::<Vec<_>>()
                .join(" ")
        };
        report["rules"].as_array().unwrap().iter().filter(|rule| rule["kind"] == kind).map(describe).collect()
    }

    /// A new role that may do only this, and its session.
    fn role_with(&self, rights: &str) -> Connection {
        let (server, database) = (self.replica.server, &self.replica.name);
        let role = format!("{database}_clerk");
        let grant = format!("CREATE ROLE {role} LOGIN; GRANT USAGE ON SCHEMA shop TO {role}; GRANT {rights} TO {role}");
        server.sql(jrnsync::demo::Server::SUPERUSER, database, &grant).unwrap();
        Connection::open(&server.url(&role, database))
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
