//! When a changed map takes over from the one that the replica remembers.
//!
//! A map that was changed for an ALTER must wait for it, since older images still have the old layout. A map that was
//! merely corrected should serve at once. With no ALTER in sight, the images tell which it is, if the two maps differ in
//! size; any other change is taken as a correction.

use std::cmp::Ordering;
use std::sync::Arc;

use super::batch::Action;
use super::rows::image;
use super::table::{Output, Table};
use crate::journal::{Entry, Minimized, Position};
use crate::schema::TableMap;
use crate::schema::row::{Cell, cells};
use crate::verdict::{Doubt, TableVerdict};

pub(super) struct Layout {
    pub current: Arc<TableMap>,
    /// The map in the folder, while it differs.
    next: Option<Arc<TableMap>>,
    /// An ALTER is known that `next` may be meant for.
    alter_ahead: bool,
    /// The transaction of the last ALTER: one statement can write several entries.
    altered_at: Option<Position>,
}

impl Layout {
    pub fn new(stored: Arc<TableMap>, map: Arc<TableMap>, alter_ahead: bool) -> Self {
        let (current, next) = if stored.text == map.text { (map, None) } else { (stored, Some(map)) };
        Self { current, next, alter_ahead, altered_at: None }
    }

    pub fn next(&self) -> Option<&Arc<TableMap>> {
        self.next.as_ref()
    }

    pub fn fits(&self, entry: &Entry) -> bool {
        fits(&self.current, entry)
    }

    /// Whether the entry has an image that fits, and says which fields that carries.
    pub fn can_read(&self, entry: &Entry) -> bool {
        let says_what_it_carries = match entry.minimized {
            Minimized::No => true,
            Minimized::Fields => entry.nulls.len() >= self.current.columns.len(),
            Minimized::File => false,
        };
        entry.has_image() && says_what_it_carries && self.fits(entry)
    }

    /// Whether `map` serves now or may come to, and fits the entry's image.
    pub fn may_read(&self, map: &Arc<TableMap>, entry: &Entry) -> bool {
        self.next.iter().chain([&self.current]).any(|own| Arc::ptr_eq(own, map)) && fits(map, entry)
    }

    /// Whether the map in the folder reads records differently.
    pub fn is_changing(&self) -> bool {
        self.next.as_ref().is_some_and(|next| !next.same_layout(&self.current))
    }
}

impl Table {
    pub(super) fn adopt_correction(&mut self, output: &mut Output) {
        if self.name().is_data_area() {
            return self.remap_area(output);
        }
        let Layout { current, next: Some(next), alter_ahead, .. } = &self.layout else { return };
        if next.same_layout(current) || !(*alter_ahead || next.resizes(current)) {
            self.correct(output);
        }
    }

    pub(super) fn correct(&mut self, output: &mut Output) {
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
        let fitting = self.layout.next.clone().filter(|next| fits(next, entry));
        match (self.layout.fits(entry), fitting) {
            (false, None) => return Err(self.misfit(entry)),
            (true, Some(next)) if !self.layout.alter_ahead => self.weigh(&next, entry, output),
            (true, _) => {}
            // An extract of R entries alone shows an ALTER only by its longer images.
            (false, Some(next)) if next.extends(self.map()) && self.state.is_used() => self.add_columns(output),
            // The map that was waiting is a correction, or the remembered one came too early.
            (false, Some(_)) => self.correct(output),
        }
        Ok(())
    }

    /// Chooses by the values where both maps fit an image, as they do if it is padded.
    fn weigh(&mut self, next: &TableMap, entry: &Entry, output: &mut Output) {
        let is_untried = !self.state.is_used() && self.state.verdict() == TableVerdict::Unproven(Doubt::NotLoaded);
        if next.extends(self.map()) && !is_untried {
            return;
        }
        let ((old_invalid, old_row), (new_invalid, new_row)) = (read(self.map(), entry), read(next, entry));
        match new_invalid.cmp(&old_invalid) {
            Ordering::Less => self.correct(output),
            Ordering::Equal if old_row != new_row && is_untried => self.correct(output),
            Ordering::Equal if old_row != new_row => self.doubt(Doubt::MapChanged, output),
            _ => {}
        }
    }

    fn misfit(&self, entry: &Entry) -> String {
        let length = match entry.padded {
            true => format!(
                "at least {}",
                entry.data.iter().rposition(|&byte| !is_padding(byte)).map_or(0, |last| last + 1)
            ),
            false => entry.data.len().to_string(),
        };
        let describes = |map: &Arc<TableMap>| format!("{} describes {}", map.file, map.width());
        let waiting = self.layout.next.as_ref().map(|next| format!(", and {}", describes(next))).unwrap_or_default();
        format!(
            "its image has {length} bytes, but {}{waiting}. Correct the map (`jrnsync map` writes one), and run again. \
             Up to an ALTER, the map must describe the table as it was before it",
            describes(self.map())
        )
    }

    fn add_columns(&mut self, output: &mut Output) {
        let known = self.map().columns.len();
        self.adopt(output);
        let map = self.map().clone();
        // The source gives old rows a value without journaling it.
        let mut added = map.fields.iter().filter(|field| field.column >= Some(known));
        let unknown =
            added.find(|field| field.identity || (field.default_of_older_rows().is_none() && !field.default_null));
        if let Some(field) = unknown {
            self.doubt(Doubt::AddedColumn(field.name.clone()), output);
        }
    }

    fn adopt(&mut self, output: &mut Output) {
        if let Some(next) = self.layout.next.take() {
            self.enter(None, output);
            self.seal(output);
            self.before_images.iter_mut().for_each(|images| images.start_again(output));
            self.layout.current = next;
            self.push(Action::Adopt, output);
        }
    }
}

/// How many values are invalid, and the values as text, since a wider field may have another type.
fn read(map: &TableMap, entry: &Entry) -> (usize, Vec<Option<String>>) {
    let (mut row, mut invalid) = (Vec::new(), Vec::new());
    let stops = map.decode_row(&image(entry), &mut row, &mut invalid).is_err();
    let values = map.fields.iter().zip(cells(&row)).map(|(field, cell)| match cell {
        Cell::Value(value) => Some(field.value_type.render(value)),
        Cell::Null | Cell::Absent => None,
    });
    (if stops { usize::MAX } else { invalid.len() }, values.collect())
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
