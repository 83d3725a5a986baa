//! The rows that differ, in an unlinked temporary file.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::os::unix::fs::FileExt;

use crate::error::Result;
use crate::pipeline::temporary::{no_room, temporary_file};
use crate::schema::row::{Cell, cells};

const READ_AHEAD: usize = 64 << 10;

/// A row as the copy has it, and as the replica has.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// Its place among those that are compared.
    pub table: usize,
    pub old: Option<Vec<u8>>,
    pub new: Option<Vec<u8>>,
}

pub struct Changes {
    file: BufWriter<File>,
    end: u64,
    /// The bytes that were read last, and their offset.
    window: (u64, Vec<u8>),
}

impl Change {
    /// The new row, or else the old.
    pub fn row(&self) -> &[u8] {
        self.new.as_deref().or(self.old.as_deref()).unwrap_or_default()
    }

    pub fn update(&self) -> Option<(&[u8], &[u8])> {
        self.old.as_deref().zip(self.new.as_deref())
    }
}

impl Changes {
    pub fn new() -> Result<Self> {
        Ok(Self { file: temporary_file()?, end: 0, window: (0, Vec::new()) })
    }

    pub fn end(&self) -> u64 {
        self.end
    }

    /// Returns its offset.
    pub fn push(&mut self, change: &Change) -> Result<u64> {
        let mut rows = Vec::with_capacity(8 + 2 * change.row().len());
        [&change.old, &change.new]
            .iter()
            .for_each(|row| row.as_deref().map_or(Cell::Null, Cell::Value).write(&mut rows));
        let head = [change.table as u64, rows.len() as u64].map(u64::to_be_bytes);
        self.file.write_all(head.as_flattened()).and_then(|()| self.file.write_all(&rows)).map_err(no_room)?;
        let offset = self.end;
        self.end += (size_of_val(&head) + rows.len()) as u64;
        Ok(offset)
    }

    /// The change at an offset, and the offset of the next.
    pub fn read(&mut self, offset: u64) -> Result<(Change, u64)> {
        let head = self.bytes(offset, 16)?.as_chunks().0;
        let (table, length) = (u64::from_be_bytes(head[0]) as usize, u64::from_be_bytes(head[1]));
        let mut rows = cells(self.bytes(offset + 16, length as usize)?);
        let mut row = || if let Some(Cell::Value(row)) = rows.next() { Some(row.to_vec()) } else { None };
        Ok((Change { table, old: row(), new: row() }, offset + 16 + length))
    }

    fn bytes(&mut self, offset: u64, length: usize) -> Result<&[u8]> {
        let (start, window) = &mut self.window;
        if offset < *start || offset + length as u64 > *start + window.len() as u64 {
            // A jump is to a row that has waited, whose neighbours are seldom next.
            let is_next = (*start..=*start + window.len() as u64).contains(&offset);
            window
                .resize((self.end - offset).min(length.max(if is_next { READ_AHEAD } else { 512 }) as u64) as usize, 0);
            self.file.flush().and_then(|()| self.file.get_ref().read_exact_at(window, offset)).map_err(no_room)?;
            *start = offset;
        }
        Ok(&window[(offset - *start) as usize..][..length])
    }
}
