//! Logical files as keys, indexes and views. What the views then show is tested against PostgreSQL.

use super::dds::dds;
use super::*;

const OVER_T: &str = "R|REC|||||PFILE(T)";
const UNIQUE: &str = "||||||UNIQUE";

pub fn physical_files() -> Vec<(&'static str, String)> {
    let t = [
        "R|REC",
        "|NO||5|P|0",
        "|NAME||9",
        "|KIND||1",
        "|NOTE||4|||ALWNULL",
        "|YY||2|S|0",
        "|MM||2|S|0",
        "|DAY|||L||DATFMT(*DMY)",
    ];
    vec![("T.pf", dds(&t)), ("U.pf", dds(&["R|REC", "|NO||5|P|0", "|CITY||9"]))]
}

pub fn simple() -> String {
    dds(&[
        "||||||UNIQUE(*EXCNULL) FIFO",
        "R|REC|||||PFILE(*LIBL/T) TEXT('Some')",
        "|NO|||S",
        "|WHO|||||RENAME(NAME) COLHDG('Who')",
        "|NOTE|||||ALIAS(REMARK)",
        "|START|||||SST(WHO 1 3)",
        "|PERIOD|||||CONCAT(YY MM)",
        "K|PERIOD|||||DESCEND",
        "K|NOTE",
        "O|KIND|||||COMP(EQ X'C4')",
        "S|START|||||VALUES('A' 'B''S')",
        "|NO|||||RANGE(-1 +9)",
    ])
}

pub fn join() -> String {
    let lines = [
        "||||||JDFTVAL DYNSLT",
        "R|REC|||||JFILE(T LIB/U T)",
        "J||||||JOIN(2 3) JFLD(CITY NAME)",
        "J||||||JOIN(1 U) JDUPSEQ(CITY)",
        "||||||JFLD(NO NO)",
        "|NO|||||JREF(1)",
        "|OTHER|||||RENAME(NO) JREF(3)",
    ];
    dds(&lines) + "     A            CITY               N\n" + &dds(&["K|NO", "S|CITY|||||COMP(NE ' ')"])
}

