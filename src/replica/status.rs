//! What operators ask of a subscription. Reads only, so a standby can answer too.

use std::collections::BTreeMap;

use tokio_postgres::Client;
use tokio_postgres::types::Type;

use super::failure::Failure;
use super::format;
use super::sql::lock_key;
use super::store::Stored;
use crate::error::Error;
use crate::name::ObjectName;

#[derive(Default)]
pub struct Status {
    pub stored: Stored,
    /// Changes that were skipped for want of a map.
    pub unmapped: BTreeMap<ObjectName, u64>,
    /// The rows of `jrnsync.faults`, by kind.
    pub faults: BTreeMap<String, u64>,
    /// Whether a `sync` or a `catch-up` holds the subscription.
    pub has_writer: bool,
}

const COUNTS: &str = "
SELECT (SELECT coalesce(jsonb_object_agg(source_table, changes), '{}') FROM jrnsync.unmapped WHERE subscription = $1),
       (SELECT coalesce(jsonb_object_agg(kind, count), '{}')
        FROM (SELECT kind, count(*) FROM jrnsync.faults WHERE subscription = $1 GROUP BY kind) kinds),
       EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND granted AND (classid::int8 << 32 | objid::int8) = $2
               AND database = (SELECT oid FROM pg_database WHERE datname = current_database())),
       ARRAY(SELECT name FROM jrnsync.subscriptions ORDER BY name)";

impl Status {
    /// A database that jrnsync has not written yet has an empty status. In any other, the subscription must exist.
    pub async fn read(client: &Client, subscription: &str) -> Result<Self, Failure> {
        if !format::exists(client).await? {
            return Ok(Self::default());
        }
        let writer = lock_key("writer", subscription);
        let row = client.query_typed_one(COUNTS, &[(&subscription, Type::TEXT), (&writer, Type::INT8)]).await?;
        let names: Vec<String> = row.try_get(3)?;
        let stored = match Stored::read(client, subscription).await? {
            Some(stored) => stored,
            None if names.is_empty() => Stored::default(),
            None => {
                let cause = format!("it has no subscription {subscription:?}. Give --subscription one of {names:?}");
                return Err(Error::usage(cause).into());
            }
        };
        let (unmapped, faults) = (serde_json::from_value(row.try_get(0)?)?, serde_json::from_value(row.try_get(1)?)?);
        Ok(Self { stored, unmapped, faults, has_writer: row.try_get(2)? })
    }
}
