//! Saves drafts in a folder of maps, which must still load as a whole afterwards.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::access_path::{key_names, unique_keys};
use super::draft::without_place;
use super::{Draft, edits, input};
use crate::error::{Error, Result};
use crate::name::ObjectName;
use crate::schema::TableMap;

const NOT_IN_FILE_NAMES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'#').remove(b'$').remove(b'@');

/// Holds each map as its definition last gave it, by which edits are known.
const BASES: &str = ".derived";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Saved {
    Written,
    Unchanged,
    Replaced,
    /// The file differs from the draft, and was left alone.
    Kept,
}

/// What became of a draft.
pub struct Outcome {
    pub path: PathBuf,
    pub saved: Saved,
    /// The draft with the edits.
    pub map: TableMap,
    /// What is replaced in the file, or would be.
    pub changes: Vec<String>,
    pub edits: Vec<String>,
    /// Rows are identified by other columns than before, or would be.
    pub changes_key: bool,
    /// The map keeps a key that nothing in the definition makes unique.
    pub doubts_key: bool,
    /// Why the edits cannot be carried over.
    pub conflict: Option<Error>,
    /// Where the file is saved, if edits of it may be lost.
    aside: Option<PathBuf>,
}

#[derive(Default)]
pub struct Folder {
    path: PathBuf,
    /// The maps that load. One that does not is reported by whichever command uses the folder.
    maps: BTreeMap<PathBuf, TableMap>,
    paths: HashMap<ObjectName, PathBuf>,
}

impl Folder {
    pub fn read(folder: &Path) -> Self {
        let paths = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let files =
            paths.filter(|path| path.is_file() && !input::is_hidden(path) && input::has_extension(path, &["toml"]));
        Self::holding(folder.to_owned(), files.filter_map(|path| read_map(&path).map(|map| (path, map))).collect())
    }

    /// Maps that are in no folder, to derive their successors by.
    pub fn of(maps: impl Iterator<Item = TableMap>) -> Self {
        let maps: BTreeMap<_, _> = maps.map(|map| (PathBuf::from(map.source.to_string()), map)).collect();
        Self::holding(PathBuf::new(), maps)
    }

    fn holding(path: PathBuf, maps: BTreeMap<PathBuf, TableMap>) -> Self {
        let paths = maps.iter().map(|(path, map)| (map.source, path.clone())).collect();
        Self { path, maps, paths }
    }

    pub fn has(&self, source: ObjectName) -> bool {
        self.paths.contains_key(&source)
    }

    /// The user may have renamed the file, or corrected the `source` in one that was written here.
    fn path_of(&self, source: ObjectName) -> (PathBuf, bool) {
        let usual = self.path.join(file_name(source) + ".toml");
        let is_ours = self.maps.contains_key(&usual) && self.base_path(source).is_file();
        (self.paths.get(&source).filter(|_| !is_ours).cloned().unwrap_or(usual), is_ours)
    }

    pub fn map_of(&self, source: ObjectName) -> Option<&TableMap> {
        let (path, is_ours) = self.path_of(source);
        self.maps.get(&path).filter(|map| is_ours || map.source == source)
    }

    /// Nothing is written if two maps would clash.
    pub fn save(&self, drafts: &[Draft], force: bool) -> Result<Vec<Outcome>> {
        let mut sources = HashMap::new();
        for draft in drafts {
            if let Some(other) = sources.insert(draft.source, &draft.origin) {
                let (source, origin) = (draft.source, &draft.origin);
                return Err(Error::usage(format!(
                    "{source} is defined twice, in {other} and in {origin}: leave one out"
                )));
            }
        }
        let outcomes: Vec<_> = drafts.iter().map(|draft| self.plan(draft, force)).collect();
        let new = outcomes.iter().filter(|outcome| outcome.saved != Saved::Kept);
        let taken: HashSet<_> = new.clone().map(|outcome| &outcome.path).collect();
        let staying = self.maps.iter().filter(|(path, _)| !taken.contains(path));
        refuse_clashes(staying.chain(new.map(|outcome| (&outcome.path, &outcome.map))))?;
        for (draft, outcome) in drafts.iter().zip(&outcomes) {
            self.carry_out(draft, outcome)
                .map_err(|error| Error::usage(format!("cannot write {}: {error}", outcome.path.display())))?;
        }
        Ok(outcomes)
    }

    fn base_path(&self, source: ObjectName) -> PathBuf {
        self.path.join(BASES).join(file_name(source))
    }

