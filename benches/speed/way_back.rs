//! `export` and `failback`, against the `load` of the same rows.

use crate::comparisons::cpu;
use crate::lab::{Database, Lab, Stage, jrnsync};
use crate::limits::memory;
use crate::report::{Report, Section, seconds, thousands};
use crate::usage::Usage;
use crate::{Case, Result, workloads};

pub const CASES: &[Case] = &[("way-back", way_back)];

const SHARE_OF_LOAD: f64 = 0.5;

const WAY_BACK: Section = Section {
    title: "The way back",
    columns: &["Command", "`load`", "Its time", "Ratio", "CPU: jrnsync + replica", "Peak memory"],
};

/// What applications have done since the copy, each in turn, and whether the goal holds for it.
const WORK: [(&str, &str, bool); 3] = [
    ("with no differences", "", true),
    ("3 in 100 of which differ", DAYS_WORK, true),
    ("all of which differ", "UPDATE shop.lines SET qty = qty + 1; VACUUM FULL shop.lines", false),
];
const DAYS_WORK: &str = "
DELETE FROM shop.lines WHERE ordno % 100 = 1; UPDATE shop.lines SET qty = qty + 1 WHERE ordno % 100 = 2;
INSERT INTO shop.lines SELECT -ordno, lineno, item, qty, price, due, note FROM shop.lines WHERE ordno % 100 = 3";

fn way_back(lab: &Lab, report: &mut Report) -> Result<()> {
    let count = lab.sized(600_000);
    let workload = workloads::inserts(count);
    let Stage { extracts, template, .. } = lab.stage(&workload)?;
    let replica = lab.copy(&template)?;
    replica.catch_up(&extracts, &extracts.path("changes"))?;
    replica.sql("VACUUM ANALYZE")?;
    let run = |database: &Database, command, flags: &[&str], folder| {
        database.measure(jrnsync(command, &extracts, &database.url()).args(flags).arg(extracts.path(folder)))
    };
    let mut row = |title: String, folder, has_goal: bool, ours: &dyn Fn() -> Result<Usage>| {
        let pair = |_| Ok((ours()?, run(&lab.copy(&template)?, "load", &[], folder)?));
        let (ours, loads): (Vec<_>, Vec<_>) = (0..lab.runs).map(pair).collect::<Result<_>>()?;
        let (ours, load) = (Usage::typical(&ours), Usage::typical(&loads).elapsed);
        let (is_met, ratio) = (load / ours.elapsed >= SHARE_OF_LOAD, format!("{:.2}×", load / ours.elapsed));
        let ratio = if has_goal { report.judged(ratio, is_met) } else { ratio };
        let memory = memory(report, ours);
        report.row(WAY_BACK, &[&title, &seconds(load), &seconds(ours.elapsed), &ratio, &cpu(ours), &memory]);
        Ok::<_, Box<dyn std::error::Error>>(())
    };
    let rows = thousands(count);
    for format in ["records", "csv"] {
        let export = || run(&replica, "export", &["--format", format, "--out"], format);
        row(format!("`export --format {format}` of {rows} rows"), format, true, &export)?;
        run(&replica, "verify", &[], format)?;
    }
    std::fs::create_dir(extracts.path("empty"))?;
    std::fs::write(extracts.path("empty").join("LINES.bin"), "")?;
    let into_empty = || run(&replica, "failback", &[], "empty");
    row(format!("`failback` of {rows} rows into an empty table"), "records", true, &into_empty)?;
    for (title, work, has_goal) in WORK {
        replica.sql(&format!("{work}; VACUUM ANALYZE"))?;
        row(format!("`failback` of {rows} rows, {title}"), "records", has_goal, &|| {
            run(&replica, "failback", &[], "records")
        })?;
    }
    Ok(())
}
