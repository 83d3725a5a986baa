use jrnsync::demo::writer::{NO_CYCLE, Table, ebcdic};

use super::*;
use crate::stand_in::{Fault, JOURNAL, result_of};
use crate::support::Signal;

#[test]
fn added_columns_cost_no_copy_and_an_alter_that_keeps_the_record_an_audit() {
    let mut site = in_step(&[]);
    for _ in 0..2 {
        site.source.add_column("T0");
        site.source.write("T0");
        site.source.change_defaults("T3");
        site.settle();
    }
    assert_eq!((copied(&site), site.judge_table("T0")), (vec!["T3".into()], true));
    assert_eq!(site.log().matches("T3: loaded").count(), 1);
}

#[test]
fn any_other_alter_costs_a_load_of_that_table_alone() {
    type Alter = fn(&mut Source, &str);
    let alters: [(&str, Alter); 7] = [
        ("T1", Source::blank_column),
        ("T2", Source::add_column_and_change_its_default),
        ("T0", Source::widen),
        ("T0", Source::retype),
        ("T3", Source::add_column),
        ("T1", Source::add_member),
        ("T2", |source, name| {
            source.add_column(name);
            source.change_defaults(name);
        }),
    ];
    let mut site = in_step(&[]);
    for (name, alter) in alters {
        alter(&mut site.source, name);
        site.source.write(name);
        site.settle();
        assert_eq!((copied(&site), site.judge_table(name)), (vec![name.to_owned()], true));
        site.source.host.system().statements.clear();
    }
}

#[test]
fn a_layout_that_changed_with_no_entry_is_found_by_the_next_reading_of_the_catalog() {
    let mut site = in_step(&["--catalog-interval", "100ms"]);
    let mut file = site.source.files["T1"].clone();
    file.fields[1].name = "AMOUNT".into();
    site.source.host.system().put_file(&file.table(), &file.records(), file.journal);
    site.wait_until("it is loaded", || site.replica.try_sql("SELECT amount FROM prodlib.t1").is_ok());
    site.source.store(file);
    site.settle();
    assert_eq!(copied(&site), ["T1"]);
}

#[test]
fn the_rows_of_a_file_that_is_dropped_renamed_or_made_anew_stay_in_the_replica() {
    let mut site = in_step(&[]);
    site.replica.sql("GRANT SELECT ON prodlib.t2 TO PUBLIC");
    let rows = |site: &Site, table: &str| site.replica.sql(&format!("SELECT id, qty FROM prodlib.{table} ORDER BY 1"));
    let before = ["t0", "t1", "t2"].map(|table| rows(&site, table));
    site.source.drop("T0");
    site.source.rename("T1", "OLD1");
    site.source.drop("T2");
    site.source.create("T2");
    site.settle();
    assert_eq!(["t0", "t1", "t2"].map(|table| rows(&site, &format!("{table}_dropped_20260314"))), before);
    assert_eq!(copied(&site), ["OLD1", "T2"]);
    assert_eq!(site.replica.sql("SELECT has_table_privilege('public', 'prodlib.t2', 'SELECT')"), "t");

    site.source.create("T0");
    site.settle();
    let second = rows(&site, "t0");
    site.source.drop("T0");
    site.settle();
    assert_eq!(rows(&site, "t0_dropped_20260314_2"), second);
}

#[test]
fn a_table_that_leaves_the_catalog_with_no_entry_is_not_taken_for_dropped() {
    let mut site = in_step(&[]);
    site.source.restore("T0");
    let entries = site.source.journal.take();
    let mut system = site.source.host.system();
    system.append(&entries);
    system.delete_file("PRODLIB/T0");
    drop(system);
    site.wait_for_state("T0", "the catalog does not list it");
    assert_ne!(site.replica.sql("SELECT count(*) FROM prodlib.t0"), "0");
    site.command(&["retire", "PRODLIB/T0"]).run().exits(0);
    site.wait_until("a failover is clean", || site.status()["clean"] == true);
}

#[test]
fn a_new_logical_file_becomes_an_index_with_no_load_and_no_doubt() {
    let mut site = in_step(&[]);
    let path = [
        ("SYSTEM_INDEX_NAME", "T0L1"),
        ("INDEX_TYPE", "LOGICAL"),
        ("SYSTEM_TABLE_SCHEMA", "PRODLIB"),
        ("SYSTEM_TABLE_NAME", "T0"),
        ("SYSTEM_INDEX_SCHEMA", "PRODLIB"),
        ("UNIQUE_RULE", "2"),
        ("SPARSE", "NO"),
        ("DERIVED_KEY", "NO"),
        ("SORT_SEQUENCE", "BY HEX VALUE"),
        ("NUMBER_BASED_ON_FILES", "1"),
        ("NUMBER_KEY_COLUMNS", "1"),
        ("KEY_POSITION", "1"),
        ("ORDERING", "A"),
        ("PHYSICAL_FIELD", "NOTE"),
    ];
    site.source.host.system().add_to_view(&result_of("SYSPARTITIONINDEXES"), &path);
    let logical = Table::new("PRODLIB/T0L1", []);
    site.source.journal.table_entry(NO_CYCLE, "D CT", &logical).data = ebcdic(&format!("{:124}LF", ""));
    site.source.journal.table_entry(NO_CYCLE, "D JF", &logical);
    site.source.journal.table_entry(NO_CYCLE, "D LF", &site.source.files["T0"].table());
    site.publish();
    site.wait_until("the index is there", || {
        assert_eq!(site.state("T0L1"), "");
        site.replica.sql("SELECT count(*) FROM pg_indexes WHERE indexdef LIKE '%prodlib.t0 %(note)'") == "1"
    });
    site.settle();
    assert!(copied(&site).is_empty());
}

