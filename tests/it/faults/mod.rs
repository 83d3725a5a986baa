//! Faults at every step of simulated histories. Whatever strikes a run, the replica shows only states that the source
//! had committed, in their order, and the same command run again ends with the source's rows and no repairs.
//!
//! `JRNSYNC_DEEP=N` injects N faults, shared among the kinds, and `JRNSYNC_SEED=N` gives the first history's seed.
//! A fault that comes too late to strike is not counted; `--nocapture` shows the counts.

mod first_run;
mod links;
mod locks;
mod soak;
mod spill;

use std::time::Duration;

use fastrand::Rng;
use jrnsync::demo::{Server, ServerOptions};

use crate::simulation::delivery::Delivery;
use crate::simulation::history::History;
use crate::simulation::source::Source;
use crate::simulation::tables::REPLICA_STATE;
use crate::simulation::trial::{Bench, play};
use crate::support::{Background, Connection, Cut, Proxy, Replica, jrnsync, setting, wait_until};

const QUICK_FAULTS: u64 = 50;
/// If fewer than one try in so many strikes, the test no longer does what it says.
const TRIES_A_FAULT: u64 = 20;
const WRITERS: &str = "pg_stat_activity WHERE datname = current_database() AND application_name = 'jrnsync'";

/// A kind of fault, and its share of all that are injected.
struct Fault {
    name: &'static str,
    percent: u64,
}

/// One run of `catch-up`, for a fault to strike.
struct Run<'a> {
    bench: &'a mut Bench,
    arguments: &'a [String],
    random: &'a mut Rng,
    /// About how many times the replica would commit.
    batches: usize,
}

impl Fault {
    /// `strike` starts the run, sees it to its end, and says whether the fault struck.
    fn inject(&self, bench: Bench, strike: impl FnMut(&mut Run) -> bool) {
        self.inject_into(bench, play, strike);
    }

    fn inject_into(
        &self,
        mut bench: Bench,
        play: impl Fn(&History) -> (Source, Vec<Delivery>),
        mut strike: impl FnMut(&mut Run) -> bool,
    ) {
        let wanted = (setting("JRNSYNC_DEEP").unwrap_or(QUICK_FAULTS) * self.percent).div_ceil(100);
        // Each kind has histories of its own.
        let first = setting("JRNSYNC_SEED").unwrap_or(self.name.bytes().map(u64::from).sum::<u64>() * 1_000_000);
        let (mut seed, mut tried, mut struck) = (Seed(first), 0, 0);
        while struck < wanted {
            assert!(tried < (wanted + 5) * TRIES_A_FAULT, "only {struck} of {tried} faults struck");
            let (history, random) = (History::random(seed.0), &mut Rng::with_seed(seed.0));
            let (source, deliveries) = play(&history);
            bench.start_afresh(history.setup);
            let mut shown = 0;
            for delivery in &deliveries {
                let arguments = &bench.arguments(&source, delivery);
                let batches = batches(&source, delivery, shown);
                let mut run = Run { bench: &mut bench, arguments, random, batches };
                struck += u64::from(strike(&mut run));
                tried += 1;
                wait_until("the server has seen the run end", || !run.has_writer("true"));
                run.note_state();
                shown = bench.deliver(&source, delivery, arguments, shown).unwrap_or_else(|cause| panic!("{cause}"));
            }
            seed.0 += 1;
        }
        println!("{}: {struck} faults struck, in {tried} runs of {} histories", self.name, seed.0 - first);
    }
}

/// Names itself when a test fails.
struct Seed(u64);

impl Drop for Seed {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("repeat with JRNSYNC_SEED={}", self.0);
        }
    }
}

fn batches(source: &Source, delivery: &Delivery, shown: usize) -> usize {
    let transactions = source.states[shown + 1..].iter().filter(|(entries, _)| *entries <= delivery.reach).count();
    let size = delivery.flags.iter().find_map(|flag| flag.strip_prefix("--batch-size=")?.parse().ok());
    1 + transactions / size.unwrap_or(usize::MAX)
}

impl Run<'_> {
    fn start(&self, url: &str) -> Background {
        let maps = self.bench.site.folder.join("maps");
        jrnsync(["catch-up", "--maps", &maps, "--target", url]).args(self.arguments).spawn()
    }

    fn replica(&self) -> &Replica<'static> {
        &self.bench.site.replica
    }

    fn has_writer(&self, condition: &str) -> bool {
        !self.bench.connection.query(&format!("SELECT pid FROM {WRITERS} AND {condition}")).is_empty()
    }

    /// Adds what a reader sees now to the states that will be judged. No commit may be under way.
    fn note_state(&self) {
        self.bench.connection.query(&format!("INSERT INTO public.commits (seen) {REPLICA_STATE}"));
    }
}

/// A server to crash, whose commits wait for the disk. Its watchdog stops it when the tests end.
fn durable_server() -> &'static Server {
    Box::leak(Box::new(Server::launch(&ServerOptions { durable: true, ..ServerOptions::default() }).unwrap()))
}
