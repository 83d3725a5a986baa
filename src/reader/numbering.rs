//! Decides which numbering a segment belongs to. A numbering is one run of sequence numbers, up to their restart at 1,
//! and a segment is a run of rising numbers in one extract. Times alone cannot decide it, since the clock can go back.

use hashbrown::HashMap;

use super::history::{History, Span};
use super::survey::Segment;
use crate::journal::JournalTime;
use crate::name::ObjectName;

/// The furthest that a change of summer time sets a clock back, with some to spare.
const CLOCK_CHANGE_MICROS: i64 = 2 * 3600 * 1_000_000;

/// The numberings known so far: the replica's, and those of the segments already placed.
pub(super) struct Numberings {
    spans: Vec<(i32, Span)>,
    /// For each numbering, the span from its lowest known entry to its highest.
    extents: std::collections::BTreeMap<i32, Span>,
    receivers: HashMap<ObjectName, i32>,
    /// Each receiver that a `J NR` names as the next, with that entry's numbering and number.
    named_as_next: HashMap<ObjectName, (i32, u64)>,
    /// Each receiver that a `J PR` names as the previous, with that entry's numbering and number.
    named_as_previous: HashMap<ObjectName, (i32, u64)>,
    /// The numbering and number of each `J NR` with which the replica's position or a segment ends.
    receiver_ends: Vec<(i32, u64)>,
    last_entry: Option<(i32, u64)>,
}

impl Numberings {
    pub fn of(history: &History) -> Self {
        let mut known = Self {
            spans: Vec::new(),
            extents: Default::default(),
            receivers: HashMap::new(),
            named_as_next: HashMap::new(),
            named_as_previous: HashMap::new(),
            receiver_ends: Vec::new(),
            last_entry: history.position().map(|position| (position.numbering, position.sequence)),
        };
        for range in &history.ranges {
            known.add(range.numbering, range.span, &range.receivers);
        }
        if let Some(last_entry) = history.last_entry {
            let numbering = last_entry.position.numbering;
            known.receivers.extend(last_entry.receiver.map(|receiver| (receiver, numbering)));
            known
                .named_as_next
                .extend(last_entry.next_receiver.map(|next| (next, (numbering, last_entry.position.sequence))));
            known.receiver_ends.extend(last_entry.next_receiver.map(|_| (numbering, last_entry.position.sequence)));
        }
        known
    }

    /// Finds a segment's numbering by the strongest evidence there is, and remembers it for the next segments. `before`
    /// is the segment that precedes it in the same file.
    pub fn place(&mut self, segment: &Segment, before: Option<(i32, &Segment)>) -> i32 {
        let receivers = segment.receiver_names();
        let numbering = self
            .by_overlap(segment)
            .or_else(|| self.by_receiver(segment, &receivers))
            .or_else(|| before.map(|(numbering, before)| numbering + i32::from(restarts(before, segment))))
            .unwrap_or_else(|| self.by_number_and_time(segment, !receivers.is_empty()));
        self.add(numbering, segment.span, &receivers);
        // Only a `J NR` at the very end of what is known marks an end: one further back may belong to the numbering
        // before.
        let end = (numbering, segment.span.last);
        let furthest = self.extents.get(&numbering).is_some_and(|extent| extent.last == end.1);
        if furthest && Some(end) != self.last_entry && segment.ends_receiver_at(end.1) {
            self.receiver_ends.push(end);
        }
        if let Some(previous) = segment.opening().and_then(|entry| entry.related) {
            match segment.span.first {
                1 => drop(self.receivers.entry(previous).or_insert(numbering - 1)),
                first => drop(self.named_as_previous.insert(previous, (numbering, first))),
            }
        }
        numbering
    }

    fn add(&mut self, numbering: i32, span: Span, receivers: &[ObjectName]) {
        self.spans.push((numbering, span));
        self.extents.entry(numbering).and_modify(|extent| *extent = extent.join(span)).or_insert(span);
        self.receivers.extend(receivers.iter().map(|&receiver| (receiver, numbering)));
    }

    fn by_overlap(&self, segment: &Segment) -> Option<i32> {
        let agreeing = self.spans.iter().filter(|(_, span)| agrees(segment, span) == Some(true));
        let last = segment.span.last;
        let ends_alike = |numbering| segment.ends_receiver_at(last) && self.receiver_ends.contains(&(numbering, last));
        let numberings = agreeing.map(|&(numbering, _)| numbering);
        numberings
            .filter(|&numbering| !self.reuses_number(segment, numbering))
            .max_by_key(|&numbering| (ends_alike(numbering), numbering))
    }

