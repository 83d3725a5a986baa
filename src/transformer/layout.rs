//! When a changed map takes over from the one that the replica remembers.
//!
//! A map that was changed for an ALTER must wait for it, since older images still have the old layout. A map that was
//! merely corrected serves at once.

use std::sync::Arc;

use super::batch::Action;
use super::table::{Output, Table};
use crate::journal::{Entry, Position};
use crate::schema::TableMap;
use crate::verdict::Doubt;

pub(super) struct Layout {
    pub current: Arc<TableMap>,
    /// The map in the folder, while it differs.
    next: Option<Arc<TableMap>>,
    /// The transaction of the last ALTER: one statement can write several entries.
    altered_at: Option<Position>,
}

impl Layout {
    pub fn new(stored: Arc<TableMap>, map: Arc<TableMap>) -> Self {
        match stored.text == map.text {
            true => Self { current: map, next: None, altered_at: None },
            false => Self { current: stored, next: Some(map), altered_at: None },
        }
    }

    pub fn fits(&self, entry: &Entry) -> bool {
        fits(&self.current, entry)
    }

    /// Whether the map in the folder reads records differently.
    pub fn is_changing(&self) -> bool {
        self.next.as_ref().is_some_and(|next| !next.same_layout(&self.current))
    }
}

impl Table {
    pub(super) fn adopt_correction(&mut self, alter_ahead: bool, output: &mut Output) {
        let Layout { current, next: Some(next), .. } = &self.layout else { return };
        let (same, extends) = (next.same_layout(current), next.extends(current));
        if same || !(alter_ahead || (extends && self.state.is_used())) {
            self.correct(output);
        }
    }

    fn correct(&mut self, output: &mut Output) {
        let differs = self.layout.is_changing();
        self.adopt(output);
        if differs && self.state.is_used() {
            self.doubt(Doubt::MapChanged, output);
        }
    }

    pub(super) fn alter(
        &mut self,
        commit: Position,
        entry: &Entry,
        accepted: &[u64],
        output: &mut Output,
    ) -> Result<(), String> {
        // Held entries are replayed with no commit, so a cycle is known by its id.
        let transaction = if entry.cycle == 0 { commit } else { Position { sequence: entry.cycle, ..commit } };
        let passes = self.layout.altered_at == Some(transaction) || accepted.contains(&entry.sequence);
        match &self.layout.next {
            // With two ALTERs ahead, the new map may be meant for the second.
            _ if passes => {}
            Some(next) if next.extends(self.map()) => self.add_columns(output),
            Some(_) => self.need_load(entry, "ALTER TABLE did more than add columns", output),
            None => {
                return Err(format!(
                    "ALTER TABLE or CHGPF changed the table. Bring {} up to date and run again; if the record layout \
                     is as before, pass --accept {}",
                    self.map().file,
                    entry.sequence
                ));
            }
        }
        self.layout.altered_at = Some(transaction);
        Ok(())
    }

    /// Makes sure that the current map can read the entry's image.
    pub(super) fn fit(&mut self, entry: &Entry, output: &mut Output) -> Result<(), String> {
        if fits(self.map(), entry) {
            return Ok(());
        }
        // An extract of R entries alone shows an ALTER only by its longer images.
        if self.layout.next.as_ref().is_some_and(|next| next.extends(self.map()) && fits(next, entry)) {
            self.add_columns(output);
            return Ok(());
        }
        // The map that was waiting for an ALTER is the one for the entries before it: the remembered one came too early.
        if self.layout.next.as_ref().is_some_and(|next| fits(next, entry)) {
            self.correct(output);
            return Ok(());
        }
        let length = match entry.padded {
            true => format!(
                "at least {}",
                entry.data.iter().rposition(|&byte| !is_padding(byte)).map_or(0, |last| last + 1)
            ),
            false => entry.data.len().to_string(),
        };
        let map = self.map();
        Err(format!(
            "its image has {length} bytes, but {} describes {}. Correct the map (`jrnsync map` writes one), and run again. \
             Up to an ALTER, the map must describe the table as it was before it",
            map.file,
            map.width()
        ))
    }

    fn add_columns(&mut self, output: &mut Output) {
        let known = self.map().columns.len();
        self.adopt(output);
        let map = self.map().clone();
        // The source gives old rows a value without journaling it.
        let mut added = map.fields.iter().filter(|field| field.column >= Some(known));
        let unknown = added.find(|field| field.identity || (field.default.is_none() && !field.default_null));
        if let Some(field) = unknown {
            self.doubt(Doubt::AddedColumn(field.name.clone()), output);
        }
    }

    fn adopt(&mut self, output: &mut Output) {
        if let Some(next) = self.layout.next.take() {
            self.enter(None, output);
            self.seal(output);
            self.layout.current = next;
            self.push(Action::Adopt, output);
        }
    }
}

fn fits(map: &TableMap, entry: &Entry) -> bool {
    // With no length prefix, data where padding should be is the only sign of a longer image.
    let spills = || {
        entry.data.get(map.width()..).is_some_and(|rest| !rest.iter().fold(true, |all, &byte| all & is_padding(byte)))
    };
    (map.fits(entry.data.len(), entry.padded) && !(entry.padded && spills())) || map.ends_in_lob_contents(&entry.data)
}

fn is_padding(byte: u8) -> bool {
    matches!(byte, 0x00 | 0x40)
}
