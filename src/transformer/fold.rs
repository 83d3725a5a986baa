//! Folds a table's changes to one a key.
//!
//! Under commitment control, Db2 checks a unique key only when the statement ends. So `SET id = id + 1` can journal a
//! row's move onto a key before the move of the row that still has it. Only record numbers tell the two rows apart, and
//! each then gets a net change of its own.

use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::hash_table::Entry;
use hashbrown::{DefaultHashBuilder, HashMap, HashTable};

use super::batch::{NetChange, Repair, RowChange};

/// Net changes, in the order of their keys' bytes. That is near enough to the order of the replica's index to save
/// PostgreSQL a quarter of its work on updates.
#[derive(Default)]
pub struct Set {
    slots: Vec<Slot>,
    /// Keys and rows, end to end.
    bytes: Vec<u8>,
    /// Those that show without asking the replica, such as a second insert of one key.
    pub repairs: Vec<Repair>,
    /// Some key has changes of more than one record. Its deletes must be written before its inserts.
    pub has_duplicates: bool,
}

#[derive(Clone)]
struct Slot {
    sequence: u64,
    expects_row: bool,
    key: Range<u32>,
    row: Option<Range<u32>>,
    /// The records of its first and last change.
    rrns: [u32; 2],
    /// Its transaction has not ended.
    is_open: bool,
    /// Another record has the key's own slot.
    is_duplicate: bool,
    /// The row came and went, and says nothing of whether the key has another.
    is_void: bool,
}

/// What the fold needs to know of a change's entry.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub sequence: u64,
    /// 0 where a key cannot be a duplicate, or the record is unknown.
    pub rrn: u32,
    pub undoes: bool,
}

#[derive(Default)]
pub(super) struct Fold {
    set: Set,
    /// Each key's hash and slot.
    index: HashTable<(u32, u32)>,
    hasher: DefaultHashBuilder,
    /// The slots of further records under a key, all of the open transaction.
    duplicates: HashMap<(Vec<u8>, u32), usize>,
    /// The slots before this one are of transactions that have ended.
    first_open: usize,
    /// The open transaction has sent rows to new keys, so the replica may hold some back as duplicates.
    deferring: bool,
    changes: usize,
    bytes: usize,
}

impl Set {
    /// Folds changes that were kept in journal order. `None` if one contradicts another, as with a passing duplicate.
    pub fn of<'a>(changes: impl Iterator<Item = &'a RowChange>) -> Option<Self> {
        let mut fold = Fold::default();
        for RowChange { sequence, old_key, new, .. } in changes {
            fold.add((*sequence).into(), old_key.as_deref(), new.as_ref().map(|(key, row)| (&key[..], &row[..])));
        }
        Some(fold.take().unwrap_or_default()).filter(|set| set.repairs.is_empty())
    }

    /// Whether it leaves a row under the key.
    pub fn has_row(&self, key: &[u8]) -> bool {
        let found = self.slots.binary_search_by_key(&key, |slot| &self.bytes[widen(&slot.key)]);
        found.is_ok_and(|place| self.slots[place].row.is_some())
    }

    pub fn changes(&self) -> impl Iterator<Item = NetChange<'_>> + Clone {
        self.slots.iter().map(|slot| NetChange {
            sequence: slot.sequence,
            expects_row: slot.expects_row,
            key: &self.bytes[widen(&slot.key)],
            row: slot.row.as_ref().map(|row| &self.bytes[widen(row)]),
            rrns: slot.is_open.then_some(slot.rrns),
        })
    }

    fn add(&mut self, origin: Origin, key: &[u8], expects_row: bool, row: Option<&[u8]>, is_duplicate: bool) -> usize {
        let (key, row) = (self.store(key), row.map(|row| self.store(row)));
        let (sequence, rrns) = (origin.sequence, [origin.rrn; 2]);
        self.slots.push(Slot { sequence, expects_row, key, row, rrns, is_open: false, is_duplicate, is_void: false });
        size_of::<Slot>()
    }

    fn change(&mut self, slot: usize, origin: Origin, key: &[u8], expects_row: bool, row: Option<&[u8]>) -> usize {
        let held = self.slots[slot].row.take();
        let surprise = held.is_some() != expects_row;
        if surprise {
            self.repairs.push(Repair { sequence: origin.sequence, expected_row: expects_row, key: key.to_vec() });
        }
        self.slots[slot].rrns[1] = origin.rrn;
        self.slots[slot].row = row.map(|row| match held {
            Some(room) if room.len() >= row.len() => {
                let place = room.start..room.start + row.len() as u32;
                self.bytes[widen(&place)].copy_from_slice(row);
                place
            }
            _ => self.store(row),
        });
        usize::from(surprise) * (size_of::<Repair>() + key.len())
    }

    /// Batches are cut long before their bytes outgrow 32 bits.
    fn store(&mut self, bytes: &[u8]) -> Range<u32> {
        let start = self.bytes.len() as u32;
        self.bytes.extend_from_slice(bytes);
        start..self.bytes.len() as u32
    }
}

