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
        files.iter().for_each(|(name, bytes)| self.upload(name, bytes));
        self.await_clean();
    }

    #[track_caller]
    fn await_clean(&self) {
        let last = self.source.journal.sequence();
        self.wait_until("a failover is clean", || self.judge_failover(&self.status()) == Some(last));
        assert!(self.source.files.keys().all(|name| self.judge_table(name)));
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
    assert_eq!(site.replica.sql("SELECT count(*) FROM jrnsync.kept"), "0");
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
    site.publish();
    site.wait_until("it is marked", || site.status()["library"]["missing"]["copies"][0].is_string());
    let old = format!("PRODLIB.T0.{before}-{}-{}.csv", site.source.journal.sequence(), csv.lines().count() - 1);
    site.upload(&old, csv);
    site.wait_for_refusal(&old, "since this copy began");

    let files = site.run_script();
    let (name, whole) = files.last().unwrap();
    files[..files.len() - 1].iter().for_each(|(name, bytes)| site.upload(name, bytes));
    site.upload(name, &whole[..whole[..whole.len() - 1].iter().rposition(|&byte| byte == b'\n').unwrap() + 1]);
    site.wait_for_refusal(name, "Transfer it again");
    assert!(site.state("T0").starts_with("stale"));
    site.upload(name, whole);
    site.await_clean();
}
