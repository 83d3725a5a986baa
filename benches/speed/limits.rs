//! Memory on the inputs that strain it, and how time grows with the input and with the replica.

use std::ops::Range;

use jrnsync::demo::writer::Cycle;

use crate::comparisons::{catch_up, cpu};
use crate::extracts::Extracts;
use crate::lab::{Lab, Stage};
use crate::report::{Report, Section, seconds, thousands};
use crate::usage::Usage;
use crate::workloads::{self, Change, line};
use crate::{Case, Result};

pub const CASES: &[Case] = &[
    ("memory-transaction", huge_transaction),
    ("memory-open-cycles", many_open_cycles),
    ("memory-left-open", left_open),
    ("memory-savepoints", savepoints),
    ("growth-input", ten_times_the_input),
    ("growth-replica", large_replica),
];

const MOST_MIB: f64 = 200.0;

const MEMORY: Section = Section {
    title: "Memory, and harder inputs",
    columns: &["Input", "Time", "CPU: jrnsync + replica", "Peak memory"],
};
const GROWTH: Section =
    Section { title: "Growth", columns: &["Comparison", "Small", "Large", "Ratio", "At most", "Peak memory"] };

pub fn memory_row(report: &mut Report, title: &str, usage: Usage) {
    let memory = memory(report, usage);
    report.row(MEMORY, &[title, &seconds(usage.elapsed), &cpu(usage), &memory]);
}

pub fn memory(report: &mut Report, usage: Usage) -> String {
    report.judged(format!("{:.0} MiB", usage.peak_mib), usage.peak_mib <= MOST_MIB)
}

pub fn insert_lines(extracts: &mut Extracts, cycle: Cycle, mut numbers: Range<u32>) -> Result<()> {
    numbers.try_for_each(|number| extracts.change(cycle, &Change::insert(0, number + 1, line(number, 7))))
}

/// Applies the extract that `fill` journals, which must leave `rows` order lines.
fn strain(
    lab: &Lab,
    report: &mut Report,
    title: &str,
    rows: u32,
    fill: impl FnOnce(&mut Extracts) -> Result<()>,
) -> Result<()> {
    let tables = [workloads::lines()];
    let (mut extracts, replica) = (Extracts::new(&tables)?, lab.empty(&lab.replica)?);
    let extract = extracts.write("changes", fill)?;
    memory_row(report, title, replica.catch_up(&extracts, &extract)?);
    replica.confirm("SELECT count(*) FROM shop.lines", rows)
}

fn huge_transaction(lab: &Lab, report: &mut Report) -> Result<()> {
    let rows = lab.sized(3_000_000);
    strain(lab, report, &format!("One transaction of {} rows", thousands(rows)), rows, |extracts| {
        let cycle = extracts.begin();
        insert_lines(extracts, cycle, 0..rows)?;
        extracts.journal.commit(cycle);
        Ok(())
    })
}

fn many_open_cycles(lab: &Lab, report: &mut Report) -> Result<()> {
    let (open, each) = (10_000, lab.sized(100));
    let title = format!("{} cycles open at once, of {each} rows each", thousands(open));
    strain(lab, report, &title, open * each, |extracts| {
        let cycles: Vec<_> = (0..open).map(|_| extracts.begin()).collect();
        for turn in 0..each {
            for (&cycle, first) in cycles.iter().zip((turn..).step_by(each as usize)) {
                insert_lines(extracts, cycle, first..first + 1)?;
            }
        }
        cycles.into_iter().for_each(|cycle| extracts.journal.commit(cycle));
        Ok(())
    })
}

fn savepoints(lab: &Lab, report: &mut Report) -> Result<()> {
    let count = lab.sized(1_000_000);
    let title = format!("One transaction with {} savepoints, every other one rolled back", thousands(count));
    strain(lab, report, &title, count.div_ceil(2), |extracts| {
        let cycle = extracts.journal.begin();
        for number in 0..count {
            let savepoint = extracts.journal.savepoint(cycle);
            insert_lines(extracts, cycle, number..number + 1)?;
            if number % 2 == 1 {
                extracts.journal.rollback_to(savepoint);
            }
        }
        extracts.journal.commit(cycle);
        Ok(())
    })
}

