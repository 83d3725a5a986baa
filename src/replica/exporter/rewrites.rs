//! A snapshot does not outlast TRUNCATE, an ALTER that rewrites, or a change of partitions: it then finds no rows.

use tokio_postgres::Client;
use tokio_postgres::types::Type;

use crate::error::Error;
use crate::replica::failure::Failure;
use crate::replica::sql::table_name;
use crate::schema::TargetTable;

/// The catalog's tables are read as of the snapshot, and its functions answer as of now.
const IS_REWRITTEN: &str = "
WITH RECURSIVE root AS (
  SELECT c.oid, relkind FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  WHERE nspname = $1::name AND relname = $2::name),
seen (oid) AS (SELECT oid FROM root UNION SELECT inhrelid FROM pg_inherits JOIN seen ON inhparent = seen.oid)
SELECT NOT EXISTS (SELECT FROM root WHERE oid = $3::regclass)
    OR EXISTS (SELECT FROM seen WHERE (SELECT nullif(relfilenode, 0) FROM pg_class WHERE oid = seen.oid)
                                      IS DISTINCT FROM pg_relation_filenode(seen.oid))
    OR EXISTS (SELECT FROM root WHERE relkind = 'p' AND ARRAY(TABLE seen ORDER BY 1)
                                      <> ARRAY(SELECT relid::oid FROM pg_partition_tree(root.oid) ORDER BY 1))";

/// Refuses a table that has been rewritten since the snapshot began, and keeps it from that until its lock is released.
pub(super) async fn hold(client: &Client, table: &TargetTable) -> Result<(), Failure> {
    let name = table_name(table);
    client.batch_execute(&format!("LOCK TABLE {name} IN ACCESS SHARE MODE")).await?;
    let names = [(&table.schema as _, Type::TEXT), (&table.table as _, Type::TEXT), (&name as _, Type::TEXT)];
    if client.query_typed_one(IS_REWRITTEN, &names).await?.try_get(0)? {
        let cause =
            format!("{table} was truncated, rewritten or replaced after this run began, so its rows are not known");
        return Err(Error::refused(format!("{cause}. Run again")).into());
    }
    Ok(())
}
