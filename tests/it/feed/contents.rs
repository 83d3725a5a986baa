//! Which changes the feed has, and what it says of them.

use jrnsync::row;
use serde_json::json;

use super::Site;
use crate::writer::{Column, NO_CYCLE, Value};

#[test]
fn a_change_says_who_did_what_with_every_digit() {
    let mut site = Site::feeding("");
    site.journal = crate::writer::Journal::starting_at(18_446_744_073_709_551_000);
    let bolts = site.journal.insert(NO_CYCLE, &site.stock, row!["BOLT", "12345678901234567890123456789.01"]);
    let cycle = site.journal.begin();
    site.journal.insert(cycle, &site.notes, &[Value::Null]);
    site.journal.update(cycle, &bolts, row!["B\"LT", "-0.10"]);
    site.journal.commit(cycle);
    site.catch_up().run().exits(0);

    let changes = site.changes("--all");
    let expected = json!({
        "id": "default:0:18446744073709551004",
        "subscription": "default",
        "transaction": "18446744073709551005",
        "number": 2,
        "cycle": "18446744073709551001",
        "sequence": "18446744073709551004",
        "time": "2026-03-14 07:00:00.005081",
        "table": "SHOP/STOCK",
        "target": "shop.stock",
        "member": "STOCK",
        "record": "1",
        "job": "104201/CLERK/QPADEV0001",
        "user": "CLERK",
        "program": "ORDENTRY",
        "operation": "update",
        "key_before": {"item": "BOLT"},
        "key_after": {"item": "B\"LT"},
        "before": {"item": "BOLT", "qty": "12345678901234567890123456789.01"},
        "after": {"item": "B\"LT", "qty": "-0.10"},
        "action": "applied",
    });
    assert_eq!(changes[2], expected);
    assert_eq!(changes[1]["after"], json!({"text": null, "_rrn": "1"}));
}

#[test]
fn changes_come_unfolded_in_the_order_of_commits_and_only_once() {
    let mut site = Site::feeding("");
    let (slow, quick) = (site.journal.begin(), site.journal.begin());
    let nut = site.journal.insert(slow, &site.stock, row!["NUT", 1]);
    let bolt = site.journal.insert(quick, &site.stock, row!["BOLT", 1]);
    let bolt = site.journal.update(quick, &bolt, row!["BOLT", 2]);
    site.journal.delete(quick, &bolt);
    site.journal.commit(quick);
    let first = site.extract();
    site.applying(&first).run().exits(0);
    assert_eq!(site.story("--subscriber a"), ["insert BOLT applied", "update BOLT applied", "delete BOLT applied"]);

    site.journal.update(slow, &nut, row!["NUT", 2]);
    site.journal.truncate(slow, &site.notes);
    site.journal.commit(slow);
    site.journal.clear_member(&site.stock);
    site.catch_up().args([&first]).run().exits(0);
    assert_eq!(
        site.story("--subscriber a"),
        ["insert NUT applied", "update NUT applied", "clear applied", "clear applied"]
    );
}

#[test]
fn work_that_was_undone_never_appears() {
    for (flags, expected) in [
        ("", &["insert KEPT applied", "update KEPT applied", "insert HALF applied"][..]),
        ("--only-operations delete", &[]),
        ("--only-operations insert", &["insert KEPT applied", "insert HALF applied"]),
    ] {
        let mut site = Site::feeding(flags);
        let Site { journal, stock, .. } = &mut site;
        let lost = journal.begin();
        journal.insert(lost, stock, row!["LOST", 1]);
        journal.rollback(lost);
        let cycle = journal.begin();
        let kept = journal.insert(cycle, stock, row!["KEPT", 1]);
        let kept = journal.update(cycle, &kept, row!["KEPT", 2]);
        for marked in [true, false] {
            let savepoint = if marked { journal.savepoint(cycle) } else { journal.unmarked_savepoint(cycle) };
            journal.insert(cycle, stock, row!["UNDONE", 1]);
            let changed = journal.update(cycle, &kept, row!["UNDONE2", 3]);
            journal.delete(cycle, &changed);
            journal.rollback_to(savepoint);
        }
        journal.commit(cycle);
        let broken = journal.begin();
        journal.insert(broken, stock, row!["HALF", 1]);
        journal.insert(broken, stock, row!["UNDONE", 1]);
        journal.rollback_incompletely(broken, 1);
        site.catch_up().run().exits(0);
        assert_eq!(site.story("--all"), expected, "{flags}");
    }
}

