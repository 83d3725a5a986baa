//! `jrnsync failback`

use std::collections::BTreeMap;
use std::process::ExitCode;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use super::copying::{CopyArgs, Failures, keep_replicated, progress};
use super::output::{self, printable, say, some_names, thousands};
use crate::error::{Error, Result};
use crate::pipeline::Settings;
use crate::pipeline::copies::{MappedCopy, Origin};
use crate::pipeline::failback::{Compared, Failback, Script};
use crate::replica::Status;
use crate::schema::Maps;
use crate::source::live::{Host, Server};
use crate::verdict::TableVerdict;

const INTRODUCTION: &str = "\
-- Db2 for i. It makes the tables equal to the replica's, and passes over a row that has changed since its copy.
-- RUNSQLSTM SRCSTMF('/tmp/failback.sql') COMMIT(*CHG) NAMING(*SQL) DATFMT(*ISO) TIMFMT(*ISO) DECMPT(*PERIOD) \
SRTSEQ(*HEX) OPTION(*ERRLIST)
";

/// The flags of `verify` that make no difference here are taken, so that one command line serves both.
#[derive(clap::Args)]
#[command(mut_arg("as_of", |arg| arg.hide(true)), mut_arg("jobs", |arg| arg.hide(true)))]
pub struct Args {
    /// Run the statements on --system under commitment control, and compare again
    #[arg(long)]
    yes: bool,

    /// Also for tables that are not proven, whose source may then lose rows that the replica never had
    #[arg(long, requires = "yes")]
    force: bool,

    #[command(flatten)]
    copy: CopyArgs,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let (maps, mut copies) = args.copy.maps_and_copies().await?;
    let host = args.yes.then(|| host_to_change(&copies)).transpose()?;
    let (settings, _) = args.copy.replica.existing("fail back").await?;
    let failback = Failback::begin(&settings).await?;
    if args.copy.table.is_empty() {
        keep_replicated(&mut copies, |(map, _)| map.source, &failback.status().stored);
    }
    match (failback.status().stored.promoted_at, &host) {
        (None, Some(_)) => {
            return Err(Error::halted(
                "the replica is not promoted, so the source may be ahead of it. Nothing was changed: promote first, or \
                 leave out --yes and read the script",
            ));
        }
        (None, None) => tracing::warn!("the replica is not promoted, so the script undoes whatever it has not got yet"),
        (Some(_), Some(_)) if !args.force => require_proven(failback.status(), &copies)?,
        (Some(_), _) => {}
    }
    let (tables, script) = compare(failback, &copies).await?;
    warn_of_absent_children(&maps, &tables);
    match host {
        None => print(&tables, script).map(|()| ExitCode::SUCCESS),
        Some(host) => apply(&host, &tables, script, &settings, &copies).await,
    }
}

fn host_to_change(copies: &[MappedCopy]) -> Result<Host> {
    match copies.first() {
        Some((_, Origin::Live { host, .. })) if host.server() == Server::Database => Ok(host.clone()),
        _ => Err(Error::usage("--yes needs --system, and no FILE. Leave it out to get a script for RUNSQLSTM")),
    }
}

fn require_proven(status: &Status, copies: &[MappedCopy]) -> Result<()> {
    let is_doubted = |table: &_| status.verdict.tables.get(table).is_some_and(|it| *it != TableVerdict::Proven);
    match &copies.iter().map(|(map, _)| map.source).filter(is_doubted).collect::<Vec<_>>()[..] {
        [] => Ok(()),
        doubted => Err(Error::halted(format!(
            "not proven: {}. The source would lose any row that the replica never had. Nothing was changed: read the \
             script that comes without --yes, and then add --force, or choose tables with --table",
            some_names(doubted)
        ))),
    }
}

/// Goes through all tables, so that one run names all that is wrong.
async fn compare(mut failback: Failback, copies: &[MappedCopy]) -> Result<(Vec<Compared>, Script)> {
    let mut failures = Failures::default();
    for (map, origin) in copies {
        if let Err(error) = failback.compare(map, origin, &progress(&MultiProgress::new(), map.source)).await {
            failures.add(error)?;
        }
    }
    failures.finish()?;
    failback.finish()
}

fn warn_of_absent_children(maps: &Maps, tables: &[Compared]) {
    let removed: BTreeMap<_, _> = tables.iter().map(|table| (table.map.source, table.removed)).collect();
    for child in maps.iter().filter(|map| !removed.contains_key(&map.source)) {
        for key in child.foreign_keys.iter().filter(|key| removed.get(&key.parent).is_some_and(|&rows| rows > 0)) {
            tracing::warn!(
                "{}: rows are removed, and its child {} is not in this run. The foreign key may refuse that, or delete \
                 or change the child's rows. Give both tables to one run",
                key.parent,
                child.source
            );
        }
    }
}

/// A line for each table that differs, and one for the rest.
fn summary(tables: &[Compared]) -> Vec<String> {
    let (equal, differing): (Vec<_>, Vec<_>) = tables.iter().partition(|table| table.differences() == 0);
    let line = |table: &Compared| {
        let [removed, changed, added] = [table.removed, table.changed, table.added].map(thousands);
        let unsure = match table.only_emptied {
            0 => String::new(),
            count => format!("; {} of the changes only set an empty string", thousands(count)),
        };
        format!("{}: {removed} rows to remove, {changed} to change, {added} to add{unsure}", table.map.source)
    };
    let equal: Vec<_> = equal.iter().map(|table| table.map.source).collect();
    let rest = (!equal.is_empty()).then(|| format!("{}: no differences", some_names(&equal)));
    differing.into_iter().map(line).chain(rest).map(|line| printable(&line).into_owned()).collect()
}

fn print(tables: &[Compared], mut script: Script) -> Result<()> {
    let (mut out, mut line) = (INTRODUCTION.to_owned(), String::new());
    summary(tables).iter().for_each(|line| out.extend(["-- ", line, "\n"]));
    while let Some((sql, _)) = script.next(&mut line)?.filter(|_| !output::is_closed()) {
        out.extend([sql, ";\n"]);
        if out.len() > 64 << 10 {
            output::write(format_args!("{out}"));
            out.clear();
        }
    }
    say!("{out}COMMIT;");
    script.afterwards.iter().for_each(|sql| say!("{sql};"));
    if !script.afterwards.is_empty() {
        say!("COMMIT;");
    }
    Ok(())
}

async fn apply(
    host: &Host,
    tables: &[Compared],
    script: Script,
    settings: &Settings,
    copies: &[MappedCopy],
) -> Result<ExitCode> {
    summary(tables).iter().for_each(|line| say!("{line}"));
    let style = ProgressStyle::with_template("{spinner} {human_pos} statements run, in {elapsed}");
    let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
    let bar = bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
    script.run(host, &move |count| bar.set_position(count)).await?;
    say!("\nCommitted. Comparing again:");
    let again = async { compare(Failback::begin(settings).await?, copies).await };
    let (tables, _) = again.await.map_err(|error| error.at("the rows are committed, but could not be compared"))?;
    summary(&tables).iter().for_each(|line| say!("{line}"));
    if tables.iter().any(|table| table.differences() > 0) {
        say!("\nAn application still writes, or a trigger has acted at the source. Stop that, and run again.");
        return Ok(ExitCode::FAILURE);
    }
    say!("\nThe source equals the replica. `jrnsync rejoin` makes that a replica again.");
    Ok(ExitCode::SUCCESS)
}
