//! A replica that commit 21f66e1 wrote, in format 1, still opens and carries on.
//!
//! `replica.sql` was made with that commit's binary, from the maps and the first two extracts of [`Story`]:
//!
//! ```sh
//! jrnsync feed on && jrnsync feed add audit
//! jrnsync catch-up first.bin
//! jrnsync changes --subscriber audit
//! jrnsync mark --table SHOP/ORDERS
//! jrnsync catch-up second.bin --on-table-error stale --until 1029
//! pg_dump --inserts --no-owner --no-privileges | grep -v -e '^--' -e '^\\' -e '^$'
//! ```
//!
//! It stands for what users have stored, so it is never made again with a later binary.

use jrnsync::demo::writer::{Column, Entry, Journal, NO_CYCLE, Table};
use jrnsync::row;
use serde_json::{Value, json};

use crate::support::shop::{MOVES, STOCK, item_and_quantity, moves, stock};
use crate::support::{Jrnsync, Site, jrnsync};

fn keyed(file: &str) -> Table {
    Table::new(&format!("SHOP/{file}"), item_and_quantity()).key(&["ITEM"])
}

fn parts_with_bin() -> Table {
    keyed("PARTS").adding(Column::char("BIN", 4).with("default = \"NONE\""))
}

/// In the fixture STOCK is proven, PRICES unproven and ORDERS marked. PARTS is stale until its map has the new column,
/// and MOVES until it is loaded.
struct Story {
    first: Vec<Entry>,
    /// Applied but for its last entry.
    second: Vec<Entry>,
    /// Ends the two open cycles.
    third: Vec<Entry>,
}

impl Story {
    fn new() -> Self {
        let (mut journal, orders, parts) = (Journal::new(), keyed("ORDERS"), keyed("PARTS"));
        [&stock(), &orders, &parts, &moves()].into_iter().for_each(|table| journal.clear_member(table));
        let bolts = journal.insert(NO_CYCLE, &stock(), row!["BOLT", 1]);
        journal.insert(NO_CYCLE, &keyed("PRICES"), row!["BOLT", 2]);
        let order = journal.insert(NO_CYCLE, &orders, row!["FIRST", 3]);
        journal.insert(NO_CYCLE, &parts, row!["OLD", 4]);
        let gone = journal.insert(NO_CYCLE, &moves(), row!["GONE", 5]);
        journal.insert(NO_CYCLE, &moves(), row!["STAYS", 6]);
        journal.delete(NO_CYCLE, &gone);
        let first = journal.take();

        journal.insert(NO_CYCLE, &stock(), row!["UNREAD", 7]);
        journal.update(NO_CYCLE, &order, row!["FIRST", 8]);
        journal.insert(NO_CYCLE, &orders, row!["SECOND", 9]);
        let alter = journal.begin();
        journal.alter(alter, &parts);
        journal.commit(alter);
        journal.insert(NO_CYCLE, &parts_with_bin(), row!["NEW", 10, "B7"]);
        journal.table_entry(NO_CYCLE, "F RG", &moves());
        journal.insert_at(NO_CYCLE, &moves(), 2, row!["HELD", 11]);
        let (sale, mistake) = (journal.begin(), journal.begin());
        journal.update(sale, &bolts, row!["BOLT", 12]);
        journal.insert(sale, &orders, row!["THIRD", 13]);
        journal.insert(mistake, &stock(), row!["UNDONE", 14]);
        journal.insert(NO_CYCLE, &stock(), row!["REACHED", 15]);
        journal.insert(NO_CYCLE, &stock(), row!["BACKLOG", 16]);
        let second = journal.take();

        journal.commit(sale);
        journal.rollback(mistake);
        Self { first, second, third: journal.take() }
    }
}

fn old_site() -> Site {
    let site = Site::new(&[&stock(), &keyed("PRICES"), &keyed("ORDERS"), &keyed("PARTS"), &moves()]);
    site.replica.sql(include_str!("replica.sql"));
    site
}

fn command(site: &Site, words: &str) -> Jrnsync {
    jrnsync(words.split(' ')).env("JRNSYNC_TARGET", site.replica.url()).env("JRNSYNC_MAPS", site.folder.join("maps"))
}

/// Each element of a list, as its values of these fields.
fn fields(list: &Value, names: &[&str]) -> Vec<String> {
    let line = |item: &Value| names.iter().map(|&name| item[name].to_string()).collect::<Vec<_>>().join(" ");
    list.as_array().unwrap().iter().map(|item| line(item).replace('"', "")).collect()
}

#[track_caller]
fn assert_status_as_stored(status: &Value) {
    assert_eq!(status["position"]["sequence"], "1029");
    assert_eq!(fields(&status["cycles"], &["id"]), ["1023", "1024"]);
    assert_eq!(status["stale_tables"], json!(["SHOP/MOVES", "SHOP/PARTS"]));
    assert_eq!(status["unproven_tables"], json!(["SHOP/PRICES"]));
    let tables = fields(&status["tables"], &["table", "state", "marked"]);
    assert_eq!([&tables[1], &tables[4]], ["SHOP/ORDERS proven true", "SHOP/STOCK proven false"]);
}

#[test]
fn status_reads_it_on_a_read_only_connection() {
    let site = old_site();
    site.replica.sql(&format!("ALTER DATABASE {} SET default_transaction_read_only = on", site.replica.name));
    assert_status_as_stored(&site.status());
}

