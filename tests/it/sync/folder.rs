use std::io::Write;
use std::path::Path;

use super::*;

#[test]
fn extracts_are_applied_as_they_arrive_and_unfinished_ones_are_ignored() {
    let (mut shop, replica) = (Shop::new(), Replica::new());
    shop.upload_adding("A");
    for name in ["x.bin.part", "x.FILEPART", ".x.bin.a1b2"] {
        fs::write(shop.path(name), "half an upload").unwrap();
    }
    let sync = shop.watch(&replica.url(), &[]);
    wait_for_items(&sync, &replica, "A");
    shop.upload_adding("B");
    wait_for_items(&sync, &replica, "A B");
    sync.wait_for_metric("changes_applied_total table=\"SHOP/STOCK\" op=\"insert\" subscription=\"default\"", 2.0);
    assert_eq!(sync.metric("transactions_total outcome=\"committed\""), 2.0);
    sync.wait_until_ready();
    assert_eq!(sync.get("/healthz").0, 200);
}

#[test]
fn a_file_that_is_still_being_written_is_applied_once_it_is_whole() {
    let (mut shop, replica) = (Shop::new(), Replica::new());
    let sync = shop.watch(&replica.url(), &[]);
    // Only events tell that a file is still open.
    sync.wait_until_ready();
    let entries = shop.extract_adding("A");
    let (bytes, mut file) = (shop.bytes(Format::outfile(5), &entries), fs::File::create(shop.path("a.bin")).unwrap());
    file.write_all(&bytes[..bytes.len() - 9]).unwrap();
    sync.process.wait_for("may still be being written");
    assert_eq!((items(&replica).as_str(), sync.metric("halted")), ("", 0.0));
    drop(file);
    sync.wait_for_metric("halt_reason refused-file", 1.0);
    fs::File::options().append(true).open(shop.path("a.bin")).unwrap().write_all(&bytes[bytes.len() - 9..]).unwrap();
    wait_for_items(&sync, &replica, "A");
    sync.wait_for_metric("halted", 0.0);
}

#[test]
fn once_it_is_ready_the_lag_counts_the_files_that_were_there_at_the_start() {
    let (mut shop, replica) = (Shop::new(), Replica::new());
    shop.upload_adding("A");
    let sync = shop.watch(&replica.url(), &[]);
    sync.wait_until_ready();
    sync.wait_for_metric("lag_entries", 0.0);
    assert_eq!(items(&replica), "A");
}

#[test]
fn a_file_that_has_grown_beyond_what_was_applied_is_not_removed() {
    let (mut shop, replica) = (Shop::new(), Replica::new());
    shop.upload_adding("A");
    let sync = shop.watch(&replica.url(), &["--remove-after", "0s"]);
    wait_for_items(&sync, &replica, "A");
    let late = shop.extract_adding("B");
    let mut entries = shop.extract_adding("C");
    fs::write(shop.path("grows.csv"), shop.bytes(Format::Csv, &entries)).unwrap();
    sync.wait_for_metric("halt_reason gap", 1.0);
    entries.extend(shop.extract_adding("D").split_off(1));
    let longer = shop.bytes(Format::Csv, &entries);
    let known = fs::read(shop.path("grows.csv")).unwrap().len();
    let append = |bytes| fs::File::options().append(true).open(shop.path("grows.csv")).unwrap().write_all(bytes);
    append(&longer[known..known + 9]).unwrap();
    sync.process.wait_for("may still be being written");
    shop.upload("late.bin", &late);
    wait_for_items(&sync, &replica, "A B C");
    sync.wait_until("late.bin is removed", || !Path::new(&shop.path("late.bin")).exists());
    append(&longer[known + 9..]).unwrap();
    wait_for_items(&sync, &replica, "A B C D");
}

#[test]
fn an_export_that_stalls_inside_its_last_image_is_waited_for() {
    let (mut shop, replica) = (Shop::new(), Replica::new());
    let sync = shop.watch(&replica.url(), &[]);
    shop.journal.insert(jrnsync::demo::writer::NO_CYCLE, &stock(), row!["A", 1]);
    let entries = shop.extract();
    let bytes = shop.bytes(Format::Csv, &entries);
    let cut = bytes.trim_ascii_end().len() - 2;
    fs::write(shop.path("a.csv"), &bytes[..cut]).unwrap();
    sync.process.wait_for("may still be being written");
    fs::File::options().append(true).open(shop.path("a.csv")).unwrap().write_all(&bytes[cut..]).unwrap();
    wait_for_items(&sync, &replica, "A");
    assert_eq!(sync.metric("stale_tables"), 0.0);
}

