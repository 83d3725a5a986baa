//! `jrnsync map`, as far as files and folders are concerned. What each definition means is tested beside its parser.

use std::fs;
use std::path::Path;

use crate::stand_in::StandIn;
use crate::support::{Folder, Jrnsync, jrnsync};

const ORDERS: &str = "
     A                                      UNIQUE
     A          R ORDR                      TEXT('Orders')
     A            ORDNO          9P 0       TEXT('Order number')
     A            ITEM#         15          ALIAS(ITEM)
     A            DUE             L         DATFMT(*MDY) COLHDG('Due' 'on')
     A          K ORDNO
";
const CATALOG: &str = include_str!("../../src/derive/tests/catalog.csv");

fn map(folder: &Folder, input: &str) -> Jrnsync {
    jrnsync(["map", input, "--library", "lib", "--out", &folder.join("maps")])
}

fn written(folder: &Folder, name: &str) -> String {
    fs::read_to_string(folder.join(&format!("maps/{name}.toml"))).unwrap()
}

#[test]
fn a_map_is_aligned_and_an_assumed_ccsid_is_said() {
    let folder = Folder::new();
    let source = folder.write("orders.pf", ORDERS);
    map(&folder, &source).run().exits(0).says("LIB/ORDERS").says("written").says("taken as 37");
    let expected = r#"# Written by `jrnsync map`. With --force it brings this map up to date, and keeps your edits.
source = "LIB/ORDERS"
comment = "Orders"
ccsid = 37
key = ["ORDNO"]
promote_with = ["defaults", "not-null"]
columns = [
  { name = "ORDNO", type = "packed(9,0)", default = 0,                            comment = "Order number" },
  { name = "ITEM#", type = "char(15)",    target = "item", default = "" },
  { name = "DUE",   type = "date",        format = "mdy", default_current = true, comment = "Due on" },
]
"#;
    assert_eq!(written(&folder, "lib.orders"), expected);
}

#[test]
fn an_edited_map_changes_only_with_force_whatever_its_name_and_keeps_its_edits() {
    let folder = Folder::new();
    let source = folder.write("orders.pf", ORDERS);
    map(&folder, &source).run().exits(0);
    map(&folder, &source).run().exits(0).says("unchanged");
    let edited = written(&folder, "lib.orders").replace("37", "273");
    fs::remove_file(folder.join("maps/lib.orders.toml")).unwrap();
    let path = folder.write("maps/mine.toml", &edited);
    folder.write("orders.pf", ORDERS.replace(" 15 ", " 20 "));
    map(&folder, &source).run().exits(2).says(&path).says("--force").says("to change: column ITEM#");
    assert_eq!(written(&folder, "mine"), edited);
    let forced = map(&folder, &source).args(["--force"]).run().exits(0).says("replaced");
    forced
        .says("changed: column ITEM#: type = \"char(20)\", in place of \"char(15)\"")
        .says("edit kept: ccsid = 273, where the definition gives 37");
    assert_eq!(written(&folder, "mine"), edited.replace("char(15)", "char(20)"));
    map(&folder, &source).args(["--force"]).run().exits(0).says("unchanged");
}

#[test]
fn force_saves_a_copy_of_a_map_that_does_not_load() {
    let folder = Folder::new();
    let (source, path) = (folder.write("orders.pf", ORDERS), folder.write("maps/lib.orders.toml", "not = [toml"));
    map(&folder, &source).run().exits(2).says(&path).says("--force");
    map(&folder, &source).args(["--force"]).run().exits(0).says("replaced").says("lib.orders.toml.old");
    assert!(written(&folder, "lib.orders").contains("ORDNO"));
    assert_eq!(fs::read_to_string(path + ".old").unwrap(), "not = [toml");
}

#[test]
fn a_field_reference_file_gets_a_map_only_when_it_is_mapped_alone() {
    let folder = Folder::new();
    let reference = folder.write("src/fldref.pf", "     A          R REFR\n     A            MONEY          9P 2\n");
    folder.write(
        "src/sales.pf",
        "     A          R SALESR\n     A            SUM       R               REFFLD(MONEY FLDREF)\n",
    );
    map(&folder, &folder.join("src")).run().exits(0).says("field reference file").never_says("LIB/FLDREF");
    assert!(!Path::new(&folder.join("maps/lib.fldref.toml")).exists());
    map(&folder, &reference).run().exits(0).says("LIB/FLDREF");
    map(&folder, &folder.join("src")).run().exits(0).says("LIB/FLDREF").says("remove its map");
}

