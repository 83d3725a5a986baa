//! Brings the replica's tables and the maps together: at the start of a run, and when a map takes over in mid-run.

mod aside;
mod blockers;
mod dates;
mod ddl;
mod indexes;
mod owner;
pub mod views;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use aside::{copy_aside, set_aside};
pub use blockers::await_readers;
pub use indexes::{MissingIndex, missing_indexes};
pub use owner::{check_applies, check_owner, other_owner};
use tokio_postgres::error::SqlState;

use super::catalog::{self, LockTable, ReplicaTable, Storage, TableDefinition};
use super::failure::{Blocked, Failure, describe};
use super::rows::Binding;
use super::sql::{list, lock_key, table_name};
use super::subscription::Subscription;
use crate::error::Error;
use crate::schema::TableMap;
use crate::verdict::{Doubt, Event};

/// A table that is ready for a run.
pub struct Prepared {
    pub map: Arc<TableMap>,
    /// The map that the replica's table follows now.
    pub stored: Arc<TableMap>,
    pub ordered: bool,
    /// About how many of the server's locks a transaction takes that writes it.
    pub locks: usize,
}

/// Creates the tables that are missing, and doubts those that were replaced. Any writing joins the open transaction, or
/// opens one. Many tables are created in several, of which the last stays open.
pub async fn prepare(
    subscription: &mut Subscription,
    maps: &[&Arc<TableMap>],
    looked_up: Option<Found>,
) -> Result<Vec<(Prepared, TableDefinition)>, Failure> {
    let mut found = match looked_up {
        Some(found) => found,
        None => look_up(subscription, maps).await?,
    };
    let is_as_left = |(stored, definition): &&(Arc<TableMap>, Option<TableDefinition>)| {
        let left = subscription.tables.replica_table(stored.source);
        definition.as_ref().is_some_and(|definition| left == Some(&identity(stored, definition)))
    };
    let changed: Vec<_> =
        maps.iter().zip(&found).filter(|(_, found)| !is_as_left(found)).map(|(&map, _)| map).collect();
    if !changed.is_empty() {
        follow_changes(subscription, &changed).await?;
        let missing = look_up(subscription, &changed).await?.into_iter().filter(|(_, definition)| definition.is_none());
        create_in_turns(subscription, &missing.map(|(stored, _)| stored).collect::<Vec<_>>()).await?;
        found = look_up(subscription, maps).await?;
    }
    let mut prepared = Vec::new();
    for (&map, (stored, definition)) in maps.iter().zip(found) {
        let mut definition = definition.ok_or_else(|| Failure::vanished(&stored.target))?;
        remember(subscription, &stored, &definition);
        // A table that jrnsync did not make for this map may have other dates, or none.
        if stored.text == map.text
            && dates::differ(map, &definition)
            && !subscription.tables.state(map.source).is_being_copied()
        {
            definition = adopt(subscription, map, None).await?.definition;
            subscription.commit().await?;
        }
        let ordered = definition.is_ordered(&stored) || map.target != stored.target;
        prepared.push((Prepared { map: map.clone(), stored, ordered, locks: definition.locks }, definition));
    }
    Ok(prepared)
}

/// Makes the table follow `map`. Only an empty table of jrnsync's own making loses or changes columns. `blocked` is
/// how the last try failed. With a new layout, [`views::follow_table`] must come before the commit.
pub async fn adopt(
    subscription: &mut Subscription,
    map: &Arc<TableMap>,
    blocked: Option<&Blocked>,
) -> Result<Binding, Failure> {
    subscription.begin().await?;
    let (client, old) = (subscription.client(), subscription.tables.stored_map(map)?);
    match catalog::definition(&client, &map.target).await? {
        None => create(subscription, std::slice::from_ref(map)).await?,
        Some(found)
            if subscription.tables.replica_table(map.source).and_then(|own| own.oid) != Some(found.storage.oid) =>
        {
            subscription.tables.record(map.source, &Event::Doubt(Doubt::TableReplaced))
        }
        Some(found) => alter(subscription, &old, map, found, blocked).await?,
    }
    let mut binding = bind(subscription, map).await?;
    for index in MissingIndex::all(&old, map, &binding.definition, subscription.tables.state(map.source).is_created()) {
        index.create_in_transaction(&client).await?;
        binding = bind(subscription, map).await?;
    }
    remember(subscription, map, &binding.definition);
    Ok(binding)
}

