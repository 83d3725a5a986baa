//! Applies batches: their rows, the events that come of them, the feed and the position, in one transaction.

mod events;
mod measuring;
mod planning;
mod recheck;

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use measuring::Measured;
use recheck::Checked;

use super::catalog::LockTable;
use super::failure::{Blocked, Failure};
use super::feed::Outbox;
use super::rows::{Binding, Cascades, Write, check_before_images, read_area, write};
use super::sql::table_name;
use super::subscription::{Finishing, Records, Stored, Subscription};
use super::tables::views::{self, Views};
use super::tables::{self, MissingIndex, Prepared};
use crate::name::ObjectName;
use crate::reader::AppliedRange;
use crate::schema::TableMap;
use crate::transformer::{Action, Batch, Counters, Fault, FeedSettings, Repair, Step};
use crate::verdict::{Doubt, Event};

pub struct Writer {
    pub subscription: Subscription,
    /// As the replica has them.
    ranges: Vec<AppliedRange>,
    bindings: HashMap<ObjectName, Binding>,
    /// The tables that needed repairs when they were last written.
    drifted: HashSet<ObjectName>,
    /// Present while the change feed is on.
    outbox: Option<Outbox>,
    receivers: Finishing,
    cascades: Cascades,
    /// Of the open transaction.
    counters: Counters,
    lock_table: Option<LockTable>,
    /// Each is tried once a connection.
    tried_indexes: HashSet<MissingIndex>,
    views: Views,
    /// Why each table could not be altered when that was last tried.
    blocked: HashMap<ObjectName, Blocked>,
    measured: Measured,
    checked: Checked,
    /// For the next [`Self::prepare`].
    looked_up: Option<tables::Found>,
}

impl Writer {
    pub fn new(subscription: Subscription) -> Self {
        let (ranges, bindings, drifted, outbox, receivers, cascades, counters) = Default::default();
        let (lock_table, tried_indexes, views, blocked, measured, checked) = Default::default();
        Self {
            subscription,
            ranges,
            bindings,
            drifted,
            outbox,
            receivers,
            cascades,
            counters,
            lock_table,
            tried_indexes,
            views,
            blocked,
            measured,
            checked,
            looked_up: None,
        }
    }

    /// Drops what is uncommitted, and starts again from what the replica has.
    pub async fn resume(&mut self) -> Result<Stored, Failure> {
        (self.bindings, self.receivers, self.counters, self.looked_up) = Default::default();
        let stored = self.subscription.resume().await?;
        (self.ranges, self.outbox) = (stored.history().ranges, stored.feed.clone().map(Outbox::new));
        Ok(stored)
    }

    /// Drops what is uncommitted, and stays behind the fence.
    pub async fn undo(&mut self) -> Result<(), Failure> {
        (self.bindings, self.counters) = Default::default();
        self.subscription.undo().await
    }

    /// As of the last [`Self::resume`]. A change of them moves the fence.
    pub fn feed(&self) -> Option<&FeedSettings> {
        self.outbox.as_ref().map(|outbox| &outbox.settings)
    }

    pub fn feeds_only(&self) -> bool {
        self.feed().is_some_and(|feed| feed.instead_of_tables)
    }

    /// Its size changes only with a restart, which ends the connection.
    pub async fn lock_table(&mut self) -> Result<LockTable, Failure> {
        match self.lock_table {
            Some(known) => Ok(known),
            None => Ok(*self.lock_table.insert(LockTable::read(&self.subscription.client()).await?)),
        }
    }

    /// Whether a transaction that kept the table from being altered is still open.
    pub async fn is_blocked(&self, table: ObjectName) -> Result<bool, Failure> {
        let Some(blocked) = self.blocked.get(&table) else { return Ok(false) };
        blocked.lasts(&self.subscription.client()).await
    }

    /// Drops what is uncommitted, which frees the fence and all tables, and waits until the ALTER is worth another try.
    pub async fn wait_out(&mut self, blocked: &Blocked) -> Result<(), Failure> {
        self.subscription.roll_back().await?;
        blocked.wait(&self.subscription.client()).await
    }

