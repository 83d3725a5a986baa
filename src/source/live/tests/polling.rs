use super::*;
use crate::journal::{EntryType, Job, Minimized, Point};

const FIRST: Start = Start::At(Point::Sequence(1001));

async fn every_field_of_an_entry_is_filled() {
    let mut journal = Journal::starting_at(u64::MAX - 100);
    let cycle = journal.begin();
    let record = journal.insert(cycle, &stock().member("M2"), row!["BOLT", writer::Value::Null]);
    let written = bookmark(&journal);
    journal.update_minimized(cycle, &record, row!["BOLT", 2], &["QTY"]);
    journal.switch_receiver();
    let (_server, mut live) = serve(&journal);
    let entries = live.poll(Start::After(written), ALL).await.unwrap().entries;
    let name = |text: &str| text.parse().unwrap();
    let writer::Job { number, user, name: job, program } = cycle.job;
    let expected = Entry {
        sequence: written.sequence,
        time: written.time,
        kind: EntryType::PT,
        cycle: cycle.id,
        table: "SHOP/STOCK".parse().unwrap(),
        member: name("M2"),
        rrn: 1,
        flag: b'0',
        ignore_on_apply: Some(false),
        receiver: written.receiver.unwrap(),
        job: Job { number, user: name(user), name: name(job), program: name(program) },
        nulls: b"01".to_vec(),
        data: record.image,
        ..Entry::default()
    };
    assert_eq!(entries[0], expected);
    assert_eq!((entries[2].minimized, &entries[2].nulls[..]), (Minimized::Fields, &b"90"[..]));
    assert_eq!([3, 4].map(|index| entries[index].related.to_string()), ["JRNLIB/RCV0002", "JRNLIB/RCV0001"]);
}

async fn polls_of_any_size_overlap_by_one_and_give_the_whole_journal_across_switches_and_restarts() {
    let mut journal = Journal::new();
    insert(&mut journal, 3);
    journal.switch_receiver();
    journal.entry(NO_CYCLE, "U XX");
    journal.skip_numbers(5);
    journal.step_clock(-3600);
    journal.restart_numbers();
    journal.restart_numbers();
    insert(&mut journal, 3);
    let expected: Vec<_> = journal.entries().iter().map(|entry| entry.sequence).collect();
    let (server, mut live) = serve(&journal);
    for limit in (0..6).map(|entries| Limit { entries, ..ALL }).chain([Limit { bytes: 0, ..ALL }, ALL]) {
        let mut read = live.poll(FIRST, limit).await.unwrap().entries;
        loop {
            let polled = live.poll(after(read.last().unwrap()), limit).await.unwrap();
            let Some((overlap, new)) = polled.entries.split_first() else { break };
            assert_eq!(Some(overlap), read.last());
            assert!(!new.is_empty() && new.len() < limit.entries.min(limit.bytes).max(2));
            read.extend_from_slice(new);
            assert!((0..=5).contains(&(polled.behind as usize + read.len() - expected.len())));
        }
        assert_eq!(read.iter().map(|entry| entry.sequence).collect::<Vec<_>>(), expected);
    }
    let receivers = live.host.receivers(live.name).await.unwrap();
    assert_eq!(receivers.iter().map(|one| one.first).collect::<Vec<_>>(), [1001, 1005, 1, 1]);
    let system = server.system();
    assert_eq!((system.sign_ons, system.open_queries), (1, 0));
}

async fn at_the_end_only_the_receivers_are_asked_for() {
    let mut journal = Journal::new();
    insert(&mut journal, 2);
    let (server, mut live) = serve(&journal);
    let position = bookmark(&journal);
    let polled = live.poll(Start::After(position), ALL).await.unwrap();
    assert_eq!((polled.entries.len(), polled.behind, server.system().statements.len()), (0, 0, 1));

    journal.take();
    insert(&mut journal, 1500);
    server.system().append(journal.entries());
    let polled = live.poll(Start::After(position), Limit { entries: 1400, ..ALL }).await.unwrap();
    assert_eq!((numbers(&polled), polled.behind), ((1002..2402).collect(), 101));
}

