use jrnsync::demo::writer::NO_CYCLE;

use super::*;
use crate::simulation::library::file::File;
use crate::stand_in::{Fault, JOURNAL};
use crate::support::{Folder, Sync, jrnsync};

#[test]
fn a_table_that_the_journal_does_not_cover_is_named_with_its_cure_and_keeps_a_failover_from_being_clean() {
    let mut site = Site::new(Source::new(2, 0), None, &["--exclude", "wrk*"]);
    for (name, journal) in [("BARE", None), ("OTHER", Some("JRNLIB/SECOND")), ("WRK1", None)] {
        let file = site.source.filled(File::new(name, true, journal));
        site.source.store(file);
    }
    site.publish();
    site.restart();
    ["T0", "T1"].iter().for_each(|name| site.wait_until("it is proven", || site.state(name) == "proven"));
    assert!(site.state("BARE").contains("STRJRNPF FILE(PRODLIB/BARE) JRN(JRNLIB/JRN) IMAGES(*BOTH)"));
    assert!(site.state("OTHER").contains("journaled to JRNLIB/SECOND") && site.state("OTHER").contains("ENDJRNPF"));
    assert_eq!((site.state("WRK1"), copied(&site)), (String::new(), vec!["T0".into(), "T1".into()]));
    site.command(&["promote"]).run().exits(5).says("2 of 4 proven");
    let failback = site.source.host.used_by(site.command(&["failback", "--journal", JOURNAL])).run().exits(0);
    failback.says("a first load: PRODLIB/BARE, PRODLIB/OTHER").says("PRODLIB/T0, PRODLIB/T1: no differences");

    let bare = File { journal: Some(JOURNAL), ..site.source.files["BARE"].clone() };
    site.source.journal.table_entry(NO_CYCLE, "D JF", &bare.table());
    site.source.store(bare);
    site.publish();
    site.flags.extend(["--exclude", "PRODLIB/OTH?R"].map(String::from));
    site.restart();
    site.wait_until("a failover is clean", || site.status()["clean"] == true && site.judge_table("BARE"));
    site.command(&["status"]).run().says("PRODLIB, without PRODLIB/OTH?R, wrk*, through journal JRNLIB/JRN");
}

#[test]
fn no_failover_is_clean_before_the_catalog_is_read_or_while_a_new_table_is_missing() {
    let mut site = Site::new(Source::new(1, 0), None, &[]);
    site.source.host.system().fault("UNIQUE_KEYS", Fault::Hang);
    site.restart();
    site.wait_until("the catalog hangs", || !site.source.host.system().has_faults());
    site.command(&["status"]).run().says("the catalog of PRODLIB has not been read yet").says("would not be clean");
    site.restart();
    site.settle();

    site.source.host.system().fault("UNIQUE_KEYS", Fault::Hang);
    site.source.create("NEW");
    site.publish();
    site.wait_until("the catalog hangs", || !site.source.host.system().has_faults());
    assert_eq!((site.state("NEW"), &site.status()["clean"]), ("unproven no load yet".into(), &false.into()));
}

#[test]
fn a_restart_loads_only_what_was_not_finished() {
    let mut site = in_step(&[]);
    site.source.host.system().fault("RRN(T)", Fault::Hang);
    site.source.restore("T2");
    site.publish();
    site.wait_until("the load shows", || site.status()["library"]["copies"]["running"][0]["table"] == "PRODLIB/T2");
    site.wait_until("the copy hangs", || !site.source.host.system().has_faults());
    let rows = site.source.files["T2"].rows().len();
    site.command(&["status"])
        .run()
        .says(&format!("1 table with {rows} rows"))
        .says(&format!("PRODLIB/T2: 0 of {rows} rows"));
    site.source.write("T0");
    site.await_position();
    site.restart();
    site.settle();
    assert_eq!(copied(&site), ["T2"]);
}

#[test]
fn a_table_that_keeps_failing_is_reported_and_holds_up_no_other() {
    let mut site = in_step(&[]);
    ["T0", "T1"].iter().for_each(|name| site.source.restore(name));
    site.source.host.system().add_control(&site.source.files["T0"].table(), "OWN_ROWS", None, true);
    site.publish();
    site.wait_for_metric("failing_tables", 1.0);
    site.wait_until("the other is loaded", || site.state("T1") == "proven");
    site.command(&["status"]).run().says("Failing       PRODLIB/T0").says("row permission OWN_ROWS");
    site.source.host.system().clear_view("QSYS2.SYSCONTROLS");
    site.settle();
    site.wait_for_metric("failing_tables", 0.0);
}

#[test]
fn no_copy_begins_outside_the_window() {
    let window = closed_window();
    let mut site = Site::new(Source::new(2, 0), None, &["--copy-window", &window]);
    site.restart();
    site.wait_for_metric("tables_to_load", 2.0);
    site.command(&["status"]).run().says(&format!("rows, in the window {window}"));
    assert!(copied(&site).is_empty());
}

#[test]
fn a_system_that_may_be_an_older_one_is_not_loaded_from_without_a_persons_word() {
    let mut site = in_step(&[]);
    site.kill();
    site.source.journal.restart_numbers();
    site.source.lose_receiver(true);
    site.restart();
    site.wait_for_metric("halt_reason reason=\"source\"", 1.0);
    assert!(copied(&site).is_empty());
    site.flags.push("--allow-gap".into());
    site.restart();
    site.wait_until("all are loaded", || copied(&site).len() == 4 && site.status()["clean"] == true);
}

