//! Tells a replica that is busy from a connection that hangs without closing.
//!
//! No deadline fits both, since clearing a large table may rightly take an hour. So when an answer is slow, a second
//! connection asks the server what the first one is doing.

use std::pin::Pin;
use std::time::Duration;

use tokio_postgres::Client;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;

use super::{Connection, Target, WalWaker};
use crate::error::Error;
use crate::replica::failure::Failure;

/// The server process behind a connection. Its start time keeps a reused pid from being mistaken for it.
#[derive(Clone, Debug)]
pub struct Backend {
    pid: i32,
    started: String,
}

const IS_BACKEND: &str = "pid = $1 AND extract(epoch FROM backend_start)::text = $2";

impl Backend {
    pub async fn of(client: &Client) -> Result<Self, Failure> {
        let query = "SELECT pid, extract(epoch FROM backend_start)::text FROM pg_stat_get_activity(pg_backend_pid())";
        let row = client.query_typed_one(query, &[]).await?;
        Ok(Self { pid: row.try_get(0)?, started: row.try_get(1)? })
    }

    /// Ends the process of a connection that was given up, so that its locks do not keep its successor out.
    pub async fn terminate(&self, client: &Client) -> Result<(), Failure> {
        let sql = format!("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {IS_BACKEND}");
        client.execute_typed(&sql, &[(&self.pid, Type::INT4), (&self.started, Type::TEXT)]).await?;
        Ok(())
    }
}

#[derive(Clone)]
pub struct Watchdog {
    /// It has the second connection until that is needed here: a pool may have no third.
    pub wal_waker: WalWaker,
    backend: Backend,
    target: Target,
    patience: Duration,
}

impl Watchdog {
    pub fn new(backend: Backend, target: Target, patience: Duration) -> Self {
        Self { wal_waker: WalWaker::default(), backend, target, patience: patience.max(Duration::from_millis(100)) }
    }

    pub fn backend(&self) -> &Backend {
        &self.backend
    }

    /// Waits for `work` for as long as the server is at it.
    pub fn watch<T>(&self, work: impl Future<Output = Result<T, Failure>>) -> impl Future<Output = Result<T, Failure>> {
        self.watch_telling(Box::pin(work), true)
    }

    /// For work whose purpose is to wait for a lock.
    pub fn watch_quietly<T>(
        &self,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> impl Future<Output = Result<T, Failure>> {
        self.watch_telling(Box::pin(work), false)
    }

    /// The work comes boxed: each future around it would hold a copy, and a debug build's stack would overflow.
    async fn watch_telling<T>(
        &self,
        work: Pin<Box<impl Future<Output = Result<T, Failure>>>>,
        tells_of_locks: bool,
    ) -> Result<T, Failure> {
        let patience = self.patience;
        let hangs = async {
            loop {
                tokio::time::sleep(patience).await;
                if !matches!(tokio::time::timeout(patience, self.is_working(tells_of_locks)).await, Ok(Ok(true))) {
                    break;
                }
            }
        };
        tokio::select! {
            biased;
            done = work => done,
            () = hangs => {
                let cause = format!("the connection hangs: no answer in {} s (--target-timeout)", patience.as_secs_f64());
                Err(Failure::Replica(Error::unreachable(cause)))
            }
        }
    }

    /// The server processes whose locks the connection waits for.
    pub async fn blockers(&self) -> Result<Vec<i32>, Failure> {
        let (probe, sql) = (self.connect().await?, "SELECT pg_blocking_pids($1)");
        Ok(probe.query_typed_one(sql, &[(&self.backend.pid, Type::INT4)]).await?.try_get(0)?)
    }

    pub async fn terminate(&self, blocker: i32) -> Result<(), Failure> {
        let sql = format!("SELECT pg_terminate_backend({blocker})");
        match self.connect().await?.batch_execute(&sql).await {
            Err(error) if error.code() == Some(&SqlState::INSUFFICIENT_PRIVILEGE) => {
                let cause =
                    format!("this role may not end process {blocker}, which is in the way. As a superuser, run: {sql}");
                Err(Failure::Replica(Error::halted(cause)))
            }
            outcome => Ok(outcome?),
        }
    }

    async fn connect(&self) -> Result<Connection, Error> {
        self.wal_waker.stop().await;
        self.target.connect().await
    }

    async fn is_working(&self, tells_of_locks: bool) -> Result<bool, Failure> {
        let Self { backend, target, patience, .. } = self;
        let query = format!(
            "SELECT wait_event_type IS DISTINCT FROM 'Client' OR extract(epoch FROM now() - state_change) < $3,
                    array_to_string(pg_blocking_pids(pid), ', ')
             FROM pg_stat_activity WHERE {IS_BACKEND}"
        );
        let recent = patience.as_secs_f64() / 2.0;
        let probe = self.connect().await?;
        let row = probe
            .query_typed_opt(
                &query,
                &[(&backend.pid, Type::INT4), (&backend.started, Type::TEXT), (&recent, Type::FLOAT8)],
            )
            .await?;
        let Some(row) = row else { return Ok(false) };
        let blockers: &str = row.try_get(1)?;
        if tells_of_locks && !blockers.is_empty() {
            tracing::warn!("waiting for a lock that PostgreSQL process {blockers} holds in {target}");
        }
        Ok(row.try_get(0)?)
    }
}
