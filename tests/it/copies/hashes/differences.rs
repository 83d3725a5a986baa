//! What the hashes must not hide, and what they must spare.

use super::*;

/// A column of each type that is hashed, its value in every row, and others that the replica could have instead.
fn types() -> Vec<(&'static str, Column, Value, &'static [&'static str])> {
    let unicode = |name, kind, width, ccsid| Column::raw(name, kind, width).with(&format!("ccsid = {ccsid}"));
    vec![
        ("a", Column::char("A", 6), " é\\\0".into(), &["' é\\␀ '", "'é\\␀'", "' É\\␀'", "' é\\'"]),
        ("b", Column::varchar("B", 6), "AB ".into(), &["'AB'", "'AB  '"]),
        ("c", Column::varchar("C", 6), "".into(), &["' '", "'0'"]),
        ("d", unicode("D", "vargraphic(3)", 8, 1200), Value::hex("0003 65E5 D83D DE00"), &["'日'"]),
        ("e", unicode("E", "char(4)", 4, 1208), Value::hex("E282AC20"), &["'?'"]),
        ("f", Column::raw("F", "binary(2)", 2), Value::hex("1A00"), &["'\\x1A'", "'\\x1A40'"]),
        ("g", Column::raw("G", "varbinary(2)", 4), Value::hex("0000"), &["'\\x00'"]),
        ("h", Column::packed("H", 6, 2), "-0.50".into(), &["0.50", "-5", "'NaN'"]),
        ("i", Column::packed("I", 3, 0), 999.into(), &["1999", "9999", "-32768"]),
        (
            "j",
            Column::zoned("J", 30, 3),
            "-123456789012345678901234567.891".into(),
            &["123456789012345678901234567.891"],
        ),
        ("k", Column::zoned("K", 1, 0), 0.into(), &["10"]),
        ("l", Column::smallint("L"), (-1).into(), &["255"]),
        ("m", Column::integer("M"), 7.into(), &["-7"]),
        ("n", Column::bigint("N"), i64::MIN.into(), &["0"]),
        ("o", Column::raw("O", "boolean", 1), Value::hex("F1"), &["false"]),
        ("p", Column::date("P"), "0001-01-01".into(), &["'0001-01-01 BC'", "'infinity'"]),
        ("q", Column::raw("Q", "time", 8), "24.00.00".into(), &["'00:00'"]),
        ("r", Column::timestamp("R"), "2026-03-14 07:00:41.5".into(), &["r + '1 us'", "'2026-03-14 07:00:41.5 BC'"]),
        ("s", Column::raw("S", "timestamp(0)", 19), "2026-03-14-07.00.41".into(), &["s + '1 us'"]),
        ("t", Column::raw("T", "timestamp(12)", 32), "2026-03-14-07.00.41.660736123456".into(), &["t + '1 us'"]),
        ("u", Column::timestamp("U"), Value::Null, &["'infinity'"]),
        ("v", Column::char("V", 1), Value::Null, &["''"]),
    ]
}

#[test]
fn a_difference_in_any_type_is_found_and_repaired_from_its_range_alone() {
    let types = types();
    let table = parts(types.iter().map(|(_, column, ..)| column.clone().nullable()));
    let values: Vec<_> = types.iter().map(|(_, _, value, _)| value.clone()).collect();
    let pair = Pair::of(&table, &alike(&table, ROWS, &values));
    let others = |(name, _, value, others): &(&str, Column, Value, &[&str])| {
        let null = (*value != Value::Null).then_some(&"NULL");
        others.iter().chain(null).map(|other| format!("{name} = {other}")).collect::<Vec<_>>()
    };
    let moved = ["b = 'AB', c = ' '".to_owned(), "b = c, c = b".to_owned()];
    // Each has a range to itself, so that no other difference can bring it to light.
    for changes in types.iter().flat_map(others).chain(moved).collect::<Vec<_>>().chunks(20) {
        let update = |(range, change)| format!("UPDATE shop.parts SET {change} WHERE id = {range} * 100 + 8;");
        pair.shop.replica.sql(&changes.iter().enumerate().map(update).collect::<String>());
        let report = pair.report(&["--repair"], 1);
        assert_eq!(counts(&report), [0, 0, changes.len() as u64], "{changes:?}: {report}");
        assert_eq!((transferred(&report), &report["rows"]), (changes.len() * RANGE_ROWS, &ROWS.into()));
    }
    assert_eq!(transferred(&pair.report(&[], 0)), 0);
}

fn a_clean_table_costs_no_rows_and_rows_beyond_the_other_sides_ranges_show() {
    let (table, mut records) = counted();
    records[100] = table.record(101, row![400, 2]);
    records.push(table.record(2000, row![-9_000_000, 1]));
    let pair = Pair::of(&table, &records);
    pair.run(&[]).exits(0).says("a copy of 1,026 rows: no differences").says("0 rows were transferred");
    assert_eq!((pair.host.system().table_rows_sent, pair.shop.state(&table)), (0, "proven".into()));

    pair.shop.replica.sql(
        "DELETE FROM shop.parts WHERE id IN (-9000000, 104); INSERT INTO shop.parts VALUES (201, 1), (77777777, 1);
         UPDATE shop.parts SET id = 301 WHERE id = 300; UPDATE shop.parts SET qty = 3 - qty WHERE id IN (400, 404)",
    );
    for flags in [&[][..], &["--repair"]] {
        let report = pair.report(flags, 1);
        assert_eq!((counts(&report), transferred(&report)), ([3, 3, 2], 4 * RANGE_ROWS + 1));
    }
    assert_eq!(transferred(&pair.report(&["--no-hashes"], 0)), ROWS + 1);
}

#[test]
fn a_separator_in_a_value_cannot_move_the_border_between_two_columns() {
    let table = parts([Column::varchar("A", 4), Column::varchar("B", 4)]);
    let mut records = alike(&table, ROWS, row!["", ""]);
    records[0] = table.record(1, row![0, "X\u{1A}1Y", "Z"]);
    let pair = Pair::of(&table, &records);
    pair.shop.replica.sql("UPDATE shop.parts SET a = 'X', b = E'Y\\0321Z' WHERE id = 0");
    let report = pair.report(&[], 1);
    assert_eq!((counts(&report), transferred(&report)), ([0, 0, 1], RANGE_ROWS));
}

#[test]
fn an_invalid_decimal_costs_only_its_range() {
    let (table, mut records) = counted();
    records[30] = table.record(31, row![120, Value::hex("40404040")]);
    let pair = Pair::of(&table, &records);
    assert_eq!(transferred(&pair.report(&[], 0)), RANGE_ROWS);
    pair.shop.replica.sql("UPDATE shop.parts SET qty = 0 WHERE id = 120");
    assert_eq!(counts(&pair.report(&[], 1)), [0, 0, 1]);
}

#[test]
fn the_member_and_the_record_number_are_part_of_a_row() {
    let table = moves().with("members = \"all\"");
    let records = |rrns: std::ops::Range<u64>| rrns.map(|rrn| table.record(rrn, row!["BOLT", 1])).collect::<Vec<_>>();
    let host = StandIn::start();
    host.system().set_rows(&table, "JAN", &records(1..900));
    host.system().set_rows(&table, "FEB", &records(800..1500));
    let pair = Pair::loaded(host, &[&table]);
    assert_eq!(transferred(&pair.report(&[], 0)), 0);
    for change in ["_member = 'FEB' WHERE _rrn = 5", "_rrn = 0 WHERE _rrn = 5"] {
        pair.shop.replica.sql(&format!("UPDATE shop.moves SET {change}"));
        let report = pair.report(&["--repair"], 1);
        assert_eq!((counts(&report), transferred(&report)), ([1, 1, 0], 255));
    }
}

#[test]
fn a_later_key_field_divides_the_table_if_the_first_cannot_and_text_may_be_untagged() {
    let columns = |item| [Column::zoned("COMPANY", 2, 0), item, Column::integer("QTY")];
    let table = Table::new("SHOP/PARTS", columns(Column::char("ITEM", 8))).key(&["COMPANY", "ITEM"]);
    let record = |row: u32| table.record(row.into(), row![1, format!("'é{:04}", 4 * row), 1]);
    let records: Vec<_> = (0..ROWS as u32).map(record).collect();
    let untagged = Table::new("SHOP/PARTS", columns(Column::char("ITEM", 8).with("ccsid = 65535")));
    let pair = Pair::unlike(&table, &untagged, &records);
    pair.shop
        .replica
        .sql("ALTER TABLE shop.parts ALTER item TYPE varchar(8); UPDATE shop.parts SET qty = 2 WHERE item = '''é0104'");
    let report = pair.report(&[], 1);
    assert_eq!((counts(&report), transferred(&report)), ([0, 0, 1], RANGE_ROWS));
}

crate::stand_in::over_both! {
    a_clean_table_costs_no_rows_and_rows_beyond_the_other_sides_ranges_show,
}
