//! Starts and ends the keeping of a table's changes.

use super::Copier;
use crate::error::{Error, Result};
use crate::name::ObjectName;
use crate::reader::LastEntry;
use crate::replica::Failure;

pub enum Marking {
    Set,
    /// Also set, but no map of the table has been seen, so its name may be mistyped.
    SetOnUnknown,
    /// With the reason why it no longer serves, if it does not.
    AlreadySet(Option<String>),
    Dropped,
    NoneToDrop,
}

impl Copier {
    /// Marks tables or drops their marks, in one transaction. With no names, all that the replica knows.
    pub async fn mark(&mut self, tables: &[ObjectName], drop: bool) -> Result<Vec<(ObjectName, Marking)>> {
        for &table in tables.iter().filter(|_| !drop) {
            self.refuse_if_anothers(table, None).await?;
        }
        self.mark_all(tables, drop).await.map_err(|failure| self.session.error(failure))
    }

    async fn mark_all(&mut self, tables: &[ObjectName], drop: bool) -> Result<Vec<(ObjectName, Marking)>, Failure> {
        let stored = self.seize().await?;
        let tables = if tables.is_empty() { stored.tables.keys().copied().collect() } else { tables.to_vec() };
        if tables.is_empty() {
            return Err(Error::usage("it knows no table yet, and before the first extract none needs a mark").into());
        }
        let mut markings = Vec::new();
        for table in tables {
            if !self.applier().is_table_free(table).await? {
                return Err(
                    Error::unreachable(format!("a load or verify is at work on {table}. Wait for it to end")).into()
                );
            }
            let state = self.applier().state(table);
            let marking = match (state.marked && !state.marked_by_command, drop) {
                (true, false) => Marking::AlreadySet(state.gap.filter(|gap| !gap.before_mark).map(|gap| gap.reason)),
                (false, true) => Marking::NoneToDrop,
                (true, true) => self.applier().end_mark(table).await.map(|()| Marking::Dropped)?,
                (false, false) => {
                    self.start_mark(table, stored.last_entry, false, true).await?;
                    let is_known = stored.tables.get(&table).is_some_and(|table| table.map.is_some());
                    if is_known || stored.last_entry.is_none() { Marking::Set } else { Marking::SetOnUnknown }
                }
            };
            if drop {
                self.applier().forget_if_unmapped(table).await?;
            }
            markings.push((table, marking));
        }
        self.applier().commit().await?;
        Ok(markings)
    }

    pub(super) async fn start_mark(
        &mut self,
        table: ObjectName,
        last_entry: Option<LastEntry>,
        by_command: bool,
        before_copy: bool,
    ) -> Result<(), Failure> {
        let applier = self.applier();
        // What an earlier mark left does not reach up to this one.
        applier.end_mark(table).await?;
        let last_held = applier.last_held(table).await?;
        applier.change_state(table, |state| {
            state.start_mark(last_held, by_command, before_copy);
            state.marked_at = last_entry;
        });
        Ok(())
    }
}
