//! The connection that writes a subscription: its lock, its fence and its transactions.

mod adopting;
mod batches;
mod beside;
mod feed;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use hashbrown::{HashMap, HashSet};
use tokio_postgres::Client;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;

pub use adopting::Prepared;

use super::failure::Failure;
use super::feed::Outbox;
use super::receivers::Finishing;
use super::records::Records;
use super::sql::lock_key;
use super::store::{self, Backlog, Stored, StoredTable};
use super::tables::Binding;
use super::watchdog::Backend;
use super::{Connection, events, format};
use crate::error::{Error, Result};
use crate::name::ObjectName;
use crate::reader::AppliedRange;
use crate::transformer::{Batch, Counters, TableState};

/// Every statement finds its rows by key; on a young table with no statistics, the planner would rather scan. Nor may
/// it read a whole index in place of the table: at the default cost, it does so for a batch a seventh of the table's size.
/// The fence relies on READ COMMITTED, and a role's time limit for queries is not meant for a writer.
const SETTINGS: &str = "SET enable_seqscan = off; SET cpu_index_tuple_cost = 1; SET jit = off;
                        SET work_mem = '32MB'; SET statement_timeout = 0;
                        SET default_transaction_isolation = 'read committed'; SET DateStyle = 'ISO'";

pub struct Applier {
    pub(super) client: Connection,
    pub(super) subscription: String,
    backend: Backend,
    /// The fence: the subscription's version as this writer left it.
    version: i64,
    in_transaction: bool,
    ranges: Vec<AppliedRange>,
    tables: BTreeMap<ObjectName, StoredTable>,
    /// The tables whose stored row is out of date.
    changed: BTreeSet<ObjectName>,
    pub(super) bindings: HashMap<ObjectName, Binding>,
    /// The tables that needed repairs when they were last written.
    drifted: HashSet<ObjectName>,
    /// Present while the change feed is on.
    outbox: Option<Outbox>,
    receivers: Finishing,
    /// The one table that a command beside the writer is at work on.
    focus: Option<ObjectName>,
    /// Of the open transaction.
    counters: Counters,
}

impl Applier {
    /// Takes a new connection, and creates the `jrnsync` schema if need be. `predecessor` is the process behind a
    /// connection that this one replaces.
    pub async fn new(client: Connection, subscription: &str, predecessor: Option<&Backend>) -> Result<Self, Failure> {
        if let Some(predecessor) = predecessor {
            predecessor.terminate(&client).await?;
        }
        let settings = async { Ok(client.batch_execute(SETTINGS).await?) };
        let ((), backend, exists) = tokio::try_join!(biased; settings, Backend::of(&client), format::exists(&client))?;
        if !exists {
            format::create(&client).await?;
        }
        Ok(Self {
            client,
            subscription: subscription.to_owned(),
            backend,
            version: -1,
            in_transaction: false,
            ranges: Vec::new(),
            tables: BTreeMap::new(),
            changed: BTreeSet::new(),
            bindings: HashMap::new(),
            drifted: HashSet::new(),
            outbox: None,
            focus: None,
            receivers: Finishing::default(),
            counters: Counters::default(),
        })
    }

    pub fn backend(&self) -> &Backend {
        &self.backend
    }

    /// Becomes the subscription's one writer, for as long as the connection lasts. False if another stays so for
    /// longer than `wait`, which gives the process of a killed writer time to end.
    pub async fn become_writer(&self, wait: Duration) -> Result<bool, Failure> {
        let (wait, key) = (wait.as_millis().max(1), lock_key("writer", &self.subscription));
        // The statements of one message are one transaction, so the limit ends with them.
        let sql = format!("SELECT set_config('lock_timeout', '{wait}', true); SELECT pg_advisory_lock({key})");
        match self.client.batch_execute(&sql).await {
            Err(error) if error.code() == Some(&SqlState::LOCK_NOT_AVAILABLE) => Ok(false),
            outcome => Ok(outcome.map(|()| true)?),
        }
    }

    /// Drops what is uncommitted, forgets what it holds, and reads the subscription's state.
    pub async fn resume(&mut self) -> Result<Stored, Failure> {
        self.roll_back().await?;
        let create = "INSERT INTO jrnsync.subscriptions (name) SELECT $1
                      WHERE NOT EXISTS (SELECT FROM jrnsync.subscriptions WHERE name = $1) ON CONFLICT DO NOTHING";
        let create = async { Ok(self.client.execute_typed(create, &[(&self.subscription, Type::TEXT)]).await?) };
        let (_, stored) =
            tokio::try_join!(biased; create, Stored::read_of(&self.client, &self.subscription, self.focus))?;
        let stored = stored.ok_or(Failure::Fenced)?;
        (self.version, self.ranges, self.tables) = (stored.version, stored.ranges.clone(), stored.tables.clone());
        self.changed.clear();
        self.bindings.clear();
        self.outbox = stored.feed.clone().map(Outbox::new);
        Ok(stored)
    }

    /// Hands over the entries of the stored open cycles. The inner result is `take`'s.
    pub async fn open_entries(&self, take: impl FnMut(u64, Vec<u8>) -> Result<()>) -> Result<Result<()>, Failure> {
        store::read_open_entries(&self.client, &self.subscription, take).await
    }

    /// Fails with [`Failure::Fenced`] if the subscription is no longer as this writer left it.
    pub async fn check_fence(&self) -> Result<(), Failure> {
        let query = "SELECT FROM jrnsync.subscriptions WHERE name = $1 AND version = $2";
        let rows =
            self.client.execute_typed(query, &[(&self.subscription, Type::TEXT), (&self.version, Type::INT8)]).await?;
        if rows == 1 { Ok(()) } else { Err(Failure::Fenced) }
    }