#[test]
fn a_transaction_of_several_batches_keeps_its_numbers_its_repairs_and_its_undoing() {
    const ROWS: usize = 15_000;
    let mut site = Site::feeding("");
    let Site { journal, stock, .. } = &mut site;
    let cycle = journal.begin();
    (0..ROWS).for_each(|item| drop(journal.insert(cycle, stock, row![item.to_string().as_str(), 1])));
    journal.insert(cycle, stock, row!["0", 2]);
    let savepoint = journal.unmarked_savepoint(cycle);
    (0..ROWS / 2).for_each(|item| drop(journal.insert(cycle, stock, row![format!("X{item}").as_str(), 1])));
    journal.rollback_to(savepoint);
    journal.commit(cycle);
    site.catch_up().run().exits(0);

    let changes = site.changes("--all");
    assert!(changes.iter().map(|change| change["number"].as_u64().unwrap()).eq(1..=ROWS as u64 + 1));
    assert_eq!(changes.iter().position(|change| change["action"] != "applied"), Some(ROWS));
}

#[test]
fn only_the_change_that_needed_a_repair_is_called_repaired() {
    for constraint in ["", "CREATE UNIQUE INDEX ON shop.stock (item, qty)"] {
        let mut site = Site::feeding("");
        site.stock_up(&["THERE"]);
        site.replica.sql(constraint);
        let Site { journal, stock, .. } = &mut site;
        let there = journal.insert(NO_CYCLE, stock, row!["THERE", 2]);
        journal.update(NO_CYCLE, &there, row!["THERE", 3]);
        let missing = journal.update(NO_CYCLE, &stock.record(9, row!["MISSING", 1]), row!["MISSING", 2]);
        journal.delete(NO_CYCLE, &missing);
        journal.delete(NO_CYCLE, &missing);
        journal.clear_member(stock);
        site.catch_up().run().exits(0);
        let expected = [
            "insert THERE applied",
            "insert THERE repaired",
            "update THERE applied",
            "update MISSING repaired",
            "delete MISSING applied",
            "delete MISSING repaired",
            "clear applied",
        ];
        assert_eq!(site.story("--all"), expected);
    }
}

#[test]
fn a_change_that_went_ahead_of_its_row_is_still_called_repaired() {
    let mut site = Site::feeding("");
    site.stock_up(&["FIRST", "LATER"]);
    let Site { journal, stock, .. } = &mut site;
    let cycle = journal.begin();
    // The feed's changes leave in parts of 8 MiB, which is about 18,000 of these.
    for item in ["FIRST", "LATER"] {
        journal.insert(cycle, stock, row![item, 2]);
        (0..25_000).for_each(|number| _ = journal.insert(cycle, stock, row![format!("{}{number}", &item[..1]), 1]));
    }
    journal.commit(cycle);
    site.catch_up().run().exits(0);
    let repaired: Vec<_> = site.story("--all").into_iter().filter(|told| !told.ends_with("applied")).collect();
    assert_eq!(repaired, ["insert FIRST repaired", "insert LATER repaired"]);
}

#[test]
fn a_number_that_comes_again_after_a_restart_has_its_own_id_and_action() {
    let mut site = Site::feeding("");
    site.journal = crate::writer::Journal::starting_at(2);
    site.journal.insert(NO_CYCLE, &site.stock, row!["BOLT", 1]);
    site.journal.skip_numbers(100);
    site.journal.restart_numbers();
    site.journal.insert(NO_CYCLE, &site.stock, row!["BOLT", 2]);
    site.catch_up().run().exits(0);
    let told: Vec<_> = site.changes("--all").iter().map(|change| json!([change["id"], change["action"]])).collect();
    assert_eq!(told, [json!(["default:0:2", "applied"]), json!(["default:1:2", "repaired"])]);
}

