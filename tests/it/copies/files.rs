//! The forms of a copy.

use std::io::Write;

use jrnsync::demo::writer::{Value, ebcdic};

use super::*;

fn people() -> Table {
    let name = Column::char("CUSNAM", 8).with("target = \"customer_name\"");
    let columns = [Column::integer("ID"), name, Column::varchar("NOTE", 8).nullable(), Column::packed("OWES", 7, 2)];
    Table::new("SHOP/PEOPLE", columns).key(&["ID"])
}

fn load_bytes(shop: &Shop, table: &Table, name: &str, bytes: &[u8]) -> Outcome {
    shop.with_maps(&["load", &shop.folder.write(name, bytes), "--table", &table.source()]).run()
}

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_csv_gives_the_same_rows_however_it_was_saved() {
    let shop = Shop::of(&[&people()]);
    let clean = "ID,CUSNAM,NOTE,OWES\n1,,,0\n2,\" é  \",NULL,1.50\n";
    for (name, bytes) in [
        ("clean.csv", clean.as_bytes().to_vec()),
        ("unnamed", gzipped(clean.as_bytes())),
        ("little", format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("big.csv", format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("marked", format!("{clean}\u{1a}").into()),
        ("spaced.csv", "ID, \"CUSNAM\", NOTE, OWES\n1,, , 0\n2,  é,\"NULL\", 1.50\n".into()),
        ("saved.txt", "\u{feff}Export\r\nowes;Customer Name;id;x;note\r\n0;;1;;\r\n;;;;\r\n\r\n1,50; é;2;;NULL".into()),
    ] {
        load_bytes(&shop, &people(), name, &bytes).exits(0);
        let rows = shop.select("id, quote_nullable(customer_name), quote_nullable(note), owes FROM shop.people");
        assert_eq!(rows, ["1|''|NULL|0.00", "2|' é'|'NULL'|1.50"], "{name}");
    }
}

#[test]
fn a_wrong_csv_is_refused_with_its_line_and_changes_nothing() {
    let (shop, _) = Shop::started();
    for (csv, words) in [
        (&b""[..], "it is empty"),
        (b"BOLT,1\n", "no header"),
        (b"ITEM\nBOLT\n", "lacks QTY"),
        (b"ITEM,QTY\nA,1\nB,x\n", "line 3: column QTY"),
        (b"ITEM,QTY\nA,1\nB", "cut short"),
        (b"ITEM,QTY\nFAR TOO LONG,1\n", "longer than the column"),
        (b"ITEM,QTY\n\xE9,1\n", "UTF-8"),
        (b"ITEM,QTY,_MEMBER\nA,1,OTHER\n", "member OTHER"),
        (b"ITEM,QTY\n\"3/4\" X\",1\n", "line 2: a quote within a text"),
        (b"ITEM,QTY\n\"3/4\\\" X\",1\n", "STRESCCHR(*STRDLM)"),
        (b"QTY, ITEM\n1, A\n2,B\n", "line 3: the header has a blank after each separator"),
        (b"QTY,  ITEM\n1,     A\n", "line 2: column ITEM: it has blanks"),
        (b"ITEM,QTY\nC2D6D3E340404040,1\n", "CCSID 65535"),
        (&ebcdic("ITEM,QTY\nA,1\n"), "still in EBCDIC"),
    ] {
        load_bytes(&shop, &stock(), "stock.csv", csv).exits(3).says("stock.csv").says(words);
    }
    shop.load(&moves(), "ITEM,QTY\nA,1\n", &[]).exits(3).says("RRN(T)");
    assert_eq!((shop.select(STOCK), shop.state(&stock())), (vec!["BOLT|1".into()], "unproven".into()));
}

#[test]
fn an_empty_cell_is_never_null_in_silence_where_the_column_has_no_null() {
    let columns = [
        Column::integer("ID"),
        Column::date("DUE"),
        Column::integer("LINES"),
        Column::raw("TOKEN", "varbinary(2)", 4),
        Column::packed("OWES", 7, 2),
        Column::zoned("PAID", 7, 2).with("invalid = \"zero\""),
        Column::zoned("RATE", 7, 2).with("invalid = \"stop\""),
    ];
    let bills = Table::new("SHOP/BILLS", columns).key(&["ID"]);
    let shop = Shop::of(&[&bills]);
    let load = |row: &str| shop.load(&bills, &format!("ID,DUE,LINES,TOKEN,OWES,PAID,RATE\n{row}\n"), &[]);
    load("1,,1,00,1,1,1").exits(3).says("line 2: column DUE: it is empty").says("date format=iso");
    load("1,9999-12-31, ,00,1,1,1").exits(3).says("column LINES: it is empty");
    load("1,9999-12-31,1,00,1,1,").exits(3).says("column RATE: the cell is empty");
    load("1,9999-12-31,1,,,,1").exits(0).says("2 invalid values").says("line 2: column OWES").says("column PAID");
    assert_eq!(shop.select("due, length(token), owes IS NULL, paid FROM shop.bills"), ["9999-12-31|0|t|0.00"]);
    assert_eq!(shop.select("count(*) FROM jrnsync.faults WHERE detail LIKE 'ID=1,%the cell is empty%'"), ["2"]);
}

#[test]
fn an_empty_line_amid_a_single_column_is_the_empty_key() {
    let codes = Table::new("SHOP/CODES", [Column::char("CODE", 2)]).key(&["CODE"]);
    let shop = Shop::of(&[&codes]);
    for (csv, rows) in
        [("CODE\n\nA\nB\n", 3), ("CODE\r\nA\r\n\r\nB", 3), ("CODE\nA\n\"\"\n", 2), ("CODE\r\nA\r\nB\r\n\r\n", 2)]
    {
        shop.load(&codes, csv, &[]).exits(0);
        assert_eq!(shop.select("count(*) FROM shop.codes"), [rows.to_string()], "{csv:?}");
    }
}

#[test]
fn raw_records_load_with_their_invalid_values_on_record() {
    let shop = Shop::of(&[&stock()]);
    // More faults than one COPY takes, and a first byte pair that is also a byte order mark.
    let blank = |number| stock().record(1, row![format!("{number}"), Value::hex("40404040")]).image;
    let first = stock().record(1, row![Value::hex("FFFE404040404040"), 7]).image;
    let records: Vec<u8> = first.into_iter().chain((0..25_000).flat_map(blank)).collect();
    load_bytes(&shop, &stock(), "stock.bin.gz", &gzipped(&records)).exits(0).says("25,000 invalid values");
    assert_eq!(shop.select("count(*), sum(qty) FROM shop.stock"), ["25001|7"]);
    assert_eq!(shop.select("count(*) FROM jrnsync.faults WHERE detail LIKE '%40404040%'"), ["25000"]);
}

#[test]
fn raw_records_are_refused_where_they_cannot_be_right() {
    let shop = Shop::of(&[&stock(), &moves(), &people()]);
    let record = stock().record(1, row!["BOLT", 1]).image;
    load_bytes(&shop, &moves(), "a.bin", &record).exits(3).says("record numbers");
    load_bytes(&shop, &people(), "a.bin", &record).exits(3).says("NOTE is nullable");
    load_bytes(&shop, &stock(), "a.bin", &record[1..]).exits(3).says("11 bytes").says("12 bytes");
    load_bytes(&shop, &stock(), "a.gz", &gzipped(&[&record, &record[1..]].concat())).exits(3).says("23 bytes");
    load_bytes(&shop, &stock(), "a.bin", b"BOLT    001\n").exits(3).says("binary mode");
    assert!(shop.has_no_rows_in("shop.stock"));
}

#[test]
fn one_bad_file_in_a_folder_does_not_keep_the_others_out() {
    let shop = Shop::of(&[&stock(), &moves()]);
    shop.folder.write("copies/MOVES.csv", "ITEM,QTY\n");
    shop.folder.write("copies/STOCK.bin", stock().record(1, row!["BOLT", 1]).image);
    let load = || shop.with_maps(&["load", &shop.folder.join("copies")]).run();
    load().exits(3).says("MOVES.csv");
    assert_eq!(shop.select(STOCK), ["BOLT|1"]);
    shop.folder.write("copies/stock.csv", "ITEM,QTY\n");
    load().exits(2).says("remove one");
}
