use super::*;

pub const CATALOG: &str = include_str!("catalog.csv");

/// A DSPFFD outfile as IBM i 7.5 lays it out, for a physical file and a logical one.
pub fn outfile() -> Vec<u8> {
    let ebcdic = |c: u8| match c {
        b'0'..=b'9' => c - b'0' + 0xF0,
        b'A'..=b'I' => c - b'A' + 0xC1,
        b'J'..=b'R' => c - b'J' + 0xD1,
        b'S'..=b'Z' => c - b'S' + 0xE2,
        b'*' => 0x5C,
        b'#' => 0x7B,
        _ => 0x40,
    };
    let record = |file, kind, name, place: &str, size: &str, letter, more: &[(usize, &str)]| {
        let mut record = vec![0x40; 1066];
        let common =
            [(0, file), (10, "LIB"), (27, kind), (124, "00037"), (139, name), (149, place), (159, size), (321, letter)];
        for (at, text) in common.iter().chain(more) {
            record.splice(*at..at + text.len(), text.bytes().map(ebcdic));
        }
        record[491..494].copy_from_slice(if letter == "G" { &[0x13, 0x48, 0x8F] } else { &[0x00, 0x27, 0x3F] });
        record
    };
    [
        record("STOCK", "P", "ITEM#", "00001", "000120000", "A", &[(499, "Y"), (370, "ITEM"), (168, "ITEM NUMBER")]),
        record("STOCK", "P", "COST", "00013", "000050902", "P", &[(503, "Y"), (261, "UNIT"), (281, "COST")]),
        record("STOCK", "P", "DAY", "00018", "000080000", "L", &[(494, "*DMY")]),
        record("STOCK", "P", "NAME", "00026", "000100000", "G", &[]),
        record("STOCK", "P", "BIN", "00036", "000020401", "B", &[]),
        record("STOCKL", "L", "COST", "00001", "000050902", "P", &[]),
    ]
    .concat()
}

#[test]
fn catalog_rows_give_keys_members_and_long_names() {
    let findings = from_catalog(CATALOG, DEFAULTS);
    let sql_table = [
        "source = LIB/CUSTO00002",
        "target = lib.customer_notes",
        "comment = Notes",
        "ccsid = 273",
        "key = [ID]",
        "ID, integer, identity = true, generated = always",
        "WRITT00001, timestamp, target = written_when, default_current = true",
        "TITLE, vargraphic(10), ccsid = 1200, nullable = true, default_null = true, comment = Title line",
        "BODY, clob, ccsid = 37, nullable = true, skip = true",
        "KIND, char(2), default = NB",
    ];
    assert_eq!(findings.outline("CUSTO00002"), sql_table);
    let history = [
        "members = all",
        "indexes = [[CUST#, DAY]]",
        "AMOUNT, packed(9,2), comment = Net amount",
        "DAY, date, format = ymd",
    ];
    assert_eq!(findings.outline("HIST")[2..6], history);
    assert_eq!(findings.outline("RATES")[2..], ["key = [CODE]", "CODE, char(3), ccsid = 65535", "RATE, double"]);
}

#[test]
fn a_catalog_that_contradicts_itself_costs_only_that_table_its_map() {
    for (old, new, words) in [
        (
            "N,14,6",
            "N,15,6",
            "CUST# of HIST is reported as 6 bytes at position 15, but as zoned(6,0) it takes 6 at position 14",
        ),
        ("YMD", "ISO", "DAY of HIST is reported as 8 bytes"),
        ("YMD", "", "line 8: DATE_FORMAT is empty"),
        ("FIFO,3,", "FIFO,4,", "has 4 columns, and the export holds 3"),
        ("FIFO,3,3", "FIFO,3,2", "line 9: ORDINAL_POSITION 2 of this table is also in line 8"),
        ("DECIMAL,9", "DECIMAL,9.000", "line 7: LENGTH is \"9.000\""),
        ("DECIMAL", "MONEY", "line 7: DATA_TYPE \"MONEY\""),
        ("NO,N,14", "NO,Y,14", "line 9: CUST# has a field procedure"),
    ] {
        let findings = derive(&[("catalog.csv", CATALOG.replace(old, new))]);
        findings.assert_refuses(words);
        assert_eq!(findings.drafts.len(), 2);
    }
    derive(&[("catalog.csv", CATALOG.replace("BUFFER_LENGTH", "X"))]).assert_refuses("the header lacks BUFFER_LENGTH");
}

#[test]
fn the_manual_and_the_sample_follow_the_query() {
    assert!(include_str!("../../../docs/map-command.md").contains(&CATALOG_QUERY.replace('?', "'PRODLIB'")));
    let selected = CATALOG_QUERY.split("\nSELECT").nth(1).unwrap().split("FROM").next().unwrap();
    let names: Vec<_> = selected.split(',').map(|item| item.trim().rsplit([' ', '.']).next().unwrap()).collect();
    assert_eq!(CATALOG.lines().next().unwrap(), names.join(","));
    assert!(names.iter().all(|name| catalog::COLUMNS.contains(name)));
}

#[test]
fn a_dspffd_outfile_gives_maps_without_keys_at_any_record_length() {
    let expected = [
        "source = LIB/STOCK",
        "ccsid = 273",
        "ITEM#, varchar(10), target = item, comment = ITEM NUMBER",
        "COST, packed(9,2), nullable = true, comment = UNIT COST",
        "DAY, date, format = dmy",
        "NAME, graphic(5), ccsid = 13488",
        "BIN, smallint, scale = 1",
    ];
    for length in [1066, 781, 504] {
        let bytes: Vec<u8> = outfile().chunks(1066).flat_map(|record| &record[..length]).copied().collect();
        let findings = derive_with(DEFAULTS, &[("fields", bytes)]);
        assert_eq!(findings.outline("STOCK"), expected);
        assert!(findings.remarks().contains("DSPFFD lists no keys"));
        assert_eq!(findings.omitted(), ["LogicalFile STOCKL"]);
    }
}

#[test]
fn a_dspffd_outfile_that_is_cut_short_is_refused() {
    derive(&[("fields", &outfile()[..3000])]).assert_refuses("record 3 is not a whole DSPFFD record of 1066 bytes");
    derive(&[("fields", &outfile()[..4 * 1066])])
        .assert_refuses("STOCK is reported as 37 bytes long, but its fields take 35");
}
