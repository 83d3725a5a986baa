//! The first pass: what an extract's headers say, gathered before anything is written.

use hashbrown::HashMap;

use super::commit_times::CommitTimes;
use super::history::Span;
use crate::error::{Error, Result};
use crate::journal::{Entries, Entry, EntryType, JournalTime, Minimized, Unreadable};
use crate::name::ObjectName;

/// Numbers fall only at a restart, or where extracts were joined into one file.
const MAX_FALLS: usize = 64;
/// IBM i can journal ten million objects to one journal, but a subscription that sees this many has the wrong file.
const MAX_TABLES: usize = 250_000;
const MAX_EARLY_CYCLES: usize = 100_000;
const MAX_RECEIVERS: usize = 100_000;

/// An extract, as runs of rising sequence numbers.
#[derive(Debug)]
pub struct Survey {
    pub name: String,
    pub segments: Vec<Segment>,
}

#[derive(Debug, PartialEq)]
pub struct Segment {
    /// How many entries of the extract come before it.
    pub offset: u64,
    pub entries: u64,
    pub span: Span,
    pub first_time: JournalTime,
    pub last_time: JournalTime,
    pub tables: HashMap<ObjectName, TableFacts>,
    pub commits: CommitTimes,
    /// Each entry that tells something new about receivers.
    pub(super) receivers: Vec<ReceiverEntry>,
    pub(super) has_commit_entries: bool,
    pub(super) has_cycle_starts: bool,
    pub(super) has_cycles: bool,
    /// Cycles that began before it, with the number of their last entry in it.
    pub(super) early_cycles: HashMap<u64, u64>,
}

/// What can be compared with a table's map before any row is decoded.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TableFacts {
    pub last: u64,
    pub last_image: Option<u64>,
    pub longest_image: usize,
    pub minimized: bool,
    pub last_alter: Option<u64>,
    /// The last `D CG` whose data ends before its subtype.
    pub last_cut_change: Option<u64>,
    /// The last entry that ends before its data area's value does, and the most bytes that such an entry needs.
    pub last_cut_value: Option<(u64, usize)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct ReceiverEntry {
    pub sequence: u64,
    pub kind: EntryType,
    pub receiver: Option<ObjectName>,
    pub related: Option<ObjectName>,
}

impl ReceiverEntry {
    pub fn of(entry: &Entry) -> Self {
        let (receiver, related) = (entry.receiver.known(), entry.related.known());
        Self { sequence: entry.sequence, kind: entry.kind, receiver, related }
    }
}

impl Survey {
    pub fn of(name: &str, mut entries: Box<dyn Entries>) -> Result<Self> {
        let (mut segments, mut entry) = (Vec::<Segment>::new(), Entry::default());
        let (mut offset, mut receiver) = (0, ObjectName::default());
        while entries.read(&mut entry)? {
            if segments.last().is_none_or(|segment| entry.sequence <= segment.span.last) {
                if segments.len() > MAX_FALLS {
                    return Err(Error::refused(format!(
                        "{name}: entry {}: sequence numbers fall more than {MAX_FALLS} times, so the entries are \
                         not in journal order. Export them again, unsorted",
                        entry.sequence
                    )));
                }
                segments.push(Segment::starting_with(&entry, offset));
                receiver = ObjectName::default();
            }
            let is_new_receiver = entry.receiver != receiver;
            if let Some(segment) = segments.last_mut() {
                segment.add(&entry, is_new_receiver).map_err(|error| error.at(name))?;
            }
            if is_new_receiver {
                receiver = entry.receiver;
            }
            offset += 1;
        }
        Ok(Self { name: name.to_owned(), segments })
    }

    /// Adds the survey of the entries that follow. `None` if the two do not simply run on, or a limit is passed.
    pub fn join(mut self, later: Self) -> Option<Self> {
        let last = self.segments.last_mut()?;
        let (offset, mut segments) = (last.offset + last.entries, later.segments.into_iter());
        let names_receiver = |next: &Segment| next.receivers.first().is_some_and(|it| it.sequence == next.span.first);
        let follows =
            |next: &Segment| next.span.first > last.span.last && (last.receiver().is_none() || names_receiver(next));
        last.append(segments.next().filter(follows)?);
        last.check_limits().ok()?;
        self.segments.extend(segments.map(|segment| Segment { offset: offset + segment.offset, ..segment }));
        (self.segments.len() <= MAX_FALLS + 1).then_some(self)
    }
}

impl Segment {
    fn starting_with(entry: &Entry, offset: u64) -> Self {
        Self {
            offset,
            entries: 0,
            span: Span::of(entry.sequence, entry.time),
            first_time: entry.time,
            last_time: entry.time,
            tables: HashMap::new(),
            commits: CommitTimes::default(),
            receivers: Vec::new(),
            has_commit_entries: false,
            has_cycle_starts: false,
            has_cycles: false,
            early_cycles: HashMap::new(),
        }
    }

    fn add(&mut self, entry: &Entry, new_receiver: bool) -> Result<()> {
        self.entries += 1;
        self.span = self.span.join(Span::of(entry.sequence, entry.time));
        self.last_time = entry.time;
        self.commits.add(entry);
        if new_receiver || matches!(entry.kind, EntryType::PR | EntryType::NR) {
            self.receivers.push(ReceiverEntry::of(entry));
        }
        self.has_commit_entries |= entry.kind.code() == b'C';
        self.has_cycle_starts |= entry.kind == EntryType::SC;
        if belongs_to_cycle(entry) {
            self.has_cycles = true;
            if entry.cycle < self.span.first {
                self.early_cycles.insert(entry.cycle, entry.sequence);
            }
        }
        if entry.kind.concerns_table() {
            match self.tables.get_mut(&entry.table) {
                Some(facts) => facts.add(entry),
                None => self.tables.entry(entry.table).or_default().add(entry),
            }
        }
        self.check_limits()
    }