/// Gives the table the columns of `map`.
async fn alter(
    subscription: &Subscription,
    old: &TableMap,
    map: &TableMap,
    mut found: TableDefinition,
    blocked: Option<&Blocked>,
) -> Result<(), Failure> {
    let (client, table) = (subscription.client(), table_name(&map.target));
    let reshapes = !old.same_layout(map)
        && subscription.tables.state(map.source).is_created()
        && client.execute_typed(&format!("SELECT FROM {table} LIMIT 1"), &[]).await? == 0;
    let outdated = if reshapes { ddl::outdated_columns(old, map, &found) } else { Vec::new() };
    let outdated: Vec<_> = outdated.into_iter().map(|(name, _)| name).collect();
    let (mut alters, mut updates) = (dates::drop_outdated(map, &mut found, &outdated), String::new());
    if reshapes {
        alters += &ddl::reshape(old, map, &found);
        // A date may take the name of a column that goes.
        found.columns.retain(|column| !outdated.contains(&column.name.as_str()));
    } else if !old.same_layout(map) {
        alters += &ddl::add_columns(old, map, &found);
        updates = ddl::fill_added_columns(old, map, &found);
    }
    alters += &dates::add(map, &found);
    if !alters.is_empty() {
        blockers::lock(&client, map, &views::locks(subscription, map).await?, blocked).await?;
        views::drop_dependent(subscription, map, &outdated).await?;
    }
    // PostgreSQL alters no table whose rows wait for a deferred check.
    if !(alters.is_empty() && updates.is_empty()) {
        let sql = format!("SET CONSTRAINTS ALL IMMEDIATE; {alters} {updates} SET CONSTRAINTS ALL DEFERRED");
        client.batch_execute(&sql).await.map_err(|error| alter_failure(map, error))?;
    }
    Ok(())
}

pub async fn bind(subscription: &Subscription, map: &Arc<TableMap>) -> Result<Binding, Failure> {
    let definition = catalog::definition(&subscription.client(), &map.target).await?;
    Binding::new(map.clone(), definition.ok_or_else(|| Failure::vanished(&map.target))?).map_err(Failure::Replica)
}

/// For each map, the one that the replica follows now, and the table that has the name of its target.
pub type Found = Vec<(Arc<TableMap>, Option<TableDefinition>)>;

pub async fn look_up(subscription: &Subscription, maps: &[&Arc<TableMap>]) -> Result<Found, Failure> {
    let stored = maps.iter().map(|map| subscription.tables.stored_map(map)).collect::<Result<Vec<_>, _>>()?;
    let targets: Vec<_> = stored.iter().map(|stored| &stored.target).collect();
    let definitions = catalog::definitions(&subscription.client(), &targets).await?;
    Ok(stored.into_iter().zip(definitions).collect())
}

