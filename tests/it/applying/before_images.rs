//! `--check-before-images`: it finds a write by somebody else, and doubts no table that nobody touched.

use jrnsync::demo::writer::{Cycle, Lob, Record};

use super::*;
use crate::support::{Jrnsync, Sync, jrnsync};

const CHECK: &str = "--check-before-images";
const FINDINGS: &str = "source_table, sequence, detail FROM jrnsync.faults WHERE kind = 'row-differs'";

/// A proven table with these rows. `own` creates it, or is empty.
fn proven(table: &Table, own: &str, rows: &[&[Value]]) -> (Site, Journal, Vec<Record>) {
    let (site, mut journal) = (Site::new(&[table]), Journal::new());
    site.replica.sql(&format!("CREATE SCHEMA shop; {own}"));
    journal.clear_member(table);
    let records = rows.iter().map(|row| journal.insert(NO_CYCLE, table, row)).collect();
    site.catch_up(&[&site.file_as(Format::Csv, &journal.take())]).exits(0);
    (site, journal, records)
}

fn on(site: &Site, words: &[&str]) -> Jrnsync {
    jrnsync(words).args(["--maps", &site.folder.join("maps"), "--target", &site.replica.url()])
}

#[track_caller]
fn assert_no_alarm(site: &Site, journal: &mut Journal) {
    site.catch_up(&[&site.file_as(Format::Csv, &journal.take()), CHECK]).exits(0);
    assert_eq!([site.select(FINDINGS), listed(site, "unproven_tables")].concat(), NONE);
}

/// What the findings say, once every record is deleted.
#[track_caller]
fn found_by_deletes(site: &Site, journal: &mut Journal, records: &[Record]) -> Vec<String> {
    records.iter().for_each(|record| journal.delete(NO_CYCLE, record));
    site.apply_with(&journal.take(), &[CHECK]).exits(0);
    site.select("detail FROM jrnsync.faults WHERE kind = 'row-differs'")
}

#[test]
fn an_update_a_move_and_a_delete_each_name_the_row_that_differs_and_are_applied() {
    let table = "CREATE TABLE shop.stock (item text PRIMARY KEY, qty int)";
    let trigger = "CREATE TRIGGER same BEFORE UPDATE ON shop.stock FOR EACH ROW
                   EXECUTE FUNCTION suppress_redundant_updates_trigger()";
    let unique = "CREATE TABLE shop.stock (item char(8) PRIMARY KEY, qty numeric(12,2) UNIQUE)";
    for own in ["", &format!("{table}; {trigger}"), unique, "CREATE TABLE shop.stock (item text, qty text)"] {
        let rows = [row!["BOLT", 1], row!["NUT", 2], row!["PIN", 3], row!["KEPT", 4]];
        let (site, mut journal, records) = proven(&stock(), own, &rows.map(|row| &row[..]));
        site.replica.sql("UPDATE shop.stock SET qty = NULL WHERE item <> 'KEPT'");
        let bolts = journal.update(NO_CYCLE, &records[0], row!["BOLT", 10]);
        journal.update(NO_CYCLE, &bolts, row!["BOLT", 11]);
        journal.update(NO_CYCLE, &records[1], row!["WASHER", 20]);
        journal.delete(NO_CYCLE, &records[2]);
        journal.update(NO_CYCLE, &records[3], row!["KEPT", 40]);
        site.apply_with(&journal.take(), &[CHECK]).exits(0).says("3 row-differs");
        let expected = [(1006, "BOLT", 1), (1010, "NUT", 2), (1012, "PIN", 3)].map(|(entry, item, qty)| {
            format!("SHOP/STOCK|{entry}|ITEM={item}: qty was NULL in the replica, and '{qty}' at the source")
        });
        assert_eq!(site.select(FINDINGS), expected, "{own}");
        assert_eq!(site.select("trim(item), qty::int FROM shop.stock"), ["BOLT|11", "KEPT|40", "WASHER|20"]);
        let table = &site.status()["tables"][0];
        assert_eq!(table["state"], "unproven");
        assert!(table["reason"].as_str().unwrap().contains("before-image at entry 1006"), "{table}");
    }
}

