use super::*;
use crate::support::{Connection, Sync};

/// Every default, identity, constraint, trigger, index and sequence of the shop's tables.
const OBJECTS: &str = "
 attname || attidentity::text || atthasdef FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
 WHERE relnamespace = 'shop'::regnamespace AND attnum > 0
 UNION ALL SELECT conname::text FROM pg_constraint WHERE connamespace = 'shop'::regnamespace
 UNION ALL SELECT relname::text FROM pg_class WHERE relnamespace = 'shop'::regnamespace
 UNION ALL SELECT tgname::text FROM pg_trigger WHERE NOT tgisinternal
 UNION ALL SELECT proname::text FROM pg_proc WHERE pronamespace = 'jrnsync'::regnamespace";

/// The journal of a system that was restored: later, and with lower numbers.
fn restore(shop: &mut Shop) {
    shop.journal = Journal::starting_at(100);
    shop.journal.step_clock(7 * 86_400);
}

#[test]
fn it_removes_what_promotion_added_and_a_second_promotion_counts_on() {
    let mut shop = Shop::of(&[&heads(), &details(), &moves()]);
    shop.apply_new().exits(0);
    shop.replica.sql(
        "ALTER TABLE shop.moves ADD CONSTRAINT own CHECK (qty <> 13), ADD head int REFERENCES shop.heads;
         ALTER TABLE shop.details ALTER qty SET DEFAULT 1",
    );
    let before = shop.select(OBJECTS);
    shop.run("rejoin --yes").exits(2).says("not promoted");
    shop.fail_over("INSERT INTO shop.heads (code) VALUES ('A'), ('B'), ('C'); DELETE FROM shop.heads WHERE id > 1");
    let promoted = shop.select(OBJECTS);
    shop.run("rejoin").exits(0).says("Nothing was changed").says("Stale         SHOP/MOVES");
    assert!(promoted != before && shop.select(OBJECTS) == promoted && shop.status()["position"].is_object());

    shop.run("rejoin --yes").exits(0);
    assert_eq!(
        (shop.select(OBJECTS), shop.select("count(*) FROM jrnsync.unique_keys")),
        (before.clone(), vec!["0".into()])
    );
    assert_eq!(shop.states(), ["SHOP/DETAILS unproven", "SHOP/HEADS unproven", "SHOP/MOVES stale"]);
    assert!(shop.status()["position"].is_null() && shop.status()["promoted_at"].is_null());

    let rules = shop.run("promote --yes --json").exits(0).json();
    assert_eq!(shop.select(OBJECTS), promoted);
    assert_eq!(shop.replica.sql("INSERT INTO shop.heads (code) VALUES ('D') RETURNING id"), "4");
    let unique = rules["rules"].as_array().unwrap().iter().find(|rule| rule["kind"] == "unique").unwrap();
    shop.replica.sql(unique["old_rows"]["validation"].as_str().unwrap());
    shop.run("rejoin --yes").exits(0);
    assert_eq!(shop.select(OBJECTS), before);
}

#[test]
fn it_follows_another_journal_and_never_applies_the_old_one_again() {
    let mut shop = Shop::of(&[&stock(), &moves()]);
    shop.add_area(&control());
    shop.add(&stock(), row!["BOLT", 1]);
    let lost = shop.journal.begin();
    shop.journal.insert(lost, &stock(), row!["LOST", 1]);
    let old = shop.file(shop.journal.entries());
    shop.journal.commit(lost);
    let overlapping = shop.file(shop.journal.entries());
    shop.journal.take();
    shop.catch_up(&[&old]).exits(0);
    shop.run("mark --all").exits(0);
    shop.fail_over("UPDATE shop.stock SET qty = 2; UPDATE shop.control SET nextno = 42");
    shop.run("rejoin --yes").exits(0).says("1 lost cycles");
    assert_eq!(shop.states(), ["SHOP/CONTROL:DTAARA unproven", "SHOP/MOVES stale", "SHOP/STOCK unproven"]);

    shop.catch_up(&[&old]).exits(5).says("SHOP/MOVES");
    assert!(shop.status()["position"].is_null());
    restore(&mut shop);
    shop.journal.update(NO_CYCLE, &stock().record(1, row!["BOLT", 2]), row!["BOLT", 3]);
    shop.add(&moves(), row!["BOLT", 1]);
    shop.apply_new().exits(5);
    shop.run("mark --all").exits(0);
    shop.folder.write("copies/STOCK.csv", "ITEM,QTY\nBOLT,3\n");
    shop.folder.write("copies/CONTROL.csv", "BRANCH,NEXTNO\nLYON,42\n");
    shop.run("verify copies").exits(0);
    shop.folder.write("moves.csv", "_RRN,ITEM,QTY\n1,BOLT,1\n");
    shop.run("load moves.csv --table SHOP/MOVES").exits(0);
    shop.catch_up(&[&old]).exits(0);
    shop.run("promote").exits(0);
    shop.catch_up(&[&overlapping]).exits(3).says("applied before the failover");
    assert_eq!((shop.select(STOCK), shop.faults()), (vec!["BOLT|3".into()], vec![]));
}

#[test]
fn it_stays_promoted_while_a_sync_runs_or_a_table_is_held() {
    let mut shop = Shop::of(&[&details()]);
    shop.apply_new().exits(0);
    shop.folder.write("in/.keep", "");
    let sync = Sync::start(shop.command("sync --watch in --interval 50ms"));
    sync.wait_until("sync is the writer", || shop.status()["writer_running"] == true);
    shop.run("promote --yes --force").exits(0);
    shop.run("rejoin --yes").exits(4).says("Stop it first");
    drop(sync);
    let others = "count(*) FROM pg_stat_activity WHERE usename = user AND pid <> pg_backend_pid()";
    crate::support::wait_until("the sessions of sync have ended", || shop.select(others) == ["0"]);

    let session = Connection::open(&shop.replica.url());
    session.query("BEGIN; SELECT FROM shop.details");
    shop.run("rejoin --yes").exits(5).says("keeps the table locked");
    assert!(shop.status()["promoted_at"].is_string());
    session.query("COMMIT");
    shop.run("rejoin --yes").exits(0);
}

#[test]
fn the_feed_gives_no_id_twice_though_the_sequence_numbers_repeat() {
    let mut shop = Shop::of(&[&stock()]);
    shop.run("feed on --yes").exits(0);
    shop.run("feed add audit").exits(0);
    shop.add(&stock(), row!["BOLT", 1]);
    shop.fail_over("");
    shop.run("rejoin --yes").exits(0);
    shop.journal = Journal::starting_at(5001);
    shop.journal.step_clock(86_400);
    shop.add(&stock(), row!["NUT", 1]);
    shop.apply_new().exits(0);
    assert_eq!(
        shop.select("change::jsonb->>'id' FROM jrnsync.changes"),
        ["default:0:5000", "default:0:5001", "default:1:5001"]
    );
}
