//! Reads and changes a feed's settings. They are stored with the subscription, so no run can forget them.

use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio_postgres::types::Type;

use super::Feed;
use crate::error::Error;
use crate::name::ObjectName;
use crate::replica::failure::Failure;
use crate::replica::subscription::format::{self, ChangeBlocks};
use crate::transformer::{FeedSettings, Procedure};

/// A feed as operators see it.
#[derive(Default, Deserialize)]
pub struct Overview {
    pub settings: Option<FeedSettings>,
    pub kept: u64,
    pub subscribers: Vec<Subscriber>,
    /// The tables that the subscription has had a map for.
    pub mapped: Vec<ObjectName>,
}

#[derive(Deserialize, Serialize)]
pub struct Subscriber {
    pub name: String,
    pub unread: u64,
    pub read_at: Option<jiff::Timestamp>,
}

fn overview_query(ChangeBlocks { table, size }: ChangeBlocks) -> String {
    let count = format!("SELECT coalesce(sum({size}), 0) FROM {table} c WHERE c.subscription = $1");
    format!(
        "SELECT json_build_object(
           'settings', feed, 'kept', ({count}),
           'mapped', ARRAY(SELECT source_table FROM jrnsync.tables WHERE subscription = $1),
           'subscribers', ARRAY(
             SELECT json_build_object('name', s.name, 'read_at', read_at, 'unread', ({count} AND c.position > s.position))
             FROM jrnsync.subscribers s WHERE subscription = $1 ORDER BY s.name))
         FROM jrnsync.subscriptions WHERE name = $1"
    )
}

impl Feed {
    pub async fn overview(&self) -> Result<Overview, Failure> {
        if !format::exists(&self.client).await? {
            return Ok(Overview::default());
        }
        let query = overview_query(format::change_blocks(&self.client).await?);
        match self.client.query_typed_opt(&query, &[(&self.subscription, Type::TEXT)]).await? {
            Some(row) => Ok(serde_json::from_value(row.try_get(0)?)?),
            None => Ok(Overview::default()),
        }
    }

    /// Takes effect between two of the writer's transactions: it moves the fence, and the writer starts afresh.
    pub async fn set(&self, settings: Option<&FeedSettings>) -> Result<(), Failure> {
        format::make_current(&self.client).await?;
        let sql = "INSERT INTO jrnsync.subscriptions AS s (name, feed) VALUES ($1, $2)
                   ON CONFLICT (name) DO UPDATE SET feed = excluded.feed, version = s.version + 1";
        let settings = settings.map(|settings| json!(settings));
        self.begin(&["fence"]).await?;
        self.client.execute_typed(sql, &[(&self.subscription, Type::TEXT), (&settings, Type::JSONB)]).await?;
        self.commit().await
    }

    /// Finds a procedure by its name as SQL spells it.
    pub async fn procedure(&self, name: &str) -> Result<Procedure, Failure> {
        let query = "SELECT nspname::text, proname::text FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
                     WHERE p.oid = to_regprocedure($1 || '(jsonb)') AND prokind = 'p'
                     AND has_function_privilege(p.oid, 'EXECUTE')";
        let missing = || {
            Error::usage(format!(
                "it has no procedure {name}(jsonb) that this role may call. Create it first, as examples/audit-log.sql \
                 does, and give only its name"
            ))
        };
        match self.client.query_typed_opt(query, &[(&name, Type::TEXT)]).await {
            Ok(Some(row)) => Ok(Procedure { schema: row.try_get(0)?, name: row.try_get(1)? }),
            Err(error) if error.as_db_error().is_none() => Err(error.into()),
            _ => Err(Failure::Replica(missing())),
        }
    }
}
