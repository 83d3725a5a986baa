//! `inspect` and `inspect --undo`.

use jrnsync::demo::writer::{Column, Cycle, Entry, Format, Job, Journal, NO_CYCLE, Table, Value};
use jrnsync::row;
use serde_json::json;

use crate::support::{Folder, Jrnsync, jrnsync};

const ANN: Job = Job { number: 4711, user: "ANN", name: "DSP01", program: "ORDENTRY" };

fn stock() -> Table {
    let columns = [Column::char("ITEM", 8), Column::packed("QTY", 7, 0), Column::varchar("NOTE", 20).nullable()];
    Table::new("SHOP/STOCK", columns).key(&["ITEM"])
}

fn log() -> Table {
    Table::new("SHOP/LOG", [Column::char("TEXT", 8)])
}

/// Extracts and maps in a folder.
struct Files(Folder, Vec<String>);

impl Files {
    fn new(tables: &[&Table], extracts: &[&[Entry]]) -> Self {
        let folder = Folder::new();
        tables.iter().for_each(|table| table.write_map(folder.path()).unwrap());
        let paths: Vec<_> = (0..extracts.len()).map(|number| folder.join(&format!("{number}.bin"))).collect();
        paths.iter().zip(extracts).for_each(|(path, entries)| Format::outfile(5).write(path, entries).unwrap());
        Self(folder, paths)
    }

    fn inspect(&self, flags: &[&str]) -> Jrnsync {
        jrnsync(["inspect", "--maps", self.0.path()]).args(&self.1).args(flags)
    }

    fn undo(&self, cycles: &[Cycle]) -> Jrnsync {
        self.inspect(&["--undo"]).args(cycles.iter().map(|cycle| format!("--cycle={}", cycle.id)))
    }

    /// One field of each entry that is listed.
    fn listed(&self, flags: &[&str], field: &str) -> serde_json::Value {
        let report = self.inspect(flags).args(["--json"]).run().exits(0).json();
        report["entries"].as_array().unwrap().iter().map(|entry| entry[field].clone()).collect()
    }
}

fn sale() -> Files {
    let mut journal = Journal::new();
    let bolts = journal.insert(NO_CYCLE, &stock(), row!["BOLT", 100, Value::Null]);
    let cycle = journal.begin_as(ANN);
    journal.update(cycle, &bolts, row!["BOLT", 88, "O'Brien"]);
    journal.step_clock(60);
    journal.insert(cycle, &log(), row!["sold"]);
    journal.commit(cycle);
    Files::new(&[&stock()], &[&journal.take()])
}

fn statements(script: &str) -> Vec<&str> {
    script.lines().filter(|line| !line.is_empty() && !line.starts_with("--")).collect()
}

#[test]
fn the_listing_says_who_changed_what() {
    (sale().inspect(&[]).run().exits(0))
        .says("0.bin: *TYPE5 outfile")
        .says("Cycles: 1 committed, 0 rolled back, 0 open")
        .says("SHOP/STOCK  R UP        1")
        .says("R UP  SHOP/STOCK  record 1  cycle 1002 committed  job 004711/ANN/DSP01  program ORDENTRY")
        .says("before:  ITEM='BOLT', QTY=100, NOTE=NULL")
        .says("changed: QTY 100 -> 88, NOTE NULL -> 'O''Brien'");
}

#[test]
fn a_summary_has_the_counts_and_no_entries() {
    sale().inspect(&["--summary"]).run().exits(0).says("SHOP/LOG").never_says("BOLT");
    let report = sale().inspect(&["--summary", "--json", "--table", "shop/log"]).run().exits(0).json();
    assert_eq!(report["counts"], json!([{"table": "SHOP/LOG", "type": "R PT", "entries": 1}]));
    assert_eq!((&report["files"][0]["last"]["sequence"], report.get("entries")), (&json!("1006"), None));
}

#[test]
fn json_has_both_rows_of_an_update() {
    let update = &sale().inspect(&["--json"]).run().exits(0).json()["entries"][3];
    assert_eq!(update["before"], json!({"ITEM": "BOLT", "QTY": "100", "NOTE": null}));
    assert_eq!(update["after"], json!({"ITEM": "BOLT", "QTY": "88", "NOTE": "O'Brien"}));
    assert_eq!([&update["user"], &update["program"], &update["cycle"]], ["ANN", "ORDENTRY", "1002"]);
}

