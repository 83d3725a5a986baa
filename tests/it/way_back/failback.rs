use jrnsync::demo::writer::{Format, Lob};

use super::*;

/// The statements of the script for these copies, with no quotes around names.
#[track_caller]
fn script(shop: &Shop, copies: &[(&str, &str)]) -> Vec<String> {
    copies.iter().for_each(|(name, csv)| _ = shop.folder.write(&format!("copies/{name}.csv"), csv));
    let script = shop.run("failback copies").exits(0).stdout;
    assert!(script.is_ascii() && script.contains("RUNSQLSTM") && script.ends_with("COMMIT;\n"), "{script}");
    script
        .lines()
        .filter(|line| !line.starts_with("--") && *line != "COMMIT;")
        .map(|line| line.replace('"', ""))
        .collect()
}

#[test]
fn each_row_that_differs_gets_one_statement_that_names_its_old_values() {
    let mut shop = Shop::of(&[&stock()]);
    shop.fail_over("INSERT INTO shop.stock VALUES ('SAME  ', 1), ('NUT', 3), ('O''B;--é', 4)");
    assert_eq!(
        script(&shop, &[("STOCK", "ITEM,QTY\nSAME,1\nNUT,2\nGONE,9\n")]),
        [
            "DELETE FROM SHOP.STOCK T WHERE ITEM = 'GONE' AND QTY = 9;",
            "UPDATE SHOP.STOCK T SET QTY = 3 WHERE ITEM = 'NUT' AND QTY = 2;",
            "INSERT INTO SHOP.STOCK (ITEM, QTY) VALUES (UX'004F00270042003B002D002D00E9', 4);",
        ]
    );
    assert_eq!(shop.states(), ["SHOP/STOCK proven"]);
    shop.run("failback copies --yes").exits(2).says("--yes needs --system");
}

#[test]
fn children_move_before_their_parent_goes_and_rows_swap_keys_in_one_statement() {
    let mut shop = Shop::of(&[&heads(), &details()]);
    shop.fail_over(
        "INSERT INTO shop.heads VALUES (2, 'C', 'x', '2026-01-01'), (3, 'B', 'x', '2026-01-01'), (4, 'D', 'x', '2026-01-01');
         INSERT INTO shop.details VALUES (10, 4, 1)",
    );
    let heads = "ID,CODE,NAME,PLACED\n1,A,,2026-01-01\n2,B,x,2026-01-01\n3,C,x,2026-01-01\n";
    let rest = "AND NAME = 'x' AND PLACED = DATE('2026-01-01')";
    assert_eq!(
        script(&shop, &[("HEADS", heads), ("DETAILS", "LINE,HEAD,QTY\n10,1,1\n11,1,1\n")]),
        [
            "DELETE FROM SHOP.DETAILS T WHERE LINE = 11 AND HEAD = 1 AND QTY = 1.00;",
            "INSERT INTO SHOP.HEADS (ID, CODE, NAME, PLACED) OVERRIDING SYSTEM VALUE VALUES (4, 'D', 'x', DATE('2026-01-01'));",
            "UPDATE SHOP.DETAILS T SET HEAD = 4 WHERE LINE = 10 AND HEAD = 1 AND QTY = 1.00;",
            "DELETE FROM SHOP.HEADS T WHERE ID = 1 AND CODE = 'A' AND (NAME IS NULL OR NAME = '') AND PLACED = DATE('2026-01-01');",
            &format!(
                "UPDATE SHOP.HEADS T SET CODE = CASE WHEN ID = 2 THEN 'C' WHEN ID = 3 THEN 'B' ELSE CODE END \
                 WHERE (ID = 2 AND CODE = 'B' {rest}) OR (ID = 3 AND CODE = 'C' {rest});"
            ),
            "ALTER TABLE SHOP.HEADS ALTER COLUMN ID RESTART WITH 5;",
        ]
    );
}

