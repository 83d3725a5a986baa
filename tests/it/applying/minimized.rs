//! Entries that carry only part of a row.

use super::*;

fn parts(key: &[&str]) -> Table {
    let columns = [Column::char("ITEM", 8), Column::packed("QTY", 7, 0), Column::varchar("NOTE", 10).nullable()];
    let table = Table::new("SHOP/PARTS", columns);
    if key.is_empty() { table } else { table.key(key) }
}

const PARTS: &str = "item, qty, coalesce(note, 'null') FROM shop.parts";

#[test]
fn minimized_updates_change_only_the_fields_they_carry() {
    for (format, batch_size) in [(Format::outfile(3), "1"), (Format::outfile(5), "1000"), (Format::Csv, "1000")] {
        let table = parts(&["ITEM"]);
        let (site, mut journal) = (Site::new(&[&table]), Journal::new());
        let bolts = journal.insert(NO_CYCLE, &table, row!["BOLT", 1, "old"]);
        let nuts = journal.insert(NO_CYCLE, &table, row!["NUT", 2, "stays"]);
        site.apply(&journal.take()).exits(0);

        let bolts = journal.update_minimized(NO_CYCLE, &bolts, row!["BOLT", 5, "old"], &["ITEM", "QTY"]);
        journal.update_minimized(NO_CYCLE, &bolts, row!["BOLT", 5, Value::Null], &["ITEM", "NOTE"]);
        journal.update_minimized(NO_CYCLE, &nuts, row!["WINGNUT", 2, "stays"], &["ITEM"]);
        let fresh = journal.insert(NO_CYCLE, &table, row!["WASHER", 3, "new"]);
        journal.update_minimized(NO_CYCLE, &fresh, row!["WASHER", 4, "new"], &["ITEM", "QTY"]);
        site.catch_up(&[&site.file_as(format, &journal.take()), "--batch-size", batch_size]).exits(0);

        assert_eq!(site.select(PARTS), ["BOLT|5|null", "WASHER|4|new", "WINGNUT|2|stays"]);
        assert_eq!(site.faults(), NONE);
    }
}

#[test]
fn a_record_number_identifies_the_row_of_a_minimized_update() {
    let table = parts(&[]);
    let (site, mut journal) = (Site::new(&[&table]), Journal::new());
    let bolts = journal.insert(NO_CYCLE, &table, row!["BOLT", 1, "stays"]);
    site.apply(&journal.take()).exits(0);
    journal.update_minimized(NO_CYCLE, &bolts, row!["BOLT", 5, "stays"], &["QTY"]);
    site.apply(&journal.take()).exits(0);
    assert_eq!(site.select(PARTS), ["BOLT|5|stays"]);
}

#[test]
fn a_minimized_update_without_its_key_stops_the_run() {
    let table = parts(&["ITEM"]);
    let (site, mut journal) = (Site::new(&[&table]), Journal::new());
    let bolts = journal.insert(NO_CYCLE, &table, row!["BOLT", 1, "note"]);
    journal.update_minimized(NO_CYCLE, &bolts, row!["BOLT", 5, "note"], &["QTY"]);
    site.apply(&journal.take()).exits(5).says("MINENTDTA");
    assert_eq!(site.select(PARTS), ["BOLT|1|note"]);
}

#[test]
fn an_entry_minimized_by_file_is_never_read_as_an_image() {
    let (site, mut journal) = shop();
    journal.insert(NO_CYCLE, &moves(), row!["BOLT", 1]);
    journal.row_entry(NO_CYCLE, "R UP", &moves().record(1, row!["GARBAGE", 2])).minimized = 1;
    site.apply(&journal.take()).exits(5).says("MINENTDTA");
    assert_eq!(site.select(MOVES), ["1|BOLT|1"]);
}

#[test]
fn a_minimized_update_in_an_outfile_without_indicators_is_never_read_as_an_image() {
    let (site, mut journal) = shop();
    let bolts = journal.insert(NO_CYCLE, &moves(), row!["BOLT", 1]);
    site.apply(&journal.take()).exits(0);
    journal.update_minimized(NO_CYCLE, &bolts, row!["BOLT", 5], &["QTY"]);
    site.catch_up(&[&site.file_as(Format::outfile(2), &journal.take())]).exits(3).says("*TYPE5");
    assert_eq!(site.select(MOVES), ["1|BOLT|1"]);
}
