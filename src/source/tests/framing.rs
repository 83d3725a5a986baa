use super::*;
use crate::demo::writer::{Value, ebcdic};
use crate::journal::{Job, Minimized};
use crate::source::JobDateFormat;

fn inserts(table: &Table, rows: &[&[Value]]) -> Vec<writer::Entry> {
    let mut journal = Journal::new();
    for row in rows {
        journal.insert(NO_CYCLE, table, row);
    }
    journal.take()
}

fn layouts() -> impl Iterator<Item = Outfile> {
    let both = |size| [Slot::Varying(size), Slot::Fixed(size)];
    let slots = [5, 10, 50, 52, 777]
        .into_iter()
        .flat_map(both)
        .flat_map(move |nulls| [40, 130, 20_000].into_iter().flat_map(both).map(move |data| (nulls, data)));
    slots.flat_map(|(nulls, data)| [3, 4, 5].map(|number| Outfile::new(number).nulls(nulls).data(data)))
}

#[test]
fn every_field_of_a_type5_record_is_read() {
    let mut written = day().split_off(1);
    (written[0].minimized, written[0].ignore_on_apply, written[0].sequence) = (2, true, u64::MAX);
    let (job, name) = (written[0].cycle.job, |text: &str| text.parse().unwrap());
    let expected = Entry {
        sequence: u64::MAX,
        time: crate::journal::JournalTime::from_civil(written[0].time),
        kind: EntryType::PT,
        cycle: 1001,
        table: "SHOP/ORDERS".parse().unwrap(),
        member: name("ORDERS"),
        rrn: 1,
        flag: b'0',
        ignore_on_apply: Some(true),
        minimized: Minimized::Fields,
        receiver: "JRNLIB/RCV0001".parse().unwrap(),
        job: Job { number: job.number, user: name(job.user), name: name(job.name), program: name(job.program) },
        nulls: b"000".to_vec(),
        data: written[0].data.clone(),
        ..Entry::default()
    };
    let (extract, entries) = read_with(&bytes_of(type5(), &written), &ReadOptions::default()).unwrap();
    assert_eq!(entries[0], expected);
    assert_eq!(extract.format(), "*TYPE5 outfile, 739-byte records: 2+50 null indicators, 2+130 bytes of entry data");
    assert_eq!((extract.indicator_room(), extract.data_room()), (Some(50), Some(130)));
}

#[test]
fn each_type_is_told_from_the_others_also_gzipped() {
    for number in 1..=5 {
        let bytes = gzip(&bytes_of(Format::outfile(number), &day()));
        let (extract, entries) = read_with(&bytes, &ReadOptions::default()).unwrap();
        assert!(extract.format().starts_with(&format!("gzipped *TYPE{number} ")), "{}", extract.format());
        assert_eq!((&entries[1].data, entries[1].padded), (&day()[1].data, false));
        assert_eq!(entries[1].ignore_on_apply.is_some(), number >= 4);
        assert_eq!(extract.indicator_advice().contains("OUTFILFMT(*TYPE5)"), number <= 2);
    }
}

#[test]
fn every_slot_size_is_found_with_either_prefix_missing() {
    layouts().for_each(|layout| assert_reads_as(&bytes_of(layout, &day()), &day()));
}

#[test]
fn a_file_of_one_record_is_framed() {
    let written = inserts(&orders(), &[row![1, "BOLT", "a note that fills it"]]);
    layouts().for_each(|layout| assert_reads_as(&bytes_of(layout, &written), &written));
}

#[test]
fn a_file_of_control_entries_alone_is_framed() {
    let written: Vec<_> = day().into_iter().filter(|entry| ["C SC", "C CM"].contains(&entry.kind)).collect();
    layouts().for_each(|layout| assert_reads_as(&bytes_of(layout, &written), &written));
}

