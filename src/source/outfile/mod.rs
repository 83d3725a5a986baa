//! DSPJRN outfiles, copied in binary: records of one length, end to end, with nothing that states their layout.

mod dates;
mod decoder;
mod ebcdic;
mod evidence;
mod header;
mod length;
mod records;
mod sample;
mod slots;

use std::fmt;

use self::decoder::OutfileEntries;
use self::header::Header;
use self::length::{FileStart, MAX_RECORD};
use self::records::Records;
use self::slots::Slots;
use super::date_format::today;
use super::pinned::{Content, PinnedFile};
use super::{JobDateFormat, ReadOptions};
use crate::error::{Error, Result};
use crate::schema::CodePage;

/// How much of a file is read to work out its record length and slots.
pub const SAMPLE_LENGTH: usize = 1 << 20;

const FIRST_RECORD_DAMAGED: &str =
    "the first record is cut short or damaged, or this is not a DSPJRN outfile; transfer it again, in binary mode";

pub struct Outfile {
    framing: Framing,
    doubt: Option<String>,
}

#[derive(Clone, Copy)]
struct Framing {
    header: Header,
    record_length: usize,
    slots: Slots,
    /// Of JODATE, if there is one.
    date_format: Option<JobDateFormat>,
    code_page: CodePage,
}

impl Outfile {
    /// `None` if the file, which starts with `head`, is no outfile, not even a damaged one.
    pub fn recognize(file: &PinnedFile, head: &[u8], options: &ReadOptions) -> Result<Option<Self>> {
        let Some(found) = Header::recognize(head) else { return name_damaged_start(head).map_or(Ok(None), Err) };
        let header = options.outfile_type.map_or(found, Header::of);
        if head.len() < header.length && header.date() == found.date() {
            return Err(Error::refused(FIRST_RECORD_DAMAGED));
        } else if header.date() != found.date() {
            let (found, given) = (found.outfile_type, header.outfile_type);
            return Err(Error::usage(format!("this is a {found} outfile, but --outfile-type says {given}")));
        }
        let complete = head.len() < SAMPLE_LENGTH;
        let record_length = match options.record_length {
            Some(length) if (header.length..=MAX_RECORD).contains(&length) => length,
            Some(_) => {
                let (given, least) = (header.outfile_type, header.length);
                return Err(Error::usage(format!("--record-length must be {least} to {MAX_RECORD} for {given}")));
            }
            None => FileStart { header, bytes: head, complete }.record_length()?,
        };
        let size = if complete { Some(head.len() as u64) } else { (!file.is_gzipped()).then(|| file.size()) };
        if let Some(size) = size.filter(|size| !size.is_multiple_of(record_length as u64)) {
            return Err(length::cut_short(size, record_length));
        }

        let code_page = options.code_page()?;
        let mut framing = Framing { header, record_length, slots: Slots::default(), date_format: None, code_page };
        let mut doubt = None;
        let sample = head.chunks_exact(record_length).filter(|record| header.resembles(record));
        if !header.is_early() {
            let telling = sample.clone().any(|record| sample::needs_data(header.kind(record)));
            let later = if telling || complete { Vec::new() } else { records_with_data(file, &framing)? };
            let records: Vec<_> = sample.chain(later.chunks_exact(record_length)).collect();
            framing.slots = sample::find_slots(&header, &records, options)?;
        } else if options.date_format.is_some() {
            framing.date_format = options.date_format;
        } else {
            let last = file.tail(record_length)?.filter(|record| header.resembles(record));
            let mut fields: Vec<_> = sample.chain(last.as_deref()).map(|record| &record[header.date()]).collect();
            fields.dedup();
            let read = |format| fields.iter().map(|field| dates::job_date(field, format)).collect();
            let (format, other_readings) = JobDateFormat::choose("JODATE", today(), read)
                .ok_or_else(|| Error::refused("JODATE is not a date in any one format; extract the file again"))?;
            (framing.date_format, doubt) = (Some(format), other_readings);
        }
        Ok(Some(Self { framing, doubt }))
    }

    pub fn entries(&self, content: Content) -> OutfileEntries {
        OutfileEntries::new(content, self.framing)
    }

    pub fn ranges(&self, file: &PinnedFile, count: u64) -> Option<Vec<OutfileEntries>> {
        let ranges = file.ranges(count, |near| Some(near - near % self.framing.record_length as u64))?;
        Some(ranges.into_iter().map(|content| self.entries(content)).collect())
    }

    pub fn doubt(&self) -> Option<&str> {
        self.doubt.as_deref()
    }

    pub fn data_room(&self) -> usize {
        self.framing.data_room()
    }

    pub fn indicator_room(&self) -> usize {
        self.framing.slots.indicators
    }
}

/// The first records that have entry data, for a file whose sample has none and so does not show the slots.
fn records_with_data(file: &PinnedFile, framing: &Framing) -> Result<Vec<u8>> {
    let (mut records, mut found) = (Records::new(file.content()?, framing.record_length), Vec::new());
    while found.len() < SAMPLE_LENGTH
        && let Some((_, record)) = records.read()?
    {
        if framing.header.resembles(record) && sample::needs_data(framing.header.kind(record)) {
            found.extend_from_slice(record);
        }
    }
    Ok(found)
}

/// Every outfile starts with 14 digits or more.
fn name_damaged_start(head: &[u8]) -> Option<Error> {
    let text = head.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(head);
    let message = if text.get(..14).is_some_and(|start| start.iter().all(u8::is_ascii_digit)) {
        "the file was transferred in text mode, which translates its bytes and ruins packed and binary fields; \
         transfer it again in binary mode (FTP: binary; CPYTOSTMF: CVTDTA(*NONE) ENDLINFMT(*FIXED))"
    } else if head.iter().take(14).copied().all(ebcdic::is_digit) {
        FIRST_RECORD_DAMAGED
    } else {
        return None;
    };
    Some(Error::refused(message))
}

impl Framing {
    fn data_room(&self) -> usize {
        self.record_length - self.header.length - self.slots.data_start()
    }
}

impl fmt::Display for Framing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = |present| if present { "2+" } else { "" };
        write!(f, "{} outfile, {}-byte records: ", self.header.outfile_type, self.record_length)?;
        match self.date_format {
            Some(format) => write!(f, "{format} dates")?,
            None => write!(f, "{}{} null indicators", prefix(self.slots.indicator_prefix), self.slots.indicators)?,
        }
        write!(f, ", {}{} bytes of entry data", prefix(self.slots.data_prefix), self.data_room())
    }
}

impl fmt::Display for Outfile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.framing.fmt(f)
    }
}
