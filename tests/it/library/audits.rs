use super::*;

#[test]
fn an_audit_finds_a_stray_write_and_mends_it_only_if_told_to() {
    let mut site = in_step(&["--audit-every", "1s"]);
    let proven_at = |site: &Site| site.status()["tables"][0]["proven_at"].as_str().unwrap().to_owned();
    let first = proven_at(&site);
    site.wait_until("T0 is proven again", || proven_at(&site) != first);
    site.command(&["status"]).run().says("Oldest proof  ");
    assert!(site.sync.as_ref().unwrap().metric("table_proof_age_seconds table=\"PRODLIB/T1\"") > 0.0);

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
fn a_table_that_a_dba_drops_is_loaded_again() {
    let mut site = in_step(&[]);
    site.replica.sql("DROP TABLE prodlib.t1");
    site.settle();
    assert_eq!((copied(&site), site.judge_table("T1")), (vec!["T1".into()], true));
}