#[test]
fn rows_after_a_long_run_of_control_entries_settle_the_slots() {
    let mut written = vec![day()[0].clone(); 1500];
    written.extend(day());
    assert_reads_as(&bytes_of(type5().nulls(Slot::Fixed(77)).data(Slot::Fixed(130)), &written), &written);
}

#[test]
fn garbage_after_prefixed_values_is_ignored() {
    let mut random = fastrand::Rng::with_seed(1);
    for written in [&day()[..], &day()[1..2]] {
        let mut bytes = bytes_of(type5(), written);
        for (record, entry) in bytes.chunks_mut(TYPE5_LENGTH).zip(written) {
            random.fill(&mut record[557 + entry.nulls.len()..607]);
            random.fill(&mut record[609 + entry.data.len()..]);
        }
        assert_reads_as(&bytes, written);
    }
}

#[test]
fn a_row_that_holds_a_header_is_not_taken_for_a_record() {
    let table = Table::new("XFER/ENTRIES", [Column::raw("RECORD", "binary(1000)", 1000)]);
    for (layout, count) in [1, 3, 5].into_iter().flat_map(|number| [1, 2, 5].map(|count| (Outfile::new(number), count)))
    {
        let inner = bytes_of(layout, &day()[1..2]);
        let length = bytes_of(layout, &inserts(&table, &[row![Value::Raw(vec![1; 1000])]])).len();
        // At the start of the row, and half way through the record.
        for start in [0, (length / 2).saturating_sub(length - 1000)] {
            let mut image = vec![1; 1000];
            image[start..start + inner.len()].copy_from_slice(&inner);
            let written = inserts(&table, &vec![row![Value::Raw(image)] as &[Value]; count]);
            assert_reads_as(&bytes_of(layout, &written), &written);
        }
    }
}

#[test]
fn one_odd_entry_cannot_hide_the_data_prefix() {
    for kind in ["R DL", "R PT"] {
        let mut journal = Journal::new();
        let cycle = journal.begin();
        let bolt = journal.insert(cycle, &orders(), row![1, "BOLT", "urgent"]);
        journal.row_entry(cycle, kind, &bolt).data.clear();
        journal.truncate(cycle, &orders());
        let written = journal.take();
        match read(&bytes_of(Format::outfile(5), &written)) {
            Ok(entries) => assert!(same_entries(&entries, &written), "{kind}"),
            Err(error) => assert!(kind == "R PT" && error.to_string().contains("--data-prefix"), "{kind}: {error}"),
        }
    }
}

#[test]
fn a_leading_varchar_is_not_taken_for_the_data_prefix() {
    let table = Table::new("SHOP/NOTES", [Column::varchar("NOTE", 20), Column::packed("ID", 5, 0)]);
    let written = inserts(&table, &[row!["short", 1], row!["a longer one", 2]]);
    assert_reads_as(&bytes_of(type5().data(Slot::Fixed(130)), &written), &written);
}

#[test]
fn leading_numbers_that_each_fit_another_meaning_of_joentl_are_no_prefix() {
    let table = Table::new("SHOP/COUNTS", [Column::smallint("ID"), Column::char("ITEM", 21)]);
    let written = inserts(&table, &[row![23, "X".repeat(21).as_str()], row![19, "Y".repeat(21).as_str()]]);
    assert_reads_as(&bytes_of(type5().data(Slot::Fixed(130)), &written), &written);
}

#[test]
fn rows_that_may_start_with_blanks_are_refused_until_the_slot_is_given() {
    let table = Table::new("SHOP/OLD", [Column::char("DELETED", 1), Column::char("ITEM", 8)]);
    let written = inserts(&table, &[row![" ", "BOLT"], row![" ", "NUT"]]);
    let bytes = bytes_of(type5().data(Slot::Fixed(130)), &written);
    assert_refused(&bytes, "--indicator-length");
    let options = ReadOptions { indicator_length: Some(50), ..ReadOptions::default() };
    assert!(same_entries(&read_with(&bytes, &options).unwrap().1, &written));
}

