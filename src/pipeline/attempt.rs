//! One try at applying a set of extracts: check them, prepare the tables, and run producer and writer side by side.

use std::time::Instant;

use hashbrown::{HashMap, HashSet};
use tokio::sync::mpsc;

use super::backlog::{file_name, high_water, missed};
use super::input::{self, Input};
use super::locks::LockCount;
use super::producer::{BatchSender, Limits, Producer};
use super::session::{Progress, RestartPoint, Session};
use super::settings::Cutoff;
use crate::error::Error;
use crate::journal::Position;
use crate::name::ObjectName;
use crate::reader::{Gap, MappedAt, Plan, Reader};
use crate::replica::{Failure, Prepared};
use crate::schema::Maps;
use crate::transformer::{Batch, TableError, TableSetup, Transformer};

/// The work, and what earlier tries have learnt about it.
pub struct Job<'a> {
    maps: &'a Maps,
    inputs: &'a [Input],
    cutoff: &'a Cutoff,
    pub limits: Limits,
    /// The tables that are to become stale, and where.
    pub stops: HashMap<ObjectName, TableError>,
    /// Those of the last batch that was sent to the replica.
    pub transactions: (u64, Position),
    /// The tables that had an ALTER ahead at the last try.
    pub altered: HashSet<ObjectName>,
}

impl<'a> Job<'a> {
    pub fn new(maps: &'a Maps, inputs: &'a [Input], cutoff: &'a Cutoff) -> Self {
        let (limits, stops, transactions, altered) = Default::default();
        Self { maps, inputs, cutoff, limits, stops, transactions, altered }
    }
}

impl Session {
    pub(super) async fn attempt(
        &mut self,
        job: &mut Job<'_>,
        observe: &mut impl FnMut(Progress),
    ) -> Result<(), Failure> {
        let RestartPoint { mut reader, history } = self.take_restart_point().await?;
        let plan = input::plan(history, job.inputs, job.maps);
        let (gaps, limits) = match self.check(&plan, &reader, job) {
            Ok(checked) => checked,
            Err(error) => {
                self.restart_point = Some(RestartPoint { reader, history: plan.history().clone() });
                return Err(error.into());
            }
        };
        observe(Progress::Planned { entries: plan.entries_after(plan.history().position()) });
        if !self.warned_of_areas && input::may_lack_data_areas(&plan, job.inputs, job.maps) {
            self.warned_of_areas = true;
            tracing::warn!("{}", input::LACKS_DATA_AREAS);
        }
        self.raise_backlog(&plan, job).await?;
        let (mut transformer, locks) = self.transformer(&plan, &reader, job).await?;
        for cycle in self.settings.abandon.iter().filter_map(|&id| reader.abandon(id)) {
            transformer.lost(&cycle, "--abandon named it");
        }

        let (channel, mut batches) = mpsc::channel(1);
        let (mut merge, missed) = (input::merge(&plan, job.inputs), missed(&plan, &self.backlog).into());
        if let Some((position, earlier)) = self.not_due.take_if(|_| !job.inputs.is_empty())
            && position == plan.history().position()
        {
            merge.continue_from(earlier);
        }
        let sender = BatchSender::new(transformer, channel, self.settings.batch_size, locks);
        let producer = Producer { plan, reader, gaps: gaps.into(), missed, rules: self.settings.rules, limits, sender };
        let producing = tokio::task::spawn_blocking(|| producer.run(merge));
        let applied = self.consume(&mut batches, job, observe).await;
        // The producer ends at its next batch. Waiting for that keeps two tries from being in memory at once.
        drop(batches);
        let produced = producing.await.map_err(|error| Error::halted(format!("the reader failed: {error}")))?;
        let (reader, history, rest) = applied.and(produced)?;
        if matches!(job.cutoff, Cutoff::Due(_)) && !job.inputs.is_empty() {
            self.not_due = Some((history.position(), rest));
        }
        self.backlog.advance(history.last_entry);
        self.restart_point = Some(RestartPoint { reader, history });
        Ok(())
    }

    /// Before anything is applied, so that the backlog is right however the run ends.
    async fn raise_backlog(&mut self, plan: &Plan, job: &Job<'_>) -> Result<(), Error> {
        let reason = match job.cutoff {
            Cutoff::Due(_) => Cutoff::DELAYED,
            _ => "a run is applying them, or was interrupted",
        };
        let mark = high_water(plan, self.settings.rules.no_commit_entries, reason);
        self.update_backlog(|backlog| {
            job.inputs.iter().for_each(|input| backlog.note_readable(&file_name(input.extract.name())));
            mark.into_iter().for_each(|mark| backlog.raise(mark));
        })
        .await
        .map(drop)
    }

