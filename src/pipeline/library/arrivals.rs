//! With files alone: the catalog exports and the copies that arrive in the watched folder.
//!
//! A file that has been used moves to a subfolder. Left in place, it would be taken for a new one after a restart.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use super::LibraryOptions;
use super::changes::Reading;
use super::following::followed_maps;
use super::names::{Content, Stamp, classify};
use crate::derive::{Defaults, Export, LibraryQuery};
use crate::error::{Error, Result};
use crate::journal::{Point, Position};
use crate::name::{Name, ObjectName};
use crate::pipeline::catalog_rows::read_csv;
use crate::pipeline::copies::Origin;
use crate::replica::Stored;
use crate::schema::{Selection, TableMap};
use crate::source::TableFile;

const DONE: &str = "done";
const REFUSED: &str = "refused";
/// For the other files of a person's own export, and for the rest of the script's.
const OWN_WAIT: Duration = Duration::from_secs(2);
const SCRIPT_WAIT: Duration = Duration::from_secs(300);

type Classified = (PathBuf, Content, Option<Stamp>);

/// The watcher's end.
pub struct Delivery {
    selection: Selection,
    sender: mpsc::Sender<Classified>,
}

pub struct Arrivals {
    receiver: mpsc::Receiver<Classified>,
    /// By content, so that a table's copies lie together.
    files: BTreeMap<(Content, PathBuf), Arrived>,
    /// The files of the last reading.
    catalog: Vec<PathBuf>,
}

struct Arrived {
    stamp: Option<Stamp>,
    /// The source had passed this when the file was begun. A person's own is taken to be as new as its arrival.
    start: Option<Position>,
    at: Instant,
}

#[derive(Clone)]
pub(super) struct CopyFile {
    path: PathBuf,
    stamp: Option<Stamp>,
}

impl Delivery {
    /// For a file that is no extract.
    pub fn wants(&self, path: &Path) -> bool {
        classify(path, &self.selection).is_some()
    }

    pub fn deliver(&self, path: &Path) {
        if let Some((content, stamp)) = classify(path, &self.selection) {
            // It fails only while the process ends.
            _ = self.sender.send((path.to_owned(), content, stamp));
        }
    }
}

impl Arrived {
    /// Before the first extract there is nothing to wait for.
    fn is_passed(&self, stored: &Stored) -> bool {
        self.stamp.zip(stored.last_entry).is_none_or(|(stamp, last)| stamp.end <= last.position)
    }
}

impl Arrivals {
    pub fn open(folder: &Path, selection: &Selection) -> Result<(Self, Delivery)> {
        for subfolder in [DONE, REFUSED].map(|name| folder.join(name)).iter().filter(|path| !path.is_dir()) {
            fs::create_dir(subfolder).map_err(|cause| {
                Error::usage(format!("cannot make {}, where used files go: {cause}", subfolder.display()))
            })?;
        }
        let (sender, receiver) = mpsc::channel();
        let arrivals = Self { receiver, files: BTreeMap::new(), catalog: Vec::new() };
        Ok((arrivals, Delivery { selection: selection.clone(), sender }))
    }

    /// Takes what has come, and puts away each copy that is of no use. It comes before new marks are set.
    pub(super) fn take_in(&mut self, stored: &Stored) {
        let (position, undescribed) = (stored.last_entry.map(|last| last.position), stored.undescribed_libraries());
        for (path, content, stamp) in self.receiver.try_iter() {
            let start = stamp.map(|stamp| stamp.start).or(position);
            self.files.insert((content, path), Arrived { stamp, start, at: Instant::now() });
        }
        self.files.retain(|(content, path), &mut Arrived { stamp, start, .. }| {
            let (true, &Content::Copy(name)) = (path.is_file(), content) else { return path.is_file() };
            let state = stored.tables.get(&name).map(|table| &table.state);
            let cause = match state.and_then(|state| Some((state, state.mark()?))) {
                _ if state.is_some_and(|state| state.is_being_copied()) => return true,
                None if position.is_none() && undescribed.contains(&name.library) => return true,
                None if stamp.is_some() => {
                    tracing::info!("{}: {name} needs no copy any more", path.display());
                    put_away(path, DONE);
                    return false;
                }
                None => "is not marked, so changes since the copy may be lost: `mark` it, and copy it again",
                Some((state, mark)) => {
                    let is_reached = stamp.is_none_or(|stamp| mark.first_entry <= Some(stamp.start.next()));
                    // A copy's end is given by its number alone.
                    let is_renumbered =
                        stamp.zip(position).is_some_and(|(stamp, now)| stamp.end.numbering != now.numbering);
                    if mark.at.map(|at| at.position) <= start
                        && is_reached
                        && state.ddl().precedes(start)
                        && !is_renumbered
                    {
                        return true;
                    }
                    "or its journal has changed since this copy began: run a new `jrnsync status --script`"
                }
            };
            tracing::warn!("{} is not loaded, since {name} {cause}", path.display());
            put_away(path, REFUSED);
            false
        });
    }

