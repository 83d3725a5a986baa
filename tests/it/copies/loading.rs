use super::*;
use crate::support::Signal;

#[test]
fn changes_since_the_mark_are_replayed_over_a_copy_that_has_some_of_them() {
    let (mut shop, bolts) = Shop::started();
    shop.mark(&stock());
    let nuts = shop.add("NUT", 2);
    let copied = shop.now();
    shop.mark(&stock()).says("marked already");
    shop.journal.update(NO_CYCLE, &bolts, row!["SCREW", 5]);
    shop.journal.update(NO_CYCLE, &nuts, row!["NUT", 3]);
    shop.apply_new().exits(0);
    shop.load(&stock(), "ITEM,QTY\nBOLT,1\nNUT,2\nOLD,9\n", &["--as-of", &copied]).exits(0).says("3 held changes");
    assert_eq!(shop.select(STOCK), ["NUT|3", "OLD|9", "SCREW|5"]);
    assert_eq!((shop.state(&stock()), shop.faults()), ("proven".into(), vec![]));
    shop.assert_nothing_is_held();
}

#[test]
fn a_copy_ahead_of_the_replica_is_unproven_until_the_position_gets_there() {
    let (mut shop, bolts) = Shop::started();
    shop.mark(&stock());
    shop.journal.delete(NO_CYCLE, &bolts);
    shop.add("NUT", 2);
    shop.load(&stock(), "ITEM,QTY\nNUT,2\n", &["--as-of", &shop.now()]).exits(0).says("not reached yet");
    assert_eq!(shop.state(&stock()), "unproven");
    shop.apply_new().exits(0);
    assert_eq!(shop.select(STOCK), ["NUT|2"]);
    assert_eq!((shop.state(&stock()), shop.faults()), ("proven".into(), vec![]));
}

#[test]
fn a_load_with_no_mark_proves_a_table_only_before_the_first_extract() {
    let mut shop = Shop::of(&[&stock(), &moves()]);
    shop.load(&stock(), "ITEM,QTY\nOLD,9\n", &[]).exits(0).says("must start before the copy");
    shop.add("BOLT", 1);
    shop.apply_new().exits(0);
    shop.load(&moves(), "_RRN,ITEM,QTY\n1,OLD,9\n", &[]).exits(0).says("assumed to have been quiet");
    assert_eq!([shop.state(&stock()), shop.state(&moves())], ["proven", "unproven"]);
}

#[test]
fn other_tables_go_on_during_a_load_and_its_own_changes_follow_it() {
    let (mut shop, bolts) = Shop::started();
    shop.mark(&stock());
    let (load, hold) = shop.held_load("ITEM,QTY\nBOLT,1\nOLD,9\n");
    shop.journal.update(NO_CYCLE, &bolts, row!["BOLT", 7]);
    shop.journal.insert(NO_CYCLE, &moves(), row!["BOLT", 6]);
    shop.apply_new().exits(0);
    assert_eq!((shop.select(STOCK), shop.select(MOVES).len()), (vec!["BOLT|1".into()], 2));
    shop.on_replica(&["mark", "--table", "SHOP/STOCK", "--drop"]).run().exits(4).says("at work");
    drop(hold);
    load.wait().exits(0);
    assert_eq!(shop.select(STOCK), ["BOLT|7", "OLD|9"]);
    assert_eq!(shop.state(&stock()), "proven");
}

#[test]
fn a_load_that_fails_leaves_the_table_with_the_changes_that_came_meanwhile() {
    let (mut shop, _) = Shop::started();
    let (load, hold) = shop.held_load("ITEM,QTY\nTWICE,1\nTWICE,2\n");
    shop.add("NUT", 2);
    shop.apply_new().exits(0);
    drop(hold);
    load.wait().exits(3).says("duplicate key").says("TWICE");
    assert_eq!(shop.select(STOCK), ["BOLT|1", "NUT|2"]);
    assert_eq!(shop.state(&stock()), "unproven");
    shop.assert_nothing_is_held();
}

