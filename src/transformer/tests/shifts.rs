//! Keys that two records share within a statement.

use super::*;

const SHIFT: &str = "RUB 15 rrn=1; RUP 25 rrn=1; RUB 26 rrn=2; RUP 36 rrn=2";

fn in_cycle(id: u64, script: &str) -> String {
    format!("{} cycle={id}", script.replace(';', &format!(" cycle={id};")))
}

/// Of a script in which no change is a repair.
#[track_caller]
fn keyed(script: &str) -> Vec<String> {
    let batch = batch(loaded(KEYED), script);
    assert!(batch.steps.iter().all(|step| !matches!(&step.action, Action::Set(set) if !set.repairs.is_empty())));
    describe(&batch)
}

#[test]
fn each_record_under_a_key_has_its_own_net_change() {
    assert_eq!(keyed(&in_cycle(7, SHIFT)), ["delete ID=1; insert ID=2 (2,5); delete ID=2; insert ID=3 (3,6)", "end"]);
    assert_eq!(
        keyed(&in_cycle(7, "RPT 17 rrn=2; RUB 15; RUP 16; RUB 16; RUP 26")),
        ["insert ID=1 (1,7); delete ID=1; insert ID=2 (2,6)", "end"]
    );
}

#[test]
fn a_shift_that_meets_no_taken_key_folds_with_the_transactions_round_it() {
    let descending = in_cycle(7, "RUB 26 rrn=2; RUP 36 rrn=2; RUB 15; RUP 25");
    let script = format!("{descending} | {}", in_cycle(8, "RUB 36 rrn=9; RUP 37 rrn=9; RPT 18 rrn=3"));
    assert_eq!(keyed(&script), ["update ID=1 (1,8); update ID=2 (2,5); insert ID=3 (3,7)"]);
}

#[test]
fn a_row_that_is_taken_back_leaves_the_key_as_it_was() {
    let undone = in_cycle(7, "RUB 15; RUP 25; RBR 25; RUR 15; RPT 35 rrn=3; RDR 35 rrn=3");
    assert_eq!(keyed(&undone), ["update ID=1 (1,5)"]);
    assert_eq!(keyed(&format!("{undone} | RDL 26 rrn=2")), ["update ID=1 (1,5); delete ID=2"]);
    assert_eq!(keyed(&format!("RDL 15 | {}", in_cycle(7, "RPT 16; RDR 16"))), ["delete ID=1"]);
}

#[test]
fn a_record_number_counts_only_within_its_transaction() {
    let script = format!("{} | {}", in_cycle(7, "RUB 15; RUP 25"), in_cycle(8, "RUB 25 rrn=2; RUP 35 rrn=2"));
    assert_eq!(keyed(&script), ["delete ID=1; no ID=2; insert ID=3 (3,5)"]);
}

#[test]
fn entries_that_come_one_by_one_are_of_one_transaction_if_their_cycle_is() {
    assert_eq!(keyed(&in_cycle(7, SHIFT).replace("; RUB", "| RUB")), keyed(&in_cycle(7, SHIFT)));
}

#[test]
fn outside_commitment_control_moves_go_together_until_another_change_or_a_records_second() {
    assert_eq!(keyed(SHIFT), keyed(&in_cycle(7, SHIFT)));
    let moved_on = "delete ID=1; no ID=2; insert ID=3 (3,5)";
    assert_eq!(keyed("RUB 15; RUP 25 | RUB 25; RUP 35"), [moved_on]);
    assert_eq!(keyed("RUB 15; RUP 25 | RDL 45 | RUB 25 rrn=2; RUP 35 rrn=2"), [format!("{moved_on}; delete ID=4")]);
}

#[test]
fn only_the_transaction_that_a_batch_cuts_gives_its_record_numbers() {
    let mut transformer = Transformer::new([loaded(KEYED)], &[]);
    let rrns = |batch: &Batch| match &batch.steps[0].action {
        Action::Set(set) => set.changes().map(|change| change.rrns).collect::<Vec<_>>(),
        _ => panic!("the changes are folded"),
    };
    apply(&mut transformer, "RPT 15 cycle=6").unwrap();
    transformer.apply(at(9), &entry(2, "RPT 25 rrn=4 cycle=7")).unwrap();
    let part = transformer.take_part();
    assert_eq!((part.steps.len(), rrns(&part)), (1, vec![None, Some([4, 4])]));

    let rest = next_batch(&mut transformer, &in_cycle(7, "RDL 25 rrn=4; RPT 26 rrn=5; RDL 27 rrn=2"));
    assert_eq!(describe(&rest), ["update ID=2 (2,6); delete ID=2", "end"]);
    assert_eq!(rrns(&rest), [Some([4, 5]), Some([2, 2])]);
}

#[test]
fn no_row_waits_across_a_clear() {
    let steps = steps(TableSetup { ordered: true, ..loaded(KEYED) }, &in_cycle(7, "RPT 15; FCR"));
    assert_eq!(steps[..3], ["none -> ID=1 (1,5)", "end", "clear"]);
}
