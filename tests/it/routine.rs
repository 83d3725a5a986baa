//! What docs/routine.md tells a DBA to do.

use jrnsync::demo::Server;
use jrnsync::demo::writer::{Column, Journal, NO_CYCLE, Table};
use jrnsync::row;

use crate::support::shop::{STOCK, item_and_quantity, moves, stock};
use crate::support::{Jrnsync, Site, Sync, jrnsync};

const SCREEN: usize = 30;
const ANY_AGE: [&str; 2] = ["--max-age", "3650d"];

fn on(site: &Site, words: &[&str]) -> Jrnsync {
    jrnsync(words).args(["--target", &site.replica.url()])
}

fn with_maps(site: &Site, words: &[&str]) -> Jrnsync {
    on(site, words).args(["--maps", &site.folder.join("maps")])
}

fn proven() -> (Site, Journal) {
    let (site, mut journal) = (Site::new(&[&stock()]), Journal::new());
    let last_week = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(7 * 24);
    journal.set_clock(jiff::tz::TimeZone::UTC.to_datetime(last_week));
    journal.clear_member(&stock());
    journal.insert(NO_CYCLE, &stock(), row!["BOLT", 1]);
    site.apply(&journal.take()).exits(0);
    (site, journal)
}

#[track_caller]
fn assert_check(site: &Site, flags: &[&str], code: i32, start: &str) {
    let line = on(site, &["status", "--check"]).args(flags).run().exits(code).stdout.clone();
    assert!(line.starts_with(start) && line.lines().count() == 1, "{line}");
}

#[test]
fn the_check_gives_one_line_and_the_exit_codes_of_nagios() {
    let (site, mut journal) = proven();
    assert_check(&site, &ANY_AGE, 0, "OK: 1 proven");
    assert_check(&site, &[], 2, "CRITICAL: the position is");
    assert_check(&site, &["--subscription", "other"], 2, "CRITICAL: ");

    site.map(&moves());
    journal.insert(NO_CYCLE, &stock(), row!["NUT", 1]);
    let until = journal.sequence().to_string();
    journal.insert(NO_CYCLE, &stock(), row!["PIN", 1]);
    let entries = journal.take();
    site.apply_with(&entries, &["--until", &until]).exits(0);
    assert_check(&site, &ANY_AGE, 1, "WARNING: not applied: ");
    site.apply(&entries).exits(0);
    assert_check(&site, &ANY_AGE, 1, "WARNING: unproven: SHOP/MOVES | age=");

    journal.table_entry(NO_CYCLE, "F MR", &stock());
    site.apply_with(&journal.take(), &["--on-table-error", "stale"]).exits(5);
    assert_check(&site, &ANY_AGE, 2, "CRITICAL: stale: SHOP/STOCK");
}

#[test]
fn a_hundred_tables_fit_a_screen_with_what_needs_a_person_first() {
    let tables: Vec<_> =
        (0..100).map(|n| Table::new(&format!("ERP/T{n}"), item_and_quantity()).key(&["ITEM"])).collect();
    let (site, mut journal) = (Site::new(&Vec::from_iter(&tables)), Journal::new());
    (0..60).for_each(|n| _ = site.folder.write(&format!("copies/T{n}.csv"), "ITEM,QTY\nBOLT,1\n"));
    (0..30).for_each(|n| _ = site.folder.write(&format!("bad/T{n}.csv"), format!("ITEM,QTY\nBOLT,x{n}\n")));
    let failed = with_maps(&site, &["load", &site.folder.join("bad")]).run().exits(3).says("and 29 more like it");
    assert!(failed.stderr.lines().count() <= SCREEN, "{failed}");
    let copies = site.folder.join("copies");
    let load = with_maps(&site, &["load", &copies]).run().exits(0).says("60 tables: loaded 60 rows");
    let verify = with_maps(&site, &["verify", &copies]).run().exits(0).says("60 tables have no differences");

    tables.iter().for_each(|table| _ = journal.insert(NO_CYCLE, table, row!["NUT", 2]));
    tables[..30].iter().for_each(|table| _ = journal.insert(NO_CYCLE, table, row!["BOLT", 3]));
    journal.table_entry(NO_CYCLE, "F MR", &tables[59]);
    let catch_up = site.apply_with(&journal.take(), &["--on-table-error", "stale"]);
    let status = on(&site, &["status"]).run().says("29 proven, 70 unproven, 1 stale");
    let rehearsal = on(&site, &["promote"]).run();
    for outcome in [&catch_up, &status, &rehearsal] {
        let reasons: Vec<_> = outcome.stdout.lines().skip_while(|line| !line.starts_with("Not proven")).collect();
        let starts = ["ERP/T59 ", "ERP/T0, ERP/T1 and 28 more", "ERP/T60, ERP/T61 and 38 more"];
        assert!(
            reasons.len() > 3 && starts.iter().zip(&reasons[1..]).all(|(start, line)| line.starts_with(start)),
            "{reasons:#?}"
        );
    }
    for outcome in [&load, &verify, &catch_up, &status, &rehearsal] {
        assert!(outcome.stdout.lines().count() <= SCREEN, "{}", outcome.stdout);
    }
    assert!(
        on(&site, &["status", "--all"]).run().stdout.lines().filter(|line| line.starts_with("ERP/")).count() == 100
    );
}

