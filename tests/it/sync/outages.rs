use jrnsync::demo::{Server, ServerOptions};
use rustix::process::Signal;

use super::*;
use crate::support::{Cut, Proxy};

#[test]
fn it_outlives_a_crash_of_the_replica_and_starts_without_one() {
    let server = Server::launch(&ServerOptions::default()).unwrap();
    let (mut shop, replica) = (Shop::new(), Replica::on(&server));
    server.stop().unwrap();
    let sync = shop.watch(&replica.url(), &[]);
    shop.upload_adding("A");
    sync.process.wait_for("cannot connect");
    assert_eq!([sync.get("/healthz").0, sync.get("/readyz").0], [200, 503]);
    server.start().unwrap();
    wait_for_items(&sync, &replica, "A");
    server.crash().unwrap();
    sync.wait_for_metric("target_up", 0.0);
    shop.upload_adding("B");
    server.start().unwrap();
    wait_for_items(&sync, &replica, "A B");
    assert_no_repairs(&replica);
}

#[test]
fn a_connection_that_hangs_is_replaced_and_its_lock_freed() {
    let (mut shop, replica) = (Shop::new(), Replica::new());
    let proxy = Proxy::to(replica.server.port());
    let sync = shop.watch(&proxy.url(&replica), &["--target-timeout", "1s"]);
    shop.upload_adding("A");
    wait_for_items(&sync, &replica, "A");
    proxy.hang();
    shop.upload_adding("B");
    wait_for_items(&sync, &replica, "A B");
    sync.process.wait_for("hangs");
}

#[test]
fn a_commit_whose_outcome_is_unknown_is_neither_lost_nor_repeated() {
    let (mut shop, replica) = (Shop::new(), Replica::new());
    let proxy = Proxy::to(replica.server.port());
    let sync = shop.watch(&proxy.url(&replica), &[]);
    sync.wait_until("the table exists", || replica.try_sql("TABLE shop.stock").is_ok());
    for (cut, item, all) in [(Cut::Before, "A", "A"), (Cut::After, "B", "A B")] {
        proxy.cut(cut, "COMMIT");
        shop.upload_adding(item);
        wait_for_items(&sync, &replica, all);
        assert!(proxy.has_cut());
    }
    shop.upload_adding("C");
    wait_for_items(&sync, &replica, "A B C");
    assert_no_repairs(&replica);
}

#[test]
fn after_a_failover_to_a_standby_that_was_behind_no_row_is_lost_or_repeated() {
    let primary = Server::launch(&ServerOptions::default()).unwrap();
    let (mut shop, replica) = (Shop::new(), Replica::on(&primary));
    let standby = primary.standby().unwrap();
    let successor = Replica { server: &standby, name: replica.name.clone() };
    let both = replica
        .url()
        .replace(&format!(":{}/", primary.port()), &format!(":{},127.0.0.1:{}/", primary.port(), standby.port()));
    let sync = shop.watch(&format!("{both}?target_session_attrs=read-write"), &[]);
    let open = shop.journal.begin();
    shop.journal.insert(open, &stock(), row!["OPEN", 1]);
    shop.upload_adding("A");
    wait_for_items(&sync, &successor, "A");

    standby.stop().unwrap();
    shop.journal.commit(open);
    shop.upload_adding("B");
    wait_for_items(&sync, &replica, "A B OPEN");
    shop.upload_adding("C");
    primary.crash().unwrap();
    standby.start().unwrap();
    assert_eq!(items(&successor), "A");
    standby.promote().unwrap();
    shop.upload_adding("D");
    wait_for_items(&sync, &successor, "A B C D OPEN");
    assert_no_repairs(&successor);
}

#[test]
fn a_position_that_went_back_is_lag_and_a_gap_until_its_extracts_are_delivered_again() {
    let primary = Server::launch(&ServerOptions::default()).unwrap();
    let (mut shop, replica) = (Shop::new(), Replica::on(&primary));
    let standby = primary.standby().unwrap();
    let restored = Replica { server: &standby, name: replica.name.clone() };
    let both = replica
        .url()
        .replace(&format!(":{}/", primary.port()), &format!(":{},127.0.0.1:{}/", primary.port(), standby.port()));
    let sync = shop.watch(&format!("{both}?target_session_attrs=read-write"), &["--remove-after", "0s"]);
    shop.upload_adding("A");
    wait_for_items(&sync, &restored, "A");
    standby.stop().unwrap();
    let lost = shop.extract_adding("B");
    shop.upload("B.bin", &lost);
    sync.wait_until("B.bin is applied and removed", || !std::path::Path::new(&shop.path("B.bin")).exists());

    primary.crash().unwrap();
    standby.start().unwrap();
    standby.promote().unwrap();
    sync.process.wait_for("went back from entry 1005 to entry 1002");
    sync.wait_for_metric("halt_reason gap", 1.0);
    assert_eq!(sync.metric("lag_entries"), 3.0);
    assert!(sync.metric("lag_seconds") > 0.0);

    shop.upload("again.bin", &lost);
    wait_for_items(&sync, &restored, "A B");
    sync.wait_until_ready();
    sync.wait_for_metric("lag_seconds", 0.0);
}

