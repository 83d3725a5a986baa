use super::*;
use crate::error::Result;

/// Each entry is a piece of its own, whose id is its number.
fn overlay(keys: &str, state: TableState, in_time: bool, script: &str, end: Option<u64>) -> Result<Overlay> {
    let mut barriers = Barriers::new(&map(keys, &[]), state, in_time);
    (1..).zip(script.split(';')).for_each(|(number, line)| barriers.take(number as i64, 0, &entry(number, line)));
    barriers.overlay(end.map(|end| CopyEnd::Position(at(end))))
}

fn marked_after(kept_before_mark: i64) -> TableState {
    TableState { marked: true, kept_before_mark, ..TableState::default() }
}

/// The table was marked after all these entries, and then copied.
fn before_mark(keys: &str, script: &str) -> Overlay {
    overlay(keys, marked_after(99), true, script, None).unwrap()
}

#[test]
fn with_no_barrier_every_kept_change_goes_on_top_of_the_copy() {
    let overlay = before_mark(KEYED, "RPT 15; RUB 15; RUP 16; FCR; FRG");
    assert_eq!((overlay.skipped, overlay.changes, overlay.doubt(), overlay.assumption), (0, 3, None, None));
    assert_eq!(["RUP", "FCR", "RUB", "FRG"].map(|line| counts_as_change(&entry(1, line))), [true, true, false, false]);
}

#[test]
fn only_what_follows_the_last_barrier_counts() {
    for barrier in ["FRG", "RPT 1", "DCG subtype=0", "FJM"] {
        let overlay = before_mark(BY_RRN, &format!("RPT 15; FIZ; RPT 25; {barrier}; RUB; RUP 26; RDL"));
        assert_eq!((overlay.skipped, overlay.changes, overlay.doubt()), (4, 2, None), "{barrier}");
        assert!(overlay.assumption.unwrap().contains("taken to be later than entry 4"));
    }
    assert_eq!(before_mark(KEYED, "DCT; RPT 15").skipped, 1);
}

#[test]
fn a_copy_that_ended_before_a_barrier_is_refused() {
    let ended = |end| overlay(KEYED, marked_after(0), true, "RPT 15; FIZ", Some(end));
    assert!(ended(1).err().unwrap().to_string().starts_with("the copy ended at entry 1, before entry 2 (F IZ)"));
    assert_eq!(ended(2).map(|overlay| (overlay.doubt(), overlay.assumption)), Ok((None, None)));
}

#[test]
fn a_barrier_after_the_mark_may_have_fallen_after_the_copy_or_amid_it() {
    let doubt = |mark, script, end| overlay(KEYED, marked_after(mark), true, script, end).unwrap().doubt();
    assert!(doubt(1, "RPT 15; FIZ", None).unwrap().starts_with("the copy may be older than entry 2 (F IZ)"));
    assert_eq!(doubt(2, "RPT 15; FIZ", None), None);
    assert!(doubt(0, "RPT 1", Some(9)).unwrap().starts_with("the copy may lack a change: entry 1 (R PT)"));
    assert_eq!(doubt(0, "DCG subtype=0", Some(9)), None);
}

#[test]
fn with_no_mark_in_time_a_barrier_is_in_doubt_once_rows_have_changed_since_the_first_transaction() {
    let doubted = |script| overlay(KEYED, marked_after(99), false, script, None).unwrap().disorder.is_some();
    let quiet = ["FIZ; FMR", "RUB 1; RUP 1", "RPT 15 cycle=7; RPT 1 cycle=7"];
    assert_eq!(quiet.map(doubted), [false; 3]);
    assert_eq!(["FIZ; RPT 15; FMR", "RPT 15 cycle=7; RPT 1 cycle=8"].map(doubted), [true; 2]);
}

#[test]
fn journaling_that_has_ended_is_a_gap_until_it_starts_again() {
    let all = "members = 'all'";
    assert!(before_mark(KEYED, "FEJ; RPT 15").doubt().unwrap().contains("STRJRNPF"));
    let passed = |script| Some(before_mark(all, script)).filter(|overlay| overlay.gap.is_none()).unwrap().skipped;
    assert_eq!(["FEJ; FJM", "DJF", "FJM member=FEB"].map(passed), [2, 1, 0]);
}

#[test]
fn a_gap_before_the_mark_is_in_the_copy_and_one_after_it_is_a_doubt() {
    let with_gap = |before_mark| {
        let mut state = TableState { stale: Some(stale()), ..TableState::default() };
        state.change(&StateChange::Gap("a hole".to_owned()));
        state.start_mark(2, false, before_mark);
        let overlay = overlay(KEYED, state, true, "RPT 15; RPT 25; RPT 35", None).unwrap();
        (overlay.skipped, overlay.changes, overlay.doubt())
    };
    assert_eq!(with_gap(true), (2, 1, None));
    assert_eq!(with_gap(false), (0, 3, Some("changes since the copy may be missing: a hole".to_owned())));
}

#[test]
fn a_change_of_key_that_may_cost_a_row_leaves_the_copy_in_doubt() {
    let doubt = |script: &str| before_mark(KEYED, &script.replace(';', " cycle=7;")).doubt();
    for (script, entry) in [
        ("RUB 15; RUP 20 carries=09; RPT 17 rrn=2", 2),
        ("RUB 15; RUP 25; RBR 25; RUR 15; RPT 35", 4),
        ("RUB 15; RUP 25; RUB 26 rrn=2; RUP 27 rrn=2; RPT 35", 4),
    ] {
        assert!(doubt(script).unwrap().starts_with(&format!("the change of key at entry {entry} ")), "{script}");
    }
    let safe = [
        "RUB 15; RUP 25; RUB 25; RUP 35; RPT 45",
        "RUB 15; RUP 25; RBR 26 rrn=2; RUR 36 rrn=2; RPT 45",
        "RUB 15; RUP 10 carries=09",
        "RUB 15; RUP 20 carries=09; FIZ; FCR",
    ];
    assert_eq!(safe.map(doubt), [const { None }; 4]);
}

#[test]
fn changes_kept_before_the_mark_carry_an_older_copy_unless_they_have_a_gap() {
    let is_outdated = |gap: bool| {
        let mut state = TableState { stale: Some(stale()), ..TableState::default() };
        if gap {
            state.change(&StateChange::Gap("a hole".to_owned()));
        }
        state.start_mark(3, false, true);
        state.marked_at = Some(crate::reader::LastEntry { position: at(3), ..Default::default() });
        overlay(KEYED, state, true, "RPT 15; RPT 25; RPT 35", Some(2)).unwrap().outdated.is_some()
    };
    assert_eq!([false, true].map(is_outdated), [false, true]);
}
