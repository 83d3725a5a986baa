//! More tables than PostgreSQL can lock at once.

use jrnsync::demo::writer::{Column, Journal, NO_CYCLE, Table};
use jrnsync::demo::{Server, ServerOptions};
use jrnsync::row;

use crate::support::{Jrnsync, Replica, Site, Sync, jrnsync};

const FULL: &str = "out of shared memory";

fn table(number: usize, quantity: Column) -> Table {
    let columns = [Column::integer("ID"), Column::char("NAME", 8), quantity];
    Table::new(&format!("ERP/T{number}"), columns).key(&["ID"]).with(r#"indexes = [["NAME"], ["QTY"]]"#)
}

/// The tables and their indexes take 1,000 locks. The server is sure of 200, and has room for about 600.
fn library() -> (Site, Vec<Table>) {
    let settings = ["max_connections = 20", "max_locks_per_transaction = 10"].map(str::to_owned).into();
    let server = Box::leak(Box::new(Server::launch(&ServerOptions { settings, durable: false }).unwrap()));
    let tables: Vec<_> = (0..250).map(|number| table(number, Column::integer("QTY"))).collect();
    (Site::with(Replica::on(server), &tables.iter().collect::<Vec<_>>()), tables)
}

fn on(site: &Site, words: &[&str]) -> Jrnsync {
    jrnsync(words).args(["--target", &site.replica.url()])
}

/// How many of the tables have the row.
#[track_caller]
fn having(site: &Site, tables: &[Table], row: &str) -> usize {
    let queries: String = (0..tables.len()).map(|number| format!("SELECT 1 FROM erp.t{number} WHERE {row};")).collect();
    site.replica.rows(&queries).len()
}

#[test]
fn a_library_is_created_changed_checked_and_promoted_within_the_lock_table() {
    let ((site, tables), mut journal) = (library(), Journal::new());
    site.apply(&[]).exits(0).says("of 250 tables");
    assert_eq!(site.select("count(*) FROM pg_indexes WHERE schemaname = 'erp'"), ["750"]);

    // The maps of tables with no rows yet take over at once, and this rewrites each table.
    let tables: Vec<_> = (0..tables.len()).map(|number| table(number, Column::bigint("QTY"))).collect();
    for table in &tables {
        site.map(table);
        journal.clear_member(table);
        journal.insert(NO_CYCLE, table, row![1, "BOLT", i64::MAX]);
    }
    site.apply(&journal.take()).exits(0);
    assert_eq!(having(&site, &tables, "qty > 2 ^ 32"), tables.len());

    on(&site, &["doctor", "--maps", &site.folder.join("maps")]).run().says("fsync is off").says("1 must be fixed");
    // Tables with new files are read, to tell that from a TRUNCATE.
    site.replica.sql(&(0..tables.len()).map(|number| format!("VACUUM FULL erp.t{number};")).collect::<String>());
    assert_eq!(site.status()["clean"], true);
    on(&site, &["promote", "--yes"]).run().exits(0);
    assert!(!site.replica.server.log().contains(FULL));
}

#[test]
fn a_transaction_that_cannot_fit_is_named_and_is_no_outage() {
    let ((site, tables), mut journal) = (library(), Journal::new());
    journal.insert(NO_CYCLE, &tables[0], row![1, "BEFORE", 1]);
    let cycle = journal.begin();
    for table in &tables {
        // Only a statement that looks for rows keeps its locks on the indexes.
        let gone = journal.insert(cycle, table, row![3, "GONE", 1]);
        journal.delete(cycle, &gone);
        journal.insert(cycle, table, row![2, "ALL", 1]);
    }
    journal.commit(cycle);
    let named = format!("commits at entry {} changes more tables than PostgreSQL can lock", journal.sequence());
    let file = site.file(&journal.take());
    site.catch_up(&[&file]).exits(5).says(&named).says("hint: You might need to increase");
    assert_eq!(site.select("name FROM erp.t0"), ["BEFORE"]);

    site.folder.write("in/.keep", "");
    std::fs::rename(&file, site.folder.join("in/all.bin")).unwrap();
    let (maps, folder) = (site.folder.join("maps"), site.folder.join("in"));
    let sync = Sync::start(on(&site, &["sync", "--interval", "50ms", "--maps", &maps, "--watch", &folder]));
    sync.process.wait_for(&named);
    sync.wait_for_metric("target_up", 1.0);

    let server = site.replica.server;
    server.sql(Server::SUPERUSER, "postgres", "ALTER SYSTEM SET max_locks_per_transaction = 1000").unwrap();
    server.stop().and_then(|()| server.start()).unwrap();
    sync.wait_until("it is applied", || site.select("name FROM erp.t0") == ["ALL", "BEFORE"]);
    assert_eq!(having(&site, &tables, "name = 'ALL'"), tables.len());
}
