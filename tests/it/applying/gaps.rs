//! Evidence that entries are missing.

use super::*;

const ITEMS: &str = "item FROM shop.stock";

/// Three extracts, each of a whole receiver.
fn receivers(journal: &mut Journal) -> [Vec<Entry>; 3] {
    for item in ["A", "B", "C"] {
        add_item(journal, item);
        journal.switch_receiver();
    }
    [1, 2, 3].map(|number| journal.entries().iter().filter(|entry| entry.receiver == number).cloned().collect())
}

#[test]
fn a_missing_receiver_is_named_and_the_run_goes_on_once_it_is_there() {
    for format in [Format::outfile(5), Format::Csv, Format::outfile(3)] {
        let (site, mut journal) = shop();
        let [first, second, third] = receivers(&mut journal).map(|entries| site.file_as(format, &entries));
        site.catch_up(&[&first]).exits(0);
        if format != Format::outfile(3) {
            site.catch_up(&[&third]).exits(3).says("RCV0002").says("--allow-gap");
            assert_eq!(site.select(ITEMS), ["A"]);
        }
        site.catch_up(&[&third, &second]).exits(0);
        assert_eq!(site.select(ITEMS), ["A", "B", "C"]);
    }
}

#[test]
fn a_receiver_missing_between_the_files_of_one_call_refuses_them_all() {
    let (site, mut journal) = shop();
    let [first, _, third] = receivers(&mut journal).map(|entries| site.file(&entries));
    site.catch_up(&[&first, &third]).exits(3).says("RCV0002");
    assert!(site.has_no_rows_in("shop.stock"));
}

#[test]
fn an_allowed_gap_is_passed_and_leaves_the_tables_unproven() {
    let (site, mut journal) = shop();
    journal.clear_member(&stock());
    let [first, _, third] = receivers(&mut journal);
    site.apply(&first).exits(0);
    site.apply_with(&third, &["--allow-gap"]).exits(0);
    assert_eq!(site.select(ITEMS), ["A", "C"]);
    assert_eq!(listed(&site, "unproven_tables"), ["SHOP/MOVES", "SHOP/STOCK"]);
}

#[test]
fn a_cycle_whose_start_was_never_seen_is_refused_with_the_number_to_extract_from() {
    let (site, mut journal) = shop();
    site.apply(&extract_adding(&mut journal, "FIRST")).exits(0);
    let cycle = journal.begin();
    journal.insert(cycle, &stock(), row!["HEAD", 1]);
    let missed = site.file(&journal.take());
    journal.insert(cycle, &stock(), row!["TAIL", 1]);
    journal.commit(cycle);
    let rest = site.file(&journal.take());

    site.catch_up(&[&rest]).exits(3).says(&cycle.id.to_string()).says("--allow-gap");
    assert_eq!(site.select(ITEMS), ["FIRST"]);
    site.catch_up(&[&rest, &missed]).exits(0);
    assert_eq!(site.select(ITEMS), ["FIRST", "HEAD", "TAIL"]);
}

#[test]
fn a_first_extract_that_begins_inside_a_cycle_needs_allow_gap() {
    let (site, mut journal) = shop();
    add_item(&mut journal, "TAIL");
    let entries = extract_adding(&mut journal, "WHOLE");
    site.apply(&entries[1..]).exits(3).says("1001");
    site.apply_with(&entries[1..], &["--allow-gap"]).exits(0);
    assert_eq!(site.select(ITEMS), ["TAIL", "WHOLE"]);
}

#[test]
fn half_a_cycle_is_a_gap_with_no_cycle_start_in_sight_and_its_clear_proves_nothing() {
    let (site, mut journal) = shop();
    let cycle = journal.begin();
    journal.insert(cycle, &moves(), row!["HEAD", 1]);
    journal.take();
    journal.clear_member(&moves());
    journal.insert(cycle, &stock(), row!["TAIL", 1]);
    journal.commit(cycle);
    let half = journal.take();

    site.apply(&half).exits(3).says(&format!("FROMENTLRG({})", cycle.id));
    assert!(site.has_no_rows_in("shop.stock"));
    site.apply_with(&half, &["--allow-gap"]).exits(0);
    assert_eq!(site.select(ITEMS), ["TAIL"]);
    assert_eq!(listed(&site, "unproven_tables"), ["SHOP/MOVES", "SHOP/STOCK"]);
}

#[test]
fn a_stream_that_never_has_cycle_starts_lacks_none() {
    let (site, mut journal) = shop();
    for item in ["A", "B"] {
        site.apply(&extract_adding(&mut journal, item)[1..]).exits(0);
    }
    assert_eq!(site.select(ITEMS), ["A", "B"]);
}

#[test]
fn require_overlap_takes_an_overlap_or_the_very_next_number_and_nothing_later() {
    let (site, mut journal) = shop();
    let flag = &["--require-overlap"];
    site.apply_with(&extract_adding(&mut journal, "A"), flag).exits(0);
    let second = extract_adding(&mut journal, "B");
    site.apply_with(&second, flag).exits(0);
    journal.skip_numbers(1);
    let third = extract_adding(&mut journal, "C");

    site.apply_with(&third, flag).exits(3).says("1006");
    assert_eq!(site.select(ITEMS), ["A", "B"]);
    site.apply_with(&[&second[2..], &third].concat(), flag).exits(0);
    assert_eq!(site.select(ITEMS), ["A", "B", "C"]);
}

#[test]
fn require_overlap_sees_a_hole_between_the_files_of_one_call() {
    let (site, mut journal) = shop();
    let [first, _, third] = ["A", "B", "C"].map(|item| site.file(&extract_adding(&mut journal, item)));
    site.catch_up(&[&first, &third, "--require-overlap"]).exits(3);
    assert!(site.has_no_rows_in("shop.stock"));
}
