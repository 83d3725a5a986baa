//! CSV files as people save them: with any common separator, a byte order mark, a title, empty rows, or gzipped.

use std::collections::HashSet;
use std::io::{self, Read};

use csv::{ByteRecord, ReaderBuilder};

use super::pinned::{Content, PinnedFile, unreadable};
use crate::error::{Error, Result};

/// A row of Db2 for i has at most 32,766 bytes and 8,000 columns.
pub const MAX_ROW: usize = 1 << 20;
const MAX_TITLE_LINES: usize = 100;
const BUFFER_LENGTH: usize = 64 * 1024;
const SEPARATORS: [u8; 4] = *b",;\t|";

/// A CSV file whose header row has been found. Errors do not name the file.
#[derive(Clone, Debug)]
pub struct CsvFile {
    file: PinnedFile,
    separator: u8,
    /// The bytes and the lines above the header row.
    title: (u64, u64),
    crlf: bool,
    names: Vec<String>,
}

impl CsvFile {
    /// Finds the row, and the separator, that give most of the `wanted` names. `None` if no row has any.
    pub fn with_header(file: &PinnedFile, wanted: &[&str]) -> Result<Option<Self>> {
        let head = file.head(MAX_ROW)?;
        if head.starts_with(&[0xFF, 0xFE]) || head.starts_with(&[0xFE, 0xFF]) {
            return Err(Error::refused("the file is in UTF-16; save it as CSV in UTF-8"));
        }
        let wanted: HashSet<_> = wanted.iter().map(|name| plain_name(name)).collect();
        let between_words = |character: char| !character.is_ascii_alphanumeric();
        let words: HashSet<_> = wanted.iter().flat_map(|name| name.split(between_words)).collect();
        let (mut best, mut most, mut offset) = (None, 0, 0);
        // Excel for Mac has ended lines with a lone CR.
        let line_end = if head.contains(&b'\n') { b'\n' } else { b'\r' };
        for (above, line) in head.split_inclusive(|&byte| byte == line_end).take(MAX_TITLE_LINES).enumerate() {
            // Making a parser is slow, so none is made for a line without a word of any name.
            let may_match =
                String::from_utf8_lossy(line).to_uppercase().split(between_words).any(|word| words.contains(word));
            for separator in SEPARATORS.into_iter().filter(|_| may_match) {
                let mut record = ByteRecord::new();
                reader(separator, line).read_byte_record(&mut record).map_err(csv_error)?;
                let names: Vec<_> = record.iter().map(|name| plain_name(&String::from_utf8_lossy(name))).collect();
                let count = names.iter().filter(|name| wanted.contains(*name)).count();
                if count > most {
                    most = count;
                    let (title, crlf) = ((offset, above as u64), line.ends_with(b"\r\n"));
                    best = Some(Self { file: file.clone(), separator, title, crlf, names });
                }
            }
            offset += line.len() as u64;
        }
        Ok(best)
    }

    /// The place of the column with this name, in any letter case and with blanks or hyphens for underscores.
    pub fn column(&self, name: &str) -> Result<Option<usize>> {
        let plain = plain_name(name);
        let mut places = (0..self.names.len()).filter(|&place| self.names[place] == plain);
        match (places.next(), places.next()) {
            (_, Some(_)) => Err(Error::refused(format!("two columns are named {name}; remove one"))),
            (place, None) => Ok(place),
        }
    }

    /// How many fields the header has.
    pub fn width(&self) -> usize {
        self.names.len()
    }

    pub fn separator_name(&self) -> &'static str {
        match self.separator {
            b',' => "commas",
            b';' => "semicolons",
            b'\t' => "tabs",
            _ => "bars",
        }
    }

    /// The rows below the header.
    pub fn rows(&self) -> Result<CsvRows> {
        let mut content = self.file.content()?;
        io::copy(&mut content.by_ref().take(self.title.0), &mut io::sink()).map_err(unreadable)?;
        let reader = reader(self.separator, RowLimit { content, left: 0, ended: false });
        let mut rows = CsvRows {
            reader,
            record: ByteRecord::new(),
            width: self.names.len(),
            above: self.title.1,
            crlf: self.crlf,
        };
        rows.read()?;
        Ok(rows)
    }
}

