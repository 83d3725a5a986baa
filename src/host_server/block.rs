//! Rows as values, in three allocations however many there are.

use std::fmt;
use std::ops::Range;

/// Numbers, dates and times are text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Text(&'a str),
    Bytes(&'a [u8]),
}

#[derive(Clone, Debug)]
enum Cell {
    Null,
    Text(Range<u32>),
    Bytes(Range<u32>),
}

#[derive(Debug, Default)]
pub struct Block {
    width: usize,
    cells: Vec<Cell>,
    text: String,
    bytes: Vec<u8>,
}

impl Block {
    pub fn rows(&self) -> usize {
        self.cells.len().checked_div(self.width).unwrap_or(0)
    }

    pub fn size(&self) -> usize {
        size_of_val(&self.cells[..]) + self.text.len() + self.bytes.len()
    }

    /// NULL beyond the block.
    #[inline]
    pub fn value(&self, row: usize, column: usize) -> Value<'_> {
        let wide = |range: &Range<u32>| range.start as usize..range.end as usize;
        let value = match self.cells.get(row * self.width + column) {
            Some(Cell::Text(range)) => self.text.get(wide(range)).map(Value::Text),
            Some(Cell::Bytes(range)) => self.bytes.get(wide(range)).map(Value::Bytes),
            Some(Cell::Null) | None => None,
        };
        value.unwrap_or(Value::Null)
    }

    pub fn row(&self, row: usize) -> impl Iterator<Item = Value<'_>> {
        (0..self.width).map(move |column| self.value(row, column))
    }
}

/// Takes values row by row. Its user keeps it far below 4 GiB.
#[derive(Default)]
pub struct BlockBuilder {
    cells: Vec<Cell>,
    text: Vec<u8>,
    bytes: Vec<u8>,
}

impl BlockBuilder {
    pub fn push(&mut self, value: Value) {
        match value {
            Value::Null => self.cells.push(Cell::Null),
            Value::Text(text) => self.write_text(|out| out.extend_from_slice(text.as_bytes())),
            Value::Bytes(bytes) => {
                let start = self.bytes.len() as u32;
                self.bytes.extend_from_slice(bytes);
                self.cells.push(Cell::Bytes(start..self.bytes.len() as u32));
            }
        }
    }

    /// `write` appends UTF-8.
    #[inline]
    pub(super) fn write_text<T>(&mut self, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        let start = self.text.len() as u32;
        let outcome = write(&mut self.text);
        self.cells.push(Cell::Text(start..self.text.len() as u32));
        outcome
    }

    pub(super) fn count(&self) -> usize {
        self.cells.len()
    }

    /// Gives the value that was pushed last the place of an earlier one.
    pub(super) fn move_last_to(&mut self, place: usize) {
        self.cells.swap_remove(place);
    }

    pub(super) fn size(&self) -> usize {
        size_of_val(&self.cells[..]) + self.text.len() + self.bytes.len()
    }

    /// Fails unless each text is UTF-8, since it would read as NULL.
    pub fn finish(self, width: usize) -> Result<Block, InvalidText> {
        let text = String::from_utf8(self.text).map_err(|_| InvalidText)?;
        // Two values that are each half a character make a whole one together.
        let is_cut = |cell: &Cell| matches!(cell, Cell::Text(range) if !text.is_char_boundary(range.start as usize));
        if !text.is_ascii() && self.cells.iter().any(is_cut) {
            return Err(InvalidText);
        }
        Ok(Block { width, cells: self.cells, text, bytes: self.bytes })
    }
}

#[derive(Debug)]
pub struct InvalidText;

impl fmt::Display for InvalidText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a text value is not valid UTF-8")
    }
}

#[test]
fn text_that_is_not_utf8_is_an_error_and_no_null() {
    let block = |values: [&[u8]; 2]| {
        let mut builder = BlockBuilder::default();
        values.iter().for_each(|value| builder.write_text(|out| out.extend_from_slice(value)));
        builder.finish(2)
    };
    assert_eq!(block([b"a", b"\xC3\xA9"]).unwrap().value(0, 1), Value::Text("é"));
    assert!(block([b"a", b"\xFF"]).is_err() && block([b"\xC3", b"\xA9"]).is_err());
}
