//! Numbers, dates and nulls, from a record image to the replica.

use super::*;

pub fn sample(columns: impl IntoIterator<Item = Column>) -> Table {
    Table::new("DATA/SAMPLE", columns.into_iter().collect::<Vec<_>>())
}

/// Applies the rows to an empty table.
#[track_caller]
pub fn replicated(table: &Table, rows: &[&[Value]]) -> Site {
    let (site, mut journal) = (Site::new(&[table]), Journal::new());
    for row in rows {
        journal.insert(NO_CYCLE, table, row);
    }
    site.apply(&journal.take()).exits(0);
    site
}

#[test]
fn numbers_arrive_exact_to_the_digit() {
    let table =
        sample([Column::packed("P", 31, 10), Column::zoned("Z", 20, 0), Column::smallint("S"), Column::bigint("B")]);
    let site =
        replicated(&table, &[row!["-123456789012345678901.0000000001", "99999999999999999999", -32768, i64::MAX]]);
    assert_eq!(
        site.select("p, z, s, b FROM data.sample"),
        ["-123456789012345678901.0000000001|99999999999999999999|-32768|9223372036854775807"]
    );
}

#[test]
fn blanks_in_a_decimal_cost_only_that_value_and_go_on_record() {
    let table = sample([
        Column::packed("NULLED", 5, 0),
        Column::zoned("ZEROED", 2, 0).with("invalid = \"zero\""),
        Column::char("REST", 4),
    ]);
    let site = replicated(&table, &[row![Value::hex("404040"), Value::hex("40C1"), "kept"]]);
    assert_eq!(site.select("nulled, zeroed, rest FROM data.sample"), ["|0|kept"]);
    let faults = "source_table, sequence, kind FROM jrnsync.faults";
    assert_eq!(
        site.select(&format!("{faults} WHERE detail::text ~ 'NULLED' AND detail::text ~ '404040'")),
        ["DATA/SAMPLE|1001|invalid-value"]
    );
    assert_eq!(site.faults(), ["invalid-value"; 2]);
}

#[test]
fn an_invalid_value_stops_the_run_in_a_key_or_where_the_map_says_so() {
    let amount = || Column::packed("AMOUNT", 5, 0);
    for table in [sample([amount()]).key(&["AMOUNT"]), sample([amount().with("invalid = \"stop\"")])] {
        let (site, mut journal) = (Site::new(&[&table]), Journal::new());
        journal.insert(NO_CYCLE, &table, row![1]);
        journal.insert(NO_CYCLE, &table, row![Value::hex("404040")]);
        site.apply(&journal.take()).exits(5).says("DATA/SAMPLE").says("AMOUNT").says("1002");
        assert_eq!(site.select("amount FROM data.sample"), ["1"]);
    }
}

#[test]
fn a_row_whose_invalid_key_became_zero_can_be_found_again() {
    let table = sample([Column::packed("ID", 5, 0).with("invalid = \"zero\""), Column::integer("QTY")]).key(&["ID"]);
    let (site, mut journal) = (Site::new(&[&table]), Journal::new());
    let record = journal.insert(NO_CYCLE, &table, row![Value::hex("404040"), 1]);
    site.apply(&journal.take()).exits(0);
    journal.update(NO_CYCLE, &record, row![7, 2]);
    site.apply(&journal.take()).exits(0);
    assert_eq!(site.select("id, qty FROM data.sample"), ["7|2"]);
}

#[test]
fn the_filler_of_a_null_field_is_neither_data_nor_a_fault() {
    let table =
        sample([Column::date("DUE").nullable(), Column::packed("AMOUNT", 5, 0).nullable().with("invalid = \"stop\"")]);
    let (site, mut journal) = (Site::new(&[&table]), Journal::new());
    journal.row_entry(NO_CYCLE, "R PT", &table.record(1, row!["0001-01-01", Value::hex("404040")])).nulls = "11".into();
    site.apply(&journal.take()).exits(0);
    assert_eq!(site.select("due IS NULL, amount IS NULL FROM data.sample"), ["t|t"]);
    assert_eq!(site.faults(), NONE);
}

#[test]
fn each_date_and_time_is_read_in_its_own_format() {
    let spellings = [
        ("date", "usa", "02/03/2026", "2026-02-03"),
        ("date", "eur", "02.03.2026", "2026-03-02"),
        ("date", "mdy", "02-03-40", "1940-02-03"),
        ("date", "dmy", "02/03/39", "2039-03-02"),
        ("date", "ymd", "02.03.04", "2002-03-04"),
        ("date", "jul", "24/366", "2024-12-31"),
        ("time", "usa", "01:30 PM", "13:30:00"),
        ("time", "hms", "13,30,59", "13:30:59"),
    ];
    let table = sample(spellings.map(|(kind, format, stored, _)| {
        Column::raw(&format!("{kind}_{format}"), kind, stored.len()).with(&format!("format = \"{format}\""))
    }));
    let site = replicated(&table, &[&spellings.map(|(_, _, stored, _)| stored.into())]);
    let columns = spellings.map(|(kind, format, ..)| format!("{kind}_{format}")).join(", ");
    assert_eq!(site.select(&format!("{columns} FROM data.sample")), [spellings.map(|(.., read)| read).join("|")]);
}

#[test]
fn hour_24_and_year_1_are_values_and_keep_keys_apart() {
    let table = sample([Column::date("DAY"), Column::raw("CLOCK", "time", 8)]).key(&["DAY", "CLOCK"]);
    let site = replicated(&table, &[row!["0001-01-01", "24.00.00"], row!["0001-01-01", "00.00.00"]]);
    assert_eq!(site.select("day, clock FROM data.sample"), ["0001-01-01|00:00:00", "0001-01-01|24:00:00"]);
    assert_eq!(site.faults(), NONE);
}

#[test]
fn a_timestamp_at_hour_24_is_the_next_midnight() {
    let site = replicated(&sample([Column::timestamp("SEEN")]), &[row!["2024-02-29 24:00:00"]]);
    assert_eq!(site.select("seen FROM data.sample"), ["2024-03-01 00:00:00"]);
}
