//! Which of a table's held changes are replayed over a copy.
//!
//! Replaying a change that the copy already has does no harm, so long as all later ones follow. A barrier is an entry
//! that cannot be replayed, such as a reorganize. The copy must be later than the last, and only what follows it counts.

use std::sync::Arc;

use super::gather::Transformer;
use super::rows::{Replayable, is_change};
use super::table::TableSetup;
use crate::error::{Error, Result};
use crate::journal::{Effect, Entry, EntryType, JournalTime, Position};
use crate::schema::{Members, TableMap};
use crate::verdict::{CopyEnd, CopyFacts, CopyStart, Doubt, MarkedBy, TableState};

/// The transformer only tries entries here, so what it gathers is dropped once it is this large.
const TRIAL_BYTES: usize = 1 << 20;

/// Reads a table's held entries, in order.
pub struct BarrierScan {
    map: Arc<TableMap>,
    state: TableState,
    trial: Transformer,
    seen: Count,
    before_mark: Count,
    first_before_mark: Option<(Position, JournalTime)>,
    first_transaction: Option<u64>,
    /// Rows have changed since the first transaction, so a copy could have been taken in between.
    moved: bool,
    unjournaled: bool,
    last: Option<Barrier>,
    /// The latest change of key after it that may cost a row unseen, and whether that came after the mark.
    key_change: Option<(u64, bool)>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Count {
    entries: u64,
    changes: u64,
}

struct Barrier {
    kind: EntryType,
    position: Position,
    time: JournalTime,
    /// Why a row's entry cannot be applied. Unlike an operation on the whole file, it can fall amid a copy.
    mismatch: Option<String>,
    /// The copy may have been taken before it.
    late: bool,
    /// Up to and including it.
    passed: Count,
}

/// The held changes that go on top of a copy.
pub struct Replay {
    /// So many entries are older than the copy.
    pub skipped: u64,
    /// The changes among the rest.
    pub changes: u64,
    pub start: CopyStart,
    pub assumption: Option<String>,
    pub copy: CopyFacts,
}

/// Whether operators count an entry as a change to a table's rows.
pub fn counts_as_change(entry: &Entry) -> bool {
    is_change(entry, entry.effect())
}

impl BarrierScan {
    pub fn new(map: &Arc<TableMap>, state: TableState) -> Self {
        Self {
            map: map.clone(),
            state,
            trial: Transformer::new([TableSetup::for_replay(map)], &[]),
            seen: Count::default(),
            before_mark: Count::default(),
            first_before_mark: None,
            first_transaction: None,
            moved: false,
            unjournaled: false,
            last: None,
            key_change: None,
        }
    }

    /// Takes an entry of the chunk with this id.
    pub fn take(&mut self, chunk: i64, position: Position, entry: &Entry) {
        let effect = entry.effect();
        let is_image = matches!(effect, Effect::Row | Effect::AreaValue);
        self.seen.entries += 1;
        self.seen.changes += u64::from(is_change(entry, effect));
        // Outside commitment control, an update's two images are one transaction under two numbers.
        if !matches!(entry.kind, EntryType::UB | EntryType::EB) {
            let is_alone = entry.cycle == 0 || entry.kind.concerns_data_area();
            let transaction = if is_alone { entry.sequence } else { entry.cycle };
            self.moved |= *self.first_transaction.get_or_insert(transaction) != transaction && is_image;
        }
        let after_mark = chunk > self.state.mark().map_or(0, |mark| mark.held_before);
        if !after_mark {
            self.before_mark = self.seen;
            self.first_before_mark.get_or_insert((position, entry.time));
        }
        let restarted = effect == Effect::JournalingStarted
            && (self.map.members != Members::All || entry.kind == EntryType::JF || self.unjournaled);
        let is_journaled = restarted || matches!(effect, Effect::Row | Effect::Clear);
        self.unjournaled = effect == Effect::JournalingEnded || (self.unjournaled && !is_journaled);

        let tried = self.trial.apply(position, entry);
        if matches!(tried, Ok(Replayable::No)) {
            self.key_change = Some((entry.sequence, after_mark));
        }
        let stop = tried.err();
        let needs_load = self.trial.staleness(self.map.source).is_some();
        if needs_load {
            self.trial = Transformer::new([TableSetup::for_replay(&self.map)], &[]);
        } else if self.trial.bytes() > TRIAL_BYTES {
            self.trial.take_batch();
        }
        if stop.is_some() || needs_load || restarted {
            self.key_change = None;
            self.last = Some(Barrier {
                kind: entry.kind,
                position,
                time: entry.time,
                mismatch: stop.filter(|_| is_image).map(|stop| stop.stale.reason),
                late: after_mark || (self.moved && self.state.copy_start() != CopyStart::AfterMark),
                passed: self.seen,
            });
        }
    }

    /// Refuses a copy that ended before the last barrier.
    pub fn finish(self, end: Option<CopyEnd>) -> Result<Replay> {
        let mut copy = CopyFacts { end, end_journaling: self.unjournaled, ..CopyFacts::default() };
        let (mut skipped, mut assumption) = (Count::default(), None);
        if let Some(Barrier { kind, position, time, mismatch, late, passed }) = self.last {
            let entry = format!("entry {} ({kind}) of {time}", position.sequence);
            if let Some(end) = end.filter(|end| end.compare(position, time).is_gt()) {
                return Err(Error::refused(format!(
                    "the copy ended at {end}, before {entry}, and no change can be carried across that entry. Copy the \
                     table again"
                )));
            }
            skipped = passed;
            assumption =
                end.is_none().then(|| format!("the copy is taken to be later than {entry}; --as-of would check that"));
            copy.barrier = mismatch.is_none().then_some(position);
            copy.too_early = match mismatch {
                Some(cause) if late => Some(Doubt::CopyLacksChange { cause }),
                // A live copy's end is read after its last row, and the barrier may have come in between.
                None if late && self.state.mark().is_some_and(|mark| mark.by == MarkedBy::LiveCopy) => {
                    Some(Doubt::CopyAcrossBarrier { entry })
                }
                None if late && end.is_none() => Some(Doubt::CopyBeforeBarrier { entry }),
                _ => None,
            };
        }
        // A copy that began after the mark has the changes of key from before it.
        let is_in_copy = |after_mark: bool| !after_mark && self.state.copy_start() == CopyStart::AfterMark;
        copy.key_change = self.key_change.filter(|&(_, after_mark)| !is_in_copy(after_mark)).map(|(entry, _)| entry);
        // Changes from before the mark can carry an older copy, unless some are missing or cannot be laid over it.
        let mut held_from = self.first_before_mark;
        if self.state.has_gap_before_mark() || self.key_change.is_some_and(|(_, after_mark)| is_in_copy(after_mark)) {
            (skipped, held_from) = (skipped.max(self.before_mark), None);
        }
        let marked_at = self.state.mark().and_then(|mark| mark.at).map(|at| (at.position, at.time));
        copy.outdated = end
            .zip(held_from.or(marked_at))
            .filter(|&(end, (position, time))| end.precedes(position, time))
            .map(|(end, (position, time))| Doubt::CopyOutdated { end, held_from: position.sequence, time })
            .or_else(|| end?.falls_short_of(self.state.mark()?.first_entry?));
        let (start, changes) = (self.state.copy_start(), self.seen.changes - skipped.changes);
        Ok(Replay { skipped: skipped.entries, changes, start, assumption, copy })
    }
}
