//! Tables whose layout changes.

use super::*;

fn with_bin(setting: &str) -> Table {
    let bin = Column::char("BIN", 4);
    stock().adding(if setting.is_empty() { bin } else { bin.with(setting) })
}

/// A row in the old layout, an ALTER that adds a column, and a row in the new one.
fn altered(journal: &mut Journal) -> Vec<Entry> {
    add_item(journal, "OLD");
    let cycle = journal.begin();
    journal.alter(cycle, &stock());
    journal.commit(cycle);
    journal.insert(NO_CYCLE, &with_bin(""), row!["NEW", 2, "B7"]);
    journal.take()
}

#[test]
fn an_alter_stops_the_run_until_the_map_has_the_new_column() {
    for (setting, old_row) in [("", "OLD|1|"), ("default = \"NONE\"", "OLD|1|NONE")] {
        let (site, mut journal) = shop();
        let entries = altered(&mut journal);
        for _ in 0..2 {
            site.apply(&entries).exits(5).says("SHOP/STOCK").says("1006");
            assert_eq!(site.select(STOCK), ["OLD|1"]);
        }
        site.map(&with_bin(setting));
        site.apply(&entries).exits(0);
        assert_eq!(site.select("item, qty, bin FROM shop.stock"), ["NEW|2|B7", old_row]);
        assert_eq!(site.faults(), NONE);
    }
}

#[test]
fn a_nullable_column_that_is_added_keeps_the_proof_only_if_older_rows_are_known() {
    for (setting, added_by_hand, old_bin, is_proven) in [
        ("nullable = true", false, "", false),
        ("nullable = true, default = \"NONE\"", false, "NONE", true),
        ("nullable = true, default_null = true", false, "", true),
        ("nullable = true, default_null = true", true, "", true),
    ] {
        let (site, mut journal) = shop();
        journal.clear_member(&stock());
        let entries = altered(&mut journal);
        site.apply(&entries).exits(5);
        if added_by_hand {
            site.replica.sql("ALTER TABLE shop.stock ADD bin text DEFAULT 'MINE'");
        }
        site.map(&with_bin(setting));
        site.apply(&entries).exits(0);
        assert_eq!(site.select("item, bin FROM shop.stock"), ["NEW|B7".to_owned(), format!("OLD|{old_bin}")]);
        assert_eq!(listed(&site, "unproven_tables") == ["SHOP/MOVES"], is_proven, "{setting}");
    }
}

#[test]
fn one_new_map_passes_one_alter() {
    let (site, mut journal) = shop();
    let mut entries = altered(&mut journal);
    let second = journal.alter(NO_CYCLE, &stock());
    journal.insert(NO_CYCLE, &with_bin(""), row!["UNSURE", 3, "B8"]);
    entries.extend(journal.take());

    site.apply(&entries).exits(5);
    site.map(&with_bin(""));
    site.apply(&entries).exits(5).says(&second.to_string());
    assert_eq!(site.select(STOCK), ["NEW|2", "OLD|1"]);
}

#[test]
fn accept_passes_only_the_alter_that_it_names() {
    let (site, mut journal) = shop();
    let first = journal.alter(NO_CYCLE, &stock()).to_string();
    add_item(&mut journal, "BETWEEN");
    journal.change_file(NO_CYCLE, &stock(), 1);
    let second = journal.sequence().to_string();
    let entries = extract_adding(&mut journal, "AFTER");

    site.apply(&entries).exits(5).says(&format!("--accept {first}"));
    site.apply_with(&entries, &["--accept", &first]).exits(5).says(&format!("--accept {second}"));
    assert_eq!(site.select(STOCK), ["BETWEEN|1"]);
    site.apply_with(&entries, &["--accept", &second]).exits(0);
    assert_eq!(site.select(STOCK), ["AFTER|1", "BETWEEN|1"]);
    site.apply(&entries).exits(0);
}

#[test]
fn an_alter_that_was_rolled_back_stops_nothing() {
    let (site, mut journal) = shop();
    let cycle = journal.begin();
    journal.alter(cycle, &stock());
    journal.rollback(cycle);
    site.apply(&extract_adding(&mut journal, "BOLT")).exits(0);
    assert_eq!(site.select(STOCK), ["BOLT|1"]);
}

#[test]
fn an_image_that_does_not_fit_stops_before_its_transaction_and_gives_both_lengths() {
    let (site, mut journal) = shop();
    add_item(&mut journal, "OLD");
    let cycle = journal.begin();
    journal.insert(cycle, &moves(), row!["SAME", 1]);
    journal.insert(cycle, &stock().adding(Column::char("MORE", 765)), row!["NEW", 2, "X"]);
    journal.commit(cycle);
    let entries = journal.take();

    site.apply(&entries).exits(5).says("777").says("12").says("1006");
    assert_eq!(site.select(STOCK), ["OLD|1"]);
    assert_eq!(site.select(MOVES), NONE);

    site.map(&stock().adding(Column::char("MORE", 765)));
    site.apply(&entries).exits(0);
    assert_eq!(site.select(STOCK), ["NEW|2", "OLD|1"]);
    assert_eq!(site.select(MOVES), ["1|SAME|1"]);
}

