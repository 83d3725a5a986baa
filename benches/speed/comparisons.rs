//! jrnsync and a baseline on the same changes, by turns, each on a fresh copy of one replica.

use std::time::Duration;

use crate::baselines::{self, Publisher};
use crate::lab::{Database, Lab, Stage, jrnsync};
use crate::report::{Report, Section, seconds, thousands};
use crate::usage::Usage;
use crate::workloads::{self, Change, Workload};
use crate::{Case, Result, proxy};

pub const CASES: &[Case] = &[
    ("speed-orders", |lab, report| against_replication(lab, report, &orders(lab), (Some(2.7), Some(4.0)))),
    ("speed-statements", against_statements),
    ("speed-inserts", against_copy),
    ("speed-updates", |lab, report| {
        against_replication(lab, report, &workloads::updates(lab.sized(300_000), lab.sized(1_000_000)), AS_FAST)
    }),
    ("speed-purge", |lab, report| {
        against_replication(lab, report, &workloads::purge(lab.sized(400_000), lab.sized(1_000_000)), AS_FAST)
    }),
    ("speed-tables", |lab, report| {
        against_replication(lab, report, &workloads::thin(300, lab.sized(200)), (Some(1.5), Some(2.0)))
    }),
    ("speed-columns", |lab, report| {
        against_replication(lab, report, &workloads::wide(200, lab.sized(20_000)), AS_FAST)
    }),
    ("speed-distance", across_a_slow_link),
    ("speed-load", load),
    ("speed-jobs", several_jobs),
];

const SPEED: Section = Section {
    title: "Speed",
    columns: &["Workload", "Baseline", "Its time", "jrnsync", "Ratio", "Must reach", "Aim", "CPU: jrnsync + replica"],
};

pub type Side<'a> = &'a dyn Fn(&Database) -> Result<Usage>;
/// The ratio that must be reached, and the aim.
pub type Goal = (Option<f64>, Option<f64>);

const AS_FAST: Goal = (Some(1.0), Some(2.0));

pub fn orders(lab: &Lab) -> Workload {
    workloads::order_entry(lab.sized(40_000))
}

fn against_replication(lab: &Lab, report: &mut Report, workload: &Workload, goal: Goal) -> Result<()> {
    let stage = lab.stage(workload)?;
    let publisher = Publisher::new(lab, &stage)?;
    let usages =
        race(lab, &stage, &|replica| catch_up(&stage, replica), &|replica| publisher.drain_into(replica), lab.runs)?;
    row(report, &workload.title, "logical replication", usages, goal);
    Ok(())
}

fn against_statements(lab: &Lab, report: &mut Report) -> Result<()> {
    let workload = orders(lab);
    let stage = lab.stage(&workload)?;
    let statements = |replica: &Database| baselines::execute(replica, &workload, false);
    // It takes so long that once must do.
    let usages = race(lab, &stage, &|replica| catch_up(&stage, replica), &statements, 1)?;
    row(report, &workload.title, "a statement a row", usages, (Some(10.0), Some(20.0)));
    Ok(())
}

fn against_copy(lab: &Lab, report: &mut Report) -> Result<()> {
    let workload = workloads::inserts(lab.sized(600_000));
    let (stage, table) = (lab.stage(&workload)?, &workload.tables[0]);
    let rows = baselines::copy_out(&Publisher::new(lab, &stage)?.database, table)?;
    let copy = |replica: &Database| baselines::copy_in(replica, table, &rows);
    let usages = race(lab, &stage, &|replica| catch_up(&stage, replica), &copy, lab.runs)?;
    row(report, &workload.title, "binary COPY", usages, (Some(0.9), Some(1.0)));
    Ok(())
}

fn across_a_slow_link(lab: &Lab, report: &mut Report) -> Result<()> {
    let workload = orders(lab);
    let stage = lab.stage(&workload)?;
    let link = |milliseconds| proxy::delaying(lab.replica.port(), Duration::from_millis(milliseconds));
    let (far, near) = (link(20)?, link(0)?);
    let through = |port: u16, replica: &Database| {
        let target = replica.url().replace(&format!(":{}/", lab.replica.port()), &format!(":{port}/"));
        replica.measure(jrnsync("catch-up", &stage.extracts, &target).arg(stage.extracts.path("changes")))
    };
    let usages = race(lab, &stage, &|replica| through(far, replica), &|replica| through(near, replica), lab.runs)?;
    row(report, "Order entry, 20 ms of round trip", "jrnsync with no delay", usages, (Some(0.5), Some(0.9)));
    Ok(())
}

