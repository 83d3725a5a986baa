//! Keeps the views of the maps. A view holds no data, so one that cannot be made is named and stops nothing.

mod query;
mod stored;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use query::view_name;
use stored::{Found, StoredView};
use tokio_postgres::Client;
use tokio_postgres::error::Severity;

use super::alter_failure;
use crate::name::ObjectName;
use crate::replica::failure::{Failure, describe};
use crate::replica::sql::{identifier, list, literal};
use crate::replica::subscription::Subscription;
use crate::schema::{TableMap, View};

/// A view that had to make way for an ALTER.
pub struct Dropped(StoredView);

/// What brings one view in line with its map.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Change {
    view: String,
    /// Records that the view is wanted, so that a table that it waits for can find it.
    record: String,
    /// The first of these that PostgreSQL takes does it. An error says why there is none.
    ways: Result<Vec<String>, String>,
}

/// The changes that these maps need, outside any transaction. A table that is being loaded gets its own at the end.
pub async fn changes(subscription: &Subscription, maps: &[&Arc<TableMap>]) -> Result<Vec<Change>, Failure> {
    if maps.iter().all(|map| map.views.is_empty()) {
        return Ok(Vec::new());
    }
    let stored = stored::read(subscription, if let [only] = maps { Some(only) } else { None }).await?;
    let is_free = |table| !subscription.tables.state(table).is_being_copied();
    plan(subscription, maps, &[], stored, &is_free).await
}

/// Makes the views that read a table follow its `map`, in the open transaction.
pub(super) async fn follow_table(
    subscription: &Subscription,
    map: &Arc<TableMap>,
    dropped: &[Dropped],
) -> Result<(), Failure> {
    let stored = stored::read(subscription, Some(map)).await?;
    let others = stored.iter().map(|view| view.source.clone()).filter(|source| *source != map.source.to_string());
    let others = Vec::from_iter(others.collect::<BTreeSet<_>>());
    let client = subscription.client();
    for change in plan(subscription, &[map], &others, stored, &|_| true).await? {
        change.make(&client, &SAVEPOINT).await?;
    }
    for Found { grants, .. } in dropped.iter().filter_map(|Dropped(view)| view.found.as_ref()) {
        // It fails only for a view that is gone, which has been said.
        _ = SAVEPOINT.attempt(&client, grants).await?;
    }
    Ok(())
}

/// Statements that lock the table's views, and change nothing. LOCK TABLE would take the tables that they join too.
pub(super) async fn locks(subscription: &Subscription, map: &TableMap) -> Result<String, Failure> {
    let found = stored::read(subscription, Some(map)).await?.into_iter().filter_map(|view| view.found);
    Ok(list(found.filter_map(|view| Some(format!("ALTER VIEW {} SET SCHEMA {};", view.name, view.schema?))), ""))
}

/// PostgreSQL neither drops nor retypes a column that a view reads.
pub(super) async fn drop_dependent(
    subscription: &Subscription,
    map: &TableMap,
    columns: &[&str],
) -> Result<Vec<Dropped>, Failure> {
    let mut views = if columns.is_empty() { Vec::new() } else { stored::read(subscription, Some(map)).await? };
    let reads_any = |found: &Found| found.columns.iter().any(|column| columns.contains(&column.as_str()));
    views.retain(|view| view.found.as_ref().is_some_and(reads_any));
    if !views.is_empty() {
        let names = list(views.iter().filter_map(|view| Some(view.found.as_ref()?.name.clone())), ", ");
        subscription
            .client()
            .batch_execute(&format!("DROP VIEW {names}"))
            .await
            .map_err(|error| alter_failure(map, error))?;
    }
    Ok(views.into_iter().map(Dropped).collect())
}

/// Plans all views of `maps`, and those among `stored` of the stored maps of `others`.
async fn plan(
    subscription: &Subscription,
    maps: &[&Arc<TableMap>],
    others: &[String],
    stored: Vec<StoredView>,
    is_free: &dyn Fn(ObjectName) -> bool,
) -> Result<Vec<Change>, Failure> {
    let oid = |map: &TableMap| subscription.tables.replica_table(map.source).and_then(|own| own.oid);
    let others = stored::maps(subscription, others).await?;
    let own = maps.iter().filter_map(|&map| Some((&**map, oid(map)?)));
    let owners: BTreeMap<_, _> =
        own.chain(others.iter().map(|(map, oid)| (map, *oid))).map(|table| (table.0.source, table)).collect();
    let joins = owners.values().flat_map(|(map, _)| &map.views).flat_map(|view| &view.joins);
    let unknown = joins.filter(|join| !owners.contains_key(&join.table)).map(|join| join.table.to_string());
    let joined = stored::maps(subscription, &unknown.collect::<Vec<_>>()).await?;
    let mut tables = owners.clone();
    tables.extend(joined.iter().map(|(map, oid)| (map.source, (map, *oid))));

    let mut stored: HashMap<_, _> =
        stored.into_iter().map(|view| ((view.source.clone(), view.name.clone()), view)).collect();
    let mut changes = Vec::new();
    for &(map, _) in owners.values() {
        for view in &map.views {
            let stored = stored.remove(&(map.source.to_string(), view.name.clone()));
            let is_asked_for = stored.is_some() || maps.len() == owners.len() || maps[0].source == map.source;
            if is_asked_for && sources(map, view).all(is_free) {
                changes.extend(Change::create(subscription.name(), map, view, &tables, stored));
            }
        }
    }
    // A view that has moved to another map is dropped before it is created.
    let is_unwanted =
        |view: &StoredView| view.source.parse().is_ok_and(|table| owners.contains_key(&table) && is_free(table));
    let unwanted = stored.into_values().filter(is_unwanted).map(|view| Change::drop(subscription.name(), &view));
    Ok(unwanted.chain(changes).collect())
}

