//! With files alone.

use std::path::Path;

use serde_json::{Value, json};

use super::*;
use crate::support::Folder;

impl Site {
    /// Waits until `status` asks for exactly this, and makes one trip to the IBM i.
    #[track_caller]
    fn fetch_once(&mut self, missing: &Value) {
        self.publish();
        self.wait_until(&format!("{missing} is missing"), || self.status()["library"]["missing"] == *missing);
        let files = self.run_script();
        // The source goes on while the files are on their way.
        self.source.files.keys().cloned().collect::<Vec<_>>().iter().for_each(|name| self.source.write(name));
        self.publish();
        self.upload_all(&files);
        self.await_clean();
    }

    fn upload_all(&self, files: &[(String, Vec<u8>)]) {
        files.iter().for_each(|(name, bytes)| self.upload(name, bytes));
    }

    #[track_caller]
    fn await_mark(&mut self) {
        self.await_position();
        self.wait_until("it is marked", || self.status()["library"]["missing"]["copies"][0].is_string());
    }

    #[track_caller]
    fn await_clean(&self) {
        let last = self.source.journal.sequence();
        self.wait_until("a failover is clean", || {
            self.judge_failover(&self.status()) == Some(last)
                && self.source.files.keys().all(|name| self.judge_table(name))
        });
    }

    #[track_caller]
    fn wait_for_refusal(&self, name: &str, words: &str) {
        let refused = self.folder.as_ref().unwrap().join(&format!("refused/{name}"));
        self.wait_until("it is refused", || Path::new(&refused).exists() && self.log().contains(words));
    }
}

fn fetched() -> Site {
    let mut site = Site::new(Source::new(4, 0), Some(Folder::new()), &[]);
    site.restart();
    site.fetch_once(&json!({ "catalogs": ["PRODLIB"], "copies": [] }));
    site
}

#[test]
fn one_trip_serves_the_start_and_one_a_whole_upgrade() {
    let mut site = fetched();
    site.source.widen("T0");
    site.source.add_column("T1");
    site.source.drop("T2");
    site.source.create("NEW");
    site.publish();
    let missing =
        json!({ "catalogs": ["PRODLIB"], "copies": ["PRODLIB/NEW", "PRODLIB/T0", "PRODLIB/T1", "PRODLIB/T2"] });
    site.wait_until("all is marked", || site.status()["library"]["missing"] == missing);
    site.command(&["status"]).run().says("To fetch      the catalog of PRODLIB, and a copy of PRODLIB/NEW");
    site.fetch_once(&missing);

    // The extracts are read again, with the entries of NEW from before it had a map.
    site.restart();
    site.source.write("NEW");
    site.publish();
    site.sync.as_ref().unwrap().wait_until_ready();
    site.await_clean();
    site.wait_until("no change is held", || site.replica.sql("SELECT count(*) FROM jrnsync.kept") == "0");
}

#[test]
fn one_trip_serves_a_rejoin() {
    let mut site = fetched();
    site.kill();
    site.command(&["promote", "--yes"]).run().exits(0);
    site.rejoin();
    site.source.write("T0");
    site.publish();
    site.folder = Some(Folder::new());
    site.source.write("T1");
    site.restart();
    let copies = ["PRODLIB/T0", "PRODLIB/T1", "PRODLIB/T2", "PRODLIB/T3"];
    site.fetch_once(&json!({ "catalogs": ["PRODLIB"], "copies": copies }));
}

#[test]
fn a_persons_own_export_updates_the_maps_and_a_copy_named_after_its_table_is_loaded() {
    let mut site = fetched();
    site.source.add_column("T0");
    site.source.restore("T1");
    site.publish();
    site.wait_until("both are marked", || site.status()["library"]["missing"]["copies"][1].is_string());
    let fields = site.run_script().into_iter().find(|(name, _)| name.contains("catalog-fields")).unwrap();
    site.upload("from acs.csv", fields.1);
    site.upload("prodlib.t1.csv", site.source.files["T1"].csv());
    site.await_clean();
}

#[test]
fn a_copy_that_is_cut_too_old_or_not_asked_for_is_refused() {
    let mut site = fetched();
    site.upload("PRODLIB.T0.csv", site.source.files["T0"].csv());
    site.wait_for_refusal("PRODLIB.T0.csv", "is not marked");

    let (before, csv) = (site.source.journal.sequence(), site.source.files["T0"].csv());
    site.source.restore("T0");
    site.await_mark();
    let old = format!("PRODLIB.T0.0-{before}-{}-{}.csv", site.source.journal.sequence(), csv.lines().count() - 1);
    site.upload(&old, csv);
    site.wait_for_refusal(&old, "since this copy began");

    let files = site.run_script();
    let (name, whole) = files.last().unwrap();
    site.upload_all(&files[..files.len() - 1]);
    site.upload(name, &whole[..whole[..whole.len() - 1].iter().rposition(|&byte| byte == b'\n').unwrap() + 1]);
    site.wait_for_refusal(name, "Transfer it again");
    assert!(site.state("T0").starts_with("stale"));
    site.upload(name, whole);
    site.await_clean();
}

#[test]
fn a_copy_is_void_after_a_reorganize_or_a_restart_of_the_numbers() {
    let mut site = fetched();
    let events: [fn(&mut Source); 2] = [|source| source.reorganize("T3"), |source| source.journal.restart_numbers()];
    for event in events {
        site.source.restore("T3");
        site.await_mark();
        let copy = site.run_script().pop().unwrap();
        event(&mut site.source);
        site.await_position();
        site.upload(&copy.0, copy.1);
        site.wait_for_refusal(&copy.0, "since this copy began");
    }
}

#[test]
fn a_table_that_an_old_catalog_brings_back_goes_with_the_next_script() {
    let mut site = fetched();
    let old = site.run_script();
    site.source.drop("T1");
    site.settle();
    site.upload_all(&old);
    site.fetch_once(&json!({ "catalogs": [], "copies": ["PRODLIB/T1"] }));
}

#[test]
fn an_export_without_the_members_does_not_pass_for_the_whole_library() {
    let mut site = Site::new(Source::new(2, 0), Some(Folder::new()), &["--exclude", "wrk_*"]);
    site.restart();
    site.publish();
    site.wait_until("it has begun", || site.status()["library"].is_object());
    site.command(&["status", "--script"])
        .run()
        .says("AND UPPER(RTRIM(SYSTEM_TABLE_NAME)) NOT LIKE 'WRK+_%' ESCAPE '+'");
    let files = site.run_script();
    for (part, own) in [("PRODLIB.T0.", "PRODLIB.T0.csv"), ("catalog-journals", "b.csv"), ("catalog-fields", "a.csv")] {
        let text = str::from_utf8(&files.iter().find(|(name, _)| name.contains(part)).unwrap().1).unwrap();
        site.upload(own, text.split_inclusive('\n').filter(|line| !line.contains("T1")).collect::<String>());
    }
    site.wait_until("it is loaded", || site.judge_table("T0"));
    site.command(&["status"]).run().says("the catalog of PRODLIB has not been read yet").says("would not be clean");
}

#[test]
fn a_load_by_hand_does_not_take_a_derived_map_from_before_an_alter() {
    let (mut site, own) = (fetched(), Folder::new());
    site.source.retype("T0");
    site.await_mark();
    let copy = own.write("t0.csv", site.source.files["T0"].csv());
    site.command(&["load", &copy, "--table", "PRODLIB/T0"]).run().exits(5).says("since the catalog was read");
}
