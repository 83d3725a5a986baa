use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::journal::{JournalTime, Position};
use crate::reader::{LastEntry, MappedAt};

const GAP: Event = Event::Doubt(Doubt::Gap { before: 7 });
const REPAIR: Event = Event::Doubt(Doubt::Repair(8));
const CLEAR: Event = Event::Cleared(at(1));

const fn at(sequence: u64) -> Position {
    Position { numbering: 0, sequence }
}

fn entry(sequence: u64) -> Option<LastEntry> {
    Some(LastEntry { position: at(sequence), ..LastEntry::default() })
}

fn mark(by: MarkedBy, held_before: i64) -> Event {
    Event::Marked(Mark { by, at: entry(50), first_entry: None, oldest_cycle: Some(40), held_before })
}

fn marked() -> Event {
    mark(MarkedBy::Operator, 0)
}

fn stale() -> Event {
    Event::Stale(Stale { reason: "it was restored".to_owned(), remedy: Remedy::Load })
}

fn load() -> Event {
    Event::Loaded { copy: CopyFacts::default(), position: entry(60), has_rows: true }
}

fn verify(compared: TableState) -> Event {
    Event::Verified { copy: CopyFacts::default(), compared: compared.into() }
}

fn state(events: &[Event]) -> TableState {
    let mut state = TableState::default();
    events.iter().for_each(|event| state.apply(event));
    state
}

fn after(events: &[Event]) -> String {
    let verdict = state(events).verdict();
    verdict.reason().map_or(verdict.name().to_owned(), |reason| format!("{}: {reason}", verdict.name()))
}

#[test]
fn a_table_keeps_its_first_doubt_until_a_proof_and_staleness_outranks_it() {
    assert_eq!(after(&[GAP, Event::RowsApplied, Event::CopyEndReached]), "unproven: no load yet");
    assert_eq!(after(&[GAP, CLEAR]), "proven");
    assert_eq!(after(&[CLEAR, GAP, REPAIR]), "unproven: entries may be missing before entry 7");
    assert_eq!(after(&[stale()]), "stale: it was restored");
    assert_eq!(after(&[stale(), Event::Resumed]), "unproven: no load yet");
    assert_eq!(after(&[CLEAR, stale(), GAP, CLEAR, Event::Resumed]), after(&[CLEAR, GAP]));
}

#[test]
fn a_load_proves_only_what_the_held_changes_bring_up_to_date() {
    assert_eq!(after(&[GAP, marked(), REPAIR, load()]), "proven");
    assert!(after(&[marked(), GAP, load()]).starts_with("unproven: changes since the copy may be missing"));
    assert!(after(&[mark(MarkedBy::FileCopy, 0), load()]).starts_with("unproven: loaded with no mark"));
    assert_eq!(after(&[stale(), mark(MarkedBy::FileCopy, 3), load()]), "proven");
    assert_eq!(after(&[stale(), GAP, mark(MarkedBy::Operator, 3), load()]), "proven");
    for renewed in [mark(MarkedBy::FileCopy, 3), Event::Unmarked] {
        let verdict = after(&[stale(), GAP, mark(MarkedBy::Operator, 3), renewed, load()]);
        assert!(verdict.starts_with("unproven: changes since the copy may be missing"), "{verdict}");
    }
}

#[test]
fn a_copy_is_unproven_until_its_end_is_reached_or_the_table_is_cleared() {
    let copy = CopyFacts { end: Some(CopyEnd::Position(at(61))), ..CopyFacts::default() };
    let then =
        |event| after(&[marked(), Event::Loaded { copy: copy.clone(), position: entry(60), has_rows: true }, event]);
    assert_eq!(
        then(Event::RowsApplied),
        "unproven: loaded from a copy that ended at entry 61, which is not reached yet"
    );
    assert_eq!([Event::CopyEndReached, CLEAR].map(then), ["proven"; 2]);
}

#[test]
fn a_copy_precedes_only_the_entries_that_are_surely_later() {
    let by_number = |number| CopyEnd::Position(at(9)).precedes(at(number), JournalTime(0));
    assert_eq!([8, 9, 10].map(by_number), [false, false, true]);
    let by_time = |micros| CopyEnd::Time(JournalTime(1_000_000)).precedes(at(1), JournalTime(micros));
    assert_eq!([1_500_000, 1_999_999, 2_000_000].map(by_time), [false, false, true]);
}

