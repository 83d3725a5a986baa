//! Random histories of a simulated source: at each of its commits, the replica must show a state that the source had
//! committed.
//!
//! `JRNSYNC_DEEP=N` runs N histories, and `JRNSYNC_SEED=N` gives the first one's seed.

pub mod delivery;
pub mod history;
pub mod source;
pub mod tables;
pub mod trial;

use std::sync::atomic::{AtomicU64, Ordering};

use history::History;
use trial::Bench;

use crate::support::{Replica, setting};

const QUICK_HISTORIES: u64 = 40;

#[test]
fn the_replica_only_ever_shows_states_that_the_source_committed() {
    let first = setting("JRNSYNC_SEED").unwrap_or(0);
    let end = first + setting("JRNSYNC_DEEP").unwrap_or(QUICK_HISTORIES);
    let next = AtomicU64::new(first);
    let work = || {
        let bench = Bench::on(Replica::new());
        for seed in std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&seed| seed < end) {
            let history = History::random(seed);
            if let Err(failure) = bench.try_out(&history) {
                next.store(end, Ordering::Relaxed);
                let failure = history.shrink(failure, |smaller| bench.try_out(smaller));
                panic!("repeat with JRNSYNC_SEED={seed} JRNSYNC_DEEP=1; shrunk, the history is:\n{failure}");
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, |cores| cores.get().min(8)) {
            scope.spawn(work);
        }
    });
}

#[test]
fn shrinking_keeps_only_the_steps_that_a_failure_needs() {
    let history = History::random(1);
    let needed = [history.steps[3], history.steps[17]];
    let fails = |history: &History| match needed.iter().all(|step| history.steps.contains(step)) {
        true => Err(history.steps.clone()),
        false => Ok(()),
    };
    assert_eq!(history.shrink(Vec::new(), fails), needed);
}
