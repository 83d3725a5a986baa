//! The folder of maps.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::map_file::limits;
use super::table_map::TableMap;
use crate::error::{Error, Result};
use crate::name::ObjectName;
use crate::parallel;

const MAPS_FOR_A_THREAD: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Maps(Arc<BTreeMap<ObjectName, Arc<TableMap>>>);

impl Maps {
    /// Reads every `*.toml` of a folder, which must have one.
    pub fn load(dir: &Path) -> Result<Self> {
        Some(Self::load_any(dir)?).filter(|maps| maps.len() > 0).ok_or_else(|| no_maps(dir, "the folder holds no map"))
    }

    /// The same for a folder that may be empty.
    pub fn load_any(dir: &Path) -> Result<Self> {
        let paths =
            map_files(dir).map_err(|error| no_maps(dir, &format!("cannot read the folder of maps ({error})")))?;
        let threads = parallel::threads(paths.len() / MAPS_FOR_A_THREAD);
        let maps = parallel::map(paths, threads, |path| TableMap::parse(&read(&path)?, &path.display().to_string()));
        Self::new(maps.into_iter().collect::<Result<Vec<_>>>()?)
    }

    pub fn is_empty_folder(dir: &Path) -> bool {
        map_files(dir).is_ok_and(|paths| paths.is_empty())
    }

    /// Refuses two maps of one table, and two tables with one target.
    pub fn new(tables: impl IntoIterator<Item = TableMap>) -> Result<Self> {
        let (mut maps, mut targets) = (BTreeMap::new(), HashMap::new());
        for map in tables.into_iter().map(Arc::new) {
            let TableMap { source, target, file, .. } = &*map;
            if let Some(first) = maps.insert(*source, Arc::clone(&map)) {
                return Err(Error::usage(format!("{} and {file} both map {source}: remove one of them", first.file)));
            }
            if let Some(first) = targets.insert(target.clone(), Arc::clone(&map)) {
                return Err(Error::usage(format!(
                    "{} and {file} would put both {} and {source} into the table {target}: give one another `target`",
                    first.file, first.source
                )));
            }
        }
        Ok(Self(Arc::new(maps)))
    }

    /// These maps, and those of `others` whose tables they lack.
    pub fn over(&self, others: impl Iterator<Item = Arc<TableMap>>) -> Self {
        Self(Arc::new(others.chain(self.iter().cloned()).map(|map| (map.source, map)).collect()))
    }

    pub fn get(&self, source: &ObjectName) -> Option<&Arc<TableMap>> {
        self.0.get(source)
    }

    /// In the order of their sources.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<TableMap>> + Clone {
        self.0.values()
    }

    /// Tells at once, however many they are, that these are the very same maps.
    pub fn is_clone_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }
}

fn no_maps(dir: &Path, cause: &str) -> Error {
    const WAY_OUT: &str = "give --maps a folder with a .toml file for each table; `jrnsync map` writes them";
    Error::usage(format!("{cause}: {WAY_OUT}")).at(dir.display())
}

fn map_files(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(dir)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    // Editors and macOS leave hidden companions of a file, such as `.#orders.toml` and `._orders.toml`.
    let hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    paths.retain(|path| path.extension().is_some_and(|end| end.eq_ignore_ascii_case("toml")) && !hidden(path));
    paths.sort();
    Ok(paths)
}

fn read(path: &Path) -> Result<String> {
    let refuse = |cause: String| Error::usage(cause).at(path.display());
    let unreadable = |error| refuse(format!("cannot read the map: {error}"));
    if !fs::metadata(path).map_err(unreadable)?.is_file() {
        return Err(refuse("it is named like a map and is not a file: move it out of the folder".to_owned()));
    }
    let (mut bytes, limit) = (Vec::new(), limits::MAX_BYTES as u64);
    File::open(path).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes)).map_err(unreadable)?;
    if bytes.len() as u64 > limit {
        return Err(refuse(limits::too_long()));
    }
    String::from_utf8(crate::text::decode(&bytes))
        .map_err(|error| refuse(format!("the map is not UTF-8 ({error}): save it as UTF-8")))
}
