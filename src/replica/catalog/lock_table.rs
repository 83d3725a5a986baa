//! PostgreSQL's table of locks, which all its sessions share. While it is full, no other client can even connect.

use tokio_postgres::Client;

use crate::replica::failure::Failure;

/// It holds a lock for each table and index that a transaction has touched, until that ends.
#[derive(Clone, Copy)]
pub struct LockTable {
    /// The locks that it is sure to have room for.
    pub size: usize,
}

impl LockTable {
    pub async fn read(client: &Client) -> Result<Self, Failure> {
        let query = "SELECT current_setting('max_locks_per_transaction')::int8
                     * (current_setting('max_connections')::int8 + current_setting('max_prepared_transactions')::int8)";
        Ok(Self { size: client.query_typed_one(query, &[]).await?.try_get::<_, i64>(0)? as usize })
    }

    /// What one of jrnsync's transactions may take, where it has the choice.
    pub fn share(self) -> usize {
        self.size / 4
    }

    /// How many tables with so many indexes one transaction may create or rewrite. Each also has a row type, a key and
    /// a TOAST table with an index, and a rewrite has them twice.
    pub fn tables_to_define(self, indexes: usize) -> usize {
        (self.share() / (12 + indexes)).max(1)
    }
}
