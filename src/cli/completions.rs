//! `jrnsync completions`

use std::process::ExitCode;

use clap::CommandFactory;

use super::Cli;
use super::output::say;
use crate::error::Result;

#[derive(clap::Args)]
pub struct Args {
    /// The shell to write it for
    shell: clap_complete::Shell,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "jrnsync", &mut script);
    say!("{}", String::from_utf8_lossy(&script).trim_end());
    Ok(ExitCode::SUCCESS)
}
