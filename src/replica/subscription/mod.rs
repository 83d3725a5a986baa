//! One journal's stream in the replica: its stored state, and the fence behind which that is changed.
//!
//! The fence is the `version` of the subscription's row. Every transaction that changes the subscription raises it, and
//! the writer's only if it is as the writer left it. So a command can work beside the writer, which then resumes from
//! the replica.

mod feed_backlog;
pub mod format;
mod frozen;
pub mod held;
pub mod high_water;
mod library;
mod locks;
mod receivers;
mod records;
mod registry;
mod rejoining;
mod retiring;
mod status;
mod stored;

use std::sync::Arc;
use std::time::Duration;

pub use feed_backlog::FeedBacklog;
pub use frozen::FrozenWriter;
pub use library::{CopyProgress, Library, RunningCopy};
use locks::Holders;
pub use locks::{Heartbeat, TableLock, try_lock};
pub use receivers::{Finishing, ReceiverHistory, ReceiverRecord};
pub use records::Records;
pub use registry::Registry;
pub use status::{Status, read_verdict};
pub use stored::{Stored, StoredTable, read_open_entries};
use tokio::task::JoinSet;
use tokio_postgres::Client;
use tokio_postgres::types::Type;

use super::connect::{Backend, Connection, Target, WalWaker};
use super::failure::Failure;
use super::sql::lock_key;
use crate::error::Error;
use crate::name::ObjectName;
use crate::verdict::Backlog;

/// Every statement finds its rows by key; on a young table with no statistics, the planner would rather scan. Nor may
/// it read a whole index in place of the table: at the default cost, it does so for a batch a seventh of the table's size.
/// The fence relies on READ COMMITTED, and a role's time limit for queries is not meant for a writer.
const SETTINGS: &str = "SET enable_seqscan = off; SET cpu_index_tuple_cost = 1; SET jit = off;
                        SET work_mem = '32MB'; SET statement_timeout = 0;
                        SET default_transaction_isolation = 'read committed'; SET DateStyle = 'ISO'";

pub struct Subscription {
    /// As of the last reading, with the changes that the next commit stores.
    pub tables: Registry,
    /// As of the last [`Self::resume`]. A change of it moves the fence.
    pub library: Option<Library>,
    client: Arc<Connection>,
    name: String,
    backend: Backend,
    /// As this connection left it.
    version: i64,
    in_transaction: bool,
    /// The one table that is read, so that a library's tables do not each pay for all the others.
    focus: Option<ObjectName>,
    /// Only the writer pings.
    pinging: Option<JoinSet<()>>,
}

impl Subscription {
    /// Takes a new connection to a database that has the `jrnsync` schema, in any format.
    pub async fn open(client: Connection, name: &str) -> Result<Self, Failure> {
        let settings = async { Ok(client.batch_execute(SETTINGS).await?) };
        let ((), backend) = tokio::try_join!(biased; settings, Backend::of(&client))?;
        let (client, name) = (Arc::new(client), name.to_owned());
        Ok(Self {
            tables: Registry::default(),
            library: None,
            client,
            name,
            backend,
            version: -1,
            in_transaction: false,
            focus: None,
            pinging: None,
        })
    }

    /// The same, and creates or upgrades the schema if need be.
    pub async fn create(client: Connection, name: &str) -> Result<Self, Failure> {
        format::make_current(&client).await?;
        Self::open(client, name).await
    }

