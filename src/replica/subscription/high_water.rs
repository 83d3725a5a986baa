//! The highest number that each identity column has had, from which its generator goes on after a promotion.
//!
//! The journal raises a mark with each batch. Rows that came by another way are measured when they come, so that a
//! promotion need not read the table.

use std::collections::BTreeMap;

use tokio_postgres::Client;
use tokio_postgres::types::Type;

use super::{Records, Subscription, format};
use crate::name::ObjectName;
use crate::replica::catalog::TableDefinition;
use crate::replica::failure::Failure;
use crate::replica::sql::{identifier, list};
use crate::schema::TableMap;
use crate::transformer::HighWaterMark;

const NUMBER_TYPES: [&str; 6] = ["int2", "int4", "int8", "numeric", "float4", "float8"];

pub struct StoredMark {
    pub value: i128,
    /// The table that has no row above it.
    pub covers: Option<u32>,
}

/// By table, and by the column's name at the source.
pub type StoredMarks = BTreeMap<(ObjectName, String), StoredMark>;

pub async fn read(subscription: &Subscription) -> Result<StoredMarks, Failure> {
    let mut marks = StoredMarks::new();
    if format::is_current(&subscription.client).await? {
        let query = "SELECT to_jsonb(source_table), source_column, value::text, covers::oid
                     FROM jrnsync.high_water_marks WHERE subscription = $1";
        for row in subscription.client.query_typed(query, &[(&subscription.name, Type::TEXT)]).await? {
            let mark = StoredMark { value: row.try_get::<_, &str>(2)?.parse().unwrap_or(0), covers: row.try_get(3)? };
            marks.insert((serde_json::from_value(row.try_get(0)?)?, row.try_get(1)?), mark);
        }
    }
    Ok(marks)
}

/// The highest numbers in `table`, which has the rows of `map`, and in the map's `next_value`.
pub async fn measure(
    client: &Client,
    map: &TableMap,
    table: &str,
    definition: &TableDefinition,
) -> Result<Vec<HighWaterMark>, Failure> {
    let is_number = |name| definition.column(name).is_some_and(|column| NUMBER_TYPES.contains(&&*column.base));
    let fields: Vec<_> = map.identities().filter(|field| is_number(&field.name)).collect();
    if fields.is_empty() {
        return Ok(Vec::new());
    }
    let highest = fields.iter().map(|field| format!("ceil(max({})::numeric)::text", identifier(&field.name)));
    let row = client.query_typed_one(&format!("SELECT {} FROM {table}", list(highest, ", ")), &[]).await?;
    let marks = fields.into_iter().enumerate().map(|(place, field)| {
        let in_table = row.try_get::<_, Option<&str>>(place)?.and_then(|number| number.parse().ok());
        let value = in_table.max(field.last_in_catalog()).unwrap_or(0);
        Ok(HighWaterMark { table: map.source, column: map.source_name(field), value })
    });
    marks.collect()
}

/// Stores what [`measure`] found, of rows that are all those of the subscription's tables.
pub async fn cover(subscription: &Subscription, marks: &[HighWaterMark]) -> Result<(), Failure> {
    let mut records = Records::new(&subscription.client, &subscription.name);
    records.high_water(marks, |table| subscription.tables.replica_table(table)?.oid).await?;
    records.finish().await
}
