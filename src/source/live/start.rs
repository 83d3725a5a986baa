//! Finding the entry that a poll starts with.

use super::chain::{Chain, Receiver, lost};
use super::journal::LiveJournal;
use crate::error::{Error, ErrorKind, Result};
use crate::journal::{Entry, EntryType, JournalTime, Point};
use crate::name::ObjectName;
use crate::source::read_data_names;

/// Overlapping transactions can push the start back without end. After this many steps the search stops, and the cycle
/// that it cuts is reported as a gap.
const MAX_STEPS_BACK: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// After the replica's position.
    After(Bookmark),
    /// With no position: the entry with this number, or the first since this time.
    At(Point),
    /// With no position: the journal's newest entry, moved back until no transaction is cut in two.
    Head,
    /// Past a gap: the first entry of this receiver.
    Receiver(ObjectName),
}

/// The last entry that the replica has taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bookmark {
    /// Unknown if the entry came from a `*TYPE1` to `*TYPE4` file.
    pub receiver: Option<ObjectName>,
    pub sequence: u64,
    pub time: JournalTime,
}

impl Bookmark {
    /// Times are compared in whole seconds, since some extracts have no more.
    pub(super) fn is_at(self, entry: &Entry) -> bool {
        let second = |time: JournalTime| time.0.div_euclid(1_000_000);
        self.sequence == entry.sequence && second(self.time) == second(entry.time)
    }

