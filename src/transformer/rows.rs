//! Turns R entries into changes: pairs before- and after-images, decodes them, and hands them to the fold.

use hashbrown::HashMap;

use super::batch::{Action, Fault, FaultKind, RowChange};
use super::fold::Origin;
use super::table::{Output, Table};
use crate::journal::{Effect, Entry, EntryType, Minimized, Position};
use crate::name::{Name, ObjectName};
use crate::schema::row::{Cell, cells, is_whole};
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
    /// Of the latest change, until it commits.
    pub transaction: Option<Position>,
}

/// Whether an entry can be laid over a copy that may have it already.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Replayable {
    Yes,
    /// It changes a key, and could take another row for its own.
    No,
}

impl Rows {
    pub fn committed(&mut self) {
        (self.latest, self.transaction) = (None, None);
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
    matches!(effect, Effect::Row | Effect::Clear | Effect::AreaValue | Effect::AreaDeleted)
        && !matches!(entry.kind, EntryType::UB | EntryType::BR | EntryType::EB)
}

impl Table {
    pub(super) fn change_row(
        &mut self,
        commit: Position,
        entry: &Entry,
        rows: &mut Rows,
        output: &mut Output,
    ) -> Result<Replayable, String> {
        // Held entries, and those read with no commit entries, have only their cycle to tell their transaction by.
        rows.transaction = (entry.cycle != 0).then_some(Position { sequence: entry.cycle, ..commit });
        let record = (entry.table, entry.member, entry.rrn);
        // With no record number, only a repair shows that two rows shared a key, and over a copy none is recorded.
        let lacks_rrn = entry.cycle != 0 && entry.rrn == 0;
        let may_mistake_row = match entry.kind {
            EntryType::UB | EntryType::BR => {
                rows.set_latest_aside();
                self.identify(entry, &mut rows.old_key, output)?;
                self.collect_before_image(entry, &rows.old_key, output);
                rows.latest = Some(record);
                false
            }
            EntryType::DL | EntryType::DR => {
                self.identify(entry, &mut rows.key, output)?;
                self.collect_before_image(entry, &rows.key, output);
                self.counts.deletes += 1;
                self.emit(rows.transaction, entry, Some(&rows.key), None, output);
                lacks_rrn && entry.kind == EntryType::DR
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
                let old_key = is_update.then_some(if paired { &rows.old_key[..] } else { &rows.key });
                self.emit(rows.transaction, entry, old_key, Some((&rows.key, &rows.row)), output);
                // A minimized entry moves whichever row has the old key, and in a later copy that can be another.
                (partial || lacks_rrn) && old_key.is_some_and(|old_key| old_key != rows.key)
            }
        };
        Ok(if may_mistake_row { Replayable::No } else { Replayable::Yes })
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
        if is_partial(entry) && !is_whole(key) { Err(minimized("it leaves out the row's key")) } else { Ok(()) }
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
        Ok(is_partial(entry) && !is_whole(&rows.row))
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
        if !is_whole(&rows.key) {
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

    fn emit(
        &mut self,
        transaction: Option<Position>,
        entry: &Entry,
        old_key: Option<&[u8]>,
        new: Option<(&[u8], &[u8])>,
        output: &mut Output,
    ) {
        if !self.state.is_used() {
            self.report(Event::RowsApplied, output);
        }
        if let Some(images) = &mut self.before_images {
            output.bytes += images.note_change(old_key, new);
        }
        let moves = matches!((old_key, new), (Some(old_key), Some((key, _))) if old_key != key);
        match transaction {
            None if moves => self.enter_move(entry, output),
            _ => self.enter(transaction, output),
        }
        let may_share_key = (transaction.is_some() || moves) && !self.map().by_rrn();
        let rrn = u32::try_from(entry.rrn).ok().filter(|&rrn| may_share_key && rrn != 0);
        let sequence = entry.sequence;
        if self.unfolded {
            output.bytes += old_key.map_or(0, <[u8]>::len) + new.map_or(0, |(key, row)| key.len() + row.len());
            let new = new.map(|(key, row)| (key.to_vec(), row.to_vec()));
            let change = RowChange { sequence, old_key: old_key.map(<[u8]>::to_vec), new, rrn };
            if rrn.is_some() && change.takes_key() {
                self.fold.bypass();
            }
            return self.push(Action::Row(change), output);
        }
        let undoes = matches!(entry.kind, EntryType::UR | EntryType::DR);
        let origin = Origin { sequence, rrn: rrn.unwrap_or(0), undoes };
        output.bytes += self.fold.add(origin, old_key, new);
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
        if invalid.is_missing {
            invalid.to_string()
        } else {
            format!("{invalid}. Change {}, and run again", self.map().file)
        }
    }
}

pub(super) fn image(entry: &Entry) -> Image<'_> {
    Image { data: &entry.data, nulls: &entry.nulls, member: entry.member, rrn: entry.rrn }
}

fn is_partial(entry: &Entry) -> bool {
    entry.nulls.contains(&b'9')
}

fn minimized(cause: &str) -> String {
    format!("it is minimized, and {cause}. Set MINENTDTA(*NONE) with CHGJRN, then `load` the table")
}
