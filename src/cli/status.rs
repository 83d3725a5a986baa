//! `jrnsync status`

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::applying::duration;
use super::output::{Table, printable, printable_lines, say, say_json, some_names, thousands};
use super::overview::{self, SCREENFUL};
use super::shared::{ReplicaArgs, ZoneArgs};
use super::{status_check, status_library};
use crate::db2::{cl, export};
use crate::error::Result;
use crate::journal::JournalTime;
use crate::name::ObjectName;
use crate::reader::{LastEntry, OpenCycle};
use crate::replica::{Status, Stored, Target};
use crate::schema::{Maps, TableMap};
use crate::verdict::{Verdict, WriterState};

/// A long list of open cycles would push the rest off the screen.
const CYCLES_SHOWN: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    replica: ReplicaArgs,

    /// The journal, to complete the DSPJRN command for the next extract
    #[arg(long, value_name = "LIB/JOURNAL", value_parser = ObjectName::typed)]
    journal: Option<ObjectName>,

    /// The folder of schema maps, so that the next extract has room for tables that the replica has not seen yet
    #[arg(long, value_name = "DIR")]
    maps: Option<PathBuf>,

    #[command(flatten)]
    zone: ZoneArgs,

    /// List every table, also if there are more than fit a screen
    #[arg(long)]
    all: bool,

    /// Print one line, and end with 0 (fine), 1 (warning) or 2 (critical), for cron or Nagios
    #[arg(long, conflicts_with = "json")]
    check: bool,

    /// With --check, how old the position may be unless a sync says that it is caught up
    #[arg(long, value_name = "TIME", default_value = "15m", value_parser = duration)]
    max_age: Duration,

    /// Print only the script for the IBM i that exports every catalog and copy that `sync --watch --library` lacks
    #[arg(long, conflicts_with_all = ["json", "check"])]
    script: bool,

    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let status = read(&args.replica.target()?, &args.replica.subscription).await;
    if args.check {
        return Ok(status_check::check(status, args.max_age, &args.zone.zone()));
    }
    let status = status?;
    if args.script {
        say!("{}", printable_lines(&status_library::script(&status.stored)?));
        return Ok(ExitCode::SUCCESS);
    }
    // The replica's state must show whatever has happened to the folder.
    let maps = args.maps.and_then(|dir| Maps::load(&dir).inspect_err(|error| tracing::warn!("{error}")).ok());
    let view = View {
        subscription: &args.replica.subscription,
        status: &status,
        journal: args.journal.or(status.stored.library.as_ref().and_then(|library| library.journal)),
        maps: maps.unwrap_or_default(),
        zone: args.zone.zone(),
    };
    if args.json {
        say_json(&view.json())
    } else {
        view.print(args.all)
    }
    Ok(ExitCode::SUCCESS)
}

pub async fn read(target: &Target, subscription: &str) -> Result<Status> {
    let client = target.connect().await?;
    Status::read(&client, subscription).await.map_err(|failure| failure.into_error(target))
}

pub fn position(last_entry: Option<LastEntry>) -> String {
    let Some(last_entry) = last_entry else { return "none: no entry has been read yet".to_owned() };
    let receiver = last_entry.receiver.map(|receiver| format!(", in receiver {receiver}")).unwrap_or_default();
    printable(&format!("entry {} of {}{receiver}", last_entry.position.sequence, last_entry.time)).into_owned()
}

pub fn position_json(last_entry: LastEntry) -> Value {
    json!({ "receiver": last_entry.receiver, "sequence": last_entry.position.sequence.to_string(), "time": last_entry.time.to_string() })
}

pub fn cycle_json(cycle: &OpenCycle) -> Value {
    json!({ "id": cycle.id.to_string(), "job": cycle.job, "time": cycle.time.to_string(), "receiver": cycle.receiver })
}

pub fn ago(time: JournalTime, zone: &TimeZone) -> String {
    age(time.age(zone, Timestamp::now()).as_secs())
}

pub fn age(seconds: u64) -> String {
    match seconds {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        seconds @ ..86_400 => format!("{} h {} min", seconds / 3600, seconds % 3600 / 60),
        seconds => format!("{} days {} h", seconds / 86_400, seconds % 86_400 / 3600),
    }
}

