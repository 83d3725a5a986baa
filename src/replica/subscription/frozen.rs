//! Replaces a writer that is frozen, as by SIGSTOP or a paused container. Its kernel still answers TCP keepalives, so
//! PostgreSQL would keep its locks for ever.
//!
//! Ending a writer's connection is always safe: its transaction rolls back, and if it wakes, it connects anew.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio_postgres::Client;
use tokio_postgres::types::Type;

use super::locks::ADVISORY_LOCKS;
use crate::replica::connect::Connection;
use crate::replica::failure::Failure;
use crate::replica::sql::lock_key;

const PING_INTERVAL: Duration = Duration::from_secs(2);

/// Shows that the writer lives while it has nothing to send, until the result is dropped.
pub fn ping(client: Arc<Connection>) -> JoinSet<()> {
    let mut pinging = JoinSet::new();
    pinging.spawn(async move {
        loop {
            tokio::time::sleep(PING_INTERVAL).await;
            if client.check_connection().await.is_err() {
                break;
            }
        }
    });
    pinging
}

/// The server process of a writer that it has waited for too long.
pub struct FrozenWriter(i32);

impl FrozenWriter {
    /// PostgreSQL tells what a process waits for only to a role that has its role's rights.
    pub async fn find(client: &Client, subscription: &str, patience: Duration) -> Result<Option<Self>, Failure> {
        let query = format!(
            "SELECT pid FROM ({ADVISORY_LOCKS}) held JOIN pg_stat_activity USING (pid)
             WHERE key = $1 AND wait_event_type = 'Client' AND extract(epoch FROM now() - state_change) > $2
               AND pg_has_role(usesysid, 'USAGE')"
        );
        let (key, silence) = (lock_key("writer", subscription), patience.saturating_add(PING_INTERVAL * 2));
        let row = client.query_typed_opt(&query, &[(&key, Type::INT8), (&silence.as_secs_f64(), Type::FLOAT8)]).await?;
        Ok(row.map(|row| row.try_get(0)).transpose()?.map(Self))
    }

    pub async fn terminate(self, client: &Client) -> Result<(), Failure> {
        tracing::warn!("the writer has been silent past --target-timeout: ending its PostgreSQL process {}", self.0);
        Ok(client.batch_execute(&format!("SELECT pg_terminate_backend({})", self.0)).await?)
    }
}
