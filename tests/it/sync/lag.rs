use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use jrnsync::demo::{Server, ServerOptions};

use super::*;

fn minutes_ago(minutes: i64, zone: &str) -> DateTime {
    TimeZone::get(zone).unwrap().to_datetime(Timestamp::now() - SignedDuration::from_mins(minutes))
}

#[track_caller]
fn assert_minutes(seconds: f64, minutes: f64) {
    assert!((minutes - 0.1..minutes + 3.0).contains(&(seconds / 60.0)), "{seconds} s is not {minutes} min");
}

#[test]
fn lag_is_0_on_an_idle_source_and_rises_from_the_oldest_commit_while_the_replica_is_down() {
    const ZONE: &str = "Asia/Kolkata";
    let server = Server::launch(&ServerOptions::default()).unwrap();
    let (mut shop, replica) = (Shop::new(), Replica::on(&server));
    let sync = shop.watch(&replica.url(), &["--source-timezone", ZONE]);
    shop.journal.set_clock(minutes_ago(600, ZONE));
    let open = shop.journal.begin();
    shop.journal.insert(open, &stock(), row!["OPEN", 1]);
    shop.upload_adding("A");
    sync.wait_for_metric("open_cycles", 1.0);
    ["lag_seconds", "lag_entries"].iter().for_each(|lag| sync.wait_for_metric(lag, 0.0));
    assert_minutes(sync.metric("oldest_open_cycle_seconds"), 600.0);

    server.stop().unwrap();
    shop.journal.set_clock(minutes_ago(20, ZONE));
    shop.add("B");
    shop.journal.set_clock(minutes_ago(10, ZONE));
    shop.upload_adding("C");
    sync.wait_for_metric("lag_entries", 6.0);
    let lag = sync.metric("lag_seconds");
    assert_minutes(lag, 20.0);
    sync.wait_until("the lag rises", || sync.metric("lag_seconds") > lag);
    server.start().unwrap();
    sync.wait_for_metric("lag_seconds", 0.0);
    assert_eq!(items(&replica), "A B C");
}

#[test]
fn lag_is_right_for_work_in_the_hour_that_a_clock_change_repeats() {
    const ZONE: &str = "Europe/Berlin";
    // 02:30 came at 00:30 and at 01:30 UTC that night. When the file was written tells which is meant.
    for (written, committed) in [("2025-10-26T00:31Z", "2025-10-26T00:30Z"), ("2025-10-26T01:31Z", "2025-10-26T01:30Z")]
    {
        let (mut shop, replica) = (Shop::new(), Replica::new());
        shop.journal.set_clock("2025-10-26T02:30".parse().unwrap());
        shop.upload_adding("A");
        let written = written.parse::<Timestamp>().unwrap().try_into().unwrap();
        fs::File::options().append(true).open(shop.path("A.bin")).unwrap().set_modified(written).unwrap();
        let sync = shop.watch(&format!("{}_absent", replica.url()), &["--source-timezone", ZONE]);
        let minutes = Timestamp::now().duration_since(committed.parse().unwrap()).as_secs_f64() / 60.0;
        sync.wait_for_metric("lag_entries", 3.0);
        assert_minutes(sync.metric("lag_seconds"), minutes);
        assert_minutes(sync.metric("source_silence_seconds"), minutes - 1.0);
    }
}

#[test]
fn an_empty_extract_proves_that_the_source_is_alive() {
    let (mut shop, replica) = (Shop::new(), Replica::new());
    shop.upload_adding("A");
    let yesterday = SystemTime::now() - Duration::from_secs(86_400);
    fs::File::options().append(true).open(shop.path("A.bin")).unwrap().set_modified(yesterday).unwrap();
    let sync = shop.watch(&replica.url(), &[]);
    wait_for_items(&sync, &replica, "A");
    assert_minutes(sync.metric("source_silence_seconds"), 1440.0);
    // An upload can keep the time at which the file was made.
    fs::File::create(shop.path("quiet.part")).unwrap().set_modified(yesterday).unwrap();
    fs::rename(shop.path("quiet.part"), shop.path("quiet.bin")).unwrap();
    sync.wait_until("the silence ends", || sync.metric("source_silence_seconds") < 600.0);
}

