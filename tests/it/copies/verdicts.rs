//! That a table is called proven only while it is, and that it can always be proven again.

use std::process::Command;

use super::*;
use crate::support::Replica;

const BOLTS: &str = "ITEM,QTY\nBOLT,1\n";

fn with_bolts() -> Shop {
    let mut shop = Shop::proven();
    shop.add("BOLT", 1);
    shop.apply_new().exits(0);
    shop
}

fn dump(replica: &Replica, flags: &[&str]) -> String {
    let mut pg_dump = Command::new(replica.server.programs().join("pg_dump"));
    let dump = pg_dump.args(["--inserts", "--no-owner", &replica.url()]).args(flags).output().unwrap();
    assert!(dump.status.success(), "{dump:?}");
    let text = String::from_utf8(dump.stdout).unwrap();
    text.lines().filter(|line| !line.starts_with('\\')).collect::<Vec<_>>().join("\n")
}

fn remove_map(shop: &Shop) {
    std::fs::remove_dir_all(shop.folder.join("maps")).unwrap();
    shop.map(&moves());
}

#[test]
fn a_table_has_one_owner_also_after_its_promotion() {
    let mut shop = with_bolts();
    shop.journal.clear_member(&stock());
    let (file, other) = (shop.site.file(&shop.journal.take()), ["--subscription", "other"]);
    for words in ["a table has one writer", "was promoted"] {
        shop.command().args([&file]).args(other).run().exits(2).says(words);
        shop.load(&stock(), "ITEM,QTY\nOLD,9\n", &other).exits(2).says(words);
        shop.given("verify", &stock(), "ITEM,QTY\nOLD,9\n").args(["--repair"]).args(other).run().exits(2).says(words);
        shop.on_replica(&["promote", "--yes"]).run().exits(0);
    }
    assert_eq!(shop.select(STOCK), ["BOLT|1"]);
}

#[test]
fn a_table_that_is_dropped_truncated_or_replaced_is_unproven_at_once_and_until_it_is_loaded() {
    let older = dump(&Shop::proven().replica, &["--table", "shop.stock", "--clean"]);
    let refilled =
        "TRUNCATE shop.stock; INSERT INTO shop.stock VALUES ('OLD', 9); COMMIT; GRANT SELECT ON shop.stock TO PUBLIC";
    for harm in [
        "DROP TABLE shop.stock",
        "ALTER TABLE shop.stock RENAME TO old",
        "TRUNCATE shop.stock; COMMIT; ANALYZE shop.stock",
        "ALTER TABLE shop.stock DROP qty, ADD qty numeric(7,0)",
        refilled,
        &older,
    ] {
        let mut shop = with_bolts();
        shop.replica.sql(harm);
        shop.rehearse().exits(5).says("its table in the replica was");
        shop.journal.insert(NO_CYCLE, &moves(), row!["BOLT", 1]);
        shop.apply_new().exits(0);
        assert_eq!([shop.state(&stock()), shop.state(&moves())], ["unproven", "proven"], "{harm}");
        shop.mark(&stock());
        shop.load(&stock(), BOLTS, &[]).exits(0);
        shop.rehearse().exits(0);
    }
}

#[test]
fn a_proof_outlasts_a_rewrite_a_move_and_a_restore_of_the_whole_database() {
    let mut shop = with_bolts();
    for rewrite in
        ["VACUUM FULL", "CLUSTER shop.stock USING stock_pkey", "ALTER TABLE shop.stock ALTER qty TYPE numeric(9,1)"]
    {
        shop.replica.sql(rewrite);
        shop.rehearse().exits(0);
        shop.journal.entry(NO_CYCLE, "U AA");
        shop.apply_new().exits(0);
    }
    shop.replica.sql("CREATE SCHEMA store; ALTER TABLE shop.stock SET SCHEMA store");
    shop.rehearse().exits(0);
    shop.add("NUT", 2);
    let entries = shop.journal.take();
    shop.apply(&entries).exits(2).says("shop.stock has moved to store.stock");

    let restored = Replica::new();
    restored.sql(&dump(&shop.replica, &[]));
    shop.site = Site::with(restored, &[&stock().with("target = \"store.stock\""), &moves()]);
    shop.apply(&entries).exits(0);
    shop.rehearse().exits(0);
    assert_eq!(shop.select("item FROM store.stock"), ["BOLT", "NUT"]);
}

#[test]
fn what_befalls_a_table_while_its_map_is_away_is_noticed() {
    let harms: [fn(&mut Journal); 3] = [
        |journal| _ = journal.table_entry(NO_CYCLE, "F MR", &stock()),
        |journal| _ = journal.table_entry(NO_CYCLE, "F EJ", &stock()),
        |journal| journal.skip_numbers(50),
    ];
    for harm in harms {
        let mut shop = with_bolts();
        remove_map(&shop);
        shop.journal.insert(NO_CYCLE, &moves(), row!["BOLT", 1]);
        shop.apply_new().exits(0);
        assert_eq!(shop.state(&stock()), "proven");
        harm(&mut shop.journal);
        shop.journal.clear_member(&moves());
        shop.apply_new().exits(0);
        assert_eq!([shop.state(&stock()), shop.state(&moves())], ["unproven", "proven"]);
    }
}

#[test]
fn the_metrics_follow_a_table_whose_map_is_away_and_one_that_is_dropped() {
    let shop = with_bolts();
    remove_map(&shop);
    let sync = shop.watch();
    sync.wait_for_metric("failover_clean", 1.0);
    assert_eq!(sync.metric("table_state SHOP/STOCK \"proven"), 1.0);
    shop.replica.sql("DROP TABLE shop.stock");
    sync.wait_for_metric("unproven_tables", 1.0);
    assert_eq!(sync.metric("failover_clean"), 0.0);
}