fn sources(map: &TableMap, view: &View) -> impl Iterator<Item = ObjectName> {
    [map.source].into_iter().chain(view.joins.iter().map(|join| join.table))
}

/// A view's row in `jrnsync.views`.
fn key(subscription: &str, source: &str, view: &str) -> String {
    list([subscription, source, view].map(literal), ", ")
}

impl Change {
    /// `None` if the view is as it should be.
    fn create(
        subscription: &str,
        map: &TableMap,
        view: &View,
        tables: &BTreeMap<ObjectName, (&TableMap, u32)>,
        stored: Option<StoredView>,
    ) -> Option<Self> {
        let (maps, oids): (Vec<_>, Vec<_>) =
            sources(map, view).map_while(|source| tables.get(&source).copied()).unzip();
        let statements = query::statements(view, map, maps.get(1..)?);
        let is_current = |stored: &StoredView| {
            let query = statements.as_ref().ok().map(|statements| &statements.definition);
            stored.found.is_some() && stored.tables == oids && stored.query.as_ref() == query
        };
        if stored.as_ref().is_some_and(is_current) {
            return None;
        }
        let (name, key) = (view_name(map, &view.name), key(subscription, &map.source.to_string(), &view.name));
        let record = format!(
            "INSERT INTO jrnsync.views VALUES ({key}, ARRAY[{}])
             ON CONFLICT (subscription, source_table, name) DO UPDATE SET sources = excluded.sources;",
            list(sources(map, view).map(|source| literal(&source.to_string())), ", ")
        );
        let ways = statements.map(|query::Statements { functions, definition }| {
            let done = format!(
                "UPDATE jrnsync.views SET (relation, tables, query) = ({}, ARRAY[{}]::oid[]::regclass[], {})
                 WHERE (subscription, source_table, name) = ({key});",
                literal(&name),
                list(oids.iter().map(u32::to_string), ", "),
                literal(&definition)
            );
            let create = format!("{functions} CREATE {definition} {done}");
            let Some(Found { name: old, grants, .. }) = stored.and_then(|stored| stored.found) else {
                return vec![create];
            };
            // It follows its table to another schema. Replacing it keeps what depends on it, but needs the same columns.
            let moved = format!("ALTER VIEW {old} SET SCHEMA {};", identifier(&map.target.schema));
            let grants = grants.replace(&format!(" ON {old} TO "), &format!(" ON {name} TO "));
            vec![
                format!("{moved} {functions} CREATE OR REPLACE {definition} {done}"),
                format!("DROP VIEW {old}; {create} {grants}"),
            ]
        });
        Some(Self { view: format!("the view {} of {}", view.name, map.file), record, ways })
    }

    fn drop(subscription: &str, view: &StoredView) -> Self {
        let drop = view.found.as_ref().map(|found| format!("DROP VIEW {};", found.name)).unwrap_or_default();
        let key = key(subscription, &view.source, &view.name);
        let way = format!("{drop} DELETE FROM jrnsync.views WHERE (subscription, source_table, name) = ({key});");
        let view = format!("the view {}, which the map of {} no longer has,", view.name, view.source);
        Self { view, record: String::new(), ways: Ok(vec![way]) }
    }

    /// In a transaction of its own. False if it could not be made.
    pub async fn commit(&self, client: &Client) -> Result<bool, Failure> {
        self.make(client, &TRANSACTION).await
    }

    async fn make(&self, client: &Client, unit: &Unit) -> Result<bool, Failure> {
        let mut cause = self.ways.as_ref().err().cloned().unwrap_or_default();
        for way in self.ways.iter().flatten() {
            match unit.attempt(client, &(self.record.clone() + way)).await? {
                Ok(()) => return Ok(true),
                Err(refusal) => cause = refusal,
            }
        }
        tracing::warn!(
            "{} is missing or out of date: {cause}. Once that is put right, the next start mends it",
            self.view
        );
        unit.attempt(client, &self.record).await.map(|_| false)
    }
}

/// How statements are made to succeed or fail together.
struct Unit {
    begin: &'static str,
    commit: &'static str,
    roll_back: &'static str,
}

const TRANSACTION: Unit =
    Unit { begin: "BEGIN; SET LOCAL synchronous_commit = off", commit: "COMMIT", roll_back: "ROLLBACK" };
const SAVEPOINT: Unit = Unit {
    begin: "SAVEPOINT viewing",
    commit: "SET LOCAL lock_timeout TO DEFAULT; RELEASE viewing",
    roll_back: "ROLLBACK TO viewing; RELEASE viewing",
};

impl Unit {
    /// The inner error is the server's refusal. A view's readers, and the journal, wait for two seconds at most.
    async fn attempt(&self, client: &Client, statements: &str) -> Result<Result<(), String>, Failure> {
        let sql = format!("{}; SET LOCAL lock_timeout = '2s'; {statements} {}", self.begin, self.commit);
        let Err(error) = client.batch_execute(&sql).await else { return Ok(Ok(())) };
        match error.as_db_error().filter(|refusal| refusal.parsed_severity() == Some(Severity::Error)) {
            Some(refusal) => Ok(client.batch_execute(self.roll_back).await.map(|()| Err(describe(refusal)))?),
            None => Err(error.into()),
        }
    }
}
