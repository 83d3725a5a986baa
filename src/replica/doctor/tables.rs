//! The maps against the replica's tables, and against the maps that the replica remembers.

use std::sync::Arc;

use serde::Deserialize;
use tokio_postgres::Client;
use tokio_postgres::types::Type;

use super::Login;
use crate::finding::Severity::{Advice, Problem};
use crate::finding::{Findings, load_command, shell_word};
use crate::replica::catalog::{self, TableDefinition};
use crate::replica::failure::Failure;
use crate::replica::rows::fitting_column;
use crate::replica::sql::{identifier, list, names, table_name};
use crate::replica::subscription::Stored;
use crate::schema::{Maps, TableMap};

/// What the writer never asks, since it finds out by trying.
#[derive(Deserialize)]
struct Facts {
    uses_schema: Option<bool>,
    creates_tables: Option<bool>,
    lacks_rights: bool,
    is_owner: Option<bool>,
    /// Columns that refuse NULL, and whether each has a default.
    not_null: Vec<(String, bool)>,
    /// What can see the order of changes, and the statement that removes it.
    reactions: Vec<(String, String)>,
}

const FACTS: &str = "
SELECT json_build_object(
  'uses_schema', has_schema_privilege(n.oid, 'USAGE'), 'creates_tables', has_schema_privilege(n.oid, 'CREATE'),
  'lacks_rights', EXISTS (SELECT FROM unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) needed
                          WHERE NOT has_table_privilege(c.oid, needed)),
  'is_owner', pg_has_role(c.relowner, 'USAGE'),
  'not_null', ARRAY(SELECT json_build_array(attname, atthasdef OR attidentity <> '') FROM pg_attribute
                    WHERE attrelid = c.oid AND attnum > 0 AND attnotnull AND NOT attisdropped ORDER BY attnum),
  'reactions', ARRAY(
    WITH tree (oid) AS (SELECT c.oid UNION SELECT relid::oid FROM pg_partition_tree(c.oid))
    SELECT json_build_array(format('the foreign key %I', conname), format('ALTER TABLE %s DROP CONSTRAINT %I;', conrelid::regclass, conname))
    FROM pg_constraint JOIN tree ON tree.oid IN (conrelid, confrelid) WHERE contype = 'f' AND conparentid = 0
    UNION ALL
    SELECT json_build_array(format('the trigger %I', tgname), format('ALTER TABLE %s DISABLE TRIGGER %I;', tgrelid::regclass, tgname))
    FROM pg_trigger JOIN tree ON tree.oid = tgrelid WHERE NOT tgisinternal AND tgenabled <> 'D'
    UNION ALL
    SELECT json_build_array(format('the rule %I', rulename), format('DROP RULE %I ON %s;', rulename, c.oid::regclass))
    FROM pg_rewrite WHERE ev_class = c.oid
    UNION ALL
    SELECT json_build_array(format('the unique index %I', x.relname), coalesce(
      (SELECT format('ALTER TABLE %s DROP CONSTRAINT %I;', conrelid::regclass, conname) FROM pg_constraint
       WHERE conindid = x.oid AND contype IN ('p', 'u', 'x')), format('DROP INDEX %s;', x.oid::regclass)))
    FROM pg_index i JOIN tree ON tree.oid = indrelid JOIN pg_class x ON x.oid = indexrelid,
      LATERAL (SELECT ARRAY(SELECT attname::text FROM pg_attribute
                            WHERE attrelid = indrelid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1]))) k (columns)
    WHERE (indisunique OR indisexclusion) AND NOT x.relispartition
      AND NOT (indrelid = c.oid AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
               AND columns @> $3 AND columns <@ $3)))
FROM (SELECT) one LEFT JOIN pg_namespace n ON n.nspname = $1
LEFT JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = $2";

pub async fn check(
    client: &Client,
    login: &Login,
    maps: &Maps,
    stored: &Stored,
    findings: &mut Findings,
) -> Result<(), Failure> {
    for (table, known) in &stored.tables {
        if let Some(stale) = known.state.stale() {
            findings.add(Problem, "stale", table, format!("it is stale: {}", stale.reason), load_command(table));
        }
        if maps.len() > 0 && known.map.is_some() && maps.get(table).is_none() {
            let fix = format!("jrnsync map DEFINITION --library {} --out MAPS", shell_word(table.library));
            findings.add(
                Advice,
                "map-missing",
                table,
                "it was replicated and has no map now, so its changes are skipped",
                fix,
            );
        }
    }
    if stored.feeds_only() {
        return Ok(());
    }
    for map in maps.iter() {
        let earlier = stored.map_of(map)?;
        let is_used = stored.tables.get(&map.source).is_some_and(|known| known.state.is_used());
        let is_changing = !map.same_layout(&earlier);
        if is_changing {
            compare(map, &earlier, is_used, findings);
        }
        // Until a new layout takes over, the table has to fit the old one.
        let fitted = if is_changing && map.target == earlier.target { &earlier } else { map };
        let definition = catalog::definition(client, &map.target).await?;
        let key: Vec<_> = fitted.key.iter().map(|&field| &fitted.fields[field].name).collect();
        let parameters = [
            (&map.target.schema as _, Type::TEXT),
            (&map.target.table as _, Type::TEXT),
            (&key as _, Type::TEXT_ARRAY),
        ];
        let facts: Facts = serde_json::from_value(client.query_typed_one(FACTS, &parameters).await?.try_get(0)?)?;
        check_rights(map, login, &facts, definition.as_ref(), is_changing, findings);
        if let Some(definition) = definition {
            check_definition(fitted, &definition, &facts, findings);
        }
    }
    Ok(())
}

