//! Measures the real binary against PostgreSQL's own ways of applying the same changes, and prints Markdown.

mod baselines;
mod before_images;
mod comparisons;
mod extracts;
mod feed;
mod inputs;
mod lab;
mod library;
mod limits;
mod live;
mod proxy;
mod report;
mod schemas;
#[path = "../../tests/it/stand_in/mod.rs"]
#[allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]
mod stand_in;
mod usage;
mod watching;
mod way_back;
mod workloads;

use std::process::ExitCode;

use clap::Parser;
use jrnsync::demo::writer;

use crate::lab::Lab;
use crate::report::Report;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
type Case = (&'static str, fn(&Lab, &mut Report) -> Result<()>);

#[derive(Parser)]
#[command(bin_name = "cargo bench --")]
struct Options {
    /// Run only the cases whose name contains one of these
    names: Vec<String>,

    /// How often each side of a comparison runs
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,

    /// The size of the workloads, in percent. The goals are for 100
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=1000))]
    size: u32,

    /// Print the names of the cases
    #[arg(long)]
    list: bool,

    /// Cargo passes this, unless it is running tests.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    let is_wanted = |name: &str| options.names.is_empty() || options.names.iter().any(|part| name.contains(part));
    let mut cases = [
        comparisons::CASES,
        schemas::CASES,
        inputs::CASES,
        limits::CASES,
        watching::CASES,
        feed::CASES,
        before_images::CASES,
        library::CASES,
        live::CASES,
        way_back::CASES,
    ]
    .concat();
    cases.retain(|(name, _)| is_wanted(name));
    if options.list || !options.bench {
        cases.iter().for_each(|(name, _)| println!("{name}"));
        return Ok(ExitCode::SUCCESS);
    }
    if cases.is_empty() {
        return Err("no case has such a name: see --list".into());
    }
    let (lab, mut report) = (Lab::start(options.runs.into(), options.size)?, Report::default());
    let mut failed = false;
    for (name, case) in cases {
        eprintln!("{name}");
        if let Err(error) = case(&lab, &mut report) {
            eprintln!("{name} failed: {error}");
            failed = true;
        }
    }
    println!("{}\n{report}", lab.describe()?);
    Ok(if failed || report.has_misses() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
