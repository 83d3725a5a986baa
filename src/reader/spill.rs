//! Where open cycles keep their entries: in memory up to a budget, then in a temporary file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

use crate::error::{Error, Result};
use crate::journal::Entry;

/// A chunk is read, and stored in the replica, in one piece.
const CHUNK_BYTES: usize = 256 << 10;

/// The memory and the file that all open cycles share.
pub struct Spill {
    folder: PathBuf,
    /// Made when first needed, and unlinked at once, so that a killed process leaves nothing behind.
    file: Option<File>,
    budget: usize,
    in_memory: usize,
    end: u64,
    in_file: u64,
}

/// A cycle's entries, packed and append-only.
#[derive(Default)]
pub(super) struct Log {
    chunks: Vec<Chunk>,
    tail: Vec<u8>,
}

enum Chunk {
    Memory(Vec<u8>),
    File { offset: u64, length: usize },
}

impl Spill {
    pub fn new(folder: PathBuf, budget: usize) -> Self {
        Self { folder, file: None, budget, in_memory: 0, end: 0, in_file: 0 }
    }

    pub(super) fn over_budget(&self) -> bool {
        self.in_memory > self.budget
    }

    /// Frees the memory and file space of an ended cycle. The file is closed once no cycle uses it.
    pub(super) fn release(&mut self, log: &Log) {
        self.in_memory -= log.tail.capacity();
        for chunk in &log.chunks {
            match chunk {
                Chunk::Memory(bytes) => self.in_memory -= bytes.capacity(),
                Chunk::File { length, .. } => self.in_file -= *length as u64,
            }
        }
        if self.in_file == 0 {
            (self.file, self.end) = (None, 0);
        }
    }

    fn at(&mut self, offset: u64) -> io::Result<&mut File> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(&self.folder)?),
        };
        file.seek(SeekFrom::Start(offset))?;
        Ok(file)
    }

    fn write(&mut self, bytes: &[u8]) -> Result<Chunk> {
        let offset = self.end;
        self.at(offset).and_then(|file| file.write_all(bytes)).map_err(|cause| self.failure(&cause))?;
        self.end += bytes.len() as u64;
        self.in_file += bytes.len() as u64;
        Ok(Chunk::File { offset, length: bytes.len() })
    }

    fn failure(&self, cause: &io::Error) -> Error {
        Error::halted(format!(
            "cannot spill large open cycles to {}: {cause}. Nothing is lost: make room there, or name another \
             folder with --spill-dir (for `inspect`, with TMPDIR), and run again",
            self.folder.display()
        ))
    }
}

impl Log {
    pub fn push(&mut self, entry: &Entry, spill: &mut Spill) {
        let before = self.tail.capacity();
        if before == 0 {
            self.tail.reserve(1024);
        }
        entry.pack(&mut self.tail);
        spill.in_memory += self.tail.capacity() - before;
        if self.tail.len() >= CHUNK_BYTES {
            self.seal(spill);
        }
    }

    /// Appends a chunk that the replica had stored.
    pub fn restore(&mut self, bytes: Vec<u8>, spill: &mut Spill) {
        spill.in_memory += bytes.capacity();
        self.chunks.push(Chunk::Memory(bytes));
    }

    /// Closes the last chunk, so that every entry is in one.
    pub fn seal(&mut self, spill: &mut Spill) {
        let mut bytes = std::mem::take(&mut self.tail);
        spill.in_memory -= bytes.capacity();
        if !bytes.is_empty() {
            bytes.shrink_to_fit();
            self.restore(bytes, spill);
        }
    }

    pub fn move_to_file(&mut self, spill: &mut Spill) -> Result<()> {
        self.seal(spill);
        // Chunks go to the file in order, so those still in memory are the last ones.
        let first = self.chunks.partition_point(|chunk| matches!(chunk, Chunk::File { .. }));
        for chunk in &mut self.chunks[first..] {
            if let Chunk::Memory(bytes) = chunk {
                let freed = bytes.capacity();
                *chunk = spill.write(bytes)?;
                spill.in_memory -= freed;
            }
        }
        Ok(())
    }

    pub fn sealed_chunks(&self) -> usize {
        self.chunks.len()
    }

    /// The packed entries of a chunk. The one after the last sealed chunk is the open tail.
    pub fn chunk<'a>(&'a self, number: usize, spill: &mut Spill, buffer: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        match self.chunks.get(number) {
            None => Ok(&self.tail),
            Some(Chunk::Memory(bytes)) => Ok(bytes),
            Some(&Chunk::File { offset, length }) => {
                buffer.resize(length, 0);
                spill.at(offset).and_then(|file| file.read_exact(buffer)).map_err(|cause| spill.failure(&cause))?;
                Ok(buffer)
            }
        }
    }
}