#[test]
fn a_doubt_that_comes_after_the_comparison_outlives_the_verify() {
    let verified = verify(state(&[marked(), REPAIR]));
    assert_eq!(after(&[marked(), REPAIR, verified.clone()]), "proven");
    for meanwhile in [REPAIR, GAP, stale(), Event::Unmarked] {
        assert_ne!(after(&[marked(), REPAIR, meanwhile.clone(), verified.clone()]), "proven", "{meanwhile:?}");
    }
}

#[test]
fn nothing_proves_a_table_until_its_journaling_is_seen_to_have_started_again() {
    let ended = "unproven: its journaling has ended, and not started again (STRJRNPF or STRJRNOBJ)";
    let reloaded = |meanwhile: &[Event]| after(&[&[Event::JournalingEnded], meanwhile, &[marked(), load()]].concat());
    assert_eq!([reloaded(&[]), reloaded(&[GAP])], [ended; 2]);
    assert_eq!(reloaded(&[Event::JournalingStarted]), "proven");
    assert_eq!(reloaded(&[GAP, Event::JournalingSeen(9)]), "proven");
    let unseen = after(&[Event::JournalingEnded, marked(), Event::JournalingSeen(9), load()]);
    assert!(unseen.ends_with("its journaling started again, unseen, before entry 9"), "{unseen}");
}

#[test]
fn a_proof_covers_the_entries_that_had_committed_by_its_mark() {
    let loaded = state(&[marked(), load(), GAP]);
    let entries = [(50, 0), (45, 39), (51, 0), (45, 40)];
    assert_eq!(entries.map(|(sequence, cycle)| loaded.covers(at(sequence), cycle)), [true, true, false, false]);
    assert!(!state(&[marked(), GAP, load()]).covers(at(1), 0));
}

#[test]
fn a_load_that_is_abandoned_leaves_the_state_as_it_was() {
    for before in [CLEAR, stale()] {
        let loading = state(&[before.clone(), Event::LoadStarted]);
        assert_eq!((loading.verdict().name(), loading.is_being_copied()), ("stale", true));
        assert_eq!(state(&[before.clone(), Event::LoadStarted, Event::LoadAbandoned]), state(&[before]));
    }
}

fn any_event() -> impl Strategy<Value = Event> {
    use Event::*;
    let others =
        [CopyEndReached, RowsApplied, JournalingEnded, JournalingStarted, JournalingSeen(9), Resumed, Unmarked];
    let of_copies =
        [marked(), mark(MarkedBy::FileCopy, 1), LoadStarted, LoadAbandoned, load(), verify(state(&[marked()]))];
    proptest::sample::select([&[GAP, REPAIR, CLEAR, stale()][..], &others, &of_copies].concat())
}

proptest! {
    #[test]
    fn a_proven_table_has_had_a_proof_since_its_last_doubt(events in proptest::collection::vec(any_event(), 0..12)) {
        let last = events.iter().rev().find_map(|event| match event {
            Event::Cleared(_) | Event::Loaded { .. } | Event::Verified { .. } => Some(true),
            Event::Doubt(_) | Event::JournalingEnded => Some(false),
            _ => None,
        });
        let state = state(&events);
        prop_assert!(state.verdict() != TableVerdict::Proven || last == Some(true));
        prop_assert_eq!(read_table_state(json!(state)).unwrap(), state);
    }
}

fn raised(marks: &[u64]) -> Backlog {
    let mut backlog = Backlog::default();
    marks.iter().for_each(|&through| backlog.raise(HighWaterMark::unseen(at(through), 1, format!("up to {through}"))));
    backlog
}

#[test]
fn only_the_position_lowers_the_backlog() {
    let mut backlog = raised(&[90, 70]);
    backlog.advance(entry(89));
    assert_eq!(backlog.summary().unwrap().reason, "up to 90");
    backlog.advance(entry(90));
    assert!(backlog.is_empty());
}

