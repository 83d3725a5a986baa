//! Where a copy of a table lies in the journal. A table that is in use changes while it is read, so a copy belongs to no
//! one position: it has a start and an end, and only the changes since its start bring it up to date.

use std::cmp::Ordering;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::Doubt;
use crate::journal::{JournalTime, Position};
use crate::reader::LastEntry;

/// The point from which a table's committed changes are held for a copy.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub by: MarkedBy,
    /// The replica's position, which the source had passed before the mark was set.
    pub at: Option<LastEntry>,
    /// If there was no position yet, the entry with which the subscription then began.
    pub first_entry: Option<Position>,
    /// The id of the oldest cycle that was open there.
    pub oldest_cycle: Option<u64>,
    /// The id of the last chunk of changes that was held before the mark, since the table was stale.
    pub held_before: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MarkedBy {
    /// `jrnsync mark`. The other two last only as long as the `load` or `verify` that set them.
    Operator,
    /// A command that is about to copy the table from a live host.
    LiveCopy,
    /// A command that was handed a finished copy of an unmarked table.
    FileCopy,
}

/// When a copy began, which decides whether the changes made since are all at hand.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CopyStart {
    AfterMark,
    /// A stale table's changes are held anyway.
    WhileStale,
    /// All changes are still to come.
    BeforeFirstExtract,
    /// There must have been no changes.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CopyEnd {
    Position(Position),
    Time(JournalTime),
}

/// What the held changes tell about a copy.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CopyFacts {
    pub end: Option<CopyEnd>,
    /// The last operation on the whole file that cannot be replayed, and that the copy therefore has to follow.
    pub barrier: Option<Position>,
    /// The copy may be older than a barrier.
    pub too_early: Option<Doubt>,
    /// The copy ended before changes were held, so it may lack some that were applied.
    pub outdated: Option<Doubt>,
    /// The last change of key whose replay may cost a row unseen.
    pub key_change: Option<u64>,
    /// They end the table's journaling, and nothing after that shows it to have started again.
    pub end_journaling: bool,
}

impl CopyEnd {
    /// How an entry lies to the end of the copy.
    pub fn compare(self, position: Position, time: JournalTime) -> Ordering {
        match self {
            Self::Position(end) => position.cmp(&end),
            Self::Time(end) => time.cmp(&end),
        }
    }

    pub fn is_reached(self, last_entry: Option<LastEntry>) -> bool {
        last_entry.is_some_and(|last| self.compare(last.position, last.time).is_ge())
    }

    /// The doubt of a copy that does not reach up to a subscription's first entry. A time cannot tell: the source may
    /// have been idle.
    pub fn falls_short_of(self, first: Position) -> Option<Doubt> {
        let Self::Position(end) = self else { return None };
        (end.next() < first).then_some(Doubt::LateFirstExtract { copy_end: end.sequence, first: first.sequence })
    }

    /// Whether the copy surely ended before an entry. An operator's time may lack its fraction of a second.
    pub fn precedes(self, position: Position, time: JournalTime) -> bool {
        match self {
            Self::Position(end) => end < position,
            Self::Time(end) => end.at_latest() < time,
        }
    }
}

impl fmt::Display for CopyEnd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Position(end) => write!(f, "entry {}", end.sequence),
            Self::Time(end) => end.fmt(f),
        }
    }
}