#[test]
fn an_alter_that_does_more_than_add_columns_needs_a_load() {
    let (site, mut journal) = shop();
    add_item(&mut journal, "OLD");
    journal.alter(NO_CYCLE, &stock());
    let retyped = Table::new("SHOP/STOCK", [Column::char("ITEM", 8), Column::char("QTY", 4)]).key(&["ITEM"]);
    journal.insert(NO_CYCLE, &retyped, row!["NEW", "many"]);
    let entries = journal.take();

    site.apply(&entries).exits(5);
    site.map(&retyped);
    let outcome = site.apply(&entries).says("load");
    assert!(matches!(outcome.code, Some(2 | 5)), "{outcome}");
    assert_eq!(site.select(STOCK), ["OLD|1"]);
}

#[test]
fn a_widened_map_waits_for_its_alter_which_stops_no_other_table() {
    let (site, mut journal) = shop();
    [stock(), moves()].iter().for_each(|table| journal.clear_member(table));
    site.apply(&extract_adding(&mut journal, "FIRST")).exits(0);
    let widened = Table::new("SHOP/STOCK", [Column::char("ITEM", 12), Column::integer("QTY")]).key(&["ITEM"]);
    site.map(&widened);
    site.apply(&extract_adding(&mut journal, "SECOND")).exits(0);
    assert_eq!(site.select(STOCK), ["FIRST|1", "SECOND|1"]);
    assert_eq!(listed(&site, "unproven_tables"), NONE);

    journal.alter(NO_CYCLE, &stock());
    journal.insert(NO_CYCLE, &widened, row!["A LONG NAME", 2]);
    journal.insert(NO_CYCLE, &moves(), row!["LATER", 1]);
    site.apply(&journal.take()).exits(5).says("load");
    assert_eq!(listed(&site, "stale_tables"), ["SHOP/STOCK"]);
    assert_eq!([site.select(STOCK), site.select(MOVES)], [vec!["FIRST|1", "SECOND|1"], vec!["1|LATER|1"]]);
}

#[test]
fn old_rows_get_blanks_and_zeros_in_fields_that_dds_adds_with_no_dft() {
    let (site, mut journal) = (Site::new(&[]), Journal::new());
    let map = |fields: &[&str]| {
        let lines = fields.iter().map(|field| format!("     A            {field}\n"));
        let source =
            site.folder.write("codes.pf", lines.fold("     A          R REC\n".to_owned(), |all, line| all + &line));
        let words = ["map", &source, "--library", "SHOP", "--force", "--out", &site.folder.join("maps")];
        crate::support::jrnsync(words).run().exits(0);
    };
    let codes = Table::new("SHOP/CODES", [Column::char("CODE", 4)]);
    map(&["CODE           4A"]);
    journal.clear_member(&codes);
    journal.insert(NO_CYCLE, &codes, row!["A1"]);
    site.apply(&journal.take()).exits(0);
    map(&["CODE           4A", "RATE           5P 2", "AREA           2A", "HASH           2H"]);
    journal.alter(NO_CYCLE, &codes);
    site.apply(&journal.take()).exits(0);
    assert_eq!(
        site.select("code, rate, quote_nullable(area), encode(hash, 'hex') FROM shop.codes"),
        ["A1|0.00|''|4040"]
    );
    assert_eq!(listed(&site, "unproven_tables"), NONE);
}

#[test]
fn old_rows_get_the_default_in_a_column_that_was_added_by_hand() {
    let (site, mut journal) = shop();
    let entries = altered(&mut journal);
    site.apply(&entries).exits(5);
    site.replica.sql("ALTER TABLE shop.stock ADD bin text");
    site.map(&with_bin("default = \"NONE\""));
    site.apply(&entries).exits(0);
    assert_eq!(site.select("item, bin FROM shop.stock"), ["NEW|B7", "OLD|NONE"]);
}

#[test]
fn a_column_is_added_amid_rows_whose_checks_are_deferred() {
    let (site, mut journal) = shop();
    site.apply(&extract_adding(&mut journal, "FIRST")).exits(0);
    site.replica.sql("ALTER TABLE shop.stock ADD FOREIGN KEY (item) REFERENCES shop.stock DEFERRABLE");
    site.map(&with_bin(""));
    site.apply(&altered(&mut journal)).exits(0);
    assert_eq!(site.select(STOCK), ["FIRST|1", "NEW|2", "OLD|1"]);
}

#[test]
fn a_map_that_was_too_new_for_the_first_entries_can_be_taken_back() {
    let (site, mut journal) = shop();
    let entries = altered(&mut journal);
    site.map(&with_bin(""));
    site.apply(&entries).exits(5).says("as it was before");
    site.map(&stock());
    site.apply(&entries).exits(5).says("--accept");
    site.map(&with_bin("default = \"NONE\""));
    site.apply(&entries).exits(0);
    assert_eq!(site.select("item, bin FROM shop.stock"), ["NEW|B7", "OLD|NONE"]);
}

#[test]
fn the_next_extract_cannot_skip_the_alter_that_stopped_the_last_run() {
    let (site, mut journal) = shop();
    add_item(&mut journal, "OLD");
    let alter = journal.alter(NO_CYCLE, &stock()).to_string();
    let stopped = site.file(&journal.take());
    let next = site.file(&extract_adding(&mut journal, "NEW"));

    site.catch_up(&[&stopped]).exits(5);
    site.catch_up(&[&next]).exits(3).says(&alter).says("--allow-gap");
    assert_eq!(site.select(STOCK), ["OLD|1"]);
    site.catch_up(&[&stopped, &next, "--accept", &alter]).exits(0);
    assert_eq!(site.select(STOCK), ["NEW|1", "OLD|1"]);
}
