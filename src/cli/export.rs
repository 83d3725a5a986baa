//! `jrnsync export`

use std::path::PathBuf;
use std::process::ExitCode;

use indicatif::MultiProgress;

use super::copying::{Failures, chosen_maps, keep_replicated, progress};
use super::output::{printable, printable_lines, say, thousands};
use super::shared::{MapsArgs, ReplicaArgs};
use super::status;
use crate::error::{Error, Result};
use crate::name::ObjectName;
use crate::pipeline::export::{Export, Exported, Format};
use crate::pipeline::stop_signal;

const HOW_TO_RUN: &str = "\
To run a .clle file: CRTBNDCL PGM(QTEMP/LOAD) SRCSTMF('/tmp/LIB.FILE.clle'), and then CALL PGM(QTEMP/LOAD)";

#[derive(clap::Args)]
pub struct Args {
    /// The folder for the files, which is created if need be
    #[arg(long, value_name = "DIR")]
    out: PathBuf,

    /// What the files hold
    #[arg(long, value_enum)]
    format: Kind,

    /// A table to export; can be given several times [default: all]
    #[arg(long, value_name = "LIB/FILE", value_parser = ObjectName::typed)]
    table: Vec<ObjectName>,

    #[command(flatten)]
    maps: MapsArgs,

    #[command(flatten)]
    replica: ReplicaArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    /// The source's own bytes, as LIB.FILE.bin
    Records,
    /// UTF-8 with a header, as LIB.FILE.csv
    Csv,
}

/// A signal drops the work, and with it the files that are not whole.
pub async fn run(args: Args) -> Result<ExitCode> {
    let signal = stop_signal()?;
    tokio::select! {
        outcome = Box::pin(export(args)) => outcome,
        _ = signal => Err(Error::halted("stopped by a signal. Only the tables that are listed above were exported: run again")),
    }
}

async fn export(args: Args) -> Result<ExitCode> {
    let (_, mut wanted) = chosen_maps(&args.maps, &args.replica, &args.table).await?;
    let (settings, status) = args.replica.existing("export").await?;
    if args.table.is_empty() {
        keep_replicated(&mut wanted, |map| map.source, &status.stored);
    }
    let format = if let Kind::Csv = args.format { Format::Csv } else { Format::Records };
    let (mut export, mut failures) = (Export::begin(&settings, &args.out, format).await?, Failures::default());
    let (position, is_promoted) = export.position();
    let since = if is_promoted { ", and all that was written since the promotion" } else { "" };
    say!("As of {}{since}", status::position(position));
    let mut has_program = false;
    for map in &wanted {
        match export.table(map, &progress(&MultiProgress::new(), map.source)).await {
            Ok(exported) => {
                has_program |= exported.program.is_ok();
                report(map.source, &exported, wanted.len() == 1);
            }
            Err(error) => failures.add(error)?,
        }
    }
    if has_program {
        say!("\n{HOW_TO_RUN}");
    }
    failures.finish().map(|()| ExitCode::SUCCESS)
}

fn report(table: ObjectName, exported: &Exported, shows_program: bool) {
    let Exported { rows, files, program } = exported;
    let files = if files.is_empty() { "no file".to_owned() } else { files.join(", ") };
    say!("{}", printable(&format!("{table}: {} rows in {files}", thousands(rows))));
    match program {
        Ok(source) if shows_program => {
            let first = if table.is_data_area() { "Run" } else { "Transfer it to /tmp in binary mode, and run" };
            say!("\n{first} this, which is also in the .clle file:\n");
            say!("{}", printable_lines(source.trim_end()));
        }
        Ok(_) => {}
        Err(cause) => tracing::warn!("{table} gets no CL, since {cause}. Use the other format, or `jrnsync failback`"),
    }
}
