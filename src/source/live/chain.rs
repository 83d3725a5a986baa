//! A journal's receivers, in the order of their links.

use std::collections::{HashMap, HashSet};

use super::failures::printable;
use super::host::Host;
use super::row::Row;
use crate::db2::quote::string;
use crate::error::{Error, Result};
use crate::journal::JournalTime;
use crate::name::ObjectName;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Receiver {
    pub name: ObjectName,
    /// `ATTACHED`, `ONLINE`, `SAVED`, `FREED` or `PARTIAL`.
    pub status: String,
    pub first: u64,
    pub last: u64,
    pub attached_at: Option<JournalTime>,
    pub detached_at: Option<JournalTime>,
    pub previous: Option<ObjectName>,
    pub next: Option<ObjectName>,
    /// Whether it holds entries of a transaction that is still open, if the system says.
    pub pending: Option<bool>,
}

impl Receiver {
    pub fn is_attached(&self) -> bool {
        self.status == "ATTACHED"
    }

    pub fn is_readable(&self) -> bool {
        matches!(self.status.as_str(), "ATTACHED" | "ONLINE" | "SAVED")
    }

    pub(super) fn holds(&self, sequence: u64) -> bool {
        (self.first..=self.last).contains(&sequence)
    }

    /// Whether `next` follows this one directly, with no restart of the numbers.
    pub(super) fn runs_into(&self, next: &Self) -> bool {
        self.next == Some(next.name) && self.last < next.first
    }

    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            name: ObjectName::new(row.required("JOURNAL_RECEIVER_LIBRARY")?, row.required("JOURNAL_RECEIVER_NAME")?),
            status: printable(row.text("STATUS")?),
            first: row.optional("FIRST_SEQUENCE_NUMBER")?.unwrap_or(0),
            last: row.optional("LAST_SEQUENCE_NUMBER")?.unwrap_or(0),
            attached_at: row.optional("ATTACH_TIMESTAMP")?,
            detached_at: row.optional("DETACH_TIMESTAMP")?,
            previous: row.object("PREVIOUS_JOURNAL_RECEIVER_LIBRARY", "PREVIOUS_JOURNAL_RECEIVER")?,
            next: row.object("NEXT_JOURNAL_RECEIVER_LIBRARY", "NEXT_JOURNAL_RECEIVER")?,
            pending: row.switch("PENDING_TRANSACTIONS")?,
        })
    }
}

impl Host {
    /// Oldest first.
    pub async fn receivers(&self, journal: ObjectName) -> Result<Vec<Receiver>> {
        Chain::read(self, journal)
            .await
            .map(|chain| chain.0)
            .map_err(|error| error.at(format_args!("journal {journal}")))
    }
}

/// The receivers that the system lists, oldest first. Just after a switch the list can be behind.
pub(super) struct Chain(pub Vec<Receiver>);

impl Chain {
    pub async fn read(host: &Host, journal: ObjectName) -> Result<Self> {
        let listed = list(host, journal, "").await?;
        if listed.is_empty() {
            return Err(Error::halted(
                "the host lists no receivers for it. Check the journal's name, and that the user has *USE \
                 authority to the journal and its receivers",
            ));
        }
        Ok(Self::link(listed))
    }

    /// The whole list takes seconds on a large system, so `known` serves for as long as its last receiver is attached,
    /// and only that one is asked for. It may then still list an older receiver that is gone.
    pub async fn refresh(known: Option<Self>, host: &Host, journal: ObjectName) -> Result<Self> {
        if let Some(mut chain) = known
            && let Some(old) = chain.0.last_mut().filter(|last| last.is_attached())
        {
            let (library, name) = (string(old.name.library), string(old.name.name));
            let only = format!(" AND JOURNAL_RECEIVER_LIBRARY = {library} AND JOURNAL_RECEIVER_NAME = {name}");
            let is_same = |new: &Receiver| new.is_attached() && new.attached_at == old.attached_at;
            if let Some(new) = list(host, journal, &only).await?.pop().filter(is_same) {
                *old = new;
                return Ok(chain);
            }
        }
        Self::read(host, journal).await
    }

