//! SIGKILL at random moments. A failure prints its seed, which `SEED` replays.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Read};
use std::time::Duration;

use jrnsync::row;
use serde_json::Value;

use super::procedure::audited;
use super::{Site, parse};
use crate::support::{Background, Outcome, Proxy, Signal, wait_until};

const KILLS: usize = 8;

pub fn random() -> fastrand::Rng {
    let seed = std::env::var("SEED").map_or_else(|_| fastrand::u64(..), |seed| seed.parse().unwrap());
    println!("SEED={seed}");
    fastrand::Rng::with_seed(seed)
}

/// Writes transactions of which some roll back. Gives the ids of the committed changes, in order.
pub fn traffic(site: &mut Site, transactions: usize, random: &mut fastrand::Rng) -> Vec<String> {
    let Site { journal, stock, .. } = site;
    let mut ids = Vec::new();
    for _ in 0..transactions {
        let (cycle, before) = (journal.begin(), ids.len());
        let item = cycle.id.to_string();
        let mut record = journal.insert(cycle, stock, row![item.as_str(), 0]);
        ids.push(format!("default:0:{}", journal.sequence()));
        for quantity in 0..random.i32(0..4) {
            record = journal.update(cycle, &record, row![item.as_str(), quantity]);
            ids.push(format!("default:0:{}", journal.sequence()));
        }
        if random.u8(..10) == 0 {
            journal.rollback(cycle);
            ids.truncate(before);
        } else {
            journal.commit(cycle);
        }
    }
    ids
}

/// Waits for a sign of life, and then for a random time, which picks the moment and proves nothing.
/// The outcome has no exit code if the kill struck.
pub fn kill_soon(
    mut process: Background,
    random: &mut fastrand::Rng,
    mut at_work: impl FnMut(&Background) -> bool,
) -> Outcome {
    wait_until("it is at work", || !process.is_running() || at_work(&process));
    std::thread::sleep(Duration::from_micros(random.u64(..10_000)));
    if process.is_running() {
        process.signal(Signal::KILL);
    }
    process.wait()
}

/// The ids in the order of their first deliveries.
pub fn deduplicated(changes: &[Value]) -> Vec<&str> {
    let mut seen = HashSet::new();
    changes.iter().map(|change| change["id"].as_str().unwrap()).filter(|&id| seen.insert(id)).collect()
}

#[test]
fn killing_the_applier_loses_and_repeats_no_change() {
    let (mut site, mut random) = (audited(), random());
    let ids = traffic(&mut site, 3000, &mut random);
    let extract = site.extract();
    site.command("feed add a").run().exits(0);
    let follower = site.command("changes --subscriber a --follow").spawn();
    let logged = || site.replica.sql("SELECT count(*) FROM audit.log");
    let sessions = "SELECT pid FROM pg_locks JOIN pg_stat_activity USING (pid)
                    WHERE datname = current_database() AND application_name = 'killed'";
    for _ in 0..KILLS {
        let (before, proxy) = (logged(), Proxy::pausing_after(50, &site.replica));
        let target = format!("{}?application_name=killed", proxy.url(&site.replica));
        let applier = site.applying(&extract).args(["--batch-size", "5", "--target", &target]).spawn();
        let outcome = kill_soon(applier, &mut random, |_| logged() != before);
        assert_eq!(outcome.code, None, "{outcome}");
        drop(proxy);
        wait_until("the server has freed its locks", || site.replica.sql(sessions).is_empty());
    }
    assert_ne!(logged(), ids.len().to_string());
    site.applying(&extract).run().exits(0);

    assert_eq!(site.replica.rows("SELECT id FROM audit.log ORDER BY position"), ids);
    wait_until("all is read", || site.overview()["kept"] == 0);
    assert!(parse(&follower.stdout()).iter().map(|change| &change["id"]).eq(&ids));
}

#[test]
fn killing_a_subscriber_loses_no_change() {
    let (mut site, mut random) = (Site::feeding(""), random());
    let ids = traffic(&mut site, 6000, &mut random);
    site.catch_up().run().exits(0);
    let mut changes = Vec::new();
    for _ in 0..KILLS {
        // It cannot get further ahead than a pipe holds, so each kill strikes.
        let (pipe, writer) = std::io::pipe().unwrap();
        let (reader, mut pipe) = (site.command("changes --subscriber a").stdout(writer).spawn(), BufReader::new(pipe));
        let mut text = String::new();
        (0..random.usize(1..ids.len() / (KILLS + 2))).for_each(|_| _ = pipe.read_line(&mut text).unwrap());
        let outcome = kill_soon(reader, &mut random, |_| true);
        assert_eq!(outcome.code, None, "{outcome}");
        pipe.read_to_string(&mut text).unwrap();
        changes.extend(parse(text.rsplit_once('\n').unwrap_or_default().0));
    }
    assert!(deduplicated(&changes).len() < ids.len());
    changes.extend(site.changes("--subscriber a"));
    assert_eq!(deduplicated(&changes), ids);
}
