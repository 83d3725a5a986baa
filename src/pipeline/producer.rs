//! Reads, groups and decodes on a thread of its own, ahead of the writer.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::mpsc::Sender;

use super::locks::LockCount;
use crate::error::{Error, ErrorKind};
use crate::journal::{Entry, JournalTime, Position};
use crate::name::ObjectName;
use crate::reader::{Gap, History, LastEntry, Merge, Outcome, PassedReceiver, Plan, Reader, Rules, Transaction};
use crate::replica::Failure;
use crate::transformer::{Batch, Checkpoint, Transformer};
use crate::verdict::Doubt;

/// Three batches can exist at once, each with a part of the feed. The one being applied is copied about three times on its
/// way to the socket, and once more if the writer folds it.
pub const BATCH_BYTES: usize = 12 << 20;
/// Well short of the limit, so that a small transaction is not the one that must be sent in parts.
const NEARLY_FULL: usize = BATCH_BYTES - BATCH_BYTES / 16;
/// The feed's changes are far larger than rows. They go ahead in parts of this size, so that the rows fold as they would
/// without them.
const FEED_BYTES: usize = 8 << 20;
/// A large batch folds best, but one of this size is worth sending while the replica has nothing to do.
const SMALL_BATCH_SIZE: usize = 5000;
/// Planning a table's statements costs the replica as much as a hundred rows, so an early start must be worth that.
const FEWEST_FOR_A_TABLE: usize = 500;
/// Bounds the reading that a kill can waste when few entries concern mapped tables.
const ENTRIES_BETWEEN_CHECKPOINTS: u64 = 3_000_000;

#[derive(Clone, Default)]
pub struct Limits {
    /// The first position that is not to be read.
    pub before: Option<Position>,
    pub due: Option<Arc<dyn Fn(JournalTime) -> bool + Send + Sync>>,
    /// Up to this position, a batch takes at most this many transactions.
    pub narrow: Option<(Position, u64)>,
}

pub struct Producer {
    pub plan: Plan,
    pub reader: Reader,
    pub gaps: VecDeque<Gap>,
    /// Entries that an earlier run saw, and that these extracts lack, in journal order.
    pub missed: VecDeque<(Position, ObjectName)>,
    pub rules: Rules,
    pub limits: Limits,
    pub sender: BatchSender,
}

/// What a run ends with, as of its last checkpoint.
pub struct Produced {
    pub reader: Reader,
    pub history: History,
    /// What is left of the extracts.
    pub rest: Merge,
    pub transformer: Transformer,
    pub locks: LockCount,
}

/// The transformer, and the channel that its batches leave by.
pub struct BatchSender {
    pub transformer: Transformer,
    channel: Sender<Batch>,
    batch_size: usize,
    /// The writer waits for a batch.
    pub is_awaited: Arc<AtomicBool>,
    /// A part of the replica's next transaction has left already.
    begun: bool,
    is_past_half: bool,
    transactions: u64,
    last_commit: Position,
    locks: LockCount,
    passed: Vec<PassedReceiver>,
}

impl Producer {
    pub fn run(mut self, mut merge: Merge) -> Result<Produced, Failure> {
        let (mut last_entry, mut unsaved, mut refusal) = (self.plan.history().last_entry, 0, None);
        let passes_unapplied = self.rules.allow_gap && self.plan.new_parts().next().is_some();
        while let Some((part, entry)) = merge.next()? {
            let position = part.at(entry.sequence);
            if !self.plan.is_new(position) {
                let transformer = &mut self.sender.transformer;
                if !transformer.covers(position, entry)
                    && let Err(error) = self.plan.check_replayed(part, entry)
                {
                    transformer.doubt(entry.table, Doubt::OlderExtract { file: part.name().to_owned() });
                    refusal = refusal.or((!passes_unapplied).then_some(error));
                }
                continue;
            }
            if refusal.is_some() {
                break;
            }
            let Limits { before, due, .. } = &self.limits;
            if before.is_some_and(|before| position >= before) || due.as_ref().is_some_and(|due| !due(entry.time)) {
                break;
            }
            let is_last = *before == Some(position.next());
            // The replica's ALTER may have to wait for a reader, and what came before it need not.
            let alters = self.reader.altered_by(entry).any(|table| self.sender.locks.is_mapped(table));
            if alters && !self.rules.no_commit_entries && self.sender.transformer.changes() > 0 {
                self.checkpoint(self.plan.history_at(last_entry))?;
                unsaved = 0;
            }
            self.read(position, entry, last_entry)
                .map_err(|failure| halt_after(last_entry, unsaved, in_file(failure, part.name())))?;
            PassedReceiver::between(last_entry.as_ref(), position, entry, &mut self.sender.passed);
            last_entry.get_or_insert_default().advance(position, entry);
            unsaved += 1;
            if !self.rules.no_commit_entries {
                self.sender.make_room()?;
                if self.is_batch_full(position, unsaved) {
                    self.checkpoint(self.plan.history_at(last_entry))?;
                    unsaved = 0;
                }
            }
            // The next entry may be the one that cannot be read.
            if is_last {
                break;
            }
        }
        if let Some(error) = refusal {
            // Only the doubts are stored.
            self.checkpoint(self.plan.history().clone())?;
            return Err(error.into());
        }
        if self.rules.no_commit_entries && unsaved > 0 {
            self.sender.transformer.doubt_all(&Doubt::NoCommitEntries);
        }
        if unsaved > 0 || self.sender.begun || self.sender.transformer.bytes() > 0 {
            self.checkpoint(self.plan.history_at(last_entry))?;
        }
        let (history, BatchSender { transformer, locks, .. }) = (self.plan.history_at(last_entry), self.sender);
        Ok(Produced { reader: self.reader, history, rest: merge, transformer, locks })
    }

