//! CSV exports of `QSYS2.DISPLAY_JOURNAL`, read by column name, with the entry data in hex.

mod cells;
mod columns;
mod decoder;
mod names;

use std::fmt;

pub(super) use self::cells::{Timestamps, hex};
use self::columns::{Column, Places};
use self::decoder::{ExportEntries, ImageSizes, Row};
use super::csv::{CsvFile, CsvRows, LongFields};
use super::date_format::today;
use super::pinned::PinnedFile;
use super::{JobDateFormat, ReadOptions};
use crate::error::Result;
use crate::schema::{CodePage, SHORTEST_CAST};

const SAMPLE_ROWS: usize = 1000;
/// Longer than any timestamp.
const SAMPLE_CELL: usize = 64;

pub struct Export {
    csv: CsvFile,
    places: Places,
    date_format: JobDateFormat,
    doubt: Option<String>,
    data_room: usize,
    code_page: CodePage,
}

impl Export {
    /// `None` if no row near the top names a column of `DISPLAY_JOURNAL`.
    pub fn recognize(file: &PinnedFile, options: &ReadOptions) -> Result<Option<Self>> {
        let Some(csv) = CsvFile::with_header(file, &columns::NAMES)? else { return Ok(None) };
        let places = Places::find(&csv)?;
        let mut rows = csv.rows()?.with(LongFields::EntryData);
        let (mut timestamps, mut data_room) = (Vec::new(), SHORTEST_CAST);
        for _ in 0..SAMPLE_ROWS {
            let Some(csv) = rows.read()? else { break };
            let row = Row { csv, places: &places };
            // Longer data shows that the query had a longer cast.
            data_room = data_room.max(row.cell(Column::Data).len() / 2);
            let timestamp = row.cell(Column::Timestamp);
            timestamps.extend((row.is_entry() && timestamp.len() <= SAMPLE_CELL).then(|| timestamp.to_vec()));
        }
        let date = |cell: &[u8], format| Some(cells::timestamp(cell, format).ok()?.civil().date());
        let read = |format| timestamps.iter().map(|cell| date(cell, format)).collect();
        let (date_format, doubt) = match options.date_format {
            Some(format) => (format, None),
            // If no format fits, reading the entries names the line.
            None => {
                JobDateFormat::choose(Column::Timestamp.name(), today(), read).unwrap_or((JobDateFormat::Mdy, None))
            }
        };
        Ok(Some(Self { csv, places, date_format, doubt, data_room, code_page: options.code_page()? }))
    }

    pub fn entries(&self) -> Result<ExportEntries> {
        Ok(self.entries_of(self.csv.rows()?, None))
    }

    pub fn ranges(&self, count: u64) -> Option<Vec<ExportEntries>> {
        let sizes = ImageSizes::default();
        Some(self.csv.ranges(count)?.into_iter().map(|rows| self.entries_of(rows, Some(sizes.clone()))).collect())
    }

    fn entries_of(&self, rows: CsvRows, sizes: Option<ImageSizes>) -> ExportEntries {
        ExportEntries::new(rows.with(LongFields::EntryData), self.places, self.date_format, self.code_page, sizes)
    }

    pub fn doubt(&self) -> Option<&str> {
        self.doubt.as_deref()
    }

    pub fn data_room(&self) -> usize {
        self.data_room
    }

    pub fn has_indicators(&self) -> bool {
        self.places.of(Column::Indicators).is_some()
    }
}

impl fmt::Display for Export {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CSV export of DISPLAY_JOURNAL, separated by {}", self.csv.separator_name())
    }
}
