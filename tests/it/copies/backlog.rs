//! That a failover is called clean only while nothing is known and not applied.

use std::fs;

use super::*;
use crate::support::Signal;

fn promote(shop: &Shop) -> Outcome {
    shop.on_replica(&["promote", "--yes"]).run()
}

#[test]
fn a_refused_extract_counts_until_its_entries_are_applied() {
    let mut shop = Shop::proven();
    shop.add("BOLT", 1);
    let first = shop.site.file(&shop.journal.take());
    shop.add("NUT", 2);
    let second = shop.site.file(&shop.journal.take());
    shop.catch_up(&[&second, "--require-overlap"]).exits(3);
    shop.on_replica(&["status"]).run().says("Not applied   1 entries: refused").says("would not be clean");
    shop.catch_up(&[&first]).exits(0);
    promote(&shop).exits(5).says("refused");
    shop.catch_up(&[&second]).exits(0);
    shop.rehearse().exits(0);
}

#[test]
fn a_damaged_file_counts_beyond_the_sound_ones_of_its_call_and_a_mistyped_name_does_not() {
    let mut shop = Shop::proven();
    shop.catch_up(&[&shop.folder.join("mistyped.bin")]);
    shop.rehearse().exits(0);
    shop.add("BOLT", 1);
    let sound = shop.site.file(&shop.journal.take());
    ["NUT", "PIN"].into_iter().for_each(|item| _ = shop.add(item, 2));
    let cut = shop.site.file(&shop.journal.take());
    let whole = fs::read(&cut).unwrap();
    fs::write(&cut, &whole[..whole.len() - 5]).unwrap();
    shop.catch_up(&[&sound, &cut]).exits(3);
    shop.catch_up(&[&sound]).exits(0);
    shop.rehearse().exits(5).says(&cut);
    fs::write(&cut, whole).unwrap();
    shop.catch_up(&[&cut]).exits(0);
    shop.rehearse().exits(0);
}

#[test]
fn what_until_left_outlasts_an_older_run_and_a_sync_that_knows_nothing_of_it() {
    let mut shop = Shop::proven();
    shop.add("BOLT", 1);
    let until = shop.now();
    shop.add("NUT", 2);
    let older = shop.site.file(shop.journal.entries());
    shop.add("PIN", 3);
    shop.catch_up(&[&shop.site.file(shop.journal.entries()), "--until", &until]).exits(0);
    shop.catch_up(&[&older]).exits(0);
    shop.rehearse().exits(5).says("--until");
    let sync = shop.watch();
    sync.wait_until("sync is caught up", || shop.status()["writer"] == "caught-up");
    promote(&shop).exits(5).says("--until");
    assert_eq!(sync.metric("failover_clean"), 0.0);
}

#[test]
fn an_incomplete_rollback_is_work_like_a_commit() {
    let mut shop = Shop::proven();
    let cycle = shop.journal.begin();
    shop.journal.insert(cycle, &stock(), row!["BOLT", 1]);
    let until = shop.now();
    shop.journal.rollback_incompletely(cycle, 1);
    let file = shop.site.file(&shop.journal.take());
    shop.catch_up(&[&file, "--until", &until]).exits(0);
    shop.rehearse().exits(5).says("--until");
    shop.catch_up(&[&file]).exits(0);
    shop.rehearse().exits(0);
    assert_eq!(shop.select(STOCK), ["BOLT|1"]);
}

#[test]
fn an_extract_that_lacks_a_table_of_the_backlog_leaves_that_table_unproven() {
    let mut shop = Shop::proven();
    let until = shop.now();
    shop.add("BOLT", 1);
    shop.journal.insert(NO_CYCLE, &moves(), row!["BOLT", 1]);
    shop.add("NUT", 2);
    let mut entries = shop.journal.take();
    shop.apply_with(&entries, &["--until", &until]).exits(0);
    entries.remove(1);
    shop.apply(&entries).exits(0);
    assert_eq!([shop.state(&stock()), shop.state(&moves())], ["proven", "unproven"]);
}

#[test]
fn status_shows_the_gap_that_sync_waits_at_and_removing_the_file_does_not_end_it() {
    let mut shop = Shop::proven();
    let sync = shop.watch();
    shop.journal.skip_numbers(50);
    shop.add("NUT", 2);
    let beyond = shop.upload_new();
    sync.wait_until("the halt is stored", || shop.status()["halts"][0]["reason"] == "gap");
    shop.on_replica(&["status"]).run().says("It waits for the entries in between");
    fs::remove_file(beyond).unwrap();
    sync.wait_until("sync is caught up", || shop.status()["writer"] == "caught-up");
    promote(&shop).exits(5);
}

#[test]
fn a_sync_that_a_read_only_database_keeps_from_writing_is_not_caught_up() {
    let mut shop = Shop::proven();
    let sync = shop.watch();
    sync.wait_until("sync is caught up", || shop.status()["clean"] == true);
    let name = &shop.replica.name.clone();
    shop.replica.sql(&format!(
        "ALTER DATABASE {name} SET default_transaction_read_only = on;
         SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '{name}' AND pid <> pg_backend_pid()"
    ));
    shop.add("NUT", 2);
    shop.upload_new();
    sync.wait_for_metric("lag_entries", 1.0);
    sync.wait_until("sync is back", || shop.status()["writer"] == "behind");
    shop.rehearse().exits(5).says("has not said that it is caught up");
    shop.replica.sql(&format!("BEGIN READ WRITE; ALTER DATABASE {name} RESET ALL; COMMIT"));
    sync.wait_for_metric("failover_clean", 1.0);
    sync.wait_until("the replica knows that too", || shop.status()["clean"] == true);
    promote(&shop).exits(0);
    assert_eq!(shop.select(STOCK), ["NUT|2"]);
}

#[test]
fn a_sync_that_is_killed_is_lost_and_one_that_is_stopped_signs_off() {
    let shop = Shop::proven();
    for (signal, writer, code) in [(Signal::KILL, "lost", 5), (Signal::TERM, "stopped", 0)] {
        let sync = shop.watch();
        sync.wait_until("sync is caught up", || shop.status()["writer"] == "caught-up");
        sync.process.signal(signal);
        wait_until("its connection is gone", || shop.status()["writer"] == writer);
        let metrics = shop.folder.join("jrnsync.prom");
        shop.apply_with(&[], &["--metrics-file", &metrics]).exits(0);
        shop.rehearse().exits(code);
        let clean = format!("jrnsync_failover_clean{{subscription=\"default\"}} {}", u8::from(code == 0));
        assert!(fs::read_to_string(metrics).unwrap().contains(&clean), "{writer}");
    }
}

#[test]
fn a_damaged_upload_that_is_replaced_no_longer_counts_even_if_it_holds_nothing_new() {
    let mut shop = Shop::proven();
    shop.add("BOLT", 1);
    let applied = shop.site.file(&shop.journal.take());
    shop.catch_up(&[&applied]).exits(0);
    let sync = shop.watch();
    let upload = shop.folder.write("in/again.bin", "no extract");
    sync.wait_until("the file counts", || !shop.status()["backlog"].is_null());
    fs::rename(applied, upload).unwrap();
    sync.wait_until("a failover is clean", || shop.status()["clean"] == true);
}
