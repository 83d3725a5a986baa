use super::*;
use crate::support::Folder;

#[test]
fn an_audit_finds_a_stray_write_and_mends_it_only_if_told_to() {
    let mut site = in_step(&["--audit-every", "1s"]);
    let proven_at = |site: &Site| site.status()["tables"][0]["proven_at"].as_str().unwrap().to_owned();
    let first = proven_at(&site);
    site.wait_until("T0 is proven again", || proven_at(&site) != first);
    site.command(&["status"]).run().says("Oldest proof  ");
    let age = || site.sync.as_ref().unwrap().metric("table_proof_age_seconds table=\"PRODLIB/T1\"");
    site.wait_until("the metrics have its age", || age() > 0.0);

    site.replica.sql("UPDATE prodlib.t1 SET qty = -1");
    site.wait_for_state("T1", "verify found differences");
    site.sync.as_ref().unwrap().process.wait_for("PRODLIB/T1: the audit found 0 missing, 0 extra");
    let second = proven_at(&site);
    site.wait_until("the audits go on", || proven_at(&site) != second);
    assert_eq!(site.replica.sql("SELECT DISTINCT qty FROM prodlib.t1"), "-1");

    site.flags.push("--auto-repair".into());
    site.restart();
    site.settle();
    site.sync.as_ref().unwrap().process.wait_for("PRODLIB/T1: repaired 0 missing");
}

#[test]
fn after_a_rejoin_it_audits_the_tables_and_overwrites_no_row_that_has_not_gone_back() {
    let mut site = in_step(&[]);
    site.kill();
    site.command(&["promote", "--yes"]).run().exits(0);
    let out = Folder::new();
    site.command(&["export", "--format", "csv", "--out", out.path()]).run().exits(0).says("PRODLIB.T3.csv");
    site.replica.sql("UPDATE prodlib.t1 SET qty = -1");
    site.rejoin();
    assert_eq!(site.status()["library"]["unlisted"], serde_json::json!(["PRODLIB"]));

    site.source.write("T3");
    site.publish();
    site.restart();
    site.wait_for_state("T1", "verify found differences");
    site.wait_until("the others are proven", || ["T0", "T2", "T3"].iter().all(|name| site.judge_table(name)));
    assert_eq!(site.replica.sql("SELECT DISTINCT qty FROM prodlib.t1"), "-1");
    site.sync.as_ref().unwrap().process.wait_for("PRODLIB/T2: audited");
    site.sync.as_ref().unwrap().process.wait_for("PRODLIB/T3: loaded");
}

#[test]
fn a_table_that_a_dba_drops_is_loaded_again() {
    let mut site = in_step(&[]);
    site.replica.sql("DROP TABLE prodlib.t1");
    site.settle();
    assert_eq!((copied(&site), site.judge_table("T1")), (vec!["T1".into()], true));
}
