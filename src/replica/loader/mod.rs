//! Puts a copy of a table into the replica: into the table itself, or into a temporary one to compare it with.

mod copying;
mod differences;
mod key_prefix;
mod range_hashes;

use std::sync::Arc;

pub use copying::{Chunk, Chunks};
use copying::{fill, refusal};
use differences::Comparison;
pub use differences::{Difference, DifferenceKind, Differences};
pub use range_hashes::StagedRanges;

use super::catalog;
use super::failure::Failure;
use super::rows::{Binding, CascadeChecks, Write, read_area, write};
use super::sql::{column_type, identifier, list, names, table_name};
use super::subscription::{Records, Subscription, high_water};
use super::tables::{self, views};
use crate::schema::{Field, TableMap, TargetTable};
use crate::transformer::{Batch, HighWaterMark};

pub(super) const STAGED: &str = "pg_temp.jrnsync_copy";

/// A copy that is in the replica.
pub struct Loader {
    /// The table that has its rows.
    copy: Binding,
}

impl Loader {
    /// Makes sure that the subscription has the table. The caller commits that.
    pub async fn prepare(subscription: &mut Subscription, map: &Arc<TableMap>) -> Result<(), Failure> {
        tables::prepare(subscription, &[map], None).await.map(drop)
    }

    /// Whether the table's rows can simply be deleted and copied in: nothing in the database reacts to that, and its
    /// own index finds a duplicate key.
    pub async fn can_refill(subscription: &Subscription, map: &Arc<TableMap>) -> Result<bool, Failure> {
        let stored = subscription.tables.stored_map(map)?;
        // A table of jrnsync's own making gets the new map's key once it is empty.
        let is_created = subscription.tables.state(map.source).is_created() && stored.target == map.target;
        let keyed = if is_created { &stored } else { map };
        let definition = catalog::definition(&subscription.client(), &map.target).await?;
        Ok(definition.is_none_or(|table| table.guards_key(keyed) && !table.is_ordered(keyed)))
    }

    /// Replaces the table's rows in the open transaction, and makes it follow `map`.
    pub async fn refill(
        subscription: &mut Subscription,
        map: &Arc<TableMap>,
        chunks: &mut impl Chunks,
    ) -> Result<Self, Failure> {
        if catalog::definition(&subscription.client(), &map.target).await?.is_some() {
            // After TRUNCATE, a reader's older snapshot would see an empty table.
            subscription.client().batch_execute(&format!("DELETE FROM {}", table_name(&map.target))).await?;
        }
        let copy = adopt(subscription, map).await?;
        fill(subscription, &copy, chunks).await?;
        views::follow_table(subscription, map).await?;
        Ok(Self { copy })
    }

    /// Takes the rows into a temporary table with the column types of the replica's own, which is not locked.
    pub async fn stage(
        subscription: &Subscription,
        map: &Arc<TableMap>,
        chunks: &mut impl Chunks,
    ) -> Result<Self, Failure> {
        Self::fill_staged(subscription, create_staged(subscription, map).await?, chunks).await
    }

    async fn fill_staged(
        subscription: &Subscription,
        copy: Binding,
        chunks: &mut impl Chunks,
    ) -> Result<Self, Failure> {
        let (client, map) = (subscription.client(), &copy.map);
        fill(subscription, &copy, chunks).await?;
        let key = names(map, &map.key);
        let index = format!("ALTER TABLE {STAGED} ADD PRIMARY KEY ({key}); ANALYZE {STAGED} ({key})");
        client.batch_execute(&index).await.map_err(|error| refusal(error.into()))?;
        // The merge alters the table behind the fence, where a wait would hold up all others.
        if !subscription.tables.stored_map(map)?.same_layout(map) {
            tables::await_readers(&client, map).await?;
        }
        Ok(Self { copy })
    }

    /// The copy's highest numbers. This may read all of it, so it comes before the fence.
    pub async fn measure(&self, subscription: &Subscription) -> Result<Vec<HighWaterMark>, Failure> {
        let Binding { map, table, definition, .. } = &self.copy;
        high_water::measure(&subscription.client(), map, table, definition).await
    }

    /// Stores them, behind the fence, once the table has the copy's rows.
    pub async fn raise_marks(subscription: &Subscription, marks: &[HighWaterMark]) -> Result<(), Failure> {
        high_water::cover(subscription, marks).await
    }

    /// The bytes of a copy of a data area.
    pub async fn area_bytes(&self, subscription: &Subscription) -> Result<Option<Vec<u8>>, Failure> {
        if !self.copy.map.source.is_data_area() {
            return Ok(None);
        }
        read_area(&subscription.client(), &self.copy.table).await
    }

    /// Applies held changes on top of the copy. It has some of them already, so repairs are expected, and no news.
    pub async fn replay(&self, subscription: &Subscription, batch: &Batch) -> Result<(), Failure> {
        let (client, actions) = (subscription.client(), batch.steps.iter().map(|step| &step.action));
        let writes = actions.filter(|action| action.writes_rows());
        write(
            &client,
            &writes.map(|action| Write { binding: &self.copy, action, careful: true }).collect::<Vec<_>>(),
            &CascadeChecks::default(),
        )
        .await?;
        let mut records = Records::new(&client, subscription.name());
        records.faults(&batch.faults).await?;
        records.high_water(&batch.high_water, |_| None).await?;
        records.finish().await
    }

    /// Compares the table with the staged copy. One that is `to_repair` takes no other writes from here on.
    pub async fn compare(&self, subscription: &Subscription, to_repair: bool) -> Result<Comparison, Failure> {
        Comparison::new(subscription.client(), &self.copy.map, to_repair).await
    }

    /// Makes the table follow the staged copy's map, and writes the rows in which the two differ.
    pub async fn merge(&self, subscription: &mut Subscription) -> Result<(), Failure> {
        adopt(subscription, &self.copy.map).await?;
        views::follow_table(subscription, &self.copy.map).await?;
        self.compare(subscription, true).await?.repair().await
    }
}

async fn create_staged(subscription: &Subscription, map: &Arc<TableMap>) -> Result<Binding, Failure> {
    let client = subscription.client();
    let definition = catalog::definition(&client, &map.target).await?;
    let column = |field: &Field| {
        let own = definition.as_ref().and_then(|table| table.column(&field.name));
        let declared = own.map_or_else(|| column_type(field.value_type), |column| column.declared.clone());
        format!("{} {declared}", identifier(&field.name))
    };
    let columns = list(map.fields.iter().map(column), ", ");
    client.batch_execute(&format!("DROP TABLE IF EXISTS {STAGED}; CREATE TABLE {STAGED} ({columns})")).await?;
    let schema = client.query_typed_one("SELECT pg_my_temp_schema()::regnamespace::text", &[]).await?.try_get(0)?;
    let staged = catalog::definition(&client, &TargetTable { schema, table: "jrnsync_copy".to_owned() }).await?;
    let mut copy = Binding::new(map.clone(), staged.ok_or_else(|| Failure::vanished(STAGED))?)?;
    copy.table = STAGED.to_owned();
    Ok(copy)
}

/// Makes the table follow `map`, however long its readers take.
async fn adopt(subscription: &mut Subscription, map: &Arc<TableMap>) -> Result<Binding, Failure> {
    loop {
        match tables::adopt(subscription, map, None).await {
            Err(Failure::Blocked(blocked)) => blocked.wait(&subscription.client()).await?,
            outcome => return outcome,
        }
    }
}
