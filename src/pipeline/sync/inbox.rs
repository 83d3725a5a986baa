//! The extracts that have arrived and are not applied yet, and which of them can be applied next.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::error::Error;
use crate::journal::Position;
use crate::pipeline::backlog::Pending;
use crate::pipeline::input::{self, Input};
use crate::reader::{History, LastEntry, Plan, Rules, Span};
use crate::schema::Maps;

pub struct Inbox {
    maps: Maps,
    waiting: BTreeMap<PathBuf, Letter>,
    /// Files that no later arrival can help, with the cause.
    rejected: BTreeMap<PathBuf, String>,
    /// As of the last run; `None` until this process has been the writer.
    history: Option<History>,
    /// Ahead of the history while a run is under way.
    last_entry: Option<LastEntry>,
    applied_at: Option<Timestamp>,
    /// Counts the times that the position was found elsewhere than this process had left it.
    pub jumps: u64,
    /// Applied, for the source to take note of.
    pub done: Vec<PathBuf>,
    /// Entries that the source knows of and has not delivered.
    pub undelivered: u64,
    /// The source has yet to look at extracts that may belong before those delivered.
    pub incomplete: bool,
}

#[derive(Clone)]
pub struct Letter {
    pub key: PathBuf,
    pub input: Input,
    /// When the extract was known to exist.
    pub seen: Timestamp,
    /// Why it was refused. Another arrival, or other maps, may change that.
    refusal: Option<String>,
    retry: bool,
}

pub enum Next {
    Nothing,
    /// In journal order.
    Apply(Vec<Letter>),
    /// All that waits lies beyond a hole.
    Gap(Error),
}

impl Inbox {
    pub fn new(maps: Maps) -> Self {
        Self {
            maps,
            waiting: BTreeMap::new(),
            rejected: BTreeMap::new(),
            history: None,
            last_entry: None,
            applied_at: None,
            jumps: 0,
            done: Vec::new(),
            undelivered: 0,
            incomplete: false,
        }
    }

    pub fn deliver(&mut self, key: PathBuf, input: Input, seen: Timestamp) {
        self.withdraw(&key);
        // That was an earlier state of the file.
        self.done.retain(|done| *done != key);
        let known = self.history.clone().map(|history| input::plan(history, std::slice::from_ref(&input), &self.maps));
        if known.is_some_and(|plan| plan.parts().is_empty()) {
            return self.done.push(key);
        }
        self.retry_refused();
        self.waiting.insert(key.clone(), Letter { key, input, seen, refusal: None, retry: false });
    }

    pub fn reject(&mut self, key: PathBuf, cause: &Error) {
        self.waiting.remove(&key);
        let cause = cause.to_string();
        if self.rejected.get(&key) != Some(&cause) {
            tracing::error!("{cause}");
            self.rejected.insert(key, cause);
        }
    }

    pub fn withdraw(&mut self, key: &PathBuf) {
        self.waiting.remove(key);
        self.rejected.remove(key);
    }

    pub fn withdraw_all(&mut self) {
        self.waiting.clear();
        self.rejected.clear();
    }

    pub fn waiting(&self) -> usize {
        self.waiting.len()
    }

    /// A test of whether an extract may be what those that wait are waiting for: it goes on from the position, or it
    /// starts before them all.
    pub fn wanted(&self) -> impl Fn(Span) -> bool + use<> {
        let sound = self.waiting.values().filter(|letter| letter.refusal.is_none());
        let earliest =
            sound.filter_map(|letter| letter.input.survey.segments.first()).map(|first| first.span.earliest).min();
        let next = self.position().map(|position| position.next().sequence);
        move |span| {
            next.is_some_and(|next| span.has_number(next)) || earliest.is_none_or(|earliest| span.earliest < earliest)
        }
    }

    pub fn refusal(&self) -> Option<&str> {
        let refused = self.waiting.values().filter_map(|letter| letter.refusal.as_ref());
        self.rejected.values().chain(refused).next().map(String::as_str)
    }

    /// Where the replica stands, once that is known.
    pub fn last_entry(&self) -> Option<Option<LastEntry>> {
        self.history.as_ref().map(|_| self.last_entry)
    }

    pub fn applied_at(&self) -> Option<Timestamp> {
        self.applied_at
    }

    pub fn use_maps(&mut self, maps: Maps) {
        self.maps = maps;
        self.retry_refused();
    }

    pub fn advance(&mut self, last_entry: Option<LastEntry>) {
        self.last_entry = last_entry;
    }

    /// Takes the replica's word for where it stands.
    pub fn stand(&mut self, history: &History, applied_at: Option<Timestamp>) {
        if self.history.is_none() || history.position() != self.position() {
            self.jumps += 1;
            self.retry_refused();
        }
        (self.history, self.last_entry, self.applied_at) = (Some(history.clone()), history.last_entry, applied_at);
    }

