use super::*;
use crate::support::{Connection, wait_until};

fn images(records: &[&Record]) -> Vec<u8> {
    records.iter().flat_map(|record| record.image.clone()).collect()
}

#[test]
fn records_are_the_sources_own_in_the_order_of_their_numbers_and_come_with_their_cl() {
    let mut shop = Shop::of(&[&stock(), &moves()]);
    let [first, gone, last] = ["Z", "Y", "X"].map(|item| shop.add(&moves(), row![item, -5]));
    shop.journal.delete(NO_CYCLE, &gone);
    shop.apply_new().exits(0);
    let first = shop.journal.update(NO_CYCLE, &first, row!["Z", 6]);
    shop.apply_new().exits(0);

    shop.run("export --out out --format records").exits(0).says("SHOP/MOVES: 2 rows").never_says("WARN");
    assert_eq!((shop.read("out/SHOP.MOVES.bin"), shop.read("out/SHOP.STOCK.bin")), (images(&[&first, &last]), vec![]));
    let program = shop.text("out/SHOP.MOVES.clle");
    for words in ["RCDLEN(12)", "FROMSTMF('/tmp/SHOP.MOVES.bin')", "TOFILE(SHOP/MOVES) TOMBR(MOVES)", "FMTOPT(*NOCHK)"]
    {
        assert!(program.contains(words), "{program}");
    }
    assert_eq!(shop.text("out/SHOP.STOCK.clle"), "PGM\nCLRPFM FILE(SHOP/STOCK) MBR(STOCK)\nENDPGM\n");
}

#[test]
fn a_csv_keeps_text_as_text_and_is_a_copy_that_verify_takes() {
    let mut shop = Shop::of(&[&heads(), &moves()]);
    shop.add(&heads(), row![1, "", "a,\"b\"", "2026-03-14"]);
    shop.add(&heads(), row![7, " x", Value::Null, "0001-01-01"]);
    shop.add(&moves(), row!["NULL", -1]);
    shop.apply_new().exits(0);

    shop.run("export --out out --format records").exits(3).says("row ID=7 has one in column name");
    assert!(!std::fs::exists(shop.folder.join("out/SHOP.HEADS.bin")).unwrap());
    shop.run("export --out csv --format csv").exits(0).never_says("WARN");
    let rows = "\"ID\",\"CODE\",\"NAME\",\"PLACED\"\n1,\" \",\"a,\"\"b\"\"\",2026-03-14\n7,\" x\",,0001-01-01\n";
    assert_eq!(shop.text("csv/SHOP.HEADS.csv"), rows);
    let program = shop.text("csv/SHOP.HEADS.clle").replace("+\n  ", "");
    assert!(program.contains("IDCOL(*FROMFLD)") && program.contains("\"ID\" RESTART WITH 8"), "{program}");
    shop.run("verify csv").exits(0).never_says("WARN");

    shop.replica.sql("UPDATE shop.heads SET name = '' WHERE id = 7");
    shop.run("export --out csv --format csv").exits(0).says("SHOP/HEADS gets no CL, since NAME has an empty string");
    assert!(!std::fs::exists(shop.folder.join("csv/SHOP.HEADS.clle")).unwrap());
}

#[test]
fn every_value_that_the_source_cannot_hold_is_named_and_its_table_gets_no_file() {
    let mut shop = Shop::of(&[&stock(), &moves(), &details()]);
    shop.fail_over(
        "INSERT INTO shop.stock VALUES ('TOO LONG!', 1), ('BIG', 10000000), ('NONE', NULL), ('FINE    ', 1), ('A', 1), ('A ', 2);
         INSERT INTO shop.moves (item, qty) VALUES ('5 €', 1)",
    );
    for format in ["records", "csv"] {
        let outcome = shop.run(&format!("export --out {format} --format {format}")).exits(3).never_says("FINE");
        let outcome = outcome.says("SHOP/STOCK, row ITEM=TOO LONG!: column item: \"TOO LONG!\" is too long");
        let outcome = outcome.says("row ITEM=BIG: column qty").says("row ITEM=NONE: column qty: it is NULL");
        let outcome = outcome.says("row ITEM=A: another row has this key").says("cannot hold 4 of its values");
        outcome.says("SHOP/MOVES, row _rrn=1: column item: \"5 €\" has '€'");
        let files = std::fs::read_dir(shop.folder.join(format)).unwrap().map(|file| file.unwrap().file_name());
        assert_eq!(files.filter(|name| name.to_string_lossy().starts_with("SHOP.DETAILS")).count(), 2);
        assert_eq!(std::fs::read_dir(shop.folder.join(format)).unwrap().count(), 2);
    }
}

