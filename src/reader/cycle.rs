//! One open commit cycle: its entries, and which of them a rollback to a savepoint has undone.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::spill::Log;
use crate::journal::{Entry, EntryType, JournalTime, Position};
use crate::name::ObjectName;

/// What operators are told of a cycle that waits for its commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenCycle {
    pub id: u64,
    /// Its first entry that was seen.
    pub position: Position,
    pub time: JournalTime,
    pub receiver: Option<ObjectName>,
    pub job: String,
}

/// The log holds the savepoint entries too, so a stored cycle is rebuilt by passing its log to [`Self::record`] again.
pub(super) struct Cycle {
    pub start: Start,
    pub log: Log,
    /// How many of the log's chunks the replica has stored; `None` if it has not stored the cycle at all.
    pub stored_chunks: Option<usize>,
    entries: u64,
    /// The sequence number of each `C SB` that is not yet released, and its index in the log.
    savepoints: BTreeMap<u64, u64>,
    /// The indexes that rollbacks to savepoints have undone, ascending and without overlap.
    undone: Vec<Range<u64>>,
    swaps: Vec<MemberSwap>,
    /// The data areas that have had an entry with its id.
    pub data_areas: BTreeSet<ObjectName>,
}

/// Most cycles end before any checkpoint, so the job is formatted as text only for those that are stored.
pub(super) enum Start {
    Seen { position: Position, time: JournalTime, receiver: Option<ObjectName>, job: crate::journal::Job },
    Stored(OpenCycle),
}

/// A fast clear or an ALTER. Either swaps the table's member, and swaps it back when it is undone.
struct MemberSwap {
    table: ObjectName,
    is_clear: bool,
    index: u64,
    undone_at: Option<u64>,
}

impl Cycle {
    pub fn new(start: Start) -> Self {
        Self {
            stored_chunks: matches!(start, Start::Stored(_)).then_some(0),
            start,
            log: Log::default(),
            entries: 0,
            savepoints: BTreeMap::new(),
            undone: Vec::new(),
            swaps: Vec::new(),
            data_areas: BTreeSet::new(),
        }
    }

    pub fn first_seen(&self) -> Position {
        let (Start::Seen { position, .. } | Start::Stored(OpenCycle { position, .. })) = self.start;
        position
    }

    pub fn describe(&self, id: u64) -> OpenCycle {
        match self.start {
            Start::Seen { position, time, receiver, job } => {
                OpenCycle { id, position, time, receiver, job: job.to_string() }
            }
            Start::Stored(ref stored) => stored.clone(),
        }
    }

    /// Records what the log's next entry does to savepoints and clears. Returns the tables whose clear or ALTER it
    /// undoes.
    pub fn record(&mut self, entry: &Entry) -> Vec<ObjectName> {
        let index = self.entries;
        self.entries += 1;
        match entry.kind {
            EntryType::SB => drop(self.savepoints.insert(entry.sequence, index)),
            EntryType::SQ => drop(entry.savepoint().and_then(|released| self.savepoints.remove(&released))),
            // If the SB was never seen, nothing is dropped: the undo entries then apply like any other change.
            EntryType::SU => {
                if let Some(&from) = entry.savepoint().and_then(|savepoint| self.savepoints.get(&savepoint)) {
                    return self.undo(from..index);
                }
            }
            kind if kind.concerns_data_area() => drop(self.data_areas.insert(entry.table)),
            _ if entry.is_fast_clear() || entry.is_alter() => {
                let is_clear = entry.is_fast_clear();
                self.swaps.push(MemberSwap { table: entry.table, is_clear, index, undone_at: None });
            }
            _ => {}
        }
        Vec::new()
    }

    fn undo(&mut self, indexes: Range<u64>) -> Vec<ObjectName> {
        while self.savepoints.last_key_value().is_some_and(|(_, &index)| index > indexes.start) {
            self.savepoints.pop_last();
        }
        self.undone.truncate(self.undone.partition_point(|inner| inner.start < indexes.start));
        let mut tables = Vec::new();
        for swap in self.swaps.iter_mut().rev().take_while(|swap| indexes.contains(&swap.index)) {
            if swap.undone_at.is_none() {
                swap.undone_at = Some(indexes.end);
                tables.push(swap.table);
            }
        }
        self.undone.push(indexes);
        tables
    }

    /// The tables of which it holds an uncommitted clear.
    pub fn cleared(&self) -> impl Iterator<Item = ObjectName> {
        self.in_force().filter(|swap| swap.is_clear).map(|clear| clear.table)
    }

    /// The tables of which it holds an uncommitted ALTER.
    pub fn altered(&self) -> impl Iterator<Item = ObjectName> {
        self.in_force().filter(|swap| !swap.is_clear).map(|alter| alter.table)
    }

    fn in_force(&self) -> impl Iterator<Item = &MemberSwap> {
        self.swaps.iter().filter(|swap| swap.undone_at.is_none())
    }

    /// Whether the entry at this index in the log is still in force, and not undone.
    pub fn is_in_force(&self, index: u64, entry: &Entry) -> bool {
        if entry.kind.concerns_data_area() {
            // It was given out when it was read.
            return false;
        }
        if entry.cycle == 0 {
            // No savepoint undoes a write outside commitment control, except by undoing the clear that it followed.
            let undone_with = |clear: &MemberSwap| {
                clear.table == entry.table && clear.undone_at.is_some_and(|end| (clear.index..end).contains(&index))
            };
            return !self.swaps.iter().filter(|swap| swap.is_clear).any(undone_with);
        }
        let next = self.undone.partition_point(|undone| undone.end <= index);
        !self.undone.get(next).is_some_and(|undone| undone.contains(&index))
    }
}
