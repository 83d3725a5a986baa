//! Entries of one receiver, through `QSYS2.DISPLAY_JOURNAL`.

use std::collections::BTreeSet;

use super::failures::garbled;
use super::host::Host;
use super::row::Row;
use super::slices::{self, Length, LongValue, SLICE};
use crate::db2::quote::string;
use crate::error::Result;
use crate::journal::{Entry, EntryType, Job, JournalTime, Minimized};
use crate::name::{Name, ObjectName};
use crate::schema::{ENTRY_HEAD, MAX_ENTRY_DATA};
use crate::source::JobDateFormat;
use crate::source::export::Timestamps;
use crate::source::indicators::read_indicators;

const _: () = assert!(ENTRY_HEAD.is_multiple_of(SLICE));
/// A slice in hex, 8,000 null indicators and the other columns.
const ROW_BYTES: usize = 2 * SLICE + 9000;

/// How much one poll may return. It goes beyond that only as far as it must to hold one new entry.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub entries: usize,
    pub bytes: usize,
    /// False for entries that are only counted.
    pub with_lobs: bool,
}

/// Entries of one receiver. Both bounds are inclusive, and without one the receiver's own end counts.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub journal: ObjectName,
    pub receiver: ObjectName,
    pub from: Option<u64>,
    pub to: Option<u64>,
}

impl Span {
    /// Reads until `is_enough` says so of a number of entries and their bytes, or `most` are read.
    pub async fn read(self, host: &Host, most: usize, is_enough: impl Fn(usize, usize) -> bool) -> Result<Vec<Entry>> {
        // No filter by journal code: the position may be any entry, and must move over those that are of no use.
        let sql = format!(
            "SELECT VARCHAR(SEQUENCE_NUMBER) AS SEQUENCE_NUMBER, JOURNAL_CODE, JOURNAL_ENTRY_TYPE, \
             VARCHAR(ENTRY_TIMESTAMP) AS ENTRY_TIMESTAMP, VARCHAR(COUNT_OR_RRN) AS COUNT_OR_RRN, \
             VARCHAR(COMMIT_CYCLE) AS COMMIT_CYCLE, OBJECT, INDICATOR_FLAG, IGNORE_ON_APPLY, MINIMIZED_ENTRY_DATA, \
             MINIMIZED_ON_FIELD_BOUNDARY, JOB_NUMBER, JOB_USER, JOB_NAME, PROGRAM_NAME, NULL_VALUE_INDICATORS, \
             {} FROM {} FETCH FIRST {most} ROWS ONLY",
            slice_at(host, 0),
            self.table_function("")
        );
        let mut cursor = host.cursor(&[], &sql, ROW_BYTES).await?;
        let (mut entries, mut bytes) = (Vec::<Entry>::new(), 0);
        let mut timestamps = Timestamps::new(JobDateFormat::Ymd);
        while entries.len() < most
            && let Some(row) = cursor.next().await?
        {
            let entry = entry(&row, self.receiver, &mut timestamps)?;
            let in_order = entries.last().is_none_or(|last| last.sequence < entry.sequence);
            if !in_order || !(self.from.unwrap_or(0)..=self.to.unwrap_or(u64::MAX)).contains(&entry.sequence) {
                return Err(garbled(format!("entry {} of {} is out of order", entry.sequence, self.receiver)));
            }
            bytes += size(&entry);
            entries.push(entry);
            if is_enough(entries.len(), bytes) {
                break;
            }
        }
        cursor.close().await?;
        for offset in (SLICE..ENTRY_HEAD).step_by(SLICE) {
            self.read_slice(host, offset, &mut entries).await?;
            // The entries have grown, so fewer may be enough.
            let mut bytes = 0;
            let last = entries.iter().zip(1..).position(|(entry, count)| {
                bytes += size(entry);
                is_enough(count, bytes)
            });
            entries.truncate(last.map_or(most, |last| last + 1));
        }
        Ok(entries)
    }

    /// Reads the rest of the entries of these tables, which is the contents of LOBs. The entries grow, so fewer may be
    /// enough. One that is past the limit stays cut, and its record tells why.
    pub async fn read_lobs(
        self,
        host: &Host,
        tables: &BTreeSet<ObjectName>,
        entries: &mut Vec<Entry>,
        is_enough: impl Fn(usize, usize) -> bool,
    ) -> Result<()> {
        let (mut count, mut bytes) = (0, 0);
        for entry in entries.iter_mut() {
            if entry.data.len() == ENTRY_HEAD && tables.contains(&entry.table) {
                self.read_whole(host, entry).await?;
            }
            (count, bytes) = (count + 1, bytes + size(entry));
            if is_enough(count, bytes) {
                break;
            }
        }
        entries.truncate(count);
        Ok(())
    }

