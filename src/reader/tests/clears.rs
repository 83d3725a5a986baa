use super::*;

/// Cycle 1 has truncated table A, as a format without JOIGNAPY shows it.
const TRUNCATED: &str = "1 CSC cycle=1; 2 CSB cycle=1; 3 FCH; 4 FEJ; 5 DEF; 6 DJF; 7 FJM; 8 DCG cycle=1 subtype=8";

fn after_truncating(script: &str) -> Vec<String> {
    outcomes(&format!("{TRUNCATED}; {script}"))
}

#[test]
fn a_clear_belongs_to_its_cycle_and_its_swap_is_no_end_of_journaling() {
    assert_eq!(after_truncating("9 CCM cycle=1; 10 FEJ; 11 FMD"), ["8", "10", "11"]);
}

#[test]
fn writes_outside_any_cycle_share_the_fate_of_an_uncommitted_clear() {
    assert_eq!(after_truncating("9; 10 table=B; 11 CCM cycle=1; 12"), ["10", "8 9", "12"]);
    assert_eq!(after_truncating("9; 10 CRB cycle=1; 11"), ["rolled back", "11"]);
    assert_eq!(after_truncating("9; 10 CSU cycle=1 savepoint=2; 11; 12 CCM cycle=1"), ["11", ""]);
}

#[test]
fn the_end_of_one_cycle_leaves_the_clear_of_another_in_force() {
    let script = "9 DCG cycle=9 table=B subtype=3; 10 CCM cycle=9; 11; 12 table=B; 13 CCM cycle=1";
    assert_eq!(after_truncating(script), ["9", "12", "8 11"]);
}

#[test]
fn a_write_outside_any_cycle_falls_only_with_the_clear_before_it() {
    let around =
        |middle| after_truncating(&format!("9 CSB cycle=1; {middle}; 20 CSU cycle=1 savepoint=9; 21; 22 CCM cycle=1"));
    assert_eq!(around("10; 11 cycle=1"), ["8 10 21"]);
    assert_eq!(around("10; 11 DCG cycle=1 subtype=8; 12"), ["8 10 21"]);
    assert_eq!(around("10 DCG cycle=1 subtype=8 table=B; 11; 12 table=B"), ["8 11 21"]);
    assert_eq!(around("10 DCG cycle=1 subtype=0; 11"), ["8 11 21"]);
}

#[test]
fn an_undone_clear_or_alter_brings_one_more_swap_and_a_false_removal() {
    for subtype in [8, 3, 0, 1] {
        let changed = TRUNCATED.replace("subtype=8", &format!("subtype={subtype}"));
        let swap = "10 FMD; 11 FMD table=B; 12 DEF; 13 DJF; 14 FJM; 15 FMD";
        assert_eq!(outcomes(&format!("{changed}; 9 CRB cycle=1; {swap}")), ["rolled back", "11", "15"]);
        let undone =
            format!("{changed}; 9 CSU cycle=1 savepoint=2; {swap}; 16 CSU cycle=1 savepoint=2; 17 CRB cycle=1");
        assert_eq!(outcomes(&format!("{undone}; 18 FMD; 19 FEJ")), ["11", "15", "rolled back", "18", "19"]);
    }
}

#[test]
fn an_alter_is_ahead_until_it_ends_or_is_undone_and_holds_back_no_write() {
    let altered = "1 CSB cycle=1; 2 DCG cycle=1 subtype=0; 3 DCG cycle=1 subtype=8 table=B; 4 DCG cycle=1 subtype=2";
    let ahead = |more| reader_after(&format!("{altered}; {more}")).altered_tables().collect::<Vec<_>>();
    assert_eq!(ahead(""), [object("A")]);
    assert_eq!(ahead("5 CCM cycle=1"), []);
    assert_eq!(ahead("5 CSU cycle=1 savepoint=1"), []);
    assert_eq!(outcomes(&format!("{altered}; 5")), ["5"]);
}

#[test]
fn the_flag_to_ignore_an_entry_outranks_its_place() {
    assert_eq!(outcomes("1 FEJ ignore=true; 2 FJM ignore=true; 3 FCH; 4 FEJ ignore=false"), ["4"]);
}

#[test]
fn an_attempt_that_came_to_nothing_hides_no_end_of_journaling() {
    for end in ["CSU", "CRB", "CCM", "FCR", "DCG"] {
        assert_eq!(outcomes(&format!("1 FCH job=7; 2 {end} job=7; 3 FEJ")).last().unwrap(), "3", "{end}");
    }
    assert_eq!(outcomes("1 FCH job=7; 2 FMD; 3 FEJ table=B"), ["2", "3"]);
}

#[test]
fn a_swap_goes_on_past_the_commits_of_others_and_once_it_has_begun() {
    assert_eq!(outcomes("1 FCH job=7; 2 CCM job=8; 3 FEJ; 4 CCM job=7; 5 DEF; 6 FJM; 7 DEF"), ["7"]);
}
