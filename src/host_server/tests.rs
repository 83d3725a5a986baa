//! Frames that are built here and then damaged. The live source's tests cover whole conversations.

use super::block::{BlockBuilder, Value};
use super::failure::Failure;
use super::frame::{HEADER, MAX_FRAME, Reply, check_header, request};
use super::{Block, format, rows};

/// Its type, length, scale, digits and CCSID.
const COLUMNS: [[u16; 5]; 8] = [
    [449, 10, 0, 8, 37],
    [465, 10, 0, 4, 1200],
    [485, 3, 2, 5, 0],
    [497, 4, 0, 9, 0],
    [909, 6, 0, 4, 65535],
    [409, 8, 0, 0, 1208],
    [453, 2, 0, 2, 65535],
    [997, 8, 0, 16, 0],
];
const ROW: [&[u8]; 8] = [
    b"\0\x02\xC8\x89",
    b"\0\x01\x20\xAC",
    b"\x12\x34\x5D",
    b"\xFF\xFF\xFF\xFE",
    b"\0\x02\x1B\0",
    b"\0\0\0\x02\xC3\xA9\0\0",
    b"\xF0\xF1",
    b"\x22\x38\0\0\0\0\0\x07",
];

fn words(numbers: impl IntoIterator<Item = usize>) -> Vec<u8> {
    numbers.into_iter().flat_map(|number| (number as u32).to_be_bytes()).collect()
}

fn described() -> Vec<u8> {
    let mut format = words([0, COLUMNS.len(), 0, 0]);
    for (place, [sql_type, length, scale, digits, ccsid]) in COLUMNS.into_iter().enumerate() {
        format.extend([48, sql_type, 0, length, scale, digits, ccsid, 0].map(u16::to_be_bytes).concat());
        format.extend(words([0, 0, 0, 0, 48 * (COLUMNS.len() - place), 9, 0, 0]));
    }
    [&format, &b"\0\0\0\x09\x38\x40\0\x25\xC1"[..]].concat()
}

/// Two packed rows, of which the second has these indicators.
fn result(indicator: i16) -> Vec<u8> {
    let (row, mut data) = (ROW.concat(), words([1, 2, COLUMNS.len() << 16 | 2, 0, 51]));
    data.extend([0, indicator].into_iter().flat_map(|state| state.to_be_bytes().repeat(COLUMNS.len())));
    [data, words([8 + 2 * row.len(), 2]), row.repeat(2), words([8, 8 + row.len()])].concat()
}

fn reply(indicator: i16) -> Vec<u8> {
    let template = [&[0x86, 0x05][..], &[0; 18]].concat();
    request(0, 7, Reply::FUNCTION, &template, &[(0x3812, &described()), (0x380E, &result(indicator))])
}

/// With runs of zeros.
fn compressed(frame: &[u8]) -> Vec<u8> {
    let (mut data, mut template) = (words([frame.len() - 40]), frame[HEADER..40].to_vec());
    for run in frame[40..].chunk_by(|a, b| (*a, *b) == (0, 0)) {
        match run {
            [0x1B] => data.extend([0x1B; 2]),
            [_] => data.extend(run),
            _ => data.extend([0x1B, 0, 0, 0, run.len() as u8 / 2].iter().chain(&run[..run.len() % 2])),
        }
    }
    template[4] = 0x80;
    request(0, 7, Reply::FUNCTION, &template, &[(0x3832, &data)])
}

fn read(frame: Vec<u8>) -> Result<Block, Failure> {
    let (reply, mut values) = (Reply::parse(frame)?, BlockBuilder::default());
    let columns = format::columns(reply.parameter(0x3812)?.unwrap_or_default())?;
    rows::decode(reply.parameter(0x380E)?.unwrap_or_default(), reply.has_packed_rows, &columns, &mut values)?;
    Ok(values.finish(columns.len())?)
}

#[test]
fn each_type_is_read_from_a_plain_or_a_compressed_reply() {
    use Value::{Bytes, Text};
    let expected =
        [Text("Hi"), Text("€"), Text("-123.45"), Text("-2"), Bytes(b"\x1B\0"), Text("é"), Text("F0F1"), Text("7")];
    for frame in [reply(-1), compressed(&reply(-1))] {
        let block = read(frame).unwrap();
        assert_eq!((block.rows(), Vec::from_iter(block.row(0))), (2, expected.to_vec()));
        assert!(block.row(1).all(|value| value == Value::Null));
    }
}

#[test]
fn bytes_that_are_no_text_are_replaced_and_a_nul_stays_one() {
    let mut frame = reply(0);
    for (old, new) in [(b"\xC8\x89", b"\xC8\0"), (b"\xC3\xA9", b"\xC3\xC3")] {
        let place = frame.windows(2).position(|pair| pair == old).unwrap();
        frame[place..place + 2].copy_from_slice(new);
    }
    let block = read(frame).unwrap();
    assert_eq!([block.value(0, 0), block.value(0, 5)], [Value::Text("H\0"), Value::Text("\u{FFFD}\u{FFFD}")]);
}

#[test]
fn a_value_that_db2_could_not_convert_or_has_cut_is_no_null() {
    for indicator in [-2, 9] {
        assert!(matches!(read(reply(indicator)), Err(Failure::Unreadable(cause)) if cause.contains("column A")));
    }
}

#[test]
fn a_frame_that_is_too_large_is_refused_by_its_header_or_before_it_is_expanded() {
    let mut frame = compressed(&reply(0));
    frame[..4].copy_from_slice(&words([MAX_FRAME + 1]));
    assert!(matches!(check_header(frame.first_chunk().unwrap(), 7, Reply::FUNCTION), Err(Failure::Damaged(_))));
    frame[46..50].copy_from_slice(&words([MAX_FRAME]));
    assert!(matches!(read(frame), Err(Failure::Damaged(cause)) if cause.contains("32 MiB")));
}

#[test]
fn a_reply_that_is_cut_anywhere_is_an_error() {
    for frame in [reply(0), compressed(&reply(0))] {
        (0..frame.len()).for_each(|length| assert!(read(frame[..length].to_vec()).is_err(), "{length}"));
    }
}

#[test]
fn a_damaged_reply_is_an_error_or_has_all_its_rows() {
    let rounds = if std::env::var_os("JRNSYNC_DEEP").is_some() { 5_000_000 } else { 50_000 };
    let frames = [reply(0), compressed(&reply(-1))];
    for seed in 0..rounds {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut frame = frames[random.usize(..2)].clone();
        for _ in 0..random.usize(1..4) {
            let (place, byte) = (random.usize(..frame.len()), random.u8(..));
            match random.u8(..8) {
                0 => drop(frame.remove(place)),
                1 => frame.insert(place, byte),
                2 | 3 => frame[place] = byte,
                _ => frame[place] = [0, 1, 0x1B, 0x7F, 0x80, 0xFF][usize::from(byte) % 6],
            }
        }
        assert!(read(frame).map_or(true, |block| block.rows() == 2 && block.size() < 4096), "seed {seed}");
    }
}
