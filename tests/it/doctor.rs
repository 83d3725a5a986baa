//! `jrnsync doctor`. Where a fix is SQL, the tests run it.

use jrnsync::demo::writer::{Column, Format, Journal, NO_CYCLE, Outfile, Slot, Table};
use jrnsync::demo::{Server, ServerOptions};
use jrnsync::row;
use serde_json::Value;

use crate::stand_in::{JOURNAL, StandIn};
use crate::support::{Folder, Jrnsync, Replica, Site, jrnsync};

fn items() -> Table {
    Table::new("SHOP/ITEMS", [Column::packed("ID", 5, 0), Column::char("NAME", 20)]).key(&["ID"])
}

fn doctor(site: &Site) -> Jrnsync {
    jrnsync(["doctor", "--maps", &site.folder.join("maps"), "--target", &site.replica.url()])
}

/// Without those about the shared test server, which does not wait for its disk.
#[track_caller]
fn findings(command: Jrnsync) -> Vec<Value> {
    let mut findings = command.args(["--json"]).run().json()["findings"].as_array().unwrap().clone();
    findings.retain(|finding| {
        !["fsync", "full-page-writes", "synchronous-commit"].iter().any(|check| finding["check"] == *check)
    });
    findings
}

fn checks(findings: &[Value]) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    findings.iter().map(|finding| text(&finding["severity"]) + " " + &text(&finding["check"])).collect()
}

#[track_caller]
fn run_fixes(replica: &Replica, findings: &[Value]) {
    for finding in findings {
        replica.server.sql(Server::SUPERUSER, &replica.name, finding["fix"].as_str().unwrap()).unwrap();
    }
}

#[test]
fn a_sound_server_passes_untouched_and_its_standby_does_not() {
    let server = Server::launch(&ServerOptions { durable: true, ..ServerOptions::default() }).unwrap();
    let (replica, maps) = (Replica::on(&server), Folder::new());
    items().write_map(maps.path()).unwrap();
    let doctor = |url: &str| jrnsync(["doctor", "--maps", maps.path(), "--target", url]).run();
    assert_eq!(doctor(&replica.url()).exits(0).stdout, "Checked: maps, replica. Nothing must be fixed.\n");
    assert_eq!(replica.rows("SELECT count(*) FROM pg_namespace WHERE nspname IN ('jrnsync', 'shop')"), ["0"]);

    let standby = server.standby().unwrap();
    doctor(&standby.url(&replica.name, &replica.name)).exits(5).says("is a standby");
    replica.sql("ALTER ROLE CURRENT_USER SET synchronous_commit = off");
    doctor(&replica.url()).exits(0).says("SET synchronous_commit = on");
    server
        .sql(Server::SUPERUSER, "postgres", "CREATE DATABASE old ENCODING LATIN1 LOCALE 'C' TEMPLATE template0")
        .unwrap();
    doctor(&server.url(Server::SUPERUSER, "old")).exits(5).says("encoding is LATIN1");
    server.stop().unwrap();
    doctor(&replica.url()).exits(4).says("cannot connect");
}

#[test]
fn a_server_that_skips_its_disk_or_has_a_newer_format_must_be_fixed() {
    let site = Site::new(&[&items()]);
    doctor(&site).run().exits(5).says("ALTER SYSTEM SET fsync = on");
    site.apply(&[]).exits(0);
    site.replica.sql("UPDATE jrnsync.format SET version = 99");
    assert_eq!(checks(&findings(doctor(&site))), ["problem format"]);
}