#[test]
fn it_warns_of_a_table_that_is_not_proven_and_of_values_that_were_invalid() {
    let mut shop = Shop { site: Site::new(&[&stock()]), journal: Journal::new() };
    shop.run("export --out out --format csv").exits(2).says("no table to export");
    shop.add(&stock(), row!["BOLT", Value::hex("40404040")]);
    shop.apply_new().exits(0);
    let invalid = "has replaced invalid values of column QTY";
    shop.run("export --out out --format csv").exits(0).says("SHOP/STOCK is not proven").says(invalid);
    assert_eq!(shop.text("out/SHOP.STOCK.csv"), "\"ITEM\",\"QTY\"\n\"BOLT\",\n");
    shop.run("export --out out --format records").exits(3).says(invalid).says("row ITEM=BOLT: column qty");
}

#[test]
fn each_member_has_its_records_and_a_data_area_its_commands() {
    let sales = stock().with("members = 'all'");
    let mut shop = Shop::of(&[&sales]);
    let [north, south] = ["NORTH", "SOUTH"].map(|member| shop.add(&sales.member(member), row![member, 1]));
    shop.add_area(&control());
    let mut namesake = DataArea::decimal("SHOP/STOCK", 5, 2, "-1.50");
    namesake.table = namesake.table.with("target = 'shop.stock_area'");
    shop.add_area(&namesake);
    shop.fail_over("UPDATE shop.control SET nextno = 42");

    shop.run("export --out out --format records").exits(0);
    assert_eq!(
        [shop.read("out/SHOP.STOCK.NORTH.bin"), shop.read("out/SHOP.STOCK.SOUTH.bin")],
        [north.image, south.image]
    );
    assert!(shop.text("out/SHOP.STOCK.clle").contains("TOMBR(SOUTH)"));
    assert_eq!(hex::encode_upper(shop.read("out/SHOP.CONTROL.bin")), "D3E8D6D500042F");
    assert!(shop.text("out/SHOP.CONTROL.clle").contains("CHGDTAARA DTAARA(SHOP/CONTROL (5 3)) VALUE(X'00042F')"));
    assert!(shop.text("out/SHOP.STOCK.DTAARA.clle").contains("CHGDTAARA DTAARA(SHOP/STOCK) VALUE(-1.50)"));
    shop.replica.sql("INSERT INTO shop.stock VALUES ('A', 1, '../x')");
    shop.run("export --out out --format records").exits(3).says("column _member");
}

#[test]
fn the_types_of_a_dbas_own_table_are_read_exactly() {
    let columns =
        [Column::char("ITEM", 4), Column::packed("QTY", 3, 0), Column::zoned("RATE", 3, 1), Column::date("DUE")];
    let table = Table::new("SHOP/OWN", columns).key(&["ITEM"]);
    let mut shop = Shop::of(&[&table]);
    shop.replica.sql("CREATE SCHEMA shop; CREATE TABLE shop.own (note text, due timestamptz, rate numeric, qty numeric(20,2), item char(9) PRIMARY KEY)");
    let record = shop.add(&table, row!["BOLT", -12, "1.5", "2026-03-14"]);
    shop.fail_over("");
    shop.run("export --out out --format records").exits(0);
    assert_eq!(shop.read("out/SHOP.OWN.bin"), record.image);
    shop.run("failback out").exits(0).says("SHOP/OWN: no differences");
    shop.replica.sql("UPDATE shop.own SET qty = 1.5, rate = 1.25, due = due + '1 hour'");
    for command in ["export --out out --format records", "failback out"] {
        shop.run(command).exits(3).says("column qty").says("column rate").says("column due").says("hold 3 of");
    }
}

#[test]
fn all_tables_are_of_one_instant() {
    let mut shop = Shop::of(&[&stock(), &moves()]);
    shop.fail_over("");
    let session = Connection::open(&shop.replica.url());
    session.query("BEGIN; LOCK shop.stock; INSERT INTO shop.stock VALUES ('LATE', 1)");
    let export = shop.command("export --out out --format records").spawn();
    let waits = "count(*) FROM pg_locks WHERE NOT granted AND relation = 'shop.stock'::regclass
                 AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
    wait_until("the export waits for its second table", || shop.select(waits) == ["1"]);
    session.query("COMMIT");
    export.wait().exits(0).says("SHOP/STOCK: 0 rows");
}
