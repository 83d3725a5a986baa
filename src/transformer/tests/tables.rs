//! Entries about whole tables and members.

use super::*;

const ALL_MEMBERS: &str = "key = ['ID']\nmembers = 'all'";
const JANUARY: &str = "key = ['ID']\nmembers = 'JAN'";

#[track_caller]
fn assert_needs_load(keys: &str, script: &str, why: &str) {
    let mut transformer = Transformer::new([loaded(keys)], &[]);
    apply(&mut transformer, script).unwrap();
    let Stale { reason, remedy } = transformer.staleness(object("T")).expect(script);
    assert!(reason.contains(why) && *remedy == Remedy::Load, "{script}: {reason}");
}

#[test]
fn a_clear_drops_what_was_folded_before_it_and_proves_the_table() {
    for clear in ["FCR", "FMD", "DCG subtype=8", "DCG subtype=3"] {
        let script = format!("RPT 15 | {clear} | RPT 25 | {clear} | RPT 35");
        assert_eq!(steps(loaded(KEYED), &script), ["clear", "Cleared", "insert ID=3 (3,5)"]);
    }
}

#[test]
fn a_clear_is_repeated_after_any_step_and_in_the_next_batch() {
    let ordered = TableSetup { ordered: true, ..loaded(KEYED) };
    assert_eq!(steps(ordered, "FCR | RPT 15 | FCR"), ["clear", "Cleared", "none -> ID=1 (1,5)", "clear", "Cleared"]);
    let mut transformer = Transformer::new([loaded(KEYED)], &[]);
    next_batch(&mut transformer, "FCR | RPT 15");
    assert_eq!(describe(&next_batch(&mut transformer, "FCR")), ["clear", "Cleared"]);
}

#[test]
fn members_are_told_apart_and_a_clear_of_one_proves_nothing() {
    let steps = steps(loaded(ALL_MEMBERS), "RPT 15 member=JAN | RPT 16 member=FEB | FCR member=JAN");
    assert_eq!(steps, ["insert _member=FEB, ID=1 (1,6,FEB); insert _member=JAN, ID=1 (1,5,JAN)", "clear JAN"]);
}

#[test]
fn a_named_member_is_followed_and_the_others_are_skipped() {
    assert_eq!(steps(loaded(JANUARY), "RPT 15 member=JAN | RPT 26 member=FEB | FCR"), ["insert ID=1 (1,5)"]);
    assert_eq!(steps(loaded(JANUARY), "FCR member=JAN"), ["clear", "Cleared"]);
}

#[test]
fn a_member_that_the_map_says_nothing_about_stops_the_table_once_it_changes() {
    assert_stops(loaded(KEYED), "RPT 15 member=FEB", "it is for member FEB, which the map says nothing about");
    assert!(steps(loaded(KEYED), "FMC member=FEB | FJM member=FEB").is_empty());
}

#[test]
fn a_clear_that_names_no_member_needs_a_load_where_there_can_be_several() {
    for keys in [ALL_MEMBERS, JANUARY] {
        assert_needs_load(keys, "DCG subtype=8", "the entry does not say which");
    }
}

#[test]
fn record_numbers_matter_only_to_a_table_with_no_key() {
    assert_eq!(steps(loaded(BY_RRN), "FCE rrn=7"), ["clear after 7"]);
    assert_needs_load(BY_RRN, "FRG", "at entry 1 (F RG) it was reorganized");
    assert!(steps(loaded(KEYED), "FCE rrn=7 | FRG | FRM").is_empty());
}

#[test]
fn what_hides_rows_from_the_journal_needs_a_load() {
    for (scripts, why) in [
        (&["DCT subtype=8", "FMC subtype=8"][..], "copied into being"),
        (&["DCT"], "created anew"),
        (&["FEJ", "DEF"], "its journaling ended"),
        (&["FIZ"], "INZPFM"),
        (&["FMR", "DDZ", "DCT subtype=7", "FMC subtype=7"], "restored"),
        (&["FMF"], "freed"),
        (&["FAY", "FRC", "FSA", "FSR", "DDD", "DDG"], "APYJRNCHG"),
        (&["FC1", "FMO"], "part of a transaction"),
        (&["FIU", "DID"], "ended abnormally"),
        (&["FMN", "FMM", "DFN", "DFM"], "renamed or moved"),
        (&["DDT", "DDF"], "deleted"),
        (&["FZZ", "RZZ", "DCG subtype=4"], "not known"),
    ] {
        scripts.iter().for_each(|script| assert_needs_load(KEYED, script, why));
    }
}

#[test]
fn a_file_or_member_that_may_have_taken_the_replicated_ones_name_needs_a_load() {
    assert_needs_load(KEYED, "DFN table=WORK names=T", "renamed or moved");
    assert_needs_load(JANUARY, "FMD member=JAN | FMN member=WORK", "renamed or moved");
    assert_needs_load(KEYED, "FMN member=WORK", "renamed or moved");
}

#[test]
fn harmless_entries_and_the_creation_of_an_unused_table_do_nothing() {
    assert!(steps(loaded(KEYED), "RIL | FMC | FOP | DM1 | DAC | DFN table=WORK names=OTHER").is_empty());
    assert!(steps(empty(KEYED), "DCT").is_empty());
}

#[test]
fn a_start_of_journaling_is_a_doubt_unless_it_is_of_one_more_member() {
    let doubt = ["doubt: its journaling started at entry 1, and earlier changes are unknown"];
    assert_eq!(steps(loaded(KEYED), "FJM"), doubt);
    assert_eq!(steps(loaded(ALL_MEMBERS), "DJF"), doubt);
    assert!(steps(loaded(ALL_MEMBERS), "FJM member=FEB").is_empty());
}
