//! Reads back the bytes of data areas, over which their next changes are laid.

use tokio_postgres::Client;

use crate::replica::failure::Failure;
use crate::schema::TableMap;

/// `None` unless the table has its one row. A column that a DBA has dropped reads as unknown.
pub async fn read_area(client: &Client, table: &str) -> Result<Option<Vec<u8>>, Failure> {
    let (bytes, rrn) = (TableMap::AREA_BYTES, TableMap::AREA_RRN);
    let query = format!(
        "SELECT CASE cells->>'_rrn' WHEN '{rrn}' THEN (cells->>'{bytes}')::bytea END
         FROM (SELECT to_jsonb(t.*) FROM {table} t LIMIT 2) found (cells)"
    );
    match &client.query_typed(&query, &[]).await?[..] {
        [only] => Ok(only.try_get(0)?),
        _ => Ok(None),
    }
}
