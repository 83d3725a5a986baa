//! A library that nobody looks after. While anything happens to it, no table may be proven and wrong, and no failover clean
//! with a table missing. In the end every table must be proven.

pub mod file;
mod site;
mod source;

pub use site::Site;
pub use source::Source;

use crate::stand_in::Fault;
use crate::support::{Folder, setting};

const QUICK_HISTORIES: u64 = 6;
const STEPS: usize = 40;

impl Site {
    /// Ordinary work on some tables, each of which is judged. Returns how many were proven.
    fn work(&mut self, tables: usize) -> usize {
        let names: Vec<_> = (0..tables).map(|_| self.source.pick()).collect();
        names.iter().for_each(|name| self.source.write(name));
        self.publish();
        names.iter().filter(|name| self.judge_table(name)).count()
    }

    fn kill_during_a_load(&mut self) {
        self.source.end_cycle();
        self.source.host.system().fault("RRN(T)", Fault::Hang);
        let name = self.source.pick();
        self.source.restore(&name);
        self.publish();
        self.wait_until("a copy hangs", || !self.source.host.system().has_faults());
        self.restart();
    }

    /// With `and_older`, as when `sync` is down for longer than receivers are kept.
    fn lose_receiver(&mut self, and_older: bool) {
        self.wait_until("the journal is known", || self.status()["library"]["journal"].is_string());
        if and_older {
            // A table that was dropped in a lost receiver would be left to a person.
            let last = self.source.journal.sequence().to_string();
            self.wait_until("sync has caught up", || self.status()["position"]["sequence"] == last);
            self.kill();
        }
        self.source.lose_receiver(and_older);
        if and_older {
            self.restart();
        }
    }

    /// Returns the table that it happened to.
    fn random_event(&mut self) -> String {
        let (name, is_live) = (self.source.pick(), self.folder.is_none());
        let source = &mut self.source;
        match source.rng.u8(..26) {
            0 => source.clear(&name),
            1 => source.reorganize(&name),
            2 => source.restore(&name),
            3 => source.write_unjournaled(&name),
            4 | 5 => source.add_column(&name),
            6 => source.change_defaults(&name),
            7 => source.widen(&name),
            8 => source.retype(&name),
            9 => {
                source.add_column(&name);
                source.rng.bool().then(|| source.write(&name));
                source.change_defaults(&name);
            }
            10 => source.add_member(&name),
            11 => {
                let new = source.new_name();
                source.create(&new);
            }
            12 if source.files.len() > 3 => source.drop(&name),
            13 => {
                source.drop(&name);
                source.create(&name);
            }
            14 => {
                let new = source.new_name();
                source.rename(&name, &new);
                source.rng.bool().then(|| source.create(&name));
            }
            15 => source.open_cycle(&name),
            16 => source.end_cycle(),
            17 => self.restart(),
            18 if is_live => self.kill_during_a_load(),
            19 if is_live => {
                let and_older = source.rng.bool();
                self.lose_receiver(and_older);
            }
            20 => source.blank_column(&name),
            21 => source.add_column_and_change_its_default(&name),
            _ => self.settle(),
        }
        self.publish();
        name
    }
}

/// Every third history has files alone, and every third audits each table again and again.
fn live_through(seed: u64) -> usize {
    let audits = ["--audit-every", if seed % 3 == 1 { "1s" } else { "0s" }];
    let mut site = Site::new(Source::new(5, seed), (seed % 3 == 2).then(Folder::new), &audits);
    site.restart();
    let mut proven = 0;
    for _ in 0..STEPS {
        let name = site.random_event();
        proven += site.work(2) + usize::from(site.judge_table(&name));
        let status = site.status();
        site.judge_failover(&status);
        site.fetch_what_is_missing(&status);
        proven += usize::from(site.judge_table(&name));
    }
    site.settle();
    proven
}

#[test]
fn no_verdict_is_false_and_every_table_comes_to_be_proven_with_no_help() {
    let first = setting("JRNSYNC_SEED").unwrap_or(0);
    let seeds = first..first + setting("JRNSYNC_DEEP").unwrap_or(QUICK_HISTORIES);
    let judged = |seed| {
        println!("to repeat its events: JRNSYNC_SEED={seed} JRNSYNC_DEEP=1");
        live_through(seed)
    };
    let proven: usize = seeds.map(judged).sum();
    println!("{proven} times a proven table was held against the model");
    assert!(proven > 0);
}

#[test]
fn a_library_of_200_tables_comes_through_a_month_after_one_command() {
    let mut site = Site::new(Source::new(200, 2), None, &[]);
    site.restart();
    let mut replaced = 0;
    for day in 1..=30 {
        site.work(5);
        let name = site.source.pick();
        match day {
            2 | 16 | 24 => site.kill_during_a_load(),
            4 | 14 | 19 => site.settle(),
            5 | 12 | 26 => site.source.clear(&name),
            6 | 13 | 27 => ["T3", "T4"].iter().for_each(|name| site.source.reorganize(name)),
            7 | 28 => site.source.restore(&name),
            8 => site.source.add_column("T8"),
            9 => {
                site.source.add_column("T9");
                site.source.write("T9");
                site.source.retype("T9");
            }
            15 => {
                for name in (100..120).map(|number| format!("T{number}")) {
                    replaced += usize::from(!site.source.files[&name].rows().is_empty());
                    site.source.drop(&name);
                    site.source.create(&name);
                }
                (0..10).for_each(|number| site.source.create(&format!("NEW{number}")));
            }
            21 => site.source.open_cycle(&name),
            22 => site.lose_receiver(false),
            _ => {}
        }
        site.source.journal.step_clock(86_400);
        site.work(5);
    }
    site.settle();
    assert_eq!(site.source.files.keys().filter(|name| site.judge_table(name)).count(), 210);
    assert_eq!(site.replica.rows("SELECT 1 FROM pg_tables WHERE tablename ~ '_dropped_'").len(), replaced);
    assert!(site.command(&["status"]).run().stdout.lines().count() < 15);
}