#[test]
fn nothing_is_compared_without_the_flag_or_without_an_image() {
    let (site, mut journal, bolts) = proven(&stock(), "", &[row!["BOLT", 1]]);
    site.replica.sql("UPDATE shop.stock SET qty = 9");
    journal.update(NO_CYCLE, &bolts[0], row!["BOLT", 2]);
    site.apply(&journal.take()).exits(0);
    assert_eq!([site.faults(), listed(&site, "unproven_tables")].concat(), NONE);

    let (site, mut journal, moved) = proven(&moves().after_images_only(), "", &[row!["BOLT", 1], row!["NUT", 2]]);
    journal.update(NO_CYCLE, &moved[0], row!["BOLT", 2]);
    journal.delete(NO_CYCLE, &moved[1]);
    site.catch_up(&[&site.file_as(Format::outfile(1), &journal.take()), CHECK]).exits(0);
    assert_eq!([site.faults(), listed(&site, "unproven_tables")].concat(), NONE);
}

#[test]
fn a_batch_lists_a_thousand_rows_and_five_columns_of_each_also_of_the_widest_table() {
    let wide = |count: usize| {
        let columns: Vec<_> = (0..count).map(|place| Column::smallint(&format!("C{place}"))).collect();
        Table::new("SHOP/WIDE", columns)
    };
    for (columns, rows, listed) in [(7, 1001, 1000), (1500, 2, 2)] {
        let row = vec![Value::from(1); columns];
        let (site, mut journal, records) = proven(&wide(columns), "", &vec![&row[..]; rows]);
        let changed: Vec<_> = (1..7).map(|sixth| format!("c{} = 2", (columns - 1) * sixth / 6)).collect();
        site.replica.sql(&format!("UPDATE shop.wide SET {}", changed.join(", ")));
        let found = found_by_deletes(&site, &mut journal, &records);
        assert_eq!((found.len(), found[0].matches(" was ").count()), (listed, 5));
        assert!(site.has_no_rows_in("shop.wide"));
    }
}

#[test]
fn a_missing_row_is_one_repair_and_a_later_clear_proves_the_table_again() {
    let (site, mut journal, moved) = proven(&moves(), "", &[row!["BOLT", 1], row!["NUT", 2]]);
    site.replica.sql("DELETE FROM shop.moves WHERE _rrn = 1; UPDATE shop.moves SET item = E'it''s\\n', qty = 0");
    journal.update(NO_CYCLE, &moved[0], row!["BOLT", 3]);
    site.apply_with(&journal.take(), &[CHECK]).exits(0);
    assert_eq!(site.faults(), ["row-missing"]);
    journal.update(NO_CYCLE, &moved[1], row!["NUT", 3]);
    journal.clear_member(&moves());
    site.apply_with(&journal.take(), &[CHECK]).exits(0);
    let found = site.select(FINDINGS).join("\n");
    assert!(found.starts_with("SHOP/MOVES|1006|_rrn=2: item was 'it''s") && !found.contains('\n'), "{found}");
    assert!(found.ends_with("'NUT' at the source; qty was '0' in the replica, and '2' at the source"), "{found}");
    assert_eq!(listed(&site, "unproven_tables"), NONE);
}

#[test]
fn sync_takes_it_from_the_settings_file_and_counts_what_it_finds() {
    let (site, mut journal, bolts) = proven(&stock(), "", &[row!["BOLT", 1]]);
    let settings = site.folder.write("in/.jrnsync.toml", "check-before-images = true");
    let sync = Sync::start(on(&site, &["sync", "--config", &settings, "--watch", &site.folder.join("in")]));
    let mut upload = |record: &Record, qty: i32| {
        let updated = journal.update(NO_CYCLE, record, row!["BOLT", qty]);
        std::fs::rename(site.file(&journal.take()), site.folder.join(&format!("in/{qty}.bin"))).unwrap();
        sync.wait_until("it is applied", || site.select(STOCK) == [format!("BOLT|{qty}")]);
        updated
    };
    let bolts = upload(&bolts[0], 2);
    assert_eq!(site.faults(), NONE);
    site.replica.sql("UPDATE shop.stock SET qty = 9");
    upload(&bolts, 3);
    sync.wait_for_metric("faults_total row-differs", 1.0);
    sync.wait_for_metric("unproven_tables", 1.0);
}