#[test]
fn filters_select_by_table_cycle_number_and_time() {
    let listed = |flags: &[&str]| sale().listed(flags, "sequence");
    assert_eq!(listed(&["--table", "SHOP/STOCK", "--cycle", "1002"]), json!(["1003", "1004"]));
    assert_eq!(listed(&["--from", "1002", "--to", "1003"]), json!(["1002", "1003"]));
    assert_eq!(listed(&["--from", "2026-03-14 07:01:00"]), json!(["1005", "1006"]));
    assert_eq!(listed(&["--to", "2026-03-13"]), json!([]));
}

#[test]
fn each_change_has_its_outcome_across_files_in_any_order() {
    let mut journal = Journal::new();
    let [kept, dropped, open] = [(); 3].map(|()| journal.begin());
    for cycle in [NO_CYCLE, kept, dropped, open] {
        journal.insert(cycle, &log(), row!["a"]);
    }
    let savepoint = journal.savepoint(kept);
    journal.insert(kept, &log(), row!["b"]);
    let first = journal.take();
    journal.rollback_to(savepoint);
    journal.commit(kept);
    journal.rollback(dropped);
    let undone = "undone to a savepoint";
    assert_eq!(
        Files::new(&[&log()], &[&journal.take(), &first]).listed(&["--table", "SHOP/LOG"], "outcome"),
        json!([null, "committed", "rolled back", "open", undone, undone, "rolled back"])
    );
}

#[test]
fn a_cycle_that_two_files_hold_counts_once_and_has_one_outcome() {
    let mut journal = Journal::new();
    let cycle = journal.begin();
    journal.insert(cycle, &log(), row!["a"]);
    journal.commit(cycle);
    let entries = journal.take();
    let files = Files::new(&[&log()], &[&entries, &entries, &entries[1..2]]);
    files.inspect(&[]).run().exits(0).says("Cycles: 1 committed, 0 rolled back, 0 open");
    assert_eq!(files.listed(&["--table", "SHOP/LOG"], "outcome"), json!(["committed", "committed", "committed"]));
}

#[test]
fn cycles_with_one_id_in_two_numberings_have_their_own_outcomes() {
    let mut journal = Journal::new();
    let [mut first, second] = [(); 2].map(|()| {
        journal.restart_numbers();
        journal.step_clock(60);
        let cycle = journal.begin();
        journal.insert(cycle, &log(), row!["a"]);
        journal.commit(cycle);
        journal.take()
    });
    first.retain(|entry| entry.kind != "C CM");
    let files = Files::new(&[&log()], &[&first, &second]);
    assert_eq!(files.listed(&["--table", "SHOP/LOG"], "outcome"), json!(["open", "committed"]));
}

#[test]
fn a_file_that_the_reader_refuses_is_listed_with_unknown_outcomes() {
    let mut journal = Journal::new();
    let cycle = journal.begin();
    for _ in 0..100 {
        journal.insert(cycle, &log(), row!["a"]);
    }
    journal.commit(cycle);
    let backwards: Vec<_> = journal.take().into_iter().rev().collect();
    let files = Files::new(&[&log()], &[&backwards]);
    files.inspect(&[]).run().exits(0).says("not in journal order");
    assert_eq!(files.listed(&["--table", "SHOP/LOG"], "outcome"), json!(vec!["unknown"; 100]));
}

#[test]
fn an_image_that_does_not_fit_is_named_and_control_characters_are_spelled_out() {
    let mut journal = Journal::new();
    journal.insert(NO_CYCLE, &log(), row![Value::hex("27 C1")]);
    journal.insert(NO_CYCLE, &log().adding(Column::char("MORE", 2)), row!["a", "b"]);
    let files = Files::new(&[&log()], &[&journal.take()]);
    files.inspect(&[]).run().exits(0).says(r"TEXT='\u001bA'").says("the image has 10 bytes and the map 8");
}

#[test]
fn a_damaged_or_missing_file_lists_nothing() {
    let files = sale();
    let bytes = std::fs::read(&files.1[0]).unwrap();
    std::fs::write(&files.1[0], &bytes[..bytes.len() - 1]).unwrap();
    assert_eq!(files.inspect(&[]).run().exits(3).says("0.bin: the file is cut short").stdout, "");
    jrnsync(["inspect", "none.bin"]).run().exits(2).says("none.bin: no such file");
}

