//! The script that reverses committed cycles at the source: the last commit first, and each from its last change back.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;

use super::changes::{BeforeImages, Side};
use super::outcomes::CycleOutcome;
use super::reverse::Reverser;
use super::{plan, read_cycles};
use crate::error::{Error, Result};
use crate::journal::{Entry, EntryType, Packed, Position};
use crate::pipeline::temporary::{no_room, temporary_file};
use crate::reader::Outcome;
use crate::schema::Maps;
use crate::source::Extract;

pub enum ScriptLine<'a> {
    /// Begins each cycle, with its `C CM` if it has one.
    Cycle(Option<&'a Entry>),
    Statement(String),
    /// What cannot be reversed, and why.
    NotReversed(String),
}

struct Cycle {
    first: Position,
    /// Its last entry so far, or the one that ended it.
    last: Entry,
    outcome: CycleOutcome,
    has_start: bool,
    /// The offset and length of each change in the temporary file: an entry, then the before-image of an update.
    changes: Vec<(u64, usize)>,
}

pub fn undo(extracts: Vec<Extract>, maps: &Maps, ids: &[u64], mut write: impl FnMut(ScriptLine<'_>)) -> Result<()> {
    let (cycles, file) = gather(extracts, ids)?;
    let (mut reverser, mut bytes) = (Reverser::new(maps), Vec::new());
    let (mut entry, mut before) = (Entry::default(), Entry::default());
    for cycle in &cycles {
        write(ScriptLine::Cycle((cycle.outcome == CycleOutcome::Committed).then_some(&cycle.last)));
        if let Some(cause) = cycle.obstacle() {
            write(ScriptLine::NotReversed(format!("cycle {}: {cause}", cycle.last.cycle)));
        }
        for &(offset, length) in cycle.changes.iter().rev().filter(|_| cycle.outcome == CycleOutcome::Committed) {
            bytes.resize(length, 0);
            file.read_exact_at(&mut bytes, offset).map_err(no_room)?;
            let mut packed = Packed(&bytes);
            packed.read(&mut entry)?;
            write(match reverser.reverse(&entry, packed.read(&mut before)?.then_some(&before)) {
                Ok(statement) => ScriptLine::Statement(statement),
                Err(cause) => ScriptLine::NotReversed(format!(
                    "entry {} ({} {}): {cause}",
                    entry.sequence, entry.kind, entry.table
                )),
            });
        }
    }
    Ok(())
}

/// The cycles in the script's order. Their changes wait in a temporary file, since a cycle can be huge.
fn gather(extracts: Vec<Extract>, ids: &[u64]) -> Result<(Vec<Cycle>, File)> {
    if ids.contains(&0) {
        return Err(Error::usage("cycle 0 stands for all work outside commitment control, and is no cycle to undo"));
    }
    let (mut cycles, mut file) = (BTreeMap::new(), temporary_file()?);
    let (mut packed, mut offset) = (Vec::new(), 0);
    let visit = |position, entry: &Entry, outcome: Outcome<'_>| {
        let cycle = cycles.entry(entry.cycle).or_insert_with(|| Cycle::new(position, entry));
        cycle.advance(position, entry, CycleOutcome::after(entry, &outcome))?;
        let Outcome::Committed(transaction) = outcome else { return Ok(()) };
        let mut before_images = BeforeImages::default();
        transaction.try_for_each(|entry| {
            let (before, side) = (before_images.pair(entry), Side::of(entry.kind));
            if side == Some(Side::Updating) || side.is_none() && entry.kind.code() == b'R' {
                return Ok(());
            }
            packed.clear();
            [entry].into_iter().chain(&before).for_each(|entry| entry.pack(&mut packed));
            cycle.changes.push((offset, packed.len()));
            offset += packed.len() as u64;
            file.write_all(&packed).map_err(no_room)
        })
    };
    read_cycles(&plan(&extracts)?, extracts, |cycle| ids.contains(&cycle), visit)?;
    if let Some(id) = ids.iter().find(|id| !cycles.contains_key(id)) {
        return Err(Error::usage(format!("no entry of these files is in cycle {id}; inspect lists each one's cycle")));
    }
    let mut cycles: Vec<_> = cycles.into_values().collect();
    let end =
        |cycle: &Cycle| (cycle.outcome != CycleOutcome::Open).then_some((cycle.first.numbering, cycle.last.sequence));
    cycles.sort_by_key(|cycle| Reverse(end(cycle)));
    Ok((cycles, file.into_inner().map_err(|error| no_room(error.into_error()))?))
}

impl Cycle {
    fn new(first: Position, entry: &Entry) -> Self {
        let has_start = entry.kind == EntryType::SC;
        Self { first, last: entry.clone(), outcome: CycleOutcome::Open, has_start, changes: Vec::new() }
    }

    fn advance(&mut self, position: Position, entry: &Entry, outcome: CycleOutcome) -> Result<()> {
        let starts_again = entry.kind == EntryType::SC && position != self.first;
        let ends_again = self.outcome != CycleOutcome::Open && outcome != CycleOutcome::Open;
        if position.numbering != self.first.numbering || starts_again || ends_again {
            let (id, first, again) = (entry.cycle, self.last.time, entry.time);
            return Err(Error::usage(format!(
                "two cycles have the id {id}, at {first} and {again}; give only the files that hold the one you mean"
            )));
        } else if self.outcome == CycleOutcome::Open {
            (self.last, self.outcome) = (entry.clone(), outcome);
        }
        Ok(())
    }

    fn obstacle(&self) -> Option<String> {
        Some(match self.outcome {
            CycleOutcome::Committed if self.has_start => return None,
            CycleOutcome::Committed => {
                format!("its start is not in these files; extract from entry {} for all changes", self.last.cycle)
            }
            CycleOutcome::RolledBack => "it was rolled back, so it changed nothing".to_owned(),
            CycleOutcome::PartlyRolledBack => {
                "it was partly rolled back; inspect --cycle shows which changes have no undo entry".to_owned()
            }
            _ => "its commit is not in these files; add the extracts that follow".to_owned(),
        })
    }
}