async fn all_receivers_are_listed_only_at_the_start_and_after_a_switch() {
    let mut journal = Journal::new();
    insert(&mut journal, 1);
    let (server, mut live) = serve(&journal);
    for (switches, lists) in [(0, 1), (0, 1), (2, 2), (0, 2), (1, 3), (0, 3)] {
        let position = bookmark(&journal);
        journal.take();
        (0..switches).for_each(|_| journal.switch_receiver());
        insert(&mut journal, 2);
        server.system().append(journal.entries());
        let polled = live.poll(Start::After(position), ALL).await.unwrap();
        assert_eq!(numbers(&polled), Vec::from_iter(position.sequence..=journal.sequence()));
        assert_eq!(live.last_shown().await.unwrap(), journal.sequence());
        assert_eq!(asked(&server, "RECEIVER_INFO") - asked(&server, "AND JOURNAL_RECEIVER_NAME ="), lists);
    }
    assert_eq!(asked(&server, "LENGTH(") + asked(&server, "ENTRY_DATA, 8001"), 0);
}

async fn wide_entries_come_whole_and_only_what_is_no_record_image_is_cut() {
    let mut journal = Journal::new();
    let bytes = |length: usize| (0..length).map(|index| (index % 251) as u8).collect::<Vec<_>>();
    let sizes = [("R PT", 8000, 8000), ("R PT", 32766, 32766), ("D CT", 20000, 8000), ("R PT", 5, 5)];
    let sizes = [&sizes[..], &[("R UP", 8001, 8001), ("R PT", 16000, 16000), ("R PT", 50000, 40000)]].concat();
    for &(kind, length, _) in &sizes {
        journal.table_entry(NO_CYCLE, kind, &stock()).data = bytes(length);
    }
    let (server, mut live) = serve(&journal);
    let polled = live.poll(FIRST, ALL).await.unwrap();
    let expected = sizes.iter().map(|&(_, length, kept)| (bytes(kept), kept < length));
    assert!(polled.entries.into_iter().map(|entry| (entry.data, entry.padded)).eq(expected));
    assert_eq!(numbers(&live.poll(FIRST, Limit { bytes: 30000, ..ALL }).await.unwrap()), [1001, 1002]);

    server.system().fault("ENTRY_DATA, 32001", Fault::Rows(|rows| drop(rows.remove(0))));
    assert_fails(live.poll(FIRST, ALL).await, ErrorKind::Unreachable, "the rest of entry 1002 is missing");
}

async fn a_stale_list_of_receivers_loses_nothing() {
    let mut journal = Journal::new();
    insert(&mut journal, 2);
    let (server, mut live) = serve(&journal);
    server.system().freeze_list(true);
    journal.take();
    insert(&mut journal, 2);
    journal.switch_receiver();
    let newest = Start::After(bookmark(&journal));
    server.system().append(journal.entries());
    assert_eq!(numbers(&live.poll(FIRST, ALL).await.unwrap()), [1001, 1002]);
    assert_fails(live.poll(newest, ALL).await, ErrorKind::Unreachable, "does not list receiver JRNLIB/RCV0002 yet");

    server.system().freeze_list(false);
    // Each of these must strike the whole list, which a new reader asks for.
    let anew = || super::live(host(&server));
    server.system().fault("RECEIVER_INFO", Fault::Rows(|rows| rows[1][4] = Datum::text(1002)));
    assert_eq!(numbers(&anew().poll(FIRST, ALL).await.unwrap()), [1001, 1002, 1003, 1004, 1005, 1006]);

    let without_newest = || Fault::Rows(|rows| drop(rows.remove(0)));
    server.system().fault("RECEIVER_INFO", without_newest());
    let polled = anew().poll(FIRST, ALL).await.unwrap();
    assert_eq!((polled.entries.len(), polled.behind), (5, 1));
    server.system().fault("RECEIVER_INFO", without_newest());
    assert_fails(anew().poll(after(&polled.entries[4]), ALL).await, ErrorKind::Unreachable, "RCV0002 yet");
}

