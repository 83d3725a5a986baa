//! The tables that a subscription knows, as its connection holds them between commits.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::library::Listing;
use super::stored::{StoredTable, stored_map};
use crate::error::Result;
use crate::name::ObjectName;
use crate::replica::catalog::ReplicaTable;
use crate::schema::TableMap;
use crate::verdict::{Event, TableState};

#[derive(Default)]
pub struct Registry {
    tables: BTreeMap<ObjectName, StoredTable>,
    /// Those whose stored row is out of date.
    changed: BTreeSet<ObjectName>,
    /// Since the last commit, so that they can be applied again to a state that the writer has moved on.
    events: Vec<(ObjectName, Event)>,
}

impl Registry {
    pub(super) fn new(tables: BTreeMap<ObjectName, StoredTable>) -> Self {
        Self { tables, ..Self::default() }
    }

    pub fn states(&self) -> impl Iterator<Item = (ObjectName, &TableState)> {
        self.tables.iter().map(|(&name, table)| (name, &table.state))
    }

    pub fn iter(&self) -> impl Iterator<Item = (ObjectName, &StoredTable)> {
        self.tables.iter().map(|(&name, table)| (name, table))
    }

    pub fn get(&self, table: ObjectName) -> Option<&StoredTable> {
        self.tables.get(&table)
    }

    pub fn state(&self, table: ObjectName) -> TableState {
        self.tables.get(&table).map(|table| table.state.clone()).unwrap_or_default()
    }

    /// The map that the replica's table follows now; `map` itself if that is the one, or if there is none.
    pub fn stored_map(&self, map: &Arc<TableMap>) -> Result<Arc<TableMap>> {
        stored_map(&self.tables, map)
    }

    pub(in crate::replica) fn map_text(&self, table: ObjectName) -> Option<&str> {
        self.tables.get(&table)?.map.as_deref()
    }

    pub(in crate::replica) fn replica_table(&self, table: ObjectName) -> Option<&ReplicaTable> {
        self.tables.get(&table)?.replica_table.as_ref()
    }

    /// Tells a table's state what has happened. The next commit stores the result.
    pub fn record(&mut self, table: ObjectName, event: &Event) {
        let StoredTable { state, proven_at, .. } = self.tables.entry(table).or_default();
        let before = state.clone();
        state.apply(event);
        if state.is_proven_by(event) {
            *proven_at = Some(jiff::Timestamp::now());
        }
        if *state != before || state.is_proven_by(event) {
            self.changed.insert(table);
            self.events.push((table, event.clone()));
        }
    }

    pub(in crate::replica) fn set_map(&mut self, map: &TableMap) {
        let table = self.tables.entry(map.source).or_default();
        if table.map.as_ref() != Some(&map.text) {
            table.map = Some(map.text.clone());
            table.drop_reached_map();
            self.changed.insert(map.source);
        }
    }

    /// The fence must be held, since [`Self::refresh`] takes listings as the replica has them.
    pub fn set_listing(&mut self, name: ObjectName, change: impl FnOnce(&mut Listing)) {
        let table = self.tables.entry(name).or_default();
        let before = table.listing.clone();
        change(table.listing.get_or_insert_default());
        table.drop_reached_map();
        if table.listing != before {
            self.changed.insert(name);
        }
    }

    pub(in crate::replica) fn set_replica_table(&mut self, table: ObjectName, replica_table: ReplicaTable) {
        if self.replica_table(table) != Some(&replica_table) {
            self.tables.entry(table).or_default().replica_table = Some(replica_table);
            self.changed.insert(table);
        }
    }

    pub(super) fn remove(&mut self, table: ObjectName) {
        self.tables.remove(&table);
    }

    /// Takes the tables as the replica has them now, and makes this transaction's changes to them again.
    pub(super) fn refresh(&mut self, tables: BTreeMap<ObjectName, StoredTable>) {
        let own = std::mem::replace(self, Self { changed: self.changed.clone(), ..Self::new(tables) });
        for (name, table) in own.tables.into_iter().filter(|(name, _)| own.changed.contains(name)) {
            let stored = self.tables.entry(name).or_default();
            (stored.map, stored.replica_table) = (table.map, table.replica_table);
            stored.drop_reached_map();
        }
        own.events.iter().for_each(|(table, event)| self.record(*table, event));
    }

    pub(super) fn has_changes(&self) -> bool {
        !self.changed.is_empty()
    }

    pub(super) fn changes(&self) -> impl Iterator<Item = (&ObjectName, &StoredTable)> + Clone {
        self.changed.iter().filter_map(|name| self.tables.get_key_value(name))
    }

    pub(super) fn forget_changes(&mut self) {
        self.changed.clear();
        self.events.clear();
    }
}
