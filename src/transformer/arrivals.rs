//! Follows rows that change their key within one transaction.
//!
//! Under commitment control, Db2 checks a unique key only when the statement ends. So `SET id = id + 1` can journal a
//! row's move onto a key before the move of the row that still has it. Only record numbers tell the two rows apart.

use hashbrown::HashMap;

use crate::journal::{Entry, EntryType, Position};
use crate::name::ObjectName;

/// Moves beyond this are not followed, and a key that two rows shared shows as a repair.
const MAX_BYTES: usize = 12 << 20;
/// Of a hash table's slot and an allocation.
const OVERHEAD: usize = 80;

#[derive(Default)]
pub(super) struct Arrivals {
    transaction: Position,
    tables: HashMap<ObjectName, HashMap<Vec<u8>, Arrival>>,
    bytes: usize,
    /// The latest entry may have cost a row. Only a repair would show that, and over a copy none is recorded.
    pub unsure: bool,
}

struct Arrival {
    rrn: u64,
    sequence: u64,
}

impl Arrivals {
    /// Record numbers hold only within a transaction, since a reorganization changes them.
    /// Kept entries, and those read with no commit entries, have only their cycle to tell theirs by.
    pub fn enter(&mut self, commit: Position, entry: &Entry) {
        self.unsure = false;
        let transaction = if entry.cycle == 0 { commit } else { Position { sequence: entry.cycle, ..commit } };
        if std::mem::replace(&mut self.transaction, transaction) != transaction && !self.tables.is_empty() {
            (self.tables, self.bytes) = Default::default();
        }
    }

    /// The entry's record takes a key: from another if it has `moved`, or else as a new row.
    pub fn arrive(&mut self, entry: &Entry, key: &[u8], moved: bool) {
        self.forget(entry, key);
        if !moved || entry.rrn == 0 {
            return;
        }
        if self.bytes >= MAX_BYTES {
            self.unsure = true;
        } else {
            self.bytes += OVERHEAD + key.len();
            let arrival = Arrival { rrn: entry.rrn, sequence: entry.sequence };
            self.tables.entry(entry.table).or_default().insert(key.to_vec(), arrival);
        }
    }

    /// The entry's record leaves a key. If another has moved onto it meanwhile, gives that move's sequence number.
    pub fn leave(&mut self, entry: &Entry, key: &[u8]) -> Option<u64> {
        let arrival = self.forget(entry, key)?;
        // A statement may be undone because the key was taken, and the row that had it has no entry to come back by.
        self.unsure |= arrival.rrn == entry.rrn && entry.kind == EntryType::UR;
        (arrival.rrn != entry.rrn).then_some(arrival.sequence)
    }

    /// The entry's record keeps its key, and so overwrites another that has moved onto it. That must show as a repair.
    pub fn stay(&mut self, entry: &Entry, key: &[u8]) {
        if self.tables.get(&entry.table).and_then(|keys| keys.get(key)).is_some_and(|other| other.rrn != entry.rrn) {
            self.forget(entry, key);
            self.unsure = true;
        }
    }

    fn forget(&mut self, entry: &Entry, key: &[u8]) -> Option<Arrival> {
        let arrival = self.tables.get_mut(&entry.table)?.remove(key)?;
        self.bytes -= OVERHEAD + key.len();
        Some(arrival)
    }
}
