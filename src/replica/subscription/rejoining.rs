//! Takes a promoted subscription back to where a new one starts: with no position.

use std::time::Duration;

use serde_json::json;
use tokio_postgres::types::Type;

use super::{Holders, Stored, Subscription};
use crate::reader::Forgotten;
use crate::replica::failure::Failure;

/// All that is about the promotion, or places in the journal that it had.
const TABLES: [&str; 7] = ["added_rules", "stretches", "open_cycles", "open_entries", "kept", "receivers", "unmapped"];

const REJOIN: &str = "
UPDATE jrnsync.subscriptions SET forgotten = $2, head = NULL, has_cycle_starts = false, loose = NULL, backlog = NULL,
  halts = NULL, applied_at = NULL, promoted_at = NULL,
  earlier_numberings = earlier_numberings + coalesce((head#>>'{position,numbering}')::integer + 1, 0)
WHERE name = $1";

impl Subscription {
    /// Keeps writers out until the connection ends. False if one is there, or a `sync` that waits to become one.
    pub async fn exclude_writers(&mut self) -> Result<bool, Failure> {
        Ok(self.become_writer(Duration::from_secs(3)).await? && !Holders::read(&self.client, &self.name).await?.sync)
    }

    /// Commits the open transaction, which must hold the fence and have read `stored`.
    pub async fn rejoin(&mut self, stored: &Stored) -> Result<(), Failure> {
        let backlog = stored.backlog.high_water().and_then(|mark| Some((mark.through, mark.time?)));
        let (name, forgotten) = ((&self.name as _, Type::TEXT), json!(Forgotten::of(&stored.history(), backlog)));
        for table in TABLES {
            let sql = format!("DELETE FROM jrnsync.{table} WHERE subscription = $1");
            self.client.execute_typed(&sql, std::slice::from_ref(&name)).await?;
        }
        // Applications have written numbers that no mark has seen, so the next run measures the tables.
        let uncover = "UPDATE jrnsync.high_water_marks SET covers = NULL WHERE subscription = $1";
        self.client.execute_typed(uncover, std::slice::from_ref(&name)).await?;
        self.client.execute_typed(REJOIN, &[name, (&forgotten, Type::JSONB)]).await?;
        self.commit().await
    }
}
