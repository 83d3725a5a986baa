//! Whether a table is still the one that jrnsync filled.
//!
//! The replica remembers each table as a `regclass`. That follows a table to another schema, and a dump writes it as a
//! name, so it follows a restore of the whole database too. It does not follow a table that is dropped and made again.

use serde::{Deserialize, Serialize};
use tokio_postgres::Client;
use tokio_postgres::types::Type;

use crate::replica::failure::Failure;
use crate::replica::sql::table_name;
use crate::schema::TargetTable;
use crate::verdict::Doubt;

/// A table that a subscription owns.
#[derive(Clone, Debug, PartialEq)]
pub struct ReplicaTable {
    pub name: TargetTable,
    /// The `regclass`, as it reads in this database. Format 1 has none, and goes by the name.
    pub oid: Option<u32>,
    /// As last seen. After a restore, these numbers are of another database and mean nothing.
    pub storage: Option<Storage>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Storage {
    pub oid: u32,
    /// TRUNCATE gives a table a new file, and so does any command that rewrites it.
    pub filenode: u32,
}

/// What has become of a table.
pub struct Found {
    /// Its name now, unless it was dropped.
    pub name: Option<TargetTable>,
    old_name_is_taken: bool,
    was_truncated: bool,
}

/// An ALTER that rewrites the table changes a column in the same transaction.
const EXAMINE: &str = "
SELECT n.nspname::text, c.relname::text, named.oid IS NOT NULL,
       coalesce(c.oid = known.storage AND c.relfilenode <> known.filenode, false)
         AND NOT EXISTS (SELECT FROM pg_attribute a WHERE a.attrelid = c.oid AND a.xmin = c.xmin),
       has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE'), c.oid
FROM unnest($1::name[], $2::name[], $3, $4, $5) WITH ORDINALITY known (schema, name, oid, storage, filenode, place)
LEFT JOIN (pg_class named JOIN pg_namespace s ON s.oid = named.relnamespace)
  ON (s.nspname, named.relname) = (known.schema, known.name)
LEFT JOIN (pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace) ON c.oid = coalesce(known.oid, named.oid)
ORDER BY place";

pub async fn examine(client: &Client, tables: &[&ReplicaTable]) -> Result<Vec<Found>, Failure> {
    if tables.is_empty() {
        return Ok(Vec::new());
    }
    let (schemas, names): (Vec<_>, Vec<_>) = tables.iter().map(|table| (&table.name.schema, &table.name.table)).unzip();
    let oids = |of: fn(&ReplicaTable) -> Option<u32>| tables.iter().map(|table| of(table)).collect::<Vec<_>>();
    let oids =
        [oids(|table| table.oid), oids(|table| Some(table.storage?.oid)), oids(|table| Some(table.storage?.filenode))];
    let mut parameters = vec![(&schemas as _, Type::TEXT_ARRAY), (&names as _, Type::TEXT_ARRAY)];
    parameters.extend(oids.iter().map(|oids| (oids as &(dyn tokio_postgres::types::ToSql + Sync), Type::OID_ARRAY)));
    let mut found = Vec::new();
    for row in client.query_typed(EXAMINE, &parameters).await? {
        let name =
            row.try_get::<_, Option<_>>(0)?.zip(row.try_get(1)?).map(|(schema, table)| TargetTable { schema, table });
        let was_truncated = match &name {
            Some(name) if row.try_get(3)? => !(row.try_get(4)? && kept_its_rows(client, name, row.try_get(5)?).await?),
            _ => false,
        };
        found.push(Found { name, old_name_is_taken: row.try_get(2)?, was_truncated });
    }
    Ok(found)
}

/// VACUUM FULL and CLUSTER copy the rows with the ids of the transactions that wrote them, and count them. After
/// TRUNCATE, no row is older than the file, and the count is -1.
async fn kept_its_rows(client: &Client, table: &TargetTable, oid: u32) -> Result<bool, Failure> {
    let query = format!(
        "SELECT coalesce((SELECT age(t.xmin) > age(c.xmin) FROM {} t LIMIT 1), c.reltuples = 0) FROM pg_class c WHERE oid = $1",
        table_name(table)
    );
    Ok(client.query_typed_one(&query, &[(&oid, Type::OID)]).await?.try_get(0)?)
}

impl Found {
    /// Why the rows that applications find under `name`, or in the schema that the table has moved to, are in doubt.
    pub fn doubt(&self, name: &TargetTable) -> Option<Doubt> {
        match &self.name {
            now if now.as_ref() != Some(name) && self.old_name_is_taken => Some(Doubt::TableReplaced),
            Some(now) if now.table == name.table => self.was_truncated.then_some(Doubt::TableReplaced),
            _ => Some(Doubt::TableDropped),
        }
    }
}
