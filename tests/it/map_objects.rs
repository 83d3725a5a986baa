//! What `jrnsync map` makes of logical files, indexes and constraints, as far as the replica and the screen show it.

use std::fs;

use jrnsync::demo::writer::{Column, Journal, NO_CYCLE, Table, ebcdic};
use jrnsync::row;

use crate::stand_in::{CATALOG, Fault, StandIn, result_of};
use crate::support::{Folder, Jrnsync, Site, jrnsync};

const FIELDS: &str = include_str!("../../src/derive/tests/catalog.csv");
/// By the first view that each query reads.
const OBJECTS: [(&str, &str); 7] = [
    ("SYSPARTITIONINDEXES", include_str!("../../src/derive/tests/objects/access_paths.csv")),
    ("SYSFILES", include_str!("../../src/derive/tests/objects/logical_files.csv")),
    ("SYSINDEXES", include_str!("../../src/derive/tests/objects/indexes.csv")),
    ("SYSCST", include_str!("../../src/derive/tests/objects/constraints.csv")),
    ("SYSPARTITIONSTAT", include_str!("../../src/derive/tests/objects/identities.csv")),
    ("SYSVIEWDEP", include_str!("../../src/derive/tests/objects/views.csv")),
    ("SYSTRIGGERS", include_str!("../../src/derive/tests/objects/triggers.csv")),
];

/// A line of DDS. `size` is columns 30 to 37.
fn line(kind: &str, name: &str, size: &str, keywords: &str) -> String {
    format!("     A{kind:>11} {name:10} {size:8}       {keywords}\n")
}

fn field(name: &str, keywords: &str) -> String {
    line("", name, "", keywords)
}

fn over(file: &str) -> String {
    line("R", "REC", "", &format!("PFILE({file})"))
}

fn map(folder: &Folder) -> Jrnsync {
    jrnsync(["map", "--library", "lib", "--ccsid", "37", "--out", &folder.join("maps")])
}

fn map_sources(folder: &Folder) -> Jrnsync {
    map(folder).args([folder.join("src")])
}

/// A site with the DDS of the table, and no map yet.
fn stock() -> (Site, Table) {
    let site = Site::new(&[]);
    let fields =
        [("ID", "    5S 0", ""), ("CODE", "    2A", ""), ("BIN", "    2A", "ALWNULL"), ("QTY", "    2S 0", "")];
    let fields: String = fields.map(|(name, size, keywords)| line("", name, size, keywords)).concat();
    site.folder.write("src/STOCK.pf", line("R", "REC", "", "") + &fields);
    let (id, qty) = (Column::zoned("ID", 5, 0), Column::zoned("QTY", 2, 0));
    (site, Table::new("LIB/STOCK", [id, Column::char("CODE", 2), Column::char("BIN", 2).nullable(), qty]))
}

