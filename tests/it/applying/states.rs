//! What `status` knows of the position and of each table.

use super::*;

/// A shop whose tables a clear has proven.
fn proven_shop() -> (Site, Journal) {
    let (site, mut journal) = shop();
    journal.clear_member(&stock());
    journal.clear_member(&moves());
    site.apply(&journal.take()).exits(0);
    assert_eq!(listed(&site, "unproven_tables"), NONE);
    (site, journal)
}

#[track_caller]
fn assert_stock_is_unproven(site: &Site) {
    assert!(listed(site, "unproven_tables").contains(&"SHOP/STOCK".to_owned()), "{}", site.status());
}

#[test]
fn status_gives_the_position() {
    let (site, mut journal) = shop();
    journal.switch_receiver();
    site.apply(&extract_adding(&mut journal, "BOLT")).exits(0);
    let position = &site.status()["position"];
    assert_eq!(position["sequence"], "1005");
    assert!(position["receiver"].as_str().unwrap().contains("RCV0002"), "{position}");
    assert!(position["time"].as_str().unwrap().contains("07:00:00.005081"), "{position}");
}

#[test]
fn a_table_is_unproven_until_a_committed_clear() {
    let (site, mut journal) = shop();
    let undone = journal.begin();
    journal.truncate(undone, &moves());
    journal.rollback(undone);
    site.apply(&extract_adding(&mut journal, "BOLT")).exits(0);
    assert_eq!(listed(&site, "unproven_tables"), ["SHOP/MOVES", "SHOP/STOCK"]);

    let cycle = journal.begin();
    journal.truncate(cycle, &stock());
    journal.commit(cycle);
    site.apply(&extract_adding(&mut journal, "NUT")).exits(0);
    assert_eq!(listed(&site, "unproven_tables"), ["SHOP/MOVES"]);
}

#[test]
fn clearing_one_member_does_not_prove_them_all() {
    let (site, mut journal) = (Site::new(&[&stock().with("members = \"all\"")]), Journal::new());
    journal.clear_member(&stock().member("NORTH"));
    site.apply(&journal.take()).exits(0);
    assert_stock_is_unproven(&site);
}

#[test]
fn a_repair_takes_the_proof_from_its_table_alone_unless_a_clear_follows() {
    let (site, mut journal) = proven_shop();
    journal.delete(NO_CYCLE, &moves().record(9, row!["ABSENT", 1]));
    journal.clear_member(&moves());
    journal.clear_member(&stock());
    journal.delete(NO_CYCLE, &stock().record(9, row!["ABSENT", 1]));
    site.apply(&journal.take()).exits(0);
    assert_eq!(listed(&site, "unproven_tables"), ["SHOP/STOCK"]);
}

#[test]
fn a_hole_inside_an_extract_keeps_the_proof_and_one_between_extracts_takes_it() {
    let (site, mut journal) = proven_shop();
    add_item(&mut journal, "A");
    journal.skip_numbers(10);
    site.apply(&extract_adding(&mut journal, "B")).exits(0);
    assert_eq!(listed(&site, "unproven_tables"), NONE);

    journal.skip_numbers(10);
    site.apply(&extract_adding(&mut journal, "C")).exits(0);
    assert_eq!(listed(&site, "unproven_tables"), ["SHOP/MOVES", "SHOP/STOCK"]);
}

#[test]
fn doing_without_commit_entries_takes_the_proof() {
    let (site, mut journal) = proven_shop();
    let cycle = jrnsync::demo::writer::Cycle { id: 900, ..NO_CYCLE };
    journal.insert(cycle, &stock(), row!["BOLT", 1]);
    site.apply_with(&journal.take(), &["--no-commit-entries"]).exits(0);
    assert_stock_is_unproven(&site);
}

#[test]
fn a_refused_extract_of_a_period_already_passed_takes_the_proof() {
    let (site, mut journal) = proven_shop();
    journal.insert(NO_CYCLE, &moves(), row!["A", 1]);
    journal.insert(NO_CYCLE, &stock(), row!["MISSED", 1]);
    journal.insert(NO_CYCLE, &moves(), row!["B", 1]);
    let (of_moves, of_stock): (Vec<_>, Vec<_>) = journal.take().into_iter().partition(|entry| entry.concerns(&moves()));
    site.apply(&of_moves).exits(0);
    site.apply(&of_stock).exits(3);
    assert_stock_is_unproven(&site);
}

#[test]
fn a_newer_format_of_the_replica_is_refused_by_name() {
    let (site, mut journal) = shop();
    site.apply(&extract_adding(&mut journal, "BOLT")).exits(0);
    site.replica.sql("UPDATE jrnsync.format SET version = 9999");
    let applying = site.apply(&extract_adding(&mut journal, "NUT"));
    let status = crate::support::jrnsync(["status", "--target", &site.replica.url()]).run();
    for outcome in [applying, status] {
        assert!(matches!(outcome.code, Some(2 | 5)), "{outcome}");
        outcome.says("9999").says("format");
    }
    assert_eq!(site.select(STOCK), ["BOLT|1"]);
}

#[test]
fn a_clear_proves_nothing_if_its_cycle_was_open_across_a_hole() {
    let (site, mut journal) = proven_shop();
    let cycle = journal.begin();
    journal.truncate(cycle, &stock());
    site.apply(&journal.take()).exits(0);
    journal.insert(cycle, &stock(), row!["MISSED", 1]);
    journal.take();
    journal.insert(cycle, &stock(), row!["SEEN", 1]);
    site.apply(&journal.take()).exits(0);
    journal.commit(cycle);
    site.apply(&journal.take()).exits(0);
    assert_eq!(site.select(STOCK), ["SEEN|1"]);
    assert_stock_is_unproven(&site);
}
