//! Turns E entries into changes of a data area's one row. Each is laid over the area's bytes, and the result takes the
//! path of any record image.

use super::batch::Action;
use super::rows::Rows;
use super::table::{Output, Table};
use crate::journal::{AreaValue, Entry, EntryType, Position};
use crate::schema::TableMap;
use crate::verdict::{Doubt, Event, TableVerdict};

#[derive(Default)]
pub(super) struct Area {
    /// Those of its row, if the replica is known to have one.
    pub bytes: Option<Vec<u8>>,
    /// Its last entry was its creation, which an `E EG` follows if its library starts the journaling.
    pub is_new: bool,
    /// The batch has a proof of it.
    pub has_proof: bool,
}

impl Table {
    pub(super) fn set_area_bytes(&mut self, bytes: Option<Vec<u8>>) {
        // Any others were not written under this map.
        self.area.bytes = bytes.filter(|bytes| self.state.is_used() && bytes.len() == self.map().width());
    }

    /// Takes an `E EA`, `E EB` or `E EE`.
    pub(super) fn change_area(
        &mut self,
        commit: Position,
        entry: &Entry,
        rows: &mut Rows,
        output: &mut Output,
    ) -> Result<(), String> {
        let value = fitting_value(self.map(), entry)?;
        let (is_whole, patched) =
            (value.bytes.len() == self.map().width(), patch(self.map(), self.area.bytes.as_deref(), &value));
        match patched {
            // A copy that is still ahead has later bytes.
            Some(before) if entry.kind == EntryType::EB => {
                if self.area.bytes.as_ref().is_some_and(|known| *known != before) && self.state.copy_end().is_none() {
                    self.doubt(Doubt::AreaDiffers(entry.sequence), output);
                }
            }
            Some(after) => {
                self.write_area(commit, entry.sequence, after, rows, output)?;
                // The whole value is all that there is to know, as after a clear. Proving a busy counter once a batch
                // lets its changes fold.
                if is_whole && !(self.area.has_proof && self.state.verdict() == TableVerdict::Proven) {
                    self.report(Event::Cleared(commit), output);
                    self.area.has_proof = true;
                }
            }
            None if entry.kind == EntryType::EB => {}
            None => self.doubt(Doubt::AreaUnknown(entry.sequence), output),
        }
        Ok(())
    }

    pub(super) fn delete_area(&mut self, output: &mut Output) {
        self.counts.deletes += 1;
        self.empty_area(output);
    }

    /// An area has no ALTER to wait for, so a changed map serves at once, and reads the bytes anew if it can.
    pub(super) fn remap_area(&mut self, output: &mut Output) {
        let Some(next) = self.layout.next().cloned() else { return };
        if !self.layout.is_changing() {
            return self.correct(output);
        }
        let kept = self.area.bytes.take().filter(|_| next.reads_area_of(self.map()));
        // Only an empty table gets other columns.
        if self.state.is_used() && next.target == self.map().target {
            self.empty_area(output);
        }
        self.correct(output);
        if let Some(mut bytes) = kept {
            next.hide_skipped(&mut bytes);
            if let Err(cause) = self.write_area(Position::default(), 0, bytes, &mut Rows::default(), output) {
                tracing::warn!("{}: its value is dropped, since the new map cannot read it: {cause}", self.name());
            }
        }
    }

    fn write_area(
        &mut self,
        commit: Position,
        sequence: u64,
        bytes: Vec<u8>,
        rows: &mut Rows,
        output: &mut Output,
    ) -> Result<(), String> {
        let mut row = row_entry(self.map(), bytes);
        row.sequence = sequence;
        if self.area.bytes.is_none() {
            self.empty_area(output);
            row.kind = EntryType::PT;
        }
        self.change_row(commit, &row, rows, output)?;
        self.area.bytes = Some(row.data);
        Ok(())
    }

    fn empty_area(&mut self, output: &mut Output) {
        self.area.bytes = None;
        self.push(Action::Clear { member: None, after_rrn: None }, output);
    }
}

/// The update that gives the area's row these bytes.
pub(super) fn row_entry(map: &TableMap, data: Vec<u8>) -> Entry {
    Entry { kind: EntryType::UP, table: map.source, rrn: TableMap::AREA_RRN, data, ..Entry::default() }
}

/// The area's bytes with the value laid over them, unless some are not known.
pub(super) fn patch(map: &TableMap, known: Option<&[u8]>, value: &AreaValue) -> Option<Vec<u8>> {
    let mut bytes = if value.bytes.len() == map.width() { value.bytes.clone() } else { known?.to_vec() };
    bytes.get_mut(value.start..value.end())?.copy_from_slice(&value.bytes);
    map.hide_skipped(&mut bytes);
    Some(bytes)
}

/// The entry's value, or why the map cannot be this area's.
pub fn fitting_value(map: &TableMap, entry: &Entry) -> Result<AreaValue, String> {
    let value = entry.area_value().map_err(|unreadable| format!("it {unreadable}"))?;
    let (length, width, file) = (value.end(), map.width(), &map.file);
    let cause = match value.decimals {
        Some(decimals) if !map.is_decimal_area(length, decimals) => {
            format!(
                "it has a *DEC value, for which {file} needs one column of type packed({},{decimals})",
                2 * length - 1
            )
        }
        _ if length > width || (value.is_all && length < width) => {
            let at_least = if value.is_all { "" } else { "at least " };
            format!("the data area has {at_least}{length} bytes, but {file} describes {width}")
        }
        _ => return Ok(value),
    };
    Err(format!("{cause}. Correct the map, and run again"))
}
