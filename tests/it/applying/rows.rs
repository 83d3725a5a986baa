//! Inserts, updates and deletes: their folding, and their repairs.

use super::*;

#[test]
fn a_changed_key_moves_the_row_even_when_two_rows_swap_keys() {
    let (site, mut journal) = shop();
    let a = journal.insert(NO_CYCLE, &stock(), row!["A", 1]);
    let b = journal.insert(NO_CYCLE, &stock(), row!["B", 2]);
    site.apply(&journal.take()).exits(0);

    let cycle = journal.begin();
    let parked = journal.update(cycle, &a, row!["PARKED", 1]);
    journal.update(cycle, &b, row!["A", 2]);
    journal.update(cycle, &parked, row!["B", 1]);
    journal.commit(cycle);
    site.apply(&journal.take()).exits(0);
    assert_eq!(site.select(STOCK), ["A|2", "B|1"]);
    assert_eq!(site.faults(), NONE);
}

#[test]
fn one_statement_can_shuffle_the_keys_of_its_rows() {
    let (site, mut journal) = shop();
    let mut random = fastrand::Rng::with_seed(1);
    let item = |number: usize| format!("ITEM{number:02}");
    let mut records: Vec<_> = (0..20).map(|n| journal.insert(NO_CYCLE, &stock(), row![item(n), n as i32])).collect();
    for statements in [1, 1, 3, 2] {
        let mut keys: Vec<_> = (0..25).collect();
        let cycle = journal.begin();
        for _ in 0..statements {
            random.shuffle(&mut keys);
            for (n, record) in records.iter_mut().enumerate() {
                *record = journal.update(cycle, record, row![item(keys[n]), n as i32]);
            }
        }
        journal.commit(cycle);
        site.apply(&journal.take()).exits(0);
        let mut expected: Vec<_> = (0..20).map(|n| format!("{}|{n}", item(keys[n]))).collect();
        expected.sort();
        assert_eq!(site.select(STOCK), expected);
        assert_eq!(site.faults(), NONE);
    }
}

#[test]
fn a_row_deleted_and_added_again_is_there() {
    for batch_size in ["1", "1000"] {
        let (site, mut journal) = shop();
        let records = [stock(), moves()].map(|table| journal.insert(NO_CYCLE, &table, row!["BOLT", 1]));
        site.apply(&journal.take()).exits(0);
        for record in &records {
            journal.delete(NO_CYCLE, record);
            journal.insert_at(NO_CYCLE, &record.table, record.rrn, row!["BOLT", 2]);
        }
        site.apply_with(&journal.take(), &["--batch-size", batch_size]).exits(0);
        assert_eq!(site.select(STOCK), ["BOLT|2"]);
        assert_eq!(site.select(MOVES), ["1|BOLT|2"]);
        assert_eq!(site.faults(), NONE);
    }
}

#[test]
fn a_replica_that_drifted_is_repaired_and_each_repair_is_on_record() {
    let (site, mut journal) = shop();
    let updated = journal.insert(NO_CYCLE, &stock(), row!["UPDATED", 1]);
    let deleted = journal.insert(NO_CYCLE, &stock(), row!["DELETED", 1]);
    site.apply(&journal.take()).exits(0);
    site.replica.sql("DELETE FROM shop.stock; INSERT INTO shop.stock (item, qty) VALUES ('ADDED', 99)");

    journal.insert(NO_CYCLE, &stock(), row!["ADDED", 1]);
    journal.update(NO_CYCLE, &updated, row!["UPDATED", 2]);
    journal.delete(NO_CYCLE, &deleted);
    site.apply(&journal.take()).exits(0);

    assert_eq!(site.select(STOCK), ["ADDED|1", "UPDATED|2"]);
    assert_eq!(
        site.select("sequence, source_table, kind FROM jrnsync.faults"),
        ["1003|SHOP/STOCK|row-existed", "1005|SHOP/STOCK|row-missing", "1006|SHOP/STOCK|row-missing"]
    );
    assert_eq!(site.status()["faults"], 3);
}

#[test]
fn folding_hides_no_repair() {
    let (site, mut journal) = shop();
    site.apply(&extract_adding(&mut journal, "THERE")).exits(0);

    let twin = journal.insert(NO_CYCLE, &stock(), row!["THERE", 2]);
    journal.delete(NO_CYCLE, &twin);
    journal.delete(NO_CYCLE, &stock().record(9, row!["ABSENT", 1]));
    journal.insert_at(NO_CYCLE, &stock(), 9, row!["ABSENT", 2]);
    site.apply(&journal.take()).exits(0);

    assert_eq!(site.select(STOCK), ["ABSENT|2"]);
    assert_eq!(site.faults(), ["row-existed", "row-missing"]);
}