    pub fn position(&self) -> Option<Position> {
        self.last_entry.map(|last_entry| last_entry.position)
    }

    pub fn pending(&self, zone: &TimeZone) -> Pending {
        let letters: Vec<_> = self.waiting.values().collect();
        let pending = Pending::of(&self.plan(&letters), self.last_entry, zone, |extract| letters[extract].seen);
        // Entries that are not delivered yet may hold a commit, as early as the last entry that is.
        let undelivered_since = || {
            let now = Timestamp::now();
            let ends = letters.iter().filter_map(|letter| {
                Some(letter.input.survey.segments.last()?.last_time.instant(zone, letter.seen).min(letter.seen))
            });
            ends.max()
                .or(self.last_entry.map(|last_entry| last_entry.time.instant(zone, now).min(now)))
                .filter(|_| self.undelivered > 0)
        };
        Pending {
            entries: pending.entries.saturating_add(self.undelivered),
            waiting_since: pending.waiting_since.or_else(undelivered_since),
            ..pending
        }
    }

    /// The extracts up to the first hole. Those beyond it arrived early, and wait.
    pub fn next(&self, rules: Rules) -> Next {
        let holes_wait = rules.require_overlap && !rules.allow_gap;
        // With nothing to overlap, only the order in which extracts are applied keeps an older one from being lost.
        if self.incomplete && !(holes_wait && self.last_entry.is_some()) {
            return Next::Nothing;
        }
        let letters: Vec<_> = self.waiting.values().filter(|letter| letter.refusal.is_none() || letter.retry).collect();
        if letters.is_empty() {
            return Next::Nothing;
        }
        let plan = self.plan(&letters);
        let mut starts = vec![None; letters.len()];
        plan.parts().iter().rev().for_each(|part| starts[part.extract] = Some(part.first()));
        let hole = plan.holes().into_iter().next().filter(|_| holes_wait);
        let mut ready: Vec<_> = starts
            .into_iter()
            .zip(letters)
            .filter(|(start, _)| hole.as_ref().is_none_or(|hole| *start < Some(hole.at)))
            .collect();
        ready.sort_by_key(|&(start, _)| start);
        match hole.filter(|_| ready.is_empty()) {
            Some(_) if self.incomplete => Next::Nothing,
            Some(hole) => Next::Gap(Error::refused(format!(
                "{}. It waits for the entries in between; if they are gone for good, start once with --allow-gap",
                hole.reason
            ))),
            None => Next::Apply(ready.into_iter().map(|(_, letter)| letter.clone()).collect()),
        }
    }

    /// Takes the outcome of applying letters, after [`Self::stand`]. One that a delay has cut short goes on waiting.
    pub fn settle(&mut self, letters: &[Letter], refusal: Option<&Error>) {
        let plan = self.plan(&letters.iter().collect::<Vec<_>>());
        let mut has_more = vec![false; letters.len()];
        plan.new_parts().for_each(|part| has_more[part.extract] = true);
        for (letter, has_more) in letters.iter().zip(has_more) {
            // The file may have grown, and been delivered again, meanwhile.
            let same = |now: &&mut Letter| Arc::ptr_eq(&now.input.survey, &letter.input.survey);
            let Some(waiting) = self.waiting.get_mut(&letter.key).filter(same) else { continue };
            match (refusal, has_more) {
                (None, true) => waiting.refusal = None,
                (None, false) => self.done.extend(self.waiting.remove(&letter.key).map(|letter| letter.key)),
                (Some(cause), true) => {
                    waiting.retry = false;
                    if waiting.refusal.replace(cause.to_string()) != waiting.refusal {
                        tracing::error!("{cause}");
                    }
                }
                (Some(cause), false) => self.reject(letter.key.clone(), cause),
            }
        }
    }

    /// Whether a commit that waits, or a whole extract, is at least as old as `due`.
    pub fn is_due(&self, zone: &TimeZone, due: Timestamp) -> bool {
        let ended = |letter: &Letter| {
            letter.input.survey.segments.last().is_none_or(|last| last.last_time.instant(zone, letter.seen) <= due)
        };
        self.pending(zone).oldest.is_some_and(|oldest| oldest <= due) || self.waiting.values().any(ended)
    }

    fn plan(&self, letters: &[&Letter]) -> Plan {
        let inputs: Vec<_> = letters.iter().map(|letter| letter.input.clone()).collect();
        input::plan(self.history.clone().unwrap_or_default(), &inputs, &self.maps)
    }

    fn retry_refused(&mut self) {
        self.waiting.values_mut().for_each(|letter| letter.retry = true);
    }
}
