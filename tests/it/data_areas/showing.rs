//! `inspect` and the change feed.

use serde_json::{Value, json};

use super::*;

#[test]
fn inspect_shows_the_columns_that_an_entry_carries() {
    let mut shop = Shop::new();
    shop.patch(1, &[ebcdic("NICE"), vec![0x00]].concat());
    shop.patch(6, &[0x99]);
    shop.journal.set_area(&mut shop.next_order, row![1001]);
    let file = shop.site.file(&shop.journal.take());
    jrnsync(["inspect", &file, "--maps", &shop.folder.join("maps"), "--table", "SHOP/CONTROL"])
        .run()
        .exits(0)
        .says("E EA  SHOP/CONTROL:DTAARA  positions 1 to 5")
        .says("before:  BRANCH='LYON'\n")
        .says("after:   BRANCH='NICE'\n")
        .says("only positions 6 to 6 (hex 99)")
        .never_says("NEXTORD");
}

#[test]
fn the_feed_has_whole_rows_where_they_are_known_and_the_entry_where_not() {
    let mut shop = Shop::new();
    shop.on_replica(&["feed", "on"]).run().exits(0);
    shop.on_replica(&["feed", "add", "audit"]).run().exits(0);
    shop.patch(1, &ebcdic("P"));
    shop.journal.create_area(&control());
    shop.control = control();
    shop.patch(2, &ebcdic("I"));
    shop.journal.area_entry("E ED", &shop.control);
    shop.apply_new().exits(0);

    let changes = shop.on_replica(&["changes", "--subscriber", "audit"]).run().exits(0).stdout;
    let brief = |line| {
        let change: Value = serde_json::from_str(line).unwrap();
        assert_eq!(change["table"], "SHOP/CONTROL:DTAARA");
        json!([
            change["operation"],
            change["before"]["branch"],
            change["after"]["branch"],
            change["raw_after"].is_string()
        ])
    };
    let expected = [
        json!(["update", null, null, true]),
        json!(["insert", null, "LYON", false]),
        json!(["update", "LYON", "LION", false]),
        json!(["delete", "LION", null, false]),
    ];
    assert_eq!(changes.lines().map(brief).collect::<Vec<_>>(), expected);
}
