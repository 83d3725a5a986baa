//! Finds the statements that make the source's tables equal to the replica's.
//!
//! Each table is compared with its copy in one snapshot of the replica, and the rows that differ wait in a temporary
//! file. Only when all can go back are they put in order, and written as a script.

mod changes;
mod constraints;
mod handovers;
mod needed;
mod order;
mod script;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

use changes::{Change, Changes};
use constraints::Constraints;
pub use script::Script;
use script::ScriptWriter;

use super::copies::{Origin, Rows};
use super::settings::Settings;
use super::way_back::{self, Misfits, not_one_row};
use crate::db2::failback::{BlindSpots, MOST_BYTES, written};
use crate::db2::{area, check_constant};
use crate::error::{Error, Result};
use crate::replica::{Exporter, Failure, ReplicaRow, Status, TableReader, Target};
use crate::schema::{Cell, Column, ColumnValue, TableMap};

pub struct Failback {
    exporter: Exporter,
    target: Target,
    changes: Changes,
    tables: Vec<Compared>,
    /// What is not under commitment control, or should not hold up the rows.
    afterwards: Vec<String>,
}

pub struct Compared {
    pub map: Arc<TableMap>,
    pub removed: u64,
    pub changed: u64,
    pub added: u64,
    /// Those of `changed` that may be equal already, since they only get empty strings where a CSV shows NULL.
    pub only_emptied: u64,
    blind_spots: BlindSpots,
    /// Where its changes lie in their file: the rows to remove, and then the others.
    removals: Range<u64>,
    writes: Range<u64>,
}

impl Compared {
    fn new(map: Arc<TableMap>, blind_spots: BlindSpots, start: u64) -> Self {
        Self {
            map,
            removed: 0,
            changed: 0,
            added: 0,
            only_emptied: 0,
            blind_spots,
            removals: start..start,
            writes: start..start,
        }
    }

    pub fn differences(&self) -> u64 {
        self.removed + self.changed + self.added
    }

    /// The rows to remove must come first.
    fn add(&mut self, change: &Change, changes: &mut Changes) -> Result<()> {
        changes.push(change)?;
        self.writes.end = changes.end();
        match change {
            Change { new: None, .. } => {
                self.removed += 1;
                (self.removals.end, self.writes.start) = (changes.end(), changes.end());
            }
            Change { old: None, .. } => self.added += 1,
            _ => self.changed += 1,
        }
        Ok(())
    }
}

impl Failback {
    pub async fn begin(settings: &Settings) -> Result<Self> {
        let (changes, exporter) = (Changes::new()?, way_back::snapshot(settings).await?);
        Ok(Self { exporter, target: settings.target.clone(), changes, tables: Vec::new(), afterwards: Vec::new() })
    }

    /// As of the snapshot.
    pub fn status(&self) -> &Status {
        &self.exporter.status
    }

    pub async fn compare(&mut self, map: &Arc<TableMap>, origin: &Origin, progress: &dyn Fn(u64)) -> Result<()> {
        let Self { exporter, target, changes, tables, afterwards } = self;
        let comparing = async {
            let mut reader = way_back::open(exporter, map).await?;
            let mut rows = Rows::open(origin, &reader.map, progress).await?;
            rows.records_faults = false;
            reader.stage(&mut rows).await?;
            let blind_spots = BlindSpots { empty_strings: !origin.is_live(), invalid_values: rows.invalid_values > 0 };
            let mut table = Compared::new(reader.map.clone(), blind_spots, changes.end());
            if map.source.is_data_area() {
                afterwards.extend(compare_area(&reader).await?.inspect(|_| table.changed = 1));
            } else {
                compare_rows(&reader, &mut table, tables.len(), changes).await?;
            }
            afterwards.extend(way_back::restarts(&reader).await?);
            Ok::<_, Failure>(table)
        };
        let table = Box::pin(comparing).await.map_err(|failure| failure.into_error(target).at(map.source))?;
        let is_lost = |column: &&Column| column.skip && column.generated.is_none();
        for column in table.map.columns.iter().filter(is_lost).filter(|_| table.added > 0) {
            tracing::warn!("{}: the replica lacks column {}, so new rows get its default", map.source, column.name);
        }
        if let count @ 1.. = table.only_emptied {
            tracing::warn!(
                "{}: {count} rows differ only by an empty string, which a CSV shows as NULL, so every run from a CSV \
                 changes them again. Run the script once, or compare with --system",
                map.source
            );
        }
        tables.push(table);
        Ok(())
    }

