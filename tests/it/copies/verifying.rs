use serde_json::json;

use super::*;

#[test]
fn differences_are_named_by_key_and_column_and_then_repaired() {
    let shop = Shop::of(&[&stock()]);
    let copy = "ITEM,QTY\nA,1\nB,2\nC,3\nD,4\n";
    shop.load(&stock(), copy, &[]).exits(0);
    shop.replica.sql(
        "DELETE FROM shop.stock WHERE item IN ('A', 'D'); UPDATE shop.stock SET qty = NULL WHERE item = 'B';
         INSERT INTO shop.stock VALUES ('X', 9)",
    );
    let report = &shop.verify(&stock(), copy, &["--json", "--show", "1"]).exits(1).json()["tables"][0];
    assert_eq!(["missing", "extra", "differing"].map(|kind| report[kind].as_u64().unwrap()), [2, 1, 1]);
    assert_eq!(
        report["differences"],
        json!([
            { "kind": "missing", "key": { "item": "A" }, "columns": {} },
            { "kind": "extra", "key": { "item": "X" }, "columns": {} },
            { "kind": "differing", "key": { "item": "B" }, "columns": { "qty": { "copy": "2", "replica": null } } },
        ])
    );
    assert_eq!(shop.state(&stock()), "unproven");
    shop.verify(&stock(), copy, &["--repair"]).exits(1).says("item=X").says("all repaired");
    assert_eq!(shop.select(STOCK), ["A|1", "B|2", "C|3", "D|4"]);
    assert_eq!(shop.state(&stock()), "proven");
    shop.verify(&stock(), copy, &[]).exits(0).says("no differences");
}

#[test]
fn the_mark_outlives_differences_so_that_a_repair_spares_newer_rows() {
    let (mut shop, bolts) = Shop::started();
    shop.mark(&stock());
    shop.journal.update(NO_CYCLE, &bolts, row!["SCREW", 5]);
    shop.apply_new().exits(0);
    let copy = "ITEM,QTY\nBOLT,1\nOLD,9\n";
    shop.verify(&stock(), copy, &[]).exits(1).says("1 missing, 0 extra, 0 differing").says("the mark stays");
    shop.verify(&stock(), copy, &["--repair"]).exits(1);
    assert_eq!(shop.select(STOCK), ["OLD|9", "SCREW|5"]);
    assert_eq!(shop.state(&stock()), "proven");
    shop.assert_nothing_is_held();
}

#[test]
fn a_clear_since_the_mark_leaves_out_its_member_and_no_other() {
    let table = stock().with("members = \"all\"");
    let mut shop = Shop::of(&[&table]);
    shop.load(&table, "_MEMBER,ITEM,QTY\nJAN,A,1\nFEB,B,2\n", &[]).exits(0);
    shop.mark(&table);
    shop.journal.clear_member(&table.member("JAN"));
    shop.apply_new().exits(0);
    let outcome = shop.verify(&table, "_MEMBER,ITEM,QTY\nJAN,A,1\nFEB,B,3\n", &[]).exits(1);
    outcome.says("0 missing, 0 extra, 1 differing").says("_member=FEB, item=B");
}

#[test]
fn a_copy_ahead_of_the_replica_is_refused_or_waits_for_a_running_sync() {
    let (mut shop, _) = Shop::started();
    shop.mark(&stock());
    shop.add("NUT", 2);
    let (copy, as_of) = ("ITEM,QTY\nBOLT,1\nNUT,2\n", ["--as-of".to_owned(), shop.now()]);
    shop.given("verify", &stock(), copy).args(&as_of).run().exits(3).says("Apply the journal that far");
    let _sync = shop.watch();
    let verify = shop.given("verify", &stock(), copy).args(&as_of).spawn();
    verify.wait_for("waiting until the replica reaches");
    shop.upload_new();
    verify.wait().exits(0);
    assert_eq!(shop.state(&stock()), "proven");
}

#[test]
fn a_stale_table_is_not_proven_by_a_copy_that_matches() {
    let (mut shop, _) = Shop::started();
    shop.journal.table_entry(NO_CYCLE, "F RG", &moves());
    shop.apply_new().exits(5);
    shop.verify(&moves(), "_RRN,ITEM,QTY\n1,BOLT,1\n", &[]).exits(5).says("`load`");
    assert_eq!(shop.state(&moves()), "stale");
}

#[test]
fn values_are_compared_in_the_columns_type_and_a_second_row_of_a_key_is_extra() {
    let shop = Shop::of(&[&stock()]);
    shop.replica.sql(
        "CREATE SCHEMA shop; CREATE TABLE shop.stock (item char(8), qty numeric(12,2), remark text);
         INSERT INTO shop.stock VALUES ('A', 1, NULL), ('A', 1, NULL), ('B', 5, 'mine'), (NULL, 0, NULL)",
    );
    shop.verify(&stock(), "ITEM,QTY\nA,1\nB,2\n", &["--repair"]).exits(1).says("0 missing, 2 extra, 1 differing");
    assert_eq!(shop.select("trim(item), qty, remark FROM shop.stock"), ["A|1.00|", "B|2.00|mine"]);
}

#[test]
fn a_copy_that_is_older_than_the_kept_changes_repairs_nothing() {
    let (mut shop, bolts) = Shop::started();
    let copied = shop.now();
    shop.journal.update(NO_CYCLE, &bolts, row!["BOLT", 7]);
    shop.apply_new().exits(0);
    let repair = || shop.verify(&stock(), "ITEM,QTY\nBOLT,1\n", &["--repair", "--as-of", &copied]);
    repair().exits(3).says("could undo newer changes");
    shop.mark(&stock());
    repair().exits(3).says("could undo newer changes");
    assert_eq!(shop.select(STOCK), ["BOLT|7"]);
}

#[test]
fn sync_ends_the_mark_of_a_verify_that_was_killed() {
    let (shop, _) = Shop::started();
    let sync = shop.watch();
    let verify = shop.given("verify", &stock(), "ITEM,QTY\nBOLT,1\n").args(["--as-of", "99999"]).spawn();
    verify.wait_for("waiting until the replica reaches");
    // Only a review that comes after this one can find the table free.
    shop.load(&moves(), "_RRN,ITEM,QTY\n", &[]).exits(0);
    shop.mark(&moves());
    shop.verify(&moves(), "_RRN,ITEM,QTY\n", &[]).exits(0);
    sync.wait_for_metric("unproven_tables", 1.0);
    verify.signal(crate::support::Signal::KILL);
    sync.wait_until("the mark has ended", || shop.state(&stock()) == "unproven");
}

#[test]
fn differences_after_a_minimized_change_of_key_end_the_mark_so_that_a_new_one_can_prove() {
    let (mut shop, bolts) = Shop::started();
    shop.mark(&stock());
    shop.journal.update_minimized(NO_CYCLE, &bolts, row!["SCREW", 1], &["ITEM"]);
    shop.add("BOLT", 2);
    shop.apply_new().exits(0);
    let copy = "ITEM,QTY\nBOLT,2\nSCREW,1\n";
    shop.verify(&stock(), copy, &[]).exits(1).says("the change of key").never_says("the mark stays");
    shop.mark(&stock());
    shop.verify(&stock(), copy, &[]).exits(0);
    assert_eq!(shop.state(&stock()), "proven");
}
