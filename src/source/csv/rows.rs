//! The rows of a CSV file, streamed.

use std::io::Read;

use super::split::{Separator, Splitter};
use super::{MAX_ROW, MAX_ROW_WITH_LOBS};
use crate::error::{Error, Result};
use crate::schema::{ENTRY_HEAD, MAX_ENTRY_DATA, MAX_LOB_BYTES};
use crate::source::pinned::{Content, unreadable};

pub(super) const BUFFER_LENGTH: usize = 64 * 1024;

pub struct CsvRows {
    content: Content,
    ended: bool,
    buffer: Vec<u8>,
    /// Where the next row starts in the buffer, and on which line of the file.
    next: (usize, u64),
    splitter: Splitter,
    width: usize,
    long_fields: Option<LongFields>,
}

/// The fields that hold the contents of LOBs, and make a row longer than any record.
pub enum LongFields {
    /// In hex. Of data past the limit only the head is kept, since its table may not want the rest.
    EntryData,
    /// The place and the name of each, and the map that has them.
    Columns(Vec<(usize, String)>, String),
}

impl CsvRows {
    /// `content` starts on the file's line `line`, and its header has `width` fields.
    pub(super) fn new(content: Content, line: u64, separator: Separator, width: usize) -> Self {
        let splitter = Splitter::new(separator);
        Self { content, ended: false, buffer: Vec::new(), next: (0, line), splitter, width, long_fields: None }
    }

    pub fn with(self, long_fields: LongFields) -> Self {
        Self { long_fields: Some(long_fields), ..self }
    }

    /// The next row. Empty lines are skipped, but rows of empty fields are not: see [`CsvRow::is_blank`].
    pub fn read(&mut self) -> Result<Option<CsvRow<'_>>> {
        let first_line = self.next.1;
        let line = loop {
            let (start, line) = self.next;
            if self.ended && start == self.buffer.len() {
                return Ok(None);
            }
            let locate = |error: Error| error.at(format_args!("line {line}"));
            let split = self.splitter.split(&self.buffer, start, self.ended);
            let Some(end) = split.map_err(|cause| locate(Error::refused(cause)))? else {
                self.fill().map_err(locate)?;
                continue;
            };
            self.next = (end, line + self.splitter.lines);
            if !matches!(self.buffer[start], b'\r' | b'\n') {
                break line;
            }
        };
        self.splitter.undouble(&mut self.buffer);
        let row = CsvRow { rows: self, line, follows_empty_line: line > first_line };
        // That is what half a character of UTF-16 is decoded as.
        if row.is_unfinished() && self.buffer.ends_with("\u{FFFD}".as_bytes()) {
            let cause =
                "the file ends within a character: it is cut short, or a transfer added a byte. Transfer it again";
            return Err(row.locate(Error::refused(cause)));
        }
        if !row.is_blank_from(self.width) {
            return Err(row.wrong_width("a value that holds the separator needs quotes"));
        }
        Ok(Some(row))
    }

    /// Drops the rows that were read, and reads on. The buffer doubles while one row fills it.
    fn fill(&mut self) -> Result<()> {
        self.buffer.drain(..std::mem::take(&mut self.next.0));
        let most = if self.long_fields.is_some() { MAX_ROW_WITH_LOBS } else { MAX_ROW };
        if self.buffer.len() >= most {
            return self.shorten_row(most);
        }
        self.read_up_to((2 * self.buffer.len()).clamp(BUFFER_LENGTH, most))
    }

    /// Makes room in a row that fills the buffer, or refuses it.
    fn shorten_row(&mut self, most: usize) -> Result<()> {
        let digits = self.buffer.iter().rev().take_while(|byte| byte.is_ascii_hexdigit()).count();
        let mut cause = format!("a row is longer than {most} bytes; look for an unclosed quote");
        match &self.long_fields {
            Some(LongFields::EntryData) if digits > 2 * MAX_ENTRY_DATA => {
                return self.pass_digits(self.buffer.len() - digits + 2 * ENTRY_HEAD);
            }
            Some(LongFields::Columns(columns, map)) => {
                // A field in quotes is not listed until it ends.
                let length = |place: usize| match self.splitter.fields.get(place) {
                    Some(field) => field.len(),
                    None if place == self.splitter.fields.len() => {
                        most - self.splitter.fields.last().map_or(0, |last| last.end)
                    }
                    None => 0,
                };
                if let Some((_, name)) = columns.iter().max_by_key(|(place, _)| length(*place)) {
                    cause = format!(
                        "column {name}: the row is longer than {most} bytes, and the limit for its LOBs is {} MiB. Look \
                         for an unclosed quote, shorten the value at the source, or give the table's LOBs skip = true \
                         in {map}",
                        MAX_LOB_BYTES >> 20
                    );
                }
            }
            _ => {}
        }
        Err(Error::refused(cause))
    }

    /// Drops the hex digits from a place in the buffer on, however far into the file they go.
    fn pass_digits(&mut self, from: usize) -> Result<()> {
        loop {
            self.buffer.truncate(from);
            self.read_up_to(from + BUFFER_LENGTH)?;
            let digits = self.buffer[from..].iter().take_while(|byte| byte.is_ascii_hexdigit()).count();
            self.buffer.drain(from..from + digits);
            if self.ended || self.buffer.len() > from {
                return Ok(());
            }
        }
    }

    fn read_up_to(&mut self, length: usize) -> Result<()> {
        let mut filled = self.buffer.len();
        self.buffer.resize(length, 0);
        while filled < self.buffer.len() && !self.ended {
            let count = self.content.read(&mut self.buffer[filled..]).map_err(unreadable)?;
            (filled, self.ended) = (filled + count, count == 0);
        }
        self.buffer.truncate(filled);
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub struct CsvRow<'a> {
    rows: &'a CsvRows,
    /// The line on which the row starts.
    pub line: u64,
    pub follows_empty_line: bool,
}

impl<'a> CsvRow<'a> {
    /// The field as it is, less its quotes; empty if the row is shorter.
    #[inline]
    pub fn get(self, column: usize) -> &'a [u8] {
        self.rows.splitter.fields.get(column).map_or(&[], |place| &self.rows.buffer[place.clone()])
    }

    pub fn is_blank(self) -> bool {
        self.is_blank_from(0)
    }

    fn is_blank_from(self, first: usize) -> bool {
        (first..self.count()).all(|column| self.get(column).trim_ascii().is_empty())
    }

    fn count(self) -> usize {
        self.rows.splitter.fields.len()
    }

    /// Whether the file ends in this row, with no line end: either it was saved so, or it is cut short.
    pub fn is_unfinished(self) -> bool {
        self.rows.splitter.is_unfinished
    }

    /// Whether the header has a blank after each separator, and this row has not.
    pub fn lacks_blank(self) -> bool {
        self.rows.splitter.lacks_blank
    }

    /// Refuses a row with fewer fields than `least`. One that is unfinished must have all.
    pub fn require_fields(self, least: usize) -> Result<()> {
        match self.count() {
            count if self.is_unfinished() && count < self.rows.width => {
                Err(self.wrong_width("the file is cut short; transfer it again"))
            }
            count if count < least => Err(self.wrong_width("remove it if it is a footer, or export the file again")),
            _ => Ok(()),
        }
    }

    pub fn locate(self, error: Error) -> Error {
        error.at(format_args!("line {}", self.line))
    }

    fn wrong_width(self, advice: &str) -> Error {
        let (count, width) = (self.count(), self.rows.width);
        self.locate(Error::refused(format!("the row has {count} fields and the header {width}: {advice}")))
    }
}
