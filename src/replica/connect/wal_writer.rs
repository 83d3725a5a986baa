//! Has the server's WAL writer work beside a long transaction.
//!
//! That process wakes every `wal_writer_delay` (200 ms), or at a commit that does not wait for the disk. A bulk write fills
//! `wal_buffers` far sooner, and must then write and sync the WAL itself. Nothing within a transaction wakes the WAL writer,
//! so a second connection makes empty commits.

use tokio::task::JoinSet;
use tokio_postgres::Client;

use super::Target;
use crate::replica::failure::Failure;

/// Where connections are limited, one for speed must not take the place of the watchdog's.
const IS_WORTHWHILE: &str = "
SELECT FROM pg_roles, pg_database
WHERE rolname = session_user AND datname = current_database() AND rolconnlimit < 0 AND datconnlimit < 0
  AND current_setting('fsync')::bool";

/// The default 4 MB of `wal_buffers` can fill in 15 ms, which is too soon for round trips. The loop is short, since the server
/// notices only at its end that the client has gone. Only a transaction with an id writes a commit record, so none is used up
/// while no WAL waits.
const WAKE: &str = "DO $$ BEGIN -- jrnsync wakes the WAL writer
  FOR turn IN 1..40 LOOP
    IF pg_current_wal_insert_lsn() - pg_current_wal_lsn() > 1000000 THEN PERFORM pg_current_xact_id(); END IF;
    COMMIT;
    PERFORM pg_sleep(0.002);
  END LOOP;
END $$";

/// Goes on until the result is dropped. `writer` is only asked whether it is worthwhile, and must have no transaction open.
pub async fn wake_wal_writer(target: &Target, writer: &Client) -> JoinSet<()> {
    let (mut waking, target) = (JoinSet::new(), target.clone());
    // Some sites hide these catalogs. A broken connection shows at the writer's next request.
    if writer.execute_typed(IS_WORTHWHILE, &[]).await.is_ok_and(|rows| rows > 0) {
        waking.spawn(async move {
            // The writer is only slower without it.
            if let Err(failure) = Box::pin(keep_waking(&target)).await {
                tracing::debug!("the WAL writer cannot be woken: {}", failure.into_error(&target));
            }
        });
    }
    waking
}

async fn keep_waking(target: &Target) -> Result<(), Failure> {
    let client = target.connect().await?;
    client.batch_execute("SET synchronous_commit = off").await?;
    loop {
        client.batch_execute(WAKE).await?;
    }
}
