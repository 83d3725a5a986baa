use super::*;

#[test]
fn cycles_come_whole_in_the_order_of_their_commits() {
    let script = "1 CSC cycle=1; 2 cycle=1; 3 CSC cycle=3; 4 cycle=3; 5; 6 cycle=1; 7 CCM cycle=3; 8 CCM cycle=1";
    assert_eq!(outcomes(script), ["5", "4", "2 6"]);
}

#[test]
fn a_cycle_needs_no_start_entry_and_its_id_may_exceed_its_numbers() {
    assert_eq!(outcomes("1 cycle=900; 2 FCB cycle=900; 3 CCM cycle=900"), ["1 2"]);
}

#[test]
fn entries_about_no_table_open_no_cycle() {
    let script = "1 CBC; 2 JPR; 3 CSC; 4 CSB; 5 CRB; 6 CLW cycle=4; 7 CCM cycle=4";
    assert!(outcomes(script).is_empty());
    assert!(reader_after("1 CSC; 2 CLW cycle=4").open_cycles().is_empty());
}

#[test]
fn a_rollback_discards_its_cycle_unless_it_was_incomplete() {
    for (flag, outcome) in [(0, "rolled back"), (1, "2 3 4"), (2, "rolled back"), (3, "2 3 4")] {
        let script = format!("1 CSC cycle=1; 2 cycle=1; 3 cycle=1; 4 RDR cycle=1; 5 CRB cycle=1 flag={flag}");
        assert_eq!(outcomes(&format!("{script}; 6 CCM cycle=1")), [outcome]);
    }
}

#[test]
fn a_cycle_is_lost_when_another_starts_with_its_id() {
    assert_eq!(outcomes("1 CSC cycle=1; 2 cycle=1; 1 CSC cycle=1; 3 cycle=1; 4 CCM cycle=1"), ["lost 1", "3"]);
}

#[test]
fn a_before_image_outside_a_cycle_waits_for_the_after_image_of_its_record() {
    let script = "1 RUB rrn=7; 2 RUB rrn=8; 3 RUP rrn=7 table=B; 4 RUP rrn=7 member=M; 5 FCB rrn=7; 6 RUP rrn=7;
                  7 RUP rrn=8; 8 RUP rrn=8; 9 RBR rrn=8; 10 RUR rrn=8";
    assert_eq!(outcomes(script), ["3", "4", "5", "1 6", "2 7", "8", "9 10"]);
}

/// What is left of entries that all belong to one cycle, when it commits.
fn left_of(script: &str) -> Vec<String> {
    outcomes(&format!("{script}; 99 CCM;").replace(';', " cycle=1;"))
}

#[test]
fn a_rollback_to_a_savepoint_drops_its_changes_with_their_undo_entries() {
    assert_eq!(left_of("2; 3 CSB; 4; 5 RDR; 6 CSU savepoint=3; 7"), ["2 7"]);
    assert_eq!(left_of("2 CSB; 3; 4 CSU savepoint=2; 5; 6 CSB; 7; 8 CSU savepoint=6; 9"), ["5 9"]);
}

#[test]
fn savepoints_nest() {
    assert_eq!(left_of("2 CSB; 3; 4 CSB; 5; 6 CSU savepoint=4; 7"), ["3 7"]);
    assert_eq!(left_of("2; 3 CSB; 4; 5 CSB; 6; 7 CSU savepoint=5; 8; 9 CSU savepoint=3; 10"), ["2 10"]);
    assert_eq!(left_of("2 CSB; 3; 4 CSB; 5; 6 CSQ savepoint=4; 7 CSU savepoint=2; 8"), ["8"]);
}

#[test]
fn a_savepoint_outlives_a_rollback_to_it_and_those_inside_it_do_not() {
    assert_eq!(left_of("2; 3 CSB; 4; 5 CSU savepoint=3; 6; 7 CSU savepoint=3; 8"), ["2 8"]);
    assert_eq!(left_of("2 CSB; 3 CSB; 4; 5 CSU savepoint=2; 6; 7 CSU savepoint=3"), ["6"]);
}

#[test]
fn undo_entries_stand_when_their_savepoint_is_released_or_unknown() {
    assert_eq!(left_of("2 CSB; 3; 4 CSQ savepoint=2; 5 RDR; 6 CSU savepoint=2"), ["3 5"]);
    assert_eq!(left_of("3; 4 RDR; 5 CSU savepoint=2; 6 CSU"), ["3 4"]);
}

#[test]
fn open_cycles_are_listed_oldest_first_and_alike_after_a_restart() {
    let mut reader = reader_after("5 cycle=90 in=R1 job=42; 6 CSC cycle=6; 7 CSC cycle=7; 8 CCM cycle=7");
    let (job, receiver) = ("000042//".to_owned(), Some(object("R1")));
    let open = reader.open_cycles();
    assert_eq!(open[0], OpenCycle { id: 90, position: at(0, 5), time: seconds(5.0), receiver, job });
    assert_eq!((open.len(), reader.is_open(6), reader.is_open(7)), (2, true, false));

    let mut stored = Stored::default();
    stored.save(&mut reader);
    let mut reader = stored.resume(AMPLE);
    assert_eq!(reader.open_cycles(), open);
    assert_eq!(reader.abandon(90).as_ref(), open.first());
    stored.save(&mut reader);
    assert_eq!(Vec::from_iter(stored.cycles.into_keys()), [6]);
}

#[test]
fn without_commitment_control_every_entry_about_a_table_counts_at_once() {
    let mut reader = reader_after("");
    let script = "1 CSC cycle=1; 2 cycle=1; 3 RUB cycle=1; 4 RUP cycle=1; 5 RDR cycle=1; 6 CRB cycle=1; 7 FCH; 8 FEJ";
    let mut read = |entry| describe(reader.read_uncommitted(entry).unwrap());
    assert_eq!(entries(script).iter().filter_map(&mut read).collect::<Vec<_>>(), ["2", "3 4", "5"]);
}

#[test]
fn a_cycle_that_was_open_across_a_gap_says_so_when_it_commits_in_a_later_run() {
    let (mut reader, mut stored) = (reader_after("1 CSC cycle=1"), Stored::default());
    reader.pass_gap(at(0, 5));
    read(&mut reader, &entries("5 CSC cycle=5")[0]);
    stored.save(&mut reader);
    let mut reader = stored.resume(AMPLE);
    assert_eq!([1, 5].map(|id| reader.commit(id).unwrap().spans_gap()), [true, false]);
}

#[test]
fn a_cycle_whose_start_lies_in_a_gap_spans_it() {
    let (mut reader, mut stored) = (reader_after("1"), Stored::default());
    reader.pass_gap(at(0, 5));
    entries("5 cycle=3; 7 cycle=6").iter().for_each(|entry| drop(read(&mut reader, entry)));
    stored.save(&mut reader);
    for mut reader in [reader, stored.resume(AMPLE)] {
        assert_eq!([3, 6].map(|id| reader.commit(id).unwrap().spans_gap()), [true, false]);
    }
}
