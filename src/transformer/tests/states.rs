use super::*;
use crate::reader::OpenCycle;

#[test]
fn the_end_of_a_copy_is_reached_once_after_its_last_entry_or_before_the_first_past_it() {
    for end in [CopyEnd::Position(at(9)), CopyEnd::Time(JournalTime(9))] {
        let reaches = |visit: fn(&mut Transformer, Position, JournalTime), number: u64| {
            let mut transformer = Transformer::new([copied_until(end)], &[]);
            for number in [1, number, number] {
                visit(&mut transformer, at(number), JournalTime(number as i64));
            }
            describe(&transformer.take_batch()) == ["CopyEndReached"]
        };
        assert_eq!([9, 10].map(|number| reaches(Transformer::approach, number)), [false, true]);
        assert_eq!([8, 9, 10].map(|number| reaches(Transformer::reach, number)), [false, true, true]);
    }
}

#[test]
fn a_copy_must_reach_up_to_the_first_extract() {
    let is_doubted = |first| {
        let mut transformer = Transformer::new([copied_until(CopyEnd::Position(at(9)))], &[]);
        transformer.begin_at(at(first));
        !transformer.take_batch().steps.is_empty()
    };
    assert_eq!([9, 10, 11].map(is_doubted), [false, false, true]);
}

#[test]
fn the_first_change_marks_a_table_as_used() {
    assert_eq!(steps(empty(KEYED), "RPT 15 | RPT 25"), ["RowsApplied", "insert ID=1 (1,5); insert ID=2 (2,5)"]);
}

#[test]
fn a_doubt_comes_after_the_changes_before_it_and_only_once() {
    let mut transformer = Transformer::new([loaded(KEYED)], &[]);
    apply(&mut transformer, "RPT 15").unwrap();
    for (table, entry) in [("OTHER", 1), ("T", 2), ("T", 3)] {
        transformer.doubt(object(table), Doubt::JournalingStarted(entry));
    }
    assert_eq!(
        describe(&transformer.take_batch()),
        ["insert ID=1 (1,5)", "doubt: its journaling started at entry 2, and earlier changes are unknown"]
    );
}

#[test]
fn a_lost_cycle_is_a_fault_and_a_doubt_of_every_table() {
    let mut transformer = Transformer::new([loaded(KEYED)], &[]);
    let cycle = OpenCycle { id: 4, position: at(5), time: JournalTime(0), receiver: None, job: "1/ANN/PAY".to_owned() };
    transformer.lost(&cycle, "a gap");
    let (batch, detail) =
        (transformer.take_batch(), "commit cycle 4 of job 1/ANN/PAY was dropped with its outcome unknown: a gap");
    assert_eq!(describe(&batch), [format!("doubt: {}", detail.trim_end_matches(": a gap"))]);
    let faults: Vec<_> = batch.faults.iter().map(|fault| (fault.sequence, fault.kind.name(), &*fault.detail)).collect();
    assert_eq!(faults, [(5, "lost-cycle", detail)]);
}

#[test]
fn a_table_in_doubt_still_learns_of_a_gap_in_what_it_holds() {
    let unproven = TableSetup { state: TableState::default(), ..loaded(KEYED) };
    let mut transformer = Transformer::new([after(unproven, mark(MarkedBy::Operator, 0))], &[]);
    transformer.doubt_all(&Doubt::Gap { before: 7 });
    assert_eq!(describe(&transformer.take_batch()), ["doubt: entries may be missing before entry 7"]);
}

#[test]
fn a_table_whose_map_is_away_is_doubted_by_any_entry_that_matters_and_by_a_gap() {
    let events = |script, gap: Option<Doubt>| {
        let mut transformer = Transformer::new([], &[]).with_unmapped([(object("T"), loaded(KEYED).state)]);
        gap.iter().for_each(|gap| transformer.doubt_all(gap));
        next_batch(&mut transformer, script).unmapped_events.into_iter().map(|(_, event)| event).collect::<Vec<_>>()
    };
    let (unmapped, gap) = (Event::Doubt(Doubt::Unmapped), Doubt::Gap { before: 7 });
    for script in ["RPT 15; RDL 15", "FMR", "FRG", "DFN table=OTHER names=T"] {
        assert_eq!(events(script, None), std::slice::from_ref(&unmapped), "{script}");
    }
    assert_eq!(events("FEJ", None), [unmapped, Event::JournalingEnded]);
    assert_eq!(events("FOP; RPT 15 table=OTHER", None), []);
    assert_eq!(events("", Some(gap.clone())), [Event::Doubt(gap)]);
}
