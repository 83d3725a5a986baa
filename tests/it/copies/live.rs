//! Copies straight from a host.

use super::*;
use crate::stand_in::{Fault, JOURNAL, PASSWORD, StandIn, USER};

fn from_host(shop: &Shop, host: &StandIn, words: &[&str]) -> Jrnsync {
    let source = ["--host", &host.address.to_string(), "--user", USER, "--pin", &host.pin, "--journal", JOURNAL];
    shop.with_maps(words).args(source).env("JRNSYNC_PASSWORD", PASSWORD)
}

#[test]
fn a_library_is_loaded_and_verified_beside_sync_with_no_mark_or_as_of() {
    let (mut shop, host) = (Shop::of(&[&stock(), &moves()]), StandIn::start());
    let (old, bolts) = (stock().record(9, row!["OLD", 9]), shop.add("BOLT", 1));
    host.system().append(&shop.journal.take());
    host.system().set_rows(&stock(), "STOCK", &[bolts, old]);
    host.system().set_rows(&moves(), "MOVES", &[moves().record(4, row!["OLD", 9])]);
    from_host(&shop, &host, &["load", "--table", "SHOP/STOCK"]).run().exits(2).says("Start `jrnsync sync` first");

    let sync = Sync::start(from_host(&shop, &host, &["sync", "--interval", "50ms"]));
    sync.wait_until("sync is the writer", || shop.status()["writer_running"] == true);
    from_host(&shop, &host, &["load"]).run().exits(0);
    assert_eq!(shop.select(STOCK), ["BOLT|1", "OLD|9"]);
    assert_eq!(shop.select(MOVES), ["4|OLD|9"]);
    assert_eq!([shop.state(&stock()), shop.state(&moves())], ["proven", "proven"]);

    shop.replica.sql("DELETE FROM shop.moves");
    from_host(&shop, &host, &["verify"]).run().exits(1).says("_rrn=4");
    assert_eq!([shop.state(&stock()), shop.state(&moves())], ["proven", "unproven"]);
    from_host(&shop, &host, &["verify", "--repair"]).run().exits(1);
    from_host(&shop, &host, &["verify"]).run().exits(0);
}

#[test]
fn a_copy_settles_at_the_hosts_last_entry_also_after_a_restart_of_the_numbers() {
    let (mut shop, host) = (Shop::of(&[&stock()]), StandIn::start());
    let bolts = shop.add("BOLT", 1);
    host.system().append(shop.journal.entries());
    shop.apply_new().exits(0);
    shop.journal.restart_numbers();
    let nuts = shop.add("NUT", 2);
    host.system().append(shop.journal.entries());
    host.system().set_rows(&stock(), "STOCK", &[bolts, nuts]);

    host.system().fault("RRN(T)", Fault::Disconnect);
    from_host(&shop, &host, &["load"]).run().exits(4);
    assert_eq!((shop.select(STOCK), shop.state(&stock())), (vec!["BOLT|1".into()], "unproven".into()));
    from_host(&shop, &host, &["load"]).run().exits(0).says("not reached yet");
    shop.apply_new().exits(0);
    assert_eq!((shop.state(&stock()), shop.faults()), ("proven".into(), vec![]));
}
