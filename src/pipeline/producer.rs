//! Reads, groups and decodes on a thread of its own, ahead of the applier.

use std::collections::VecDeque;
use std::sync::Arc;

use tokio::sync::mpsc::Sender;

use crate::error::Error;
use crate::journal::{Entry, JournalTime, Position};
use crate::reader::{Gap, History, LastEntry, Merge, Outcome, Part, PassedReceiver, Plan, Reader, Rules, Transaction};
use crate::transformer::{Batch, Checkpoint, Stop, Transformer};

/// Three batches can exist at once, and the one being applied is copied about three times on its way to the socket.
pub const BATCH_BYTES: usize = 12 << 20;
/// The replica has nothing to do until the first batch comes, so batches start small and grow.
const FIRST_BATCH_SIZE: usize = 10_000;
const GROWTH: usize = 4;
/// Planning a table's statements costs the replica as much as a hundred rows, so an early start must be worth that.
const FEWEST_FOR_A_TABLE: usize = 500;
/// Bounds the reading that a kill can waste when few entries concern mapped tables.
const ENTRIES_BETWEEN_CHECKPOINTS: u64 = 3_000_000;

/// A batch, with what it takes to find a transaction in it that the replica rejects.
pub struct Parcel {
    pub batch: Batch,
    /// Those with changes, since the last checkpoint.
    pub transactions: u64,
    /// Where the last of them commits.
    pub last_commit: Position,
}

/// Why the producer ended early.
pub enum Halt {
    Error(Error),
    Table(Box<Stop>),
    /// An entry before the position was never applied, so the tables of its part cannot be trusted.
    Unapplied(Error, Part),
    /// The applier has failed, and knows why.
    Unheard,
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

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
    pub rules: Rules,
    pub limits: Limits,
    pub outlet: Outlet,
}

/// The transformer, and the channel that its batches leave by.
pub struct Outlet {
    pub transformer: Transformer,
    sender: Sender<Parcel>,
    batch_size: usize,
    full_batch_size: usize,
    /// A part of the replica's next transaction has left already.
    begun: bool,
    transactions: u64,
    last_commit: Position,
    passed: Vec<PassedReceiver>,
}

impl Producer {
    /// Returns the reader and the history as of the last checkpoint.
    pub fn run(mut self, mut merge: Merge) -> Result<(Reader, History), Halt> {
        let (mut last_entry, mut unsaved) = (self.plan.history().last_entry, 0);
        let passes_unapplied = self.rules.allow_gap && self.plan.new_parts().next().is_some();
        while let Some((part, entry)) = merge.next()? {
            let position = part.at(entry.sequence);
            if !self.plan.is_new(position) {
                match self.plan.check_replayed(part, entry) {
                    Ok(()) => {}
                    Err(_) if passes_unapplied => self
                        .outlet
                        .transformer
                        .doubt(entry.table, "--allow-gap passed over older entries that were never applied"),
                    Err(error) => return Err(Halt::Unapplied(error, part.clone())),
                }
                continue;
            }
            let Limits { before, due, .. } = &self.limits;
            if before.is_some_and(|before| position >= before) || due.as_ref().is_some_and(|due| !due(entry.time)) {
                break;
            }
            self.read(position, entry, last_entry).map_err(|halt| halt.in_file(part.name()))?;
            PassedReceiver::between(last_entry.as_ref(), position, entry, &mut self.outlet.passed);
            last_entry.get_or_insert_default().advance(position, entry);
            unsaved += 1;
            if !self.rules.no_commit_entries && self.is_batch_full(position, unsaved) {
                self.checkpoint(last_entry)?;
                unsaved = 0;
            }
        }
        if self.rules.no_commit_entries && unsaved > 0 {
            self.outlet.transformer.doubt_all("entries were applied with --no-commit-entries");
        }
        if unsaved > 0 || self.outlet.begun || self.outlet.transformer.bytes() > 0 {
            self.checkpoint(last_entry)?;
        }
        let history = self.plan.history_at(last_entry);
        Ok((self.reader, history))
    }

