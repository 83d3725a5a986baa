//! A journal cut into the extracts of one run, in any way that must be accepted.

use std::ops::Range;

use fastrand::Rng;
use jrnsync::demo::writer::{Entry, Format, Outfile, Slot};

use super::history::Setup;

#[derive(Debug)]
pub struct Delivery {
    /// Each file's entries, by their index in the journal.
    pub files: Vec<(Range<usize>, Format)>,
    pub flags: Vec<String>,
    /// How many of the journal's entries the replica has taken in after this run.
    pub reach: usize,
}

impl Delivery {
    /// Extracts that cover `new` without a gap, and may repeat anything before it.
    pub fn random(setup: Setup, journal: &[Entry], new: Range<usize>, random: &mut Rng) -> Self {
        let batch_size = random.choice([1, 1, 2, 3, 5, 10, 30, 10_000]).unwrap();
        let mut flags = vec![format!("--batch-size={batch_size}")];
        flags.extend(setup.checks_before_images().then(|| "--check-before-images".to_owned()));
        let mut end = new.end;
        if !setup.restarts && !new.is_empty() && random.u8(..4) == 0 {
            flags.push(format!("--until={}", journal[end - 1].sequence));
            end = journal.len();
        }

        let mut cuts: Vec<usize> = (0..random.usize(..3)).map(|_| random.usize(new.start..=end)).collect();
        cuts.extend([new.start, end]);
        cuts.sort();
        let mut ranges = Vec::new();
        for cut in cuts.windows(2) {
            let overlap = random.choice([0, 0, 1, 5, 40]).unwrap();
            ranges.push(cut[0].saturating_sub(overlap)..cut[1]);
        }
        if random.u8(..3) == 0 {
            let start = random.usize(..=end);
            ranges.push(start..random.usize(start..=end));
        }
        random.shuffle(&mut ranges);
        let files = ranges.into_iter().map(|range| (range, random_format(setup, random))).collect();
        Self { files, flags, reach: new.end }
    }
}

fn random_format(setup: Setup, random: &mut Rng) -> Format {
    let lowest = match setup {
        Setup { first_sequence: 10_000_000_000.., .. } => 5,
        Setup { indicators: true, .. } => 3,
        _ => 1,
    };
    let mut slot =
        |size| random.choice([Slot::Varying(size), Slot::Fixed(size), Slot::Calculated { prefixed: true }]).unwrap();
    let (nulls, data) = (slot(50), slot(200));
    match random.u8(lowest..=6) {
        6 => Format::Csv,
        number @ 3.. => Outfile::new(number).nulls(nulls).data(data).into(),
        number => Format::outfile(number),
    }
}
