//! `failback` with a host. The stand-in runs no statement, so each test says what the host has after the commit.

use super::*;
use crate::stand_in::{Fault, JOURNAL, StandIn, Transport};

const STATEMENTS: [&str; 2] = [
    r#"UPDATE "SHOP"."STOCK" T SET "QTY" = 2 WHERE "ITEM" = 'BOLT' AND "QTY" = 1"#,
    r#"INSERT INTO "SHOP"."STOCK" ("ITEM", "QTY") VALUES ('NUT', 3)"#,
];

fn restored(transport: Transport) -> (Shop, StandIn) {
    let (mut shop, host) = (Shop::of(&[&stock()]), StandIn::over(transport));
    let bolts = shop.add(&stock(), row!["BOLT", 1]);
    host.system().append(shop.journal.entries());
    host.system().set_rows(&stock(), "STOCK", &[bolts]);
    shop.apply_new().exits(0);
    shop.replica.sql("UPDATE shop.stock SET qty = 2; INSERT INTO shop.stock VALUES ('NUT', 3)");
    (shop, host)
}

#[track_caller]
fn fail_back(shop: &Shop, host: &StandIn, flags: &[&str]) -> Outcome {
    host.used_by(shop.command("failback")).args(["--journal", JOURNAL]).args(flags).run()
}

#[test]
fn the_statements_run_in_one_transaction_and_the_result_is_compared() {
    let (shop, host) = restored(Transport::HostServer);
    fail_back(&shop, &host, &["--yes"]).exits(5).says("not promoted");
    shop.run("promote --yes").exits(0);
    fail_back(&shop, &host, &[]).exits(0).says(STATEMENTS[0]).says(STATEMENTS[1]);
    assert_eq!(host.system().under_commitment, [""; 0]);

    fail_back(&shop, &host, &["--yes"]).exits(1).says("An application still writes");
    host.system().under_commitment.clear();
    host.system().at_commit = Some(|system| {
        system.set_rows(&stock(), "STOCK", &[stock().record(1, row!["BOLT", 2]), stock().record(2, row!["NUT", 3])])
    });
    fail_back(&shop, &host, &["--yes"]).exits(0).says("1 to change, 1 to add").says("The source equals the replica");
    let system = host.system();
    assert_eq!(
        (&system.under_commitment[..], system.commits, system.rollbacks),
        (&STATEMENTS.map(String::from)[..], 2, 0)
    );
}

#[test]
fn a_row_that_has_changed_or_a_statement_that_fails_rolls_all_back() {
    let (shop, host) = restored(Transport::HostServer);
    shop.run("promote --yes").exits(0);
    host.system().finds_no_row = Some("UPDATE");
    fail_back(&shop, &host, &["--yes"]).exits(5).says("nothing was changed").says(STATEMENTS[0]).says("finds 0 rows");
    host.system().finds_no_row = None;
    host.system().fault("INSERT INTO", Fault::Fail("23505", "Duplicate key value specified."));
    fail_back(&shop, &host, &["--yes"]).exits(5).says("nothing was changed").says("Duplicate key");
    host.system().fault("INSERT INTO", Fault::Disconnect);
    fail_back(&shop, &host, &["--yes"]).exits(4).says("nothing was changed");
    host.system().fault("commit", Fault::Disconnect);
    fail_back(&shop, &host, &["--yes"]).exits(4).says("may or may not have been made");
    let system = host.system();
    assert_eq!((system.commits, system.rollbacks), (0, 2));
}

#[test]
fn a_table_that_is_not_proven_goes_back_only_by_force() {
    let (shop, host) = restored(Transport::HostServer);
    shop.replica.sql("TRUNCATE shop.stock");
    shop.run("promote --yes").exits(0);
    fail_back(&shop, &host, &["--yes"]).exits(5).says("not proven: SHOP/STOCK");
    assert_eq!(host.system().commits, 0);
    host.system().at_commit = Some(|system| system.set_rows(&stock(), "STOCK", &[]));
    fail_back(&shop, &host, &["--yes", "--force"]).exits(0).says("1 rows to remove");
}

#[test]
fn a_data_area_and_a_counter_follow_the_commit_and_a_failure_there_is_told() {
    let (mut shop, host) = (Shop::of(&[&heads()]), StandIn::over(Transport::HostServer));
    shop.add_area(&DataArea::decimal("SHOP/NEXTORD", 9, 0, 1000));
    host.system().append(shop.journal.entries());
    host.system().set_rows(&heads(), "HEADS", &[]);
    host.system().add_data_area("SHOP/NEXTORD", ["*DEC", "9", "0", "7"], &[]);
    let area = [("OBJECT_LIBRARY", "SHOP"), ("OBJECT_NAME", "NEXTORD"), ("OBJECT_TYPE", "*DTAARA")];
    let journal = [("JOURNAL_LIBRARY", "JRNLIB"), ("JOURNAL_NAME", "JRN"), ("JOURNAL_IMAGES", "*BOTH")];
    host.system().add_to_view("QSYS2.JOURNALED_OBJECTS", &[area, journal].concat());
    shop.fail_over("INSERT INTO shop.heads (code) VALUES ('A')");

    host.system().fault("RESTART WITH 2", Fault::Fail("42501", "Not authorized to object HEADS."));
    fail_back(&shop, &host, &["--yes"]).exits(5).says("the rows are committed").says("Not authorized");
    let system = host.system();
    assert!(matches!(&system.under_commitment[..], [only] if only.starts_with("INSERT")) && system.commits == 1);
    assert!(system.statements.last().unwrap().contains("CHGDTAARA DTAARA(SHOP/NEXTORD) VALUE(1000)"));
}

#[test]
fn mapepire_gives_a_script_and_runs_none() {
    let (shop, host) = restored(Transport::Mapepire);
    shop.run("promote --yes").exits(0);
    fail_back(&shop, &host, &[]).exits(0).says(STATEMENTS[0]);
    fail_back(&shop, &host, &["--yes"]).exits(2).says("--yes needs --system");
}
