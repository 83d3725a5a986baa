//! `jrnsync receivers`, and the events in the log.

use jrnsync::demo::writer::{Column, Entry, Format, Journal, NO_CYCLE, Table};
use jrnsync::row;
use serde_json::{Value, json};

use crate::stand_in::{JOURNAL, StandIn};
use crate::support::{Jrnsync, Outcome, Site, jrnsync};

fn items() -> Table {
    Table::new("SHOP/ITEMS", [Column::packed("ID", 5, 0)]).key(&["ID"])
}

/// A row in each of so many receivers, and a switch after each.
fn switches(journal: &mut Journal, count: usize) -> Vec<Entry> {
    for _ in 0..count {
        journal.insert(NO_CYCLE, &items(), row![journal.sequence() as i32]);
        journal.switch_receiver();
    }
    journal.take()
}

fn receivers(site: &Site, flags: &[&str]) -> Jrnsync {
    jrnsync(["receivers", "--target", &site.replica.url()]).args(flags)
}

/// Without the library.
#[track_caller]
fn finished(site: &Site, flags: &[&str]) -> Vec<String> {
    let list = receivers(site, &["--json", "--margin", "0s"]).args(flags).run().exits(0).json();
    list["finished"].as_array().unwrap().iter().map(|name| name.as_str().unwrap().replace("JRNLIB/", "")).collect()
}

/// Each subscription has a table of its own.
#[track_caller]
fn apply_as(site: &Site, file: &str, subscription: &str) {
    site.map(&items().with(&format!("target = 'shop.{}'", subscription.replace(' ', "_"))));
    site.catch_up(&[file, "--subscription", subscription]).exits(0);
}

/// Applies the entries as an export in which some names are changed.
#[track_caller]
fn apply_renamed(site: &Site, entries: &[Entry], (old, new): (&str, &str), subscription: &str) {
    let entries: Vec<_> = entries.iter().filter(|entry| entry.kind.starts_with('R')).cloned().collect();
    let file = site.file_as(Format::Csv, &entries);
    std::fs::write(&file, std::fs::read_to_string(&file).unwrap().replace(old, new)).unwrap();
    apply_as(site, &file, subscription);
}

fn events(outcome: &Outcome, name: &str) -> Vec<Value> {
    let lines = outcome.stderr.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    lines.filter(|line| line["event"] == name).collect()
}

#[test]
fn passed_receivers_are_finished_after_the_margin_in_any_format() {
    for format in [Format::outfile(5), Format::outfile(3), Format::Csv] {
        let (site, mut journal) = (Site::new(&[&items()]), Journal::new());
        receivers(&site, &[]).run().exits(0).says("No receiver is known yet");
        let mut entries = switches(&mut journal, 1);
        journal.restart_numbers();
        entries.extend(journal.take());
        site.catch_up(&[&site.file_as(format, &entries)]).exits(0);
        receivers(&site, &[]).run().exits(0).says("the margin ends at").never_says("DLTJRNRCV");
        site.replica.sql("UPDATE jrnsync.receivers SET finished_at = finished_at - interval '25 hours'");
        let commands = receivers(&site, &["--commands"]).run().exits(0).stdout;
        assert_eq!(commands, "DLTJRNRCV JRNRCV(JRNLIB/RCV0001)\nDLTJRNRCV JRNRCV(JRNLIB/RCV0002)\n");
        let kept = receivers(&site, &["--json"]).run().json()["kept"].clone();
        assert_eq!(kept, json!([{ "receiver": "JRNLIB/RCV0003", "reason": "the position is in it" }]));
    }
}

