//! The work that is known and not applied, which a promotion would lose.
//!
//! It can only be raised. Nothing ends it but the position, by getting there or far past its time.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Doubt;
use crate::journal::{JournalTime, Position};
use crate::name::ObjectName;
use crate::reader::LastEntry;

/// No clock is set back by this much. A position that is later by more is past the mark, whatever the numbers say: the
/// extract that raised it was from another journal.
const DAY_MICROS: i64 = 86_400_000_000;
const MAX_UNREADABLE: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Backlog {
    high_water: Option<HighWaterMark>,
    /// Extracts that may hold anything, by name.
    unreadable: BTreeMap<String, Unreadable>,
}

/// The furthest point that the journal is known to reach.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HighWaterMark {
    pub through: Position,
    /// The latest time among the entries, if they were seen.
    pub time: Option<JournalTime>,
    /// About how many entries lie between the position and the mark.
    pub entries: u64,
    /// Why they are not applied.
    pub reason: String,
    /// The first of them, if a run ended just short of it.
    pub first: Option<Position>,
    /// The last entry of each mapped table among them. Another extract of the same period may lack a table.
    pub tables: BTreeMap<ObjectName, Position>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Unreadable {
    cause: String,
    /// The replica's position when the file came.
    position: Option<Position>,
}

/// A backlog as operators see it.
#[derive(Serialize)]
pub struct BacklogSummary {
    pub entries: u64,
    pub reason: String,
    first: Option<Position>,
    #[serde(skip_serializing_if = "Option::is_none")]
    through: Option<Position>,
}

impl HighWaterMark {
    /// For entries that are known to exist, and have not been seen.
    pub fn unseen(through: Position, entries: u64, reason: String) -> Self {
        Self { through, time: None, entries, reason, first: None, tables: BTreeMap::new() }
    }
}

impl Backlog {
    pub fn raise(&mut self, new: HighWaterMark) {
        let Some(old) = self.high_water.take() else { return self.high_water = Some(new) };
        let first = new.first.or(old.first);
        let (mut higher, lower) = if new.through >= old.through { (new, old) } else { (old, new) };
        for (table, last) in lower.tables {
            higher.tables.entry(table).and_modify(|known| *known = last.max(*known)).or_insert(last);
        }
        self.high_water = Some(HighWaterMark { first, ..higher });
    }

    /// A file that cannot be read counts until the position moves, or until it is [read](Self::note_readable).
    pub fn note_unreadable(&mut self, file: String, cause: String, position: Option<Position>) {
        if self.unreadable.len() < MAX_UNREADABLE {
            self.unreadable.insert(file, Unreadable { cause, position });
        }
    }

    /// What the file holds is known now, and is the high-water mark's concern.
    pub fn note_readable(&mut self, file: &str) {
        self.unreadable.remove(file);
    }

    /// Drops what the position has reached.
    pub fn advance(&mut self, last_entry: Option<LastEntry>) {
        let Some(LastEntry { position, time, .. }) = last_entry else { return };
        self.unreadable.retain(|_, file| file.position >= Some(position));
        let is_long_past = |latest: JournalTime| time.0.saturating_sub(latest.0) > DAY_MICROS;
        self.high_water.take_if(|mark| mark.through <= position || mark.time.is_some_and(is_long_past));
        if let Some(mark) = &mut self.high_water {
            mark.first.take_if(|first| *first <= position);
            mark.tables.retain(|_, last| *last > position);
        }
    }

    /// A load before the first extract trusts that this will start before the copy. One that was left unapplied may not.
    pub fn doubt(&self, last_entry: Option<LastEntry>) -> Option<Doubt> {
        let has_changes = self.high_water.as_ref().is_some_and(|mark| !mark.tables.is_empty());
        (last_entry.is_none() && has_changes).then_some(Doubt::FirstExtractUnapplied)
    }

    pub fn high_water(&self) -> Option<&HighWaterMark> {
        self.high_water.as_ref()
    }

    pub fn is_empty(&self) -> bool {
        self.high_water.is_none() && self.unreadable.is_empty()
    }

    pub fn summary(&self) -> Option<BacklogSummary> {
        let (mark, file) = (self.high_water.as_ref(), self.unreadable.values().next());
        let reasons = [mark.map(|mark| mark.reason.clone()), file.map(|file| format!("refused: {}", file.cause))];
        Some(BacklogSummary {
            reason: reasons.into_iter().flatten().reduce(|first, second| format!("{first}; {second}"))?,
            entries: mark.map_or(0, |mark| mark.entries),
            first: mark.and_then(|mark| mark.first),
            through: mark.map(|mark| mark.through),
        })
    }
}
