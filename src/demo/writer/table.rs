//! Tables at the source, their maps and their records.

use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use super::column::{Column, Value};
use super::lob::{Lob, Separator};

/// One member of a physical file. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Table(pub(super) Arc<Definition>);

#[derive(Clone, Debug)]
pub(super) struct Definition {
    pub library: String,
    pub file: String,
    pub member: String,
    pub columns: Vec<Column>,
    pub before_images: bool,
    separator: Separator,
    /// The lines of the map between its source and its columns.
    settings: String,
}

/// One version of a row, at its record number.
#[derive(Clone, Debug)]
pub struct Record {
    pub table: Table,
    pub rrn: u64,
    pub image: Vec<u8>,
    /// A digit a column, or nothing if no column is nullable and the record is whole.
    pub nulls: String,
    /// The contents of each LOB, in column order. `None` for NULL.
    pub lobs: Vec<Option<Vec<u8>>>,
}

impl Table {
    /// The table `LIB/FILE`, with no key, both images journaled, and its one member named like the file.
    pub fn new(source: &str, columns: impl Into<Vec<Column>>) -> Self {
        let (library, file) = source.split_once('/').unwrap_or(("QGPL", source));
        Self(Arc::new(Definition {
            library: library.to_owned(),
            file: file.to_owned(),
            member: file.to_owned(),
            columns: with_widths(columns.into()),
            separator: Separator::default(),
            before_images: true,
            settings: String::new(),
        }))
    }

    pub fn key(&self, fields: &[&str]) -> Self {
        self.with(&format!("key = {}", toml::Value::from(fields.to_vec())))
    }

    /// Adds a line to the map, such as `members = "all"`.
    pub fn with(&self, setting: &str) -> Self {
        self.changed(|table| table.settings += &format!("{setting}\n"))
    }

    /// `IMAGES(*AFTER)`. Commitment control journals before-images all the same.
    pub fn after_images_only(&self) -> Self {
        self.changed(|table| table.before_images = false)
    }

    /// Another member of the same file.
    pub fn member(&self, name: &str) -> Self {
        self.changed(|table| table.member = name.to_owned())
    }

    /// The table as it is after `ALTER TABLE … ADD COLUMN`.
    pub fn adding(&self, column: Column) -> Self {
        self.changed(|table| table.columns = with_widths([&table.columns[..], &[column]].concat()))
    }

    pub fn separated_by(&self, separator: Separator) -> Self {
        self.changed(|table| table.separator = separator)
    }

    /// Makes a record's descriptors as DSPJRN shows them.
    pub(super) fn hide_lobs(&self, mut image: &mut [u8]) {
        for column in &self.0.columns {
            match image.split_off_mut(..column.width) {
                Some(field) if column.as_lob().is_some() => field.copy_from_slice(&Lob::hidden(column.width)),
                Some(_) => {}
                None => return,
            }
        }
    }

    fn changed(&self, change: impl FnOnce(&mut Definition)) -> Self {
        let mut definition = Definition::clone(&self.0);
        change(&mut definition);
        Self(Arc::new(definition))
    }

    /// `LIB/FILE`.
    pub fn source(&self) -> String {
        format!("{}/{}", self.0.library, self.0.file)
    }

    pub fn map(&self) -> String {
        let columns: String = self.0.columns.iter().map(|column| format!("  {},\n", column.map_line())).collect();
        let source = toml::Value::from(self.source());
        format!("source = {source}\nccsid = 37\n{}columns = [\n{columns}]\n", self.0.settings)
    }

    /// Writes the map into the folder, over an earlier map of the same table.
    pub fn write_map(&self, folder: impl AsRef<Path>) -> io::Result<()> {
        fs::create_dir_all(&folder)?;
        // Only a data area has no member.
        let ending = if self.0.member.is_empty() { "DTAARA.toml" } else { "toml" };
        fs::write(folder.as_ref().join(format!("{}.{}.{ending}", self.0.library, self.0.file)), self.map())
    }

    /// A row at a record number of the caller's choice, such as one that is older than the journal.
    pub fn record(&self, rrn: u64, row: &[Value]) -> Record {
        let columns = &self.0.columns;
        assert_eq!(row.len(), columns.len(), "a row of {} needs a value for each column", self.source());
        let mut image = Vec::with_capacity(columns.iter().map(|column| column.width).sum());
        for (column, value) in columns.iter().zip(row) {
            column.encode(value, &mut image);
        }
        let nulls = match columns.iter().any(|column| column.nullable) {
            true => row.iter().map(|value| if *value == Value::Null { '1' } else { '0' }).collect(),
            false => String::new(),
        };
        let lobs = columns.iter().zip(row).filter_map(|(column, value)| Some(column.as_lob()?.contents(value)));
        Record { table: self.clone(), rrn, image, nulls, lobs: lobs.collect() }
    }
}

fn with_widths(mut columns: Vec<Column>) -> Vec<Column> {
    let mut offset = 0;
    for column in &mut columns {
        if column.as_lob().is_some() {
            column.width = Lob::width_at(offset);
        }
        offset += column.width;
    }
    columns
}

impl Record {
    /// What `DISPLAY_JOURNAL` puts after the image.
    pub fn contents(&self) -> Vec<u8> {
        self.table.0.separator.join(&self.lobs)
    }

    /// The record as `MINENTDTA(*FLDBDY)` journals it: the other fields hold defaults and have indicator 9.
    pub(super) fn minimized_to(&self, fields: &[&str]) -> Self {
        let (mut image, mut nulls) = (Vec::new(), String::new());
        for (index, column) in self.table.0.columns.iter().enumerate() {
            if fields.contains(&column.name.as_str()) {
                image.extend(&self.image[image.len()..][..column.width]);
                nulls.push(self.nulls.chars().nth(index).unwrap_or('0'));
            } else {
                column.encode_default(&mut image);
                nulls.push('9');
            }
        }
        let lobs = self.table.0.columns.iter().filter(|column| column.as_lob().is_some()).zip(&self.lobs);
        let lobs = lobs.map(|(column, lob)| lob.clone().filter(|_| fields.contains(&column.name.as_str())));
        Self { table: self.table.clone(), rrn: self.rrn, image, nulls, lobs: lobs.collect() }
    }
}