#[test]
fn undo_reverses_cycles_newest_first_without_what_savepoints_undid() {
    let mut journal = Journal::new();
    let bolts = journal.insert(NO_CYCLE, &stock(), row!["BOLT", 100, Value::Null]);
    let nuts = journal.insert(NO_CYCLE, &stock(), row!["NUT", -5, "it's"]);
    let [late, early] = [(); 2].map(|()| journal.begin());
    let screws = journal.update(early, &bolts, row!["SCREW", 100, "renamed"]);
    journal.commit(early);
    let savepoint = journal.savepoint(late);
    journal.delete(late, &screws);
    journal.rollback_to(savepoint);
    journal.delete(late, &nuts);
    journal.insert(late, &stock(), row!["PIN", 1, Value::Null]);
    journal.commit(late);
    let entries = journal.take();
    let script = Files::new(&[&stock()], &[&entries[..12], &entries[5..]]).undo(&[early, late]).run().exits(0).stdout;
    assert_eq!(
        statements(&script),
        [
            r#"DELETE FROM "SHOP"."STOCK" T WHERE "ITEM" = 'PIN' AND "QTY" = 1 AND "NOTE" IS NULL;"#,
            r#"INSERT INTO "SHOP"."STOCK" ("ITEM", "QTY", "NOTE") VALUES ('NUT', -5, 'it''s');"#,
            r#"UPDATE "SHOP"."STOCK" T SET "ITEM" = 'BOLT', "NOTE" = NULL WHERE "ITEM" = 'SCREW' AND "NOTE" = 'renamed';"#,
            "COMMIT;",
        ]
    );
}

#[test]
fn undo_finds_rows_without_a_key_by_number_or_by_value_and_members_by_alias() {
    let table = log().with("members = \"all\"").member("Y2025");
    let mut journal = Journal::new();
    let [one, two] = ["one", "two"].map(|text| journal.insert(NO_CYCLE, &table, row![text]));
    let cycle = journal.begin();
    journal.update(cycle, &one, row!["uno"]);
    let dos = journal.update(cycle, &two, row!["dos"]);
    journal.delete(cycle, &dos);
    journal.commit(cycle);
    assert_eq!(
        statements(&Files::new(&[&table], &[&journal.take()]).undo(&[cycle]).run().exits(0).stdout),
        [
            r#"CREATE OR REPLACE ALIAS QTEMP.UNDO1 FOR "SHOP"."LOG" ("Y2025");"#,
            r#"INSERT INTO QTEMP.UNDO1 ("TEXT") VALUES ('dos');"#,
            r#"UPDATE QTEMP.UNDO1 T SET "TEXT" = 'two' WHERE RRN(T) = (SELECT MAX(RRN(X)) FROM QTEMP.UNDO1 X WHERE "TEXT" = 'dos');"#,
            r#"UPDATE QTEMP.UNDO1 T SET "TEXT" = 'one' WHERE RRN(T) = 1 AND "TEXT" = 'uno';"#,
            "COMMIT;",
        ]
    );
}

#[test]
fn undo_writes_every_type_as_an_exact_literal() {
    let cases = [
        (Column::packed("P", 21, 2), Value::from("-1234567890123456789.01"), "-1234567890123456789.01"),
        (Column::date("D"), "2026-03-14".into(), "DATE('2026-03-14')"),
        (Column::raw("T", "time", 8), "24.00.00".into(), "TIME('24.00.00')"),
        (
            Column::raw("Z", "timestamp", 26),
            "2026-03-14-07.00.41.000001".into(),
            "TIMESTAMP('2026-03-14-07.00.41.000001')",
        ),
        (Column::raw("B", "binary(2)", 2), Value::hex("00FF"), "BX'00FF'"),
        (Column::raw("F", "double", 8), Value::hex("3FB999999999999A"), "1E-1"),
        (Column::raw("R", "real", 4), Value::hex("3FC00000"), "REAL(1.5E0)"),
        (Column::raw("X", "decfloat(16)", 8), Value::hex("A2300000000003D0"), "DECFLOAT('-7.50', 34)"),
        (Column::raw("Y", "boolean", 1), Value::hex("F1"), "TRUE"),
        (Column::char("C", 2), Value::hex("DC00"), "UX'00FC0000'"),
    ];
    let table = Table::new("SHOP/TYPES", cases.clone().map(|case| case.0));
    let mut journal = Journal::new();
    let cycle = journal.begin();
    journal.delete(cycle, &table.record(1, &cases.clone().map(|case| case.1)));
    journal.commit(cycle);
    let values = format!("VALUES ({});", cases.map(|case| case.2).join(", "));
    Files::new(&[&table], &[&journal.take()]).undo(&[cycle]).run().exits(0).says(&values);
}

