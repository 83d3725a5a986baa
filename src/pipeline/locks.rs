//! Keeps the replica's transactions within its table of locks, and deals with a table that others keep locked.

use hashbrown::{HashMap, HashSet};

use super::session::Session;
use super::settings::OnTableError;
use crate::error::Error;
use crate::journal::Position;
use crate::name::ObjectName;
use crate::replica::{Blocked, Failure, LockTable, Prepared};
use crate::transformer::{Batch, Transformer};
use crate::verdict::{Event, Remedy, Stale};

/// Counts the locks of the replica's next transaction. By default, no table takes any.
#[derive(Default)]
pub struct LockCount {
    of_table: HashMap<ObjectName, usize>,
    locked: HashSet<ObjectName>,
    count: usize,
    most: usize,
}

/// A transaction of the replica that needed more locks than the server has.
#[derive(Clone)]
pub struct Overflow {
    locks: usize,
    cause: String,
}

impl LockCount {
    pub fn new(tables: &[Prepared], lock_table: LockTable) -> Self {
        let most = lock_table.share();
        // Few of a table's many partitions are written, and it must not end every batch by itself.
        let of_table = tables.iter().map(|table| (table.map.source, table.locks.min(most / 4))).collect();
        Self { of_table, locked: HashSet::new(), count: 0, most }
    }

    pub fn is_mapped(&self, table: ObjectName) -> bool {
        self.of_table.contains_key(&table)
    }

    pub fn add(&mut self, table: ObjectName) {
        if self.locked.insert(table) {
            self.count += self.of_table.get(&table).unwrap_or(&0);
        }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn is_full(&self) -> bool {
        self.count > self.most
    }

    pub fn release(&mut self) {
        self.locked.clear();
        self.count = 0;
    }
}

impl Session {
    /// Lets corrected maps take over in several transactions, where they are too many for the first batch.
    pub(super) async fn adopt_in_turns(
        &mut self,
        transformer: &mut Transformer,
        changing: usize,
        lock_table: LockTable,
    ) -> Result<(), Failure> {
        let at_once = lock_table.tables_to_define(0);
        if changing <= at_once {
            return Ok(());
        }
        let mut steps = transformer.take_batch().steps;
        while !steps.is_empty() {
            let tables = steps.chunk_by(|step, next| step.map.source == next.map.source);
            let count: usize = tables.take(at_once).map(<[_]>::len).sum();
            let batch = Batch { steps: steps.drain(..count).collect(), ..Batch::default() };
            self.watchdog.watch(self.writer.apply(batch, || false)).await?;
            self.watchdog.watch(self.writer.commit()).await?;
        }
        Ok(())
    }

    /// Fails as an earlier batch of no more locks did, since each try keeps other clients out for a moment.
    pub(super) fn check_locks(&self, locks: usize) -> Result<(), Failure> {
        match &self.overflow {
            Some(overflow) if locks >= overflow.locks => Err(Failure::OutOfLocks(overflow.cause.clone())),
            _ => Ok(()),
        }
    }

    /// Tells a batch that takes too many locks from one that found them taken by others, which is an outage.
    pub(super) fn judge_locks(&mut self, failure: Failure, locks: usize, lock_table: LockTable) -> Failure {
        match &failure {
            Failure::OutOfLocks(cause) if locks > lock_table.size => {
                self.overflow = Some(Overflow { locks, cause: cause.clone() });
                failure
            }
            Failure::OutOfLocks(cause) if locks <= lock_table.share() => {
                Failure::Replica(Error::unreachable(cause.clone()))
            }
            _ => failure,
        }
    }

    /// Waits for the transactions that keep a table from being altered, or lets the other tables go on without it.
    pub(super) async fn get_past(&mut self, blocked: &Blocked, at_alter: bool) -> Result<(), Failure> {
        let Self { writer, watchdog, settings, .. } = self;
        if settings.on_table_error == OnTableError::Stop {
            return watchdog.watch(writer.wait_out(blocked)).await;
        }
        watchdog.watch(writer.undo()).await?;
        tracing::warn!("{} is stale: {}", blocked.table, blocked.cause);
        let stale = Stale { reason: blocked.cause.clone(), remedy: Remedy::Correction { at_alter } };
        writer.subscription.tables.record(blocked.table, &Event::Stale(stale));
        watchdog.watch(writer.commit()).await
    }
}

/// The failure of transactions that cannot be applied in smaller pieces.
pub fn too_many_locks(cause: &str, transactions: u64, last_commit: Position) -> Failure {
    let (what, or) = match transactions {
        1 => (format!("the transaction that commits at entry {} changes", last_commit.sequence), ""),
        _ => ("the extracts change".to_owned(), "; or extract with commit entries"),
    };
    Failure::Replica(Error::halted(format!(
        "{what} more tables than PostgreSQL can lock at once: {cause}. Raise that setting, restart the server and run \
         again{or}"
    )))
}
