//! Puts extracts into journal order, and judges them against what the replica has seen, before anything is written.

mod gaps;

use std::collections::BTreeSet;
use std::sync::Arc;

use super::history::{AppliedRange, History, LastEntry, Span};
use super::merge::Merge;
use super::numbering::{Numberings, agrees};
use super::survey::{Segment, Survey, belongs_to_cycle};
use super::transactions::Reader;
use crate::error::{Error, Result};
use crate::journal::{Entry, Point, Position};
use crate::name::ObjectName;

/// How strictly missing entries are judged.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rules {
    pub require_overlap: bool,
    pub allow_gap: bool,
    pub no_commit_entries: bool,
    /// Entries go missing only with a deleted receiver, and the system deletes none that holds an open cycle's.
    pub holes_end_cycles: bool,
}

/// A segment with its place in the journal.
#[derive(Clone)]
pub struct Part {
    /// Which of the surveys it is from.
    pub extract: usize,
    pub numbering: i32,
    /// The mapped tables that have an entry in it.
    pub tables: Arc<BTreeSet<ObjectName>>,
    survey: Arc<Survey>,
    segment: usize,
}

/// A place before which entries may be missing, so that no table is proven from there on.
#[derive(Clone, Debug)]
pub struct Gap {
    pub at: Position,
    /// It is a hole or a missing receiver. Any other gap is only a cycle whose start was not seen.
    pub skips_entries: bool,
    pub reason: String,
}

pub struct Plan {
    history: History,
    /// In journal order of their first entries. Those that one applied range holds are left out.
    parts: Vec<Part>,
}

impl Part {
    pub fn name(&self) -> &str {
        &self.survey.name
    }

    pub fn segment(&self) -> &Segment {
        &self.survey.segments[self.segment]
    }

    pub fn at(&self, sequence: u64) -> Position {
        Position { numbering: self.numbering, sequence }
    }

    pub fn first(&self) -> Position {
        self.at(self.segment().span.first)
    }

    pub fn last(&self) -> Position {
        self.at(self.segment().span.last)
    }

    /// Whether a part of another plan is this segment, in the same place.
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.survey, &other.survey) && (self.segment, self.numbering) == (other.segment, other.numbering)
    }
}

