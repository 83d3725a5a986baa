//! `jrnsync inspect`

mod json;
mod text;
mod undo;

use std::path::PathBuf;
use std::process::ExitCode;

use super::output;
use super::reading::ReadArgs;
use crate::error::Result;
use crate::journal::{Entry, Point};
use crate::name::ObjectName;
use crate::pipeline::inspect::{Change, CycleOutcome, Filter, Listing};
use crate::source::Extract;

/// Output is written in pieces of about this size, rather than line by line.
const PIECE: usize = 64 * 1024;

#[derive(clap::Args)]
pub struct Args {
    /// DSPJRN outfiles or CSV exports of one journal, plain or gzipped
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// The folder of schema maps, to show the values of rows
    #[arg(long, value_name = "DIR")]
    maps: Option<PathBuf>,

    /// Only entries about this table; can be repeated
    #[arg(long, value_name = "LIB/FILE", value_parser = ObjectName::typed)]
    table: Vec<ObjectName>,

    /// Only entries of this commit cycle; can be repeated, or list several with commas
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    cycle: Vec<u64>,

    /// Only entries at or after this point
    #[arg(long, value_name = "TIME|SEQUENCE")]
    from: Option<Point>,

    /// Only entries at or before this point
    #[arg(long, value_name = "TIME|SEQUENCE")]
    to: Option<Point>,

    /// Print the framing and the counts, without the entries
    #[arg(long)]
    summary: bool,

    /// Print one JSON document
    #[arg(long)]
    json: bool,

    /// Print the Db2 for i SQL that reverses the cycles given with --cycle
    #[arg(long, requires_all = ["cycle", "maps"], conflicts_with_all = ["table", "from", "to", "summary", "json"])]
    undo: bool,

    #[command(flatten)]
    reading: ReadArgs,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let options = args.reading.options()?;
    let maps =
        args.maps.as_deref().map(|folder| options.load_maps_for(folder, &args.files)).transpose()?.unwrap_or_default();
    let extracts = args.files.iter().map(|path| Extract::open(path, &options)).collect::<Result<_>>()?;
    if args.undo {
        return undo::run(extracts, &maps, &args.cycle).map(|()| ExitCode::SUCCESS);
    }
    let filter = Filter { tables: args.table, cycles: args.cycle, from: args.from, to: args.to };
    let listing = Listing::new(extracts, filter)?;
    let report: &mut dyn Report = if args.json { &mut json::Json::default() } else { &mut text::Text };
    let mut out = String::new();
    report.summary(&listing, !args.summary, &mut out);
    if !args.summary {
        listing.entries(&maps, |entry, outcome, change| {
            report.entry(entry, outcome, change, &mut out);
            write_piece(&mut out);
            !output::is_closed()
        })?;
        report.end(&mut out);
    }
    output::write(format_args!("{out}"));
    Ok(ExitCode::SUCCESS)
}

/// The words, for people or for programs.
trait Report {
    fn summary(&mut self, listing: &Listing, entries_follow: bool, out: &mut String);
    fn entry(&mut self, entry: &Entry, outcome: Option<CycleOutcome>, change: Option<&Change<'_>>, out: &mut String);
    fn end(&mut self, _out: &mut String) {}
}

fn write_piece(out: &mut String) {
    if out.len() >= PIECE {
        output::write(format_args!("{out}"));
        out.clear();
    }
}

fn outcome_words(outcome: CycleOutcome) -> &'static str {
    match outcome {
        CycleOutcome::Committed => "committed",
        CycleOutcome::RolledBack => "rolled back",
        CycleOutcome::PartlyRolledBack => "partly rolled back",
        CycleOutcome::Undone => "undone to a savepoint",
        CycleOutcome::Open => "open",
        CycleOutcome::Unknown => "unknown",
    }
}
