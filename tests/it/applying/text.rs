//! Code pages, and bytes that are awkward in text.

use super::values::{replicated, sample};
use super::*;

#[test]
fn each_field_is_read_in_its_own_code_page() {
    let field = |name, ccsid: u16| Column::char(name, 2).with(&format!("ccsid = {ccsid}"));
    let table = sample([Column::char("US", 2), field("GERMAN", 273), field("UTF8", 1208), field("BYTES", 65535)]);
    let site = replicated(&table, &[&["4A7C", "4A7C", "C3A9", "4A7C"].map(Value::hex)]);
    assert_eq!(site.select("us, german, utf8, bytes FROM data.sample"), ["¢@|Ä§|é|\\x4a7c"]);
}

#[test]
fn graphic_lengths_count_double_bytes() {
    let unicode = |name, kind, width| Column::raw(name, kind, width).with("ccsid = 1200");
    let table =
        sample([unicode("FIXED", "graphic(3)", 6), unicode("VARIED", "vargraphic(3)", 8), Column::integer("NEXT")]);
    let site = replicated(&table, &[row![Value::hex("65E5 672C 0020"), Value::hex("0002 65E5 672C FFFF"), 7]]);
    assert_eq!(site.select("fixed, varied, next FROM data.sample"), ["日本|日本|7"]);
}

#[test]
fn shift_bytes_that_do_not_balance_are_reported_and_spoil_only_their_field() {
    let mixed = |name| Column::char(name, 7).with("ccsid = 939");
    let table = sample([mixed("BROKEN"), mixed("SOUND")]);
    let site = replicated(&table, &[&["C1 C2 0E 4562 4566", "C1 0E 4562 4566 0F"].map(Value::hex)]);
    assert_eq!(site.select("sound FROM data.sample"), ["A日本"]);
    assert_eq!(site.select("detail::text ~ 'BROKEN' FROM jrnsync.faults"), ["t"]);
}

#[test]
fn zero_and_control_bytes_neither_cut_text_nor_merge_keys() {
    let table = sample([Column::char("CODE", 3)]).key(&["CODE"]);
    let site = replicated(&table, &[row!["A"], row!["A\0"], row!["A\0B"], row!["A\u{1}"], row!["A\t"]]);
    assert_eq!(
        site.select("to_json(code) FROM data.sample"),
        [r#""A""#, r#""A\t""#, r#""A\u0001""#, r#""A␀""#, r#""A␀B""#]
    );
    assert!(!site.faults().contains(&"row-existed".to_owned()));
}

#[test]
fn a_zero_byte_that_meets_its_own_stand_in_is_on_record() {
    let table = sample([Column::raw("CODE", "graphic(1)", 2).with("ccsid = 1200")]).key(&["CODE"]);
    let site = replicated(&table, &[row![Value::hex("0000")], row![Value::hex("2400")]]);
    assert!(site.faults().contains(&"row-existed".to_owned()));
}

#[test]
fn only_fixed_text_loses_its_trailing_blanks() {
    let site = replicated(&sample([Column::char("FIXED", 5), Column::varchar("VARIED", 5)]), &[row![" a ", " a "]]);
    assert_eq!(site.select("to_json(fixed), to_json(varied) FROM data.sample"), [r#"" a"|" a ""#]);
}

#[test]
fn values_that_look_like_sql_or_copy_syntax_stay_text() {
    let texts = ["'); DROP TABLE x; --", "\\N", "\\.", "NULL", "", "a\tb\r\nc", "{\"a\",b}", "$$ $1 %s", "\\"];
    let table = sample([Column::varchar("CODE", 30), Column::varchar("NOTE", 30)]).key(&["CODE"]);
    let (site, mut journal) = (Site::new(&[&table]), Journal::new());
    let records = texts.map(|text| journal.insert(NO_CYCLE, &table, row![text, "first"]));
    site.apply(&journal.take()).exits(0);
    for (record, text) in records.iter().zip(texts) {
        journal.update(NO_CYCLE, record, row![text, text]);
    }
    site.apply(&journal.take()).exits(0);

    let stored =
        site.replica.sql("SELECT json_agg(note ORDER BY note COLLATE \"C\") FROM data.sample WHERE note = code");
    let mut expected = texts;
    expected.sort();
    assert_eq!(serde_json::from_str::<Vec<String>>(&stored).unwrap(), expected);

    records.iter().for_each(|record| journal.delete(NO_CYCLE, record));
    site.apply(&journal.take()).exits(0);
    assert!(site.has_no_rows_in("data.sample"));
    assert_eq!(site.faults(), NONE);
}
