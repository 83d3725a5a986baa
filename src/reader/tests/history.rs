use super::*;

/// Each range as `numbering:first-last tables`.
fn ranges(history: &History) -> Vec<String> {
    let describe = |AppliedRange { numbering, span, tables, .. }: &AppliedRange| {
        let tables: String = tables.iter().map(|table| table.name.to_string()).collect();
        format!("{numbering}:{}-{} {tables}", span.first, span.last)
    };
    history.ranges.iter().map(describe).collect()
}

fn range(first: u64, last: u64, tables: &[&str]) -> AppliedRange {
    let span = Span { first, last, earliest: seconds(first as f64), latest: seconds(last as f64) };
    AppliedRange {
        numbering: 0,
        span,
        tables: Arc::new(tables.iter().copied().map(object).collect()),
        receivers: vec![],
    }
}

fn remembered(all: impl IntoIterator<Item = AppliedRange>) -> Vec<String> {
    let mut history = History::default();
    history.remember(all.into_iter());
    ranges(&history)
}

/// Judges the entries of an extract that lie at or before the position.
fn replay(runs: &[&str], extract: &str) -> Result<()> {
    let plan = plan(after(runs), &[extract]);
    let mut merge = merge(&plan, &[extract]);
    while let Some((part, entry)) = merge.next()?.filter(|(part, entry)| !plan.is_new(part.at(entry.sequence))) {
        plan.check_replayed(part, entry)?;
    }
    Ok(())
}

#[test]
fn ranges_join_when_they_touch_and_have_the_same_tables() {
    assert_eq!(ranges(&after(&["1; 5", "6; 9", "8; 12", "14; 15"])), ["0:1-12 A", "0:14-15 A"]);
    assert_eq!(ranges(&after(&["1; 5 table=B", "6; 9", "10 table=UNMAPPED"])), ["0:1-5 AB", "0:6-9 A", "0:10-10 "]);
    assert_eq!(ranges(&after(&["1; 50", "1 @100; 9"])), ["0:1-50 A", "1:1-9 A"]);
}

#[test]
fn a_range_inside_another_is_kept_only_for_tables_of_its_own() {
    let inside = [range(1, 5, &["A"]), range(1, 9, &["A", "B"]), range(3, 9, &["B"]), range(4, 6, &["C"])];
    assert_eq!(remembered(inside), ["0:1-9 AB", "0:4-6 C"]);
}

#[test]
fn beyond_500_ranges_the_oldest_that_touch_are_joined_or_else_forgotten() {
    let alternating = |number: u64| range(number, number, &[["A", "B"][number as usize % 2]]);
    let joined = remembered([1].into_iter().chain(3..=503).map(alternating));
    assert_eq!((joined.len(), joined[..3].join(", ")), (500, "0:1-1 B, 0:3-5 AB, 0:6-6 A".to_owned()));
    let apart = remembered((1..=502).map(|number| alternating(2 * number)));
    assert_eq!((apart.len(), apart[0].as_str()), (500, "0:6-6 A"));
}

#[test]
fn a_range_remembers_its_last_eight_receivers() {
    let receivers = |runs: &[&str]| after(runs).ranges.remove(0).receivers;
    assert_eq!(receivers(&["1 in=R1; 2 in=R2", "3 in=R2; 4 in=R3"]), ["R1", "R2", "R3"].map(object));
    let ten: Vec<_> = (1..=10).map(|number| format!("{number} in=R{number}")).collect();
    let last_eight: Vec<_> = (3..=10).map(|number| object(&format!("R{number}"))).collect();
    assert_eq!(receivers(&[&ten.join(";")]), last_eight);
    assert_eq!(receivers(&ten.iter().map(String::as_str).collect::<Vec<_>>()), last_eight);
}

#[test]
fn a_checkpoint_remembers_only_what_lies_up_to_its_last_entry() {
    let plan = plan(History::default(), &["1; 5; 9", "20 CSC cycle=20"]);
    let up_to = |sequence| plan.history_at(Some(LastEntry { position: at(0, sequence), ..LastEntry::default() }));
    assert_eq!((ranges(&up_to(5)), up_to(5).has_cycle_starts), (vec!["0:1-5 A".to_owned()], false));
    assert_eq!((up_to(20).ranges.len(), up_to(20).has_cycle_starts), (2, true));
    assert!(plan.history_at(None).ranges.is_empty());
    assert!(after(&["1 CSC", "2 CSC", "3"]).has_cycle_starts);
}

