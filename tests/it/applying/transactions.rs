//! Commit cycles, rollbacks and savepoints.

use super::*;

#[test]
fn cycles_apply_whole_and_in_the_order_of_their_commits() {
    let (site, mut journal) = shop();
    site.apply(&extract_adding(&mut journal, "A")).exits(0);
    site.watch_commits("SELECT string_agg(item, '' ORDER BY item) FROM shop.stock");

    let slow = journal.begin();
    journal.insert(slow, &stock(), row!["B", 1]);
    journal.step_clock(-3600);
    let quick = journal.begin();
    journal.insert(quick, &stock(), row!["C", 1]);
    journal.insert(NO_CYCLE, &stock(), row!["D", 1]);
    journal.insert(quick, &stock(), row!["E", 1]);
    journal.insert(slow, &stock(), row!["F", 1]);
    journal.commit(quick);
    journal.commit(slow);
    site.apply_with(&journal.take(), &["--batch-size", "1"]).exits(0);

    let mut seen = site.seen_at_commits();
    seen.retain(|items| items != "A");
    assert_eq!(seen, ["AD", "ACDE", "ABCDEF"]);
}

#[test]
fn a_cycle_that_began_first_and_committed_last_has_the_last_word() {
    let (site, mut journal) = shop();
    let (early, late) = (journal.begin(), journal.begin());
    let bolts = journal.insert(late, &stock(), row!["BOLT", 1]);
    journal.commit(late);
    journal.update(early, &bolts, row!["BOLT", 2]);
    journal.commit(early);
    site.apply(&journal.take()).exits(0);
    assert_eq!(site.select(STOCK), ["BOLT|2"]);
    assert_eq!(site.faults(), NONE);
}

#[test]
fn a_before_image_waits_for_its_after_image_in_the_next_extract() {
    let (site, mut journal) = shop();
    let bolts = journal.insert(NO_CYCLE, &stock(), row!["BOLT", 1]);
    journal.update(NO_CYCLE, &bolts, row!["SCREW", 2]);
    let entries = journal.take();

    site.apply(&entries[..2]).exits(0);
    assert_eq!(site.select(STOCK), ["BOLT|1"]);
    site.apply(&entries[2..]).exits(0);
    assert_eq!(site.select(STOCK), ["SCREW|2"]);
    assert_eq!(site.faults(), NONE);
}

#[test]
fn the_halves_of_interleaved_updates_pair_by_table_and_record_number() {
    let (site, mut journal) = shop();
    let a = journal.insert(NO_CYCLE, &stock(), row!["A", 1]);
    let b = journal.insert(NO_CYCLE, &stock(), row!["B", 2]);
    let moved = journal.insert(NO_CYCLE, &moves(), row!["M", 3]);
    for before in [&a, &b, &moved] {
        journal.row_entry(NO_CYCLE, "R UB", before);
    }
    journal.row_entry(NO_CYCLE, "R UP", &stock().record(a.rrn, row!["X", 1]));
    let first = journal.take();
    journal.row_entry(NO_CYCLE, "R UP", &moves().record(moved.rrn, row!["N", 3]));
    journal.row_entry(NO_CYCLE, "R UP", &stock().record(b.rrn, row!["Y", 2]));

    site.apply_with(&first, &["--batch-size", "1"]).exits(0);
    assert_eq!(site.select(STOCK), ["B|2", "X|1"]);
    site.apply(&journal.take()).exits(0);
    assert_eq!(site.select(STOCK), ["X|1", "Y|2"]);
    assert_eq!(site.select(MOVES), ["1|N|3"]);
    assert_eq!(site.faults(), NONE);
}

#[test]
fn a_rolled_back_cycle_leaves_no_trace() {
    let (site, mut journal) = shop();
    let bolts = journal.insert(NO_CYCLE, &stock(), row!["BOLT", 1]);
    let nuts = journal.insert(NO_CYCLE, &stock(), row!["NUT", 1]);
    let cycle = journal.begin();
    journal.update(cycle, &bolts, row!["BOLT", 2]);
    journal.delete(cycle, &nuts);
    journal.insert(cycle, &stock(), row!["WASHER", 1]);
    journal.rollback(cycle);
    let mut entries = journal.take();
    // Without the undo entries, only the discarding of the cycle gives the right rows.
    entries.retain(|entry| !["R BR", "R UR", "R DR"].contains(&entry.kind));

    site.apply(&entries).exits(0);
    assert_eq!(site.select(STOCK), ["BOLT|1", "NUT|1"]);
    assert_eq!(site.status()["open_cycles"], 0);
}

