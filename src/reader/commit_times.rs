//! When a segment's work was committed, closely enough to tell the lag from any position in it.

use crate::journal::{Entry, EntryType, JournalTime};

const MAX_PERIODS: usize = 512;

/// Commits, in periods of a second. A long extract's periods are longer, so that their number is bounded.
#[derive(Debug, Default, PartialEq)]
pub struct CommitTimes {
    /// The time of each period's first commit, and the number of its last.
    periods: Vec<(JournalTime, u64)>,
    doublings: u32,
}

impl CommitTimes {
    #[inline]
    pub(super) fn add(&mut self, entry: &Entry) {
        let is_final = (entry.cycle == 0 || entry.kind.concerns_data_area())
            && entry.kind.concerns_table()
            && entry.kind != EntryType::UB;
        // A standby stands for commits that have no entry.
        if is_final || entry.commits() || entry.effect().doubts_all() {
            self.note(entry.time, entry.sequence);
        }
    }

    pub(super) fn append(&mut self, later: Self) {
        self.doublings = self.doublings.max(later.doublings);
        later.periods.into_iter().for_each(|(time, sequence)| self.note(time, sequence));
    }

    fn note(&mut self, time: JournalTime, sequence: u64) {
        let length = 1_000_000u64.saturating_mul(2u64.saturating_pow(self.doublings));
        match self.periods.last_mut() {
            Some((start, last)) if time.0.abs_diff(start.0) < length => *last = sequence,
            _ => self.periods.push((time, sequence)),
        }
        if self.periods.len() > MAX_PERIODS {
            self.doublings += 1;
            std::mem::take(&mut self.periods).into_iter().for_each(|(time, sequence)| self.note(time, sequence));
        }
    }

    /// The number of the last commit.
    pub fn last(&self) -> Option<u64> {
        self.periods.last().map(|&(_, last)| last)
    }

    /// The time of the first commit whose number is `pending`, early by at most a period.
    pub fn first(&self, pending: impl Fn(u64) -> bool) -> Option<JournalTime> {
        self.periods.get(self.periods.partition_point(|&(_, last)| !pending(last))).map(|&(time, _)| time)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_of_commits_is_kept_in_bounded_periods_that_are_never_late() {
        let mut times = CommitTimes::default();
        (0..86_400).for_each(|second| times.note(JournalTime(second * 1_000_000), second as u64));
        assert!(times.periods.len() <= MAX_PERIODS);
        let found = times.first(|sequence| sequence > 50_000).unwrap().0 / 1_000_000;
        assert!((49_400..=50_001).contains(&found), "{found}");
        assert_eq!(times.first(|sequence| sequence > 86_399), None);
    }
}
