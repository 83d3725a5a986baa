//! Finds the tables that another subscription writes too, as two systems with one library name do by default.

use std::fmt;

use hashbrown::HashMap;
use tokio_postgres::Client;
use tokio_postgres::types::Type;

use super::failure::Failure;
use crate::schema::TableMap;

const OTHERS: &str = "
SELECT name, map FROM jrnsync.tables JOIN jrnsync.subscriptions ON name = subscription
WHERE name <> $1 AND map IS NOT NULL AND promoted_at IS NULL AND feed -> 'instead_of_tables' IS DISTINCT FROM 'true'";

/// Not a fault in itself: branches whose keys never meet can be merged on purpose.
pub struct Shared<'a> {
    pub map: &'a TableMap,
    other: String,
}

pub async fn shared_tables<'a>(
    client: &Client,
    subscription: &str,
    maps: impl Iterator<Item = &'a TableMap>,
) -> Result<Vec<Shared<'a>>, Failure> {
    let maps: HashMap<_, _> = maps.map(|map| (&map.target, map)).collect();
    let mut shared = Vec::new();
    if !maps.is_empty() {
        for row in client.query_typed(OTHERS, &[(&subscription, Type::TEXT)]).await? {
            let Ok(theirs) = TableMap::parse(row.try_get(1)?, "") else { continue };
            if let Some(&map) = maps.get(&theirs.target) {
                shared.push(Shared { map, other: row.try_get(0)? });
            }
        }
    }
    Ok(shared)
}

impl fmt::Display for Shared<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { map: TableMap { target, file, .. }, other } = self;
        write!(
            f,
            "subscription {other:?} writes {target} too. A clear or a load by either removes the other's rows, and \
             neither's state shows it. Unless that is meant, give {file} a `target` of its own"
        )
    }
}
