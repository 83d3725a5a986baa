//! `jrnsync demo`

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use tokio::time::MissedTickBehavior;
use tracing::instrument::WithSubscriber;
use tracing::subscriber::NoSubscriber;

use super::output::{Table, printable, say};
use super::status;
use crate::demo::sample::{Feeder, Story, cannot_write, write_maps};
use crate::demo::writer::Format;
use crate::demo::{Server, ServerOptions};
use crate::error::{Error, Result};
use crate::name::ObjectName;
use crate::pipeline::promote::{Intent, promote};
use crate::pipeline::stop_signal;
use crate::pipeline::{CatchUp, Settings};
use crate::replica::Target;
use crate::schema::Maps;

const DATABASE: &str = "demo";
const SUBSCRIPTION: &str = "default";
const FIRST: &str = "first.bin";
const SECOND: &str = "second.bin";
const MAPS: &str = "maps";
const SHOWN: [(&str, &[&str]); 3] = [
    ("shop.orders", &["order_no", "customer", "status", "total"]),
    ("shop.order_lines", &["order_no", "line", "item", "quantity", "price"]),
    ("shop.stock", &["item", "on_hand"]),
];
const INSERT: &str = "INSERT INTO shop.orders (customer) VALUES ('Corner Shop')";

#[derive(clap::Args)]
pub struct Args {
    /// Leave the extracts and maps in this new folder, and the server running and not promoted, to try other commands on
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,

    /// Start no server: write an extract a second to this folder until stopped, and the maps to DIR/maps
    #[arg(long, value_name = "DIR", conflicts_with = "keep")]
    feed: Option<PathBuf>,

