//! The change feed in the replica: its settings, the changes that wait to be read, and their subscribers.
//!
//! Changes get their positions behind the fence, so positions follow the order of commits, and a cursor cannot pass
//! a change that commits later.

mod blocks;
mod outbox;
mod settings;
mod subscribers;

pub(super) use outbox::Outbox;
pub use settings::Overview;

use crate::replica::connect::{Backend, Connection, Target};
use crate::replica::failure::Failure;
use crate::replica::sql::lock_key;

/// Each statement must see what the last holder of a lock committed. A queue's statistics are never current, and on
/// their word the planner would sort the whole backlog for each page.
const SETTINGS: &str = "SET default_transaction_isolation = 'read committed'; SET statement_timeout = 0;
                        SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off";

/// One subscription's feed, on a connection of its own.
pub struct Feed {
    client: Connection,
    subscription: String,
}

impl Feed {
    pub async fn connect(target: &Target, subscription: &str) -> Result<Self, Failure> {
        Self::open(target.connect().await?, subscription).await
    }

    pub async fn open(client: Connection, subscription: &str) -> Result<Self, Failure> {
        client.batch_execute(SETTINGS).await?;
        Ok(Self { client, subscription: subscription.to_owned() })
    }

    /// This connection's server process. That of an earlier one is ended first, since it may still hold a subscriber.
    pub async fn take_over_from(&self, earlier: Option<&Backend>) -> Result<Backend, Failure> {
        if let Some(earlier) = earlier {
            earlier.terminate(&self.client).await?;
        }
        Backend::of(&self.client).await
    }

    /// Opens a transaction that holds the subscription's locks for these purposes.
    async fn begin(&self, purposes: &[&str]) -> Result<(), Failure> {
        let lock =
            |purpose: &&str| format!("; SELECT pg_advisory_xact_lock({})", lock_key(purpose, &self.subscription));
        let locks: String = purposes.iter().map(lock).collect();
        Ok(self.client.batch_execute(&format!("BEGIN{locks}")).await?)
    }

    async fn commit(&self) -> Result<(), Failure> {
        Ok(self.client.batch_execute("COMMIT").await?)
    }
}
