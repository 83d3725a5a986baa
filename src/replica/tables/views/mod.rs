//! Keeps the views of the maps. A view holds no data, so one that cannot be made is named and stops nothing.

mod change;
mod plan;
mod query;
mod stored;

use std::collections::HashMap;
use std::sync::Arc;

use change::{Change, Outcome, SAVEPOINT, TRANSACTION};
use plan::plan;
use stored::Found;

use super::alter_failure;
use crate::replica::failure::Failure;
use crate::replica::sql::{list, literal};
use crate::replica::subscription::Subscription;
use crate::schema::TableMap;

/// After so many views that are in use, the rest wait for the next check of all tables. A dump has them all open.
const MOST_WAITS: usize = 5;

/// What a writer has learnt of the views since it connected.
#[derive(Default)]
pub struct Views {
    are_absent: bool,
    /// Each is warned of once, and tried again only if a reader was in its way.
    failed: HashMap<Change, Outcome>,
}

pub struct Changes(Vec<Change>);

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Views {
    /// What these maps need. A table that is being loaded gets its views at the end of that.
    pub async fn changes(&mut self, subscription: &Subscription, maps: &[&Arc<TableMap>]) -> Result<Changes, Failure> {
        self.are_absent =
            maps.iter().all(|map| map.views.is_empty()) && (self.are_absent || !stored::has_any(subscription).await?);
        if self.are_absent {
            return Ok(Changes(Vec::new()));
        }
        let stored = stored::read(subscription, if let [only] = maps { Some(only) } else { None }).await?;
        let is_free = |table| !subscription.tables.state(table).is_being_copied();
        let mut changes = plan(subscription, maps, &[], stored, &is_free).await?;
        changes.retain(|change| !matches!(self.failed.get(change), Some(Outcome::Refused(_))));
        Ok(Changes(changes))
    }

    /// Each is a transaction of its own, so none may be open.
    pub async fn commit(&mut self, subscription: &Subscription, changes: Changes) -> Result<(), Failure> {
        let mut waits = 0;
        for change in changes.0 {
            let outcome = change.make(&subscription.client(), &TRANSACTION).await?;
            waits += usize::from(outcome == Outcome::InUse);
            if outcome != Outcome::Made && self.failed.get(&change) != Some(&outcome) {
                change.warn(&outcome);
                self.failed.insert(change, outcome);
            }
            if waits == MOST_WAITS {
                break;
            }
        }
        Ok(())
    }
}

/// Makes the views that read a table follow its `map`, in the open transaction. That then holds a reader's lock on the
/// tables that they join.
pub async fn follow_table(subscription: &Subscription, map: &Arc<TableMap>) -> Result<(), Failure> {
    let stored = stored::read(subscription, Some(map)).await?;
    let others: Vec<_> = stored.iter().map(|view| view.source).filter(|&source| source != map.source).collect();
    for change in plan(subscription, &[map], &others, stored, &|_| true).await? {
        change.warn(&change.make(&subscription.client(), &SAVEPOINT).await?);
    }
    Ok(())
}

/// Statements that lock the table's views, and change nothing. LOCK TABLE would take the tables that they join too.
pub(super) async fn locks(subscription: &Subscription, map: &TableMap) -> Result<String, Failure> {
    let found = stored::read(subscription, Some(map)).await?.into_iter().filter_map(|view| view.found);
    Ok(list(found.filter_map(|view| Some(format!("ALTER VIEW {} SET SCHEMA {};", view.name, view.schema?))), ""))
}

/// Drops the table's own views, in the open transaction. One that a user's view reads stays, with a warning.
pub(super) async fn drop_all(subscription: &Subscription, map: &TableMap) -> Result<(), Failure> {
    for view in stored::read(subscription, Some(map)).await?.iter().filter(|view| view.source == map.source) {
        let change = Change::drop(subscription.name(), view);
        change.warn(&change.make(&subscription.client(), &SAVEPOINT).await?);
    }
    Ok(())
}

/// PostgreSQL neither drops nor retypes a column that a view reads. The view's grants wait until it is made again.
pub(super) async fn drop_dependent(
    subscription: &Subscription,
    map: &TableMap,
    columns: &[&str],
) -> Result<(), Failure> {
    let mut views = if columns.is_empty() { Vec::new() } else { stored::read(subscription, Some(map)).await? };
    let reads_any = |found: &Found| found.columns.iter().any(|column| columns.contains(&column.as_str()));
    views.retain(|view| view.found.as_ref().is_some_and(reads_any));
    let drops = views.iter().filter_map(|view| {
        let (name, row) = (&view.found.as_ref()?.name, stored::row(subscription.name(), view.source, &view.name));
        let grants = literal(&serde_json::json!(view.grants).to_string());
        Some(format!("DROP VIEW {name}; UPDATE jrnsync.views SET grants = {grants} WHERE {row};"))
    });
    match list(drops, "") {
        none if none.is_empty() => Ok(()),
        sql => subscription.client().batch_execute(&sql).await.map_err(|error| alter_failure(map, error)),
    }
}
