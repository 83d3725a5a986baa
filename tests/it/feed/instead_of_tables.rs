//! `doctor`, `verify` and `promote`, where the feed stands in for the tables.

use jrnsync::row;
use serde_json::json;

use super::Site;
use crate::support::Outcome;
use crate::writer::{Column, NO_CYCLE};

fn fed() -> Site<'static> {
    let mut site = Site::feeding("--instead-of-tables");
    site.stock_up(&["BOLT"]);
    site
}

fn with_maps(site: &Site, words: &str) -> Outcome {
    site.command(words).args(["--maps", &site.folder.join("maps")]).run()
}

fn with_copy(site: &Site, words: &str, csv: &str) -> Outcome {
    with_maps(site, &format!("{words} --table SHOP/STOCK {}", site.folder.write("stock.csv", csv)))
}

/// What `doctor` finds, but for the test server's own settings.
fn findings(site: &Site, files: &str) -> Vec<String> {
    let report = with_maps(site, &format!("doctor --json {files}")).json();
    let checks = report["findings"].as_array().unwrap().iter().map(|finding| finding["check"].as_str().unwrap());
    checks.filter(|&check| check != "fsync").map(str::to_owned).collect()
}

fn has_tables(site: &Site) -> bool {
    site.replica.sql("SELECT count(*) FROM pg_tables WHERE schemaname = 'shop'") != "0"
}

#[test]
fn doctor_says_that_there_are_no_tables_and_still_checks_extracts() {
    let mut site = fed();
    site.replica.sql("CREATE SCHEMA shop; CREATE TABLE shop.stock (unrelated text)");
    assert_eq!(findings(&site, ""), ["feed-only"]);
    site.journal.table_entry(NO_CYCLE, "F EJ", &site.stock);
    let extract = site.extract();
    assert!(findings(&site, &extract).contains(&"stale".to_owned()));
}

#[test]
fn doctor_finds_a_procedure_that_is_gone_or_may_not_be_called() {
    let site = Site::new();
    site.replica.sql("CREATE PROCEDURE public.take(change jsonb) LANGUAGE sql AS 'SELECT 1'");
    site.command("feed on --instead-of-tables --procedure public.take").run().exits(0);
    assert_eq!(findings(&site, ""), ["feed-only"]);
    site.replica.sql("REVOKE ALL ON PROCEDURE public.take FROM public, current_user");
    let report = with_maps(&site, "doctor --json").exits(5).json();
    let finding = report["findings"].as_array().unwrap().iter().find(|finding| finding["check"] == "feed-procedure");
    site.replica.sql(finding.unwrap()["fix"].as_str().unwrap());
    assert_eq!(findings(&site, ""), ["feed-only"]);
    site.replica.sql("DROP PROCEDURE public.take");
    assert_eq!(findings(&site, ""), ["feed-procedure", "feed-only"]);
}

#[test]
fn verify_is_refused_and_creates_no_table() {
    let site = fed();
    for words in ["verify", "verify --repair"] {
        with_copy(&site, words, "ITEM,QTY\nBOLT,1\n").exits(2).says("stands in for the tables");
    }
    assert!(!has_tables(&site));

    site.command("feed on --yes").run().exits(0);
    site.command("mark --table SHOP/STOCK").run().exits(0);
    with_copy(&site, "load", "ITEM,QTY\nBOLT,1\n").exits(0);
    with_copy(&site, "verify", "ITEM,QTY\nBOLT,1\n").exits(0).says("no differences");
}

#[test]
fn promote_is_never_clean_and_ends_the_feed_but_not_its_reading() {
    let mut site = fed();
    site.command("feed add billing").run().exits(0);
    site.command("promote")
        .run()
        .exits(5)
        .says("went to the feed")
        .says("1 changes by billing")
        .never_says("no load yet");
    site.command("promote --yes").run().exits(0).says("stood in for the tables").never_says("applications may write");
    site.journal.insert(NO_CYCLE, &site.stock, row!["NUT", 1]);
    site.catch_up().run().exits(5).says("was promoted");
    assert_eq!(site.story("--subscriber billing"), ["insert BOLT feed-only"]);
    assert!(!has_tables(&site));
}

#[test]
fn a_table_from_before_is_proven_only_until_its_first_change_goes_to_the_feed() {
    let mut site = Site::new();
    site.journal.clear_member(&site.notes);
    site.journal.clear_member(&site.stock);
    site.stock_up(&["BOLT"]);
    site.command("feed on --instead-of-tables --yes").run().exits(0);
    site.command("promote").run().exits(0);
    site.stock_up(&["NUT"]);
    let reason = "its changes went to the feed instead of the table";
    let report = site.command("promote --json").run().exits(5).json();
    assert_eq!(report["tables_not_proven"], json!([{"table": "SHOP/STOCK", "state": "unproven", "reason": reason}]));
}

#[test]
fn a_table_from_before_that_was_altered_meanwhile_is_loaded_after_going_back() {
    let mut site = Site::new();
    site.stock_up(&["BOLT"]);
    site.command("feed on --instead-of-tables --yes").run().exits(0);
    let wider = site.stock.adding(Column::char("BIN", 4).with("default = \"NONE\""));
    wider.write_map(site.folder.join("maps")).unwrap();
    site.journal.alter(NO_CYCLE, &site.stock);
    site.journal.insert(NO_CYCLE, &wider, row!["NUT", 1, "A1"]);
    site.catch_up().run().exits(0);

    site.command("feed on --yes").run().exits(0);
    site.command("mark --table SHOP/STOCK").run().exits(0);
    let copy = "ITEM,QTY,BIN\nBOLT,1,NONE\nNUT,1,A1\n";
    with_copy(&site, "load", copy).exits(2).says("has no column \"bin\". Add it as");
    site.replica.sql("ALTER TABLE shop.stock ADD bin text");
    with_copy(&site, "load", copy).exits(0);
    with_copy(&site, "verify", copy).exits(0).says("no differences");
}
