//! Statements under commitment control.

use super::database::Connection;
use super::host::Host;
use super::transport::Job;
use crate::error::{Error, Result};

/// It has a job to itself. If it is dropped, the job ends, and the system rolls it back.
pub struct Transaction {
    host: Host,
    connection: Box<Connection>,
}

impl Host {
    pub async fn begin(&self) -> Result<Transaction> {
        let Job::Database(mut connection) = self.connection().await? else {
            return Err(Error::usage("Mapepire is never asked for a transaction: use --system"));
        };
        connection.begin().await.map_err(|error| self.blame(error))?;
        Ok(Transaction { host: self.clone(), connection })
    }
}

impl Transaction {
    /// Returns how many rows the statement has changed.
    pub async fn execute(&mut self, sql: &str) -> Result<u64> {
        self.connection.execute(sql).await.map_err(|error| self.host.blame(error))
    }

    pub async fn commit(mut self) -> Result<()> {
        self.connection.commit().await.map_err(|error| self.host.blame(error))
    }

    /// Frees its locks sooner than the end of the job would.
    pub async fn roll_back(mut self) {
        _ = self.connection.roll_back().await;
    }
}
