//! Reads a live host, a little ahead of the writer. Each poll becomes an extract in memory.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout_at};

use super::Polling;
use super::messages::{Message, SourceEvent, SourceProgress, SourceReply, StateHandle};
use crate::error::{Error, ErrorKind, Result};
use crate::name::ObjectName;
use crate::pipeline::backoff::backoff;
use crate::pipeline::input::Input;
use crate::pipeline::library;
use crate::pipeline::settings::Settings;
use crate::source::Extract;
use crate::source::live::{Bookmark, Host, Limit, LiveJournal, Polled, Start};
use crate::verdict::HaltReason;

/// One poll is being applied while the next is fetched.
const MAX_WAITING: usize = 2;
const FULL_POLL: Limit = Limit { entries: 20_000, bytes: 8 << 20, with_lobs: true };
/// With no room for entries, this is enough to learn that the host is alive, and how many it has.
const COUNT_ONLY: Limit = Limit { entries: 1, bytes: 1, with_lobs: false };
const LONGEST_RETRY_WAIT: Duration = Duration::from_secs(10);

struct Poller {
    journal: LiveJournal,
    first_start: Start,
    settings: Settings,
    state: StateHandle,
    progress: SourceProgress,
    /// The end of the last poll.
    fetched: Option<Bookmark>,
    polls: u64,
    /// Why the journal took no changes when it was last asked.
    inactivity: Option<Error>,
}

/// Waits out an outage of either side.
pub async fn find_journal(
    host: &Host,
    named: Option<ObjectName>,
    settings: &Settings,
    state: &StateHandle,
) -> Result<ObjectName> {
    let Some(selection) = &settings.selection else {
        return named.ok_or_else(|| Error::usage("give --journal LIB/JOURNAL, or --library"));
    };
    let mut waits = backoff(LONGEST_RETRY_WAIT);
    loop {
        match library::find_journal(host, settings, selection, named).await {
            Err(error) if is_outage(&error) => state.send(Message::SourceConnection(Err(error))),
            Err(error) if error.kind() != ErrorKind::Usage => {
                state.send(Message::Halt(HaltReason::Source, Some(error)))
            }
            found => return found.inspect(|journal| tracing::info!("following journal {journal}")),
        }
        sleep(waits.next().unwrap_or(LONGEST_RETRY_WAIT)).await;
    }
}

/// Ends only for a wrong set-up, before the host has ever answered.
pub async fn poll(
    Polling { host, code_page, start: first_start, interval }: Polling,
    journal: ObjectName,
    settings: Settings,
    woken: Arc<Notify>,
    state: StateHandle,
) -> Result<()> {
    let mut poller = Poller {
        journal: LiveJournal::new(host, journal, code_page),
        first_start,
        settings,
        state,
        progress: SourceProgress::default(),
        fetched: None,
        polls: 0,
        inactivity: None,
    };
    let (mut waits, mut has_answered) = (backoff(LONGEST_RETRY_WAIT), false);
    loop {
        let (reply, polls_before) = (poller.report(Vec::new()).await?, poller.polls);
        let outcome = poller.fetch(&reply).await;
        if let Err(error) = &outcome
            && error.kind() == ErrorKind::Usage
            && !has_answered
        {
            return Err(error.clone());
        }
        let mut failures = outcome.as_ref().err().into_iter().chain(&poller.inactivity).cloned();
        let (outage, halt) = (failures.clone().find(is_outage), failures.find(|error| !is_outage(error)));
        // An outage ends no halt: the failover that may follow would pass for clean.
        if halt.is_some() || outage.is_none() {
            poller.state.send(Message::Halt(HaltReason::Source, halt));
        }
        poller.state.send(Message::SourceConnection(outage.map_or(Ok(()), Err)));
        let Ok(events) = outcome else {
            sleep(waits.next().unwrap_or(LONGEST_RETRY_WAIT)).await;
            continue;
        };
        (waits, has_answered) = (backoff(LONGEST_RETRY_WAIT), true);
        let (reply, next_poll) = (poller.report(events).await?, Instant::now() + interval);
        let mut has_work = poller.polls > polls_before && poller.has_work(&reply);
        while !has_work && timeout_at(next_poll, woken.notified()).await.is_ok() {
            let reply = poller.report(Vec::new()).await?;
            has_work = poller.has_work(&reply);
        }
    }
}