#[test]
fn a_minimized_entry_finds_a_difference_only_in_the_fields_that_it_carries() {
    let table = stock().adding(Column::char("BIN", 4));
    let (site, mut journal, bolts) = proven(&table, "", &[row!["BOLT", 1, "A1"]]);
    let bolts = journal.update_minimized(NO_CYCLE, &bolts[0], row!["BOLT", 2, "A1"], &["ITEM", "QTY"]);
    let bolts = journal.update(NO_CYCLE, &bolts, row!["BOLT", 3, "A2"]);
    assert_no_alarm(&site, &mut journal);
    site.replica.sql("UPDATE shop.stock SET bin = 'MINE'");
    let bolts = journal.update_minimized(NO_CYCLE, &bolts, row!["BOLT", 4, "A2"], &["ITEM", "QTY"]);
    journal.update_minimized(NO_CYCLE, &bolts, row!["BOLT", 4, "A3"], &["ITEM", "BIN"]);
    site.apply_with(&journal.take(), &[CHECK]).exits(0);
    assert_eq!(
        site.select(FINDINGS),
        ["SHOP/STOCK|1009|ITEM=BOLT: bin was 'MINE' in the replica, and 'A2' at the source"]
    );
}

#[test]
fn floats_are_equal_if_they_are_not_numbers_or_were_rounded_by_an_export() {
    let columns = [Column::integer("ID"), Column::raw("R", "real", 4), Column::raw("D", "double", 8)];
    let table = Table::new("SHOP/FLOATS", columns).key(&["ID"]);
    let numbers = [f64::NAN, f64::INFINITY, -0.0, 1.0 / 3.0, 5e-324, f64::MAX, 0.5, 0.5, -f64::MAX];
    let rows = numbers.iter().zip(1..).map(|(&number, id): (_, i32)| {
        [id.into(), Value::Raw((number as f32).to_be_bytes().into()), Value::Raw(number.to_be_bytes().into())]
    });
    let rows: Vec<_> = rows.collect();
    let (site, mut journal, records) = proven(&table, "", &rows.iter().map(|row| &row[..]).collect::<Vec<_>>());
    site.replica.sql(
        "UPDATE shop.floats SET r = 0.333333, d = 0.333333333333333 WHERE id = 4;
         UPDATE shop.floats SET r = 0.5001 WHERE id = 7; UPDATE shop.floats SET d = 'NaN' WHERE id = 8;
         UPDATE shop.floats SET d = -d WHERE id = 9",
    );
    let found = found_by_deletes(&site, &mut journal, &records);
    assert_eq!(found.iter().map(|detail| &detail[..7]).collect::<Vec<_>>(), ["ID=7: r", "ID=8: d", "ID=9: d"]);
}

#[test]
fn own_types_are_compared_as_what_they_hold_and_no_image_makes_a_cast_fail() {
    const ID: &str = "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11";
    let columns = [Column::char("SIZE", 5), Column::char("TAG", 36), Column::varchar("CODE", 4), Column::date("DAY")];
    let table = columns.into_iter().fold(stock(), |table, column| table.adding(column));
    let own = "CREATE TYPE shop.size AS ENUM ('S', 'L');
               CREATE TABLE shop.stock (item varchar(8) PRIMARY KEY, qty float8, size shop.size, tag uuid, code char(6),
                                        day timestamptz, mine int, twice float8 GENERATED ALWAYS AS (2 * qty) STORED)";
    let rows = ["BOLT", "NUT"].map(|item| row![item, 1, "S", ID, "A ", "2026-03-14"].to_vec());
    let (site, mut journal, records) = proven(&table, own, &[&rows[0], &rows[1]]);
    site.replica.sql("UPDATE shop.stock SET mine = 7");
    let odd = table.record(2, row!["NUT", 1, "XXL", "none", "A", "2026-03-14"]);
    let found = found_by_deletes(&site, &mut journal, &[records[0].clone(), odd]);
    assert!(found.len() == 1 && found[0].starts_with("ITEM=NUT: size was 'S' in the replica, and 'XXL'"), "{found:?}");
    assert!(found[0].contains("; tag was 'a0eebc99-") && !found[0].contains("code"), "{found:?}");
}

#[test]
fn invalid_values_skipped_columns_and_lobs_raise_no_alarm() {
    let with = |policy: &str| {
        let table = stock().adding(Column::packed("COST", 3, 0).with(policy));
        table.adding(Column::char("PIN", 4).with("skip = true")).adding(Column::lob("NOTE", Lob::Clob))
    };
    let table = with("invalid = \"null\"");
    let (site, mut journal, bolts) = proven(&table, "", &[row!["BOLT", 1, Value::hex("4040"), "1234", "a note"]]);
    site.map(&with("invalid = \"zero\""));
    journal.row_entry(NO_CYCLE, "R DL", &bolts[0]).contents.clear();
    assert_no_alarm(&site, &mut journal);
}