#[test]
fn repairs_are_the_same_wherever_batches_end() {
    for batch_size in ["1", "1000"] {
        let (site, mut journal) = shop();
        journal.insert(NO_CYCLE, &stock(), row!["TWICE", 1]);
        journal.insert(NO_CYCLE, &stock(), row!["TWICE", 2]);
        let gone = journal.insert(NO_CYCLE, &stock(), row!["GONE", 1]);
        journal.delete(NO_CYCLE, &gone);
        journal.delete(NO_CYCLE, &gone);
        site.apply_with(&journal.take(), &["--batch-size", batch_size]).exits(0);
        assert_eq!(site.select(STOCK), ["TWICE|2"]);
        assert_eq!(site.faults(), ["row-existed", "row-missing"], "batches of {batch_size}");
    }
}

#[test]
fn many_source_transactions_share_one_replica_transaction() {
    let (site, mut journal) = shop();
    for number in 0..200 {
        add_item(&mut journal, &number.to_string());
    }
    site.apply(&journal.take()).exits(0);
    assert_eq!(site.select("count(*), count(DISTINCT xmin::text) < 10 FROM shop.stock"), ["200|t"]);
}

#[test]
fn with_a_key_a_lone_after_image_is_an_upsert_with_a_warning() {
    let (site, mut journal) = shop();
    let table = stock().after_images_only();
    let bolts = journal.insert(NO_CYCLE, &table, row!["BOLT", 1]);
    journal.update(NO_CYCLE, &bolts, row!["BOLT", 2]);
    journal.update(NO_CYCLE, &table.record(7, row!["NUT", 1]), row!["NUT", 3]);
    site.apply(&journal.take()).exits(0).says("IMAGES(*BOTH)");
    assert_eq!(site.select(STOCK), ["BOLT|2", "NUT|3"]);
}

#[test]
fn with_a_key_a_delete_without_an_image_stops_the_run() {
    for format in [Format::outfile(1), Format::outfile(5), Format::Csv] {
        let (site, mut journal) = shop();
        let bolts = journal.insert(NO_CYCLE, &stock().after_images_only(), row!["BOLT", 1]);
        journal.delete(NO_CYCLE, &bolts);
        let file = site.file_as(format, &extract_adding(&mut journal, "LATER"));
        site.catch_up(&[&file]).exits(5).says("IMAGES(*BOTH)").says("SHOP/STOCK").says("1002");
        assert_eq!(site.select(STOCK), ["BOLT|1"]);
    }
}

#[test]
fn without_a_key_after_images_are_enough() {
    let (site, mut journal) = shop();
    let table = moves().after_images_only();
    let [first, second, _] = [1, 1, 1].map(|quantity| journal.insert(NO_CYCLE, &table, row!["SAME", quantity]));
    site.apply(&journal.take()).exits(0);
    journal.delete(NO_CYCLE, &first);
    journal.update(NO_CYCLE, &second, row!["OTHER", 2]);
    site.apply(&journal.take()).exits(0).never_says("IMAGES(*BOTH)");
    assert_eq!(site.select(MOVES), ["2|OTHER|2", "3|SAME|1"]);
    assert_eq!(site.faults(), NONE);
}

#[test]
fn unmapped_tables_and_entries_that_hold_no_row_are_passed_over() {
    let (site, mut journal) = shop();
    let namesake = Table::new("ARCHIVE/STOCK", [Column::char("ANY", 3)]);
    journal.insert(NO_CYCLE, &namesake, row!["ABC"]);
    journal.interrupt_journaling(&namesake);
    journal.alter(NO_CYCLE, &namesake);
    journal.table_entry(NO_CYCLE, "R IL", &stock()).data = vec![0; 8];
    journal.entry(NO_CYCLE, "U XY").data = vec![0xFF; 40];
    journal.entry(NO_CYCLE, "J RS");
    site.apply(&extract_adding(&mut journal, "BOLT")).exits(0).says("ARCHIVE/STOCK");
    assert_eq!(site.select(STOCK), ["BOLT|1"]);
    assert_eq!(site.faults(), NONE);
}

#[test]
fn a_large_batch_reads_only_the_rows_that_it_changes() {
    let (site, mut journal) = shop();
    site.apply(&extract_adding(&mut journal, "FIRST")).exits(0);
    site.replica.sql("INSERT INTO shop.stock SELECT n, 1 FROM generate_series(1, 20000) n; ANALYZE shop.stock");
    for rrn in 1..=5000 {
        journal.delete(NO_CYCLE, &stock().record(rrn, row![rrn.to_string(), 1]));
    }
    site.apply(&journal.take()).exits(0);
    let counted = |what: &str| site.select(&format!("{what} FROM pg_stat_user_tables WHERE relname = 'stock'"));
    crate::support::wait_until("the server has counted the deletes", || counted("n_tup_del") == ["5000"]);
    let read: u32 = counted("idx_tup_fetch + seq_tup_read")[0].parse().unwrap();
    assert!(read < 6000, "{read}");
}