    fn read(&mut self, position: Position, entry: &Entry, last_entry: Option<LastEntry>) -> Result<(), Halt> {
        let outlet = &mut self.outlet;
        while let Some(gap) = self.gaps.pop_front_if(|gap| gap.at <= position) {
            tracing::warn!("entries may be missing, so no table is proven: {}", gap.reason);
            outlet.transformer.doubt_all(&format!("entries may be missing before entry {}", gap.at.sequence));
            self.reader.pass_gap(gap.at);
            // Numbers restart only when no cycle is open, so those that still are ended in the gap.
            if last_entry.is_some_and(|last_entry| last_entry.position.numbering != position.numbering) {
                for cycle in self.reader.open_cycles() {
                    self.reader.abandon(cycle.id);
                    outlet.transformer.lost(&cycle, "it ended in entries that are missing");
                }
            }
        }
        if last_entry.is_none() {
            outlet.transformer.begin_at(position);
        }
        outlet.transformer.approach(position, entry.time);
        let outcome = if self.rules.no_commit_entries {
            // Their entries come earlier in the journal, and the flag applies every entry.
            for cycle in self.reader.open_cycles() {
                self.reader.commit(cycle.id).map_or(Ok(()), |transaction| outlet.commit(position, transaction))?;
            }
            self.reader.read_uncommitted(entry)?
        } else {
            self.reader.read(position, entry)?
        };
        match outcome {
            Outcome::Nothing => {}
            Outcome::Committed(transaction) => outlet.commit(position, transaction)?,
            Outcome::RolledBack => outlet.transformer.rolled_back(),
            Outcome::Lost(cycle) => outlet.transformer.lost(&cycle, "another cycle started with its id"),
        }
        Ok(())
    }

    fn is_batch_full(&self, position: Position, unsaved: u64) -> bool {
        let Outlet { transformer, begun, transactions, batch_size, full_batch_size, .. } = &self.outlet;
        let worthwhile = (transformer.tables_changed() * FEWEST_FOR_A_TABLE).min(*full_batch_size);
        *begun
            || transformer.changes() >= worthwhile.max(*batch_size)
            || self.limits.narrow.is_some_and(|(until, most)| position <= until && *transactions >= most)
            // Well short of the limit, so that a small transaction is not the one that must be sent in parts.
            || transformer.bytes() >= BATCH_BYTES - BATCH_BYTES / 16
            // Amid one huge cycle there is nothing to commit, and storing it would only slow it down.
            || (unsaved >= ENTRIES_BETWEEN_CHECKPOINTS && transformer.has_commits())
    }

    fn checkpoint(&mut self, last_entry: Option<LastEntry>) -> Result<(), Halt> {
        let outlet = &mut self.outlet;
        if let Some(last_entry) = last_entry {
            outlet.transformer.reach(last_entry.position, last_entry.time);
        }
        let reader_state = self.reader.checkpoint(|update| {
            outlet.transformer.store(update);
            outlet.send_if_full()
        })?;
        let passed = std::mem::take(&mut outlet.passed);
        outlet.send(Some(Checkpoint { history: self.plan.history_at(last_entry), reader_state, passed }))?;
        outlet.batch_size = outlet.batch_size.saturating_mul(GROWTH).min(outlet.full_batch_size);
        outlet.transactions = 0;
        Ok(())
    }
}

impl Outlet {
    pub fn new(transformer: Transformer, sender: Sender<Parcel>, full_batch_size: usize) -> Self {
        let batch_size = FIRST_BATCH_SIZE.min(full_batch_size);
        Self {
            transformer,
            sender,
            batch_size,
            full_batch_size,
            begun: false,
            transactions: 0,
            last_commit: Position::default(),
            passed: Vec::new(),
        }
    }

    fn commit(&mut self, commit: Position, transaction: Transaction) -> Result<(), Halt> {
        if self.transformer.renumbers_feed(commit) {
            self.send(None)?;
        }
        let (mut counted, spans_gap) = (false, transaction.spans_gap());
        transaction.try_for_each(|entry| {
            let changes = self.transformer.changes();
            self.transformer.apply(commit, entry).map_err(Halt::Table)?;
            if !counted && self.transformer.changes() > changes {
                (counted, self.last_commit) = (true, commit);
                self.transactions += 1;
            }
            self.send_if_full()
        })?;
        // A clear in it, or a copy in the meantime, has ended the doubt that the gap itself raised.
        if spans_gap {
            let end = commit.sequence;
            self.transformer.doubt_all(&format!("the cycle that commits at entry {end} was open across a gap"));
        }
        self.transformer.committed();
        Ok(())
    }

    fn send_if_full(&mut self) -> Result<(), Halt> {
        if self.transformer.bytes() >= BATCH_BYTES { self.send(None) } else { Ok(()) }
    }

    fn send(&mut self, checkpoint: Option<Checkpoint>) -> Result<(), Halt> {
        self.begun = checkpoint.is_none();
        let batch = Batch { checkpoint, ..self.transformer.take_batch() };
        let parcel = Parcel { batch, transactions: self.transactions, last_commit: self.last_commit };
        self.sender.blocking_send(parcel).map_err(|_| Halt::Unheard)
    }
}

impl Halt {
    fn in_file(mut self, name: &str) -> Self {
        match &mut self {
            Self::Error(error) => *error = error.clone().at(name),
            Self::Table(stop) => stop.stale.reason.insert_str(0, &format!("{name}: ")),
            Self::Unapplied(..) | Self::Unheard => {}
        }
        self
    }
}