#[test]
fn an_open_cycle_keeps_its_receiver_and_the_later_ones_until_it_ends() {
    let (site, mut journal) = (Site::new(&[&items()]), Journal::new());
    let mut entries = switches(&mut journal, 1);
    let cycle = journal.begin();
    journal.insert(cycle, &items(), row![1]);
    entries.extend(switches(&mut journal, 2));
    let first = site.apply_with(&entries, &["--log-format", "json"]).exits(0);
    assert_eq!(finished(&site, &[]), ["RCV0001"]);
    receivers(&site, &[]).run().says("a commit cycle that began in it");

    journal.commit(cycle);
    let second = site.apply_with(&journal.take(), &["--log-format", "json"]).exits(0);
    assert_eq!(finished(&site, &[]), ["RCV0001", "RCV0002", "RCV0003"]);
    let logged =
        |outcome| events(outcome, "receiver-finished").iter().map(|one| one["receiver"].clone()).collect::<Vec<_>>();
    assert_eq!(logged(&first), ["JRNLIB/RCV0001"]);
    assert_eq!(logged(&second), ["JRNLIB/RCV0002", "JRNLIB/RCV0003"]);
}

#[test]
fn the_slowest_subscription_of_the_journal_decides() {
    let (site, mut journal) = (Site::new(&[&items()]), Journal::new());
    let (early, late) = (switches(&mut journal, 1), switches(&mut journal, 2));
    site.apply(&[early.clone(), late.clone()].concat()).exits(0);
    apply_as(&site, &site.file(&late[3..]), "newcomer");
    apply_as(&site, &site.file(&early), "slow");
    assert_eq!(finished(&site, &[]), ["RCV0001"]);
    receivers(&site, &["--margin", "0s"]).run().says("subscription \"slow\" is in JRNLIB/RCV0002");
    assert!(finished(&site, &["--subscription", "newcomer"]).is_empty());
    apply_as(&site, &site.file(&late), "slow");
    assert_eq!(finished(&site, &[]), ["RCV0001", "RCV0002", "RCV0003"]);
}

#[test]
fn another_journal_neither_holds_back_nor_vouches_and_an_unknown_one_holds_back() {
    let site = Site::new(&[&items()]);
    let entries = switches(&mut Journal::new(), 4);
    site.apply(&entries[..3]).exits(0);
    apply_renamed(&site, &entries[..1], ("JRNLIB", "PAYLIB"), "behind");
    apply_renamed(&site, &entries, ("RCV0", "PAY0"), "ahead");
    assert_eq!(finished(&site, &[]), ["RCV0001"]);
    assert_eq!(finished(&site, &["--subscription", "ahead"]), ["PAY0001", "PAY0002", "PAY0003"]);

    apply_as(&site, &site.file_as(Format::outfile(3), &entries[..1]), "vague");
    assert!(finished(&site, &[]).is_empty());
    assert_eq!(finished(&site, &["--ignore-subscription", "vague"]), ["RCV0001"]);
    receivers(&site, &["--ignore-subscription", "typo"]).run().exits(2).says("no subscription \"typo\"");
}

#[test]
fn a_name_that_comes_round_again_is_not_finished() {
    let (site, mut journal) = (Site::new(&[&items()]), Journal::new());
    let rows = |entries: Vec<Entry>| entries.into_iter().filter(|entry| entry.kind == "R PT").collect::<Vec<_>>();
    let mut entries = rows(switches(&mut journal, 5));
    entries.iter_mut().for_each(|entry| entry.receiver = (entry.receiver - 1) % 3 + 1);
    site.apply(&entries[..4]).exits(0);
    assert_eq!(finished(&site, &[]), ["RCV0002", "RCV0003"]);
    site.apply(&entries[3..]).exits(0);
    assert_eq!(finished(&site, &[]), ["RCV0003", "RCV0001"]);
    apply_as(&site, &site.file(&entries[..2]), "a round behind");
    assert!(finished(&site, &[]).is_empty());
}

#[test]
fn only_the_latest_receivers_are_remembered() {
    let site = Site::new(&[&items()]);
    site.apply(&switches(&mut Journal::new(), 1005)).exits(0);
    let names = finished(&site, &[]);
    assert_eq!((names.len(), names[0].as_str()), (1000, "RCV0006"));
}

