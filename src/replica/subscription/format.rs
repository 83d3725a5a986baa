//! The `jrnsync` schema, its format version, and the upgrade from an older one.

use serde_json::json;
use tokio_postgres::Client;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;

use crate::error::{Error, ErrorKind};
use crate::replica::failure::Failure;
use crate::replica::sql::lock_key;
use crate::schema::TableMap;

const VERSION: i32 = 2;

/// The first in `$1` to `$3` to name a table becomes its owner. One that is missing gets an id that no table has.
const CLAIM_TABLES: &str = "
UPDATE jrnsync.tables t SET target = claim.target, relation = coalesce((
  SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  WHERE nspname = claim.target->>'schema' AND relname = claim.target->>'table'), 0)
FROM (SELECT DISTINCT ON (target) * FROM unnest($1, $2, $3) WITH ORDINALITY claim (subscription, source, target, place)
      ORDER BY target, place) claim
WHERE (t.subscription, t.source_table) = (claim.subscription, claim.source)";

/// Whether the database has the schema. One that a newer jrnsync wrote is refused.
pub async fn exists(client: &Client) -> Result<bool, Failure> {
    Ok(version(client).await?.is_some())
}

pub async fn is_current(client: &Client) -> Result<bool, Failure> {
    Ok(version(client).await? == Some(VERSION))
}

/// Where the feed's changes are, for commands that leave the format as it is.
pub struct ChangeBlocks {
    pub table: &'static str,
    /// An expression for how many changes a row has.
    pub size: &'static str,
}

pub async fn change_blocks(client: &Client) -> Result<ChangeBlocks, Failure> {
    Ok(match version(client).await? {
        Some(1) => ChangeBlocks { table: "jrnsync.changes", size: "1" },
        _ => ChangeBlocks { table: "jrnsync.change_blocks", size: "size" },
    })
}

async fn version(client: &Client) -> Result<Option<i32>, Failure> {
    match client.query_typed_one("SELECT coalesce(max(version), 0) FROM jrnsync.format", &[]).await {
        Ok(row) => match row.try_get(0)? {
            known @ 1..=VERSION => Ok(Some(known)),
            other => Err(Failure::Replica(Error::usage(format!(
                "its jrnsync schema has format version {other}, and this jrnsync {} knows only versions up to \
                 {VERSION}. Install a newer jrnsync",
                env!("CARGO_PKG_VERSION")
            )))),
        },
        Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// Creates or upgrades the schema, unless another process has just done so. A DBA may have made it beforehand, empty.
pub async fn make_current(client: &Client) -> Result<(), Failure> {
    if is_current(client).await? {
        return Ok(());
    }
    let (key, tables) = (lock_key("format", ""), include_str!("format1.sql"));
    let script = format!(
        "BEGIN ISOLATION LEVEL READ COMMITTED;
         SELECT pg_advisory_xact_lock({key});
         DO $create$ BEGIN
             IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'jrnsync') THEN CREATE SCHEMA jrnsync; END IF;
             IF NOT EXISTS (SELECT FROM pg_tables WHERE (schemaname, tablename) = ('jrnsync', 'format')) THEN
                 {tables}
             END IF;
         END $create$"
    );
    client.batch_execute(&script).await?;
    if version(client).await? == Some(1) {
        upgrade_to_2(client).await.map_err(|failure| match failure {
            Failure::Replica(error) if error.kind() == ErrorKind::Usage => Failure::Replica(
                error.at("its jrnsync schema needs an upgrade, which the role that owns that schema's tables must run"),
            ),
            other => other,
        })?;
    }
    Ok(client.batch_execute("COMMIT").await?)
}

async fn upgrade_to_2(client: &Client) -> Result<(), Failure> {
    client.batch_execute(include_str!("format2.sql")).await?;
    client.batch_execute(include_str!("format2_feed.sql")).await?;
    // Format 1 let subscriptions share a table. One that is promoted has the business's rows, so it comes first.
    let query = "SELECT name, source_table, map FROM jrnsync.tables JOIN jrnsync.subscriptions ON name = subscription
                 WHERE map IS NOT NULL AND feed -> 'instead_of_tables' IS DISTINCT FROM 'true' ORDER BY promoted_at, name";
    let (mut names, mut sources, mut targets) = (Vec::<String>::new(), Vec::<String>::new(), Vec::new());
    for row in client.query_typed(query, &[]).await? {
        names.push(row.try_get(0)?);
        sources.push(row.try_get(1)?);
        targets.push(json!(TableMap::parse(row.try_get(2)?, "a map that the replica stored")?.target));
    }
    let parameters =
        [(&names as _, Type::TEXT_ARRAY), (&sources as _, Type::TEXT_ARRAY), (&targets as _, Type::JSONB_ARRAY)];
    client.execute_typed(CLAIM_TABLES, &parameters).await?;
    Ok(())
}
