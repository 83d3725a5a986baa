//! A table as promotion finds it: its stored map, its name now, and what the catalog says that it has already.

use std::collections::BTreeMap;

use serde::Deserialize;
use tokio_postgres::Client;
use tokio_postgres::types::Type;

use super::removal::drop_constraint;
use super::rule::{Breach, Kind, OldRows, Rule, State};
use crate::replica::catalog;
use crate::replica::failure::Failure;
use crate::replica::sql::{identifier, names, table_name};
use crate::replica::subscription::Stored;
use crate::schema::{Field, TableMap, TargetTable};

pub(super) struct Table {
    /// The map that the table follows. One that waits for its ALTER is not stored yet. Its `target` is where the table
    /// is now.
    pub map: TableMap,
    /// The default if there is no such table.
    pub found: Found,
}

#[derive(Default, Deserialize)]
pub(super) struct Found {
    pub oid: u32,
    kind: char,
    is_owned: bool,
    pub may_refer: bool,
    pub may_add_function: bool,
    /// The role is not the owner, and can make the owner that of a function in `jrnsync`.
    pub may_hand_over: bool,
    pub server_version: u32,
    /// Roles are as SQL names them.
    pub owner: String,
    /// Into the table, or into a view of it.
    pub inserters: Vec<String>,
    columns: BTreeMap<String, Column>,
    pub constraints: BTreeMap<String, Constraint>,
    pub unique_indexes: BTreeMap<String, UniqueIndex>,
    /// The source of each one's function, or nothing if it is disabled.
    pub triggers: BTreeMap<String, String>,
}

#[derive(Deserialize)]
pub(super) struct Column {
    /// The catalog's name for its type, or for the type under its domain.
    pub base: String,
    pub is_not_null: bool,
    pub default: Option<String>,
    /// Of its identity, or one that it owns.
    pub sequence: Option<String>,
    /// Its highest value can be found without reading the table.
    pub leads_index: bool,
}

#[derive(Deserialize)]
pub(super) struct Constraint {
    pub kind: char,
    pub is_validated: bool,
    pub comment: Option<String>,
    pub columns: Vec<String>,
    pub parent: u32,
}

#[derive(Deserialize)]
pub(super) struct UniqueIndex {
    /// Empty unless a foreign key can refer to it.
    pub columns: Vec<String>,
}

/// It locks no table: `pg_get_expr` would, if it were told which.
const FOUND: &str = "
SELECT (
  SELECT json_build_object(
    'oid', c.oid::int8, 'kind', relkind, 'is_owned', pg_has_role(relowner, 'USAGE'), 'owner', relowner::regrole,
    'may_refer', has_any_column_privilege(c.oid, 'REFERENCES'), 'may_add_function', has_schema_privilege('jrnsync', 'CREATE'),
    'may_hand_over', pg_get_userbyid(relowner) <> current_user
      AND (current_setting('is_superuser')::bool OR has_schema_privilege(relowner, 'jrnsync', 'CREATE')),
    'server_version', current_setting('server_version_num')::int,
    'inserters', ARRAY(
      SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
      FROM (SELECT relacl UNION ALL SELECT attacl FROM pg_attribute WHERE attrelid = c.oid
            UNION ALL
            SELECT (SELECT (SELECT relacl FROM pg_class WHERE oid = ev_class) FROM pg_rewrite WHERE oid = objid) FROM pg_depend
            WHERE (refclassid, refobjid, classid) = ('pg_class'::regclass, c.oid, 'pg_rewrite'::regclass)
           ) lists (list), aclexplode(list)
      WHERE privilege_type = 'INSERT' AND grantee <> relowner),
    'columns', (
      SELECT coalesce(json_object_agg(attname, json_build_object(
        'base', (SELECT coalesce((SELECT typname FROM pg_type WHERE oid = t.typbasetype), typname)
                 FROM pg_type t WHERE oid = atttypid),
        'is_not_null', attnotnull,
        'default', CASE WHEN attgenerated <> '' THEN 'an expression' WHEN atthasdef THEN (
          SELECT pg_get_expr(adbin, 0) FROM pg_attrdef WHERE (adrelid, adnum) = (attrelid, attnum)) END,
        'sequence', (
          SELECT min(objid::regclass::text) FROM pg_depend
          WHERE (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, attrelid, attnum)
            AND classid = 'pg_class'::regclass AND EXISTS (SELECT FROM pg_sequence WHERE seqrelid = objid OFFSET 0)),
        'leads_index', attnum = ANY (indexed.leaders))), '{}')
      FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
    'constraints', (
      SELECT coalesce(json_object_agg(conname, json_build_object(
        'kind', contype, 'is_validated', convalidated, 'comment', obj_description(oid, 'pg_constraint'),
        'parent', confrelid::int8,
        'columns', ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = conrelid AND attnum = ANY (conkey)))), '{}')
      FROM pg_constraint WHERE conrelid = c.oid),
    'unique_indexes', (
      SELECT coalesce(json_object_agg((SELECT relname FROM pg_class WHERE oid = indexrelid), json_build_object(
        'columns', ARRAY(
          SELECT attname FROM pg_attribute WHERE attrelid = indrelid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1])
            AND indimmediate AND indpred IS NULL AND indexprs IS NULL))), '{}')
      FROM pg_index WHERE indrelid = c.oid AND indisunique AND indisvalid),
    'triggers', (
      SELECT coalesce(json_object_agg(tgname,
        CASE WHEN tgenabled IN ('O', 'A') THEN (SELECT prosrc FROM pg_proc WHERE oid = tgfoid) ELSE '' END), '{}')
      FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal))
  FROM pg_namespace n JOIN pg_class c ON c.relnamespace = n.oid,
    LATERAL (SELECT ARRAY(
      SELECT indkey[0] FROM pg_index WHERE indrelid = c.oid AND indisvalid AND indpred IS NULL
        AND pg_index_column_has_property(indexrelid, 1, 'orderable')) OFFSET 0) indexed (leaders)
  WHERE n.nspname = wanted.schema AND c.relname = wanted.name
)::text
FROM unnest($1::name[], $2::name[]) WITH ORDINALITY wanted (schema, name, n) ORDER BY n";

