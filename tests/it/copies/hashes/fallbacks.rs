//! Where hashes cannot be exact, or do not help, every row is read.

use jrnsync::demo::writer::Lob;

use super::*;

/// The table's one stray write is found by reading all of it.
#[track_caller]
fn assert_read_whole(pair: &Pair, cause: &str) {
    pair.shop.replica.sql("UPDATE shop.parts SET id = 1 WHERE id = 0");
    let outcome = pair.run(&["--repair", "--json"]).exits(1).says(cause);
    let report = &outcome.json()["tables"][0];
    assert_eq!((counts(report), transferred(report)), ([1, 1, 0], ROWS));
}

#[test]
fn a_small_table_is_not_hashed() {
    let (table, records) = counted();
    let pair = Pair::of(&table, &records[..999]);
    pair.run(&[]).exits(0).never_says("hashes");
    let system = pair.host.system();
    assert_eq!((system.table_rows_sent, system.statements.iter().any(|sql| sql.contains("HASH"))), (999, false));
}

#[test]
fn a_column_that_cannot_be_hashed_is_named_unless_it_is_skipped() {
    let float = || (Column::raw("X", "double", 8), Value::hex("3FF8000000000000"));
    for ((column, value), cause) in [
        (float(), "the type of x"),
        ((Column::lob("X", Lob::Clob), "TEXT".into()), "the type of x"),
        ((Column::varchar("X", 11_000), "TEXT".into()), "too long"),
    ] {
        let table = parts([column]);
        assert_read_whole(&Pair::of(&table, &alike(&table, ROWS, &[value])), cause);
    }
    let table = parts([float().0.with("skip = true")]);
    assert_eq!(transferred(&Pair::of(&table, &alike(&table, ROWS, &[float().1])).report(&[], 0)), 0);
}

#[test]
fn a_map_that_reads_the_record_in_its_own_way_is_not_hashed() {
    let table = parts([Column::char("X", 3)]);
    for (on_host, cause) in [
        (Table::new("SHOP/PARTS", [Column::char("PARTS", 7)]), "divides the record otherwise"),
        (parts([Column::zoned("X", 3, 0)]), "gives X another type"),
        (parts([Column::char("X", 3).with("ccsid = 273")]), "gives X another type or CCSID"),
    ] {
        assert_read_whole(&Pair::unlike(&table, &on_host, &alike(&table, ROWS, row!["123"])), cause);
    }
}

#[test]
fn a_replica_that_differs_in_most_ranges_or_in_a_type_gets_every_row() {
    let (table, records) = counted();
    let pair = Pair::of(&table, &records);
    pair.shop.replica.sql("UPDATE shop.parts SET qty = 2 WHERE id % 100 = 4 AND id < 2100");
    pair.run(&["--repair"]).exits(1).says("most of its ranges differ").says("21 differing");
    assert_eq!(pair.host.system().table_rows_sent, ROWS);
    pair.shop.replica.sql("ALTER TABLE shop.parts ALTER qty TYPE numeric(9,2)");
    assert_read_whole(&pair, "column qty has another type");
}

fn a_query_that_fails_or_ends_early_is_not_trusted() {
    let (table, records) = counted();
    let pair = Pair::of(&table, &records);
    for (query, fault, cause) in [
        ("HASH_SHA256", Fault::Fail("42704", "HASH_SHA256 in *LIBL type *N not found."), "42704"),
        ("HASH_SHA256", Fault::Rows(|rows| rows.truncate(30)), "ended the hashes early"),
        ("HASH_SHA256", Fault::Rows(|rows| rows[0][0] = crate::stand_in::Datum::text("31') OR ('")), "no prefix"),
        ("T WHERE HEX", Fault::Fail("54001", "SQL statement too long or complex."), "54001"),
    ] {
        pair.host.system().fault(query, fault);
        assert_read_whole(&pair, cause);
    }
}

#[test]
fn a_row_permission_that_comes_while_the_host_hashes_voids_the_comparison() {
    let (table, records) = counted();
    let pair = Pair::of(&table, &records);
    pair.host.system().change_after("HASH_SHA256", move |system| system.add_control(&table, "OWN_ROWS", None, true));
    pair.run(&[]).exits(5).says("row permission OWN_ROWS");
}

crate::stand_in::over_both! {
    a_query_that_fails_or_ends_early_is_not_trusted,
}
