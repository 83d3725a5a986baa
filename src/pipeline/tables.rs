//! Readies the tables for a run, or goes on with those of the run before.
//!
//! Asking the catalog about thousands of tables takes far longer than applying a small extract. While the maps and the
//! fence stay as they are, a run is only more batches of the last one, and checks just the tables that it writes.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::attempt::Job;
use super::input;
use super::locks::LockCount;
use super::session::Session;
use crate::error::{Error, ErrorKind};
use crate::name::ObjectName;
use crate::reader::{MappedAt, Plan, Reader};
use crate::replica::{Failure, Prepared};
use crate::schema::{Maps, TableMap};
use crate::transformer::{TableSetup, Transformer};

pub struct Tables {
    pub transformer: Transformer,
    pub locks: LockCount,
    /// The maps that they were prepared for, unless the next run must prepare them again.
    pub reusable_for: Option<Maps>,
}

impl Session {
    /// All that the first run needs of the replica and that writes no table, so that it can overlap the survey.
    pub(super) async fn look_ahead(&mut self, maps: &Maps) -> Result<(), Error> {
        self.check_owner(maps).await?;
        self.restart_point().await?;
        let maps = self.maps(maps)?;
        let looked_up = self.watchdog.watch(self.writer.look_ahead(&maps.iter().collect::<Vec<_>>())).await;
        // The run meets any other error again, once it has recorded its backlog.
        looked_up.map_err(|failure| self.error(failure)).or_else(|error| match error.kind() {
            ErrorKind::Unreachable => Err(error),
            _ => Ok(()),
        })
    }

    /// A run with no extracts is made for the sake of the tables, and checks them all.
    pub(super) async fn tables(
        &mut self,
        earlier: Option<Box<Tables>>,
        named: &HashSet<ObjectName>,
        plan: &Plan,
        reader: &Reader,
        job: &mut Job<'_>,
    ) -> Result<Tables, Failure> {
        job.altered = input::altered_tables(plan, reader);
        let has_same_maps =
            |earlier: &Tables| earlier.reusable_for.as_ref().is_some_and(|maps| maps.is_clone_of(&job.maps));
        if let Some(mut earlier) = earlier.filter(|earlier| has_same_maps(earlier) && !job.inputs.is_empty()) {
            let maps: Vec<_> = named.iter().filter_map(|table| job.maps.get(table)).collect();
            if self.watchdog.watch(self.writer.reuse_prepared(maps.iter().map(|map| map.source))).await? {
                for (area, bytes) in self.watchdog.watch(self.read_areas(maps.into_iter())).await? {
                    earlier.transformer.set_area_bytes(area, bytes);
                }
                return Ok(*earlier);
            }
        }
        self.prepare_all(named, plan, reader, job).await
    }

    async fn prepare_all(
        &mut self,
        named: &HashSet<ObjectName>,
        plan: &Plan,
        reader: &Reader,
        job: &Job<'_>,
    ) -> Result<Tables, Failure> {
        let lock_table = self.watchdog.watch(self.writer.lock_table()).await?;
        let at = plan.history().position().map(|position| MappedAt { position, open_cycles: reader.open_ids().into() });
        let prepared = self.prepare(&job.maps, at).await?;
        let locks = LockCount::new(&prepared, lock_table);
        let is_changing = |table: &&Prepared| table.stored.text != table.map.text;
        let written = prepared.iter().filter(|table| is_changing(table) || named.contains(&table.map.source));
        let mut area_bytes = self.watchdog.watch(self.read_areas(written.map(|table| &table.stored))).await?;
        let tables = &self.writer.subscription.tables;
        let changing: Vec<_> = prepared.iter().filter(is_changing).map(|table| table.map.source).collect();
        // When a changed map takes over depends on each run's extracts.
        let is_reusable = job.stops.is_empty() && changing.iter().all(|&table| !tables.state(table).applies_changes());
        let setups = prepared.into_iter().map(|prepared| {
            let table = prepared.map.source;
            TableSetup {
                map: prepared.map,
                stored: prepared.stored,
                ordered: prepared.ordered,
                state: tables.state(table),
                alter_ahead: job.altered.contains(&table),
                stop: job.stops.get(&table).cloned(),
                area_bytes: area_bytes.remove(&table).flatten(),
            }
        });
        let mut transformer = Transformer::new(setups, &self.settings.accept);
        self.adopt_in_turns(&mut transformer, changing.len(), lock_table).await?;
        let unmapped = self.writer.subscription.tables.states().filter(|(table, _)| job.maps.get(table).is_none());
        let transformer = transformer
            .with_unmapped(unmapped.map(|(table, state)| (table, state.clone())))
            .following(self.writer.subscription.library.as_ref().map(|own| own.selection.clone()).unwrap_or_default())
            .checking_before_images(self.settings.check_before_images && !self.writer.feeds_only())
            .feeding(&self.settings.subscription, self.writer.feed());
        Ok(Tables { transformer, locks, reusable_for: is_reusable.then(|| job.maps.clone()) })
    }

    /// The bytes of the data areas among the tables, by the maps that the replica follows.
    async fn read_areas(
        &self,
        maps: impl Iterator<Item = &Arc<TableMap>>,
    ) -> Result<HashMap<ObjectName, Option<Vec<u8>>>, Failure> {
        let mut areas = HashMap::new();
        for map in maps.filter(|map| map.source.is_data_area()) {
            if self.writer.subscription.tables.state(map.source).applies_changes() {
                areas.insert(map.source, self.writer.area_bytes(map).await?);
            }
        }
        Ok(areas)
    }
}
