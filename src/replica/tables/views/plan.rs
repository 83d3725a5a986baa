//! Holds the views that the maps want against those that the replica has.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::change::Change;
use super::stored::{self, StoredView};
use crate::name::ObjectName;
use crate::replica::failure::Failure;
use crate::replica::subscription::Subscription;
use crate::schema::TableMap;

/// Plans all views of `maps`, and those among `stored` that the stored maps of `others` have. A view of a table that is
/// not free is left for later.
pub async fn plan(
    subscription: &Subscription,
    maps: &[&Arc<TableMap>],
    others: &[ObjectName],
    stored: Vec<StoredView>,
    is_free: &dyn Fn(ObjectName) -> bool,
) -> Result<Vec<Change>, Failure> {
    let oid = |map: &TableMap| subscription.tables.replica_table(map.source).and_then(|own| own.oid);
    let given: BTreeMap<_, _> = maps.iter().filter_map(|&map| Some((map.source, (&**map, oid(map)?)))).collect();
    let others = stored::maps(subscription, others.iter().copied().collect()).await?;
    let mut owners = given.clone();
    owners.extend(others.iter().map(|(map, oid)| (map.source, (map, *oid))));
    let joins = owners.values().flat_map(|(map, _)| &map.views).flat_map(|view| &view.joins);
    let unknown: BTreeSet<_> = joins.map(|join| join.table).filter(|table| !owners.contains_key(table)).collect();
    let joined = stored::maps(subscription, unknown).await?;
    let mut tables = owners.clone();
    tables.extend(joined.iter().map(|(map, oid)| (map.source, (map, *oid))));

    let mut stored: HashMap<_, _> = stored.into_iter().map(|view| ((view.source, view.name.clone()), view)).collect();
    let mut changes = Vec::new();
    for &(map, _) in owners.values() {
        for view in &map.views {
            let stored = stored.remove(&(map.source, view.name.clone()));
            let sources: Vec<_> = [map.source].into_iter().chain(view.joins.iter().map(|join| join.table)).collect();
            if (stored.is_some() || given.contains_key(&map.source)) && sources.iter().copied().all(is_free) {
                let found: Vec<_> = sources.iter().map_while(|source| tables.get(source).copied()).collect();
                changes.extend(Change::create(subscription.name(), view, &sources, &found, stored));
            }
        }
    }
    // A view that has moved to another map is dropped before it is created.
    let unwanted = stored.into_values().filter(|view| owners.contains_key(&view.source) && is_free(view.source));
    Ok(unwanted.map(|view| Change::drop(subscription.name(), &view)).chain(changes).collect())
}
