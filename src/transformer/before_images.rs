//! Gathers what a table's rows must be before a batch is written, for `--check-before-images`.
//!
//! Only the first change of a row tells that. A later one meets what the batch itself wrote. So folding, and the order in
//! which the writer sends the changes, make no difference here.

use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::{DefaultHashBuilder, HashSet};

use super::batch::{Action, Step};
use super::rows::image;
use super::table::{Output, Table};
use crate::journal::Entry;
use crate::schema::row::{Cell, cells, is_whole};

/// What a hash takes in a set that has just grown.
const HASH_BYTES: usize = 2 * size_of::<u64>();

/// Of rows that no earlier step of the batch changes, in the order of their keys' bytes.
#[derive(Default)]
pub struct BeforeImages {
    slots: Vec<Slot>,
    /// Each key, and then its row.
    bytes: Vec<u8>,
}

struct Slot {
    sequence: u64,
    key: Range<usize>,
    end: usize,
}

#[derive(Clone, Copy)]
pub struct BeforeImage<'a> {
    pub sequence: u64,
    pub key: &'a [u8],
    /// A cell is absent where the entry does not tell what the replica must have.
    pub row: &'a [u8],
}

#[derive(Default)]
pub(super) struct Collector {
    images: BeforeImages,
    /// The step that is kept for them, ahead of their changes.
    step: Option<usize>,
    changed: Changed,
}

/// The rows that the batch changes, and the fields where a minimized entry changes only those. They are kept as hashes:
/// a collision can only spare a row its check.
#[derive(Default)]
struct Changed {
    hashes: HashSet<u64>,
    hasher: DefaultHashBuilder,
    has_fields: bool,
}

impl BeforeImages {
    pub fn iter(&self) -> impl Iterator<Item = BeforeImage<'_>> {
        self.slots.iter().map(|Slot { sequence, key, end }| BeforeImage {
            sequence: *sequence,
            key: &self.bytes[key.clone()],
            row: &self.bytes[key.end..*end],
        })
    }

    fn size(&self) -> usize {
        self.bytes.len() + size_of_val(&self.slots[..])
    }
}

impl Changed {
    /// With no `field`, the whole row. Returns how many more bytes that takes.
    fn add(&mut self, key: &[u8], field: Option<usize>) -> usize {
        self.has_fields |= field.is_some();
        usize::from(self.hashes.insert(self.hasher.hash_one((key, field)))) * HASH_BYTES
    }

    fn has(&self, key: &[u8], field: Option<usize>) -> bool {
        (field.is_none() || self.has_fields) && self.hashes.contains(&self.hasher.hash_one((key, field)))
    }
}

impl Collector {
    /// Takes an insert, an update or a delete. Returns how many more bytes it now holds.
    pub fn note_change(&mut self, old_key: Option<&[u8]>, new: Option<(&[u8], &[u8])>) -> usize {
        match new {
            Some((key, row)) if old_key == Some(key) && !is_whole(row) => {
                let carried = cells(row).enumerate().filter(|(_, cell)| *cell != Cell::Absent);
                carried.map(|(field, _)| self.changed.add(key, Some(field))).sum()
            }
            Some((key, _)) if old_key == Some(key) => self.changed.add(key, None),
            _ => old_key.into_iter().chain(new.map(|(key, _)| key)).map(|key| self.changed.add(key, None)).sum(),
        }
    }

    /// What it would free if the batch's steps left now.
    pub fn bytes_to_spare(&self) -> usize {
        self.images.size()
    }

    /// Puts the images into their step, which is about to leave.
    pub fn seal(&mut self, output: &mut Output) {
        if let Some(step) = self.step.take().and_then(|step| output.batch.steps.get_mut(step)) {
            let mut images = std::mem::take(&mut self.images);
            images.slots.sort_by_key(|slot| &images.bytes[slot.key.clone()]);
            step.action = Action::Check(images);
        }
    }

    /// For when every change so far is written before the next image is checked.
    pub fn start_again(&mut self, output: &mut Output) {
        self.seal(output);
        output.bytes = output.bytes.saturating_sub(std::mem::take(&mut self.changed).hashes.len() * HASH_BYTES);
    }
}

impl Table {
    /// Takes a before-image or a delete of the row with this key. It stops nothing that would apply without the check.
    pub(super) fn collect_before_image(&mut self, entry: &Entry, key: &[u8], output: &mut Output) {
        let Some(Collector { images, step, changed }) = &mut self.before_images else { return };
        let map = &self.layout.current;
        // Only the flag tells an image from the padding of a slot that has none.
        let is_there = entry.flag == b'1' || !entry.padded;
        let lacks_indicators = || (1..map.needed_indicators()).contains(&entry.nulls.len());
        // A copy that is still ahead has later values.
        let is_due = self.state.copy_end().is_none() && !changed.has(key, None);
        if !(is_due && is_there && self.layout.can_read(entry)) || lacks_indicators() {
            return;
        }
        if step.is_none() {
            *step = Some(output.batch.steps.len());
            output.batch.steps.push(Step { map: map.clone(), action: Action::Check(BeforeImages::default()) });
        }
        let (before, start) = (images.size(), images.bytes.len());
        images.bytes.extend_from_slice(key);
        map.decode_comparable(&image(entry), &mut images.bytes, |field| !changed.has(key, Some(field)));
        images.slots.push(Slot { sequence: entry.sequence, key: start..start + key.len(), end: images.bytes.len() });
        output.bytes += images.size() - before;
    }
}
