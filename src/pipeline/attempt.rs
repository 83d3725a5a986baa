//! One try at applying a set of extracts: check them, prepare the tables, and run producer and applier side by side.

use std::time::Instant;

use hashbrown::HashMap;
use tokio::sync::mpsc;

use super::input::{self, Input};
use super::producer::{Halt, Limits, Outlet, Parcel, Producer};
use super::session::{Event, RestartPoint, Session};
use super::settings::Cutoff;
use crate::error::Error;
use crate::journal::Position;
use crate::name::ObjectName;
use crate::reader::{Part, Plan, Reader};
use crate::replica::{Backlog, Failure, Rejection};
use crate::schema::Maps;
use crate::transformer::{Stop, TableSetup, Transformer};

/// Why a try ended early.
pub enum Setback {
    Producer(Halt),
    Replica(Failure),
    /// The replica rejected a row in one of so many transactions, of which the last commits at this position.
    Rejected(Box<Rejection>, u64, Position),
}

impl From<Failure> for Setback {
    fn from(failure: Failure) -> Self {
        Self::Replica(failure)
    }
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self::Producer(Halt::Error(error))
    }
}

/// The work, and what earlier tries have learnt about it.
pub struct Job<'a> {
    pub maps: &'a Maps,
    pub inputs: &'a [Input],
    pub cutoff: &'a Cutoff,
    pub limits: Limits,
    /// The tables that are to become stale, and where.
    pub stops: HashMap<ObjectName, Stop>,
}

impl Session {
    pub(super) async fn attempt(&mut self, job: &Job<'_>, observe: &mut impl FnMut(Event)) -> Result<(), Setback> {
        let RestartPoint { mut reader, history } = self.take_restart_point().await?;
        let plan = input::plan(history, job.inputs, job.maps);
        let checked = self.check(&plan, &reader, job);
        let (gaps, limits) = match checked {
            Ok(checked) => checked,
            Err(error) => {
                self.standing = Some(RestartPoint { reader, history: plan.history().clone() });
                return Err(error.into());
            }
        };
        let entries = plan.entries_after(plan.history().position());
        observe(Event::Planned { entries });
        let backlog = plan.new_parts().map(Part::last).max().map(|through| Backlog {
            entries,
            reason: "a run is applying them, or was interrupted".to_owned(),
            first: self.left,
            through: Some(through),
        });
        let mut transformer = Transformer::new(self.set_up_tables(&plan, &reader, job).await?, &self.settings.accept)
            .feeding(&self.settings.subscription, self.applier.feed());
        for cycle in self.settings.abandon.iter().filter_map(|&id| reader.abandon(id)) {
            transformer.lost(&cycle, "--abandon named it");
        }

        let (sender, mut parcels) = mpsc::channel(1);
        let merge = input::merge(&plan, job.inputs);
        let outlet = Outlet::new(transformer, sender, self.settings.batch_size);
        let producer = Producer { plan, reader, gaps: gaps.into(), rules: self.settings.rules, limits, outlet };
        let producing = tokio::task::spawn_blocking(|| producer.run(merge));
        let applied = async {
            // A delay always leaves a backlog, which sync tells of.
            if backlog.is_some() && !matches!(job.cutoff, Cutoff::Due(_)) {
                self.tell(backlog).await?;
            }
            self.consume(&mut parcels, observe).await
        };
        let applied = applied.await;
        // The producer ends at its next batch. Waiting for that keeps two tries from being in memory at once.
        drop(parcels);
        let produced = producing.await.map_err(|error| Error::halted(format!("the reader failed: {error}")))?;
        applied?;
        let (reader, history) = produced.map_err(Setback::Producer)?;
        self.standing = Some(RestartPoint { reader, history });
        Ok(())
    }

    fn check(&self, plan: &Plan, reader: &Reader, job: &Job) -> Result<(Vec<crate::reader::Gap>, Limits), Error> {
        let mut stored = HashMap::new();
        for part in plan.new_parts() {
            for map in part.tables.iter().filter_map(|table| job.maps.get(table)) {
                if !stored.contains_key(&map.source) {
                    stored.insert(map.source, self.applier.stored_map(map)?);
                }
                input::check_room(plan, part, &job.inputs[part.extract].extract, [map, &stored[&map.source]])?;
            }
        }
        let merge = || input::merge(plan, job.inputs);
        let gaps = plan.check(self.settings.rules, reader, merge)?;
        if let Some(left) = self.left.filter(|_| !self.settings.rules.allow_gap) {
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

    async fn set_up_tables(&mut self, plan: &Plan, reader: &Reader, job: &Job<'_>) -> Result<Vec<TableSetup>, Failure> {
        let altered = input::altered_tables(plan, reader);
        let mut setups = Vec::new();
        for prepared in self.prepare(job.maps).await? {
            let table = prepared.map.source;
            setups.push(TableSetup {
                map: prepared.map,
                stored: prepared.stored,
                ordered: prepared.ordered,
                state: self.applier.state(table),
                alter_ahead: altered.contains(&table),
                stop: job.stops.get(&table).cloned(),
            });
        }
        Ok(setups)
    }

    async fn consume(
        &mut self,
        parcels: &mut mpsc::Receiver<Parcel>,
        observe: &mut impl FnMut(Event),
    ) -> Result<(), Setback> {
        let mut began = None;
        while let Some(Parcel { batch, transactions, last_commit }) = parcels.recv().await {
            let started = *began.get_or_insert_with(Instant::now);
            let last_entry = batch.checkpoint.as_ref().and_then(|checkpoint| checkpoint.history.last_entry);
            let applied = self.watchdog.watch(self.applier.apply(batch, || !parcels.is_empty())).await;
            match applied {
                Ok(None) => {}
                Ok(Some(counters)) => {
                    began = None;
                    observe(Event::Committed { counters: &counters, last_entry, took: started.elapsed() });
                }
                Err(Failure::Rejected(rejection)) => {
                    return Err(Setback::Rejected(rejection, transactions, last_commit));
                }
                Err(failure) => return Err(failure.into()),
            }
        }
        Ok(())
    }
}
