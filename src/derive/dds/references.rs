//! Finds the files that REF, REFFLD and FORMAT name, and reads each once.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::{PhysicalFile, Source, unqualified};
use crate::derive::input;
use crate::derive::table::{is_name_char, plain_name};
use crate::error::{Error, Result};
use crate::name::Name;

const MAX_DEPTH: usize = 32;

type PathsByTable = HashMap<Name, Vec<PathBuf>>;

#[derive(Default)]
pub struct References {
    /// The files given to the command, searched when nothing is found beside the source.
    given: PathsByTable,
    folders: HashMap<PathBuf, PathsByTable>,
    /// By the folder of the source that asks.
    resolved: HashMap<(PathBuf, Name), Result<Rc<PhysicalFile>>>,
    /// The references being followed, outermost first.
    chain: Vec<(PathBuf, Name)>,
    /// The files that REF or REFFLD took a field from.
    lenders: HashSet<Name>,
}

/// The member's name: the file's, up to its extension or the `-` before a description.
pub fn table_name(path: &Path) -> Result<Name, String> {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let member = stem.split('-').next().unwrap_or_default();
    // A download can add an extension of its own, as in ORDERS.PF.txt.
    let member = member
        .rsplit_once('.')
        .filter(|(_, kind)| ["pf", "lf"].contains(&&*kind.to_ascii_lowercase()))
        .map_or(member, |(name, _)| name);
    match member.trim() {
        name if name.chars().all(|c| is_name_char(c) || c == '.') => Name::typed(name),
        other => Err(format!("{other:?} is not a system name")),
    }
}

fn by_table(paths: impl IntoIterator<Item = PathBuf>) -> PathsByTable {
    let mut tables = PathsByTable::new();
    for path in paths {
        if let Ok(name) = table_name(&path) {
            tables.entry(name).or_default().push(path);
        }
    }
    tables
}

impl References {
    pub fn new(given: impl IntoIterator<Item = PathBuf>) -> Self {
        Self { given: by_table(given), ..Self::default() }
    }

    pub(super) fn note_lender(&mut self, qualified: &str) {
        self.lenders.extend(plain_name(unqualified(qualified)));
    }

    pub fn is_lender(&self, file: Name) -> bool {
        self.lenders.contains(&file)
    }

    pub(super) fn get(&mut self, qualified: &str, from: &Path) -> Result<Rc<PhysicalFile>> {
        let name = plain_name(unqualified(qualified)).map_err(Error::refused)?;
        let folder = from.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let wanted = (folder.to_owned(), name);
        if let Some(known) = self.resolved.get(&wanted) {
            return known.clone();
        }
        if let Some(start) = self.chain.iter().position(|link| *link == wanted) {
            let circle: Vec<_> = self.chain[start..].iter().map(|(_, name)| name.to_string()).collect();
            return Err(Error::refused(format!("the references go in a circle: {} to {name}", circle.join(" to "))));
        }
        if self.chain.len() == MAX_DEPTH {
            return Err(Error::refused(format!("the references go more than {MAX_DEPTH} files deep")));
        }
        self.chain.push(wanted.clone());
        let file = self.read(folder, name);
        self.chain.pop();
        self.resolved.insert(wanted, file.clone());
        file
    }

    fn read(&mut self, folder: &Path, name: Name) -> Result<Rc<PhysicalFile>> {
        let beside = self.folders.entry(folder.to_owned()).or_insert_with(|| {
            by_table(
                folder
                    .read_dir()
                    .into_iter()
                    .flatten()
                    .flatten()
                    .map(|entry| entry.path())
                    .filter(|path| path.is_file()),
            )
        });
        let mut found = physical_sources(beside.get(&name))?;
        if found.is_empty() {
            found = physical_sources(self.given.get(&name))?;
        }
        let missing = || {
            Error::refused(format!(
                "the reference file {name} has no physical-file DDS in {}: put it there, or name it in the command",
                folder.display()
            ))
        };
        let (path, text) = found.first().ok_or_else(missing)?;
        if let Some((other, _)) = found.iter().find(|(_, other)| !other.lines().eq(text.lines())) {
            let (path, other) = (path.display(), other.display());
            return Err(Error::refused(format!("the reference file {name} could be {path} or {other}: remove one")));
        }
        let source = Source::recognize(text).ok_or_else(missing)?;
        super::read(&source, path, self).map(Rc::new).map_err(|error| error.at(path.display()))
    }
}

/// A program or a display file may share the name.
fn physical_sources(paths: Option<&Vec<PathBuf>>) -> Result<Vec<(PathBuf, String)>> {
    let mut sources = vec![];
    for path in paths.into_iter().flatten() {
        let text = input::text(&input::bytes(path).map_err(|error| error.at(path.display()))?);
        if Source::recognize(&text).is_some_and(|source| input::other_dds_kind(path, &source).is_none()) {
            sources.push((path.clone(), text));
        }
    }
    sources.sort();
    Ok(sources)
}