#[test]
fn a_unique_key_binds_only_the_rows_that_its_index_selects() {
    let columns = [Column::integer("ID"), Column::char("SEAT", 2), Column::char("STATE", 1)];
    let index = "indexes = [{ columns = ['SEAT'], unique = true, where = \"STATE = 'A'\" }]";
    let mut shop = Shop::of(&[&Table::new("SHOP/SEATS", columns).key(&["ID"]).with(index)]);
    shop.fail_over("INSERT INTO shop.seats VALUES (1, '7', 'A'), (2, '7', 'X')");
    let script = script(&shop, &[("SEATS", "ID,SEAT,STATE\n1,7,X\n2,7,A\n")]);
    assert!(matches!(&script[..], [first, last] if first.contains("ID = 2") && last.contains("ID = 1")), "{script:?}");
}

#[test]
fn rows_with_no_key_are_equal_at_any_record_number_and_members_have_aliases() {
    let mut shop = Shop::of(&[&moves().with("members = 'all'")]);
    shop.fail_over(
        "INSERT INTO shop.moves VALUES ('SAME', 1, 'JAN', 1), ('SAME', 1, 'JAN', 7), ('SAME', 1, 'JAN', 8), ('NEW', 2, 'JAN', 3),
                                       ('FAR', 1, 'FEB', 1)",
    );
    assert_eq!(
        script(&shop, &[("MOVES", "_MEMBER,_RRN,ITEM,QTY\nJAN,1,SAME,1\nJAN,2,SAME,1\nJAN,3,OLD,2\nJAN,4,FAR,1\n")]),
        [
            "CREATE OR REPLACE ALIAS QTEMP.BACK1 FOR SHOP.MOVES (JAN);",
            "DELETE FROM QTEMP.BACK1 T WHERE RRN(T) = 4 AND ITEM = 'FAR' AND QTY = 1;",
            "UPDATE QTEMP.BACK1 T SET ITEM = 'NEW' WHERE RRN(T) = 3 AND ITEM = 'OLD' AND QTY = 2;",
            "CREATE OR REPLACE ALIAS QTEMP.BACK2 FOR SHOP.MOVES (FEB);",
            "INSERT INTO QTEMP.BACK2 (ITEM, QTY) VALUES ('FAR', 1);",
            "INSERT INTO QTEMP.BACK1 (ITEM, QTY) VALUES ('SAME', 1);",
        ]
    );
}

#[test]
fn generated_skipped_and_invalid_values_are_left_to_the_source() {
    let columns = [
        Column::integer("ID").with("identity = true, generated = 'by-default'"),
        Column::packed("QTY", 3, 0),
        Column::timestamp("STAMP").with("generated = 'always'"),
        Column::char("WHO", 4).with("generated = 'expression'"),
        Column::char("FILLER", 4).with("skip = true"),
    ];
    let mut shop = Shop::of(&[&Table::new("SHOP/T", columns).key(&["ID"])]);
    shop.fail_over(
        "INSERT INTO shop.t VALUES (1, 1, '2026-01-01', 'ELSE'), (2, 5, '10000-01-01', 'ANN'), (3, NULL, NULL, NULL);
         SELECT setval('shop.t_id_seq', 50); INSERT INTO shop.t (qty) VALUES (7), (8); DELETE FROM shop.t WHERE qty = 8",
    );
    let copy =
        "ID,QTY,STAMP,WHO\n1,1,2026-01-01 00:00:00,ANN\n2,,9999-12-31-24.00.00,ANN\n3,,2026-01-01 00:00:00,ANN\n";
    let last = "STAMP = TIMESTAMP('9999-12-31-24.00.00')";
    assert_eq!(
        script(&shop, &[("T", copy)]),
        [
            &format!("UPDATE SHOP.T T OVERRIDING SYSTEM VALUE SET QTY = 5, {last} WHERE ID = 2 AND {last};"),
            "INSERT INTO SHOP.T (ID, QTY) VALUES (51, 7);",
            "ALTER TABLE SHOP.T ALTER COLUMN ID RESTART WITH 53;",
        ]
    );
    shop.run("failback copies").says("the replica lacks column FILLER");
}

