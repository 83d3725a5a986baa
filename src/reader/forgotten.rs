//! What a subscription keeps of the journal that it read before a `rejoin`. The rows have moved on since, outside any
//! journal, so none of that may be applied again.

use serde::{Deserialize, Serialize};

use super::history::{History, MAX_RANGES, Span};
use super::survey::Segment;
use crate::journal::{JournalTime, Position};

/// The end of summer time sets a clock back by this much.
const HOUR_MICROS: i64 = 3_600_000_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Forgotten {
    applied: Vec<Span>,
    /// Entries that were seen, and that the promotion gave up.
    unapplied: Vec<Span>,
    /// Of the last entry that was read.
    time: Option<JournalTime>,
}

impl Forgotten {
    /// `backlog` is the position and the time of the last entry that was seen and not applied.
    pub fn of(history: &History, backlog: Option<(Position, JournalTime)>) -> Self {
        let Self { mut applied, mut unapplied, time } = history.forgotten.as_deref().cloned().unwrap_or_default();
        applied.extend(history.ranges.iter().map(|range| range.span));
        applied.drain(..applied.len().saturating_sub(MAX_RANGES));
        unapplied.extend(backlog.map(|(through, latest)| match history.last_entry {
            Some(last) if last.position.numbering == through.numbering => {
                Span::of(last.position.sequence, last.time).join(Span::of(through.sequence, latest))
            }
            last => Span { first: 0, last: u64::MAX, earliest: last.map_or(JournalTime(0), |last| last.time), latest },
        }));
        Self { applied, unapplied, time: history.last_entry.map(|last| last.time).or(time) }
    }

    /// Whether it ends among the entries that were applied.
    pub(super) fn is_repeat(&self, segment: &Segment) -> bool {
        self.applied.iter().any(|span| span.holds(&Span::of(segment.span.last, segment.last_time)))
    }

    /// Whether any of its entries is from before the failover.
    pub(super) fn is_reached_by(&self, segment: &Segment) -> bool {
        self.applied.iter().chain(&self.unapplied).any(|span| span.overlaps(&segment.span))
            || self.time.is_some_and(|time| time.0.saturating_sub(segment.first_time.0) > HOUR_MICROS)
    }
}
