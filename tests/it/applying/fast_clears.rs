//! TRUNCATE and DELETE without WHERE under commitment control.

use jrnsync::demo::writer::Cycle;

use super::*;

/// Plays a scenario on a stock that holds `OLD`, in a cycle of its own, and checks the items that are left.
///
/// `*TYPE3` lacks JOIGNAPY, so there the place of an entry must tell, even when each entry is an extract of its own.
#[track_caller]
fn leaves(items: &[&str], scenario: impl Fn(&mut Journal, Cycle)) {
    for (number, entries_a_run) in [(5, usize::MAX), (3, usize::MAX), (3, 1)] {
        let (site, mut journal) = shop();
        site.apply(&extract_adding(&mut journal, "OLD")).exits(0);
        let cycle = journal.begin();
        scenario(&mut journal, cycle);
        for entries in journal.take().chunks(entries_a_run) {
            site.catch_up(&[&site.file_as(Format::outfile(number), entries)]).exits(0);
        }
        assert_eq!(site.select("item FROM shop.stock"), items, "*TYPE{number}, {entries_a_run} entries a run");
        assert_eq!(site.faults(), NONE);
    }
}

#[test]
fn a_committed_clear_takes_its_place_in_the_cycle() {
    for clear in [Journal::truncate, Journal::delete_all] {
        leaves(&["AFTER"], |journal, cycle| {
            journal.insert(cycle, &stock(), row!["BEFORE", 1]);
            clear(journal, cycle, &stock());
            journal.insert(cycle, &stock(), row!["AFTER", 1]);
            journal.commit(cycle);
        });
    }
}

#[test]
fn an_uncommitted_clear_is_not_visible() {
    leaves(&["OLD"], |journal, cycle| journal.truncate(cycle, &stock()));
}

#[test]
fn a_rolled_back_clear_keeps_the_rows_and_is_no_gap_in_journaling() {
    leaves(&["LATER", "OLD"], |journal, cycle| {
        journal.truncate(cycle, &stock());
        journal.rollback(cycle);
        add_item(journal, "LATER");
    });
}

#[test]
fn a_clear_undone_by_a_savepoint_keeps_the_rows_despite_a_false_removal() {
    for undo in [Journal::rollback_to, Journal::rollback_to_with_false_removal] {
        leaves(&["LATER", "OLD"], |journal, cycle| {
            let savepoint = journal.savepoint(cycle);
            journal.delete_all(cycle, &stock());
            undo(journal, savepoint);
            journal.insert(cycle, &stock(), row!["LATER", 1]);
            journal.commit(cycle);
        });
    }
}

#[test]
fn an_attempt_to_clear_means_nothing() {
    leaves(&["OLD"], |journal, cycle| {
        journal.fail_to_clear(cycle, &stock());
        journal.commit(cycle);
    });
}

#[test]
fn writes_outside_commitment_control_share_the_fate_of_a_pending_clear() {
    let clear_and_write = |journal: &mut Journal, cycle| {
        journal.truncate(cycle, &stock());
        journal.insert(NO_CYCLE, &stock(), row!["JOINED", 1]);
    };
    leaves(&["JOINED"], |journal, cycle| {
        clear_and_write(journal, cycle);
        journal.commit(cycle);
    });
    leaves(&["OLD"], |journal, cycle| {
        clear_and_write(journal, cycle);
        journal.rollback(cycle);
    });
}

#[test]
fn a_write_after_the_clear_was_undone_is_final_again() {
    leaves(&["FINAL", "OLD"], |journal, cycle| {
        let savepoint = journal.savepoint(cycle);
        journal.truncate(cycle, &stock());
        journal.rollback_to(savepoint);
        journal.insert(NO_CYCLE, &stock(), row!["FINAL", 1]);
        journal.rollback(cycle);
    });
}

#[test]
fn a_removal_after_journaling_resumed_is_real() {
    leaves(&[], |journal, cycle| {
        let savepoint = journal.savepoint(cycle);
        journal.truncate(cycle, &stock());
        journal.rollback_to_with_false_removal(savepoint);
        journal.commit(cycle);
        journal.table_entry(NO_CYCLE, "F MD", &stock());
    });
}

#[test]
fn a_pending_clear_does_not_hold_back_other_tables() {
    let (site, mut journal) = shop();
    let cycle = journal.begin();
    journal.truncate(cycle, &stock());
    journal.insert(NO_CYCLE, &moves(), row!["FINAL", 1]);
    site.apply(&journal.take()).exits(0);
    assert_eq!(site.select(MOVES), ["1|FINAL|1"]);
}

#[test]
fn a_real_end_of_journaling_is_seen_after_a_clear_or_a_failed_one() {
    for number in [3, 5] {
        for clear in [Journal::truncate, Journal::fail_to_clear] {
            let (site, mut journal) = shop();
            let cycle = journal.begin();
            clear(&mut journal, cycle, &stock());
            journal.commit(cycle);
            journal.interrupt_journaling(&stock());
            site.catch_up(&[&site.file_as(Format::outfile(number), &journal.take())]).exits(5);
            assert_eq!(listed(&site, "stale_tables"), ["SHOP/STOCK"]);
        }
    }
}
