//! `sync --library`, case by case. The simulation mixes them.

mod audits;
mod ddl;
mod files;
mod loads;
mod maps;

use crate::simulation::library::{Site, Source};

/// Four tables that are loaded and proven. T3 has no key.
fn in_step(flags: &[&str]) -> Site {
    let mut site = Site::new(Source::new(4, 0), None, flags);
    // Each table has its moment in the week, which could be now.
    if !flags.contains(&"--audit-every") {
        site.flags.extend(["--audit-every", "0s"].map(String::from));
    }
    site.restart();
    site.settle();
    site.source.host.system().statements.clear();
    site
}

/// The tables whose rows were read since they were in step.
fn copied(site: &Site) -> Vec<String> {
    let statements = site.source.host.system().statements.clone();
    let copies = statements.iter().filter(|sql| sql.contains("RRN(T)") || sql.contains("ALIAS"));
    let name = |sql: &String| Some(sql.split_once("\"PRODLIB\".\"")?.1.split_once('"')?.0.to_owned());
    let mut names: Vec<_> = copies.filter_map(name).collect();
    names.sort();
    names.dedup();
    names
}

/// A window that opens in six hours.
fn closed_window() -> String {
    let hour = jiff::tz::TimeZone::UTC.to_datetime(jiff::Timestamp::now()).hour();
    format!("{:02}:00-{:02}:00", (hour + 6) % 24, (hour + 7) % 24)
}

impl Site {
    #[track_caller]
    fn await_position(&mut self) {
        self.publish();
        let last = self.source.journal.sequence().to_string();
        self.wait_until("all is applied", || self.status()["position"]["sequence"] == last);
    }

    #[track_caller]
    fn wait_for_state(&self, name: &str, words: &str) {
        self.wait_until(&format!("the state of {name} has {words:?}"), || self.state(name).contains(words));
    }

    /// The server takes a moment to notice that a `sync` was killed.
    #[track_caller]
    fn rejoin(&self) {
        self.wait_until("it has rejoined", || self.command(&["rejoin", "--yes"]).run().stdout.contains("Rejoined"));
    }

    #[track_caller]
    fn wait_for_metric(&self, selector: &str, value: f64) {
        self.sync.as_ref().unwrap().wait_for_metric(selector, value);
    }
}
