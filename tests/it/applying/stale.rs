//! Tables that cannot go on, while the others do.

use super::*;

const GO_ON: &[&str] = &["--on-table-error", "stale"];

#[test]
fn what_only_a_reload_can_mend_makes_the_table_stale_and_the_others_go_on() {
    let causes = ["F MR", "D DZ", "F MF", "F EJ", "D EF", "F IZ", "F AY", "F RC", "D DT", "D FN", "F ZZ", "D ZZ"];
    let tables = causes.map(|kind| Table::new(&format!("SHOP/{}", kind.replace(' ', "")), item_and_quantity()));
    let (site, mut journal) = shop();
    for (kind, table) in causes.into_iter().zip(&tables) {
        site.map(&table.key(&["ITEM"]));
        journal.insert(NO_CYCLE, table, row!["BEFORE", 1]);
        journal.table_entry(NO_CYCLE, kind, table);
        journal.insert(NO_CYCLE, table, row!["AFTER", 1]);
    }
    site.apply(&extract_adding(&mut journal, "BOLT")).exits(5).says("stale").says("load");

    let mut expected = tables.each_ref().map(Table::source);
    expected.sort();
    assert_eq!(listed(&site, "stale_tables"), expected);
    for source in expected {
        assert_eq!(site.select(&format!("item FROM {}", source.replace('/', "."))), ["BEFORE"], "{source}");
    }
    assert_eq!(site.select(STOCK), ["BOLT|1"]);
}

#[test]
fn entries_that_change_no_row_are_harmless() {
    let (site, mut journal) = shop();
    [stock(), moves()].iter().for_each(|table| journal.clear_member(table));
    journal.change_file(NO_CYCLE, &stock(), 2);
    for kind in ["C BA", "C LW", "C PC", "C R1", "J CI", "J IA", "J IN", "J RD", "J RS", "J XP", "U ZZ"] {
        journal.entry(NO_CYCLE, kind);
    }
    for kind in [
        "F CB", "F DE", "F OP", "F CL", "F MS", "F SS", "F FD", "F CH", "D DH", "D DW", "D AC", "D DC", "D GC", "D GO",
        "D GT", "D RV", "D TC", "D TD", "D TG", "D TQ", "F JP", "F EP", "F PD", "F PM", "F PN", "F JC", "F FI", "D LF",
        "D DJ", "F IU", "D ID",
    ] {
        journal.table_entry(NO_CYCLE, kind, &stock());
        journal.table_entry(NO_CYCLE, kind, &moves());
    }
    site.apply(&extract_adding(&mut journal, "BOLT")).exits(0);
    assert_eq!(site.select(STOCK), ["BOLT|1"]);
    assert_eq!(site.status()["clean"], true);
}

#[test]
fn a_table_stays_stale_in_later_runs() {
    let (site, mut journal) = shop();
    add_item(&mut journal, "BEFORE");
    journal.interrupt_journaling(&stock());
    site.apply(&journal.take()).exits(5);

    journal.insert(NO_CYCLE, &moves(), row!["OTHER", 1]);
    site.apply(&extract_adding(&mut journal, "AFTER")).exits(5).says("SHOP/STOCK");
    assert_eq!(site.select(STOCK), ["BEFORE|1"]);
    assert_eq!(site.select(MOVES), ["1|OTHER|1"]);
}

#[test]
fn a_table_error_can_make_the_table_stale_and_a_corrected_map_applies_what_was_kept() {
    let (site, mut journal) = shop();
    let wider = stock().adding(Column::char("BIN", 4));
    add_item(&mut journal, "OLD");
    journal.alter(NO_CYCLE, &stock());
    let new = journal.insert(NO_CYCLE, &wider, row!["NEW", 1, "B7"]);
    let undone = journal.begin();
    journal.insert(undone, &wider, row!["UNDONE", 1, "B8"]);
    journal.rollback(undone);
    journal.insert(NO_CYCLE, &moves(), row!["OTHER", 1]);
    site.apply_with(&journal.take(), GO_ON).exits(5).says("stale");
    let new = journal.update(NO_CYCLE, &new, row!["NEW", 2, "B7"]);
    site.apply_with(&journal.take(), GO_ON).exits(5);
    assert_eq!(site.select(STOCK), ["OLD|1"]);
    assert_eq!(site.select(MOVES), ["1|OTHER|1"]);
    assert_eq!(listed(&site, "stale_tables"), ["SHOP/STOCK"]);

    site.map(&wider);
    journal.update(NO_CYCLE, &new, row!["NEWER", 3, "B9"]);
    site.apply_with(&journal.take(), GO_ON).exits(0);
    assert_eq!(site.select("item, qty, bin FROM shop.stock"), ["NEWER|3|B9", "OLD|1|"]);
    assert_eq!(listed(&site, "stale_tables"), NONE);
    assert!(!site.faults().iter().any(|kind| kind.starts_with("row-")), "{:?}", site.faults());
}

#[test]
fn a_table_that_goes_stale_inside_a_transaction_shows_none_of_it() {
    let columns = |policy| [Column::char("ITEM", 8), Column::packed("QTY", 7, 0).with(policy)];
    let table = |policy| Table::new("SHOP/STOCK", columns(policy)).key(&["ITEM"]);
    let (site, mut journal) = (Site::new(&[&table("invalid = \"stop\""), &moves()]), Journal::new());
    add_item(&mut journal, "OLD");
    let cycle = journal.begin();
    journal.insert(cycle, &stock(), row!["GOOD", 1]);
    journal.insert(cycle, &stock(), row!["BLANK", Value::hex("40404040")]);
    journal.insert(cycle, &moves(), row!["OTHER", 1]);
    journal.commit(cycle);
    let entries = journal.take();

    site.apply_with(&entries, GO_ON).exits(5);
    assert_eq!(site.select(STOCK), ["OLD|1"]);
    assert_eq!(site.select(MOVES), ["1|OTHER|1"]);

    site.map(&table("invalid = \"zero\""));
    site.apply_with(&entries, GO_ON).exits(0);
    assert_eq!(site.select(STOCK), ["BLANK|0", "GOOD|1", "OLD|1"]);
}

#[test]
fn a_changed_map_does_not_revive_a_table_that_needs_a_reload() {
    let (site, mut journal) = shop();
    add_item(&mut journal, "OLD");
    journal.table_entry(NO_CYCLE, "F MR", &stock());
    site.apply(&journal.take()).exits(5);

    let wider = stock().adding(Column::char("BIN", 4));
    site.map(&wider);
    journal.insert(NO_CYCLE, &wider, row!["NEW", 1, "B7"]);
    site.apply(&journal.take()).exits(5);
    assert_eq!(site.select(STOCK), ["OLD|1"]);
}

#[test]
fn a_clear_that_was_kept_does_not_hide_a_later_hole() {
    let (site, mut journal) = shop();
    let wider = stock().adding(Column::char("BIN", 4));
    add_item(&mut journal, "OLD");
    journal.alter(NO_CYCLE, &stock());
    journal.clear_member(&wider);
    site.apply_with(&journal.take(), GO_ON).exits(5);
    journal.insert(NO_CYCLE, &wider, row!["MISSED", 1, "B7"]);
    journal.take();
    journal.insert(NO_CYCLE, &wider, row!["SEEN", 1, "B7"]);
    site.apply_with(&journal.take(), GO_ON).exits(5);

    site.map(&wider);
    site.apply_with(&journal.take(), GO_ON).exits(0);
    assert_eq!(site.select(STOCK), ["SEEN|1"]);
    assert!(listed(&site, "unproven_tables").contains(&"SHOP/STOCK".to_owned()));
}
