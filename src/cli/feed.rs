//! `jrnsync feed`

use std::process::ExitCode;

use serde_json::json;

use super::changes::name;
use super::output::{Table, printable, say, say_json, thousands};
use super::shared::ReplicaArgs;
use crate::error::{Error, Result};
use crate::name::ObjectName;
use crate::pipeline::feed::unknown;
use crate::replica::{Failure, Feed, Overview};
use crate::transformer::{FeedSettings, Operation};

#[derive(clap::Args)]
pub struct Args {
    /// What to do
    #[arg(value_name = "ACTION", default_value = "show")]
    action: Action,

    /// The subscriber to add or drop
    #[arg(value_name = "NAME", value_parser = name, required_if_eq_any = [("action", "add"), ("action", "drop")])]
    name: Option<String>,

    /// With `on`: carry only these tables [default: every mapped table]
    #[arg(long, value_name = "LIB/FILE", value_delimiter = ',', value_parser = ObjectName::typed)]
    only_tables: Vec<ObjectName>,

    /// With `on`: carry only these of insert, update, delete and clear [default: all four]
    #[arg(long, value_name = "OPERATION", value_delimiter = ',')]
    only_operations: Vec<Operation>,

    /// With `on`: call this procedure with each change, as jsonb, in the transaction that applies it
    #[arg(long, value_name = "SCHEMA.NAME")]
    procedure: Option<String>,

    /// With `on`: write no rows to the replica's tables
    #[arg(long)]
    instead_of_tables: bool,

    /// Go ahead although changes will be missing from the feed, the tables or a subscriber
    #[arg(long)]
    yes: bool,

    /// Print one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    replica: ReplicaArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Action {
    /// Show the settings and the subscribers
    Show,
    /// Turn the feed on, or replace its settings
    On,
    /// Turn the feed off; unread changes stay
    Off,
    /// Add a subscriber, so that changes are kept for it
    Add,
    /// Drop a subscriber, and the changes that were kept for it alone
    Drop,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    if args.name.is_some() && !matches!(args.action, Action::Add | Action::Drop) {
        return Err(Error::usage("only `feed add` and `feed drop` take a name"));
    }
    let target = args.replica.target()?;
    let acted = async { act(&Feed::connect(&target, &args.replica.subscription).await?, &args).await };
    let overview = acted.await.map_err(|failure| failure.into_error(&target))?;
    if args.json {
        print_json(&overview)
    } else {
        print(&overview)
    }
    Ok(ExitCode::SUCCESS)
}

async fn act(feed: &Feed, args: &Args) -> Result<Overview, Failure> {
    let (now, name) = (feed.overview().await?, args.name.as_deref().unwrap_or_default());
    let confirm = |loss: &str| match args.yes {
        true => Ok(()),
        false => Err(Error::usage(format!("{loss}. Nothing was changed: add --yes to go ahead"))),
    };
    match args.action {
        Action::Show => return Ok(now),
        Action::On => {
            let wanted = settings(feed, args).await?;
            match &now.settings {
                Some(current) if *current == wanted => return Ok(now),
                Some(_) => {
                    confirm("the feed is on with other settings (see `jrnsync feed`), which these would replace")?
                }
                None if wanted.instead_of_tables && !now.mapped.is_empty() => {
                    confirm("the replica's tables would no longer follow the source")?
                }
                None => {}
            }
            let is_mapped = |table: &ObjectName| now.mapped.contains(table) || now.mapped.contains(&table.data_area());
            for table in wanted.tables.iter().filter(|table| !now.mapped.is_empty() && !is_mapped(table)) {
                tracing::warn!("{table} has had no map so far, and only mapped tables are in the feed");
            }
            feed.set(Some(&wanted)).await?;
        }
        Action::Off if now.settings.is_none() => return Ok(now),
        Action::Off => {
            confirm("changes that are applied while the feed is off never appear in it")?;
            feed.set(None).await?;
        }
        Action::Add => {
            feed.end().await?;
            feed.subscribe(name).await?;
        }
        Action::Drop => {
            let subscriber = now.subscribers.iter().find(|known| known.name == name).ok_or_else(|| unknown(name))?;
            if subscriber.unread > 0 {
                confirm(&format!("subscriber {name:?} has unread changes: {}", thousands(subscriber.unread)))?;
            }
            feed.unsubscribe(name).await?;
        }
    }
    feed.overview().await
}

async fn settings(feed: &Feed, args: &Args) -> Result<FeedSettings, Failure> {
    let operations = if args.only_operations.is_empty() { &Operation::ALL[..] } else { &args.only_operations };
    Ok(FeedSettings {
        earlier_numberings: 0,
        tables: args.only_tables.iter().copied().collect(),
        operations: operations.iter().copied().collect(),
        procedure: match &args.procedure {
            Some(name) => Some(feed.procedure(name).await?),
            None => None,
        },
        instead_of_tables: args.instead_of_tables,
    })
}

fn print(overview: &Overview) {
    match &overview.settings {
        None => say!("Feed        off"),
        Some(FeedSettings { tables, operations, procedure, instead_of_tables, .. }) => {
            let tables = tables.iter().map(ToString::to_string).reduce(|all, next| format!("{all}, {next}"));
            let operations: Vec<_> = operations.iter().map(|operation| operation.name()).collect();
            say!("Feed        on, {} the replica's tables", if *instead_of_tables { "instead of" } else { "beside" });
            say!("Tables      {}", printable(tables.as_deref().unwrap_or("every mapped table")));
            say!("Operations  {}", operations.join(", "));
            say!(
                "Procedure   {}",
                printable(&procedure.as_ref().map_or_else(|| "none".to_owned(), ToString::to_string))
            );
        }
    }
    say!("Kept        {} changes", thousands(overview.kept));
    if !overview.subscribers.is_empty() {
        let mut table = Table::new(["Subscriber", "Unread", "Last read"]);
        for subscriber in &overview.subscribers {
            let read = subscriber.read_at.map_or_else(|| "never".to_owned(), |at| format!("{at:.0}"));
            table.row([subscriber.name.clone(), thousands(subscriber.unread), read]);
        }
        say!("\n{table}");
    }
}

fn print_json(Overview { settings, kept, subscribers, .. }: &Overview) {
    say_json(&json!({"settings": settings, "kept": kept, "subscribers": subscribers}));
}
