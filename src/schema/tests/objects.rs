//! Indexes, constraints, views and dates, and the expressions in them.

use proptest::prelude::*;

use crate::schema::TableMap;

const COLUMNS: &str = r#"columns = [
  { name = "N", type = "packed(5,2)" }, { name = "T#", type = "char(4)" }, { name = "M", type = "char(4)", ccsid = 939 },
  { name = "G", type = "char(4)", ccsid = 273 }, { name = "B", type = "binary(2)" }, { name = "F", type = "double" },
  { name = "D", type = "date", format = "dmy" }, { name = "S", type = "integer", skip = true },
  { name = "W", type = "integer", date = "yymmdd" }, { name = "A DESC", type = "integer" },
]"#;

fn parse(settings: &str) -> Result<TableMap, String> {
    let text = format!("source = 'L/T'\nccsid = 37\n{settings}\n{COLUMNS}");
    TableMap::parse(&text, "t.toml").map_err(|error| error.to_string())
}

fn check(condition: &str) -> Result<TableMap, String> {
    parse(&format!("checks = [{{ condition = {} }}]", toml::Value::from(condition)))
}

#[test]
fn spellings_of_one_condition_are_the_same() {
    for (one, other) in [
        ("t# = 'A  '", "(\"T#\") = x'C1'"),
        ("T1.D > '31/12/39'", "D > '2039-12-31'"),
        ("B = 'A'", "B = X'C140'"),
        ("NOT N = 1 OR N = 2 AND N = 3", "(NOT (N = 1)) OR ((N = 2) AND (N = 3))"),
        ("N NOT IN (1, 2)", "NOT N IN (1, 2)"),
        ("N + 1 * 2 > 0", "N + (1 * 2) > 0"),
    ] {
        assert_eq!(check(one).unwrap().checks[0].condition, check(other).unwrap().checks[0].condition, "{one}");
    }
}

#[test]
fn what_cannot_be_exact_is_refused_by_name() {
    for (condition, cause) in [
        ("UPPER(T#) = 'A'", "UPPER(…) is not one of"),
        ("N / 2 > 1", "division"),
        ("S = 1", "S is skipped"),
        ("X = 1", "X is not among the columns"),
        ("T2.N = 1", "T2.N is not among"),
        ("M > 'A'", "the order of CCSID 939"),
        ("SUBSTR(M, 1, 2) = 'A'", "count bytes"),
        ("SUBSTR(T#, 4, 2) = 'A'", "within 4"),
        ("T# < G", "two CCSIDs"),
        ("T# < '€'", "CCSID 37 lacks"),
        ("T# = 1", "where text is expected"),
        ("N = '1'", "compared with a number"),
        ("DECIMAL(T#) = 1", "what DIGITS gave"),
        ("B = X'C1'", "another type or length"),
        ("F * 2 > 1", "floating-point"),
        ("F > N * N", "too large to compare"),
        ("D = 'soon'", "not a date"),
        ("N", "no condition"),
        ("N = 1; DROP TABLE t", "has no meaning"),
        ("N = 1 -- one", "comment"),
        ("N = 1)", "the end"),
        ("T# = 'A", "never closed"),
        (&"(".repeat(100_000), "nested"),
        (&"NOT ".repeat(100_000), "nested"),
    ] {
        let error = check(condition).unwrap_err();
        assert!(error.starts_with("t.toml, line 3: ") && error.contains(cause) && error.len() < 400, "{error}");
    }
}

#[test]
fn mistakes_in_the_lists_are_named() {
    for (settings, cause) in [
        ("indexes = [{ unique = true }]", "`columns` is missing"),
        ("indexes = [['N UP']]", "not among the columns"),
        ("views = [{ name = 'T' }]", "called \"t\" too"),
        ("views = [{ name = 'V' }, { name = 'v' }]", "called \"v\" too"),
        ("views = [{ name = 'V', columns = ['N + 1'] }]", "add AS"),
        ("views = [{ name = 'V', columns = ['N', 'W AS N'] }]", "two columns"),
        ("foreign_keys = [{ columns = ['N'], references = 'P' }]", "LIBRARY/NAME"),
        ("foreign_keys = [{ columns = ['N'], references = 'L/P', parent_key = ['A', 'B'] }]", "as many"),
        ("foreign_keys = [{ columns = ['N'], references = 'L/P', on_delete = 'drop' }]", "set-null"),
        ("promote_with = ['all']", "not-null"),
    ] {
        let error = parse(settings).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    for (columns, cause) in [
        ("{ name = 'A', type = 'packed(7,2)', date = 'cyymmdd' }", "whole number"),
        ("{ name = 'A', type = 'integer', date = 'ymd' }", "cyymmdd"),
        ("{ name = 'A', type = 'integer', date = 'yymmdd' }, { name = 'A_DATE', type = 'date' }", "\"a_date\""),
        ("{ name = 'A', type = 'integer', default_current = true }", "`default_current` is for"),
    ] {
        let error = TableMap::parse(&format!("source = 'L/T'\ncolumns = [{columns}]"), "").unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_column_can_have_a_name_that_ends_like_an_order() {
    let indexes = parse("indexes = [['A DESC', 'N  desc', 'W ASC']]").unwrap().indexes;
    assert_eq!((&indexes[0].fields, &indexes[0].descending), (&vec![8, 0, 7], &vec![0]));
}

proptest! {
    #[test]
    fn any_run_of_tokens_is_read_or_refused(words in prop::collection::vec(prop::sample::select(Vec::from_iter(
        "N T# M B D 1 0 .5 99999999999999999999 'é' X'C1' ' \" ( ) , . = < - * || AND NOT IS NULL IN BETWEEN LIKE CASE \
         WHEN THEN END SUBSTR( DIGITS( DECIMAL( T1".split(' '))), 0..12)) {
        match check(&words.join(" ")) {
            Ok(map) => prop_assert!(map.checks[0].condition.fields().iter().all(|&field| field < map.fields.len())),
            Err(error) => prop_assert!(error.starts_with("t.toml, line 3: in "), "{}", error),
        }
    }
}