    /// The latest copy of a marked table, once the position has passed its end. The mark and the DDL may be newer than the
    /// last [`Self::take_in`].
    pub(super) fn copy_of(&self, table: ObjectName, stored: &Stored) -> Option<CopyFile> {
        let (content, state) = (Content::Copy(table), &stored.tables.get(&table)?.state);
        let copies = self.files.range((content, PathBuf::new())..).take_while(|((other, _), _)| *other == content);
        let ((_, path), file) = copies.max_by_key(|(_, file)| file.at)?;
        let is_late_enough = state.mark()?.at.map(|at| at.position) <= file.start && state.ddl().precedes(file.start);
        (is_late_enough && file.is_passed(stored)).then(|| CopyFile { path: path.clone(), stamp: file.stamp })
    }

    /// An export that is complete, and whose end the position has passed, with the library that the script asked for.
    /// One that cannot be read is put away.
    pub(super) fn read_catalog(
        &mut self,
        stored: &Stored,
        options: &LibraryOptions,
    ) -> Result<Option<(Reading, BTreeSet<Name>)>> {
        let mut exports = BTreeMap::<_, BTreeMap<_, _>>::new();
        for ((content, path), file) in &self.files {
            if let &Content::Catalog { library, facts } = content {
                let run = file.stamp.map(|stamp| stamp.start).zip(library);
                exports.entry(run).or_default().insert(facts, (path, file));
            }
        }
        let queries = LibraryQuery::all();
        let Some((run, files)) = exports.into_iter().find(|(run, files)| {
            let wait = if run.is_some() { SCRIPT_WAIT } else { OWN_WAIT };
            let is_complete = files.len() == queries.len() || files.values().all(|(_, file)| file.at.elapsed() > wait);
            is_complete
                && files.values().all(|(_, file)| file.is_passed(stored))
                && files.contains_key(LibraryQuery::FIELDS)
        }) else {
            return Ok(None);
        };
        self.catalog = files.values().map(|&(path, _)| path.clone()).collect();
        let read = || {
            let mut export = Export::default();
            for (query, (path, file)) in queries.iter().filter_map(|query| Some((query, files.get(query.facts)?))) {
                let rows = read_csv(path, &query.columns).map_err(|error| error.at(path.display()))?;
                check_count(path, file.stamp, rows.as_ref().map_or(0, |rows| rows.len() as u64))?;
                export.0.extend(rows.map(|rows| (query.facts, rows)));
            }
            export.catalog(Defaults { library: None, ccsid: options.ccsid, lobs: false }, &followed_maps(stored))
        };
        let catalog = read().inspect_err(|_| self.catalog.iter().for_each(|path| put_away(path, REFUSED)))?;
        let (own, asked) = (stored.library.clone().unwrap_or_default(), BTreeSet::from_iter(run.map(|(_, name)| name)));
        let found =
            catalog.tables.keys().map(|name| name.library).filter(|name| own.selection.libraries.contains(name));
        let end = files.values().filter_map(|(_, file)| Some(file.stamp?.end)).max();
        let reading = Reading {
            libraries: found.chain(asked.intersection(&own.listed).copied()).collect(),
            catalog,
            journal: own.journal,
            after: files.values().map(|(_, file)| file.start).min().flatten(),
            is_settled: stored.open_cycles.iter().all(|cycle| Some(cycle.position) > end),
            is_whole: queries.iter().all(|query| !query.is_essential() || files.contains_key(query.facts)),
            is_undated: run.is_none(),
            ..Reading::default()
        };
        Ok(Some((reading, asked)))
    }

    pub(super) fn put_catalog_away(&mut self) {
        self.files.retain(|(_, path), _| !self.catalog.contains(path));
        self.catalog.drain(..).for_each(|path| put_away(&path, DONE));
    }
}

impl CopyFile {
    /// Reads a stamped file once beforehand: an upload that broke off at the end of a line looks whole.
    pub async fn origin(&self, map: &Arc<TableMap>) -> Result<Origin> {
        let (Self { path, stamp }, map) = (self.clone(), map.clone());
        let checking = move || {
            if stamp.is_some() {
                let (mut file, mut count) = (TableFile::open(&path, &map)?, 0);
                while file.read(&mut Vec::new(), &mut Vec::new())? {
                    count += 1;
                }
                check_count(&path, stamp, count)?;
            }
            Ok(Origin::File { path, as_of: stamp.map(|stamp| Point::Sequence(stamp.end.sequence)) })
        };
        tokio::task::spawn_blocking(checking).await.map_err(|error| Error::halted(error.to_string()))?
    }

    pub fn put_away(&self, was_loaded: bool) {
        put_away(&self.path, if was_loaded { DONE } else { REFUSED });
    }
}

fn check_count(path: &Path, stamp: Option<Stamp>, count: u64) -> Result<()> {
    match stamp.filter(|stamp| stamp.rows != count) {
        Some(Stamp { rows, .. }) => {
            Err(Error::refused(format!("it has {count} rows, and its name says {rows}. Transfer it again"))
                .at(path.display()))
        }
        None => Ok(()),
    }
}

fn put_away(path: &Path, subfolder: &str) {
    let new = path.with_file_name(subfolder).join(path.file_name().unwrap_or_default());
    if let Err(cause) = fs::rename(path, &new) {
        tracing::error!("cannot move {} to {}: {cause}. Remove it, or it is used again", path.display(), new.display());
    }
}