#[test]
fn a_view_shows_the_rows_that_its_select_omit_lines_give_when_read_one_by_one() {
    type Row = (&'static str, Option<&'static str>, i64);
    type Test = (&'static str, &'static str, fn(&Row) -> bool);
    fn bytes(text: &str) -> Vec<u8> {
        ebcdic(&format!("{text:2}"))
    }
    let tests: [Test; 8] = [
        ("CODE", "COMP(EQ 'A')", |row| row.0 == "A"),
        ("CODE", "RANGE('a' 'Z9')", |row| (bytes("a")..=bytes("Z9")).contains(&bytes(row.0))),
        ("CODE", "COMP(LT BIN)", |row| row.1.is_some_and(|bin| bytes(row.0) < bytes(bin))),
        ("BIN", "CMP(NE X'C140')", |row| row.1.is_some_and(|bin| bin != "A")),
        ("BIN", "COMP(EQ *NULL)", |row| row.1.is_none()),
        ("BIN", "VALUES(' ' '9' *NULL)", |row| matches!(row.1, None | Some("" | "9"))),
        ("QTY", "COMP(NG 0)", |row| row.2 <= 0),
        ("QTY", "VALUES(-1 +1)", |row| row.2.abs() == 1),
    ];
    let ((site, table), mut random, mut journal) = (stock(), fastrand::Rng::with_seed(12), Journal::new());
    let texts = ["", "a", "A", "A9", "9"];
    let bins = || texts.into_iter().map(Some).chain([None]);
    let rows: Vec<Row> = texts
        .into_iter()
        .flat_map(|code| bins().flat_map(move |bin| (-1..2).map(move |qty| (code, bin, qty))))
        .collect();
    (0_i64..).zip(&rows).for_each(|(id, row)| _ = journal.insert(NO_CYCLE, &table, row![id, row.0, row.1, row.2]));
    let mut expected = vec![];
    for number in 0..60 {
        let mut source = over("STOCK") + &line("K", "CODE", "", "");
        let mut groups: Vec<(bool, Vec<Test>)> = vec![];
        for _ in 0..random.usize(1..5) {
            groups.push((random.bool(), (0..random.usize(1..3)).map(|_| tests[random.usize(..tests.len())]).collect()));
        }
        groups.extend(random.bool().then(|| (random.bool(), vec![])));
        for (selects, tests) in &groups {
            let mut kinds = [if *selects { "S" } else { "O" }].into_iter();
            source.extend(tests.iter().map(|(name, test, _)| line(kinds.next().unwrap_or(""), name, "", test)));
            source.extend(kinds.map(|kind| line(kind, "", "", "ALL")));
        }
        let is_selected = |row: &Row| {
            let first = groups.iter().find(|(_, tests)| tests.iter().all(|(.., holds)| holds(row)));
            first.map_or(!groups[groups.len() - 1].0, |(selects, _)| *selects)
        };
        let ids: Vec<_> = (0..rows.len()).filter(|&id| is_selected(&rows[id])).map(|id| id.to_string()).collect();
        site.folder.write(&format!("src/L{number}.lf"), &source);
        expected.push((source, ids));
    }
    map_sources(&site.folder).run().exits(0).never_says("Not carried over");
    site.apply(&journal.take()).exits(0);
    for (number, (source, ids)) in expected.iter().enumerate() {
        assert_eq!(site.replica.rows(&format!("SELECT id FROM lib.l{number} ORDER BY id")), *ids, "{source}");
    }
}

#[test]
fn views_show_derived_fields_and_joins_as_the_source_does() {
    let ((site, stock), mut journal) = (stock(), Journal::new());
    let places = Table::new("LIB/PLACES", [Column::char("BIN", 2), Column::char("HALL", 3)]);
    let fields = line("", "BIN", "    2A", "") + &line("", "HALL", "    3A", "DFT('?')");
    site.folder.write("src/PLACES.pf", line("R", "REC", "", "") + &fields);
    let derived = [
        field("NO", "RENAME(ID) ALIAS(STOCK_NUMBER)"),
        field("BOTH", "CONCAT(CODE BIN)"),
        field("NUMBER", "CONCAT(ID QTY)"),
        field("MIDDLE", "SST(BOTH 2 2)"),
        field("HUNDREDS", "SST(ID 1 3)"),
    ];
    site.folder.write("src/CUT.lf", over("STOCK") + &derived.concat());
    let join = [
        line("R", "REC", "", "JFILE(STOCK PLACES)"),
        line("J", "", "", "JFLD(BIN BIN)"),
        field("ID", ""),
        field("HALL", ""),
    ];
    site.folder.write("src/FOUND.lf", join.concat());
    site.folder.write("src/EVERY.lf", field("", "JDFTVAL") + &join.concat());
    map_sources(&site.folder).run().exits(0).never_says("Not carried over");
    journal.insert(NO_CYCLE, &stock, row![107, "A", "B1", -3]);
    journal.insert(NO_CYCLE, &stock, row![2, "CD", "E", 40]);
    journal.insert(NO_CYCLE, &places, row!["B1", "Old"]);
    site.apply(&journal.take()).exits(0);
    let cut = site.select("stock_number, \"both\", number, middle, hundreds FROM lib.cut");
    assert_eq!(cut, ["107|A B1|-10703| B|001", "2|CDE|240|DE|000"]);
    assert_eq!(site.select("* FROM lib.found"), ["107|Old"]);
    assert_eq!(site.select("* FROM lib.every"), ["107|Old", "2|?"]);
}

