//! The catch-up with no replica at its end, by which the benchmark tells the cost of decoding from that of writing.

use std::path::Path;

use tokio::sync::mpsc;

use super::input::{self, Input};
use super::producer::{BatchSender, Limits, Producer};
use super::session::OPEN_CYCLE_BYTES;
use super::settings::Settings;
use crate::error::{Error, Result};
use crate::reader::{History, Reader, ReaderState, Rules, Spill};
use crate::schema::Maps;
use crate::source::{Extract, ReadOptions};
use crate::transformer::{TableSetup, Transformer};
use crate::verdict::TableState;

/// Turns an extract into batches, and drops them. Returns the number of its entries.
pub fn decode_and_discard(extract: &Path, maps: &Path) -> Result<u64> {
    let (maps, inputs) = (Maps::load(maps)?, [Input::survey(Extract::open(extract, &ReadOptions::default())?)?]);
    let plan = input::plan(History::default(), &inputs, &maps);
    let setup = |map| TableSetup::new(map, TableState::default());
    let (channel, mut batches) = mpsc::channel(1);
    let sender = BatchSender::new(
        Transformer::new(maps.iter().map(setup), &[]),
        channel,
        Settings::BATCH_SIZE,
        Default::default(),
    );
    let reader =
        Reader::resume(ReaderState::default(), Vec::new(), Spill::new(std::env::temp_dir(), OPEN_CYCLE_BYTES))?;
    let merge = input::merge(&plan, &inputs);
    let (gaps, missed, rules, limits) = ([].into(), [].into(), Rules::default(), Limits::default());
    let producer = Producer { plan, reader, gaps, missed, rules, limits, sender };
    let producing = std::thread::spawn(|| producer.run(merge).is_ok());
    let entries = std::iter::from_fn(|| batches.blocking_recv()).map(|batch| batch.counters.entries).sum();
    match producing.join() {
        Ok(true) => Ok(entries),
        _ => Err(Error::halted("the extract cannot be applied: `catch-up` says why")),
    }
}
