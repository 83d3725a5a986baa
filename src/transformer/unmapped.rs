//! Entries of tables that have no map. They are skipped, but not in silence if the replica has the table.

use hashbrown::HashMap;

use super::batch::{Batch, HeldEntries};
use super::rows::is_change;
use super::table::{Output, journaling_event};
use crate::journal::{Effect, Entry, Position};
use crate::name::ObjectName;
use crate::schema::Selection;
use crate::verdict::{Doubt, Event, TableState};

#[derive(Default)]
pub(super) struct Unmapped {
    /// Of the tables that the replica knows, each with whether an entry of it has been skipped.
    states: HashMap<ObjectName, (TableState, bool)>,
    /// The tables whose copy will come with their first map, each with its open chunk and that chunk's last commit.
    marked: HashMap<ObjectName, (Option<HeldEntries>, Position)>,
    changes: HashMap<ObjectName, u64>,
    events: Vec<(ObjectName, Event)>,
}

impl Unmapped {
    pub fn new(states: impl IntoIterator<Item = (ObjectName, TableState)>) -> Self {
        Self { states: states.into_iter().map(|(table, state)| (table, (state, false))).collect(), ..Self::default() }
    }

    pub fn hold_marked(&mut self, selection: &Selection) {
        let marked =
            self.states.iter().filter(|&(&table, (state, _))| state.mark().is_some() && selection.contains(table));
        self.marked = marked.map(|(&table, _)| (table, Default::default())).collect();
    }

    pub fn tables(&self) -> impl Iterator<Item = ObjectName> {
        self.states.keys().copied()
    }

    pub fn skip(&mut self, table: ObjectName, commit: Position, entry: &Entry, effect: Effect, output: &mut Output) {
        let marked = self.marked.get_mut(&table);
        let is_held = marked.is_some();
        if let Some((open, last_commit)) = marked {
            output.hold(
                open,
                HeldEntries { table, numbering: commit.numbering, applied: false, packed: vec![] },
                entry,
            );
            *last_commit = commit;
        } else if is_change(entry, effect) {
            *self.changes.entry(table).or_default() += 1;
        }
        if let Some((state, skipped)) = self.states.get_mut(&table) {
            let doubt = (!is_held && !std::mem::replace(skipped, true)).then_some(Event::Doubt(Doubt::Unmapped));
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
        for (&table, (open, last_commit)) in &mut self.marked {
            batch.unmapped_events.extend(open.is_some().then_some((table, Event::HeldUnmapped(*last_commit))));
            batch.held.extend(open.take());
        }
    }
}
