//! Advisory locks. They end with their connection, and need no write, so they tell the truth about a process that has
//! died and about one that a read-only database will not let speak.

use std::time::Duration;

use serde_json::json;
use tokio_postgres::Client;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;

use super::Subscription;
use crate::name::ObjectName;
use crate::replica::connect::Backend;
use crate::replica::failure::Failure;
use crate::replica::sql::lock_key;
use crate::verdict::Halt;

/// Those that other connections to this database hold.
pub(super) const ADVISORY_LOCKS: &str = "
SELECT classid::int8 << 32 | objid::int8 AS key, pid FROM pg_locks
WHERE locktype = 'advisory' AND granted AND classid::int8 < 2 ^ 31 AND pid <> pg_backend_pid()
  AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";

/// Takes a lock until the connection ends. False if another still holds it after `wait`, which gives the process behind
/// a killed command time to end.
pub async fn try_lock(client: &Client, key: i64, wait: Duration) -> Result<bool, Failure> {
    // The statements of one message are one transaction, so the limit ends with them.
    let wait = wait.as_millis().max(1);
    let sql = format!("SELECT set_config('lock_timeout', '{wait}', true); SELECT pg_advisory_lock({key})");
    match client.batch_execute(&sql).await {
        Err(error) if error.code() == Some(&SqlState::LOCK_NOT_AVAILABLE) => Ok(false),
        outcome => Ok(outcome.map(|()| true)?),
    }
}

/// Held by the one `load` or `verify` that is at work on a table.
#[derive(Clone, Copy)]
pub struct TableLock(i64);

impl TableLock {
    pub fn of(subscription: &Subscription, table: ObjectName) -> Self {
        Self(lock_key(&format!("table {table}"), subscription.name()))
    }

    pub async fn take(self, subscription: &Subscription) -> Result<bool, Failure> {
        try_lock(&subscription.client, self.0, Duration::from_secs(3)).await
    }

    pub async fn release(self, subscription: &Subscription) -> Result<(), Failure> {
        Ok(subscription.client.batch_execute(&format!("SELECT pg_advisory_unlock({})", self.0)).await?)
    }

    /// Whether no other connection holds it.
    pub async fn is_free(self, subscription: &Subscription) -> Result<bool, Failure> {
        let query = "SELECT CASE WHEN pg_try_advisory_lock($1) THEN pg_advisory_unlock($1) ELSE false END";
        Ok(subscription.client.query_typed_one(query, &[(&self.0, Type::INT8)]).await?.try_get(0)?)
    }
}

/// What a `sync` tells the verdict of itself: that it is there, that it is caught up, and why it is halted.
///
/// "Caught up" is a lease, so that a frozen process cannot go on saying it: a lock whose key ends in the time until
/// which it holds.
#[derive(Default)]
pub struct Heartbeat {
    lease: Option<i64>,
    stored: Option<Vec<Halt>>,
}

impl Heartbeat {
    /// Shows that a `sync` is there, and only then ends its previous connection, whose locks would keep this one out.
    pub async fn start(subscription: &Subscription, previous: Option<&Backend>) -> Result<Self, Failure> {
        let sql = format!("SELECT pg_advisory_lock_shared({})", lock_key("sync", subscription.name()));
        subscription.client.batch_execute(&sql).await?;
        if let Some(previous) = previous {
            previous.terminate(&subscription.client).await?;
        }
        Ok(Self::default())
    }

    /// Says that nothing waits, for so long; or, with `None`, takes that back.
    pub async fn renew(&mut self, subscription: &Subscription, lease: Option<Duration>) -> Result<(), Failure> {
        // With a NULL for its key, either function does nothing.
        let sql = "SELECT key, pg_advisory_lock_shared(key), pg_advisory_unlock_shared($3)
                   FROM (SELECT $1 + extract(epoch FROM now())::int8 + $2) lease (key)";
        let (base, seconds) = (lease_key(subscription.name()), lease.map(|lease| lease.as_secs().cast_signed()));
        if seconds.is_some() || self.lease.is_some() {
            let parameters = [(&base as _, Type::INT8), (&seconds as _, Type::INT8), (&self.lease as _, Type::INT8)];
            self.lease = subscription.client.query_typed_one(sql, &parameters).await?.try_get(0)?;
        }
        Ok(())
    }

    /// Lets go of all but the sign that a `sync` is there, for a connection that is about to be replaced.
    pub async fn step_down(subscription: &mut Subscription) -> Result<(), Failure> {
        subscription.roll_back().await?;
        let key = lock_key("sync", subscription.name());
        let sql = format!("SELECT pg_advisory_unlock_all(), pg_advisory_lock_shared({key})");
        Ok(subscription.client.batch_execute(&sql).await?)
    }

    /// Stores the halts. Until [`Self::sign_off`], that also records that a `sync` may know of more than the replica.
    pub async fn store_halts(&mut self, subscription: &Subscription, halts: Vec<Halt>) -> Result<(), Failure> {
        if self.stored.as_ref() != Some(&halts) {
            store(subscription, Some(&halts)).await?;
            self.stored = Some(halts);
        }
        Ok(())
    }

    /// Records that all that the writer knew is in the replica's backlog.
    pub async fn sign_off(subscription: &Subscription) -> Result<(), Failure> {
        store(subscription, None).await
    }
}

async fn store(subscription: &Subscription, halts: Option<&[Halt]>) -> Result<(), Failure> {
    let sql = "UPDATE jrnsync.subscriptions SET halts = $2
               WHERE name = $1 AND halts IS DISTINCT FROM $2 AND promoted_at IS NULL";
    let halts = halts.map(|halts| json!(halts));
    subscription.client.execute_typed(sql, &[(&subscription.name, Type::TEXT), (&halts, Type::JSONB)]).await?;
    Ok(())
}

/// Which of a subscription's locks other connections hold.
pub struct Holders {
    pub writer: bool,
    pub sync: bool,
    pub lease: bool,
}

impl Holders {
    pub async fn read(client: &Client, subscription: &str) -> Result<Self, Failure> {
        let query = format!(
            "SELECT bool_or(key = $1), bool_or(key = $2), bool_or(key - $3 BETWEEN extract(epoch FROM now()) AND 2 ^ 32)
             FROM ({ADVISORY_LOCKS} UNION ALL SELECT 0, 0) held"
        );
        let keys = [lock_key("writer", subscription), lock_key("sync", subscription), lease_key(subscription)];
        let row = client.query_typed_one(&query, &keys.each_ref().map(|key| (key as _, Type::INT8))).await?;
        Ok(Self { writer: row.try_get(0)?, sync: row.try_get(1)?, lease: row.try_get(2)? })
    }
}

/// Leaves the low 32 bits for a time, and lies above every other key.
fn lease_key(subscription: &str) -> i64 {
    1 << 62 | lock_key("lease", subscription) >> 26 << 32
}
