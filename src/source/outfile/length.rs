//! The record length, which an outfile does not state: the distance at which headers repeat.

use super::ebcdic::{BLANK, unpadded_length};
use super::header::{Header, claimed_length};
use super::sample;
use crate::error::{Error, Result};

/// Well above the 32,766 bytes that a record holds on IBM i.
pub const MAX_RECORD: usize = 100_000;
/// CR LF and LF in ASCII, then CR LF, CR NL, LF and NL in EBCDIC.
const LINE_ENDS: [&[u8]; 6] = [&[0x0D, 0x0A], &[0x0A], &[0x0D, 0x25], &[0x0D, 0x15], &[0x25], &[0x15]];

/// The start of an outfile.
pub struct FileStart<'a> {
    pub header: Header,
    pub bytes: &'a [u8],
    /// Whether `bytes` is all of it.
    pub complete: bool,
}

impl FileStart<'_> {
    pub fn record_length(&self) -> Result<usize> {
        let size = self.bytes.len();
        let starts: Vec<_> = (self.header.length..size.min(MAX_RECORD + 1)).filter(|&at| self.header_at(at)).collect();
        let only_record = (self.complete && size <= MAX_RECORD).then_some(size);
        let mut lengths = starts.iter().copied().chain(only_record).filter(|&length| self.repeats_at(length));
        let Some(length) = lengths.find(|&length| !self.hides_records(length, &starts)) else {
            return Err(self.diagnose(&starts));
        };
        // A row can hold a header of its own exactly half way through its record.
        let double = 2 * length;
        let is_half = double <= MAX_RECORD && self.repeats_at(double) && self.counted_data_covers(double, length);
        let length = if is_half { double } else { length };
        if self.has_line_ends(length) { Err(line_ends_added()) } else { Ok(length) }
    }

    fn header_at(&self, offset: usize) -> bool {
        let rest = self.bytes.get(offset..).unwrap_or_default();
        self.header.resembles(rest) || self.complete && self.header.is_stub(rest) && self.bytes[offset - 1] == BLANK
    }

    /// The first place where a record of this length should start and none does.
    fn first_miss(&self, length: usize) -> Option<usize> {
        (0..=self.bytes.len() - self.header.length).step_by(length).find(|&offset| !self.header_at(offset))
    }

    fn repeats_at(&self, length: usize) -> bool {
        (!self.complete || self.bytes.len().is_multiple_of(length)) && self.first_miss(length).is_none()
    }

    /// Whether one record of this length is really several, of which some are damaged or cut.
    fn hides_records(&self, length: usize, starts: &[usize]) -> bool {
        let alone = length == self.bytes.len();
        starts.iter().any(|&start| {
            let within = start % length;
            let evenly = alone || greatest_common_divisor(within, length) >= self.header.length;
            within != 0 && evenly && !self.is_row_data(start, length)
        })
    }

    /// Whether `offset` lies in the entry data of its record.
    fn is_row_data(&self, offset: usize, length: usize) -> bool {
        let Some(record) = self.bytes.chunks_exact(length).nth(offset / length) else { return true };
        let (within, claimed) = (offset % length, claimed_length(record));
        let fits_claim = (unpadded_length(record).saturating_sub(4)..=length + 2).contains(&claimed);
        within < claimed && fits_claim || sample::counted_data_covers(&self.header, record, within)
    }

    fn counted_data_covers(&self, length: usize, within: usize) -> bool {
        let mut records = self.bytes.chunks_exact(length);
        records.len() > 0 && records.all(|record| sample::counted_data_covers(&self.header, record, within))
    }

    /// Whether a transfer added line ends. Data can end in the same bytes by chance, but not in every record and after
    /// padding.
    fn has_line_ends(&self, length: usize) -> bool {
        LINE_ENDS.iter().any(|end| {
            let lines = || self.bytes.chunks_exact(length).map(|record| record.strip_suffix(*end));
            lines().all(|line| line.is_some())
                && lines().flatten().any(|line| line.ends_with(&[BLANK; 4]))
                && !self.counted_data_covers(length, length - 1)
        })
    }

    fn diagnose(&self, starts: &[usize]) -> Error {
        // A row can hold bytes that look like a header, so the likeliest record length is the one that repeats
        // furthest.
        let reach = |&length: &usize| self.first_miss(length).unwrap_or(self.bytes.len()) / length;
        let Some(length) = starts.iter().copied().take(16).rev().max_by_key(reach) else {
            return Error::refused(format!(
                "no second record starts within {MAX_RECORD} bytes, the limit for one: the file is damaged; \
                 transfer it again, in binary mode"
            ));
        };
        let after_line_end = |offset: usize| LINE_ENDS.iter().any(|end| self.bytes[..offset].ends_with(end));
        let size = self.bytes.len();
        match self.first_miss(length) {
            _ if starts.iter().take(4).all(|&start| after_line_end(start)) => line_ends_added(),
            Some(offset) => no_header(offset as u64),
            None if size % length <= 2 && after_line_end(size) => line_ends_added(),
            None if !size.is_multiple_of(length) => cut_short(size as u64, length),
            None => no_header(length as u64 / 2),
        }
    }
}

fn greatest_common_divisor(a: usize, b: usize) -> usize {
    if a == 0 { b } else { greatest_common_divisor(b % a, a) }
}

pub fn cut_short(size: u64, length: usize) -> Error {
    let (whole, rest) = (size / length as u64, size % length as u64);
    Error::refused(format!(
        "the file is cut short: record {} has {rest} of its {length} bytes; transfer it again, in binary mode",
        whole + 1
    ))
}

fn no_header(offset: u64) -> Error {
    Error::refused(format!(
        "the file is damaged: no record starts at byte {offset}, where one should. Bytes were lost or added, or \
         extracts of different layouts were joined; transfer each again, in binary mode"
    ))
}

fn line_ends_added() -> Error {
    Error::refused(
        "line ends were added to the records, as in a transfer in text mode; transfer the file again in binary mode \
         (FTP: binary; CPYTOSTMF: CVTDTA(*NONE) ENDLINFMT(*FIXED))",
    )
}
