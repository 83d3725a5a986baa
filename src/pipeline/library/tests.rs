use std::path::Path;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use jiff::civil::time;

use super::Window;
use super::names::{Content, Stamp, classify};
use super::needs::{Work, next_audit};
use super::schedule::{Schedule, Task, Via};
use crate::journal::Position;
use crate::name::ObjectName;
use crate::schema::Selection;

const SECOND: Duration = Duration::from_secs(1);

fn name(name: &str) -> ObjectName {
    format!("L/{name}").parse().unwrap()
}

fn task(table: &str, work: Work, rows: u64) -> Task {
    Task { table: name(table), work, map: String::new(), rows, proven_at: None, via: Via::Host }
}

fn open_schedule(now: Instant) -> Schedule {
    let mut schedule = Schedule::new(SECOND);
    schedule.open(Some(now + 1_000_000 * SECOND));
    schedule
}

#[test]
fn stale_tables_go_first_then_small_ones_and_an_audit_goes_alone() {
    let now = Instant::now();
    let mut schedule = open_schedule(now);
    let tasks = [("A", Work::Audit, 1), ("B", Work::Load, 9), ("C", Work::Load, 2), ("D", Work::LoadStale, 99)];
    schedule.plan(tasks.map(|(table, work, rows)| task(table, work, rows)).into(), now);
    let begun: Vec<_> = std::iter::from_fn(|| schedule.next(now)).map(|task| task.table).collect();
    assert_eq!(begun, ["D", "C", "B"].map(name));
    begun.iter().for_each(|&table| schedule.end(table, None, now));
    assert_eq!(schedule.next(now).map(|task| task.table), Some(name("A")));
}

#[test]
fn the_audit_of_the_oldest_proof_goes_first_however_large() {
    let now = Instant::now();
    let mut schedule = open_schedule(now);
    let audit = |(table, rows, second)| Task {
        proven_at: jiff::Timestamp::from_second(second).ok(),
        ..task(table, Work::Audit, rows)
    };
    schedule.plan([("A", 1, 20), ("B", 99, 10)].map(audit).into(), now);
    assert_eq!(schedule.next(now).map(|task| task.table), Some(name("B")));
}

#[test]
fn no_copy_begins_out_of_turn_or_on_what_was_read_before_the_last_one_ended() {
    let (now, mut schedule) = (Instant::now(), Schedule::new(Duration::ZERO));
    schedule.plan(vec![task("A", Work::Load, 1)], now);
    assert!(schedule.wants_host(now) && schedule.next(now).is_none());
    schedule.open(Some(now + 9 * SECOND));
    assert!(schedule.next(now).is_some());
    schedule.end(name("A"), None, now + 2 * SECOND);
    schedule.plan(vec![task("A", Work::Load, 1)], now + SECOND);
    assert!(schedule.next(now + 3 * SECOND).is_none());
}

#[test]
fn waits_double_up_to_an_hour_and_the_third_failure_is_told() {
    let mut now = Instant::now();
    let (mut schedule, mut waits) = (open_schedule(now), Vec::new());
    for failures in 0..15 {
        let ended = now;
        schedule.plan(vec![task("A", Work::Load, 1)], now + SECOND / 2);
        assert_eq!(schedule.progress(now).failing.len(), usize::from(failures >= 3));
        while schedule.next(now).is_none() {
            now += SECOND;
        }
        waits.push((now - ended).as_secs());
        schedule.end(name("A"), Some("locked".into()), now);
    }
    assert_eq!(waits, [0, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 3600, 3600]);
    schedule.plan(vec![task("A", Work::Load, 1)], now - SECOND);
    assert_eq!(schedule.progress(now).failing.len(), 1);
    assert!(schedule.next(now + 7200 * SECOND).is_none());
}

#[test]
fn the_time_left_follows_from_the_rows_so_far() {
    let now = Instant::now();
    let mut schedule = open_schedule(now);
    schedule.plan(vec![task("A", Work::Load, 1_000_000), task("B", Work::Load, 2_000_000)], now);
    schedule.next(now);
    assert_eq!(schedule.progress(now).seconds_left, None);
    schedule.advance(name("A"), 500_000);
    let progress = schedule.progress(now + 10 * SECOND);
    assert_eq!((progress.to_load, progress.rows_left, progress.seconds_left), (2, 2_500_000, Some(51)));
}

#[test]
fn audits_are_spread_over_the_period_and_then_come_once_in_each() {
    let (week, loaded) = (7 * 86_400 * SECOND, Timestamp::from_second(1_800_000_000).unwrap());
    let mut days = [0; 7];
    for table in (0..700).map(|number| name(&format!("T{number}"))) {
        let first = next_audit(table, Some(loaded), week);
        days[first.duration_since(loaded).as_secs() as usize / 86_400] += 1;
        assert_eq!(next_audit(table, Some(first + 600 * SECOND), week), first + week);
    }
    assert!(days.iter().all(|count| (70..130).contains(count)), "{days:?}");
    assert_eq!(next_audit(name("A"), None, week), Timestamp::MIN);
}

#[test]
fn a_window_may_span_midnight() {
    let open = |window: &str| [0, 5, 6, 22].map(|hour| window.parse::<Window>().unwrap().contains(time(hour, 0, 0, 0)));
    assert_eq!(open("22:00-06:00"), [true, true, false, true]);
    assert_eq!(open("5:00 - 22:00"), [false, true, true, false]);
    assert_eq!(open("06:00-24:00"), [false, false, true, true]);
}

#[test]
fn a_copy_is_known_by_its_name() {
    let selection = Selection { libraries: ["L".parse().unwrap()].into(), ..Selection::default() };
    let copy = |file: &str| classify(Path::new(file), &selection);
    assert_eq!(copy("l.ord#h.CSV.gz"), Some((Content::Copy(name("ORD#H")), None)));
    let [start, end] = [7, 9].map(|sequence| Position { numbering: 1, sequence });
    assert_eq!(copy("L.A.B.1-7-9-0.csv"), Some((Content::Copy(name("A.B")), Some(Stamp { start, end, rows: 0 }))));
    assert_eq!(copy("l.\"Mixed\".csv"), Some((Content::Copy(name("\"Mixed\"")), None)));
    assert_eq!(copy("L.NO.dtaara.csv"), Some((Content::Copy(name("NO").data_area()), None)));
    assert_eq!([copy("ORDERS.csv"), copy("M.ORDERS.csv"), copy("L.far-too-long-a-name.csv")], [None; 3]);
}
