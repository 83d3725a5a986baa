//! The `jrnsync` schema and its format version.

use tokio_postgres::Client;
use tokio_postgres::error::SqlState;

use super::failure::Failure;
use super::sql::lock_key;
use crate::error::Error;

const VERSION: i32 = 1;

/// Whether the database has the schema. One that a newer jrnsync wrote is refused.
pub async fn exists(client: &Client) -> Result<bool, Failure> {
    match client.query_typed_one("SELECT max(version) FROM jrnsync.format", &[]).await {
        Ok(row) => match row.try_get::<_, Option<i32>>(0)? {
            Some(VERSION) => Ok(true),
            other => Err(Failure::Error(Error::usage(format!(
                "its jrnsync schema has format version {}, and this jrnsync {} knows only version {VERSION}. Install \
                 a newer jrnsync",
                other.unwrap_or_default(),
                env!("CARGO_PKG_VERSION")
            )))),
        },
        Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// Creates the schema, unless another process has just done so. A DBA may have made it beforehand, empty.
pub async fn create(client: &Client) -> Result<(), Failure> {
    let (key, tables) = (lock_key("format", ""), include_str!("format.sql"));
    let script = format!(
        "BEGIN;
         SELECT pg_advisory_xact_lock({key});
         DO $create$ BEGIN
             IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'jrnsync') THEN CREATE SCHEMA jrnsync; END IF;
             IF NOT EXISTS (SELECT FROM pg_tables WHERE (schemaname, tablename) = ('jrnsync', 'format')) THEN
                 {tables}
             END IF;
         END $create$;
         COMMIT"
    );
    Ok(client.batch_execute(&script).await?)
}