#[test]
fn undo_overrides_only_what_is_generated_always_and_leaves_expressions_to_db2() {
    const OLD: &str = "2026-03-14-07.00.41.000001";
    const NEW: &str = "2026-03-14-07.00.42.000002";
    let undo = |column: Column, old: Value, new: Value| {
        let table = Table::new("S/T", [Column::integer("K"), column]).key(&["K"]);
        let mut journal = Journal::new();
        let cycle = journal.begin();
        journal.update(cycle, &table.record(1, &[1.into(), old.clone()]), &[2.into(), new]);
        journal.delete(cycle, &table.record(2, &[3.into(), old]));
        journal.commit(cycle);
        let script = Files::new(&[&table], &[&journal.take()]).undo(&[cycle]).run().exits(0).stdout;
        statements(&script)[..2].join(" ").replace('"', "")
    };
    let writes = |clause: &str, old: &str, new: &str| {
        format!(
            "INSERT INTO S.T (K, G){clause} VALUES (3, {old}); UPDATE S.T T{clause} SET K = 1, G = {old} WHERE K = 2 \
             AND G = {new};"
        )
    };
    let (always, identity) = (" OVERRIDING SYSTEM VALUE", Column::integer("G").with("identity = true"));
    for (kind, clause) in [("generated = 'always'", always), ("generated = 'by-default'", "")] {
        assert_eq!(undo(identity.clone().with(kind), 7.into(), 8.into()), writes(clause, "7", "8"));
        assert_eq!(
            undo(Column::raw("G", "timestamp", 26).with(kind), OLD.into(), NEW.into()),
            writes(clause, &format!("TIMESTAMP('{OLD}')"), &format!("TIMESTAMP('{NEW}')"))
        );
        assert_eq!(
            undo(Column::raw("G", "varbinary(1)", 3).with(kind), Value::hex("0001AA"), Value::hex("0001BB")),
            writes(clause, "ROWID(X'AA')", "ROWID(X'BB')")
        );
    }
    let plain_update = "UPDATE S.T T SET K = 1 WHERE K = 2;";
    assert_eq!(
        undo(identity, 7.into(), 7.into()),
        format!("INSERT INTO S.T (K, G){always} VALUES (3, 7); {plain_update}")
    );
    for skip in ["skip = false", "skip = true"] {
        let user = Column::char("G", 3).with("generated = 'expression'").with(skip);
        assert_eq!(undo(user, "ANN".into(), "BOB".into()), format!("INSERT INTO S.T (K) VALUES (3); {plain_update}"));
    }
}

#[test]
fn undo_names_what_it_cannot_reverse_and_does_not_commit() {
    let precise = Table::new("SHOP/TICKS", [Column::raw("AT", "timestamp(9)", 29)]);
    let mut journal = Journal::new();
    let bolts = journal.insert(NO_CYCLE, &stock(), row!["BOLT", 100, Value::Null]);
    let begun_earlier = journal.begin();
    journal.take();
    let [cycle, dropped, open] = [(); 3].map(|()| journal.begin());
    journal.update_minimized(cycle, &bolts, row!["BOLT", 1, Value::Null], &["QTY"]);
    journal.row_entry(cycle, "R UP", &bolts);
    journal.row_entry(cycle, "R DL", &bolts).data.clear();
    journal.delete(cycle, &stock().record(2, row!["NUT", Value::hex("40404040"), ""]));
    journal.delete(cycle, &precise.record(1, row!["2026-03-14-07.00.41.123456789"]));
    journal.insert(cycle, &log(), row!["unmapped"]);
    journal.truncate(cycle, &stock());
    journal.commit(cycle);
    journal.commit(begun_earlier);
    journal.rollback(dropped);
    let files = Files::new(&[&stock(), &precise], &[&journal.take()]);
    let script =
        files.undo(&[cycle, dropped, open, begun_earlier]).run().exits(5).says("10 marked NOT REVERSED").stdout;
    assert_eq!(statements(&script), [""; 0]);
    for cause in [
        "MINENTDTA",
        "before-image is missing",
        "has no image",
        "hex 40404040",
        "past microseconds",
        "has no map",
        "was cleared",
        "was rolled back",
        "its commit is not in these files",
        "its start is not in these files",
    ] {
        assert!(script.contains(cause), "{cause:?} is not in:\n{script}");
    }
}

#[test]
fn undo_refuses_a_cycle_that_is_absent_or_occurs_twice() {
    sale().inspect(&["--undo", "--cycle", "7"]).run().exits(2).says("no entry of these files is in cycle 7");
    let mut journal = Journal::new();
    let cycles = [(); 2].map(|()| {
        journal.restart_numbers();
        journal.step_clock(60);
        let cycle = journal.begin();
        journal.commit(cycle);
        cycle
    });
    Files::new(&[&log()], &[&journal.take()]).undo(&cycles[..1]).run().exits(2).says("two cycles have the id");
}
