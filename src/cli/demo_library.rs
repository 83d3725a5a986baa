//! The part of `jrnsync demo` in which a library replicates itself. A real `sync` does it, from a folder.

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use super::demo::{show_rows, wall_clock};
use super::output::say;
use super::status;
use crate::demo::Server;
use crate::demo::sample::{Library, cannot_write};
use crate::derive::LibraryQuery;
use crate::error::{Error, Result};
use crate::name::Name;
use crate::pipeline::library::export_name;
use crate::replica::{Status, Target};

const DATABASE: &str = "library";
const PATIENCE: Duration = Duration::from_secs(120);

/// Ends when it is dropped.
struct Sync(Child);

impl Drop for Sync {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub async fn show(server: &Server, folder: &Path) -> Result<()> {
    let (url, mut library) = (server.create_database(DATABASE)?, Library::starting_at(wall_clock()));
    let (target, name) = (Target::parse_with(&url, |_| None)?, Name::typed(Library::NAME).map_err(Error::usage)?);
    let queries: Vec<_> = LibraryQuery::all().into_iter().map(|one| (export_name(name, &one), one.columns)).collect();
    say!("\n6. No maps and no `load` this time: `jrnsync sync --library {name}` on an empty database");
    say!("   With --system it reads the catalog and the rows for itself. Here they come as files, with --watch");
    let _sync = start(folder, &url)?;
    library
        .write_exports(folder, &queries, |_| true)
        .and_then(|()| library.write_extract(folder))
        .map_err(cannot_write(folder))?;
    await_status(&target, library.sequence(), |status| status.verdict.is_clean()).await?;
    show_rows(server, DATABASE, ("prodlib.customer", &["id", "name"]))?;

    say!(
        "\n7. A vendor's upgrade adds a column to CUSTOMER, drops FAXLIST and creates CARRIER. Only CARRIER is loaded"
    );
    library.upgrade();
    library.write_extract(folder).map_err(cannot_write(folder))?;
    let are_marked = |status: &Status| status.stored.tables.values().all(|table| table.state.mark().is_some());
    await_status(&target, library.sequence(), are_marked).await?;
    library.write_exports(folder, &queries, |table| table.ends_with("CARRIER")).map_err(cannot_write(folder))?;
    let status = await_status(&target, library.sequence(), |status| status.verdict.is_clean()).await?;
    let aside =
        server.sql(DATABASE, DATABASE, "SELECT 'prodlib.' || tablename FROM pg_tables WHERE tablename ~ '^faxlist'")?;
    show_rows(server, DATABASE, ("prodlib.customer", &["id", "name", "region"]))?;
    ["prodlib.carrier", &aside]
        .into_iter()
        .try_for_each(|table| show_rows(server, DATABASE, (table, &["id", "name"])))?;
    say!("\nTables: {}. A failover would be clean", super::overview::totals(status.verdict.tables.values()));
    Ok(())
}

/// The user's variables are meant for another server.
fn start(folder: &Path, url: &str) -> Result<Sync> {
    let flags = ["--library", Library::NAME, "--target", url, "--listen", "127.0.0.1:0", "--interval", "50ms"];
    let spawn = |program| {
        let mut command = Command::new(program);
        command
            .env_clear()
            .args(["sync", "--watch"])
            .arg(folder)
            .args(flags)
            .args(["--journal", Library::JOURNAL])
            .stderr(Stdio::null())
            .spawn()
    };
    std::env::current_exe()
        .and_then(spawn)
        .map(Sync)
        .map_err(|cause| Error::usage(format!("cannot start sync: {cause}")))
}

async fn await_status(target: &Target, sequence: u64, is_enough: impl Fn(&Status) -> bool) -> Result<Status> {
    let started = Instant::now();
    while started.elapsed() < PATIENCE {
        let status = status::read(target, "default").await?;
        if status.stored.last_entry.is_some_and(|last| last.position.sequence == sequence) && is_enough(&status) {
            return Ok(status);
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Err(Error::halted("the demo's sync did not bring its library in step"))
}
