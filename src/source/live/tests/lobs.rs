use writer::{Lob, Record, Value};

use super::tables::{copy, journaled};
use super::*;
use crate::journal::Point;
use crate::schema::{ENTRY_HEAD, MAX_ENTRY_DATA, MAX_LOB_BYTES};

const FIRST: Start = Start::At(Point::Sequence(1001));

fn scans(name: &str) -> Table {
    Table::new(name, [Column::integer("ID"), Column::lob("SCAN", Lob::Blob).nullable()])
}

fn bytes(length: usize) -> Vec<u8> {
    (0..length).map(|index| (index % 251) as u8).collect()
}

/// A host whose entries of `SHOP/SCANS` have data of these lengths.
fn serve_scans(lengths: &[usize]) -> (Journal, StandIn, LiveJournal) {
    let mut journal = Journal::new();
    for length in lengths {
        journal.insert(NO_CYCLE, &scans("SHOP/SCANS"), row![1, bytes(length - 64)]);
    }
    journal.insert(NO_CYCLE, &scans("SHOP/OTHER"), row![1, bytes(50_000)]);
    let (server, mut live) = serve(&journal);
    live.lob_tables.insert("SHOP/SCANS".parse().unwrap());
    (journal, server, live)
}

async fn entries_come_whole_for_the_tables_that_want_their_lobs() {
    let lengths = [100, 32_741, ENTRY_HEAD, ENTRY_HEAD + 1, 48_000, 300_001];
    let (journal, server, mut live) = serve_scans(&lengths);
    let polled = live.poll(FIRST, ALL).await.unwrap().entries;
    for (read, written) in polled.iter().zip(&journal.entries()[..lengths.len()]) {
        assert!(read.data == [&written.data[..], &written.contents].concat() && !read.padded, "{}", read.sequence);
    }
    assert_eq!((polled[6].data.len(), polled[6].padded, asked(&server, "WITH SLICES")), (ENTRY_HEAD, true, 4));

    // Neither the entry that a poll starts after, nor one that is only counted, is read again.
    live.poll(after(&polled[5]), ALL).await.unwrap();
    live.poll(FIRST, Limit { with_lobs: false, ..ALL }).await.unwrap();
    assert_eq!(asked(&server, "WITH SLICES"), 4);
}

async fn a_poll_ends_with_the_lob_that_fills_it_and_reads_none_past_the_limit() {
    let (_, server, mut live) = serve_scans(&[200_000, 200_000, 200_000, MAX_ENTRY_DATA + 1]);
    let polled = live.poll(FIRST, Limit { bytes: 300_000, ..ALL }).await.unwrap();
    assert_eq!((numbers(&polled), polled.behind), (vec![1001, 1002], 3));
    let polled = live.poll(after(&polled.entries[1]), ALL).await.unwrap();
    assert_eq!((polled.entries[2].data.len(), asked(&server, "WITH SLICES")), (ENTRY_HEAD, 3));
}

async fn a_slice_that_is_lost_cut_or_repeated_fails_the_poll() {
    let (_, server, mut live) = serve_scans(&[70_000]);
    for damage in [
        Fault::Rows(|rows| drop(rows.remove(3))),
        Fault::Rows(|rows| rows[3][1] = rows[0][1].clone()),
        Fault::Rows(|rows| rows[3] = rows[2].clone()),
    ] {
        server.system().fault("WITH SLICES", damage);
        assert_fails(live.poll(FIRST, ALL).await, ErrorKind::Unreachable, "the rest of entry 1001 is missing");
    }
}

async fn a_copy_gives_the_lobs_that_the_journal_would() {
    let lobs = [("BODY", Lob::Clob), ("SCAN", Lob::Blob), ("META", Lob::Xml), ("WIDE", Lob::Dbclob)];
    let columns = lobs.map(|(name, lob)| Column::lob(name, lob).nullable());
    let others = [Column::date("SENT"), Column::lob("OLD", Lob::Blob).with("skip = true")];
    let table = Table::new("SHOP/LETTERS", [&columns[..2], &others, &columns[2..]].concat()).with("members = 'all'");
    let letter = |rrn, text: Option<String>| {
        let text = || Value::from(text.clone());
        table.record(rrn, row![text(), text(), "2026-03-14", "skipped", text(), text()])
    };
    let mut records = vec![letter(1, None)];
    records.extend(
        (2..)
            .zip([0, 1, 3999, 4000, 8000, 8001, 20_000])
            .map(|(rrn, count)| letter(rrn, Some("é".repeat(count) + " "))),
    );
    records.push(letter(20, Some(String::new())));
    records.push(table.record(21, row!["", "", "2026-03-14", "", "", Value::hex("D83D")]));
    let server = StandIn::start();
    server.system().set_rows(&table, "EMPTY", &[]);
    server.system().set_rows(&table, "JAN", &records);
    assert!(copy(&host(&server), &table).await.unwrap() == journaled(&table, "JAN", &records));
    assert_eq!((asked(&server, "\"OLD\""), server.system().open_queries), (0, 0));
}

async fn a_lob_that_changes_while_it_is_copied_is_read_as_it_then_is() {
    let (table, server) = (scans("SHOP/SCANS"), StandIn::start());
    let scan = |rrn, length: Option<usize>| table.record(rrn, row![1, length.map(bytes)]);
    let before: Vec<Record> = (1..=5).map(|rrn| scan(rrn, Some(if rrn == 1 { 5 } else { 16_000 }))).collect();
    server.system().set_rows(&table, "SCANS", &before);
    let map = crate::schema::TableMap::parse(&table.map(), "scans.toml").unwrap();
    let (mut copy, mut rows) = (TableCopy::open(host(&server), map.into()).await.unwrap(), Vec::new());
    let after = [scan(1, Some(5)), scan(2, Some(16_001)), scan(4, None), scan(5, Some(7))];
    while copy.read(&mut rows, &mut Vec::new()).await.unwrap() {
        server.system().set_rows(&table, "SCANS", &after);
    }
    assert!(rows.into_iter().eq(journaled(&table, "SCANS", &after).into_iter().flat_map(|(row, _)| row)));
}

async fn a_copy_refuses_a_lob_past_the_limit_unread_and_a_map_with_another_type() {
    let (table, server) = (scans("SHOP/SCANS"), StandIn::start());
    server.system().set_rows(&table, "SCANS", &[table.record(3, row![1, vec![0; MAX_LOB_BYTES + 1]])]);
    let words = "record 3: column SCAN: the row's LOBs have 16777217 bytes, and the limit is 16 MiB";
    assert_fails(copy(&host(&server), &table).await, ErrorKind::Halted, words);
    assert_eq!(asked(&server, "WITH SLICES"), 0);
    let as_text = Table::new("SHOP/SCANS", [Column::integer("ID"), Column::lob("SCAN", Lob::Clob)]);
    assert_fails(
        copy(&host(&server), &as_text).await,
        ErrorKind::Usage,
        "SCAN has the type \"BLOB\", unlike in the map",
    );
}

stand_in::over_both! {
    async:
    entries_come_whole_for_the_tables_that_want_their_lobs,
    a_poll_ends_with_the_lob_that_fills_it_and_reads_none_past_the_limit,
    a_slice_that_is_lost_cut_or_repeated_fails_the_poll,
    a_copy_gives_the_lobs_that_the_journal_would,
    a_lob_that_changes_while_it_is_copied_is_read_as_it_then_is,
    a_copy_refuses_a_lob_past_the_limit_unread_and_a_map_with_another_type,
}
