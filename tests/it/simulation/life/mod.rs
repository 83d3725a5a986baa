//! Random histories of the whole life of three tables, which judge the two verdicts that a failover rests on: "this
//! table is proven" and "a failover now would be clean".

mod bench;
mod copies;
mod events;
mod extracts;
mod judge;
mod pool;
mod rejoining;
mod steps;
mod stray_write;
mod syncing;
mod trial;
mod views;

use std::collections::BTreeMap;
use std::sync::Mutex;

use bench::Bench;
use trial::Trial;

use super::history::History;
use super::try_histories;
use crate::support::setting;

const QUICK_HISTORIES: u64 = 40;

/// How often each kind of step ran, and each verdict was given.
#[derive(Default)]
struct Tally(Mutex<BTreeMap<String, u64>>);

impl Tally {
    fn count(&self, what: &str) {
        *self.0.lock().unwrap().entry(what.to_owned()).or_default() += 1;
    }
}

#[test]
fn no_verdict_is_false_and_the_way_out_proves_every_table() {
    let tally = &Tally::default();
    try_histories(QUICK_HISTORIES, steps::history, || {
        let bench = Bench::new();
        move |history: &History<_>| Trial::run(&bench, tally, history)
    });

    let counts = tally.0.lock().unwrap();
    counts.iter().for_each(|(what, count)| println!("{count:>9}  {what}"));
    if setting("JRNSYNC_DEEP").or(setting("JRNSYNC_SEED")).is_none() {
        for kind in steps::kinds().chain(judge::VERDICTS.map(String::from)) {
            assert!(counts.contains_key(&kind), "no history had: {kind}");
        }
    }
}
