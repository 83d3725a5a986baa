use super::*;

pub const ORDERS: &str = include_str!("orders.sql");

fn script(sql: &str) -> Findings {
    derive(&[("script.sql", sql)])
}

#[test]
fn every_type_and_clause_reaches_the_map() {
    let findings = derive_with(DEFAULTS, &[("orders.sql", ORDERS)]);
    let expected = [
        "source = LIB/ORDDTL",
        "target = lib.order_lines",
        "comment = Order lines",
        "ccsid = 273",
        "key = [ORDNO, LINE]",
        "checks = [{ condition = PRICE <> 0 }]",
        "ORDNO, packed(9,0), target = order_number, comment = Order number",
        "LINE, integer, identity = true, generated = by-default",
        "ITEM#, char(15), target = item, default = it's; new, comment = Item sold",
        "NOTE, varchar(40), ccsid = 1208, nullable = true, default_null = true, comment = Free text",
        "PRICE, zoned(7,2), default = -0.5",
        "STOCK, smallint, default = 0",
        "HASH, binary(8), nullable = true",
        "TOKEN, varbinary(4), nullable = true, default_null = true",
        "NAME, vargraphic(10), ccsid = 1200, nullable = true, default_null = true",
        "RATIO, real, nullable = true, default_null = true",
        "EXACT, decfloat(16), nullable = true, default_null = true",
        "PAID, boolean, nullable = true, default = false",
        "DUE, date, nullable = true, default_current = true",
        "STAMP, timestamp(12), nullable = true, default_null = true",
        "CHANGED, timestamp, generated = always, default_current = true",
        "SCAN, blob, nullable = true, skip = true",
        "BUYER, bigint, nullable = true, default_null = true",
    ];
    assert_eq!(findings.outline("ORDDTL"), expected);
    assert_eq!(findings.drafts.len(), 1);
    assert!(findings.remarks().contains("SCAN is skipped"));
}

#[test]
fn sequence_numbers_and_dates_change_nothing() {
    let numbered: String = ORDERS.lines().map(|line| format!("000100240131{line}\r\n")).collect();
    assert_eq!(script(&numbered).outline("ORDDTL"), script(ORDERS).outline("ORDDTL"));
}

#[test]
fn generated_system_names_are_said_to_be_guesses() {
    let findings = script(
        "create table customer_notes (customer_name int, custo00001 int, \"e-mail\" int, xmin int);
         create table customer_types (a int)",
    );
    let expected = [
        "source = LIB/CUSTO00001",
        "target = lib.customer_notes",
        "ccsid = 37",
        "CUSTO00002, integer, target = customer_name, nullable = true, default_null = true",
        "CUSTO00001, integer, nullable = true, default_null = true",
        "E_MAI00001, integer, target = e-mail, nullable = true, default_null = true",
        "XMIN, integer, target = xmin_, nullable = true, default_null = true",
    ];
    assert_eq!(findings.outline("CUSTO00001"), expected);
    assert_eq!(findings.outline("CUSTO00002")[1], "target = lib.customer_types");
    assert!(findings.remarks().contains("CUSTO00001 is a guess"));
    assert!(findings.drafts[0].text.contains("# Note: CUSTOMER_NOTES has no FOR SYSTEM NAME"));
    assert_eq!(script("create table customer_notes (a int); rename customer_notes to system name notes").remarks(), "");
}

#[test]
fn alterations_apply_in_order_also_from_an_earlier_file() {
    let create = "create table t (a int not null primary key, b char(1), c int unique, d date);
                  alter table t drop column c cascade drop primary key add e int not null before b
                    alter column b set data type varchar(9) set not null set default 'x';
                  create table u like t partition by hash (a) into 2 partitions";
    let findings =
        derive(&[("1.sql", "create unique index i on t (e desc, b); alter table gone add x int"), ("2.sql", create)]);
    let expected = [
        "A, integer",
        "E, integer",
        "B, varchar(9), default = x, new_rows_only = true",
        "D, date, nullable = true, default_null = true",
    ];
    assert_eq!(findings.setting("T", "key"), ["E", "B"]);
    assert_eq!(findings.outline("T")[4..], expected);
    assert_eq!(findings.outline("U")[2..5], ["members = all", "A, integer", "E, integer"]);
    assert!(findings.remarks().contains("no script given creates GONE"));
}

