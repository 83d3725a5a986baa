//! The files of a watched folder that are still to be read, and which of them is the most likely to hold new entries.
//!
//! The order only saves time: the queue puts extracts into journal order.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use hashbrown::HashMap;

/// After so many files with one extension were refused in a row, the others that have it wait.
const REFUSALS: u32 = 8;

/// A file's time of arrival, and its path.
type Arrived = (SystemTime, PathBuf);

pub struct Unread {
    started: SystemTime,
    likely: BTreeSet<Arrived>,
    unlikely: BTreeSet<Arrived>,
    /// By extension, since the last extract that had it.
    refusals: HashMap<OsString, u32>,
    takes_newest: bool,
}

impl Unread {
    pub fn new(started: SystemTime) -> Self {
        let (likely, unlikely, refusals) = Default::default();
        Self { started, likely, unlikely, refusals, takes_newest: false }
    }

    pub fn insert(&mut self, file: Arrived) {
        self.unlikely.remove(&file);
        self.likely.insert(file);
    }

    pub fn remove(&mut self, file: &Arrived) {
        self.likely.remove(file);
        self.unlikely.remove(file);
    }

    pub fn is_empty(&self) -> bool {
        self.newest().is_none()
    }

    pub fn newest(&self) -> Option<SystemTime> {
        self.likely.last().max(self.unlikely.last()).map(|&(arrived, _)| arrived)
    }

    /// The newest comes first, so that a new extract waits neither for the applied ones nor for earlier junk. Every
    /// other turn goes to the earliest since the start, which a steady stream of arrivals would otherwise keep out.
    pub fn pop(&mut self) -> Option<Arrived> {
        self.takes_newest = !self.takes_newest;
        let since = (!self.takes_newest).then(|| (self.started, PathBuf::new()));
        let take = |files: &mut BTreeSet<Arrived>| {
            let earliest = since.as_ref().and_then(|since| files.range(since.clone()..).next().cloned());
            earliest.and_then(|file| files.take(&file)).or_else(|| files.pop_last())
        };
        while let Some(file) = take(&mut self.likely) {
            if self.refusals.get(&extension(&file.1)).is_none_or(|&count| count < REFUSALS) {
                return Some(file);
            }
            self.unlikely.insert(file);
        }
        take(&mut self.unlikely)
    }

    pub fn note_outcome(&mut self, path: &Path, was_refused: bool) {
        if self.is_empty() {
            self.refusals.clear();
        } else if was_refused {
            *self.refusals.entry(extension(path)).or_default() += 1;
        } else {
            self.refusals.remove(&extension(path));
        }
    }
}

fn extension(path: &Path) -> OsString {
    path.extension().unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn file(second: u64) -> Arrived {
        (SystemTime::UNIX_EPOCH + Duration::from_secs(second), format!("{second}.bin").into())
    }

    #[test]
    fn a_file_that_was_left_behind_is_read_although_others_keep_arriving() {
        let mut unread = Unread::new(file(10).0);
        [1, 2, 11].into_iter().for_each(|second| unread.insert(file(second)));
        let mut read = Vec::new();
        for second in [12, 13] {
            unread.insert(file(second));
            read.extend(unread.pop());
        }
        read.extend(std::iter::from_fn(|| unread.pop()));
        assert_eq!(read, [12, 11, 13, 2, 1].map(file));
    }

    /// How many of 5,000 files that are refused are read ahead of an extract that arrived in the given second.
    fn junk_ahead_of(second: u64, ending: &str) -> usize {
        let (mut unread, extract) = (Unread::new(file(10).0), file(second));
        (100..5100).for_each(|second| unread.insert((file(second).0, format!("junk{second}.{ending}").into())));
        unread.insert(extract.clone());
        let read = std::iter::from_fn(|| unread.pop().inspect(|(_, path)| unread.note_outcome(path, true)));
        read.take_while(|file| *file != extract).count()
    }

    #[test]
    fn an_extract_does_not_wait_for_the_junk_that_came_before_it() {
        assert_eq!(junk_ahead_of(6000, "bin"), 0);
    }

    #[test]
    fn an_extract_waits_for_only_a_few_files_of_junk_that_came_after_it() {
        assert_eq!([junk_ahead_of(1, "log"), junk_ahead_of(3000, "log")], [REFUSALS as usize; 2]);
    }
}
