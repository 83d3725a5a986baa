use super::*;

const DEFAULT: Rules =
    Rules { require_overlap: false, allow_gap: false, no_commit_entries: false, holes_end_cycles: false };

/// The numbers before which entries may be missing.
fn check(runs: &[&str], extracts: &[&str], rules: Rules) -> Result<Vec<u64>> {
    let plan = plan(after(runs), extracts);
    let gaps = plan.check(rules, &reader_after(&runs.join(";")), || merge(&plan, extracts))?;
    Ok(gaps.iter().map(|gap| gap.at.sequence).collect())
}

#[track_caller]
fn assert_whole(runs: &[&str], extracts: &[&str]) {
    assert_eq!(check(runs, extracts, DEFAULT), Ok(vec![]));
}

#[track_caller]
fn assert_refused(runs: &[&str], extracts: &[&str], words: &str) {
    assert_fails(check(runs, extracts, DEFAULT), ErrorKind::Refused, words);
}

#[test]
fn extracts_that_overlap_or_have_the_next_number_leave_no_hole() {
    assert_whole(&[], &["10; 20"]);
    assert_whole(&["10; 20"], &["20; 30", "22; 23", "31; 40"]);
    assert_whole(&["10; 20"], &["21"]);
}

#[test]
fn a_hole_between_extracts_is_a_doubt_and_is_refused_only_if_overlap_is_required() {
    let check = |rules| check(&["10; 20"], &["22; 30", "40"], rules);
    assert_eq!(check(DEFAULT), Ok(vec![22, 40]));
    let strict = Rules { require_overlap: true, ..DEFAULT };
    let words = "file0: it starts at entry 22, and the entries before it end at 20. Extract again with FROMENTLRG(20)";
    assert_fails(check(strict), ErrorKind::Refused, words);
    assert_eq!(check(Rules { allow_gap: true, ..strict }), Ok(vec![22, 40]));
}

#[test]
fn a_restart_leaves_no_hole_within_one_file_or_from_one_receiver_to_the_next() {
    assert_whole(&[], &["90; 100; 1 @200"]);
    assert_whole(&["90; 100 JNR names=R2"], &["1 JPR @200"]);
    assert_whole(&[], &["90; 100 JNR", "1 JPR @200"]);
    assert_eq!(check(&["90; 100 JNR names=R2"], &["1 @200"], DEFAULT), Ok(vec![1]));
    assert_eq!(check(&["90; 100"], &["1 JPR @200"], DEFAULT), Ok(vec![1]));
    assert_eq!(check(&[], &["90; 100; 70; 80"], DEFAULT), Ok(vec![90]));
    assert_eq!(check(&["10"], &["90; 100; 70; 80"], DEFAULT), Ok(vec![70, 90]));
}

#[test]
fn a_receiver_must_follow_the_one_before_it() {
    assert_whole(&["1 in=R1"], &["2 JNR in=R1 names=R2; 3 JPR in=R2 names=R1", "3 JPR names=R1; 4"]);
    assert_whole(&["1 JPR in=R1 names=R0; 2 JPR in=R2 names=R1"], &["1 JPR in=R1 names=R0; 2 JPR in=R2 names=R1; 3"]);
    let words = "file0: entry 9 follows receiver LIB/R2, but the entries before it end in LIB/R1";
    assert_refused(&["1 in=R1"], &["9 JPR in=R3 names=R2"], words);
    assert_refused(&[], &["1 in=R1; 9 JPR in=R3 names=R2"], words);
    assert_refused(&["1 JNR names=R2"], &["9 JPR names=R2"], "none of that receiver was seen");
}

