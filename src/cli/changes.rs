//! `jrnsync changes`

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::time::Duration;

use super::applying::duration;
use super::output::printable;
use super::shared::ReplicaArgs;
use crate::error::{Error, Result};
use crate::pipeline::feed::{Address, Broker, Delivery, Reading, Sink};

/// AMQP allows 255 bytes for the names that these become part of.
const LONGEST_NAME: usize = 200;

#[derive(clap::Args)]
pub struct Args {
    /// Whose unread changes to deliver; a new name starts at the oldest change that is kept
    #[arg(long, value_name = "NAME", required_unless_present = "all", value_parser = name)]
    subscriber: Option<String>,

    /// Wait for new changes, and try again while the replica or the broker is away
    #[arg(long)]
    follow: bool,

    /// Print the subscriber's unread changes, and leave them unread
    #[arg(long, conflicts_with_all = ["amqp", "follow"])]
    peek: bool,

    /// Print every change that is kept, and move no cursor
    #[arg(long, conflicts_with_all = ["subscriber", "peek", "amqp", "follow"])]
    all: bool,

    /// Publish to RabbitMQ at amqp[s]://USER:PASSWORD@HOST/VHOST, in place of printing
    #[arg(long, value_name = "URL")]
    amqp: Option<String>,

    /// Publish to this exchange, with routing keys LIB.FILE.OPERATION [default: to the queue jrnsync.SUBSCRIBER]
    #[arg(long, value_name = "NAME", requires = "amqp", value_parser = name)]
    exchange: Option<String>,

    /// How long the replica may be silent before jrnsync checks whether the connection hangs
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = duration)]
    target_timeout: Duration,

    #[command(flatten)]
    replica: ReplicaArgs,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let address = args.amqp.as_deref().map(Address::parse).transpose()?;
    let broker =
        address.zip(args.subscriber.as_deref()).map(|(address, name)| Broker::new(address, args.exchange, name));
    let reading = match args.subscriber {
        Some(subscriber) if args.peek => Reading::Peek(subscriber),
        Some(subscriber) => Reading::Consume(subscriber),
        None => Reading::All,
    };
    let target = args.replica.target()?;
    let delivery = Delivery {
        target,
        subscription: args.replica.subscription,
        reading,
        follow: args.follow,
        patience: args.target_timeout,
    };
    match broker {
        Some(mut broker) => delivery.run(&mut broker).await?,
        None => delivery.run(&mut Lines).await?,
    }
    Ok(ExitCode::SUCCESS)
}

pub fn name(text: &str) -> Result<String, String> {
    match text.len() {
        1..=LONGEST_NAME => Ok(text.to_owned()),
        _ => Err(format!("a name has 1 to {LONGEST_NAME} bytes")),
    }
}

/// JSON Lines on stdout.
struct Lines;

impl Sink for Lines {
    async fn deliver(&mut self, changes: &[String]) -> Result<bool> {
        match print(changes) {
            Ok(()) => Ok(true),
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
            Err(error) => Err(Error::usage(format!("cannot write to standard output: {error}"))),
        }
    }
}

/// Unbuffered and a write a line, so that a kill falls between lines. A file is on disk before the cursor moves.
fn print(changes: &[String]) -> io::Result<()> {
    let mut stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    for change in changes {
        stdout.write_all(format!("{}\n", printable(change)).as_bytes())?;
    }
    if stdout.metadata()?.is_file() { stdout.sync_data() } else { Ok(()) }
}
