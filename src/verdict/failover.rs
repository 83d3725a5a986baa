//! Decides whether a failover would be clean. `status`, `promote` and the metrics each show this one verdict.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Backlog, TableVerdict};
use crate::name::{Name, ObjectName};
use crate::reader::LastEntry;

#[derive(Clone, Debug, Default)]
pub struct Verdict {
    pub last_entry: Option<LastEntry>,
    /// Every table that the replica knows, whether or not its map is in the folder now.
    pub tables: BTreeMap<ObjectName, TableVerdict>,
    /// The libraries that are followed, and whose tables are not known yet.
    pub unlisted: Vec<Name>,
    pub backlog: Backlog,
    /// What `sync` last said that an operator must act on.
    pub halts: Vec<Halt>,
    pub writer: WriterState,
}

/// A writer can hold work that it has been unable to record, so its own word is part of the verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum WriterState {
    /// None is running, and the last one recorded all that it knew.
    #[default]
    Stopped,
    /// A `sync` has just said that nothing waits.
    CaughtUp,
    /// One is connected, and has not said so.
    Behind,
    /// A `sync` ended, or lost its connection, without saying so.
    Lost,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Halt {
    pub reason: HaltReason,
    pub message: String,
}

/// Why an operator must act.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum HaltReason {
    RefusedFile,
    Gap,
    Stopped,
    Maps,
    Source,
    Library,
}

impl Verdict {
    /// Open cycles do not count: as far as the journal tells, the source never committed them.
    pub fn is_clean(&self) -> bool {
        self.last_entry.is_some()
            && self.standby().is_none()
            && self.unlisted.is_empty()
            && self.tables.values().all(|table| *table == TableVerdict::Proven)
            && !self.has_unapplied_work()
            && self.writer != WriterState::Lost
    }

    /// While the journal is in standby, the number of the entry at which that began.
    pub fn standby(&self) -> Option<u64> {
        self.last_entry?.standby
    }

    /// Whether a promotion now would give up work that can still be applied.
    pub fn has_unapplied_work(&self) -> bool {
        !self.backlog.is_empty() || self.is_halted() || self.writer == WriterState::Behind
    }

    pub fn is_halted(&self) -> bool {
        self.halts.iter().any(Halt::holds_up_work)
    }

    /// The tables that are `proven`, `unproven` or `stale`.
    pub fn tables_that_are(&self, state: &str) -> impl Iterator<Item = ObjectName> {
        self.tables.iter().filter(move |(_, verdict)| verdict.name() == state).map(|(&table, _)| table)
    }
}

impl Halt {
    /// While the folder's maps are broken, or the catalog cannot be followed, the last good maps go on serving.
    pub fn holds_up_work(&self) -> bool {
        !matches!(self.reason, HaltReason::Maps | HaltReason::Library)
    }
}

impl HaltReason {
    pub const ALL: [Self; 6] = [Self::RefusedFile, Self::Gap, Self::Stopped, Self::Maps, Self::Source, Self::Library];

    pub fn name(self) -> &'static str {
        match self {
            Self::RefusedFile => "refused-file",
            Self::Gap => "gap",
            Self::Stopped => "stopped",
            Self::Maps => "maps",
            Self::Source => "source",
            Self::Library => "library",
        }
    }
}
