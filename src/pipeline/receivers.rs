//! Which of a journal's receivers no subscription needs any more.
//!
//! Extracts do not name their journal. So one subscription's trail gives the receivers and their order, and the others
//! can only hold them back: each that has a receiver of the same series, or whose receivers are not known.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;

use crate::journal::JournalTime;
use crate::name::{Name, ObjectName};
use crate::replica::{ReceiverHistory, ReceiverRecord};
use crate::source::live::Receiver;

/// A receiver, and why it must stay; `None` if it is finished. The finished ones come first.
pub struct ReceiverStatus {
    pub receiver: ObjectName,
    pub finished_at: Option<Timestamp>,
    pub kept: Option<String>,
}

pub struct Retention<'a> {
    pub own: &'a ReceiverHistory,
    pub others: Vec<&'a ReceiverHistory>,
    pub margin: Duration,
    /// By the replica's clock.
    pub now: Timestamp,
}

impl Retention<'_> {
    /// The receivers that the replica remembers, oldest first.
    pub fn remembered(&self) -> Vec<ReceiverStatus> {
        self.judge(&[])
    }

    /// The receivers of a host's chain, oldest first. Those before a finished one are finished too.
    pub fn of_chain(&self, chain: &[Receiver]) -> Vec<ReceiverStatus> {
        let remembered = self.judge(chain);
        let steps = self.steps().into_iter().map(|step| step.passed.next_time.at_latest());
        let known: HashMap<_, _> = remembered.iter().zip(steps).map(|known| (known.0.receiver, known)).collect();
        // One that was attached after the replica had left it is a newer bearer of the name.
        let verdict = |receiver: &Receiver| {
            let &(verdict, left) = known.get(&receiver.name)?;
            receiver.attached_at.is_some_and(|attached| attached <= left).then_some(verdict)
        };
        let position = self.own.last_entry.and_then(|last_entry| last_entry.receiver);
        let is_busy = |receiver: &Receiver| receiver.is_attached() || receiver.pending == Some(true);
        let limit = chain.iter().position(|one| is_busy(one) || Some(one.name) == position).unwrap_or(chain.len());
        let is_finished = |receiver: &Receiver| verdict(receiver).is_some_and(|verdict| verdict.kept.is_none());
        let finished = chain[..limit].iter().rposition(is_finished).map_or(0, |last| last + 1);
        let judge = |(place, receiver): (usize, &Receiver)| {
            let otherwise = match receiver {
                _ if receiver.is_attached() => "it is attached",
                _ if Some(receiver.name) == position => "the position is in it",
                _ if is_busy(receiver) => "the host says that a transaction in it is open",
                _ if place < limit => "no later receiver is finished yet",
                _ => "an earlier receiver is kept",
            };
            let reason = || verdict(receiver).and_then(|verdict| verdict.kept.clone()).unwrap_or(otherwise.to_owned());
            let finished_at = verdict(receiver).and_then(|verdict| verdict.finished_at);
            ReceiverStatus { receiver: receiver.name, finished_at, kept: (place >= finished).then(reason) }
        };
        chain.iter().enumerate().map(judge).collect()
    }

    /// Without those whose name has come round again.
    fn steps(&self) -> Vec<&ReceiverRecord> {
        let in_use =
            self.own.last_entry.map(|last_entry| [last_entry.receiver, last_entry.next_receiver]).unwrap_or_default();
        self.own.steps.iter().filter(|step| !in_use.contains(&Some(step.passed.receiver))).collect()
    }

    fn judge(&self, chain: &[Receiver]) -> Vec<ReceiverStatus> {
        let steps = self.steps();
        let series: HashSet<_> = names(self.own).chain(chain.iter().map(|one| one.name)).map(series_of).collect();
        let may_share = |other: &ReceiverHistory| {
            names(other).next().is_none() || names(other).any(|name| series.contains(&series_of(name)))
        };
        let others = self.others.iter().filter(|other| !other.promoted && may_share(other));
        let slowest = others.map(|other| (self.released_by(other, &steps), other)).min_by_key(|&(count, _)| count);
        let (mut verdicts, mut earlier) = (Vec::new(), None);
        for (place, step) in steps.iter().enumerate() {
            let by_other = || slowest.filter(|&(count, _)| place >= count).map(|(_, other)| self.holding(other));
            earlier = self.wait(step).or_else(by_other).or(earlier);
            verdicts.push(ReceiverStatus {
                receiver: step.passed.receiver,
                finished_at: step.finished_at,
                kept: earlier.clone(),
            });
        }
        let current = self.own.last_entry.and_then(|last_entry| last_entry.receiver);
        let kept = Some("the position is in it".to_owned());
        verdicts.extend(current.map(|receiver| ReceiverStatus { receiver, finished_at: None, kept }));
        verdicts
    }

    /// Why a subscription still needs a receiver that it has passed.
    fn wait(&self, step: &ReceiverRecord) -> Option<String> {
        let Some(finished) = step.finished_at else {
            return Some("a commit cycle that began in it, or before it, is open".to_owned());
        };
        let until = finished.checked_add(self.margin).unwrap_or(Timestamp::MAX);
        (until > self.now).then(|| format!("the margin ends at {until:.0}"))
    }

    /// How many of the steps, from the oldest on, another subscription has no need of.
    fn released_by(&self, other: &ReceiverHistory, steps: &[&ReceiverRecord]) -> usize {
        let current = self.own.last_entry.and_then(|last_entry| last_entry.receiver);
        let places: HashMap<_, _> =
            steps.iter().map(|step| step.passed.receiver).chain(current).zip(0usize..).collect();
        // A subscription that is a whole round of names behind is told by its times.
        let if_past = |count: usize, time: JournalTime| {
            steps.get(count.checked_sub(1)?).filter(|step| step.passed.last_time <= time.at_latest()).map(|_| count)
        };
        let done = other.steps.iter().take_while(|step| self.wait(step).is_none());
        let by_finished = done.clone().filter_map(|ReceiverRecord { passed, .. }| {
            if_past((places.get(&passed.receiver)? + 1).min(steps.len()), passed.next_time)
        });
        // One that began later never needed what lies before the first receiver that it still needs.
        let first_needed = match other.steps.get(done.count()) {
            Some(step) => Some((step.passed.receiver, step.passed.next_time)),
            None => other.last_entry.and_then(|last_entry| Some((last_entry.receiver?, last_entry.time))),
        };
        let by_needed =
            first_needed.filter(|_| !other.is_full()).and_then(|(name, time)| if_past(*places.get(&name)?, time));
        by_finished.chain(by_needed).max().unwrap_or(0)
    }

    fn holding(&self, other: &ReceiverHistory) -> String {
        let waiting = other.steps.iter().find_map(|step| Some((step.passed.receiver, self.wait(step)?)));
        let why = match (waiting, other.last_entry.and_then(|last_entry| last_entry.receiver)) {
            (Some((receiver, why)), _) => format!("has not finished {receiver}: {why}"),
            (None, Some(receiver)) => format!("is in {receiver}"),
            (None, None) => "may read this journal, and is in no known receiver (see --ignore-subscription)".to_owned(),
        };
        format!("subscription {:?} {why}", other.subscription)
    }
}

fn names(trail: &ReceiverHistory) -> impl Iterator<Item = ObjectName> {
    let current =
        trail.last_entry.into_iter().flat_map(|last_entry| [last_entry.receiver, last_entry.next_receiver]).flatten();
    trail.steps.iter().map(|step| step.passed.receiver).chain(current)
}

/// What stays the same under `CHGJRN JRNRCV(*GEN)`: the library, and up to six characters before a number of four digits.
fn series_of(receiver: ObjectName) -> ObjectName {
    let units = receiver.name.units();
    let is_digit = |unit: &&u16| u8::try_from(**unit).is_ok_and(|byte| byte.is_ascii_digit());
    let stem = units.len() - units.iter().rev().take(4).take_while(is_digit).count();
    ObjectName::new(receiver.library, Name::from_units(units.iter().copied().take(stem.min(6))))
}
