//! How far the feed's subscribers are behind, at a cost that does not grow with that.

use std::collections::BTreeMap;

use tokio_postgres::Client;
use tokio_postgres::types::Type;

use super::format::{ChangeBlocks, change_blocks};
use crate::journal::JournalTime;
use crate::replica::failure::Failure;

/// Counts are differences of positions, so they include the work between two changes that was undone.
#[derive(Clone, Default)]
pub struct FeedBacklog {
    pub kept: u64,
    /// For each subscriber, its unread changes and the time of the first.
    pub unread: BTreeMap<String, (u64, Option<JournalTime>)>,
}

/// One row with no name if there is no subscriber. The time is found as text, since PostgreSQL's JSON refuses a NUL.
fn query(ChangeBlocks { table, size }: ChangeBlocks) -> String {
    format!(
        r#"SELECT coalesce(newest - (SELECT position - {size} FROM {table} WHERE subscription = $1 ORDER BY position LIMIT 1), 0),
                  s.name, coalesce(newest - unread.after, 0), unread.time
           FROM (SELECT max(position) FROM {table} WHERE subscription = $1) kept (newest)
           LEFT JOIN jrnsync.subscribers s ON s.subscription = $1
           LEFT JOIN LATERAL (
             SELECT c.position - {size}, substring(change FROM '"time":"([^"]*)"') FROM {table} c
             WHERE c.subscription = $1 AND c.position > s.position ORDER BY c.position LIMIT 1) unread (after, time) ON true"#
    )
}

impl FeedBacklog {
    pub(super) async fn read(client: &Client, subscription: &str) -> Result<Self, Failure> {
        let mut backlog = Self::default();
        let query = query(change_blocks(client).await?);
        for row in client.query_typed(&query, &[(&subscription, Type::TEXT)]).await? {
            backlog.kept = row.try_get::<_, i64>(0)?.unsigned_abs();
            let (name, unread, time): (Option<String>, i64, Option<&str>) =
                (row.try_get(1)?, row.try_get(2)?, row.try_get(3)?);
            let time = time.and_then(|time| time.parse().ok());
            backlog.unread.extend(name.map(|name| (name, (unread.unsigned_abs(), time))));
        }
        Ok(backlog)
    }
}
