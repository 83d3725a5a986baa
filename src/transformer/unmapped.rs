//! Entries of tables that have no map. They are skipped, but not in silence if the replica has the table.

use hashbrown::HashMap;

use super::batch::Batch;
use super::rows::is_change;
use super::table::journaling_event;
use crate::journal::{Effect, Entry};
use crate::name::ObjectName;
use crate::verdict::{Doubt, Event, TableState};

#[derive(Default)]
pub(super) struct Unmapped {
    /// Of the tables that the replica knows, each with whether an entry of it has been skipped.
    states: HashMap<ObjectName, (TableState, bool)>,
    changes: HashMap<ObjectName, u64>,
    events: Vec<(ObjectName, Event)>,
}

impl Unmapped {
    pub fn new(states: impl IntoIterator<Item = (ObjectName, TableState)>) -> Self {
        Self { states: states.into_iter().map(|(table, state)| (table, (state, false))).collect(), ..Self::default() }
    }

    pub fn skip(&mut self, table: ObjectName, entry: &Entry, effect: Effect) {
        if is_change(entry, effect) {
            *self.changes.entry(table).or_default() += 1;
        }
        if let Some((state, skipped)) = self.states.get_mut(&table) {
            let doubt = (!std::mem::replace(skipped, true)).then_some(Event::Doubt(Doubt::Unmapped));
            for event in doubt.into_iter().chain(journaling_event(entry, effect, state)) {
                state.apply(&event);
                self.events.push((table, event));
            }
        }
    }

    /// Doubts one table, or all.
    pub fn doubt(&mut self, only: Option<ObjectName>, doubt: &Doubt) {
        let tables = self.states.keys().filter(|&&table| only.is_none_or(|only| only == table));
        self.events.extend(tables.map(|&table| (table, Event::Doubt(doubt.clone()))));
    }

    pub fn end_batch(&mut self, batch: &mut Batch) {
        batch.counters.unmapped.extend(self.changes.drain());
        batch.unmapped_events.append(&mut self.events);
    }
}