#[test]
fn sync_puts_back_the_table_of_a_load_that_was_killed() {
    let (mut shop, _) = Shop::started();
    let sync = shop.watch();
    let (load, hold) = shop.held_load("ITEM,QTY\nOLD,9\n");
    shop.add("NUT", 2);
    shop.upload_new();
    sync.wait_until("the change is kept", || shop.select("count(*) FROM jrnsync.kept") == ["1"]);
    load.signal(Signal::KILL);
    drop(hold);
    sync.wait_until("the table is back", || shop.state(&stock()) == "unproven");
    assert_eq!(shop.select(STOCK), ["BOLT|1", "NUT|2"]);
    shop.assert_nothing_is_held();
}

#[test]
fn a_promotion_during_a_load_stops_the_load() {
    let (shop, _) = Shop::started();
    let (load, hold) = shop.held_load("ITEM,QTY\nOLD,9\n");
    shop.on_replica(&["promote", "--yes"]).run().exits(0);
    drop(hold);
    load.wait().exits(5).says("promoted");
    assert_eq!(shop.select(STOCK), ["BOLT|1"]);
}

#[test]
fn a_dropped_mark_keeps_nothing() {
    let (mut shop, _) = Shop::started();
    shop.on_replica(&["mark", "--all"]).run().exits(0);
    shop.add("NUT", 2);
    shop.apply_new().exits(0);
    shop.on_replica(&["mark", "--table", "shop/stock", "--drop"]).run().exits(0).says("no longer marked");
    assert_eq!([shop.state(&stock()), shop.state(&moves())], ["unproven", "unproven, marked"]);
    shop.assert_nothing_is_held();
    shop.on_replica(&["mark", "--table", "SHOP/STOKC"]).run().exits(0).says("check its name");
}

#[test]
fn a_dbas_table_with_other_types_and_no_index_is_loaded_and_a_duplicate_is_named() {
    let shop = Shop::of(&[&stock(), &moves()]);
    shop.replica.sql(
        "CREATE SCHEMA shop; CREATE TABLE shop.stock (qty numeric(12,2), item char(8));
         CREATE TABLE shop.moves (_rrn bigint PRIMARY KEY, item text, qty bigint)",
    );
    shop.load(&stock(), "ITEM,QTY\nBOLT,1\nNUT,2\n", &[]).exits(0);
    shop.load(&stock(), "ITEM,QTY\nTWICE,1\nTWICE,2\n", &[]).exits(3).says("duplicate key").says("TWICE");
    assert_eq!(shop.select(STOCK), ["BOLT    |1.00", "NUT     |2.00"]);
    shop.load(&moves(), "_RRN,ITEM,QTY\n4,BOLT,1\n", &[]).exits(0);
    assert_eq!(shop.select(MOVES), ["4|BOLT|1"]);
}

#[test]
fn a_copy_that_ended_before_the_mark_proves_nothing() {
    let (mut shop, bolts) = Shop::started();
    let copied = shop.now();
    shop.journal.update(NO_CYCLE, &bolts, row!["BOLT", 7]);
    shop.apply_new().exits(0);
    shop.mark(&stock());
    shop.load(&stock(), "ITEM,QTY\nBOLT,1\n", &["--as-of", &copied]).exits(0).says("`mark` the table first");
    assert_eq!(shop.state(&stock()), "unproven");
    shop.mark(&stock());
    shop.verify(&stock(), "ITEM,QTY\nBOLT,1\n", &["--as-of", &copied]).exits(0);
    assert_eq!(shop.state(&stock()), "unproven");
}

#[test]
fn a_first_extract_that_starts_after_the_copy_ended_leaves_it_unproven() {
    let mut shop = Shop::of(&[&stock(), &moves()]);
    shop.add("BOLT", 1);
    shop.load(&stock(), "ITEM,QTY\nBOLT,1\n", &["--as-of", &shop.now()]).exits(0);
    shop.add("MISSED", 2);
    shop.load(&moves(), "_RRN,ITEM,QTY\n", &["--as-of", &shop.now()]).exits(0);
    shop.journal.take();
    shop.add("NUT", 3);
    shop.apply_new().exits(0);
    assert_eq!([shop.state(&stock()), shop.state(&moves())], ["unproven", "proven"]);
}

