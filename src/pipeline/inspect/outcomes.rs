//! How each commit cycle ended, so that a later pass can tell it beside the cycle's entries.
//!
//! Only the exceptions are stored, so memory grows with rollbacks and open cycles, and not with commits.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{plan, read_cycles};
use crate::error::Result;
use crate::journal::{Entry, EntryType, Position};
use crate::reader::Outcome;
use crate::source::Extract;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CycleOutcome {
    Committed,
    RolledBack,
    /// The rollback gave up, so whatever has no undo entry stayed.
    PartlyRolledBack,
    /// The cycle went on, but a rollback to a savepoint undid this entry.
    Undone,
    Open,
    /// The reader refused the entries before it came to the cycle's end.
    Unknown,
}

impl CycleOutcome {
    /// What is known of an entry's cycle once the reader has taken the entry.
    pub(super) fn after(entry: &Entry, outcome: &Outcome<'_>) -> Self {
        match (outcome, entry.kind) {
            (Outcome::RolledBack, _) => Self::RolledBack,
            (_, EntryType::RB) => Self::PartlyRolledBack,
            (_, EntryType::CM) => Self::Committed,
            _ => Self::Open,
        }
    }
}

/// Cycles are keyed by the position of their `C SC`, since ids repeat when the numbers restart.
#[derive(Default)]
pub struct Outcomes {
    pub committed: u64,
    uncommitted: BTreeMap<Position, CycleOutcome>,
    /// The numbers from each `C SB` to its `C SU`, ascending and without overlap.
    undone: BTreeMap<Position, Vec<Range<u64>>>,
    /// The numbering that holds from each extract's index and entry count on.
    numberings: BTreeMap<(usize, u64), i32>,
    last_read: Option<Position>,
    refused: bool,
}

impl Outcomes {
    /// A listing is most needed for the files that the reader refuses, so a refusal is only a warning.
    pub(super) fn of(extracts: Vec<Extract>) -> Self {
        let mut outcomes = Self::default();
        if let Err(error) = outcomes.read(extracts) {
            tracing::warn!("not every cycle's outcome is known: {error}");
            outcomes.refused = true;
        }
        outcomes
    }

    fn read(&mut self, extracts: Vec<Extract>) -> Result<()> {
        let plan = plan(&extracts)?;
        self.numberings = plan.parts().iter().map(|p| ((p.extract, p.segment().offset), p.numbering)).collect();
        let visit = |position, entry: &Entry, outcome: Outcome<'_>| {
            let cycle = Position { sequence: entry.cycle, ..position };
            match CycleOutcome::after(entry, &outcome) {
                _ if !is_in_cycle(entry) => {}
                CycleOutcome::Committed => {
                    self.uncommitted.remove(&cycle);
                    self.committed += 1;
                }
                CycleOutcome::Open => drop(self.uncommitted.entry(cycle).or_insert(CycleOutcome::Open)),
                rollback => drop(self.uncommitted.insert(cycle, rollback)),
            }
            // Taken from the entry, since the reader tells nothing of a savepoint that was set before these files.
            if let Some(savepoint) = entry.savepoint().filter(|_| entry.kind == EntryType::SU) {
                let undone = self.undone.entry(cycle).or_default();
                undone.truncate(undone.partition_point(|inner| inner.start < savepoint));
                undone.push(savepoint..entry.sequence);
            }
            self.last_read = Some(position);
            if let Outcome::Committed(transaction) = outcome { transaction.try_for_each(|_| Ok(())) } else { Ok(()) }
        };
        read_cycles(&plan, extracts, |cycle| cycle != 0, visit)
    }

    pub fn rolled_back(&self) -> usize {
        self.uncommitted.values().filter(|&&outcome| outcome != CycleOutcome::Open).count()
    }

    /// The ids of the cycles that have no end in the files, oldest first.
    pub fn open(&self) -> Vec<u64> {
        let open = self.uncommitted.iter().filter(|&(_, &outcome)| outcome == CycleOutcome::Open);
        open.map(|(cycle, _)| cycle.sequence).collect()
    }

    /// For the entry that has `offset` others before it in its extract. `None` outside commitment control.
    pub(super) fn get(&self, extract: usize, offset: u64, entry: &Entry) -> Option<CycleOutcome> {
        let numbering = self.numberings.range(..=(extract, offset)).next_back().map_or(0, |(_, &numbering)| numbering);
        let [cycle, position] = [entry.cycle, entry.sequence].map(|sequence| Position { numbering, sequence });
        let undone = self.undone.get(&cycle).map_or(&[][..], Vec::as_slice);
        let next = undone.get(undone.partition_point(|range| range.end <= entry.sequence));
        is_in_cycle(entry).then(|| match self.uncommitted.get(&cycle) {
            Some(&rollback) if rollback != CycleOutcome::Open => rollback,
            _ if next.is_some_and(|range| range.start < entry.sequence) => CycleOutcome::Undone,
            Some(_) if !self.refused => CycleOutcome::Open,
            None if Some(position) <= self.last_read => CycleOutcome::Committed,
            _ => CycleOutcome::Unknown,
        })
    }
}

/// Other `C` entries, such as `C LW`, can name a cycle after its end. A data area waits for no commit.
fn is_in_cycle(entry: &Entry) -> bool {
    use EntryType as T;
    let controls_cycle = matches!(entry.kind, T::SC | T::SB | T::SQ | T::SU | T::CM | T::RB);
    entry.cycle != 0 && (controls_cycle || !matches!(entry.kind.code(), b'C' | b'E'))
}
