//! `jrnsync catch-up`

use std::path::PathBuf;
use std::process::ExitCode;

use indicatif::{ProgressBar, ProgressStyle};

use super::applying::ApplyArgs;
use super::output::{Table, printable, say, thousands};
use super::overview::{self, SCREENFUL};
use super::status::position;
use crate::error::Result;
use crate::journal::Point;
use crate::pipeline::{CatchUp, Progress, Report};
use crate::schema::Maps;

#[derive(clap::Args)]
pub struct Args {
    /// DSPJRN outfiles or CSV exports of DISPLAY_JOURNAL, plain or gzipped, in any order
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Apply only what was committed at or before this time or sequence number
    #[arg(long, value_name = "TIME|SEQUENCE")]
    until: Option<Point>,

    /// Apply every entry as it stands, for an extract that has no C entries
    #[arg(long)]
    no_commit_entries: bool,

    /// Write the metrics to this file, for node_exporter's textfile collector
    #[arg(long, value_name = "FILE")]
    metrics_file: Option<PathBuf>,

    #[command(flatten)]
    applying: ApplyArgs,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let reading = args.applying.reading.options()?;
    let (folder, replica) = (&args.applying.maps, &args.applying.replica);
    // The run takes a library's maps from the replica, so they are asked for only to see that there are any.
    let maps = match folder.maps.as_deref().filter(|path| !Maps::is_empty_folder(path)) {
        Some(path) => reading.load_maps_for(path, &args.files)?,
        None => folder.load(replica).await.map(|_| Maps::default())?,
    };
    let mut settings = args.applying.settings(false)?;
    settings.rules.no_commit_entries = args.no_commit_entries;
    if args.no_commit_entries {
        tracing::warn!("--no-commit-entries: the extract's end may fall inside a source transaction");
    }
    let catch_up = CatchUp {
        files: args.files,
        reading,
        maps,
        settings,
        until: args.until,
        zone: args.applying.zone.zone(),
        metrics_file: args.metrics_file,
    };
    let bar = progress_bar();
    let show = |event: &Progress| match event {
        Progress::Planned { entries } => {
            bar.set_length(bar.position() + entries);
            bar.set_message("applying");
        }
        Progress::Committed { counters, .. } => bar.inc(counters.entries),
    };
    let outcome = catch_up.run(show).await;
    bar.finish_and_clear();
    let report = outcome?;
    summarize(&report);
    report.halt.map_or(Ok(ExitCode::SUCCESS), Err)
}

fn progress_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {msg} {wide_bar} {human_pos}/{human_len} entries, {eta} left");
    let bar =
        ProgressBar::new(0).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar())).with_message("checking");
    if !bar.is_hidden() {
        bar.enable_steady_tick(std::time::Duration::from_millis(120));
    }
    bar
}

pub fn summarize(report: &Report) {
    let counters = &report.counters;
    let open = report.open_cycles.len();
    say!(
        "Transactions  {} committed, {} rolled back, {} still open",
        thousands(counters.committed),
        thousands(counters.rolled_back),
        thousands(open)
    );
    say!("Position      {}", position(report.last_entry));
    let faults: Vec<_> =
        counters.faults.iter().map(|(kind, count)| format!("{} {}", thousands(count), kind.name())).collect();
    match faults.is_empty() {
        true => say!("Faults        none: no repairs, no invalid values"),
        false => say!("Faults        {} (see jrnsync.faults)", faults.join(", ")),
    }
    if !counters.unmapped.is_empty() {
        let mut tables: Vec<_> =
            counters.unmapped.iter().take(10).map(|(table, count)| format!("{table} ({})", thousands(count))).collect();
        tables.extend(
            (counters.unmapped.len() > 10).then(|| format!("and {} more (see status)", counters.unmapped.len() - 10)),
        );
        say!("No map for    {}", printable(&tables.join(", ")));
    }
    let seconds = report.took.as_secs_f64();
    match counters.entries {
        0 => say!("Read          nothing new, in {seconds:.2} s"),
        entries => say!(
            "Read          {} new entries in {seconds:.2} s, {} a second",
            thousands(entries),
            thousands((entries as f64 / seconds) as u64)
        ),
    }
    if counters.tables.len() > SCREENFUL {
        let verdicts: Vec<_> = report.states.iter().map(|(table, state)| (table, state.verdict())).collect();
        let [inserted, updated, deleted] = counters
            .tables
            .values()
            .fold([0; 3], |[inserts, updates, deletes], counts| {
                [inserts + counts.inserts, updates + counts.updates, deletes + counts.deletes]
            })
            .map(thousands);
        let changed = thousands(counters.tables.len());
        say!("Rows          {inserted} inserted, {updated} updated and {deleted} deleted, in {changed} tables");
        say!("Tables        {}", overview::totals(verdicts.iter().map(|(_, verdict)| verdict)));
        overview::say_reasons(verdicts.iter().map(|(table, verdict)| (*table, verdict)));
    } else if !counters.tables.is_empty() {
        let mut table = Table::new(["Table", "Inserted", "Updated", "Deleted", "Cleared", "Held", "State"]);
        for (name, counts) in &counters.tables {
            let numbers = [counts.inserts, counts.updates, counts.deletes, counts.clears, counts.held].map(thousands);
            let state = report.states.get(name).map_or("", |state| state.verdict().name());
            table.row([name.to_string()].into_iter().chain(numbers).chain([state.to_owned()]));
        }
        say!("\n{table}");
    }
}