#[test]
fn a_stale_tables_changes_appear_once_with_their_bytes_and_not_again_when_it_resumes() {
    let mut site = Site::feeding("");
    site.stock_up(&["BOLT"]);
    let wider = site.stock.adding(Column::char("BIN", 2));
    site.journal.alter(NO_CYCLE, &site.stock);
    site.journal.insert(NO_CYCLE, &wider, row!["NUT", 1, "A1"]);
    site.catch_up().args(["--on-table-error", "stale"]).run().exits(5);
    wider.write_map(site.folder.join("maps")).unwrap();
    site.journal.insert(NO_CYCLE, &wider, row!["PIN", 1, "A2"]);
    site.catch_up().run().exits(0);

    assert_eq!(site.replica.rows("SELECT item FROM shop.stock ORDER BY 1"), ["BOLT", "NUT", "PIN"]);
    assert_eq!(site.story("--all"), ["insert BOLT applied", "insert skipped-stale", "insert PIN applied"]);
    let raw = &site.changes("--all")[1]["raw_after"];
    assert_eq!(raw, "D5E4E340404040400000000000000000000000000000100FC1F1");
}

#[test]
fn a_minimized_update_has_its_whole_key_and_only_the_fields_that_it_carries() {
    let mut site = Site::feeding("--only-operations update");
    let bolts = site.journal.insert(NO_CYCLE, &site.stock, row!["BOLT", 1]);
    site.journal.row_entry(NO_CYCLE, "R UB", &bolts);
    let after = site.journal.row_entry(NO_CYCLE, "R UP", &site.stock.record(1, row!["", 2]));
    (after.minimized, after.nulls) = (2, "90".to_owned());
    site.catch_up().run().exits(0);
    let change = &site.changes("--all")[0];
    assert_eq!(json!([change["key_after"], change["after"]]), json!([{"item": "BOLT"}, {"qty": "2.00"}]));
}

#[test]
fn the_feed_can_be_limited_to_tables_and_operations() {
    let mut site = Site::feeding("--only-tables shop/stock --only-operations Delete,clear");
    let bolts = site.journal.insert(NO_CYCLE, &site.stock, row!["BOLT", 1]);
    site.journal.insert(NO_CYCLE, &site.stock, row!["NUT", 1]);
    site.journal.delete(NO_CYCLE, &bolts);
    site.journal.clear_member(&site.notes);
    site.catch_up().run().exits(0);
    assert_eq!(site.story("--all"), ["delete BOLT applied"]);
    assert_eq!(site.replica.rows("SELECT item FROM shop.stock"), ["NUT"]);
}

#[test]
fn instead_of_the_tables_no_table_is_created_or_called_proven() {
    let mut site = Site::feeding("--instead-of-tables");
    site.journal.clear_member(&site.stock);
    site.stock_up(&["BOLT"]);
    assert_eq!(site.story("--all"), ["clear feed-only", "insert BOLT feed-only"]);
    assert_eq!(site.replica.rows("SELECT count(*) FROM pg_tables WHERE schemaname = 'shop'"), ["0"]);
    let status = site.command("status --json").run().exits(0).json();
    assert_eq!(status["unproven_tables"], json!(["SHOP/NOTES", "SHOP/STOCK"]));
}

#[test]
fn the_feed_is_off_until_it_is_turned_on_and_changes_only_on_purpose() {
    let mut site = Site::new();
    site.command("changes --all").run().exits(2).says("jrnsync feed on");
    site.stock_up(&["EARLY"]);
    site.command("changes --subscriber a").run().exits(2).says("jrnsync feed on");
    site.command("feed on --instead-of-tables").run().exits(2).says("--yes");
    site.command("feed on").run().exits(0).says("on, beside");
    site.command("feed on").run().exits(0);
    site.command("feed on --only-operations delete").run().exits(2).says("other settings");
    site.command("feed off").env("JRNSYNC_YES", "true").run().exits(2).says("--yes");
    site.stock_up(&["BOLT"]);
    site.command("feed off --yes").run().exits(0);
    site.stock_up(&["LATE"]);
    assert_eq!(site.story("--subscriber a"), ["insert BOLT applied"]);
}

#[test]
fn a_load_replays_what_was_kept_and_repeats_none_of_it_in_the_feed() {
    for flags in ["", "--instead-of-tables"] {
        let mut site = Site::feeding(flags);
        site.stock_up(&["BOLT"]);
        site.command("mark --table SHOP/STOCK").run().exits(0);
        site.stock_up(&["NUT"]);
        let copy = site.folder.write("stock.csv", "ITEM,QTY\nBOLT,1\n");
        site.command("load --table SHOP/STOCK --maps").args([site.folder.join("maps"), copy]).run().exits(0);
        assert_eq!(site.replica.rows("SELECT item FROM shop.stock ORDER BY 1"), ["BOLT", "NUT"], "{flags}");
        assert_eq!(site.changes("--all").len(), 2);
    }
}
