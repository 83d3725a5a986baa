//! Scenarios in a short notation, run with no file and no database.

mod clears;
mod cycles;
mod gaps;
mod history;
mod limits;
mod merge;
mod numbering;
mod points;
mod spill;
mod survey;

use std::collections::BTreeMap;
use std::sync::Arc;

use super::*;
use crate::error::{Error, ErrorKind, Result};
use crate::journal::{Entries, Entry, EntryType, JournalTime, Position};
use crate::name::ObjectName;

fn object(name: &str) -> ObjectName {
    format!("LIB/{name}").parse().unwrap()
}

fn seconds(seconds: f64) -> JournalTime {
    JournalTime((seconds * 1e6).round() as i64)
}

fn at(numbering: i32, sequence: u64) -> Position {
    Position { numbering, sequence }
}

/// Entries such as `7 RPT cycle=5 table=B; 8 CCM cycle=5`. A bare number is an `R PT` of table A.
///
/// An entry's time is its number in seconds, until `@` sets the clock. `in=` names the receiver from there on.
fn entries(script: &str) -> Vec<Entry> {
    let (mut clock, mut receiver) = (0.0, ObjectName::default());
    let digits = |text: String| text.bytes().map(|digit| digit | 0xF0).collect();
    let parse = |line: &str| {
        let mut words = line.split_whitespace();
        let sequence: u64 = words.next().unwrap().parse().unwrap();
        let mut entry = Entry { sequence, kind: EntryType::PT, table: object("A"), ..Entry::default() };
        for word in words {
            match word.split_once(['=', '@']) {
                None => entry.kind = EntryType(word.as_bytes().try_into().unwrap()),
                Some(("", time)) => clock = time.parse::<f64>().unwrap() - sequence as f64,
                Some(("in", name)) => receiver = object(name),
                Some(("names", name)) => entry.related = object(name),
                Some(("table", name)) => entry.table = object(name),
                Some(("member", name)) => entry.member = name.parse().unwrap(),
                Some(("cycle", id)) => entry.cycle = id.parse().unwrap(),
                Some(("rrn", rrn)) => entry.rrn = rrn.parse().unwrap(),
                Some(("job", number)) => entry.job.number = number.parse().unwrap(),
                Some(("flag", flag)) => entry.flag = flag.as_bytes()[0],
                Some(("ignore", ignore)) => entry.ignore_on_apply = ignore.parse().ok(),
                Some(("bytes", length)) => entry.data = vec![sequence as u8; length.parse().unwrap()],
                Some(("savepoint", savepoint)) => entry.data = digits(format!("{savepoint:0>20}")),
                Some(("subtype", subtype)) => entry.data = digits(format!("{subtype:0>109}")),
                Some(_) => panic!("{word} is not part of the notation"),
            }
        }
        Entry { time: seconds(clock + sequence as f64), receiver, ..entry }
    };
    script.split(';').filter(|line| !line.trim().is_empty()).map(parse).collect()
}

struct Stream<I>(I);

impl<I: Iterator<Item = Entry> + Send> Entries for Stream<I> {
    fn read(&mut self, entry: &mut Entry) -> Result<bool> {
        Ok(self.0.next().map(|next| *entry = next).is_some())
    }
}

fn stream(script: &str) -> Box<dyn Entries> {
    Box::new(Stream(entries(script).into_iter()))
}

/// The extracts are named `file0`, `file1` and so on. Every table has a map, but for `UNMAPPED`.
fn plan(history: History, extracts: &[&str]) -> Plan {
    let survey = |(index, script): (usize, &&str)| Survey::of(&format!("file{index}"), stream(script)).unwrap();
    let surveys: Vec<_> = extracts.iter().enumerate().map(survey).map(Arc::new).collect();
    Plan::new(history, &surveys, |&table| table != object("UNMAPPED"))
}

fn merge(plan: &Plan, extracts: &[&str]) -> Merge {
    let extracts: Vec<_> = extracts.iter().map(ToString::to_string).collect();
    Merge::new(plan, move |index| Ok(stream(&extracts[index])))
}

