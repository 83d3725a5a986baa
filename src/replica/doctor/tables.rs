//! The maps against the replica's tables, and against the maps that the replica remembers.

use std::sync::Arc;

use serde::Deserialize;
use tokio_postgres::Client;
use tokio_postgres::types::{Json, Type};

use super::Login;
use crate::finding::Severity::{Advice, Problem};
use crate::finding::{Findings, load_command, shell_word};
use crate::replica::catalog::{self, TableDefinition};
use crate::replica::failure::Failure;
use crate::replica::rows::{fitting_column, fixed_keys};
use crate::replica::sql::{identifier, list, names, table_name};
use crate::replica::subscription::Stored;
use crate::replica::tables::missing_indexes;
use crate::schema::{Maps, TableMap};

/// So many tables are asked about at once, and then progress is told.
const TABLES_AT_ONCE: usize = 500;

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
    SELECT json_build_array(format('the foreign key %I', conname), format('ALTER TABLE %s DROP CONSTRAINT %I;', conrelid::regclass, conname))
    FROM pg_constraint k WHERE contype = 'f' AND conparentid = 0 AND k.oid = ANY (ARRAY(
      SELECT tgconstraint FROM pg_trigger WHERE tgrelid = ANY (tree.oids)
      UNION SELECT oid FROM pg_constraint WHERE conrelid = ANY (tree.oids)))
    UNION ALL
    SELECT json_build_array(format('the trigger %I', tgname), format('ALTER TABLE %s DISABLE TRIGGER %I;', tgrelid::regclass, tgname))
    FROM pg_trigger WHERE tgrelid = ANY (tree.oids) AND NOT tgisinternal AND tgenabled <> 'D'
    UNION ALL
    SELECT json_build_array(format('the rule %I', rulename), format('DROP RULE %I ON %s;', rulename, c.oid::regclass))
    FROM pg_rewrite WHERE ev_class = c.oid
    UNION ALL
    SELECT json_build_array(format('the unique index %I', x.relname), coalesce(
      (SELECT format('ALTER TABLE %s DROP CONSTRAINT %I;', conrelid::regclass, conname) FROM pg_constraint
       WHERE conrelid = indrelid AND conindid = x.oid AND contype IN ('p', 'u', 'x')), format('DROP INDEX %s;', x.oid::regclass)))
    FROM pg_index i JOIN pg_class x ON x.oid = indexrelid,
      LATERAL (SELECT ARRAY(SELECT attname::text FROM pg_attribute
                            WHERE attrelid = indrelid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1]))) k (columns)
    WHERE indrelid = ANY (tree.oids) AND (indisunique OR indisexclusion) AND NOT x.relispartition
      AND NOT (indrelid = c.oid AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
               AND to_jsonb(columns) @> wanted.key AND to_jsonb(columns) <@ wanted.key)))
FROM unnest($1::name[], $2::name[], $3) WITH ORDINALITY wanted (schema, name, key, place)
LEFT JOIN pg_namespace n ON n.nspname = wanted.schema
LEFT JOIN LATERAL (SELECT * FROM pg_class WHERE relnamespace = n.oid AND relname = wanted.name OFFSET 0) c ON true,
LATERAL (SELECT CASE c.relkind WHEN 'p' THEN ARRAY(SELECT relid::oid FROM pg_partition_tree(c.oid))
                ELSE ARRAY[c.oid] END OFFSET 0) tree (oids)
ORDER BY place";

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
    super::views::check(client, maps, stored, findings).await?;
    let maps: Vec<_> = maps.iter().collect();
    for (turn, some) in maps.chunks(TABLES_AT_ONCE).enumerate() {
        if turn > 0 {
            tracing::info!("checked {} of {} tables", turn * TABLES_AT_ONCE, maps.len());
        }
        check_tables(client, login, some, stored, findings).await?;
    }
    Ok(())
}

