//! What the journal has said of a table's definition, and whether the catalog has been read since.
//!
//! The catalog shows only the present, and no entry holds a layout. So a reading describes a table at the position only
//! if it began after the table's last DDL, and the position has passed its end.

use serde::{Deserialize, Serialize};

use crate::journal::{JournalTime, Position};

/// Only a subscription that follows a library records this.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ddl {
    last: Option<Position>,
    is_described: bool,
    /// The commit of the last ALTER, and the number of its first entry.
    alter: Option<(Position, u64)>,
    /// The loaded copy ended after an ALTER that its map did not know of.
    alter_met_copy: bool,
    /// When the file whose rows the replica has was deleted, or lost its name.
    removed_at: Option<JournalTime>,
    is_written: bool,
}

/// Positions are those of commits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DdlEvent {
    /// The definition may have changed in any way, also in entries that are missing.
    Changed(Position),
    Altered(Position, u64),
    Removed(Position, JournalTime),
    /// Rows changed while it had no map.
    Written,
    Described,
    /// Its map no longer comes from where it did.
    Undescribed,
}

impl Ddl {
    pub(super) fn apply(&mut self, event: DdlEvent) {
        match event {
            DdlEvent::Written => self.is_written = true,
            DdlEvent::Described => self.is_described = true,
            DdlEvent::Undescribed => self.is_described = false,
            DdlEvent::Changed(at) => (self.last, self.is_described) = (self.last.max(Some(at)), false),
            DdlEvent::Altered(at, entry) => {
                self.apply(DdlEvent::Changed(at));
                self.alter = self.alter.filter(|&(commit, _)| commit == at).or(Some((at, entry)));
            }
            DdlEvent::Removed(at, time) => {
                self.apply(DdlEvent::Changed(at));
                self.removed_at.get_or_insert(time);
            }
        }
    }

    pub(super) fn meet_copy(&mut self) {
        self.alter_met_copy = true;
    }

    pub(super) fn reload(&mut self) {
        (self.alter, self.alter_met_copy, self.removed_at) = (None, false, None);
    }

    pub(super) fn is_default(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn alter(&self) -> Option<u64> {
        self.alter.filter(|_| !self.alter_met_copy).map(|(_, entry)| entry)
    }

    /// Whether something that began once the source had passed `start` came after all DDL.
    pub fn precedes(&self, start: Option<Position>) -> bool {
        self.last <= start
    }

    pub fn is_described(&self) -> bool {
        self.is_described
    }

    pub fn removed_at(&self) -> Option<JournalTime> {
        self.removed_at
    }

    pub fn is_written(&self) -> bool {
        self.is_written
    }
}
