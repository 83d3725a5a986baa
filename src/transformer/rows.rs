//! Turns R entries into changes: pairs before- and after-images, decodes them, and hands them to the fold.

use hashbrown::HashMap;

use super::arrivals::Arrivals;
use super::batch::{Action, Fault, FaultKind, RowChange};
use super::file_entries::Effect;
use super::table::{Output, Table};
use crate::journal::{Entry, EntryType, Minimized};
use crate::name::{Name, ObjectName};
use crate::schema::row::{Cell, cells};
use crate::schema::{Image, InvalidValue};
use crate::verdict::Event;

type Record = (ObjectName, Name, u64);

/// Buffers that every table shares, and the keys of updates whose after-image is still to come.
#[derive(Default)]
pub(super) struct Rows {
    key: Vec<u8>,
    row: Vec<u8>,
    invalid_values: Vec<InvalidValue>,
    /// An after-image nearly always comes next, so the latest before-image stays out of the map.
    latest: Option<Record>,
    old_key: Vec<u8>,
    earlier: HashMap<Record, Vec<u8>>,
    pub arrivals: Arrivals,
}

impl Rows {
    pub fn forget_before_images(&mut self) {
        self.latest = None;
        self.earlier.clear();
    }

    /// Frees `old_key` for another record.
    fn set_latest_aside(&mut self) {
        if let Some(record) = self.latest.take() {
            self.earlier.insert(record, self.old_key.clone());
        }
    }

    /// Puts the record's key before the update into `old_key`, if its before-image was seen.
    fn recall(&mut self, record: Record) -> bool {
        if self.latest.take_if(|latest| *latest == record).is_some() {
            return true;
        }
        self.set_latest_aside();
        self.earlier.remove(&record).map(|key| self.old_key = key).is_some()
    }
}

/// Whether operators count the entry as a change: an update's two images are one.
pub(super) fn is_change(entry: &Entry, effect: Effect) -> bool {
    effect == Effect::Clear || (effect == Effect::Row && !matches!(entry.kind, EntryType::UB | EntryType::BR))
}

impl Table {
    pub(super) fn change_row(&mut self, entry: &Entry, rows: &mut Rows, output: &mut Output) -> Result<(), String> {
        let record = (entry.table, entry.member, entry.rrn);
        let sequence = entry.sequence;
        match entry.kind {
            EntryType::UB | EntryType::BR => {
                rows.set_latest_aside();
                self.identify(entry, &mut rows.old_key, output)?;
                rows.latest = Some(record);
            }
            EntryType::DL | EntryType::DR => {
                self.identify(entry, &mut rows.key, output)?;
                self.counts.deletes += 1;
                if self.vacates(&rows.key, entry, &mut rows.arrivals) {
                    self.emit(sequence, Some(&rows.key), None, output);
                }
            }
            _ => {
                let paired = matches!(entry.kind, EntryType::UP | EntryType::UR) && rows.recall(record);
                let is_update = paired || entry.kind == EntryType::UP;
                let partial = self.decode(entry, rows, output)?;
                if partial {
                    self.complete_key(rows, is_update, paired)?;
                }
                if is_update && !paired {
                    self.warn_of_after_images();
                }
                *(if is_update { &mut self.counts.updates } else { &mut self.counts.inserts }) += 1;
                let mut old_key = is_update.then_some(if paired { &rows.old_key } else { &rows.key });
                if old_key == Some(&rows.key) {
                    rows.arrivals.stay(entry, &rows.key);
                } else {
                    old_key = old_key.filter(|old_key| self.vacates(old_key, entry, &mut rows.arrivals));
                    if partial && old_key.is_none() {
                        return Err(minimized("it moves a row whose place another row has taken"));
                    }
                    rows.arrivals.arrive(entry, &rows.key, is_update);
                    // It moves whichever row has the old key, and in a later copy that can be another.
                    rows.arrivals.unsure |= partial;
                }
                self.emit(sequence, old_key.map(Vec::as_slice), Some((&rows.key, &rows.row)), output);
            }
        }
        Ok(())
    }

    /// Whether a key is left with no row when the entry's record leaves it.
    fn vacates(&mut self, key: &[u8], entry: &Entry, arrivals: &mut Arrivals) -> bool {
        let Some(arrival) = arrivals.leave(entry, key) else { return true };
        self.fold.displaces(arrival, key);
        false
    }

    /// Decodes the key of the row that a before-image or a delete is about.
    fn identify(&mut self, entry: &Entry, key: &mut Vec<u8>, output: &mut Output) -> Result<(), String> {
        if !self.map().by_rrn() {
            if !entry.has_image() {
                return Err(format!(
                    "it has no image, so the row's key is unknown. Journal the file with IMAGES(*BOTH) (CHGJRNOBJ), or \
                     take `key` out of {} to follow rows by record number; then `load` the table",
                    self.map().file
                ));
            }
            self.check_image(entry, output)?;
        }
        self.decode_key(entry, key)?;
        if is_partial(entry) && has_absent(key) { Err(minimized("it leaves out the row's key")) } else { Ok(()) }
    }

