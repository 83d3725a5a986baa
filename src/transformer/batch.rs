//! What the writer is handed.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::before_images::BeforeImages;
use super::feed::FeedChange;
use super::fold::Set;
use crate::journal::{JournalTime, Position};
use crate::name::{Name, ObjectName};
use crate::reader::{CycleUpdate, History, PassedReceiver, ReaderState};
use crate::schema::TableMap;
use crate::schema::row::is_whole;
use crate::verdict::Event;

/// Work for one replica transaction or, when a source transaction is too large for memory, for a part of one.
#[derive(Default)]
pub struct Batch {
    pub steps: Vec<Step>,
    pub faults: Vec<Fault>,
    pub held: Vec<HeldEntries>,
    pub high_water: Vec<HighWaterMark>,
    pub feed: Vec<FeedChange>,
    pub cycles: Vec<CycleUpdate>,
    /// Of tables that the replica knows and that have no map now.
    pub unmapped_events: Vec<(ObjectName, Event)>,
    pub counters: Counters,
    /// The source transactions with changes since the last checkpoint, and where the last of them commits. If the
    /// replica rejects the batch, the one at fault is among these.
    pub transactions: (u64, Position),
    /// About how many of the replica's locks those transactions take.
    pub locks: usize,
    /// Present only between source transactions: the replica commits with it.
    pub checkpoint: Option<Checkpoint>,
}

/// The reader's state as of one entry.
pub struct Checkpoint {
    pub history: History,
    pub reader_state: ReaderState,
    /// The receivers that were left since the last checkpoint.
    pub passed: Vec<PassedReceiver>,
}

pub struct Step {
    pub map: Arc<TableMap>,
    pub action: Action,
}

pub enum Action {
    /// Compares rows with what they must be, before any step since the last [`Action::Adopt`] is written.
    Check(BeforeImages),
    Set(Set),
    Row(RowChange),
    /// Removes the rows of a member, or of all; only those past a record number, if one is given.
    Clear {
        member: Option<Name>,
        after_rrn: Option<u64>,
    },
    /// The source transaction of the changes that gave record numbers has ended, so no key is a duplicate any more.
    EndTransaction,
    /// The step's map serves from here on.
    Adopt,
    State(Event),
}

/// One change, for a table that takes them in journal order.
pub struct RowChange {
    pub sequence: u64,
    /// The row's key before the change; `None` for an insert.
    pub old_key: Option<Vec<u8>>,
    /// Its key and its cells after the change; `None` for a delete. A minimized update leaves cells absent.
    pub new: Option<(Vec<u8>, Vec<u8>)>,
    /// Given where another record may have the same key, until [`Action::EndTransaction`].
    pub rrn: Option<u32>,
}

/// All that a batch does to one key.
#[derive(Clone, Copy)]
pub struct NetChange<'a> {
    /// Of the first change.
    pub sequence: u64,
    /// Whether the first change expected a row.
    pub expects_row: bool,
    pub key: &'a [u8],
    /// `None` if the key ends with no row.
    pub row: Option<&'a [u8]>,
    /// The records of the first and the last change. Given as for a [`RowChange`].
    pub rrns: Option<[u32; 2]>,
}

/// A change that did not find what it expected, and was applied all the same.
#[derive(Clone)]
pub struct Repair {
    pub sequence: u64,
    pub expected_row: bool,
    pub key: Vec<u8>,
}

pub struct Fault {
    pub table: Option<ObjectName>,
    pub sequence: u64,
    pub kind: FaultKind,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FaultKind {
    InvalidValue,
    RowExisted,
    RowMissing,
    RowDiffers,
    LostCycle,
}

/// A chunk of the committed entries of a marked or stale table, packed.
pub struct HeldEntries {
    pub table: ObjectName,
    pub numbering: i32,
    /// Whether the replica's table has them too.
    pub applied: bool,
    pub packed: Vec<u8>,
}

/// A number that an identity column has had.
#[derive(Debug, PartialEq)]
pub struct HighWaterMark {
    pub table: ObjectName,
    /// Its name at the source.
    pub column: String,
    pub value: i128,
}

#[derive(Clone, Debug, Default)]
pub struct Counters {
    /// New entries read, of any kind.
    pub entries: u64,
    pub committed: u64,
    pub rolled_back: u64,
    pub tables: BTreeMap<ObjectName, Counts>,
    /// Changes to tables that have no map.
    pub unmapped: BTreeMap<ObjectName, u64>,
    pub faults: BTreeMap<FaultKind, u64>,
    /// The first clears, in order. The others are only counted.
    pub cleared: Vec<Cleared>,
}

#[derive(Clone, Copy, Debug)]
pub struct Cleared {
    pub table: ObjectName,
    pub member: Name,
    pub sequence: u64,
    pub time: JournalTime,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    pub inserts: u64,
    pub updates: u64,
    pub deletes: u64,
    pub clears: u64,
    /// Changes to a stale table.
    pub held: u64,
}

impl Action {
    pub fn writes_rows(&self) -> bool {
        matches!(self, Self::Set(_) | Self::Row(_) | Self::Clear { .. } | Self::EndTransaction)
    }
}

impl RowChange {
    /// Whether it is an update that changes the key.
    pub fn moves_row(&self) -> bool {
        matches!((&self.old_key, &self.new), (Some(old_key), Some((key, _))) if old_key != key)
    }

    /// Whether it leaves out no field of a row that stays.
    pub fn is_whole(&self) -> bool {
        self.new.as_ref().is_none_or(|(_, row)| is_whole(row))
    }

    /// Whether it brings a row to a key, as an insert or a move.
    pub fn takes_key(&self) -> bool {
        self.old_key.is_none() || self.moves_row()
    }
}

impl FaultKind {
    pub const ALL: [Self; 5] =
        [Self::InvalidValue, Self::RowExisted, Self::RowMissing, Self::RowDiffers, Self::LostCycle];

    pub fn name(self) -> &'static str {
        match self {
            Self::InvalidValue => "invalid-value",
            Self::RowExisted => "row-existed",
            Self::RowMissing => "row-missing",
            Self::RowDiffers => "row-differs",
            Self::LostCycle => "lost-cycle",
        }
    }
}

impl Repair {
    pub fn fault(&self, map: &TableMap) -> Fault {
        let (kind, what) = match self.expected_row {
            true => (FaultKind::RowMissing, "an update or delete found no row"),
            false => (FaultKind::RowExisted, "a row was already there, and was overwritten"),
        };
        let detail = format!("{}: {what}", map.describe_key(&self.key));
        Fault { table: Some(map.source), sequence: self.sequence, kind, detail }
    }
}

impl Counters {
    const CLEARS_LISTED: usize = 1000;

    pub(super) fn list_clear(&mut self, cleared: Cleared) {
        if self.cleared.len() < Self::CLEARS_LISTED {
            self.cleared.push(cleared);
        }
    }

    pub fn add(&mut self, other: &Self) {
        other.cleared.iter().for_each(|&cleared| self.list_clear(cleared));
        self.entries += other.entries;
        self.committed += other.committed;
        self.rolled_back += other.rolled_back;
        for (&table, more) in &other.tables {
            let counts = self.tables.entry(table).or_default();
            counts.inserts += more.inserts;
            counts.updates += more.updates;
            counts.deletes += more.deletes;
            counts.clears += more.clears;
            counts.held += more.held;
        }
        for (&table, more) in &other.unmapped {
            *self.unmapped.entry(table).or_default() += more;
        }
        for (&kind, more) in &other.faults {
            *self.faults.entry(kind).or_default() += more;
        }
    }
}