/// The history after a run for each of these extracts.
fn after(runs: &[&str]) -> History {
    runs.iter().fold(History::default(), |history, &extract| {
        let plan = plan(history, &[extract]);
        let (mut merge, mut last_entry) = (merge(&plan, &[extract]), plan.history().last_entry);
        while let Some((part, entry)) = merge.next().unwrap() {
            if plan.is_new(part.at(entry.sequence)) {
                last_entry.get_or_insert_default().advance(part.at(entry.sequence), entry);
            }
        }
        plan.history_at(last_entry)
    })
}

const AMPLE: usize = 1 << 30;

/// What a replica stores of the reader.
#[derive(Default)]
struct Stored {
    cycles: BTreeMap<u64, (OpenCycle, Vec<Vec<u8>>)>,
    reader_state: ReaderState,
}

impl Stored {
    fn save(&mut self, reader: &mut Reader) {
        let store = |update| {
            match update {
                CycleUpdate::Ended(id) => assert!(self.cycles.remove(&id).is_some()),
                CycleUpdate::Opened(cycle) => assert!(self.cycles.insert(cycle.id, (cycle, Vec::new())).is_none()),
                CycleUpdate::Entries { cycle, chunk, packed } => {
                    let chunks = &mut self.cycles.get_mut(&cycle).unwrap().1;
                    assert_eq!(chunk, chunks.len());
                    chunks.push(packed);
                }
            }
            Ok::<_, Error>(())
        };
        self.reader_state = serde_json::from_value(serde_json::json!(reader.checkpoint(store).unwrap())).unwrap();
    }

    fn resume(&self, budget: usize) -> Reader {
        let open = self.cycles.values().map(|(cycle, _)| cycle.clone()).collect();
        let mut reader =
            Reader::resume(self.reader_state.clone(), open, Spill::new(std::env::temp_dir(), budget)).unwrap();
        for (&id, (_, chunks)) in &self.cycles {
            chunks.iter().for_each(|chunk| reader.restore(id, chunk.clone()).unwrap());
        }
        reader
    }
}

/// A transaction is the numbers of its entries.
fn describe(outcome: Outcome) -> Option<String> {
    match outcome {
        Outcome::Nothing => None,
        Outcome::RolledBack => Some("rolled back".to_owned()),
        Outcome::Lost(cycle) => Some(format!("lost {}", cycle.id)),
        Outcome::Committed(transaction) => {
            let mut numbers = Vec::new();
            let note = |entry: &Entry| {
                numbers.push(entry.sequence.to_string());
                Ok::<_, Error>(())
            };
            transaction.try_for_each(note).unwrap();
            Some(numbers.join(" "))
        }
    }
}

fn read(reader: &mut Reader, entry: &Entry) -> Option<String> {
    describe(reader.read(at(0, entry.sequence), entry).unwrap())
}

fn reader_after(script: &str) -> Reader {
    let mut reader = Stored::default().resume(AMPLE);
    entries(script).iter().for_each(|entry| drop(read(&mut reader, entry)));
    reader
}

/// What the entries bring about. It must be the same in one run, with a checkpoint after each entry, and with a
/// restart after each, whether the cycles are in memory or spilled.
#[track_caller]
fn outcomes(script: &str) -> Vec<String> {
    let run = |saves: bool, restarts: bool, budget: usize| {
        let (mut stored, mut outcomes) = (Stored::default(), Vec::new());
        let mut reader = stored.resume(budget);
        for entry in entries(script) {
            outcomes.extend(read(&mut reader, &entry));
            if saves {
                stored.save(&mut reader);
            }
            if restarts {
                reader = stored.resume(budget);
            }
        }
        outcomes
    };
    let plain = run(false, false, AMPLE);
    for (saves, restarts, budget) in [(false, false, 0), (true, false, AMPLE), (true, true, AMPLE), (true, true, 0)] {
        assert_eq!(run(saves, restarts, budget), plain, "saves: {saves}, restarts: {restarts}, budget: {budget}");
    }
    plain
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, kind: ErrorKind, words: &str) {
    let Err(error) = result else { panic!("it passed, and should say: {words}") };
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?} should say: {words}");
}