#[test]
fn a_delay_holds_back_what_is_younger_until_it_is_due() {
    // It has no summer time, at whose end an hour ago would read as now.
    const ZONE: &str = "Pacific/Marquesas";
    let (mut shop, replica) = (Shop::new(), Replica::new());
    for (item, minutes) in [("OLD", 60), ("SOON", 15), ("YOUNG", 5)] {
        shop.journal.set_clock(minutes_ago(minutes, ZONE));
        shop.journal.step_clock(2);
        shop.add(item);
    }
    let entries = shop.extract();
    shop.upload("all.bin", &entries);
    let sync = shop.watch(&replica.url(), &["--source-timezone", ZONE, "--delay", "15m", "--remove-after", "0s"]);
    wait_for_items(&sync, &replica, "OLD SOON");
    sync.wait_for_metric("lag_entries", 3.0);
    assert_minutes(sync.metric("lag_seconds"), 5.0);
    assert_eq!([sync.metric("delay_seconds"), sync.metric("halted")], [900.0, 0.0]);
    assert!(std::path::Path::new(&shop.path("all.bin")).exists());
}

#[test]
fn catch_up_leaves_its_metrics_in_a_file_however_it_ends() {
    let (mut shop, replica) = (Shop::new(), Replica::new());
    let (maps, file) = (shop.folder.join("maps"), shop.folder.join("jrnsync.prom"));
    let run = |name: &str, url: &str, code| {
        jrnsync(["catch-up", name, "--maps", &maps, "--target", url, "--metrics-file", &file]).run().exits(code);
        fs::read_to_string(&file).unwrap()
    };
    shop.upload_adding("A");
    let (good, bad) = (shop.path("A.bin"), shop.folder.write("bad.bin", "not an extract"));
    let text = run(&good, &replica.url(), 0);
    assert!(text.contains("jrnsync_entries_total{subscription=\"default\"} 3\n"), "{text}");
    assert!(text.contains("jrnsync_halted{subscription=\"default\"} 0\n"), "{text}");
    assert!(run(&bad, &replica.url(), 3).contains("jrnsync_halted{subscription=\"default\"} 1\n"));
    assert!(
        run(&good, &format!("{}_absent", replica.url()), 4).contains("jrnsync_target_up{subscription=\"default\"} 0\n")
    );
}

#[test]
fn a_source_whose_clock_is_ahead_cannot_hide_the_lag() {
    let (mut shop, replica) = (Shop::new(), Replica::new());
    shop.journal.set_clock(minutes_ago(0, "Asia/Tokyo"));
    shop.upload_adding("A");
    let sync = shop.watch(&format!("{}_absent", replica.url()), &["--source-timezone", "UTC"]);
    sync.wait_until("the lag rises", || sync.metric("lag_seconds") > 0.0);
    shop.watch(&replica.url(), &["--source-timezone", "UTC"]).process.wait_for("Check --source-timezone");
}

#[test]
fn lag_is_not_0_while_the_position_is_unknown() {
    let (shop, replica) = (Shop::new(), Replica::new());
    let sync = shop.watch(&format!("{}_absent", replica.url()), &[]);
    sync.wait_for_metric("source_up", 1.0);
    sync.wait_until("the lag rises", || sync.metric("lag_seconds") > 0.5);
}

#[test]
fn a_standby_shows_the_lag_of_its_own_source_and_the_states_of_the_tables() {
    let (mut shop, replica) = (Shop::new(), Replica::new());
    let writers_folder = Folder::new();
    let writer = Sync::start(shop.command(&replica.url()).args(["--watch", writers_folder.path()]));
    writer.wait_until_ready();
    let standby = shop.watch(&replica.url(), &["--source-timezone", "UTC"]);
    standby.wait_for_metric("standby", 1.0);
    shop.journal.set_clock(minutes_ago(20, "UTC"));
    shop.journal.clear_member(&stock());
    shop.upload_adding("A");
    standby.wait_for_metric("lag_entries", 4.0);
    assert_minutes(standby.metric("lag_seconds"), 20.0);

    fs::copy(shop.path("A.bin"), writers_folder.join("A.bin")).unwrap();
    standby.wait_for_metric("lag_seconds", 0.0);
    assert_eq!((items(&replica).as_str(), standby.metric("lag_entries")), ("A", 0.0));
    assert_eq!(standby.metric("table_state SHOP/STOCK state=\"proven\""), 1.0);
}
