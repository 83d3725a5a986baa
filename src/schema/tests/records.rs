//! Whole records: nulls, keys, the `invalid` policy and lengths.

use super::{bytes, decode, image, map};
use crate::schema::{Cell, Image, TableMap, row};

const ID: &str = "name = 'ID', type = 'zoned(1,0)'";
const AMOUNT: &str = "name = 'AMOUNT', type = 'packed(5,2)', nullable = true";

fn key(map: &TableMap, image: Image) -> Vec<u8> {
    let mut key = Vec::new();
    map.decode_key(&image, &mut key).unwrap();
    key
}

#[test]
fn a_row_is_a_copy_tuple_and_its_cells_write_it_again() {
    let map = map("members = 'all'", &[ID, AMOUNT, "name = 'C', type = 'char(1)'"]);
    let mut out = Vec::new();
    map.decode_row(&image(&bytes("F5 404040 40"), "019"), &mut out, &mut Vec::new()).unwrap();
    assert_eq!(out, bytes("00000002 0005 FFFFFFFF FFFFFFFE 00000003 4A414E 00000008 0000000000000007"));
    let mut again = Vec::new();
    row::cells(&out).for_each(|cell| cell.write(&mut again));
    assert_eq!(again, out);
    assert_eq!(row::cells(&out[..5]).next(), None::<Cell>);
}

#[test]
fn the_filler_of_a_null_is_not_decoded_and_skipped_columns_have_indicators_too() {
    let map = map("key = ['ID']", &[ID, "name = 'S', type = 'char(1)', skip = true", AMOUNT]);
    assert_eq!(decode(&map, image(&bytes("F1 C1 404040"), "001")).unwrap(), (vec!["1".into(), "Null".into()], vec![]));
    for nulls in ["010", "", "   "] {
        assert_eq!(decode(&map, image(&bytes("F1 C1 00150F"), nulls)).unwrap().0, ["1", "1.50"]);
    }
}

#[test]
fn invalid_bytes_follow_the_columns_policy() {
    let outcome = |policy: &str| {
        decode(&map("key = ['ID']", &[ID, &format!("{AMOUNT}, invalid = '{policy}'")]), image(&bytes("F1 404040"), ""))
    };
    let cause = "column AMOUNT: the bytes are not a packed decimal (hex 404040)";
    assert_eq!(outcome("null"), Ok((vec!["1".into(), "Null".into()], vec![format!("{cause}; NULL stands in for it")])));
    assert_eq!(outcome("zero"), Ok((vec!["1".into(), "0.00".into()], vec![format!("{cause}; zero stands in for it")])));
    assert!(outcome("stop").unwrap_err().starts_with(cause));
}

#[test]
fn zero_has_a_meaning_for_every_type() {
    for (kind, data, expected) in [
        ("date", "40404040404040404040", "0001-01-01"),
        ("time", "4040404040404040", "00:00:00"),
        ("timestamp(0)", "40404040404040404040404040404040404040", "0001-01-01 00:00:00"),
        ("boolean", "40", "f"),
        ("varchar(1)", "404040", ""),
    ] {
        let map = map("key = ['V']", &[&format!("name = 'V', type = '{kind}', invalid = 'zero'")]);
        assert_eq!(decode(&map, image(&bytes(data), "")).unwrap().0, [expected]);
    }
}

#[test]
fn an_invalid_or_null_key_stops_and_leaves_the_buffer_as_it_was() {
    let map = map("key = ['ID']", &[AMOUNT, ID]);
    for (data, nulls, cause) in
        [("00100F 40", "", "invalid = \"zero\""), ("00100F F1", "01", "NULL"), ("00100F", "", "record ends")]
    {
        let (data, mut out) = (bytes(data), vec![1]);
        let invalid = map.decode_row(&image(&data, nulls), &mut out, &mut Vec::new()).unwrap_err();
        assert!(invalid.to_string().contains(cause), "{invalid}");
        assert_eq!(map.decode_key(&image(&data, nulls), &mut out), Err(invalid));
        assert_eq!(out, [1]);
    }
}

