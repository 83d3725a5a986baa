//! Notes the DDL of a library that is followed. A table that the replica has never heard of gets a state by that, in the
//! transaction that passes its first entry, so no failover is clean without it.

use hashbrown::HashSet;

use crate::journal::{Effect, Entry, EntryType, Position};
use crate::name::ObjectName;
use crate::schema::Selection;
use crate::verdict::{DdlEvent, Event};

#[derive(Default)]
pub(super) struct DdlWatch {
    selection: Selection,
    /// The tables with no map whose rows have changed, since matching patterns for each of those entries would be slow.
    written: HashSet<ObjectName>,
    /// Only some entries of a logical file say that it is one.
    logical_files: HashSet<ObjectName>,
    pub events: Vec<(ObjectName, Event)>,
}

impl DdlWatch {
    pub fn new(selection: Selection) -> Self {
        Self { selection, ..Self::default() }
    }

    pub fn is_on(&self) -> bool {
        !self.selection.libraries.is_empty()
    }

    pub fn observe(
        &mut self,
        commit: Position,
        entry: &Entry,
        effect: Effect,
        is_mapped: impl Fn(&ObjectName) -> bool,
    ) {
        match entry.file_attribute() {
            Some(Entry::LOGICAL) => _ = self.logical_files.insert(entry.table),
            Some(Entry::PHYSICAL) => _ = self.logical_files.remove(&entry.table),
            _ => {}
        }
        let event = match (&entry.kind.0, effect) {
            _ if !entry.kind.concerns_table() => return,
            (_, Effect::Row) if is_mapped(&entry.table) || !self.written.insert(entry.table) => return,
            (_, Effect::Row) => DdlEvent::Written,
            _ if self.logical_files.contains(&entry.table) && !is_mapped(&entry.table) => return,
            (b"DDT" | b"DDF" | b"DFM" | b"DFN" | b"EED" | b"EEM" | b"EEN", _) => DdlEvent::Removed(commit, entry.time),
            (_, Effect::Altered) => DdlEvent::Altered(commit, entry.sequence),
            (_, Effect::Created | Effect::Renamed | Effect::Reload(_)) => DdlEvent::Changed(commit),
            (_, Effect::JournalingStarted | Effect::JournalingEnded) => DdlEvent::Changed(commit),
            // Constraints, logical files and members.
            (b"DAC" | b"DDC" | b"DGC" | b"DLF" | b"DMA", _) if is_mapped(&entry.table) => DdlEvent::Changed(commit),
            _ if entry.kind == EntryType::EE => DdlEvent::Changed(commit),
            _ => return,
        };
        self.note([entry.table].into_iter().chain(entry.related.known()), event);
    }

    pub fn note(&mut self, tables: impl Iterator<Item = ObjectName>, event: DdlEvent) {
        let selected = tables.filter(|&table| self.selection.contains(table));
        self.events.extend(selected.map(|table| (table, Event::Ddl(event))));
    }
}
