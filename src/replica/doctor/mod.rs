//! The replica's side of `doctor`: the server, the `jrnsync` schema and the mapped tables. It only reads.

mod feed;
mod tables;
mod views;

use tokio_postgres::Client;

use crate::finding::Severity::{Advice, Problem};
use crate::finding::{Findings, shell_word};
use crate::replica::catalog::{TriggerSkipping, trigger_skipping};
use crate::replica::failure::Failure;
use crate::replica::sql::identifier;
use crate::replica::subscription::format;
use crate::replica::subscription::{Stored, promoted};
use crate::replica::tables::other_owner;
use crate::schema::Maps;

const SERVER: &str = "
SELECT current_user::text AS role, current_database()::text AS database, pg_is_in_recovery() AS standby,
       current_setting('transaction_read_only') = 'on' AS read_only, current_setting('server_encoding') AS encoding,
       ARRAY(SELECT name FROM pg_settings WHERE setting = 'off') AS switched_off,
       has_database_privilege(current_database(), 'CREATE') AS creates_schemas,
       has_database_privilege(current_database(), 'TEMPORARY') AS creates_temporary_tables,
       (SELECT has_schema_privilege(oid, 'USAGE') FROM pg_namespace WHERE nspname = 'jrnsync') AS uses_schema,
       (SELECT has_schema_privilege(oid, 'CREATE') FROM pg_namespace WHERE nspname = 'jrnsync') AS creates_tables,
       EXISTS (SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace,
                           unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) needed
               WHERE nspname = 'jrnsync' AND relkind = 'r' AND NOT has_table_privilege(c.oid, needed)) AS lacks_rights";

/// Who is connected, with both names as SQL takes them.
struct Login {
    role: String,
    database: String,
    creates_schemas: bool,
    /// It may not set `session_replication_role`, and could be granted that.
    lacks_replication_role: bool,
}

/// Returns the subscription's state, which is empty if there is none or it cannot be read.
pub async fn check_replica(
    client: &Client,
    subscription: &str,
    maps: &Maps,
    findings: &mut Findings,
) -> Result<Stored, Failure> {
    let server = client.query_typed_one(SERVER, &[]).await?;
    // Compiling a query of the catalog takes far longer than running it, and each finds its rows by key.
    client.batch_execute("SET jit = off; SET enable_seqscan = off").await?;
    let name: &str = server.try_get("database")?;
    let login = Login {
        role: identifier(server.try_get("role")?),
        database: identifier(name),
        creates_schemas: server.try_get("creates_schemas")?,
        lacks_replication_role: trigger_skipping(client).await? == TriggerSkipping::NotGranted,
    };
    let Login { role, database, .. } = &login;
    let mut add = |severity, check, message: &str, fix: &str| {
        findings.add(severity, check, format!("database {name}"), message, fix)
    };

    if server.try_get("standby")? {
        let message = "the server is a standby, which takes no writes. Name its primary, or both";
        add(
            Problem,
            "standby",
            message,
            &format!("jrnsync doctor --target {}", shell_word(format!("host=PRIMARY,STANDBY dbname={name}"))),
        );
    } else if server.try_get("read_only")? {
        let fix = format!("ALTER ROLE {role} IN DATABASE {database} SET default_transaction_read_only = off;");
        add(Problem, "read-only", "transactions are read-only by default", &fix);
    }
    let switched_off: Vec<&str> = server.try_get("switched_off")?;
    let switch_on = |setting| format!("ALTER SYSTEM SET {setting} = on; SELECT pg_reload_conf();");
    if switched_off.contains(&"fsync") {
        add(Problem, "fsync", "fsync is off, so a loss of power can corrupt the replica", &switch_on("fsync"));
    }
    if switched_off.contains(&"full_page_writes") {
        let message = "full_page_writes is off, which is safe only on a file system that never tears a page";
        add(Advice, "full-page-writes", message, &switch_on("full_page_writes"));
    }
    if switched_off.contains(&"synchronous_commit") {
        let message =
            "synchronous_commit is off, so a crash can move the position back to entries that were taken for applied";
        let fix = format!("ALTER ROLE {role} IN DATABASE {database} SET synchronous_commit = on;");
        add(Advice, "synchronous-commit", message, &fix);
    }
    let encoding: &str = server.try_get("encoding")?;
    if encoding != "UTF8" {
        let message = format!(
            "its encoding is {encoding}, which does not know every character of the source. Use a new database"
        );
        let fix = format!(
            "CREATE DATABASE {} OWNER {role} ENCODING 'UTF8' LOCALE 'C' TEMPLATE template0;",
            identifier(&format!("{name}_utf8"))
        );
        add(Problem, "encoding", &message, &fix);
    }

    let (mut stored, mut shared) = (Stored::default(), None);
    let (uses, creates): (Option<bool>, Option<bool>) =
        (server.try_get("uses_schema")?, server.try_get("creates_tables")?);
    if uses.is_none() {
        if !login.creates_schemas {
            add(
                Problem,
                "rights",
                "the role cannot create the schema jrnsync",
                &format!("CREATE SCHEMA jrnsync AUTHORIZATION {role};"),
            );
        }
    } else if uses == Some(false) || server.try_get("lacks_rights")? {
        let fix = format!(
            "GRANT USAGE ON SCHEMA jrnsync TO {role}; GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA jrnsync TO {role};"
        );
        add(Problem, "rights", "the role cannot read and write the tables of the schema jrnsync", &fix);
    } else {
        match format::exists(client).await {
            Ok(true) => {
                stored = Stored::read(client, subscription, None).await?.unwrap_or_default();
                if !stored.feeds_only() && format::is_current(client).await? {
                    shared =
                        other_owner(client, subscription, &maps.iter().map(|map| &**map).collect::<Vec<_>>()).await?;
                }
            }
            Ok(false) if creates == Some(true) => {}
            Ok(false) => add(
                Problem,
                "rights",
                "the role cannot create tables in the schema jrnsync",
                &format!("GRANT CREATE ON SCHEMA jrnsync TO {role};"),
            ),
            Err(Failure::Replica(error)) if error.kind() == crate::error::ErrorKind::Usage => {
                add(Problem, "format", &error.to_string(), "cargo install --locked --path FOLDER_OF_A_NEWER_JRNSYNC");
            }
            Err(failure) => return Err(failure),
        }
    }
    if !stored.feeds_only() && !server.try_get::<_, bool>("creates_temporary_tables")? {
        let message = "the role cannot create temporary tables, which keys that shift, foreign keys with an action, \
                       `load` and `verify` need";
        add(Problem, "rights", message, &format!("GRANT TEMPORARY ON DATABASE {database} TO {role};"));
    }
    if let Some(at) = stored.promoted_at {
        add(
            Problem,
            "promoted",
            &promoted(subscription, at).to_string(),
            &format!("CREATE DATABASE {} OWNER {role};", identifier(&format!("{name}_new"))),
        );
    }
    if let Some((map, refusal)) = shared {
        let fix = format!("$EDITOR {}", shell_word(&map.file));
        findings.add(Problem, "shared-table", map.source, refusal, fix);
    }
    if let Some(settings) = &stored.feed {
        feed::check(client, role, settings, findings).await?;
    }
    tables::check(client, &login, maps, &stored, findings).await?;
    Ok(stored)
}
