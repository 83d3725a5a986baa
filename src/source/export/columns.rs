//! The columns of `DISPLAY_JOURNAL` that are read, and their places in one export.

use crate::error::{Error, Result};
use crate::source::csv::CsvFile;

#[derive(Clone, Copy)]
pub enum Column {
    Timestamp,
    Sequence,
    Code,
    EntryType,
    Count,
    Cycle,
    Object,
    Data,
    Flag,
    Indicators,
    IgnoreOnApply,
    Minimized,
    OnFieldBoundary,
    Receiver,
    ReceiverLibrary,
    JobNumber,
    JobUser,
    JobName,
    Program,
}

/// In the order of [`Column`].
pub const NAMES: [&str; Column::Program as usize + 1] = [
    "ENTRY_TIMESTAMP",
    "SEQUENCE_NUMBER",
    "JOURNAL_CODE",
    "JOURNAL_ENTRY_TYPE",
    "COUNT_OR_RRN",
    "COMMIT_CYCLE",
    "OBJECT",
    "ENTRY_DATA",
    "INDICATOR_FLAG",
    "NULL_VALUE_INDICATORS",
    "IGNORE_ON_APPLY",
    "MINIMIZED_ENTRY_DATA",
    "MINIMIZED_ON_FIELD_BOUNDARY",
    "RECEIVER_NAME",
    "RECEIVER_LIBRARY",
    "JOB_NUMBER",
    "JOB_USER",
    "JOB_NAME",
    "PROGRAM_NAME",
];
/// Every export needs the columns up to the data.
const NEEDED: usize = Column::Data as usize + 1;

impl Column {
    pub fn name(self) -> &'static str {
        NAMES[self as usize]
    }
}

#[derive(Clone, Copy)]
pub struct Places([Option<usize>; NAMES.len()]);

impl Places {
    pub fn find(csv: &CsvFile) -> Result<Self> {
        let mut places = [None; NAMES.len()];
        for (place, name) in places.iter_mut().zip(NAMES) {
            *place = csv.column(name)?;
        }
        let missing: Vec<_> =
            (0..NEEDED).filter(|&column| places[column].is_none()).map(|column| NAMES[column]).collect();
        if !missing.is_empty() {
            return Err(Error::refused(format!(
                "the header row lacks {}; an export of DISPLAY_JOURNAL needs these columns, by name: {}",
                missing.join(", "),
                NAMES[..NEEDED].join(", ")
            )));
        }
        Ok(Self(places))
    }

    pub fn of(&self, column: Column) -> Option<usize> {
        self.0[column as usize]
    }

    /// The fields that no row is without. Spreadsheets leave off empty ones at the end.
    pub fn least_fields(&self) -> usize {
        self.0[..=Column::Count as usize].iter().flatten().max().map_or(0, |last| last + 1)
    }
}
