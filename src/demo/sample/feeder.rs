//! Delivers the stream to a folder as an IBM i would, and goes on where it stopped.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use jiff::civil::DateTime;

use super::cannot_write;
use super::stream::{OpenOrder, Round};
use crate::demo::writer::Format;
use crate::error::{Error, Result};

/// Holds the latest round. It is written before that round's extract, which a restart can thus always write again.
const BOOKMARK: &str = ".feeder";

pub struct Feeder {
    folder: PathBuf,
    open_order: Option<OpenOrder>,
    _lock: File,
}

impl Feeder {
    pub fn start(folder: &Path) -> Result<Self> {
        let lock = fs::create_dir_all(folder).and_then(|()| File::open(folder)).map_err(cannot_write(folder))?;
        if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            return Err(Error::usage(format!("{}: another feeder writes there. Stop it first", folder.display())));
        }
        let mut feeder = Self { folder: folder.to_owned(), open_order: None, _lock: lock };
        let bookmark = folder.join(BOOKMARK);
        let round = match fs::read(&bookmark) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(feeder),
            read => read.ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).filter(Round::is_plausible),
        };
        let cause = "the feeder cannot read where it stopped. Start again with a new folder and a new replica";
        feeder.deliver(&round.ok_or_else(|| Error::usage(cause).at(bookmark.display()))?)?;
        Ok(feeder)
    }

    /// Writes the next extract.
    pub fn feed(&mut self, orders: u16, time: DateTime) -> Result<()> {
        let round = Round { after: self.open_order, orders, time };
        self.publish(BOOKMARK, |part| fs::write(part, serde_json::to_vec(&round)?))?;
        self.deliver(&round)
    }

    fn deliver(&mut self, round: &Round) -> Result<()> {
        let (entries, open_order) = round.entries();
        let name = format!("{:012}.bin", entries.first().map_or(0, |entry| entry.sequence));
        self.publish(&name, |part| Format::outfile(5).write(part, &entries))?;
        self.open_order = Some(open_order);
        Ok(())
    }

    fn publish(&self, name: &str, write: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
        let (part, path) = (self.folder.join(format!("{name}.part")), self.folder.join(name));
        let written = write(&part).and_then(|()| File::open(&part)?.sync_all());
        written.and_then(|()| fs::rename(&part, &path)).map_err(cannot_write(&path))
    }
}
