//! Finds, from a sample of a key field, how long a prefix of it makes ranges of a useful size.

use crate::schema::KeyPrefix;

/// On average. The hashes of smaller ranges would cost about as much transfer as their rows.
const LEAST_ROWS: u64 = 20;
const WANTED_RANGES: u64 = 5000;
/// No range of a good division has more than one in so many of the rows.
const LEAST_PARTS: usize = 16;

pub(super) struct Sample<'a> {
    /// Sorted, so that those of a range lie together.
    values: Vec<&'a [u8]>,
    table_rows: u64,
}

impl<'a> Sample<'a> {
    pub const ROWS: u64 = 10 * WANTED_RANGES;

    pub fn new(mut values: Vec<&'a [u8]>, table_rows: u64) -> Self {
        values.sort_unstable();
        Self { values, table_rows }
    }

    /// The longest that does not make too many ranges.
    pub fn prefix_length(&self) -> usize {
        let longest = self.values.iter().map(|value| value.len()).max().unwrap_or(0).min(KeyPrefix::LONGEST);
        let wanted = (self.table_rows / LEAST_ROWS).min(WANTED_RANGES);
        (1..=longest).take_while(|&bytes| self.estimated_ranges(bytes) <= wanted).last().unwrap_or(1)
    }

    pub fn divides_well(&self, bytes: usize) -> bool {
        self.largest_range(bytes) * LEAST_PARTS <= self.values.len()
    }

    pub fn largest_range(&self, bytes: usize) -> usize {
        self.range_sizes(bytes).max().unwrap_or(0)
    }

    /// A prefix that was met only once may stand for as many as there are rows to each one sampled.
    fn estimated_ranges(&self, bytes: usize) -> u64 {
        let unseen = self.table_rows.div_ceil(self.values.len().max(1) as u64);
        self.range_sizes(bytes).map(|size| if size == 1 { unseen } else { 1 }).sum()
    }

    fn range_sizes(&self, bytes: usize) -> impl Iterator<Item = usize> {
        self.values.chunk_by(move |a, b| a[..bytes.min(a.len())] == b[..bytes.min(b.len())]).map(<[_]>::len)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn length(keys: impl Iterator<Item = u64>, table_rows: u64) -> usize {
        let keys: Vec<_> = keys.map(|key| format!("{key:09}")).collect();
        Sample::new(keys.iter().map(String::as_bytes).collect(), table_rows).prefix_length()
    }

    #[test]
    fn ranges_are_neither_tiny_nor_too_many() {
        assert_eq!(length(0..2000, 2000), 7);
        assert_eq!(length((0..2000).chain([999_999_999]), 2001), 7);
        assert_eq!(length((0..10_000_000).step_by(1000), 10_000_000), 5);
        assert_eq!(length(0..0, 0), 1);
    }

    #[test]
    fn sparse_keys_beside_dense_ones_count_for_those_that_the_sample_missed() {
        let keys = (0..9000).map(|key| key % 10).chain((1..=1000).map(|key| key * 999_000));
        assert_eq!(length(keys, 100_000_000), 2);
    }
}