impl Table {
    /// The subscription's tables, each wherever it is now.
    pub async fn all(client: &Client, stored: &Stored) -> Result<Vec<Self>, Failure> {
        let owned = stored.tables.values().filter_map(|table| table.replica_table.as_ref().zip(table.map.as_ref()));
        let (owned, maps): (Vec<_>, Vec<_>) = owned.unzip();
        let moved = catalog::examine(client, &owned).await?.into_iter().zip(owned);
        let names =
            moved.map(|(now, own)| now.name.filter(|now| now.table == own.name.table).unwrap_or(own.name.clone()));
        let names: Vec<_> = names.collect();
        let (schemas, tables): (Vec<_>, Vec<_>) = names.iter().map(|name| (&name.schema, &name.table)).unzip();
        let rows = client.query_typed(FOUND, &[(&schemas, Type::TEXT_ARRAY), (&tables, Type::TEXT_ARRAY)]).await?;
        let tables = names.into_iter().zip(maps).zip(rows).map(|((name, map), row)| {
            let found = row.try_get::<_, Option<&str>>(0)?.map(serde_json::from_str).transpose()?;
            let mut map = TableMap::parse(map, "a map that the replica stored")?;
            map.target = name;
            Ok(Self { map, found: found.unwrap_or_default() })
        });
        tables.collect()
    }

    pub fn name(&self) -> &TargetTable {
        &self.map.target
    }

    pub fn sql_name(&self) -> String {
        table_name(self.name())
    }

    /// The error is the state of any rule that needs the column.
    pub fn column(&self, field: &Field) -> Result<&Column, State> {
        self.check_is_table()?;
        let missing = || State::Blocked(format!("the column {} does not exist", field.name));
        self.found.columns.get(&field.name).ok_or_else(missing)
    }

    /// `fields` are positions in the map's.
    pub fn columns(&self, fields: &[usize]) -> Result<Vec<&Column>, State> {
        self.check_is_table()?;
        fields.iter().map(|&field| self.column(&self.map.fields[field])).collect()
    }

    /// Whether these are the fields' columns, in any order.
    pub fn is_on(&self, fields: &[usize], columns: &[String]) -> bool {
        fields.len() == columns.len() && fields.iter().all(|&field| columns.contains(&self.map.fields[field].name))
    }

    fn check_is_table(&self) -> Result<(), State> {
        match self.found.kind {
            'r' | 'p' => Ok(()),
            '\0' => Err(State::Blocked(format!("the table {} does not exist", self.name()))),
            _ => Err(State::LeftOut(format!("{} is a view or the like, and not a table", self.name()))),
        }
    }

    pub fn is_partitioned(&self) -> bool {
        self.found.kind == 'p'
    }

    /// An error is the state too: it lets a function give up early.
    pub fn rule(&self, kind: Kind, name: &str, definition: String, state: Result<State, State>) -> Rule {
        let state = match state.unwrap_or_else(|state| state) {
            State::Pending(_) if !self.found.is_owned => {
                State::Blocked("only the table's owner can add one. Run promote as that role".to_owned())
            }
            state => state,
        };
        Rule::new(self.name().clone(), kind, name, definition, state)
    }

    /// `kind` is the catalog's letter for it, and `first` are statements that it needs.
    pub fn add_constraint(&self, name: &str, kind: char, definition: &str, first: &str) -> State {
        let (table, constraint) = (self.sql_name(), identifier(name));
        match self.found.constraints.get(name) {
            Some(own) if own.kind == kind => State::InForce,
            Some(_) => State::Blocked(format!("the table has another constraint called {name}: rename that")),
            None => State::Pending(format!(
                "{first} ALTER TABLE {table} ADD CONSTRAINT {constraint} {definition} NOT VALID;"
            )),
        }
    }

    /// `None` if it has none of that name.
    pub fn drop_constraint(&self, name: &str) -> Option<String> {
        self.found.constraints.contains_key(name).then(|| drop_constraint(self.name(), name))
    }

    /// Completes the rule of a constraint, unless the DBA has validated that.
    pub fn validating(&self, rule: Rule, constraint: &str, breach: Breach) -> Rule {
        match (&rule.state, self.found.constraints.get(constraint)) {
            (State::InForce, Some(own)) if own.is_validated => Rule { old_rows: Some(OldRows::Pass), ..rule },
            _ => rule.broken_by(
                breach,
                format!("ALTER TABLE {} VALIDATE CONSTRAINT {}", self.sql_name(), identifier(constraint)),
            ),
        }
    }

    pub fn breach(&self, from: String, condition: String) -> Breach {
        Breach { from, condition, key: names(&self.map, &self.map.key), reads: vec![self.found.oid] }
    }
}
