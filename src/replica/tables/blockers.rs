//! The transactions that keep a table from being altered.
//!
//! An ALTER waits for all who have read the table, and new readers queue behind it. So it waits only for a moment, and
//! does not ask again until those who were in its way have ended.

use std::time::{Duration, Instant};

use tokio_postgres::Client;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;

use crate::error::Error;
use crate::replica::failure::{Blocked, Failure};
use crate::replica::sql::{list, table_name};
use crate::schema::TableMap;

/// Autovacuum gives way only after `deadlock_timeout`, which is a second by default.
const LONGEST_QUEUE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(200);
const REMINDER: Duration = Duration::from_secs(60);

/// Another role's `xact_start` is hidden, and a prepared transaction has no process.
const HOLDERS: &str = "
SELECT DISTINCT virtualtransaction, CASE WHEN pid IS NULL THEN 'a prepared transaction' ELSE
         format('PostgreSQL process %s (%s)', pid, concat_ws(', ', 'role ' || usename, nullif(application_name, ''),
                                                             'since ' || date_trunc('second', xact_start))) END
FROM pg_locks l LEFT JOIN pg_stat_activity USING (pid)
WHERE granted AND pid IS DISTINCT FROM pg_backend_pid()
  AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
  AND relation IN (SELECT to_regclass($1) UNION SELECT relid FROM pg_partition_tree(to_regclass($1)))
ORDER BY 2";

/// Takes the lock for an ALTER in the open transaction, unless the transactions that blocked it `earlier` still would.
/// The statements in `views` come first, as a reader's locks do.
pub async fn lock(client: &Client, map: &TableMap, views: &str, earlier: Option<&Blocked>) -> Result<(), Failure> {
    if let Some(earlier) = earlier
        && earlier.lasts(client).await?
    {
        return Err(Failure::Blocked(earlier.clone().into()));
    }
    let before = holders(client, map).await?;
    let sql = format!(
        "SAVEPOINT altering; SET LOCAL lock_timeout = {}; {views} LOCK TABLE {}; SET LOCAL lock_timeout TO DEFAULT;
         RELEASE altering",
        LONGEST_QUEUE.as_millis(),
        table_name(&map.target)
    );
    match client.batch_execute(&sql).await {
        Err(error) if error.code() == Some(&SqlState::LOCK_NOT_AVAILABLE) => {}
        outcome => return Ok(outcome?),
    }
    client.batch_execute("ROLLBACK TO altering; RELEASE altering").await?;
    // The readers that had queued are not to blame.
    let (old, new): (Vec<_>, Vec<_>) = holders(client, map).await?.into_iter().partition(|one| before.contains(one));
    Err(Failure::Blocked(blocked(map, if old.is_empty() { new } else { old }).into()))
}

/// Waits for the transactions that have the table now, and holds up nobody.
pub async fn await_readers(client: &Client, map: &TableMap) -> Result<(), Failure> {
    blocked(map, holders(client, map).await?).wait_silently_for(client, LONGEST_QUEUE).await
}

/// Each transaction's virtual id, and the words for it.
async fn holders(client: &Client, map: &TableMap) -> Result<Vec<(String, String)>, Failure> {
    client.batch_execute("SELECT pg_stat_clear_snapshot()").await?;
    let rows = client.query_typed(HOLDERS, &[(&table_name(&map.target), Type::TEXT)]).await?;
    rows.iter().map(|row| Ok((row.try_get(0)?, row.try_get(1)?))).collect()
}

fn blocked(map: &TableMap, holders: Vec<(String, String)>) -> Blocked {
    let (transactions, names): (Vec<_>, Vec<_>) = holders.into_iter().unzip();
    let names = if names.is_empty() { "another process".to_owned() } else { list(names, " and ") };
    let cause = format!(
        "{} must be altered to follow {}, and {names} has it in an open transaction. It goes on when that ends, which \
         pg_terminate_backend can force",
        map.target, map.file
    );
    Blocked { table: map.source, cause, transactions, by_dependency: false }
}

impl Blocked {
    /// Whether any of the transactions is still open. Each holds a lock on its own id for as long.
    pub(in crate::replica) async fn lasts(&self, client: &Client) -> Result<bool, Failure> {
        let query = "SELECT FROM pg_locks WHERE virtualtransaction = ANY ($1) LIMIT 1";
        Ok(client.execute_typed(query, &[(&self.transactions, Type::TEXT_ARRAY)]).await? > 0)
    }

    pub(in crate::replica) async fn wait(&self, client: &Client) -> Result<(), Failure> {
        if self.by_dependency {
            return Err(Failure::Replica(Error::usage(&self.cause)));
        }
        self.wait_silently_for(client, Duration::ZERO).await
    }

    async fn wait_silently_for(&self, client: &Client, silence: Duration) -> Result<(), Failure> {
        let mut tell_at = Instant::now() + silence;
        while self.lasts(client).await? {
            if Instant::now() >= tell_at {
                tracing::warn!("waiting: {}", self.cause);
                tell_at = Instant::now() + REMINDER;
            }
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }
}
