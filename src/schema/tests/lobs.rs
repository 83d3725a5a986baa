use super::*;
use crate::demo::writer::{Column, Lob, Record, Separator, Table, Value};
use crate::row;
use crate::schema::{MAX_LOB_BYTES, SHORTEST_CAST};

fn letters(separator: Separator) -> Table {
    let lob = |name, kind| Column::lob(name, kind).nullable();
    let columns = [
        Column::integer("ID"),
        Column::char("CODE", 5),
        lob("BODY", Lob::Clob),
        Column::char("KIND", 3),
        lob("SCAN", Lob::Blob).with("skip = true"),
        lob("META", Lob::Xml),
        lob("WIDE", Lob::Dbclob),
        Column::char("END", 2),
    ];
    Table::new("LIB/T", columns).separated_by(separator)
}

fn letter(table: &Table, [body, scan, meta, wide]: [Option<&str>; 4]) -> Record {
    table.record(7, row![1, "A", body, "B", scan, meta, wide, "Z"])
}

fn data(record: &Record) -> Vec<u8> {
    [&record.image[..], &record.contents()].concat()
}

/// The LOBs of a letter that are replicated.
fn read(map: &TableMap, record: &Record, data: &[u8]) -> Result<[String; 3], String> {
    decode(map, image(data, &record.nulls)).map(|(values, _)| [2, 4, 5].map(|field| values[field].clone()))
}

fn map_of(table: &Table) -> TableMap {
    TableMap::parse(&table.map(), "t.toml").unwrap()
}

fn separators() -> impl Iterator<Item = Separator> {
    let runs = [(0xD8, 16), (b'Q', 16), (0xD8, 15), (b'Q', 15), (0, 0)];
    let each = [(true, true), (false, true), (false, false), (true, false)];
    runs.into_iter().flat_map(move |(byte, length)| {
        each.map(|(before_null, before_empty)| Separator { byte, length, before_null, before_empty })
    })
}

/// Each choice of one of the values for each of a letter's LOBs.
fn choices<'a>(values: &[Option<&'a str>]) -> impl Iterator<Item = [Option<&'a str>; 4]> {
    let count = values.len();
    (0..count.pow(4)).map(move |number| [0, 1, 2, 3].map(|place| values[number / count.pow(place) % count]))
}

fn expected([body, _, meta, wide]: [Option<&str>; 4]) -> [String; 3] {
    [body, meta, wide].map(|value| value.unwrap_or("Null").to_owned())
}

#[test]
fn the_record_has_the_widths_that_were_seen_on_a_host() {
    let map = map_of(&letters(Separator::default()));
    let pads = [2, 4, 5, 6].map(|column| map.columns[column].place.len() - 29);
    assert_eq!((map.width(), pads), (146, [10, 0, 3, 3]));
}

#[test]
fn every_reported_separator_gives_the_values() {
    for table in separators().map(letters) {
        let map = map_of(&table);
        for lobs in choices(&[None, Some(""), Some("café, and blanks  ")]) {
            let record = letter(&table, lobs);
            assert!(map.ends_in_lob_contents(&data(&record)));
            assert_eq!(read(&map, &record, &data(&record)), Ok(expected(lobs)), "{table:?}");
        }
    }
}

#[test]
fn contents_that_begin_with_qs_are_read_behind_runs_of_16_and_never_misread() {
    let (qs, both_ends) = ("Q".repeat(20), format!("{0}a{0}", "Q".repeat(16)));
    for separator in separators() {
        let (table, map) = (letters(separator), map_of(&letters(separator)));
        for lobs in choices(&[None, Some(""), Some("Quay"), Some(&qs), Some(&both_ends)]) {
            let record = letter(&table, lobs);
            match read(&map, &record, &data(&record)) {
                Ok(values) => assert_eq!(values, expected(lobs), "{separator:?}"),
                Err(error) => {
                    let has_two_readings = separator.before_null != separator.before_empty
                        && lobs.iter().flatten().any(|text| text.len() > 16);
                    assert!(error.contains("Qs") && (separator.length < 16 || has_two_readings), "{lobs:?}: {error}");
                }
            }
        }
    }
}

#[test]
fn an_entry_that_is_cut_anywhere_gives_no_other_value() {
    let long = "x".repeat(SHORTEST_CAST + 100);
    for separator in separators().filter(|separator| separator.length == 16) {
        let (table, map) = (letters(separator), map_of(&letters(separator)));
        for lobs in choices(&[None, Some(""), Some(&long)]) {
            let (record, whole) = (letter(&table, lobs), data(&letter(&table, lobs)));
            let lengths = (whole.len() - 70..whole.len()).chain([SHORTEST_CAST]);
            for length in lengths.filter(|length| (map.width()..whole.len()).contains(length)) {
                match read(&map, &record, &whole[..length]) {
                    Ok(values) => assert!(values == expected(lobs), "{separator:?}, cut to {length}"),
                    Err(error) => assert!(error.contains("cut short") && error.contains("t.toml"), "{error}"),
                }
            }
        }
    }
}

