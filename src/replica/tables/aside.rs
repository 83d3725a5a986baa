//! Keeps the rows of a file that the source has deleted, or given another name, in a table that nothing replicates.

use tokio_postgres::types::Type;

use super::{blockers, indexes, views};
use crate::journal::JournalTime;
use crate::replica::catalog;
use crate::replica::failure::Failure;
use crate::replica::sql::{identifier, table_name};
use crate::replica::subscription::Subscription;
use crate::schema::{MAX_NAME_BYTES, TableMap, TargetTable};

/// Renames the table, in the open transaction, and drops the views and the named indexes that a new one would need.
pub async fn set_aside(subscription: &Subscription, map: &TableMap, removed_at: JournalTime) -> Result<(), Failure> {
    let client = subscription.client();
    let Some(definition) = catalog::definition(&client, &map.target).await? else { return Ok(()) };
    blockers::lock(&client, map, &views::locks(subscription, map).await?, None).await?;
    views::drop_all(subscription, map).await?;
    let aside = free_name(subscription, &map.target, removed_at).await?;
    let rename = format!("ALTER TABLE {} RENAME TO {}", table_name(&map.target), identifier(&aside.table));
    client.batch_execute(&(indexes::drop_named(map, &definition) + &rename)).await?;
    tracing::warn!("{} is gone from the source. Its rows stay in {aside}", map.source);
    Ok(())
}

/// Copies the rows, if there are any, before a load of the file that has taken the name. The table keeps its grants.
pub async fn copy_aside(subscription: &Subscription, map: &TableMap, removed_at: JournalTime) -> Result<(), Failure> {
    let (client, table) = (subscription.client(), table_name(&map.target));
    if client.execute_typed(&format!("SELECT FROM {table} LIMIT 1"), &[]).await? > 0 {
        let aside = free_name(subscription, &map.target, removed_at).await?;
        client.batch_execute(&format!("CREATE TABLE {} AS TABLE {table}", table_name(&aside))).await?;
        tracing::warn!("{} is another file now. The rows of the earlier one go to {aside}", map.source);
    }
    Ok(())
}

/// Such as `orders_dropped_20260314`, and then `orders_dropped_20260314_2`.
async fn free_name(subscription: &Subscription, of: &TargetTable, day: JournalTime) -> Result<TargetTable, Failure> {
    let mut ending = day.civil().strftime("_dropped_%Y%m%d").to_string();
    let dated = ending.len();
    for number in 2.. {
        let stem = &of.table[..of.table.floor_char_boundary(MAX_NAME_BYTES.saturating_sub(ending.len()))];
        let name = TargetTable { schema: of.schema.clone(), table: format!("{stem}{ending}") };
        let query = "SELECT WHERE to_regclass($1) IS NOT NULL";
        if subscription.client().execute_typed(query, &[(&table_name(&name), Type::TEXT)]).await? == 0 {
            return Ok(name);
        }
        ending.replace_range(dated.., &format!("_{number}"));
    }
    Err(Failure::vanished(of))
}