    fn check(&self, plan: &Plan, reader: &Reader, job: &Job) -> Result<(Vec<Gap>, Limits), Error> {
        let mut stored = HashMap::new();
        for part in plan.new_parts() {
            for map in part.tables.iter().filter_map(|table| job.maps.get(table)) {
                if !stored.contains_key(&map.source) {
                    stored.insert(map.source, self.writer.subscription.tables.stored_map(map)?);
                }
                input::check_room(plan, part, &job.inputs[part.extract].extract, [map, &stored[&map.source]])?;
            }
        }
        let merge = || input::merge(plan, job.inputs);
        let gaps = plan.check(self.settings.rules, reader, merge)?;
        let left = self.backlog.high_water().and_then(|mark| mark.first);
        if let Some(left) = left.filter(|_| !self.settings.rules.allow_gap) {
            input::check_resumes(plan, left)?;
        }
        let mut limits = job.limits.clone();
        match job.cutoff {
            Cutoff::None => {}
            Cutoff::Due(due) => limits.due = Some(due.clone()),
            &Cutoff::Until(point) => {
                let before = plan.locate(point, merge)?.map_or(Position::FIRST, Position::next);
                limits.before = Some(limits.before.map_or(before, |earlier| earlier.min(before)));
            }
        }
        Ok((gaps, limits))
    }

    async fn transformer(
        &mut self,
        plan: &Plan,
        reader: &Reader,
        job: &mut Job<'_>,
    ) -> Result<(Transformer, LockCount), Failure> {
        job.altered = input::altered_tables(plan, reader);
        let lock_table = self.watchdog.watch(self.writer.lock_table()).await?;
        let at = plan.history().position().map(|position| MappedAt { position, open_cycles: reader.open_ids().into() });
        let prepared = self.prepare(job.maps, at).await?;
        let locks = LockCount::new(&prepared, lock_table);
        let mut area_bytes = self.watchdog.watch(self.read_areas(plan, &prepared)).await?;
        let changing = prepared.iter().filter(|table| table.stored.text != table.map.text).count();
        let tables = &self.writer.subscription.tables;
        let setups = prepared.into_iter().map(|prepared| {
            let table = prepared.map.source;
            TableSetup {
                map: prepared.map,
                stored: prepared.stored,
                ordered: prepared.ordered,
                state: tables.state(table),
                alter_ahead: job.altered.contains(&table),
                stop: job.stops.get(&table).cloned(),
                area_bytes: area_bytes.remove(&table),
            }
        });
        let mut transformer = Transformer::new(setups, &self.settings.accept);
        self.adopt_in_turns(&mut transformer, changing, lock_table).await?;
        let unmapped = self.writer.subscription.tables.states().filter(|(table, _)| job.maps.get(table).is_none());
        let transformer = transformer
            .with_unmapped(unmapped.map(|(table, state)| (table, state.clone())))
            .feeding(&self.settings.subscription, self.writer.feed());
        Ok((transformer, locks))
    }

    /// The bytes of the data areas that the run may write.
    async fn read_areas(&self, plan: &Plan, prepared: &[Prepared]) -> Result<HashMap<ObjectName, Vec<u8>>, Failure> {
        let mut areas = HashMap::new();
        for Prepared { map, stored, .. } in prepared.iter().filter(|table| table.map.source.is_data_area()) {
            let changes = map.text != stored.text || plan.new_parts().any(|part| part.tables.contains(&map.source));
            if changes && self.writer.subscription.tables.state(map.source).applies_changes() {
                areas.extend(self.writer.area_bytes(stored).await?.map(|bytes| (map.source, bytes)));
            }
        }
        Ok(areas)
    }

    async fn consume(
        &mut self,
        batches: &mut mpsc::Receiver<Batch>,
        job: &mut Job<'_>,
        observe: &mut impl FnMut(Progress),
    ) -> Result<(), Failure> {
        let (mut began, lock_table) = (None, self.writer.lock_table().await?);
        while let Some(batch) = batches.recv().await {
            let started = *began.get_or_insert_with(Instant::now);
            let last_entry = batch.checkpoint.as_ref().and_then(|checkpoint| checkpoint.history.last_entry);
            job.transactions = batch.transactions;
            let locks = batch.locks;
            self.check_locks(locks)?;
            let applied = self.watchdog.watch(self.writer.apply(batch, || !batches.is_empty())).await;
            if let Some(counters) = applied.map_err(|failure| self.judge_locks(failure, locks, lock_table))? {
                began = None;
                observe(Progress::Committed { counters: &counters, last_entry, took: started.elapsed() });
            }
        }
        Ok(())
    }
}