    /// The orders a second that --feed enters, each a transaction of up to 10 entries
    #[arg(long, value_name = "N", default_value_t = 20, requires = "feed", conflicts_with = "keep")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=10_000))]
    rate: u16,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    match (args.feed, args.keep) {
        (Some(folder), _) => feed(&folder, args.rate).await?,
        (None, Some(folder)) => {
            if folder.read_dir().is_ok_and(|mut files| files.next().is_some()) {
                return Err(Error::usage("--keep needs a folder that is new or empty").at(folder.display()));
            }
            let server = Server::launch(&ServerOptions::default())?;
            show(&server, &folder).await?;
            suggest(&server, &std::path::absolute(&folder).map_err(cannot_write(&folder))?);
            server.keep()?;
        }
        (None, None) => {
            let server = Server::launch(&ServerOptions::default())?;
            let folder = tempfile::tempdir().map_err(cannot_write(&std::env::temp_dir()))?;
            let target = show(&server, folder.path()).await?;
            fail_over(&server, target).await?;
            let watched = tempfile::tempdir().map_err(cannot_write(&std::env::temp_dir()))?;
            Box::pin(super::demo_library::show(&server, watched.path())).await?;
            say!("\nThe server and the files are removed now. To keep them and try more, add --keep DIR.");
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn show(server: &Server, folder: &Path) -> Result<Target> {
    let story = Story::starting_at(wall_clock());
    write_maps(&folder.join(MAPS))?;
    for (name, entries) in [(FIRST, &story.first), (SECOND, &story.second)] {
        let path = folder.join(name);
        Format::outfile(5).write(&path, entries).map_err(cannot_write(&path))?;
    }
    let mut scenes = Table::new(["Entry", "Cycle", "What happens"]);
    for scene in &story.scenes {
        scenes.row([scene.first_sequence.to_string(), scene.cycle.to_string(), scene.words.to_owned()]);
    }
    say!("1. An order-entry journal, as DSPJRN would export it from an IBM i\n\n{scenes}");

    // The user's PG* variables are meant for another server.
    let target = Target::parse_with(&server.create_database(DATABASE)?, |_| None)?;
    let settings = Settings::new(target.clone(), SUBSCRIPTION);
    let catch_up = CatchUp::new(vec![folder.join(FIRST)], Maps::load(&folder.join(MAPS))?, settings);
    // The sample starts with clears, whose events would interrupt the story.
    catch_up.run(|_| ()).with_subscriber(NoSubscriber::new()).await?.halt.map_or(Ok(()), Err)?;

    say!("\n2. A throwaway PostgreSQL after `jrnsync catch-up`: all of order 1, and no trace of orders 2 and 3");
    SHOWN.into_iter().try_for_each(|table| show_rows(server, DATABASE, table))?;

    say!("\n3. `jrnsync status`: order 3 is stored in the replica, and waits for its commit in a later extract\n");
    let status = status::read(&target, SUBSCRIPTION).await?;
    let journal = ObjectName::typed("SHOP/JRN").ok();
    status::View {
        subscription: SUBSCRIPTION,
        status: &status,
        journal,
        maps: Default::default(),
        zone: TimeZone::system(),
    }
    .print(false);
    Ok(target)
}

async fn fail_over(server: &Server, target: Target) -> Result<()> {
    say!(
        "\n4. The IBM i is lost. `jrnsync promote --yes` names order 3 as lost, and puts the source's rules in force\n"
    );
    let report = promote(&Settings::new(target, SUBSCRIPTION), Intent::Promote, None).await?;
    super::promote::print(SUBSCRIPTION, &report, &TimeZone::system());
    super::promote::conclusion(&report, Intent::Promote)?;

    say!("\n5. An application enters an order. It gets its defaults, and a number that neither order 2 nor 3 had");
    say!("\n  {INSERT}");
    server.sql(DATABASE, DATABASE, INSERT)?;
    show_rows(server, DATABASE, SHOWN[0])
}

pub fn show_rows(server: &Server, database: &str, (name, columns): (&str, &[&str])) -> Result<()> {
    let mut table = Table::new(columns);
    let rows = server.sql(database, database, &format!("SELECT {} FROM {name} ORDER BY 1", columns.join(", ")))?;
    rows.lines().for_each(|row| table.row(row.split('|')));
    say!("\n{name}\n  {}", table.to_string().replace('\n', "\n  "));
    Ok(())
}

fn suggest(server: &Server, folder: &Path) {
    let (jrnsync, url) = (own_name(), server.url(DATABASE, DATABASE));
    let psql = quoted(&server.programs().join("psql"));
    let [first, second, maps] = [FIRST, SECOND, MAPS].map(|name| quoted(&folder.join(name)));
    say!("\n4. The server is still running. It has no password: every user of this machine can connect, as anyone.");
    say!("\nApply the extract that commits order 3, and look at the orders:");
    say!("  {jrnsync} catch-up {second} --maps {maps} --target {url}");
    say!("  {psql} {url} -c 'TABLE shop.orders'");
    say!("\nApply the first extract again, which changes nothing:");
    say!("  {jrnsync} catch-up {first} --maps {maps} --target {url}");
    say!("  {jrnsync} status --target {url}");
    say!("\nSee who changed which row, and what the rollback undid:");
    say!("  {jrnsync} inspect {first} --maps {maps} --table SHOP/STOCK");
    say!("\nFail over, and enter an order as an application would. It gets its number and its defaults:");
    say!("  {jrnsync} promote --yes --target {url}");
    say!("  {psql} {url} -c \"{INSERT} RETURNING *\"");
    say!("\nStop the server and remove its data:");
    let process_file = quoted(&server.data_folder().join("postmaster.pid"));
    say!("  kill -s QUIT $(head -n 1 {process_file}) && rm -rf {}", quoted(server.folder()));
}

async fn feed(folder: &Path, rate: u16) -> Result<()> {
    let mut signal = std::pin::pin!(stop_signal()?);
    let mut feeder = Feeder::start(folder)?;
    write_maps(&folder.join(MAPS))?;
    say!("Writing an extract a second until stopped. To apply them, and remove those applied:");
    let (watch, maps) = (quoted(folder), quoted(&folder.join(MAPS)));
    say!("  {} sync --watch {watch} --maps {maps} --remove-after 10m --target URL", own_name());
    let mut seconds = tokio::time::interval(Duration::from_secs(1));
    seconds.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            _ = &mut signal => return Ok(()),
            _ = seconds.tick() => feeder.feed(rate, wall_clock())?,
        }
    }
}

pub fn wall_clock() -> DateTime {
    TimeZone::system().to_datetime(Timestamp::now())
}

/// As the user typed it, since after `cargo run` there is no jrnsync on the PATH.
fn own_name() -> String {
    quoted(Path::new(&std::env::args_os().next().unwrap_or_else(|| "jrnsync".into())))
}

/// One word for a shell.
fn quoted(path: &Path) -> String {
    let text = printable(&path.to_string_lossy()).into_owned();
    match text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c)) {
        true => text,
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}
