//! What is new, what is a replay, and what is older than the position.

use super::*;

const ITEMS: &str = "item FROM shop.stock";

#[test]
fn repeated_overlapping_and_empty_extracts_change_nothing() {
    let (site, mut journal) = shop();
    let bolts = journal.insert(NO_CYCLE, &stock(), row!["BOLT", 1]);
    let first = extract_adding(&mut journal, "A");
    journal.delete(NO_CYCLE, &bolts);
    let second = extract_adding(&mut journal, "B");
    let third = extract_adding(&mut journal, "C");

    for entries in
        [&first, &second, &first, &vec![], &first[2..3].to_vec(), &[&first[2..], &second, &third].concat(), &second]
    {
        site.apply(entries).exits(0);
    }
    assert_eq!(site.select(ITEMS), ["A", "B", "C"]);
    assert_eq!(site.faults(), NONE);
    assert_eq!(site.status()["position"]["sequence"], journal.sequence().to_string());
}

#[test]
fn the_result_does_not_depend_on_where_extracts_end() {
    let (site, mut journal) = shop();
    let cycle = journal.begin();
    let bolts = journal.insert(cycle, &stock(), row!["BOLT", 1]);
    let nuts = journal.insert(NO_CYCLE, &stock(), row!["NUT", 1]);
    journal.update(cycle, &bolts, row!["SCREW", 2]);
    journal.switch_receiver();
    journal.update(NO_CYCLE, &nuts, row!["WINGNUT", 3]);
    journal.commit(cycle);
    for entry in journal.take().chunks(1) {
        site.apply_with(entry, &["--require-overlap"]).exits(0);
    }
    assert_eq!(site.select(STOCK), ["SCREW|2", "WINGNUT|3"]);
    assert_eq!(site.faults(), NONE);
}

#[test]
fn an_older_extract_that_was_never_applied_is_refused() {
    let (site, mut journal) = shop();
    let [earliest, first, late, third] =
        ["A", "B", "C", "D"].map(|item| site.file(&extract_adding(&mut journal, item)));
    site.catch_up(&[&first]).exits(0);
    site.catch_up(&[&third]).exits(0);
    let newest = site.file(&extract_adding(&mut journal, "E"));

    site.catch_up(&[&late]).exits(3).says("extract3.bin");
    site.catch_up(&[&earliest]).exits(3).says("extract1.bin");
    site.catch_up(&[&newest, &late]).exits(3).says("extract3.bin");
    assert_eq!(site.select(ITEMS), ["B", "D"]);
}

fn one_extract_a_table(site: &Site, journal: &mut Journal) -> [String; 2] {
    for item in ["A", "B"] {
        let cycle = journal.begin();
        journal.insert(cycle, &stock(), row![item, 1]);
        journal.insert(cycle, &moves(), row![item, 1]);
        journal.commit(cycle);
    }
    [moves(), stock()].map(|other| {
        site.file(&journal.entries().iter().filter(|entry| !entry.concerns(&other)).cloned().collect::<Vec<_>>())
    })
}

#[test]
fn another_tables_extract_of_the_same_period_is_refused() {
    let (site, mut journal) = shop();
    let [of_stock, of_moves] = one_extract_a_table(&site, &mut journal);
    site.catch_up(&[&of_stock]).exits(0);
    site.catch_up(&[&of_moves]).exits(3).says("SHOP/MOVES");
    assert_eq!(site.select(MOVES), NONE);
}

#[test]
fn extracts_of_different_tables_merge_when_given_together() {
    let (site, mut journal) = shop();
    let [of_stock, of_moves] = one_extract_a_table(&site, &mut journal);
    site.catch_up(&[&of_stock, &of_moves]).exits(0);
    assert_eq!(site.select(STOCK), ["A|1", "B|1"]);
    assert_eq!(site.select(MOVES), ["1|A|1", "2|B|1"]);
    assert_eq!(site.faults(), NONE);
}

#[test]
fn entries_passed_over_for_want_of_a_map_do_not_count_as_applied() {
    let (site, mut journal) = (Site::new(&[&stock()]), Journal::new());
    journal.insert(NO_CYCLE, &moves(), row!["EARLY", 1]);
    let entries = extract_adding(&mut journal, "A");
    site.apply(&entries).exits(0);
    site.map(&moves());
    site.apply(&entries).exits(3).says("SHOP/MOVES");
}

