use super::*;
use crate::reader::OpenCycle;

fn verdict(start: TableState, changes: &[StateChange]) -> String {
    let mut state = start;
    changes.iter().for_each(|change| state.change(change));
    let (word, reason) = state.verdict();
    assert_eq!(state.unproven().is_some(), word == "unproven");
    reason.map_or(word.to_owned(), |reason| format!("{word}: {reason}"))
}

fn settling(end: CopyEnd) -> TableSetup {
    with_state(loaded(KEYED), |state| state.settling = Some(end))
}

#[test]
fn a_table_keeps_its_first_doubt_until_it_is_cleared_and_staleness_outranks_it() {
    use StateChange as Change;
    let after = |changes: &[Change]| verdict(TableState::default(), changes);
    let doubt = || Change::Doubt("a gap".to_owned());
    assert_eq!(after(&[doubt(), Change::Used, Change::Settled]), "unproven: no load yet");
    assert_eq!(after(&[Change::Cleared]), "proven");
    assert_eq!(after(&[Change::Cleared, doubt()]), "unproven: a gap");
    assert_eq!(after(&[Change::Stale(stale())]), "stale: it was restored");
    assert_eq!(after(&[Change::Stale(stale()), Change::Resumed]), "unproven: no load yet");
}

#[test]
fn a_copy_is_unproven_until_its_end_is_reached_or_the_table_is_cleared() {
    let after = |changes| verdict(settling(CopyEnd::Position(at(9))).state, changes);
    assert_eq!(after(&[]), "unproven: loaded from a copy that ended at entry 9, which is not reached yet");
    assert_eq!([after(&[StateChange::Settled]), after(&[StateChange::Cleared])], ["proven"; 2]);
}

#[test]
fn a_copy_settles_once_after_its_last_entry_or_before_the_first_past_it() {
    for end in [CopyEnd::Position(at(9)), CopyEnd::Time(JournalTime(9))] {
        let settles = |visit: fn(&mut Transformer, Position, JournalTime), number: u64| {
            let mut transformer = Transformer::new([settling(end)], &[]);
            for number in [1, number, number] {
                visit(&mut transformer, at(number), JournalTime(number as i64));
            }
            describe(&transformer.take_batch()) == ["Settled"]
        };
        assert_eq!([9, 10].map(|number| settles(Transformer::approach, number)), [false, true]);
        assert_eq!([8, 9, 10].map(|number| settles(Transformer::reach, number)), [false, true, true]);
    }
}

#[test]
fn a_copy_must_reach_up_to_the_first_extract() {
    let is_doubted = |first| {
        let mut transformer = Transformer::new([settling(CopyEnd::Position(at(9)))], &[]);
        transformer.begin_at(at(first));
        !transformer.take_batch().steps.is_empty()
    };
    assert_eq!([9, 10, 11].map(is_doubted), [false, false, true]);
}

#[test]
fn a_copy_precedes_only_the_entries_that_are_surely_later() {
    let by_number = |number| CopyEnd::Position(at(9)).precedes(at(number), JournalTime(0));
    assert_eq!([8, 9, 10].map(by_number), [false, false, true]);
    let by_time = |micros| CopyEnd::Time(JournalTime(1_000_000)).precedes(at(1), JournalTime(micros));
    assert_eq!([1_500_000, 1_999_999, 2_000_000].map(by_time), [false, false, true]);
}

#[test]
fn the_first_change_marks_a_table_as_used() {
    let unused = with_state(loaded(KEYED), |state| state.used = false);
    assert_eq!(steps(unused, "RPT 15 | RPT 25"), ["Used", "insert ID=1 (1,5); insert ID=2 (2,5)"]);
}

#[test]
fn a_doubt_comes_after_the_changes_before_it_and_only_once() {
    let mut transformer = Transformer::new([loaded(KEYED)], &[]);
    apply(&mut transformer, "RPT 15").unwrap();
    for (table, why) in [("OTHER", "none"), ("T", "first"), ("T", "second")] {
        transformer.doubt(object(table), why);
    }
    assert_eq!(describe(&transformer.take_batch()), ["insert ID=1 (1,5)", "gap: first"]);
}

#[test]
fn a_lost_cycle_is_a_fault_and_a_doubt_of_every_table() {
    let mut transformer = Transformer::new([loaded(KEYED)], &[]);
    let cycle = OpenCycle { id: 4, position: at(5), time: JournalTime(0), receiver: None, job: "1/ANN/PAY".to_owned() };
    transformer.lost(&cycle, "a gap");
    let (batch, detail) =
        (transformer.take_batch(), "commit cycle 4 of job 1/ANN/PAY was dropped with its outcome unknown: a gap");
    assert_eq!(describe(&batch), [format!("gap: {detail}")]);
    let faults: Vec<_> = batch.faults.iter().map(|fault| (fault.sequence, fault.kind.name(), &*fault.detail)).collect();
    assert_eq!(faults, [(5, "lost-cycle", detail)]);
}

#[test]
fn a_table_in_doubt_still_learns_of_a_gap_in_what_it_keeps() {
    let mut transformer = Transformer::new(
        [with_state(loaded(KEYED), |state| *state = TableState { marked: true, ..TableState::default() })],
        &[],
    );
    ["first", "second"].into_iter().for_each(|why| transformer.doubt(object("T"), why));
    assert_eq!(describe(&transformer.take_batch()), ["gap: first"]);
}

#[test]
fn a_gap_lasts_while_changes_are_kept_and_one_after_the_mark_replaces_one_before_it() {
    let gap = |state: &TableState| state.gap.as_ref().map(|gap| format!("{} {}", gap.reason, gap.before_mark));
    let miss = |state: &mut TableState, why: &str| state.change(&StateChange::Gap(why.to_owned()));
    let mut state = TableState::default();
    miss(&mut state, "unkept");
    assert_eq!(gap(&state), None);
    state.change(&StateChange::Stale(stale()));
    ["first", "second"].into_iter().for_each(|why| miss(&mut state, why));
    state.start_mark(7, true, true);
    assert_eq!((gap(&state).unwrap(), state.kept_before_mark, state.is_borrowed()), ("first true".to_owned(), 7, true));
    state.end_mark();
    assert_eq!((gap(&state).unwrap(), state.marked, state.is_borrowed()), ("first false".to_owned(), false, false));
    state.start_mark(7, false, true);
    miss(&mut state, "third");
    state.change(&StateChange::Resumed);
    assert_eq!(gap(&state).unwrap(), "third false");
    state.end_mark();
    assert_eq!(gap(&state), None);
}

#[test]
fn the_staleness_that_a_load_causes_does_not_last() {
    let state = |remedy| TableState { stale: Some(Stale { remedy, ..stale() }), ..TableState::default() };
    let loading = |earlier| state(Remedy::Loading { earlier });
    assert_eq!((loading(None).lasting_staleness(), loading(None).is_borrowed()), (None, true));
    assert_eq!(loading(Some(stale().into())).lasting_staleness(), Some(&stale()));
    assert_eq!(state(Remedy::Load).lasting_staleness(), Some(&stale()));
}
