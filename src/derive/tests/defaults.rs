//! What a map says of the value that older rows get in an added column, and of the one that new rows get.

use super::dds::dds;
use super::*;

const NULL: Option<&str> = Some("NULL");
const UNKNOWN: Option<&str> = None;

#[track_caller]
fn assert_older_rows(findings: &Findings, expected: Option<&str>, definition: &str) {
    assert_eq!(findings.problems, [], "{definition}");
    let added = findings.drafts[0].map.fields.iter().find(|field| field.name == "b").unwrap();
    assert_eq!(if added.default_null { NULL } else { added.default_of_older_rows() }, expected, "{definition}");
}

const NOW: &str = "current";
const NOTHING: &str = "nothing";
const NAMED: &str = "left out";

#[track_caller]
fn assert_new_rows(findings: &Findings, expected: &str, definition: &str) {
    let field = findings.draft("T").map.fields.iter().find(|field| field.name == "b").unwrap();
    let found = match &field.default {
        Some(default) => default,
        None if field.default_current => NOW,
        None if findings.omitted() == ["Default T.B"] => NAMED,
        None => NOTHING,
    };
    assert_eq!(found, expected, "{definition}");
}

#[test]
fn a_new_row_gets_what_ddl_gives_it_and_any_other_default_is_named() {
    for (definition, expected) in [
        ("int not null", NOTHING),
        ("int with default", NOTHING),
        ("date not null", NOTHING),
        ("date not null with default", NOW),
        ("time default current_time", NOW),
        ("timestamp not null default current timestamp(6)", NOW),
        ("time default '17.30.00'", "17:30:00"),
        ("timestamp default '0001-01-01-00.00.00.000000'", "0001-01-01 00:00:00"),
        ("binary(2) not null with default", "\\x0000"),
        ("char(2) for bit data not null with default", "\\x4040"),
        ("binary(2) default bx'01FF'", "\\x01ff"),
        ("int default 7; alter table t alter b set default 8", "8"),
        ("int default 7; alter table t alter b drop default", NOTHING),
        ("varchar(18) default user", NAMED),
        ("date default current timestamp", NAMED),
        ("date default 'soon'", NAMED),
        ("char(1) default 'too long'", NAMED),
        ("rowid", NAMED),
        ("char(1) as (data change operation)", NAMED),
    ] {
        let script = format!("create table t (a int); alter table t add b {definition}");
        assert_new_rows(&derive(&[("t.sql", script)]), expected, definition);
    }
}

#[test]
fn a_new_row_gets_dft_or_else_blanks_zeros_or_the_current_time() {
    for (field, expected) in [
        ("|B||3|||VARLEN(2)", ""),
        ("|B||2|5", "\\x0000"),
        ("|B|||L", NOW),
        ("|B|||Z", NOW),
        ("|B|||L||ALWNULL", NOTHING),
        ("|B|||L||DATFMT(*DMY) DFT('01/02/40')", "1940-02-01"),
        ("|B||2|H||DFT(X'00FF')", "\\x00ff"),
        ("|B||2|||CCSID(65535) DFT('AB')", NAMED),
        ("|B|R||||REFFLD(PRESET *SRC)", NAMED),
    ] {
        assert_new_rows(&derive(&[("T.pf", dds(&["R|REC", "|PRESET||1|||DFT('A')", field]))]), expected, field);
    }
}

#[test]
fn ddl_tells_the_value_only_of_a_constant() {
    for (definition, expected) in [
        ("int", NULL),
        ("date default null", NULL),
        ("varchar(9) allocate(3) ccsid 65535", NULL),
        ("int default 7", Some("7")),
        ("int not null with default", Some("0")),
        ("char(3) default not null", Some("")),
        ("int with default", UNKNOWN),
        ("date not null with default", UNKNOWN),
        ("date default current date", UNKNOWN),
        ("time default current_time", UNKNOWN),
        ("timestamp default current timestamp(6)", UNKNOWN),
        ("varchar(18) default user", UNKNOWN),
        ("char(1) default x'C1'", Some("A")),
        ("double default 1e3", UNKNOWN),
        ("date default '12/31/2024'", Some("2024-12-31")),
        ("rowid", UNKNOWN),
        ("int generated always as identity", UNKNOWN),
        ("timestamp for each row on update as row change timestamp", UNKNOWN),
        ("varchar(128) generated always as (session_user)", UNKNOWN),
        ("char(1) as (data change operation)", UNKNOWN),
        ("timestamp(12) as row begin", UNKNOWN),
        ("timestamp(12) as transaction start id", UNKNOWN),
        ("int default 7; alter table t alter b set not null", Some("7")),
        ("int default 7; alter table t alter b set default 8", UNKNOWN),
        ("int default 7; alter table t alter b set default null", UNKNOWN),
        ("int default 7; alter table t alter b drop default", UNKNOWN),
        ("int not null; alter table t alter b drop not null", UNKNOWN),
    ] {
        let script = format!("create table t (a int); alter table t add b {definition}");
        assert_older_rows(&derive(&[("t.sql", script)]), expected, definition);
    }
}

