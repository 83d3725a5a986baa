//! The changes of chosen cycles, gathered from the extracts. They wait in a temporary file, since a cycle can be huge.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;

use hashbrown::HashMap;

use crate::cli::inspect::each_entry;
use crate::cli::inspect::outcomes::Outcome;
use crate::cli::inspect::values::{Side, row_id};
use crate::error::{Error, Result};
use crate::journal::{Entry, EntryType, JournalTime, Packed};
use crate::source::Extract;

/// Where an entry lies in the temporary file.
#[derive(Clone, Copy)]
pub struct Stored {
    offset: u64,
    length: usize,
}

/// One change: an entry, and for an update its first half.
#[derive(Clone, Copy)]
pub struct Step {
    pub entry: Stored,
    pub first_half: Option<Stored>,
}

pub struct Cycle {
    pub id: u64,
    /// Whether its `C SC` is in the files.
    pub started: bool,
    /// The entry that ended it, and how many cycles had ended before.
    pub end: Option<(Entry, usize)>,
    /// By sequence number, so that overlapping extracts count once.
    entries: BTreeMap<u64, Stored>,
}

pub struct Cycles {
    /// The last to end comes first.
    pub cycles: Vec<Cycle>,
    file: File,
}

impl Cycles {
    pub fn gather(extracts: &[Extract], ids: &[u64]) -> Result<Self> {
        let mut cycles = BTreeMap::new();
        let mut file = BufWriter::new(tempfile::tempfile().map_err(no_room)?);
        let (mut packed, mut offset, mut ended) = (Vec::new(), 0, 0);
        each_entry(extracts, |_, entry| {
            if !ids.contains(&entry.cycle) {
                return Ok(());
            }
            let id = entry.cycle;
            let cycle = cycles.entry(id).or_insert(Cycle { id, started: false, end: None, entries: BTreeMap::new() });
            cycle.started |= entry.kind == EntryType::SC;
            if let Some((end, _)) = &cycle.end {
                refuse_second_use(end, entry)?;
            } else if Outcome::ending(entry).is_some() {
                (cycle.end, ended) = (Some((entry.clone(), ended)), ended + 1);
            }
            packed.clear();
            entry.pack(&mut packed);
            cycle.entries.insert(entry.sequence, Stored { offset, length: packed.len() });
            offset += packed.len() as u64;
            file.write_all(&packed).map_err(no_room)
        })?;
        if let Some(id) = ids.iter().find(|id| !cycles.contains_key(id)) {
            return Err(Error::usage(format!(
                "no entry of these files is in cycle {id}; inspect lists each one's cycle"
            )));
        }
        let mut cycles: Vec<_> = cycles.into_values().collect();
        cycles.sort_by_key(|cycle| std::cmp::Reverse(cycle.end.as_ref().map(|(_, order)| *order)));
        Ok(Self { cycles, file: file.into_inner().map_err(|error| no_room(error.into_error()))? })
    }

    pub fn entry(&self, stored: Stored) -> Result<Entry> {
        let (mut bytes, mut entry) = (vec![0; stored.length], Entry::default());
        self.file.read_exact_at(&mut bytes, stored.offset).map_err(no_room)?;
        Packed(&bytes).read(&mut entry)?;
        Ok(entry)
    }

    /// The cycle's changes in journal order, without those that a rollback to a savepoint undid.
    pub fn steps(&self, cycle: &Cycle) -> Result<Vec<Step>> {
        let (mut steps, mut waiting) = (Vec::<(u64, Step)>::new(), HashMap::new());
        for (&sequence, &stored) in &cycle.entries {
            let entry = self.entry(stored)?;
            match (entry.kind, Side::of(entry.kind)) {
                (EntryType::SU, _) => {
                    // Without its savepoint, the changes and their undo entries are reversed alike, and cancel out.
                    if let Some(savepoint) = entry.savepoint() {
                        steps.truncate(steps.partition_point(|(sequence, _)| *sequence < savepoint));
                    }
                }
                (_, Some(Side::Updating)) => drop(waiting.insert(row_id(&entry), stored)),
                (kind, side) if side.is_some() || matches!(kind.code(), b'F' | b'D') => {
                    let first_half = waiting.remove(&row_id(&entry)).filter(|_| side == Some(Side::Updated));
                    steps.push((sequence, Step { entry: stored, first_half }));
                }
                _ => {}
            }
        }
        Ok(steps.into_iter().map(|(_, step)| step).collect())
    }
}

/// After a restart of the numbering, an id can come again. An overlap of extracts repeats only what was seen.
fn refuse_second_use(end: &Entry, entry: &Entry) -> Result<()> {
    let second = |time: JournalTime| time.0.div_euclid(1_000_000);
    let other_end = (end.sequence, second(end.time)) != (entry.sequence, second(entry.time));
    let later_start = entry.kind == EntryType::SC && second(entry.time) > second(end.time);
    if Outcome::ending(entry).is_some() && other_end || later_start {
        let (id, first, again) = (entry.cycle, end.time, entry.time);
        return Err(Error::usage(format!(
            "two cycles have the id {id}, at {first} and {again}; give only the files that hold the one you mean"
        )));
    }
    Ok(())
}

fn no_room(error: io::Error) -> Error {
    Error::usage(format!("cannot use a temporary file: {error}; set TMPDIR to a folder with room"))
}
