//! The source keeps working while it is compared.

use super::*;

#[test]
fn changes_before_and_after_the_hashes_raise_no_alarm_and_hide_no_stray_write() {
    let (table, mut records) = counted();
    let mut pair = Pair::of(&table, &records);
    let sync = Sync::start(from_host(&pair.shop, &pair.host, &["sync", "--interval", "50ms"]));
    sync.wait_until("sync is the writer", || pair.shop.status()["writer_running"] == true);

    for (round, is_sound) in [(0, true), (1, false)] {
        // The catalog is asked for CCSIDs after the mark, and before the replica's rows are staged.
        for (step, query) in ["IS_NULLABLE, CCSID", "HASH_SHA256"].into_iter().enumerate() {
            let (journal, turn) = (&mut pair.shop.journal, 2 * round + step);
            let (row, id) = (|range| range * RANGE_ROWS + turn, |range: i64| range * 100 + 4 * turn as i64);
            // Range 1 is fetched. After the hashes, a row that moves into it is read twice, and one that leaves never.
            let moved = [(1, id(20 + step as i64) + 1, 1), (30 + step, id(1) + 1, 1)];
            for (from, to, quantity) in moved.into_iter().chain([(7, id(7), 9), (8, id(90), 1)]) {
                records[row(from)] = journal.update(NO_CYCLE, &records[row(from)], row![to, quantity]);
            }
            journal.delete(NO_CYCLE, &records.pop().unwrap());
            records[row(9)] = {
                journal.delete(NO_CYCLE, &records[row(9)]);
                journal.insert_at(NO_CYCLE, &table, records[row(9)].rrn, row![id(10) + 1, 5])
            };
            let (table, records, entries) = (table.clone(), records.clone(), journal.take());
            pair.host.system().change_after(query, move |system| {
                system.set_rows(&table, "PARTS", &records);
                system.append(&entries);
            });
        }
        if !is_sound {
            pair.shop.replica.sql("UPDATE shop.parts SET qty = 2 WHERE id = 196");
        }
        let report = pair.report(&["--repair"], (!is_sound).into());
        assert_eq!(counts(&report), [0, 0, (!is_sound).into()], "{report}");
        assert_eq!((&report["state"], &report["changes_left_out"]), (&"proven".into(), &14.into()));
        assert!(transferred(&report) <= 10 * RANGE_ROWS, "{report}");
    }
    assert_eq!(counts(&pair.report(&["--no-hashes"], 0)), [0; 3]);
}
