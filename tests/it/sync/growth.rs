//! What `sync` stores and reads must not grow with time.

use jrnsync::demo::writer::{NO_CYCLE, Value};
use jrnsync::demo::{Server, ServerOptions};

use super::*;

#[test]
fn the_schema_reuses_its_space_with_no_autovacuum() {
    const COMMITS: usize = 210;
    let settings = vec!["autovacuum = off".to_owned()];
    let server = Server::launch(&ServerOptions { settings, ..ServerOptions::default() }).unwrap();
    let (mut shop, replica) = (Shop::new(), Replica::on(&server));
    let scans = Table::new("SHOP/SCANS", [Column::char("PAGE", 3000)]);
    let sync = shop.watch(&replica.url(), &["--batch-size", "1"]);
    let mut sizes = Vec::new();
    for round in 1..=4 {
        for number in 0..COMMITS {
            // Open while another commits, so that it is stored, and then deleted.
            let open = shop.journal.begin();
            shop.journal.insert(open, &scans, &[Value::Raw(vec![0xC1; 3000])]);
            shop.journal.insert(NO_CYCLE, &stock(), row![format!("{round}-{number}").as_str(), 1]);
            shop.journal.commit(open);
        }
        let entries = shop.extract();
        shop.upload(&format!("{round}.bin"), &entries);
        sync.wait_for_metric("changes_applied_total insert", (round * COMMITS) as f64);
        sync.wait_for_metric("lag_entries", 0.0);
        let sql = "SELECT sum(pg_total_relation_size(oid)) FROM pg_class
                   WHERE relnamespace = 'jrnsync'::regnamespace AND relkind = 'r'";
        sizes.push(replica.sql(sql).parse::<usize>().unwrap());
    }
    assert!(sizes[3] < 2 * COMMITS * 3000 + 500_000, "{sizes:?}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_delay_reads_an_extract_only_once_more_however_often_entries_fall_due() {
    let (mut shop, replica) = (Shop::new(), Replica::new());
    let scans = Table::new("SHOP/SCANS", [Column::char("PAGE", 10_000)]);
    let minutes_ago = |minutes| {
        jiff::tz::TimeZone::UTC.to_datetime(jiff::Timestamp::now() - jiff::SignedDuration::from_mins(minutes))
    };
    shop.journal.set_clock(minutes_ago(60));
    (0..1000).for_each(|_| _ = shop.journal.insert(NO_CYCLE, &scans, &[Value::Raw(vec![0xC1; 10_000])]));
    shop.journal.set_clock(minutes_ago(15));
    for item in ["A", "B", "C", "D", "E", "F"] {
        shop.journal.step_clock(1);
        shop.add(item);
    }
    let entries = shop.extract();
    shop.upload("all.bin", &entries);
    let sync = shop.watch(&replica.url(), &["--source-timezone", "UTC", "--delay", "15m"]);
    wait_for_items(&sync, &replica, "A B C D E F");
    let io = fs::read_to_string(format!("/proc/{}/io", sync.process.id())).unwrap();
    let read: u64 = io.split_whitespace().nth(1).unwrap().parse().unwrap();
    let size = fs::metadata(shop.path("all.bin")).unwrap().len();
    // Once for its survey, and once to apply it.
    assert!(read < 3 * size, "{read} bytes were read, of a file of {size}");
    assert_no_repairs(&replica);
}