    /// Orders receivers by their links to each other, since names are used again and clocks can go back. Times order
    /// only the pieces of a broken chain.
    fn link(mut listed: Vec<Receiver>) -> Self {
        let followers: HashMap<_, _> = listed.iter().filter_map(|one| Some((one.previous?, one.name))).collect();
        for receiver in listed.iter_mut().filter(|receiver| !receiver.is_attached()) {
            receiver.next = receiver.next.or(followers.get(&receiver.name).copied());
        }
        let linked: HashSet<_> = listed.iter().filter_map(|receiver| receiver.next).collect();
        listed.sort_by_key(|receiver| (linked.contains(&receiver.name), receiver.attached_at));
        let starts: Vec<_> = listed.iter().map(|receiver| receiver.name).collect();
        let mut left: HashMap<_, _> = listed.into_iter().map(|receiver| (receiver.name, receiver)).collect();
        let piece = |start| {
            let first = left.remove(&start);
            std::iter::successors(first, |receiver: &Receiver| left.remove(&receiver.next?)).collect()
        };
        let mut pieces: Vec<Vec<Receiver>> = starts.into_iter().map(piece).collect();
        pieces.sort_by_key(|piece| piece.last().is_some_and(Receiver::is_attached));
        Self(pieces.concat())
    }

    pub fn attached(&self) -> Result<&Receiver> {
        self.0.last().filter(|receiver| receiver.is_attached()).ok_or_else(|| not_listed_yet("the attached receiver"))
    }

    /// The receiver of this name and all after it; empty if it is not listed.
    pub fn onward(&self, name: ObjectName) -> &[Receiver] {
        self.0.iter().position(|receiver| receiver.name == name).map_or(&[], |index| &self.0[index..])
    }

    /// Why a receiver that held an entry at `time` is not listed: it is too new for the list, or it is gone.
    pub fn missing(&self, name: ObjectName, time: Option<JournalTime>) -> Error {
        let preceded = self.0.iter().any(|receiver| receiver.previous == Some(name));
        let newest = |last: &Receiver| last.next == Some(name) || last.attached_at.is_some_and(|at| Some(at) < time);
        if !preceded && self.0.last().is_some_and(newest) {
            not_listed_yet(&format!("receiver {name}"))
        } else {
            lost(&format!("receiver {name} is no longer on the system"))
        }
    }
}

async fn list(host: &Host, journal: ObjectName, condition: &str) -> Result<Vec<Receiver>> {
    let sql = format!(
        "SELECT JOURNAL_RECEIVER_LIBRARY, JOURNAL_RECEIVER_NAME, STATUS, \
         VARCHAR(FIRST_SEQUENCE_NUMBER) AS FIRST_SEQUENCE_NUMBER, \
         VARCHAR(LAST_SEQUENCE_NUMBER) AS LAST_SEQUENCE_NUMBER, VARCHAR(ATTACH_TIMESTAMP) AS ATTACH_TIMESTAMP, \
         VARCHAR(DETACH_TIMESTAMP) AS DETACH_TIMESTAMP, PREVIOUS_JOURNAL_RECEIVER_LIBRARY, \
         PREVIOUS_JOURNAL_RECEIVER, NEXT_JOURNAL_RECEIVER_LIBRARY, NEXT_JOURNAL_RECEIVER, PENDING_TRANSACTIONS \
         FROM QSYS2.JOURNAL_RECEIVER_INFO WHERE JOURNAL_LIBRARY = {} AND JOURNAL_NAME = {}{condition}",
        string(journal.library),
        string(journal.name)
    );
    host.query(&sql).await?.iter().map(Receiver::from_row).collect()
}

fn not_listed_yet(what: &str) -> Error {
    Error::unreachable(format!(
        "the host does not list {what} yet, as happens just after a switch. If this lasts, give the user *USE \
         authority to it"
    ))
}

pub(super) fn lost(cause: &str) -> Error {
    Error::halted(format!(
        "{cause}, so entries that the replica needs cannot be read, and they are never skipped. Restore the \
         receiver (RSTOBJ), or reload every table under a new subscription. CHGJRN DLTRCV(*NO) keeps receivers"
    ))
}
