//! CSV files as people save them: with any common separator, a byte order mark, a title, empty rows, or gzipped.

mod rows;
mod split;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::io::{self, Read};

pub use self::rows::{CsvRow, CsvRows, LongFields};
use self::split::{Separator, Splitter};
use super::pinned::{Content, PinnedFile, unreadable};
use crate::error::{Error, Result};
use crate::schema::MAX_ENTRY_DATA;
use crate::text;

/// A row of Db2 for i has at most 32,766 bytes and 8,000 columns.
const MAX_ROW: usize = 1 << 20;
/// With the contents of its LOBs in hex.
const MAX_ROW_WITH_LOBS: usize = MAX_ROW + 2 * MAX_ENTRY_DATA;
const MAX_TITLE_LINES: usize = 100;
const SEPARATORS: [u8; 4] = *b",;\t|";

/// A CSV file whose header row has been found. Errors do not name the file.
#[derive(Clone, Debug)]
pub struct CsvFile {
    file: PinnedFile,
    separator: Separator,
    /// The bytes and the lines above the header row.
    title: (u64, u64),
    /// The header's fields as they are written, and as they are compared.
    header: Vec<String>,
    names: Vec<String>,
}

impl CsvFile {
    /// Finds the row, and the separator, that give most of the `wanted` names. `None` if no row has any.
    pub fn with_header(file: &PinnedFile, wanted: &[&str]) -> Result<Option<Self>> {
        let head = file.text_head(MAX_ROW)?;
        let wanted: HashSet<_> = wanted.iter().map(|name| plain_name(name)).collect();
        let first_words: HashSet<_> = wanted.iter().map(|name| words(name.as_bytes()).next()).collect();
        let (mut best, mut most, mut offset) = (None, 0, 0);
        // Excel for Mac has ended lines with a lone CR.
        let line_end = if head.contains(&b'\n') { b'\n' } else { b'\r' };
        for (above, line) in head.split_inclusive(|&byte| byte == line_end).take(MAX_TITLE_LINES).enumerate() {
            // A long line of some other file is not worth splitting in every way.
            let may_match = first_words.contains(&None)
                || words(&line.to_ascii_uppercase()).any(|word| first_words.contains(&Some(word)));
            for byte in SEPARATORS.into_iter().filter(|_| may_match) {
                let Some((separator, header)) = split_header(line, byte) else { continue };
                let names: Vec<_> = header.iter().map(|name| plain_name(name)).collect();
                let count = names.iter().filter(|name| wanted.contains(*name)).count();
                if count > most {
                    most = count;
                    best = Some(Self { file: file.clone(), separator, title: (offset, above as u64), header, names });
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

    /// The column's name, with any blanks around it but that of a spaced separator.
    pub fn heading(&self, column: usize) -> &str {
        &self.header[column]
    }

    pub fn separator_name(&self) -> &'static str {
        match self.separator.byte {
            b',' => "commas",
            b';' => "semicolons",
            b'\t' => "tabs",
            _ => "bars",
        }
    }

    /// The rows below the header.
    pub fn rows(&self) -> Result<CsvRows> {
        self.rows_below_header(self.file.text()?)
    }

    /// The same rows, in ranges that begin after a line end. If one of those is within quotes, the range before it fails.
    pub fn ranges(&self, count: u64) -> Option<Vec<CsvRows>> {
        let line_start = |near: u64| {
            let mut bytes = Vec::new();
            self.file.range(near..self.file.size()).ok()?.take(1 << 16).read_to_end(&mut bytes).ok()?;
            // A row that starts otherwise could be taken for a byte order mark.
            let end = bytes.windows(2).position(|pair| matches!(pair, [b'\n', b'!'..=b'~']))?;
            Some(near + end as u64 + 1).filter(|_| near > self.title.0 + 3)
        };
        let rows = |(place, content)| match (place, Box::new(text::reader(content))) {
            (0, text) => self.rows_below_header(text).ok(),
            (_, text) => Some(CsvRows::new(text, 1, self.separator, self.width())),
        };
        let is_utf16 = matches!(self.file.head(1).ok()?[..], [0xFE | 0xFF]);
        (!is_utf16).then(|| self.file.ranges(count, line_start))??.into_iter().enumerate().map(rows).collect()
    }

    fn rows_below_header(&self, mut content: Content) -> Result<CsvRows> {
        io::copy(&mut content.by_ref().take(self.title.0), &mut io::sink()).map_err(unreadable)?;
        let mut rows = CsvRows::new(content, self.title.1 + 1, self.separator, self.width());
        rows.read()?;
        Ok(rows)
    }
}

/// A blank belongs to the separator if the header has one after each.
fn split_header(line: &[u8], byte: u8) -> Option<(Separator, Vec<String>)> {
    let split = |spaced| {
        let separator = Separator { byte, spaced };
        let mut splitter = Splitter::new(separator);
        splitter.split(line, 0, true).ok().filter(|_| !splitter.lacks_blank)?;
        let fields = splitter.fields.into_iter().map(|place| String::from_utf8_lossy(&line[place]).into());
        Some((separator, fields.collect()))
    };
    line.windows(2).any(|pair| pair == [byte, b' ']).then(|| split(true)).flatten().or_else(|| split(false))
}

fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| !byte.is_ascii_alphanumeric()).filter(|word| !word.is_empty())
}

fn plain_name(name: &str) -> String {
    name.trim().trim_matches('"').trim().to_uppercase().replace([' ', '-'], "_")
}
