//! `jrnsync sync`

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use super::applying::{ApplyArgs, duration};
use super::host::HostArgs;
use super::library::LibraryArgs;
use super::shared::MapsArgs;
use crate::error::{Error, Result};
use crate::journal::Point;
use crate::name::ObjectName;
use crate::pipeline::{self, Polling, Source, SyncOptions};
use crate::source::live::Start;

const INTERVAL: Duration = Duration::from_millis(500);
/// IBM warns against calling `DISPLAY_JOURNAL` more than once a second.
const POLL_INTERVAL: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    /// The folder that extracts are uploaded to
    #[arg(long, value_name = "DIR", conflicts_with_all = ["system", "host"])]
    watch: Option<PathBuf>,

    /// Delete an extract this long after it was applied; leave time for a failover, which can move the position back
    #[arg(long, value_name = "TIME", value_parser = duration)]
    remove_after: Option<Duration>,

    /// The journal to poll, or that a library's extracts are from [default for a live library: that of most tables]
    #[arg(long, value_name = "LIB/JOURNAL", value_parser = ObjectName::typed)]
    journal: Option<ObjectName>,

    /// Where a new subscription starts in a live journal [default: before the oldest open transaction]
    #[arg(long, value_name = "TIME|SEQUENCE")]
    start_at: Option<Point>,

    /// Where to serve /metrics, /healthz and /readyz
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9400", value_parser = address)]
    listen: SocketAddr,

    /// Keep the replica this far behind, so that a mistake at the source can be stopped short of
    #[arg(long, value_name = "TIME", default_value = "0s", value_parser = duration)]
    delay: Duration,

    /// How often to poll the host, and to look for files that no event announced [default: 2s for a host, 500ms for a folder]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    interval: Option<Duration>,

    #[command(flatten)]
    applying: ApplyArgs,

    #[command(flatten)]
    library: LibraryArgs,

    #[command(flatten)]
    host: HostArgs,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let reading = args.applying.reading.options()?;
    let interval = args.interval.map(|interval| interval.max(Duration::from_millis(10)));
    let library = args.library.options(reading.system_ccsid);
    match &library {
        None if args.applying.maps.maps.is_none() => return Err(MapsArgs::missing()),
        Some(_) if !args.delay.is_zero() => {
            return Err(Error::usage("--library cannot go with --delay: a load would bring what the delay holds back"));
        }
        Some(_) if args.watch.is_some() && args.journal.is_none() => {
            return Err(Error::usage(
                "--library with --watch needs --journal LIB/JOURNAL, which the extracts are from",
            ));
        }
        _ => {}
    }
    let source = match (args.watch, args.host.host()?) {
        (Some(path), _) => Source::Folder { path, reading, remove_after: args.remove_after },
        (None, Some(_)) if args.journal.is_none() && library.is_none() => {
            return Err(args.host.needs("--journal LIB/JOURNAL, or --library"));
        }
        (None, Some(host)) => Source::Live(Polling {
            host,
            code_page: reading.code_page()?,
            start: args.start_at.map_or(Start::Head, Start::At),
            interval: interval.unwrap_or(POLL_INTERVAL),
        }),
        (None, None) => return Err(Error::usage("no source is named: give --watch DIR, or --system and --journal")),
    };
    let options = SyncOptions {
        maps: args.applying.maps.maps.clone(),
        library,
        journal: args.journal,
        listen: args.listen,
        zone: args.applying.zone.zone(),
        delay: args.delay,
        interval: interval.unwrap_or(INTERVAL),
    };
    pipeline::sync(source, args.applying.settings(true)?, options).await.map(|()| ExitCode::SUCCESS)
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let found = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    found.ok_or("write an address and a port, such as 127.0.0.1:9400 or 0.0.0.0:9400")
}
