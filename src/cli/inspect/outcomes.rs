//! How each commit cycle ended: learnt in one pass, and told in the next.
//!
//! Only the exceptions are kept, so memory grows with rollbacks and open cycles, and not with commits.

use hashbrown::HashMap;

use crate::journal::{Entry, EntryType};

/// In an extract without C entries no cycle ever ends. Cycles beyond this many open ones are not followed.
const MAX_OPEN: usize = 200_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Committed,
    RolledBack,
    /// The rollback gave up, so whatever has no undo entry stayed.
    PartlyRolledBack,
    /// The cycle went on, but a rollback to a savepoint undid this entry.
    Undone,
    Open,
    Unknown,
}

impl Outcome {
    /// The outcome that an entry gives its cycle.
    pub fn ending(entry: &Entry) -> Option<Self> {
        match (entry.kind, entry.flag) {
            (EntryType::CM, _) => Some(Self::Committed),
            (EntryType::RB, b'1' | b'3') => Some(Self::PartlyRolledBack),
            (EntryType::RB, _) => Some(Self::RolledBack),
            _ => None,
        }
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::Committed => "committed",
            Self::RolledBack => "rolled back",
            Self::PartlyRolledBack => "partly rolled back",
            Self::Undone => "undone to a savepoint",
            Self::Open => "open",
            Self::Unknown => "unknown",
        }
    }
}

/// Numbers cycles as they appear, since their ids repeat when the journal's numbering restarts.
#[derive(Default)]
struct Numbering {
    open: HashMap<u64, u64>,
    count: u64,
}

impl Numbering {
    fn number(&mut self, entry: &Entry) -> Option<u64> {
        let number = match self.open.get(&entry.cycle) {
            Some(&number) => number,
            // Entries such as C LW name a cycle after its end.
            None if self.open.len() >= MAX_OPEN || !can_start(entry) => return None,
            None => {
                self.count += 1;
                self.open.insert(entry.cycle, self.count);
                self.count
            }
        };
        if Outcome::ending(entry).is_some() {
            self.open.remove(&entry.cycle);
        }
        Some(number)
    }
}

fn can_start(entry: &Entry) -> bool {
    use EntryType as Type;
    let in_cycle = matches!(entry.kind, Type::SC | Type::SB | Type::SQ | Type::SU | Type::CM | Type::RB);
    entry.cycle != 0 && (in_cycle || entry.kind.code() != b'C')
}

#[derive(Default)]
pub struct Outcomes {
    numbering: Numbering,
    pub committed: u64,
    rollbacks: HashMap<u64, Outcome>,
    /// For a cycle, the sequence numbers of each `C SB` and its `C SU`: apart from each other, and ascending.
    undone: HashMap<u64, Vec<(u64, u64)>>,
}

impl Outcomes {
    pub fn learn(&mut self, entry: &Entry) {
        let Some(number) = self.numbering.number(entry) else { return };
        match Outcome::ending(entry) {
            Some(Outcome::Committed) => self.committed += 1,
            Some(rollback) => drop(self.rollbacks.insert(number, rollback)),
            None => {}
        }
        if let Some(savepoint) = entry.savepoint().filter(|_| entry.kind == EntryType::SU) {
            let ranges = self.undone.entry(number).or_default();
            if ranges.last().is_none_or(|&(_, end)| end < entry.sequence) {
                ranges.truncate(ranges.partition_point(|&(start, _)| start < savepoint));
                ranges.push((savepoint, entry.sequence));
            }
        }
    }

    pub fn rolled_back(&self) -> usize {
        self.rollbacks.len()
    }

    /// The ids of the cycles that have no end in the files, oldest first.
    pub fn open(&self) -> Vec<u64> {
        let mut open: Vec<_> = self.numbering.open.iter().map(|(&id, &number)| (number, id)).collect();
        open.sort_unstable();
        open.into_iter().map(|(_, id)| id).collect()
    }

    /// For a second pass over the same entries.
    pub fn reread(&self) -> Reread<'_> {
        Reread { outcomes: self, numbering: Numbering::default() }
    }
}

pub struct Reread<'a> {
    outcomes: &'a Outcomes,
    numbering: Numbering,
}

impl Reread<'_> {
    /// `None` outside commitment control.
    pub fn outcome(&mut self, entry: &Entry) -> Option<Outcome> {
        let Some(number) = self.numbering.number(entry) else { return can_start(entry).then_some(Outcome::Unknown) };
        let Outcomes { numbering, rollbacks, undone, .. } = self.outcomes;
        let ranges = undone.get(&number).map_or(&[][..], Vec::as_slice);
        let next = ranges.get(ranges.partition_point(|&(_, end)| end <= entry.sequence));
        Some(match rollbacks.get(&number) {
            Some(&rollback) => rollback,
            None if next.is_some_and(|&(start, _)| start < entry.sequence) => Outcome::Undone,
            None if numbering.open.get(&entry.cycle) == Some(&number) => Outcome::Open,
            None => Outcome::Committed,
        })
    }
}