/// What the verdict says beyond its tables, a line for each thing.
pub fn unapplied(verdict: &Verdict) -> impl Iterator<Item = String> {
    let backlog = verdict.backlog.summary().map(|backlog| match backlog.entries {
        0 => backlog.reason,
        entries => format!("{} entries: {}", thousands(entries), backlog.reason),
    });
    let is_news = |message: &str| backlog.as_ref().is_none_or(|backlog| !backlog.contains(message));
    let halts = verdict.halts.iter().filter(|halt| is_news(&halt.message));
    let halts: Vec<_> =
        halts.map(|halt| format!("sync has halted ({}): {}", halt.reason.name(), halt.message)).collect();
    let writer = match verdict.writer {
        WriterState::Behind if backlog.is_none() && !verdict.is_halted() => {
            Some("unknown: a writer is connected, and has not said that it is caught up. Its log says why")
        }
        WriterState::Lost => Some(
            "unknown: sync ended, or lost its connection, without saying that it was caught up. Start it again, or run \
             catch-up with the extracts that it had not applied",
        ),
        _ => None,
    };
    let standby = verdict.standby().map(|since| {
        format!(
            "unknown: the journal is in standby since entry {since}. End that with CHGJRN JRNSTATE(*ACTIVE), apply the \
             next extract, and then `mark` and `verify` the tables"
        )
    });
    let unlisted = (!verdict.unlisted.is_empty())
        .then(|| format!("unknown: the catalog of {} has not been read yet", some_names(&verdict.unlisted)));
    backlog.into_iter().chain(halts).chain(writer.map(str::to_owned)).chain(standby).chain(unlisted)
}

pub fn say_list(heading: &str, items: impl Iterator<Item = String>) {
    let items: Vec<_> = items.map(|item| printable(&item).into_owned()).collect();
    say!("{heading:<14}{}", if items.is_empty() { "none".to_owned() } else { items.join("\n              ") });
}

pub fn extract_start(stored: &Stored) -> cl::Start {
    match stored.last_entry {
        Some(last) => cl::Start::At(last.receiver, last.position.sequence),
        None if stored.has_rejoined() => cl::Start::AfterFailback,
        None => cl::Start::Oldest,
    }
}

pub struct View<'a> {
    pub subscription: &'a str,
    pub status: &'a Status,
    pub journal: Option<ObjectName>,
    pub maps: Maps,
    pub zone: TimeZone,
}