#[test]
fn a_file_that_grows_is_read_again_and_a_name_can_be_reused() {
    let (mut shop, replica) = (Shop::new(), Replica::new());
    let sync = shop.watch(&replica.url(), &[]);
    let mut entries = shop.extract_adding("A");
    shop.upload("same.bin", &entries);
    wait_for_items(&sync, &replica, "A");
    let known = shop.bytes(Format::outfile(5), &entries).len();
    entries.extend(shop.extract_adding("B").split_off(1));
    let longer = shop.bytes(Format::outfile(5), &entries);
    fs::File::options().append(true).open(shop.path("same.bin")).unwrap().write_all(&longer[known..]).unwrap();
    wait_for_items(&sync, &replica, "A B");
    let entries = shop.extract_adding("C");
    shop.upload("same.bin", &entries);
    wait_for_items(&sync, &replica, "A B C");
    let entries = shop.extract_adding("D");
    fs::write(shop.path("same.bin"), shop.bytes(Format::outfile(5), &entries)).unwrap();
    wait_for_items(&sync, &replica, "A B C D");
    assert_no_repairs(&replica);
}

#[test]
fn an_extract_that_arrives_early_waits_for_the_one_before_it() {
    let (mut shop, replica) = (Shop::new(), Replica::new());
    let sync = shop.watch(&replica.url(), &[]);
    shop.upload_adding("A");
    wait_for_items(&sync, &replica, "A");
    let late = shop.extract_adding("B");
    shop.upload_adding("C");
    sync.wait_for_metric("halt_reason gap", 1.0);
    assert_eq!((items(&replica).as_str(), sync.get("/readyz").0), ("A", 503));
    assert!(sync.metric("lag_entries") > 0.0 && sync.metric("lag_seconds") > 0.0);
    shop.upload("late.bin", &late);
    wait_for_items(&sync, &replica, "A B C");
    sync.wait_until_ready();
}

/// A change to a link's target raises no event in the watched folder, as on a network mount.
#[test]
fn changes_that_no_event_announces_are_found() {
    let (mut shop, replica) = (Shop::new(), Replica::new());
    let remote = shop.folder.join("remote.bin");
    std::os::unix::fs::symlink(&remote, shop.path("link.bin")).unwrap();
    let sync = shop.watch(&replica.url(), &[]);
    sync.wait_until_ready();
    for (item, all) in [("A", "A"), ("B", "A B")] {
        Format::outfile(5).write(&remote, &shop.extract_adding(item)).unwrap();
        wait_for_items(&sync, &replica, all);
    }
}

#[test]
fn a_refused_file_is_reported_once_and_holds_up_nothing_else() {
    let (mut shop, replica) = (Shop::new(), Replica::new());
    let never_applied = shop.extract_adding("OLD");
    shop.last = None;
    shop.upload_adding("A");
    let sync = shop.watch(&replica.url(), &[]);
    wait_for_items(&sync, &replica, "A");
    fs::rename(shop.folder.write("notes.txt", "not an extract"), shop.path("notes.txt")).unwrap();
    shop.upload("old.bin", &never_applied);
    ["notes.txt", "old.bin"].iter().for_each(|name| sync.process.wait_for(name));
    for (item, all) in [("B", "A B"), ("C", "A B C")] {
        shop.upload_adding(item);
        wait_for_items(&sync, &replica, all);
    }
    let log = sync.process.stderr();
    assert_eq!([log.matches("notes.txt").count(), log.matches("old.bin").count()], [1, 1], "{log}");
    assert_eq!(sync.metric("halted"), 1.0);
    ["notes.txt", "old.bin"].iter().for_each(|name| fs::remove_file(shop.path(name)).unwrap());
    sync.wait_until_ready();
}

