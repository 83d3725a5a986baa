use super::*;
use crate::reader::numbering::{Numberings, agrees};

/// The numbering of each segment of an extract, after these runs.
fn placed(runs: &[&str], extract: &str) -> Vec<i32> {
    let (mut numberings, mut before) = (Numberings::of(&after(runs)), None);
    let survey = Survey::of("file", stream(extract)).unwrap();
    let place = |segment| before.insert((numberings.place(segment, before), segment)).0;
    survey.segments.iter().map(place).collect()
}

/// The numbering of each extract, when they are given in one call in either order.
#[track_caller]
fn together(runs: &[&str], extracts: &[&str]) -> Vec<i32> {
    let place = |extracts: &[&str]| {
        let mut parts = plan(after(runs), extracts).parts().to_vec();
        parts.sort_by_key(|part| part.extract);
        parts.iter().map(|part| part.numbering).collect::<Vec<_>>()
    };
    let (forwards, mut backwards) = (place(extracts), place(&extracts.iter().copied().rev().collect::<Vec<_>>()));
    backwards.reverse();
    assert_eq!(forwards, backwards);
    forwards
}

#[test]
fn a_higher_number_goes_on_whatever_the_clock_says() {
    assert_eq!(placed(&[], "100"), [0]);
    assert_eq!(placed(&["100; 200"], "201"), [0]);
    assert_eq!(placed(&["100; 200"], "900 @5"), [0]);
    assert_eq!(placed(&["100 in=R1; 200"], "900 in=R5"), [0]);
}

#[test]
fn a_later_time_is_a_restart_only_with_a_number_below_half_the_highest() {
    assert_eq!(placed(&["150; 200"], "99 @300"), [1]);
    assert_eq!(placed(&["150; 200"], "100 @300"), [0]);
    assert_eq!(placed(&["150; 200"], "99 @199"), [0]);
    assert_eq!(placed(&["150; 200 @200.5"], "99 @200"), [1]);
    assert_eq!(placed(&["150; 200 @200.5"], "99 @200.5"), [1]);
}

#[test]
fn a_receiver_that_begins_with_1_is_a_restart_however_short_the_numbering_before() {
    assert_eq!(placed(&["1; 2"], "1 JPR @50"), [1]);
    assert_eq!(placed(&["1; 2"], "1 in=R5 @50"), [0]);
    assert_eq!(placed(&["1; 2"], "2 JPR @50"), [0]);
}

#[test]
fn one_number_cannot_be_in_two_receivers() {
    assert_eq!(placed(&["150 in=R1; 200"], "200 in=R5 @300"), [1]);
    assert_eq!(placed(&["150 in=R1; 200"], "120 in=R5 @300"), [0]);
    assert_eq!(placed(&["150; 200"], "160 in=R5 @300"), [0]);
    assert_eq!(placed(&["150 in=R1; 200"], "160 @300"), [0]);
}

#[test]
fn entries_that_agree_in_number_and_time_are_a_replay_of_that_numbering() {
    let runs = ["1; 100", "1 @1000; 100"];
    assert_eq!([placed(&runs, "50; 60"), placed(&runs, "50 @1049; 160")], [[0], [1]]);
}

#[test]
fn a_segment_agrees_with_a_span_if_its_ends_inside_it_have_its_times() {
    let span = after(&["10; 20"]).ranges[0].span;
    let agrees = |script| agrees(&Survey::of("file", stream(script)).unwrap().segments[0], &span);
    assert_eq!(["1; 9", "21; 30"].map(agrees), [None; 2]);
    assert_eq!(["1; 10", "20; 30", "12; 18", "1; 30"].map(agrees), [Some(true); 4]);
    assert_eq!(["1; 10 @9", "20 @21; 30", "12; 18 @50", "1 @50; 30"].map(agrees), [Some(false); 4]);
}

#[test]
fn what_predates_the_last_restart_belongs_to_the_numbering_of_its_time() {
    let runs = ["100; 200", "50 @10000; 60", "1 @20000; 9"];
    let older = ["300", "20", "70 @10020", "70 @10000"].map(|extract| placed(&runs, extract)[0]);
    assert_eq!(older, [0, 0, 1, 1]);
    assert_eq!(placed(&["100; 200", "1 @300.5; 9"], "500 @300.5"), [1]);
}

#[test]
fn the_very_next_number_goes_on_after_a_restart_if_the_clock_was_set_back() {
    let next = |extract| placed(&["100; 200", "1 @20000; 9 @20000"], extract)[0];
    assert_eq!(["10 @16400", "10 @19100", "10 @12800"].map(next), [1; 3]);
    assert_eq!(["11 @16400", "10 @19101", "10 @12799"].map(next), [0; 3]);
}

#[test]
fn extracts_on_either_side_of_a_clock_change_are_one_numbering() {
    assert_eq!(together(&[], &["1 @5000; 10", "11 @1500; 30"]), [0, 0]);
    assert_eq!(together(&[], &["1 @5000; 9", "11 @1500; 30"]), [1, 0]);
    assert_eq!(together(&[], &["1 @50000; 10", "11 @1500; 30"]), [1, 0]);
}

