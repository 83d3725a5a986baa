//! What `jrnsync.views` and the catalog say of the views that jrnsync has made. It never touches any other.

use tokio_postgres::types::Type;

use crate::replica::failure::Failure;
use crate::replica::sql::table_name;
use crate::replica::subscription::Subscription;
use crate::schema::TableMap;

pub struct StoredView {
    /// The table whose map has it.
    pub source: String,
    pub name: String,
    /// `None` if it was never created, or has been dropped.
    pub found: Option<Found>,
    /// The tables that it reads.
    pub tables: Vec<u32>,
    pub query: Option<String>,
}

pub struct Found {
    /// With its schema, and quoted.
    pub name: String,
    /// Quoted. `None` if the role no longer owns the view.
    pub schema: Option<String>,
    /// The statements that give a new view of the same name its grants.
    pub grants: String,
    /// The columns that it reads of the table that was asked for.
    pub columns: Vec<String>,
}

const READ: &str = "
SELECT v.source_table, v.name, coalesce(v.tables::oid[], '{}'), v.query, found.*
FROM jrnsync.views v LEFT JOIN LATERAL (
  SELECT qualified, coalesce((
      SELECT string_agg(format('GRANT %s%s ON %s TO %s%s;', privilege_type, '(' || quote_ident(attname) || ')', qualified,
                               CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
                               CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END), '')
      FROM (SELECT NULL::name, c.relacl UNION ALL SELECT attname, attacl FROM pg_attribute WHERE attrelid = c.oid)
        rights (attname, acl), aclexplode(acl)
      WHERE grantee <> c.relowner), ''),
    ARRAY(SELECT (SELECT attname::text FROM pg_attribute WHERE (attrelid, attnum) = (refobjid, refobjsubid))
          FROM pg_rewrite r JOIN pg_depend ON (classid, objid) = ('pg_rewrite'::regclass, r.oid)
          WHERE $3 IS NOT NULL AND ev_class = c.oid AND refobjid = to_regclass($3) AND refobjsubid > 0),
    CASE WHEN pg_has_role(c.relowner, 'USAGE') THEN c.relnamespace::regnamespace::text END
  FROM pg_class c, format('%s.%I', c.relnamespace::regnamespace, c.relname) qualified
  WHERE c.oid = v.relation AND c.relkind = 'v' AND c.relname = v.name OFFSET 0) found ON true
WHERE v.subscription = $1 AND ($2 IS NULL OR $2 = ANY (v.sources)) ORDER BY 1, 2";

/// Those that read the table of `map`, or else all.
pub async fn read(subscription: &Subscription, map: Option<&TableMap>) -> Result<Vec<StoredView>, Failure> {
    let source = map.map(|map| map.source.to_string());
    let table = map.map(|map| table_name(&map.target));
    let parameters = [(&subscription.name() as _, Type::TEXT), (&source as _, Type::TEXT), (&table as _, Type::TEXT)];
    let mut views = Vec::new();
    for row in subscription.client().query_typed(READ, &parameters).await? {
        let found = match row.try_get(4)? {
            Some(name) => {
                Some(Found { name, grants: row.try_get(5)?, columns: row.try_get(6)?, schema: row.try_get(7)? })
            }
            None => None,
        };
        let (source, name, tables, query) = (row.try_get(0)?, row.try_get(1)?, row.try_get(2)?, row.try_get(3)?);
        views.push(StoredView { source, name, found, tables, query });
    }
    Ok(views)
}

/// The stored map and the table of each of these sources that has both.
pub async fn maps(subscription: &Subscription, sources: &[String]) -> Result<Vec<(TableMap, u32)>, Failure> {
    if sources.is_empty() {
        return Ok(Vec::new());
    }
    let query = "SELECT map, relation::oid FROM jrnsync.tables
                 WHERE subscription = $1 AND source_table = ANY ($2) AND map IS NOT NULL AND relation IS NOT NULL";
    let parameters = [(&subscription.name() as _, Type::TEXT), (&sources as _, Type::TEXT_ARRAY)];
    let rows = subscription.client().query_typed(query, &parameters).await?;
    rows.iter()
        .map(|row| Ok((TableMap::parse(row.try_get(0)?, "a map that the replica stored")?, row.try_get(1)?)))
        .collect()
}
