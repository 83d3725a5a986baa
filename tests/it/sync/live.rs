use rustix::process::Signal;

use super::*;
use crate::stand_in::{Fault, JOURNAL, PASSWORD, StandIn, Transport};

fn poll(shop: &Shop, host: &StandIn, replica: &Replica, password: &str) -> Sync {
    poll_with_timeout(shop, host, replica, password, "2m")
}

/// On a busy machine a short timeout can strike at any query, so the test must not mind a new connection.
fn poll_with_timeout(shop: &Shop, host: &StandIn, replica: &Replica, password: &str, timeout: &str) -> Sync {
    let flags = ["--journal", JOURNAL, "--source-timeout", timeout, "--start-at", "1000"];
    Sync::start(host.used_by(shop.command(&replica.url())).args(flags).env("JRNSYNC_PASSWORD", password))
}

fn commit(shop: &mut Shop, host: &StandIn, item: &str) {
    shop.add(item);
    host.system().append(&shop.journal.take());
}

fn a_live_journal_is_followed_across_receivers_restarts_and_outages() {
    let (mut shop, host, replica) = (Shop::new(), StandIn::start(), Replica::new());
    commit(&mut shop, &host, "A");
    let sync = poll_with_timeout(&shop, &host, &replica, PASSWORD, "2s");
    wait_for_items(&sync, &replica, "A");
    shop.journal.switch_receiver();
    host.system().fault("DISPLAY_JOURNAL", Fault::Disconnect);
    commit(&mut shop, &host, "B");
    wait_for_items(&sync, &replica, "A B");
    shop.journal.restart_numbers();
    host.system().fault("DISPLAY_JOURNAL", Fault::Hang);
    commit(&mut shop, &host, "C");
    wait_for_items(&sync, &replica, "A B C");
    sync.wait_until_ready();
    sync.wait_for_metric("lag_entries", 0.0);
    assert_no_repairs(&replica);
    assert!(!sync.process.stderr().contains(PASSWORD));
}

fn a_failed_query_a_garbled_reply_and_a_stale_list_of_receivers_lose_nothing() {
    let (mut shop, host, replica) = (Shop::new(), StandIn::start(), Replica::new());
    commit(&mut shop, &host, "A");
    let sync = poll_with_timeout(&shop, &host, &replica, PASSWORD, "2s");
    wait_for_items(&sync, &replica, "A");
    host.system().fault("DISPLAY_JOURNAL", Fault::Fail("57033", "Row or object in use"));
    commit(&mut shop, &host, "B");
    wait_for_items(&sync, &replica, "A B");
    let garbled = match host.transport {
        Transport::Mapepire => Fault::Rewrite(Box::new(|_| "{\"id\":".to_owned())),
        Transport::HostServer => Fault::Damage(Box::new(|frame| frame[..30].to_vec())),
    };
    host.system().fault("DISPLAY_JOURNAL", garbled);
    commit(&mut shop, &host, "C");
    wait_for_items(&sync, &replica, "A B C");

    host.system().freeze_list(true);
    shop.add("D");
    shop.journal.switch_receiver();
    commit(&mut shop, &host, "E");
    let asked = host.system().statements.len();
    sync.wait_until("the stale list has been read", || host.system().statements.len() > asked + 3);
    host.system().freeze_list(false);
    wait_for_items(&sync, &replica, "A B C D E");
    assert_no_repairs(&replica);
}

fn a_subscription_moves_from_files_to_a_live_host_and_back() {
    let (mut shop, host, replica) = (Shop::new(), StandIn::start(), Replica::new());
    let entries = shop.extract_adding("A");
    host.system().append(&entries);
    let file = shop.folder.join("first.bin");
    Format::outfile(4).write(&file, &entries).unwrap();
    jrnsync(["catch-up", &file, "--maps", &shop.folder.join("maps"), "--target", &replica.url()]).run().exits(0);

    host.system().append(&shop.extract_adding("B")[1..]);
    let sync = poll(&shop, &host, &replica, PASSWORD);
    wait_for_items(&sync, &replica, "A B");
    sync.process.signal(Signal::TERM);
    sync.process.wait().exits(0);

    shop.upload_adding("C");
    wait_for_items(&shop.watch(&replica.url(), &[]), &replica, "A B C");
    assert_no_repairs(&replica);
}

fn a_deleted_receiver_halts_it_and_nothing_is_skipped() {
    let (mut shop, host, replica) = (Shop::new(), StandIn::start(), Replica::new());
    commit(&mut shop, &host, "A");
    wait_for_items(&poll(&shop, &host, &replica, PASSWORD), &replica, "A");
    shop.add("LOST");
    shop.journal.switch_receiver();
    commit(&mut shop, &host, "B");
    host.system().delete_receiver(1);
    let sync = poll(&shop, &host, &replica, PASSWORD);
    sync.wait_for_metric("halt_reason reason=\"source\"", 1.0);
    assert!(sync.process.stderr().contains("reload"));
    assert_eq!(items(&replica), "A");
}

fn a_refused_password_is_never_tried_again() {
    let (mut shop, host, replica) = (Shop::new(), StandIn::start(), Replica::new());
    commit(&mut shop, &host, "A");
    let sync = poll(&shop, &host, &replica, "wrong");
    sync.wait_for_metric("halted", 1.0);
    sync.wait_until("several tries have fallen due", || sync.metric("source_silence_seconds") > 1.5);
    assert_eq!(host.system().sign_ons, 1);
}

