use std::fs;

use jrnsync::demo::writer::Format;

use super::*;
use crate::stand_in::JOURNAL;
use crate::support::{Folder, Signal, Sync};

#[test]
fn no_command_needs_a_folder_and_a_standby_carries_on() {
    let (mut site, folder) = (in_step(&[]), Folder::new());
    let standby = Sync::start(site.sync_command());
    standby.wait_for_metric("standby", 1.0);
    site.kill();
    site.sync = Some(standby);
    site.source.restore("T1");
    site.source.write("T0");
    site.settle();
    assert_eq!(copied(&site), ["T1"]);
    site.source.host.used_by(site.command(&["verify", "--journal", JOURNAL])).run().exits(0);

    site.settle();
    let sync = site.sync.take().unwrap();
    sync.process.signal(Signal::TERM);
    sync.process.wait().exits(0);
    let applied = site.source.entries.len();
    site.source.write("T2");
    site.publish();
    Format::outfile(5).write(folder.join("last.bin"), &site.source.entries[applied - 1..]).unwrap();
    site.command(&["catch-up", &folder.join("last.bin")]).run().exits(0);
    assert!(site.judge_table("T2"));
    site.command(&["promote", "--yes"]).run().exits(0).says("4 of 4 proven");
}

#[test]
fn an_edited_map_overrides_the_derived_one_until_it_is_taken_away() {
    let (mut site, written, edited) = (in_step(&[]), Folder::new(), Folder::new());
    site.command(&["map", "--out", written.path()]).run().exits(0);
    let map = fs::read_to_string(written.join("prodlib.t0.toml")).unwrap();
    edited.write("t0.toml", map.replace("name = \"NOTE\"", "name = \"NOTE\", target = \"remark\""));
    let has = |site: &Site, column: &str| {
        let is_filled = site.replica.try_sql(&format!("SELECT count(*) = count({column}) FROM prodlib.t0"));
        is_filled.is_ok_and(|answer| answer == "t") && site.state("T0") == "proven"
    };
    let flags = site.flags.clone();
    site.flags.extend(["--maps", edited.path()].map(String::from));
    site.restart();
    site.wait_until("the edit is in force", || has(&site, "remark"));

    // A process with no folder keeps it, also through a reading of the catalog and a load.
    site.flags = flags;
    site.restart();
    site.source.host.system().statements.clear();
    site.source.restore("T0");
    site.publish();
    site.wait_until("it is loaded again", || copied(&site) == ["T0"] && site.state("T0") == "proven");
    assert!(has(&site, "remark"));

    fs::remove_file(edited.join("t0.toml")).unwrap();
    site.flags.extend(["--maps", edited.path()].map(String::from));
    site.restart();
    site.wait_until("the derived map is back", || has(&site, "note"));
    site.settle();
}

#[test]
fn an_alter_of_a_table_with_an_edited_map_is_left_to_a_person() {
    let (mut site, edited) = (Site::new(Source::new(2, 0), None, &["--audit-every", "0s"]), Folder::new());
    site.source.files["T0"].table().write_map(edited.path()).unwrap();
    site.flags.extend(["--maps", edited.path()].map(String::from));
    site.restart();
    site.settle();
    site.source.host.system().statements.clear();
    site.source.retype("T0");
    site.source.retype("T1");
    site.publish();
    site.wait_until("the other is loaded", || !copied(&site).is_empty() && site.state("T1") == "proven");
    assert!(site.state("T0").contains("PRODLIB.T0.toml up to date") && copied(&site) == ["T1"]);
    site.source.files["T0"].table().write_map(edited.path()).unwrap();
    site.settle();
}

#[test]
fn an_edited_map_does_not_load_a_file_that_came_back_with_another_record() {
    let (mut site, edited) = (Site::new(Source::new(1, 0), None, &[]), Folder::new());
    site.source.files["T0"].table().write_map(edited.path()).unwrap();
    site.flags.extend(["--maps", edited.path()].map(String::from));
    site.restart();
    site.settle();
    site.source.restore("T0");
    site.source.retype("T0");
    site.publish();
    site.wait_for_state("T0", "its record has changed since its map in --maps was written");
    site.source.files["T0"].table().write_map(edited.path()).unwrap();
    site.settle();
}