#[test]
fn a_data_area_is_replicated_once_it_is_journaled() {
    let mut site = in_step(&[]);
    let mut system = site.source.host.system();
    for name in ["NEXTNO", "IDLE"] {
        system.add_data_area(&format!("PRODLIB/{name}"), ["*CHAR", "4", "", "A17"], &ebcdic("A17 "));
    }
    let area = [("OBJECT_LIBRARY", "PRODLIB"), ("OBJECT_NAME", "NEXTNO"), ("OBJECT_TYPE", "*DTAARA")];
    let journal = [("JOURNAL_LIBRARY", "JRNLIB"), ("JOURNAL_NAME", "JRN"), ("JOURNAL_IMAGES", "*BOTH")];
    system.add_to_view("QSYS2.JOURNALED_OBJECTS", &[area, journal].concat());
    drop(system);
    site.source.journal.table_entry(NO_CYCLE, "E EG", &Table::new("PRODLIB/NEXTNO", []).member(""));
    site.publish();
    site.wait_until("it is proven", || site.state("NEXTNO:DTAARA") == "proven");
    assert_eq!(
        (site.replica.sql("SELECT value FROM prodlib.nextno"), site.state("IDLE:DTAARA")),
        ("A17".into(), "".into())
    );
}

#[test]
fn a_new_file_that_the_user_may_not_see_keeps_a_failover_from_being_clean() {
    let mut site = in_step(&[]);
    let secret = Table::new("PRODLIB/SECRET", []);
    site.source.journal.table_entry(NO_CYCLE, "D CT", &secret).data = ebcdic(&format!("{:108}7{:15}PF", "", ""));
    site.publish();
    site.wait_for_state("SECRET", "the catalog does not list it");
}

/// The writer hears of nothing from here on, so a load waits for it.
fn hang_the_poll(site: &mut Site) {
    site.source.host.system().fault("FETCH FIRST 20000", Fault::Hang);
    site.source.write("T1");
    site.publish();
    site.wait_until("the poll hangs", || !site.source.host.system().has_faults());
}

#[test]
fn a_load_that_is_ahead_of_the_journal_keeps_the_rows_of_a_file_that_was_made_anew() {
    let mut site = in_step(&[]);
    let rows = |site: &Site, table: &str| site.replica.sql(&format!("SELECT id FROM prodlib.{table} ORDER BY 1"));
    let before = rows(&site, "t0");
    hang_the_poll(&mut site);
    site.source.drop("T0");
    site.source.create("T0");
    site.publish();
    let load = site.command(&["load", "--table", "PRODLIB/T0", "--journal", JOURNAL]);
    let load = site.source.host.used_by(load).spawn();
    load.wait_for("waiting until the replica reaches entry");
    load.signal(Signal::STOP);
    site.restart();
    site.await_position();
    load.signal(Signal::CONT);
    load.wait().exits(5).says("deleted or renamed meanwhile");
    site.settle();
    assert_eq!(rows(&site, "t0_dropped_20260314"), before);
}

#[test]
fn a_load_does_not_replace_a_map_that_the_catalog_has_come_back_to() {
    let mut site = in_step(&[]);
    site.flags.extend(["--copy-window".into(), closed_window()]);
    site.restart();
    let has_next_map = |site: &Site| {
        site.replica.sql("SELECT count(listing->>'next_map') FROM jrnsync.tables WHERE source_table = 'PRODLIB/T0'")
            == "1"
    };
    site.source.retype("T0");
    site.publish();
    site.wait_until("the catalog is read", || has_next_map(&site));
    hang_the_poll(&mut site);
    site.source.write("T1");
    site.publish();
    let load = site.command(&["load", "--table", "PRODLIB/T0", "--journal", JOURNAL]);
    let load = site.source.host.used_by(load).spawn();
    load.wait_for("waiting until the replica reaches entry");
    load.signal(Signal::STOP);
    site.source.retype("T0");
    site.publish();
    site.restart();
    site.wait_until("the catalog is read again", || !has_next_map(&site));
    load.signal(Signal::CONT);
    load.wait().exits(5).says("another layout meanwhile");
    site.flags.truncate(site.flags.len() - 2);
    site.restart();
    site.settle();
}

#[test]
fn the_journal_flows_while_a_load_has_a_table_locked_to_give_it_a_new_layout() {
    let mut site = in_step(&[]);
    site.source.host.system().fault("RRN(T)", Fault::Hang);
    site.source.retype("T0");
    site.publish();
    site.wait_until("the copy hangs", || !site.source.host.system().has_faults());
    site.source.restore("T1");
    site.await_position();
    site.wait_until("the other is loaded", || site.judge_table("T1"));
}
