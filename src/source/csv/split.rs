//! The fields of one row of CSV.
//!
//! The `csv` crate never refuses a row: it reads `"PIPE 3/4" BRASS"` as `PIPE 3/4 BRASS"`, and cannot tell of it.

use std::ops::Range;

const QUOTE: u8 = b'"';
const BARE_QUOTE: &str = "a quote within a text is bare or follows a backslash, so the text cannot be told. Export \
                          with such quotes doubled, as in \"3/4\"\" PIPE\" (CPYTOIMPF: STRESCCHR(*STRDLM))";
const UNCLOSED_QUOTE: &str = "the file ends within quotes: it is cut short, or a quote within a text is not doubled";
const BLANK_BEFORE_QUOTE: &str =
    "a blank comes before an opening quote, and may or may not belong to the text. Export without such blanks";

#[derive(Clone, Copy, Debug)]
pub struct Separator {
    pub byte: u8,
    /// Whether a blank follows it, and is no part of the next field.
    pub spaced: bool,
}

/// Splits rows, and holds what it found in the last.
pub struct Splitter {
    separator: Separator,
    /// The place of each field, less its enclosing quotes.
    pub fields: Vec<Range<usize>>,
    /// Which of the fields hold a doubled quote.
    doubled: Vec<usize>,
    pub lines: u64,
    /// Whether the row has no line end.
    pub is_unfinished: bool,
    /// Whether a spaced separator came without its blank, before a value that is not in quotes.
    pub lacks_blank: bool,
}

impl Splitter {
    pub fn new(separator: Separator) -> Self {
        let (fields, doubled) = (Vec::new(), Vec::new());
        Self { separator, fields, doubled, lines: 0, is_unfinished: false, lacks_blank: false }
    }

    /// Splits the row that starts at `at`, and returns where the next starts. `None` if that takes more of the file.
    pub fn split(&mut self, text: &[u8], mut at: usize, ends_file: bool) -> Result<Option<usize>, &'static str> {
        self.fields.clear();
        self.doubled.clear();
        (self.lines, self.lacks_blank) = (1, false);
        let line_end = loop {
            at = match text.get(at) {
                Some(&QUOTE) => match self.quoted_field(text, at + 1) {
                    Some(end) => end,
                    None if ends_file => return Err(UNCLOSED_QUOTE),
                    None => return Ok(None),
                },
                _ => self.plain_field(text, at)?,
            };
            match text[at..] {
                [byte, ..] if byte == self.separator.byte => at += 1,
                [] | [b'\r'] | [b'\r', b'\r'] if !ends_file => return Ok(None),
                [] => break 0,
                // A second transfer in text mode doubles the CR.
                [b'\r', b'\r', b'\n', ..] => break 3,
                [b'\r', b'\n', ..] => break 2,
                [b'\r' | b'\n', ..] => break 1,
                _ => return Err(BARE_QUOTE),
            }
            if self.separator.spaced {
                match text.get(at) {
                    Some(b' ') => at += 1,
                    None | Some(&(QUOTE | b'\r' | b'\n')) => {}
                    Some(&byte) => self.lacks_blank |= byte != self.separator.byte,
                }
            }
        };
        self.is_unfinished = line_end == 0;
        Ok(Some(at + line_end))
    }

    /// Returns where the field ends. A quote within it is text, as in `3/4" PIPE` and `="007"`.
    #[inline]
    fn plain_field(&mut self, text: &[u8], start: usize) -> Result<usize, &'static str> {
        let mut at = start;
        loop {
            let rest = &text[at..];
            at += find(rest, [self.separator.byte, QUOTE, b'\r', b'\n']).unwrap_or(rest.len());
            match &text[start..at] {
                _ if text.get(at) != Some(&QUOTE) => break,
                [.., b'\\'] => return Err(BARE_QUOTE),
                before if before.iter().rev().all(|&byte| byte == b' ') => return Err(BLANK_BEFORE_QUOTE),
                _ => at += 1,
            }
        }
        self.fields.push(start..at);
        Ok(at)
    }

    /// Returns where the field ends, past any blanks that follow its closing quote.
    #[inline]
    fn quoted_field(&mut self, text: &[u8], start: usize) -> Option<usize> {
        let (mut at, mut doubled) = (start, false);
        loop {
            at += find(&text[at..], [QUOTE, b'\n'])?;
            match text[at..] {
                [QUOTE, QUOTE, ..] => (at, doubled) = (at + 2, true),
                [QUOTE, ..] => break,
                _ => (at, self.lines) = (at + 1, self.lines + 1),
            }
        }
        if doubled {
            self.doubled.push(self.fields.len());
        }
        self.fields.push(start..at);
        Some(at + 1 + text[at + 1..].iter().take_while(|&&byte| byte == b' ').count())
    }

    /// Makes each doubled quote of the row a single one, in place.
    pub fn undouble(&mut self, text: &mut [u8]) {
        for &index in &self.doubled {
            let field = &mut self.fields[index];
            let (mut from, mut to) = (field.start, field.start);
            while from < field.end {
                text[to] = text[from];
                from += 1 + usize::from(text[to] == QUOTE);
                to += 1;
            }
            field.end = to;
        }
    }
}

/// The place of the first byte that is `wanted`, eight bytes at a time. Fields are too short for memchr to pay.
#[inline]
fn find<const N: usize>(text: &[u8], wanted: [u8; N]) -> Option<usize> {
    const EACH: u64 = 0x0101_0101_0101_0101;
    // The top bit is set in the lowest byte that is zero, and in none below it.
    let zeros = |word: u64| word.wrapping_sub(EACH) & !word & (0x80 * EACH);
    let (words, rest) = text.as_chunks::<8>();
    for (place, &word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(word);
        let hits = wanted.iter().fold(0, |hits, &byte| hits | zeros(word ^ (u64::from(byte) * EACH)));
        if hits != 0 {
            return Some(8 * place + hits.trailing_zeros() as usize / 8);
        }
    }
    Some(8 * words.len() + rest.iter().position(|byte| wanted.contains(byte))?)
}
