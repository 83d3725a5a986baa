//! The change feed's settings against the database.

use tokio_postgres::Client;
use tokio_postgres::types::Type;

use crate::finding::Findings;
use crate::finding::Severity::{Advice, Problem};
use crate::replica::failure::Failure;
use crate::replica::sql::identifier;
use crate::transformer::FeedSettings;

const MAY_CALL: &str = "
SELECT has_schema_privilege(n.oid, 'USAGE') AND has_function_privilege(p.oid, 'EXECUTE')
FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
WHERE (nspname, proname) = ($1, $2) AND prokind = 'p' AND oidvectortypes(proargtypes) = 'jsonb'";

pub async fn check(client: &Client, role: &str, feed: &FeedSettings, findings: &mut Findings) -> Result<(), Failure> {
    if feed.instead_of_tables {
        let message = "it stands in for the tables, so they are not checked, and there is nothing to fail over to";
        findings.add(Advice, "feed-only", "the change feed", message, "jrnsync feed on OTHER_SETTINGS --yes");
    }
    let Some(procedure) = &feed.procedure else { return Ok(()) };
    let found =
        client.query_typed_opt(MAY_CALL, &[(&procedure.schema, Type::TEXT), (&procedure.name, Type::TEXT)]).await?;
    let (schema, name) = (identifier(&procedure.schema), identifier(&procedure.name));
    let (cause, fix) = match found.map(|row| row.try_get(0)).transpose()? {
        Some(true) => return Ok(()),
        Some(false) => (
            "the role cannot call it",
            format!(
                "GRANT USAGE ON SCHEMA {schema} TO {role}; GRANT EXECUTE ON PROCEDURE {schema}.{name}(jsonb) TO {role};"
            ),
        ),
        None => ("it does not exist", "jrnsync feed on --procedure SCHEMA.NAME OTHER_SETTINGS --yes".to_owned()),
    };
    let message = format!("it is the feed's procedure, and {cause}, so the next change stops the run");
    findings.add(Problem, "feed-procedure", procedure, message, fix);
    Ok(())
}
