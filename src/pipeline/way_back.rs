//! What `export` and `failback` share: the snapshot, its warnings, and the values that the source cannot hold.

use std::sync::Arc;

use super::settings::Settings;
use crate::error::{Error, Result};
use crate::replica::{Exporter, Failure, ReplicaRow, Subscription, TableReader};
use crate::schema::{Cell, ColumnValue, Field, TableMap};

pub async fn snapshot(settings: &Settings) -> Result<Exporter> {
    let Settings { target, subscription, .. } = settings;
    let beginning = async { Exporter::begin(Subscription::open(target.connect().await?, subscription).await?).await };
    Box::pin(beginning).await.map_err(|failure| failure.into_error(target))
}

/// Opens a table, and warns of whatever may keep its rows from being the source's.
pub async fn open<'a>(exporter: &'a mut Exporter, map: &Arc<TableMap>) -> Result<TableReader<'a>, Failure> {
    let (table, reader) = (map.source, exporter.open(map).await?);
    if !Arc::ptr_eq(&reader.map, map) {
        tracing::warn!("{table}: the replica's table does not follow {} yet, so its earlier map serves", map.file);
    }
    if let Some((state, reason)) = reader.verdict().and_then(|verdict| Some((verdict.name(), verdict.reason()?))) {
        tracing::warn!("{table} is not proven, so rows may be missing or wrong. It is {state}: {reason}");
    }
    for (column, count) in &reader.invalid_values {
        tracing::warn!(
            "{table}: NULL or zero has replaced invalid values of column {column}. jrnsync.faults has the bytes of {count}"
        );
    }
    Ok(reader)
}

/// The values of a table that the source cannot hold. Each is logged when it is found, since there may be millions.
pub struct Misfits<'a> {
    map: &'a TableMap,
    count: u64,
}

impl<'a> Misfits<'a> {
    /// Starts with the keys that the source would take for one.
    pub async fn of(reader: &'a TableReader<'_>) -> Result<Self, Failure> {
        let mut misfits = Self { map: &reader.map, count: 0 };
        let cause = "another row has this key but for trailing blanks, which Db2 does not count";
        reader.twins(|row| misfits.log(&row.cells, cause)).await?;
        Ok(misfits)
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn add(&mut self, row: &[u8], field: &Field, cause: &str) {
        let renamed = self.map.column_of(field).filter(|column| !column.name.eq_ignore_ascii_case(&field.name));
        let at_source = renamed.map(|column| format!(" ({})", column.name)).unwrap_or_default();
        self.log(row, &format!("column {}{at_source}: {cause}", field.name));
    }

    fn log(&mut self, row: &[u8], what: &str) {
        self.count += 1;
        tracing::error!("{}, row {}: {what}", self.map.source, self.map.describe_key(&self.map.key_of(row)));
    }

    /// Checks what is wrong whichever columns are written.
    pub fn check_row(&mut self, row: &ReplicaRow) {
        let map = self.map;
        row.unreadable.iter().for_each(|(field, cause)| self.add(&row.cells, &map.fields[*field], cause));
        if let (Some(field), Err(cause)) = (map.member_field(), map.member_of(&row.cells)) {
            self.add(&row.cells, &map.fields[field], &cause);
        }
    }

    /// Appends the bytes that the value has in a record, and returns whether it fits. A NULL has none.
    pub fn write(&mut self, row: &[u8], value: ColumnValue, out: &mut Vec<u8>) -> bool {
        let Some(column) = self.map.column_of(value.field) else { return true };
        let written = match value.cell {
            Cell::Value(bytes) => column.write_bytes(bytes, out),
            Cell::Null if !column.nullable => Err("it is NULL, which the column does not allow".to_owned()),
            Cell::Null | Cell::Absent => Ok(()),
        };
        written.inspect_err(|cause| self.add(row, value.field, cause)).is_ok()
    }

    /// The bytes of a data area's row, if they fit.
    pub fn area(&mut self, row: &[u8]) -> Option<Vec<u8>> {
        let map = self.map;
        let wrong = |causes: Vec<(usize, String)>| {
            causes.iter().for_each(|(field, cause)| self.add(row, &map.fields[*field], cause))
        };
        map.area_of_row(row).map_err(wrong).ok()
    }

    pub fn finish(self) -> Result<()> {
        match self.count {
            0 => Ok(()),
            count => Err(Error::refused(format!(
                "the source cannot hold {count} of its values, which are listed above. Correct them in {}, and run again",
                self.map.target
            ))),
        }
    }
}

pub fn not_one_row(map: &TableMap) -> Error {
    Error::refused(format!(
        "a data area is one row with _rrn = 1, and {} is not. Correct it, and run again",
        map.target
    ))
}
