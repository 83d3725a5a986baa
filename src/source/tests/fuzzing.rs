use fastrand::Rng;

use super::*;
use crate::demo::writer::Value;

/// A table that starts with any kind of column, and a maker of its rows.
fn random_table(random: &mut Rng, name: &str) -> (Table, Vec<u8>) {
    let kinds: Vec<u8> = (0..random.usize(1..6)).map(|_| random.u8(..6)).collect();
    let column = |(index, kind): (usize, &u8)| {
        let name = format!("C{index}");
        let column = match kind {
            0 => Column::smallint(&name),
            1 => Column::integer(&name),
            2 => Column::packed(&name, 5, 0),
            3 => Column::zoned(&name, 5, 0),
            4 => Column::char(&name, 8),
            _ => Column::varchar(&name, 8),
        };
        if random.u8(..4) == 0 { column.nullable() } else { column }
    };
    (Table::new(name, kinds.iter().enumerate().map(column).collect::<Vec<_>>()), kinds)
}

fn random_journal(random: &mut Rng) -> Vec<writer::Entry> {
    let tables = [random_table(random, "LIB/ONE"), random_table(random, "LIB/TWO")];
    let mut journal = Journal::new();
    for _ in 0..random.usize(1..6) {
        let cycle = if random.bool() { journal.begin() } else { NO_CYCLE };
        let savepoint = (cycle.id != 0 && random.u8(..4) == 0).then(|| journal.savepoint(cycle));
        for _ in 0..random.usize(1..4) {
            let (table, kinds) = &tables[random.usize(..2)];
            let value = |kind: &u8| match kind {
                0..4 => Value::from(random.i32(0..300)),
                _ => Value::from(["BOLT", "WASHER 8", "19", " x", ""][random.usize(..5)]),
            };
            journal.insert(cycle, table, &kinds.iter().map(value).collect::<Vec<_>>());
        }
        savepoint.into_iter().for_each(|savepoint| journal.release(savepoint));
        if cycle.id != 0 {
            journal.commit(cycle);
        }
    }
    journal.take()
}

fn random_slot(random: &mut Rng, sizes: &[usize]) -> (Slot, usize, bool) {
    let (size, prefixed) = (sizes[random.usize(..sizes.len())], random.bool());
    (if prefixed { Slot::Varying(size) } else { Slot::Fixed(size) }, size, prefixed)
}

/// The entries that give the same bytes in a slot with a length prefix, if there are any: each row must start with its
/// own length, which then counts the rest of the row and two bytes of padding.
fn prefixed_twins(written: &[writer::Entry]) -> Option<Vec<writer::Entry>> {
    let twin = |entry: &writer::Entry| {
        let rest = entry.data.strip_prefix(&(entry.data.len() as u16).to_be_bytes())?;
        Some(writer::Entry { data: [rest, &[0x40; 2]].concat(), ..entry.clone() })
    };
    written.iter().map(twin).collect()
}

/// No reader can tell these two files apart, and the one with `*VARLEN` is what the manual asks for.
#[test]
fn rows_that_start_with_their_own_length_are_a_varlen_file_unless_the_flag_says_no() {
    let table = Table::new("LIB/ONE", [Column::smallint("LENGTH"), Column::char("ITEM", 8)]);
    let mut journal = Journal::new();
    journal.insert(NO_CYCLE, &table, row![10, "WASHER 8"]);
    let mut written = journal.take();
    let (bytes, twins) = (bytes_of(type5().data(Slot::Fixed(130)), &written), prefixed_twins(&written).unwrap());
    assert_eq!(bytes, bytes_of(type5().data(Slot::Varying(128)), &twins));
    assert_reads_as(&bytes, &twins);
    let told = ReadOptions { data_prefix: Some(false), ..ReadOptions::default() };
    assert!(same_entries(&read_with(&bytes, &told).unwrap().1, &written));

    // One entry without data shows that there is no prefix.
    let cycle = journal.begin();
    journal.commit(cycle);
    written.extend(journal.take());
    assert_reads_as(&bytes_of(type5().data(Slot::Fixed(130)), &written), &written);
}

