//! Brings the replica's tables and the maps together: at the start of a run, and when a map takes over in mid-run.

mod ddl;
mod owner;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use owner::{check_applies, check_owner, other_owner};

use super::catalog::{self, ReplicaTable, Storage, TableDefinition};
use super::failure::Failure;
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
}

/// Creates the tables that are missing, and doubts those that were replaced. The catalog is asked for every run, since a
/// DBA may have done anything in between. Any writing joins the open transaction, or opens one.
pub async fn prepare(
    subscription: &mut Subscription,
    maps: &[&Arc<TableMap>],
) -> Result<Vec<(Prepared, TableDefinition)>, Failure> {
    let mut found = look_up(subscription, maps).await?;
    let is_as_left = |(stored, definition): &&(Arc<TableMap>, Option<TableDefinition>)| {
        let left = subscription.tables.replica_table(stored.source);
        definition.as_ref().is_some_and(|definition| left == Some(&identity(stored, definition)))
    };
    let changed: Vec<_> =
        maps.iter().zip(&found).filter(|(_, found)| !is_as_left(found)).map(|(&map, _)| map).collect();
    if !changed.is_empty() {
        follow_changes(subscription, &changed).await?;
        let missing = look_up(subscription, &changed).await?.into_iter().filter(|(_, definition)| definition.is_none());
        create(subscription, &missing.map(|(stored, _)| stored).collect::<Vec<_>>()).await?;
        found = look_up(subscription, maps).await?;
    }
    let mut prepared = Vec::new();
    for (&map, (stored, definition)) in maps.iter().zip(found) {
        let definition = definition.ok_or_else(|| Failure::vanished(&stored.target))?;
        subscription.tables.set_map(&stored);
        subscription.tables.set_replica_table(map.source, identity(&stored, &definition));
        let ordered = definition.is_ordered(&stored) || map.target != stored.target;
        prepared.push((Prepared { map: map.clone(), stored, ordered }, definition));
    }
    Ok(prepared)
}

/// Makes the table follow `map`. Only an empty table of jrnsync's own making loses or changes columns.
pub async fn adopt(subscription: &mut Subscription, map: &Arc<TableMap>) -> Result<Binding, Failure> {
    subscription.begin().await?;
    let (client, old) = (subscription.client(), subscription.tables.stored_map(map)?);
    match catalog::definition(&client, &map.target).await? {
        None => create(subscription, std::slice::from_ref(map)).await?,
        Some(found)
            if subscription.tables.replica_table(map.source).and_then(|own| own.oid) != Some(found.storage.oid) =>
        {
            subscription.tables.record(map.source, &Event::Doubt(Doubt::TableReplaced))
        }
        Some(_) if old.same_layout(map) => {}
        Some(found) => {
            let has_rows = format!("SELECT FROM {} LIMIT 1", table_name(&map.target));
            let is_created = subscription.tables.state(map.source).is_created();
            let changes = match is_created && client.execute_typed(&has_rows, &[]).await? == 0 {
                true => ddl::reshape(&old, map, &found),
                false => ddl::add_columns(map, &found) + &ddl::fill_added_columns(&old, map, &found),
            };
            // PostgreSQL alters no table whose rows wait for a deferred check.
            if !changes.is_empty() {
                let sql = format!("SET CONSTRAINTS ALL IMMEDIATE; {changes} SET CONSTRAINTS ALL DEFERRED");
                client.batch_execute(&sql).await.map_err(|error| Failure::from(error).writing(map.source))?;
            }
        }
    }
    let binding = bind(subscription, map).await?;
    subscription.tables.set_map(map);
    subscription.tables.set_replica_table(map.source, identity(map, &binding.definition));
    Ok(binding)
}

pub async fn bind(subscription: &Subscription, map: &Arc<TableMap>) -> Result<Binding, Failure> {
    let definition = catalog::definition(&subscription.client(), &map.target).await?;
    Binding::new(map.clone(), definition.ok_or_else(|| Failure::vanished(&map.target))?).map_err(Failure::Replica)
}

/// For each map, the one that the replica follows now, and the table that has the name of its target.
async fn look_up(
    subscription: &Subscription,
    maps: &[&Arc<TableMap>],
) -> Result<Vec<(Arc<TableMap>, Option<TableDefinition>)>, Failure> {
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

async fn create(subscription: &mut Subscription, maps: &[Arc<TableMap>]) -> Result<(), Failure> {
    if maps.is_empty() {
        return Ok(());
    }
    subscription.begin().await?;
    let schemas: BTreeSet<_> = maps.iter().map(|map| map.target.schema.as_str()).collect();
    // Two subscriptions may set out to create one schema at once.
    let lock = format!("SELECT pg_advisory_xact_lock({});", lock_key("create", ""));
    let statements = schemas.into_iter().map(ddl::create_schema).chain(maps.iter().map(|map| ddl::create_table(map)));
    subscription.client().batch_execute(&(lock + &list(statements, ""))).await?;
    maps.iter().for_each(|map| subscription.tables.record(map.source, &Event::Doubt(Doubt::TableCreated)));
    Ok(())
}

fn identity(map: &TableMap, definition: &TableDefinition) -> ReplicaTable {
    let columns = map.fields.iter().filter_map(|field| Some(definition.column(&field.name)?.number)).collect();
    let storage = Storage { columns, ..definition.storage };
    ReplicaTable { name: map.target.clone(), oid: Some(storage.oid), storage: Some(storage) }
}
