//! What `load` and `verify` share: their flags, and their words about a copy.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use super::host::HostArgs;
use super::output::{printable, say, some_names, thousands};
use super::overview::SCREENFUL;
use super::shared::{MapsArgs, ReplicaArgs};
use crate::error::{Error, ErrorKind, Result};
use crate::journal::Point;
use crate::name::ObjectName;
use crate::pipeline::Settings;
use crate::pipeline::copies::{Jobs, MappedCopy, Origin};
use crate::replica::{Stored, StoredTable};
use crate::schema::{Maps, TableMap};
use crate::source::live::LiveJournal;
use crate::source::{ReadOptions, files_of_tables};
use crate::transformer::Replay;
use crate::verdict::{CopyStart, TableState};

/// By default. The server may be another machine, with fewer cores.
const MOST_JOBS: usize = 8;

#[derive(clap::Args)]
pub struct CopyArgs {
    /// Raw records or a CSV with field names as its header, plain or gzipped; or a folder of such files, each named
    /// after its table. Leave it out to read the tables from a live IBM i
    #[arg(value_name = "FILE")]
    file: Option<PathBuf>,

    /// The table that FILE is a copy of. With a folder or a live IBM i, can be given several times [default: all]
    #[arg(long, value_name = "LIB/FILE", value_parser = ObjectName::typed)]
    pub table: Vec<ObjectName>,

    /// When the copy ended: the journal's last sequence number then, or the source's time
    #[arg(long, value_name = "TIME|SEQUENCE", requires = "file")]
    as_of: Option<Point>,

    /// How many files of a folder to work on at once, each on a connection of its own [default: the cores, up to 8]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=64))]
    jobs: Option<u8>,

    #[command(flatten)]
    maps: MapsArgs,

    #[command(flatten)]
    pub replica: ReplicaArgs,

    #[command(flatten)]
    host: HostArgs,

    /// The tables' journal, which tells where a copy from a live IBM i ends
    #[arg(long, value_name = "LIB/JOURNAL", value_parser = ObjectName::typed)]
    journal: Option<ObjectName>,
}

type Copies = Vec<MappedCopy>;

impl CopyArgs {
    pub async fn connect(&self, copies: &Copies, in_turn: bool) -> Result<Jobs> {
        let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_JOBS));
        // A host gets one job: several logins at once with a wrong password would disable the profile.
        let jobs = if in_turn || self.file.is_none() { 1 } else { self.jobs.map_or(cores, usize::from) };
        let settings = Settings::new(self.replica.target()?, &self.replica.subscription);
        Jobs::connect(settings, copies, jobs.min(copies.len())).await
    }

    pub async fn copies(&self) -> Result<Copies> {
        Ok(self.maps_and_copies().await?.1)
    }

    /// The maps are also those of the tables that have no copy.
    pub async fn maps_and_copies(&self) -> Result<(Maps, Copies)> {
        let (maps, wanted) = chosen_maps(&self.maps, &self.replica, &self.table).await?;
        // An export of DATA_AREA_INFO can hold many.
        let are_areas = !self.table.is_empty() && wanted.iter().all(|map| map.source.is_data_area());
        let copies = match &self.file {
            None => self.on_host(wanted),
            Some(folder) if folder.is_dir() => self.in_folder(folder, &maps, wanted),
            Some(path) if self.table.len() == 1 || are_areas => {
                Ok(wanted.into_iter().map(|map| (map, self.origin(path))).collect())
            }
            Some(path) => {
                Err(Error::usage("this is no folder, so give one --table LIB/FILE to say what it is a copy of")
                    .at(path.display()))
            }
        };
        Ok((maps, copies?))
    }

    fn in_folder(&self, folder: &Path, maps: &Maps, wanted: Vec<Arc<TableMap>>) -> Result<Copies> {
        let (files, mut copies) = (files_of_tables(folder, maps)?, Vec::new());
        let left_out: Vec<_> = wanted.iter().map(|map| map.source).filter(|table| !files.contains_key(table)).collect();
        for map in wanted {
            let lack =
                format!("{} has no file named after {}, such as {}.csv", folder.display(), map.source, map.source.name);
            match files.get(&map.source) {
                Some(path) => copies.push((map, self.origin(path))),
                None if !self.table.is_empty() || files.is_empty() => return Err(Error::usage(lack)),
                None if left_out.len() > SCREENFUL => {}
                None => tracing::warn!("{lack}, so that table is left out"),
            }
        }
        if left_out.len() > SCREENFUL {
            tracing::warn!(
                "{} has no file named after {}, so those are left out",
                folder.display(),
                some_names(&left_out)
            );
        }
        Ok(copies)
    }

    fn on_host(&self, wanted: Vec<Arc<TableMap>>) -> Result<Copies> {
        let host = self.host.host()?.ok_or_else(|| Error::usage("give a FILE, a folder of files, or --system"))?;
        let journal = self.journal.ok_or_else(|| self.host.needs("--journal, the tables' journal"))?;
        let journal = Arc::new(LiveJournal::new(host.clone(), journal, ReadOptions::default().code_page()?));
        Ok(wanted.into_iter().map(|map| (map, Origin::Live { host: host.clone(), journal: journal.clone() })).collect())
    }

    fn origin(&self, path: &Path) -> Origin {
        Origin::File { path: path.to_owned(), as_of: self.as_of }
    }
}

