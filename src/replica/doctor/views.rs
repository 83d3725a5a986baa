//! The views of the maps that the replica lacks.

use tokio_postgres::Client;
use tokio_postgres::types::Type;

use crate::finding::Findings;
use crate::finding::Severity::Advice;
use crate::replica::failure::Failure;
use crate::replica::subscription::Stored;
use crate::schema::Maps;

const KINDS: &str = "
SELECT (SELECT relkind = 'v' FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE (nspname, relname) = (wanted.schema, wanted.name))
FROM unnest($1::name[], $2::name[]) WITH ORDINALITY wanted (schema, name, place) ORDER BY place";

pub async fn check(client: &Client, maps: &Maps, stored: &Stored, findings: &mut Findings) -> Result<(), Failure> {
    let views: Vec<_> = maps.iter().flat_map(|map| map.views.iter().map(move |view| (map, view))).collect();
    let (schemas, names): (Vec<_>, Vec<_>) = views.iter().map(|(map, view)| (&map.target.schema, &view.name)).unzip();
    let kinds = client.query_typed(KINDS, &[(&schemas, Type::TEXT_ARRAY), (&names, Type::TEXT_ARRAY)]).await?;
    for ((map, view), kind) in views.into_iter().zip(kinds) {
        let joined: Vec<_> = view.joins.iter().map_while(|join| Some(&**maps.get(&join.table)?)).collect();
        let correct = || format!("correct or remove it under `views` in {}", map.file);
        let (cause, fix) = match (view.check(map, &joined), kind.try_get(0)?) {
            (Err(cause), _) => (cause, correct()),
            (_, Some(false)) => ("something else has its name".to_owned(), correct()),
            (_, None) if stored.tables.contains_key(&map.source) => (
                "it is missing".to_owned(),
                "run catch-up or restart sync, which creates it or says why not".to_owned(),
            ),
            _ => continue,
        };
        findings.add(Advice, "view", &map.target, format!("its view {}: {cause}", view.name), fix);
    }
    Ok(())
}
