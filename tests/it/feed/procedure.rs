//! The user's procedure.

use jrnsync::row;
use serde_json::json;

use super::Site;
use crate::support::wait_until;
use crate::writer::NO_CYCLE;

pub fn audited() -> Site<'static> {
    let site = Site::new();
    site.replica.sql(include_str!("../../../examples/audit-log.sql"));
    site.command("feed on --procedure AUDIT.record").run().exits(0).says("audit.record");
    site
}

#[test]
fn the_example_logs_each_change_and_nothing_is_kept_without_a_subscriber() {
    let mut site = audited();
    let cycle = site.journal.begin();
    let bolts = site.journal.insert(cycle, &site.stock, row!["BOLT", 1]);
    site.journal.update(cycle, &bolts, row!["BOLT", "2.50"]);
    site.journal.commit(cycle);
    site.catch_up().run().exits(0);
    let columns = "SELECT user_name, key, column_name, old_value, new_value FROM audit.changed_columns";
    assert_eq!(site.replica.rows(columns), [r#"CLERK|{"item": "BOLT"}|qty|1.00|2.50"#]);
    assert_eq!(site.overview()["kept"], 0);

    site.command("feed add a").run().exits(0);
    site.stock_up(&["NUT"]);
    assert_eq!(site.story("--subscriber a"), ["insert NUT applied"]);
    assert_eq!(site.replica.rows("SELECT operation FROM audit.log ORDER BY position"), ["insert", "update", "insert"]);
}

#[test]
fn a_failing_procedure_stops_before_its_transaction_and_makes_no_table_stale() {
    let mut site = audited();
    site.replica.sql("ALTER TABLE audit.log ADD CONSTRAINT picky CHECK (after->>'item' <> 'BAD')");
    site.journal.insert(NO_CYCLE, &site.stock, row!["BEFORE", 1]);
    let cycle = site.journal.begin();
    site.journal.insert(cycle, &site.stock, row!["WITH", 1]);
    site.journal.insert(cycle, &site.stock, row!["BAD", 1]);
    site.journal.commit(cycle);
    site.journal.insert(NO_CYCLE, &site.stock, row!["AFTER", 1]);
    let extract = site.extract();
    let run = || site.applying(&extract).args(["--on-table-error", "stale"]).run();
    let logged = "SELECT after->>'item' FROM audit.log ORDER BY position";

    run().exits(5).says("procedure audit.record failed").says("entry 1004 (insert of SHOP/STOCK)").says("picky");
    site.replica.sql("ALTER TABLE audit.log DROP CONSTRAINT picky; ALTER PROCEDURE audit.record RENAME TO gone");
    run().exits(5).says("does not exist");
    assert_eq!([site.replica.rows("SELECT item FROM shop.stock"), site.replica.rows(logged)], [["BEFORE"]; 2]);
    assert_eq!(site.command("status --json").run().json()["stale_tables"], json!([]));

    site.command("feed on --procedure audit.gone --yes").run().exits(0);
    run().exits(0);
    assert_eq!(site.replica.rows(logged), ["BEFORE", "WITH", "BAD", "AFTER"]);
}

#[test]
fn a_procedure_that_is_not_there_is_refused_at_once() {
    let site = Site::new();
    for name in ["audit.record", "a.b.c.d", "x(jsonb)", "\"open", "to_jsonb"] {
        site.command("feed on --procedure").args([name]).run().exits(2).says("has no procedure");
    }
    assert_eq!(site.overview()["settings"], json!(null));
}

#[test]
fn a_running_sync_takes_up_new_settings_and_outlasts_a_failing_procedure() {
    let mut site = Site::new();
    let (inbox, maps) = (site.folder.join("inbox"), site.folder.join("maps"));
    std::fs::create_dir(&inbox).unwrap();
    let sync = site.command("sync --listen 127.0.0.1:0").args(["--watch", &inbox, "--maps", &maps]).spawn();
    let upload = |site: &mut Site, item: &str| {
        site.journal.insert(NO_CYCLE, &site.stock, row![item, 1]);
        std::fs::rename(site.extract(), format!("{inbox}/{item}.bin")).unwrap();
    };
    let applied = |site: &Site, rows: &str| {
        site.replica.try_sql("SELECT count(*) FROM shop.stock").is_ok_and(|count| count.trim() == rows)
    };
    upload(&mut site, "EARLY");
    wait_until("the first is applied", || applied(&site, "1"));

    site.replica.sql(include_str!("../../../examples/audit-log.sql"));
    site.replica.sql("ALTER TABLE audit.log ADD CONSTRAINT picky CHECK (false)");
    site.command("feed on --procedure audit.record").run().exits(0);
    upload(&mut site, "BOLT");
    sync.wait_for("picky");
    assert!(applied(&site, "1"));
    site.replica.sql("ALTER TABLE audit.log DROP CONSTRAINT picky");
    wait_until("the second is applied", || applied(&site, "2"));
    assert_eq!(site.replica.rows("SELECT key->>'item', action FROM audit.log"), ["BOLT|applied"]);
}
