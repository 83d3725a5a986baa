//! Polling a journal across its receivers.

use std::collections::BTreeSet;
use std::sync::{Mutex, Once, PoisonError};

use super::chain::{Chain, Receiver, lost};
use super::entries::{Limit, Span, size};
use super::host::Host;
use super::settings::CACHING;
use super::start::{Place, Start};
use crate::error::{Error, ErrorKind, Result};
use crate::journal::{Entry, EntryType};
use crate::name::ObjectName;
use crate::schema::CodePage;
use crate::source::read_data_names;

/// Above any sensible limit, and small enough for SQL's `FETCH FIRST`.
const MAX_POLL_ENTRIES: usize = 1_000_000;

pub struct LiveJournal {
    pub(super) host: Host,
    pub(super) name: ObjectName,
    pub(super) code_page: CodePage,
    /// The start that was last found. Finding one can take many queries, and "the newest entry" must stay the same
    /// entry until something has been applied.
    found: Option<(Start, Place)>,
    /// The receivers as they were last listed, unless something has failed since.
    chain: Mutex<Option<Chain>>,
    told_of_cache: Once,
    /// The tables whose entries come with the contents of their LOBs.
    pub lob_tables: BTreeSet<ObjectName>,
}

#[derive(Debug, Default)]
pub struct Polled {
    /// Empty if nothing is new. Otherwise the bookmarked entry comes first, unless it ended a receiver that is
    /// gone: then the `J PR` with the very next number does.
    pub entries: Vec<Entry>,
    /// How many entries are known beyond these. It goes by sequence numbers, so it includes the system's hidden
    /// entries.
    pub behind: u64,
}

impl LiveJournal {
    /// `code_page` is that of the object names in entries' data.
    pub fn new(host: Host, name: ObjectName, code_page: CodePage) -> Self {
        let (chain, told_of_cache, lob_tables) = (Mutex::default(), Once::new(), BTreeSet::new());
        Self { host, name, code_page, found: None, chain, told_of_cache, lob_tables }
    }

    pub fn name(&self) -> ObjectName {
        self.name
    }

    pub fn host(&self) -> &Host {
        &self.host
    }

    /// Why the journal does not take the source's changes now, if it does not. A poll cannot tell that from a quiet day.
    pub async fn inactivity(&self) -> Result<Option<Error>> {
        let settings = self.host.journal_settings(self.name).await?;
        if settings.caches {
            self.told_of_cache.call_once(|| tracing::warn!("journal {}: {CACHING}", self.name));
        }
        Ok(settings.inactivity().map(|error| self.name_journal(error)))
    }

    /// A copy is of no use while the changes after it are not journaled.
    pub async fn require_active(&self) -> Result<()> {
        self.inactivity().await?.map_or(Ok(()), Err)
    }

    /// The number of the newest entry that a poll can return. The system hides some internal entries, so this can be
    /// lower than the receiver's last number, which the position would then never reach.
    pub async fn last_shown(&self) -> Result<u64> {
        const RECENT: u64 = 200;
        self.require_active().await?;
        let chain = self.take_chain().await.map_err(|error| self.name_journal(error))?;
        let attached = chain.attached().map_err(|error| self.name_journal(error))?;
        let from = attached.last.saturating_sub(RECENT - 1).max(attached.first);
        let recent = self.span(attached, Some(from), Some(attached.last));
        let entries =
            recent.read(&self.host, RECENT as usize, |_, _| false).await.map_err(|error| self.name_journal(error))?;
        let last = entries.last().map_or(attached.last, |entry| entry.sequence);
        self.keep(chain);
        Ok(last)
    }

    /// The next entries. A problem further on, such as a lost receiver, is an error only once all entries before it
    /// have been returned.
    pub async fn poll(&mut self, start: Start, limit: Limit) -> Result<Polled> {
        let polled = match self.read(start, limit).await {
            // The list of receivers may have been out of date. Error texts depend on the host's language and cannot
            // show that, so read again with a new list.
            Err(error) if error.kind() == ErrorKind::Halted => self.read(start, limit).await,
            polled => polled,
        };
        polled.map_err(|error| self.name_journal(error))
    }

    async fn read(&mut self, start: Start, limit: Limit) -> Result<Polled> {
        let chain = self.take_chain().await?;
        let place = match self.found {
            Some((known, place)) if known == start && !chain.onward(place.receiver).is_empty() => place,
            Some((Start::Head, place)) if start == Start::Head => return Err(chain.missing(place.receiver, None)),
            _ => self.find(&chain, start).await?,
        };
        self.found = Some((start, place));
        let overlap = usize::from(place.applied.is_some());
        let mut batch = Batch { entries: Vec::new(), bytes: 0, overlap, limit };
        let mut ahead = chain.onward(place.receiver);
        let obstacle = loop {
            let [receiver, rest @ ..] = ahead else { return Err(chain.missing(place.receiver, None)) };
            if !receiver.is_readable() {
                break Some(lost(&format!("receiver {} has the status {}", receiver.name, receiver.status)));
            }
            let from = (receiver.name == place.receiver).then_some(place);
            if let Err(failure) = self.read_receiver(receiver, from, &mut batch).await {
                break Some(failure);
            }
            if batch.is_full() {
                break None;
            }
            if receiver.is_attached() {
                // Whatever numbers remain belong to hidden entries.
                ahead = rest;
                break None;
            }
            if let Err(obstacle) = may_leave(&chain, receiver, rest.first(), batch.entries.last()) {
                break Some(obstacle);
            }
            ahead = rest;
        };
        let behind = batch.behind(ahead).max(obstacle.is_some().into());
        if obstacle.is_none() {
            self.keep(chain);
        }
        if batch.entries.len() <= overlap {
            return obstacle.map_or(Ok(Polled { entries: Vec::new(), behind }), Err);
        }
        batch.entries.iter_mut().for_each(|entry| read_data_names(entry, self.code_page));
        Ok(Polled { entries: batch.entries, behind })
    }

