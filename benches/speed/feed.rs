//! What the change feed costs.

use std::process::Command;

use crate::comparisons::{catch_up, cpu, orders};
use crate::extracts::Extracts;
use crate::lab::{Database, Lab};
use crate::limits::{insert_lines, memory, memory_row};
use crate::report::{Report, Section, seconds, thousands};
use crate::usage::Usage;
use crate::{Case, Result, workloads};

pub const CASES: &[Case] = &[("feed-cost", cost), ("feed-memory", huge_transaction)];

const COST: Section = Section {
    title: "The change feed",
    columns: &["Order entry, with the feed", "Time", "Ratio", "At most", "CPU: jrnsync + replica", "Peak memory"],
};

fn run(replica: &Database, words: &str) -> Result<Usage> {
    let mut jrnsync = Command::new(env!("CARGO_BIN_EXE_jrnsync"));
    replica.measure(jrnsync.env_clear().args(words.split(' ')).args(["--target", &replica.url()]))
}

/// Each is a title, the command that sets the feed up, and the most time that it may take against no feed.
type Setting = (&'static str, &'static str, Option<f64>);

const SETTINGS: [Setting; 4] = [
    ("off", "feed", None),
    ("on", "feed on", Some(2.0)),
    ("on, instead of the tables", "feed on --instead-of-tables --yes", None),
    ("on, into the example's audit log", "feed on --procedure audit.record", None),
];

fn cost(lab: &Lab, report: &mut Report) -> Result<()> {
    let workload = orders(lab);
    let (stage, mut off, mut usages) = (lab.stage(&workload)?, None, SETTINGS.map(|_| Vec::new()));
    stage.template.sql(include_str!("../../examples/audit-log.sql"))?;
    for turn in 0..lab.runs {
        // The audit log takes so long that once must do.
        for ((_, command, _), usages) in SETTINGS.iter().zip(&mut usages).take(if turn == 0 { 4 } else { 3 }) {
            let replica = lab.copy(&stage.template)?;
            run(&replica, command)?;
            usages.push(catch_up(&stage, &replica)?);
        }
    }
    for ((title, _, most), usages) in SETTINGS.into_iter().zip(usages) {
        let usage = Usage::typical(&usages);
        let ratio = usage.elapsed / *off.get_or_insert(usage.elapsed);
        let ratio = report.judged(format!("{ratio:.2}×"), most.is_none_or(|most| ratio <= most));
        let (most, memory) = (most.map(|most| format!("{most}×")).unwrap_or_default(), memory(report, usage));
        report.row(COST, &[title, &seconds(usage.elapsed), &ratio, &most, &cpu(usage), &memory]);
    }
    Ok(())
}

fn huge_transaction(lab: &Lab, report: &mut Report) -> Result<()> {
    let (rows, tables) = (lab.sized(3_000_000), [workloads::lines()]);
    let (mut extracts, replica) = (Extracts::new(&tables)?, lab.empty(&lab.replica)?);
    let extract = extracts.write("changes", |extracts| {
        let cycle = extracts.begin();
        insert_lines(extracts, cycle, 0..rows)?;
        extracts.journal.commit(cycle);
        Ok(())
    })?;
    run(&replica, "feed on")?;
    let title = format!("One transaction of {} rows, with the feed on", thousands(rows));
    memory_row(report, &title, replica.catch_up(&extracts, &extract)?);
    replica.confirm("SELECT count(*) FROM jrnsync.changes", rows)?;
    memory_row(report, "A subscriber that reads it", run(&replica, "changes --subscriber bench")?);
    replica.confirm("SELECT count(*) FROM jrnsync.changes", 0)
}