    /// Does the reading of [`Self::prepare`] early, which must then be given the same maps.
    pub async fn look_ahead(&mut self, maps: &[&Arc<TableMap>]) -> Result<(), Failure> {
        if !self.feeds_only() {
            self.looked_up = Some(tables::look_up(&self.subscription, maps).await?);
        }
        Ok(())
    }

    /// Readies the maps' tables for a run. If that leaves anything uncommitted, the caller commits it.
    pub async fn prepare(&mut self, maps: &[&Arc<TableMap>]) -> Result<Vec<Prepared>, Failure> {
        self.checked = Checked::All;
        let (ready, mut indexes) = self.bind(maps).await?;
        self.measure(maps).await?;
        indexes.retain(|index| self.tried_indexes.insert(index.clone()));
        let followed =
            ready.iter().map(|table| if table.stored.same_layout(&table.map) { &table.map } else { &table.stored });
        let followed: Vec<_> = followed.filter(|_| !self.feeds_only()).collect();
        let views = self.views.changes(&self.subscription, &followed).await?;
        if indexes.is_empty() && views.is_empty() {
            return Ok(ready);
        }
        // Each is a transaction of its own, and not behind the fence, where a promotion would wait for it.
        if self.subscription.has_uncommitted() {
            self.commit().await?;
        }
        for index in &indexes {
            index.create(&self.subscription.client()).await?;
        }
        self.views.commit(&self.subscription, views).await?;
        Ok(if indexes.is_empty() { ready } else { self.bind(maps).await?.0 })
    }

    /// Begins a run without [`Self::prepare`]. False if that is needed after all, for one of the tables that it names.
    pub async fn reuse_prepared(&mut self, tables: impl Iterator<Item = ObjectName>) -> Result<bool, Failure> {
        self.checked = Checked::Only(HashSet::new());
        Ok(self.feeds_only() || self.checked.confirm(&self.subscription, &self.bindings, tables).await?)
    }

    async fn measure(&mut self, maps: &[&Arc<TableMap>]) -> Result<(), Failure> {
        // A `load` measures its own table, and may have it locked.
        let is_due = |table: &ObjectName| {
            self.bindings.get(table).is_some_and(|binding| self.measured.lacks(binding))
                && !self.subscription.tables.state(*table).is_being_copied()
        };
        let due: Vec<_> = maps.iter().map(|map| map.source).filter(is_due).collect();
        if due.is_empty() {
            return Ok(());
        }
        if self.subscription.has_uncommitted() {
            self.commit().await?;
        }
        let bindings: Vec<_> = due.iter().filter_map(|table| self.bindings.get(table)).collect();
        self.measured.add(&self.subscription, &bindings).await
    }

    async fn bind(&mut self, maps: &[&Arc<TableMap>]) -> Result<(Vec<Prepared>, Vec<MissingIndex>), Failure> {
        let (mut ready, mut indexes) = (Vec::new(), Vec::new());
        if self.feeds_only() {
            for &map in maps {
                let stored = self.subscription.tables.stored_map(map)?;
                self.subscription.tables.set_map(&stored);
                ready.push(Prepared { map: map.clone(), stored, ordered: false, locks: 0 });
            }
            return Ok((ready, indexes));
        }
        for (prepared, definition) in tables::prepare(&mut self.subscription, maps, self.looked_up.take()).await? {
            let (table, stored) = (prepared.map.source, &prepared.stored);
            let state = self.subscription.tables.state(table);
            // Any other gets its indexes when its new layout takes over, or from the `load` that is at work on it.
            if stored.same_layout(&prepared.map) && !state.is_being_copied() {
                indexes.extend(MissingIndex::all(stored, &prepared.map, &definition, state.is_created()));
            }
            if !self
                .bindings
                .get(&table)
                .is_some_and(|bound| bound.definition == definition && bound.map.text == stored.text)
            {
                self.bindings.remove(&table);
                // While a change of layout is under way, the table may already fit the new map and not the old.
                if stored.same_layout(&prepared.map) && state.applies_changes() {
                    let binding = Binding::new(stored.clone(), definition).map_err(Failure::Replica)?;
                    binding.warn();
                    self.bindings.insert(table, binding);
                }
            }
            ready.push(prepared);
        }
        Ok((ready, indexes))
    }

