//! `mark`, `load`, `verify` and `promote`.

mod backlog;
mod barriers;
mod files;
mod frozen;
mod hashes;
mod jobs;
mod keys;
mod live;
mod loading;
mod promoting;
mod standby;
mod tied_tables;
mod verdicts;
mod verifying;

use std::ops::Deref;

use jrnsync::demo::writer::{Column, Journal, NO_CYCLE, Record, Table};
use jrnsync::row;

use crate::support::shop::*;
use crate::support::{Background, Jrnsync, Outcome, Site, Sync, jrnsync, wait_until};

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
    fn of(tables: &[&Table]) -> Self {
        Self { site: Site::new(tables), journal: Journal::starting_at(1000) }
    }

    /// A replica that has applied one row of each table. Returns the stock's.
    fn started() -> (Self, Record) {
        let mut shop = Self::of(&[&stock(), &moves()]);
        let bolts = shop.add("BOLT", 1);
        shop.journal.insert(NO_CYCLE, &moves(), row!["BOLT", 1]);
        shop.apply_new().exits(0);
        (shop, bolts)
    }

    /// The same, with both tables proven and empty.
    fn proven() -> Self {
        let mut shop = Self::of(&[&stock(), &moves()]);
        [stock(), moves()].iter().for_each(|table| shop.journal.clear_member(table));
        shop.apply_new().exits(0);
        shop
    }

    /// The rehearsal, with which `status` must agree.
    #[track_caller]
    fn rehearse(&self) -> Outcome {
        let rehearsal = self.on_replica(&["promote"]).run();
        assert_eq!(self.status()["clean"], rehearsal.code == Some(0), "{rehearsal}");
        rehearsal
    }

    fn add(&mut self, item: &str, quantity: i32) -> Record {
        self.journal.insert(NO_CYCLE, &stock(), row![item, quantity])
    }

    /// The journal's last sequence number.
    fn now(&self) -> String {
        self.journal.sequence().to_string()
    }

    #[track_caller]
    fn apply_new(&mut self) -> Outcome {
        self.site.apply(&self.journal.take())
    }

    fn on_replica(&self, words: &[&str]) -> Jrnsync {
        jrnsync(words).args(["--target", &self.replica.url()])
    }

    fn with_maps(&self, words: &[&str]) -> Jrnsync {
        self.on_replica(words).args(["--maps", &self.folder.join("maps")])
    }

    #[track_caller]
    fn mark(&self, table: &Table) -> Outcome {
        self.on_replica(&["mark", "--table", &table.source()]).run().exits(0)
    }

    /// `load` or `verify`, with a CSV of the table.
    fn given(&self, command: &str, table: &Table, csv: &str) -> Jrnsync {
        self.with_maps(&[command, &self.folder.write(&format!("{command}.csv"), csv), "--table", &table.source()])
    }

    #[track_caller]
    fn load(&self, table: &Table, csv: &str, flags: &[&str]) -> Outcome {
        self.given("load", table, csv).args(flags).run()
    }

    #[track_caller]
    fn verify(&self, table: &Table, csv: &str, flags: &[&str]) -> Outcome {
        self.given("verify", table, csv).args(flags).run()
    }

    /// Such as `proven` or `stale, marked`.
    #[track_caller]
    fn state(&self, table: &Table) -> String {
        let status = self.status();
        let table = status["tables"].as_array().unwrap().iter().find(|one| one["table"] == table.source()).unwrap();
        format!("{}{}", table["state"].as_str().unwrap(), if table["marked"] == true { ", marked" } else { "" })
    }

    #[track_caller]
    fn assert_nothing_is_held(&self) {
        assert_eq!(self.select("count(*) FROM jrnsync.kept"), ["0"]);
    }

    fn watch(&self) -> Sync {
        self.folder.write("in/.keep", "");
        let sync = Sync::start(self.with_maps(&["sync", "--interval", "50ms", "--watch", &self.folder.join("in")]));
        sync.wait_until("sync is the writer", || self.status()["writer_running"] == true);
        sync
    }

    /// Returns the file's path.
    fn upload_new(&mut self) -> String {
        let (file, path) = (self.site.file(&self.journal.take()), self.folder.join(&format!("in/{}.bin", self.now())));
        std::fs::rename(file, &path).unwrap();
        path
    }

    /// Locks the stock's rows until the returned guard is dropped.
    fn hold_stock(&self) -> impl Sized + use<> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let client = runtime.block_on(async {
            let (client, connection) =
                tokio_postgres::connect(&self.replica.url(), tokio_postgres::NoTls).await.unwrap();
            tokio::spawn(connection);
            client.batch_execute("BEGIN; SELECT FROM shop.stock FOR SHARE").await.unwrap();
            client
        });
        (client, runtime)
    }

    /// Starts a load of the stock that cannot get past the old rows until the returned guard is dropped.
    fn held_load(&self, csv: &str) -> (Background, impl Sized + use<>) {
        let hold = self.hold_stock();
        let load = self.given("load", &stock(), csv).spawn();
        wait_until("the load has begun", || self.state(&stock()) == "stale, marked");
        (load, hold)
    }
}
