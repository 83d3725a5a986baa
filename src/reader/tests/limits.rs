//! Each stated limit is reached, and then passed by one.

use super::*;

fn survey(count: u64, make: impl Fn(u64) -> Entry + Send + 'static) -> Result<Survey> {
    Survey::of("file", Box::new(Stream((1..=count).map(make))))
}

fn row(sequence: u64) -> Entry {
    Entry { sequence, kind: EntryType::PT, ..Entry::default() }
}

#[test]
fn numbers_may_fall_64_times_in_one_extract() {
    assert_eq!(survey(65, |_| row(1)).unwrap().segments.len(), 65);
    assert_fails(survey(66, |_| row(1)), ErrorKind::Refused, "file: entry 1: sequence numbers fall more than 64 times");
}

#[test]
fn an_extract_may_have_100000_changes_of_receiver() {
    let result = survey(200_000, |sequence| Entry { kind: EntryType::NR, ..row(sequence) });
    assert_fails(
        result,
        ErrorKind::Refused,
        "file: entry 100001: the extract has more than 100000 changes of receiver",
    );
}

#[test]
fn an_extract_may_have_100000_cycles_that_began_before_it() {
    let result = survey(200_000, |cycle| Entry { cycle, kind: EntryType::CM, ..row(1_000_000 + cycle) });
    assert_fails(result, ErrorKind::Refused, "entry 1100001: the extract has more than 100000 commit cycles");
}

#[test]
fn a_reader_holds_100000_open_cycles() {
    let mut reader = reader_after("");
    let mut start = |cycle| reader.read(at(0, cycle), &Entry { cycle, kind: EntryType::SC, ..row(cycle) }).map(drop);
    (1..=100_000).try_for_each(&mut start).unwrap();
    assert_fails(start(100_001), ErrorKind::Halted, "more than 100000 commit cycles are open");
}

#[test]
fn before_images_may_wait_up_to_16_megabytes() {
    let mut reader = reader_after("");
    let (data, nulls) = (vec![0; (1 << 15) - 8000 - size_of::<Entry>()], vec![b'0'; 8000]);
    let before = |rrn| Entry { kind: EntryType::UB, rrn, data: data.clone(), nulls: nulls.clone(), ..row(rrn) };
    (1..=512).for_each(|rrn| assert_eq!(read(&mut reader, &before(rrn)), None));
    assert_eq!(read(&mut reader, &Entry { kind: EntryType::UP, rrn: 3, ..row(513) }).unwrap(), "3 513");
    assert_eq!(read(&mut reader, &before(514)), None);
    let empty = Entry { kind: EntryType::UB, ..row(515) };
    assert_fails(reader.read(at(0, 515), &empty), ErrorKind::Halted, "513 before-images have no after-image");
}

#[test]
fn the_lobs_of_waiting_before_images_halt_nothing_and_are_not_stored() {
    let mut reader = reader_after("");
    let before = |rrn| Entry { kind: EntryType::UB, rrn, data: vec![1; 17 << 20], ..row(rrn) };
    (1..=3).for_each(|rrn| assert_eq!(read(&mut reader, &before(rrn)), None));
    let state = reader.checkpoint(|_| Ok::<_, crate::error::Error>(())).unwrap();
    assert!(serde_json::to_string(&state).unwrap().len() < 1 << 20);
    assert_eq!(read(&mut reader, &Entry { kind: EntryType::UP, rrn: 3, ..row(4) }).unwrap(), "3 4");
}

#[test]
fn up_to_400_extracts_may_overlap() {
    let first = |count| {
        let extracts = vec!["1"; count];
        merge(&plan(History::default(), &extracts), &extracts).next().map(|next| next.unwrap().1.sequence)
    };
    assert_eq!(first(400), Ok(1));
    assert_fails(first(401), ErrorKind::Usage, "more than 400 extracts overlap");
}
