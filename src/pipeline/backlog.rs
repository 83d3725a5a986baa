//! The work that extracts hold beyond the position: as lag, and as a high-water mark.

use std::path::Path;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::journal::Position;
use crate::name::ObjectName;
use crate::reader::{LastEntry, Part, Plan};
use crate::verdict::{Backlog, HighWaterMark};

#[derive(Clone, Copy, Debug, Default)]
pub struct Pending {
    pub entries: u64,
    /// When the first of it was committed. `None` while all of it belongs to open cycles.
    pub oldest: Option<Timestamp>,
    /// The same, but no later than it was seen, so that a source's clock that is ahead cannot hide it.
    pub waiting_since: Option<Timestamp>,
}

impl Pending {
    /// What a plan holds beyond `last_entry`. `seen` tells when each extract was known to exist.
    pub fn of(plan: &Plan, last_entry: Option<LastEntry>, zone: &TimeZone, seen: impl Fn(usize) -> Timestamp) -> Self {
        let position = last_entry.map(|last_entry| last_entry.position);
        let first_commit = |part: &Part| {
            let time = part.segment().commits.first(|sequence| Some(part.at(sequence)) > position)?;
            let instant = time.instant(zone, seen(part.extract));
            // A period of commits can begin before the position, but what is pending cannot.
            let reached = last_entry
                .filter(|last_entry| last_entry.position >= part.first())
                .map(|last_entry| last_entry.time.instant(zone, seen(part.extract)));
            Some(reached.map_or(instant, |reached| reached.max(instant)))
        };
        let commits = || plan.new_parts().filter_map(|part| Some((first_commit(part)?, seen(part.extract))));
        Self {
            entries: plan.entries_after(position),
            oldest: commits().map(|(committed, _)| committed).min(),
            waiting_since: commits().map(|(committed, seen)| committed.min(seen)).min(),
        }
    }
}

/// How far the position has to get for the plan's committed work to be applied. With `every_entry`, the plan's commits
/// cannot be told from the rest.
pub fn high_water(plan: &Plan, every_entry: bool, reason: &str) -> Option<HighWaterMark> {
    let end = |part: &Part| if every_entry { Some(part.last()) } else { Some(part.at(part.segment().commits.last()?)) };
    let through = plan.new_parts().filter_map(end).max().filter(|&end| plan.is_new(end))?;
    let time = plan.new_parts().map(|part| part.segment().span.latest).max();
    let entries = plan.entries_after(plan.history().position());
    let tables = last_entries(plan).collect();
    Some(HighWaterMark { time, tables, ..HighWaterMark::unseen(through, entries, reason.to_owned()) })
}

/// The last entry of each mapped table beyond the position, part by part.
fn last_entries(plan: &Plan) -> impl Iterator<Item = (ObjectName, Position)> {
    let facts = plan.new_parts().flat_map(|part| part.segment().tables.iter().map(move |table| (part, table)));
    let mapped = facts.filter(|(part, (table, _))| part.tables.contains(table));
    mapped.map(|(part, (&table, facts))| (table, part.at(facts.last))).filter(|&(_, last)| plan.is_new(last))
}

/// The backlog's entries that none of the plan's extracts can hold, in journal order. An extract may be filtered by file.
pub fn missed(plan: &Plan, backlog: &Backlog) -> Vec<(Position, ObjectName)> {
    let is_held = |table: &ObjectName, at: Position| {
        let reaches = |part: &Part| part.segment().tables.get(table).is_some_and(|facts| part.at(facts.last) >= at);
        plan.new_parts().any(|part| part.first() <= at && reaches(part))
    };
    let known = backlog.high_water().into_iter().flat_map(|mark| &mark.tables);
    let mut missed: Vec<_> =
        known.filter(|&(table, &at)| !is_held(table, at)).map(|(&table, &at)| (at, table)).collect();
    missed.sort();
    missed
}

/// The name by which the backlog knows a file, from whichever folder a command runs.
pub fn file_name(file: impl AsRef<Path>) -> String {
    std::path::absolute(&file).as_deref().unwrap_or(file.as_ref()).display().to_string()
}
