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
    /// Entries were lost since the catalog was read, so even the map may be wrong.
    may_be_missed: bool,
    /// The commit of the last ALTER, and the number of its entry.
    alter: Option<(Position, u64)>,
    /// That ALTER was not alone in its transaction, or the loaded copy ended after it.
    alter_needs_load: bool,
    /// When the file whose rows the replica has was deleted, or lost its name.
    removed_at: Option<JournalTime>,
    /// No file has taken the name since.
    is_gone: bool,
    /// An entry has shown it to be a physical file.
    is_physical: bool,
}

/// Positions are those of commits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DdlEvent {
    /// The definition may have changed in any way, also in entries that are missing.
    Changed(Position),
    Altered(Position, u64),
    /// A physical file has come to have the name.
    Created(Position),
    Removed(Position, JournalTime),
    /// Rows changed while it had no map.
    Written,
    Described,
    /// Its map no longer comes from where it did.
    Undescribed,
    /// Its library is no longer followed.
    Ended,
}

impl Ddl {
    pub(super) fn apply(&mut self, event: DdlEvent) {
        match event {
            DdlEvent::Written => (self.is_physical, self.is_gone) = (true, false),
            DdlEvent::Described => (self.is_described, self.may_be_missed) = (true, false),
            DdlEvent::Undescribed => self.is_described = false,
            DdlEvent::Ended => *self = Self::default(),
            DdlEvent::Changed(at) => (self.last, self.is_described) = (self.last.max(Some(at)), false),
            DdlEvent::Altered(at, entry) => {
                self.apply(DdlEvent::Changed(at));
                self.alter_needs_load |= self.alter.replace((at, entry)).is_some_and(|(commit, _)| commit == at);
            }
            DdlEvent::Created(at) => {
                [DdlEvent::Changed(at), DdlEvent::Written].into_iter().for_each(|one| self.apply(one))
            }
            DdlEvent::Removed(at, time) => {
                self.apply(DdlEvent::Changed(at));
                (self.removed_at, self.is_gone) = (self.removed_at.or(Some(time)), true);
            }
        }
    }

    pub(super) fn meet_copy(&mut self) {
        self.alter_needs_load |= !self.is_default();
    }

    pub(super) fn pass_gap(&mut self) {
        self.may_be_missed = !self.is_default();
    }

    pub(super) fn reload(&mut self) {
        (self.alter, self.alter_needs_load) = (None, false);
        self.removed_at = self.removed_at.filter(|_| self.is_gone);
    }

    pub(super) fn is_default(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn may_be_missed(&self) -> bool {
        self.may_be_missed
    }

    pub(super) fn alter(&self) -> Option<u64> {
        self.alter.filter(|_| !self.alter_needs_load).map(|(_, entry)| entry)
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

    pub fn is_gone(&self) -> bool {
        self.is_gone
    }

    pub fn is_physical(&self) -> bool {
        self.is_physical
    }
}