#[test]
fn a_rehearsal_names_its_doubts_and_its_backlog() {
    let site = old_site();
    let report = command(&site, "promote --json").run().exits(5).json();
    assert_eq!(report["clean"], false);
    assert_eq!(
        fields(&report["tables_not_proven"], &["table", "state"]),
        ["SHOP/MOVES stale", "SHOP/PARTS stale", "SHOP/PRICES unproven"]
    );
    assert_eq!(report["backlog"]["entries"], 1);
    assert_eq!(report["kept_changes"], json!({ "SHOP/MOVES": 1, "SHOP/PARTS": 1 }));
    command(&site, "promote --yes").run().exits(5).says("--force");
    assert_status_as_stored(&site.status());
}

#[test]
fn it_carries_on_to_a_clean_rehearsal() {
    let (site, story) = (old_site(), Story::new());
    let files = [&story.first, &story.second, &story.third].map(|entries| site.file(entries));
    let copy = |verb: &str, table: &str, as_of: u64, rows: &str| {
        let words = format!("{verb} --table SHOP/{table} --as-of {as_of}");
        command(&site, &words).args([site.folder.write("copy.csv", rows)]).run().exits(0);
    };

    site.map(&parts_with_bin());
    site.catch_up(&[&files[1], &files[2]]).exits(5).says("SHOP/MOVES");
    assert_eq!(site.select(STOCK), ["BACKLOG|16", "BOLT|12", "REACHED|15", "UNREAD|7"]);
    assert_eq!(site.select("item, qty, bin FROM shop.parts"), ["NEW|10|B7", "OLD|4|NONE"]);
    assert_eq!(site.status()["open_cycles"], 0);

    // Both copies are older than changes that the old binary held, so only those can make the rows right.
    copy("load", "ORDERS", 1012, "ITEM,QTY\nFIRST,3\n");
    copy("load", "MOVES", 1021, "_RRN,ITEM,QTY\n1,STAYS,6\n");
    assert_eq!(site.select("item, qty FROM shop.orders"), ["FIRST|8", "SECOND|9", "THIRD|13"]);
    assert_eq!(site.select(MOVES), ["1|STAYS|6", "2|HELD|11"]);
    command(&site, "mark --table SHOP/PRICES").run().exits(0);
    copy("verify", "PRICES", story.third.last().unwrap().sequence, "ITEM,QTY\nBOLT,2\n");

    let printed = command(&site, "changes --subscriber audit").run().exits(0).stdout;
    let changes = printed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let items: Vec<_> = changes
        .filter(|change| change["table"] == "SHOP/STOCK")
        .map(|change| change["after"]["item"].clone())
        .collect();
    assert_eq!(items, ["UNREAD", "REACHED", "BACKLOG", "BOLT"]);

    site.command().args(&files).run().exits(0);
    assert!(site.faults().is_empty());
    assert_eq!(command(&site, "promote --json").run().exits(0).json()["clean"], true);
}

#[test]
fn a_promotion_with_no_upgrade_counts_on_from_the_rows() {
    let site = old_site();
    let next = site.select("max(_rrn) + 1 FROM shop.moves");
    command(&site, "promote --yes --force").run().exits(0);
    assert_eq!(site.replica.rows("INSERT INTO shop.moves DEFAULT VALUES RETURNING _rrn"), next);
    command(&site, "rejoin").run().exits(0);
    command(&site, "rejoin --yes").run().exits(0);
    assert!(site.status()["position"].is_null());
}

const CHANGES: &str = "subscription, position, cycle, undoes, change FROM jrnsync.changes";

#[test]
fn a_subscriber_reads_and_prunes_with_no_upgrade() {
    let site = old_site();
    let unread = site.select("change FROM jrnsync.changes").len();
    assert_eq!(command(&site, "feed --json").run().exits(0).json()["subscribers"][0]["unread"], unread);
    command(&site, "feed add late").run().exits(0);
    for subscriber in ["audit", "late"] {
        let read = command(&site, &format!("changes --subscriber {subscriber}")).run().exits(0);
        assert_eq!(read.stdout.lines().count(), unread);
    }
    assert!(site.select(CHANGES).is_empty());
    assert_eq!(site.select("version FROM jrnsync.format"), ["1"]);
}

#[test]
fn a_query_of_the_feed_gives_the_same_rows_to_the_same_roles_after_the_upgrade() {
    let site = old_site();
    site.replica.sql(
        r#"UPDATE jrnsync.changes SET undoes = true, cycle = 7, change = replace(change, '"cycle":null', '"cycle":"7"')
           WHERE position = 13;
           GRANT SELECT ON jrnsync.changes TO pg_monitor;
           GRANT SELECT (cycle) ON jrnsync.changes TO pg_signal_backend;
           CREATE VIEW public.mine AS SELECT change FROM jrnsync.changes"#,
    );
    let before = site.select(CHANGES);
    let upgrade = || command(&site, "mark --table SHOP/PRICES").run();
    upgrade().exits(2).says("view mine").says("Drop them");
    assert_eq!(site.select("version FROM jrnsync.format"), ["1"]);
    site.replica.sql("DROP VIEW public.mine");
    upgrade().exits(0);
    assert_eq!(site.select("version FROM jrnsync.format"), ["2"]);
    assert_eq!(site.select(CHANGES), before);
    assert_eq!(site.select("has_table_privilege('pg_monitor', 'jrnsync.changes', 'SELECT')"), ["t"]);
    let may_read =
        |column| format!("has_column_privilege('pg_signal_backend', 'jrnsync.changes', '{column}', 'SELECT')");
    assert_eq!(site.select(&["cycle", "change"].map(may_read).join(", ")), ["t|f"]);
}