    fn read(&mut self, position: Position, entry: &Entry, last_entry: Option<LastEntry>) -> Result<(), Failure> {
        let sender = &mut self.sender;
        while let Some(gap) = self.gaps.pop_front_if(|gap| gap.at <= position) {
            tracing::warn!("entries may be missing, so no table is proven: {}", gap.reason);
            sender.transformer.pass_gap(gap.at);
            self.reader.pass_gap(gap.at);
            // Numbers restart only when no cycle is open, so those that still are ended in the gap.
            let restarts = last_entry.is_some_and(|last_entry| last_entry.position.numbering != position.numbering);
            if restarts || (self.rules.holes_end_cycles && gap.skips_entries) {
                for cycle in self.reader.open_cycles() {
                    self.reader.abandon(cycle.id);
                    sender.transformer.lost(&cycle, "it ended in entries that are missing");
                }
            }
        }
        while let Some((at, table)) = self.missed.pop_front_if(|(at, _)| *at <= position) {
            sender.transformer.doubt(table, Doubt::MissedEntry(at.sequence));
        }
        if last_entry.is_none() {
            sender.transformer.begin_at(position);
        }
        sender.transformer.approach(position, entry.time);
        if self.reader.waits_for_commit(entry) {
            sender.transformer.note_numbers(entry);
        }
        if let Some(doubt) = sender.transformer.follow_journal(last_entry, entry) {
            tracing::warn!("no table is proven: {doubt}");
            self.reader.pass_gap(position);
        }
        for area in self.reader.areas_rolled_back_by(entry) {
            sender.transformer.doubt(area, Doubt::AreaRolledBack(entry.sequence));
        }
        let outcome = if self.rules.no_commit_entries {
            // Their entries come earlier in the journal, and the flag applies every entry.
            for cycle in self.reader.open_cycles() {
                self.reader.commit(cycle.id).map_or(Ok(()), |transaction| sender.commit(position, transaction))?;
            }
            self.reader.read_uncommitted(entry)?
        } else {
            self.reader.read(position, entry)?
        };
        match outcome {
            Outcome::Nothing => {}
            Outcome::Committed(transaction) => sender.commit(position, transaction)?,
            Outcome::RolledBack => sender.transformer.rolled_back(),
            Outcome::Lost(cycle) => sender.transformer.lost(&cycle, "another cycle started with its id"),
        }
        Ok(())
    }

    fn is_batch_full(&self, position: Position, unsaved: u64) -> bool {
        let BatchSender { transformer, begun, transactions, batch_size, is_awaited, .. } = &self.sender;
        let worthwhile = (transformer.tables_changed() * FEWEST_FOR_A_TABLE).max(SMALL_BATCH_SIZE);
        *begun
            || self.sender.locks.is_full()
            || transformer.changes() >= *batch_size
            || (transformer.changes() >= worthwhile && is_awaited.load(Ordering::Relaxed))
            || self.limits.narrow.is_some_and(|(until, most)| position <= until && *transactions >= most)
            || transformer.bytes() >= NEARLY_FULL
            // Amid one huge cycle there is nothing to commit, and storing it would only slow it down.
            || (unsaved >= ENTRIES_BETWEEN_CHECKPOINTS && transformer.has_commits())
    }

