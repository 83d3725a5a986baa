//! Rows of an export to entries.

use std::sync::{Arc, Mutex, PoisonError};

use hashbrown::HashMap;

use super::cells::{self, ROUNDED, Reading, STRIPPED, Timestamps};
use super::columns::{Column, Places};
use super::names::Names;
use crate::error::{Error, Result};
use crate::journal::{Entries, Entry, EntryType, Minimized};
use crate::name::ObjectName;
use crate::schema::{CodePage, has_lob_run};
use crate::source::csv::{CsvRow, CsvRows};
use crate::source::{JobDateFormat, read_data_names};

/// A spreadsheet keeps 15 digits of a number.
const SPREADSHEET_LIMIT: u64 = 1_000_000_000_000_000;
const CUT_SHORT: &str = "ends with the file, which is cut short; transfer it again";
const SHOWN_LENGTH: usize = 40;

/// A row whose cells are found by column.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub csv: CsvRow<'a>,
    pub places: &'a Places,
}

impl<'a> Row<'a> {
    #[inline]
    pub fn cell(self, column: Column) -> &'a [u8] {
        self.places.of(column).map_or(&[], |place| cells::plain(self.csv.get(place)))
    }

    /// False for an empty row, and for the header of a second export that was appended.
    pub fn is_entry(self) -> bool {
        let header = self.cell(Column::Code).eq_ignore_ascii_case(Column::Code.name().as_bytes());
        !header && !self.csv.is_blank()
    }

    #[inline]
    pub fn read<T>(self, column: Column, read: impl FnOnce(&[u8]) -> Reading<T>) -> Result<T> {
        read(self.cell(column)).map_err(|cause| self.refuse(column, cause))
    }

    #[cold]
    pub fn refuse(self, column: Column, cause: &str) -> Error {
        let cell = self.places.of(column).map_or(&[][..], |place| self.csv.get(place).trim_ascii());
        let shown = String::from_utf8_lossy(&cell[..cell.len().min(SHOWN_LENGTH)]);
        let more = if cell.len() > SHOWN_LENGTH { "…" } else { "" };
        self.csv.locate(Error::refused(format!("{} {shown:?}{more} {cause}", column.name())))
    }
}

pub struct ExportEntries {
    rows: CsvRows,
    places: Places,
    decoder: Decoder,
}

impl ExportEntries {
    pub fn new(
        rows: CsvRows,
        places: Places,
        date_format: JobDateFormat,
        code_page: CodePage,
        sizes: Option<ImageSizes>,
    ) -> Self {
        let (timestamps, (names, images)) = (Timestamps::new(date_format), Default::default());
        Self { rows, places, decoder: Decoder { timestamps, code_page, last_sequence: 0, names, images, sizes } }
    }
}

impl Entries for ExportEntries {
    fn read(&mut self, entry: &mut Entry) -> Result<bool> {
        while let Some(csv) = self.rows.read()? {
            let row = Row { csv, places: &self.places };
            if row.is_entry() {
                csv.require_fields(self.places.least_fields())?;
                return self.decoder.decode(row, entry).map(|()| true);
            }
        }
        Ok(false)
    }
}

/// The sizes of a table's last image. An image that was cut can still be valid hex, so each is compared with the one
/// before.
#[derive(Clone, Copy)]
struct Image {
    length: usize,
    indicators: usize,
    /// A spreadsheet would take its hex for a number.
    numeric: bool,
    /// It has the contents of LOBs, so the table's data has no one length.
    has_lobs: bool,
}

/// Where a file is read in ranges, no range sees the image before its first. So each table must have one size in all.
pub type ImageSizes = Arc<Mutex<HashMap<ObjectName, (usize, usize)>>>;

struct Decoder {
    timestamps: Timestamps,
    code_page: CodePage,
    last_sequence: u64,
    names: Names,
    images: HashMap<ObjectName, Image>,
    sizes: Option<ImageSizes>,
}