fn left_open(lab: &Lab, report: &mut Report) -> Result<()> {
    let (rows, tables) = (lab.sized(2_000_000), [workloads::lines()]);
    let (mut extracts, replica) = (Extracts::new(&tables)?, lab.empty(&lab.replica)?);
    let cycle = extracts.begin();
    let start = extracts.write("start", |extracts| insert_lines(extracts, cycle, 0..rows))?;
    extracts.journal.commit(cycle);
    let end = extracts.write("end", |_| Ok(()))?;
    let storing = replica.catch_up(&extracts, &start)?;
    replica.confirm("SELECT count(*) FROM shop.lines", 0)?;
    let title = format!("A cycle of {} rows left open, and finished by a second run", thousands(rows));
    memory_row(report, &title, storing.then(replica.catch_up(&extracts, &end)?));
    replica.confirm("SELECT count(*) FROM shop.lines", rows)
}

fn ten_times_the_input(lab: &Lab, report: &mut Report) -> Result<()> {
    let time = |orders| {
        let workload = workloads::order_entry(orders);
        let stage = lab.stage(&workload)?;
        let runs: Result<Vec<_>> = (0..lab.runs).map(|_| catch_up(&stage, &lab.copy(&stage.template)?)).collect();
        runs.map(|runs| Usage::typical(&runs))
    };
    let orders = lab.sized(20_000);
    let title = format!("Order entry, {} and {} transactions", thousands(orders), thousands(orders * 10));
    growth_row(report, &title, time(orders)?, time(orders * 10)?, 15.0);
    Ok(())
}

/// Each small extract inserts, updates and deletes a hundred rows.
fn large_replica(lab: &Lab, report: &mut Report) -> Result<()> {
    const EXTRACTS: u32 = 15;
    let (rows, workload) = (lab.sized(10_000_000), workloads::inserts(EXTRACTS * 200));
    let Stage { mut extracts, template: small, .. } = lab.stage(&workload)?;
    small.catch_up(&extracts, &extracts.path("changes"))?;
    let large = lab.copy(&small)?;
    large.sql(&format!(
        "ALTER TABLE shop.lines DROP CONSTRAINT lines_pkey;
         INSERT INTO shop.lines SELECT 1000000 + n / 5, n % 5 FROM generate_series(1, {rows}) n;
         ALTER TABLE shop.lines ADD PRIMARY KEY (ordno, lineno); ANALYZE; CHECKPOINT"
    ))?;
    large.server_cpu()?;
    let scans = "SELECT seq_scan FROM pg_stat_user_tables WHERE relname = 'lines'";
    let (scans_before, mut runs) = (large.sql(scans)?, [Vec::new(), Vec::new()]);
    for first in (0..EXTRACTS).map(|extract| extract * 200) {
        let change = move |turn: u32| {
            let (number, old) = (first + turn, Some(line(first + turn, first + turn)));
            match turn / 100 {
                0 => Change { table: 0, rrn: number + 1, before: old, after: Some(line(number, 1)) },
                1 => Change { table: 0, rrn: number + 1, before: old, after: None },
                _ => Change::insert(0, 100_001 + number, line(100_000 + number, 1)),
            }
        };
        let extract = extracts.of("small", workloads::grouped(0..300, 10, change)())?;
        for (replica, runs) in [&small, &large].into_iter().zip(&mut runs) {
            runs.push(replica.catch_up(&extracts, &extract)?);
        }
    }
    large.confirm(scans, scans_before)?;
    large.confirm("SELECT count(*) FROM jrnsync.faults", 0)?;
    let title = format!("300 changes, to 3,000 and to {} rows, with no sequential scan", thousands(rows));
    growth_row(report, &title, Usage::typical(&runs[0]), Usage::typical(&runs[1]), 1.5);
    Ok(())
}

pub fn growth_row(report: &mut Report, title: &str, small: Usage, large: Usage, most: f64) {
    let ratio = large.elapsed / small.elapsed;
    let (ratio, memory) = (report.judged(format!("{ratio:.1}×"), ratio <= most), memory(report, large));
    report
        .row(GROWTH, &[title, &seconds(small.elapsed), &seconds(large.elapsed), &ratio, &format!("{most}×"), &memory]);
}