impl Plan {
    pub fn new(history: History, surveys: &[Arc<Survey>], is_mapped: impl Fn(&ObjectName) -> bool) -> Self {
        let mut by_time: Vec<_> = surveys.iter().enumerate().collect();
        by_time.sort_by_key(|(_, survey)| survey.segments.first().map(Segment::rough_place));
        let (mut numberings, mut parts) = (Numberings::of(&history), Vec::new());
        for (extract, survey) in by_time {
            let mut before = None;
            let is_new = |segment: &Segment| !history.forgotten.as_ref().is_some_and(|old| old.is_repeat(segment));
            for (index, segment) in survey.segments.iter().enumerate().filter(|(_, segment)| is_new(segment)) {
                let numbering = numberings.place(segment, before);
                before = Some((numbering, segment));
                let tables: BTreeSet<_> = segment.tables.keys().copied().filter(&is_mapped).collect();
                let had_no_map = |table| {
                    let sequence = segment.tables[table].last;
                    history.had_no_map(table, Position { numbering, sequence }, 0..=sequence)
                };
                if !history
                    .holding(numbering, segment.span)
                    .any(|range| tables.difference(&range.tables).all(had_no_map))
                {
                    parts.push(Part {
                        extract,
                        numbering,
                        tables: tables.into(),
                        survey: survey.clone(),
                        segment: index,
                    });
                }
            }
        }
        parts.sort_by_key(Part::first);
        Self { history, parts }
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    /// About how many entries lie after a position. Overlaps are reckoned by their numbers.
    pub fn entries_after(&self, mut reached: Option<Position>) -> u64 {
        let count = |part: &Part| {
            let (first, last) = (part.first(), part.last());
            let seen = reached.filter(|&reached| reached >= first);
            reached = reached.max(Some(last));
            let numbers = seen.map_or(u64::MAX, |seen| if seen >= last { 0 } else { last.sequence - seen.sequence });
            numbers.min(part.segment().entries)
        };
        self.new_parts().map(count).sum()
    }

    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    /// Whether a position lies after the replica's.
    pub fn is_new(&self, position: Position) -> bool {
        self.history.position() < Some(position)
    }

    /// The parts that reach past the replica's position.
    pub fn new_parts(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(|part| self.is_new(part.last()))
    }

    /// The position once all of it is applied.
    pub fn end(&self) -> Option<Position> {
        self.parts.iter().map(Part::last).max().max(self.history.position())
    }

    /// Refuses evidence of missing entries, and returns the gaps that are let pass.
    pub fn check(&self, rules: Rules, reader: &Reader, merge: impl FnOnce() -> Merge) -> Result<Vec<Gap>> {
        self.check_after_rejoin()?;
        self.check_one_journal()?;
        let mut evidence = self.missing_receivers();
        if !rules.no_commit_entries {
            self.check_commit_entries(reader, merge)?;
            evidence.extend(self.missing_cycle_starts(reader));
        }
        let mut holes = self.holes();
        if rules.require_overlap {
            evidence.append(&mut holes);
        }
        if let Some(gap) = evidence.first().filter(|_| !rules.allow_gap) {
            return Err(Error::refused(format!(
                "{}. If those entries are gone for good, --allow-gap goes on without them, and leaves every table \
                 unproven until it is loaded or verified",
                gap.reason
            )));
        }
        evidence.append(&mut holes);
        evidence.sort_by_key(|gap| gap.at);
        Ok(evidence)
    }

    fn check_after_rejoin(&self) -> Result<()> {
        let is_old =
            |part: &&Part| self.history.forgotten.as_ref().is_some_and(|old| old.is_reached_by(part.segment()));
        self.parts.iter().find(is_old).map_or(Ok(()), |part| {
            Err(Error::refused(format!(
                "{}: it starts at entry {} of {}, before the failover, so it would overwrite newer rows. Take it away, \
                 and extract from the first entry after the failback. If it is new, set the system's clock right first",
                part.name(),
                part.first().sequence,
                part.segment().first_time
            )))
        })
    }

    /// Refuses an entry at or before the position, unless it was provably applied or does not matter.
    pub fn check_replayed(&self, part: &Part, entry: &Entry) -> Result<()> {
        let mapped = entry.kind.concerns_table() && part.tables.contains(&entry.table);
        let matters = mapped || (entry.kind.code() == b'C' && belongs_to_cycle(entry));
        let mut seen = self.history.holding(part.numbering, Span::of(entry.sequence, entry.time)).peekable();
        let (name, sequence, table) = (part.name(), entry.sequence, entry.table);
        let position = self.history.position().unwrap_or_default();
        let in_a_range = seen.peek().is_some();
        // The entry at the position was itself seen, even if its table had no map then.
        let proven = !mapped
            || self.history.had_no_map(&table, part.at(sequence), entry.cycle..=entry.cycle)
            || part.at(sequence) == position
            || seen.any(|range| range.tables.contains(&table));
        match (matters, in_a_range, proven) {
            (false, ..) | (_, true, true) => Ok(()),
            (_, true, false) => Err(Error::refused(format!(
                "{name}: entry {sequence} of {table} was never applied: the replica has passed that period, up to \
                 entry {}, with extracts or maps that lacked this table. Give the extracts of one period in one call, \
                 or extract the whole journal. Now {table} needs a `load`, and extracts that start at the position",
                position.sequence
            ))),
            (_, false, _) => Err(Error::refused(format!(
                "{name}: entry {sequence} of {} was never applied, and comes before the replica's position, entry {}. \
                 Applying it now would overwrite newer rows: `verify` or `load` its tables instead. If the file is \
                 from another journal, give it a --subscription of its own",
                entry.time, position.sequence
            ))),
        }
    }

    /// Whether the new extracts may have been taken without code E: they skip numbers, and none has an entry of a data
    /// area. Areas that are idle look the same, so an earlier entry of a mapped one clears the suspicion.
    pub fn may_lack_data_areas(&self) -> bool {
        let skips = |part: &Part| part.segment().entries <= part.last().sequence - part.first().sequence;
        let extracted = self.parts.iter().flat_map(|part| part.segment().tables.keys());
        let applied = self.history.ranges.iter().flat_map(|range| range.tables.iter());
        self.new_parts().any(skips) && !extracted.chain(applied).any(ObjectName::is_data_area)
    }

    /// The position that an operator's point stands for, or `None` if it lies before every entry.
    pub fn locate(&self, point: Point, merge: impl FnOnce() -> Merge) -> Result<Option<Position>> {
        let twice = |why: &str| Error::usage(format!("--until {point} occurs twice in these extracts: {why}"));
        let (found, passed) = match point {
            Point::Sequence(sequence) => {
                let holders = self.parts.iter().filter(|part| part.segment().span.has_number(sequence));
                let mut numberings: BTreeSet<_> = holders.map(|part| part.numbering).collect();
                if numberings.len() > 1 {
                    return Err(twice("the numbers restart. Give a time instead"));
                }
                let newest = self.parts.last().map(Part::last).max(self.history.position()).unwrap_or_default();
                let found = Position { numbering: numberings.pop_first().unwrap_or(newest.numbering), sequence };
                (Some(found), self.history.position() > Some(found))
            }
            Point::Time(time) => {
                let (mut merge, mut found, mut crossed) = (merge(), None, false);
                while let Some((part, entry)) = merge.next()? {
                    match (entry.time <= time, crossed) {
                        (true, true) => return Err(twice("the clock goes back. Give a sequence number instead")),
                        (true, false) => found = Some(part.at(entry.sequence)),
                        (false, _) => crossed = true,
                    }
                }
                (
                    found,
                    self.history
                        .last_entry
                        .is_some_and(|last_entry| last_entry.time > time && Some(last_entry.position) > found),
                )
            }
        };
        match self.history.last_entry.filter(|_| passed) {
            Some(last_entry) => Err(Error::usage(format!(
                "--until {point}: the replica is already past that, at entry {} of {}, and cannot go back. To reverse \
                 work at the source, see `inspect --undo`",
                last_entry.position.sequence, last_entry.time
            ))),
            None => Ok(found),
        }
    }

    /// The history once everything up to `last_entry` is applied.
    pub fn history_at(&self, last_entry: Option<LastEntry>) -> History {
        let Some(last_entry) = last_entry else { return self.history.clone() };
        let mut history = History { last_entry: Some(last_entry), ..self.history.clone() };
        let reached = || self.new_parts().filter(|part| part.first() <= last_entry.position);
        history.has_cycle_starts |= reached().any(|part| part.segment().has_cycle_starts);
        history.remember(reached().map(|part| AppliedRange {
            numbering: part.numbering,
            span: Span { last: part.last().min(last_entry.position).sequence, ..part.segment().span },
            tables: part.tables.clone(),
            receivers: part.segment().receiver_names(),
        }));
        history
    }

    fn check_one_journal(&self) -> Result<()> {
        let mut furthest: Option<&Part> = None;
        for part in self.new_parts() {
            if let Some(other) = furthest.filter(|other| other.numbering == part.numbering)
                && agrees(part.segment(), &other.segment().span) == Some(false)
            {
                return Err(Error::refused(format!(
                    "{} and {} both hold entry {}, at different times. Give each journal its own --subscription, and \
                     extract with OUTFILFMT(*TYPE5) and J entries, so that a restart of the numbers can be seen",
                    other.name(),
                    part.name(),
                    part.first().sequence
                )));
            }
            furthest = furthest.filter(|other| other.last() >= part.last()).or(Some(part));
        }
        Ok(())
    }

    fn check_commit_entries(&self, reader: &Reader, merge: impl FnOnce() -> Merge) -> Result<()> {
        let any = |test: fn(&Segment) -> bool| self.new_parts().any(|part| test(part.segment()));
        if any(|segment| segment.has_commit_entries) || !any(|segment| segment.has_cycles) {
            return Ok(());
        }
        let mut merge = merge();
        while let Some((part, entry)) = merge.next()? {
            let Entry { sequence, cycle, .. } = *entry;
            if belongs_to_cycle(entry) && self.is_new(part.at(sequence)) && !reader.is_open(cycle) {
                // In a stream that has had commit entries, a cycle from before the extract points at a gap instead.
                if self.history.has_cycle_starts && cycle < part.first().sequence {
                    continue;
                }
                return Err(Error::refused(format!(
                    "{}: entry {sequence} belongs to commit cycle {cycle}, but the extract has no commit entries, so \
                     committed work cannot be told from the rest. Extract again with JRNCDE((R) (C) (F) (D) (J) (E)), or \
                     pass --no-commit-entries to apply every entry as it stands",
                    part.name()
                )));
            }
        }
        Ok(())
    }
}