fn compare(map: &Arc<TableMap>, earlier: &TableMap, is_used: bool, findings: &mut Findings) {
    let differs = format!("{} differs from the map that the replica follows", map.file);
    let (severity, effect, fix) = match is_used {
        false => (
            Advice,
            "No row has been applied yet, so the next run takes it",
            "jrnsync catch-up NEXT_EXTRACT".to_owned(),
        ),
        true if map.extends(earlier) => (
            Advice,
            "It adds columns, which the table gets when the journal reaches the ALTER",
            "jrnsync catch-up NEXT_EXTRACT".to_owned(),
        ),
        true => (
            Problem,
            "It does more than add columns, so the rows that are there no longer follow it",
            load_command(map.source),
        ),
    };
    findings.add(severity, "map-changed", map.source, format!("{differs}. {effect}"), fix);
}

fn check_rights(
    map: &TableMap,
    login: &Login,
    facts: &Facts,
    definition: Option<&TableDefinition>,
    is_changing: bool,
    findings: &mut Findings,
) {
    let (role, schema, table) = (&login.role, identifier(&map.target.schema), table_name(&map.target));
    let mut lacks = |is_lacking: bool, what: &str, fix: String| {
        if is_lacking {
            findings.add(Problem, "rights", &map.target, format!("the role cannot {what}"), fix);
        }
    };
    let no_schema = facts.uses_schema.is_none();
    lacks(
        no_schema && !login.creates_schemas,
        "create its schema",
        format!("GRANT CREATE ON DATABASE {} TO {role};", login.database),
    );
    lacks(facts.uses_schema == Some(false), "use its schema", format!("GRANT USAGE ON SCHEMA {schema} TO {role};"));
    lacks(
        definition.is_none() && facts.creates_tables == Some(false),
        "create it",
        format!("GRANT CREATE ON SCHEMA {schema} TO {role};"),
    );
    lacks(
        facts.lacks_rights,
        "read and write it",
        format!("GRANT SELECT, INSERT, UPDATE, DELETE ON {table} TO {role};"),
    );
    lacks(
        definition.is_some_and(|definition| definition.hides_rows),
        "pass its row security",
        format!("ALTER ROLE {role} BYPASSRLS;"),
    );
    lacks(
        is_changing && facts.is_owner == Some(false),
        "alter it for the new map",
        format!("ALTER TABLE {table} OWNER TO {role};"),
    );
}

fn check_definition(map: &TableMap, definition: &TableDefinition, facts: &Facts, findings: &mut Findings) {
    let table = table_name(&map.target);
    let mut add =
        |severity, check, message: &str, fix: String| findings.add(severity, check, &map.target, message, fix);
    if !definition.is_table {
        let fix = format!("ALTER TABLE {table} RENAME TO {};", identifier(&format!("old_{}", map.target.table)));
        return add(Problem, "not-a-table", "it is not a table. Rename it, or give the map another `target`", fix);
    }
    for mismatch in map.fields.iter().filter_map(|field| fitting_column(map, definition, field).err()) {
        add(Problem, "column", &format!("it {}", mismatch.cause), format!("ALTER TABLE {table} {};", mismatch.change));
    }
    for (name, has_default) in &facts.not_null {
        let place = map.fields.iter().position(|field| field.name == *name);
        let is_nullable =
            place.and_then(|place| map.fields[place].column).is_some_and(|column| map.columns[column].nullable);
        let (name, why) = (identifier(name), if is_nullable { "its field can be NULL" } else { "no field fills it" });
        if is_nullable || (place.is_none() && !has_default) {
            add(
                Problem,
                "not-null",
                &format!("its column {name} is NOT NULL, and {why}"),
                format!("ALTER TABLE {table} ALTER {name} DROP NOT NULL;"),
            );
        }
    }
    if definition.is_unlogged {
        add(
            Problem,
            "unlogged",
            "it is unlogged, so a crash empties it while the position stays",
            format!("ALTER TABLE {table} SET LOGGED;"),
        );
    }
    if !definition.guards_key(map) {
        let (severity, message) = match definition.has_key_index(map) {
            true => (Advice, "no immediate unique index guards its key, so changes are written more slowly"),
            false => (Problem, "it has no index on its key, so every batch reads the whole table"),
        };
        add(severity, "key-index", message, format!("CREATE UNIQUE INDEX ON {table} ({});", names(map, &map.key)));
    }
    if definition.is_ordered(map) {
        let (causes, fixes): (Vec<_>, Vec<_>) = facts.reactions.iter().cloned().unzip();
        let message = format!(
            "its changes are written one by one in journal order, which is slower, because of {}",
            list(causes, ", ")
        );
        add(Advice, "journal-order", &message, list(fixes, " "));
    }
}
