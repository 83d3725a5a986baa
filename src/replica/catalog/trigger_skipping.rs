//! Whether the role may turn triggers off by `session_replication_role`.

use tokio_postgres::Client;

use crate::replica::failure::Failure;

#[derive(PartialEq)]
pub enum TriggerSkipping {
    Allowed,
    NotGranted,
    /// They are off already, or the server is older than PostgreSQL 15, which brought the grant.
    Unavailable,
}

pub async fn trigger_skipping(client: &Client) -> Result<TriggerSkipping, Failure> {
    let query = "SELECT current_setting('session_replication_role') = 'origin', current_setting('is_superuser')::bool,
                        current_setting('server_version_num')::int >= 150000";
    let row = client.query_typed_one(query, &[]).await?;
    let is_granted = "SELECT WHERE has_parameter_privilege('session_replication_role', 'SET')";
    Ok(match (row.try_get(0)?, row.try_get(1)?, row.try_get(2)?) {
        (true, true, _) => TriggerSkipping::Allowed,
        (true, _, true) if client.execute_typed(is_granted, &[]).await? == 1 => TriggerSkipping::Allowed,
        (true, _, true) => TriggerSkipping::NotGranted,
        _ => TriggerSkipping::Unavailable,
    })
}