#[test]
fn a_default_for_new_rows_only_proves_no_added_column() {
    let site = Site::new(&[]);
    let (old, mut journal) = (Table::new("LIB/T", [Column::integer("A")]), Journal::new());
    let create = "create table t (a int not null primary key);";
    site.folder.write("src/t.sql", create);
    map_sources(&site.folder).run().exits(0);
    journal.clear_member(&old);
    journal.insert(NO_CYCLE, &old, row![1]);
    site.apply(&journal.take()).exits(0);
    site.folder
        .write("src/t.sql", format!("{create} alter table t add b int default 7; alter table t alter b set default 8"));
    map_sources(&site.folder).args(["--force"]).run().exits(0);
    let new = Table::new("LIB/T", [Column::integer("A"), Column::integer("B").nullable()]);
    journal.alter(NO_CYCLE, &new);
    journal.insert(NO_CYCLE, &new, row![2, 8]);
    site.apply(&journal.take()).exits(0);
    assert_eq!(site.select("a FROM lib.t WHERE b = 8"), ["2"]);
    assert!(site.status()["unproven_tables"].to_string().contains("LIB/T"));
}

#[test]
fn what_is_not_carried_over_is_counted_by_kind_and_explained_in_the_map() {
    let (site, _) = stock();
    for name in ["M1", "M2", "M3", "M4"] {
        site.folder.write(&format!("src/{name}.lf"), over("STOCK").repeat(2));
    }
    site.folder
        .write("src/more.sql", "create trigger audit after insert on stock set x = 1; create index lost on gone (a)");
    let outcome = map_sources(&site.folder).run().exits(0).says("LOST is not carried over: GONE is not among");
    let report: Vec<_> =
        outcome.stdout.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    let expected = [
        "multi-format logical files 4 M1, M2, M3 and 1 more",
        "triggers 1 AUDIT",
        "objects whose table has no map here 1 LOST",
    ];
    assert_eq!(report[4..7], expected);
    let text = fs::read_to_string(site.folder.join("maps/lib.stock.toml")).unwrap();
    assert!(text.contains("# Note: the logical file M4 is not carried over: no one view"), "{text}");
}

#[test]
fn a_large_library_is_summed_up_on_one_screen_and_a_new_key_is_said() {
    let folder = Folder::new();
    let physical = line("R", "REC", "", "") + &line("", "A", "    1A", "") + &line("K", "A", "", "");
    for number in 0..200 {
        folder.write(&format!("src/P{number}.pf"), &physical);
        folder.write(&format!("src/P{number}.rpgle"), "dsply 'A';");
        folder.write(&format!("src/X{number}.lf"), over(&format!("GONE{number}")));
    }
    let run = |flags: &[&str], code| {
        let outcome = map_sources(&folder).args(flags).run().exits(code);
        assert!(
            outcome.stdout.lines().chain(outcome.stderr.lines()).count() <= 30,
            "{}{}",
            outcome.stdout,
            outcome.stderr
        );
        outcome
    };
    run(&[], 0).says("200 maps: 200 written").says("not declared unique").says("and 199 like it");
    map_sources(&folder).args(["--log-level", "debug"]).run().exits(0).says("LIB/P199").says("X199");
    for number in 0..100 {
        let logical = field("", "UNIQUE") + &over(&format!("P{number}")) + &line("K", "A", "", "");
        folder.write(&format!("src/L{number}.lf"), logical);
    }
    run(&[], 2).says("100 maps are kept").says("The key would change with --force for LIB/P0");
    run(&["--force"], 0).says("100 unchanged, 100 replaced").says("and 97 more").says("needs a `load`");
}