impl Decoder {
    fn decode(&mut self, row: Row<'_>, entry: &mut Entry) -> Result<()> {
        let last = self.last_sequence;
        entry.sequence = row.read(Column::Sequence, |cell| match cells::number(cell)? {
            _ if cell.is_empty() => Err("is no number; remove the row if it is not an entry"),
            sequence if sequence == last && sequence >= SPREADSHEET_LIMIT => Err(ROUNDED),
            sequence => Ok(sequence),
        })?;
        self.last_sequence = entry.sequence;
        entry.time = row.read(Column::Timestamp, |cell| self.timestamps.read(cell))?;
        entry.kind = entry_type(row)?;
        entry.cycle = row.read(Column::Cycle, cells::number)?;
        entry.flag = row.read(Column::Flag, cells::flag)?;
        if entry.kind == EntryType::RB && row.places.of(Column::Flag).is_none() {
            let cause = "only INDICATOR_FLAG says whether this rollback was complete; export again with that column";
            return Err(row.csv.locate(Error::refused(cause)));
        }
        entry.ignore_on_apply = row.read(Column::IgnoreOnApply, cells::switch)?;
        entry.padded = false;
        let cut = |cause| if row.csv.is_unfinished() && cause == STRIPPED { CUT_SHORT } else { cause };
        row.read(Column::Data, |cell| cells::hex(cell, &mut entry.data).map_err(cut))?;
        self.names.decode(row, entry)?;
        if entry.kind.code() == b'R' {
            decode_row_fields(row, entry)?;
            self.compare_image(row, entry)?;
        } else {
            (entry.rrn, entry.minimized) = (cells::number(row.cell(Column::Count)).unwrap_or(0), Minimized::No);
            entry.nulls.clear();
            if entry.kind.code() == b'D' {
                self.images.remove(&entry.table);
            }
        }
        read_data_names(entry, self.code_page);
        Ok(())
    }

    fn compare_image(&mut self, row: Row<'_>, entry: &Entry) -> Result<()> {
        let announced = entry.flag == b'1' && matches!(entry.kind, EntryType::UB | EntryType::DL | EntryType::DR);
        if entry.data.is_empty() && (announced || entry.has_image()) {
            return Err(row.refuse(Column::Data, "is empty, though the entry has an image: the row is cut short"));
        }
        if !entry.has_image() || entry.minimized != Minimized::No {
            return Ok(());
        }
        let numeric = row.cell(Column::Data).iter().all(u8::is_ascii_digit);
        let mut image = Image { length: entry.data.len(), indicators: entry.nulls.len(), numeric, has_lobs: false };
        let (size, mut is_first) = ((image.length, image.indicators), false);
        let known = self.images.entry(entry.table).or_insert_with(|| {
            is_first = true;
            Image { has_lobs: has_lob_run(&entry.data), ..image }
        });
        if let Some(sizes) = self.sizes.as_ref().filter(|_| is_first || size != (known.length, known.indicators))
            && *sizes.lock().unwrap_or_else(PoisonError::into_inner).entry(entry.table).or_insert(size) != size
        {
            return Err(row.refuse(Column::Data, "has another size elsewhere in the file"));
        }
        image.has_lobs = if image.length == known.length { known.has_lobs } else { has_lob_run(&entry.data) };
        let last = std::mem::replace(known, image);
        let shorter = if image.length < last.length { image } else { last };
        if image.length < last.length && row.csv.is_unfinished() && !image.has_lobs {
            Err(row.refuse(Column::Data, CUT_SHORT))
        } else if image.length != last.length && shorter.numeric && !image.has_lobs && !last.has_lobs {
            Err(row.refuse(Column::Data, &format!("or that of the table's previous row {STRIPPED}")))
        } else if image.length == last.length && image.indicators != last.indicators {
            Err(row.refuse(Column::Indicators, &format!("or that of the table's previous row {STRIPPED}")))
        } else {
            Ok(())
        }
    }
}

fn entry_type(row: Row<'_>) -> Result<EntryType> {
    let code = row.read(Column::Code, |cell| match cell {
        [code] if code.is_ascii_alphabetic() => Ok(code.to_ascii_uppercase()),
        _ => Err("is not one letter"),
    })?;
    row.read(Column::EntryType, |cell| match cell {
        [first, second] => Ok(EntryType([code, first.to_ascii_uppercase(), second.to_ascii_uppercase()])),
        // Programs choose the type of their own entries, and a spreadsheet makes 00 a number.
        _ if !b"RCFDJ".contains(&code) => Ok(EntryType([code, b'?', b'?'])),
        _ => Err("is not two characters"),
    })
}

fn decode_row_fields(row: Row<'_>, entry: &mut Entry) -> Result<()> {
    entry.rrn = row.read(Column::Count, cells::number)?;
    row.read(Column::Indicators, |cell| cells::indicators(cell, &mut entry.nulls))?;
    let unrecorded = entry.nulls.contains(&b'9');
    let minimized = row.read(Column::Minimized, cells::switch)?.unwrap_or(unrecorded);
    entry.minimized = match (minimized, row.read(Column::OnFieldBoundary, cells::switch)?.unwrap_or(unrecorded)) {
        (false, _) => Minimized::No,
        (true, false) => Minimized::File,
        (true, true) => Minimized::Fields,
    };
    Ok(())
}
