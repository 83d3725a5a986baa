//! Removes a subscription from the schema `jrnsync`.

use tokio_postgres::types::Type;

use super::Subscription;
use crate::error::Error;
use crate::replica::failure::Failure;

const UNREAD: &str = "
SELECT string_agg(name, ', ' ORDER BY name) FROM jrnsync.subscribers s
WHERE subscription = $1 AND EXISTS (SELECT FROM jrnsync.change_blocks c WHERE c.subscription = $1 AND c.position > s.position)";

/// Not `views`: the views stay, and jrnsync never touches one that it has no record of.
const TABLES: [&str; 12] = [
    "stretches",
    "open_cycles",
    "open_entries",
    "tables",
    "kept",
    "change_blocks",
    "subscribers",
    "unmapped",
    "faults",
    "receivers",
    "high_water_marks",
    "copies",
];

impl Subscription {
    /// Commits the open transaction, which must hold the fence, with the subscription removed.
    pub async fn retire(&mut self) -> Result<(), Failure> {
        let name = [(&self.name as _, Type::TEXT)];
        if let Some(behind) = self.client.query_typed_one(UNREAD, &name).await?.try_get::<_, Option<&str>>(0)? {
            return Err(Failure::Replica(Error::halted(format!(
                "the feed has changes that {behind} did not read yet. Let them be read, or `jrnsync feed drop` each subscriber"
            ))));
        }
        for table in TABLES {
            self.client.execute_typed(&format!("DELETE FROM jrnsync.{table} WHERE subscription = $1"), &name).await?;
        }
        self.client.execute_typed("DELETE FROM jrnsync.subscriptions WHERE name = $1", &name).await?;
        self.client.batch_execute("COMMIT").await?;
        self.in_transaction = false;
        Ok(())
    }
}
