//! Every reason for which a table is not proven.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::CopyEnd;
use crate::journal::JournalTime;

/// Why a table's rows may be missing or wrong. Numbers are sequence numbers, unless they are named otherwise.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Doubt {
    NotLoaded,
    Rejoined,

    Gap {
        before: u64,
    },
    CycleAcrossGap {
        commit: u64,
    },
    LostCycle {
        id: u64,
        job: String,
    },
    NoCommitEntries,
    OlderExtract {
        file: String,
    },
    MissedEntry(u64),
    Unmapped,
    LateFirstExtract {
        copy_end: u64,
        first: u64,
    },
    JournalingUnseen(u64),
    Standby(u64),
    MayHideChanges {
        entry: u64,
        kind: String,
    },
    AreaRolledBack(u64),

    JournalingEnded,
    JournalingStarted(u64),
    Repair(u64),
    RowDiffers(u64),
    MapChanged,
    AddedColumn(String),
    FeedOnly,
    Obstacle,
    DefinitionMissed,
    Altered(u64),

    AreaDeleted(u64),
    AreaUnknown(u64),
    AreaDiffers(u64),

    TableCreated,
    TableDropped,
    TableReplaced,
    ColumnDropped,

    Differences {
        rows: u64,
    },
    CopyEndAhead(CopyEnd),
    CopyUnmarked,
    FirstExtractUnapplied,
    CopyOutdated {
        end: CopyEnd,
        held_from: u64,
        time: JournalTime,
    },
    CopyBeforeBarrier {
        entry: String,
    },
    CopyAcrossBarrier {
        entry: String,
    },
    CopyLacksChange {
        cause: String,
    },
    CopyAcrossGap(Box<Doubt>),
    KeyChangeOverCopy(u64),

    /// Format 1 stored only the words.
    Text(String),
}

/// Why a table's changes are held and not applied.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stale {
    pub reason: String,
    pub remedy: Remedy,
}

/// What ends a table's staleness. A `load` always does.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Remedy {
    Load,
    /// A corrected map, `--accept` or a corrected table in the replica may let the held changes apply.
    Correction {
        at_alter: bool,
    },
}

impl Doubt {
    /// Whether journal entries may be missing. Then they are missing from the held changes too.
    pub(super) fn is_gap(&self) -> bool {
        matches!(
            self,
            Self::Gap { .. }
                | Self::CycleAcrossGap { .. }
                | Self::LostCycle { .. }
                | Self::NoCommitEntries
                | Self::OlderExtract { .. }
                | Self::MissedEntry(_)
                | Self::Unmapped
                | Self::LateFirstExtract { .. }
                | Self::JournalingUnseen(_)
                | Self::Standby(_)
                | Self::MayHideChanges { .. }
                | Self::AreaRolledBack(_)
                | Self::Obstacle
        )
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotLoaded => write!(f, "no load yet"),
            Self::Rejoined => write!(f, "it has not been verified since the subscription rejoined"),
            Self::Gap { before } => write!(f, "entries may be missing before entry {before}"),
            Self::CycleAcrossGap { commit } => {
                write!(f, "the cycle that commits at entry {commit} was open across a gap")
            }
            Self::LostCycle { id, job } => {
                write!(f, "commit cycle {id} of job {job} was dropped with its outcome unknown")
            }
            Self::NoCommitEntries => write!(f, "entries were applied with --no-commit-entries"),
            Self::OlderExtract { file } => write!(f, "{file} holds older entries that were never applied"),
            Self::MissedEntry(entry) => write!(f, "entry {entry} was seen in an extract, and never applied"),
            Self::Unmapped => write!(f, "changes were skipped while it had no map (`retire` takes a table out)"),
            Self::LateFirstExtract { copy_end, first } => {
                write!(f, "its copy ended at entry {copy_end}, and the first extract starts only at {first}")
            }
            Self::JournalingUnseen(entry) => write!(f, "its journaling started again, unseen, before entry {entry}"),
            Self::Standby(entry) => write!(f, "the journal was in standby at entry {entry}, which hides changes"),
            Self::MayHideChanges { entry, kind } => write!(f, "entry {entry} ({kind}) may hide changes"),
            Self::JournalingEnded => {
                write!(f, "its journaling has ended, and not started again (STRJRNPF or STRJRNOBJ)")
            }
            Self::JournalingStarted(entry) => {
                write!(f, "its journaling started at entry {entry}, and earlier changes are unknown")
            }
            Self::Repair(entry) => write!(f, "entry {entry} needed a repair: see jrnsync.faults"),
            Self::RowDiffers(entry) => {
                write!(f, "a row differed from the before-image at entry {entry}: see jrnsync.faults")
            }
            Self::MapChanged => write!(f, "its map was changed after rows were applied"),
            Self::AddedColumn(name) => {
                write!(f, "the map does not tell what older rows have in the added column {name}")
            }
            Self::FeedOnly => write!(f, "its changes went to the feed instead of the table"),
            Self::DefinitionMissed => write!(f, "its definition may have changed in entries that are missing"),
            Self::Altered(entry) => {
                write!(f, "the ALTER at entry {entry} kept its record, and may have changed values")
            }
            Self::Obstacle => write!(f, "it could not be replicated for a time"),
            Self::AreaRolledBack(entry) => {
                write!(
                    f,
                    "entry {entry} rolled back a cycle that had changed the data area, with an effect that is not known"
                )
            }
            Self::AreaDeleted(entry) => write!(f, "the data area was deleted at entry {entry}"),
            Self::AreaUnknown(entry) => {
                write!(f, "entry {entry} changes a part of the data area, and the rest is not known: `load` it")
            }
            Self::AreaDiffers(entry) => {
                write!(f, "the before-image at entry {entry} is not what the replica had, so a change was missed")
            }
            Self::TableCreated => write!(f, "its table in the replica was created anew"),
            Self::TableDropped => write!(f, "its table in the replica was dropped or renamed"),
            Self::TableReplaced => write!(f, "its table in the replica was replaced or truncated"),
            Self::ColumnDropped => write!(f, "a column of its table in the replica was dropped"),
            Self::Differences { rows } => write!(f, "verify found differences in {rows} of its rows"),
            Self::CopyEndAhead(end) => write!(f, "loaded from a copy that ended at {end}, which is not reached yet"),
            Self::FirstExtractUnapplied => {
                write!(f, "the first extract was not applied, so the journal may not reach back to its copy")
            }
            Self::CopyUnmarked => {
                write!(f, "loaded with no mark, so changes during the copy may be lost: `mark` and `verify` it")
            }
            Self::CopyOutdated { end, held_from, time } => write!(
                f,
                "the copy ended at {end}, and changes are held only from entry {held_from} of {time}: `mark` the table \
                 first, and then copy it"
            ),
            Self::CopyBeforeBarrier { entry } => write!(f, "the copy may be older than {entry}: give --as-of"),
            Self::CopyAcrossBarrier { entry } => write!(f, "the copy may be older than {entry}: copy it again"),
            Self::CopyLacksChange { cause } => write!(f, "the copy may lack a change: {cause}"),
            Self::CopyAcrossGap(gap) => write!(f, "changes since the copy may be missing: {gap}"),
            Self::KeyChangeOverCopy(entry) => {
                write!(
                    f,
                    "the change of key at entry {entry} cannot be laid over a copy safely: `mark` and `verify` it"
                )
            }
            Self::Text(text) => f.write_str(text),
        }
    }
}
