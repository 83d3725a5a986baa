//! The extracts that have been read and are not applied yet, and which of them can be applied next.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::position::ReplicaPosition;
use crate::error::{Error, Result};
use crate::journal::JournalTime;
use crate::pipeline::backlog::Pending;
use crate::pipeline::input::{self, Input};
use crate::reader::{Plan, Rules, Span};
use crate::schema::Maps;

/// Surveys take memory, so only this many are held: those of the earliest extracts.
const MAX_WAITING: usize = 500;

#[derive(Default)]
pub struct Queue {
    maps: Maps,
    waiting: BTreeMap<PathBuf, Queued>,
    /// The extracts that there is no room for, earliest first, with their first segment and their number of entries.
    overflow: BTreeMap<(Start, PathBuf), (Span, u64)>,
    /// Files that no later arrival can help, with the cause.
    unreadable: BTreeMap<PathBuf, String>,
    /// Those that the source has not been told of yet.
    applied: Vec<PathBuf>,
    /// Unreadable files that have been read since, until the writer is told.
    replaced: BTreeSet<PathBuf>,
}

/// Orders extracts without a plan: by time, since sequence numbers can restart, and then by number.
type Start = (JournalTime, u64);

#[derive(Clone)]
pub struct Queued {
    path: PathBuf,
    pub input: Input,
    /// When the extract was known to exist.
    seen: Timestamp,
    /// Why its last run was refused.
    refusal: Option<String>,
    /// False from a refusal until something happens that may end it: an arrival, other maps or another position.
    worth_trying: bool,
}

impl Queued {
    fn first_span(&self) -> Option<Span> {
        self.input.survey.segments.first().map(|segment| segment.span)
    }

    fn end(&self, zone: &TimeZone) -> Option<Timestamp> {
        self.input.survey.segments.last().map(|segment| segment.last_time.instant(zone, self.seen))
    }
}

impl Queue {
    pub fn add(&mut self, path: PathBuf, input: Input, seen: Timestamp, position: &ReplicaPosition, standby: bool) {
        self.replaced.extend(self.unreadable.contains_key(&path).then(|| path.clone()));
        self.remove(&path);
        // What was applied was an earlier content of the file.
        self.applied.retain(|applied| *applied != path);
        let extract = Queued { path: path.clone(), input, seen, refusal: None, worth_trying: true };
        if self.needs_run(&[&extract], position, standby) == [false] {
            return self.applied.push(path);
        }
        self.retry_refused();
        self.waiting.insert(path.clone(), extract);

        // An extract must not overtake one in the overflow, unless it is the very one that the position needs next.
        let movable = |extract: &Queued| {
            let span = extract.first_span().filter(|&span| extract.refusal.is_none() && !continues(span, position))?;
            Some(((span.earliest, span.first), span))
        };
        let first_in_overflow = self.overflow.first_key_value().map(|((start, _), _)| *start);
        let overtakes = |(start, _): &(Start, Span)| first_in_overflow.is_some_and(|first| first < *start);
        let moved = match self.waiting.get(&path).and_then(movable).filter(overtakes) {
            Some(place) => Some((place, path)),
            None if self.sound().count() > MAX_WAITING => {
                let places = self.waiting.values().filter_map(|extract| Some((movable(extract)?, &extract.path)));
                places.max_by_key(|((start, _), _)| *start).map(|(place, path)| (place, path.clone()))
            }
            None => None,
        };
        if let Some(((start, span), path)) = moved
            && let Some(extract) = self.waiting.remove(&path)
        {
            let entries = extract.input.survey.segments.iter().map(|segment| segment.entries).sum();
            self.overflow.insert((start, path), (span, entries));
        }
    }

    pub fn add_unreadable(&mut self, path: PathBuf, cause: &Error) {
        self.waiting.remove(&path);
        self.replaced.remove(&path);
        let cause = cause.to_string();
        if self.unreadable.get(&path) != Some(&cause) {
            tracing::error!("{cause}");
            self.unreadable.insert(path, cause);
        }
    }

    pub fn remove(&mut self, path: &Path) {
        self.waiting.remove(path);
        self.unreadable.remove(path);
    }

    pub fn clear(&mut self) {
        self.waiting.clear();
        self.unreadable.clear();
    }

    pub fn use_maps(&mut self, maps: Maps) {
        self.maps = maps;
        self.retry_refused();
    }

    /// Drops what another process has applied.
    pub fn drop_applied(&mut self, position: &ReplicaPosition, standby: bool) {
        let mut needs_run = self.needs_run(&self.waiting.values().collect::<Vec<_>>(), position, standby).into_iter();
        self.applied.extend(self.waiting.extract_if(.., |_, _| needs_run.next() == Some(false)).map(|(path, _)| path));
        self.retry_refused();
    }

    /// Takes the outcome of a run. An extract that `--delay` has cut short goes on waiting.
    pub fn end_run(&mut self, extracts: &[Queued], refusal: Option<&Error>, position: &ReplicaPosition) {
        let has_new_entries = self.needs_run(&extracts.iter().collect::<Vec<_>>(), position, true);
        for (extract, has_new_entries) in extracts.iter().zip(has_new_entries) {
            // The file may have grown, and been read again, during the run.
            let unchanged = |now: &&mut Queued| Arc::ptr_eq(&now.input.survey, &extract.input.survey);
            let Some(waiting) = self.waiting.get_mut(&extract.path).filter(unchanged) else { continue };
            match (refusal, has_new_entries) {
                (None, true) => waiting.refusal = None,
                (None, false) => self.applied.extend(self.waiting.remove(&extract.path).map(|extract| extract.path)),
                (Some(cause), true) => {
                    waiting.worth_trying = false;
                    if waiting.refusal.replace(cause.to_string()) != waiting.refusal {
                        tracing::error!("{cause}");
                    }
                }
                (Some(cause), false) => self.add_unreadable(extract.path.clone(), cause),
            }
        }
    }