#[test]
fn the_mark_of_another_journal_ends_a_day_after_its_own_time() {
    let (mut backlog, hours) = (Backlog::default(), |count: i64| JournalTime(count * 3_600_000_000));
    for (through, hour, counts) in [(900, 0, true), (10, 12, true), (20, 24, true), (30, 25, false)] {
        backlog
            .raise(HighWaterMark { time: Some(hours(hour)), ..HighWaterMark::unseen(at(through), 1, String::new()) });
        backlog.advance(Some(LastEntry { position: at(through.min(30)), time: hours(hour), ..LastEntry::default() }));
        assert_eq!(!backlog.is_empty(), counts, "after {hour} hours");
    }
}

#[test]
fn an_unreadable_file_counts_until_it_is_read_or_the_position_moves_on() {
    let mut backlog = Backlog::default();
    ["a.bin", "b.bin"]
        .iter()
        .for_each(|file| backlog.note_unreadable(file.to_string(), format!("{file} is cut"), Some(at(5))));
    backlog.advance(entry(5));
    backlog.note_readable("a.bin");
    assert_eq!(backlog.summary().unwrap().reason, "refused: b.bin is cut");
    backlog.advance(entry(6));
    assert!(backlog.is_empty());
}

#[test]
fn a_failover_is_clean_only_with_a_position_proven_tables_and_nothing_outstanding() {
    let judge = |change: fn(&mut Verdict)| {
        let tables = [("LIB/T".parse().unwrap(), TableVerdict::Proven)].into();
        let mut verdict = Verdict { last_entry: entry(5), tables, ..Verdict::default() };
        change(&mut verdict);
        (verdict.is_clean(), verdict.has_unapplied_work())
    };
    fn halt(reason: HaltReason) -> Halt {
        Halt { reason, message: String::new() }
    }
    let (clean, in_doubt, behind) = ((true, false), (false, false), (false, true));
    assert_eq!(judge(|verdict| verdict.writer = WriterState::CaughtUp), clean);
    assert_eq!(judge(|verdict| verdict.halts.push(halt(HaltReason::Maps))), clean);
    assert_eq!(judge(|verdict| verdict.last_entry = None), in_doubt);
    assert_eq!(judge(|verdict| verdict.last_entry.as_mut().unwrap().standby = Some(4)), in_doubt);
    assert_eq!(judge(|verdict| verdict.writer = WriterState::Lost), in_doubt);
    assert_eq!(judge(|verdict| verdict.tables.values_mut().for_each(|table| *table = state(&[]).verdict())), in_doubt);
    assert_eq!(judge(|verdict| verdict.writer = WriterState::Behind), behind);
    assert_eq!(judge(|verdict| verdict.backlog = raised(&[9])), behind);
    assert_eq!(judge(|verdict| verdict.halts.push(halt(HaltReason::Gap))), behind);
}

#[test]
fn a_backlog_of_format_1_reaches_as_far_as_its_count() {
    let backlog = read_backlog(json!({ "entries": 4, "reason": "sync is catching up" }), entry(10)).unwrap();
    assert_eq!(backlog.high_water().unwrap().through, at(14));
}

#[test]
fn a_late_map_excuses_only_the_entries_that_no_mark_or_proof_relies_on() {
    const SKIPPED: Event = Event::Doubt(Doubt::Unmapped);
    let mapped = |sequence| Event::Mapped(Some(MappedAt { position: at(sequence), open_cycles: [].into() }));
    let mapped_at = |events: &[Event]| {
        let mut state = TableState::default();
        events.iter().for_each(|event| state.apply(event));
        state.mapped_at().map(|at| at.position.sequence)
    };
    assert_eq!(mapped_at(&[Event::Mapped(None), mapped(60)]), None);
    assert_eq!(mapped_at(&[mapped(60), GAP, mapped(70)]), Some(60));
    assert_eq!(mapped_at(&[mapped(60), SKIPPED, mapped(70)]), Some(70));
    // The mark is at 50, within a cycle that began at 40.
    assert_eq!(mapped_at(&[marked(), mapped(60)]), Some(40));
    assert_eq!(mapped_at(&[marked(), SKIPPED, mapped(60)]), Some(60));
    assert_eq!(mapped_at(&[CLEAR, mapped(60)]), Some(1));
}
