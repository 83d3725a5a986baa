//! What PostgreSQL's catalog says of the replica's tables.

pub mod columns;
mod foreign_keys;
mod identity;
mod lock_table;
mod plain_keys;
mod trigger_skipping;

pub use foreign_keys::{ForeignKeys, OwnedTable, ReferentialAction};
pub use identity::{ReplicaTable, Storage, examine};
pub use lock_table::LockTable;
pub use plain_keys::{PlainKey, plain_keys};
use serde::Deserialize;
use tokio_postgres::Client;
use tokio_postgres::types::Type;
pub use trigger_skipping::{TriggerSkipping, trigger_skipping};

use crate::replica::failure::Failure;
use crate::schema::{NumericDate, TableMap, TargetTable};

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct TableDefinition {
    /// A plain or a partitioned table, and not a view or the like.
    pub is_table: bool,
    pub storage: Storage,
    pub columns: Vec<ColumnDefinition>,
    uniques: Vec<Unique>,
    /// The columns of each index of every row, in order. An expression has no name.
    indexes: Vec<Vec<Option<String>>>,
    pub index_names: Vec<String>,
    /// About how many locks writing it takes, with its partitions, its indexes and the tables that it refers to.
    pub locks: usize,
    /// Row security applies to the role.
    pub hides_rows: bool,
    pub is_owner: bool,
    pub is_unlogged: bool,
    /// It has a foreign key at either end, a trigger or a rule.
    pub reacts: bool,
    /// Those of the user, or rules.
    pub has_triggers: bool,
    /// The tables that its foreign keys refer to, and the partitioned tables that those are part of.
    pub parents: Vec<u32>,
    /// A foreign key refers to it.
    pub is_parent: bool,
    /// A foreign key of its own deletes or changes its rows, ahead of the journal's entries for them.
    pub cascaded: bool,
    /// Deleting one of its rows can delete or change the rows that refer to it.
    pub cascades: bool,
    /// So can an update of one.
    pub cascades_updates: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct ColumnDefinition {
    pub name: String,
    pub number: i16,
    /// The catalog's name for its type, or for the type under its domains; `enum` for any of those.
    pub base: String,
    /// That type for a cast. It has no length, since a cast to one would cut silently.
    pub cast: String,
    pub modifier: i32,
    /// Its type as the DBA wrote it.
    pub declared: String,
    /// It is an identity GENERATED ALWAYS, which no update can set.
    pub is_fixed: bool,
    /// It is generated from an expression, and no statement can set it.
    pub is_computed: bool,
    /// Only of such a column.
    comment: Option<String>,
}

impl ColumnDefinition {
    /// The form of the date that it shows, if jrnsync made it for that.
    pub fn date(&self) -> Option<NumericDate> {
        NumericDate::from_comment(self.comment.as_deref()?)
    }
}

/// A unique index or an exclusion constraint.
#[derive(Clone, Debug, PartialEq, Deserialize)]
struct Unique {
    /// Empty unless it is on plain columns and covers every row.
    columns: Vec<String>,
    immediate: bool,
}

/// Every lookup has an index of the catalog, or its time would grow with the square of the tables. So the foreign keys
/// to a table are found through their triggers, and no ORDER BY has an index that would be read whole for it.
const DEFINITIONS: &str = "
SELECT (
  SELECT json_build_object(
    'is_table', c.relkind IN ('r', 'p'),
    'storage', json_build_object('oid', c.oid::int8, 'filenode', (
      SELECT coalesce(min(pg_relation_filenode(leaf)), 0)::int8 FROM unnest(tree.oids) leaf)),
    'is_owner', pg_has_role(c.relowner, 'USAGE'),
    'hides_rows', row_security_active(c.oid), 'is_unlogged', c.relpersistence = 'u',
    'indexes', ARRAY(
      SELECT to_json(ARRAY(
        SELECT (SELECT attname FROM pg_attribute WHERE attrelid = i.indrelid AND attnum = i.indkey[place])
        FROM generate_series(0, i.indnkeyatts - 1) place))
      FROM pg_index i WHERE i.indrelid = ANY (tree.oids) AND i.indisvalid AND i.indpred IS NULL
      ORDER BY i.indexrelid::int8),
    'index_names', ARRAY(
      SELECT (SELECT relname FROM pg_class WHERE oid = indexrelid) FROM pg_index WHERE indrelid = c.oid ORDER BY 1),
    'locks', (
      SELECT 3 * cardinality(locked) + (SELECT count(*) FROM pg_index WHERE indrelid = ANY (locked))
      FROM (SELECT tree.oids || keys.parents OFFSET 0) l (locked)),
    'parents', ARRAY(
      SELECT unnest(keys.parents)::int8 UNION SELECT pg_partition_ancestors(parent)::oid::int8 FROM unnest(keys.parents) parent
      ORDER BY 1),
    'columns', (
      SELECT coalesce(json_agg(json_build_object(
        'name', a.attname, 'number', a.attnum, 'base', CASE b.typtype WHEN 'e' THEN 'enum' ELSE b.typname END,
        'cast', format_type(b.oid, -1), 'modifier', t.modifier,
        'declared', format_type(a.atttypid, a.atttypmod), 'is_fixed', a.attidentity = 'a',
        'is_computed', a.attgenerated <> '',
        'comment', CASE WHEN a.attgenerated <> '' THEN col_description(c.oid, a.attnum) END)), '[]')
      FROM pg_attribute a CROSS JOIN LATERAL (
        WITH RECURSIVE under (type, modifier) AS (
          SELECT a.atttypid, a.atttypmod
          UNION ALL
          SELECT typbasetype, greatest(modifier, typtypmod) FROM under JOIN pg_type d ON d.oid = type AND typtype = 'd')
        TABLE under) t
      JOIN pg_type b ON b.oid = t.type AND b.typtype <> 'd'
      WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped),
    'uniques', (
      SELECT coalesce(json_agg(json_build_object('immediate', i.indimmediate, 'columns', ARRAY(
        SELECT a.attname FROM pg_attribute a
        WHERE a.attrelid = c.oid AND a.attnum = ANY ((i.indkey::int2[])[0:i.indnkeyatts - 1])
          AND i.indrelid = c.oid AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL))), '[]')
      FROM pg_index i
      WHERE i.indrelid = ANY (tree.oids) AND (i.indisunique OR i.indisexclusion)
        AND NOT (SELECT relispartition FROM pg_class WHERE oid = i.indexrelid AND i.indrelid <> c.oid
                 UNION ALL SELECT false LIMIT 1)),
    'reacts', c.relhasrules OR triggers.are_own IS NOT NULL,
    'has_triggers', c.relhasrules OR triggers.are_own IS TRUE, 'is_parent', referring.on_delete IS NOT NULL,
    'cascades', coalesce(referring.on_delete, false), 'cascades_updates', coalesce(referring.on_update, false),
    'cascaded', keys.cascade IS TRUE)
  FROM pg_namespace n JOIN pg_class c ON c.relnamespace = n.oid,
    LATERAL (SELECT CASE c.relkind WHEN 'p' THEN ARRAY(SELECT relid::oid FROM pg_partition_tree(c.oid))
                    ELSE ARRAY[c.oid] END OFFSET 0) tree (oids),
    LATERAL (SELECT coalesce(array_agg(DISTINCT confrelid), '{}'), bool_or('c' IN (confdeltype, confupdtype))
             FROM pg_constraint WHERE conrelid = ANY (tree.oids) AND contype = 'f') keys (parents, cascade),
    LATERAL (SELECT bool_or(tgconstraint = 0 OR (SELECT contype FROM pg_constraint WHERE oid = tgconstraint) <> 'f')
             FROM pg_trigger WHERE tgrelid = ANY (tree.oids) AND tgenabled <> 'D'
               AND tgfoid <> 'pg_catalog.unique_key_recheck'::regproc) triggers (are_own),
    LATERAL (SELECT bool_or(confdeltype IN ('c', 'n', 'd')), bool_or(confupdtype IN ('c', 'n', 'd'))
             FROM pg_constraint k
             WHERE k.oid = ANY (ARRAY(SELECT tgconstraint FROM pg_trigger WHERE tgrelid = ANY (tree.oids)))
               AND confrelid = ANY (tree.oids)) referring (on_delete, on_update)
  WHERE n.nspname = wanted.schema AND c.relname = wanted.name
)::text
FROM unnest($1::name[], $2::name[]) WITH ORDINALITY wanted (schema, name, n) ORDER BY n";

/// The definition of each table, or `None` for one that does not exist.
pub async fn definitions(client: &Client, tables: &[&TargetTable]) -> Result<Vec<Option<TableDefinition>>, Failure> {
    let (schemas, names): (Vec<_>, Vec<_>) = tables.iter().map(|table| (&table.schema, &table.table)).unzip();
    let rows = client.query_typed(DEFINITIONS, &[(&schemas, Type::TEXT_ARRAY), (&names, Type::TEXT_ARRAY)]).await?;
    rows.iter().map(|row| Ok(row.try_get::<_, Option<&str>>(0)?.map(serde_json::from_str).transpose()?)).collect()
}

pub async fn definition(client: &Client, table: &TargetTable) -> Result<Option<TableDefinition>, Failure> {
    Ok(definitions(client, &[table]).await?.pop().flatten())
}

impl TableDefinition {
    pub fn column(&self, name: &str) -> Option<&ColumnDefinition> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// Whether an insert of a key that is there fails at once.
    pub fn guards_key(&self, map: &TableMap) -> bool {
        self.uniques.iter().any(|unique| unique.immediate && unique.is_key_of(map))
    }

    pub fn has_key_index(&self, map: &TableMap) -> bool {
        self.indexes.iter().any(|index| map.key.iter().any(|&key| is_among(map, key, index.iter().take(1))))
    }

    /// Whether an index leads straight to a key's row, and not just to all that share a part of the key.
    pub fn has_whole_key_index(&self, map: &TableMap) -> bool {
        let is_in_key = |column: &String| map.key.iter().any(|&key| map.fields[key].name == *column);
        self.uniques.iter().any(|unique| !unique.columns.is_empty() && unique.columns.iter().all(is_in_key))
            || (self.indexes.iter())
                .any(|index| map.key.iter().all(|&key| is_among(map, key, index.iter().take(map.key.len()))))
    }

    /// Whether an index of all rows starts with these fields.
    pub fn has_index_on(&self, map: &TableMap, fields: &[usize]) -> bool {
        let columns: Vec<_> = fields.iter().map(|&field| Some(map.fields[field].name.clone())).collect();
        self.indexes.iter().any(|index| index.starts_with(&columns))
    }

    pub fn has_columns(&self, map: &TableMap, fields: &[usize]) -> bool {
        self.is_table && fields.iter().all(|&field| self.column(&map.fields[field].name).is_some())
    }

    /// Whether the field's column is an identity GENERATED ALWAYS.
    pub fn is_fixed(&self, map: &TableMap, field: usize) -> bool {
        self.column(&map.fields[field].name).is_some_and(|column| column.is_fixed)
    }

    /// Whether the order of changes can matter, so that the writer must get them unfolded.
    pub fn is_ordered(&self, map: &TableMap) -> bool {
        self.reacts || self.has_second_unique(map)
    }

    pub fn has_second_unique(&self, map: &TableMap) -> bool {
        self.uniques.iter().any(|unique| !unique.is_key_of(map))
    }
}

fn is_among<'a>(map: &TableMap, field: usize, columns: impl Iterator<Item = &'a Option<String>>) -> bool {
    columns.flatten().any(|column| *column == map.fields[field].name)
}

impl Unique {
    fn is_key_of(&self, map: &TableMap) -> bool {
        self.columns.len() == map.key.len() && map.key.iter().all(|&key| self.columns.contains(&map.fields[key].name))
    }
}
