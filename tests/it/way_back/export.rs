use super::*;
use crate::support::{Background, Connection, Signal, wait_until};

fn images(records: &[&Record]) -> Vec<u8> {
    records.iter().flat_map(|record| record.image.clone()).collect()
}

fn files(shop: &Shop) -> Vec<String> {
    let files = std::fs::read_dir(shop.folder.join("out")).unwrap();
    let mut names: Vec<_> = files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// Starts a command, and returns once it waits for a lock.
fn held_up(shop: &Shop, words: &str) -> Background {
    let command = shop.command(words).spawn();
    let waits = "count(*) FROM pg_locks JOIN pg_database d ON d.oid = database
                 WHERE NOT granted AND datname = current_database()";
    wait_until("the command waits for a lock", || shop.select(waits) == ["1"]);
    command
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
    shop.run("export --out csv --format csv")
        .exits(0)
        .says("ID is taken for a GENERATED ALWAYS identity")
        .says("CRTBNDCL");
    let rows = "\"ID\",\"CODE\",\"NAME\",\"PLACED\"\n1,\" \",\"a,\"\"b\"\"\",2026-03-14\n7,\" x\",,0001-01-01\n";
    assert_eq!(shop.text("csv/SHOP.HEADS.csv"), rows);
    let program = shop.text("csv/SHOP.HEADS.clle").replace("+\n  ", "");
    assert!(program.contains("IDCOL(*FROMFLD)") && program.contains("\"ID\" RESTART WITH 8"), "{program}");
    shop.run("verify csv").exits(0).never_says("WARN");

    shop.replica.sql("UPDATE shop.heads SET name = '' WHERE id = 7");
    shop.run("export --out csv --format csv")
        .exits(0)
        .says("SHOP/HEADS gets no CL, since NAME has an empty string")
        .says("cannot take this file for a copy");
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
    shop.run("export --out out --format records")
        .exits(3)
        .says(invalid)
        .says("row ITEM=BOLT: column qty")
        .says("Use `jrnsync failback`")
        .says("earlier export has left: SHOP.STOCK.csv");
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
    shop.run("export --out out --format records").exits(3).says("column _member").says("left: SHOP.STOCK.NORTH.bin");

    shop.replica.sql("DELETE FROM shop.stock WHERE _member <> 'SOUTH'");
    shop.run("export --out out --format records").exits(0).says("in the replica: SOUTH. Empty any other with CLRPFM");
    let of_stock = || files(&shop).into_iter().filter_map(|name| Some(name.strip_prefix("SHOP.STOCK.")?.to_owned()));
    assert_eq!(Vec::from_iter(of_stock()), ["DTAARA.bin", "DTAARA.clle", "SOUTH.bin", "clle"]);
    shop.replica.sql("DELETE FROM shop.stock");
    shop.run("export --out out --format records --table SHOP/STOCK").exits(0).says("gets no CL").says("CLRPFM");
    assert_eq!(Vec::from_iter(of_stock()), ["DTAARA.bin", "DTAARA.clle"]);
    shop.run("export --out out --format records --table SHOP/CONTROL").exits(0).never_says("Transfer");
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
    shop.run("export --out out --format records").exits(0).says("their values do not go back: note");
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
    let export = held_up(&shop, "export --out out --format records");
    session.query("COMMIT");
    export.wait().exits(0).says("SHOP/STOCK: 0 rows");
}

#[test]
fn a_table_that_is_rewritten_during_the_run_is_not_taken_for_empty() {
    let mut shop = Shop::of(&[&details(), &moves(), &stock()]);
    shop.replica.sql(
        "CREATE SCHEMA shop; CREATE TABLE shop.stock (item text PRIMARY KEY, qty int) PARTITION BY LIST (item);
         CREATE TABLE shop.nuts PARTITION OF shop.stock FOR VALUES IN ('NUT');
         CREATE TABLE shop.bolts (LIKE shop.stock)",
    );
    shop.fail_over("INSERT INTO shop.stock VALUES ('NUT', 1); INSERT INTO shop.bolts VALUES ('BOLT', 1)");
    shop.run("export --out whole --format records").exits(0).says("SHOP/STOCK: 1 rows");
    let session = Connection::open(&shop.replica.url());
    session.query("BEGIN; LOCK shop.details");
    let export = held_up(&shop, "export --out out --format records");
    session.query(
        "ALTER TABLE shop.moves ALTER qty TYPE bigint;
         ALTER TABLE shop.stock ATTACH PARTITION shop.bolts FOR VALUES IN ('BOLT'); COMMIT",
    );
    let outcome = export.wait().exits(3).says("SHOP/MOVES: shop.moves was truncated, rewritten or replaced");
    outcome.says("shop.stock was truncated").says("Run again");
    assert_eq!(files(&shop), ["SHOP.DETAILS.bin", "SHOP.DETAILS.clle"]);
}

#[test]
fn a_table_that_is_truncated_during_a_failback_gets_no_deletes() {
    let mut shop = Shop::of(&[&details(), &moves()]);
    shop.fail_over("INSERT INTO shop.moves (item, qty) VALUES ('NUT', 1)");
    shop.folder.write("copies/DETAILS.csv", "LINE,HEAD,QTY\n");
    shop.folder.write("copies/MOVES.csv", "_RRN,ITEM,QTY\n1,NUT,1\n");
    let session = Connection::open(&shop.replica.url());
    session.query("BEGIN; LOCK shop.details");
    let failback = held_up(&shop, "failback copies");
    session.query("TRUNCATE shop.moves; INSERT INTO shop.moves (item, qty) VALUES ('NUT', 1); COMMIT");
    assert_eq!(failback.wait().exits(3).says("shop.moves was truncated").stdout, "");
}

#[test]
fn a_signal_leaves_no_file_that_is_not_whole() {
    let table = Table::new("SHOP/T", [Column::integer("ID").with("identity = true")]).key(&["ID"]);
    let mut shop = Shop::of(&[&table]);
    // The export asks for the generator's number after it has written the rows.
    shop.fail_over("INSERT INTO shop.t VALUES (1)");
    let session = Connection::open(&shop.replica.url());
    session.query("BEGIN; ALTER SEQUENCE shop.t_id_seq RESTART WITH 9");
    let export = held_up(&shop, "export --out out --format records");
    assert_eq!(files(&shop).len(), 1);
    export.signal(Signal::INT);
    export.wait().exits(5).says("stopped by a signal");
    assert_eq!(files(&shop), [""; 0]);
}

#[test]
fn one_run_names_nulls_misfits_and_what_only_db2_generates() {
    let columns = [
        Column::integer("ID"),
        Column::char("NOTE", 2).nullable(),
        Column::timestamp("STAMP").with("generated = 'always'"),
    ];
    let mut shop = Shop::of(&[&Table::new("SHOP/T", columns).key(&["ID"])]);
    shop.fail_over("INSERT INTO shop.t VALUES (1, NULL, '2026-01-01'), (2, '€', '2026-01-01'), (3, 'A', NULL)");
    let outcome = shop.run("export --out out --format records").exits(3).says("row ID=1 has one in column note");
    let outcome = outcome.says("row ID=2: column note").says("row ID=3: column stamp: it is NULL, since only Db2");
    outcome.says("`jrnsync failback` leaves the 1 generated or invalid ones");
}

#[test]
fn a_float_is_not_rounded_and_a_csv_says_who_cannot_read_it() {
    let mut shop = Shop::of(&[&stock()]);
    let columns =
        "{ name = 'ID', type = 'integer' }, { name = 'RATE', type = 'real' }, { name = 'DUE', type = 'date' }";
    shop.folder.write("maps/t.toml", format!("source = 'SHOP/T'\nkey = ['ID']\ncolumns = [{columns}]"));
    shop.replica.sql("CREATE SCHEMA shop; CREATE TABLE shop.t (id int PRIMARY KEY, rate float8, due date)");
    let written = Table::new("SHOP/T", [Column::integer("ID"), Column::integer("RATE"), Column::char("DUE", 10)]);
    shop.add(&written, row![1, 0, "2026-13-13"]);
    shop.fail_over("INSERT INTO shop.t VALUES (2, 0.1, '2026-01-01'), (3, 0.1::real, '2026-01-01')");
    let export = || shop.run("export --out out --format csv");
    export().exits(0).says("cannot take this file for a copy, since DUE has NULL for an invalid value");
    shop.replica.sql("UPDATE shop.t SET rate = 'NaN', due = '2026-01-01' WHERE id = 1");
    export().exits(0).says("SHOP/T gets no CL, since RATE is NaN");
    shop.replica.sql("UPDATE shop.t SET rate = 0.123456789012 WHERE id = 1");
    export().exits(3).says("row ID=1: column rate").says("does not fit a 4-byte float");
}