    async fn read_whole(self, host: &Host, entry: &mut Entry) -> Result<()> {
        let (sequence, (table, condition)) = (entry.sequence, self.only(entry.sequence));
        let data = LongValue { host, setup: &[], value: "ENTRY_DATA", table: &table, condition: &condition };
        let whole = match data.length().await? {
            Length::Bytes(length) if length > MAX_ENTRY_DATA => return Ok(()),
            Length::Bytes(length) => data.read(length).await?,
            Length::NoRow | Length::Null => None,
        };
        // The pointers in the record can differ from one query to the next, so the head is not compared.
        entry.data = whole.ok_or_else(|| garbled(format!("the rest of entry {sequence} is missing")))?;
        entry.padded = false;
        Ok(())
    }

    /// The table and the condition that give one entry.
    pub fn only(self, sequence: u64) -> (String, String) {
        let at = Some(sequence);
        (Self { from: at, to: at, ..self }.table_function(""), format!("SEQUENCE_NUMBER = {sequence}"))
    }

    pub async fn first(self, host: &Host) -> Result<Option<Entry>> {
        Ok(self.read(host, 1, |_, _| true).await?.pop())
    }

    /// The number of the first entry at or after a time.
    pub async fn first_since(self, host: &Host, time: JournalTime) -> Result<Option<u64>> {
        let since = format!(", STARTING_TIMESTAMP => TIMESTAMP({})", string(time));
        let sql = format!(
            "SELECT VARCHAR(SEQUENCE_NUMBER) AS SEQUENCE_NUMBER FROM {} FETCH FIRST 1 ROWS ONLY",
            self.table_function(&since)
        );
        host.query(&sql).await?.first().map(|row| row.required("SEQUENCE_NUMBER")).transpose()
    }

    /// The lowest id of a commit cycle that starts or ends here.
    pub async fn oldest_cycle(self, host: &Host) -> Result<Option<u64>> {
        let sql = format!(
            "SELECT VARCHAR(MIN(COMMIT_CYCLE)) AS OLDEST_CYCLE FROM {} WHERE COMMIT_CYCLE > 0",
            self.table_function(", JOURNAL_CODES => 'C'")
        );
        host.query(&sql).await?.first().map_or(Ok(None), |row| row.optional("OLDEST_CYCLE"))
    }

    /// Appends the slice at `offset` to all the record images that reach so far, with one query. Of other entries,
    /// only the first few hundred bytes are ever looked at.
    async fn read_slice(self, host: &Host, offset: usize, entries: &mut [Entry]) -> Result<()> {
        let wide = entries.iter_mut().filter(|entry| entry.kind.code() == b'R' && entry.data.len() == offset);
        let wide: Vec<_> = wide.collect();
        let (Some(first), Some(last)) = (wide.first(), wide.last()) else { return Ok(()) };
        let sql = format!(
            "SELECT VARCHAR(SEQUENCE_NUMBER) AS SEQUENCE_NUMBER, {} FROM {} WHERE SEQUENCE_NUMBER IN ({})",
            slice_at(host, offset),
            Self { from: Some(first.sequence), to: Some(last.sequence), ..self }
                .table_function(", JOURNAL_CODES => 'R'"),
            wide.iter().map(|entry| entry.sequence.to_string()).collect::<Vec<_>>().join(", ")
        );
        let mut cursor = host.cursor(&[], &sql, ROW_BYTES).await?;
        for entry in wide {
            match cursor.next().await? {
                Some(row) if row.required::<u64>("SEQUENCE_NUMBER")? == entry.sequence => {
                    entry.data.extend(slice(&row)?);
                    entry.padded = entry.data.len() == ENTRY_HEAD;
                }
                _ => return Err(garbled(format!("the rest of entry {} is missing", entry.sequence))),
            }
        }
        cursor.close().await
    }

