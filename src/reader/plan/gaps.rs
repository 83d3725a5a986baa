//! The signs that entries are missing before or between extracts.

use super::{Gap, Part, Plan};
use crate::journal::{EntryType, Position};
use crate::reader::Reader;

impl Plan {
    /// Each `J PR` that does not follow on from the receiver in which the entries before it lay.
    pub(super) fn missing_receivers(&self) -> Vec<Gap> {
        let mut entries: Vec<_> = self
            .new_parts()
            .flat_map(|part| part.segment().receivers.iter().map(move |entry| (part.at(entry.sequence), part, entry)))
            .filter(|&(at, ..)| self.is_new(at))
            .collect();
        entries.sort_by_key(|&(at, _, entry)| (at, entry.receiver.is_none()));
        entries.dedup_by_key(|&mut (at, ..)| at);
        let (mut last_entry, mut gaps) = (self.history.last_entry.unwrap_or_default(), Vec::new());
        for (at, part, entry) in entries {
            if let Some(previous) = entry.related.filter(|_| entry.kind == EntryType::PR) {
                let skipped = last_entry.next_receiver == Some(previous);
                if let Some(last_seen) = last_entry.receiver.filter(|&receiver| receiver != previous) {
                    gaps.push((at, part, previous, format!("the entries before it end in {last_seen}")));
                } else if skipped {
                    gaps.push((at, part, previous, "none of that receiver was seen".to_owned()));
                }
            }
            last_entry.follow(entry);
        }
        let describe = |(at, part, previous, why): (Position, &Part, _, String)| Gap {
            at,
            skips_entries: true,
            reason: format!(
                "{}: entry {} follows receiver {previous}, but {why}. Extract the receivers in between",
                part.name(),
                at.sequence
            ),
        };
        gaps.into_iter().map(describe).collect()
    }

    /// The oldest cycle with new entries whose start was never seen.
    pub(super) fn missing_cycle_starts(&self, reader: &Reader) -> Option<Gap> {
        let with_starts: Vec<_> = self.new_parts().filter(|part| part.segment().has_cycle_starts).collect();
        let expects_starts = self.history.has_cycle_starts || !with_starts.is_empty();
        let first_applied = self.history.ranges.first().map(|range| (range.numbering, range.span.first));
        let first_applied = first_applied.map(|(numbering, sequence)| Position { numbering, sequence });
        let first_seen = first_applied.into_iter().chain(self.parts.first().map(Part::first)).min()?;
        // A cycle's id is the number of its `C SC`. In a stream that has none, what counts is the entry after that.
        let may_lack_entries = |start: Position| expects_starts || start.next() < first_seen;
        let will_start = |start: Position| {
            let candidates = &with_starts[..with_starts.partition_point(|part| part.first() <= start)];
            self.is_new(start) && candidates.iter().rev().any(|part| start <= part.last())
        };
        let early =
            self.new_parts().flat_map(|part| part.segment().early_cycles.iter().map(move |cycle| (part, cycle)));
        let (part, (id, _)) = early
            .filter(|&(part, (&id, &last))| {
                let start = part.at(id);
                self.is_new(part.at(last)) && !reader.is_open(id) && may_lack_entries(start) && !will_start(start)
            })
            .min_by_key(|&(part, (&id, _))| part.at(id))?;
        Some(Gap {
            at: part.first(),
            skips_entries: false,
            reason: format!(
                "{}: commit cycle {id} began before entry {}, and its start was never seen. Extract again from there, \
                 with FROMENTLRG({id})",
                part.name(),
                part.first().sequence
            ),
        })
    }

    /// Each extract that neither overlaps what came before it nor has the very next number.
    pub fn holes(&self) -> Vec<Gap> {
        let mut reached =
            self.history.last_entry.map(|last_entry| (last_entry.position, last_entry.next_receiver.is_some()));
        let mut holes = Vec::new();
        for part in self.new_parts() {
            if let Some((last, ends_receiver)) = reached.filter(|&(last, _)| last < part.first()) {
                let first = part.first();
                let next_number = first.numbering == last.numbering && first.sequence - 1 == last.sequence;
                let next_receiver = ends_receiver && part.segment().opening().is_some();
                // What precedes it in its own file has been applied, or will be, or is refused.
                let same_file = part.segment().offset > 0 && first.numbering != last.numbering;
                if !(next_number || next_receiver || same_file) {
                    let reason = format!(
                        "{}: it starts at entry {}, and the entries before it end at {}. Extract again with \
                         FROMENTLRG({2})",
                        part.name(),
                        first.sequence,
                        last.sequence
                    );
                    holes.push(Gap { at: first, skips_entries: true, reason });
                }
            }
            let ends_receiver = part.segment().ends_receiver_at(part.last().sequence);
            reached = reached.max(Some((part.last(), ends_receiver)));
        }
        holes
    }
}
