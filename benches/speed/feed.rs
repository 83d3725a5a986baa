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

fn cost(lab: &Lab, report: &mut Report) -> Result<()> {
    let workload = orders(lab);
    let (stage, mut off) = (lab.stage(&workload)?, None);
    stage.template.sql(include_str!("../../examples/audit-log.sql"))?;
    for (title, command, most) in [
        ("off", "feed", None),
        ("on", "feed on", Some(2.0)),
        ("on, instead of the tables", "feed on --instead-of-tables --yes", None),
        ("on, into the example's audit log", "feed on --procedure audit.record", None),
    ] {
        let apply = |_| {
            let replica = lab.copy(&stage.template)?;
            run(&replica, command)?;
            catch_up(&stage, &replica)
        };
        let usage = Usage::typical(&(0..lab.runs).map(apply).collect::<Result<Vec<_>>>()?);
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
