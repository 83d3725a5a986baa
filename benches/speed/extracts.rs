//! A folder of maps and of one journal's extracts, written in flat memory.

use std::path::PathBuf;

use jrnsync::demo::writer::{Cycle, Entry, ExtractFile, Format, Journal, Outfile, Slot, Value};
use tempfile::TempDir;

use crate::Result;
use crate::workloads::{Change, Shape, Transactions};

pub struct Extracts<'a> {
    pub journal: Journal,
    /// Of the next extract. At first `*TYPE5`, with room for the longest row.
    pub format: Format,
    /// If this is set, it gets every entry that is written.
    pub kept: Option<Vec<Entry>>,
    tables: &'a [Shape],
    folder: TempDir,
    file: Option<ExtractFile>,
}

impl<'a> Extracts<'a> {
    pub fn new(tables: &'a [Shape]) -> Result<Self> {
        let width = |shape: &Shape| shape.table.record(1, &vec![Value::Null; shape.columns.len()]).image.len();
        let room = tables.iter().map(width).fold(130, usize::max);
        let format = Outfile::new(5).nulls(Slot::Varying(10)).data(Slot::Varying(room)).into();
        let extracts =
            Self { journal: Journal::new(), format, kept: None, tables, folder: tempfile::tempdir()?, file: None };
        tables.iter().try_for_each(|shape| shape.table.write_map(extracts.maps()))?;
        Ok(extracts)
    }

    pub fn maps(&self) -> PathBuf {
        self.path("maps")
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes an extract of all that `fill` journals.
    pub fn write(&mut self, name: &str, fill: impl FnOnce(&mut Self) -> Result<()>) -> Result<PathBuf> {
        let path = self.path(name);
        self.file = Some(ExtractFile::create(&path, self.format)?);
        fill(self)?;
        self.flush()?;
        self.file.take().map(ExtractFile::finish).transpose()?;
        // Otherwise its pages would go to the disk in the middle of a measurement.
        std::fs::File::open(&path)?.sync_all()?;
        Ok(path)
    }

    pub fn of(&mut self, name: &str, mut transactions: Transactions) -> Result<PathBuf> {
        self.write(name, |extracts| {
            transactions.try_for_each(|changes| {
                let cycle = extracts.begin();
                changes.iter().try_for_each(|change| extracts.change(cycle, change))?;
                extracts.journal.commit(cycle);
                Ok(())
            })
        })
    }

    /// A cycle that is sure to commit.
    pub fn begin(&mut self) -> Cycle {
        let cycle = self.journal.begin();
        self.journal.never_roll_back(cycle);
        cycle
    }

    pub fn change(&mut self, cycle: Cycle, change: &Change) -> Result<()> {
        let (table, rrn) = (&self.tables[change.table].table, change.rrn.into());
        let kinds = if change.before.is_some() && change.after.is_some() { ["R UB", "R UP"] } else { ["R DL", "R PT"] };
        for (kind, row) in kinds.into_iter().zip([&change.before, &change.after]) {
            if let Some(row) = row {
                self.journal.row_entry(cycle, kind, &table.record(rrn, row));
            }
        }
        if self.journal.entries().len() >= 1000 { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let entries = self.journal.take();
        self.kept.iter_mut().for_each(|kept| kept.extend_from_slice(&entries));
        Ok(self.file.as_mut().ok_or("no extract is being written")?.append(&entries)?)
    }
}