    /// Whether the segment only seems to overlap the numbering, and really follows a restart. One numbering ends in the
    /// second in which the next begins, so times cannot always show that. It shows when the segment starts with a
    /// `J PR`, and has another entry where the numbering has its `J NR`, or starts at 1 just as the numbering ends.
    fn reuses_number(&self, segment: &Segment, numbering: i32) -> bool {
        let (Some(extent), Some(_)) = (self.extents.get(&numbering), segment.opening()) else { return false };
        let second = segment.first_time.second();
        let starts_as_it_ends =
            segment.span.first == 1 && extent.earliest.second() < second && extent.latest.second() == second;
        let passes = |end| segment.span.has_number(end) && !segment.ends_receiver_at(end);
        let mut ends = self.receiver_ends.iter().filter(|&&(other, _)| other == numbering);
        ends.any(|&(_, end)| passes(end) || (starts_as_it_ends && end == extent.last))
    }

    fn by_receiver(&self, segment: &Segment, receivers: &[ObjectName]) -> Option<i32> {
        if let Some(&numbering) = receivers.iter().find_map(|receiver| self.receivers.get(receiver)) {
            return Some(numbering);
        }
        if let Some(&(numbering, last)) = receivers.first().and_then(|receiver| self.named_as_next.get(receiver)) {
            return Some(numbering + i32::from(segment.span.first <= last || self.restarts_after(numbering, last)));
        }
        if let Some(&(numbering, next)) = receivers.last().and_then(|receiver| self.named_as_previous.get(receiver))
            && segment.span.last < next
        {
            return Some(numbering);
        }
        // A receiver's first entry has the number 1 exactly when the numbers restart there.
        let &previous = self.receivers.get(&segment.opening()?.related?)?;
        let lower = self.extents.get(&previous).is_some_and(|extent| segment.span.first < extent.first);
        Some(previous + i32::from(segment.span.first == 1 || lower))
    }

    /// Whether the next numbering is known to begin right after this entry: a `J NR` and its `J PR` are written together.
    fn restarts_after(&self, numbering: i32, last: u64) -> bool {
        self.extents.get(&numbering).zip(self.extents.get(&(numbering + 1))).is_some_and(|(old, new)| {
            old.last == last && new.first == 1 && new.earliest.0.abs_diff(old.latest.0) <= 1_000_000
        })
    }

    fn by_number_and_time(&self, segment: &Segment, in_new_receiver: bool) -> i32 {
        let Some((&current, extent)) = self.extents.last_key_value() else { return 0 };
        let first = segment.span.first;
        if segment.span.latest.at_latest() < extent.earliest && !self.follows_clock_change(segment) {
            let began_earlier = |(_, extent): &(&i32, &Span)| extent.earliest <= segment.first_time;
            let mut older = self.extents.range(..current);
            return older.clone().rfind(began_earlier).or(older.next()).map_or(current, |(&numbering, _)| numbering);
        }
        if first > extent.last || segment.first_time.at_latest() < extent.latest || self.precedes_clock_change(segment)
        {
            return current;
        }
        // One number cannot be in two receivers.
        let number_taken = in_new_receiver && !self.receivers.is_empty() && extent.has_number(first);
        let restart =
            first.saturating_mul(2) < extent.last || number_taken || (first == 1 && segment.opening().is_some());
        current + i32::from(restart)
    }

    /// Whether it ends just where the current numbering's known part begins, with the clock set back in between.
    fn precedes_clock_change(&self, segment: &Segment) -> bool {
        self.extents.last_key_value().is_some_and(|(_, extent)| {
            segment.span.last.checked_add(1) == Some(extent.first)
                && is_clock_change(segment.last_time, extent.earliest)
        })
    }

    /// Whether it has the current numbering's very next number, with the clock set back in between.
    fn follows_clock_change(&self, segment: &Segment) -> bool {
        self.extents.last_key_value().is_some_and(|(_, extent)| {
            extent.last.checked_add(1) == Some(segment.span.first) && is_clock_change(extent.latest, segment.first_time)
        })
    }
}

fn is_clock_change(from: JournalTime, to: JournalTime) -> bool {
    (CLOCK_CHANGE_MICROS / 8..=CLOCK_CHANGE_MICROS).contains(&from.0.saturating_sub(to.0))
}

/// Whether a segment and a span that share numbers also share their times. `None` if they share no number.
pub(super) fn agrees(segment: &Segment, span: &Span) -> Option<bool> {
    let own = &segment.span;
    if own.last < span.first || span.last < own.first {
        return None;
    }
    let ends = [(own.first, segment.first_time), (own.last, segment.last_time)];
    let mut inside = ends.into_iter().filter(|&(sequence, _)| span.has_number(sequence)).peekable();
    Some(match inside.peek() {
        Some(_) => inside.all(|(_, time)| span.has_time(time)),
        None => own.has_time(span.earliest),
    })
}

/// Whether the numbers fall between two segments of one file because they restart, and not because two extracts were
/// joined into that file.
fn restarts(before: &Segment, segment: &Segment) -> bool {
    let later = segment.first_time.at_latest() >= before.last_time;
    (segment.span.first == 1 && (later || segment.opening().is_some()))
        || (later && segment.span.first.saturating_mul(2) < before.span.last)
        || (later && !segment.receiver_names().is_empty() && !before.receiver_names().is_empty())
}