    pub fn take_applied(&mut self) -> Vec<PathBuf> {
        std::mem::take(&mut self.applied)
    }

    pub fn take_replaced(&mut self) -> Vec<PathBuf> {
        std::mem::take(&mut self.replaced).into_iter().collect()
    }

    pub fn take_overflow(&mut self) -> Vec<PathBuf> {
        std::mem::take(&mut self.overflow).into_keys().map(|(_, path)| path).collect()
    }

    /// Takes from the overflow what there is room for, or else the extract that the position needs next.
    pub fn refill(&mut self, position: &ReplicaPosition, source_is_idle: bool) -> Vec<PathBuf> {
        // The room may be meant for files that a busy source is still reading.
        let room = if source_is_idle { MAX_WAITING.saturating_sub(self.sound().count()) } else { 0 };
        let wanted = self.overflow.extract_if(.., |_, (span, _)| room > 0 || continues(*span, position));
        wanted.take(room.max(1)).map(|((_, path), _)| path).collect()
    }

    pub fn inputs(&self) -> impl ExactSizeIterator<Item = &Input> {
        self.waiting.values().map(|extract| &extract.input)
    }

    pub fn overflow_entries(&self) -> u64 {
        self.overflow.values().map(|(_, entries)| entries).sum()
    }

    pub fn unreadable(&self) -> &BTreeMap<PathBuf, String> {
        &self.unreadable
    }

    pub fn first_refusal(&self) -> Option<&String> {
        self.unreadable.values().chain(self.waiting.values().filter_map(|extract| extract.refusal.as_ref())).next()
    }

    pub fn pending(&self, position: &ReplicaPosition, zone: &TimeZone) -> Pending {
        let extracts: Vec<_> = self.waiting.values().collect();
        Pending::of(&self.plan(&extracts, position), position.last_entry(), zone, |index| extracts[index].seen)
    }

    /// The time of the last entry that waits.
    pub fn end(&self, zone: &TimeZone) -> Option<Timestamp> {
        self.waiting.values().filter_map(|extract| Some(extract.end(zone)?.min(extract.seen))).max()
    }

    /// Whether a commit that waits, or a whole extract, is at least as old as `due`.
    pub fn is_due(&self, position: &ReplicaPosition, zone: &TimeZone, due: Timestamp) -> bool {
        self.pending(position, zone).oldest.is_some_and(|oldest| oldest <= due)
            || self.waiting.values().any(|extract| extract.end(zone) <= Some(due))
    }

    /// The extracts before the first gap, in journal order. The error is that all of them lie beyond it.
    pub fn ready(&self, position: &ReplicaPosition, rules: Rules) -> Result<Vec<&Queued>> {
        let extracts: Vec<_> = self.waiting.values().filter(|extract| extract.worth_trying).collect();
        let plan = self.plan(&extracts, position);
        let mut starts = vec![None; extracts.len()];
        plan.parts().iter().rev().for_each(|part| starts[part.extract] = Some(part.first()));
        let gap = plan.holes().into_iter().next().filter(|_| waits_at_gaps(rules));
        let before_gap = |start| gap.as_ref().is_none_or(|gap| start < Some(gap.at));
        let mut ready: Vec<_> = starts.into_iter().zip(extracts).filter(|&(start, _)| before_gap(start)).collect();
        ready.sort_by_key(|&(start, _)| start);
        match gap.filter(|_| ready.is_empty()) {
            Some(gap) => Err(Error::refused(format!(
                "{}. It waits for the entries in between; if they are gone for good, start once with --allow-gap",
                gap.reason
            ))),
            None => Ok(ready.into_iter().map(|(_, extract)| extract).collect()),
        }
    }

    /// For each extract, whether a run has anything to do with it. Old entries that the history does not vouch for
    /// count too, so that a run can refuse them, unless `only_new` is set: a standby makes no runs.
    fn needs_run(&self, extracts: &[&Queued], position: &ReplicaPosition, only_new: bool) -> Vec<bool> {
        let (plan, mut needs_run) = (self.plan(extracts, position), vec![false; extracts.len()]);
        let parts = plan.parts().iter().filter(|part| !only_new || plan.is_new(part.last()));
        parts.for_each(|part| needs_run[part.extract] = true);
        needs_run
    }

    fn plan(&self, extracts: &[&Queued], position: &ReplicaPosition) -> Plan {
        let inputs: Vec<_> = extracts.iter().map(|extract| extract.input.clone()).collect();
        input::plan(position.history(), &inputs, &self.maps)
    }

    /// Refused extracts do not count against the limit, or they could keep out the one that ends their refusal.
    fn sound(&self) -> impl Iterator<Item = &Queued> {
        self.waiting.values().filter(|extract| extract.refusal.is_none())
    }

    fn retry_refused(&mut self) {
        self.waiting.values_mut().for_each(|extract| extract.worth_trying = true);
    }
}

pub fn waits_at_gaps(rules: Rules) -> bool {
    rules.require_overlap && !rules.allow_gap
}

/// Whether a segment holds the entry after the position.
fn continues(span: Span, position: &ReplicaPosition) -> bool {
    position.current().is_some_and(|current| span.has_number(current.next().sequence))
}
