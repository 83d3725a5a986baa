//! `jrnsync inspect`

mod json;
mod outcomes;
mod survey;
mod text;
mod undo;
mod values;

use std::path::PathBuf;
use std::process::ExitCode;

use self::outcomes::Outcome;
use self::survey::{Filter, Survey};
use self::values::{Change, Changes};
use super::output;
use super::reading::ReadArgs;
use crate::error::Result;
use crate::journal::{Entry, Point};
use crate::name::ObjectName;
use crate::schema::Maps;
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
    let maps = args.maps.as_deref().map(Maps::load).transpose()?.unwrap_or_default();
    let extracts = args.files.iter().map(|path| Extract::open(path, &options)).collect::<Result<_>>()?;
    let extracts = oldest_first(extracts)?;
    if args.undo {
        return undo::run(&extracts, &maps, &args.cycle).map(|()| ExitCode::SUCCESS);
    }
    let filter = Filter { tables: args.table, cycles: args.cycle, from: args.from, to: args.to };
    let survey = Survey::take(&extracts, &filter)?;
    let report: &mut dyn Report = if args.json { &mut json::Json::default() } else { &mut text::Text };
    let mut out = String::new();
    report.summary(&survey, !args.summary, &mut out);
    if !args.summary {
        let (mut cycles, mut changes) = (survey.outcomes.reread(), Changes::new(&maps));
        each_entry(&extracts, |_, entry| {
            let outcome = cycles.outcome(entry);
            if filter.admits(entry) {
                report.entry(entry, outcome, changes.decode(entry).as_ref(), &mut out);
                write_piece(&mut out);
            }
            Ok(())
        })?;
        report.end(&mut out);
    }
    output::write(format_args!("{out}"));
    Ok(ExitCode::SUCCESS)
}

/// The words, for people or for programs.
trait Report {
    fn summary(&mut self, survey: &Survey<'_>, entries_follow: bool, out: &mut String);
    fn entry(&mut self, entry: &Entry, outcome: Option<Outcome>, change: Option<&Change<'_>>, out: &mut String);
    fn end(&mut self, _out: &mut String) {}
}

fn write_piece(out: &mut String) {
    if out.len() >= PIECE {
        output::write(format_args!("{out}"));
        out.clear();
    }
}

fn oldest_first(extracts: Vec<Extract>) -> Result<Vec<Extract>> {
    let start = |extract: Extract| {
        let mut first = Entry::default();
        extract.entries()?.read(&mut first)?;
        Ok(((first.time.at_latest().0 / 1_000_000, first.sequence), extract))
    };
    let mut starts = extracts.into_iter().map(start).collect::<Result<Vec<_>>>()?;
    starts.sort_by_key(|(start, _)| *start);
    Ok(starts.into_iter().map(|(_, extract)| extract).collect())
}

/// Visits each entry with the index of its extract, until nobody reads the output.
fn each_entry(extracts: &[Extract], mut visit: impl FnMut(usize, &Entry) -> Result<()>) -> Result<()> {
    let mut entry = Entry::default();
    for (index, extract) in extracts.iter().enumerate() {
        let mut entries = extract.entries()?;
        while !output::is_closed() && entries.read(&mut entry)? {
            visit(index, &entry)?;
        }
    }
    Ok(())
}
