//! Reads the replica's tables for the way back, all as of one instant.

mod area;
mod differences;
mod rewrites;
mod selection;
mod table;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use area::refresh_area;
pub use selection::ReplicaRow;
pub use table::TableReader;
use tokio_postgres::types::Type;

use super::catalog;
use super::failure::Failure;
use super::subscription::high_water::{self, StoredMarks};
use super::subscription::{Status, Subscription, read_verdict};
use crate::error::Error;
use crate::name::ObjectName;
use crate::schema::TableMap;

/// Unlike a writer, it reads whole tables, and may wait long for a disk or a source.
const SETTINGS: &str = "SET LOCAL enable_seqscan = on; SET LOCAL cpu_index_tuple_cost = DEFAULT;
                        SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL extra_float_digits = 1;
                        SET LOCAL bytea_output = hex";

const INVALID_VALUES: &str = "
SELECT to_jsonb(source_table), coalesce(substring(detail FROM 'column ([^:]*): '), ''), count(*) FROM jrnsync.faults
WHERE subscription = $1 AND kind = 'invalid-value' AND source_table IS NOT NULL GROUP BY 1, 2";

/// How many are on record, by their column's name at the source.
pub type InvalidValues = BTreeMap<String, i64>;

pub struct Exporter {
    subscription: Subscription,
    /// As of the snapshot.
    pub status: Status,
    marks: StoredMarks,
    invalid_values: BTreeMap<ObjectName, InvalidValues>,
}

impl Exporter {
    pub async fn begin(mut subscription: Subscription) -> Result<Self, Failure> {
        subscription.snapshot().await?;
        let (client, mut invalid_values) = (subscription.client(), BTreeMap::<_, InvalidValues>::new());
        let (status, marks) = (read_verdict(&subscription).await?, high_water::read(&subscription).await?);
        client.batch_execute(&format!("{SETTINGS}; SAVEPOINT between_tables")).await?;
        for row in client.query_typed(INVALID_VALUES, &[(&subscription.name(), Type::TEXT)]).await? {
            let of_table = invalid_values.entry(serde_json::from_value(row.try_get(0)?)?).or_default();
            of_table.insert(row.try_get(1)?, row.try_get(2)?);
        }
        Ok(Self { subscription, status, marks, invalid_values })
    }

    /// Ends the work on the last table, whose locks would otherwise add up over a library.
    ///
    /// The reader has the map that the table follows, if `map` has another layout.
    pub async fn open(&mut self, map: &Arc<TableMap>) -> Result<TableReader<'_>, Failure> {
        let client = self.subscription.client();
        client.batch_execute("ROLLBACK TO between_tables").await?;
        let Some(own) = self.subscription.tables.replica_table(map.source) else {
            let cause = format!("subscription {:?} has no table for it", self.subscription.name());
            return Err(Error::usage(format!("{cause}. Check --subscription, or leave it out with --table")).into());
        };
        let stored = self.subscription.tables.stored_map(map)?;
        let map = if stored.same_layout(map) { map.clone() } else { stored };
        let definition = catalog::definition(&client, &map.target).await?;
        let definition = definition.ok_or_else(|| Error::usage(format!("the table {} does not exist", own.name)))?;
        rewrites::hold(&client, &map.target).await?;
        let invalid_values = self.invalid_values.get(&map.source).cloned().unwrap_or_default();
        Ok(TableReader::new(self, map, &definition, invalid_values)?)
    }
}