    /// The bytes that a data area has in the table of its `stored` map.
    pub async fn area_bytes(&self, stored: &TableMap) -> Result<Option<Vec<u8>>, Failure> {
        if !stored.source.is_data_area() || self.feeds_only() {
            return Ok(None);
        }
        read_area(&self.subscription.client(), &table_name(&stored.target)).await
    }

    /// Writes a batch. One with a checkpoint commits, and then the counters of the whole transaction are returned.
    /// `more` is asked just before the commit whether another batch is ready.
    pub async fn apply(&mut self, mut batch: Batch, more: impl FnOnce() -> bool) -> Result<Option<Counters>, Failure> {
        self.subscription.begin().await?;
        for steps in std::mem::take(&mut batch.steps).split_inclusive(|step| matches!(step.action, Action::Adopt)) {
            match self.feeds_only() {
                true => self.pass_over(steps),
                false => self.take_steps(steps, &mut batch.faults).await?,
            }
        }
        if batch.checkpoint.is_some() {
            self.check_cascades().await?;
        }
        batch.unmapped_events.iter().for_each(|(table, event)| self.subscription.tables.record(*table, event));
        // After the rows, so that the repairs are known.
        if let Some(outbox) = &mut self.outbox {
            let (client, name) = (self.subscription.client(), self.subscription.name());
            outbox.stage(&client, name, std::mem::take(&mut batch.feed)).await?;
            if batch.checkpoint.is_some() {
                outbox.close(&client, name).await?;
            }
        }
        batch.faults.iter().for_each(|fault| *batch.counters.faults.entry(fault.kind).or_default() += 1);
        self.counters.add(&batch.counters);
        self.finish(&batch, more).await.map_err(|failure| self.attribute(failure))
    }

    /// Rejects the open transaction if a foreign key has deleted or changed a row that the source kept.
    pub async fn check_cascades(&mut self) -> Result<(), Failure> {
        self.cascades.check(&self.subscription.client()).await
    }

    /// Commits batches that did not move the position.
    pub async fn commit(&mut self) -> Result<(), Failure> {
        self.check_cascades().await?;
        self.subscription.commit().await?;
        self.log_commit();
        Ok(())
    }

    async fn finish(&mut self, batch: &Batch, more: impl FnOnce() -> bool) -> Result<Option<Counters>, Failure> {
        let (client, name) = (self.subscription.client(), self.subscription.name().to_owned());
        let mut records = Records::new(&client, &name);
        records.faults(&batch.faults).await?;
        records.held(&batch.held).await?;
        records.high_water(&batch.high_water, |_| None).await?;
        records.cycles(&batch.cycles).await?;
        records.unmapped(&batch.counters).await?;
        let Some(checkpoint) = &batch.checkpoint else { return records.finish().await.map(|()| None) };
        records.checkpoint(checkpoint, &self.ranges).await?;
        records.receivers(&self.receivers, &checkpoint.passed).await?;
        self.subscription.commit_after(records, more()).await?;
        self.ranges.clone_from(&checkpoint.history.ranges);
        Ok(Some(self.log_commit()))
    }

    fn log_commit(&mut self) -> Counters {
        events::log(self.subscription.name(), &self.counters, &self.receivers.take_finished());
        std::mem::take(&mut self.counters)
    }

