//! Where open cycles keep their entries: in memory up to a budget, then in a temporary file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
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
    /// The offset and the length of each chunk in the file.
    places: BTreeMap<u64, (u64, usize)>,
    last_id: u64,
    /// The bytes of ended cycles, since the last try to get rid of them.
    freed: u64,
}

/// A cycle's entries, packed and append-only.
#[derive(Default)]
pub(super) struct Log {
    chunks: Vec<Chunk>,
    tail: Vec<u8>,
}

enum Chunk {
    Memory(Vec<u8>),
    File { id: u64 },
}

impl Spill {
    pub fn new(folder: PathBuf, budget: usize) -> Self {
        Self {
            folder,
            file: None,
            budget,
            in_memory: 0,
            end: 0,
            in_file: 0,
            places: BTreeMap::new(),
            last_id: 0,
            freed: 0,
        }
    }

    pub(super) fn over_budget(&self) -> bool {
        self.in_memory > self.budget
    }

    /// Frees the memory and file space of an ended cycle. The file stays within twice the size of what it holds.
    pub(super) fn release(&mut self, log: &Log) {
        self.in_memory -= log.tail.capacity();
        for chunk in &log.chunks {
            match chunk {
                Chunk::Memory(bytes) => self.in_memory -= bytes.capacity(),
                Chunk::File { id } => {
                    let length = self.places.remove(id).map_or(0, |(_, length)| length as u64);
                    (self.in_file, self.freed) = (self.in_file - length, self.freed + length);
                }
            }
        }
        if self.in_file == 0 {
            (self.file, self.end, self.freed) = (None, 0, 0);
        } else if self.freed > self.in_file {
            self.freed = 0;
            // With no room for a second file, the first serves on.
            _ = self.compact();
        }
    }

    /// Moves the chunks of the cycles that are still open to a new file.
    fn compact(&mut self) -> io::Result<()> {
        let (file, mut buffer) = (tempfile::tempfile_in(&self.folder)?, Vec::new());
        let (mut places, mut end) = (BTreeMap::new(), 0);
        for &id in self.places.keys() {
            self.read(id, &mut buffer)?;
            file.write_all_at(&buffer, end)?;
            places.insert(id, (end, buffer.len()));
            end += buffer.len() as u64;
        }
        (self.file, self.places, self.end) = (Some(file), places, end);
        Ok(())
    }

    fn read(&self, id: u64, buffer: &mut Vec<u8>) -> io::Result<()> {
        let (file, &(offset, length)) = self.file.as_ref().zip(self.places.get(&id)).ok_or(io::ErrorKind::NotFound)?;
        buffer.resize(length, 0);
        file.read_exact_at(buffer, offset)
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<Chunk> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(&self.folder)?),
        };
        file.write_all_at(bytes, self.end)?;
        self.last_id += 1;
        self.places.insert(self.last_id, (self.end, bytes.len()));
        self.end += bytes.len() as u64;
        self.in_file += bytes.len() as u64;
        Ok(Chunk::File { id: self.last_id })
    }

    #[cfg(test)]
    pub(super) fn file_size(&self) -> u64 {
        self.file.as_ref().and_then(|file| file.metadata().ok()).map_or(0, |metadata| metadata.len())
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
                *chunk = spill.write(bytes).map_err(|cause| spill.failure(&cause))?;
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
            Some(&Chunk::File { id }) => {
                spill.read(id, buffer).map_err(|cause| spill.failure(&cause))?;
                Ok(buffer)
            }
        }
    }
}