    fn plan(&self, draft: &Draft, force: bool) -> Outcome {
        let (path, is_ours) = self.path_of(draft.source);
        let (saved, map) = (if force { Saved::Replaced } else { Saved::Kept }, draft.map.clone());
        let mut outcome = Outcome {
            path,
            saved,
            map,
            changes: vec![],
            edits: vec![],
            changes_key: false,
            doubts_key: false,
            conflict: None,
            aside: None,
        };
        let existing = self.maps.get(&outcome.path);
        if existing.is_some_and(|existing| existing.text == draft.text) {
            return Outcome { saved: Saved::Unchanged, ..outcome };
        }
        let base = read_map(&self.base_path(draft.source));
        let base_text = base.as_ref().map(|base| &*base.text);
        let merged = existing.and_then(|existing| edits::merge(base_text, &existing.text, &draft.text));
        let Some((existing, mut merged)) = existing.zip(merged) else {
            if outcome.path.exists() {
                let aside = outcome.path.with_added_extension("old");
                outcome.changes.push(format!("the file does not load as a map, and moves to {}", aside.display()));
                outcome.aside = Some(aside);
            } else {
                outcome.saved = Saved::Written;
            }
            return outcome;
        };
        if existing.source != draft.source && !is_ours {
            let cause = format!("it is the map of {}, and {} needs its name: rename it", existing.source, draft.source);
            return Outcome { saved: Saved::Kept, conflict: Some(Error::usage(cause)), ..outcome };
        }
        if !force && merged.is_as_good {
            return Outcome { saved: Saved::Unchanged, changes: merged.changes, ..outcome };
        }
        let may_shift =
            base.as_ref().is_some_and(|base| !base.same_layout(&draft.map) && !names(base).eq(names(existing)));
        let changes_key = |map: &TableMap| !key_names(map).eq(key_names(existing));
        match TableMap::parse(&merged.text, "") {
            Ok(map) if may_shift && !lines_up(&map, &draft.map) => {
                let cause = format!(
                    "its columns were cut by hand, and the record has changed. Edit them to fit its {} bytes, as a map \
                     written to another folder shows them",
                    draft.map.width()
                );
                (outcome.saved, outcome.conflict) = (Saved::Kept, Some(Error::usage(cause)));
            }
            Ok(map) if draft.may_lack_key && changes_key(&map) => {
                let cause = "its key would change, perhaps only since a query of the catalog failed: mend that, or edit \
                             the `key`";
                (outcome.saved, outcome.conflict) = (Saved::Kept, Some(Error::usage(cause)));
            }
            Ok(map) => {
                let key: HashSet<_> = key_names(&map).collect();
                outcome.doubts_key = !key.is_empty() && !unique_keys(&draft.map).any(|names| names.is_subset(&key));
                (outcome.changes_key, outcome.map) = (changes_key(&map), map);
            }
            Err(error) => {
                let cause = format!("its edits do not suit the new definition ({}): correct it", without_place(&error));
                (outcome.saved, outcome.conflict) = (Saved::Kept, Some(Error::usage(cause)));
            }
        }
        if outcome.saved == Saved::Replaced && merged.changes.is_empty() {
            outcome.saved = Saved::Unchanged;
        }
        if outcome.saved == Saved::Replaced && base.is_none() && !merged.is_as_good {
            let aside = outcome.path.with_added_extension("old");
            merged.changes.push(format!("edits cannot be told, so the map as it was is saved as {}", aside.display()));
            outcome.aside = Some(aside);
        }
        Outcome { changes: merged.changes, edits: merged.edits, ..outcome }
    }

    fn carry_out(&self, draft: &Draft, outcome: &Outcome) -> io::Result<()> {
        match (outcome.saved, &outcome.aside) {
            (Saved::Kept, _) => return Ok(()),
            // Against a base that has the defaults, a map that lacks them would seem to have had them removed.
            (Saved::Unchanged, _) if !outcome.changes.is_empty() => return Ok(()),
            (Saved::Unchanged, _) => {}
            (_, aside) => {
                aside.iter().try_for_each(|aside| fs::copy(&outcome.path, aside).map(drop))?;
                write(&outcome.path, &outcome.map.text)?;
            }
        }
        let base = self.base_path(draft.source);
        if fs::read(&base).is_ok_and(|bytes| bytes == draft.text.as_bytes()) {
            Ok(())
        } else {
            write(&base, &draft.text)
        }
    }
}

fn names(map: &TableMap) -> impl Iterator<Item = String> {
    map.columns.iter().map(|column| column.name.to_uppercase())
}

/// Whether the record has the draft's length, and each of the draft's columns that is left its place.
fn lines_up(map: &TableMap, draft: &TableMap) -> bool {
    let places: HashMap<_, _> =
        names(draft).zip(&draft.columns).map(|(name, column)| (name, column.place.start)).collect();
    let mut columns = names(map).zip(&map.columns);
    map.width() == draft.width()
        && columns.all(|(name, column)| places.get(&name).is_none_or(|&start| start == column.place.start))
}

fn read_map(path: &Path) -> Option<TableMap> {
    TableMap::parse(&input::text(&input::bytes(path).ok()?), &path.display().to_string()).ok()
}

fn file_name(source: ObjectName) -> String {
    let [library, name] = [source.library, source.name].map(|name| name.to_string().to_lowercase());
    let [library, name] = [&library, &name].map(|name| utf8_percent_encode(name, NOT_IN_FILE_NAMES));
    format!("{library}.{name}{}", if source.is_data_area() { ".dtaara" } else { "" })
}

fn refuse_clashes<'a>(maps: impl Iterator<Item = (&'a PathBuf, &'a TableMap)>) -> Result<()> {
    let mut owners = HashMap::new();
    for (path, map) in maps {
        let (table, file) = (format!("the table {}", map.target), format!("the file {}", path.display()));
        for place in [table, file, format!("the source {}", map.source)] {
            if let Some(other) = owners.insert(place.clone(), map.source) {
                return Err(Error::usage(format!(
                    "{other} and {} would share {place}, so nothing was written: map one of them alone, change its \
                     `target` and file name, then map the rest",
                    map.source
                )));
            }
        }
    }
    Ok(())
}

/// Writes the file atomically, so that a running `sync` never reads half a map.
fn write(path: &Path, text: &str) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let open = |path: &Path| fs::File::create_new(path);
    let mut file = tempfile::Builder::new().make_in(folder, open)?;
    file.write_all(text.as_bytes())?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}
