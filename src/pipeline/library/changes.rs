//! What a reading of the catalog means for one table. Nothing here does input or output.

use std::collections::BTreeSet;

use crate::db2::cl;
use crate::derive::{Catalog, Journaling, Listed};
use crate::journal::{JournalTime, Position};
use crate::name::{Name, ObjectName};
use crate::replica::StoredTable;
use crate::schema::TableMap;
use crate::verdict::TableVerdict;

/// A catalog whose end the replica's position has passed.
#[derive(Default)]
pub(super) struct Reading {
    pub catalog: Catalog,
    pub libraries: BTreeSet<Name>,
    pub journal: Option<ObjectName>,
    /// The address of a live host.
    pub system: Option<String>,
    /// The source had passed this entry before the reading began.
    pub after: Option<Position>,
    /// The tables that a second reading showed otherwise.
    pub changing: BTreeSet<ObjectName>,
    /// It shows no DDL that was not committed.
    pub is_settled: bool,
    /// It has every table of its libraries, and how each is journaled.
    pub is_whole: bool,
    /// A person's own export, which may be of any age.
    pub is_undated: bool,
}

#[derive(Debug, PartialEq)]
pub(super) enum Change {
    /// The reading does not describe the table.
    Unknown,
    Nothing,
    Forget,
    SetAside(JournalTime),
    Obstacle(String),
    Map(Mapping),
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Mapping {
    /// `None` keeps the map.
    pub text: Option<String>,
    /// The table has been read with another layout than it has.
    pub was_misread: bool,
    /// The held changes from its ALTER on can be applied, with no load.
    pub passes_alter: bool,
}

impl Reading {
    /// `followed` is the map that the replica's table follows.
    pub fn change(&self, name: ObjectName, table: &StoredTable, followed: Option<&TableMap>) -> Change {
        if !table.state.ddl().precedes(self.after) || self.changing.contains(&name) {
            return Change::Unknown;
        }
        let Some(listed) = self.catalog.tables.get(&name) else { return self.of_absent(table) };
        if listed.is_idle && followed.is_none() && !table.is_overridden() {
            return Change::Forget;
        }
        if let Some(obstacle) = self.obstacle(name, table, listed) {
            return Change::Obstacle(obstacle);
        }
        Change::Map(match (&listed.map, followed) {
            (Ok(derived), Some(followed)) => self.remap(table, derived, followed),
            (derived, _) => {
                let text = derived.as_ref().ok().filter(|_| !table.is_overridden()).map(|map| map.text.clone());
                Mapping { text, ..Mapping::default() }
            }
        })
    }

    /// A table can also leave the catalog when the user loses its authority, so only the journal tells that it is gone.
    fn of_absent(&self, table: &StoredTable) -> Change {
        let (state, ddl) = (&table.state, table.state.ddl());
        match ddl.removed_at().filter(|_| ddl.is_gone()) {
            _ if state.is_being_copied() => Change::Unknown,
            Some(time) if table.map.is_some() => Change::SetAside(time),
            Some(_) => Change::Forget,
            None if !self.is_whole => Change::Unknown,
            None if state.verdict() == TableVerdict::Proven => Change::Nothing,
            None if !(state.is_used() || ddl.is_physical() || table.is_overridden()) => Change::Forget,
            None => Change::Obstacle(
                "the catalog does not list it. Give the user *USE authority to it; or, if it is gone, `retire` it"
                    .into(),
            ),
        }
    }

    fn obstacle(&self, name: ObjectName, table: &StoredTable, listed: &Listed) -> Option<String> {
        let start = cl::start_journaling(name, self.journal);
        let is_known_journaled =
            !table.state.has_obstacle() && (table.map.is_some() || table.state.ddl().is_physical());
        match (listed.journaling, &listed.map) {
            (Journaling::Unknown, _) if !is_known_journaled => {
                Some("the export does not tell whether it is journaled. Run `jrnsync status --script`".to_owned())
            }
            (Journaling::Off, _) => Some(format!("it is not journaled. Run {start}")),
            (Journaling::To { journal, .. }, _) if Some(journal) != self.journal => Some(format!(
                "it is journaled to {journal}. Exclude it, and give that journal a subscription of its own; or run {} \
                 and {start}",
                cl::end_journaling(name)
            )),
            (_, Ok(derived)) if has_outgrown_override(table, derived) => Some(
                "its record has changed since its map in --maps was written. Bring that up to date, or take it away"
                    .into(),
            ),
            (_, Err(cause)) if !table.is_overridden() => {
                Some(format!("it gets no map ({cause}). Give it one in --maps, or --exclude it"))
            }
            _ => None,
        }
    }

    fn remap(&self, table: &StoredTable, derived: &TableMap, followed: &TableMap) -> Mapping {
        let (state, same_record) = (&table.state, derived.same_record(followed));
        let may_be_uncommitted = !self.is_undated && !self.is_settled && state.verdict() == TableVerdict::Proven;
        let keeps = table.is_overridden() || if same_record { self.catalog.is_partial } else { may_be_uncommitted };
        // Nothing says that an ALTER which rebuilds a file keeps its record numbers. New columns show that a person's
        // export is later than the ALTER, which is as much as a changed map in the folder shows.
        let adds_columns = !keeps && derived.extends(followed) && !followed.by_rrn();
        let keeps_layout = same_record && (keeps || derived.same_layout(followed));
        let is_described =
            if self.is_undated { adds_columns } else { self.is_settled && (adds_columns || keeps_layout) };
        Mapping {
            text: (!keeps).then(|| derived.text.clone()),
            was_misread: !keeps && !same_record && state.stale().is_none(),
            passes_alter: is_described && state.awaited_alter().is_some(),
        }
    }
}

/// At an ALTER the writer itself asks for the new map, and may then need no load.
fn has_outgrown_override(table: &StoredTable, derived: &TableMap) -> bool {
    let differs = |text: &str| TableMap::parse(text, "").is_ok_and(|map| !map.same_bytes(derived));
    let earlier = table.listing.as_ref().and_then(|listing| listing.overridden_map.as_deref());
    !table.state.is_stale_at_alter() && earlier.is_some_and(differs) && table.wanted_map().is_some_and(differs)
}
