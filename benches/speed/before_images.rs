//! What `--check-before-images` costs.

use crate::comparisons::{catch_up, cpu, orders, race};
use crate::lab::{Database, Lab, jrnsync};
use crate::limits::memory;
use crate::report::{Report, Section, seconds};
use crate::workloads::{self, Workload};
use crate::{Case, Result};

pub const CASES: &[Case] = &[
    ("before-images-orders", |lab, report| cost(lab, report, &orders(lab))),
    ("before-images-updates", |lab, report| {
        cost(lab, report, &workloads::updates(lab.sized(300_000), lab.sized(1_000_000)))
    }),
];

const COST: Section = Section {
    title: "Checking before-images",
    columns: &["Workload", "Without", "With", "Cost", "CPU without", "CPU with", "Cost in CPU", "Peak memory"],
};

fn cost(lab: &Lab, report: &mut Report, workload: &Workload) -> Result<()> {
    let stage = lab.stage(workload)?;
    let checking = |replica: &Database| {
        let mut command = jrnsync("catch-up", &stage.extracts, &replica.url());
        replica.measure(command.arg("--check-before-images").arg(stage.extracts.path("changes")))
    };
    let usages @ [_, with] = race(lab, &stage, &|replica| catch_up(&stage, replica), &checking, lab.runs)?;
    let more = |[without, with]: [f64; 2]| format!("**{:+.0}%**", (with / without - 1.0) * 100.0);
    let (times, cpus) = (usages.map(|usage| seconds(usage.elapsed)), usages.map(cpu));
    let cost = more(usages.map(|usage| usage.elapsed));
    let (cpu_cost, memory) = (more(usages.map(|usage| usage.own_cpu + usage.server_cpu)), memory(report, with));
    report.row(COST, &[&workload.title, &times[0], &times[1], &cost, &cpus[0], &cpus[1], &cpu_cost, &memory]);
    Ok(())
}
