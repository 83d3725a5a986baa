use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::JournalTime;

/// A place in a journal. Sequence numbers can restart at 1, so each run of them is a numbering of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    /// Counts restarts since the subscription's first extract; negative before it.
    pub numbering: i32,
    pub sequence: u64,
}

impl Position {
    pub const FIRST: Self = Self { numbering: i32::MIN, sequence: 0 };

    /// The lowest position after this one.
    pub fn next(self) -> Self {
        match self.sequence.checked_add(1) {
            Some(sequence) => Self { sequence, ..self },
            None => Self { numbering: self.numbering.saturating_add(1), sequence: 0 },
        }
    }
}

/// A place in a journal as an operator names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Point {
    Sequence(u64),
    Time(JournalTime),
}

impl FromStr for Point {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.trim()
            .parse()
            .map(Self::Sequence)
            .or_else(|_| text.parse().map(Self::Time))
            .map_err(|_| format!("{text:?} is neither a sequence number nor a time like 2026-03-14 07:00:51"))
    }
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sequence(sequence) => sequence.fmt(f),
            Self::Time(time) => time.fmt(f),
        }
    }
}
