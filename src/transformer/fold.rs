//! Folds a table's changes to one a key.

use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::hash_table::Entry;
use hashbrown::{DefaultHashBuilder, HashSet, HashTable};

use super::batch::{NetChange, Repair};

/// Net changes, in the order of their keys' bytes. That is near enough to the order of the replica's index to save
/// PostgreSQL a quarter of its work on updates.
#[derive(Default)]
pub struct Set {
    slots: Vec<Slot>,
    /// Keys and rows, end to end.
    bytes: Vec<u8>,
    /// Those that show without asking the replica, such as a second insert of one key.
    pub repairs: Vec<Repair>,
}

struct Slot {
    sequence: u64,
    expects_row: bool,
    key: Range<u32>,
    row: Option<Range<u32>>,
}

#[derive(Default)]
pub(super) struct Fold {
    set: Set,
    /// Each key's hash and slot.
    index: HashTable<(u32, u32)>,
    hasher: DefaultHashBuilder,
    /// The keys and sequence numbers of changes that turned out to be right in meeting a row.
    displacing: HashSet<(Vec<u8>, u64)>,
}

impl Set {
    pub fn changes(&self) -> impl Iterator<Item = NetChange<'_>> + Clone {
        self.slots.iter().map(|slot| NetChange {
            sequence: slot.sequence,
            expects_row: slot.expects_row,
            key: &self.bytes[widen(&slot.key)],
            row: slot.row.as_ref().map(|row| &self.bytes[widen(row)]),
        })
    }

    /// Batches are cut long before their bytes outgrow 32 bits.
    fn store(&mut self, bytes: &[u8]) -> Range<u32> {
        let start = self.bytes.len() as u32;
        self.bytes.extend_from_slice(bytes);
        start..self.bytes.len() as u32
    }
}

impl Fold {
    /// Leaves `row`, or no row, under `key`. Returns how many more bytes the fold now holds.
    pub fn put(&mut self, sequence: u64, key: &[u8], expects_row: bool, row: Option<&[u8]>) -> usize {
        let set = &mut self.set;
        let before = set.bytes.len();
        let hash = self.hasher.hash_one(key) as u32;
        // The table takes its tag from a hash's top bits and its bucket from the low ones.
        let spread = |hash: u32| u64::from(hash).wrapping_mul(0x1_0000_0001);
        let is_key =
            |&(other, slot): &(u32, u32)| other == hash && set.bytes[widen(&set.slots[slot as usize].key)] == *key;
        let overhead = match self.index.entry(spread(hash), is_key, |&(hash, _)| spread(hash)) {
            Entry::Vacant(vacant) => {
                vacant.insert((hash, set.slots.len() as u32));
                let slot = Slot { sequence, expects_row, key: set.store(key), row: row.map(|row| set.store(row)) };
                set.slots.push(slot);
                size_of::<Slot>()
            }
            Entry::Occupied(occupied) => {
                let slot = occupied.get().1 as usize;
                let held = set.slots[slot].row.take();
                let surprise = held.is_some() != expects_row;
                if surprise {
                    set.repairs.push(Repair { sequence, expected_row: expects_row, key: key.to_vec() });
                }
                set.slots[slot].row = row.map(|row| match held {
                    Some(room) if room.len() >= row.len() => {
                        let place = room.start..room.start + row.len() as u32;
                        set.bytes[widen(&place)].copy_from_slice(row);
                        place
                    }
                    _ => set.store(row),
                });
                usize::from(surprise) * (size_of::<Repair>() + key.len())
            }
        };
        set.bytes.len() - before + overhead
    }

    /// The change that put a row under `key` took the place of another row, whose own move came later.
    pub fn displaces(&mut self, sequence: u64, key: &[u8]) {
        if !self.set.slots.is_empty() {
            self.displacing.insert((key.to_vec(), sequence));
        }
    }

    /// Gives out what was folded, and starts again.
    pub fn take(&mut self) -> Option<Set> {
        if self.set.slots.is_empty() {
            return None;
        }
        let Self { mut set, displacing, .. } = std::mem::take(self);
        if !displacing.is_empty() {
            set.repairs
                .retain(|repair| repair.expected_row || !displacing.contains(&(repair.key.clone(), repair.sequence)));
            for slot in &mut set.slots {
                slot.expects_row |= displacing.contains(&(set.bytes[widen(&slot.key)].to_vec(), slot.sequence));
            }
        }
        set.slots.sort_by_key(|slot| &set.bytes[widen(&slot.key)]);
        Some(set)
    }
}

fn widen(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_keeps_its_first_expectation_and_its_last_row() {
        let mut fold = Fold::default();
        fold.put(1, b"a", false, Some(b"one"));
        fold.put(2, b"b", true, Some(b"two"));
        fold.put(3, b"a", true, Some(b"longer"));
        fold.put(4, b"a", true, Some(b"end"));
        fold.put(5, b"b", true, None);
        let set = fold.take().unwrap();
        let net: Vec<_> = set.changes().map(|net| (net.sequence, net.expects_row, net.key, net.row)).collect();
        assert_eq!(net, [(1, false, &b"a"[..], Some(&b"end"[..])), (2, true, b"b", None)]);
        assert!(set.repairs.is_empty() && fold.take().is_none());
    }

    #[test]
    fn changes_come_out_in_the_order_of_their_keys() {
        let mut fold = Fold::default();
        [b"c", b"a", b"b"].into_iter().for_each(|key| _ = fold.put(1, key, true, None));
        assert_eq!(fold.take().unwrap().changes().map(|change| change.key).collect::<Vec<_>>(), [b"a", b"b", b"c"]);
    }

    #[test]
    fn a_change_that_contradicts_the_one_before_is_a_repair() {
        let mut fold = Fold::default();
        fold.put(1, b"a", false, Some(b"one"));
        fold.put(2, b"a", false, Some(b"two"));
        fold.put(3, b"a", true, None);
        fold.put(4, b"a", true, None);
        let repairs: Vec<_> = fold.take().unwrap().repairs.iter().map(|r| (r.sequence, r.expected_row)).collect();
        assert_eq!(repairs, [(2, false), (4, true)]);
    }
}