#[test]
fn the_flag_of_a_rollback_says_whether_changes_stayed() {
    let (site, mut journal) = shop();
    for flag in 0..4 {
        let cycle = journal.begin();
        journal.insert(cycle, &stock(), row!["KEPT".to_owned() + &flag.to_string(), 1]);
        journal.entry(cycle, "C RB").flag = flag;
    }
    site.apply(&journal.take()).exits(0);
    assert_eq!(site.select(STOCK), ["KEPT1|1", "KEPT3|1"]);
}

#[test]
fn an_incomplete_rollback_keeps_what_it_did_not_undo() {
    let (site, mut journal) = shop();
    let cycle = journal.begin();
    let bolts = journal.insert(cycle, &stock(), row!["BOLT", 1]);
    journal.update(cycle, &bolts, row!["BOLT", 2]);
    journal.insert(cycle, &stock(), row!["NUT", 1]);
    journal.rollback_incompletely(cycle, 1);
    site.apply(&journal.take()).exits(0);
    assert_eq!(site.select(STOCK), ["BOLT|1"]);
    assert_eq!(site.faults(), NONE);
}

#[test]
fn work_rolled_back_to_a_savepoint_is_undone_whether_or_not_the_journal_marks_it() {
    for marked in [true, false] {
        let (site, mut journal) = shop();
        let bolts = journal.insert(NO_CYCLE, &stock(), row!["BOLT", 1]);
        let nuts = journal.insert(NO_CYCLE, &stock(), row!["NUT", 1]);
        let cycle = journal.begin();
        journal.insert(cycle, &stock(), row!["BEFORE", 1]);
        let savepoint = if marked { journal.savepoint(cycle) } else { journal.unmarked_savepoint(cycle) };
        journal.update(cycle, &bolts, row!["SCREW", 2]);
        journal.delete(cycle, &nuts);
        journal.insert(cycle, &stock(), row!["WASHER", 1]);
        journal.rollback_to(savepoint);
        journal.insert(cycle, &stock(), row!["AFTER", 1]);
        journal.commit(cycle);

        site.apply(&journal.take()).exits(0);
        assert_eq!(site.select(STOCK), ["AFTER|1", "BEFORE|1", "BOLT|1", "NUT|1"], "marked: {marked}");
        assert_eq!(site.faults(), NONE);
    }
}

#[test]
fn a_released_savepoint_is_no_commit_and_falls_with_the_one_around_it() {
    let (site, mut journal) = shop();
    let cycle = journal.begin();
    let kept = journal.savepoint(cycle);
    journal.insert(cycle, &stock(), row!["KEPT", 1]);
    journal.release(kept);
    let outer = journal.savepoint(cycle);
    let inner = journal.savepoint(cycle);
    // This image does not fit the map, so only dropping it unread lets the run go on.
    journal.insert(cycle, &stock().adding(Column::char("MORE", 1)), row!["DROPPED", 1, "X"]);
    journal.release(inner);
    site.apply(&journal.take()).exits(0);
    assert!(site.has_no_rows_in("shop.stock"));

    journal.rollback_to(outer);
    journal.commit(cycle);
    site.apply(&journal.take()).exits(0);
    assert_eq!(site.select(STOCK), ["KEPT|1"]);
}

#[test]
fn open_cycles_wait_in_the_replica_for_a_later_run() {
    let (site, mut journal) = shop();
    let (committed, abandoned) = (journal.begin(), journal.begin());
    journal.insert(committed, &stock(), row!["BOLT", 1]);
    journal.insert(abandoned, &stock(), row!["NUT", 1]);
    site.apply(&extract_adding(&mut journal, "OTHER")).exits(0);
    assert_eq!(site.status()["open_cycles"], 2);

    // No C entry here, and no refusal: the cycle is known to be open.
    journal.insert(committed, &stock(), row!["WASHER", 1]);
    site.apply(&journal.take()).exits(0);
    assert_eq!(site.select(STOCK), ["OTHER|1"]);

    journal.rollback(abandoned);
    journal.commit(committed);
    site.apply(&journal.take()).exits(0);
    assert_eq!(site.select(STOCK), ["BOLT|1", "OTHER|1", "WASHER|1"]);
    assert_eq!(site.status()["open_cycles"], 0);
}

