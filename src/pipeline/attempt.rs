//! One try at applying a set of extracts: check them, prepare the tables, and run producer and writer side by side.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use hashbrown::{HashMap, HashSet};
use tokio::sync::mpsc;

use super::backlog::{file_name, high_water, missed};
use super::input::{self, Input};
use super::producer::{BatchSender, Limits, Produced, Producer};
use super::session::{Progress, RestartPoint, Session};
use super::settings::Cutoff;
use super::tables::Tables;
use crate::error::Error;
use crate::journal::Position;
use crate::name::ObjectName;
use crate::reader::{Gap, Plan, Reader};
use crate::replica::Failure;
use crate::schema::Maps;
use crate::transformer::{Batch, TableError};

/// A run with fewer new entries is not worth a second connection.
const LARGE_RUN: u64 = 20_000;

/// The work, and what earlier tries have learnt about it.
pub struct Job<'a> {
    folder: &'a Maps,
    /// Each try takes them anew, since a load can change the replica's.
    pub maps: Maps,
    pub inputs: &'a [Input],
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
    pub fn new(folder: &'a Maps, inputs: &'a [Input], cutoff: &'a Cutoff) -> Self {
        let (limits, stops, transactions, altered) = Default::default();
        Self { folder, maps: folder.clone(), inputs, cutoff, limits, stops, transactions, altered }
    }
}

impl Session {
    pub(super) async fn attempt(
        &mut self,
        job: &mut Job<'_>,
        observe: &mut impl FnMut(Progress),
    ) -> Result<(), Failure> {
        let RestartPoint { mut reader, history, tables } = self.take_restart_point().await?;
        job.maps = self.maps(job.folder)?;
        let plan = input::plan(history, job.inputs, &job.maps);
        let (gaps, limits) = match self.check(&plan, &reader, job) {
            Ok(checked) => checked,
            Err(error) => {
                self.restart_point = Some(RestartPoint { reader, history: plan.history().clone(), tables });
                return Err(error.into());
            }
        };
        let entries = plan.entries_after(plan.history().position());
        observe(Progress::Planned { entries });
        if !self.warned_of_areas && input::may_lack_data_areas(&plan, job.inputs, &job.maps) {
            self.warned_of_areas = true;
            tracing::warn!("{}", input::LACKS_DATA_AREAS);
        }
        self.raise_backlog(&plan, job).await?;
        if entries >= LARGE_RUN {
            let Self { writer, watchdog, settings, .. } = &*self;
            watchdog.watch(writer.subscription.wake_wal_writer(&watchdog.wal_waker, &settings.target)).await?;
        }
        let named: HashSet<_> = plan.new_parts().flat_map(|part| part.tables.iter().copied()).collect();
        let Tables { mut transformer, locks, reusable_for } = self.tables(tables, &named, &plan, &reader, job).await?;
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
        let is_awaited = sender.is_awaited.clone();
        let producer = Producer { plan, reader, gaps: gaps.into(), missed, rules: self.settings.rules, limits, sender };
        let producing = tokio::task::spawn_blocking(|| producer.run(merge));
        let applied = self.consume(&mut batches, &is_awaited, &Vec::from_iter(named), job, observe).await;
        // The producer ends at its next batch. Waiting for that keeps two tries from being in memory at once.
        drop(batches);
        let produced = producing.await.map_err(|error| Error::halted(format!("the reader failed: {error}")))?;
        let Produced { reader, history, rest, transformer, locks } = applied.and(produced)?;
        if matches!(job.cutoff, Cutoff::Due(_)) && !job.inputs.is_empty() {
            self.not_due = Some((history.position(), rest));
        }
        self.backlog.advance(history.last_entry);
        let tables = Some(Box::new(Tables { transformer, locks, reusable_for }));
        self.restart_point = Some(RestartPoint { reader, history, tables });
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

    async fn consume(
        &mut self,
        batches: &mut mpsc::Receiver<Batch>,
        is_awaited: &AtomicBool,
        tables: &[ObjectName],
        job: &mut Job<'_>,
        observe: &mut impl FnMut(Progress),
    ) -> Result<(), Failure> {
        let (mut began, lock_table) = (None, self.writer.lock_table().await?);
        is_awaited.store(true, Ordering::Relaxed);
        self.watchdog.watch(self.writer.plan_ahead(tables, || batches.is_empty() && !batches.is_closed())).await?;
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
            is_awaited.store(batches.is_empty(), Ordering::Relaxed);
        }
        Ok(())
    }
}
