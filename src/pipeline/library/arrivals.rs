//! With files alone: the catalog exports and the copies that arrive in the watched folder.
//!
//! A file that has been used moves to a subfolder. Left in place, it would be taken for a new one after a restart.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use super::LibraryOptions;
use super::changes::Reading;
use super::following::followed_maps;
use super::journal::commonest;
use super::names::{Content, Stamp, classify};
use crate::derive::{Defaults, Export, Journaling, LibraryQuery};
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

/// The watcher's end.
pub struct Delivery {
    selection: Selection,
    sender: mpsc::Sender<(PathBuf, Arrived)>,
}

pub struct Arrivals {
    receiver: mpsc::Receiver<(PathBuf, Arrived)>,
    files: BTreeMap<PathBuf, Arrived>,
    /// The files of the last reading.
    catalog: Vec<PathBuf>,
    journal: Option<ObjectName>,
}

struct Arrived {
    content: Content,
    stamp: Option<Stamp>,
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
            _ = self.sender.send((path.to_owned(), Arrived { content, stamp, at: Instant::now() }));
        }
    }
}

impl Arrivals {
    pub fn open(folder: &Path, selection: &Selection, journal: Option<ObjectName>) -> Result<(Self, Delivery)> {
        for subfolder in [DONE, REFUSED].map(|name| folder.join(name)).iter().filter(|path| !path.is_dir()) {
            fs::create_dir(subfolder).map_err(|cause| {
                Error::usage(format!("cannot make {}, where used files go: {cause}", subfolder.display()))
            })?;
        }
        let (sender, receiver) = mpsc::channel();
        let arrivals = Self { receiver, files: BTreeMap::new(), catalog: Vec::new(), journal };
        Ok((arrivals, Delivery { selection: selection.clone(), sender }))
    }

    /// Takes what has come, and puts away each copy that is of no use. It comes before new marks are set.
    pub(super) fn take_in(&mut self, stored: &Stored) {
        self.files.extend(self.receiver.try_iter());
        let undescribed = stored.undescribed_libraries();
        self.files.retain(|path, Arrived { content, stamp, .. }| {
            let (true, &mut Content::Copy(name)) = (path.is_file(), content) else { return path.is_file() };
            let state = stored.tables.get(&name).map(|table| &table.state);
            let cause = match (state.and_then(|state| state.mark()), *stamp) {
                _ if state.is_some_and(|state| state.is_being_copied()) => return true,
                (None, _) if stored.last_entry.is_none() && undescribed.contains(&name.library) => return true,
                (None, Some(_)) => {
                    tracing::info!("{}: {name} needs no copy any more", path.display());
                    put_away(path, DONE);
                    return false;
                }
                (None, None) => "is not marked, so changes since the copy may be lost: `mark` it, and copy it again",
                (Some(mark), Some(stamp)) => {
                    let start = position(stamp.start, stored);
                    let marked_at = mark.at.map(|at| at.position);
                    let is_held = marked_at <= start && mark.first_entry <= start.map(Position::next);
                    if is_held && state.is_some_and(|state| state.ddl().precedes(start)) {
                        return true;
                    }
                    "has been changed or marked since this copy began: `jrnsync status --script` makes a new one"
                }
                (Some(_), None) => return true,
            };
            tracing::warn!("{} is not loaded, since {name} {cause}", path.display());
            put_away(path, REFUSED);
            false
        });
    }

    /// The latest copy of a marked table, once the position has passed its end.
    pub(super) fn copy_of(&self, table: ObjectName, stored: &Stored) -> Option<CopyFile> {
        stored.tables.get(&table)?.state.mark()?;
        let copies = self.files.iter().filter(|(_, file)| file.content == Content::Copy(table));
        let (path, file) = copies.max_by_key(|(_, file)| file.at)?;
        let is_reached = file.stamp.is_none_or(|stamp| has_passed(stamp.end, stored));
        is_reached.then(|| CopyFile { path: path.clone(), stamp: file.stamp })
    }

    /// An export that is complete, and whose end the position has passed. One that cannot be read is put away.
    pub(super) fn read_catalog(&mut self, stored: &Stored, options: &LibraryOptions) -> Result<Option<Reading>> {
        let mut exports = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (path, file) in &self.files {
            if let Content::Catalog { library, facts } = file.content {
                let run = file.stamp.map(|stamp| stamp.start).zip(library);
                exports.entry(run).or_default().insert(facts, (path, file));
            }
        }
        let queries = LibraryQuery::all();
        let Some((run, files)) = exports.into_iter().find(|(run, files)| {
            let wait = if run.is_some() { SCRIPT_WAIT } else { OWN_WAIT };
            let is_complete = files.len() == queries.len() || files.values().all(|(_, file)| file.at.elapsed() > wait);
            let is_reached = files.values().filter_map(|(_, file)| file.stamp).all(|one| has_passed(one.end, stored));
            is_complete && is_reached && files.contains_key(LibraryQuery::FIELDS)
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
            self.reading(export, run, stored, options)
        };
        read().map(Some).inspect_err(|_| self.catalog.iter().for_each(|path| put_away(path, REFUSED)))
    }

    fn reading(
        &self,
        export: Export,
        run: Option<(u64, Name)>,
        stored: &Stored,
        options: &LibraryOptions,
    ) -> Result<Reading> {
        let defaults = Defaults { library: None, ccsid: options.ccsid, lobs: false };
        let catalog = export.catalog(defaults, &followed_maps(stored))?;
        let selected = || catalog.tables.iter().filter(|&(&name, _)| options.selection.contains(name));
        let journals = selected().filter_map(|(_, listed)| match listed.journaling {
            Journaling::To { journal, .. } => Some(journal),
            Journaling::Off | Journaling::Unknown => None,
        });
        let journal =
            self.journal.or(stored.library.as_ref().and_then(|own| own.journal)).or_else(|| commonest(journals));
        let libraries = selected().map(|(name, _)| name.library).collect();
        let ends = self.catalog.iter().filter_map(|path| self.files.get(path)?.stamp).map(|stamp| stamp.end);
        let end = ends.max().and_then(|end| position(end, stored));
        let after = run.map_or(stored.last_entry.map(|last| last.position), |(start, _)| position(start, stored));
        let is_settled = run.is_some() && stored.open_cycles.iter().all(|cycle| Some(cycle.position) > end);
        Ok(Reading { catalog, libraries, journal, after, is_settled, is_whole: run.is_some(), ..Reading::default() })
    }

    pub(super) fn put_catalog_away(&mut self) {
        for path in self.catalog.drain(..) {
            self.files.remove(&path);
            put_away(&path, DONE);
        }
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
            Ok(Origin::File { path, as_of: stamp.map(|stamp| Point::Sequence(stamp.end)) })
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

/// As with `--as-of`, a number is taken to be of the position's numbering.
fn position(sequence: u64, stored: &Stored) -> Option<Position> {
    stored.last_entry.map(|last| Position { sequence, ..last.position })
}

/// Before the first extract there is nothing to wait for.
fn has_passed(sequence: u64, stored: &Stored) -> bool {
    stored.last_entry.is_none_or(|last| last.position.sequence >= sequence)
}

fn put_away(path: &Path, subfolder: &str) {
    let new = path.with_file_name(subfolder).join(path.file_name().unwrap_or_default());
    if let Err(cause) = fs::rename(path, &new) {
        tracing::error!("cannot move {} to {}: {cause}. Remove it, or it is used again", path.display(), new.display());
    }
}