#[test]
fn a_data_area_gets_the_columns_that_differ_after_the_commit() {
    let mut shop = Shop::of(&[&stock()]);
    shop.add_area(&control());
    shop.add_area(&DataArea::decimal("SHOP/NEXTORD", 9, 0, 1000));
    shop.add_area(&DataArea::logical("SHOP/OPEN", false));
    shop.fail_over(
        "UPDATE shop.control SET nextno = 42; UPDATE shop.nextord SET value = 1001; UPDATE shop.open SET value = true",
    );
    let copies = [("CONTROL", "BRANCH,NEXTNO\nLYON,41\n"), ("NEXTORD", "VALUE\n7\n"), ("OPEN", "VALUE\n0\n")];
    let [control, number, flag] = &script(&shop, &copies)[..] else { panic!("there are three areas") };
    let change = "CALL QSYS2.QCMDEXC('CHGDTAARA DTAARA(SHOP/CONTROL (5 3)) VALUE(X''00042F'')'); END IF; END;";
    assert!(control.ends_with(&format!("(DATA_AREA_BINARY_VALUE, 5, 3)) = '00041F') THEN {change}")), "{control}");
    assert!(number.contains(") = 7) THEN") && number.contains("DTAARA(SHOP/NEXTORD) VALUE(1001)"), "{number}");
    assert!(flag.contains(") = 0) THEN") && flag.contains("DTAARA(SHOP/OPEN) VALUE(''1'')"), "{flag}");
    shop.replica.sql("UPDATE shop.control SET branch = 'PARIS', nextno = 100000; DELETE FROM shop.open");
    shop.run("failback copies").exits(3).says("column branch").says("column nextno").says("a data area is one row");
}

#[test]
fn a_long_lob_is_joined_from_pieces_and_one_too_long_is_named() {
    let table = Table::new("SHOP/DOCS", [Column::integer("ID"), Column::lob("SCAN", Lob::Blob)]).key(&["ID"]);
    let mut shop = Shop::of(&[&table]);
    shop.catch_up(&[&shop.file_as(Format::Csv, shop.journal.entries())]).exits(0);
    shop.fail_over("INSERT INTO shop.docs VALUES (1, decode(repeat('AB', 20000), 'hex'))");
    let piece = format!("BX'{}'", "AB".repeat(4000));
    let insert =
        format!("INSERT INTO SHOP.DOCS (ID, SCAN) VALUES (1, BLOB({piece}){});", format!(" CONCAT {piece}").repeat(4));
    assert!(script(&shop, &[("DOCS", "ID,SCAN\n")]) == [insert]);
    shop.replica.sql("UPDATE shop.docs SET scan = decode(repeat('AB', 200000), 'hex')");
    shop.run("failback copies").exits(3).says("row ID=1: column scan").says("a statement holds 200000");
}

#[test]
fn one_run_names_what_no_table_can_hold_and_prints_no_script() {
    let mut shop = Shop::of(&[&stock(), &moves(), &details()]);
    shop.fail_over(
        "INSERT INTO shop.stock VALUES ('€', 1), ('NUT', 12345678), ('FINE', 1); INSERT INTO shop.details VALUES (1, 1, 1);
         INSERT INTO shop.moves (item) VALUES ('BOLT')",
    );
    for (name, csv) in [("STOCK", "ITEM,QTY\nNUT,1\n"), ("MOVES", "_RRN,ITEM,QTY\n"), ("DETAILS", "LINE,HEAD,QTY\n")] {
        shop.folder.write(&format!("copies/{name}.csv"), csv);
    }
    let outcome = shop.run("failback copies").exits(3).says("SHOP/STOCK, row ITEM=€: column item");
    let outcome = outcome.says("row ITEM=NUT: column qty").says("SHOP/MOVES, row _rrn=1: column qty: it is NULL");
    assert_eq!(outcome.stdout, "");
}