async fn check_tables(
    client: &Client,
    login: &Login,
    maps: &[&Arc<TableMap>],
    stored: &Stored,
    findings: &mut Findings,
) -> Result<(), Failure> {
    let earlier = maps.iter().map(|map| stored.map_of(map)).collect::<Result<Vec<_>, _>>()?;
    let targets: Vec<_> = maps.iter().map(|map| &map.target).collect();
    let (schemas, tables): (Vec<_>, Vec<_>) = targets.iter().map(|target| (&target.schema, &target.table)).unzip();
    let key = |map: &TableMap| Json(map.key.iter().map(|&field| map.fields[field].name.clone()).collect::<Vec<_>>());
    let keys: Vec<_> = maps.iter().zip(&earlier).map(|(map, earlier)| key(fitted(map, earlier))).collect();
    let parameters =
        [(&schemas as _, Type::TEXT_ARRAY), (&tables as _, Type::TEXT_ARRAY), (&keys as _, Type::JSONB_ARRAY)];
    let found =
        catalog::definitions(client, &targets).await?.into_iter().zip(client.query_typed(FACTS, &parameters).await?);
    for ((map, earlier), (definition, facts)) in maps.iter().zip(&earlier).zip(found) {
        let is_used = stored.tables.get(&map.source).is_some_and(|known| known.state.is_used());
        let is_changing = !map.same_layout(earlier);
        if is_changing {
            compare(map, earlier, is_used, findings);
        }
        let facts: Facts = serde_json::from_value(facts.try_get(0)?)?;
        check_rights(map, login, &facts, definition.as_ref(), is_changing, findings);
        if let Some(definition) = definition {
            check_definition(fitted(map, earlier), login, &definition, &facts, findings);
        }
    }
    Ok(())
}

/// Until a new layout takes over, the table has to fit the old one.
fn fitted<'a>(map: &'a TableMap, earlier: &'a TableMap) -> &'a TableMap {
    if !map.same_layout(earlier) && map.target == earlier.target { earlier } else { map }
}

fn compare(map: &Arc<TableMap>, earlier: &TableMap, is_used: bool, findings: &mut Findings) {
    let differs = format!("{} differs from the map that the replica follows", map.file);
    let (severity, effect, fix) = match is_used {
        _ if map.resizes(earlier) && !map.extends(earlier) => (
            Advice,
            "It waits for an ALTER, after which the table needs a load, or for an image that fits it better",
            "jrnsync catch-up NEXT_EXTRACT".to_owned(),
        ),
        false if !map.extends(earlier) => (
            Advice,
            "No row has been applied yet, so the next run takes it",
            "jrnsync catch-up NEXT_EXTRACT".to_owned(),
        ),
        _ if map.extends(earlier) => (
            Advice,
            "It adds columns, which the table gets when the journal reaches the ALTER",
            "jrnsync catch-up NEXT_EXTRACT".to_owned(),
        ),
        _ => (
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

fn check_definition(
    map: &TableMap,
    login: &Login,
    definition: &TableDefinition,
    facts: &Facts,
    findings: &mut Findings,
) {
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
    for mismatch in fixed_keys(map, definition) {
        add(Advice, "column", &format!("it {}", mismatch.cause), format!("ALTER TABLE {table} {};", mismatch.change));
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
            false => (Problem, "it has no index on its key. A run adds a plain one, if the role owns the table"),
        };
        add(severity, "key-index", message, format!("CREATE UNIQUE INDEX ON {table} ({});", names(map, &map.key)));
    }
    for (index, statement) in missing_indexes(map, definition) {
        let columns = names(map, &index.fields);
        let message = format!("it has no index on ({columns}), which is among the `indexes` of {}", map.file);
        add(Advice, "index", &message, statement);
    }
    if !definition.parents.is_empty() && !definition.has_triggers && login.lacks_replication_role {
        let message = "PostgreSQL checks its foreign keys row by row. With the right to set session_replication_role, \
                       jrnsync checks many new rows at once, which about halves the time. Triggers still fire";
        add(
            Advice,
            "replication-role",
            message,
            format!("GRANT SET ON PARAMETER session_replication_role TO {};", login.role),
        );
    }
    if definition.has_triggers || (definition.is_ordered(map) && !definition.guards_key(map)) {
        let (causes, fixes): (Vec<_>, Vec<_>) = facts.reactions.iter().cloned().unzip();
        let message = format!(
            "its changes are written one by one in journal order, which is slower, because of {}",
            list(causes, ", ")
        );
        add(Advice, "journal-order", &message, list(fixes, " "));
    }
}