#[test]
fn clean_up_statements_do_not_undo_a_definition() {
    let create = "alter table t drop primary key; drop table t; create table t (\n          r int\n primary key)";
    assert_eq!(derive(&[("create.sql", create), ("drop.sql", "drop table t")]).outline("T")[2], "key = [R]");
}

#[test]
fn the_order_of_several_altering_scripts_is_said() {
    let files = [
        ("v1.sql", "create table t (a int)"),
        ("v10.sql", "alter table t add c int"),
        ("v2.sql", "alter table t add b int"),
    ];
    assert!(derive(&files).remarks().contains("if they ran in another order"));
}

#[test]
fn only_a_key_that_is_unique_over_all_rows_and_never_null_is_the_key() {
    let key = |rest: &str| script(&format!("create table t (a int, b int not null); {rest}")).setting("T", "key");
    assert_eq!(key("alter table t add unique (a) add unique (b)"), ["B"]);
    assert_eq!(key("alter table t add unique (b) add primary key (a)"), ["A"]);
    for no_key in [
        "alter table t add unique (a)",
        "create unique index i on t (b) where a > 0",
        "create unique index i on t (abs(b))",
        "create unique index i on t (b); drop index i",
        "alter table t add constraint c unique (b); alter table t drop constraint c",
    ] {
        assert!(key(no_key).is_empty(), "{no_key}");
    }
}

#[test]
fn the_library_flag_picks_among_schemas_or_replaces_the_only_one() {
    let both = script("create table lib.t (a int); create table test/t (b int); create table qtemp.w (c int)");
    assert_eq!(
        (both.drafts.len(), both.outline("T").remove(2)),
        (1, "A, integer, nullable = true, default_null = true".to_owned())
    );
    assert!(both.passed_over[0].contains("TEST/T is not in LIB"));
    assert!(
        script("create table test.t (a int)").remarks().contains("the maps name LIB, as --library says, and not TEST")
    );
}

#[test]
fn what_is_not_understood_is_named_with_its_line() {
    for (sql, words) in [
        ("create table t (\na money)", "line 2: MONEY is not understood"),
        ("create table t (a int\nauto_increment)", "line 2: AUTO_INCREMENT is not understood"),
        ("create table t (a int)\ncreate table u (a int)", "line 2: CREATE is not understood"),
        ("drop table t\ncreate table t (a int)", "line 2: this definition is inside"),
        ("create table t (a int); commit\nalter table t add b int", "line 2: this definition is inside"),
        (
            "create table t (a int); create index i on t (a)\nalter table t add b int",
            "line 2: this definition is inside",
        ),
        ("create table t\nas (select * from u) with data", "line 2: CREATE TABLE … AS"),
        ("create table t (a int,\nb char(9) fieldproc p)", "line 2: FIELDPROC"),
        ("create table t (a int,\na int)", "line 2: column A is defined twice"),
        ("create table t (a int,\nprimary key (b))", "line 2 names B"),
        ("create table t (a int);\nalter table t frobnicate", "line 2: FROBNICATE"),
        ("create table t (a int unique);\nalter table t drop unique q_t_1", "line 2: Q_T_1 may be"),
        ("create table t (a int);\nlabel on table t is 'open", "line 2: the string"),
        ("create table t\nlike u", "line 2: LIKE needs the definition of U"),
        ("create table t (a int,\nb", "line 2: the statement ends too early"),
        ("create table t (\"Ab\" int, ab int)", "would both be the column \"ab\""),
    ] {
        let findings = script(sql);
        findings.assert_refuses(words);
        assert!(findings.drafts.is_empty(), "{sql}");
    }
}

#[test]
fn deep_nesting_needs_no_stack() {
    let sql = format!("create table t (a int check {}1{})", "(".repeat(100_000), ")".repeat(100_000));
    assert_eq!(script(&sql).outline("T").len(), 3);
}

#[test]
fn quotes_and_control_characters_stay_text() {
    let findings = script("create table \"a'b\" (a int); label on column \"a'b\".a is 'x\" }, \\ \x1b[2J'");
    let map: toml::Table = findings.drafts[0].text.parse().unwrap();
    assert_eq!(map["columns"][0]["comment"].as_str(), Some("x\" }, \\ [2J"));
}