#[test]
fn a_name_that_is_not_plain_reaches_no_command() {
    let site = Site::new(&[&items()]);
    apply_renamed(&site, &switches(&mut Journal::new(), 4), ("RCV0002", "X) DLT(Y"), "default");
    let outcome = receivers(&site, &["--commands", "--margin", "0s"]).run().exits(0).says("not safe in CL");
    assert_eq!(outcome.stdout, "DLTJRNRCV JRNRCV(JRNLIB/RCV0001)\n");
}

fn a_live_host_adds_the_older_receivers_and_takes_the_list() {
    let (site, mut journal, host) = (Site::new(&[&items()]), Journal::new(), StandIn::start());
    let entries = switches(&mut journal, 4);
    host.system().append(&entries);
    host.system().delete_receiver(1);
    site.apply(&entries[6..9]).exits(0);
    assert_eq!(finished(&site, &[]), ["RCV0003"]);
    let flags = ["--margin", "0s", "--json", "--journal", JOURNAL, "--publish", "jrnsync/finished"];
    let list = host.used_by(receivers(&site, &flags)).run().exits(0).json();
    assert_eq!(list["finished"], json!(["JRNLIB/RCV0002", "JRNLIB/RCV0003"]));
    assert_eq!(list["kept"][1], json!({ "receiver": "JRNLIB/RCV0005", "reason": "it is attached" }));
    let statements = host.system().statements.clone();
    let [_, guard, delete, insert] = &statements[..] else { panic!("{statements:?}") };
    assert!(guard.starts_with("INSERT INTO \"JRNSYNC\".\"FINISHED\"") && guard.contains("NOT EXISTS"), "{guard}");
    assert!(
        delete.starts_with("DELETE") && delete.ends_with("JOURNAL_NAME = 'JRN' AND RECEIVER_NAME <> ''"),
        "{delete}"
    );
    assert!(insert.contains("('REPLICA', 'JRNLIB', 'JRN', 'JRNLIB', 'RCV0002', '12603140700"), "{insert}");
    assert!(insert.contains("RCV0003") && !insert.contains("RCV0004"), "{insert}");
    receivers(&site, &["--publish", "a/b"]).run().exits(2).says("needs --system or --host");
}

fn a_hosts_newer_receivers_of_the_same_names_are_kept() {
    let (site, mut later, host) = (Site::new(&[&items()]), Journal::new(), StandIn::start());
    site.apply(&switches(&mut Journal::new(), 2)).exits(0);
    later.step_clock(86_400);
    host.system().append(&switches(&mut later, 3));
    let list = host.used_by(receivers(&site, &["--margin", "0s", "--json", "--journal", JOURNAL])).run().json();
    assert_eq!(list["finished"], json!([]));
}

#[test]
fn a_clear_is_logged_once_it_has_committed_and_a_flood_is_counted() {
    let (site, mut journal) = (Site::new(&[&items()]), Journal::new());
    let cycle = journal.begin();
    journal.truncate(cycle, &items());
    journal.rollback(cycle);
    journal.clear_member(&items());
    let sequence = journal.sequence().to_string();
    // The stop drops the first try's batch, so the clear is applied twice and committed once.
    journal.insert(NO_CYCLE, &items().member("OTHER"), row![1]);
    let cleared = events(&site.apply_with(&journal.take(), &["--log-format", "json"]).exits(5), "member-cleared");
    let [event] = &cleared[..] else { panic!("{cleared:?}") };
    assert_eq!([&event["table"], &event["member"], &event["sequence"]], ["SHOP/ITEMS", "ITEMS", &sequence]);

    let (site, mut journal) = (Site::new(&[&items()]), Journal::new());
    (0..1200).for_each(|_| journal.clear_member(&items()));
    let flood = site.apply_with(&journal.take(), &["--log-format", "json"]).exits(0);
    assert_eq!(events(&flood, "member-cleared").len(), 1000);
    assert_eq!(events(&flood, "clears-not-listed")[0]["count"], 200);
}

crate::stand_in::over_both! {
    a_live_host_adds_the_older_receivers_and_takes_the_list,
    a_hosts_newer_receivers_of_the_same_names_are_kept,
}
