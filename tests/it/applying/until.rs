//! Stopping at a point in the journal.

use super::*;

const ITEMS: &str = "item FROM shop.stock";

#[test]
fn until_applies_what_was_committed_by_then_and_a_later_run_goes_on() {
    let (site, mut journal) = shop();
    let long = journal.begin();
    journal.insert(long, &stock(), row!["LONG", 1]);
    add_item(&mut journal, "A");
    let at_a = journal.sequence();
    journal.step_clock(10);
    add_item(&mut journal, "B");
    let at_b = journal.time().to_string();
    journal.commit(long);
    let entries = extract_adding(&mut journal, "C");

    site.apply_with(&entries, &["--until", &(at_a - 1).to_string()]).exits(0);
    assert!(site.has_no_rows_in("shop.stock"));
    site.apply_with(&entries, &["--until", &at_a.to_string()]).exits(0);
    assert_eq!(site.select(ITEMS), ["A"]);
    site.apply_with(&entries, &["--until", "2026-03-14 07:00:05"]).exits(0);
    assert_eq!(site.select(ITEMS), ["A"]);
    site.apply_with(&entries, &["--until", &at_b]).exits(0);
    assert_eq!(site.select(ITEMS), ["A", "B"]);
    site.apply(&entries).exits(0);
    assert_eq!(site.select(ITEMS), ["A", "B", "C", "LONG"]);
    assert_eq!(site.faults(), NONE);
}

#[test]
fn until_a_number_in_a_hole_stops_before_the_hole() {
    let (site, mut journal) = shop();
    add_item(&mut journal, "A");
    journal.skip_numbers(100);
    site.apply_with(&extract_adding(&mut journal, "B"), &["--until", "1050"]).exits(0);
    assert_eq!(site.select(ITEMS), ["A"]);
}

#[test]
fn until_a_number_that_occurs_twice_is_refused() {
    let (site, _) = shop();
    let mut journal = Journal::starting_at(1);
    add_item(&mut journal, "A");
    journal.restart_numbers();
    site.apply_with(&extract_adding(&mut journal, "B"), &["--until", "3"]).exits(2).says("--until");
    assert!(site.has_no_rows_in("shop.stock"));
}

#[test]
fn until_a_number_after_a_restart_passes_the_higher_numbers_before_it() {
    let (site, mut journal) = shop();
    add_item(&mut journal, "A");
    journal.restart_numbers();
    add_item(&mut journal, "B");
    site.apply_with(&extract_adding(&mut journal, "C"), &["--until", "4"]).exits(0);
    assert_eq!(site.select(ITEMS), ["A", "B"]);
}

#[test]
fn until_a_time_that_occurs_twice_is_refused() {
    let (site, mut journal) = shop();
    for (item, step) in [("A", 3000), ("B", -3000), ("C", 3000), ("D", 0)] {
        add_item(&mut journal, item);
        journal.step_clock(step);
    }
    site.apply_with(&journal.take(), &["--until", "2026-03-14 07:30:00"]).exits(2).says("--until");
    assert!(site.has_no_rows_in("shop.stock"));
}