    /// That of its last entry.
    fn receiver(&self) -> Option<ObjectName> {
        self.receivers.last()?.receiver
    }

    fn append(&mut self, later: Self) {
        self.entries += later.entries;
        self.span = self.span.join(later.span);
        self.last_time = later.last_time;
        self.commits.append(later.commits);
        let receiver = self.receiver();
        let is_news = |entry: &ReceiverEntry| {
            entry.sequence > later.span.first
                || entry.receiver != receiver
                || matches!(entry.kind, EntryType::PR | EntryType::NR)
        };
        self.receivers.extend(later.receivers.into_iter().filter(is_news));
        self.has_commit_entries |= later.has_commit_entries;
        self.has_cycle_starts |= later.has_cycle_starts;
        self.has_cycles |= later.has_cycles;
        self.early_cycles.extend(later.early_cycles.into_iter().filter(|&(cycle, _)| cycle < self.span.first));
        later.tables.into_iter().for_each(|(table, facts)| self.tables.entry(table).or_default().append(facts));
    }

    #[inline(always)]
    fn check_limits(&self) -> Result<()> {
        let limits = [
            (self.tables.len(), MAX_TABLES, "tables"),
            (self.early_cycles.len(), MAX_EARLY_CYCLES, "commit cycles that began before it"),
            (self.receivers.len(), MAX_RECEIVERS, "changes of receiver"),
        ];
        match limits.iter().find(|(count, limit, _)| count > limit) {
            Some((_, limit, what)) => Err(Error::refused(format!(
                "entry {}: the extract has more than {limit} {what}. Extract a shorter period",
                self.span.last
            ))),
            None => Ok(()),
        }
    }

    /// Its first entry, if that is the `J PR` with which a receiver begins.
    pub(super) fn opening(&self) -> Option<&ReceiverEntry> {
        self.receivers.first().filter(|entry| entry.kind == EntryType::PR && entry.sequence == self.span.first)
    }

    /// Whether its entry with this number is a `J NR`.
    pub(super) fn ends_receiver_at(&self, sequence: u64) -> bool {
        let found = self.receivers.binary_search_by_key(&sequence, |entry| entry.sequence);
        found.is_ok_and(|index| self.receivers[index].kind == EntryType::NR)
    }

    /// Puts segments roughly in journal order before their numberings are known. Some formats have only whole seconds,
    /// so within one second numbers decide, except that the end of a receiver can precede a restart.
    pub(super) fn rough_place(&self) -> (i64, bool, u64) {
        let second = self.first_time.second();
        let last_moment = self.ends_receiver_at(self.span.last) && self.last_time.second() == second;
        (second, !last_moment, self.span.first)
    }

    /// The receivers that hold its entries, as far as it tells.
    pub(super) fn receiver_names(&self) -> Vec<ObjectName> {
        let mut names = Vec::new();
        for entry in &self.receivers {
            let inside = match entry.kind {
                EntryType::PR => entry.sequence > self.span.first,
                EntryType::NR => entry.sequence < self.span.last,
                _ => false,
            };
            names.extend(entry.receiver.or(entry.related.filter(|_| inside)));
        }
        names.dedup();
        names
    }
}

/// Whether the reader acts on the entry as part of its cycle. Others, such as `C LW`, can come after the cycle's end.
pub(super) fn belongs_to_cycle(entry: &Entry) -> bool {
    use EntryType as T;
    let waits = entry.kind.concerns_table() && !entry.kind.concerns_data_area();
    entry.cycle != 0 && (waits || matches!(entry.kind, T::CM | T::RB | T::SB | T::SQ | T::SU))
}

impl TableFacts {
    fn append(&mut self, later: Self) {
        let cut_values = self.last_cut_value.into_iter().chain(later.last_cut_value);
        *self = Self {
            last: later.last,
            last_image: later.last_image.or(self.last_image),
            longest_image: later.longest_image.max(self.longest_image),
            minimized: later.minimized || self.minimized,
            last_alter: later.last_alter.or(self.last_alter),
            last_cut_change: later.last_cut_change.or(self.last_cut_change),
            last_cut_value: cut_values.reduce(|(_, most), (sequence, needed)| (sequence, most.max(needed))),
        };
    }

    fn add(&mut self, entry: &Entry) {
        self.last = entry.sequence;
        if entry.has_image() && entry.minimized != Minimized::File {
            self.last_image = Some(entry.sequence);
            self.longest_image = self.longest_image.max(entry.data.len());
            self.minimized |= entry.minimized == Minimized::Fields;
        } else if entry.is_alter() {
            self.last_alter = Some(entry.sequence);
        } else if entry.kind == EntryType::CG && entry.data.len() <= Entry::SUBTYPE_OFFSET {
            self.last_cut_change = Some(entry.sequence);
        } else if entry.kind.has_area_value()
            && let Err(Unreadable::Cut(needed)) = entry.area_value()
        {
            self.last_cut_value =
                Some((entry.sequence, self.last_cut_value.map_or(needed, |(_, most)| most.max(needed))));
        }
    }
}