    pub(in crate::replica) fn client(&self) -> Arc<Connection> {
        self.client.clone()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn backend(&self) -> &Backend {
        &self.backend
    }

    pub fn focus_on(&mut self, table: ObjectName) {
        (self.focus, self.tables) = (Some(table), Registry::default());
    }

    /// Becomes the one writer, for as long as the connection lasts. False if another still is after `wait`.
    pub async fn become_writer(&mut self, wait: Duration) -> Result<bool, Failure> {
        let is_writer = try_lock(&self.client, lock_key("writer", &self.name), wait).await?;
        self.pinging = is_writer.then(|| frozen::ping(self.client()));
        Ok(is_writer)
    }

    /// Speeds up this connection's writing, until the waker is stopped. No transaction may be open.
    pub async fn wake_wal_writer(&self, waker: &WalWaker, target: &Target) -> Result<(), Failure> {
        waker.start(target, &self.client).await;
        Ok(())
    }

    /// The subscription as the connection sees it now.
    pub async fn read(&self) -> Result<Stored, Failure> {
        let stored = Stored::read(&self.client, &self.name, self.focus).await?;
        stored.ok_or_else(|| Failure::vanished(format_args!("subscription {:?}", self.name)))
    }

    /// The same without its tables and applied ranges, which is quick however many there are.
    pub async fn read_position(&self) -> Result<Stored, Failure> {
        let stored = Stored::read(&self.client, &self.name, Some(ObjectName::default())).await?;
        Ok(stored.unwrap_or_default())
    }

    /// Drops what is uncommitted, and starts again from what the replica has. A new subscription gets its row.
    pub async fn resume(&mut self) -> Result<Stored, Failure> {
        self.roll_back().await?;
        let create = "INSERT INTO jrnsync.subscriptions (name) SELECT $1
                      WHERE NOT EXISTS (SELECT FROM jrnsync.subscriptions WHERE name = $1) ON CONFLICT DO NOTHING";
        let create = async { Ok(self.client.execute_typed(create, &[(&self.name, Type::TEXT)]).await?) };
        let (_, stored) = tokio::try_join!(biased; create, self.read())?;
        (self.version, self.tables) = (stored.version, Registry::new(stored.tables.clone()));
        self.library.clone_from(&stored.library);
        Ok(stored)
    }

    /// Fails with [`Failure::Fenced`] if the subscription is no longer as this connection left it.
    pub async fn check_fence(&self) -> Result<(), Failure> {
        let query = "SELECT FROM jrnsync.subscriptions WHERE name = $1 AND version = $2";
        let rows = self.client.execute_typed(query, &[(&self.name, Type::TEXT), (&self.version, Type::INT8)]).await?;
        if rows == 1 { Ok(()) } else { Err(Failure::Fenced) }
    }

    /// Opens a transaction behind the fence, unless one is open. Fails if the subscription has changed.
    pub async fn begin(&mut self) -> Result<(), Failure> {
        if !std::mem::replace(&mut self.in_transaction, true) {
            self.version += 1;
            pass_fence(&self.client, &self.name, self.version - 1).await?;
        }
        Ok(())
    }

    /// Opens a transaction in which the writer goes on. [`Self::take_fence`] must come before its commit.
    pub async fn begin_unfenced(&mut self) -> Result<(), Failure> {
        // It may wait long for a source that is slow.
        self.begin_with("BEGIN; SET CONSTRAINTS ALL DEFERRED; SET LOCAL idle_in_transaction_session_timeout = 0").await
    }

    /// Opens a transaction behind the fence at whatever version that has, so that a busy writer cannot starve it.
    pub async fn lock(&mut self) -> Result<Stored, Failure> {
        self.begin_unfenced().await?;
        self.take_fence().await
    }

    /// The same, for a change that a promoted subscription must not get.
    pub async fn lock_unless_promoted(&mut self) -> Result<Stored, Failure> {
        let stored = self.lock().await?;
        self.unless_promoted(stored)
    }

    pub fn unless_promoted(&self, stored: Stored) -> Result<Stored, Failure> {
        stored.promoted_at.map_or(Ok(stored), |at| Err(promoted(&self.name, at).into()))
    }

    /// Waits for the writer's batch, and reads the state that it left.
    pub async fn take_fence(&mut self) -> Result<Stored, Failure> {
        let lock = format!("SELECT pg_advisory_xact_lock({})", lock_key("fence", &self.name));
        self.client.batch_execute(&lock).await?;
        let sql = "UPDATE jrnsync.subscriptions SET version = version + 1 WHERE name = $1";
        self.client.execute_typed(sql, &[(&self.name, Type::TEXT)]).await?;
        let stored = self.read().await?;
        self.tables.refresh(stored.tables.clone());
        self.version = stored.version;
        Ok(stored)
    }

    /// Opens a transaction that sees the replica as of one instant, and is only ever rolled back.
    pub async fn snapshot(&mut self) -> Result<Stored, Failure> {
        self.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ").await?;
        let stored = self.read().await?;
        self.tables.refresh(stored.tables.clone());
        Ok(stored)
    }

    async fn begin_with(&mut self, begin: &str) -> Result<(), Failure> {
        self.roll_back().await?;
        self.tables.forget_changes();
        self.in_transaction = true;
        Ok(self.client.batch_execute(begin).await?)
    }

    pub fn has_uncommitted(&self) -> bool {
        self.in_transaction || self.tables.has_changes()
    }

    pub async fn commit(&mut self) -> Result<(), Failure> {
        self.begin().await?;
        let (client, name) = (self.client(), self.name.clone());
        self.commit_after(Records::new(&client, &name), false).await
    }

    /// Sends the records, the tables' states and the commit in one round trip, and with `begin_next` the start of the
    /// next transaction too. Every answer is awaited, since a COMMIT in a failed transaction reports no error. If the
    /// connection breaks, the outcome is unknown, and only resuming tells it.
    pub(in crate::replica) async fn commit_after(
        &mut self,
        mut records: Records<'_>,
        begin_next: bool,
    ) -> Result<(), Failure> {
        records.tables(self.tables.changes()).await?;
        records.commit().await?;
        let next =
            async { if begin_next { Some(pass_fence(&self.client, &self.name, self.version).await) } else { None } };
        let (committed, next) = tokio::join!(biased; records.finish(), next);
        committed?;
        self.tables.forget_changes();
        self.in_transaction = false;
        match next {
            Some(Ok(())) => (self.in_transaction, self.version) = (true, self.version + 1),
            // This transaction is committed. The next one meets the same failure when it begins.
            Some(Err(_)) => _ = self.client.batch_execute("ROLLBACK").await,
            None => {}
        }
        Ok(())
    }

    pub async fn roll_back(&mut self) -> Result<(), Failure> {
        if std::mem::take(&mut self.in_transaction) {
            self.version -= 1;
            self.client.batch_execute("ROLLBACK").await?;
        }
        Ok(())
    }

    /// Rolls back, and takes the tables as they were. Fails if another command has come in between.
    pub(in crate::replica) async fn undo(&mut self) -> Result<(), Failure> {
        self.roll_back().await?;
        self.tables = Registry::new(self.read().await?.tables);
        self.begin().await
    }

    /// Makes the checks that would wait for the commit.
    pub async fn check_constraints(&self) -> Result<(), Failure> {
        Ok(self.client.batch_execute("SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED").await?)
    }

    /// Removes all that is stored of a table, in the open transaction. The replica's table stays, with no owner.
    pub async fn forget(&mut self, table: ObjectName) -> Result<(), Failure> {
        self.tables.remove(table);
        let sql = "WITH held AS (DELETE FROM jrnsync.kept WHERE (subscription, source_table) = ($1, $2)),
                        counts AS (DELETE FROM jrnsync.unmapped WHERE (subscription, source_table) = ($1, $2)),
                        marks AS (DELETE FROM jrnsync.high_water_marks WHERE (subscription, source_table) = ($1, $2))
                   DELETE FROM jrnsync.tables WHERE (subscription, source_table) = ($1, $2)";
        self.client.execute_typed(sql, &[(&self.name, Type::TEXT), (&table.to_string(), Type::TEXT)]).await?;
        Ok(())
    }

    /// Frees the dead rows that every commit leaves, for reuse. No transaction may be open. PostgreSQL passes over a
    /// table that the role does not own.
    pub async fn vacuum(&self) -> Result<(), Failure> {
        // Truncating waits for readers, so it is kept to the one table that has none, and that can grow large.
        let small = "VACUUM (SKIP_LOCKED, INDEX_CLEANUP true, TRUNCATE false) jrnsync.subscriptions, jrnsync.stretches,
                     jrnsync.open_cycles, jrnsync.receivers, jrnsync.unmapped, jrnsync.high_water_marks,
                     jrnsync.copies";
        self.client.batch_execute(small).await?;
        Ok(self.client.batch_execute("VACUUM (SKIP_LOCKED, INDEX_CLEANUP true) jrnsync.open_entries").await?)
    }

    /// Stores the backlog, unless the subscription is promoted. Only its writer does, so this needs no fence.
    pub async fn store_backlog(&self, backlog: &Backlog) -> Result<(), Failure> {
        let sql = "UPDATE jrnsync.subscriptions SET backlog = $2 WHERE name = $1 AND promoted_at IS NULL";
        let backlog = (!backlog.is_empty()).then(|| serde_json::json!(backlog));
        self.client.execute_typed(sql, &[(&self.name, Type::TEXT), (&backlog, Type::JSONB)]).await?;
        Ok(())
    }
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
         `jrnsync failback` and then `jrnsync rejoin`"
    ))
}
