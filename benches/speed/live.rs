//! A live source through the database host server, against the same through Mapepire. Both are the tests' stand-in.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use jrnsync::demo::writer::{Entry, NO_CYCLE};

use crate::baselines::Session;
use crate::comparisons::race;
use crate::extracts::Extracts;
use crate::lab::{Database, Lab, Stage, jrnsync, wait_until};
use crate::limits::memory;
use crate::report::{Report, Section, seconds, thousands};
use crate::stand_in::{JOURNAL, PASSWORD, StandIn, Transport, USER};
use crate::usage::{self, Usage};
use crate::watching::Running;
use crate::workloads::{self, Change, Workload};
use crate::{Case, Result};

pub const CASES: &[Case] = &[
    // No transport could reach the goal here: COPY alone takes two thirds of Mapepire's time.
    ("live-load-narrow", |lab, report| load(lab, report, workloads::inserts(lab.sized(300_000)), None)),
    ("live-load-wide", |lab, report| load(lab, report, workloads::wide(200, lab.sized(20_000)), Some(TIMES_AS_FAST))),
    ("live-backlog", backlog),
];

type Run<'a> = &'a dyn Fn(&StandIn, &Database) -> Result<Usage>;

const LIVE: Section = Section {
    title: "A live host",
    columns: &["Work", "Mapepire", "Host server", "Ratio", "A second", "Must reach", "Peak memory"],
};
const TIMES_AS_FAST: f64 = 1.5;
const FAR: Duration = Duration::from_millis(50);
const ENTRIES_A_SECOND: u32 = 20_000;

/// Each evaluates a query once and keeps its result, since Db2's own work is the same for both.
fn hosts(entries: &[Entry]) -> [StandIn; 2] {
    [Transport::HostServer, Transport::Mapepire].map(|transport| {
        let host = StandIn::over(transport);
        host.system().keeps_results = true;
        host.system().append(entries);
        host
    })
}

fn from_host(command: &str, stage: &Stage, host: &StandIn, replica: &Database) -> Command {
    let mut jrnsync = jrnsync(command, &stage.extracts, &replica.url());
    jrnsync
        .arg(if host.transport == Transport::HostServer { "--system" } else { "--host" })
        .arg(host.address.to_string());
    jrnsync.args(["--user", USER, "--pin", &host.pin, "--journal", JOURNAL]).env("JRNSYNC_PASSWORD", PASSWORD);
    jrnsync
}

/// The first run is not timed, since the hosts evaluate their queries in it.
fn compare(lab: &Lab, stage: &Stage, hosts: &[StandIn; 2], run: Run) -> Result<[Usage; 2]> {
    hosts.iter().try_for_each(|host| run(host, &lab.copy(&stage.template)?).map(drop))?;
    race(lab, stage, &|replica| run(&hosts[0], replica), &|replica| run(&hosts[1], replica), lab.runs)
}

fn row(report: &mut Report, title: &str, count: u32, [ours, theirs]: [Usage; 2], must: Option<f64>) {
    let ratio = theirs.elapsed / ours.elapsed;
    let ratio = report.judged(format!("{ratio:.2}×"), must.is_none_or(|must| ratio >= must));
    let (rate, must) =
        ((f64::from(count) / ours.elapsed) as u32, must.map(|must| format!("{must}×")).unwrap_or_default());
    let (times, memory) = ([theirs, ours].map(|usage| seconds(usage.elapsed)), memory(report, ours));
    report.row(LIVE, &[title, &times[0], &times[1], &ratio, &thousands(rate), &must, &memory]);
}

fn load(lab: &Lab, report: &mut Report, mut workload: Workload, must: Option<f64>) -> Result<()> {
    let table = workload.tables[0].table.clone();
    let record =
        |change: Change| Some(table.record(change.rrn.into(), &change.after.filter(|_| change.before.is_none())?));
    let records: Vec<_> = (workload.changes)().flatten().filter_map(record).collect();
    (workload.seed, workload.changes) = (workloads::nothing(), workloads::nothing());
    let mut stage = lab.stage(&workload)?;
    // A load from a host needs a position.
    stage.extracts.journal.entry(NO_CYCLE, "U XX");
    let hosts = hosts(stage.extracts.journal.entries());
    let first = stage.extracts.write("first", |_| Ok(()))?;
    stage.template.catch_up(&stage.extracts, &first)?;
    let member = table.source().replace("SHOP/", "");
    hosts.iter().for_each(|host| host.system().set_rows(&table, &member, &records));
    let usages =
        compare(lab, &stage, &hosts, &|host, replica| replica.measure(&mut from_host("load", &stage, host, replica)))?;
    let (rows, columns) = (records.len() as u32, workload.tables[0].columns.len());
    row(report, &format!("`load` of {} rows of {columns} columns", thousands(rows)), rows, usages, must);
    Ok(())
}

fn backlog(lab: &Lab, report: &mut Report) -> Result<()> {
    let workload = workloads::order_entry(lab.sized(20_000));
    let (mut extracts, template) = (Extracts::new(&workload.tables)?, lab.empty(&lab.replica)?);
    extracts.kept = Some(Vec::new());
    let seed = extracts.of("seed", (workload.seed)())?;
    template.seed(&extracts, &seed)?;
    // The host's journal begins with the replica's position.
    extracts.kept.iter_mut().for_each(|kept| drop(kept.drain(..kept.len() - 1)));
    extracts.of("changes", (workload.changes)())?;
    let (entries, last) = (extracts.kept.take().unwrap_or_default(), extracts.journal.sequence());
    let (count, hosts, stage) =
        (entries.len() as u32 - 1, hosts(&entries), Stage { workload: &workload, extracts, template });
    let follow = |host: &StandIn, replica: &Database| {
        let (mut sync, session) = (from_host("sync", &stage, host, replica), Session::open(replica)?);
        sync.args(["--listen", "127.0.0.1:0", "--log-level", "error"]).stdout(Stdio::null());
        let (started, sync) = (Instant::now(), Running(sync.spawn()?));
        let reached = format!("SELECT FROM jrnsync.subscriptions WHERE head #>> '{{position, sequence}}' = '{last}'");
        wait_until(Duration::from_millis(5), || session.has_rows(&reached))?;
        let peak_mib = usage::peak_mib(sync.0.id()).ok_or("sync has ended")?;
        Ok(Usage { elapsed: started.elapsed().as_secs_f64(), peak_mib, ..Usage::default() })
    };
    let title = format!("`sync` reads and applies a backlog of {} entries", thousands(count));
    row(report, &title, count, compare(lab, &stage, &hosts, &follow)?, None);

    hosts[0].system().delay = FAR;
    let far = follow(&hosts[0], &lab.copy(&stage.template)?)?;
    let rate = (f64::from(count) / far.elapsed) as u32;
    let (rate, memory) = (report.judged(thousands(rate), rate >= ENTRIES_A_SECOND), memory(report, far));
    let title = "The same, with 50 ms of round trip";
    report.row(LIVE, &[title, "", &seconds(far.elapsed), "", &rate, &thousands(ENTRIES_A_SECOND), &memory]);

    hosts[0].system().delay = Duration::ZERO;
    std::fs::remove_dir_all(stage.extracts.maps())?;
    workloads::stock("OTHER").table.write_map(stage.extracts.maps())?;
    let title = "`sync` only reads that backlog, whose tables have no maps";
    row(report, title, count, compare(lab, &stage, &hosts, &follow)?, Some(TIMES_AS_FAST));
    Ok(())
}
