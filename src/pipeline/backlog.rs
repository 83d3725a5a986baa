//! The work that is known and not yet applied.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::reader::{LastEntry, Part, Plan};

#[derive(Clone, Copy, Debug, Default)]
pub struct Pending {
    pub entries: u64,
    /// When the first of it was committed. `None` while all of it belongs to open cycles.
    pub oldest: Option<Timestamp>,
    /// The same, but no later than it was seen, so that a source's clock that is ahead cannot hide it.
    pub waiting_since: Option<Timestamp>,
}

impl Pending {
    /// What a plan holds beyond `head`. `seen` tells when each extract was known to exist.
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