    pub(super) fn not_in(self, place: &str) -> Error {
        Error::halted(format!(
            "the replica stands at entry {} of {}, which is not in {place}. Check the host and --journal. If the \
             receiver that held it was deleted, restore it (RSTOBJ), or reload every table under a new subscription",
            self.sequence, self.time
        ))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Place {
    pub receiver: ObjectName,
    pub sequence: u64,
    /// What the entry here must match, if the replica has it already.
    pub applied: Option<Bookmark>,
}

impl Place {
    fn new(receiver: &Receiver, sequence: u64) -> Self {
        Self { receiver: receiver.name, sequence, applied: None }
    }
}

impl LiveJournal {
    pub(super) async fn find(&self, chain: &Chain, start: Start) -> Result<Place> {
        let bookmark = match start {
            Start::After(bookmark) => bookmark,
            Start::At(Point::Sequence(sequence)) => return by_number(chain, sequence),
            Start::At(Point::Time(time)) => return self.by_time(chain, time).await,
            Start::Receiver(name) => {
                let receiver = chain.onward(name).first().ok_or_else(|| chain.missing(name, None))?;
                return Ok(Place::new(receiver, receiver.first));
            }
            Start::Head => return self.before_open_work(chain).await,
        };
        let receiver = match bookmark.receiver {
            Some(receiver) => receiver,
            None => self.receiver_of(chain, bookmark).await?,
        };
        let listed = chain.onward(receiver).first();
        if !listed.is_some_and(Receiver::is_readable)
            && let Some(place) = self.right_after(chain, receiver, bookmark.sequence).await?
        {
            return Ok(place);
        }
        listed.ok_or_else(|| chain.missing(receiver, Some(bookmark.time)))?;
        Ok(Place { receiver, sequence: bookmark.sequence, applied: Some(bookmark) })
    }

    /// A receiver that is gone is not needed if the next one names it, and starts with the very next number.
    async fn right_after(&self, chain: &Chain, gone: ObjectName, sequence: u64) -> Result<Option<Place>> {
        for next in chain.0.iter().filter(|one| one.is_readable() && Some(one.first) == sequence.checked_add(1)) {
            if let Some(mut entry) = self.span(next, Some(next.first), Some(next.first)).first(&self.host).await? {
                read_data_names(&mut entry, self.code_page);
                if entry.kind == EntryType::PR && entry.related == gone {
                    return Ok(Some(Place::new(next, next.first)));
                }
            }
        }
        Ok(None)
    }

    async fn receiver_of(&self, chain: &Chain, bookmark: Bookmark) -> Result<ObjectName> {
        let (mut found, mut failure) = (Vec::new(), None);
        let at = Some(bookmark.sequence);
        for receiver in chain.0.iter().filter(|one| one.is_readable() && one.holds(bookmark.sequence)) {
            match self.span(receiver, at, at).first(&self.host).await {
                Ok(entry) => found.extend(entry.filter(|entry| bookmark.is_at(entry)).map(|_| receiver)),
                // In another numbering the number can be a hole, which the host may answer with an error.
                Err(error) if error.kind() == ErrorKind::Halted => failure = Some(error),
                Err(error) => return Err(error),
            }
        }
        match found[..] {
            [receiver] => Ok(receiver.name),
            [] => Err(failure.unwrap_or_else(|| bookmark.not_in("any receiver on the system"))),
            _ => Err(Error::refused(format!(
                "the replica stands at entry {} of {}, which occurs in {}. Apply a *TYPE5 extract first, since it \
                 names its receivers",
                bookmark.sequence,
                bookmark.time,
                names(&found)
            ))),
        }
    }

    async fn by_time(&self, chain: &Chain, time: JournalTime) -> Result<Place> {
        let attached = chain.attached()?;
        // Of a time that the clock passed twice, the first counts: starting early loses nothing.
        let current = |one: &&Receiver| one.detached_at.is_none_or(|detached| time <= detached);
        let receiver = chain.0.iter().find(current).unwrap_or(attached);
        let oldest = !chain.0.iter().any(|one| one.next == Some(receiver.name));
        if oldest && receiver.previous.is_some() && receiver.attached_at.is_some_and(|at| time.at_latest() < at) {
            return Err(Error::usage(format!(
                "the receivers that covered {time} are gone; restore them, or start at entry {}",
                receiver.first
            )));
        }
        if !receiver.is_readable() {
            return Err(lost(&format!("receiver {} has the status {}", receiver.name, receiver.status)));
        }
        let sequence = self.span(receiver, None, None).first_since(&self.host, time).await?;
        Ok(Place::new(receiver, sequence.unwrap_or(receiver.last)))
    }

    /// The system tells only which receivers hold open work, not which entries. The first entry of such a receiver
    /// can in turn lie inside an older transaction; a cycle's id is the number of its first entry.
    async fn before_open_work(&self, chain: &Chain) -> Result<Place> {
        let attached = chain.attached()?;
        // Cycles do not outlive a restart of the numbers.
        let mut numbering = chain.0.chunk_by(|one, next| one.is_readable() && one.runs_into(next));
        let receivers = numbering.next_back().unwrap_or_default();
        let pending = receivers.iter().find(|one| one.pending.unwrap_or(one.is_attached()));
        let mut place = pending.map_or(Place::new(attached, attached.last), |one| Place::new(one, one.first));
        let mut checked = None;
        for _ in 0..MAX_STEPS_BACK {
            let mut oldest = place.sequence;
            let overlaps = |one: &&Receiver| place.sequence <= one.last && checked.is_none_or(|to| one.first <= to);
            for receiver in receivers.iter().filter(overlaps) {
                let inside = |sequence: &u64| receiver.holds(*sequence);
                let span = self.span(receiver, Some(place.sequence).filter(inside), checked.filter(inside));
                oldest = oldest.min(span.oldest_cycle(&self.host).await?.unwrap_or(oldest));
            }
            let Some(receiver) = receivers.iter().find(|one| oldest < place.sequence && one.holds(oldest)) else {
                break;
            };
            (checked, place) = (Some(place.sequence), Place::new(receiver, oldest));
        }
        Ok(place)
    }
}

fn by_number(chain: &Chain, sequence: u64) -> Result<Place> {
    let found: Vec<_> = chain.0.iter().filter(|receiver| receiver.holds(sequence)).collect();
    match found[..] {
        [receiver] => Ok(Place::new(receiver, sequence)),
        [] => Err(Error::usage(format!("no receiver on the system holds entry {sequence}; start at another entry"))),
        _ => Err(Error::usage(format!(
            "entry {sequence} occurs in {}, since the numbers restarted; start at a time instead",
            names(&found)
        ))),
    }
}

fn names(receivers: &[&Receiver]) -> String {
    receivers.iter().map(|receiver| receiver.name.to_string()).collect::<Vec<_>>().join(" and ")
}
