//! What `doctor` tries on a live host, and its report.

use jrnsync::demo::writer::{Column, Journal, NO_CYCLE, Table, Value as Field};
use jrnsync::row;
use serde_json::Value;

use crate::stand_in::{Datum, Fault, JOURNAL, PASSWORD, StandIn, Transport, USER};
use crate::support::shop::stock;
use crate::support::{Folder, Jrnsync, jrnsync};

const SECRET: &str = "TOPSECRT";

/// A host with one table in good order, and its map.
fn sound() -> (Folder, StandIn) {
    let (folder, host, mut journal) = (Folder::new(), StandIn::start(), Journal::new());
    stock().write_map(folder.join("maps")).unwrap();
    let record = journal.insert(NO_CYCLE, &stock(), row![SECRET, 1]);
    let mut system = host.system();
    system.append(journal.entries());
    system.set_rows(&stock(), "STOCK", &[record]);
    let object = [("OBJECT_LIBRARY", "SHOP"), ("OBJECT_TYPE", "*FILE"), ("OBJECT_NAME", "STOCK")];
    let journal = [("JOURNAL_LIBRARY", "JRNLIB"), ("JOURNAL_NAME", "JRN"), ("JOURNAL_IMAGES", "*BOTH")];
    system.add_to_view("QSYS2.JOURNALED_OBJECTS", &[object, journal].concat());
    drop(system);
    (folder, host)
}

fn doctor(folder: &Folder, host: &StandIn) -> Jrnsync {
    let flags = ["--maps", &folder.join("maps"), "--journal", JOURNAL, "--report", &folder.join("report.json")];
    host.used_by(jrnsync(["doctor"])).args(flags)
}

/// The names of the probes with this outcome. The report must give nothing away.
fn probes(folder: &Folder, host: &StandIn, outcome: &str) -> Vec<String> {
    let text = std::fs::read_to_string(folder.join("report.json")).unwrap();
    for secret in [SECRET, "E3D6D7", PASSWORD, USER, "127.0.0.1", &host.pin] {
        assert!(!text.contains(secret), "{secret} is in {text}");
    }
    let report: Value = serde_json::from_str(&text).unwrap();
    let probes = report["probes"].as_array().unwrap().iter().filter(|probe| probe["outcome"] == outcome);
    let mut names: Vec<_> = probes.map(|probe| probe["name"].as_str().unwrap().to_owned()).collect();
    names.dedup();
    names
}

fn each_query_is_tried_and_only_reads() {
    let (folder, host) = sound();
    // The stand-in has only the catalog views that a test fills.
    doctor(&folder, &host).run().exits(0).says("`map` can read the fields");
    assert_eq!(probes(&folder, &host, "fails"), ["catalog"]);
    let holding = probes(&folder, &host, "holds");
    for name in ["release", "entries", "start", "images", "long-entries", "long-result", "text-bytes", "xml", "table"] {
        assert!(holding.contains(&name.to_owned()), "{name} is not in {holding:?}");
    }
    assert!(holding.contains(&"range-hashes".to_owned()), "{holding:?}");
    let system = host.system();
    assert!(system.statements.iter().all(|sql| sql.starts_with("SELECT ") || sql.starts_with("WITH ")));
    let ended = usize::from(host.transport == Transport::HostServer);
    assert_eq!((system.commits, system.rollbacks), (ended, ended));
}

fn an_assumption_that_fails_is_a_problem_and_its_report_shows_no_value() {
    let (folder, host) = sound();
    let strict = [Column::char("ITEM", 8), Column::packed("QTY", 7, 0).with("invalid = 'stop'")];
    Table::new("SHOP/STOCK", strict).write_map(folder.join("maps")).unwrap();
    host.system().set_rows(&stock(), "STOCK", &[stock().record(1, row![SECRET, Field::hex("E3D6D740")])]);
    host.system().fault("DECIMAL(3)", Fault::Rows(|rows| rows[0][0] = Datum::text("125F")));
    doctor(&folder, &host).run().exits(5).says("gives 125F, and not 125D");
    assert_eq!(probes(&folder, &host, "fails"), ["catalog", "decimal-bytes", "table"]);
}

fn a_host_that_hashes_otherwise_is_named_and_is_no_problem() {
    let (folder, host) = sound();
    host.system().fault("HASH_SHA256", Fault::Rows(|rows| rows[0][2] = Datum::text(7)));
    doctor(&folder, &host).run().exits(0).says("gets another hash");
    assert_eq!(probes(&folder, &host, "fails"), ["catalog", "range-hashes"]);
}

fn a_failed_sign_on_is_reported_and_the_password_is_sent_once() {
    let (folder, host) = sound();
    doctor(&folder, &host).env("JRNSYNC_PASSWORD", "wrong").run().exits(5).says("not tried again");
    assert_eq!((probes(&folder, &host, "fails"), host.system().sign_ons), (vec!["sign-on".to_owned()], 1));
    let (folder, mut host) = sound();
    let pin = std::mem::replace(&mut host.pin, "00".repeat(32));
    doctor(&folder, &host).run().exits(4).says(&pin);
    host.pin = pin;
    assert_eq!(probes(&folder, &host, "fails"), ["sign-on"]);
}

crate::stand_in::over_both! {
    each_query_is_tried_and_only_reads,
    an_assumption_that_fails_is_a_problem_and_its_report_shows_no_value,
    a_host_that_hashes_otherwise_is_named_and_is_no_problem,
    a_failed_sign_on_is_reported_and_the_password_is_sent_once,
}