    /// Takes steps of which only the last can change a table's layout.
    async fn take_steps(&mut self, steps: &[Step], faults: &mut Vec<Fault>) -> Result<(), Failure> {
        let writing = || steps.iter().filter(|step| step.action.writes_rows());
        // A table that is about to take a new map may no longer fit the old, and no check may stop for that.
        let adopted = steps.last().filter(|step| matches!(step.action, Action::Adopt)).map(|step| step.map.source);
        let is_check = |step: &Step| matches!(step.action, Action::Check(_)) && Some(step.map.source) != adopted;
        let using = || steps.iter().filter(|step| step.action.writes_rows() || is_check(step));
        // The extracts do not name the tables of a cycle that was open before them.
        if !self.checked.confirm(&self.subscription, &self.bindings, using().map(|step| step.map.source)).await? {
            return Err(Failure::Fenced);
        }
        for Step { map, .. } in using() {
            if !self.bindings.contains_key(&map.source) {
                self.bindings.insert(map.source, tables::bind(&self.subscription, map).await?);
            }
        }
        let writes: Vec<_> = writing()
            .map(|Step { map, action }| Write {
                binding: &self.bindings[&map.source],
                action,
                careful: self.drifted.contains(&map.source),
            })
            .collect();
        let client = self.subscription.client();
        let mut checked = check_before_images(&client, steps, &self.bindings, &self.cascades).await?.into_iter();
        let cascades = self.cascades.prepare(&client, &self.bindings, &writes).await?;
        let mut repairs = write(&client, &writes, &cascades).await?.into_iter().peekable();
        writing().for_each(|step| _ = self.drifted.remove(&step.map.source));
        let mut written = 0..;
        for step in steps {
            let table = step.map.source;
            match &step.action {
                Action::Adopt => self.adopt(&step.map).await?,
                Action::State(event) => self.record(table, event),
                Action::Check(_) => {
                    for fault in checked.next().unwrap_or_default() {
                        self.record(table, &Event::Doubt(Doubt::RowDiffers(fault.sequence)));
                        faults.push(fault);
                    }
                }
                action => {
                    let index = written.next();
                    while let Some((_, repair)) = repairs.next_if(|(write, _)| Some(*write) == index) {
                        self.drifted.insert(table);
                        self.note_repair(step, &repair, faults);
                    }
                    if let Action::Set(set) = action {
                        set.repairs.iter().for_each(|repair| self.note_repair(step, repair, faults));
                    }
                }
            }
        }
        Ok(())
    }

    async fn adopt(&mut self, map: &Arc<TableMap>) -> Result<(), Failure> {
        let earlier = self.blocked.remove(&map.source);
        let old = self.subscription.tables.stored_map(map)?;
        let adopted = tables::adopt(&mut self.subscription, map, earlier.as_ref()).await;
        if let Err(Failure::Blocked(blocked)) = &adopted {
            self.blocked.insert(map.source, Blocked::clone(blocked));
        }
        let binding = adopted?;
        if !old.same_layout(map) {
            views::follow_table(&self.subscription, map).await?;
        }
        measuring::after_adoption(&self.subscription, &old, &binding).await?;
        self.bindings.insert(map.source, binding);
        Ok(())
    }

    /// Follows the steps' maps and states for a feed that stands in for the tables, and writes none of their rows.
    fn pass_over(&mut self, steps: &[Step]) {
        for Step { map, action } in steps {
            match action {
                Action::Adopt => self.subscription.tables.set_map(map),
                Action::State(event) if !matches!(event, Event::Cleared(_)) => self.record(map.source, event),
                _ => self.record(map.source, &Event::Doubt(Doubt::FeedOnly)),
            }
        }
    }

    fn record(&mut self, table: ObjectName, event: &Event) {
        if let Event::Stale(stale) = event {
            tracing::warn!("{table} is stale: {}", stale.reason);
        }
        self.subscription.tables.record(table, event);
    }

    fn note_repair(&mut self, step: &Step, repair: &Repair, faults: &mut Vec<Fault>) {
        if let Some(outbox) = &mut self.outbox {
            outbox.repaired(repair.sequence);
        }
        // A copy of a table in use already has some of the changes that follow it.
        if self.subscription.tables.state(step.map.source).copy_end().is_none() {
            self.record(step.map.source, &Event::Doubt(Doubt::Repair(repair.sequence)));
            faults.push(repair.fault(&step.map));
        }
    }

    /// Finds the table behind a deferred constraint that failed.
    fn attribute(&self, failure: Failure) -> Failure {
        let Failure::Rejected(rejection) = &failure else { return failure };
        let named = self.bindings.values().find(|binding| Some(&binding.map.target) == rejection.named.as_ref());
        match named {
            Some(binding) => failure.writing(binding.map.source),
            None => failure,
        }
    }
}