fn load(lab: &Lab, report: &mut Report) -> Result<()> {
    let workload = workloads::inserts(lab.sized(600_000));
    let (stage, table) = (lab.stage(&workload)?, &workload.tables[0]);
    let (mut records, mut csv) = (Vec::new(), csv::Writer::from_writer(Vec::new()));
    csv.write_record(table.columns.iter().map(|name| name.to_uppercase()))?;
    for row in (workload.changes)().flatten().filter_map(|change| change.after) {
        records.extend(table.table.record(1, &row).image);
        csv.write_record(row.iter().map(|value| baselines::text(value).unwrap_or_default().into_owned()))?;
    }
    let loaded = lab.copy(&stage.template)?;
    catch_up(&stage, &loaded)?;
    let rows = baselines::copy_out(&loaded, table)?;
    for (form, name, bytes) in [("raw records", "copy", records), ("CSV", "copy.csv", csv.into_inner()?)] {
        let path = stage.extracts.path(name);
        std::fs::write(&path, bytes)?;
        let load = |replica: &Database| {
            let mut load = jrnsync("load", &stage.extracts, &replica.url());
            replica.measure(load.args(["--table", &table.table.source()]).arg(&path))
        };
        let usages = race(lab, &stage, &load, &|replica| baselines::copy_in(replica, table, &rows), lab.runs)?;
        let title = format!("`load` of {} rows from {form}", thousands(lab.sized(600_000)));
        row(report, &title, "binary COPY", usages, (Some(0.7), None));
    }
    Ok(())
}

fn several_jobs(lab: &Lab, report: &mut Report) -> Result<()> {
    let workload = workloads::library(50, lab.sized(20_000));
    let (stage, mut copies) = (lab.stage(&workload)?, vec![Vec::new(); workload.tables.len()]);
    for Change { table, after, .. } in (workload.changes)().flatten() {
        copies[table].extend(after.into_iter().flat_map(|row| workload.tables[table].table.record(1, &row).image));
    }
    let folder = stage.extracts.path("copies");
    std::fs::create_dir(&folder)?;
    for (shape, records) in workload.tables.iter().zip(copies) {
        std::fs::write(folder.join(shape.table.source().replace('/', ".") + ".bin"), records)?;
    }
    let with = |flags: &[&str], replica: &Database| {
        let run = |command| replica.measure(jrnsync(command, &stage.extracts, &replica.url()).args(flags).arg(&folder));
        Ok(run("load")?.then(run("verify")?))
    };
    let usages = race(lab, &stage, &|replica| with(&[], replica), &|replica| with(&["--jobs=1"], replica), lab.runs)?;
    row(report, &format!("`load` and `verify` of {}", workload.title), "`--jobs 1`", usages, (Some(1.4), Some(2.0)));
    Ok(())
}

pub fn catch_up(stage: &Stage, replica: &Database) -> Result<Usage> {
    replica.catch_up(&stage.extracts, &stage.extracts.path("changes"))
}

/// Fails unless every run ends with the same rows, and with no fault.
pub fn race(lab: &Lab, stage: &Stage, ours: Side, baseline: Side, baseline_runs: usize) -> Result<[Usage; 2]> {
    let (mut usages, mut first_rows) = ([Vec::new(), Vec::new()], None);
    for run in 0..lab.runs {
        for (side, usages) in [ours, baseline].iter().zip(&mut usages).take(if run < baseline_runs { 2 } else { 1 }) {
            let replica = lab.copy(&stage.template)?;
            usages.push(side(&replica)?);
            replica.confirm("SELECT count(*) FROM jrnsync.faults", 0)?;
            let rows = replica.digest(&stage.workload.tables)?;
            if *first_rows.get_or_insert_with(|| rows.clone()) != rows {
                return Err("the runs end with different rows".into());
            }
        }
    }
    Ok(usages.map(|usages| Usage::typical(&usages)))
}

pub fn row(report: &mut Report, workload: &str, name: &str, [ours, baseline]: [Usage; 2], (must, aim): Goal) {
    eprintln!("{:.0} MiB; the baseline took {:.2} s of the replica's CPU", ours.peak_mib, baseline.server_cpu);
    let ratio = baseline.elapsed / ours.elapsed;
    let ratio = report.judged(format!("{ratio:.2}×"), must.is_none_or(|must| ratio >= must));
    let [must, aim] = [must, aim].map(|goal| goal.map(|goal| format!("{goal}×")).unwrap_or_default());
    let (times, cpu) = ([baseline.elapsed, ours.elapsed].map(seconds), cpu(ours));
    report.row(SPEED, &[workload, name, &times[0], &times[1], &ratio, &must, &aim, &cpu]);
}

pub fn cpu(usage: Usage) -> String {
    format!("{:.2} + {:.2} s", usage.own_cpu, usage.server_cpu)
}
