//! The rows of a copy, in chunks: a file is parsed on a thread of its own, ahead of the replica.

use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::mpsc;

use crate::error::{Error, Result};
use crate::journal::{Point, Position};
use crate::reader::LastEntry;
use crate::replica::{Chunk, Chunks};
use crate::schema::{InvalidValue, TableMap};
use crate::source::TableFile;
use crate::source::live::{Host, LiveJournal, TableCopy};
use crate::transformer::{Fault, FaultKind};
use crate::verdict::CopyEnd;

/// Where a table's copy comes from.
pub enum Origin {
    File { path: PathBuf, as_of: Option<Point> },
    Live { host: Host, journal: Arc<LiveJournal> },
}

pub(in crate::pipeline) struct Rows<'a> {
    source: Source,
    pub count: u64,
    pub invalid_values: u64,
    /// Whether invalid values go to `jrnsync.faults`.
    pub records_faults: bool,
    progress: &'a dyn Fn(u64),
}

enum Source {
    /// The last message is `None` or an error.
    File(mpsc::Receiver<Result<Option<Chunk>>>),
    Live(Box<(TableCopy, Gatherer)>),
    /// Until it is read.
    LiveArea(Option<(Host, Gatherer)>),
}

impl Origin {
    pub fn is_live(&self) -> bool {
        matches!(self, Self::Live { .. })
    }

    /// Where the copy ended, if that is known before it is read.
    pub(super) fn stated_end(&self, last_entry: Option<LastEntry>) -> Option<CopyEnd> {
        let Self::File { as_of, .. } = self else { return None };
        as_of.map(|point| match point {
            Point::Time(time) => CopyEnd::Time(time),
            Point::Sequence(sequence) => {
                CopyEnd::Position(Position { sequence, ..last_entry.unwrap_or_default().position })
            }
        })
    }

    /// Where a copy that has just been read ended. `last_entry` must be read before this is called.
    pub(in crate::pipeline) async fn end(&self, last_entry: Option<LastEntry>) -> Result<Option<CopyEnd>> {
        let Self::Live { journal, .. } = self else { return Ok(self.stated_end(last_entry)) };
        let (sequence, at) = (journal.last_shown().await?, last_entry.unwrap_or_default().position);
        // The source cannot be behind the replica, so a lower number belongs to a numbering that is still to come.
        let numbering = at.numbering + i32::from(sequence < at.sequence);
        Ok(Some(CopyEnd::Position(Position { numbering, sequence })))
    }
}

impl<'a> Rows<'a> {
    /// A live host is asked for no row until the first chunk is.
    pub async fn open(origin: &Origin, map: &Arc<TableMap>, progress: &'a dyn Fn(u64)) -> Result<Self> {
        let gatherer =
            Gatherer { map: map.clone(), chunk: Chunk::default(), row: Vec::new(), invalid_values: Vec::new() };
        let source = match origin {
            Origin::Live { host, journal } if map.source.is_data_area() => {
                journal.require_active().await?;
                journal.require_journaled(map.source).await?;
                Source::LiveArea(Some((host.clone(), gatherer)))
            }
            Origin::Live { host, journal } => {
                journal.require_active().await?;
                Source::Live(Box::new((TableCopy::open(host.clone(), map.clone()).await?, gatherer)))
            }
            Origin::File { path, .. } => {
                let (file, (sender, receiver)) = (TableFile::open(path, map)?, mpsc::channel(4));
                tokio::task::spawn_blocking(move || read_ahead(file, gatherer, &sender));
                Source::File(receiver)
            }
        };
        Ok(Self { source, count: 0, invalid_values: 0, records_faults: true, progress })
    }

    pub fn live_table(&mut self) -> Option<&mut TableCopy> {
        if let Source::Live(live) = &mut self.source { Some(&mut live.0) } else { None }
    }
}

impl Chunks for Rows<'_> {
    async fn next(&mut self) -> Result<Option<Chunk>> {
        let mut chunk = match &mut self.source {
            Source::File(receiver) => receiver.recv().await.ok_or_else(|| Error::halted("the reader failed"))??,
            Source::Live(live) => {
                let (copy, gatherer) = &mut **live;
                while !gatherer.chunk.is_full() && copy.read(&mut gatherer.row, &mut gatherer.invalid_values).await? {
                    gatherer.add_row();
                }
                gatherer.take()
            }
            Source::LiveArea(unread) => {
                let Some((host, mut gatherer)) = unread.take() else { return Ok(None) };
                let Gatherer { map, row, invalid_values, .. } = &mut gatherer;
                map.decode_area(host.read_data_area(map).await?, row, invalid_values).map_err(Error::halted)?;
                gatherer.add_row();
                gatherer.take()
            }
        };
        if let Some(chunk) = &mut chunk {
            self.count += chunk.rows() as u64;
            self.invalid_values += chunk.faults.len() as u64;
            chunk.faults.retain(|_| self.records_faults);
            (self.progress)(self.count);
        }
        Ok(chunk)
    }
}

fn read_ahead(mut file: TableFile, mut gatherer: Gatherer, sender: &mpsc::Sender<Result<Option<Chunk>>>) {
    let mut next = || {
        while !gatherer.chunk.is_full() && file.read(&mut gatherer.row, &mut gatherer.invalid_values)? {
            gatherer.add_row();
        }
        Ok(gatherer.take())
    };
    loop {
        let chunk = next();
        let is_last = !matches!(chunk, Ok(Some(_)));
        if sender.blocking_send(chunk).is_err() || is_last {
            return;
        }
    }
}

struct Gatherer {
    map: Arc<TableMap>,
    chunk: Chunk,
    row: Vec<u8>,
    invalid_values: Vec<InvalidValue>,
}

impl Gatherer {
    fn add_row(&mut self) {
        let Self { map, chunk, row, invalid_values } = self;
        chunk.push(map.fields.len(), row);
        for invalid in invalid_values.drain(..) {
            let detail = format!("{}, in a loaded copy: {invalid}", map.describe_key(&map.key_of(row)));
            chunk.faults.push(Fault { table: Some(map.source), sequence: 0, kind: FaultKind::InvalidValue, detail });
        }
        row.clear();
    }

    fn take(&mut self) -> Option<Chunk> {
        Some(std::mem::take(&mut self.chunk)).filter(|chunk| chunk.rows() > 0)
    }
}