fn reader<R: Read>(separator: u8, content: R) -> csv::Reader<R> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true).buffer_capacity(BUFFER_LENGTH).from_reader(content)
}

fn plain_name(name: &str) -> String {
    name.trim().trim_matches('"').trim().to_uppercase().replace([' ', '-'], "_")
}

fn csv_error(error: csv::Error) -> Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => unreadable(error),
        other => Error::refused(format!("not valid CSV: {other:?}")),
    }
}

/// Stops a row that never ends, as after a lone quote, before it fills the memory.
struct RowLimit {
    content: Content,
    left: usize,
    ended: bool,
}

impl Read for RowLimit {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.left == 0 {
            return Err(io::Error::other(format!("a row is longer than {MAX_ROW} bytes; look for an unclosed quote")));
        }
        let count = self.content.read(buffer)?;
        self.left = self.left.saturating_sub(count);
        self.ended = count == 0;
        Ok(count)
    }
}

pub struct CsvRows {
    reader: csv::Reader<RowLimit>,
    record: ByteRecord,
    width: usize,
    above: u64,
    crlf: bool,
}

impl CsvRows {
    /// The line on which the last row ended, or the header.
    pub fn line(&self) -> u64 {
        // The `csv` crate counts line feeds. It has not yet read that of a CR LF, and a last row may have none.
        let feeds = self.reader.position().line() - 1;
        self.above + feeds + u64::from(self.reader.get_ref().ended || self.crlf)
    }

    /// The next row. Empty lines are skipped, but rows of empty fields are not: see [`CsvRow::is_blank`].
    pub fn read(&mut self) -> Result<Option<CsvRow<'_>>> {
        self.reader.get_mut().left = MAX_ROW + BUFFER_LENGTH;
        let start = self.above + self.reader.position().line();
        let found = self.reader.read_byte_record(&mut self.record);
        if !found.map_err(|error| csv_error(error).at(format_args!("line {start}")))? {
            return Ok(None);
        }
        let row = CsvRow { rows: self };
        if row.rows.record.iter().skip(row.rows.width).any(|field| !field.trim_ascii().is_empty()) {
            return Err(row.wrong_width("a value that holds the separator needs quotes"));
        }
        Ok(Some(row))
    }
}

#[derive(Clone, Copy)]
pub struct CsvRow<'a> {
    rows: &'a CsvRows,
}

impl<'a> CsvRow<'a> {
    /// The field as it is, less its quotes; empty if the row is shorter.
    pub fn get(self, column: usize) -> &'a [u8] {
        self.rows.record.get(column).unwrap_or_default()
    }

    pub fn is_blank(self) -> bool {
        self.rows.record.as_slice().trim_ascii().is_empty()
    }

    /// Whether the file ends in this row, with no line end: either it was saved so, or it is cut short.
    pub fn is_unfinished(self) -> bool {
        self.rows.reader.get_ref().ended
    }

    /// Refuses a row with fewer fields than `least`. One that is unfinished must have all.
    pub fn require_fields(self, least: usize) -> Result<()> {
        match self.rows.record.len() {
            count if self.is_unfinished() && count < self.rows.width => {
                Err(self.wrong_width("the file is cut short; transfer it again"))
            }
            count if count < least => Err(self.wrong_width("remove it if it is a footer, or export the file again")),
            _ => Ok(()),
        }
    }

    /// Says on which line the row ends.
    pub fn locate(self, error: Error) -> Error {
        error.at(format_args!("line {}", self.line()))
    }

    pub fn line(self) -> u64 {
        self.rows.line()
    }

    fn wrong_width(self, advice: &str) -> Error {
        let (count, width) = (self.rows.record.len(), self.rows.width);
        self.locate(Error::refused(format!("the row has {count} fields and the header {width}: {advice}")))
    }
}
