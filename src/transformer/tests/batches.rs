//! What a batch counts.

use super::*;
use crate::reader::CycleUpdate;

fn counters() -> Counters {
    let mut transformer = Transformer::new([loaded(KEYED)], &[]);
    (1..=4).for_each(|sequence| transformer.approach(at(sequence), JournalTime(0)));
    transformer.rolled_back();
    let script = "RPT 15; RPT 25; RUR 35 | RUB 15; RUP 16; RUP 26 | RDL 16; FCR; FIZ; RPT 45
                  | RUB table=U; RUP table=U; FCR table=U; FIZ table=U; FOP table=V";
    let mut counters = next_batch(&mut transformer, script).counters;
    counters.faults.insert(FaultKind::RowMissing, 5);
    counters
}

#[test]
fn changes_are_counted_by_table_with_an_update_as_one() {
    let Counters { entries, committed, rolled_back, tables, unmapped, .. } = counters();
    assert_eq!((entries, committed, rolled_back), (4, 4, 1));
    assert_eq!(tables, [(object("T"), Counts { inserts: 3, updates: 2, deletes: 1, clears: 1, held: 1 })].into());
    assert_eq!(unmapped, [(object("U"), 2)].into());
}

#[test]
fn tallies_add_up() {
    let mut sum = counters();
    (0..2).for_each(|_| sum.add(&counters()));
    assert_eq!((sum.entries, sum.committed, sum.rolled_back), (12, 12, 3));
    assert_eq!(sum.tables[&object("T")], Counts { inserts: 9, updates: 6, deletes: 3, clears: 3, held: 3 });
    assert_eq!((sum.unmapped[&object("U")], sum.faults[&FaultKind::RowMissing]), (6, 15));
}

#[test]
fn the_next_batch_starts_empty() {
    let mut transformer = Transformer::new([loaded(KEYED)], &[]);
    apply(&mut transformer, "RPT 15; RUB 15; RUP 16; RPT table=U").unwrap();
    assert_eq!((transformer.changes(), transformer.has_commits()), (2, true));
    transformer.take_batch();
    assert_eq!((transformer.changes(), transformer.has_commits(), transformer.bytes()), (0, false, 0));
    let Batch { steps, counters, .. } = transformer.take_batch();
    assert!(steps.is_empty() && counters.tables.is_empty() && counters.unmapped.is_empty());
}

#[test]
fn an_update_can_straddle_two_parts_of_a_large_transaction() {
    let mut transformer = Transformer::new([loaded(KEYED)], &[]);
    transformer.apply(at(9), &entry(1, "RUB 15")).unwrap();
    transformer.take_batch();
    assert_eq!(describe(&next_batch(&mut transformer, "RUP 25")), ["delete ID=1; insert ID=2 (2,5)"]);
}

fn bytes(ordered: bool, script: &str) -> usize {
    let mut transformer = Transformer::new([TableSetup { ordered, ..loaded(KEYED) }], &[]);
    apply(&mut transformer, script).unwrap();
    transformer.bytes()
}

/// A cell is its length in four bytes, and here a smallint.
const KEY: usize = 6;
const ROW: usize = 12;

#[test]
fn memory_grows_with_keys_and_repairs_and_not_with_changes_to_one_key() {
    const SLOT: usize = 40;
    assert_eq!(bytes(false, "RPT 15; RDL 25"), 2 * (SLOT + KEY) + ROW);
    assert_eq!(bytes(false, "RPT 15; RUP 16; RUP 17"), SLOT + KEY + ROW);
    assert_eq!(bytes(false, "RPT 15; RPT 16"), SLOT + KEY + ROW + size_of::<Repair>() + KEY);
}

#[test]
fn memory_grows_with_every_ordered_change_fault_and_stored_cycle() {
    assert_eq!(bytes(true, "RUP 15; RDL 15"), 2 * size_of::<Step>() + 3 * KEY + ROW);
    let detail = batch(loaded(KEYED), "RPT 1_").faults.remove(0).detail;
    assert_eq!(bytes(false, "RPT 1_") - bytes(false, "RPT 1_ nulls=01"), size_of::<Fault>() + detail.len());

    let mut transformer = Transformer::new([], &[]);
    transformer.store(CycleUpdate::Ended(1));
    transformer.store(CycleUpdate::Entries { cycle: 2, chunk: 0, packed: vec![0; 1000] });
    assert_eq!((transformer.bytes(), transformer.take_batch().cycles.len()), (size_of::<CycleUpdate>() + 2000, 2));
}

#[test]
fn the_first_thousand_clears_are_listed() {
    let mut sum = Counters::default();
    sum.add(&batch(loaded(KEYED), &"DCG subtype=8|".repeat(1001)).counters);
    let last = sum.cleared.last().unwrap();
    assert_eq!((sum.cleared.len(), last.sequence, last.member), (1000, 1000, object("T").name));
}

#[test]
fn a_table_counts_once_in_each_batch_that_changes_it() {
    let mut transformer = Transformer::new([loaded(KEYED)], &[]);
    for (script, tables) in [("RPT 15; RPT 25", 1), ("RPT table=U", 0), ("RPT 35", 1)] {
        apply(&mut transformer, script).unwrap();
        assert_eq!(transformer.tables_changed(), tables);
        transformer.take_batch();
    }
}