/// All the maps, and those of the tables that are named. With none named, those are all.
pub async fn chosen_maps(
    args: &MapsArgs,
    replica: &ReplicaArgs,
    tables: &[ObjectName],
) -> Result<(Maps, Vec<Arc<TableMap>>)> {
    let maps = args.load(replica).await?;
    let place = args.maps.as_deref().unwrap_or(Path::new("the replica"));
    let map_of = |table: &ObjectName| {
        let table = &table.or_data_area(|name| maps.get(name).is_some());
        let unmapped = || format!("no map has the source {table}: check --table, or write one with `jrnsync map`");
        maps.get(table).cloned().ok_or_else(|| Error::usage(unmapped()).at(place.display()))
    };
    let wanted = match tables {
        [] => maps.iter().cloned().collect(),
        named => named.iter().collect::<BTreeSet<_>>().into_iter().map(map_of).collect::<Result<_>>()?,
    };
    Ok((maps, wanted))
}

/// For a way back with no `--table`: drops a library's tables that were never loaded, and names all that do not go back.
pub fn keep_replicated<T>(wanted: &mut Vec<T>, name: fn(&T) -> ObjectName, stored: &Stored) {
    let is_unloaded = |table: &StoredTable| table.listing.is_some() && table.map.is_none();
    wanted.retain(|one| !stored.tables.get(&name(one)).is_some_and(is_unloaded));
    let kept: BTreeSet<_> = wanted.iter().map(name).collect();
    let left_out: Vec<_> = stored.tables.keys().copied().filter(|table| !kept.contains(table)).collect();
    if !left_out.is_empty() {
        tracing::warn!("left out for want of a map, a copy or a first load: {}", some_names(&left_out));
    }
}

/// The tables that failed. One that cannot be done does not keep the rest of a library from it.
#[derive(Default)]
pub struct Failures(Vec<Error>);

impl Failures {
    /// Gives the error back, with all before it, if no other table would fare better.
    pub fn add(&mut self, error: Error) -> Result<()> {
        let is_fatal = error.kind() == ErrorKind::Unreachable;
        self.0.push(error);
        if is_fatal { std::mem::take(self).finish() } else { Ok(()) }
    }

    pub fn finish(self) -> Result<()> {
        let Some(kind) = self.0.iter().map(Error::kind).max_by_key(|kind| kind.exit_code()) else { return Ok(()) };
        let mut lines: Vec<_> = self.0.iter().map(Error::to_string).collect();
        if lines.len() > SCREENFUL {
            lines.iter().for_each(|line| tracing::debug!("{line}"));
            lines = grouped(&lines);
        }
        Err(Error::new(kind, lines.join("\n")))
    }
}

/// One line for the messages that differ only in names, paths and numbers.
fn grouped(messages: &[String]) -> Vec<String> {
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for message in messages {
        let is_plain = |word: &&str| word.chars().all(|letter| letter.is_lowercase() || ",.:".contains(letter));
        alike.entry(message.split(' ').filter(is_plain).collect::<Vec<_>>()).or_default().push(message);
    }
    let line = |messages: Vec<&String>| match messages.len() - 1 {
        0 => messages[0].clone(),
        more => format!("{} (and {} more like it, which --log-level debug lists)", messages[0], thousands(more)),
    };
    alike.into_values().map(line).collect()
}

/// What shows the rows that are read of a table.
pub fn progress(bars: &MultiProgress, table: ObjectName) -> impl Fn(u64) {
    let style = ProgressStyle::with_template("{spinner} {msg}: {human_pos} rows read, in {elapsed}");
    let bar = ProgressBar::no_length()
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()))
        .with_message(printable(&table.to_string()).into_owned())
        .with_finish(ProgressFinish::AndClear);
    let bar = bars.add(bar);
    move |rows| bar.set_position(rows)
}

/// What the result rests on, and jrnsync cannot check.
pub fn assumptions(replay: &Replay) -> Vec<String> {
    let of_start = match replay.start {
        CopyStart::AfterMark => None,
        CopyStart::WhileStale => Some("the copy is taken to have begun after the table became stale"),
        CopyStart::BeforeFirstExtract => {
            Some("nothing is applied yet, so no mark is needed; the first extract must start before the copy")
        }
        CopyStart::Unknown => Some("there is no mark, so the table is assumed to have been quiet since the copy began"),
    };
    of_start.map(str::to_owned).into_iter().chain(replay.assumption.clone()).collect()
}

/// Each once, with the tables that rest on it.
pub fn say_assumptions<'a>(replays: impl Iterator<Item = (ObjectName, &'a Replay)>) {
    let mut resting = BTreeMap::<_, Vec<_>>::new();
    for (table, replay) in replays {
        assumptions(replay).into_iter().for_each(|assumption| resting.entry(assumption).or_default().push(table));
    }
    for (assumption, tables) in resting {
        say!("  Note   {}", printable(&format!("{}: {assumption}", some_names(&tables))));
    }
}

pub fn say_verdict(replay: &Replay, state: &TableState) {
    for assumption in assumptions(replay) {
        say!("  Note   {}", printable(&assumption));
    }
    let reason = state.verdict().reason().map(|reason| format!(": {reason}")).unwrap_or_default();
    say!("  State  {}{}", state.verdict().name(), printable(&reason));
}
