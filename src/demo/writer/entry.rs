//! Entries as they are written, and who writes them.

use jiff::civil::DateTime;

use super::table::Table;

pub(super) const RECEIVER_LIBRARY: &str = "JRNLIB";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Job {
    pub number: u32,
    pub user: &'static str,
    pub name: &'static str,
    pub program: &'static str,
}

/// A job's commit cycle, or with id 0 its work outside commitment control.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cycle {
    pub id: u64,
    pub job: Job,
}

/// Work outside commitment control, by a batch job.
pub const NO_CYCLE: Cycle = Job { number: 104_200, user: "QPGMR", name: "BATCH", program: "UPDATE" }.no_cycle();

impl Job {
    pub const fn no_cycle(self) -> Cycle {
        Cycle { id: 0, job: self }
    }
}

/// The fields are open, so that a test can select entries by them, or damage them.
#[derive(Clone, Debug)]
pub struct Entry {
    pub sequence: u64,
    pub time: DateTime,
    /// The journal code and the entry type, such as `R PT`.
    pub kind: &'static str,
    pub cycle: Cycle,
    pub table: Option<Table>,
    pub rrn: u64,
    pub flag: u8,
    pub ignore_on_apply: bool,
    /// JOMINESD: 0 for a whole image, 1 for `*FILE`, 2 for `*FLDBDY`.
    pub minimized: u8,
    /// The receiver's number: 1 is `JRNLIB/RCV0001`.
    pub receiver: u32,
    pub nulls: String,
    pub data: Vec<u8>,
    /// Of a record's LOBs, with their separators. They follow the data, but not in an outfile.
    pub contents: Vec<u8>,
}

impl Entry {
    /// Whether the entry is about any member of the table.
    pub fn concerns(&self, table: &Table) -> bool {
        self.object()[..2] == [&table.0.file, &table.0.library]
    }

    pub(super) fn code_and_type(&self) -> (&'static str, &'static str) {
        self.kind.split_once(' ').unwrap_or((self.kind, ""))
    }

    /// File, library and member. An entry about the whole file names no member.
    pub(super) fn object(&self) -> [&str; 3] {
        match &self.table {
            Some(Table(table)) if self.kind.starts_with('D') => [&table.file, &table.library, ""],
            Some(Table(table)) => [&table.file, &table.library, &table.member],
            None => [""; 3],
        }
    }
}

pub(super) fn receiver_name(number: u32) -> String {
    format!("RCV{number:04}")
}