fn is_outage(error: &Error) -> bool {
    error.kind() == ErrorKind::Unreachable
}

impl Poller {
    async fn report(&mut self, events: Vec<SourceEvent>) -> Result<SourceReply> {
        let mut reply = self.state.report(events, self.progress).await?;
        // Entries that wait were read for other maps, and may lack contents that are wanted now.
        while reply.start_over || reply.lob_tables != self.journal.lob_tables {
            self.journal.lob_tables = reply.lob_tables;
            (self.fetched, self.progress.is_complete) = (None, false);
            reply = self.state.report(vec![SourceEvent::AllGone], self.progress).await?;
        }
        Ok(reply)
    }

    /// Whether there is reason to poll before the interval is over.
    fn has_work(&self, reply: &SourceReply) -> bool {
        let has_more = self.progress.unfetched > 0 || !self.progress.is_complete;
        has_more && reply.last_entry.is_some() && reply.waiting < MAX_WAITING
    }

    /// A library loads its tables by itself, so it goes on after receivers that are gone.
    async fn pass_loss(&mut self, applied: Bookmark, error: Error) -> Result<Polled> {
        if self.settings.selection.is_none() || error.kind() != ErrorKind::Halted {
            return Err(error);
        }
        let Some(start) = library::start_after_loss(&self.journal, &self.settings, applied).await? else {
            return Err(error);
        };
        tracing::warn!("the receivers after entry {} are gone, so every table will be loaded anew", applied.sequence);
        self.journal.poll(start, FULL_POLL).await
    }

    async fn fetch(&mut self, reply: &SourceReply) -> Result<Vec<SourceEvent>> {
        let asked_at = Timestamp::now();
        // What an inactive journal holds is still read, but it is no sign of life.
        self.inactivity = self.journal.inactivity().await?;
        let mut events = Vec::from_iter(self.inactivity.is_none().then_some(SourceEvent::Alive(asked_at)));
        // Without the position there is no place to start, but the host can still prove to be alive.
        let Some(last_entry) = reply.last_entry else { return Ok(events) };
        let applied = last_entry.map(|last_entry| Bookmark {
            receiver: last_entry.receiver,
            sequence: last_entry.position.sequence,
            time: last_entry.time,
        });
        // With no poll waiting, the position is at the end of the last one, or another process has moved it further.
        let start = self.fetched.filter(|_| reply.waiting > 0).or(applied).map_or(self.first_start, Start::After);
        let has_room = reply.waiting < MAX_WAITING;
        let polled = match self.journal.poll(start, if has_room { FULL_POLL } else { COUNT_ONLY }).await {
            Err(error) if let Some(applied) = applied.filter(|_| reply.waiting == 0) => {
                self.pass_loss(applied, error).await?
            }
            polled => polled?,
        };
        // The first entry of a poll is the one that it started after.
        let dropped = if has_room { 0 } else { polled.entries.len().saturating_sub(1) as u64 };
        // Standby ends with an entry. Waiting for it makes the lag rise, and leaves a backlog that outlasts this process.
        let is_standby = self.inactivity.as_ref().is_some_and(|error| !is_outage(error));
        let unfetched = polled.behind.saturating_add(dropped).max(is_standby.into());
        if let Some(last) = polled.entries.last().filter(|_| has_room) {
            let end = Bookmark { receiver: last.receiver.known(), sequence: last.sequence, time: last.time };
            let name = end.receiver.map_or_else(|| "the journal".to_owned(), |receiver| format!("receiver {receiver}"));
            let input = Input::survey(Extract::in_memory(name, polled.entries))?;
            (self.fetched, self.polls) = (Some(end), self.polls + 1);
            events.push(SourceEvent::Read(self.polls.to_string().into(), input, Timestamp::now()));
        }
        self.progress = SourceProgress { has_started: true, is_complete: true, is_receiving: false, unfetched };
        Ok(events)
    }
}
