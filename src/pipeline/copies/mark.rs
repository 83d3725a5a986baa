//! Starts and ends the holding of a table's changes.

use super::Copier;
use crate::error::{Error, Result};
use crate::name::ObjectName;
use crate::replica::{Failure, check_applies, held};
use crate::verdict::{Doubt, MarkedBy};

pub enum Marking {
    Set,
    /// Also set, but no map of the table has been seen, so its name may be mistyped.
    SetOnUnknown,
    AlreadySet,
    /// Set again, since the earlier mark could prove nothing.
    Renewed(Doubt),
    Dropped,
    NoneToDrop,
}

impl Copier {
    /// Marks tables or drops their marks, in one transaction. With no names, all that the replica knows.
    pub async fn mark(&mut self, tables: &[ObjectName], drop: bool) -> Result<Vec<(ObjectName, Marking)>> {
        self.mark_all(tables, drop).await.map_err(|failure| self.session.error(failure))
    }

    async fn mark_all(&mut self, tables: &[ObjectName], drop: bool) -> Result<Vec<(ObjectName, Marking)>, Failure> {
        for &table in tables.iter().filter(|_| !drop) {
            check_applies(self.subscription(), table).await?;
        }
        self.subscription().resume().await?;
        let stored = self.subscription().lock_unless_promoted().await?;
        let tables = if tables.is_empty() { stored.tables.keys().copied().collect() } else { tables.to_vec() };
        if tables.is_empty() {
            let cause = "it knows no table yet, and before the first extract none needs a mark";
            return Err(Failure::Replica(Error::usage(cause)));
        }
        let mut markings = Vec::new();
        for table in tables {
            let table = table.or_data_area(|name| stored.tables.contains_key(name));
            self.require_free(table).await?;
            let state = self.state(table);
            let is_known = stored.tables.get(&table).is_some_and(|table| table.map.is_some());
            let is_marked = state.mark().is_some_and(|mark| mark.by == MarkedBy::Operator);
            let marking = match (is_marked, drop) {
                (true, true) => held::end_mark(self.subscription(), table).await.map(|_| Marking::Dropped)?,
                (false, true) => Marking::NoneToDrop,
                (true, false) => state.gap_since_mark().cloned().map_or(Marking::AlreadySet, Marking::Renewed),
                (false, false) if is_known || stored.last_entry.is_none() => Marking::Set,
                (false, false) => Marking::SetOnUnknown,
            };
            match marking {
                Marking::Dropped if !is_known => self.subscription().forget(table).await?,
                Marking::Dropped | Marking::NoneToDrop | Marking::AlreadySet => {}
                _ => held::start_mark(self.subscription(), table, &stored, MarkedBy::Operator).await?,
            }
            markings.push((table, marking));
        }
        self.subscription().commit().await?;
        Ok(markings)
    }
}
