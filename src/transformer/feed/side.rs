//! A row as it was before or after a change.

use std::sync::Arc;

use crate::journal::Entry;
use crate::schema::TableMap;
use crate::schema::row::{Cell, cells};
use crate::transformer::area::{fitting_value, patch, row_entry};
use crate::transformer::rows::image;
use crate::transformer::table::Table;
use crate::verdict::{Remedy, Stale};

pub(super) struct Side {
    pub map: Arc<TableMap>,
    key: Option<Vec<u8>>,
    row: Option<Vec<u8>>,
    /// The image in hex, where the map cannot read it or is in doubt.
    pub raw: Option<String>,
}

impl Side {
    /// Never fails: the image of a stale table, or the before-image of a value since mended, may be anything.
    pub fn of(table: &Table, entry: &Entry) -> Self {
        let (map, is_held) = (table.map(), !table.state.applies_changes());
        let at_alter = |stale: &Stale| stale.remedy == Remedy::Correction { at_alter: true };
        let altered = is_held && (table.state.stale().is_some_and(at_alter) || table.layout.is_changing());
        let readable = table.layout.can_read(entry) && !altered;
        let (mut key, mut row) = (Vec::with_capacity(64), Vec::with_capacity(2 * entry.data.len()));
        let has_key = if map.by_rrn() { entry.rrn != 0 } else { readable };
        let has_key = has_key && map.decode_key(&image(entry), &mut key).is_ok();
        let has_row = readable && map.decode_row(&image(entry), &mut row, &mut Vec::new()).is_ok();
        let raw = (entry.has_image() && (!has_row || is_held)).then(|| hex::encode_upper(&entry.data));
        Self { map: map.clone(), key: has_key.then_some(key), row: has_row.then_some(row), raw }
    }

    /// A data area after the entry. Without the bytes `before` it, a partial change is given only raw.
    pub fn of_area(table: &Table, before: Option<&[u8]>, entry: &Entry) -> Self {
        let map = table.map();
        match fitting_value(map, entry).ok().and_then(|value| patch(map, before, &value)) {
            Some(after) => Self::of(table, &row_entry(map, after)),
            None => Self { map: map.clone(), key: None, row: None, raw: Some(hex::encode_upper(&entry.data)) },
        }
    }

    /// Fills in the key fields that a minimized update leaves out, since they did not change.
    pub fn complete_key(&mut self, before: &Self) {
        if let (Some(key), Some(old_key)) = (&mut self.key, &before.key) {
            for (new, old) in cells(&std::mem::take(key)).zip(cells(old_key)) {
                if new == Cell::Absent { old } else { new }.write(key);
            }
        }
    }

    pub fn key(&self) -> Option<&[u8]> {
        self.key.as_deref()
    }

    pub fn row(&self) -> Option<&[u8]> {
        self.row.as_deref()
    }
}