fn an_outage_of_the_database_is_waited_out() {
    let (mut shop, host, replica) = (Shop::new(), StandIn::start(), Replica::new());
    commit(&mut shop, &host, "A");
    let sync = poll(&shop, &host, &replica, PASSWORD);
    wait_for_items(&sync, &replica, "A");
    host.system().database_is_down = true;
    sync.process.wait_for("STRHOSTSVR");
    assert_eq!(sync.metric("halted"), 0.0);
    commit(&mut shop, &host, "B");
    host.system().database_is_down = false;
    wait_for_items(&sync, &replica, "A B");
}

fn what_an_inactive_journal_holds_is_applied_and_sync_is_not_ready_until_it_is_active() {
    let (mut shop, host, replica) = (Shop::new(), StandIn::start(), Replica::new());
    commit(&mut shop, &host, "A");
    host.system().journal_state = Some("*STANDBY");
    host.system().journal_caches = true;
    let sync = poll(&shop, &host, &replica, PASSWORD);
    wait_for_items(&sync, &replica, "A");
    sync.wait_for_metric("halted", 1.0);
    assert_eq!(sync.get("/readyz").0, 503);
    host.system().journal_state = None;
    sync.wait_until_ready();

    host.system().journal_state = Some("*FAILED");
    sync.wait_for_metric("source_up", 0.0);
    commit(&mut shop, &host, "B");
    wait_for_items(&sync, &replica, "A B");
    assert_eq!((sync.metric("halted"), sync.get("/readyz").0), (0.0, 503));
    assert_eq!(sync.process.stderr().matches("JRNCACHE(*YES)").count(), 1);
}

fn by_default_the_host_is_polled_less_than_once_a_second() {
    let (mut shop, host, replica) = (Shop::new(), StandIn::start(), Replica::new());
    commit(&mut shop, &host, "A");
    let command = jrnsync(["sync", "--maps", &shop.folder.join("maps"), "--target", &replica.url()]);
    let sync = Sync::start(host.used_by(command).args(["--journal", JOURNAL, "--start-at", "1000"]));
    wait_for_items(&sync, &replica, "A");
    // Silence counts from the last poll. A slow machine only makes it longer.
    let polls = || host.system().statements.iter().filter(|sql| sql.contains("JOURNAL_INFO")).count();
    let before = polls();
    sync.wait_until("a pause of well over a second", || {
        polls() > before && sync.metric("source_silence_seconds") > 1.5
    });
}

fn lag_rises_for_a_commit_that_there_is_no_room_to_fetch() {
    let server = jrnsync::demo::Server::launch(&Default::default()).unwrap();
    let (mut shop, host, replica) = (Shop::new(), StandIn::start(), Replica::on(&server));
    commit(&mut shop, &host, "A");
    let sync = poll(&shop, &host, &replica, PASSWORD);
    wait_for_items(&sync, &replica, "A");
    // The row shows before `sync` has the answer to its commit.
    sync.wait_for_metric("lag_entries", 0.0);
    server.stop().unwrap();
    let cycle = shop.journal.begin();
    for (item, entries) in [("B", 2.0), ("C", 3.0)] {
        shop.journal.insert(cycle, &stock(), row![item, 1]);
        host.system().append(&shop.journal.take());
        sync.wait_for_metric("lag_entries", entries);
    }
    shop.journal.commit(cycle);
    host.system().append(&shop.journal.take());
    sync.wait_until("the lag rises", || sync.metric("lag_seconds") > 0.0);
}

fn lag_is_not_0_while_the_host_has_never_been_read() {
    let (shop, host, replica) = (Shop::new(), StandIn::start(), Replica::new());
    let sync = poll(&shop, &host, &replica, "wrong");
    sync.wait_for_metric("target_up", 1.0);
    sync.wait_until("the lag rises", || sync.metric("lag_seconds") > 0.5);
}

fn a_standby_follows_the_host_and_takes_over() {
    let (mut shop, host, replica) = (Shop::new(), StandIn::start(), Replica::new());
    commit(&mut shop, &host, "A");
    let writer = poll(&shop, &host, &replica, PASSWORD);
    wait_for_items(&writer, &replica, "A");
    let standby = poll(&shop, &host, &replica, PASSWORD);
    standby.wait_for_metric("lag_seconds", 0.0);
    writer.process.signal(Signal::STOP);
    commit(&mut shop, &host, "B");
    standby.wait_for_metric("lag_entries", 3.0);
    writer.process.signal(Signal::CONT);
    standby.wait_for_metric("lag_entries", 0.0);
    writer.process.signal(Signal::KILL);
    commit(&mut shop, &host, "C");
    wait_for_items(&standby, &replica, "A B C");
    assert_no_repairs(&replica);
}

crate::stand_in::over_both! {
    a_live_journal_is_followed_across_receivers_restarts_and_outages,
    a_failed_query_a_garbled_reply_and_a_stale_list_of_receivers_lose_nothing,
    a_subscription_moves_from_files_to_a_live_host_and_back,
    a_deleted_receiver_halts_it_and_nothing_is_skipped,
    a_refused_password_is_never_tried_again,
    an_outage_of_the_database_is_waited_out,
    what_an_inactive_journal_holds_is_applied_and_sync_is_not_ready_until_it_is_active,
    by_default_the_host_is_polled_less_than_once_a_second,
    lag_rises_for_a_commit_that_there_is_no_room_to_fetch,
    lag_is_not_0_while_the_host_has_never_been_read,
    a_standby_follows_the_host_and_takes_over,
}
