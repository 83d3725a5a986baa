//! What `export` and `failback` share: the snapshot, its warnings, and the values that the source cannot hold.

use std::sync::Arc;

use super::settings::Settings;
use crate::db2::failback::restart;
use crate::error::{Error, Result};
use crate::replica::{Exporter, Failure, InvalidValues, ReplicaRow, Subscription, TableReader};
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
    if !reader.unmapped.is_empty() {
        let (columns, target) = (reader.unmapped.join(", "), &reader.map.target);
        tracing::warn!("{table}: the map lacks these columns of {target}, so their values do not go back: {columns}");
    }
    Ok(reader)
}

/// The statements that move the table's identities past all numbers that are known to be given.
pub async fn restarts(reader: &TableReader<'_>) -> Result<Vec<String>, Failure> {
    let (map, table, mut statements) = (&reader.map, reader.map.source, Vec::new());
    for (field, next) in reader.next_identities().await? {
        let Some(column) = map.column_of(field) else { continue };
        let (name, mut value) = (&column.name, Vec::new());
        if column.generated.is_none() {
            tracing::warn!(
                "{table}: {name} is taken for a GENERATED ALWAYS identity of Db2, since its map has no `generated`. If it \
                 is an ordinary number there, Db2 refuses that: take `identity` out of {}, and run again",
                map.file
            );
        }
        match column.parse(&next.to_string(), &mut value).and_then(|()| column.write_bytes(&value, &mut Vec::new())) {
            Ok(()) => statements.push(restart(map, field, next).map_err(Error::usage)?),
            Err(_) => tracing::warn!(
                "{table}: the identity {name} is not restarted, since it cannot hold its next number, {next}. Widen \
                 the column at the source, or restart it at a number that is free"
            ),
        }
    }
    Ok(statements)
}

/// The values of a table that the source cannot hold. Each is logged when it is found, since there may be millions.
pub struct Misfits<'a> {
    map: &'a TableMap,
    invalid_values: &'a InvalidValues,
    count: u64,
    /// Those of `count` that `failback` would leave to the source.
    for_failback: u64,
}

impl<'a> Misfits<'a> {
    /// Starts with the keys that the source would take for one.
    pub async fn of(reader: &'a TableReader<'_>) -> Result<Self, Failure> {
        let mut misfits = Self { map: &reader.map, invalid_values: &reader.invalid_values, count: 0, for_failback: 0 };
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

    /// As [`Self::write`], for a file that has to have every value of a row.
    pub fn export(&mut self, row: &[u8], value: ColumnValue, out: &mut Vec<u8>) {
        let is_lacking = value.cell == Cell::Null && self.map.column_of(value.field).is_some_and(|it| !it.nullable);
        let cause = if is_lacking && value.generated.is_some() {
            "it is NULL, since only Db2 generates it"
        } else if is_lacking && self.invalid_values.contains_key(value.name) {
            "it is NULL, which has replaced invalid values in this column"
        } else {
            self.write(row, value, out);
            return;
        };
        self.for_failback += 1;
        self.add(row, value.field, cause);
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
        let Self { map, count, for_failback, .. } = self;
        let way_out = match for_failback {
            _ if count == 0 => return Ok(()),
            0 => format!("Correct them in {}, and run again", map.target),
            all if all == count => "Use `jrnsync failback`, which leaves such values to the source".to_owned(),
            some => format!(
                "`jrnsync failback` leaves the {some} generated or invalid ones to the source. Correct the others in {}",
                map.target
            ),
        };
        Err(Error::refused(format!("the source cannot hold {count} of its values, which are listed above. {way_out}")))
    }
}

pub fn not_one_row(map: &TableMap) -> Error {
    Error::refused(format!(
        "a data area is one row with _rrn = 1, and {} is not. Correct it, and run again",
        map.target
    ))
}