#[test]
fn a_table_is_not_marked_or_loaded_behind_the_back_of_its_subscription() {
    let mut shop = Shop::of(&[&stock()]);
    shop.add("BOLT", 1);
    shop.site.apply_with(&shop.journal.take(), &["--subscription", "prod"]).exits(0);
    let copy = "ITEM,QTY\nOLD,9\n";
    shop.on_replica(&["mark", "--table", "SHOP/STOCK"]).run().exits(2).says("--subscription \"prod\"");
    shop.load(&stock(), copy, &[]).exits(2).says("--subscription \"prod\"");
    shop.verify(&stock(), copy, &["--repair"]).exits(2).says("--subscription \"prod\"");
    assert_eq!(shop.select(STOCK), ["BOLT|1"]);
    shop.apply(&[]).exits(2).says("--subscription \"prod\"");
    assert_eq!(shop.select("name FROM jrnsync.subscriptions"), ["prod"]);
    shop.map(&stock().with("target = \"other.stock\""));
    shop.load(&stock(), copy, &[]).exits(0);
}

#[test]
fn a_table_loaded_from_an_empty_copy_keeps_its_layout_until_the_alter() {
    let mut shop = Shop::of(&[&stock()]);
    shop.load(&stock(), "ITEM,QTY\n", &[]).exits(0);
    let longer = stock().adding(Column::char("BIN", 4).with("default = ''"));
    shop.map(&longer);
    shop.add("OLD", 1);
    shop.apply_new().exits(0);
    shop.journal.alter(NO_CYCLE, &stock());
    shop.journal.insert(NO_CYCLE, &longer, row!["NEW", 2, "B7"]);
    shop.apply_new().exits(0);
    assert_eq!(shop.select("item, quote_nullable(bin) FROM shop.stock"), ["NEW|'B7'", "OLD|''"]);
    assert_eq!(shop.state(&stock()), "proven");
}

#[test]
fn rows_that_only_verify_has_proven_are_in_doubt_under_a_corrected_map() {
    let mut shop = Shop::of(&[&stock()]);
    shop.journal.table_entry(NO_CYCLE, "F OP", &stock());
    shop.apply_new().exits(0);
    shop.mark(&stock());
    shop.verify(&stock(), "ITEM,QTY\nOLD,9\n", &["--repair"]);
    assert_eq!(shop.state(&stock()), "proven");
    shop.folder.write("maps/SHOP.STOCK.toml", stock().map().replace("ccsid = 37", "ccsid = 273"));
    shop.add("NUT", 2);
    shop.apply_new().exits(0);
    assert_eq!(shop.state(&stock()), "unproven");
}

#[test]
fn mark_takes_the_maps_that_load_takes_and_confirms_a_new_name_by_them() {
    let (shop, _) = Shop::started();
    shop.map(&Table::new("SHOP/NEW", [Column::integer("ID")]));
    let mark = |table| shop.with_maps(&["mark", "--table", table]).run().exits(0);
    mark("SHOP/NEW").says("Copy it now");
    mark("SHOP/NWE").says("check its name");
}

#[test]
fn dropping_the_mark_of_a_mistyped_name_leaves_no_table_behind() {
    let (shop, _) = Shop::started();
    shop.on_replica(&["mark", "--table", "SHOP/STOKC"]).run().exits(0).says("check its name");
    shop.on_replica(&["mark", "--table", "SHOP/STOKC", "--drop"]).run().exits(0);
    assert_eq!(shop.status()["unproven_tables"], serde_json::json!(["SHOP/MOVES", "SHOP/STOCK"]));
}

#[test]
fn a_load_is_unproven_while_its_first_extract_lacks_half_a_cycle() {
    let mut shop = Shop::of(&[&stock()]);
    shop.load(&stock(), "ITEM,QTY\nOLD,9\n", &[]).exits(0);
    let cycle = shop.journal.begin();
    shop.journal.insert(cycle, &stock(), row!["HEAD", 1]);
    shop.journal.insert(cycle, &stock(), row!["TAIL", 1]);
    shop.journal.commit(cycle);
    let entries = shop.journal.take();

    shop.apply(&entries[2..]).exits(3);
    assert_eq!(shop.state(&stock()), "unproven");
    shop.apply(&entries[1..]).exits(0);
    assert_eq!(shop.select(STOCK), ["HEAD|1", "OLD|9", "TAIL|1"]);
    assert_eq!(shop.state(&stock()), "proven");
}
