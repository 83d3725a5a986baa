//! A path that may be gone, or not unique over all rows, gives no key.

use super::catalog_objects::EXPORTS;
use super::dds::dds;
use super::exports::CATALOG;
use super::*;

const TABLE: &str = "create table t (a int not null, b int not null);";

fn unique(table: &str, field: &str) -> String {
    dds(&["||||||UNIQUE", &format!("R|REC|||||PFILE({table})"), &format!("K|{field}")])
}

fn with_dds(script: &str) -> Findings {
    derive(&[("T.pf", dds(&["R|REC", "|A||1", "|B||1"])), ("s.sql", script.to_owned())])
}

#[test]
fn the_catalog_overrules_the_dds_of_a_logical_file() {
    let keyless = CATALOG.replace("KEYED UNIQUE,2", "ARRIVAL,2");
    for (file, field, differs, is_omitted) in [
        ("RATESL1", "RATE", false, false),
        ("RATESL1", "CODE", true, false),
        ("RATESL2", "CODE", true, true),
        ("OLD", "CODE", false, true),
    ] {
        let source = (format!("{file}.lf"), unique("RATES", field));
        let findings = derive(&[("1.csv", keyless.as_str()), ("2.csv", EXPORTS[0]), (&source.0, &source.1)]);
        assert_eq!(findings.setting("RATES", "key"), ["RATE"], "{file}");
        assert_eq!(findings.remarks().contains("another access path than its DDS"), differs, "{file}");
        assert_eq!(findings.omitted().contains(&format!("Uniqueness {file}")), is_omitted, "{file}");
    }
}

#[test]
fn an_index_overrules_the_dds_of_its_name_and_a_constraint_is_another_object() {
    for (script, key, differs) in [
        ("create unique index l on t (a, b)", "A B", true),
        ("create unique index by_a_and_b for system name l on t (a, b)", "A B", true),
        ("create unique index l on t (upper(a))", "", true),
        ("create view l as select a from t", "", true),
        ("alter table t add constraint l primary key (b)", "B", false),
    ] {
        let physical = dds(&["R|REC", "|A||1", "|B||1"]);
        let findings = derive(&[("T.pf", physical), ("L.lf", unique("T", "A")), ("s.sql", script.to_owned())]);
        assert_eq!(findings.setting("T", "key").join(" "), key, "{script}");
        assert_eq!(findings.remarks().contains("another access path"), differs, "{script}");
    }
}

#[test]
fn over_several_members_an_index_gives_no_key_and_a_logical_file_no_view() {
    let source = dds(&["R|REC|||||PFILE(HIST)", "K|DAY"]);
    let index = "create unique index i on hist (amount)";
    let findings = derive(&[("1.csv", CATALOG), ("i.sql", index), ("L.lf", &source)]);
    assert!(findings.setting("HIST", "key").is_empty() && findings.setting("HIST", "views").is_empty());
    assert!(["Uniqueness I", "LogicalFile L"].iter().all(|one| findings.omitted().contains(&one.to_string())));
}

#[test]
fn an_index_is_followed_through_its_names_and_its_table_s_changes() {
    for (script, key) in [
        ("create unique index the_long_name for system name x on t (a); drop index x", ""),
        ("create unique index the_long_name on t (a); drop index the_l00001", ""),
        ("create unique index x on t (a); rename index x to y; drop index y", ""),
        ("create unique index x on t (a); rename index x to system name y; drop index y", ""),
        ("create unique index x on t (a); rename index x to y; drop index x", "A"),
        ("create unique index lib.x on t (a); drop index test.x", "A"),
        ("drop index x; create unique index x on t (a)", "A"),
        ("create unique index x on t (a); alter table t drop column a add a int not null", ""),
        ("create unique index x on t (a); create or replace table t (a int not null)", "A"),
        ("create unique index x on t (a); drop table t; create table t (a int not null)", ""),
        ("create unique index x on lib.t (a)", "A"),
    ] {
        assert_eq!(derive(&[("t.sql", format!("{TABLE} {script}"))]).setting("T", "key").join(" "), key, "{script}");
    }
}

#[test]
fn a_constraint_that_is_dropped_from_a_file_of_dds_is_not_its_key() {
    for (script, key) in [
        ("alter table t drop constraint k; alter table t add primary key (a, b)", "A B"),
        ("alter table t drop primary key", ""),
        ("alter table lib.t drop constraint k", ""),
        ("alter table t drop column a cascade", ""),
        ("alter table t alter b drop default", "A"),
    ] {
        let findings = with_dds(&format!("alter table t add constraint k primary key (a); {script}"));
        assert_eq!(findings.setting("T", "key").join(" "), key, "{script}");
    }
}

#[test]
fn an_index_that_another_file_drops_stays_without_its_uniqueness_in_either_order() {
    let create = format!("{TABLE} create unique index x on t (a)");
    for name in ["1.sql", "3.sql"] {
        for script in ["drop index x", "rename index x to y; drop index y"] {
            let findings = derive(&[("2.sql", create.as_str()), (name, script)]);
            let map = &findings.draft("T").map;
            assert!(map.by_rrn() && !map.indexes[0].unique, "{name}: {script}");
            assert!(findings.remarks().contains(&format!("{name} may drop the index")));
        }
        let findings = derive(&[("2.sql", create.as_str()), (name, "drop index x; create unique index x on t (b)")]);
        assert_eq!(findings.setting("T", "key"), ["B"]);
        assert!(findings.setting("T", "indexes").is_empty());
    }
}

#[test]
fn what_names_another_schema_is_reported_and_not_attached() {
    for script in ["create unique index x on test.t (a)", "alter table test.t add constraint x primary key (a)"] {
        let findings = derive(&[("t.sql", format!("{TABLE} {script}"))]);
        assert!(findings.setting("T", "key").is_empty());
        assert_eq!(findings.omitted(), ["NoTable X"]);
    }
    let script = "create table sales_schema.h (a int not null primary key); create table sales_schema.d (
                    a int references sales_schema.h (a), b int constraint x references other_schema.h (a))";
    let findings = derive(&[("t.sql", script)]);
    assert_eq!(findings.setting("D", "foreign_keys"), ["columns: [A]; parent_key: [A]; references: LIB/H"]);
    assert_eq!(findings.omitted(), ["ForeignKey X"]);
}

#[test]
fn a_logical_file_that_is_not_recognised_is_reported() {
    let shifted = unique("T", "A").replace(" PFILE", "PFILE");
    assert_eq!(derive(&[("t.sql", TABLE), ("L.lf", &shifted)]).omitted(), ["LogicalFile L"]);
}