#[test]
fn a_parent_that_hands_its_key_to_a_new_row_is_updated_and_keeps_its_children() {
    let columns = || [Column::integer("ID"), Column::char("CODE", 4)];
    let rule =
        "foreign_keys = [{ columns = ['CODE'], references = 'SHOP/P', parent_key = ['CODE'], on_delete = 'cascade' }]";
    let child = Table::new("SHOP/C", columns()).key(&["ID"]).with(rule);
    let parent = || Table::new("SHOP/P", columns()).with("indexes = [{ columns = ['CODE'], unique = true }]");
    for (parent, found_by) in [(parent().key(&["ID"]), "ID = 1"), (parent(), "RRN(T) = 7 AND ID = 1")] {
        let mut shop = Shop::of(&[&parent, &child]);
        shop.fail_over("INSERT INTO shop.p VALUES (2, 'A'); INSERT INTO shop.c VALUES (10, 'A')");
        assert_eq!(
            script(&shop, &[("P", "_RRN,ID,CODE\n7,1,A\n8,3,Z\n"), ("C", "ID,CODE\n10,A\n")])[1..],
            [format!("UPDATE SHOP.P T SET ID = 2 WHERE {found_by} AND CODE = 'A';")]
        );
        shop.run("failback copies").says("1 rows to remove, 1 to change, 0 to add").never_says("not in this run");
        shop.run("failback copies --table SHOP/P").exits(0).says("its child SHOP/C is not in this run");
        shop.folder.write("copies/P.csv", "_RRN,ID,CODE\n7,1,A\n1,2,B\n");
        shop.run("failback copies").exits(3).says("SHOP/P: row").says("takes over a key that a foreign key refers to");
    }
}

#[test]
fn long_text_is_joined_as_a_lob_and_a_midnight_is_found_in_both_spellings() {
    let columns =
        [Column::timestamp("ID"), Column::timestamp("AT"), Column::timestamp("TILL"), Column::varchar("BODY", 20_000)];
    let mut shop = Shop::of(&[&Table::new("SHOP/T", columns).key(&["ID"])]);
    shop.fail_over("INSERT INTO shop.t VALUES ('2026-01-01', '2026-01-01', '0001-01-01', repeat('a', 17000))");
    let copy = format!(
        "ID,AT,TILL,BODY\n2026-01-01-00.00.00,2025-12-31-24.00.00,0001-01-01-00.00.00,{}\n",
        "b".repeat(17_000)
    );
    let [update] = &script(&shop, &[("T", &copy)])[..] else { panic!("one row differs") };
    let (set, condition) = update.split_once(" WHERE ").unwrap();
    assert!(set.starts_with("UPDATE SHOP.T T SET BODY = DBCLOB(UX'0061"));
    let midnight = "AT IN (TIMESTAMP('2026-01-01-00.00.00'), TIMESTAMP('2025-12-31-24.00.00'))";
    assert_eq!(
        condition,
        format!("ID = TIMESTAMP('2026-01-01-00.00.00') AND {midnight} AND TILL = TIMESTAMP('0001-01-01-00.00.00');")
    );
}

#[test]
fn it_names_empty_strings_that_a_csv_cannot_show_and_an_identity_that_is_full() {
    let columns = [Column::integer("ID").with("identity = true"), Column::varchar("BODY", 3).nullable()];
    let mut shop = Shop::of(&[&Table::new("SHOP/T", columns).key(&["ID"])]);
    shop.fail_over("INSERT INTO shop.t VALUES (1, ''), (2, ''), (2147483647, NULL)");
    assert_eq!(script(&shop, &[("T", "ID,BODY\n1,\n2,x\n2147483647,\n")]).len(), 2);
    let outcome = shop.run("failback copies").says("2 to change, 0 to add; 1 of the changes only set an empty string");
    let outcome = outcome.says("compare with --system").says("take `identity` out of");
    outcome.says("cannot hold its next number, 2147483648").never_says("RESTART WITH");
}