impl Fold {
    /// Takes an insert, an update or a delete. Returns how many more bytes the fold now holds.
    pub fn add(&mut self, origin: Origin, old_key: Option<&[u8]>, new: Option<(&[u8], &[u8])>) -> usize {
        let stays = old_key.is_some() && old_key == new.map(|(key, _)| key);
        let leaving = old_key.filter(|_| !stays).map_or(0, |old_key| self.put(origin, old_key, true, None));
        leaving + new.map_or(0, |(key, row)| self.put(origin, key, stays, Some(row)))
    }

    /// Leaves `row`, or no row, under `key`.
    pub fn put(&mut self, origin: Origin, key: &[u8], expects_row: bool, row: Option<&[u8]>) -> usize {
        let before = self.set.bytes.len();
        let duplicate =
            if self.duplicates.is_empty() { None } else { self.duplicates.get(&(key.to_vec(), origin.rrn)) };
        let overhead = match duplicate {
            Some(&slot) => self.set.change(slot, origin, key, expects_row, row),
            None => self.put_by_key(origin, key, expects_row, row),
        };
        let added = self.set.bytes.len() - before + overhead;
        (self.changes, self.bytes) = (self.changes + 1, self.bytes + added);
        added
    }

    pub fn is_empty(&self) -> bool {
        self.set.slots.is_empty()
    }

    /// Its bytes if its keys seldom come again, as with inserts, so that holding it longer would save little.
    pub fn bytes_to_spare(&self) -> usize {
        if self.changes - self.changes / 8 <= self.set.slots.len() { self.bytes } else { 0 }
    }

    fn put_by_key(&mut self, origin: Origin, key: &[u8], expects_row: bool, row: Option<&[u8]>) -> usize {
        let set = &mut self.set;
        let hash = self.hasher.hash_one(key) as u32;
        // The table takes its tag from a hash's top bits and its bucket from the low ones.
        let spread = |hash: u32| u64::from(hash).wrapping_mul(0x1_0000_0001);
        let is_key =
            |&(other, slot): &(u32, u32)| other == hash && set.bytes[widen(&set.slots[slot as usize].key)] == *key;
        let occupied = match self.index.entry(spread(hash), is_key, |&(hash, _)| spread(hash)) {
            Entry::Occupied(occupied) => occupied,
            Entry::Vacant(vacant) => {
                vacant.insert((hash, set.slots.len() as u32));
                return set.add(origin, key, expects_row, row, false);
            }
        };
        let place = occupied.get().1 as usize;
        let (slot, is_open) = (&mut set.slots[place], place >= self.first_open);
        // The replica may have a row under this key that no change in the fold has been about.
        let may_be_taken = is_open && (!slot.expects_row || self.deferring);
        let is_other_record = if expects_row { may_be_taken && slot.rrns[1] != origin.rrn } else { slot.row.is_some() };
        if origin.rrn != 0 && is_other_record {
            self.duplicates.insert((key.to_vec(), origin.rrn), set.slots.len());
            return set.add(origin, key, expects_row, row, true) + 2 * size_of::<Slot>() + key.len();
        }
        // A statement may be undone just because the key was taken.
        if origin.rrn != 0 && origin.undoes && row.is_none() && is_open && !slot.expects_row {
            slot.is_void = true;
            occupied.remove();
        }
        set.change(place, origin, key, expects_row, row)
    }

