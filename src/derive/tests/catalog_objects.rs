//! What the catalog's further queries add to the tables of `catalog.csv`.

use super::dds::dds;
use super::exports::CATALOG;
use super::*;

/// In the order of the queries.
pub const EXPORTS: [&str; 7] = [
    include_str!("objects/access_paths.csv"),
    include_str!("objects/logical_files.csv"),
    include_str!("objects/indexes.csv"),
    include_str!("objects/constraints.csv"),
    include_str!("objects/identities.csv"),
    include_str!("objects/views.csv"),
    include_str!("objects/triggers.csv"),
];

fn exported(fields: &str, more: &[&str]) -> Findings {
    let names: Vec<_> = (0..=more.len()).map(|number| format!("E{number}.txt")).collect();
    derive(&names.iter().map(String::as_str).zip([fields].iter().chain(more)).collect::<Vec<_>>())
}

#[test]
fn the_samples_follow_the_queries() {
    for (query, export) in QUERIES.iter().zip(EXPORTS) {
        assert_eq!(query.columns().join(","), export.lines().next().unwrap());
        assert_eq!(query.sql.matches('?').count(), 1);
    }
}

#[test]
fn every_export_adds_its_facts() {
    let findings = exported(CATALOG, &EXPORTS);
    assert_eq!(
        findings.setting("CUSTO00002", "indexes"),
        ["columns: [TITLE, WRITT00001 DESC]; name: BY_TITLE; nulls_distinct: true; unique: true; where: KIND <> 'XX'"]
    );
    assert_eq!(
        findings.setting("CUSTO00002", "checks"),
        ["condition: WRITT00001 > '2000-01-01-00.00.00'; name: RECENT"]
    );
    assert!(findings.draft("CUSTO00002").text.contains("next_value = 5001"));
    assert_eq!(findings.setting("HIST", "indexes"), ["columns: [CUST#, DAY DESC]", "columns: [AMOUNT]; name: HISTL1"]);
    assert_eq!(
        findings.setting("HIST", "foreign_keys"),
        ["columns: [CUST#]; name: OF_NOTE; on_delete: cascade; parent_key: [ID]; references: LIB/CUSTO00002"]
    );
    assert_eq!(findings.setting("RATES", "key"), ["CODE"]);
    assert_eq!(findings.setting("RATES", "indexes"), ["columns: [RATE]; name: RATESL1; unique: true"]);
    assert_eq!(
        findings.setting("RATES", "views"),
        ["columns: [RATE AS FACTOR, CODE]; comment: By rate; name: RATESL1"]
    );
    let omitted = [
        "Retyped RATESL3",
        "LogicalFile RATESL2",
        "Sequence RATESL3",
        "DerivedKey BY_UPPER",
        "Index RATESL2",
        "Uniqueness HISTL1",
        "ForeignKey ELSEWHERE",
        "SqlView OVERVIEW",
        "SqlView OVERVIEW",
        "Trigger AUDIT",
    ];
    assert_eq!(findings.omitted(), omitted);
}

#[test]
fn an_export_of_fields_alone_says_what_it_lacks() {
    assert!(exported(CATALOG, &[]).remarks().contains("export the further catalog queries"));
    assert!(!exported(CATALOG, &EXPORTS).remarks().contains("export the further catalog queries"));
}

#[test]
fn a_unique_logical_file_gives_a_key_only_with_all_its_rows_and_to_a_table_of_one_member() {
    let keyless = CATALOG.replace("KEYED UNIQUE,2", "ARRIVAL,2");
    let findings = exported(&keyless, &EXPORTS[..1]);
    assert_eq!(findings.setting("RATES", "key"), ["RATE"]);
    assert!(findings.setting("HIST", "key").is_empty());
    let cut = EXPORTS[0].replace("VALUE,1,1,1,A,RATE", "VALUE,1,2,1,A,RATE");
    let findings = exported(&keyless, &[&cut]);
    assert!(findings.setting("RATES", "key").is_empty());
    assert!(findings.draft("RATES").text.contains("it has 2 columns, and the export holds 1"));
}

#[test]
fn the_dds_of_a_logical_file_takes_the_place_of_its_catalog_rows() {
    let source = dds(&["R|REC|||||PFILE(RATES)", "K|RATE", "S|RATE|||||COMP(GT 1)"]);
    let files = [("1.csv", CATALOG), ("2.csv", EXPORTS[0]), ("3.csv", EXPORTS[1]), ("RATESL2.lf", &source)];
    let findings = derive(&files);
    assert_eq!(findings.setting("RATES", "views")[0], "name: RATESL2; where: RATE > 1");
    assert!(findings.omitted().iter().all(|omitted| !omitted.ends_with("RATESL2")));
}

#[test]
fn the_rule_for_nulls_of_a_unique_physical_file_needs_the_access_paths() {
    let nullable = CATALOG.replace("65535,,,N", "65535,,,Y");
    assert_eq!(exported(&nullable, &[]).omitted(), ["Uniqueness RATES"]);
    let header = EXPORTS[0].lines().next().unwrap();
    let findings = exported(&nullable, &[&format!("{header}\nRATES,PHYSICAL,LIB,RATES,LIB,UNIQUE,NO,NO,,,1,1,A,CODE")]);
    assert_eq!(findings.setting("RATES", "indexes"), ["columns: [CODE]; unique: true"]);
    assert!(findings.omitted().is_empty());
}