#[test]
fn verify_compares_the_columns_that_a_minimized_update_left_alone() {
    let parts = stock().adding(Column::char("BIN", 4));
    let mut shop = Shop::of(&[&parts]);
    let bolts = shop.journal.insert(NO_CYCLE, &parts, row!["BOLT", 1, "A1"]);
    shop.apply_new().exits(0);
    shop.replica.sql("UPDATE shop.stock SET bin = 'Z9'");
    shop.mark(&parts);
    shop.journal.update_minimized(NO_CYCLE, &bolts, row!["BOLT", 5, "A1"], &["ITEM", "QTY"]);
    shop.apply_new().exits(0);
    shop.verify(&parts, "ITEM,QTY,BIN\nBOLT,1,A1\n", &["--repair"]).exits(1).says("'Z9'");
    assert_eq!(
        (shop.select("* FROM shop.stock"), shop.state(&parts)),
        (vec!["BOLT|5|A1".to_owned()], "proven".to_owned())
    );
}

#[test]
fn row_entries_show_that_journaling_started_again_in_a_gap() {
    let mut shop = with_bolts();
    shop.journal.table_entry(NO_CYCLE, "F EJ", &stock());
    shop.apply_new().exits(5);
    shop.journal.table_entry(NO_CYCLE, "F JM", &stock());
    shop.journal.take();
    shop.add("NUT", 2);
    shop.apply_new().exits(5);
    shop.mark(&stock());
    shop.load(&stock(), "ITEM,QTY\nBOLT,1\nNUT,2\n", &[]).exits(0);
    assert_eq!(shop.state(&stock()), "proven");
}

#[test]
fn an_extract_that_was_skipped_is_refused_until_a_load_covers_it() {
    let mut shop = with_bolts();
    shop.add("LOST", 2);
    let skipped = shop.site.file(&shop.journal.take());
    shop.add("NUT", 3);
    shop.apply_new().exits(0);
    shop.catch_up(&[&skipped]).exits(3).says("never applied");
    shop.mark(&stock());
    shop.load(&stock(), "ITEM,QTY\nBOLT,1\nLOST,2\nNUT,3\n", &[]).exits(0);
    shop.catch_up(&[&skipped]).exits(0);
    assert_eq!(shop.state(&stock()), "proven");
}

#[test]
fn an_alter_of_two_entries_resumes_once_its_map_is_in_place() {
    let mut shop = with_bolts();
    let (cycle, wider) = (shop.journal.begin(), stock().adding(Column::char("BIN", 4).with("default = \"NONE\"")));
    (0..2).for_each(|_| _ = shop.journal.alter(cycle, &stock()));
    shop.journal.commit(cycle);
    shop.journal.insert(NO_CYCLE, &wider, row!["NUT", 2, "B7"]);
    let file = shop.site.file(&shop.journal.take());
    shop.catch_up(&[&file, "--on-table-error", "stale"]).exits(5);
    shop.map(&wider);
    shop.catch_up(&[&file]).exits(0);
    assert_eq!(shop.select("* FROM shop.stock"), ["BOLT|1|NONE", "NUT|2|B7"]);
    shop.rehearse().exits(0);
}

#[test]
fn a_partitioned_table_that_is_truncated_is_unproven() {
    let mut shop = Shop::of(&[&stock()]);
    shop.replica.sql(
        "CREATE SCHEMA shop; CREATE TABLE shop.stock (item text PRIMARY KEY, qty numeric) PARTITION BY RANGE (item);
         CREATE TABLE shop.all_stock PARTITION OF shop.stock DEFAULT",
    );
    shop.journal.clear_member(&stock());
    shop.add("BOLT", 1);
    shop.apply_new().exits(0);
    shop.replica.sql("VACUUM FULL shop.stock");
    shop.rehearse().exits(0);
    shop.replica.sql("TRUNCATE shop.stock");
    shop.rehearse().exits(5).says("truncated");
}

#[test]
fn a_copy_that_ended_before_missing_entries_proves_nothing() {
    let mut shop = with_bolts();
    let end = shop.now();
    for _ in 0..2 {
        shop.journal.skip_numbers(50);
        shop.journal.insert(NO_CYCLE, &moves(), row!["BOLT", 1]);
        shop.apply_new().exits(0);
    }
    shop.verify(&stock(), BOLTS, &["--as-of", &end]).exits(0);
    assert_eq!(shop.state(&stock()), "unproven");

    let mut shop = Shop::of(&[&stock()]);
    shop.mark(&stock());
    shop.add("NUT", 2);
    shop.apply_new().exits(0);
    shop.load(&stock(), BOLTS, &["--as-of", "900"]).exits(0).says("the first extract starts only at 1000");
}

#[test]
fn a_table_that_is_forgotten_leaves_the_verdict_and_frees_its_target() {
    let mut shop = with_bolts();
    remove_map(&shop);
    let renamed = Table::new("SHOP/STOCK2", item_and_quantity()).key(&["ITEM"]).with("target = 'shop.stock'");
    shop.map(&renamed);
    shop.add("NUT", 2);
    let entries = shop.journal.take();
    shop.apply(&entries).exits(2).says("jrnsync retire SHOP/STOCK");
    let retire = |table| shop.on_replica(&["retire", table]).run();
    retire("SHOP/STOKC").exits(2).says("does not know");
    retire("SHOP/STOCK").exits(0);
    shop.rehearse().exits(0);
    shop.apply(&entries).exits(0);
    assert_eq!((shop.select(STOCK), shop.state(&renamed)), (vec!["BOLT|1".to_owned()], "unproven".to_owned()));
}
