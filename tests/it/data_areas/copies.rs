//! `load`, `verify`, `promote` and `doctor`, with files and a live host.

use super::*;
use crate::stand_in::{JOURNAL, StandIn};
use crate::support::Sync;

const INFO: &str =
    "DATA_AREA_LIBRARY,DATA_AREA_NAME,DATA_AREA_TYPE,LENGTH,DECIMAL_POSITIONS,DATA_AREA_VALUE,DATA_AREA_BINARY_VALUE";

#[test]
fn each_kind_of_file_gives_the_same_bytes() {
    let mut shop = Shop::proven();
    shop.journal.set_area(&mut shop.control, row!["É", -45, "-0.07"]);
    shop.apply_new().exits(0);
    let hex = hex::encode_upper(&shop.control.bytes);
    let info =
        format!("{INFO}\nSHOP,NEXTORD,*DEC,9,0,1000,\nSHOP,CONTROL,*CHAR,12,,??,{hex}\nOTHER,CONTROL,*LGL,1,,1,F1\n");
    shop.given(&["verify"], "control.bin", &shop.control.bytes).exits(0);
    shop.given(&["verify"], "control.csv", "RATE;BRANCH;NEXTNO\n-0,07;É;-45\n").exits(0);
    shop.given(&["verify", "--table", "SHOP/NEXTORD:DTAARA"], "areas.csv", info).exits(0).says("NEXTORD");

    shop.given(&["verify"], "control.csv", "BRANCH,NEXTNO,RATE\nÉ,46,-0.07\n").exits(1).says("nextno");
    shop.assert_control_is("unproven", "differences");
}

#[test]
fn a_copy_that_does_not_tell_the_bytes_is_refused() {
    let shop = Shop::proven();
    shop.given(&["load"], "control.bin", [shop.control.bytes.clone(), vec![0x40]].concat()).exits(3).says("12 bytes");
    for (csv, words) in [
        ("BRANCH,NEXTNO,RATE\n".to_owned(), "no row of the data area SHOP/CONTROL"),
        ("BRANCH,NEXTNO,RATE\nA,1,1\nB,2,2\n".to_owned(), "second row"),
        ("BRANCH,NEXTNO\nA,1\n".to_owned(), "lacks RATE"),
        ("BRANCH,NEXTNO,RATE\n€,1,1\n".to_owned(), "does not tell the data area's bytes"),
        (format!("{INFO}\nSHOP,CONTROL,,,,,\n"), "*USE"),
        ("DATA_AREA_VALUE\nLYON....1250\n".to_owned(), "DATA_AREA_BINARY_VALUE"),
        (format!("{INFO}\nSHOP,CONTROL,*CHAR,13,,,\n"), "has 13 bytes"),
        (format!("{INFO}\nSHOP,CONTROL,*DEC,23,2,1,\n"), "packed(23,2)"),
    ] {
        shop.given(&["load"], "control.csv", csv).exits(3).says(words);
    }
    assert_eq!((shop.select(CONTROL), shop.state("CONTROL")), (vec!["LYON|1234567|12.50".into()], "proven".into()));
}

#[test]
fn held_changes_are_laid_over_a_copy_and_later_ones_over_both() {
    let mut shop = Shop::new();
    shop.patch(1, &ebcdic("P"));
    shop.apply_new().exits(0);
    shop.on_replica(&["mark", "--table", "SHOP/CONTROL"]).run().exits(0).says("SHOP/CONTROL:DTAARA is marked. Copy");
    shop.patch(2, &ebcdic("A"));
    let copy = shop.control.bytes.clone();
    shop.patch(6, &[0x00]);
    shop.apply_new().exits(0);
    shop.given(&["load"], "control.bin", copy).exits(0).says("replayed 2 held changes");
    assert_eq!(shop.select(CONTROL), ["PAON|1200567|12.50"]);
    shop.patch(7, &[0x99]);
    shop.apply_new().exits(0);
    assert_eq!((shop.select(CONTROL), shop.state("CONTROL")), (vec!["PAON|1200997|12.50".into()], "proven".into()));
}

