//! Follows the highest number that the journal shows in each identity column, whatever becomes of its row.

use std::sync::Arc;

use hashbrown::HashMap;

use super::batch::HighWaterMark;
use super::rows::image;
use super::table::{Table, TableSetup};
use crate::journal::{Effect, Entry, Minimized};
use crate::name::ObjectName;
use crate::schema::TableMap;

#[derive(Default)]
pub(super) struct HighWater {
    /// Only those that have an identity, so that the others cost nothing.
    tables: HashMap<ObjectName, Vec<Identity>>,
    scratch: Vec<u8>,
}

struct Identity {
    column: String,
    /// Its place among the fields of each map that a run may use.
    places: Vec<(Arc<TableMap>, usize)>,
    /// Since the last batch.
    highest: Option<i128>,
}

impl HighWater {
    pub fn add_table(&mut self, TableSetup { map, stored, .. }: &TableSetup) {
        let is_changing = stored.text != map.text;
        for map in [Some(map), is_changing.then_some(stored)].into_iter().flatten() {
            for (place, field) in map.fields.iter().enumerate().filter(|(_, field)| field.identity) {
                let (identities, column) = (self.tables.entry(map.source).or_default(), map.source_name(field));
                let index = identities.iter().position(|identity| identity.column == column).unwrap_or_else(|| {
                    identities.push(Identity { column, places: Vec::new(), highest: None });
                    identities.len() - 1
                });
                let identity = &mut identities[index];
                identity.places.push((map.clone(), place));
                // A later map may have a lower `next_value`, or none.
                identity.highest = identity.highest.max(field.last_in_catalog().filter(|_| is_changing));
            }
        }
    }

    /// Looks at an entry. If it `is_committed`, its table has just taken it.
    pub fn observe(&mut self, entry: &Entry, tables: &HashMap<ObjectName, Table>, is_committed: bool) {
        let Some(identities) = self.tables.get_mut(&entry.table) else { return };
        let Some(table) = tables.get(&entry.table).filter(|_| entry.effect() == Effect::Row) else { return };
        let is_applied = is_committed && table.state.applies_changes();
        // A delete with no image has an outfile's padding for data, and blanks are a binary number too.
        let can_read = |map: &Arc<TableMap>| {
            entry.has_image()
                && entry.minimized != Minimized::File
                && if is_applied { Arc::ptr_eq(map, table.map()) } else { table.layout.may_read(map, entry) }
        };
        for Identity { places, highest, .. } in identities {
            let readable = places.iter().filter(|(map, place)| map.fields[*place].column.is_none() || can_read(map));
            let mut numbers =
                readable.map(|(map, place)| map.decode_number(&map.fields[*place], &image(entry), &mut self.scratch));
            // Where two maps disagree, one reads other bytes, and its number could use up the column's range.
            let first = numbers.next().flatten();
            if numbers.all(|number| number == first) {
                *highest = first.max(*highest);
            }
        }
    }

    pub fn take_marks(&mut self) -> Vec<HighWaterMark> {
        let identities = self.tables.iter_mut().flat_map(|(&table, all)| all.iter_mut().map(move |one| (table, one)));
        let marks = identities.filter_map(|(table, Identity { column, highest, .. })| {
            highest.take().map(|value| HighWaterMark { table, column: column.clone(), value })
        });
        marks.collect()
    }
}