/// The writer reads the password file when it connects, and a pipe that nothing is written to blocks that read.
#[test]
fn http_and_signals_are_answered_and_lag_is_counted_while_the_writers_thread_is_blocked() {
    use rustix::fs::{CWD, Mode, OFlags};
    let (mut shop, replica) = (Shop::new(), Replica::new());
    let (pipe, mut write_end) = (shop.folder.join("pgpass"), None);
    rustix::fs::mkfifoat(CWD, &pipe, Mode::RWXU).unwrap();
    let sync = shop.watch(&format!("{}?passfile={pipe}", replica.url()), &[]);
    sync.wait_until("the writer reads the pipe", || {
        write_end = rustix::fs::open(&pipe, OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty()).ok();
        write_end.is_some()
    });
    assert_eq!([sync.get("/healthz").0, sync.get("/readyz").0], [200, 503]);
    shop.upload_adding("A");
    sync.wait_for_metric("lag_entries", 3.0);
    sync.process.signal(Signal::TERM);
    sync.process.wait().exits(0);
}

#[test]
fn a_second_sync_stands_by_and_takes_over() {
    let (mut shop, replica) = (Shop::new(), Replica::new());
    let first = shop.watch(&replica.url(), &[]);
    first.wait_until_ready();
    let second = shop.watch(&replica.url(), &[]);
    second.wait_for_metric("standby", 1.0);
    shop.upload_adding("A");
    wait_for_items(&first, &replica, "A");
    assert_eq!(second.get("/readyz").0, 503);
    let catch_up = ["catch-up", &shop.path("A.bin"), "--maps", &shop.folder.join("maps"), "--target", &replica.url()];
    jrnsync(catch_up).run().exits(4).says("in use");

    first.process.signal(Signal::KILL);
    shop.upload_adding("B");
    wait_for_items(&second, &replica, "A B");
    second.wait_for_metric("changes_applied_total insert", 1.0);
    assert_no_repairs(&replica);
}

#[test]
fn sigterm_in_mid_transaction_ends_with_0_and_shows_none_of_it() {
    let (mut shop, replica) = (Shop::new(), Replica::new());
    let sync = shop.watch(&replica.url(), &[]);
    shop.upload_adding("A");
    wait_for_items(&sync, &replica, "A");
    replica.sql(
        "CREATE TABLE public.gate AS SELECT false AS open;
         CREATE FUNCTION public.hold() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
           WHILE NEW.item = 'C' AND NOT (SELECT open FROM public.gate) LOOP PERFORM pg_sleep(0.02); END LOOP;
           RETURN NEW; END $$;
         CREATE TRIGGER hold BEFORE INSERT ON shop.stock FOR EACH ROW EXECUTE FUNCTION public.hold()",
    );
    let cycle = shop.journal.begin();
    ["B", "C"].iter().for_each(|&item| _ = shop.journal.insert(cycle, &stock(), row![item, 1]));
    shop.journal.commit(cycle);
    let entries = shop.extract();
    shop.upload("both.bin", &entries);
    let held = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";
    sync.wait_until("the insert of C is held", || replica.sql(held) == "1");
    sync.process.signal(Signal::TERM);
    sync.process.wait().exits(0);
    replica.sql("UPDATE public.gate SET open = true");
    assert_eq!(items(&replica), "A");

    wait_for_items(&shop.watch(&replica.url(), &[]), &replica, "A B C");
    assert_no_repairs(&replica);
}

#[test]
fn logs_can_be_json() {
    let (shop, replica) = (Shop::new(), Replica::new());
    let sync = shop.watch(&replica.url(), &["--log-format", "json"]);
    sync.process.wait_for("is the writer");
    sync.process.signal(Signal::INT);
    let log = sync.process.wait().exits(0).stderr;
    assert!(
        log.lines().all(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()["level"] == "INFO"),
        "{log}"
    );
}
