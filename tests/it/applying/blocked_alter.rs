//! What keeps the replica's table from being altered: an analyst's open transaction, or a view.

use super::*;
use crate::support::{Connection, Jrnsync, Sync, jrnsync};

fn with_bin() -> Table {
    stock().adding(Column::char("BIN", 4).with("default = \"NONE\""))
}

fn retyped() -> Table {
    Table::new("SHOP/STOCK", [Column::char("ITEM", 8), Column::char("QTY", 4)]).key(&["ITEM"])
}

fn started() -> (Site, Journal) {
    let (site, mut journal) = shop();
    [stock(), moves()].iter().for_each(|table| journal.clear_member(table));
    site.apply(&extract_adding(&mut journal, "OLD")).exits(0);
    (site, journal)
}

/// A session that has read the stock and stays in its transaction, and the words that name it.
fn analyst(site: &Site) -> (Connection, String) {
    let session = Connection::open(&site.replica.url());
    let pid = session.query("BEGIN; SELECT pg_backend_pid() FROM shop.stock LIMIT 1").remove(0);
    (session, format!("PostgreSQL process {pid} (role {}", site.replica.name))
}

/// An ALTER of the stock, with a change to the other table on either side.
fn altered(site: &Site, journal: &mut Journal) -> String {
    site.map(&with_bin());
    let cycle = journal.begin();
    journal.alter(cycle, &stock());
    journal.insert(NO_CYCLE, &moves(), row!["BEFORE", 1]);
    journal.commit(cycle);
    journal.insert(NO_CYCLE, &with_bin(), row!["NEW", 2, "B7"]);
    journal.insert(NO_CYCLE, &moves(), row!["AFTER", 1]);
    site.file(&journal.take())
}

fn on(site: &Site, words: &[&str]) -> Jrnsync {
    jrnsync(words).args(["--maps", &site.folder.join("maps"), "--target", &site.replica.url()])
}

fn load(site: &Site, csv: &str) -> Jrnsync {
    on(site, &["load", &site.folder.write("stock.csv", csv), "--table", "SHOP/STOCK"])
}

#[track_caller]
fn assert_is_readable(site: &Site) {
    assert_eq!(site.replica.rows("SET lock_timeout = 1; SELECT * FROM shop.stock"), ["OLD|1"]);
}

#[track_caller]
fn assert_is_altered(site: &Site) {
    assert_eq!(site.select("* FROM shop.stock"), ["NEW|2|B7", "OLD|1|NONE"]);
    assert_eq!(site.select("item FROM shop.moves"), ["AFTER", "BEFORE"]);
    assert_eq!([listed(site, "stale_tables"), listed(site, "unproven_tables"), site.faults()].concat(), NONE);
}

#[test]
fn catch_up_names_the_analyst_and_waits_with_all_before_the_alter_applied_and_nothing_locked() {
    let (site, mut journal) = started();
    let (analyst, name) = analyst(&site);
    let run = site.command().args([altered(&site, &mut journal)]).spawn();
    run.wait_for(&name);
    assert_is_readable(&site);
    assert_eq!(site.select("item FROM shop.moves"), ["BEFORE"]);
    site.replica.sql("SELECT FROM jrnsync.subscriptions FOR UPDATE NOWAIT");
    analyst.query("COMMIT");
    run.wait().exits(0);
    assert_is_altered(&site);
}

#[test]
fn a_table_that_is_stale_for_an_analyst_stays_so_until_a_run_after_the_transaction() {
    let (site, mut journal) = started();
    let (analyst, name) = analyst(&site);
    let file = altered(&site, &mut journal);
    for _ in 0..2 {
        site.catch_up(&[&file, "--on-table-error", "stale"]).exits(5).says(&name);
        assert_eq!(site.select("item FROM shop.moves"), ["AFTER", "BEFORE"]);
    }
    analyst.query("COMMIT");
    site.catch_up(&[&file]).exits(0);
    assert_is_altered(&site);
}

