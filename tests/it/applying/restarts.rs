//! Sequence numbers that start again at 1.

use super::*;

const ITEMS: &str = "item FROM shop.stock";

/// An extract from before a restart, and one from after it that has no entry to say so.
fn round_an_unmarked_restart(journal: &mut Journal) -> [Vec<Entry>; 2] {
    let old = extract_adding(journal, "OLD");
    journal.step_clock(60);
    journal.restart_numbers();
    journal.take();
    [old, extract_adding(journal, "NEW")]
}

#[test]
fn a_restart_inside_an_extract_goes_on_and_can_be_repeated() {
    for format in [Format::outfile(1), Format::outfile(4), Format::outfile(5), Format::Csv] {
        let (site, mut journal) = shop();
        let bolts = journal.insert(NO_CYCLE, &stock(), row!["BOLT", 1]);
        journal.step_clock(60);
        journal.restart_numbers();
        journal.update(NO_CYCLE, &bolts, row!["SCREW", 1]);
        let file = site.file_as(format, &journal.take());
        let next = site.file_as(format, &extract_adding(&mut journal, "NUT"));
        for file in [&file, &file, &next, &file] {
            site.catch_up(&[file]).exits(0);
        }
        assert_eq!(site.select(ITEMS), ["NUT", "SCREW"]);
        assert_eq!(site.faults(), NONE);
    }
}

#[test]
fn a_later_time_with_a_much_lower_number_is_a_restart_and_the_old_extract_stays_a_replay() {
    for number in [3, 5] {
        let (site, mut journal) = shop();
        let [old, new] =
            round_an_unmarked_restart(&mut journal).map(|entries| site.file_as(Format::outfile(number), &entries));
        for file in [&old, &new, &old, &new] {
            site.catch_up(&[file]).exits(0);
        }
        assert_eq!(site.select(ITEMS), ["NEW", "OLD"]);
        assert_eq!(site.faults(), NONE);
        assert_eq!(site.status()["position"]["sequence"], "4");
    }
}

#[test]
fn files_from_both_sides_of_a_restart_merge_in_journal_order() {
    let (site, mut journal) = shop();
    let [old, mut new] = round_an_unmarked_restart(&mut journal);
    journal.delete(NO_CYCLE, &stock().record(1, row!["OLD", 1]));
    new.extend(journal.take());
    site.catch_up(&[&site.file_as(Format::outfile(3), &new), &site.file_as(Format::outfile(3), &old)]).exits(0);
    assert_eq!(site.select(ITEMS), ["NEW"]);
    assert_eq!(site.faults(), NONE);
}

#[test]
fn a_higher_number_from_before_the_restart_is_an_older_extract() {
    for number in [3, 5] {
        let (site, mut journal) = shop();
        let first = extract_adding(&mut journal, "FIRST");
        let [late, new] = round_an_unmarked_restart(&mut journal);
        let [first, late, new] = [first, late, new].map(|entries| site.file_as(Format::outfile(number), &entries));
        site.catch_up(&[&first]).exits(0);
        site.catch_up(&[&new]).exits(0);
        site.catch_up(&[&late]).exits(3);
        assert_eq!(site.select(ITEMS), ["FIRST", "NEW"]);
    }
}

#[test]
fn a_later_time_with_a_slightly_lower_number_is_an_older_extract() {
    let (site, mut journal) = shop();
    let late = extract_adding(&mut journal, "LATE");
    journal.step_clock(-3600);
    let newer = extract_adding(&mut journal, "NEWER");
    site.catch_up(&[&site.file_as(Format::outfile(3), &newer)]).exits(0);
    site.catch_up(&[&site.file_as(Format::outfile(3), &late)]).exits(3);
    assert_eq!(site.select(ITEMS), ["NEWER"]);
}

#[test]
fn the_receiver_chain_shows_a_restart_that_the_clock_hides() {
    let (site, mut journal) = shop();
    site.apply(&extract_adding(&mut journal, "OLD")).exits(0);
    journal.step_clock(-3600);
    journal.restart_numbers();
    site.apply(&extract_adding(&mut journal, "NEW")[1..]).exits(0);
    assert_eq!(site.select(ITEMS), ["NEW", "OLD"]);
}

#[test]
fn numbers_and_cycle_ids_that_come_round_again_are_new() {
    for number in [3, 5] {
        let (site, mut journal) = shop();
        for item in ["A", "B", "C"] {
            journal.step_clock(60);
            journal.restart_numbers();
            site.catch_up(&[&site.file_as(Format::outfile(number), &extract_adding(&mut journal, item))]).exits(0);
        }
        assert_eq!(site.select(ITEMS), ["A", "B", "C"]);
    }
}

#[test]
fn a_restart_is_seen_when_the_old_numbers_end_in_its_second_and_the_new_ones_pass_them() {
    for calls in [&[&[0, 1][..]][..], &[&[1, 0]], &[&[0], &[1]], &[&[2]]] {
        let (site, _) = shop();
        let mut journal = Journal::starting_at(5);
        add_item(&mut journal, "OLD");
        journal.restart_numbers();
        ["A", "B", "C"].iter().for_each(|item| add_item(&mut journal, item));
        let entries = journal.take();
        let files = [&entries[..4], &entries[4..], &entries].map(|entries| site.file_as(Format::outfile(1), entries));
        for call in calls {
            site.command().args(call.iter().map(|&index| &files[index])).run().exits(0);
        }
        assert_eq!(site.select(ITEMS), ["A", "B", "C", "OLD"], "{calls:?}");
    }
}

#[test]
fn a_restart_is_not_taken_for_a_replay_of_the_low_numbers_before_it() {
    let (site, _) = shop();
    let mut journal = Journal::starting_at(1);
    add_item(&mut journal, "A");
    journal.step_clock(60);
    add_item(&mut journal, "B");
    journal.restart_numbers();
    let entries = extract_adding(&mut journal, "C");
    for entries in [&entries[..7], &entries[7..], &entries[..7], &entries[7..]] {
        site.catch_up(&[&site.file_as(Format::outfile(1), entries)]).exits(0);
    }
    assert_eq!(site.select(ITEMS), ["A", "B", "C"]);
    assert_eq!(site.faults(), NONE);
}