#[test]
fn a_short_entry_that_lacks_a_byte_or_a_run_is_not_read_with_another_separator() {
    let table = Table::new("LIB/T", [Column::lob("BODY", Lob::Clob)]);
    let whole = data(&table.record(1, row!["Dear customer, thank you"]));
    for length in 32..whole.len() {
        let error = decode(&map_of(&table), image(&whole[..length], "")).unwrap_err();
        assert!(error.starts_with("column BODY: ") && error.contains("cut short"), "{error}");
    }
    let error = decode(&map_of(&table), image(&[&whole[..], b"!"].concat(), "")).unwrap_err();
    assert!(error.contains("do not add up: 41 bytes follow the record, and the row's LOBs have 24"), "{error}");
}

#[test]
fn a_null_is_null_whatever_its_descriptor_counts() {
    let (table, map) = (letters(Separator::default()), map_of(&letters(Separator::default())));
    let (old, new) = (letter(&table, [Some("old"); 4]), letter(&table, [None, Some("old"), Some("old"), Some("old")]));
    for contents in [old.contents(), new.contents()] {
        assert_eq!(read(&map, &new, &[&old.image[..], &contents].concat()).unwrap(), ["Null", "old", "old"]);
    }
}

#[test]
fn the_limit_counts_all_of_a_rows_lobs_and_names_the_largest() {
    let (table, half) = (letters(Separator::default()), "x".repeat(MAX_LOB_BYTES / 2));
    let record = letter(&table, [Some(""), Some(&half), Some(&half), None]);
    assert!(read(&map_of(&table), &record, &data(&record)).unwrap()[1] == half);
    let record = letter(&table, [Some(""), Some(&format!("{half}x")), Some(&half), None]);
    let error = read(&map_of(&table), &record, &record.image).unwrap_err();
    assert!(error.starts_with("column SCAN: the row's LOBs have 16777217 bytes, and the limit is 16 MiB"), "{error}");
}

#[test]
fn text_follows_its_ccsid_and_its_invalid_policy() {
    let one = |lob, settings: &str, value: Value| {
        let table = Table::new("LIB/T", [Column::lob("V", lob).with(settings)]);
        decode(&map_of(&table), image(&data(&table.record(1, &[value])), ""))
            .map(|(values, invalid)| (values[0].clone(), invalid))
    };
    let text = |lob, settings, digits| one(lob, settings, Value::hex(digits)).unwrap().0;
    assert_eq!(text(Lob::Clob, "ccsid = 273", "4A0040"), "Ä\u{2400} ");
    assert_eq!(text(Lob::Clob, "ccsid = 1208", "E282AC"), "€");
    assert_eq!(text(Lob::Clob, "ccsid = 939", "C10E45410F"), "A一");
    assert_eq!(text(Lob::Clob, "ccsid = 65535", "C100"), "\\xc100");
    assert_eq!(text(Lob::Blob, "ccsid = 65535", "00FF"), "\\x00ff");
    assert_eq!(text(Lob::Dbclob, "invalid = 'stop'", "D83DDE00"), "😀");
    assert_eq!(text(Lob::Xml, "invalid = 'zero'", "FF"), "");

    let (value, invalid) = one(Lob::Xml, "invalid = 'null'", vec![0xFF; 50_000].into()).unwrap();
    assert!(value == "Null" && invalid[0].contains("not UTF-8 (50000 bytes, hex FF") && invalid[0].len() < 200);
    assert!(one(Lob::Dbclob, "invalid = 'stop'", Value::hex("D83D")).unwrap_err().contains("surrogate"));

    let wide = data(&Table::new("LIB/T", [Column::lob("V", Lob::Dbclob)]).record(1, row!["ab"]));
    assert!(decode(&one_column("clob"), image(&wide, "")).unwrap_err().contains("double-byte"));
}

#[test]
fn a_map_cannot_index_a_lob_or_leave_the_end_of_the_record_unknown() {
    let error = |keys, columns: &[&str]| TableMap::parse(&map_text(keys, columns), "t.toml").unwrap_err().to_string();
    let body = "name = 'BODY', type = 'clob'";
    assert!(error("key = ['BODY']", &[body]).contains("is a LOB"));
    assert!(error("indexes = [['BODY']]", &[body]).contains("is a LOB"));
    assert!(error("", &[body, "name = 'LINK', type = 'datalink', skip = true"]).contains("give LINK a `length`"));
}
