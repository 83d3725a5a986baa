//! Subscribers: their cursors, the one reader that each may have, and the pruning of what all have read.

use std::time::Duration;

use tokio_postgres::types::{ToSql, Type};

use super::Feed;
use crate::error::Error;
use crate::replica::failure::Failure;
use crate::replica::sql::lock_key;
use crate::replica::subscription::format::{self, ChangeBlocks};
use crate::replica::subscription::try_lock;

/// The process behind a reader that was just killed may take a moment to let go.
const LOCK_WAIT: Duration = Duration::from_secs(3);

/// The changes that follow one position, as JSON.
pub struct Page {
    after: i64,
    /// The position of the last.
    pub last: i64,
    pub changes: Vec<String>,
}

impl Feed {
    /// The position of the newest change. Fails if the feed has never had one, and is off.
    pub async fn end(&self) -> Result<i64, Failure> {
        let query = "SELECT last_change, feed IS NULL FROM jrnsync.subscriptions
                     WHERE name = $1 AND (feed IS NOT NULL OR last_change > 0)";
        let row = match format::exists(&self.client).await? {
            true => self.client.query_typed_opt(query, &[(&self.subscription, Type::TEXT)]).await?,
            false => None,
        };
        let off = format!("the change feed of subscription {:?} is off", self.subscription);
        let row =
            row.ok_or_else(|| Failure::Replica(Error::usage(format!("{off}. Turn it on with `jrnsync feed on`"))))?;
        if row.try_get(1)? {
            tracing::warn!("{off}, so only earlier changes are left");
        }
        Ok(row.try_get(0)?)
    }

    /// Becomes the subscriber's one reader, for as long as the connection lasts.
    pub async fn claim(&self, name: &str) -> Result<(), Failure> {
        let key = lock_key("subscriber", &format!("{:?} {name}", self.subscription));
        let in_use = format!("subscriber {name:?} is in use by another jrnsync. Give each reader its own name");
        try_lock(&self.client, key, LOCK_WAIT).await?.then_some(()).ok_or(Failure::Replica(Error::unreachable(in_use)))
    }

    /// The position of the last change that the subscriber has read; `None` if there is no such subscriber.
    pub async fn cursor(&self, name: &str) -> Result<Option<i64>, Failure> {
        let query = "SELECT position FROM jrnsync.subscribers WHERE (subscription, name) = ($1, $2)";
        let row = self.client.query_typed_opt(query, &[(&self.subscription, Type::TEXT), (&name, Type::TEXT)]).await?;
        Ok(row.map(|row| row.try_get(0)).transpose()?)
    }

    /// Gives the subscriber's cursor. A new subscriber starts at the oldest change that is kept.
    pub async fn subscribe(&self, name: &str) -> Result<i64, Failure> {
        if let Some(cursor) = self.cursor(name).await? {
            return Ok(cursor);
        }
        let ChangeBlocks { table, size } = format::change_blocks(&self.client).await?;
        let sql = format!(
            "INSERT INTO jrnsync.subscribers AS s (subscription, name, position)
             SELECT $1, $2, coalesce(
               (SELECT position - {size} FROM {table} WHERE subscription = $1 ORDER BY position LIMIT 1), last_change)
             FROM jrnsync.subscriptions WHERE name = $1
             ON CONFLICT (subscription, name) DO UPDATE SET position = s.position RETURNING position"
        );
        // The writer and the other subscribers remove changes, and must know of this one from here on.
        self.begin(&["fence", "prune"]).await?;
        let row = self.client.query_typed_one(&sql, &[(&self.subscription, Type::TEXT), (&name, Type::TEXT)]).await?;
        self.commit().await?;
        let cursor = row.try_get(0)?;
        if cursor > 0 {
            tracing::warn!("subscriber {name:?} is new, and does not get any changes that were already pruned");
        }
        Ok(cursor)
    }

    /// Removes a subscriber, and the changes that were kept for it alone.
    pub async fn unsubscribe(&self, name: &str) -> Result<(), Failure> {
        self.claim(name).await?;
        self.begin(&["prune"]).await?;
        let sql = "DELETE FROM jrnsync.subscribers WHERE (subscription, name) = ($1, $2)";
        self.client.execute_typed(sql, &[(&self.subscription, Type::TEXT), (&name, Type::TEXT)]).await?;
        self.prune(0).await?;
        self.commit().await
    }

    /// Whole blocks, bounded in bytes as well as by count, since one change can hold two records of 32 KB.
    pub async fn page(&self, after: i64) -> Result<Option<Page>, Failure> {
        let ChangeBlocks { table, size } = format::change_blocks(&self.client).await?;
        let query = format!(
            "SELECT position, change FROM (
               SELECT *, sum(size) OVER w AS count, sum(octet_length(change)) OVER w - octet_length(change) AS bytes_before
               FROM (SELECT position, change, {size} AS size FROM {table} WHERE subscription = $1 AND position > $2
                     ORDER BY position LIMIT 1000) page
               WINDOW w AS (ORDER BY position)) summed
             WHERE count <= 1000 AND bytes_before < 4000000 ORDER BY position"
        );
        let rows = self.client.query_typed(&query, &[(&self.subscription, Type::TEXT), (&after, Type::INT8)]).await?;
        let Some(last) = rows.last() else { return Ok(None) };
        let mut changes = Vec::new();
        for row in &rows {
            changes.extend(row.try_get::<_, &str>(1)?.lines().map(str::to_owned));
        }
        Ok(Some(Page { after, last: last.try_get(0)?, changes }))
    }

    /// Moves a claimed subscriber's cursor past a page that has been delivered.
    pub async fn consume(&self, name: &str, page: &Page) -> Result<(), Failure> {
        let sql = "UPDATE jrnsync.subscribers SET position = $3, read_at = now() WHERE (subscription, name) = ($1, $2)";
        let parameters: [(&(dyn ToSql + Sync), Type); 3] =
            [(&self.subscription, Type::TEXT), (&name, Type::TEXT), (&page.last, Type::INT8)];
        self.begin(&["prune"]).await?;
        self.client.execute_typed(sql, &parameters).await?;
        self.prune(page.after).await?;
        self.commit().await
    }

    /// Starting `after` a position keeps the scan clear of the dead rows of earlier prunings.
    async fn prune(&self, after: i64) -> Result<(), Failure> {
        let sql = format!(
            "DELETE FROM {} WHERE subscription = $1 AND position > $2
             AND position <= (SELECT min(position) FROM jrnsync.subscribers WHERE subscription = $1)",
            format::change_blocks(&self.client).await?.table
        );
        self.client.execute_typed(&sql, &[(&self.subscription, Type::TEXT), (&after, Type::INT8)]).await?;
        Ok(())
    }
}
