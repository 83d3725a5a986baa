//! Extracts from the journal writer, whole and damaged, read back through [`Extract`].

mod damage;
mod exports;
mod framing;
mod fuzzing;
mod threads;

use tempfile::TempDir;

use super::{Extract, ReadOptions};
use crate::demo::writer::{self, Column, Format, Journal, NO_CYCLE, Outfile, Slot, Table};
use crate::error::{Error, ErrorKind, Result};
use crate::journal::{Entries, Entry, EntryType};
use crate::row;

/// How many random cases to try.
fn rounds(quick: u64) -> u64 {
    if std::env::var_os("JRNSYNC_DEEP").is_some() { quick * 25 } else { quick }
}

fn orders() -> Table {
    let columns = [Column::packed("ID", 9, 0), Column::char("ITEM", 12), Column::varchar("NOTE", 20).nullable()];
    Table::new("SHOP/ORDERS", columns)
}

/// A cycle with a savepoint, a row outside it, and a change of receiver.
fn day() -> Vec<writer::Entry> {
    let mut journal = Journal::new();
    let cycle = journal.begin();
    let bolt = journal.insert(cycle, &orders(), row![1, "BOLT", "urgent"]);
    let savepoint = journal.savepoint(cycle);
    let nut = journal.update(cycle, &bolt, row![1, "NUT", writer::Value::Null]);
    journal.release(savepoint);
    journal.commit(cycle);
    journal.switch_receiver();
    journal.delete(NO_CYCLE, &nut);
    journal.insert(NO_CYCLE, &orders(), row![2, "WASHER", "later"]);
    journal.take()
}

fn bytes_of(format: impl Into<Format>, entries: &[writer::Entry]) -> Vec<u8> {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("extract");
    format.into().write(&path, entries).unwrap();
    std::fs::read(path).unwrap()
}

/// `*TYPE5` records of 739 bytes.
fn type5() -> Outfile {
    Outfile::new(5).nulls(Slot::Varying(50)).data(Slot::Varying(130))
}
const TYPE5_LENGTH: usize = 739;

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, bytes).unwrap();
    encoder.finish().unwrap()
}

fn all_entries(extract: &Extract) -> Result<Vec<Entry>> {
    collect(extract.entries()?)
}

fn collect(mut entries: Box<dyn Entries>) -> Result<Vec<Entry>> {
    let (mut entry, mut all) = (Entry::default(), Vec::new());
    while entries.read(&mut entry)? {
        all.push(entry.clone());
    }
    Ok(all)
}

fn read_with(bytes: &[u8], options: &ReadOptions) -> Result<(Extract, Vec<Entry>)> {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("monday.bin");
    std::fs::write(&path, bytes).unwrap();
    let extract = Extract::open(&path, options)?;
    let entries = all_entries(&extract);
    // Whatever a test reads, whole or damaged, must read no differently in ranges.
    if let Some(joined) = threads::in_ranges(&extract, 3) {
        assert!(entries.as_ref().ok() == Some(&joined), "{}", extract.format());
    }
    Ok((extract, entries?))
}

fn read(bytes: &[u8]) -> Result<Vec<Entry>> {
    read_with(bytes, &ReadOptions::default()).map(|(_, entries)| entries)
}

#[track_caller]
fn assert_says(error: &Error, words: &str) {
    assert!(error.to_string().contains(words), "{words:?} is not in: {error}");
}

#[track_caller]
fn assert_refused(bytes: &[u8], words: &str) {
    let error = read(bytes).map(|entries| entries.len()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Refused, "{error}");
    assert_says(&error, "monday.bin");
    assert_says(&error, words);
}

/// Whether the entries read are those written, in all that decides a row.
fn same_entries(read: &[Entry], written: &[writer::Entry]) -> bool {
    let same = |(read, written): (&Entry, &writer::Entry)| {
        let padding = read.data.strip_prefix(written.data.as_slice());
        let same_data = padding.is_some_and(|padding| padding.is_empty() || read.padded);
        let matters = read.kind.concerns_table() || matches!(read.kind, EntryType::SQ | EntryType::SU | EntryType::PR);
        (read.sequence, read.cycle, read.rrn) == (written.sequence, written.cycle.id, written.rrn)
            && read.kind.to_string() == written.kind
            && read.nulls == written.nulls.as_bytes()
            && (same_data || !matters)
    };
    read.len() == written.len() && read.iter().zip(written).all(same)
}

#[track_caller]
fn assert_reads_as(bytes: &[u8], written: &[writer::Entry]) {
    let (extract, entries) = read_with(bytes, &ReadOptions::default()).unwrap();
    assert!(same_entries(&entries, written), "misread as {}", extract.format());
}
