use super::*;
use crate::source::read_ahead::ReadAhead;

/// The entries of all ranges, if each ends well and the numbers rise from one to the next.
pub fn in_ranges(extract: &Extract, count: u64) -> Option<Vec<Entry>> {
    extract.ranges(count)?.into_iter().try_fold(Vec::<Entry>::new(), |all, range| {
        let range = collect(range).ok()?;
        all.last()
            .is_none_or(|last| Some(last.sequence) < range.first().map(|first| first.sequence))
            .then(|| [all, range].concat())
    })
}

fn inserts(count: i32) -> Vec<writer::Entry> {
    let mut journal = Journal::new();
    (0..count).for_each(|id| _ = journal.insert(NO_CYCLE, &orders(), row![id, "BOLT", "urgent"]));
    journal.take()
}

fn opened(bytes: &[u8]) -> (TempDir, Extract) {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("extract"), bytes).unwrap();
    let extract = Extract::open(&folder.path().join("extract"), &ReadOptions::default()).unwrap();
    (folder, extract)
}

#[test]
fn a_plain_file_reads_the_same_in_any_number_of_ranges() {
    for bytes in [bytes_of(type5(), &inserts(50)), bytes_of(Format::Csv, &inserts(50))] {
        let (_folder, extract) = opened(&bytes);
        // The last has several boundaries in each row.
        (2..9)
            .chain([24, 200])
            .for_each(|count| assert!(in_ranges(&extract, count) == all_entries(&extract).ok(), "{count}"));
        assert!(opened(&gzip(&bytes)).1.ranges(2).is_none());
    }
}

#[test]
fn a_cut_image_is_noticed_wherever_a_range_begins() {
    let text = String::from_utf8(bytes_of(Format::Csv, &inserts(12))).unwrap();
    for first_cut in 2..12 {
        let cut = |(place, line): (usize, &str)| match line.rsplit_once(',') {
            Some((start, _)) if place >= first_cut => format!("{start},0000\n"),
            _ => format!("{line}\n"),
        };
        let (_folder, extract) = opened(text.lines().enumerate().map(cut).collect::<String>().as_bytes());
        assert!(all_entries(&extract).is_err() && in_ranges(&extract, 2).is_none(), "{first_cut}");
    }
}

#[test]
fn reading_ahead_gives_every_entry_and_only_then_the_damage() {
    let mut bytes = bytes_of(type5(), &inserts(5000));
    let expected = read(&bytes).unwrap();
    let (_folder, whole) = opened(&bytes);
    assert!(collect(Box::new(ReadAhead::new(whole.entries().unwrap()).unwrap())).unwrap() == expected);
    bytes[4000 * TYPE5_LENGTH..][..20].fill(0xC1);
    let (_folder, damaged) = opened(&bytes);
    let (mut ahead, mut entry) = (ReadAhead::new(damaged.entries().unwrap()).unwrap(), Entry::default());
    assert!(expected[..4000].iter().all(|expected| ahead.read(&mut entry).unwrap() && entry == *expected));
    assert_says(&ahead.read(&mut entry).unwrap_err(), "record 4001");
}