/// What JOENTL counts in these types is not documented, so each likely meaning is tried.
#[test]
fn random_layouts_are_recovered_or_refused_and_never_misread() {
    let mut refused = 0;
    for seed in 0..rounds(400) {
        let random = &mut Rng::with_seed(seed);
        let written = random_journal(random);
        let (nulls, indicators, indicator_prefix) = random_slot(random, &[5, 10, 13, 50, 50, 100, 333]);
        let (data, room, data_prefix) = random_slot(random, &[50, 130, 1000, 17_000]);
        let outfile = Outfile::new(random.u8(3..=5)).nulls(nulls);
        let field = indicators + 2 * usize::from(indicator_prefix);
        let more = [0, 4, field, field + 2][random.usize(..4)] as u32;
        let write = |data, entries: &[writer::Entry]| {
            let mut bytes = bytes_of(outfile.data(data), entries);
            let length = bytes.len() / entries.len();
            for record in bytes.chunks_mut(length) {
                let claimed = record[..5].iter().fold(0, |sum, digit| sum * 10 + u32::from(digit & 0x0F));
                record[..5].copy_from_slice(&writer::ebcdic(&format!("{:05}", claimed + more)));
            }
            bytes
        };
        let bytes = write(data, &written);
        match (read_with(&bytes, &ReadOptions::default()), prefixed_twins(&written)) {
            (Ok((_, entries)), _) if same_entries(&entries, &written) => continue,
            // Another reading is right only if it is that of a *VARLEN file with the very same bytes.
            (Ok((_, entries)), Some(twins)) if same_entries(&entries, &twins) => {
                assert!(bytes == write(Slot::Varying(room - 2), &twins), "seed {seed}");
            }
            // A row that is one full varchar is a prefixed value too. Its length then fits no map, so it is not applied.
            (Ok((extract, entries)), _) => {
                let misfit = |(read, written): (&Entry, &writer::Entry)| {
                    !read.has_image() || !read.padded && read.data.len() != written.data.len()
                };
                assert!(entries.iter().zip(&written).all(misfit), "seed {seed}: {}", extract.format());
            }
            (Err(error), _) => assert_says(&error, "--indicator-length"),
        }
        refused += 1;
        assert!(!data_prefix, "seed {seed}: a file with length prefixes must need no flag");
        let told = ReadOptions { indicator_length: Some(indicators), data_prefix: Some(false), ..Default::default() };
        assert!(same_entries(&read_with(&bytes, &told).unwrap().1, &written), "seed {seed}");
    }
    assert!(refused < rounds(400) / 8, "{refused} refused");
}

#[test]
fn mutated_extracts_are_read_or_refused_by_name() {
    let formats =
        [1, 2, 3, 4, 5].map(Format::outfile).into_iter().chain([type5().data(Slot::Fixed(99)).into(), Format::Csv]);
    let samples: Vec<_> =
        formats.map(|format| bytes_of(format, &day())).flat_map(|bytes| [gzip(&bytes), bytes]).collect();
    for seed in 0..rounds(1000) {
        let mut random = Rng::with_seed(seed);
        let mut bytes = samples[random.usize(..samples.len())].clone();
        for _ in 0..random.usize(1..6) {
            let start = random.usize(..=bytes.len());
            let end = bytes.len().min(start + [1, 2, 30, 2000][random.usize(..4)]);
            let byte = [random.u8(..), 0, 0x40, 0xF0, 0xF9, 0xFF, b'"', b'9', b'\n'][random.usize(..9)];
            match random.u8(..5) {
                0 => bytes.truncate(start),
                1 => drop(bytes.drain(start..end)),
                2 => drop(bytes.splice(start..start, bytes[start..end].to_vec())),
                _ => bytes[start..end].fill(byte),
            }
        }
        if let Err(error) = read(&bytes) {
            assert_eq!(error.kind(), ErrorKind::Refused, "seed {seed}: {error}");
            assert_says(&error, "monday.bin: ");
        }
    }
}
