//! Follows rows that change their key within one transaction.
//!
//! Under commitment control, Db2 checks a unique key only when the statement ends. So `SET id = id + 1` can journal a
//! row's move onto a key before the move of the row that still has it. Only record numbers tell the two rows apart.

use hashbrown::HashMap;

use crate::journal::{Entry, Position};
use crate::name::ObjectName;

/// Moves beyond this are not followed, and a key that two rows shared shows as a repair.
const MAX_BYTES: usize = 12 << 20;
/// Of a hash table's slot and an allocation.
const OVERHEAD: usize = 80;

#[derive(Default)]
pub(super) struct Arrivals {
    commit: Position,
    tables: HashMap<ObjectName, HashMap<Vec<u8>, Arrival>>,
    bytes: usize,
}

struct Arrival {
    rrn: u64,
    sequence: u64,
}

impl Arrivals {
    /// Record numbers hold only within a transaction, since a reorganization changes them.
    pub fn enter(&mut self, commit: Position) {
        if self.commit != commit && !self.tables.is_empty() {
            *self = Self::default();
        }
        self.commit = commit;
    }

    /// The entry's record takes a key: from another if it has `moved`, or else as a new row.
    pub fn arrive(&mut self, entry: &Entry, key: &[u8], moved: bool) {
        self.forget(entry, key);
        if moved && entry.rrn != 0 && self.bytes < MAX_BYTES {
            self.bytes += OVERHEAD + key.len();
            let arrival = Arrival { rrn: entry.rrn, sequence: entry.sequence };
            self.tables.entry(entry.table).or_default().insert(key.to_vec(), arrival);
        }
    }

    /// The entry's record leaves a key. If another has moved onto it meanwhile, gives that move's sequence number.
    pub fn leave(&mut self, entry: &Entry, key: &[u8]) -> Option<u64> {
        self.forget(entry, key).filter(|arrival| arrival.rrn != entry.rrn).map(|arrival| arrival.sequence)
    }

    fn forget(&mut self, entry: &Entry, key: &[u8]) -> Option<Arrival> {
        let arrival = self.tables.get_mut(&entry.table)?.remove(key)?;
        self.bytes -= OVERHEAD + key.len();
        Some(arrival)
    }
}
