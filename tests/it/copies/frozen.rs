//! A failover has a way through a process that holds its locks and does nothing.

use super::*;
use crate::support::{Connection, Signal};

/// A `sync` that is frozen inside the transaction that adds NUT.
fn frozen_writer(shop: &mut Shop) -> Sync {
    let (sync, reader) = (shop.watch(), Connection::open(&shop.replica.url()));
    sync.wait_until_ready();
    reader.query("BEGIN; LOCK shop.stock IN SHARE MODE");
    shop.add("NUT", 2);
    shop.upload_new();
    let waiting = "count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
    sync.wait_until("the writer waits", || shop.select(waiting) == ["1"]);
    sync.process.signal(Signal::STOP);
    reader.query("ROLLBACK");
    sync
}

fn standby(shop: &Shop) -> Sync {
    let (maps, folder) = (shop.folder.join("maps"), shop.folder.join("in"));
    Sync::start(shop.on_replica(&["sync", "--maps", &maps, "--watch", &folder, "--target-timeout", "2s"]))
}

#[test]
fn a_standby_replaces_a_frozen_writer_which_stands_by_when_it_wakes() {
    let mut shop = Shop::proven();
    let frozen = frozen_writer(&mut shop);
    let standby = standby(&shop);
    standby.wait_until("NUT is applied", || shop.select(STOCK) == ["NUT|2"]);
    standby.process.wait_for("has been silent");
    standby.wait_for_metric("standby", 0.0);
    frozen.process.signal(Signal::CONT);
    frozen.wait_for_metric("standby", 1.0);
    assert!(shop.faults().is_empty());
}

#[test]
fn a_writer_with_nothing_to_send_still_shows_that_it_lives() {
    let shop = Shop::proven();
    let (maps, folder) = (shop.folder.join("maps"), shop.folder.join("in"));
    std::fs::create_dir_all(&folder).unwrap();
    let writer = Sync::start(shop.on_replica(&["sync", "--maps", &maps, "--watch", &folder, "--interval", "1h"]));
    writer.wait_until_ready();
    let pinged = "count(*) FROM pg_stat_activity WHERE datname = current_database() AND state = 'idle'
                  AND state_change > query_start + interval '3 s'";
    writer.wait_until("the server hears from it between queries", || shop.select(pinged) == ["1"]);
}

#[test]
fn catch_up_replaces_a_frozen_writer() {
    let mut shop = Shop::proven();
    let _frozen = frozen_writer(&mut shop);
    let upload = shop.folder.join(&format!("in/{}.bin", shop.now()));
    let flags = [upload.as_str(), "--target-timeout", "2s"];
    wait_until("it is the writer", || shop.catch_up(&flags).code == Some(0));
    assert_eq!(shop.select(STOCK), ["NUT|2"]);
}

#[test]
fn promote_names_a_frozen_writer_and_force_ends_it() {
    let mut shop = Shop::proven();
    let frozen = frozen_writer(&mut shop);
    shop.on_replica(&["promote", "--yes"]).run().exits(5).says("has held the subscription").says("--force");
    shop.on_replica(&["promote", "--yes", "--force"]).run().exits(0).says("ending it").says("Not applied");
    frozen.process.signal(Signal::CONT);
    frozen.wait_for_metric("halted", 1.0);
    assert!(shop.select(STOCK).is_empty());
}

#[test]
fn a_reader_that_keeps_a_generator_out_does_not_hold_up_the_promotion() {
    let (shop, promote) = (Shop::proven(), ["promote", "--yes"]);
    let reader = Connection::open(&shop.replica.url());
    reader.query("BEGIN; SELECT FROM shop.moves");
    shop.on_replica(&promote).run().exits(5).says("the replica is promoted").says("keeps the table locked");
    reader.query("ROLLBACK");
    shop.on_replica(&promote).run().exits(0);
    assert_eq!(shop.replica.rows("INSERT INTO shop.moves (item) VALUES ('NUT') RETURNING _rrn"), ["1"]);
}