impl View<'_> {
    pub fn print(&self, lists_all: bool) {
        let Status { stored, verdict, faults, unmapped, has_writer, .. } = self.status;
        let writer = match (stored.promoted_at, has_writer) {
            (Some(at), _) => format!("promoted at {at:.0}: nothing more is applied"),
            (None, true) => "a writer is running".to_owned(),
            (None, false) => "no writer is running".to_owned(),
        };
        say!("Subscription  {} ({writer})", printable(self.subscription));
        say!("Position      {}", position(stored.last_entry));
        if let Some(last_entry) = stored.last_entry {
            say!("Age           {}", ago(last_entry.time, &self.zone));
        }
        say_list("Not applied", unapplied(verdict));
        if stored.promoted_at.is_none() {
            say!("Failover      would {}be clean", if verdict.is_clean() { "" } else { "not " });
        }
        say!("Open cycles   {}", thousands(stored.open_cycles.len()));
        for cycle in stored.open_cycles.iter().take(CYCLES_SHOWN) {
            say!(
                "              {} of job {}, open for {}",
                cycle.id,
                printable(&cycle.job),
                ago(cycle.time, &self.zone)
            );
        }
        let kinds: Vec<_> =
            faults.iter().map(|(kind, count)| format!("{} {}", thousands(count), printable(kind))).collect();
        say!(
            "Faults        {}",
            if kinds.is_empty() { "none".to_owned() } else { kinds.join(", ") + " (see jrnsync.faults)" }
        );
        status_library::print(self.status);
        if stored.tables.len() > SCREENFUL && !lists_all {
            let marked: Vec<_> = verdict.tables.keys().copied().filter(|table| self.is_marked(table)).collect();
            say!("Tables        {} (--all lists them)", overview::totals(verdict.tables.values()));
            if !marked.is_empty() {
                say!("Marked        {}", printable(&some_names(&marked)));
            }
            overview::say_reasons(verdict.tables.iter());
        } else if !stored.tables.is_empty() {
            let mut table = Table::new(["Table", "State", "Because"]);
            for (name, verdict) in &verdict.tables {
                let state = format!("{}{}", verdict.name(), if self.is_marked(name) { ", marked" } else { "" });
                table.row([name.to_string(), state, verdict.reason().unwrap_or_default()]);
            }
            say!("\n{table}");
        }
        // A library's table that waits for its first load is listed above, and one that is excluded is no news.
        let is_own =
            |table| stored.library.as_ref().is_some_and(|library| library.selection.libraries.contains(&table));
        let unmapped: Vec<_> = unmapped.iter().filter(|(name, _)| !is_own(name.library)).collect();
        if unmapped.len() > SCREENFUL && !lists_all {
            let tables: Vec<_> = unmapped.iter().map(|(name, _)| name).collect();
            say!("\nChanged with no map: {} (--all lists them)", printable(&some_names(&tables)));
        } else if !unmapped.is_empty() {
            let mut table = Table::new(["Changed with no map", "Changes"]);
            unmapped.iter().for_each(|(name, changes)| table.row([name.to_string(), thousands(changes)]));
            say!("\n{table}");
        }
        if stored.promoted_at.is_none()
            && !stored.library.as_ref().is_some_and(|library| library.is_live && *has_writer)
        {
            let maps = self.stored_maps();
            match self.next_export(&maps) {
                Some(query) => say!(
                    "\nNext extract, as CSV with ENTRY_DATA in hex, since LOBs are replicated:\n  {}",
                    query.join("\n    ")
                ),
                None => say!("\nNext extract:\n  {}", self.next_extract(&maps).join(" +\n    ")),
            }
        }
    }

    pub fn json(&self) -> Value {
        let Status { stored, verdict, faults, unmapped, has_writer, .. } = self.status;
        let tables = verdict.tables.iter().map(|(name, verdict)| {
            let proven_at = stored.tables.get(name).and_then(|table| table.proven_at);
            json!({
                "table": name,
                "state": verdict.name(),
                "reason": verdict.reason(),
                "marked": self.is_marked(name),
                "proven_at": proven_at,
                "proof_age_seconds": proven_at.map(status_library::seconds_since),
            })
        });
        let (cycles, maps) = (stored.open_cycles.iter().map(cycle_json), self.stored_maps());
        json!({
            "subscription": self.subscription,
            "position": stored.last_entry.map(position_json),
            "age_seconds": stored.last_entry.map(|last_entry| last_entry.time.age(&self.zone, Timestamp::now()).as_secs()),
            "applied_at": stored.applied_at,
            "promoted_at": stored.promoted_at,
            "writer_running": has_writer,
            "writer": verdict.writer,
            "clean": verdict.is_clean(),
            "backlog": verdict.backlog.summary(),
            "halts": verdict.halts,
            "journal_standby": verdict.standby().is_some(),
            "open_cycles": stored.open_cycles.len(),
            "cycles": cycles.collect::<Vec<_>>(),
            "stale_tables": verdict.tables_that_are("stale").collect::<Vec<_>>(),
            "unproven_tables": verdict.tables_that_are("unproven").collect::<Vec<_>>(),
            "tables": tables.collect::<Vec<_>>(),
            "library": status_library::json(self.status),
            "unmapped_tables": unmapped,
            "faults": faults.values().sum::<u64>(),
            "faults_by_kind": faults,
            "next_extract": self.next_export(&maps).map_or_else(|| self.next_extract(&maps).join(" "), |query| query.join(" ")),
        })
    }

    fn is_marked(&self, table: &ObjectName) -> bool {
        self.status.stored.tables.get(table).is_some_and(|table| table.state.mark().is_some())
    }

    fn stored_maps(&self) -> Vec<TableMap> {
        self.status.stored.tables.values().filter_map(|table| table.wanted()).collect()
    }

    /// The query that takes DSPJRN's place if any map wants LOBs.
    fn next_export(&self, stored: &[TableMap]) -> Option<[String; 5]> {
        let in_force = stored.iter().filter(|map| self.maps.get(&map.source).is_none());
        let mut maps = in_force.chain(self.maps.iter().map(|map| &**map));
        maps.any(|map| map.first_lob().is_some())
            .then(|| export::query(self.journal, extract_start(&self.status.stored)))
    }

    fn next_extract(&self, maps: &[TableMap]) -> [String; 3] {
        let maps = || maps.iter().chain(self.maps.iter().map(|map| &**map));
        if let Some((map, room)) = cl::too_wide(maps()) {
            tracing::warn!(
                "{}: an outfile has room for only {room} bytes of its record. Give the columns past that `skip = true`, \
                 or use `sync --system`",
                map.source
            );
        }
        cl::extract(self.journal, extract_start(&self.status.stored), maps())
    }
}
