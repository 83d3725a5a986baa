use super::*;
use crate::journal::Packed;

/// Each chunk as its numbering, whether it was applied too, and the numbers of its entries.
fn held(batch: &Batch) -> Vec<(i32, bool, Vec<u64>)> {
    let numbers = |held: &HeldEntries| {
        let (mut packed, mut entry) = (Packed(&held.packed), Entry::default());
        std::iter::from_fn(|| packed.read(&mut entry).unwrap().then_some(entry.sequence)).collect()
    };
    batch.held.iter().map(|held| (held.numbering, held.applied, numbers(held))).collect()
}

fn marked() -> TableSetup {
    after(loaded(KEYED), mark(MarkedBy::Operator, 0))
}

#[test]
fn a_marked_table_applies_its_changes_and_holds_them_too() {
    let batch = batch(marked(), "RUB 15; RUP 16 | FOP | RDL 16");
    assert_eq!(describe(&batch), ["delete ID=1"]);
    assert_eq!((held(&batch), batch.counters.tables[&object("T")].held), (vec![(0, true, vec![1, 2, 4])], 0));
}

#[test]
fn from_the_moment_that_a_table_goes_stale_even_mismatches_are_only_held() {
    let script = "RPT 15 | FIZ | RUB 1; RUP 1 | FCR";
    let batch_of = |setup| batch(setup, script);
    assert_eq!(held(&batch_of(marked())), [(0, true, vec![1]), (0, false, vec![2, 3, 4, 5])]);
    let batch = batch_of(loaded(KEYED));
    assert_eq!((held(&batch), batch.steps.len()), (vec![(0, false, vec![2, 3, 4, 5])], 2));
    assert_eq!(batch.counters.tables[&object("T")], Counts { inserts: 1, held: 2, ..Counts::default() });
}

#[test]
fn a_second_try_goes_stale_at_the_start_of_the_transaction_that_stopped_the_first() {
    let script = "RPT 15 | RPT 25; RPT 3 | RPT 45";
    let batch = batch(TableSetup { stop: Some(stop(loaded(KEYED), script)), ..loaded(KEYED) }, script);
    let [applied, stale] = describe(&batch).try_into().unwrap();
    assert_eq!(applied, "insert ID=1 (1,5)");
    assert!(stale.starts_with("stale: entry 3 (R PT) cannot be applied"), "{stale}");
    assert_eq!(held(&batch), [(0, false, vec![2, 3, 4])]);
}

#[test]
fn a_chunk_ends_at_half_a_megabyte_and_at_a_restart_of_the_numbers() {
    let mut transformer = Transformer::new([after(loaded(KEYED), Event::Stale(stale()))], &[]);
    for (numbering, sequence) in [(0, 7), (1, 1), (1, 2), (1, 3)] {
        let entry = Entry { data: vec![0; 300_000], ..entry(sequence, "RPT") };
        transformer.apply(Position { numbering, sequence }, &entry).unwrap();
    }
    let (bytes, batch) = (transformer.bytes(), transformer.take_batch());
    assert_eq!(held(&batch), [(0, false, vec![7]), (1, false, vec![1, 2]), (1, false, vec![3])]);
    assert_eq!(bytes, batch.held.iter().map(|held| held.packed.len()).sum::<usize>());
}