#[test]
fn a_known_receiver_outranks_number_and_time() {
    assert_eq!(placed(&["100 in=R1; 200"], "5 in=R1 @900"), [0]);
    assert_eq!(placed(&["100 in=R1; 200", "1 in=R2 @300; 9"], "250 in=R1 @900"), [0]);
}

#[test]
fn the_announced_receiver_restarts_unless_its_numbers_are_higher() {
    let next = |extract| placed(&["100; 200 JNR names=R2"], extract)[0];
    assert_eq!(["201 in=R2 @5", "200 in=R2 @5", "150 in=R2 @5"].map(next), [0, 1, 1]);
}

#[test]
fn the_announced_receiver_has_restarted_if_another_extract_shows_its_first_entry() {
    let seen = ["1 @1; 2 JNR names=R3 @4"];
    assert_eq!(together(&seen, &["1 JPR names=R2 @4; 2 @5", "3 in=R3 @6"]), [1, 1]);
    assert_eq!(together(&seen, &["1 JPR names=R3 @60; 2 @61", "3 in=R3 @5"]), [1, 0]);
    assert_eq!(together(&seen, &["1 JPR names=R9 @60; 2 @61", "3 in=R3 @70"]), [1, 0]);
}

#[test]
fn a_receiver_that_names_a_known_one_restarts_if_it_begins_with_1_or_lower_than_that() {
    let next = |extract| placed(&["100 in=R1; 200"], extract)[0];
    assert_eq!(["1 JPR names=R1 @5", "99 JPR names=R1 @5"].map(next), [1, 1]);
    assert_eq!(["201 JPR names=R1 @5", "100 JPR names=R1 @5"].map(next), [0, 0]);
    assert_eq!(placed(&["1 in=R1 @100; 200"], "1 JPR names=R1 @5"), [1]);
}

#[test]
fn the_receiver_before_a_restart_is_older_even_if_its_clock_was_ahead() {
    assert_eq!(together(&[], &["100 in=R1 @900; 200", "1 JPR in=R2 names=R1 @5; 9"]), [-1, 0]);
}

#[test]
fn the_receiver_before_a_higher_number_is_of_its_numbering_even_if_its_clock_was_ahead() {
    assert_eq!(together(&[], &["2 in=R1 @900; 6", "7 JPR in=R2 names=R1 @5; 9"]), [0, 0]);
    assert_eq!(together(&[], &["2 in=R1 @900; 7", "7 JPR in=R2 names=R1 @5; 9"]), [1, 0]);
}

#[test]
fn a_fall_within_a_file_is_a_restart_or_the_seam_of_joined_extracts() {
    let second = |fall| placed(&[], &format!("150; 200; {fall}"))[1];
    assert_eq!(["1 @200", "1 JPR @5", "99 @200"].map(second), [1; 3]);
    assert_eq!(["1 @5", "2 JPR @5", "99 @199", "100 @300", "160; 210", "120 in=R2 @300"].map(second), [0; 6]);
    assert_eq!(placed(&[], "2; 1 @5"), [0, 1]);
    assert_eq!(placed(&[], "150 in=R1; 200; 120 in=R2 @300"), [0, 1]);
    assert_eq!(placed(&[], "150 in=R1; 200; 120 in=R2 @120"), [0, 0]);
}

#[test]
fn a_restart_in_the_second_in_which_a_receiver_ends_is_no_replay() {
    let ended = "1 JPR @10; 5 JNR names=R2 @20";
    assert_eq!(placed(&[ended], "1 JPR @20; 3 @20"), [1]);
    assert_eq!(together(&[], &[ended, "1 JPR @20; 3 @20"]), [0, 1]);
    assert_eq!(placed(&["1 JPR @20; 5 JNR names=R2 @20"], "1 JPR @20; 9 @20"), [1]);
    assert_eq!(together(&[], &["4 @20; 5 JNR @20", "1 JPR @20; 9 @20"]), [0, 1]);
}

#[test]
fn a_replay_that_fits_the_end_of_its_receiver_is_no_restart() {
    let ended = "1 JPR @10; 5 JNR names=R2 @20";
    for replay in ["1 JPR @10; 3 @20", "1 JPR @10; 5 JNR @20; 6 JPR", "3 JPR @20; 4 @20", "2 @15; 9"] {
        assert_eq!(placed(&[ended], replay), [0], "{replay}");
    }
    assert_eq!(placed(&["1 JPR @20; 5 JNR names=R2 @20"], "1 JPR @20; 3 @20"), [0]);
}

#[test]
fn of_two_numberings_in_one_second_a_replay_is_of_the_one_that_ends_like_it() {
    let (old, new) = ("4 @20; 5 JNR names=R2 @20", "1 JPR @20; 9 @20");
    let mut numberings = Numberings::of(&after(&[old]));
    let place = |script| numberings.place(&Survey::of("file", stream(script)).unwrap().segments[0], None);
    assert_eq!([new, old, "4 @20; 5 @20"].map(place), [1, 0, 1]);
}

#[test]
fn only_the_end_of_a_receiver_past_all_that_is_known_can_show_a_restart() {
    let longer = "1 JPR @20; 5 @20; 9 @20";
    assert_eq!(together(&[], &["1 JPR @20; 5 @20", longer]), [0, 0]);
    assert_eq!(together(&["1 JPR @20; 7 @20"], &["4 table=B @20; 5 JNR @20", longer]), [0, 0]);
}