#[test]
fn an_analysts_grants_outlast_a_load_with_a_new_layout_and_cover_new_tables() {
    let (site, _) = proven();
    let (server, name) = (&site.replica.server, &site.replica.name);
    let analysts = format!("analysts_of_{name}");
    server.sql(Server::SUPERUSER, name, &format!("CREATE ROLE {analysts} LOGIN")).unwrap();
    let page = include_str!("../../docs/routine.md");
    let grants = page.split("```sql").nth(1).unwrap().split("```").next().unwrap();
    site.replica.sql(&grants.replace("prodlib", "shop").replace("analysts", &analysts));
    site.map(&Table::new("SHOP/STOCK", [Column::char("ITEM", 9), Column::char("QTY", 3)]).key(&["ITEM"]));
    site.map(&moves());
    site.folder.write("copies/moves.csv", "_RRN,ITEM,QTY\n1,NUT,2\n");
    site.folder.write("copies/stock.csv", "ITEM,QTY\nNUT,two\n");
    with_maps(&site, &["load", &site.folder.join("copies")]).run().exits(0);
    let read = server.sql(&analysts, name, "SELECT s.qty || m.qty FROM shop.stock s, shop.moves m").unwrap();
    assert_eq!(read.trim(), "two2");
}

#[test]
fn a_retired_subscription_leaves_its_rows_and_no_state() {
    let (site, mut journal) = proven();
    let other = ["--subscription", "other"];
    on(&site, &["feed", "on"]).run().exits(0);
    on(&site, &["feed", "add", "audit"]).run().exits(0);
    with_maps(&site, &["mark", "--all"]).run().exits(0);
    journal.insert(NO_CYCLE, &stock(), row!["BOLT", 2]);
    journal.insert(NO_CYCLE, &moves(), row!["BOLT", 2]);
    let open = journal.begin();
    journal.insert(open, &stock(), row!["NUT", 1]);
    site.apply(&journal.take()).exits(0);

    on(&site, &["retire"]).run().exits(2).says("--yes");
    on(&site, &["retire", "--yes"]).run().exits(5).says("audit");
    on(&site, &["feed", "drop", "audit", "--yes"]).run().exits(0);
    std::fs::create_dir(site.folder.join("inbox")).unwrap();
    let sync = Sync::start(with_maps(&site, &["sync", "--watch", &site.folder.join("inbox")]));
    sync.wait_until("sync is the writer", || site.status()["writer_running"] == true);
    on(&site, &["retire", "--yes"]).run().exits(4).says("Stop that one");
    drop(sync);
    crate::support::wait_until("sync is gone", || site.status()["writer_running"] == false);
    on(&site, &["retire", "--yes"]).run().exits(0);

    let stored =
        "table_name FROM information_schema.columns WHERE (table_schema, column_name) = ('jrnsync', 'subscription')";
    for table in site.select(stored).into_iter().chain(["subscriptions".to_owned()]) {
        assert!(site.has_no_rows_in(&format!("jrnsync.{table}")), "{table}");
    }
    assert_eq!(site.select(STOCK), ["BOLT|2"]);
    site.apply_with(&[], &other).exits(0);
    assert_eq!(on(&site, &["status", "--json"]).args(other).run().json()["unproven_tables"][0], "SHOP/STOCK");
}

#[test]
fn a_promoted_subscription_goes_on_guarding_its_tables() {
    let (site, _) = proven();
    on(&site, &["promote", "--yes"]).run().exits(0);
    on(&site, &["retire", "--yes"]).run().exits(5).says("promoted");
    site.apply_with(&[], &["--subscription", "other"]).exits(2).says("promoted");
}