    /// The open transaction sends a row to a new key, and not through the fold.
    pub fn bypass(&mut self) {
        self.deferring = true;
    }

    /// Whether the replica may hold rows back, and must be told when the open transaction ends.
    pub fn may_defer(&self) -> bool {
        self.deferring || !self.duplicates.is_empty()
    }

    /// If it [may defer](Self::may_defer), it must have been taken first.
    pub fn end_transaction(&mut self) {
        (self.first_open, self.deferring) = (self.set.slots.len(), false);
    }

    /// Drops what was folded.
    pub fn clear(&mut self) {
        *self = Self { deferring: self.deferring, ..Self::default() };
    }

    /// Gives out what was folded, and starts again.
    pub fn take(&mut self) -> Option<Set> {
        if self.is_empty() {
            return None;
        }
        let (mut set, mut inserts) = (std::mem::take(&mut self.set), Vec::new());
        for slot in &mut set.slots[self.first_open..] {
            slot.is_open = slot.rrns[1] != 0;
            // Where the row is among those under its key, only the replica knows. So it goes, and comes anew.
            if slot.is_duplicate && slot.expects_row && slot.row.is_some() {
                inserts.push(Slot { expects_row: false, row: slot.row.take(), ..slot.clone() });
            }
            slot.is_void |= slot.is_duplicate && !slot.expects_row && slot.row.is_none();
            self.deferring |= slot.is_open && !slot.expects_row && slot.row.is_some();
        }
        set.has_duplicates = !self.duplicates.is_empty();
        self.deferring |= set.has_duplicates;
        self.clear();
        set.slots.retain(|slot| !slot.is_void);
        set.slots.append(&mut inserts);
        set.slots.sort_by_key(|slot| &set.bytes[widen(&slot.key)]);
        Some(set)
    }
}

impl From<u64> for Origin {
    fn from(sequence: u64) -> Self {
        Self { sequence, rrn: 0, undoes: false }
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
        fold.put(1.into(), b"a", false, Some(b"one"));
        fold.put(2.into(), b"b", true, Some(b"two"));
        fold.put(3.into(), b"a", true, Some(b"longer"));
        fold.put(4.into(), b"a", true, Some(b"end"));
        fold.put(5.into(), b"b", true, None);
        let set = fold.take().unwrap();
        let net: Vec<_> = set.changes().map(|net| (net.sequence, net.expects_row, net.key, net.row)).collect();
        assert_eq!(net, [(1, false, &b"a"[..], Some(&b"end"[..])), (2, true, b"b", None)]);
        assert!(set.repairs.is_empty() && fold.take().is_none());
    }

    #[test]
    fn changes_come_out_in_the_order_of_their_keys() {
        let mut fold = Fold::default();
        [b"c", b"a", b"b"].into_iter().for_each(|key| _ = fold.put(1.into(), key, true, None));
        assert_eq!(fold.take().unwrap().changes().map(|change| change.key).collect::<Vec<_>>(), [b"a", b"b", b"c"]);
    }

    #[test]
    fn a_change_that_contradicts_the_one_before_is_a_repair() {
        let mut fold = Fold::default();
        fold.put(1.into(), b"a", false, Some(b"one"));
        fold.put(2.into(), b"a", false, Some(b"two"));
        fold.put(3.into(), b"a", true, None);
        fold.put(4.into(), b"a", true, None);
        let repairs: Vec<_> = fold.take().unwrap().repairs.iter().map(|r| (r.sequence, r.expected_row)).collect();
        assert_eq!(repairs, [(2, false), (4, true)]);
    }
}
