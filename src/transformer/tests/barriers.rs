use super::*;
use crate::error::Result;

/// Each entry is a chunk of its own, whose id is its number.
fn scan(keys: &str, state: TableState, script: &str, end: Option<u64>) -> Result<Replay> {
    let mut scan = BarrierScan::new(&map(keys, &[]), state);
    (1..).zip(script.split(';')).for_each(|(number, line)| scan.take(number as i64, at(number), &entry(number, line)));
    scan.finish(end.map(|end| CopyEnd::Position(at(end))))
}

fn stale_with(events: &[Event]) -> TableState {
    events.iter().cloned().fold(after(loaded(KEYED), Event::Stale(stale())), after).state
}

fn marked_after(held_before: i64) -> TableState {
    stale_with(&[mark(MarkedBy::Operator, held_before)])
}

/// The table was marked after all these entries, and then copied.
fn before_mark(keys: &str, script: &str) -> Replay {
    scan(keys, marked_after(99), script, None).unwrap()
}

const GAP: Event = Event::Doubt(Doubt::Gap { before: 2 });

#[test]
fn with_no_barrier_every_held_change_goes_on_top_of_the_copy() {
    let replay = before_mark(KEYED, "RPT 15; RUB 15; RUP 16; FCR; FRG");
    assert_eq!((replay.skipped, replay.changes, replay.copy.too_early, replay.assumption), (0, 3, None, None));
    assert_eq!(["RUP", "FCR", "RUB", "FRG"].map(|line| counts_as_change(&entry(1, line))), [true, true, false, false]);
}

#[test]
fn only_what_follows_the_last_barrier_counts() {
    for barrier in ["FRG", "RPT 1", "DCG subtype=0", "FJM"] {
        let replay = before_mark(BY_RRN, &format!("RPT 15; FIZ; RPT 25; {barrier}; RUB; RUP 26; RDL"));
        assert_eq!((replay.skipped, replay.changes, replay.copy.too_early), (4, 2, None), "{barrier}");
        assert!(replay.assumption.unwrap().contains("taken to be later than entry 4"));
    }
    assert_eq!(before_mark(KEYED, "DCT; RPT 15").skipped, 1);
}

#[test]
fn a_copy_that_ended_before_a_barrier_is_refused() {
    let ended = |end| scan(KEYED, marked_after(0), "RPT 15; FIZ", Some(end));
    assert!(ended(1).err().unwrap().to_string().starts_with("the copy ended at entry 1, before entry 2 (F IZ)"));
    assert_eq!(ended(2).map(|replay| (replay.copy.too_early, replay.assumption)), Ok((None, None)));
}

#[test]
fn a_barrier_after_the_mark_may_have_fallen_after_the_copy_or_amid_it() {
    let doubt = |mark, script, end| {
        scan(KEYED, marked_after(mark), script, end).unwrap().copy.too_early.map(|doubt| doubt.to_string())
    };
    assert!(doubt(1, "RPT 15; FIZ", None).unwrap().starts_with("the copy may be older than entry 2 (F IZ)"));
    assert_eq!(doubt(2, "RPT 15; FIZ", None), None);
    assert!(doubt(0, "RPT 1", Some(9)).unwrap().starts_with("the copy may lack a change: entry 1 (R PT)"));
    assert_eq!(doubt(0, "DCG subtype=0", Some(9)), None);
}

#[test]
fn with_no_mark_in_time_a_barrier_is_in_doubt_once_rows_have_changed_since_the_first_transaction() {
    let doubted = |script| {
        scan(KEYED, stale_with(&[mark(MarkedBy::FileCopy, 99)]), script, None).unwrap().copy.too_early.is_some()
    };
    let quiet = ["FIZ; FMR", "RUB 1; RUP 1", "RPT 15 cycle=7; RPT 1 cycle=7"];
    assert_eq!(quiet.map(doubted), [false; 3]);
    assert_eq!(["FIZ; RPT 15; FMR", "RPT 15 cycle=7; RPT 1 cycle=8"].map(doubted), [true; 2]);
}

#[test]
fn the_start_of_journaling_is_a_barrier_unless_it_is_of_one_more_member() {
    let ended = |script| before_mark(KEYED, script).copy.end_journaling;
    assert_eq!(["RPT 15; FEJ", "FEJ; FJM", "FEJ; RPT 15"].map(ended), [true, false, false]);
    let skipped = |script| before_mark("members = 'all'", script).skipped;
    assert_eq!(["FEJ; FJM", "DJF", "FJM member=FEB"].map(skipped), [2, 1, 0]);
}

#[test]
fn what_was_held_before_the_mark_is_skipped_if_it_has_a_gap() {
    let replay = scan(KEYED, stale_with(&[GAP, mark(MarkedBy::Operator, 2)]), "RPT 15; RPT 25; RPT 35", None).unwrap();
    assert_eq!((replay.skipped, replay.changes), (2, 1));
}

#[test]
fn a_change_of_key_from_before_the_mark_is_in_the_copy_and_is_not_replayed() {
    let replay = |by| {
        let replay = scan(KEYED, stale_with(&[mark(by, 2)]), "RUB 15; RUP 20 carries=09; RPT 35", None).unwrap();
        (replay.skipped, replay.copy.key_change)
    };
    assert_eq!([MarkedBy::Operator, MarkedBy::FileCopy].map(replay), [(2, None), (0, Some(2))]);
}

#[test]
fn a_change_of_key_that_may_cost_a_row_leaves_the_copy_in_doubt() {
    let replay = |script: &str| scan(KEYED, marked_after(0), &script.replace(';', " cycle=7;"), None).unwrap();
    let doubt = |script: &str| replay(script).copy.key_change;
    for (script, entry) in [
        ("RUB 15; RUP 20 carries=09; RPT 17 rrn=2", 2),
        ("RUB 15 rrn=0; RUP 25 rrn=0; RPT 35", 2),
        ("RPT 15 rrn=0; RDR 15 rrn=0; RPT 35", 2),
    ] {
        assert_eq!(doubt(script), Some(entry), "{script}");
    }
    let safe = [
        "RUB 15; RUP 25; RBR 25; RUR 15; RPT 35",
        "RUB 15; RUP 25; RUB 26 rrn=2; RUP 27 rrn=2; RPT 35",
        "RUB 15; RUP 25; RUB 25; RUP 35; RPT 45",
        "RUB 15; RUP 25; RBR 26 rrn=2; RUR 36 rrn=2; RPT 45",
        "RUB 15; RUP 10 carries=09",
        "RUB 15; RUP 20 carries=09; FIZ; FCR",
    ];
    assert_eq!(safe.map(doubt), [const { None }; 6]);
}

#[test]
fn changes_held_before_the_mark_carry_an_older_copy_unless_they_have_a_gap() {
    let is_outdated = |first: Event| {
        let at = Some(crate::reader::LastEntry { position: at(3), ..Default::default() });
        let mark =
            Event::Marked(Mark { by: MarkedBy::Operator, at, first_entry: None, oldest_cycle: None, held_before: 3 });
        scan(KEYED, stale_with(&[first, mark]), "RPT 15; RPT 25; RPT 35", Some(2)).unwrap().copy.outdated.is_some()
    };
    assert_eq!([Event::RowsApplied, GAP].map(is_outdated), [false, true]);
}
