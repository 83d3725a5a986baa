//! Extracts as files.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::entry::Entry;
use super::export;
use super::outfile::{Outfile, Records};

const BUFFER_SIZE: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Outfile(Outfile),
    /// An export of `DISPLAY_JOURNAL`.
    Csv,
}

impl From<Outfile> for Format {
    fn from(outfile: Outfile) -> Self {
        Self::Outfile(outfile)
    }
}

impl Format {
    /// `*TYPE1` to `*TYPE5`, with room for the longest entry. [`Outfile`] has the other choices.
    pub fn outfile(number: u8) -> Self {
        Outfile::new(number).into()
    }

    /// Writes a whole extract, gzipped if its name ends in `.gz`.
    pub fn write(self, path: impl AsRef<Path>, entries: &[Entry]) -> io::Result<()> {
        let mut file = ExtractFile::create(path, self)?;
        file.append(entries)?;
        file.finish()
    }
}

/// An extract that is written piece by piece. The first piece sets the size of a calculated slot.
pub struct ExtractFile {
    format: Format,
    records: Option<Records>,
    buffer: Vec<u8>,
    sink: Sink,
}

enum Sink {
    Plain(File),
    Gzip(GzEncoder<File>),
}

impl ExtractFile {
    /// The file is gzipped if its name ends in `.gz`.
    pub fn create(path: impl AsRef<Path>, format: impl Into<Format>) -> io::Result<Self> {
        let (file, format) = (File::create(&path)?, format.into());
        let sink = match path.as_ref().extension() {
            Some(extension) if extension == "gz" => Sink::Gzip(GzEncoder::new(file, Compression::fast())),
            _ => Sink::Plain(file),
        };
        let buffer = if format == Format::Csv { export::HEADER.into() } else { Vec::new() };
        Ok(Self { format, records: None, buffer, sink })
    }

    pub fn append(&mut self, entries: &[Entry]) -> io::Result<()> {
        for entry in entries {
            match self.format {
                Format::Csv => export::put(&mut self.buffer, entry)?,
                Format::Outfile(outfile) => {
                    self.records
                        .get_or_insert_with(|| Records::sized_for(outfile, entries))
                        .put(&mut self.buffer, entry)?;
                }
            }
            if self.buffer.len() >= BUFFER_SIZE {
                self.flush()?;
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.flush()?;
        match self.sink {
            Sink::Plain(_) => Ok(()),
            Sink::Gzip(encoder) => encoder.finish().map(drop),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match &mut self.sink {
            Sink::Plain(file) => file.write_all(&self.buffer)?,
            Sink::Gzip(encoder) => encoder.write_all(&self.buffer)?,
        }
        self.buffer.clear();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Column, Journal, Slot, Table, ebcdic};
    use super::*;
    use crate::row;

    #[test]
    fn fields_lie_at_the_offsets_that_ibm_documents() {
        let table = Table::new("SHOP/STOCK", [Column::char("ITEM", 4).nullable()]);
        let mut journal = Journal::new();
        let cycle = journal.begin();
        journal.insert(cycle, &table, row!["BOLT"]);
        let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        for (number, object, cycle, data) in
            [(1, 66, 113, 125), (2, 66, 113, 155), (3, 80, 127, 221), (4, 80, 127, 221), (5, 115, 182, 607)]
        {
            let outfile = Outfile::new(number).nulls(Slot::Varying(50)).data(Slot::Fixed(4));
            Format::from(outfile).write(&path, &journal.entries()[1..]).unwrap();
            let record = std::fs::read(&path).unwrap();
            assert!(record[object..].starts_with(&ebcdic("STOCK     SHOP      STOCK     ")), "*TYPE{number}");
            assert!(record[cycle..].starts_with(&ebcdic("1001")), "*TYPE{number}");
            assert_eq!(record[data..], ebcdic("BOLT"), "*TYPE{number}");
        }
        let record = std::fs::read(&path).unwrap();
        assert_eq!(record[240..260], ebcdic("RCV0001   JRNLIB    "));
        assert_eq!(record[535..550], ebcdic("*QDDS  P0000000"));
    }
}