#[test]
fn a_restored_area_needs_a_copy_that_is_later_than_the_restore() {
    let mut shop = Shop::proven();
    let early = format!("--as-of={}", shop.journal.sequence());
    shop.control.bytes[..4].copy_from_slice(&ebcdic("OLD "));
    shop.journal.area_entry("E EL", &shop.control);
    let (copy, late) = (shop.control.bytes.clone(), format!("--as-of={}", shop.journal.sequence()));
    shop.patch(4, &ebcdic("S"));
    shop.apply_new();
    shop.assert_control_is("stale", "restored");
    shop.given(&["load", &early], "control.bin", control().bytes).exits(3).says("E EL");
    shop.given(&["load", &late], "control.bin", copy).exits(0);
    assert_eq!((shop.select(CONTROL), shop.state("CONTROL")), (vec!["OLDS|1234567|12.50".into()], "proven".into()));
}

fn from_host(shop: &Shop, host: &StandIn, words: &[&str]) -> Jrnsync {
    host.used_by(shop.with_maps(words)).args(["--journal", JOURNAL])
}

fn list_as_journaled(host: &StandIn, name: &str, object_type: &str) {
    let object = [("OBJECT_LIBRARY", "SHOP"), ("OBJECT_NAME", name), ("OBJECT_TYPE", object_type)];
    let journal = [("JOURNAL_LIBRARY", "JRNLIB"), ("JOURNAL_NAME", "JRN"), ("JOURNAL_IMAGES", "*AFTER")];
    host.system().add_to_view("QSYS2.JOURNALED_OBJECTS", &[object, journal].concat());
}

fn areas_are_copied_from_a_live_host_and_follow_its_journal() {
    let (mut shop, host) = (Shop::new(), StandIn::start());
    shop.journal.area_entry("E ES", &shop.control);
    host.system().append(&shop.journal.take());
    host.system().add_data_area("SHOP/CONTROL", ["*CHAR", "12", "", "LYON"], &shop.control.bytes);
    host.system().add_data_area("SHOP/NEXTORD", ["*DEC", "9", "0", "1000"], &[]);
    let sync = Sync::start(from_host(&shop, &host, &["sync", "--interval", "50ms"]));
    sync.wait_until("sync is the writer", || shop.status()["writer_running"] == true);
    list_as_journaled(&host, "CONTROL", "*DTAARA");
    from_host(&shop, &host, &["load"]).run().exits(5).says("STRJRNOBJ OBJ(SHOP/NEXTORD)");
    list_as_journaled(&host, "NEXTORD", "*DTAARA");
    from_host(&shop, &host, &["load"]).run().exits(0);
    from_host(&shop, &host, &["verify"]).run().exits(0);
    assert_eq!([shop.state("CONTROL"), shop.state("NEXTORD")], ["proven", "proven"]);
    assert_eq!(shop.select(NEXT_ORDER), ["1000"]);

    shop.patch(8, &[0x8F]);
    host.system().append(&shop.journal.take());
    sync.wait_until("the change is applied", || shop.select(CONTROL) == ["LYON|1234568|12.50"]);
    assert_eq!(shop.state("CONTROL"), "proven");
}

fn doctor_asks_the_host_about_the_area_and_not_about_a_file() {
    let (shop, host) = (Shop::new(), StandIn::start());
    list_as_journaled(&host, "CONTROL", "*DTAARA");
    list_as_journaled(&host, "NEXTORD", "*FILE");
    host.system().add_data_area("SHOP/CONTROL", ["*CHAR", "12", "", "LYON"], &shop.control.bytes);
    host.system().add_data_area("SHOP/NEXTORD", ["*DEC", "9", "2", "10.00"], &[]);
    from_host(&shop, &host, &["doctor"])
        .run()
        .exits(5)
        .says("STRJRNOBJ OBJ(SHOP/NEXTORD) OBJTYPE(*DTAARA)")
        .says("packed(9,2)")
        .never_says("CONTROL");
}

#[test]
fn a_promoted_counter_counts_on() {
    let shop = Shop::proven();
    shop.on_replica(&["promote", "--yes"]).run().exits(0).never_says("_rrn");
    assert_eq!(shop.replica.rows("UPDATE shop.nextord SET value = value + 1 RETURNING value"), ["1001"]);
}

crate::stand_in::over_both! {
    areas_are_copied_from_a_live_host_and_follow_its_journal,
    doctor_asks_the_host_about_the_area_and_not_about_a_file,
}
