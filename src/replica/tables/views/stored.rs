//! What `jrnsync.views` and the catalog say of the views that jrnsync has made. It never touches any other.

use std::collections::BTreeSet;

use tokio_postgres::types::{Json, Type};

use crate::name::ObjectName;
use crate::replica::failure::Failure;
use crate::replica::sql::{list, literal, table_name};
use crate::replica::subscription::Subscription;
use crate::schema::TableMap;

pub struct StoredView {
    /// The table whose map has it.
    pub source: ObjectName,
    pub name: String,
    /// `None` if it was never created, or has been dropped.
    pub found: Option<Found>,
    /// The tables that it reads.
    pub tables: Vec<u32>,
    pub query: Option<String>,
    /// Each privilege and its grantee, as GRANT takes them.
    pub grants: Vec<(String, String)>,
}

pub struct Found {
    /// With its schema, and quoted.
    pub name: String,
    /// Quoted. `None` if the role may not alter the view.
    pub schema: Option<String>,
    /// The columns that it reads of the table that was asked for.
    pub columns: Vec<String>,
}

const READ: &str = "
SELECT to_json(v.source_table), v.name, coalesce(v.tables::oid[], '{}'), v.query, coalesce(found.grants, v.grants, '[]'),
       found.name, found.schema, found.columns
FROM jrnsync.views v LEFT JOIN LATERAL (
  SELECT format('%s.%I', c.relnamespace::regnamespace, c.relname),
    CASE WHEN pg_has_role(c.relowner, 'USAGE') AND has_schema_privilege(c.relnamespace, 'CREATE')
         THEN c.relnamespace::regnamespace::text END,
    ARRAY(SELECT (SELECT attname::text FROM pg_attribute WHERE (attrelid, attnum) = (refobjid, refobjsubid))
          FROM pg_rewrite r JOIN pg_depend ON (classid, objid) = ('pg_rewrite'::regclass, r.oid)
          WHERE $3 IS NOT NULL AND ev_class = c.oid AND refobjid = to_regclass($3) AND refobjsubid > 0),
    (SELECT jsonb_agg(ARRAY[
       concat(privilege_type, '(' || quote_ident(attname) || ')'),
       concat(coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'), CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)])
     FROM (SELECT NULL::name, c.relacl UNION ALL SELECT attname, attacl FROM pg_attribute WHERE attrelid = c.oid)
       rights (attname, acl), aclexplode(acl)
     WHERE grantee <> c.relowner)
  FROM pg_class c WHERE c.oid = v.relation AND c.relkind = 'v' AND c.relname = v.name OFFSET 0
) found (name, schema, columns, grants) ON true
WHERE v.subscription = $1 AND ($2 IS NULL OR v.sources @> ARRAY[$2])";

pub async fn has_any(subscription: &Subscription) -> Result<bool, Failure> {
    let query = "SELECT FROM jrnsync.views WHERE subscription = $1 LIMIT 1";
    Ok(subscription.client().execute_typed(query, &[(&subscription.name(), Type::TEXT)]).await? > 0)
}

/// Those that read the table of `map`, or else all.
pub async fn read(subscription: &Subscription, map: Option<&TableMap>) -> Result<Vec<StoredView>, Failure> {
    let (source, table) = map.map(|map| (map.source.to_string(), table_name(&map.target))).unzip();
    let parameters = [(&subscription.name() as _, Type::TEXT), (&source as _, Type::TEXT), (&table as _, Type::TEXT)];
    let mut views = Vec::new();
    for row in subscription.client().query_typed(READ, &parameters).await? {
        let found = match row.try_get(5)? {
            Some(name) => Some(Found { name, schema: row.try_get(6)?, columns: row.try_get(7)? }),
            None => None,
        };
        let (Json(source), Json(grants)) = (row.try_get(0)?, row.try_get(4)?);
        let (name, tables, query) = (row.try_get(1)?, row.try_get(2)?, row.try_get(3)?);
        views.push(StoredView { source, name, found, tables, query, grants });
    }
    Ok(views)
}

/// The condition that finds a view's row.
pub fn row(subscription: &str, source: ObjectName, view: &str) -> String {
    format!(
        "(subscription, source_table, name) = ({})",
        list([subscription, &source.to_string(), view].map(literal), ", ")
    )
}

/// The map that each of these tables follows, and its oid. The open transaction may know better than the database.
pub async fn maps(subscription: &Subscription, sources: BTreeSet<ObjectName>) -> Result<Vec<(TableMap, u32)>, Failure> {
    let parse = |text: &str, oid| Ok::<_, Failure>((TableMap::parse(text, "a map that the replica stored")?, oid));
    let (mut maps, mut unread) = (Vec::new(), Vec::new());
    for source in sources {
        let oid = subscription.tables.replica_table(source).and_then(|own| own.oid);
        match subscription.tables.map_text(source).zip(oid) {
            Some((text, oid)) => maps.push(parse(text, oid)?),
            None => unread.push(source.to_string()),
        }
    }
    if !unread.is_empty() {
        let query = "SELECT map, relation::oid FROM jrnsync.tables
                     WHERE subscription = $1 AND source_table = ANY ($2) AND map IS NOT NULL AND relation IS NOT NULL";
        let parameters = [(&subscription.name() as _, Type::TEXT), (&unread as _, Type::TEXT_ARRAY)];
        for row in subscription.client().query_typed(query, &parameters).await? {
            maps.push(parse(row.try_get(0)?, row.try_get(1)?)?);
        }
    }
    Ok(maps)
}
