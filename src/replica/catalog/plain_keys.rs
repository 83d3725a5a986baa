//! The foreign keys that one query can check for many rows, just as PostgreSQL would for each.

use serde::Deserialize;
use tokio_postgres::Client;
use tokio_postgres::types::Type;

use crate::replica::failure::Failure;

#[derive(Deserialize)]
pub struct PlainKey {
    pub columns: Vec<String>,
    /// As SQL names it.
    pub parent: String,
    pub parent_oid: u32,
    pub parent_columns: Vec<String>,
}

/// It goes by a table's triggers on insert, since those are what would be skipped. Each must be the check of a key with
/// MATCH SIMPLE, whose columns `=` compares as the key does, to a table that the role can see all of and lock.
/// And no default may call a function of the user's that can write, since that one's triggers would be skipped too.
const PLAIN_KEYS: &str = "
SELECT CASE WHEN c.relkind = 'r' AND NOT c.relhasrules AND bool_and(coalesce(is_plain, false)) AND NOT EXISTS (
    SELECT FROM pg_attrdef a JOIN pg_depend d ON (d.classid, d.objid) = (a.tableoid, a.oid)
      JOIN pg_proc f ON (d.refclassid, d.refobjid) = (f.tableoid, f.oid)
    WHERE a.adrelid = c.oid AND f.provolatile = 'v')
  THEN json_agg(key)::text END
FROM unnest($1) WITH ORDINALITY wanted (oid, place)
LEFT JOIN pg_class c USING (oid)
LEFT JOIN pg_trigger g ON g.tgrelid = c.oid AND g.tgtype & 4 <> 0 AND g.tgenabled <> 'D'
LEFT JOIN LATERAL (
  SELECT json_build_object('columns', array_agg(a.attname ORDER BY n), 'parent', p.oid::regclass,
                           'parent_oid', p.oid::int8, 'parent_columns', array_agg(b.attname ORDER BY n)),
         bool_and(a.atttypid = b.atttypid AND (SELECT typnamespace = 'pg_catalog'::regnamespace FROM pg_type WHERE oid = a.atttypid)
                  OR ARRAY[a.atttypid, b.atttypid]::regtype[] <@ '{int2, int4, int8}'
                  OR ARRAY[a.atttypid, b.atttypid]::regtype[] <@ '{text, varchar}')
           AND bool_and(k.confmatchtype = 's' AND (p.relkind = 'p' OR NOT p.relhassubclass))
           AND bool_and(has_schema_privilege(p.relnamespace, 'USAGE')) AND has_table_privilege(p.oid, 'SELECT')
           AND has_table_privilege(p.oid, 'UPDATE') AND NOT row_security_active(p.oid)
  FROM pg_constraint k JOIN pg_class p ON p.oid = k.confrelid,
    unnest(k.conkey, k.confkey) WITH ORDINALITY pair (own, other, n), pg_attribute a, pg_attribute b
  WHERE k.oid = g.tgconstraint AND g.tgfoid = 'pg_catalog.\"RI_FKey_check_ins\"'::regproc
    AND (a.attrelid, a.attnum, b.attrelid, b.attnum) = (c.oid, own, p.oid, other)
  GROUP BY p.oid) keys (key, is_plain) ON true
GROUP BY place, c.oid, c.relkind, c.relhasrules ORDER BY place";

/// The foreign keys of each table, or `None` if an insert sets off anything else.
pub async fn plain_keys(client: &Client, tables: &[u32]) -> Result<Vec<Option<Vec<PlainKey>>>, Failure> {
    let rows = client.query_typed(PLAIN_KEYS, &[(&tables, Type::OID_ARRAY)]).await?;
    rows.iter().map(|row| Ok(row.try_get::<_, Option<&str>>(0)?.map(serde_json::from_str).transpose()?)).collect()
}
