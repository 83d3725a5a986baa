//! What the writer does for speed when a run is large or has many tables.

use jrnsync::demo::writer::Record;

use super::*;

#[test]
fn new_rows_go_ahead_while_a_row_that_changes_again_and_again_is_written_seldom() {
    let texts = Table::new("SHOP/TEXTS", [Column::integer("ID"), Column::char("TEXT", 20_000)]).key(&["ID"]);
    let (site, mut journal) = (Site::new(&[&stock(), &texts]), Journal::new());
    let mut bolt = journal.insert(NO_CYCLE, &stock(), row!["BOLT", 0]);
    site.apply(&journal.take()).exits(0);
    site.replica.sql("INSERT INTO shop.texts VALUES (7, 'stray')");
    for id in 1..=1000 {
        journal.insert(NO_CYCLE, &texts, row![id, "x".repeat(20_000)]);
        bolt = journal.update(NO_CYCLE, &bolt, row!["BOLT", id]);
    }
    site.apply(&journal.take()).exits(0);
    assert_eq!(site.select("count(*), min(length(text)) FROM shop.texts"), ["1000|20000"]);
    assert_eq!(site.select("ctid, qty FROM shop.stock"), ["(0,2)|1000"]);
    assert_eq!(site.faults(), ["row-existed"]);
}

#[test]
fn a_second_clear_removes_the_rows_that_went_ahead_of_it() {
    let (site, mut journal) = shop();
    site.apply(&extract_adding(&mut journal, "OLD")).exits(0);
    journal.clear_member(&stock());
    (0..5).for_each(|number| _ = journal.insert(NO_CYCLE, &stock(), row![format!("N{number}"), 1]));
    journal.clear_member(&stock());
    // Rows go ahead halfway through a batch.
    site.apply_with(&journal.take(), &["--batch-size", "11"]).exits(0);
    assert_eq!(site.select(STOCK), NONE);
}

#[test]
fn statements_that_were_planned_ahead_write_and_find_repairs_like_any_other() {
    let tables: Vec<_> =
        (0..20).map(|n| Table::new(&format!("SHOP/T{n}"), item_and_quantity()).key(&["ITEM"])).collect();
    let (site, mut journal) = (Site::new(&Vec::from_iter(&tables)), Journal::new());
    let seed = |table| ["BOLT", "NUT"].map(|item| journal.insert(NO_CYCLE, table, row![item, 1]));
    let records: Vec<_> = tables.iter().map(seed).collect();
    site.apply(&journal.take()).exits(0);
    let note = |n| format!("ALTER TABLE shop.t{n} ADD plan text DEFAULT current_setting('plan_cache_mode');");
    site.replica.sql(&(0..20).map(note).collect::<String>());
    let all = (0..20).map(|n| format!("TABLE shop.t{n}")).collect::<Vec<_>>().join(" UNION ALL ");
    let mut change_all = |item: &str, change: &dyn Fn(&mut Journal, &[Record; 2])| {
        // The writer plans while it waits, which it does for as long as entries of no mapped table are read.
        (0..20_000).for_each(|_| _ = journal.insert(NO_CYCLE, &moves(), row!["BOLT", 1]));
        for (table, records) in tables.iter().zip(&records) {
            journal.insert(NO_CYCLE, table, row![item, 3]);
            change(&mut journal, records);
        }
        site.apply(&journal.take()).exits(0);
        site.select(&format!("item, qty, count(*), max(plan) FROM ({all}) t GROUP BY 1, 2"))
    };
    let rows = change_all("PIN", &|journal, [bolt, nut]| {
        journal.update(NO_CYCLE, bolt, row!["BOLT", 2]);
        journal.delete(NO_CYCLE, nut);
    });
    assert_eq!(rows, ["BOLT|2|20|auto", "PIN|3|20|force_generic_plan"]);
    assert_eq!(site.faults(), NONE);
    let rows = change_all("RIVET", &|journal, [_, nut]| journal.delete(NO_CYCLE, nut));
    assert_eq!(rows[2], "RIVET|3|20|auto");
    assert_eq!(site.faults(), ["row-missing"; 20]);
}
