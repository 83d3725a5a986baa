//! A replica table has one owner, also after a promotion. A second writer would overwrite rows unknown to the first, or
//! those that the business has written since.
//!
//! A unique constraint on `jrnsync.tables.target` enforces that. This finds it out before any work is done.

use serde_json::json;
use tokio_postgres::Client;
use tokio_postgres::types::Type;

use crate::error::Error;
use crate::name::ObjectName;
use crate::replica::failure::Failure;
use crate::replica::subscription::Subscription;
use crate::schema::TableMap;

/// By the name that a table was claimed under, and by the table itself, which may have moved since.
const OTHER_OWNER: &str = "
WITH wanted AS (
  SELECT place, source, target, (
    SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE nspname = (target->>'schema')::name AND relname = (target->>'table')::name) AS oid
  FROM unnest($2, $3) WITH ORDINALITY wanted (source, target, place))
SELECT place, subscription, source_table, promoted_at IS NOT NULL FROM (
  SELECT place, source, subscription, source_table FROM wanted JOIN jrnsync.tables USING (target) UNION ALL
  SELECT place, source, subscription, source_table FROM wanted JOIN jrnsync.tables ON relation = oid) owned
JOIN jrnsync.subscriptions ON name = subscription
WHERE (subscription, source_table) <> ($1, source) ORDER BY place LIMIT 1";

/// Refuses a map whose target is another's.
pub async fn check_owner(subscription: &Subscription, maps: impl Iterator<Item = &TableMap>) -> Result<(), Failure> {
    let is_own =
        |map: &TableMap| subscription.tables.replica_table(map.source).is_some_and(|own| own.name == map.target);
    let claims: Vec<_> = maps.filter(|map| !is_own(map)).collect();
    match other_owner(&subscription.client(), subscription.name(), &claims).await? {
        Some((_, refusal)) => Err(Failure::Replica(refusal)),
        None => Ok(()),
    }
}

/// The first of the maps whose target is another's, with its refusal.
pub async fn other_owner<'a>(
    client: &Client,
    subscription: &str,
    maps: &[&'a TableMap],
) -> Result<Option<(&'a TableMap, Error)>, Failure> {
    if maps.is_empty() {
        return Ok(None);
    }
    let (sources, targets): (Vec<_>, Vec<_>) =
        maps.iter().map(|map| (map.source.to_string(), json!(map.target))).unzip();
    let parameters =
        [(&subscription as _, Type::TEXT), (&sources as _, Type::TEXT_ARRAY), (&targets as _, Type::JSONB_ARRAY)];
    let Some(row) = client.query_typed_opt(OTHER_OWNER, &parameters).await? else { return Ok(None) };
    let (place, other, source): (i64, &str, &str) = (row.try_get(0)?, row.try_get(1)?, row.try_get(2)?);
    let Some(&map) = maps.get(place as usize - 1) else { return Ok(None) };
    let TableMap { target, file, .. } = map;
    let cause = match (row.try_get(3)?, other == subscription) {
        (true, _) => format!(
            "{target} belongs to subscription {other:?}, which was promoted, so its rows are the business's now. Give \
             {file} a `target` of its own, or use another database"
        ),
        (false, false) => format!(
            "{target} belongs to subscription {other:?}, and a table has one writer. Give --subscription {other:?}; or, \
             if {subscription:?} is meant, give {file} a `target` of its own"
        ),
        (false, true) => format!(
            "{target} is the replica of {source}. Give {file} a `target` of its own; or, if {source} is no longer \
             replicated, run `jrnsync retire {source}`"
        ),
    };
    Ok(Some((map, Error::usage(cause))))
}

/// Refuses a source table that only another subscription applies. With `--subscription` forgotten, a mark would hold
/// nothing.
pub async fn check_applies(subscription: &Subscription, table: ObjectName) -> Result<(), Failure> {
    let query = "SELECT subscription FROM jrnsync.tables JOIN jrnsync.subscriptions ON name = subscription
                 WHERE source_table = $2 AND map IS NOT NULL AND (name = $1 OR promoted_at IS NULL)
                 ORDER BY name = $1 DESC LIMIT 1";
    let (own, source) = (subscription.name(), table.to_string());
    let row = subscription.client().query_typed_opt(query, &[(&own, Type::TEXT), (&source, Type::TEXT)]).await?;
    match row.map(|row| row.try_get::<_, String>(0)).transpose()?.filter(|name| name != own) {
        Some(other) => Err(Failure::Error(Error::usage(format!(
            "{table}: subscription {other:?} applies it, and {own:?} does not. Give --subscription {other:?}; or, if \
             {own:?} is meant, first run sync or catch-up with it"
        )))),
        None => Ok(()),
    }
}