#[test]
fn the_fixes_give_a_role_the_rights_that_it_needs() {
    let (site, mut journal) = (Site::new(&[&items()]), Journal::new());
    let name = &site.replica.name;
    site.replica.server.sql(Server::SUPERUSER, name, &format!("ALTER DATABASE {name} OWNER TO postgres")).unwrap();
    assert_eq!(checks(&findings(doctor(&site))), ["problem rights"; 2]);
    let table = "CREATE SCHEMA shop; CREATE TABLE shop.items (id int PRIMARY KEY, name text)";
    site.replica.server.sql(Server::SUPERUSER, name, table).unwrap();
    let found = findings(doctor(&site));
    assert_eq!(checks(&found), ["problem rights"; 3]);
    run_fixes(&site.replica, &found);
    assert!(findings(doctor(&site)).is_empty());
    journal.insert(NO_CYCLE, &items(), row![1, "BOLT"]);
    site.apply(&journal.take()).exits(0);
}

#[test]
fn the_fixes_make_an_existing_table_fit_its_map() {
    let site = Site::new(&[&items()]);
    site.replica.sql(
        "CREATE SCHEMA shop; CREATE UNLOGGED TABLE shop.items (id smallint, \"odd \"\"one\" text NOT NULL UNIQUE);
         CREATE UNLOGGED TABLE shop.notes (item text CONSTRAINT about REFERENCES shop.items (\"odd \"\"one\"));
         CREATE TRIGGER quiet BEFORE UPDATE ON shop.items FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()",
    );
    let found = findings(doctor(&site));
    let expected = ["column", "column", "not-null", "unlogged", "key-index"].map(|check| format!("problem {check}"));
    assert_eq!(checks(&found), [&expected[..], &["advice journal-order".to_owned()]].concat());
    doctor(&site).run().says("the foreign key about, the trigger quiet, the unique index").says("would round or cut");
    run_fixes(&site.replica, &found);
    assert!(findings(doctor(&site)).is_empty());
}

#[test]
fn the_fixes_free_generated_columns_add_indexes_and_allow_temporary_tables() {
    let columns = [Column::integer("ID"), Column::integer("TICKET"), Column::integer("TWICE")];
    let site = Site::new(&[&Table::new("SHOP/ITEMS", columns).key(&["ID"]).with(r#"indexes = [["TWICE"]]"#)]);
    site.replica.sql(&format!(
        "CREATE SCHEMA shop; REVOKE TEMPORARY ON DATABASE {} FROM PUBLIC, CURRENT_USER;
         CREATE TABLE shop.items (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
           ticket int GENERATED ALWAYS AS IDENTITY UNIQUE, twice int GENERATED ALWAYS AS (id * 2) STORED)",
        site.replica.name
    ));
    let found = findings(doctor(&site));
    let expected = ["problem rights", "problem column", "problem column", "advice column", "advice index"];
    assert_eq!(checks(&found), expected);
    doctor(&site).run().says("GRANT TEMPORARY").says("GENERATED ALWAYS");
    run_fixes(&site.replica, &found);
    assert!(findings(doctor(&site)).is_empty());
}

#[test]
fn a_foreign_key_brings_the_advice_to_grant_the_replication_role() {
    let site = Site::new(&[&items()]);
    site.replica.sql(
        "CREATE SCHEMA shop; CREATE TABLE shop.names (name text PRIMARY KEY);
         CREATE TABLE shop.items (id int PRIMARY KEY, name text UNIQUE REFERENCES shop.names)",
    );
    if site.select("current_setting('server_version_num')::int >= 150000") == ["t"] {
        assert_eq!(checks(&findings(doctor(&site))), ["advice replication-role"]);
        doctor(&site).run().says("GRANT SET ON PARAMETER session_replication_role TO").says("Triggers still fire");
        site.replica.allow_replication_role();
    }
    assert!(findings(doctor(&site)).is_empty());
}

#[test]
fn progress_is_told_amid_many_tables_and_each_finding_keeps_its_table() {
    let table = |number| Table::new(&format!("SHOP/T{number:03}"), [Column::integer("ID")]).key(&["ID"]);
    let site = Site::new(&(0..502).map(table).collect::<Vec<_>>().iter().collect::<Vec<_>>());
    site.replica.sql("CREATE SCHEMA shop; CREATE TABLE shop.t501 (id int PRIMARY KEY, own int NOT NULL)");
    let outcome = doctor(&site).run().says("checked 500 of 502 tables");
    outcome.says("shop.t501: its column \"own\" is NOT NULL").says("2 must be fixed");
}

#[test]
fn a_table_of_another_subscription_is_a_problem() {
    let (site, mut journal) = (Site::new(&[&items()]), Journal::new());
    journal.insert(NO_CYCLE, &items(), row![1, "BOLT"]);
    site.apply_with(&journal.take(), &["--subscription", "branch"]).exits(0);
    assert!(checks(&findings(doctor(&site))).contains(&"problem shared-table".to_owned()));
}

#[test]
fn a_changed_map_and_a_stale_table_are_told() {
    let (site, mut journal) = (Site::new(&[&items()]), Journal::new());
    journal.insert(NO_CYCLE, &items(), row![1, "BOLT"]);
    site.apply(&journal.take()).exits(0);
    site.map(&items().adding(Column::char("BIN", 3)));
    assert_eq!(checks(&findings(doctor(&site))), ["advice map-changed"]);
    site.folder
        .write(&format!("maps/{}.toml", items().source().replace('/', ".")), items().map().replace("char(", "char(1"));
    assert_eq!(checks(&findings(doctor(&site))), ["advice map-changed"]);
    site.map(&items().with("members = \"all\""));
    assert_eq!(checks(&findings(doctor(&site))), ["problem map-changed"]);
    site.map(&items());
    journal.table_entry(NO_CYCLE, "D DZ", &items());
    let file = site.file(&journal.take());
    assert_eq!(checks(&findings(doctor(&site).args([&file]))), ["problem stale"]);
    site.catch_up(&[&file]).exits(5);
    assert_eq!(checks(&findings(doctor(&site))), ["problem stale"]);
    site.folder.write("maps/broken.toml", "source =");
    assert_eq!(checks(&findings(doctor(&site)))[0], "problem maps");
}

#[test]
fn an_extracts_options_are_judged_without_a_replica() {
    let site = Site::new(&[&items()]);
    let judge = |format: Format, write: &dyn Fn(&mut Journal)| {
        let mut journal = Journal::new();
        write(&mut journal);
        journal.entry(NO_CYCLE, "J XP");
        let file = site.file_as(format, &journal.take());
        findings(jrnsync(["doctor", &file, "--maps", &site.folder.join("maps"), "--journal", "jrnlib/jrn"]))
    };
    let insert = |journal: &mut Journal| drop(journal.insert(NO_CYCLE, &items(), row![1, "BOLT"]));
    assert!(judge(Format::outfile(5), &insert).is_empty());
    assert_eq!(checks(&judge(Format::outfile(1), &insert)), ["advice outfile-type"]);

    let cut = judge(Outfile::new(5).data(Slot::Varying(10)).into(), &insert);
    assert_eq!(checks(&cut), ["problem slots"]);
    assert!(cut[0]["fix"].as_str().unwrap().starts_with("DSPJRN JRN(JRNLIB/JRN)"));

    let after_only = judge(Format::outfile(5), &|journal| {
        let bolt = journal.insert(NO_CYCLE, &items().after_images_only(), row![1, "BOLT"]);
        let nut = journal.update(NO_CYCLE, &bolt, row![1, "NUT"]);
        journal.delete(NO_CYCLE, &nut);
    });
    assert_eq!(checks(&after_only), ["problem before-images", "problem stop"]);
    assert!(after_only.iter().all(|one| one["fix"] == "CHGJRNOBJ OBJ((SHOP/ITEMS *FILE)) ATR(*IMAGES) IMAGES(*BOTH)"));

    let minimized = judge(Format::outfile(5), &|journal| {
        journal.row_entry(NO_CYCLE, "R PT", &items().record(1, row![1, "BOLT"])).minimized = 1;
        journal.insert(NO_CYCLE, &Table::new("SHOP/OTHER", [Column::char("A", 1)]), row!["A"]);
    });
    assert_eq!(checks(&minimized), ["problem stop", "advice unmapped"]);
    assert_eq!(minimized[0]["fix"], "CHGJRN JRN(JRNLIB/JRN) JRNRCV(*GEN) MINENTDTA(*NONE)");
    jrnsync(["doctor", &site.folder.write("notes.txt", "hello")]).run().exits(5).says("not a journal extract");
}

#[test]
fn an_extract_that_catch_up_would_refuse_is_a_problem() {
    let (site, mut journal) = (Site::new(&[&items()]), Journal::new());
    let cycle = journal.begin();
    journal.insert(cycle, &items(), row![1, "BOLT"]);
    journal.commit(cycle);
    let whole = journal.take();
    assert_eq!(
        checks(&findings(doctor(&site).args([site.file(&whole[1..2])]))),
        ["problem refused", "advice journal-codes"]
    );
    site.apply(&whole).exits(0);
    journal.switch_receiver();
    journal.switch_receiver();
    doctor(&site).args([site.file(&journal.take()[3..])]).run().says("follows receiver JRNLIB/RCV0002");
}

fn a_live_hosts_journal_and_files_are_judged() {
    let named = |name: &str| Table::new(&format!("SHOP/{name}"), [Column::packed("ID", 5, 0)]).key(&["ID"]);
    let (away, off) = (named("AWAY"), named("OFF"));
    let (site, host, mut journal) = (Site::new(&[&items(), &away, &off]), StandIn::start(), Journal::new());
    journal.insert(NO_CYCLE, &items(), row![1, "BOLT"]);
    site.apply(journal.entries()).exits(0);
    journal.switch_receiver();
    let mut system = host.system();
    system.append(&journal.take());
    system.delete_receiver(1);
    let own = [("JOURNAL_LIBRARY", "JRNLIB"), ("JOURNAL_NAME", "JRN")];
    let options =
        [("MINIMIZE_ESD_FOR_FILES", "FILE"), ("DELETE_RECEIVER_OPTION", "YES"), ("MANAGE_RECEIVER_OPTION", "SYSTEM")];
    system.add_to_view("QSYS2.JOURNAL_INFO", &[&own[..], &options].concat());
    for (file, journal, images) in [("ITEMS", "JRN", "*AFTER"), ("AWAY", "OTHER", "*BOTH")] {
        let object = [("OBJECT_LIBRARY", "SHOP"), ("OBJECT_TYPE", "*FILE"), ("OBJECT_NAME", file)];
        system.add_to_view(
            "QSYS2.JOURNALED_OBJECTS",
            &[object, [own[0], ("JOURNAL_NAME", journal), ("JOURNAL_IMAGES", images)]].concat(),
        );
    }
    system.set_rows(&items(), "ITEMS", &[]);
    system.set_rows(&away, "AWAY", &[]);
    system.set_rows(&off.adding(Column::char("NEW", 2)), "OFF", &[]);
    drop(system);

    let found = findings(host.used_by(doctor(&site)).args(["--journal", JOURNAL]));
    let expected = [
        "minimized",
        "deletes-receivers",
        "receiver-lost",
        "other-journal",
        "before-images",
        "not-journaled",
        "layout",
    ];
    let found: Vec<_> = found.into_iter().filter(|finding| finding["check"] != "assumption").collect();
    assert_eq!(checks(&found), expected.map(|check| format!("problem {check}")));
    assert_eq!(found[5]["fix"], "STRJRNPF FILE(SHOP/OFF) JRN(JRNLIB/JRN) IMAGES(*BOTH) OMTJRNE(*OPNCLO)");
    assert!(host.system().statements.iter().all(|sql| sql.starts_with("SELECT ") || sql.starts_with("WITH ")));
    host.system().fault("JOURNAL_INFO", crate::stand_in::Fault::Disconnect);
    host.used_by(doctor(&site)).args(["--journal", JOURNAL]).run().exits(4);
}

crate::stand_in::over_both! {
    a_live_hosts_journal_and_files_are_judged,
}
