use super::*;
use crate::journal::Point;

/// Entries 1 to 4 in each of three receivers, and the second entry of each.
fn restarting() -> (Journal, Vec<Bookmark>) {
    let mut journal = Journal::starting_at(1);
    insert(&mut journal, 1);
    let mut seconds = Vec::new();
    for _ in 0..3 {
        journal.step_clock(60);
        insert(&mut journal, 1);
        seconds.push(bookmark(&journal));
        insert(&mut journal, 1);
        journal.restart_numbers();
    }
    (journal, seconds)
}

async fn first(live: &mut LiveJournal, start: Start) -> Result<(Option<crate::name::ObjectName>, u64)> {
    live.poll(start, ALL).await.map(|polled| (Some(polled.entries[0].receiver), polled.entries[0].sequence))
}

async fn a_position_without_a_receiver_is_found_by_number_and_whole_seconds() {
    let (journal, seconds) = restarting();
    let (_server, mut live) = serve(&journal);
    for known in seconds {
        let time = JournalTime(known.time.0 - known.time.0 % 1_000_000);
        let start = Start::After(Bookmark { receiver: None, time, ..known });
        assert_eq!(first(&mut live, start).await.unwrap(), (known.receiver, 2));
    }
}

async fn a_position_that_fits_two_receivers_is_refused() {
    let mut journal = Journal::starting_at(1);
    insert(&mut journal, 1);
    let time = journal.time();
    journal.restart_numbers();
    let mut entries = journal.take();
    entries[2].time = time;
    let (server, mut live) = serve(&journal);
    server.system().append(&entries);
    let start = Start::After(Bookmark { receiver: None, sequence: 1, time: JournalTime::from_civil(time) });
    assert_fails(live.poll(start, ALL).await, ErrorKind::Refused, "JRNLIB/RCV0001 and JRNLIB/RCV0002");
}

async fn a_position_from_another_journal_halts() {
    let (journal, seconds) = restarting();
    let (_server, mut live) = serve(&journal);
    let other = Bookmark { time: JournalTime(0), ..seconds[0] };
    let beyond = Bookmark { sequence: 9, ..bookmark(&journal) };
    for bookmark in [other, Bookmark { receiver: None, ..other }, beyond] {
        assert_fails(live.poll(Start::After(bookmark), ALL).await, ErrorKind::Halted, "Check the host and --journal");
    }
}

async fn a_point_is_a_number_that_occurs_once_or_a_time_that_is_still_covered() {
    let (journal, seconds) = restarting();
    let (server, mut live) = serve(&journal);
    let at = |bookmark: Bookmark| Start::At(Point::Time(JournalTime(bookmark.time.0 - 30_000_000)));
    for &known in &seconds {
        assert_eq!(first(&mut live, at(known)).await.unwrap(), (known.receiver, 2));
    }
    assert_fails(live.poll(Start::At(Point::Sequence(2)), ALL).await, ErrorKind::Usage, "start at a time");
    assert_fails(live.poll(Start::At(Point::Sequence(99)), ALL).await, ErrorKind::Usage, "no receiver");
    server.system().delete_receiver(1);
    assert_fails(live.poll(at(seconds[0]), ALL).await, ErrorKind::Usage, "are gone");
}

async fn with_no_open_work_the_start_is_the_newest_entry_and_stays_there() {
    let mut journal = Journal::new();
    insert(&mut journal, 3);
    let (server, mut live) = serve(&journal);
    assert_eq!(numbers(&live.poll(Start::Head, ALL).await.unwrap()), [1003]);
    journal.take();
    insert(&mut journal, 1);
    server.system().append(journal.entries());
    assert_eq!(numbers(&live.poll(Start::Head, ALL).await.unwrap()), [1003, 1004]);
}

async fn the_start_moves_back_until_no_transaction_is_cut() {
    let mut journal = Journal::new();
    let finished = journal.begin();
    journal.commit(finished);
    let oldest = journal.begin();
    journal.switch_receiver();
    let older = journal.begin();
    journal.commit(oldest);
    journal.switch_receiver();
    journal.commit(older);
    journal.begin();
    journal.switch_receiver();
    let (_server, mut live) = serve(&journal);
    assert_eq!(first(&mut live, Start::Head).await.unwrap().1, oldest.id);
}

stand_in::over_both! {
    async:
    a_position_without_a_receiver_is_found_by_number_and_whole_seconds,
    a_position_that_fits_two_receivers_is_refused,
    a_position_from_another_journal_halts,
    a_point_is_a_number_that_occurs_once_or_a_time_that_is_still_covered,
    with_no_open_work_the_start_is_the_newest_entry_and_stays_there,
    the_start_moves_back_until_no_transaction_is_cut,
}
