//! What a subscription has read of its journal: the last entry, and the ranges of entries applied before it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::forgotten::Forgotten;
use super::survey::ReceiverEntry;
use crate::journal::{Entry, EntryType, JournalTime, Position};
use crate::name::ObjectName;

/// Beyond this many, the oldest ranges are joined or forgotten, so that the stored state stays small.
pub(super) const MAX_RANGES: usize = 500;
/// Receiver names are used again after 9999, so only recent ones can identify a numbering.
const MAX_RECEIVERS: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct History {
    pub last_entry: Option<LastEntry>,
    /// In journal order of their first entries.
    pub ranges: Vec<AppliedRange>,
    /// Whether any extract had `C SC` entries, which makes a cycle without one a sign of a gap.
    pub has_cycle_starts: bool,
    /// Of each table that got its map late.
    pub mapped_at: Arc<BTreeMap<ObjectName, MappedAt>>,
    /// Only after a `rejoin`.
    pub forgotten: Option<Arc<Forgotten>>,
}

/// No applied range needs to have a table's entries up to this position, but for those of cycles that went on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MappedAt {
    pub position: Position,
    /// Their ids, in rising order.
    pub open_cycles: Arc<[u64]>,
}

/// The last entry that was read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LastEntry {
    pub position: Position,
    pub time: JournalTime,
    pub receiver: Option<ObjectName>,
    /// Known only if this entry is the `J NR` that ends its receiver.
    pub next_receiver: Option<ObjectName>,
    /// While the journal is in standby, the number of the entry at which that began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub standby: Option<u64>,
}

/// A range of sequence numbers, and of the times that its entries have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub first: u64,
    pub last: u64,
    pub earliest: JournalTime,
    pub latest: JournalTime,
}

/// A part of the journal that was applied. An extract may be filtered by file, so this holds only for `tables`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AppliedRange {
    pub numbering: i32,
    pub span: Span,
    pub tables: Arc<BTreeSet<ObjectName>>,
    pub receivers: Vec<ObjectName>,
}

impl LastEntry {
    pub fn advance(&mut self, position: Position, entry: &Entry) {
        (self.position, self.time) = (position, entry.time);
        self.standby = entry.standby_after(self.standby);
        let stays = self.next_receiver.is_none() && self.receiver.as_ref() == Some(&entry.receiver);
        if !stays || matches!(entry.kind, EntryType::PR | EntryType::NR) {
            self.follow(&ReceiverEntry::of(entry));
        }
    }

    pub(super) fn follow(&mut self, entry: &ReceiverEntry) {
        let announced = self.next_receiver.take();
        let unchanged = self.receiver.filter(|_| entry.kind != EntryType::PR);
        self.receiver = entry.receiver.or(announced).or(unchanged);
        if entry.kind == EntryType::NR {
            self.next_receiver = entry.related;
        }
    }
}

impl Span {
    pub(super) fn of(sequence: u64, time: JournalTime) -> Self {
        Self { first: sequence, last: sequence, earliest: time, latest: time }
    }

    pub(super) fn join(self, other: Self) -> Self {
        Self {
            first: self.first.min(other.first),
            last: self.last.max(other.last),
            earliest: self.earliest.min(other.earliest),
            // Some formats cut the fraction, so 07:00:00 can be later than 07:00:00.5.
            latest: std::cmp::max_by_key(self.latest, other.latest, |time| time.at_latest()),
        }
    }

    pub fn has_number(&self, sequence: u64) -> bool {
        (self.first..=self.last).contains(&sequence)
    }

    pub(super) fn has_time(&self, time: JournalTime) -> bool {
        self.earliest <= time.at_latest() && time <= self.latest.at_latest()
    }

    pub(super) fn overlaps(&self, other: &Self) -> bool {
        let reaches = |one: &Self, other: &Self| one.last >= other.first && one.latest.at_latest() >= other.earliest;
        reaches(self, other) && reaches(other, self)
    }

    pub(super) fn holds(&self, other: &Self) -> bool {
        self.has_number(other.first)
            && self.has_number(other.last)
            && self.has_time(other.earliest)
            && self.has_time(other.latest)
    }
}

impl AppliedRange {
    /// What ranges are sorted by: of two that start together, the longer comes first.
    pub fn place(&self) -> (i32, u64, std::cmp::Reverse<u64>) {
        (self.numbering, self.span.first, std::cmp::Reverse(self.span.last))
    }

    fn touches(&self, later: &Self) -> bool {
        self.numbering == later.numbering && later.span.first <= self.span.last.saturating_add(1)
    }

    fn absorb(&mut self, later: Self) {
        self.span = self.span.join(later.span);
        if !later.tables.is_subset(&self.tables) {
            self.tables = Arc::new(self.tables.union(&later.tables).copied().collect());
        }
        self.receivers.retain(|receiver| !later.receivers.contains(receiver));
        self.receivers.extend(later.receivers);
        self.forget_old_receivers();
    }

    fn forget_old_receivers(&mut self) {
        self.receivers.drain(..self.receivers.len().saturating_sub(MAX_RECEIVERS));
    }
}

impl History {
    pub fn position(&self) -> Option<Position> {
        self.last_entry.map(|last_entry| last_entry.position)
    }

    /// Whether an entry at `at`, of any of these cycles, was final before its table got its map.
    pub(super) fn had_no_map(&self, table: &ObjectName, at: Position, cycles: RangeInclusive<u64>) -> bool {
        self.mapped_at.get(table).is_some_and(|MappedAt { position, open_cycles }| {
            let open = open_cycles.get(open_cycles.partition_point(|id| id < cycles.start()));
            at <= *position && !open.is_some_and(|id| cycles.contains(id))
        })
    }

    /// The ranges that hold all of `span`, in number and in time.
    pub(super) fn holding(&self, numbering: i32, span: Span) -> impl Iterator<Item = &AppliedRange> {
        let after = self.ranges.partition_point(|known| (known.numbering, known.span.first) <= (numbering, span.first));
        let candidates = self.ranges[..after].iter().rev().take_while(move |known| known.numbering == numbering);
        candidates.filter(move |known| known.span.holds(&span))
    }

    pub(super) fn remember(&mut self, ranges: impl Iterator<Item = AppliedRange>) {
        let mut all = std::mem::take(&mut self.ranges);
        all.extend(ranges);
        all.sort_by_key(AppliedRange::place);
        for mut range in all {
            range.forget_old_receivers();
            match self.ranges.last_mut() {
                Some(known) if known.touches(&range) && can_join(known, &range) => known.absorb(range),
                _ => self.ranges.push(range),
            }
        }
        self.keep_to_limit();
        self.ranges.sort_by_key(AppliedRange::place);
    }

    /// Keeps to `MAX_RANGES`: joins the oldest ranges that touch, whatever their tables, or else forgets the oldest.
    fn keep_to_limit(&mut self) {
        let mut excess = self.ranges.len().saturating_sub(MAX_RANGES);
        self.ranges.dedup_by(|later, known| {
            let join = excess > 0 && known.touches(later);
            if join {
                known.absorb(later.clone());
                excess -= 1;
            }
            join
        });
        self.ranges.drain(..excess);
    }
}

/// Whether one range can stand for both, without claiming a table for entries that were read without it.
fn can_join(known: &AppliedRange, later: &AppliedRange) -> bool {
    known.tables == later.tables || (later.span.last <= known.span.last && later.tables.is_subset(&known.tables))
}
