//! The second connection of a large run, which wakes the WAL writer.

use jrnsync::demo::{Server, ServerOptions};

use super::*;
use crate::support::{Background, Connection, Replica, wait_until};

const ROWS: usize = 20_000;
const WAKER: &str =
    "FROM pg_stat_activity WHERE query LIKE 'SELECT pg_current_xact_id() -- jrnsync wakes the WAL writer%'";

/// Its WAL writer sleeps as long as it can.
fn durable_site() -> Site {
    let settings = vec!["wal_writer_delay = 10s".into(), "autovacuum = off".into(), "log_connections = on".into()];
    let server = Box::leak(Box::new(Server::launch(&ServerOptions { settings, durable: true }).unwrap()));
    Site::with(Replica::on(server), &[&stock()])
}

fn extract_of(rows: usize, journal: &mut Journal) -> Vec<Entry> {
    (0..rows).for_each(|_| _ = journal.insert(NO_CYCLE, &stock(), row![journal.sequence().to_string(), 1]));
    journal.take()
}

/// A large run that waits for the session's lock.
fn held_up_run(site: &Site, flags: &[&str]) -> (Background, Connection) {
    let mut journal = Journal::new();
    site.apply(&extract_of(1, &mut journal)).exits(0);
    let session = Connection::open(&site.replica.url());
    session.query("BEGIN; LOCK shop.stock IN SHARE MODE; CREATE TABLE filler (n integer)");
    let run = site.command().args([site.file(&extract_of(ROWS, &mut journal))]).args(flags).spawn();
    wait_until("the writer waits", || !site.select("1 FROM pg_locks WHERE NOT granted").is_empty());
    (run, session)
}

fn has_waker(site: &Site) -> bool {
    !site.select(&format!("1 {WAKER}")).is_empty()
}

#[test]
fn it_commits_only_while_wal_waits_to_be_written() {
    let site = durable_site();
    let (run, session) = held_up_run(&site, &["--target-timeout", "1h"]);
    wait_until("it connects", || has_waker(&site));
    let next_id = || site.select("pg_snapshot_xmax(pg_current_snapshot())");
    let asked_at = || site.select(&format!("query_start {WAKER}"));
    let idle = next_id();
    for _ in 0..3 {
        let last = asked_at();
        wait_until("it asks again", || asked_at() != last);
    }
    wait_until("it waits with no snapshot", || site.select(&format!("backend_xmin IS NULL {WAKER}")) == ["t"]);
    assert_eq!(next_id(), idle);

    wait_until("it commits", || {
        session.query("INSERT INTO filler SELECT generate_series(1, 30000)");
        next_id() != idle
    });
    session.query("ROLLBACK");
    run.wait().exits(0);
    assert_eq!(site.select("count(*) FROM shop.stock"), [(ROWS + 1).to_string()]);
}

#[test]
fn a_run_goes_on_without_it() {
    let site = durable_site();
    let (run, session) = held_up_run(&site, &["--target-timeout", "1h"]);
    wait_until("it connects", || has_waker(&site));
    assert_eq!(site.select(&format!("pg_terminate_backend(pid) {WAKER}")), ["t"]);
    session.query("ROLLBACK");
    run.wait().exits(0);
    assert_eq!(site.select("count(*) FROM shop.stock"), [(ROWS + 1).to_string()]);
}

#[test]
fn it_makes_way_for_the_watchdog() {
    let site = durable_site();
    let (run, session) = held_up_run(&site, &["--target-timeout", "5s"]);
    run.wait_for("waiting for a lock");
    wait_until("it has gone", || !has_waker(&site));
    session.query("ROLLBACK");
    run.wait().exits(0);
}

#[test]
fn there_is_none_for_a_small_run_or_under_a_connection_limit_or_where_that_is_unknown() {
    let (site, mut journal) = (durable_site(), Journal::new());
    let Replica { server, name } = &site.replica;
    let connections = || server.log().matches(&format!("connection authorized: user={name} ")).count();
    site.apply(&extract_of(ROWS - 1, &mut journal)).exits(0);
    assert_eq!(connections(), 1);
    server.sql(Server::SUPERUSER, "postgres", &format!("ALTER ROLE {name} CONNECTION LIMIT 5")).unwrap();
    site.apply(&extract_of(ROWS, &mut journal)).exits(0);
    assert_eq!(connections(), 2);
    let hiding = format!("ALTER ROLE {name} CONNECTION LIMIT -1; REVOKE SELECT ON pg_roles FROM PUBLIC");
    server.sql(Server::SUPERUSER, name, &hiding).unwrap();
    site.apply(&extract_of(ROWS, &mut journal)).exits(0);
    assert_eq!(connections(), 3);
}
