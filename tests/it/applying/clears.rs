//! CLRPFM and reorganizations.

use super::*;

#[test]
fn a_cleared_member_loses_the_rows_before_that_point_and_no_others() {
    let (site, mut journal) = shop();
    site.apply(&extract_adding(&mut journal, "OLD")).exits(0);
    journal.insert(NO_CYCLE, &moves(), row!["OTHER", 1]);
    add_item(&mut journal, "BEFORE");
    journal.clear_member(&stock());
    add_item(&mut journal, "OLD");
    site.apply(&extract_adding(&mut journal, "AFTER")).exits(0);
    assert_eq!(site.select(STOCK), ["AFTER|1", "OLD|1"]);
    assert_eq!(site.select(MOVES), ["1|OTHER|1"]);
    assert_eq!(site.faults(), NONE);
}

#[test]
fn a_rollback_does_not_undo_an_immediate_clear() {
    let (site, mut journal) = shop();
    site.apply(&extract_adding(&mut journal, "OLD")).exits(0);
    let cycle = journal.begin();
    journal.clear_member(&stock());
    journal.insert(cycle, &stock(), row!["UNDONE", 1]);
    journal.rollback(cycle);
    site.apply(&journal.take()).exits(0);
    assert_eq!(site.select(STOCK), NONE);
}

#[test]
fn a_reorganization_makes_only_a_table_without_a_key_stale() {
    let (site, mut journal) = shop();
    journal.insert_at(NO_CYCLE, &moves(), 5, row!["BOLT", 1]);
    for table in [stock(), moves()] {
        journal.table_entry(NO_CYCLE, "F RG", &table);
    }
    journal.update(NO_CYCLE, &moves().record(1, row!["BOLT", 1]), row!["BOLT", 2]);
    site.apply(&extract_adding(&mut journal, "NUT")).exits(5).says("SHOP/MOVES").says("stale");
    assert_eq!(site.select(STOCK), ["NUT|1"]);
    assert_eq!(site.select(MOVES), ["5|BOLT|1"]);
    assert_eq!(listed(&site, "stale_tables"), ["SHOP/MOVES"]);
}

#[test]
fn an_interruptible_reorganization_applies_as_deletes_inserts_and_a_new_end() {
    let (site, mut journal) = shop();
    for table in [stock(), moves()] {
        let [first, _, last] = ["A", "B", "C"].map(|item| journal.insert(NO_CYCLE, &table, row![item, 1]));
        journal.delete(NO_CYCLE, &first);
        let cycle = journal.begin();
        journal.delete(cycle, &last);
        journal.insert_at(cycle, &table, first.rrn, row!["C", 1]);
        journal.commit(cycle);
        journal.table_entry(NO_CYCLE, "F CE", &table).rrn = 2;
        journal.row_entry(NO_CYCLE, "R PT", &table.record(3, row!["D", 1]));
    }
    site.apply(&journal.take()).exits(0);
    assert_eq!(site.select(STOCK), ["B|1", "C|1", "D|1"]);
    assert_eq!(site.select(MOVES), ["1|C|1", "2|B|1", "3|D|1"]);
    assert_eq!(site.faults(), NONE);
}