#[test]
fn a_cycle_larger_than_a_batch_is_never_half_visible() {
    let (site, mut journal) = shop();
    site.apply(&extract_adding(&mut journal, "FIRST")).exits(0);
    site.watch_commits("SELECT count(*) FROM shop.moves");
    let cycle = journal.begin();
    for number in 0..3000 {
        journal.insert(cycle, &moves(), row!["BOLT", number]);
    }
    site.apply_with(&journal.take(), &["--batch-size", "100"]).exits(0);
    journal.commit(cycle);
    site.apply_with(&journal.take(), &["--batch-size", "100"]).exits(0);
    assert_eq!(site.seen_at_commits(), ["0", "3000"]);
}

#[test]
fn two_phase_and_job_entries_end_no_cycle() {
    let (site, mut journal) = shop();
    journal.entry(NO_CYCLE, "C BC");
    let cycle = journal.begin();
    journal.insert(cycle, &stock(), row!["BOLT", 1]);
    journal.entry(cycle, "C PC");
    journal.entry(NO_CYCLE, "C EC");
    site.apply(&journal.take()).exits(0);
    assert!(site.has_no_rows_in("shop.stock"));

    journal.commit(cycle);
    journal.entry(cycle, "C LW");
    site.apply(&journal.take()).exits(0);
    assert_eq!(site.select(STOCK), ["BOLT|1"]);
    assert_eq!(site.status()["open_cycles"], 0);
}

#[test]
fn an_extract_without_commit_entries_is_refused_until_the_user_asks_for_it() {
    let (site, mut journal) = shop();
    site.apply(&extract_adding(&mut journal, "FIRST")).exits(0);
    site.watch_commits("SELECT count(*) FROM shop.stock");
    journal.insert(NO_CYCLE, &stock(), row!["PLAIN", 1]);
    add_item(&mut journal, "BOLT");
    let undone = journal.begin();
    journal.insert(undone, &stock(), row!["UNDONE", 1]);
    journal.rollback(undone);
    let open = journal.begin();
    journal.insert(open, &stock(), row!["OPEN", 1]);
    let mut entries = journal.take();
    entries.retain(|entry| entry.kind.starts_with('R'));

    site.apply(&entries).exits(3).says("JRNCDE").says("--no-commit-entries");
    assert_eq!(site.select(STOCK), ["FIRST|1"]);

    site.apply_with(&entries, &["--no-commit-entries", "--batch-size", "1"]).exits(0).says("transaction");
    assert_eq!(site.select(STOCK), ["BOLT|1", "FIRST|1", "OPEN|1", "PLAIN|1"]);
    assert!(site.seen_at_commits().iter().all(|count| count == "1" || count == "4"), "a run is one transaction");
}

#[test]
fn commit_entries_in_another_file_of_the_call_are_enough() {
    let (site, mut journal) = shop();
    let (rows, commits): (Vec<_>, Vec<_>) =
        extract_adding(&mut journal, "BOLT").into_iter().partition(|entry| entry.kind.starts_with('R'));
    site.catch_up(&[&site.file(&rows), &site.file(&commits)]).exits(0);
    assert_eq!(site.select(STOCK), ["BOLT|1"]);
}

#[test]
fn a_cycle_too_large_for_memory_spills_and_loses_nothing_when_it_cannot() {
    // Wide images, of which the replica takes little, fill the memory for open cycles cheaply.
    let wide = stock().adding(Column::char("FILLER", 30_000).with("skip = true"));
    let (site, mut journal) = (Site::new(&[&wide]), Journal::new());
    let cycle = journal.begin();
    for number in 0..1600 {
        let undone = (number % 800 == 0).then(|| journal.savepoint(cycle));
        journal.insert(cycle, &wide, row![number.to_string(), number, ""]);
        if let Some(savepoint) = undone {
            journal.rollback_to(savepoint);
        }
    }
    journal.commit(cycle);
    let file = site.file(&journal.take());

    site.catch_up(&[&file, "--spill-dir", &site.folder.join("missing")]).exits(5).says("--spill-dir");
    assert!(site.has_no_rows_in("shop.stock"));
    site.catch_up(&[&file, "--spill-dir", site.folder.path()]).exits(0);
    assert_eq!(site.select("count(*), count(*) FILTER (WHERE qty % 800 = 0) FROM shop.stock"), ["1598|0"]);
}
