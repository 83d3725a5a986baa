//! Whether a table is still the one that jrnsync filled.
//!
//! The replica remembers each table as a `regclass`. That follows a table to another schema, and a dump writes it as a
//! name, so it follows a restore of the whole database too. It does not follow a table that is dropped and made again.

use serde::{Deserialize, Serialize};
use tokio_postgres::Client;
use tokio_postgres::types::{Json, Type};

use crate::replica::failure::Failure;
use crate::replica::sql::table_name;
use crate::schema::TargetTable;
use crate::verdict::{Doubt, TableState};

/// A table that a subscription owns.
#[derive(Clone, Debug, PartialEq)]
pub struct ReplicaTable {
    pub name: TargetTable,
    /// The `regclass`, as it reads in this database. Format 1 has none, and goes by the name.
    pub oid: Option<u32>,
    /// As last seen. After a restore, these numbers are of another database and mean nothing.
    pub storage: Option<Storage>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Storage {
    pub oid: u32,
    /// TRUNCATE gives a table a new file, and so does any command that rewrites it. Of partitions, the lowest counts.
    pub filenode: u32,
    /// The numbers of the mapped columns. One that is dropped and added again has another.
    #[serde(default)]
    pub columns: Vec<i16>,
}

/// What has become of a table.
pub struct Found {
    /// Its name now, unless it was dropped.
    pub name: Option<TargetTable>,
    old_name_is_taken: bool,
    lost_column: bool,
    rows: Rows,
}

enum Rows {
    Same,
    /// The table has a new file, with no rows to tell why.
    None,
    Other,
}

const EXAMINE: &str = "
SELECT n.nspname::text, c.relname::text, named.oid IS NOT NULL, c.oid,
       coalesce(c.oid = seen.oid AND seen.filenode <> CASE c.relkind WHEN 'p' THEN (
         SELECT coalesce(min(pg_relation_filenode(relid)), 0) FROM pg_partition_tree(c.oid)) ELSE c.relfilenode END, false),
       has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE'),
       coalesce(c.oid = seen.oid, false) AND EXISTS (
         SELECT FROM pg_attribute WHERE attrelid = c.oid AND attisdropped AND attnum = ANY (seen.columns)),
       pg_current_xact_id_if_assigned() IS NOT NULL
FROM unnest($1::name[], $2::name[], $3, $4) WITH ORDINALITY known (schema, name, oid, storage, place)
CROSS JOIN jsonb_to_record(coalesce(storage, '{}')) seen (oid oid, filenode oid, columns int2[])
LEFT JOIN (pg_class named JOIN pg_namespace s ON s.oid = named.relnamespace)
  ON (s.nspname, named.relname) = (known.schema, known.name)
LEFT JOIN (pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace) ON c.oid = coalesce(known.oid, named.oid)
ORDER BY place";

pub async fn examine(client: &Client, tables: &[&ReplicaTable]) -> Result<Vec<Found>, Failure> {
    if tables.is_empty() {
        return Ok(Vec::new());
    }
    let (schemas, names): (Vec<_>, Vec<_>) = tables.iter().map(|table| (&table.name.schema, &table.name.table)).unzip();
    let (oids, storage): (Vec<_>, Vec<_>) =
        tables.iter().map(|table| (table.oid, table.storage.as_ref().map(Json))).unzip();
    let parameters = [
        (&schemas as _, Type::TEXT_ARRAY),
        (&names as _, Type::TEXT_ARRAY),
        (&oids as _, Type::OID_ARRAY),
        (&storage as _, Type::JSONB_ARRAY),
    ];
    let mut found = Vec::new();
    for row in client.query_typed(EXAMINE, &parameters).await? {
        let name =
            row.try_get::<_, Option<_>>(0)?.zip(row.try_get(1)?).map(|(schema, table)| TargetTable { schema, table });
        let rows = match (&name, row.try_get(4)?, row.try_get(5)?) {
            // Behind the fence, the locks of a whole library would add up.
            (Some(name), true, Some(true)) if row.try_get(7)? => {
                client.batch_execute("SAVEPOINT sample").await?;
                let rows = rows_of_new_file(client, name, row.try_get(3)?).await?;
                client.batch_execute("ROLLBACK TO sample; RELEASE sample").await?;
                rows
            }
            (Some(name), true, Some(true)) => rows_of_new_file(client, name, row.try_get(3)?).await?,
            (_, true, _) => Rows::Other,
            _ => Rows::Same,
        };
        found.push(Found { name, old_name_is_taken: row.try_get(2)?, lost_column: row.try_get(6)?, rows });
    }
    Ok(found)
}

/// VACUUM FULL and CLUSTER copy rows with the ids of the transactions that wrote them, and an ALTER that rewrites the
/// table changes a column at the same time. After TRUNCATE, no row is older than the file. The indexes help to date
/// that, since a later GRANT or ALTER touches only the table's own row in the catalog.
async fn rows_of_new_file(client: &Client, table: &TargetTable, oid: u32) -> Result<Rows, Failure> {
    let query = format!(
        "WITH tree (oid) AS (SELECT $1 UNION SELECT relid FROM pg_partition_tree($1))
         SELECT (SELECT max(age(xmin)) FROM (SELECT xmin FROM {} LIMIT 1000) sample) > file_age,
                EXISTS (SELECT FROM pg_attribute WHERE attrelid = $1 AND age(xmin) = file_age)
         FROM (SELECT max(age(xmin)) FROM pg_class WHERE relfilenode <> 0
                 AND oid IN (TABLE tree UNION SELECT indexrelid FROM pg_index JOIN tree ON indrelid = oid)) file (file_age)",
        table_name(table)
    );
    let row = client.query_typed_one(&query, &[(&oid, Type::OID)]).await?;
    Ok(match (row.try_get(0)?, row.try_get(1)?) {
        (None, _) => Rows::None,
        (Some(false), false) => Rows::Other,
        _ => Rows::Same,
    })
}

impl Found {
    /// Why the rows that applications find under `name`, or in the schema that the table has moved to, are in doubt.
    pub fn doubt(&self, name: &TargetTable, state: &TableState) -> Option<Doubt> {
        match (&self.name, &self.rows) {
            (now, _) if now.as_ref() != Some(name) && self.old_name_is_taken => Some(Doubt::TableReplaced),
            (now, _) if now.as_ref().is_none_or(|now| now.table != name.table) => Some(Doubt::TableDropped),
            (_, Rows::Other) => Some(Doubt::TableReplaced),
            (_, Rows::None) if state.is_used() => Some(Doubt::TableReplaced),
            _ => self.lost_column.then_some(Doubt::ColumnDropped),
        }
    }
}
