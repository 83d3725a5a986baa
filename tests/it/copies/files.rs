//! The forms of a copy.

use std::io::Write;

use jrnsync::demo::writer::Value;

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
    let clean = "ID,CUSNAM,NOTE,OWES\n1,,,\n2,\" é  \",NULL,1.50\n";
    for (name, bytes) in [
        ("clean.csv", clean.as_bytes().to_vec()),
        ("unnamed", gzipped(clean.as_bytes())),
        ("saved.txt", "\u{feff}Export\r\nowes;Customer Name;id;x;note\r\n;;1;;\r\n;;;;\r\n\r\n1,50; é;2;;NULL".into()),
    ] {
        load_bytes(&shop, &people(), name, &bytes).exits(0);
        let rows = shop.select("id, quote_nullable(customer_name), quote_nullable(note), owes FROM shop.people");
        assert_eq!(rows, ["1|''|NULL|", "2|' é'|'NULL'|1.50"], "{name}");
    }
}

#[test]
fn a_wrong_csv_is_refused_with_its_line_and_changes_nothing() {
    let (shop, _) = Shop::started();
    for (csv, words) in [
        (&b""[..], "no header"),
        (b"BOLT,1\n", "no header"),
        (b"ITEM\nBOLT\n", "lacks QTY"),
        (b"ITEM,QTY\nA,1\nB,x\n", "line 3: column QTY"),
        (b"ITEM,QTY\nA,1\nB", "cut short"),
        (b"ITEM,QTY\nFAR TOO LONG,1\n", "longer than the column"),
        (b"ITEM,QTY\n\xE9,1\n", "UTF-8"),
        (b"ITEM,QTY,_MEMBER\nA,1,OTHER\n", "member OTHER"),
    ] {
        load_bytes(&shop, &stock(), "stock.csv", csv).exits(3).says("stock.csv").says(words);
    }
    shop.load(&moves(), "ITEM,QTY\nA,1\n", &[]).exits(3).says("RRN(T)");
    assert_eq!((shop.select(STOCK), shop.state(&stock())), (vec!["BOLT|1".into()], "unproven".into()));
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