/// Follows each table that has moved to its map's new target, and doubts each that is no longer the same.
async fn follow_changes(subscription: &mut Subscription, maps: &[&Arc<TableMap>]) -> Result<(), Failure> {
    let known = maps.iter().filter_map(|&map| Some((map, subscription.tables.replica_table(map.source)?.clone())));
    let known: Vec<_> = known.collect();
    let found = catalog::examine(&subscription.client(), &known.iter().map(|(_, own)| own).collect::<Vec<_>>()).await?;
    for ((map, own), found) in known.into_iter().zip(found) {
        let name = if found.name.as_ref() == Some(&map.target) { map.target.clone() } else { own.name.clone() };
        match (found.doubt(&name, &subscription.tables.state(map.source)), found.name) {
            // A table that is gone gets its doubt when it is created again.
            (Some(Doubt::TableDropped), _) => {}
            (Some(doubt), _) => subscription.tables.record(map.source, &Event::Doubt(doubt)),
            (None, Some(now)) if now != name => {
                let file = &map.file;
                let cause = format!("{name} has moved to {now}. Make that the `target` of {file}, or move it back");
                return Err(Failure::Replica(Error::usage(cause)));
            }
            (None, _) => {}
        }
        subscription.tables.set_replica_table(map.source, ReplicaTable { name, ..own });
    }
    Ok(())
}

/// A transaction holds a lock on all that it creates.
async fn create_in_turns(subscription: &mut Subscription, maps: &[Arc<TableMap>]) -> Result<(), Failure> {
    let Some(indexes) = maps.iter().map(|map| map.indexes.len()).max() else { return Ok(()) };
    let (at_once, mut rest) = (LockTable::read(&subscription.client()).await?.tables_to_define(indexes), maps);
    while let Some((turn, later @ [_, ..])) = rest.split_at_checked(at_once) {
        create(subscription, turn).await?;
        let targets: Vec<_> = turn.iter().map(|map| &map.target).collect();
        for (map, definition) in turn.iter().zip(catalog::definitions(&subscription.client(), &targets).await?) {
            remember(subscription, map, &definition.ok_or_else(|| Failure::vanished(&map.target))?);
        }
        subscription.commit().await?;
        rest = later;
        tracing::info!("created {} of {} tables", maps.len() - rest.len(), maps.len());
    }
    create(subscription, rest).await
}

async fn create(subscription: &mut Subscription, maps: &[Arc<TableMap>]) -> Result<(), Failure> {
    subscription.begin().await?;
    let schemas: BTreeSet<_> = maps.iter().map(|map| map.target.schema.as_str()).collect();
    // Two subscriptions may set out to create one schema at once.
    let lock = format!("SELECT pg_advisory_xact_lock({});", lock_key("create", ""));
    let statements = schemas.into_iter().map(ddl::create_schema).chain(maps.iter().map(|map| ddl::create_table(map)));
    subscription.client().batch_execute(&(lock + &list(statements, ""))).await?;
    maps.iter().for_each(|map| subscription.tables.record(map.source, &Event::Doubt(Doubt::TableCreated)));
    Ok(())
}

/// PostgreSQL's hint for a column that something depends on is CASCADE, which would drop the user's view.
fn alter_failure(map: &TableMap, error: tokio_postgres::Error) -> Failure {
    let in_use = [SqlState::FEATURE_NOT_SUPPORTED, SqlState::DEPENDENT_OBJECTS_STILL_EXIST];
    match error.as_db_error().filter(|refusal| in_use.contains(refusal.code())) {
        Some(refusal) => {
            let cause = format!(
                "{} cannot be altered to follow {}: {}. Drop what depends on the column, run again, and then create it anew",
                map.target,
                map.file,
                describe(refusal)
            );
            Failure::Blocked(Blocked { table: map.source, cause, transactions: Vec::new(), by_dependency: true }.into())
        }
        None => Failure::from(error).writing(map.source),
    }
}

fn remember(subscription: &mut Subscription, map: &TableMap, definition: &TableDefinition) {
    subscription.tables.set_map(map);
    subscription.tables.set_replica_table(map.source, identity(map, definition));
}

fn identity(map: &TableMap, definition: &TableDefinition) -> ReplicaTable {
    let columns = map.fields.iter().filter_map(|field| Some(definition.column(&field.name)?.number)).collect();
    let storage = Storage { columns, ..definition.storage };
    ReplicaTable { name: map.target.clone(), oid: Some(storage.oid), storage: Some(storage) }
}
