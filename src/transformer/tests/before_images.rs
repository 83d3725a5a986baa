//! Which before-images the writer is given to check.

use super::*;

fn checking(setup: TableSetup) -> Transformer {
    Transformer::new([setup], &[]).checking_before_images(true)
}

fn checks_in(batch: &Batch) -> String {
    describe(batch).into_iter().filter(|step| step.starts_with("check")).collect::<Vec<_>>().join(" | ")
}

#[track_caller]
fn checks(setup: TableSetup, script: &str) -> String {
    checks_in(&next_batch(&mut checking(setup), script))
}

#[test]
fn only_the_first_change_of_a_key_in_a_batch_is_checked_and_only_on_request() {
    let script = "RUB 25; RUP 26 | RUB 26; RUP 27 | RDL 13 | RPT 31 | RUB 31; RUP 32 | RPT 14 | RDL 14";
    for ordered in [false, true] {
        let mut transformer = checking(TableSetup { ordered, ..loaded(KEYED) });
        let batch = next_batch(&mut transformer, script);
        assert_eq!(describe(&batch)[0], "check (1,3) at 5; check (2,5) at 1");
        assert_eq!(checks_in(&next_batch(&mut transformer, "RUB 27; RUP 28")), "check (2,7) at 1");
    }
    assert_eq!(checks_in(&batch(loaded(KEYED), script)), "");
}

#[test]
fn a_change_of_key_is_checked_under_the_old_key_and_hides_the_new_one() {
    assert_eq!(checks(loaded(KEYED), "RUB 15; RUP 25 | RUB 25; RUP 26"), "check (1,5) at 1");
}

#[test]
fn a_minimized_entry_checks_the_fields_that_it_carries_and_that_no_earlier_one_changed() {
    let map = map(KEYED, &["name = 'BIN'"]);
    let script = "RUB 150 carries=009; RUP 160 carries=009 | RUB 163 carries=000; RUP 174 carries=000";
    assert_eq!(
        checks(TableSetup::new(&map, loaded(KEYED).state), script),
        "check (1,5,Absent) at 1; check (1,Absent,3) at 3"
    );
}

#[test]
fn null_is_checked_and_an_invalid_value_is_not() {
    assert_eq!(checks(loaded(KEYED), "RDL 15 nulls=01 | RDL 2_"), "check (1,Null) at 1; check (2,Absent) at 2");
}

#[test]
fn an_image_that_is_missing_or_unreadable_is_not_checked_and_stops_nothing() {
    for script in ["RUP 15", "RDL", "RUB __ padded", "RUB 15 unreadable", "RUB 1", "RDL 15 carries=0", "RDL 15 nulls=0"]
    {
        assert_eq!(checks(loaded(BY_RRN), script), "", "{script}");
    }
    assert_eq!(checks(loaded(BY_RRN), "RDL 15 rrn=7"), "check (1,5,7) at 1");
}

#[test]
fn nothing_is_checked_until_the_end_of_a_copy() {
    let mut transformer = checking(copied_until(CopyEnd::Position(at(2))));
    apply(&mut transformer, "RUB 15; RUP 16").unwrap();
    transformer.reach(at(2), JournalTime(0));
    assert_eq!(checks_in(&next_batch(&mut transformer, "RUB 16; RUP 17 | RDL 25")), "check (2,5) at 3");
}

#[test]
fn images_go_ahead_of_a_row_that_goes_on_folding_and_that_row_is_not_checked_again() {
    let mut transformer = checking(loaded(KEYED));
    apply(&mut transformer, "RUB 15; RUP 16 | RUB 16; RUP 17").unwrap();
    assert_eq!(describe(&transformer.take_ahead(1).unwrap()), ["check (1,5) at 1"]);
    let batch = next_batch(&mut transformer, "RUB 17; RUP 18 | RDL 25");
    assert_eq!(describe(&batch), ["check (2,5) at 3", "update ID=1 (1,8); delete ID=2"]);
}

#[test]
fn rows_that_go_ahead_free_all_that_was_kept_of_them() {
    let mut transformer = checking(loaded(KEYED));
    apply(&mut transformer, "RUB 15; RUP 16 | RPT 25").unwrap();
    transformer.take_ahead(1).unwrap();
    assert_eq!(transformer.bytes(), 0);
    assert_eq!(checks_in(&next_batch(&mut transformer, "RDL 25")), "check (2,5) at 1");
}
