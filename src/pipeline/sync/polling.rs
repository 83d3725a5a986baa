//! Fills the inbox from a live host, a little ahead of the writer.

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;

use super::board::{Backoff, Board};
use crate::error::{Error, ErrorKind, Result};
use crate::pipeline::input::Input;
use crate::pipeline::metrics::HaltReason;
use crate::source::Extract;
use crate::source::live::{Bookmark, Limit, LiveJournal, Start};

/// One poll is being applied while the next is fetched.
const MAX_WAITING: usize = 2;
const POLL: Limit = Limit { entries: 20_000, bytes: 8 << 20 };
/// Enough to learn that the host is alive, and how much it has.
const GLANCE: Limit = Limit { entries: 1, bytes: 1 };
const LONGEST_BACKOFF: Duration = Duration::from_secs(10);

struct Poller<'a> {
    journal: LiveJournal,
    first_start: Start,
    board: &'a Board,
    /// The last entry delivered since the position last jumped.
    delivered: Option<Bookmark>,
    jumps: u64,
    polls: u64,
}

/// Ends only for a wrong set-up, before the host has ever answered.
pub async fn poll(journal: LiveJournal, first_start: Start, board: &Board) -> Error {
    let mut poller = Poller { journal, first_start, board, delivered: None, jumps: 0, polls: 0 };
    let (mut backoff, mut has_answered) = (Backoff::up_to(LONGEST_BACKOFF), false);
    loop {
        let outcome = poller.turn().await;
        let failure = outcome.as_ref().err();
        if let Some(error) = failure.filter(|error| error.kind() == ErrorKind::Usage && !has_answered) {
            return error.clone();
        }
        {
            let mut state = board.state();
            let unreachable = failure.filter(|error| error.kind() == ErrorKind::Unreachable);
            state.halt(HaltReason::Source, failure.filter(|_| unreachable.is_none()));
            state.source.report("the source", unreachable);
        }
        match outcome {
            Ok(more) => {
                has_answered = true;
                backoff.reset();
                if !more {
                    _ = tokio::time::timeout(board.interval, poller.room()).await;
                }
            }
            Err(_) => tokio::time::sleep(backoff.next()).await,
        }
    }
}

impl Poller<'_> {
    /// Says whether there is more to fetch at once.
    async fn turn(&mut self) -> Result<bool> {
        let (last_entry, has_room) = {
            let mut state = self.board.state();
            let (standby, inbox) = (state.standby, &mut state.inbox);
            if std::mem::replace(&mut self.jumps, inbox.jumps) != inbox.jumps {
                inbox.withdraw_all();
                self.delivered = None;
            }
            inbox.done.clear();
            (inbox.last_entry().filter(|_| !standby), inbox.waiting() < MAX_WAITING)
        };
        let asked = Timestamp::now();
        let Some(last_entry) = last_entry else {
            self.journal.head().await?;
            self.board.state().proved_alive(asked);
            return Ok(false);
        };
        let applied = last_entry.map(|last_entry| Bookmark {
            receiver: last_entry.receiver,
            sequence: last_entry.position.sequence,
            time: last_entry.time,
        });
        let start = self.delivered.or(applied).map_or(self.first_start, Start::After);
        let polled = self.journal.poll(start, if has_room { POLL } else { GLANCE }).await?;
        let mut state = self.board.state();
        state.proved_alive(asked);
        state.inbox.undelivered =
            polled.behind + if has_room { 0 } else { polled.entries.len().saturating_sub(1) as u64 };
        let Some(last) = polled.entries.last().filter(|_| has_room && state.inbox.jumps == self.jumps) else {
            return Ok(false);
        };
        let bookmark = Bookmark { receiver: last.receiver.known(), sequence: last.sequence, time: last.time };
        let name =
            bookmark.receiver.map_or_else(|| "the journal".to_owned(), |receiver| format!("receiver {receiver}"));
        let input = Input::survey(Extract::in_memory(name, polled.entries))?;
        self.polls += 1;
        state.inbox.deliver(PathBuf::from(self.polls.to_string()), input, Timestamp::now());
        self.delivered = Some(bookmark);
        self.board.delivered.notify_one();
        Ok(polled.behind > 0 && state.inbox.waiting() < MAX_WAITING)
    }

    /// Waits until the writer has made room for entries that are known, or has found the position elsewhere.
    async fn room(&self) {
        loop {
            self.board.taken.notified().await;
            let inbox = &self.board.state().inbox;
            if inbox.jumps != self.jumps || (inbox.undelivered > 0 && inbox.waiting() < MAX_WAITING) {
                return;
            }
        }
    }
}