    /// Decodes an after-image into `rows.key` and `rows.row`. Says whether it leaves fields out.
    fn decode(&mut self, entry: &Entry, rows: &mut Rows, output: &mut Output) -> Result<bool, String> {
        self.check_image(entry, output)?;
        rows.row.clear();
        self.map()
            .decode_row(&image(entry), &mut rows.row, &mut rows.invalid_values)
            .map_err(|invalid| self.invalid(&invalid))?;
        self.decode_key(entry, &mut rows.key)?;
        for invalid in rows.invalid_values.drain(..) {
            let detail = format!("{}: {invalid}", self.map().describe_key(&rows.key));
            output.fault(Fault {
                table: Some(entry.table),
                sequence: entry.sequence,
                kind: FaultKind::InvalidValue,
                detail,
            });
        }
        Ok(is_partial(entry) && has_absent(&rows.row))
    }

    fn decode_key(&self, entry: &Entry, key: &mut Vec<u8>) -> Result<(), String> {
        if self.map().by_rrn() && entry.rrn == 0 {
            return Err("it has no record number, and the map has no `key`. Export COUNT_OR_RRN too".to_owned());
        }
        key.clear();
        self.map().decode_key(&image(entry), key).map_err(|invalid| self.invalid(&invalid))
    }

    fn check_image(&mut self, entry: &Entry, output: &mut Output) -> Result<(), String> {
        if entry.minimized == Minimized::File {
            return Err(minimized("MINENTDTA(*FILE) has made its image unreadable"));
        }
        self.fit(entry, output)?;
        // A file with no nullable column has no indicators at all. Any other has one a column.
        let (given, needed) = (entry.nulls.len(), self.map().needed_indicators());
        if (1..needed).contains(&given) {
            return Err(format!(
                "it has {given} null indicators, but {} has a nullable column at place {needed}. Correct the map, or \
                 extract again with a larger NULLINDLEN and keep the file from spreadsheets, which drop leading zeros",
                self.map().file
            ));
        }
        if entry.minimized == Minimized::Fields && entry.nulls.len() < self.map().columns.len() {
            return Err(minimized("its indicators do not say which fields it carries"));
        }
        Ok(())
    }

    /// Fills in the key fields that a minimized update leaves out, since they did not change.
    fn complete_key(&mut self, rows: &mut Rows, is_update: bool, paired: bool) -> Result<(), String> {
        if !is_update {
            return Err(minimized("it adds a row, and leaves fields out"));
        }
        // What is left out is only in the replica, so this cannot be folded into a whole row.
        self.unfolded = true;
        if has_absent(&rows.key) {
            if !paired {
                return Err(minimized("it leaves out the row's key"));
            }
            let carried = std::mem::take(&mut rows.key);
            for (new, old) in cells(&carried).zip(cells(&rows.old_key)) {
                if matches!(new, Cell::Absent) { old } else { new }.write(&mut rows.key);
            }
        }
        Ok(())
    }

    fn emit(&mut self, sequence: u64, old_key: Option<&[u8]>, new: Option<(&[u8], &[u8])>, output: &mut Output) {
        if !self.state.is_used() {
            self.report(Event::RowsApplied, output);
        }
        if self.unfolded {
            output.bytes += old_key.map_or(0, <[u8]>::len) + new.map_or(0, |(key, row)| key.len() + row.len());
            let new = new.map(|(key, row)| (key.to_vec(), row.to_vec()));
            return self.push(Action::Row(RowChange { sequence, old_key: old_key.map(<[u8]>::to_vec), new }), output);
        }
        let stays = old_key.is_some() && old_key == new.map(|(key, _)| key);
        if let Some(old_key) = old_key.filter(|_| !stays) {
            output.bytes += self.fold.put(sequence, old_key, true, None);
        }
        if let Some((key, row)) = new {
            output.bytes += self.fold.put(sequence, key, stays, Some(row));
        }
    }

    fn warn_of_after_images(&mut self) {
        if !self.map().by_rrn() && !std::mem::replace(&mut self.warned_of_after_images, true) {
            tracing::warn!(
                "{}: an update has no before-image, so it is applied as an upsert, and a changed key would leave the \
                 old row behind. Journal the file with IMAGES(*BOTH)",
                self.name()
            );
        }
    }

    fn invalid(&self, invalid: &InvalidValue) -> String {
        format!("{invalid}. Correct the column's type, or set its `invalid`, in {}, and run again", self.map().file)
    }
}

pub(super) fn image(entry: &Entry) -> Image<'_> {
    Image { data: &entry.data, nulls: &entry.nulls, member: entry.member, rrn: entry.rrn }
}

fn is_partial(entry: &Entry) -> bool {
    entry.nulls.contains(&b'9')
}

fn has_absent(row: &[u8]) -> bool {
    cells(row).any(|cell| matches!(cell, Cell::Absent))
}

fn minimized(cause: &str) -> String {
    format!("it is minimized, and {cause}. Set MINENTDTA(*NONE) with CHGJRN, then `load` the table")
}
