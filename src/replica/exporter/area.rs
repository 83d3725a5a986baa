//! Brings a data area's `_bytes` up to its columns, which applications have changed since the promotion.

use tokio_postgres::types::Type;

use super::selection::{ReplicaRow, Selected, select};
use crate::replica::catalog;
use crate::replica::failure::Failure;
use crate::replica::sql::table_name;
use crate::replica::subscription::Subscription;
use crate::schema::TableMap;

/// They get the bytes that `failback` sends, so that a `verify` finds the two equal. An area that it would refuse stays
/// as it is, for that `verify` to find.
pub async fn refresh_area(subscription: &Subscription, map: &TableMap) -> Result<(), Failure> {
    let client = subscription.client();
    let Some(definition) = catalog::definition(&client, &map.target).await? else { return Ok(()) };
    let fields = map.fields.iter().map(|field| Selected::new(map, field, &definition));
    let Ok(fields) = fields.collect::<Result<Vec<_>, _>>() else { return Ok(()) };
    let [only] = &client.query_typed(&select(map, &fields, "LIMIT 2"), &[]).await?[..] else { return Ok(()) };
    let mut row = ReplicaRow::default();
    row.read(only.try_get(0)?, &fields);
    if let Ok(bytes) = map.area_of_row(&row.cells) {
        let sql = format!(
            "UPDATE {} SET {1} = $1 WHERE {1} IS DISTINCT FROM $1",
            table_name(&map.target),
            TableMap::AREA_BYTES
        );
        client.execute_typed(&sql, &[(&bytes, Type::BYTEA)]).await?;
    }
    Ok(())
}