    /// Ends the snapshot.
    pub fn finish(self) -> Result<(Vec<Compared>, Script)> {
        let Self { mut changes, mut tables, afterwards, .. } = self;
        let constraints = Constraints::new(&tables);
        for (place, table) in tables.iter_mut().enumerate() {
            handovers::join(place, table, &constraints, &mut changes)?;
        }
        let mut writer = ScriptWriter::new(&tables)?;
        order::put_in_order(&tables, &constraints, &mut changes, |step| writer.write(step))?;
        let script = writer.finish(afterwards)?;
        Ok((tables, script))
    }
}

async fn compare_rows(
    reader: &TableReader<'_>,
    table: &mut Compared,
    place: usize,
    changes: &mut Changes,
) -> Result<(), Failure> {
    let (map, mut misfits, mut scratch) = (&reader.map, Misfits::of(reader).await?, Vec::new());
    let take = |[old, new]: [Option<&ReplicaRow>; 2]| {
        let old = old.map(|old| &old.cells[..]);
        if let Some(new) = new {
            misfits.check_row(new);
            let (values, mut bytes) = (written(map, old, &new.cells), 0);
            if values.is_empty() && old.is_some() {
                return Ok(());
            }
            if old.is_some_and(|old| table.blind_spots.empty_strings && only_empties(map, old, &values)) {
                table.only_emptied += 1;
            }
            for value in values {
                scratch.clear();
                let was_short = bytes <= MOST_BYTES;
                bytes += if let Cell::Value(value) = value.cell { value.len() } else { 0 };
                if !misfits.write(&new.cells, value, &mut scratch) {
                    continue;
                } else if let Err(cause) = check_constant(value) {
                    misfits.add(&new.cells, value.field, &cause);
                } else if was_short && bytes > MOST_BYTES {
                    let cause = format!("the row's new values have {bytes} bytes, and a statement holds {MOST_BYTES}");
                    misfits.add(&new.cells, value.field, &cause);
                }
            }
        }
        table
            .add(&Change { table: place, old: old.map(<[u8]>::to_vec), new: new.map(|new| new.cells.clone()) }, changes)
    };
    reader.differences(take).await?;
    Ok(misfits.finish()?)
}

/// Whether the only values that change are NULLs that become empty strings.
fn only_empties(map: &TableMap, old: &[u8], values: &[ColumnValue]) -> bool {
    let before = |new: &ColumnValue| map.values(old).find(|old| old.field.column == new.field.column).map(|it| it.cell);
    let is_emptied = |new: &ColumnValue| new.cell == Cell::Value(&[]) && before(new) == Some(Cell::Null);
    values.iter().any(is_emptied) && values.iter().all(|new| is_emptied(new) || before(new) == Some(new.cell))
}

/// The statement that changes a data area, if it differs.
async fn compare_area(reader: &TableReader<'_>) -> Result<Option<String>, Failure> {
    let (map, mut misfits, mut statement) = (&reader.map, Misfits::of(reader).await?, None);
    let take = |rows: [Option<&ReplicaRow>; 2]| {
        let [Some(old), Some(new)] = rows else { return Err(not_one_row(map)) };
        misfits.check_row(new);
        if let Some((old, new)) = misfits.area(&old.cells).zip(misfits.area(&new.cells)) {
            statement = area::change(map, &old, &new).map_err(Error::refused)?;
        }
        Ok(())
    };
    reader.differences(take).await?;
    Ok(misfits.finish().map(|()| statement)?)
}