    /// Stores what the writer knows and has not applied. It is no change to the fence, and none after a promotion.
    pub async fn set_backlog(&self, backlog: Option<&Backlog>) -> Result<(), Failure> {
        let sql = "UPDATE jrnsync.subscriptions SET backlog = $2
                   WHERE name = $1 AND backlog IS DISTINCT FROM $2 AND promoted_at IS NULL";
        let backlog = backlog.map(|backlog| serde_json::json!(backlog));
        self.client.execute_typed(sql, &[(&self.subscription, Type::TEXT), (&backlog, Type::JSONB)]).await?;
        Ok(())
    }

    pub fn state(&self, table: ObjectName) -> TableState {
        self.tables.get(&table).map(|table| table.state.clone()).unwrap_or_default()
    }

    /// Changes a table's state. The next commit stores it.
    pub fn change_state(&mut self, table: ObjectName, change: impl FnOnce(&mut TableState)) {
        let known = self.tables.contains_key(&table);
        let state = &mut self.tables.entry(table).or_default().state;
        let before = state.clone();
        change(state);
        if !known || *state != before {
            self.changed.insert(table);
        }
    }

    /// Opens a transaction behind the fence, unless one is open.
    pub async fn begin(&mut self) -> Result<(), Failure> {
        if !std::mem::replace(&mut self.in_transaction, true) {
            self.version += 1;
            pass_fence(&self.client, &self.subscription, self.version - 1).await?;
        }
        Ok(())
    }

    /// Commits work that does not move the position.
    pub async fn commit(&mut self) -> Result<Counters, Failure> {
        self.begin().await?;
        self.finish(&Batch::default(), Ending::Commit).await?;
        Ok(std::mem::take(&mut self.counters))
    }

    /// Undoes the open transaction, in the replica and here. Fails if anything else has changed the subscription.
    pub async fn undo(&mut self) -> Result<(), Failure> {
        let before = self.version - i64::from(self.in_transaction);
        self.resume().await?;
        if self.version == before { Ok(()) } else { Err(Failure::Fenced) }
    }

    pub async fn roll_back(&mut self) -> Result<(), Failure> {
        self.counters = Counters::default();
        self.receivers = Finishing::default();
        if std::mem::take(&mut self.in_transaction) {
            self.version -= 1;
            self.client.batch_execute("ROLLBACK").await?;
        }
        Ok(())
    }

    /// Sends a batch's records and its ending in one round trip. Every answer is awaited, since a COMMIT in a failed
    /// transaction reports no error. If the connection breaks, the outcome is unknown, and only resuming tells it.
    async fn finish(&mut self, batch: &Batch, ending: Ending) -> Result<(), Failure> {
        let (client, subscription, version) = (&*self.client, &self.subscription, self.version);
        let mut records = Records::new(client, subscription);
        records.faults(&batch.faults).await?;
        records.held(&batch.held).await?;
        records.cycles(&batch.cycles).await?;
        records.unmapped(&batch.counters).await?;
        if let Some(checkpoint) = &batch.checkpoint {
            records.checkpoint(checkpoint, &self.ranges).await?;
            records.pipe.send(self.receivers.record(client, subscription, &checkpoint.passed)).await?;
        }
        if ending != Ending::StayOpen {
            let changed: Vec<_> = self.changed.iter().filter_map(|name| self.tables.get_key_value(name)).collect();
            records.tables(&changed).await?;
            records.pipe.send(async { Ok(client.batch_execute("COMMIT").await?) }).await?;
        }
        let next = async {
            if ending == Ending::CommitAndBegin { Some(pass_fence(client, subscription, version).await) } else { None }
        };
        let (committed, next) = tokio::join!(biased; records.pipe.finish(), next);
        committed?;
        if ending != Ending::StayOpen {
            self.changed.clear();
            self.in_transaction = false;
            events::log(&self.subscription, &self.counters, &self.receivers.take_finished());
        }
        if let Some(checkpoint) = &batch.checkpoint {
            self.ranges.clone_from(&checkpoint.history.ranges);
        }
        match next {
            Some(Ok(())) => (self.in_transaction, self.version) = (true, version + 1),
            // This batch is committed. The next one meets the same failure when it begins.
            Some(Err(_)) => _ = self.client.batch_execute("ROLLBACK").await,
            None => {}
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    StayOpen,
    Commit,
    /// Saves the next batch a round trip.
    CommitAndBegin,
}

/// Begins a transaction that holds the subscription's row, if that is still at `version`. The advisory lock queues
/// fairly, which the row lock does not, so a command that waits for the fence gets it after the current batch.
async fn pass_fence(client: &Client, subscription: &str, version: i64) -> Result<(), Failure> {
    let begin = format!(
        "BEGIN; SET CONSTRAINTS ALL DEFERRED; SELECT pg_advisory_xact_lock({})",
        lock_key("fence", subscription)
    );
    let sql = "UPDATE jrnsync.subscriptions SET version = version + 1 WHERE name = $1 AND version = $2";
    let parameters = [(&subscription as _, Type::TEXT), (&version as _, Type::INT8)];
    let ((), rows) = tokio::try_join!(biased; client.batch_execute(&begin), client.execute_typed(sql, &parameters))?;
    if rows == 1 { Ok(()) } else { Err(Failure::Fenced) }
}

/// The error of any command that would write a promoted subscription.
pub fn promoted(subscription: &str, at: jiff::Timestamp) -> Error {
    Error::halted(format!(
        "subscription {subscription:?} was promoted at {at:.0}, so nothing more is applied to it. To replicate again, \
         start with a new database"
    ))
}