#[test]
fn a_wrong_set_up_is_named() {
    let site = in_step(&[]);
    let run = |flags: &[&str]| site.sync_command().args(["--listen", "127.0.0.1:0"]).args(flags).run();
    run(&["--delay", "1h"]).exits(2).says("cannot go with --delay");
    site.command(&["sync", "--library", "A", "--watch", "."]).run().exits(2).says("needs --journal");
    run(&["--copy-window", "night"]).exits(2).says("such as 22:00-06:00");
    run(&["--journal", "JRNLIB/SECOND"]).exits(2).says("follows journal JRNLIB/JRN");
    let other = |flags: &[&str]| {
        site.source.host.used_by(site.command(&["sync", "--library", "TYPO", "--subscription", "typo"]).args(flags))
    };
    other(&["--listen", "127.0.0.1:0"]).run().exits(2).says("no journaled file");
    let sync = Sync::start(other(&["--journal", JOURNAL]));
    sync.wait_for_metric("halt_reason reason=\"library\"", 1.0);
    sync.process.wait_for("lists no file in TYPO");
    assert_eq!(sync.metric("failover_clean"), 0.0);
}

#[test]
fn the_library_that_a_configuration_file_names_for_map_starts_no_loads() {
    let (site, folder) = (Site::new(Source::new(1, 0), None, &[]), Folder::new());
    let sync = |file: &str| {
        let command =
            jrnsync(["sync", "--config", &folder.write("jrnsync.toml", file), "--target", &site.replica.url()]);
        site.source.host.used_by(command)
    };
    sync("library = 'PRODLIB'").run().exits(2).says("give --maps DIR");
    let _sync = Sync::start(sync("libraries = ['PRODLIB']\ninterval = '40ms'"));
    site.wait_until("it is loaded", || site.judge_table("T0"));
}

#[test]
fn another_system_whose_journal_has_the_same_name_is_not_loaded_from() {
    let mut site = in_step(&[]);
    site.kill();
    let _first = std::mem::replace(&mut site.source, Source::new(4, 2));
    (0..20).for_each(|_| site.source.write("T0"));
    (0..2).for_each(|_| site.source.lose_receiver(true));
    site.restart();
    site.wait_for_metric("halt_reason reason=\"source\"", 1.0);
    assert!(copied(&site).is_empty());
}

#[test]
fn a_clear_does_not_prove_a_table_whose_alter_was_in_a_lost_receiver() {
    let mut site = in_step(&[]);
    site.kill();
    let before = site.source.files.clone();
    site.source.lose_receiver(true);
    let is_retyped = |name: &&String| before[*name].fields[1].kind != site.source.files[*name].fields[1].kind;
    let name = before.keys().find(is_retyped).unwrap();
    site.flags.extend(["--copy-window".into(), closed_window()]);
    site.source.host.system().fault("UNIQUE_KEYS", Fault::Hang);
    site.restart();
    site.wait_until("the catalog hangs", || !site.source.host.system().has_faults());
    site.source.clear(name);
    site.await_position();
    assert!(site.state(name).contains("its definition may have changed"));

    site.restart();
    site.wait_for_state(name, "stale the catalog shows another record");
    site.source.clear(name);
    site.await_position();
    assert!(site.state(name).starts_with("stale"));
}

#[test]
fn a_cycle_that_ended_in_a_lost_receiver_does_not_stay_open() {
    let mut site = in_step(&[]);
    site.source.open_cycle("T0");
    site.await_position();
    assert_eq!(site.status()["open_cycles"], 1);
    site.source.lose_receiver(false);
    site.settle();
    assert_eq!(site.status()["open_cycles"], 0);
}

#[test]
fn a_catalog_that_keeps_timing_out_is_reported() {
    let mut site = in_step(&[]);
    (0..1000).for_each(|_| site.source.host.system().fault("UNIQUE_KEYS", Fault::Disconnect));
    site.source.restore("T0");
    site.publish();
    site.wait_for_metric("halt_reason reason=\"library\"", 1.0);
    site.sync.as_ref().unwrap().process.wait_for("the catalog of PRODLIB");
}

#[test]
fn no_load_is_due_while_the_journal_is_in_standby() {
    let mut site = in_step(&[]);
    site.flags.extend(["--copy-window".into(), closed_window()]);
    site.restart();
    site.source.restore("T0");
    site.publish();
    site.wait_for_metric("tables_to_load", 1.0);
    site.source.journal.entry(NO_CYCLE, "J SI");
    site.publish();
    site.wait_for_metric("tables_to_load", 0.0);
    site.source.journal.entry(NO_CYCLE, "J SX");
    site.publish();
    site.wait_for_metric("tables_to_load", 4.0);
}

#[test]
fn a_mistyped_library_holds_up_no_other_and_a_sync_with_every_map_leaves_them_all() {
    let (mut site, maps) = (in_step(&[]), Folder::new());
    site.flags.extend(["--library", "TYPO"].map(String::from));
    site.restart();
    site.wait_for_metric("halt_reason reason=\"library\"", 1.0);
    site.source.restore("T0");
    site.await_position();
    site.wait_until("it is loaded", || site.judge_table("T0"));

    site.command(&["map", "--out", maps.path()]).run().exits(0);
    site.kill();
    let plain = site.command(&["sync", "--maps", maps.path(), "--journal", JOURNAL, "--interval", "40ms"]);
    site.sync = Some(Sync::start(site.source.host.used_by(plain)));
    site.wait_until("it has left the libraries", || site.status()["library"].is_null());
    site.settle();
}
