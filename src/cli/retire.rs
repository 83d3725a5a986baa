//! `jrnsync retire`

use std::process::ExitCode;

use super::output::{printable, say, thousands};
use super::shared::ReplicaArgs;
use super::status;
use crate::error::{Error, Result};
use crate::name::ObjectName;
use crate::pipeline::Settings;
use crate::pipeline::copies::Copier;

#[derive(clap::Args)]
pub struct Args {
    /// The tables, whose maps must be removed first
    #[arg(value_name = "LIB/FILE", value_parser = ObjectName::typed)]
    table: Vec<ObjectName>,

    /// With no table named, retire the whole subscription: its position, states, held changes, faults and feed
    #[arg(long, conflicts_with = "table")]
    yes: bool,

    #[command(flatten)]
    replica: ReplicaArgs,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let (target, subscription) = (args.replica.target()?, &args.replica.subscription);
    // This names the subscriptions that there are, if the one given is mistyped.
    let tables = thousands(status::read(&target, subscription).await?.stored.tables.len());
    if args.table.is_empty() && !args.yes {
        return Err(Error::usage(format!(
            "name the tables to retire, or give --yes to retire subscription {subscription:?} with all its {tables} tables"
        )));
    }
    let mut copier = Copier::connect(&Settings::new(target, subscription)).await?;
    if args.yes {
        copier.retire_subscription().await?;
        say!(
            "Subscription {} is retired. Its {tables} tables keep their rows, and have no owner",
            printable(subscription)
        );
        return Ok(ExitCode::SUCCESS);
    }
    copier.retire(&args.table).await?;
    for table in args.table {
        say!(
            "{} is retired. Its rows stay in the replica, and no longer count in a verdict",
            printable(&table.to_string())
        );
    }
    Ok(ExitCode::SUCCESS)
}