#[test]
fn keys_are_described_in_their_own_order() {
    let keyed = map("key = ['c', 'ID']\nmembers = 'all'", &[ID, "name = 'C', type = 'char(2)'"]);
    let describe = |data, nulls| keyed.describe_key(&key(&keyed, image(&bytes(data), nulls)));
    assert_eq!(describe("F2 C1C2", ""), "_member=JAN, C=AB, ID=2");
    assert_eq!(describe("F2 C125", "90"), "_member=JAN, C=\"A\\n\", ID not recorded");
    let unkeyed = map("", &[ID]);
    assert!(unkeyed.by_rrn() && !keyed.by_rrn());
    assert_eq!(unkeyed.describe_key(&key(&unkeyed, image(&[], "1"))), "_rrn=7");
}

#[test]
fn keys_that_postgresql_holds_equal_have_equal_bytes() {
    for (kind, one, other, text) in [
        ("decfloat(16)", "2238000000000001", "2230000000000080", "1.000"),
        ("decfloat(16)", "2234000000000005", "222C000000000280", "0.50"),
        ("decfloat(16)", "2238000000000000", "A230000000000000", "-0.0"),
        ("double", "0000000000000000", "8000000000000000", "-0"),
        ("real", "7FC00000", "FFC00001", "NaN"),
    ] {
        let map = map("key = ['V']", &[&format!("name = 'V', type = '{kind}'")]);
        let expected = key(&map, image(&bytes(one), ""));
        assert_eq!(key(&map, image(&bytes(other), "")), expected, "{other}");
        let mut parsed = Vec::new();
        row::write_value(&mut parsed, |out| map.columns[0].parse(text, out)).unwrap();
        assert_eq!(parsed, expected, "{text}");
    }
}

#[test]
fn an_image_fits_at_its_exact_length_unless_it_is_padded() {
    let map = map("", &[AMOUNT, ID, "name = 'S', type = 'varchar(4)', nullable = true, skip = true"]);
    assert_eq!((map.width(), map.needed_width(), map.needed_indicators()), (10, 4, 1));
    assert_eq!([9, 10, 11].map(|length| map.fits(length, false)), [false, true, false]);
    assert_eq!([9, 10, 11].map(|length| map.fits(length, true)), [false, true, true]);
}

#[test]
fn columns_after_a_lob_are_found_past_its_aligned_pointer() {
    for (before, end_of_lob) in [(3, 32), (4, 48), (19, 48)] {
        let first = format!("name = 'C', type = 'char({before})'");
        let map = map("", &[&first, "name = 'SCAN', type = 'blob(1M)', skip = true", ID]);
        let mut data = vec![0x40; end_of_lob];
        data.push(0xF3);
        assert!(map.fits(data.len(), false));
        assert_eq!(decode(&map, image(&data, "")).unwrap().0, ["", "3", "7"]);
    }
    assert_eq!(map("", &["name = 'L', type = 'datalink', length = 224, skip = true", ID]).width(), 225);
    let open = map("", &[ID, "name = 'L', type = 'datalink', skip = true"]);
    assert!(open.fits(225, false) && !open.fits(0, false));
}

#[test]
fn a_record_that_the_journal_cuts_fits_if_only_skipped_columns_are_lost() {
    let wide = |skip| {
        map("", &["name = 'A', type = 'char(32760)'", &format!("name = 'B', type = 'char(100)', skip = {skip}")])
    };
    assert!(wide(true).fits(32_766, false) && !wide(true).fits(32_759, true));
    assert!(!wide(false).fits(32_766, false));
}

#[test]
fn a_short_image_fits_only_a_record_that_no_outfile_has_room_for() {
    let skipping = |length: usize| {
        let columns =
            format!("{{ name = 'A', type = 'char(4)' }}, {{ name = 'N', type = 'char({length})', skip = true }}");
        TableMap::parse(&format!("source = 'L/T'\nccsid = 37\ncolumns = [{columns}]"), "t.toml").unwrap()
    };
    assert!(!skipping(25_000).fits(25_002, false));
    assert!(skipping(32_700).fits(32_157, false));
}