#[test]
fn a_backlog_larger_than_the_queue_is_applied_in_journal_order_whatever_its_names_and_times() {
    let (mut shop, replica) = (Shop::new(), Replica::new());
    let mut extracts: Vec<_> = (0..620).map(|number| shop.extract_adding(&format!("I{number}"))).collect();
    fastrand::Rng::with_seed(5).shuffle(&mut extracts);
    for (number, entries) in extracts.iter().enumerate() {
        shop.upload(&format!("{number}.bin"), entries);
        shop.backdate(&format!("{number}.bin"));
    }
    let count = || replica.try_sql("SELECT count(*) FROM shop.stock").unwrap_or_default();
    let sync = shop.watch(&replica.url(), &[]);
    sync.wait_until("all are applied", || count() == "620");
    assert!(!sync.process.stderr().contains("--allow-gap"));
    drop(sync);

    let sync = shop.watch(&replica.url(), &[]);
    shop.upload_adding("LAST");
    sync.wait_until("the new one is applied", || count() == "621");
    sync.wait_until_ready();
    sync.wait_for_metric("changes_applied_total insert", 1.0);
    assert_no_repairs(&replica);
}

/// The unit tests of `sync::unread` show that it is read ahead of the junk.
#[test]
fn an_extract_is_applied_amid_junk_and_each_file_of_that_is_named() {
    const JUNK: usize = 1200;
    let (mut shop, replica) = (Shop::new(), Replica::new());
    let sync = shop.watch(&replica.url(), &[]);
    shop.upload_adding("A");
    wait_for_items(&sync, &replica, "A");
    let junk = "not an extract\n".repeat(100);
    (0..JUNK).for_each(|number| fs::write(shop.path(&format!("junk{number}")), &junk).unwrap());
    shop.upload_adding("B");
    wait_for_items(&sync, &replica, "A B");
    sync.wait_until("all junk is named", || sync.process.stderr().matches("not a journal extract").count() >= JUNK);
}

#[test]
fn at_a_start_an_extract_does_not_wait_for_the_junk_that_came_after_it() {
    const JUNK: usize = 5000;
    let (mut shop, replica) = (Shop::new(), Replica::new());
    shop.upload_adding("A");
    wait_for_items(&shop.watch(&replica.url(), &[]), &replica, "A");
    let entries = shop.extract_adding("B");
    let write = |name: &str, bytes: &[u8]| {
        fs::write(shop.path(name), bytes).unwrap();
        shop.backdate(name);
    };
    let bytes = shop.bytes(Format::outfile(5), &entries);
    // It is read next after the good one, so the log shows when that was.
    write("0-cut.bin", &bytes[..100]);
    write("B.bin", &bytes);
    (0..JUNK).for_each(|number| write(&format!("junk{number}.log"), b"not an extract\n"));
    let sync = shop.watch(&replica.url(), &[]);
    wait_for_items(&sync, &replica, "A B");
    sync.process.wait_for("cut.bin");
    let log = sync.process.stderr();
    assert!(log.split_once("cut.bin").unwrap().0.matches("not a journal extract").count() < 100);
}

#[test]
fn only_applied_files_are_removed() {
    let (mut shop, replica) = (Shop::new(), Replica::new());
    shop.upload_adding("A");
    shop.extract_adding("MISSING");
    shop.upload_adding("EARLY");
    fs::write(shop.path("notes.txt"), "not an extract").unwrap();
    let sync = shop.watch(&replica.url(), &["--remove-after", "200ms"]);
    sync.wait_until("A.bin is removed", || !Path::new(&shop.path("A.bin")).exists());
    assert_eq!(items(&replica), "A");
    assert!(Path::new(&shop.path("EARLY.bin")).exists() && Path::new(&shop.path("notes.txt")).exists());
}

#[test]
fn a_folder_that_goes_away_is_an_outage_of_the_source() {
    let (mut shop, replica) = (Shop::new(), Replica::new());
    let sync = shop.watch(&replica.url(), &[]);
    sync.wait_until_ready();
    fs::remove_dir(shop.folder.join("in")).unwrap();
    sync.wait_for_metric("source_up", 0.0);
    fs::create_dir(shop.folder.join("in")).unwrap();
    shop.upload_adding("A");
    wait_for_items(&sync, &replica, "A");
    assert_eq!(sync.metric("source_up"), 1.0);
}

#[test]
fn a_wrong_set_up_ends_with_2() {
    let (shop, replica) = (Shop::new(), Replica::new());
    let command = || shop.command(&replica.url()).args(["--listen", "127.0.0.1:0"]);
    command().run().exits(2).says("--watch");
    command().args(["--watch", &shop.folder.join("absent")]).run().exits(2).says("absent");
    replica.sql("DROP SCHEMA IF EXISTS shop CASCADE; CREATE SCHEMA shop; CREATE TABLE shop.stock (item text)");
    command().args(["--watch", &shop.folder.join("in")]).run().exits(2).says("qty");
}