#[test]
fn a_cycle_whose_start_was_never_seen_is_refused_with_the_number_to_extract_from() {
    let words = "file0: commit cycle 4 began before entry 10, and its start was never seen";
    assert_refused(&[], &["10 CSC cycle=10; 11 cycle=7; 12 CCM cycle=4"], words);
    assert_refused(&["1 CSC cycle=1"], &["10 cycle=4"], "FROMENTLRG(4)");
    assert_refused(&[], &["10 cycle=4", "1 CSC cycle=1; 3"], words);
    assert_refused(&["6 CSC cycle=6; 9"], &["10 cycle=4", "3 CSC cycle=3; 9; 10 cycle=4"], "commit cycle 4");
}

#[test]
fn an_earlier_cycle_is_no_gap_if_it_is_open_over_or_starts_in_another_extract() {
    assert_whole(&["4 CSC cycle=4"], &["5 CCM cycle=4"]);
    assert_whole(&["4 CSC cycle=4; 5 CCM cycle=4"], &["5 CCM cycle=4; 6 CLW cycle=4"]);
    assert_whole(&[], &["5 CCM cycle=4", "4 CSC cycle=4"]);
    assert_whole(&["1 CSC cycle=1"], &["2 cycle=2; 3 CCM cycle=2"]);
}

#[test]
fn with_no_start_entries_a_cycle_from_before_the_first_number_seen_is_a_gap() {
    let half = "10 cycle=8; 11 CCM cycle=8";
    assert_refused(&[], &[half], "FROMENTLRG(8)");
    assert_refused(&[], &["10; 11 CCM cycle=4"], "FROMENTLRG(4)");
    assert_refused(&["9"], &["10 cycle=4; 11 CCM cycle=4"], "FROMENTLRG(4)");
    assert_refused(&[], &["10 cycle=4; 11 CCM cycle=4", "9"], "FROMENTLRG(4)");
    assert_eq!(check(&[], &[half], Rules { allow_gap: true, ..DEFAULT }), Ok(vec![10]));
}

#[test]
fn with_no_start_entries_a_cycle_is_whole_if_all_after_its_start_was_seen() {
    assert_whole(&[], &["10 cycle=9; 11 CCM cycle=9"]);
    assert_whole(&["5; 9"], &["10 cycle=4; 11 CCM cycle=4"]);
    assert_whole(&[], &["10 cycle=4; 11 CCM cycle=4", "3; 9"]);
    assert_whole(&["9 cycle=4"], &["10 cycle=4; 11 CCM cycle=4"]);
    assert_whole(&["90; 100 JNR names=R2"], &["1 JPR @200; 2", "3 @202 cycle=2; 4 CCM cycle=2"]);
}

#[test]
fn cycles_without_commit_entries_are_refused_unless_they_are_open_or_applied() {
    let words = "file0: entry 11 belongs to commit cycle 10, but the extract has no commit entries";
    assert_refused(&[], &["11 cycle=10"], words);
    assert_refused(&["1 CSC cycle=1"], &["10; 11 cycle=10"], words);
    assert_refused(&["1 CSC cycle=1"], &["9; 11 cycle=10"], words);
    assert_whole(&["10 CSC cycle=10"], &["11 cycle=10; 12"]);
    assert_whole(&["11 cycle=10; 12 CCM cycle=10"], &["11 cycle=10; 13"]);
    assert_whole(&[], &["11 cycle=10", "12 CCM cycle=10"]);
    let rules = Rules { no_commit_entries: true, ..DEFAULT };
    assert_eq!(check(&["9 CSC cycle=9"], &["10 cycle=4; 11 cycle=10"], rules), Ok(vec![]));
}

#[test]
fn extracts_that_share_numbers_at_different_times_are_of_different_journals() {
    assert_refused(&[], &["100; 110", "105 @900; 120"], "file0 and file1 both hold entry 105, at different times");
    assert_refused(&[], &["100; 110", "101; 102", "105 @900; 120"], "file0 and file2");
    assert_refused(&[], &["90; 99", "100; 110", "105 @900; 120"], "file1 and file2");
    assert_whole(&[], &["1; 100; 1 @900; 120"]);
}