#[test]
fn sync_goes_on_with_the_other_tables_and_alters_the_table_once_it_is_free() {
    let (site, mut journal) = started();
    let (analyst, name) = analyst(&site);
    site.folder.write("in/.keep", "");
    std::fs::rename(altered(&site, &mut journal), site.folder.join("in/alter.bin")).unwrap();
    let flags = ["sync", "--interval", "50ms", "--require-overlap=false", "--watch", &site.folder.join("in")];
    let sync = Sync::start(on(&site, &flags));
    sync.wait_until("the other table has gone on", || site.select("item FROM shop.moves") == ["AFTER", "BEFORE"]);
    assert_is_readable(&site);
    assert_eq!(listed(&site, "stale_tables"), ["SHOP/STOCK"]);
    assert!(site.status()["tables"].to_string().contains(&name));
    analyst.query("COMMIT");
    journal.entry(NO_CYCLE, "J XP");
    std::fs::rename(site.file(&journal.take()), site.folder.join("in/next.bin")).unwrap();
    sync.wait_until("the table is altered", || listed(&site, "stale_tables").is_empty());
    assert_is_altered(&site);
}

#[test]
fn a_load_names_the_analyst_and_waits_without_holding_up_readers_or_other_tables() {
    for tie in ["", "ALTER TABLE shop.stock ADD UNIQUE (qty)"] {
        let (site, mut journal) = started();
        site.replica.sql(tie);
        let (analyst, name) = analyst(&site);
        site.map(&with_bin());
        let load = load(&site, "ITEM,QTY,BIN\nNEW,2,B7\n").spawn();
        load.wait_for(&name);
        assert_is_readable(&site);
        journal.insert(NO_CYCLE, &moves(), row!["BESIDE", 1]);
        site.apply(&journal.take()).exits(0);
        analyst.query("COMMIT");
        load.wait().exits(0);
        assert_eq!(site.select("* FROM shop.stock"), ["NEW|2|B7"]);
    }
}

#[test]
fn a_view_that_keeps_a_corrected_map_out_need_not_stop_the_other_tables() {
    let (site, mut journal) = shop();
    [stock(), moves()].iter().for_each(|table| journal.clear_member(table));
    site.apply(&journal.take()).exits(0);
    site.replica.sql("CREATE VIEW shop.totals AS SELECT sum(qty) FROM shop.stock");
    site.map(&retyped());
    journal.insert(NO_CYCLE, &moves(), row!["AFTER", 1]);
    let file = site.file(&journal.take());
    site.catch_up(&[&file]).exits(2).says("view shop.totals");
    site.catch_up(&[&file, "--on-table-error=stale"]).exits(5).says("view shop.totals");
    assert_eq!(site.select("item FROM shop.moves"), ["AFTER"]);
    site.replica.sql("DROP VIEW shop.totals");
    site.catch_up(&[&file]).exits(0);
    assert_eq!(listed(&site, "stale_tables"), NONE);
}

#[test]
fn a_view_on_a_column_that_a_load_retypes_or_drops_is_named() {
    let narrowed = Table::new("SHOP/STOCK", [Column::char("ITEM", 8)]).key(&["ITEM"]);
    for (table, csv, row) in [(retyped(), "ITEM,QTY\nNEW,many\n", "NEW|many"), (narrowed, "ITEM\nNEW\n", "NEW")] {
        let (site, _) = started();
        site.replica.sql("CREATE VIEW shop.totals AS SELECT sum(qty) FROM shop.stock");
        site.map(&table);
        let refused = load(&site, csv).run().exits(2).says("view shop.totals").says("Drop what depends on the column");
        refused.never_says("correct the copy").never_says("CASCADE");
        assert_is_readable(&site);
        site.replica.sql("DROP VIEW shop.totals");
        load(&site, csv).run().exits(0);
        assert_eq!(site.select("* FROM shop.stock"), [row]);
    }
}