#[test]
fn data_longer_than_its_slot_gives_the_slot() {
    for layout in [Outfile::new(1).data(Slot::Fixed(30)), type5().data(Slot::Varying(30))] {
        let (extract, entries) = read_with(&bytes_of(layout, &day()), &ReadOptions::default()).unwrap();
        assert_eq!((entries[1].data.as_slice(), extract.data_room()), (&day()[1].data[..30], Some(30)));
    }
}

#[test]
fn jodate_is_read_in_the_format_that_fits_or_is_given() {
    let date = |date_format, given| {
        let options = ReadOptions { date_format: given, ..ReadOptions::default() };
        let bytes = bytes_of(Outfile { date_format, ..Outfile::new(2) }, &day());
        read_with(&bytes, &options).map(|(_, entries)| entries[0].time.civil().date().to_string())
    };
    for (format, given) in [("%m%d%y", None), ("%y%j", None), ("%y%m%d", Some(JobDateFormat::Ymd))] {
        assert_eq!(date(format, given).unwrap(), "2026-03-14");
    }
    assert_says(&date("%m%d%y", Some(JobDateFormat::Dmy)).unwrap_err(), "--date-format");
    let bytes = bytes_of(Outfile { date_format: "%d%m%y", ..Outfile::new(1) }, &day());
    assert!(read_with(&bytes, &ReadOptions::default()).unwrap().0.doubt().unwrap().contains("--date-format"));
}

#[test]
fn names_in_entry_data_are_decoded() {
    let mut journal = Journal::new();
    let names = |names: &[&str]| ebcdic(&names.iter().map(|name| format!("{name:10}")).collect::<String>());
    journal.table_entry(NO_CYCLE, "D FN", &orders()).data = names(&["ORDERS", "SHOP", "", "SALES", "", ""]);
    journal.table_entry(NO_CYCLE, "F MC", &orders().member("")).data = names(&["ORDERS", "SHOP", "Y2026"]);
    journal.table_entry(NO_CYCLE, "F OP", &orders().member("")).data = names(&["OTHER", "DATA", "HERE"]);
    journal.switch_receiver();
    let entries = read(&bytes_of(type5(), &journal.take())).unwrap();
    let related: Vec<_> = entries.iter().map(|entry| entry.related.to_string()).collect();
    assert_eq!(related, ["SHOP/SALES", "/", "/", "JRNLIB/RCV0002", "JRNLIB/RCV0001"]);
    assert_eq!([entries[1].member.to_string(), entries[2].member.to_string()], ["Y2026", ""]);
}

#[test]
fn fields_that_were_not_collected_and_other_journal_codes_are_tolerated() {
    let mut journal = Journal::new();
    journal.entry(NO_CYCLE, "U 00").data = vec![0xFF; 40];
    journal.insert(NO_CYCLE, &orders(), row![1, "BOLT", ""]);
    let mut bytes = bytes_of(type5(), &journal.take());
    bytes[115..186].fill(0x5C);
    bytes[TYPE5_LENGTH..][54..90].fill(0);
    let entries = read(&bytes).unwrap();
    assert_eq!((entries[0].kind, entries[0].cycle, entries[1].job), (EntryType(*b"U00"), 0, Job::default()));
}

#[test]
fn zeros_that_start_a_deleted_row_are_not_taken_for_an_empty_prefix() {
    let (table, mut journal) = (Table::new("SHOP/IDS", [writer::Column::integer("ID")]), Journal::new());
    let added = journal.insert(NO_CYCLE, &table, &[0.into()]);
    journal.delete(NO_CYCLE, &added);
    let bytes = bytes_of(Outfile::new(5).nulls(Slot::Fixed(50)).data(Slot::Fixed(100)), &journal.take()[1..]);
    let (_, entries) = read_with(&bytes, &ReadOptions::default()).unwrap();
    assert!(entries[0].has_image() && entries[0].data.starts_with(&[0; 4]));
}