#[test]
fn a_definition_that_is_not_understood_does_not_stop_the_others() {
    let folder = Folder::new();
    folder.write("src/dds/orders.pf", ORDERS);
    folder.write("src/dds/odd.pf", ORDERS.replace("ALIAS", "ALAIS"));
    folder.write("src/dds/ordersl.lf", ORDERS);
    let outcome = map(&folder, &folder.join("src")).args(["--ccsid", "273"]).run().exits(3);
    outcome.says("odd.pf: line 5: the keyword ALAIS").says("ORDERSL is not carried over").never_says("taken as");
    assert!(written(&folder, "lib.orders").contains("ccsid = 273"));
    assert!(["odd", "ordersl"].iter().all(|name| !Path::new(&folder.join(&format!("maps/lib.{name}.toml"))).exists()));
}

#[test]
fn clashing_names_are_refused_before_anything_is_written() {
    for (sql, words) in [
        ("create table orders (a int)", "LIB/ORDERS is defined twice"),
        ("create table \"Orders\" for system name other (a int)", "would share the table"),
        ("create table t (\"a\" int, a int)", "would both be the column"),
    ] {
        let folder = Folder::new();
        folder.write("src/orders.pf", ORDERS);
        folder.write("src/more.sql", sql);
        map(&folder, &folder.join("src")).run().exits(2).says(words);
        assert!(!Path::new(&folder.join("maps")).exists());
    }
}

#[test]
fn a_clash_with_a_map_already_in_the_folder_is_refused() {
    let folder = Folder::new();
    let other = "source = 'OLD/ORD'\ntarget = 'lib.orders'\nccsid = 37\ncolumns = [{ name = 'A', type = 'integer' }]";
    folder.write("maps/old.toml", other);
    map(&folder, &folder.write("orders.pf", ORDERS)).args(["--force"]).run().exits(2).says("OLD/ORD and LIB/ORDERS");
}

#[test]
fn a_catalog_export_gives_the_same_maps_as_a_spreadsheet_saves_it() {
    let folder = Folder::new();
    map(&folder, &folder.write("catalog.csv", CATALOG)).run().exits(0).says("BODY is skipped");
    let (header, rows) = CATALOG.split_once('\n').unwrap();
    let reversed: Vec<_> = rows.lines().rev().collect();
    let saved = format!("\u{feff}Columns of LIB\n\n{}\n{}\n,,,\n", header.to_lowercase(), reversed.join("\n"));
    let saved = folder.write("saved.txt", saved.replace(',', ";").replace('\n', "\r\n"));
    map(&folder, &saved).run().exits(0).says("unchanged").never_says("written");
}

#[test]
fn what_cannot_be_mapped_gets_a_way_out() {
    let folder = Folder::new();
    let source = folder.write("orders.pf", ORDERS);
    jrnsync(["map", &source, "--out", &folder.join("maps")]).run().exits(2).says("give --library");
    map(&folder, &source).args(["--ccsid", "99"]).run().exits(2).says("99");
    map(&folder, &folder.join("gone.pf")).run().exits(2).says("cannot read");
    map(&folder, &folder.write("notes.txt", "hello")).run().exits(3).says("notes.txt: is not DDS");
    map(&folder, &folder.write("order_header.pf", ORDERS)).run().exits(3).says("rename the file");
    map(&folder, &folder.write("view.sql", "create view v as select 1"))
        .run()
        .exits(3)
        .says("no physical file or table");
    let huge = folder.write("huge.sql", "");
    fs::File::options().write(true).open(&huge).unwrap().set_len(1 << 30).unwrap();
    map(&folder, &huge).run().exits(3).says("limit of 256 MiB");
}

fn a_live_hosts_catalog_gives_the_same_maps_as_its_export() {
    let (folder, host) = (Folder::new(), StandIn::start());
    let mut export = csv::Reader::from_reader(CATALOG.as_bytes());
    let header = export.headers().unwrap().clone();
    for row in export.records() {
        host.system().add_to_view(crate::stand_in::CATALOG, &header.iter().zip(&row.unwrap()).collect::<Vec<_>>());
    }
    let to_folder = |library: &str| jrnsync(["map", "--library", library, "--out", &folder.join("maps")]);
    host.used_by(to_folder("lib")).run().exits(0).says("written");
    let from_file = to_folder("lib").args([folder.write("catalog.csv", CATALOG)]).run();
    assert!(from_file.exits(0).stdout.lines().skip(1).all(|line| line.ends_with("unchanged")));
    host.used_by(to_folder("o'hare")).run().exits(3).says("no physical file in O'HARE");
    to_folder("lib").run().exits(2).says("or --system");
}

crate::stand_in::over_both! {
    a_live_hosts_catalog_gives_the_same_maps_as_its_export,
}
