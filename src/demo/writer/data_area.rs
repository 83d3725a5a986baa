//! Data areas at the source, and their entries.

use super::column::{Column, Value};
use super::ebcdic::{BLANK, put_text};
use super::entry::{Cycle, Entry, NO_CYCLE};
use super::journal::Journal;
use super::table::Table;

/// A data area and its value now.
#[derive(Clone, Debug)]
pub struct DataArea {
    /// Its name and its map.
    pub table: Table,
    pub bytes: Vec<u8>,
    /// Where an entry has its value. IBM's header puts it at 26, and says not to count on that.
    pub value_offset: usize,
    /// Whether the entries of a `*DEC` area give its length in bytes, and not in digits.
    pub counts_bytes: bool,
    area_type: &'static str,
    /// In characters or digits, and the decimal positions.
    size: (usize, usize),
}

impl DataArea {
    /// `*CHAR`, with columns over its bytes.
    pub fn character(source: &str, columns: &[Column], first: &[Value]) -> Self {
        let length = columns.iter().map(|column| column.width).sum();
        Self::new(source, "*CHAR", (length, 0), columns, first)
    }

    /// `*DEC`, with the one column VALUE.
    pub fn decimal(source: &str, digits: usize, scale: u32, first: impl Into<Value>) -> Self {
        Self::new(source, "*DEC", (digits, scale as usize), &[Column::packed("VALUE", digits, scale)], &[first.into()])
    }

    /// `*LGL`, with the one column VALUE.
    pub fn logical(source: &str, first: bool) -> Self {
        let first = Value::hex(if first { "F1" } else { "F0" });
        Self::new(source, "*LGL", (1, 0), &[Column::raw("VALUE", "boolean", 1)], &[first])
    }

    fn new(source: &str, area_type: &'static str, size: (usize, usize), columns: &[Column], first: &[Value]) -> Self {
        let table = Table::new(source, columns).member("").with("type = \"data-area\"");
        let bytes = table.record(1, first).image;
        Self { table, bytes, value_offset: 26, counts_bytes: false, area_type, size }
    }

    fn image(&self, start: usize, length: usize) -> Vec<u8> {
        let stated = if self.area_type == "*DEC" && !self.counts_bytes { self.size.0 } else { length };
        let mut data = numbers(&[start + 1, stated, self.size.1, self.value_offset]);
        put_text(&mut data, self.area_type, 10);
        data.resize(self.value_offset, 0);
        data.extend(&self.bytes[start..start + length]);
        data
    }
}

impl Journal {
    /// `CRTDTAARA` in a journaled library: `E EE`.
    pub fn create_area(&mut self, area: &DataArea) {
        let mut data = vec![0; 8];
        [&area.table.0.file, &area.table.0.library].iter().for_each(|name| put_text(&mut data, name, 10));
        put_text(&mut data, area.area_type, 12);
        data.extend(numbers(&[area.size.0, area.size.1, area.bytes.len()]));
        data.extend(&area.bytes);
        data.resize(2112, BLANK);
        self.area_entry("E EE", area).data = data;
    }

    /// `CHGDTAARA` of the whole value.
    pub fn set_area(&mut self, area: &mut DataArea, row: &[Value]) {
        let bytes = area.table.record(1, row).image;
        self.change_area(NO_CYCLE, area, 1, &bytes);
    }

    /// `CHGDTAARA` of the bytes from a position on, which counts from 1: `E EB` if both images are journaled, and `E EA`.
    pub fn change_area(&mut self, cycle: Cycle, area: &mut DataArea, position: usize, bytes: &[u8]) {
        let (start, length) = (position - 1, bytes.len());
        if area.table.0.before_images {
            self.table_entry(cycle, "E EB", &area.table).data = area.image(start, length);
        }
        area.bytes[start..start + length].copy_from_slice(bytes);
        self.table_entry(cycle, "E EA", &area.table).data = area.image(start, length);
    }

    /// `RNMOBJ`: `E EN`, under the old name.
    pub fn rename_area(&mut self, area: &DataArea, new_name: &str) {
        let (table, mut data) = (&area.table.0, Vec::new());
        [&table.file, &table.library, "", new_name, &table.library]
            .iter()
            .for_each(|name| put_text(&mut data, name, 10));
        self.area_entry("E EN", area).data = data;
    }

    /// Any entry about a data area, such as `E ED`.
    pub fn area_entry(&mut self, kind: &'static str, area: &DataArea) -> &mut Entry {
        self.table_entry(NO_CYCLE, kind, &area.table)
    }
}

fn numbers(numbers: &[usize]) -> Vec<u8> {
    numbers.iter().flat_map(|&number| (number as u32).to_be_bytes()).collect()
}