#[test]
fn files_of_one_call_merge_whatever_their_order_and_format() {
    let (site, mut journal) = shop();
    let mut bolts = journal.insert(NO_CYCLE, &stock(), row!["BOLT", 0]);
    for quantity in 1..=5 {
        let cycle = journal.begin();
        bolts = journal.update(cycle, &bolts, row![format!("BOLT{quantity}"), quantity]);
        journal.commit(cycle);
    }
    let entries = journal.take();
    let last = site.file_as(Format::Csv, &entries[12..]);
    let middle = site.file_as(Format::outfile(1), &entries[3..15]);
    let first = site.file_as(Format::outfile(4), &entries[..7]);
    site.catch_up(&[&last, &first, &middle, &first]).exits(0);
    assert_eq!(site.select(STOCK), ["BOLT5|5"]);
    assert_eq!(site.faults(), NONE);
}

#[test]
fn numbers_beyond_the_largest_signed_one_work() {
    for format in [Format::outfile(5), Format::Csv] {
        let (site, _) = shop();
        let mut journal = Journal::starting_at(i64::MAX as u64 - 1);
        add_item(&mut journal, "A");
        journal.skip_numbers(i64::MAX as u64 - 2000);
        let open = journal.begin();
        journal.delete(open, &stock().record(9, row!["ABSENT", 1]));
        let first = site.file_as(format, &journal.take());
        journal.commit(open);
        let second = site.file_as(format, &extract_adding(&mut journal, "B"));
        for file in [&first, &second, &first] {
            site.catch_up(&[file]).exits(0);
        }
        assert_eq!(site.select(ITEMS), ["A", "B"]);
        assert_eq!(site.select("sequence FROM jrnsync.faults"), [(open.id + 1).to_string()]);
        assert_eq!(site.status()["position"]["sequence"], journal.sequence().to_string());
    }
}

#[test]
fn a_clock_that_went_back_neither_hides_new_entries_nor_makes_old_ones_new() {
    let (site, mut journal) = shop();
    add_item(&mut journal, "A");
    journal.step_clock(600);
    add_item(&mut journal, "B");
    journal.step_clock(-3600);
    let first = extract_adding(&mut journal, "C");
    journal.step_clock(-3600);
    let second = extract_adding(&mut journal, "D");
    for entries in [&first[..], &second, &first, &first[3..6]] {
        site.catch_up(&[&site.file_as(Format::outfile(3), entries)]).exits(0);
    }
    assert_eq!(site.select(ITEMS), ["A", "B", "C", "D"]);
    assert_eq!(site.faults(), NONE);
}

#[test]
fn subscriptions_keep_their_own_positions() {
    let site = Site::new(&[&stock()]);
    let other_maps = site.folder.join("other");
    moves().write_map(&other_maps).unwrap();
    let (mut journal, mut other) = (Journal::starting_at(5000), Journal::starting_at(4000));
    site.apply(&extract_adding(&mut journal, "A")).exits(0);
    other.insert(NO_CYCLE, &moves(), row!["B", 1]);
    let (file, url) = (site.file(&other.take()), site.replica.url());
    crate::support::jrnsync(["catch-up", &file, "--maps", &other_maps, "--target", &url, "--subscription", "other"])
        .run()
        .exits(0);
    assert_eq!(site.select(MOVES), ["1|B|1"]);
    assert_eq!(site.status()["position"]["sequence"], "5002");
}

#[test]
fn a_period_seen_in_whole_seconds_and_partly_in_fractions_stays_a_replay() {
    let (site, mut journal) = shop();
    add_item(&mut journal, "A");
    let entries = extract_adding(&mut journal, "B");
    site.catch_up(&[&site.file_as(Format::outfile(2), &entries), &site.file(&entries[..3])]).exits(0);
    site.apply(&entries).exits(0);
    assert_eq!(site.select(ITEMS), ["A", "B"]);
}

#[test]
fn different_entries_with_one_number_and_time_are_not_taken_for_copies() {
    let (site, mut journal) = shop();
    let mut other = Journal::new();
    journal.insert(NO_CYCLE, &stock(), row!["A", 1]);
    other.insert(NO_CYCLE, &moves(), row!["B", 1]);
    site.catch_up(&[&site.file(&journal.take()), &site.file(&other.take())])
        .exits(5)
        .says("1001")
        .says("--subscription");
    assert!(site.has_no_rows_in("shop.stock") && site.has_no_rows_in("shop.moves"));
}
