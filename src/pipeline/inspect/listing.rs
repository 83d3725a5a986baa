//! What the files span, how many entries of each kind they hold, and then each entry with its outcome and values.

use std::collections::BTreeMap;

use super::changes::{BeforeImages, Change};
use super::outcomes::{CycleOutcome, Outcomes};
use crate::error::Result;
use crate::journal::{Entry, EntryType, JournalTime, Point};
use crate::name::ObjectName;
use crate::schema::Maps;
use crate::source::Extract;

/// Which entries are counted and listed. An empty list admits all.
pub struct Filter {
    pub tables: Vec<ObjectName>,
    pub cycles: Vec<u64>,
    pub from: Option<Point>,
    pub to: Option<Point>,
}

impl Filter {
    fn admits(&self, entry: &Entry) -> bool {
        let after = |from| match from {
            Point::Sequence(sequence) => entry.sequence >= sequence,
            Point::Time(time) => entry.time.at_latest() >= time,
        };
        let before = |to| match to {
            Point::Sequence(sequence) => entry.sequence <= sequence,
            Point::Time(time) => entry.time <= JournalTime::at_latest(time),
        };
        let is_listed = |table: ObjectName| self.tables.contains(&table) || self.tables.contains(&table.untyped());
        (self.tables.is_empty() || table_of(entry).is_some_and(is_listed))
            && (self.cycles.is_empty() || self.cycles.contains(&entry.cycle))
            && self.from.is_none_or(after)
            && self.to.is_none_or(before)
    }
}

/// Other journal codes name queues and paths in the same field.
pub fn table_of(entry: &Entry) -> Option<ObjectName> {
    entry.table.known().filter(|_| entry.kind.concerns_table())
}

#[derive(Clone, Copy)]
pub struct Place {
    pub sequence: u64,
    pub time: JournalTime,
    pub receiver: Option<ObjectName>,
}

pub struct FileSummary {
    pub extract: Extract,
    pub entries: u64,
    /// The first entry and the last.
    pub span: Option<(Place, Place)>,
}

pub struct Listing {
    /// Oldest first.
    pub files: Vec<FileSummary>,
    /// Of the entries that the filter admits.
    pub counts: BTreeMap<(Option<ObjectName>, EntryType), u64>,
    pub outcomes: Outcomes,
    filter: Filter,
}

impl Listing {
    /// Reads every file to its end, so a damaged one is refused before anything is listed.
    pub fn new(extracts: Vec<Extract>, filter: Filter) -> Result<Self> {
        let (mut files, mut counts, mut entry) = (Vec::new(), hashbrown::HashMap::new(), Entry::default());
        for extract in extracts {
            let (mut entries, mut file) = (extract.entries()?, FileSummary { extract, entries: 0, span: None });
            while entries.read(&mut entry)? {
                let place = Place { sequence: entry.sequence, time: entry.time, receiver: entry.receiver.known() };
                file.entries += 1;
                file.span.get_or_insert((place, place)).1 = place;
                if filter.admits(&entry) {
                    *counts.entry((table_of(&entry), entry.kind)).or_default() += 1;
                }
            }
            files.push(file);
        }
        files.sort_by_key(|file| file.span.map(|(first, _)| (first.time.second(), first.sequence)));
        let outcomes = Outcomes::of(files.iter().map(|file| file.extract.clone()).collect());
        Ok(Self { files, counts: counts.into_iter().collect(), outcomes, filter })
    }

    /// Visits the entries that the filter admits, file by file, for as long as `visit` returns true.
    pub fn entries(
        &self,
        maps: &Maps,
        mut visit: impl FnMut(&Entry, Option<CycleOutcome>, Option<&Change<'_>>) -> bool,
    ) -> Result<()> {
        let (mut entry, mut before_images) = (Entry::default(), BeforeImages::default());
        for (index, file) in self.files.iter().enumerate() {
            let mut entries = file.extract.entries()?;
            for offset in 0..file.entries {
                if entries.read(&mut entry)? && self.filter.admits(&entry) {
                    let change =
                        maps.get(&entry.table).and_then(|map| Change::of(map, &entry, before_images.pair(&entry)));
                    if !visit(&entry, self.outcomes.get(index, offset, &entry), change.as_ref()) {
                        return Ok(());
                    }
                }
            }
        }
        Ok(())
    }
}
