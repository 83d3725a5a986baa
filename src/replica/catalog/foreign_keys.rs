//! The foreign keys by which a change to one table deletes or changes rows of another.

use serde::Deserialize;
use tokio_postgres::Client;
use tokio_postgres::types::Type;

use crate::replica::failure::Failure;
use crate::replica::sql::{identifier, list};

/// A foreign key's CASCADE, SET NULL or SET DEFAULT, on either delete or update.
#[derive(Debug, Deserialize)]
pub struct ReferentialAction {
    pub constraint: String,
    pub on_delete: bool,
    /// It deletes the child's rows. Any other changes their `columns`.
    pub deletes: bool,
    pub parent: KeyEnd,
    pub child: KeyEnd,
}

#[derive(Debug, Deserialize)]
pub struct KeyEnd {
    /// As SQL names it.
    pub table: String,
    /// The partitioned table at the top, or else the table itself. A key can be on any table of that tree.
    pub root: u32,
    pub columns: Vec<String>,
}

/// A table that some subscription owns.
#[derive(Debug, Deserialize)]
pub struct OwnedTable {
    pub oid: u32,
    pub root: u32,
    pub table: String,
}

/// All that a change to some tables can set off, however long the chain.
#[derive(Debug, Deserialize)]
pub struct ForeignKeys {
    pub actions: Vec<ReferentialAction>,
    /// Those among the tables and their descendants.
    pub owned: Vec<OwnedTable>,
}

const FOREIGN_KEYS: &str = "
WITH RECURSIVE acting AS MATERIALIZED (
  SELECT k.*, coalesce(pg_partition_root(confrelid), confrelid)::oid AS parent,
         coalesce(pg_partition_root(conrelid), conrelid)::oid AS child
  FROM pg_constraint k WHERE conparentid = 0 AND (confdeltype IN ('c', 'n', 'd') OR confupdtype IN ('c', 'n', 'd'))),
reached (root) AS (
  SELECT coalesce(pg_partition_root(written), written)::oid FROM unnest($1) written
  UNION SELECT child FROM reached JOIN acting ON parent = root)
SELECT json_build_object(
  'actions', ARRAY(
    SELECT json_build_object('constraint', conname, 'on_delete', on_delete, 'deletes', on_delete AND action = 'c',
      'parent', json_build_object('table', confrelid::regclass, 'root', parent::int8, 'columns', ARRAY(
        SELECT attname FROM unnest(confkey) WITH ORDINALITY key (attnum, n) JOIN pg_attribute USING (attnum)
        WHERE attrelid = confrelid ORDER BY n)),
      'child', json_build_object('table', conrelid::regclass, 'root', child::int8, 'columns', ARRAY(
        SELECT attname FROM unnest(conkey) WITH ORDINALITY key (attnum, n) JOIN pg_attribute USING (attnum)
        WHERE attrelid = conrelid ORDER BY n)))
    FROM reached JOIN acting ON parent = root,
      LATERAL (VALUES (true, confdeltype), (false, confupdtype)) event (on_delete, action)
    WHERE action IN ('c', 'n', 'd') ORDER BY acting.oid, on_delete),
  'owned', ARRAY(
    SELECT json_build_object('oid', owned::int8, 'root', root::int8, 'table', owned::regclass)
    FROM (SELECT unnest($1) UNION SELECT coalesce(relation::oid, (
            SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
            WHERE nspname = (target->>'schema')::name AND relname = (target->>'table')::name))
          FROM jrnsync.tables) tables (owned)
    JOIN reached ON root = coalesce(pg_partition_root(owned), owned)::oid ORDER BY owned))::text";

impl ForeignKeys {
    pub async fn from_tables(client: &Client, tables: &[u32]) -> Result<Self, Failure> {
        let row = client.query_typed_one(FOREIGN_KEYS, &[(&tables, Type::OID_ARRAY)]).await?;
        Ok(serde_json::from_str(row.try_get(0)?)?)
    }

    /// The actions that a change to the table itself can set off, with their places in `actions`.
    pub fn direct(&self, table: u32) -> impl Iterator<Item = (usize, &ReferentialAction)> {
        let root = self.owned.iter().find(|owned| owned.oid == table).map(|owned| owned.root);
        self.actions.iter().enumerate().filter(move |(_, action)| Some(action.parent.root) == root)
    }
}

impl ReferentialAction {
    pub fn sets_off(&self, next: &Self) -> bool {
        self.child.root == next.parent.root
            && self.deletes == next.on_delete
            && (self.deletes || self.child.columns.iter().any(|column| next.parent.columns.contains(column)))
    }

    /// The test that the child's row `c` refers to the parent's row `t`.
    pub fn join(&self) -> String {
        let equal = |(child, parent): (&String, &String)| format!("c.{} = t.{}", identifier(child), identifier(parent));
        list(self.child.columns.iter().zip(&self.parent.columns).map(equal), " AND ")
    }
}
