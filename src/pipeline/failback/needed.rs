//! The conditions that the changes so far have needed, as a Bloom filter, so that it does not grow with the rows.

use super::constraints::{Condition, Effects};

/// Two probes into so many bits err for about one condition in a thousand after a million. That only costs memory.
const BITS: u64 = 1 << 26;

pub struct Needed(Vec<u64>);

impl Needed {
    pub fn new() -> Self {
        Self(vec![0; (BITS / 64) as usize])
    }

    /// Takes the next change in the usual order, and leaves in `gives_late` only what an earlier one may wait for.
    /// Each pass over the same changes leaves the same.
    pub fn sift(&mut self, effects: &mut Effects) {
        effects.gives_late.retain(|&given| probes(given).iter().all(|&(word, bit)| self.0[word] & bit != 0));
        effects.needs.iter().flat_map(|&need| probes(need)).for_each(|(word, bit)| self.0[word] |= bit);
    }
}

fn probes(condition: Condition) -> [(usize, u64); 2] {
    let hash = match condition {
        Condition::Free(hash) | Condition::HasParent(hash) => hash,
        Condition::NoChild(hash) => !hash,
    };
    [hash, hash >> 32].map(|part| ((part % BITS / 64) as usize, 1 << (part % 64)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_an_earlier_change_needs_is_kept() {
        let (mut needed, mut random) = (Needed::new(), fastrand::Rng::with_seed(1));
        let parents: Vec<_> = (0..100_000).map(|_| Condition::HasParent(random.u64(..))).collect();
        let mut kept = |needs, given| {
            let mut effects = Effects { needs: vec![needs], gives: vec![given], gives_late: vec![given] };
            needed.sift(&mut effects);
            effects.gives_late.len()
        };
        assert!(parents.windows(2).map(|pair| kept(pair[0], pair[1])).sum::<usize>() < 10);
        assert_eq!(kept(parents[1], parents[0]), 1);
    }
}
