//! Random histories of a simulated source: at each of its commits, the replica must show a state that the source had
//! committed. [`life`] judges the verdicts on its tables in the same way, and [`library`] those of a `sync` that nobody helps.
//!
//! `JRNSYNC_DEEP=N` runs N histories, and `JRNSYNC_SEED=N` gives the first one's seed.

mod data_areas;
pub mod delivery;
pub mod history;
pub mod library;
mod life;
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
    try_histories(QUICK_HISTORIES, History::random, || {
        let bench = Bench::on(Replica::new());
        move |history: &History| bench.try_out(history)
    });
}

/// Tries histories on several threads, each with a judge of its own, and panics with the first failure, shrunk.
fn try_histories<A: Copy, Judge: Fn(&History<A>) -> Result<(), String>>(
    quick: u64,
    history: fn(u64) -> History<A>,
    new_judge: impl Fn() -> Judge + Sync,
) {
    let first = setting("JRNSYNC_SEED").unwrap_or(0);
    let end = first + setting("JRNSYNC_DEEP").unwrap_or(quick);
    let next = AtomicU64::new(first);
    let work = || {
        let try_out = new_judge();
        for seed in std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&seed| seed < end) {
            let history = history(seed);
            if let Err(failure) = try_out(&history) {
                next.store(end, Ordering::Relaxed);
                let failure = history.shrink(failure, &try_out);
                panic!("repeat with JRNSYNC_SEED={seed} JRNSYNC_DEEP=1; shrunk, the history is:\n{failure}");
            }
        }
    };
    std::thread::scope(|scope| {
        // One more than there are cores, since each waits for its processes part of the time.
        for _ in 0..=std::thread::available_parallelism().map_or(1, |cores| cores.get().min(8)) {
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
