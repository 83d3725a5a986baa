//! `jrnsync forget`

use std::process::ExitCode;

use super::output::{printable, say};
use super::shared::ReplicaArgs;
use super::status;
use crate::error::Result;
use crate::name::ObjectName;
use crate::pipeline::Settings;
use crate::pipeline::copies::Copier;

#[derive(clap::Args)]
pub struct Args {
    /// The tables, whose maps must be removed first
    #[arg(value_name = "LIB/FILE", value_parser = ObjectName::typed, required = true)]
    table: Vec<ObjectName>,

    #[command(flatten)]
    replica: ReplicaArgs,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let (target, subscription) = (args.replica.target()?, &args.replica.subscription);
    // This names the subscriptions that there are, if the one given is mistyped.
    status::read(&target, subscription).await?;
    Copier::connect(&Settings::new(target, subscription)).await?.forget(&args.table).await?;
    for table in args.table {
        say!(
            "{} is forgotten. Its rows stay in the replica, and no longer count in a verdict",
            printable(&table.to_string())
        );
    }
    Ok(ExitCode::SUCCESS)
}
