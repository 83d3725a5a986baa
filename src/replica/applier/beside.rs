//! What a command needs to work on a subscription beside its writer.

use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;

use super::Applier;
use crate::name::ObjectName;
use crate::replica::failure::Failure;
use crate::replica::sql::lock_key;
use crate::replica::store::Stored;

impl Applier {
    /// From now on reads the state of this table alone, so that a library's tables do not each pay for all the others.
    pub fn focus_on(&mut self, table: ObjectName) {
        self.focus = Some(table);
    }

    /// Opens a transaction behind the fence at whatever version that has, so that a busy writer cannot starve it.
    pub async fn seize(&mut self) -> Result<Stored, Failure> {
        self.begin_unfenced().await?;
        self.take_fence().await
    }

    /// Opens a transaction in which the writer goes on. [`Self::take_fence`] must come before its commit.
    pub async fn begin_unfenced(&mut self) -> Result<(), Failure> {
        self.resume().await?;
        self.in_transaction = true;
        // It may wait long for a source that is slow.
        let begin = "BEGIN; SET CONSTRAINTS ALL DEFERRED; SET LOCAL idle_in_transaction_session_timeout = 0";
        Ok(self.client.batch_execute(begin).await?)
    }

    /// Waits for the writer's batch, and reads the state that it left. Maps that this transaction adopted stay.
    pub async fn take_fence(&mut self) -> Result<Stored, Failure> {
        let lock = format!("SELECT pg_advisory_xact_lock({})", lock_key("fence", &self.subscription));
        self.client.batch_execute(&lock).await?;
        let sql = "UPDATE jrnsync.subscriptions SET version = version + 1 WHERE name = $1";
        self.client.execute_typed(sql, &[(&self.subscription, Type::TEXT)]).await?;
        let stored = self.stored().await?;
        let own = std::mem::replace(&mut self.tables, stored.tables.clone());
        for (name, own) in own.into_iter().filter(|(name, _)| self.changed.contains(name)) {
            let table = self.tables.entry(name).or_default();
            (table.map, table.state.created) = (own.map, own.state.created);
        }
        self.version = stored.version;
        Ok(stored)
    }

    /// Opens a transaction that sees the replica as of one instant, and is only ever rolled back.
    pub async fn snapshot(&mut self) -> Result<Stored, Failure> {
        self.roll_back().await?;
        self.in_transaction = true;
        self.client.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ").await?;
        let stored = self.stored().await?;
        self.tables = stored.tables.clone();
        Ok(stored)
    }

    /// The subscription as the connection sees it now, and whether it has a writer.
    pub async fn standing(&self) -> Result<(Stored, bool), Failure> {
        let query =
            "SELECT FROM pg_locks WHERE locktype = 'advisory' AND granted AND (classid::int8 << 32 | objid::int8) = $1
                     AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
        // Asked first, so that a writer that ends in between has left its last position.
        let writers =
            self.client.execute_typed(query, &[(&lock_key("writer", &self.subscription), Type::INT8)]).await?;
        Ok((self.stored().await?, writers > 0))
    }

    /// Becomes the one command at work on a table, until [`Self::unlock_table`] or the end of the connection. False if
    /// another still is after a moment, which gives the process of a killed one time to end.
    pub async fn lock_table(&self, table: ObjectName) -> Result<bool, Failure> {
        let sql =
            format!("SELECT set_config('lock_timeout', '3s', true); SELECT pg_advisory_lock({})", self.key(table));
        match self.client.batch_execute(&sql).await {
            Err(error) if error.code() == Some(&SqlState::LOCK_NOT_AVAILABLE) => Ok(false),
            outcome => Ok(outcome.map(|()| true)?),
        }
    }

    pub async fn unlock_table(&self, table: ObjectName) -> Result<(), Failure> {
        Ok(self.client.batch_execute(&format!("SELECT pg_advisory_unlock({})", self.key(table))).await?)
    }

    pub async fn is_table_free(&self, table: ObjectName) -> Result<bool, Failure> {
        let query = format!(
            "SELECT CASE WHEN pg_try_advisory_lock({0}) THEN pg_advisory_unlock({0}) ELSE false END",
            self.key(table)
        );
        Ok(self.client.query_typed_one(&query, &[]).await?.try_get(0)?)
    }

    /// The other subscriptions that apply a table which this one has no map of, each with its map.
    pub async fn other_appliers(&self, table: ObjectName) -> Result<Vec<(String, String)>, Failure> {
        let query = "SELECT subscription, map FROM jrnsync.tables JOIN jrnsync.subscriptions ON name = subscription
                     WHERE source_table = $2 AND map IS NOT NULL AND promoted_at IS NULL AND NOT EXISTS (
                       SELECT FROM jrnsync.tables WHERE (subscription, source_table) = ($1, $2) AND map IS NOT NULL)";
        let table = table.to_string();
        let rows = self.client.query_typed(query, &[(&self.subscription, Type::TEXT), (&table, Type::TEXT)]).await?;
        rows.iter().map(|row| Ok((row.try_get(0)?, row.try_get(1)?))).collect()
    }

    /// Removes a table of which nothing but its name is known, in the open transaction.
    pub async fn forget_if_unmapped(&mut self, table: ObjectName) -> Result<(), Failure> {
        if self.tables.get(&table).is_some_and(|table| table.map.is_none()) {
            self.tables.remove(&table);
            self.changed.remove(&table);
            let sql = "DELETE FROM jrnsync.tables WHERE (subscription, source_table) = ($1, $2)";
            let table = table.to_string();
            self.client.execute_typed(sql, &[(&self.subscription, Type::TEXT), (&table, Type::TEXT)]).await?;
        }
        Ok(())
    }

    fn key(&self, table: ObjectName) -> i64 {
        lock_key(&format!("table {table}"), &self.subscription)
    }

    async fn stored(&self) -> Result<Stored, Failure> {
        Stored::read_of(&self.client, &self.subscription, self.focus).await?.ok_or(Failure::Fenced)
    }
}
