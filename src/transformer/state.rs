//! What is known of a table: proven, unproven or stale. The replica stores it as JSON, so it is part of the format.

use serde::{Deserialize, Serialize};

use crate::journal::{JournalTime, Position};
use crate::reader::LastEntry;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TableState {
    /// Why rows may be missing or wrong.
    pub doubt: Option<String>,
    pub stale: Option<Stale>,
    /// A copy is being taken, so committed changes are also kept aside.
    pub marked: bool,
    /// The mark is that of a running `load` or `verify`, and ends with it.
    pub marked_by_command: bool,
    /// Where the replica stood when the mark was set.
    pub marked_at: Option<LastEntry>,
    /// The id of the last piece that was kept before the mark.
    pub kept_before_mark: i64,
    /// Why the changes that are kept may be incomplete.
    pub gap: Option<Gap>,
    /// It was loaded from a copy that ended here. Until the position gets there, repairs are expected.
    pub settling: Option<CopyEnd>,
    /// Rows have been applied or loaded under its stored map.
    pub used: bool,
    /// jrnsync created the replica's table, and so may reshape it while it is empty.
    pub created: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    pub reason: String,
    /// A copy that began after the mark holds whatever was missed.
    pub before_mark: bool,
}

/// A table whose changes are kept aside and not applied.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stale {
    pub reason: String,
    pub remedy: Remedy,
}

/// What ends a table's staleness. A `load` always does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Remedy {
    Load,
    /// A corrected map, `--accept` or a corrected table in the replica may let the kept changes apply.
    Correction {
        at_alter: bool,
    },
    /// A `load` is replacing its rows. If that fails, the table goes back to how it stood.
    Loading {
        earlier: Option<Box<Stale>>,
    },
}

/// Where a copy of a table ended, in the journal's terms.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CopyEnd {
    Position(Position),
    Time(JournalTime),
}

#[derive(Clone, Debug, PartialEq)]
pub enum StateChange {
    Used,
    Doubt(String),
    /// A doubt that also falls on the changes that are kept: entries may be missing.
    Gap(String),
    /// Every row is gone, at the source and so in the replica.
    Cleared,
    Settled,
    Stale(Stale),
    /// What was kept has been applied.
    Resumed,
}

impl Default for TableState {
    fn default() -> Self {
        Self {
            doubt: Some("no load yet".to_owned()),
            stale: None,
            marked: false,
            marked_by_command: false,
            marked_at: None,
            kept_before_mark: 0,
            gap: None,
            settling: None,
            used: false,
            created: false,
        }
    }
}

impl TableState {
    pub fn change(&mut self, change: &StateChange) {
        match change {
            StateChange::Used => self.used = true,
            // The first cause stands: later ones often follow from it.
            StateChange::Doubt(reason) => drop(self.doubt.get_or_insert_with(|| reason.clone())),
            StateChange::Gap(reason) => {
                self.doubt.get_or_insert_with(|| reason.clone());
                if self.misses_gap() {
                    self.gap = Some(Gap { reason: reason.clone(), before_mark: false });
                }
            }
            StateChange::Cleared => (self.doubt, self.settling) = (None, None),
            StateChange::Settled => self.settling = None,
            StateChange::Stale(stale) => self.stale = Some(stale.clone()),
            StateChange::Resumed => self.stale = None,
        }
        self.forget_gap();
    }

    /// Whether committed changes are kept aside.
    pub fn holds_changes(&self) -> bool {
        self.marked || self.stale.is_some()
    }

    /// Whether a gap now would be news for the changes that are kept.
    pub fn misses_gap(&self) -> bool {
        self.holds_changes() && self.gap.as_ref().is_none_or(|gap| gap.before_mark)
    }

    /// `before_copy` is false for a command that is handed a finished copy.
    pub fn start_mark(&mut self, last_held: i64, by_command: bool, before_copy: bool) {
        (self.marked, self.marked_by_command, self.kept_before_mark) = (true, by_command, last_held);
        self.gap.iter_mut().for_each(|gap| gap.before_mark = before_copy);
    }

    pub fn end_mark(&mut self) {
        (self.marked, self.marked_by_command, self.marked_at, self.kept_before_mark) = (false, false, None, 0);
        self.gap.iter_mut().for_each(|gap| gap.before_mark = false);
        self.forget_gap();
    }

    /// Whether a `load` or `verify` is at work on it, or was until it died.
    pub fn is_borrowed(&self) -> bool {
        self.marked_by_command || matches!(self.stale, Some(Stale { remedy: Remedy::Loading { .. }, .. }))
    }

    /// Its staleness, but for that which a `load` causes while it runs.
    pub fn lasting_staleness(&self) -> Option<&Stale> {
        match &self.stale {
            Some(Stale { remedy: Remedy::Loading { earlier }, .. }) => earlier.as_deref(),
            stale => stale.as_ref(),
        }
    }

    fn forget_gap(&mut self) {
        if !self.holds_changes() {
            self.gap = None;
        }
    }

    /// Why a table that is not stale is not proven either.
    pub fn unproven(&self) -> Option<String> {
        let settling =
            || self.settling.map(|end| format!("loaded from a copy that ended at {end}, which is not reached yet"));
        self.doubt.clone().or_else(settling).filter(|_| self.stale.is_none())
    }

    /// `proven`, `unproven` or `stale`, with the reason for the last two.
    pub fn verdict(&self) -> (&'static str, Option<String>) {
        match (&self.stale, self.unproven()) {
            (Some(stale), _) => ("stale", Some(stale.reason.clone())),
            (None, None) => ("proven", None),
            (None, reason) => ("unproven", reason),
        }
    }
}

impl CopyEnd {
    /// How an entry lies to the end of the copy.
    pub fn compare(self, position: Position, time: JournalTime) -> std::cmp::Ordering {
        match self {
            Self::Position(end) => position.cmp(&end),
            Self::Time(end) => time.cmp(&end),
        }
    }

    /// Whether the copy surely ended before an entry. An operator's time may lack its fraction of a second.
    pub fn precedes(self, position: Position, time: JournalTime) -> bool {
        match self {
            Self::Position(end) => end < position,
            Self::Time(end) => end.at_latest() < time,
        }
    }
}

impl std::fmt::Display for CopyEnd {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Position(end) => write!(f, "entry {}", end.sequence),
            Self::Time(end) => end.fmt(f),
        }
    }
}
