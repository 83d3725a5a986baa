//! An open query, and the blocks of rows that it gives.

use std::ops::Range;
use std::sync::Arc;

use super::super::datum::Datum;
use super::super::result::ResultSet;
use super::field::Field;
use super::frame::{Request, put_u16, put_u32};

const YES: usize = 0xE8;
/// Compressed rows follow two numbers, and each has an offset in a list after them.
const ROWS_HEADER: usize = 8;
const OFFSET: usize = 4;

/// A result, as the client was told that it looks.
pub struct Described {
    pub result: Arc<ResultSet>,
    pub fields: Vec<Field>,
    /// Each cell has a locator, counted on from this one.
    pub first_locator: usize,
}

pub struct Cursor {
    pub query: Arc<Described>,
    left: Range<usize>,
}

pub struct Block {
    query: Arc<Described>,
    pub rows: Range<usize>,
    /// The bytes of the rows, if their varying fields are compressed.
    compressed: Option<usize>,
}

impl Described {
    pub fn has_locators(&self) -> bool {
        self.fields.iter().any(Field::is_locator)
    }

    pub fn lob(&self, locator: usize) -> Option<(&Field, &Datum)> {
        let cell = locator.checked_sub(self.first_locator)?;
        let (row, column) = (cell / self.fields.len(), cell % self.fields.len());
        let (field, datum) = (&self.fields[column], &self.result.rows.get(row)?[column]);
        (field.is_locator() && !matches!(datum, Datum::Null | Datum::Unmappable)).then_some((field, datum))
    }

    fn row_bytes(&self) -> usize {
        self.fields.iter().map(|field| field.slot).sum()
    }

    fn compressed_bytes(&self, row: usize) -> usize {
        self.fields.iter().zip(&self.result.rows[row]).map(|(field, datum)| field.compressed_length(datum)).sum()
    }
}

impl Cursor {
    pub fn new(query: Arc<Described>) -> Self {
        Self { left: 0..query.result.rows.len(), query }
    }

    pub fn is_at_end(&self) -> bool {
        self.left.is_empty()
    }

    pub fn fetch(&mut self, request: &Request, ends_early: bool) -> Block {
        let (query, may_compress) = (self.query.clone(), request.number(0x3833) == Some(YES));
        let count = match request.number(0x3834).filter(|_| may_compress) {
            // As on a real system, the last row passes the end of the buffer, and the indicators do not count.
            Some(buffer) => {
                let mut used = 0;
                let fills = |row| {
                    used += query.compressed_bytes(row) + OFFSET;
                    used >= buffer
                };
                self.left.clone().position(fills).map_or(usize::MAX, |index| index + 1)
            }
            None => request.number(0x380C).unwrap_or(1).max(1),
        };
        let mut rows = self.left.start..self.left.start + count.min(self.left.len());
        self.left.start = if ends_early { self.left.end } else { rows.end };
        if ends_early {
            rows.next_back();
        }
        // A real system, too, compresses only where that saves bytes.
        let saves = |bytes: &usize| ROWS_HEADER + bytes + OFFSET * rows.len() < query.row_bytes() * rows.len();
        let compressed = may_compress.then(|| rows.clone().map(|row| query.compressed_bytes(row)).sum()).filter(saves);
        Block { query, rows, compressed }
    }
}

impl Block {
    pub fn is_compressed(&self) -> bool {
        self.compressed.is_some()
    }

    pub fn put(&self, out: &mut Vec<u8>) {
        let Described { result, fields, first_locator } = &*self.query;
        let (rows, row_bytes) = (&result.rows[self.rows.clone()], self.query.row_bytes());
        if rows.is_empty() {
            return;
        }
        out.reserve(64 + rows.len() * (2 * fields.len() + OFFSET) + self.compressed.unwrap_or(rows.len() * row_bytes));
        put_u32(out, 1);
        put_u32(out, rows.len());
        put_u16(out, fields.len());
        put_u16(out, size_of::<i16>());
        put_u32(out, 0);
        put_u32(out, row_bytes);
        for datum in rows.iter().flatten() {
            let indicator: i16 = match datum {
                Datum::Null => -1,
                Datum::Unmappable => -2,
                _ => 0,
            };
            out.extend(indicator.to_be_bytes());
        }
        let (start, mut offsets) = (out.len(), Vec::with_capacity(OFFSET * rows.len()));
        if let Some(bytes) = self.compressed {
            put_u32(out, ROWS_HEADER + bytes);
            put_u32(out, rows.len());
        }
        let mut locator = first_locator + self.rows.start * fields.len();
        for row in rows {
            put_u32(&mut offsets, out.len() - start);
            for (field, datum) in fields.iter().zip(row) {
                field.put(out, datum, locator, self.is_compressed());
                locator += 1;
            }
        }
        if self.is_compressed() {
            out.extend(offsets);
        }
    }
}