#[test]
fn dds_tells_the_value_only_of_a_constant() {
    for (field, expected) in [
        ("|B||3", Some("")),
        ("|B||3|||VARLEN", Some("")),
        ("|B||3|G||CCSID(1200)", Some("")),
        ("|B||2|H", Some("\\x4040")),
        ("|B||2|||CCSID(65535)", Some("\\x4040")),
        ("|B||5|P|2", Some("0.00")),
        ("|B||5|S|0", Some("0")),
        ("|B||4|B|0", Some("0")),
        ("|B||9|F|0", Some("0")),
        ("|B||5|S|0|DFT(0)", Some("0")),
        ("|B|R||||REFFLD(PLAIN *SRC)", Some("")),
        ("|B||3|||VARLEN(2)", UNKNOWN),
        ("|B||4|J", UNKNOWN),
        ("|B||3|5", UNKNOWN),
        ("|B|||Z", UNKNOWN),
        ("|B|R||||REFFLD(PRESET *SRC)", UNKNOWN),
        ("|B||3|||ALWNULL", NULL),
        ("|B|||L||ALWNULL DFT(*NULL)", NULL),
        ("|B||3|||ALWNULL DFT('EU')", Some("EU")),
        ("|B|||L||DFT('2024-12-31')", Some("2024-12-31")),
        ("|B||1|||ALWNULL DFT(X'C1')", Some("A")),
        ("|B|||L", UNKNOWN),
        ("|B|||L||ALWNULL", UNKNOWN),
        ("|B|||T||ALWNULL", UNKNOWN),
        ("|B|||Z||ALWNULL", UNKNOWN),
        ("|B|R||||REFFLD(NULLABLE *SRC)", UNKNOWN),
        ("|B|R||||REFFLD(PRESET *SRC) ALWNULL", UNKNOWN),
    ] {
        let source = dds(&["R|REC", "|PLAIN||1", "|NULLABLE||1|||ALWNULL", "|PRESET||1|||DFT('A')", field]);
        assert_older_rows(&derive(&[("T.pf", source)]), expected, field);
    }
}

#[test]
fn the_catalog_tells_null_from_a_generated_value_by_has_default() {
    const BOTH: &str = "HAS_DEFAULT,COLUMN_DEFAULT";
    for (data_type, columns, cells, expected) in [
        ("CHAR", BOTH, "N,", NULL),
        ("CHAR", BOTH, "Y,NULL", NULL),
        ("TIMESTMP", BOTH, "N,", NULL),
        ("CHAR", BOTH, "Y,'EU'", Some("EU")),
        ("CHAR", BOTH, "Y,USER", UNKNOWN),
        ("CHAR", BOTH, "Y,TRUNCATED", UNKNOWN),
        ("CHAR", BOTH, "a,", UNKNOWN),
        ("TIMESTMP", BOTH, "Y,", UNKNOWN),
        ("TIMESTMP", BOTH, "Y,CURRENT_TIMESTAMP", UNKNOWN),
        ("TIMESTMP", BOTH, "E,", UNKNOWN),
        ("CHAR", "COLUMN_DEFAULT", "", UNKNOWN),
        ("CHAR", "HAS_DEFAULT", "Y", UNKNOWN),
    ] {
        let export = format!("{},{columns}\nB,{data_type},T,1,26,,37,Y,1,26,{cells}", catalog::COLUMNS[..10].join(","));
        assert_older_rows(&from_catalog(&export, in_lib()), expected, &export);
    }
}

#[test]
fn the_catalog_gives_blanks_or_zero_to_a_field_that_has_a_default_and_cannot_be_null() {
    for (data_type, length, cells, expected) in [
        ("CHAR", 2, "Y,", Some("")),
        ("CHAR", 2, "Y,' '", Some("")),
        ("NUMERIC", 2, "Y,", Some("0")),
        ("CHAR", 2, "N,", UNKNOWN),
        ("TIMESTMP", 26, "Y,", UNKNOWN),
    ] {
        let header = catalog::COLUMNS[..10].join(",") + ",HAS_DEFAULT,COLUMN_DEFAULT";
        let export = format!("{header}\nB,{data_type},T,1,{length},,37,N,1,{length},{cells}");
        assert_older_rows(&from_catalog(&export, in_lib()), expected, &export);
    }
}