#[test]
fn the_last_entry_follows_receivers_even_in_a_format_that_does_not_name_them() {
    let receivers =
        |script| after(&[script]).last_entry.map(|last_entry| (last_entry.receiver, last_entry.next_receiver)).unwrap();
    let [one, two] = ["R1", "R2"].map(object).map(Some);
    assert_eq!(receivers("1 in=R1; 2 JNR names=R2"), (one, two));
    assert_eq!(receivers("2 JNR names=R2; 3 JPR names=R1; 4"), (two, None));
    assert_eq!(after(&["1 in=R1", "2"]).last_entry.unwrap().receiver, one);
    assert_eq!(after(&["1 in=R1", "2 JPR names=R1"]).last_entry.unwrap().receiver, None);
}

#[test]
fn an_extract_that_one_range_covers_is_not_read_again() {
    let is_read = |extract| !plan(after(&["10; 15 table=B; 20"]), &[extract]).parts().is_empty();
    assert_eq!(["10; 20", "12 table=B; 13 table=UNMAPPED"].map(is_read), [false; 2]);
    let others = ["9 @10; 20 @20", "10; 21 @20", "12 table=C", "10; 11 @9; 20 @20", "10; 11 @21; 20 @20"];
    assert_eq!(others.map(is_read), [true; 5]);
}

#[test]
fn a_time_in_whole_seconds_stands_for_any_in_that_second() {
    let is_read = |seen, extract| !plan(after(&[seen]), &[extract]).parts().is_empty();
    assert!(!is_read("10 @10.5; 20 @20.5", "10; 20"));
    assert!(!is_read("10; 19 @20.2; 20 @20", "10 @10.5; 20 @20.5"));
}

#[test]
fn entries_behind_the_position_pass_if_they_were_applied_or_do_not_matter() {
    assert_eq!(replay(&["10; 20", "21 table=B; 30"], "10; 20; 21 table=B; 30; 31"), Ok(()));
    assert_eq!(
        replay(&["10; 20"], "5 table=UNMAPPED; 6 CSC cycle=6; 7 CEC; 8 table=UNMAPPED cycle=6; 9 JPR; 10"),
        Ok(())
    );
    assert_eq!(replay(&["10 table=B; 20 table=B"], "15 CCM cycle=3; 16 CEC; 20; 21"), Ok(()));
}

#[test]
fn entries_behind_the_position_that_were_never_applied_are_refused() {
    for older in ["5; 10", "5 CCM cycle=3; 10", "25; 30"] {
        assert_fails(replay(&["10; 20", "30"], older), ErrorKind::Refused, "before the replica's position, entry 30");
    }
    let words = "file0: entry 15 of LIB/B was never applied";
    assert_fails(replay(&["10; 20"], "15 table=B; 25 table=B"), ErrorKind::Refused, words);
}

#[test]
fn a_receiver_is_passed_at_the_first_entry_after_it() {
    let passed = |seen, next| {
        let (last_entry, next, mut passed) = (after(&[seen]).last_entry, entries(next).remove(0), Vec::new());
        PassedReceiver::between(last_entry.as_ref(), at(0, next.sequence), &next, &mut passed);
        passed
    };
    let left = |name, time| PassedReceiver {
        receiver: object(name),
        last_time: seconds(time),
        next: at(0, 9),
        next_time: seconds(9.0),
    };
    for next in ["9 in=R2", "9 JPR in=R2 names=R1", "9 JPR names=R1", "9 JPR"] {
        assert_eq!(passed("5 in=R1", next), [left("R1", 5.0)], "{next}");
    }
    assert_eq!(passed("5 JNR in=R1 names=R2", "9"), [left("R1", 5.0)]);
    assert_eq!(passed("5 in=R1", "9 JPR in=R3 names=R2"), [left("R1", 5.0), left("R2", 5.0)]);
    assert_eq!(passed("5 in=R2", "9 JPR in=R2 names=R1"), [left("R1", 5.0)]);
    assert_eq!(passed("", "9 JPR names=R1"), [left("R1", 9.0)]);
    assert_eq!(["9", "9 JNR in=R1 names=R2"].map(|next| passed("5 in=R1", next)), [[], []]);
}

#[test]
fn entries_from_before_a_table_had_its_map_pass_only_in_a_period_that_was_read() {
    let mapped_at = MappedAt { position: at(0, 20), open_cycles: [].into() };
    let history = History { mapped_at: Arc::new([(object("B"), mapped_at)].into()), ..after(&["10; 30"]) };
    let is_read = |extract| !plan(history.clone(), &[extract]).parts().is_empty();
    assert_eq!(["10; 20 table=B; 30", "21 table=B", "5 table=B", "15 table=C"].map(is_read), [false, true, true, true]);
}
