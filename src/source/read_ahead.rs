//! Decodes an extract on a thread of its own, a few hundred entries ahead of whoever takes them.

use std::sync::mpsc::{self, Receiver, Sender, SyncSender};

use crate::error::{Error, Result};
use crate::journal::{Entries, Entry};

/// Small enough to stay in a core's cache, and large enough that the threads seldom wake each other.
const BLOCK_ENTRIES: usize = 1024;
const BLOCK_BYTES: usize = 512 << 10;

#[derive(Default)]
struct Block {
    entries: Vec<Entry>,
    /// What follows the entries, unless that is another block.
    end: Option<Result<()>>,
}

pub struct ReadAhead {
    filled: Receiver<Block>,
    /// Entries go back to be filled again, so that reading still allocates nothing.
    spent: Sender<Vec<Entry>>,
    block: Block,
    next: usize,
}

impl ReadAhead {
    /// The thread ends with the extract, or when this is dropped.
    pub fn new(entries: Box<dyn Entries>) -> Result<Self> {
        let ((sender, filled), (spent, receiver)) = (mpsc::sync_channel(1), mpsc::channel());
        let spawned = std::thread::Builder::new().spawn(move || fill(entries, &receiver, &sender));
        spawned.map_err(|error| Error::halted(format!("no thread can be started: {error}")))?;
        Ok(Self { filled, spent, block: Block::default(), next: 0 })
    }
}

fn fill(mut source: Box<dyn Entries>, spent: &Receiver<Vec<Entry>>, filled: &SyncSender<Block>) {
    loop {
        let (mut entries, mut count, mut bytes, mut end) = (spent.try_recv().unwrap_or_default(), 0, 0, None);
        entries.resize_with(BLOCK_ENTRIES, Entry::default);
        while end.is_none() && count < BLOCK_ENTRIES && bytes < BLOCK_BYTES {
            match source.read(&mut entries[count]) {
                // By capacity, or the room that a LOB once took would stay with each entry in turn.
                Ok(true) => (bytes, count) = (bytes + entries[count].data.capacity(), count + 1),
                outcome => end = Some(outcome.map(drop)),
            }
        }
        entries.truncate(count);
        let is_last = end.is_some();
        if filled.send(Block { entries, end }).is_err() || is_last {
            return;
        }
    }
}

impl Entries for ReadAhead {
    fn read(&mut self, entry: &mut Entry) -> Result<bool> {
        while self.next == self.block.entries.len() {
            if let Some(end) = &self.block.end {
                return end.clone().map(|()| false);
            }
            _ = self.spent.send(std::mem::take(&mut self.block.entries));
            self.next = 0;
            self.block = self.filled.recv().map_err(|_| Error::halted("the reader failed"))?;
        }
        std::mem::swap(entry, &mut self.block.entries[self.next]);
        self.next += 1;
        Ok(true)
    }
}
