//! Applies a batch's steps, and draws the tables' states from what they meet.

use super::{Applier, Ending};
use crate::name::ObjectName;
use crate::replica::failure::Failure;
use crate::replica::writing::{Write, write};
use crate::transformer::{Action, Batch, Counters, Fault, Repair, StateChange, Step};

impl Applier {
    /// Writes a batch. One with a checkpoint commits, and then the tally of the whole transaction is returned.
    /// `more` is asked just before the commit whether another batch is ready.
    pub async fn apply(&mut self, mut batch: Batch, more: impl FnOnce() -> bool) -> Result<Option<Counters>, Failure> {
        self.begin().await?;
        for steps in std::mem::take(&mut batch.steps).split_inclusive(|step| matches!(step.action, Action::Adopt)) {
            self.take_steps(steps, &mut batch.faults).await?;
        }
        self.publish(&mut batch).await?;
        for fault in &batch.faults {
            *batch.counters.faults.entry(fault.kind).or_default() += 1;
        }
        for &table in batch.counters.unmapped.keys() {
            if self.tables.contains_key(&table) {
                self.change_state(table, |state| {
                    state.change(&StateChange::Gap("changes were skipped while it had no map".to_owned()));
                    state.end_mark();
                });
            }
        }
        self.counters.add(&batch.counters);
        let ending = match batch.checkpoint {
            None => Ending::StayOpen,
            Some(_) if more() => Ending::CommitAndBegin,
            Some(_) => Ending::Commit,
        };
        self.finish(&batch, ending).await.map_err(|failure| self.attribute(failure))?;
        Ok((ending != Ending::StayOpen).then(|| std::mem::take(&mut self.counters)))
    }

    /// Takes steps of which only the last can change a table's layout.
    async fn take_steps(&mut self, steps: &[Step], faults: &mut Vec<Fault>) -> Result<(), Failure> {
        if self.feeds_only() {
            self.pass_over(steps);
            return Ok(());
        }
        let writes_rows = |step: &&Step| matches!(step.action, Action::Set(_) | Action::Row(_) | Action::Clear { .. });
        for step in steps.iter().filter(writes_rows) {
            self.bind(&step.map).await?;
        }
        let mut writes = Vec::new();
        for Step { map, action } in steps.iter().filter(writes_rows) {
            let binding = self.bindings.get(&map.source).ok_or(Failure::Fenced)?;
            writes.push(Write { binding, action, careful: self.drifted.contains(&map.source) });
        }
        let mut repairs = write(&self.client, &writes).await?.into_iter().peekable();
        for write in &writes {
            self.drifted.remove(&write.binding.map.source);
        }
        let mut written = 0..;
        for step in steps {
            let table = step.map.source;
            match &step.action {
                Action::Adopt => self.adopt(&step.map).await?,
                Action::State(change) => self.note_state(table, change),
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

    pub(super) fn note_state(&mut self, table: ObjectName, change: &StateChange) {
        if let StateChange::Stale(stale) = change {
            tracing::warn!("{table} is stale: {}", stale.reason);
        }
        self.change_state(table, |state| state.change(change));
    }

    fn note_repair(&mut self, step: &Step, repair: &Repair, faults: &mut Vec<Fault>) {
        if let Some(outbox) = &mut self.outbox {
            outbox.repaired(repair.sequence);
        }
        let Some(table) = self.tables.get(&step.map.source) else { return };
        // A copy of a moving table already holds some of the changes that follow it.
        if table.state.settling.is_some() {
            return;
        }
        if table.state.doubt.is_none() {
            let reason = format!("entry {} needed a repair: see jrnsync.faults", repair.sequence);
            self.note_state(step.map.source, &StateChange::Doubt(reason));
        }
        faults.push(repair.fault(&step.map));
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
