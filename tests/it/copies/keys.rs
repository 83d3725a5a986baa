//! Timestamps that are two keys to Db2, and would be one to PostgreSQL.

use super::*;

/// A column's type, a value that PostgreSQL holds exactly, one that it would take for the same, and the cause.
const TWINS: [[&str; 4]; 2] = [
    ["timestamp", "2026-04-01-00.00.00.000000", "2026-03-31-24.00.00.000000", "hour 24"],
    ["timestamp(12)", "2026-03-14-07.00.41.123456000000", "2026-03-14-07.00.41.123456000244", "past microseconds"],
];

fn events(map_type: &str, width: usize) -> Table {
    let taken = Column::raw("TAKEN", map_type, width).with("invalid = \"zero\"");
    Table::new("SHOP/EVENTS", [taken, Column::char("NOTE", 8)]).key(&["TAKEN"])
}

#[test]
fn keys_that_would_merge_stop_the_journal_and_are_refused_in_a_copy_until_they_are_text() {
    for [map_type, first, second, cause] in TWINS {
        let (table, as_text) = (events(map_type, first.len()), format!("char({})", first.len()));
        let mut shop = Shop::of(&[&table]);
        shop.journal.clear_member(&table);
        shop.journal.insert(NO_CYCLE, &table, row![first, "first"]);
        let record = shop.journal.insert(NO_CYCLE, &table, row![second, "second"]);
        let extract = shop.site.file(&shop.journal.take());
        shop.catch_up(&[&extract]).exits(5).says("entry 1002").says("TAKEN").says(cause).says(&as_text);

        let csv = format!("TAKEN,NOTE\n{first},first\n{second},second\n");
        let raw = shop.folder.write("raw.bin", &record.image);
        for command in ["load", "verify"] {
            shop.given(command, &table, &csv).run().exits(3).says(cause).says(&as_text);
            shop.with_maps(&[command, &raw, "--table", "SHOP/EVENTS"]).run().exits(3).says(cause);
            // An exporter may have merged them already.
            shop.given(command, &table, &csv.replace(second, first)).run().exits(3).says("duplicate key");
        }
        assert_eq!(shop.select("note FROM shop.events"), ["first"]);

        shop.map(&events(&as_text, first.len()));
        shop.load(&table, &csv, &["--as-of", "1002"]).exits(0);
        shop.catch_up(&[&extract]).exits(0);
        shop.journal.delete(NO_CYCLE, &record);
        shop.apply_new().exits(0);
        assert_eq!(shop.select("taken, note FROM shop.events"), [format!("{first}|first")]);
    }
}

#[test]
fn the_end_of_the_last_day_is_a_key_of_its_own() {
    let (table, last) = (events("timestamp", 26), "9999-12-31-24.00.00.000000");
    let mut shop = Shop::of(&[&table]);
    shop.journal.insert(NO_CYCLE, &table, row![last, "open"]);
    shop.apply_new().exits(0);
    shop.verify(&table, &format!("TAKEN,NOTE\n{last},open\n"), &[]).exits(0);
    assert_eq!(shop.select("taken FROM shop.events"), ["10000-01-01 00:00:00"]);
}
