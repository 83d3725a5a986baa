//! Copies straight from a host.

use super::*;
use crate::stand_in::{Fault, JOURNAL, StandIn};

pub fn from_host(shop: &Shop, host: &StandIn, words: &[&str]) -> Jrnsync {
    host.used_by(shop.with_maps(words)).args(["--journal", JOURNAL])
}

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

/// A replica that has applied its host's one row, and has no proof of it.
fn in_step() -> (Shop, StandIn) {
    let (mut shop, host) = (Shop::of(&[&stock()]), StandIn::start());
    let bolts = shop.add("BOLT", 1);
    host.system().append(shop.journal.entries());
    host.system().set_rows(&stock(), "STOCK", &[bolts]);
    let file = [("OBJECT_LIBRARY", "SHOP"), ("OBJECT_NAME", "STOCK"), ("OBJECT_TYPE", "*FILE")];
    let journal = [("JOURNAL_LIBRARY", "JRNLIB"), ("JOURNAL_NAME", "JRN"), ("JOURNAL_IMAGES", "*BOTH")];
    host.system().add_to_view("QSYS2.JOURNALED_OBJECTS", &[file, journal].concat());
    shop.apply_new().exits(0);
    (shop, host)
}

#[track_caller]
fn assert_no_copy_is_taken(shop: &Shop, host: &StandIn, cause: &str) {
    for command in [&["load"][..], &["verify"], &["verify", "--repair"], &["doctor"]] {
        from_host(shop, host, command).run().exits(5).says(cause);
    }
    assert_eq!((shop.select(STOCK), shop.state(&stock())), (vec!["BOLT|1".into()], "unproven".into()));
}

fn a_table_with_a_row_permission_is_proven_only_on_the_operators_word() {
    let (shop, host) = in_step();
    host.system().add_control(&stock(), "OWN_ROWS", None, true);
    assert_no_copy_is_taken(&shop, &host, "row permission OWN_ROWS");
    from_host(&shop, &host, &["doctor", "--json"]).run().says("access-control");
    from_host(&shop, &host, &["load", "--rcac-exempt", "SHOP/OTHER"]).run().exits(5);
    from_host(&shop, &host, &["doctor", "--rcac-exempt", "SHOP/STOCK"]).run().never_says("OWN_ROWS");
    from_host(&shop, &host, &["load", "--rcac-exempt", "shop/stock"]).run().exits(0).says("as --rcac-exempt says");
    assert_eq!(shop.state(&stock()), "proven");
}

fn no_copy_is_taken_while_the_journal_is_in_standby_and_caching_is_told() {
    let (shop, host) = in_step();
    host.system().journal_state = Some("*STANDBY");
    assert_no_copy_is_taken(&shop, &host, "*STANDBY");
    from_host(&shop, &host, &["doctor"]).run().says("CHGJRN JRN(JRNLIB/JRN) JRNSTATE(*ACTIVE)").never_says("JRNCACHE");
    host.system().journal_state = None;
    host.system().journal_caches = true;
    from_host(&shop, &host, &["doctor"]).run().says("Advice: journal JRNLIB/JRN: JRNCACHE(*YES)");
    from_host(&shop, &host, &["load"]).run().exits(0).says("JRNCACHE(*YES)");
}

fn no_failover_is_clean_once_the_journal_is_in_standby_even_if_the_host_then_fails() {
    let (shop, host) = in_step();
    from_host(&shop, &host, &["load"]).run().exits(0);
    let sync = Sync::start(from_host(&shop, &host, &["sync", "--interval", "50ms"]));
    sync.wait_until("a failover is clean", || {
        shop.status()["writer_running"] == true && shop.status()["clean"] == true
    });
    host.system().journal_state = Some("*STANDBY");
    sync.wait_for_metric("halt_reason reason=\"source\"", 1.0);
    sync.wait_until("the lag rises", || sync.metric("lag_seconds") > 0.0);
    sync.wait_until("a backlog is stored", || shop.status()["backlog"].is_object());
    host.system().database_is_down = true;
    sync.wait_for_metric("source_up", 0.0);
    assert_eq!(sync.metric("halted"), 1.0);
    drop(sync);
    shop.rehearse().says("*STANDBY");
    assert_eq!(shop.status()["clean"], false);
}

fn a_program_described_file_is_loaded_and_verified() {
    let cut = Table::new("SHOP/STOCK", [Column::char("ITEM", 4), Column::packed("QTY", 3, 0)]).key(&["ITEM"]);
    let (mut shop, host) = (Shop::of(&[&cut]), StandIn::start());
    let bolts = shop.journal.insert(NO_CYCLE, &cut, row!["BOLT", 12]);
    host.system().append(shop.journal.entries());
    shop.apply_new().exits(0);
    let flat = Table::new("SHOP/STOCK", [Column::char("STOCK", 6)]);
    host.system().set_rows(&flat, "STOCK", &[bolts, cut.record(2, row!["NUT", -3])]);
    host.system().clear_view("QSYS2.SYSCOLUMNS2");
    from_host(&shop, &host, &["load"]).run().exits(0);
    assert_eq!((shop.select(STOCK), shop.state(&cut)), (vec!["BOLT|12".into(), "NUT|-3".into()], "proven".into()));
    from_host(&shop, &host, &["verify"]).run().exits(0);
}

crate::stand_in::over_both! {
    a_library_is_loaded_and_verified_beside_sync_with_no_mark_or_as_of,
    a_copy_settles_at_the_hosts_last_entry_also_after_a_restart_of_the_numbers,
    a_table_with_a_row_permission_is_proven_only_on_the_operators_word,
    no_copy_is_taken_while_the_journal_is_in_standby_and_caching_is_told,
    no_failover_is_clean_once_the_journal_is_in_standby_even_if_the_host_then_fails,
    a_program_described_file_is_loaded_and_verified,
}
