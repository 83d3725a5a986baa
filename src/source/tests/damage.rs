use std::fs;

use super::*;

fn whole() -> Vec<u8> {
    bytes_of(type5(), &day())
}

#[test]
fn empty_files_have_no_entries() {
    for bytes in [Vec::new(), gzip(b""), b"\r\n".to_vec(), bytes_of(Format::Csv, &[])] {
        assert_eq!(read(&bytes).unwrap(), []);
    }
}

#[test]
fn a_file_cut_anywhere_but_between_records_is_refused() {
    let whole = whole();
    // One record that lost only padding cannot be told from a shorter one, and gives the same entry.
    let lengths = (1..555).chain(TYPE5_LENGTH + 5..whole.len()).step_by(13);
    lengths
        .filter(|length| length % TYPE5_LENGTH != 0)
        .for_each(|length| assert_refused(&whole[..length], "cut short"));
}

#[test]
fn a_type2_file_cut_within_its_first_header_is_refused() {
    assert_refused(&bytes_of(Format::outfile(2), &day())[..140], "cut short");
}

#[test]
fn a_cut_far_into_a_large_file_is_refused_plain_or_gzipped() {
    let mut bytes = whole().repeat(200);
    bytes.truncate(bytes.len() - 9);
    assert_refused(&bytes, "cut short: record 2200 has 730 of its 739 bytes");
    assert_refused(&gzip(&bytes), "cut short: record 2200 has 730 of its 739 bytes");
}

#[test]
fn a_cut_or_damaged_gzip_stream_is_refused() {
    let mut bytes = gzip(&whole());
    assert_refused(&bytes[..bytes.len() - 3], "cut short");
    assert_refused(&bytes[..bytes.len() / 2], "cut short");
    let checksum = bytes.len() - 6;
    bytes[checksum] ^= 1;
    assert_refused(&bytes, "gzip stream is damaged");
}

#[test]
fn a_translated_file_is_refused() {
    assert_refused(b"002210005213140CBC2026-03-14-07.00.41.570736QZDASOINIT\r\n", "text mode");
}

#[test]
fn added_line_ends_are_refused() {
    let whole = whole();
    for end in [&b"\r\n"[..], b"\n", &[0x0D, 0x25], &[0x15]] {
        let records = || whole.chunks(TYPE5_LENGTH);
        let trimmed = |record: &[u8]| record[..=record.iter().rposition(|&byte| byte != 0x40).unwrap()].to_vec();
        assert_refused(&records().flat_map(|record| [record, end].concat()).collect::<Vec<_>>(), "line ends");
        assert_refused(&records().flat_map(|record| [&trimmed(record), end].concat()).collect::<Vec<_>>(), "line ends");
        assert_refused(&[&whole, end].concat(), "line ends");
    }
}

#[test]
fn minus_one_in_a_ten_digit_field_asks_for_type5() {
    type Change = fn(&mut writer::Entry);
    let changes: [(Change, _); 3] = [
        (|entry| entry.sequence = 1 << 40, "JOSEQN"),
        (|entry| entry.cycle.id = 1 << 40, "JOCCID"),
        (|entry| entry.rrn = 1 << 40, "JOCTRR"),
    ];
    for (change, field) in changes {
        let mut written = day();
        change(&mut written[1]);
        assert_refused(&bytes_of(Format::outfile(4), &written), &format!("record 2: {field} is -1"));
        assert_refused(&bytes_of(Format::outfile(1), &written[1..]), "OUTFILFMT(*TYPE5)");
    }
}

#[test]
fn a_damaged_header_is_refused_in_any_record() {
    for (offset, field) in [(20, "JOSEQN"), (25, "JOCODE"), (33, "JOTSTP"), (42, "the time"), (170, "JOCCID")] {
        let mut bytes = whole();
        bytes[4 * TYPE5_LENGTH + offset] = 0x5C;
        assert_refused(&bytes, &format!("record 5: {field}"));
    }
}

#[test]
fn a_wiped_record_is_not_skipped() {
    for records in [3, 4, 10] {
        let mut bytes = whole()[..records * TYPE5_LENGTH].to_vec();
        bytes[TYPE5_LENGTH..2 * TYPE5_LENGTH].fill(0);
        assert_refused(&bytes, "transfer");
    }
}

#[test]
fn joined_extracts_of_different_layouts_are_refused() {
    assert_refused(&[whole(), bytes_of(Format::outfile(5), &day())].concat(), "different layouts");
}

#[test]
fn other_files_are_not_journal_extracts() {
    let mut noise = vec![0; 5000];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    for bytes in [&noise[..], b"id,name\n1,bolt\n", b"PK\x03\x04"] {
        assert_refused(bytes, "not a journal extract");
    }
}

#[test]
fn a_missing_file_is_wrong_usage_and_a_directory_or_device_is_refused() {
    let folder = TempDir::new().unwrap();
    let error = |path: &std::path::Path| Extract::open(path, &ReadOptions::default()).err().unwrap();
    assert_eq!(error(&folder.path().join("none")).kind(), ErrorKind::Usage);
    assert_says(&error(folder.path()), "directory");
    let pipe = folder.path().join("pipe");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    assert_says(&error(&pipe), "a pipe or a device");
}

#[test]
fn flags_that_contradict_the_bytes_are_named() {
    let error = |options| read_with(&whole(), &options).err().unwrap();
    let default = ReadOptions::default;
    assert_says(&error(ReadOptions { outfile_type: "3".parse().ok(), ..default() }), "this is a *TYPE5 outfile");
    assert_says(&error(ReadOptions { record_length: Some(0), ..default() }), "--record-length");
    assert_says(&error(ReadOptions { indicator_length: Some(500), ..default() }), "--indicator-length");
    assert_says(&error(ReadOptions { system_ccsid: 1208, ..default() }), "--system-ccsid");
}

#[test]
fn a_file_that_grows_gives_the_same_entries_and_one_that_is_replaced_fails() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("monday.bin");
    fs::write(&path, whole()).unwrap();
    let extract = Extract::open(&path, &ReadOptions::default()).unwrap();
    fs::write(&path, whole().repeat(2)).unwrap();
    assert!(same_entries(&all_entries(&extract).unwrap(), &day()));
    fs::write(&path, &whole().repeat(2)[TYPE5_LENGTH..]).unwrap();
    assert_says(&all_entries(&extract).unwrap_err(), "monday.bin: the file was replaced");
    fs::remove_file(&path).unwrap();
    assert_says(&all_entries(&extract).unwrap_err(), "replaced or removed");
}
