//! What each entry about a table means for its replica.

use crate::journal::Entry;
use crate::verdict::{Event, TableState};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    Harmless,
    /// A before-image, an insert, an update or a delete.
    Row,
    /// The member's rows are gone.
    Clear,
    /// The records past the entry's record number are gone.
    NewEnd,
    /// The same rows have other record numbers.
    Renumbered,
    Altered,
    /// An empty file came into being.
    Created,
    JournalingStarted,
    JournalingEnded,
    /// A file or member has another name, which can be that of the one that is replicated.
    Renamed,
    /// Only a load can help, for this reason.
    Reload(&'static str),
}

pub fn effect(entry: &Entry) -> Effect {
    use Effect::*;
    let is_copy = || entry.subtype() == Some(8);
    match &entry.kind.0 {
        b"RPT" | b"RPX" | b"RUB" | b"RUP" | b"RDL" | b"RBR" | b"RUR" | b"RDR" => Row,
        b"FCR" | b"FMD" => Clear,
        b"DCG" if entry.is_fast_clear() => Clear,
        b"DCG" if entry.is_alter() => Altered,
        b"FCE" => NewEnd,
        b"FRG" | b"FRM" => Renumbered,
        b"DCT" | b"FMC" if is_copy() => Reload("it was copied into being, with rows that the journal lacks"),
        b"DCT" => Created,
        b"FJM" | b"DJF" => JournalingStarted,
        b"FEJ" | b"DEF" => JournalingEnded,
        b"FIZ" => Reload("INZPFM added rows that the journal lacks"),
        b"FMR" | b"DDZ" => Reload("it was restored"),
        b"FMF" => Reload("its storage was freed"),
        b"FAY" | b"FRC" => Reload("APYJRNCHG or RMVJRNCHG changed its rows"),
        b"FMN" | b"FMM" | b"DFN" | b"DFM" => Renamed,
        b"DDT" | b"DDF" => Reload("the file was deleted"),
        // A size limit, an attempt, a request, a new empty member, attributes, counters and the next identity value.
        b"RIL" | b"FCH" | b"FDM" | b"FMC" | b"DMA" | b"FCB" | b"FDE" | b"FIT" | b"DDJ" | b"DZB" => Harmless,
        // Opened, closed, saved or forced to disk.
        b"FOP" | b"FCL" | b"FMS" | b"FSS" | b"FFD" | b"DDH" | b"DDW" => Harmless,
        // Column masks and row permissions, which change what is shown and not what is stored.
        b"DM1" | b"DM2" | b"DM3" | b"DP1" | b"DP2" | b"DP3" => Harmless,
        // Constraints, authority, triggers, and the refresh of a materialized query table.
        b"DAC" | b"DDC" | b"DGC" | b"DGO" | b"DGT" | b"DRV" | b"DTC" | b"DTD" | b"DTG" | b"DTQ" => Harmless,
        _ => Reload("the effect of this entry on its rows is not known"),
    }
}

/// What an entry tells of its table's journaling. That counts whether or not the entry is applied.
pub fn journaling_event(entry: &Entry, effect: Effect, state: &TableState) -> Option<Event> {
    match effect {
        Effect::JournalingEnded => Some(Event::JournalingEnded),
        _ if state.is_journaled() => None,
        Effect::JournalingStarted => Some(Event::JournalingStarted),
        Effect::Row | Effect::Clear => Some(Event::JournalingSeen(entry.sequence)),
        _ => None,
    }
}
