//! The replica's position, and whether it is lower than it has been, as after a restore or a failover.

use jiff::Timestamp;

use crate::error::Error;
use crate::journal::Position;
use crate::reader::{History, LastEntry};

#[derive(Default)]
pub struct ReplicaPosition {
    /// As of the end of the last run. `None` until the replica has been read.
    history: Option<History>,
    /// Ahead of the history while a run is under way.
    last_entry: Option<LastEntry>,
    highest: Option<Position>,
    /// When the position was found below `highest`, for as long as it is.
    behind_since: Option<Timestamp>,
}

impl ReplicaPosition {
    pub fn is_known(&self) -> bool {
        self.history.is_some()
    }

    /// Empty until the replica has been read, so that every entry counts as not applied.
    pub fn history(&self) -> History {
        self.history.clone().unwrap_or_default()
    }

    pub fn last_entry(&self) -> Option<LastEntry> {
        self.last_entry
    }

    pub fn current(&self) -> Option<Position> {
        self.last_entry.map(|last_entry| last_entry.position)
    }

    pub fn highest(&self) -> Option<Position> {
        self.highest
    }

    /// Returns whether the position went back.
    pub fn set_history(&mut self, history: History) -> bool {
        let last_entry = history.last_entry;
        self.history = Some(history);
        self.move_to(last_entry)
    }

    /// Returns whether the position went back.
    pub fn move_to(&mut self, last_entry: Option<LastEntry>) -> bool {
        let before = self.current();
        self.last_entry = last_entry;
        let now = self.current();
        if now < before {
            tracing::warn!(
                "the replica's position went back from {} to {}, as after a restore or a failover. The entries in \
                 between have to be applied again",
                describe(before),
                describe(now)
            );
        }
        self.highest = match now {
            Some(_) => self.highest.max(now),
            // An empty subscription counts the restarts of the sequence numbers from 0 again.
            None => self.highest.map(|highest| Position { numbering: 0, ..highest }),
        };
        self.behind_since = (now < self.highest).then(|| self.behind_since.unwrap_or_else(Timestamp::now));
        now < before
    }

    /// About how many entries the replica once had and now lacks, and when that was noticed.
    pub fn lost(&self) -> Option<(u64, Timestamp)> {
        let (highest, since) = self.highest.zip(self.behind_since)?;
        let comparable = self.current().filter(|current| current.numbering == highest.numbering);
        Some((highest.sequence.saturating_sub(comparable.map_or(0, |current| current.sequence)).max(1), since))
    }

    /// The halt for lost entries that no extract holds.
    pub fn lost_error(&self) -> Option<Error> {
        self.behind_since.map(|_| {
            Error::refused(format!(
                "the replica is at {} and has been at {}, and no extract at hand holds the entries in between. Deliver \
                 them again: `jrnsync status` prints the DSPJRN command. If they are gone for good, start once with \
                 --allow-gap",
                describe(self.current()),
                describe(self.highest)
            ))
        })
    }
}

fn describe(position: Option<Position>) -> String {
    position.map_or_else(|| "no position".to_owned(), |position| format!("entry {}", position.sequence))
}