fn host_with(fields: &str) -> StandIn {
    let host = StandIn::start();
    let results = OBJECTS.map(|(view, export)| (result_of(view), export));
    for (view, export) in results.into_iter().chain([(CATALOG.to_owned(), fields)]) {
        let mut export = csv::Reader::from_reader(export.as_bytes());
        let header = export.headers().unwrap().clone();
        for row in export.records() {
            host.system().add_to_view(&view, &header.iter().zip(&row.unwrap()).collect::<Vec<_>>());
        }
    }
    host
}

fn a_live_host_gives_the_same_objects_as_its_exports() {
    let (folder, host) = (Folder::new(), host_with(FIELDS));
    let live = host.used_by(map(&folder)).run().exits(0).says("AUDIT").never_says("the maps lack");
    assert!(fs::read_to_string(folder.join("maps/lib.rates.toml")).unwrap().contains("RATE AS FACTOR"));
    folder.write("src/fields.csv", FIELDS);
    OBJECTS.iter().for_each(|(view, export)| drop(folder.write(&format!("src/{view}.csv"), export.replace(',', ";"))));
    let exported = map_sources(&folder).run().exits(0);
    assert_eq!(exported.stdout.replace("unchanged", "written"), live.stdout);
}

fn a_live_host_gives_maps_of_the_data_areas_that_it_journals() {
    let (folder, host) = (Folder::new(), host_with(FIELDS));
    host.system().add_data_area("LIB/NEXT", ["*DEC", "9", "2", "0"], &[]);
    host.system().add_data_area("LIB/SCRATCH", ["*CHAR", "10", "", ""], &[]);
    let object = [("OBJECT_LIBRARY", "LIB"), ("OBJECT_NAME", "NEXT"), ("OBJECT_TYPE", "*DTAARA")];
    let journal = [("JOURNAL_LIBRARY", "LIB"), ("JOURNAL_NAME", "JRN"), ("JOURNAL_IMAGES", "*AFTER")];
    host.system().add_to_view("QSYS2.JOURNALED_OBJECTS", &[object, journal].concat());
    host.used_by(map(&folder)).run().exits(0).says("SCRATCH gets no map, since it is not journaled");
    assert!(fs::read_to_string(folder.join("maps/lib.next.dtaara.toml")).unwrap().contains("packed(9,2)"));
    assert!(!fs::exists(folder.join("maps/lib.scratch.dtaara.toml")).unwrap());
}

fn a_query_that_fails_costs_only_its_facts_and_changes_no_key() {
    let (folder, host) = (Folder::new(), host_with(&FIELDS.replace("KEYED UNIQUE,2", "ARRIVAL,2")));
    let rates = || fs::read_to_string(folder.join("maps/lib.rates.toml")).unwrap();
    host.system().fault("SYSTRIGGERS", Fault::Fail("42501", "Not authorized to object SYSTRIGGERS."));
    host.used_by(map(&folder)).run().exits(0).says("the maps lack the names of triggers").says("Not authorized");
    let before = rates();
    assert!(before.contains("key = [\"RATE\"]") && !before.contains("AUDIT"));
    host.system().fault("SYSPARTITIONINDEXES", Fault::Fail("57014", "The query was ended."));
    host.used_by(map(&folder)).args(["--force"]).run().exits(2).says("its key would change");
    assert_eq!(rates(), before);
}

crate::stand_in::over_both! {
    a_live_host_gives_the_same_objects_as_its_exports,
    a_live_host_gives_maps_of_the_data_areas_that_it_journals,
    a_query_that_fails_costs_only_its_facts_and_changes_no_key,
}