fn with(logical_files: &[(&'static str, String)]) -> Findings {
    derive(&[&physical_files(), logical_files].concat())
}

fn one(lines: &[&str]) -> Findings {
    with(&[("L.lf", dds(lines))])
}

#[test]
fn a_logical_file_becomes_a_view_and_an_index() {
    let findings = with(&[("l-Some.LF.txt", simple())]);
    let condition = "NOT (KIND = X'C4') AND SUBSTR(NAME, 1, 3) IN ('A', 'B''S') AND NO BETWEEN -1 AND 9";
    let columns = "NO, NAME AS WHO, NOTE AS REMARK, SUBSTR(NAME, 1, 3) AS START, \
                   DECIMAL(DIGITS(YY) || DIGITS(MM)) * CASE WHEN MM < 0 THEN -1 ELSE 1 END AS PERIOD";
    assert_eq!(
        findings.setting("T", "views"),
        [format!("columns: [{columns}]; comment: Some; name: L; where: {condition}")]
    );
    assert_eq!(
        findings.setting("T", "indexes"),
        [format!("columns: [YY DESC, MM DESC, NOTE]; name: L; nulls_distinct: true; unique: true; where: {condition}")]
    );
    assert!(findings.omitted().is_empty());
    assert!(findings.draft("T").text.contains("columns = [\n    \"NO\",\n    \"NAME AS WHO\",\n"));
}

#[test]
fn a_join_file_is_a_view_of_its_first_file_and_indexes_the_fields_that_it_looks_up() {
    let findings = with(&[("L.lf", join())]);
    let joins = "[on: T1.NO = T2.NO; table: LIB/U, on: T2.CITY = T3.NAME; table: LIB/T]";
    let view = format!(
        "columns: [T1.NO, T3.NO AS OTHER]; join_defaults: true; joins: {joins}; name: L; where: T2.CITY <> ' '"
    );
    assert_eq!(findings.setting("T", "views"), [view]);
    assert_eq!(findings.setting("T", "indexes"), ["columns: [NO]; name: L", "[NAME]"]);
    assert_eq!(findings.setting("U", "indexes"), ["[NO]"]);
}

#[test]
fn the_first_group_that_matches_decides() {
    let (a, b, c) = ("|NO|||||CMP(NL 1)", "|KIND|||||COMP(NG NAME)", "|NOTE|||||COMP(EQ 'X')");
    for (lines, expected) in [
        (format!("S{a}"), "; where: NO >= 1"),
        (format!("O{a}"), "; where: NOT (NO >= 1)"),
        (format!("O{c}"), "; where: (NOTE = 'X') IS NOT TRUE"),
        (format!("S{a},O{b}"), "; where: NO >= 1 OR NOT (KIND <= NAME)"),
        (format!("S{a},O{b},O||||||ALL"), "; where: NO >= 1"),
        (format!("O{a},S{b},S{c}"), "; where: NOT (NO >= 1) AND (KIND <= NAME OR NOTE = 'X')"),
        (format!("O{a},{b},S||||||ALL"), "; where: NOT (NO >= 1 AND KIND <= NAME)"),
        (format!("S{a},S||||||ALL"), ""),
        ("O||||||ALL".to_owned(), "; where: 1 = 0"),
        ("S|NOTE|||||COMP(NE *NULL)".to_owned(), "; where: NOTE IS NOT NULL"),
        ("S|NOTE|||||VALUES('A' *NULL)".to_owned(), "; where: (NOTE IN ('A') OR NOTE IS NULL)"),
        ("S|DAY|||||RANGE('01/02/40' '03/04/39')".to_owned(), "; where: DAY BETWEEN '1940-02-01' AND '2039-04-03'"),
    ] {
        let source: Vec<_> = ["||||||DYNSLT", OVER_T].into_iter().chain(lines.split(',')).collect();
        assert_eq!(one(&source).setting("T", "views"), [format!("name: L{expected}")], "{lines}");
    }
}

#[test]
fn only_a_unique_file_of_all_rows_and_no_nulls_gives_the_key() {
    let selected = "S|KIND|||||COMP(EQ 'A')";
    assert_eq!(one(&[UNIQUE, OVER_T, "|WHO|||||RENAME(NAME)", "K|WHO"]).setting("T", "key"), ["NAME"]);
    for (lines, index) in [
        (&[OVER_T, "K|NO"][..], "columns: [NO]; name: L"),
        (&[UNIQUE, OVER_T, "K|NOTE"], "columns: [NOTE]; name: L; unique: true"),
        (&[UNIQUE, OVER_T, "K|NO", selected], "columns: [NO]; name: L; unique: true; where: KIND = 'A'"),
        (&["||||||UNIQUE DYNSLT", OVER_T, "K|NO", selected], "columns: [NO]; name: L; unique: true"),
    ] {
        let findings = one(lines);
        assert!(findings.draft("T").map.by_rrn());
        assert_eq!(findings.setting("T", "indexes"), [index]);
    }
}

#[test]
fn of_several_unique_files_the_shortest_key_wins_and_then_the_first_name() {
    let unique = |keys: &[&str]| dds(&[&[UNIQUE, OVER_T], keys].concat());
    let files =
        [("a/L3.lf", unique(&["K|NAME"])), ("b/L2.lf", unique(&["K|NO"])), ("L1.lf", unique(&["K|YY", "K|MM"]))];
    let findings = with(&files);
    assert_eq!(findings.setting("T", "key"), ["NO"]);
    assert_eq!(findings.setting("T", "indexes").len(), 2);
    assert!(findings.draft("T").text.contains("the key is that of L2"));
}

#[test]
fn format_and_refaccpth_take_the_fields_and_the_access_path_of_another_file() {
    let model = dds(&[OVER_T, "|WHO|||||RENAME(NAME)", "|NO", "K|WHO", "S|NO|||||COMP(GT 0)"]);
    let copy = dds(&["||||||REFACCPTH(LIB/M)", "R|REC|||||PFILE(T) FORMAT(M)"]);
    let narrow = ("N.pf", dds(&["R|REC", "|KIND||1", "K|KIND"]));
    let of_physical = dds(&["||||||REFACCPTH(N)", "R|REC|||||PFILE(T) FORMAT(N)"]);
    let findings = with(&[("M.lf", model), ("L.lf", copy), narrow, ("P.lf", of_physical)]);
    let views = findings.setting("T", "views");
    assert_eq!(views[0], "columns: [NAME AS WHO, NO]; name: L; where: NO > 0");
    assert_eq!(views[2], "columns: [KIND]; name: P");
    assert_eq!(
        findings.setting("T", "indexes"),
        ["columns: [NAME]; name: L; where: NO > 0", "columns: [KIND]; name: P"]
    );
}

#[test]
fn what_cannot_be_carried_over_is_named_and_costs_only_itself() {
    for (lines, omitted, views, indexes) in [
        (&[UNIQUE, OVER_T, "K|NO", "R|TWO|||||PFILE(U)", "K|NO"][..], "MultiFormat L", 0, 0),
        (&["R|REC|||||PFILE(T U)", "|NO", "K|NO"], "MultiFormat L", 0, 0),
        (&["||||||UNIQUE ALTSEQ(QSYSTRNTBL)", OVER_T, "K|NAME"], "Sequence L", 1, 0),
        (&[OVER_T, "K|NO|||||ABSVAL"], "Sequence L", 1, 0),
        (&[OVER_T, "K|NO|||||UNSIGNED"], "Sequence L", 1, 0),
        (&[UNIQUE, OVER_T, "|PART|||||SST(NAME 1 2)", "K|PART"], "DerivedKey L", 1, 0),
        (&[OVER_T, "|NO", "|NAME||5", "K|NO"], "Retyped L", 0, 1),
        (&[UNIQUE, OVER_T, "|NO|||A", "K|NO"], "Retyped L", 0, 0),
        (&[OVER_T, "|NAME|||||TRNTBL(UPPER)"], "Retyped L", 0, 0),
        (&[OVER_T, "|BOTH|||||CONCAT(KIND YY)"], "Sign L", 1, 0),
        (&[OVER_T, "|PART|||||SST(NAME 9 2)"], "LogicalFile L", 0, 0),
        (&[UNIQUE, OVER_T, "K|NO", "S|GONE|||||COMP(EQ 1)"], "LogicalFile L", 0, 0),
        (&["||||||DYNSLT", OVER_T, "K|NO", "S|NO|||||COMP(EQ 'A')"], "LogicalFile L", 0, 1),
        (&["||||||UNIQUE NOVEL", OVER_T, "K|NO"], "LogicalFile L", 0, 0),
        (&["R|REC|||||PFILE(T) FORMAT(L)"], "LogicalFile L", 0, 0),
        (&["R|REC|||||JFILE(T U)", "J||||||JFLD(NO NO)", "|NO"], "LogicalFile L", 0, 0),
        (&["R|REC|||||JFILE(T U)", "J||||||JFLD(NO CITY)", "|NAME"], "LogicalFile L", 0, 0),
        (&["R|REC|||||JFILE(T GONE)", "J||||||JFLD(NO NO)", "|NAME"], "NoTable L", 0, 0),
        (&[UNIQUE, "R|REC|||||PFILE(OTHERLIB/T)", "K|NO"], "NoTable L", 0, 0),
    ] {
        let findings = one(lines);
        assert_eq!(findings.omitted(), [omitted], "{lines:?}");
        let map = &findings.draft("T").map;
        assert_eq!((map.views.len(), map.indexes.len(), map.by_rrn()), (views, indexes, true), "{lines:?}");
    }
}

#[test]
fn two_sources_of_one_name_count_only_if_they_agree() {
    let source = |key: &str| dds(&[UNIQUE, OVER_T, key]);
    assert_eq!(with(&[("a/L.lf", source("K|NO")), ("b/L.lf", source("K|NO"))]).setting("T", "key"), ["NO"]);
    assert_eq!(with(&[("a/L.lf", source("K|NO")), ("b/L.lf", source("K|YY"))]).omitted(), ["LogicalFile L"]);
}

#[test]
fn a_physical_file_keeps_its_key_in_any_order() {
    let findings = derive(&[("T.pf", dds(&["||||||UNIQUE ALTSEQ(X)", "R|REC", "|A||1", "K|A|||||DESCEND"]))]);
    assert_eq!(
        (findings.setting("T", "key"), findings.omitted()),
        (vec!["A".to_owned()], vec!["Sequence T".to_owned()])
    );
    assert!(findings.setting("T", "indexes").is_empty());
}
