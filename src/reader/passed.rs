//! The receivers that a subscription leaves behind.

use serde::{Deserialize, Serialize};

use super::history::Head;
use crate::journal::{Entry, EntryType, JournalTime, Position};
use crate::name::ObjectName;

/// A receiver that the position is past. Names wrap, so the times say which bearer of the name it was.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Passed {
    pub receiver: ObjectName,
    /// Of the last entry that was read before `next`.
    pub last_time: JournalTime,
    /// The first entry that was read after the receiver.
    pub next: Position,
    pub next_time: JournalTime,
}

impl Passed {
    /// Adds the receivers that end between the head and the entry after it: two, if a `J PR` follows a gap.
    pub fn between(head: Option<&Head>, next: Position, entry: &Entry, passed: &mut Vec<Self>) {
        let opens = entry.kind == EntryType::PR;
        if !opens && head.is_some_and(|head| head.receiver.as_ref() == Some(&entry.receiver)) {
            return;
        }
        let current = entry.receiver.known();
        let has_ended = |head: &&Head| match current {
            Some(_) => current != head.receiver,
            None => opens || head.next_receiver.is_some(),
        };
        let left = head.filter(has_ended).and_then(|head| head.receiver);
        let named =
            if opens { entry.related.known().filter(|&name| ![left, current].contains(&Some(name))) } else { None };
        for receiver in left.into_iter().chain(named) {
            let last_time = head.map_or(entry.time, |head| head.time);
            passed.push(Self { receiver, last_time, next, next_time: entry.time });
        }
    }
}
