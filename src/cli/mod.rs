//! One file a command: arguments in, words out.

mod applying;
mod catch_up;
mod changes;
mod completions;
mod copying;
mod demo;
mod demo_library;
mod doctor;
mod doctor_report;
mod export;
mod failback;
mod feed;
mod host;
mod inspect;
mod library;
mod load;
mod logs;
mod manual;
mod map;
mod map_summary;
mod mark;
mod output;
mod overview;
mod promote;
mod reading;
mod receivers;
mod rejoin;
mod retire;
mod rules;
mod settings;
mod shared;
mod status;
mod status_check;
mod status_library;
mod sync;
mod verify;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::error::{Error, Result};

const EXIT_CODES: &str = "\
Exit codes:
  0  done
  1  verify found differences, or some are left after failback --yes
  2  wrong usage, map or configuration
  3  input refused, nothing of it applied
  4  source or replica unreachable, or the subscription is in use
  5  an operator must act; all before that point is applied";

/// Keeps a PostgreSQL disaster-recovery replica of IBM i tables by applying their journal
///
/// A flag such as --log-level can also come from the variable JRNSYNC_LOG_LEVEL or from the file that --config names,
/// unless it overrides a refusal or destroys data.
#[derive(Parser)]
#[command(name = "jrnsync", bin_name = "jrnsync", version, max_term_width = 120, after_long_help = EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// A TOML file of flags, with lines such as maps = "/etc/jrnsync/maps"
    #[arg(long, global = true, value_name = "FILE", help_heading = "Global options")]
    config: Option<PathBuf>,

    #[command(flatten)]
    logs: logs::Args,
}

#[derive(Subcommand)]
enum Command {
    /// Apply a sample journal to a throwaway PostgreSQL, and show the result
    Demo(demo::Args),
    /// Write one map a table from DDS, SQL DDL, a catalog export, a DSPFFD outfile or a live host
    Map(map::Args),
    /// Apply journal extracts to the replica, once
    CatchUp(catch_up::Args),
    /// Keep applying a live journal or the extracts in a folder, for mapped tables or whole libraries, and serve metrics
    Sync(Box<sync::Args>),
    /// Show the position and its age, open cycles, each table's state, and the command for the next extract
    Status(status::Args),
    /// List the entries of extracts and the rows that they change; needs no database
    Inspect(inspect::Args),
    /// Turn the change feed on or off, and list, add or drop its subscribers
    Feed(feed::Args),
    /// Print a subscriber's changes as JSON Lines, or publish them to RabbitMQ
    Changes(changes::Args),
    /// Hold a table's changes from now on; run it before copying a table that is in use
    Mark(mark::Args),
    /// Replace a table's rows with a copy from the source, and end its staleness
    Load(load::Args),
    /// Compare a copy from the source with the replica, and name the rows that differ
    Verify(verify::Args),
    /// Take a table that is no longer replicated out of its subscription, or remove the subscription; the rows stay
    #[command(alias = "forget")]
    Retire(retire::Args),
    /// Fail over: end applying, and report what was lost; without --yes, only rehearse
    Promote(promote::Args),
    /// Write the replica's tables as files for the IBM i, with the CL that loads them
    Export(export::Args),
    /// Print the SQL that makes the source's tables equal to the replica's; with --yes, run it
    Failback(failback::Args),
    /// Make a promoted subscription a replica again, with the rows that it has; without --yes, only report
    Rejoin(rejoin::Args),
    /// List the journal receivers that every subscription has finished with, and the commands that delete them
    Receivers(receivers::Args),
    /// Check the replica, the maps, extracts and a live host, and print the command that fixes each finding
    Doctor(doctor::Args),
    /// Print a script that completes commands and flags in a shell
    Completions(completions::Args),
    /// Print the man page, or the command reference as Markdown
    Manual(manual::Args),
}

impl Command {
    async fn run(self) -> Result<ExitCode> {
        match self {
            Self::Demo(args) => demo::run(args).await,
            Self::Map(args) => map::run(args).await,
            Self::CatchUp(args) => catch_up::run(args).await,
            Self::Sync(args) => sync::run(*args).await,
            Self::Status(args) => status::run(args).await,
            Self::Inspect(args) => inspect::run(args).await,
            Self::Feed(args) => feed::run(args).await,
            Self::Changes(args) => changes::run(args).await,
            Self::Mark(args) => mark::run(args).await,
            Self::Load(args) => load::run(args).await,
            Self::Verify(args) => verify::run(args).await,
            Self::Retire(args) => retire::run(args).await,
            Self::Promote(args) => promote::run(args).await,
            Self::Export(args) => export::run(args).await,
            Self::Failback(args) => failback::run(args).await,
            Self::Rejoin(args) => rejoin::run(args).await,
            Self::Receivers(args) => receivers::run(args).await,
            Self::Doctor(args) => doctor::run(args).await,
            Self::Completions(args) => completions::run(args).await,
            Self::Manual(args) => manual::run(args).await,
        }
    }
}

pub fn main() -> ExitCode {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    let parsed = settings::parse(&Cli::command(), &mut words, |name| std::env::var_os(name))
        .and_then(|matches| Ok(Cli::from_arg_matches(&matches)?));
    let (format, outcome) = match parsed {
        Ok(cli) => (cli.logs.start(), run(cli.command)),
        Err(settings::Stop::Help(help)) => return ExitCode::from(help.print().map_or(2, |()| help.exit_code() as u8)),
        Err(settings::Stop::Wrong(error)) => (logs::Format::Text, Err(error)),
    };
    outcome.unwrap_or_else(|error| {
        format.report(&settings::without_passwords(&error.to_string(), &words), error.kind());
        ExitCode::from(error.kind().exit_code())
    })
}

fn run(command: Command) -> Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .thread_stack_size(crate::pipeline::STACK_BYTES)
        .enable_all()
        .build();
    let runtime = runtime.map_err(|error| Error::usage(format!("cannot start: {error}")))?;
    let outcome = runtime.block_on(command.run());
    // A name lookup or a read that still blocks must not keep the process alive.
    runtime.shutdown_background();
    outcome.and_then(|code| output::finish().map(|()| code))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_definition_of_the_command_line_is_consistent() {
        Cli::command().debug_assert();
    }
}