    fn checkpoint(&mut self, history: History) -> Result<(), Failure> {
        let sender = &mut self.sender;
        if let Some(last_entry) = history.last_entry {
            sender.transformer.reach(last_entry.position, last_entry.time);
        }
        let reader_state = self.reader.checkpoint(|update| {
            sender.transformer.store(update);
            sender.send_if_full()
        })?;
        let passed = std::mem::take(&mut sender.passed);
        sender.send(Some(Checkpoint { history, reader_state, passed }))?;
        (sender.transactions, sender.is_past_half) = (0, false);
        sender.locks.release();
        Ok(())
    }
}

impl BatchSender {
    pub fn new(transformer: Transformer, channel: Sender<Batch>, batch_size: usize, locks: LockCount) -> Self {
        Self {
            transformer,
            channel,
            batch_size,
            is_awaited: Arc::default(),
            begun: false,
            is_past_half: false,
            transactions: 0,
            last_commit: Position::default(),
            locks,
            passed: Vec::new(),
        }
    }

    fn commit(&mut self, commit: Position, transaction: Transaction) -> Result<(), Failure> {
        if self.transformer.renumbers_feed(commit) {
            self.send(None)?;
        }
        let (mut counted, spans_gap) = (false, transaction.spans_gap());
        transaction.try_for_each(|entry| {
            let (changes, tables) = (self.transformer.changes(), self.transformer.tables_changed());
            self.transformer.apply(commit, entry).map_err(Failure::Table)?;
            let alters = entry.is_alter() && self.locks.is_mapped(entry.table);
            if alters || self.transformer.tables_changed() > tables {
                self.locks.add(entry.table);
            }
            if !counted && (alters || self.transformer.changes() > changes) {
                (counted, self.last_commit) = (true, commit);
                self.transactions += 1;
            }
            self.send_if_full()
        })?;
        // A clear in it, or a copy in the meantime, has ended the doubt that the gap itself raised.
        if spans_gap {
            self.transformer.doubt_all(&Doubt::CycleAcrossGap { commit: commit.sequence });
        }
        self.transformer.committed();
        Ok(())
    }

    /// New rows go ahead of their commit, so that a row that is updated again and again is written seldom. They do so when
    /// memory is short, and once halfway through a batch, which the replica can then begin on.
    fn make_room(&mut self) -> Result<(), Failure> {
        let is_halfway = !self.is_past_half && self.transformer.changes() >= self.batch_size / 2;
        self.is_past_half |= is_halfway;
        if self.begun || !(is_halfway || self.transformer.bytes() >= NEARLY_FULL) {
            return Ok(());
        }
        let least = if is_halfway { 1 } else { BATCH_BYTES / 8 };
        self.transformer.take_ahead(least).map_or(Ok(()), |part| self.pass_on(part))
    }

    fn send_if_full(&mut self) -> Result<(), Failure> {
        if self.transformer.bytes() >= BATCH_BYTES {
            self.send(None)
        } else if self.transformer.feed_bytes() >= FEED_BYTES {
            let feed = self.transformer.take_feed();
            self.pass_on(Batch { feed, ..Batch::default() })
        } else {
            Ok(())
        }
    }

    fn send(&mut self, checkpoint: Option<Checkpoint>) -> Result<(), Failure> {
        self.begun = checkpoint.is_none();
        let batch = if self.begun { self.transformer.take_part() } else { self.transformer.take_batch() };
        self.pass_on(Batch { checkpoint, ..batch })
    }

    fn pass_on(&mut self, batch: Batch) -> Result<(), Failure> {
        let batch = Batch { transactions: (self.transactions, self.last_commit), locks: self.locks.count(), ..batch };
        self.is_awaited.store(false, Ordering::Relaxed);
        // The writer has failed, and its own error is the one that is shown.
        self.channel.blocking_send(batch).map_err(|_| Error::halted("the writer has ended").into())
    }
}

/// A halt drops the batch, so the entries that are not saved yet must be read again, up to it.
fn halt_after(last_entry: Option<LastEntry>, unsaved: u64, failure: Failure) -> Failure {
    match (failure, last_entry) {
        (Failure::Error(error), Some(last_entry)) if error.kind() == ErrorKind::Halted && unsaved > 0 => {
            Failure::At(last_entry.position.next(), error)
        }
        (failure, _) => failure,
    }
}

fn in_file(failure: Failure, name: &str) -> Failure {
    match failure {
        Failure::Table(mut error) => {
            error.stale.reason.insert_str(0, &format!("{name}: "));
            Failure::Table(error)
        }
        Failure::Error(error) => error.at(name).into(),
        other => other,
    }
}