async fn a_cursor_that_ends_early_does_not_pass_for_the_end_of_a_receiver() {
    let mut journal = Journal::new();
    insert(&mut journal, 4);
    journal.switch_receiver();
    let (server, mut live) = serve(&journal);
    server.system().fault("DISPLAY_JOURNAL", Fault::Rows(|rows| rows.truncate(2)));
    let polled = live.poll(FIRST, ALL).await.unwrap();
    assert_eq!((numbers(&polled), polled.behind), (vec![1001, 1002], 4));
}

async fn a_receiver_that_is_gone_halts_after_all_before_it() {
    let mut journal = Journal::new();
    insert(&mut journal, 1);
    let early = Start::After(bookmark(&journal));
    journal.switch_receiver();
    journal.switch_receiver();
    let (server, mut live) = serve(&journal);
    let mut assert_halts = async |words| {
        let polled = live.poll(early, ALL).await.unwrap();
        assert!(numbers(&polled) == [1001, 1002] && polled.behind > 0);
        let error = assert_fails(live.poll(after(&polled.entries[1]), ALL).await, ErrorKind::Halted, words);
        assert!(error.to_string().contains("reload"));
    };
    for status in ["FREED", "PARTIAL"] {
        server.system().statuses.insert(2, status);
        assert_halts(status).await;
    }
    server.system().delete_receiver(2);
    assert_halts("JRNLIB/RCV0002 is no longer on the system").await;
    server.system().delete_receiver(1);
    assert_fails(live.poll(early, ALL).await, ErrorKind::Halted, "JRNLIB/RCV0001 is no longer on the system");
}

async fn a_deleted_receiver_that_was_read_to_its_end_is_not_needed() {
    let mut journal = Journal::new();
    insert(&mut journal, 1);
    journal.switch_receiver();
    let (server, mut live) = serve(&journal);
    let entries = live.poll(FIRST, ALL).await.unwrap().entries;
    server.system().delete_receiver(1);
    assert_eq!(live.poll(after(&entries[1]), ALL).await.unwrap().entries, entries[2..]);
    assert_fails(live.poll(after(&entries[0]), ALL).await, ErrorKind::Halted, "reload");
}

async fn a_receiver_that_cannot_be_read_halts_after_all_before_it() {
    let mut journal = Journal::new();
    insert(&mut journal, 1);
    journal.switch_receiver();
    let (server, mut live) = serve(&journal);
    for _ in 0..3 {
        server.system().fault("'RCV0002'", Fault::Fail("42501", "Not authorized to object RCV0002."));
    }
    let polls = tokio::spawn(async move {
        let polled = live.poll(FIRST, ALL).await.unwrap();
        assert_eq!((numbers(&polled), polled.behind), (vec![1001, 1002], 1));
        live.poll(after(&polled.entries[1]), ALL).await
    });
    assert_fails(polls.await.unwrap(), ErrorKind::Halted, "Not authorized");
}

stand_in::over_both! {
    async:
    every_field_of_an_entry_is_filled,
    polls_of_any_size_overlap_by_one_and_give_the_whole_journal_across_switches_and_restarts,
    at_the_end_only_the_receivers_are_asked_for,
    all_receivers_are_listed_only_at_the_start_and_after_a_switch,
    wide_entries_come_whole_and_only_what_is_no_record_image_is_cut,
    a_stale_list_of_receivers_loses_nothing,
    a_cursor_that_ends_early_does_not_pass_for_the_end_of_a_receiver,
    a_receiver_that_is_gone_halts_after_all_before_it,
    a_deleted_receiver_that_was_read_to_its_end_is_not_needed,
    a_receiver_that_cannot_be_read_halts_after_all_before_it,
}
