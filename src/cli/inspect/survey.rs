//! The first pass: what the files span, and how many entries of each kind they hold.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use super::each_entry;
use super::outcomes::Outcomes;
use crate::error::Result;
use crate::journal::{Entry, EntryType, JournalTime, Point};
use crate::name::ObjectName;
use crate::source::Extract;

/// Which entries are counted and listed. An empty list admits all.
pub struct Filter {
    pub tables: Vec<ObjectName>,
    pub cycles: Vec<u64>,
    pub from: Option<Point>,
    pub to: Option<Point>,
}

impl Filter {
    pub fn admits(&self, entry: &Entry) -> bool {
        let after = |from| match from {
            Point::Sequence(sequence) => entry.sequence >= sequence,
            Point::Time(time) => entry.time.at_latest() >= time,
        };
        let before = |to| match to {
            Point::Sequence(sequence) => entry.sequence <= sequence,
            Point::Time(time) => entry.time <= JournalTime::at_latest(time),
        };
        (self.tables.is_empty() || table_of(entry).is_some_and(|table| self.tables.contains(&table)))
            && (self.cycles.is_empty() || self.cycles.contains(&entry.cycle))
            && self.from.is_none_or(after)
            && self.to.is_none_or(before)
    }
}

/// Other journal codes name data areas, queues and paths in the same field.
pub fn table_of(entry: &Entry) -> Option<ObjectName> {
    entry.table.known().filter(|_| entry.kind.concerns_table())
}

#[derive(Clone, Copy)]
pub struct Place {
    pub sequence: u64,
    pub time: JournalTime,
    pub receiver: Option<ObjectName>,
}

pub struct FileSurvey<'a> {
    pub extract: &'a Extract,
    pub entries: u64,
    /// The first entry and the last.
    pub span: Option<(Place, Place)>,
}

pub struct Survey<'a> {
    pub files: Vec<FileSurvey<'a>>,
    /// Of the entries that the filter admits.
    pub counts: BTreeMap<(Option<ObjectName>, EntryType), u64>,
    pub outcomes: Outcomes,
}

impl<'a> Survey<'a> {
    pub fn take(extracts: &'a [Extract], filter: &Filter) -> Result<Self> {
        let mut files: Vec<_> = extracts.iter().map(|extract| FileSurvey { extract, entries: 0, span: None }).collect();
        let (mut counts, mut outcomes) = (HashMap::new(), Outcomes::default());
        each_entry(extracts, |index, entry| {
            let file = &mut files[index];
            let place = Place { sequence: entry.sequence, time: entry.time, receiver: entry.receiver.known() };
            file.entries += 1;
            file.span.get_or_insert((place, place)).1 = place;
            outcomes.learn(entry);
            if filter.admits(entry) {
                *counts.entry((table_of(entry), entry.kind)).or_default() += 1;
            }
            Ok(())
        })?;
        Ok(Self { files, counts: counts.into_iter().collect(), outcomes })
    }
}
