//! Which of a table's kept changes belong on top of a copy.
//!
//! Replaying a change that the copy already holds does no harm, so long as all later ones follow. A barrier is an entry
//! that cannot be replayed, such as a reorganize. The copy must be later than the last, and only what follows it counts.

use std::sync::Arc;

use super::arrivals::unsure_over_copy;
use super::file_entries::{Effect, effect};
use super::gather::Transformer;
use super::rows::is_change;
use super::state::{CopyEnd, TableState};
use super::table::TableSetup;
use crate::error::{Error, Result};
use crate::journal::{Entry, EntryType, JournalTime, Position};
use crate::schema::{Members, TableMap};

/// The transformer only tries entries here, so what it gathers is dropped once it is this large.
const TRIAL_BYTES: usize = 1 << 20;

/// Reads a table's kept entries, in order.
pub struct Barriers {
    map: Arc<TableMap>,
    state: TableState,
    /// The mark came before the copy began.
    marked_in_time: bool,
    trial: Transformer,
    entries: u64,
    changes: u64,
    first_transaction: Option<u64>,
    /// Rows have changed since the first transaction, so a copy could have been taken in between.
    moved: bool,
    unjournaled: bool,
    /// The entries and the changes that were kept before the mark.
    before_mark: (u64, u64),
    /// The first of those.
    first_before_mark: Option<(Position, JournalTime)>,
    last: Option<Barrier>,
    /// The latest change of key after it that may cost a row unseen.
    unsure_move: Option<u64>,
}

struct Barrier {
    kind: EntryType,
    position: Position,
    time: JournalTime,
    /// Why a row's entry cannot be applied. Unlike an operation on the whole file, it can fall amid a copy.
    mismatch: Option<String>,
    /// The copy may have been taken before it.
    late: bool,
    /// The entries and the changes up to it.
    passed: (u64, u64),
}

/// The kept changes that go on top of a copy.
pub struct Overlay {
    /// So many entries are older than the copy.
    pub skipped: u64,
    /// The changes among the rest.
    pub changes: u64,
    pub assumption: Option<String>,
    /// Why the copy may be older than a barrier.
    pub disorder: Option<String>,
    /// Why the copy may lack changes that were applied and not kept.
    pub outdated: Option<String>,
    /// Why changes or rows may be missing.
    pub gap: Option<String>,
}

/// Whether operators count an entry as a change to a table's rows.
pub fn counts_as_change(entry: &Entry) -> bool {
    is_change(entry, effect(entry))
}

impl TableSetup {
    /// A table that takes entries under this one map, folded.
    pub fn plain(map: &Arc<TableMap>) -> Self {
        let state = TableState { used: true, ..TableState::default() };
        Self { map: map.clone(), stored: map.clone(), state, ordered: false, alter_ahead: false, stop: None }
    }
}

impl Barriers {
    pub fn new(map: &Arc<TableMap>, state: TableState, marked_in_time: bool) -> Self {
        Self {
            map: map.clone(),
            state,
            marked_in_time,
            trial: Transformer::new([TableSetup::plain(map)], &[]),
            entries: 0,
            changes: 0,
            first_transaction: None,
            moved: false,
            unjournaled: false,
            before_mark: (0, 0),
            first_before_mark: None,
            last: None,
            unsure_move: None,
        }
    }

    /// Takes an entry of the kept piece with this id.
    pub fn take(&mut self, piece: i64, numbering: i32, entry: &Entry) {
        let (effect, position) = (effect(entry), Position { numbering, sequence: entry.sequence });
        self.entries += 1;
        self.changes += u64::from(is_change(entry, effect));
        // Outside commitment control, an update's two images are one transaction under two numbers.
        if entry.kind != EntryType::UB {
            let transaction = if entry.cycle == 0 { entry.sequence } else { entry.cycle };
            self.moved |= *self.first_transaction.get_or_insert(transaction) != transaction && effect == Effect::Row;
        }
        let after_mark = piece > self.state.kept_before_mark;
        if !after_mark {
            self.before_mark = (self.entries, self.changes);
            self.first_before_mark.get_or_insert((position, entry.time));
        }
        let restarted = effect == Effect::JournalingStarted
            && (self.map.members != Members::All || entry.kind == EntryType::JF || self.unjournaled);
        self.unjournaled = matches!(&entry.kind.0, b"FEJ" | b"DEF") || (self.unjournaled && !restarted);

        let stop = self.trial.apply(position, entry).err();
        if self.trial.take_unsure_move() {
            self.unsure_move = Some(entry.sequence);
        }
        let needs_load = self.trial.staleness(self.map.source).is_some();
        if needs_load {
            self.trial = Transformer::new([TableSetup::plain(&self.map)], &[]);
        } else if self.trial.bytes() > TRIAL_BYTES {
            self.trial.take_batch();
        }
        if stop.is_some() || needs_load || restarted {
            self.unsure_move = None;
            self.last = Some(Barrier {
                kind: entry.kind,
                position,
                time: entry.time,
                mismatch: stop.filter(|_| effect == Effect::Row).map(|stop| stop.stale.reason),
                late: after_mark || (self.moved && !self.marked_in_time),
                passed: (self.entries, self.changes),
            });
        }
    }

    /// Refuses a copy that ended before the last barrier.
    pub fn overlay(self, end: Option<CopyEnd>) -> Result<Overlay> {
        let (mut passed, mut assumption, mut disorder) = ((0, 0), None, None);
        if let Some(Barrier { kind, position, time, mismatch, late, passed: before }) = self.last {
            let entry = format!("entry {} ({kind}) of {time}", position.sequence);
            passed = before;
            match end {
                Some(end) if end.compare(position, time).is_gt() => {
                    return Err(Error::refused(format!(
                        "the copy ended at {end}, before {entry}, and no change can be carried across that entry. \
                         Copy the table again"
                    )));
                }
                Some(_) => {}
                None => {
                    assumption = Some(format!("the copy is taken to be later than {entry}; --as-of would check that"))
                }
            }
            disorder = match mismatch {
                Some(reason) if late => Some(format!("the copy may lack a change: {reason}")),
                None if late && end.is_none() => Some(format!("the copy may be older than {entry}: give --as-of")),
                _ => None,
            };
        }
        let is_broken = self.state.gap.as_ref().is_some_and(|gap| gap.before_mark);
        let marked_at = self.state.marked_at.map(|last_entry| (last_entry.position, last_entry.time));
        let held_from = self.first_before_mark.filter(|_| !is_broken).or(marked_at);
        let outdated = end.zip(held_from).filter(|&(end, (position, time))| end.precedes(position, time));
        let outdated = outdated.map(|(end, (position, time))| {
            format!("the copy ended at {end}, and changes are kept only from entry {} of {time}", position.sequence)
        });
        let gap = match self.state.gap {
            Some(gap) if gap.before_mark => {
                passed = passed.max(self.before_mark);
                None
            }
            gap => gap.map(|gap| format!("changes since the copy may be missing: {}", gap.reason)),
        };
        let ended =
            || self.unjournaled.then(|| "its journaling has ended, and not started again (STRJRNPF)".to_owned());
        Ok(Overlay {
            skipped: passed.0,
            changes: self.changes - passed.1,
            assumption,
            disorder,
            outdated,
            gap: gap.or_else(ended).or_else(|| self.unsure_move.map(unsure_over_copy)),
        })
    }
}

impl Overlay {
    pub fn doubt(&self) -> Option<String> {
        self.disorder.clone().or_else(|| self.gap.clone())
    }
}
