//! Cuts what follows a record into the contents of its LOBs. They come in column order, each behind a run of Qs.
//!
//! Contents can begin with Q, so only the descriptors' lengths tell where each starts. Reports differ on the runs, so
//! every reported form is tried, and one counts only if it accounts for each byte.

const RUN: u64 = 16;
/// A run of 15 has been reported too.
const SHORTEST_RUN: u64 = RUN - 1;

/// What the record and its indicators say of a LOB.
#[derive(Clone, Copy)]
pub struct Lob {
    pub bytes: u64,
    pub is_null: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mismatch {
    /// The start of contents that would add up.
    Short,
    /// They add up in two ways, or in one and are the start of another.
    Ambiguous,
    Other,
}

/// One way to lay out contents. An entry keeps to one.
#[derive(Clone, Copy)]
struct Form {
    run: u64,
    run_before_null: bool,
    run_before_empty: bool,
    /// Whether a NULL takes the bytes that its descriptor counts.
    null_has_contents: bool,
}

impl Form {
    /// The likeliest first.
    fn all() -> impl Iterator<Item = Self> {
        let runs = [(true, true), (false, true), (false, false), (true, false)];
        [false, true].into_iter().flat_map(move |null_has_contents| {
            [RUN, SHORTEST_RUN, 0].into_iter().flat_map(move |run| {
                runs.map(|(run_before_null, run_before_empty)| Self {
                    run,
                    run_before_null,
                    run_before_empty,
                    null_has_contents,
                })
            })
        })
    }

    /// For each LOB, where its run starts, where its contents start, and where they end.
    fn places(self, lobs: &[Lob]) -> impl Iterator<Item = [u64; 3]> {
        lobs.iter().scan(0, move |end, lob| {
            let bytes = if lob.is_null && !self.null_has_contents { 0 } else { lob.bytes };
            let has_run = bytes > 0 || if lob.is_null { self.run_before_null } else { self.run_before_empty };
            let (run, start) = (*end, *end + if has_run { self.run } else { 0 });
            *end = start + bytes;
            Some([run, start, *end])
        })
    }

    fn length(self, lobs: &[Lob]) -> u64 {
        self.places(lobs).last().map_or(0, |[.., end]| end)
    }

    /// Whether each run is in its place, as far as the data goes.
    fn begins(self, lobs: &[Lob], data: &[u8]) -> bool {
        self.places(lobs).all(|[run, start, _]| is_run(part(data, run, start)))
    }

    /// A NULL's is empty.
    fn values<'a>(self, lobs: &[Lob], data: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        let places = self.places(lobs).zip(lobs);
        places.map(|([_, start, end], lob)| if lob.is_null { &[] } else { part(data, start, end) })
    }
}

/// The contents of each LOB. `may_be_cut` says that the entry is long enough for a cast to have cut it.
pub fn split<'a>(lobs: &[Lob], data: &'a [u8], may_be_cut: bool) -> Result<Vec<&'a [u8]>, Mismatch> {
    let length = data.len() as u64;
    let mut fitting = Form::all().filter(|form| form.length(lobs) == length && form.begins(lobs, data));
    let mut longer = Form::all().filter(|form| form.length(lobs) > length && form.begins(lobs, data));
    let Some(form) = fitting.next() else {
        return Err(if longer.any(|form| form.run == RUN) { Mismatch::Short } else { Mismatch::Other });
    };
    let values: Vec<_> = form.values(lobs, data).collect();
    let differs = |other: Form| {
        !other.values(lobs, data).zip(&values).all(|(other, &value)| std::ptr::eq(other, value) || other == value)
    };
    // An entry that lacks its last byte would pass for one with a run of 15, and its value would gain a Q.
    let may_be_cut = may_be_cut || form.run != RUN;
    let is_cut = may_be_cut
        && longer.any(|other| {
            (other.run == RUN || other.run > form.run)
                && other.null_has_contents == form.null_has_contents
                && differs(other)
        });
    if is_cut || fitting.any(differs) { Err(Mismatch::Ambiguous) } else { Ok(values) }
}

/// Whether data can be the contents of LOBs with these lengths, whole or cut.
pub fn may_be_of(lengths: impl Iterator<Item = u64>, data: &[u8]) -> bool {
    let (runs, contents) = lengths.fold((0, 0), |(runs, contents), length| (runs + RUN, contents + length));
    let length = data.len() as u64;
    runs > 0 && (length == contents || ((SHORTEST_RUN..=runs + contents).contains(&length) && starts_with_run(data)))
}

/// Whether data starts with a run, or is the start of one.
pub fn starts_with_run(data: &[u8]) -> bool {
    is_run(part(data, 0, SHORTEST_RUN))
}

/// Whether entry data has the run of Qs that comes before a LOB's contents.
pub fn has_lob_run(data: &[u8]) -> bool {
    data.windows(SHORTEST_RUN as usize).any(is_run)
}

/// Qs in EBCDIC or in ASCII.
fn is_run(bytes: &[u8]) -> bool {
    [0xD8, b'Q'].iter().any(|q| bytes.iter().all(|byte| byte == q))
}

/// As much of the range as the data has.
fn part(data: &[u8], start: u64, end: u64) -> &[u8] {
    let [start, end] = [start, end].map(|place| place.min(data.len() as u64) as usize);
    &data[start..end]
}

#[test]
fn an_entry_that_has_lost_as_many_bytes_as_its_run_has_is_not_one_without_a_run() {
    for run in [SHORTEST_RUN, RUN] {
        let data = [vec![0xD8; run as usize], vec![0xC1; 100 - run as usize]].concat();
        assert_eq!(split(&[Lob { bytes: 100, is_null: false }], &data, true), Err(Mismatch::Ambiguous));
    }
}
