//! `jrnsync receivers`

use std::process::ExitCode;
use std::time::Duration;

use serde_json::json;

use super::applying::duration;
use super::host::HostArgs;
use super::output::{Table, say, say_json};
use super::shared::ReplicaArgs;
use crate::db2::cl;
use crate::error::{Error, Result};
use crate::name::{Name, ObjectName};
use crate::pipeline::{ReceiverStatus, Retention};
use crate::replica::ReceiverHistory;
use crate::source::live::Host;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    replica: ReplicaArgs,

    /// How long a receiver is kept after the replica finished it, since a failover can move the position back
    #[arg(long, value_name = "TIME", default_value = "24h", value_parser = duration)]
    margin: Duration,

    /// A subscription that holds no receiver back, since it reads another journal or will never run again
    #[arg(long, value_name = "NAME")]
    ignore_subscription: Vec<String>,

    /// Print one JSON object
    #[arg(long)]
    json: bool,

    /// Print only the DLTJRNRCV commands, oldest receiver first
    #[arg(long, conflicts_with = "json")]
    commands: bool,

    /// The subscription's journal; needed with --system or --host
    #[arg(long, value_name = "LIB/JOURNAL", value_parser = ObjectName::typed)]
    journal: Option<ObjectName>,

    /// Write the finished receivers to this table on the host, for the exit program
    #[arg(long, value_name = "LIB/TABLE", value_parser = ObjectName::typed)]
    publish: Option<ObjectName>,

    /// Tells this replica's rows in that table from those of other replicas of the journal
    #[arg(long, value_name = "NAME", default_value = "REPLICA", value_parser = Name::typed)]
    publisher: Name,

    #[command(flatten)]
    host: HostArgs,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let (target, live) = (args.replica.target()?, args.host.with_journal(args.journal)?);
    if args.publish.is_some() && live.is_none() {
        return Err(Error::usage("--publish needs --system or --host, and --journal"));
    }
    let client = target.connect().await?;
    let (now, trails) = ReceiverHistory::read_all(&client).await.map_err(|failure| failure.into_error(&target))?;
    let find = |name: &String| {
        let names: Vec<_> = trails.iter().map(|trail| &trail.subscription).collect();
        let unknown =
            || Error::usage(format!("replica {target}: it has no subscription {name:?}. Give one of {names:?}"));
        trails.iter().find(|trail| trail.subscription == *name).ok_or_else(unknown)
    };
    let subscription = &args.replica.subscription;
    let unused =
        ReceiverHistory { subscription: subscription.clone(), last_entry: None, promoted: false, steps: Vec::new() };
    let own = if trails.is_empty() { &unused } else { find(subscription)? };
    args.ignore_subscription.iter().try_for_each(|name| find(name).map(drop))?;
    let counts = |trail: &&ReceiverHistory| {
        trail.subscription != *subscription && !args.ignore_subscription.contains(&trail.subscription)
    };
    let retention = Retention { own, others: trails.iter().filter(counts).collect(), margin: args.margin, now };
    let verdicts = match live {
        Some((host, journal)) => ask_host(&args, &retention, &host, journal).await?,
        None => retention.remembered(),
    };
    show(&args, &verdicts);
    Ok(ExitCode::SUCCESS)
}

async fn ask_host(
    args: &Args,
    retention: &Retention<'_>,
    host: &Host,
    journal: ObjectName,
) -> Result<Vec<ReceiverStatus>> {
    let chain = host.receivers(journal).await?;
    let verdicts = retention.of_chain(&chain);
    if let Some(table) = args.publish {
        let finished = &chain[..finished(&verdicts).count()];
        host.publish(table, args.publisher, journal, finished)
            .await
            .map_err(|error| error.at(format_args!("--publish {table}")))?;
        tracing::info!(%table, %journal, count = finished.len(), "the finished receivers are published");
    }
    Ok(verdicts)
}

fn finished(verdicts: &[ReceiverStatus]) -> impl Iterator<Item = ObjectName> {
    verdicts.iter().take_while(|verdict| verdict.kept.is_none()).map(|verdict| verdict.receiver)
}

fn show(args: &Args, verdicts: &[ReceiverStatus]) {
    // The system deletes only the oldest receiver, so the commands after one that is left out would fail.
    let commands: Vec<_> = finished(verdicts).map_while(cl::delete_receiver).collect();
    if let Some(receiver) = finished(verdicts).nth(commands.len()) {
        tracing::warn!("the commands end before {receiver:?}, whose name is not safe in CL: delete it with WRKJRNA");
    }
    if args.json {
        let kept =
            verdicts.iter().filter_map(|one| Some(json!({ "receiver": one.receiver, "reason": one.kept.as_ref()? })));
        let object = json!({
            "subscription": args.replica.subscription,
            "margin_seconds": args.margin.as_secs(),
            "finished": finished(verdicts).collect::<Vec<_>>(),
            "kept": kept.collect::<Vec<_>>(),
            "commands": commands,
        });
        say_json(&object);
    } else if args.commands {
        commands.iter().for_each(|command| say!("{command}"));
    } else if verdicts.is_empty() {
        say!("No receiver is known yet. Extracts name them with OUTFILFMT(*TYPE5), or with J among their JRNCDE.");
    } else {
        let mut table = Table::new(["Receiver", "Done with at", "State"]);
        for ReceiverStatus { receiver, finished_at, kept } in verdicts {
            let state = kept.as_ref().map_or("finished".to_owned(), |reason| format!("keep: {reason}"));
            table.row([receiver.to_string(), finished_at.map(|at| format!("{at:.0}")).unwrap_or_default(), state]);
        }
        say!("{table}");
        if !commands.is_empty() {
            say!("\nOnce they are saved, delete the finished ones in this order:\n  {}", commands.join("\n  "));
        }
    }
}
