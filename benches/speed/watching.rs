//! `sync --watch`: how soon an extract's rows are in the replica, and what waiting costs.

use std::fs;
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use jrnsync::demo::writer::NO_CYCLE;

use crate::baselines::Session;
use crate::extracts::Extracts;
use crate::lab::{Lab, jrnsync, wait_until};
use crate::limits::growth_row;
use crate::report::{Report, Section, median, seconds, thousands};
use crate::usage::Usage;
use crate::workloads::{self, Change, line};
use crate::{Case, Result, usage};

pub const CASES: &[Case] = &[
    ("watch-few", |lab, report| watch(lab, report, 1)),
    ("watch-many", |lab, report| watch(lab, report, lab.sized(100_000))),
    ("watch-tables", many_tables),
];

const WATCHING: Section = Section {
    title: "Watching a folder",
    columns: &["Applied files in it", "From arrival to rows (under 250 ms)", "Idle CPU (under 1%)", "Peak memory"],
};

const ARRIVALS: u32 = 15;
const ROWS_AN_ARRIVAL: u32 = 20;
const IDLE: Duration = Duration::from_secs(15);

pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn watch(lab: &Lab, report: &mut Report, files: u32) -> Result<()> {
    let (Usage { elapsed: delay, peak_mib: memory, .. }, idle) = arrivals(lab, files, 1, IDLE)?;
    let figures = [
        (seconds(delay), delay < 0.25),
        (format!("{idle:.1}%"), idle < 1.0),
        (format!("{memory:.0} MiB"), memory <= 200.0),
    ];
    let [delay, idle, memory] = figures.map(|(figure, is_met)| report.judged(figure, is_met));
    report.row(WATCHING, &[&thousands(files), &delay, &idle, &memory]);
    Ok(())
}

fn many_tables(lab: &Lab, report: &mut Report) -> Result<()> {
    let many = lab.sized(3000);
    let title = format!("From arrival to rows in `sync`, with 3 and with {} tables mapped", thousands(many));
    growth_row(report, &title, arrivals(lab, 1, 3, Duration::ZERO)?.0, arrivals(lab, 1, many, Duration::ZERO)?.0, 2.0);
    Ok(())
}

/// The time that a small extract takes, and then the share of a core, in percent, that is used while `idle`.
fn arrivals(lab: &Lab, files: u32, mapped: u32, idle: Duration) -> Result<(Usage, f64)> {
    let others = (1..mapped).map(|number| workloads::stock(&format!("T{number}")));
    let tables: Vec<_> = std::iter::once(workloads::lines()).chain(others).collect();
    let (mut extracts, replica) = (Extracts::new(&tables)?, lab.empty(&lab.replica)?);
    let (folder, empty) = (extracts.path("inbox"), extracts.write("empty", |_| Ok(()))?);
    replica.catch_up(&extracts, &empty)?;
    fs::create_dir(&folder)?;
    let insert = |number| Change::insert(0, number + 1, line(number, 7));
    for number in 0..files {
        extracts.change(NO_CYCLE, &insert(number))?;
        extracts.format.write(folder.join(format!("old{number:06}")), &extracts.journal.take())?;
    }
    let mut sync = jrnsync("sync", &extracts, &replica.url());
    sync.args(["--listen", "127.0.0.1:0", "--log-level", "error", "--watch"]).arg(&folder);
    let (mut sync, session) = (Running(sync.stdout(Stdio::null()).spawn()?), Session::open(&replica)?);
    let process = sync.0.id();
    let mut await_line = |number: u32| {
        let query = format!("SELECT FROM shop.lines WHERE (ordno, lineno) = ({}, {})", number / 5, number % 5);
        wait_until(Duration::from_millis(2), || match sync.0.try_wait()? {
            None => session.has_rows(&query),
            Some(status) => Err(format!("sync ended: {status}").into()),
        })
    };
    await_line(files - 1)?;

    let mut delays = Vec::new();
    for arrival in 0..ARRIVALS {
        let first = files + arrival * ROWS_AN_ARRIVAL;
        let upload = extracts.of("upload", workloads::grouped(first..first + ROWS_AN_ARRIVAL, 5, insert)())?;
        // Uneven pauses keep arrivals from falling into step with a timer.
        sleep(Duration::from_millis(200 + u64::from(arrival) * 37));
        let started = Instant::now();
        fs::rename(upload, folder.join(format!("new{arrival}")))?;
        await_line(first + ROWS_AN_ARRIVAL - 1)?;
        delays.push(started.elapsed().as_secs_f64());
    }
    let before = usage::own_cpu(process)?;
    sleep(idle);
    let share = 100.0 * (usage::own_cpu(process)? - before) / idle.as_secs_f64();
    let peak_mib = usage::peak_mib(process).ok_or("sync has ended")?;
    replica.confirm("SELECT count(*) FROM shop.lines", files + ARRIVALS * ROWS_AN_ARRIVAL)?;
    Ok((Usage { elapsed: median(delays), peak_mib, ..Usage::default() }, share))
}