    /// The receiver is always named: the default is the attached one, whatever the numbers say.
    fn table_function(self, more: &str) -> String {
        let (library, receiver) = (string(self.receiver.library), string(self.receiver.name));
        let bound =
            |name, number: Option<u64>| number.map(|number| format!(", {name} => {number}")).unwrap_or_default();
        format!(
            "TABLE(QSYS2.DISPLAY_JOURNAL({}, {}, STARTING_RECEIVER_LIBRARY => {library}, \
             STARTING_RECEIVER_NAME => {receiver}, ENDING_RECEIVER_LIBRARY => {library}, \
             ENDING_RECEIVER_NAME => {receiver}{}{}{more})) J",
            string(self.journal.library),
            string(self.journal.name),
            bound("STARTING_SEQUENCE", self.from),
            bound("ENDING_SEQUENCE", self.to),
        )
    }
}

/// Asking for `LENGTH(ENTRY_DATA)` beside it would make each row several times as slow.
fn slice_at(host: &Host, offset: usize) -> String {
    format!("{} AS DATA_SLICE", slices::select(host.binary(), "ENTRY_DATA", offset + 1))
}

fn slice(row: &Row) -> Result<Vec<u8>> {
    slices::decode(row.value("DATA_SLICE")?).map(Option::unwrap_or_default)
}

/// What an entry takes in memory.
pub(super) fn size(entry: &Entry) -> usize {
    size_of::<Entry>() + entry.nulls.len() + entry.data.len()
}

/// The entry with the first slice of its data.
fn entry(row: &Row, receiver: ObjectName, timestamps: &mut Timestamps) -> Result<Entry> {
    let sequence = row.required("SEQUENCE_NUMBER")?;
    let kind = match (row.text("JOURNAL_CODE")?.as_bytes(), row.text("JOURNAL_ENTRY_TYPE")?.as_bytes()) {
        (&[code], letters @ ([] | [_] | [_, _])) => {
            EntryType([code, *letters.first().unwrap_or(&b' '), *letters.get(1).unwrap_or(&b' ')])
        }
        (code, letters) => {
            return Err(garbled(format!("{}{} is no entry type", code.escape_ascii(), letters.escape_ascii())));
        }
    };
    let time = row.text("ENTRY_TIMESTAMP")?;
    let time = timestamps.read(time.as_bytes()).map_err(|_| garbled(format!("ENTRY_TIMESTAMP is {time:?}")))?;
    let rrn = row.optional::<i128>("COUNT_OR_RRN")?.and_then(|count| count.try_into().ok()).unwrap_or(0);
    let cycle = row.optional("COMMIT_CYCLE")?.unwrap_or(0);
    let mut object = row.text("OBJECT")?.encode_utf16();
    let [file, library, member] = [(); 3].map(|()| Name::from_units(object.by_ref().take(10)));
    // Fields that the journal does not collect can hold anything.
    let name = |column| row.text(column).map(|text| Name::from_units(text.encode_utf16()));
    let mut entry = Entry {
        sequence,
        time,
        kind,
        cycle,
        table: ObjectName::new(library, file),
        member,
        rrn,
        flag: row.text("INDICATOR_FLAG")?.bytes().next().unwrap_or(b' '),
        ignore_on_apply: row.switch("IGNORE_ON_APPLY")?,
        minimized: minimized(row)?,
        receiver,
        related: ObjectName::default(),
        job: Job {
            number: row.text("JOB_NUMBER")?.parse().unwrap_or(0),
            user: name("JOB_USER")?,
            name: name("JOB_NAME")?,
            program: name("PROGRAM_NAME")?,
        },
        nulls: if kind.code() == b'R' { null_indicators(row.text("NULL_VALUE_INDICATORS")?)? } else { Vec::new() },
        data: slice(row)?,
        padded: false,
    };
    entry.padded = entry.data.len() == SLICE;
    Ok(entry)
}

fn minimized(row: &Row) -> Result<Minimized> {
    if row.text("MINIMIZED_ENTRY_DATA")? == "2" {
        return Ok(Minimized::Fields);
    }
    Ok(match (row.switch("MINIMIZED_ENTRY_DATA")?, row.switch("MINIMIZED_ON_FIELD_BOUNDARY")?) {
        (_, Some(true)) => Minimized::Fields,
        (Some(true), _) => Minimized::File,
        _ => Minimized::No,
    })
}

fn null_indicators(text: &str) -> Result<Vec<u8>> {
    let mut digits = Vec::new();
    read_indicators(text.as_bytes(), &mut digits)
        .then_some(digits)
        .ok_or_else(|| garbled(format!("null indicators {text:?}")))
}
