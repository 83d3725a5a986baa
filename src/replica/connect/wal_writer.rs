//! Has the server's WAL writer work beside a long transaction.
//!
//! That process wakes every `wal_writer_delay` (200 ms), or at a commit that does not wait for the disk. A bulk write fills
//! `wal_buffers` far sooner, and must then write and sync the WAL itself. Nothing within a transaction wakes the WAL writer,
//! so a second connection makes empty commits.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, oneshot};
use tokio::task::JoinSet;
use tokio_postgres::Client;

use super::Target;
use crate::replica::failure::Failure;

/// Where connections are limited, other commands may need them all.
const IS_WORTHWHILE: &str = "
SELECT FROM pg_roles, pg_database
WHERE rolname = session_user AND datname = current_database() AND rolconnlimit < 0 AND datconnlimit < 0
  AND current_setting('fsync')::bool";

/// Only a transaction with an id writes a commit record, and one that wrote nothing else never waits for the disk.
const WAKE: &str = "SELECT pg_current_xact_id() -- jrnsync wakes the WAL writer
WHERE pg_current_wal_insert_lsn() - pg_current_wal_lsn() > 1000000";

/// The default 4 MB of `wal_buffers` fill in about 40 ms. The client waits, not the server: a snapshot held across the writer's
/// commit keeps its next batch from pruning pages, and so from HOT updates.
const INTERVAL: Duration = Duration::from_millis(7);

/// The server may log a FATAL for a client that leaves before its answer, so the last one is waited for.
const LAST_ANSWER: Duration = Duration::from_millis(500);

/// Its clones share one connection.
#[derive(Clone, Default)]
pub struct WalWaker(Arc<Mutex<Option<Waking>>>);

struct Waking {
    /// Dropping it asks the task to end.
    going_on: oneshot::Sender<()>,
    task: JoinSet<()>,
}

impl WalWaker {
    /// `writer` is only asked whether this is worthwhile, and must have no transaction open.
    pub async fn start(&self, target: &Target, writer: &Client) {
        let is_waking = self.0.lock().await.is_some();
        // Some sites hide these catalogs. A broken connection shows at the writer's next request.
        if is_waking || !writer.execute_typed(IS_WORTHWHILE, &[]).await.is_ok_and(|rows| rows > 0) {
            return;
        }
        let (target, mut task, (going_on, stopped)) = (target.clone(), JoinSet::new(), oneshot::channel());
        task.spawn(async move {
            // The writer is only slower without it.
            if let Err(failure) = Box::pin(keep_waking(&target, stopped)).await {
                tracing::debug!("the WAL writer cannot be woken: {}", failure.into_error(&target));
            }
        });
        *self.0.lock().await = Some(Waking { going_on, task });
    }

    /// Closes the connection, if there is one.
    pub async fn stop(&self) {
        let Some(Waking { going_on, mut task }) = self.0.lock().await.take() else { return };
        drop(going_on);
        _ = tokio::time::timeout(LAST_ANSWER, task.join_next()).await;
    }
}

async fn keep_waking(target: &Target, mut stopped: oneshot::Receiver<()>) -> Result<(), Failure> {
    let client = tokio::select! {
        client = target.connect() => client?,
        _ = &mut stopped => return Ok(()),
    };
    let wake = client.prepare(WAKE).await?;
    while tokio::time::timeout(INTERVAL, &mut stopped).await.is_err() {
        client.execute(&wake, &[]).await?;
    }
    Ok(())
}
