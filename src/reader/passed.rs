//! The receivers that a subscription has read to their end.

use serde::{Deserialize, Serialize};

use super::history::LastEntry;
use crate::journal::{Entry, EntryType, JournalTime, Position};
use crate::name::ObjectName;

/// A receiver that lies before the position. Names are used again, so the times tell which receiver of that name it
/// was.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PassedReceiver {
    pub receiver: ObjectName,
    /// Of the last entry that was read before `next`.
    pub last_time: JournalTime,
    /// The first entry that was read after the receiver.
    pub next: Position,
    pub next_time: JournalTime,
}

impl PassedReceiver {
    /// Adds the receivers that end between the last entry and the next one: two, if a `J PR` follows a gap.
    pub fn between(last_entry: Option<&LastEntry>, next: Position, entry: &Entry, passed: &mut Vec<Self>) {
        let opens = entry.kind == EntryType::PR;
        if !opens && last_entry.is_some_and(|last_entry| last_entry.receiver.as_ref() == Some(&entry.receiver)) {
            return;
        }
        let current = entry.receiver.known();
        let has_ended = |last_entry: &&LastEntry| match current {
            Some(_) => current != last_entry.receiver,
            None => opens || last_entry.next_receiver.is_some(),
        };
        let left = last_entry.filter(has_ended).and_then(|last_entry| last_entry.receiver);
        let named =
            if opens { entry.related.known().filter(|&name| ![left, current].contains(&Some(name))) } else { None };
        for receiver in left.into_iter().chain(named) {
            let last_time = last_entry.map_or(entry.time, |last_entry| last_entry.time);
            passed.push(Self { receiver, last_time, next, next_time: entry.time });
        }
    }
}
