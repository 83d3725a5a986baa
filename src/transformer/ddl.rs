//! Notes the DDL of a library that is followed. A table that the replica has never heard of gets a state by that, in the
//! transaction that passes its first entry, so no failover is clean without it.

use std::iter::once;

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

    /// `by_rrn` tells how a table's rows are identified, and nothing if it has no map.
    pub fn observe(
        &mut self,
        commit: Position,
        entry: &Entry,
        effect: Effect,
        by_rrn: impl Fn(&ObjectName) -> Option<bool>,
    ) {
        match entry.file_attribute() {
            Some(Entry::LOGICAL) => _ = self.logical_files.insert(entry.table),
            Some(Entry::PHYSICAL) => _ = self.logical_files.remove(&entry.table),
            _ => {}
        }
        let (is_mapped, changed) = (by_rrn(&entry.table).is_some(), DdlEvent::Changed(commit));
        let event = match (&entry.kind.0, effect) {
            _ if !entry.kind.concerns_table() => return,
            (_, Effect::Row) if is_mapped || !self.written.insert(entry.table) => return,
            (_, Effect::Row) => DdlEvent::Written,
            _ if self.logical_files.contains(&entry.table) && !is_mapped => return,
            (b"DDT" | b"DDF" | b"DFM" | b"DFN" | b"EED" | b"EEM" | b"EEN", _) => DdlEvent::Removed(commit, entry.time),
            (b"DCT", _) => DdlEvent::Created(commit),
            (_, Effect::Altered) => DdlEvent::Altered(commit, entry.sequence),
            (_, Effect::Renamed | Effect::Reload(_) | Effect::JournalingStarted | Effect::JournalingEnded) => changed,
            // A copy that began before it is of no use.
            (_, Effect::Renumbered) if by_rrn(&entry.table) != Some(false) => changed,
            // Constraints, logical files and members.
            (b"DAC" | b"DDC" | b"DGC" | b"DLF" | b"DMA", _) if is_mapped => changed,
            _ if entry.kind == EntryType::EE => changed,
            _ => return,
        };
        self.note(once(entry.table), event);
        // Of a data area's two names, either can be the new one.
        let renamed = if entry.kind.concerns_data_area() { event } else { DdlEvent::Created(commit) };
        self.note(entry.related.known().into_iter(), renamed);
    }

    pub fn note(&mut self, tables: impl Iterator<Item = ObjectName>, event: DdlEvent) {
        let selected = tables.filter(|&table| self.selection.contains(table));
        self.events.extend(selected.map(|table| (table, Event::Ddl(event))));
    }
}
