//! Brings the replica's tables and the maps together: at the start of a run, and when a map takes over in mid-run.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Applier;
use crate::error::Error;
use crate::replica::catalog::{self, TableDefinition};
use crate::replica::failure::Failure;
use crate::replica::sharing::shared_tables;
use crate::replica::sql::{list, table_name};
use crate::replica::store::stored_map;
use crate::replica::tables::{self, Binding};
use crate::schema::TableMap;
use crate::transformer::StateChange;

/// A table that is ready for a run.
pub struct Prepared {
    pub map: Arc<TableMap>,
    /// The map that the replica's table follows now.
    pub stored: Arc<TableMap>,
    pub ordered: bool,
}

impl Applier {
    /// The map that the replica remembers for a table; `map` itself if that is the one, or if there is none.
    pub fn stored_map(&self, map: &Arc<TableMap>) -> Result<Arc<TableMap>, Error> {
        stored_map(&self.tables, map)
    }

    /// Creates the tables that are missing, and checks the others against their maps. The catalog is asked for every
    /// run, since a DBA may have added a trigger or a constraint. Any writing joins the open transaction, or opens one.
    pub async fn prepare(&mut self, maps: impl Iterator<Item = &Arc<TableMap>>) -> Result<Vec<Prepared>, Failure> {
        let maps: Vec<_> = maps.map(|map| Ok((map.clone(), self.stored_map(map)?))).collect::<Result<_, Error>>()?;
        let is_new = |map: &&TableMap| self.tables.get(&map.source).and_then(|t| t.map.as_ref()) != Some(&map.text);
        for shared in
            shared_tables(&self.client, &self.subscription, maps.iter().map(|(map, _)| &**map).filter(is_new)).await?
        {
            tracing::warn!("{}: {shared}", shared.map.source);
        }
        let targets: Vec<_> = maps.iter().map(|(_, stored)| &stored.target).collect();
        let mut definitions = catalog::definitions(&self.client, &targets).await?;
        let missing: Vec<_> = maps
            .iter()
            .zip(&definitions)
            .filter(|(_, definition)| definition.is_none())
            .map(|(maps, _)| &maps.1)
            .collect();
        if !missing.is_empty() {
            self.create(&missing).await?;
            definitions = catalog::definitions(&self.client, &targets).await?;
        }
        let mut prepared = Vec::new();
        for ((map, stored), definition) in maps.into_iter().zip(definitions) {
            let definition = definition.ok_or(Failure::Fenced)?;
            let ordered = definition.is_ordered(&stored) || map.target != stored.target;
            let is_bound = |binding: &Binding| binding.definition == definition && binding.map.text == stored.text;
            if !self.bindings.get(&map.source).is_some_and(is_bound) {
                self.bindings.remove(&map.source);
                // While a change of layout is under way, the table may already fit the new map and not the old.
                if stored.same_layout(&map) && self.state(map.source).stale.is_none() {
                    let binding = Binding::new(stored.clone(), definition)?;
                    binding.warn();
                    self.bindings.insert(map.source, binding);
                }
            }
            self.remember(&stored);
            prepared.push(Prepared { map, stored, ordered });
        }
        Ok(prepared)
    }

    /// Whether [`Self::prepare`] or a change of state has left something to commit.
    pub fn has_uncommitted(&self) -> bool {
        self.in_transaction || !self.changed.is_empty()
    }

    /// Makes the table follow `map`. Only an empty table of jrnsync's own making loses or changes columns.
    pub async fn adopt(&mut self, map: &Arc<TableMap>) -> Result<(), Failure> {
        self.begin().await?;
        let old = self.stored_map(map)?;
        match self.definition(map).await? {
            None => self.create(&[map]).await?,
            Some(_) if old.target != map.target => self.change_state(map.source, |state| state.created = false),
            Some(_) if old.same_layout(map) => {}
            Some(definition) => {
                let has_rows = format!("SELECT FROM {} LIMIT 1", table_name(&map.target));
                let reshape = self.state(map.source).created && self.client.execute_typed(&has_rows, &[]).await? == 0;
                let changes = match reshape {
                    true => tables::reshape(&old, map, &definition),
                    false => {
                        tables::add_columns(map, &definition) + &tables::fill_added_columns(&old, map, &definition)
                    }
                };
                // PostgreSQL alters no table whose rows wait for a deferred check.
                if !changes.is_empty() {
                    let sql = format!("SET CONSTRAINTS ALL IMMEDIATE; {changes} SET CONSTRAINTS ALL DEFERRED");
                    self.client.batch_execute(&sql).await.map_err(|error| Failure::from(error).writing(map.source))?;
                }
            }
        }
        self.remember(map);
        self.bindings.remove(&map.source);
        self.bind(map).await
    }

    /// Makes sure that the table has a binding.
    pub(in crate::replica) async fn bind(&mut self, map: &Arc<TableMap>) -> Result<(), Failure> {
        if !self.bindings.contains_key(&map.source) {
            let definition = self.definition(map).await?.ok_or(Failure::Fenced)?;
            self.bindings.insert(map.source, Binding::new(map.clone(), definition)?);
        }
        Ok(())
    }

    pub(in crate::replica) async fn definition(&self, map: &TableMap) -> Result<Option<TableDefinition>, Failure> {
        Ok(catalog::definitions(&self.client, &[&map.target]).await?.pop().flatten())
    }

    async fn create(&mut self, maps: &[&Arc<TableMap>]) -> Result<(), Failure> {
        self.begin().await?;
        let schemas: BTreeSet<_> = maps.iter().map(|map| map.target.schema.as_str()).collect();
        // Two subscriptions may set out to create one schema at once.
        let lock = format!("SELECT pg_advisory_xact_lock({});", crate::replica::sql::lock_key("create", ""));
        let statements =
            schemas.into_iter().map(tables::create_schema).chain(maps.iter().map(|map| tables::create_table(map)));
        self.client.batch_execute(&(lock + &list(statements, ""))).await?;
        for map in maps {
            self.change_state(map.source, |state| {
                state.change(&StateChange::Doubt("its table in the replica was created anew".to_owned()));
                state.created = true;
            });
        }
        Ok(())
    }

    pub(super) fn remember(&mut self, map: &TableMap) {
        let table = self.tables.entry(map.source).or_default();
        if table.map.as_ref() != Some(&map.text) {
            table.map = Some(map.text.clone());
            self.changed.insert(map.source);
        }
    }
}