    async fn read_receiver(&self, receiver: &Receiver, from: Option<Place>, batch: &mut Batch) -> Result<()> {
        let applied = from.and_then(|place| place.applied);
        let first = from.map_or(receiver.first, |place| place.sequence);
        if receiver.is_attached() && first > receiver.last {
            return Err(Error::halted(format!(
                "entry {first} lies beyond the last of the attached receiver {}, which is {}. Check the host and \
                 --journal; if the journal was created anew, reload every table under a new subscription",
                receiver.name, receiver.last
            )));
        }
        if receiver.is_attached() && first == receiver.last && applied.is_some() {
            return Ok(());
        }
        // The listed end of a detached receiver can be stale, so it is read to its true end.
        let span =
            self.span(receiver, from.map(|place| place.sequence), receiver.is_attached().then_some(receiver.last));
        let had = batch.entries.len();
        let is_enough = |count, bytes| batch.is_full_at(had + count, batch.bytes + bytes);
        let mut entries = span.read(&self.host, batch.most() - had, is_enough).await?;
        if let Some(bookmark) = applied
            && !entries.first().is_some_and(|entry| bookmark.is_at(entry))
        {
            return Err(bookmark.not_in(&format!("receiver {}", receiver.name)));
        }
        if batch.limit.with_lobs && !self.lob_tables.is_empty() {
            // The bookmarked entry was read whole by an earlier poll.
            let mut new = entries.split_off(usize::from(applied.is_some()));
            let (known, known_bytes) = (entries.len(), entries.iter().map(size).sum::<usize>());
            let is_enough = |count, bytes| is_enough(known + count, known_bytes + bytes);
            span.read_lobs(&self.host, &self.lob_tables, &mut new, is_enough).await?;
            entries.append(&mut new);
        }
        batch.bytes += entries.iter().map(size).sum::<usize>();
        batch.entries.extend(entries);
        Ok(())
    }

    pub(super) fn span(&self, receiver: &Receiver, from: Option<u64>, to: Option<u64>) -> Span {
        Span { journal: self.name, receiver: receiver.name, from, to }
    }

    async fn take_chain(&self) -> Result<Chain> {
        let known = self.chain.lock().unwrap_or_else(PoisonError::into_inner).take();
        Chain::refresh(known, &self.host, self.name).await
    }

    fn keep(&self, chain: Chain) {
        *self.chain.lock().unwrap_or_else(PoisonError::into_inner) = Some(chain);
    }

    fn name_journal(&self, error: Error) -> Error {
        error.at(format_args!("journal {}", self.name))
    }
}

/// A detached receiver is left only when its end has been seen, and only for the one that it links to.
fn may_leave(chain: &Chain, receiver: &Receiver, listed: Option<&Receiver>, tail: Option<&Entry>) -> Result<()> {
    let tail = tail.filter(|tail| tail.receiver == receiver.name);
    if !tail.is_some_and(|tail| tail.kind == EntryType::NR || tail.sequence >= receiver.last) {
        return Err(Error::unreachable(format!(
            "the host's answer ended before entry {}, the last of receiver {}",
            receiver.last, receiver.name
        )));
    }
    match (receiver.next, listed) {
        (Some(next), Some(listed)) if next == listed.name && listed.previous.is_none_or(|one| one == receiver.name) => {
            Ok(())
        }
        (Some(next), _) if chain.onward(next).is_empty() => Err(chain.missing(next, None)),
        (None, None) => chain.attached().map(drop),
        _ => Err(lost(&format!("the chain of receivers breaks after {}", receiver.name))),
    }
}

struct Batch {
    entries: Vec<Entry>,
    bytes: usize,
    /// How many of the entries are not new.
    overlap: usize,
    limit: Limit,
}

impl Batch {
    fn most(&self) -> usize {
        self.limit.entries.clamp(self.overlap + 1, MAX_POLL_ENTRIES)
    }

    fn is_full_at(&self, count: usize, bytes: usize) -> bool {
        count >= self.most() || (count > self.overlap && bytes >= self.limit.bytes)
    }

    fn is_full(&self) -> bool {
        self.is_full_at(self.entries.len(), self.bytes)
    }

    fn behind(&self, ahead: &[Receiver]) -> u64 {
        let left = |receiver: &Receiver| match self.entries.last() {
            Some(tail) if tail.receiver == receiver.name => receiver.last.saturating_sub(tail.sequence),
            _ => receiver.last.saturating_sub(receiver.first).saturating_add(1),
        };
        ahead.iter().map(left).fold(0, u64::saturating_add)
    }
}