#[test]
fn an_added_column_is_checked_against_its_default_from_its_alter_on() {
    let (site, mut journal, old) = proven(&stock(), "", &[row!["BOLT", 1], row!["NUT", 2], row!["PIN", 3]]);
    let wider = stock().adding(Column::char("BIN", 4).with("default = \"A \""));
    site.map(&wider);
    journal.update(NO_CYCLE, &old[0], row!["BOLT", 5]);
    journal.alter(NO_CYCLE, &stock());
    journal.update(NO_CYCLE, &wider.record(1, row!["BOLT", 5, "A"]), row!["BOLT", 6, "B"]);
    journal.delete(NO_CYCLE, &wider.record(2, row!["NUT", 2, "A"]));
    assert_no_alarm(&site, &mut journal);
    site.replica.sql("UPDATE shop.stock SET bin = 'C'");
    assert_eq!(found_by_deletes(&site, &mut journal, &[wider.record(3, row!["PIN", 3, "A"])]).len(), 1);
}

#[test]
fn a_copy_raises_no_alarm_while_it_is_ahead_or_for_an_empty_text_that_became_null() {
    let table = stock().adding(Column::char("BIN", 4).nullable());
    let (site, mut journal, old) = proven(&table, "", &[row!["BOLT", 1, "A"], row!["NUT", 1, ""]]);
    on(&site, &["mark", "--all"]).run().exits(0);
    let bolts = journal.update(NO_CYCLE, &old[0], row!["BOLT", 2, "A"]);
    let (copy, end) = (site.folder.write("copy.csv", "ITEM,QTY,BIN\nBOLT,2,A\nNUT,1,\n"), journal.sequence());
    on(&site, &["load", &copy, "--table", "SHOP/STOCK", "--as-of", &end.to_string()]).run().exits(0);
    assert_eq!(site.select("item FROM shop.stock WHERE bin IS NULL"), ["NUT"]);
    journal.update(NO_CYCLE, &bolts, row!["BOLT", 3, "A"]);
    journal.update(NO_CYCLE, &old[1], row!["NUT", 2, "B"]);
    assert_no_alarm(&site, &mut journal);
}

/// Inserts more than a batch holds, so that what follows is written after what came before.
fn fill_a_batch(site: &Site, journal: &mut Journal, cycle: Cycle) {
    let filler = Table::new("SHOP/FILLER", [Column::raw("PAGE", "binary(30000)", 30_000)]);
    site.map(&filler);
    journal.clear_member(&filler);
    (0..450).for_each(|_| _ = journal.insert(cycle, &filler, &[Value::Raw(vec![1; 30_000])]));
}

#[test]
fn a_row_that_waits_for_its_key_is_not_compared_with_the_one_that_has_it() {
    let (site, mut journal, old) = proven(&stock(), "", &[row!["A", 1], row!["B", 2]]);
    let cycle = journal.begin();
    let moved = journal.update(cycle, &old[0], row!["B", 1]);
    fill_a_batch(&site, &mut journal, cycle);
    journal.update(cycle, &moved, row!["C", 1]);
    journal.commit(cycle);
    assert_no_alarm(&site, &mut journal);
    assert_eq!(site.select(STOCK), ["B|2", "C|1"]);
}

#[test]
fn a_row_that_a_foreign_key_has_changed_ahead_of_its_entry_raises_no_alarm() {
    for is_in_parts in [false, true] {
        let (site, mut journal, bolts) = proven(&stock(), "", &[row!["BOLT", 1]]);
        site.map(&moves());
        journal.clear_member(&moves());
        let moved = journal.insert(NO_CYCLE, &moves(), row!["BOLT", 1]);
        site.apply(&journal.take()).exits(0);
        site.replica.sql("ALTER TABLE shop.moves ADD FOREIGN KEY (item) REFERENCES shop.stock ON UPDATE CASCADE");
        let cycle = journal.begin();
        journal.update(cycle, &bolts[0], row!["SCREW", 1]);
        if is_in_parts {
            fill_a_batch(&site, &mut journal, cycle);
        }
        journal.update(cycle, &moved, row!["SCREW", 1]);
        journal.commit(cycle);
        assert_no_alarm(&site, &mut journal);
    }
}
