//! Saves drafts in a folder of maps, which must still load as a whole afterwards.

use std::collections::HashMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Draft, input};
use crate::error::{Error, Result};
use crate::name::ObjectName;
use crate::schema::TableMap;

const NOT_IN_FILE_NAMES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'#').remove(b'$').remove(b'@');

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Saved {
    Written,
    Unchanged,
    Replaced,
    /// The file differs from the draft, and was left alone.
    Kept,
}

/// Says where each draft's map is and what became of it. Nothing is written if two maps would clash.
pub fn save(drafts: &[Draft], folder: &Path, force: bool) -> Result<Vec<(PathBuf, Saved)>> {
    let mut sources = HashMap::new();
    for draft in drafts {
        if let Some(other) = sources.insert(draft.source, &draft.origin) {
            let (source, origin) = (draft.source, &draft.origin);
            return Err(Error::usage(format!("{source} is defined twice, in {other} and in {origin}: leave one out")));
        }
    }
    let mut existing = existing_maps(folder);
    let mut plan = vec![];
    for draft in drafts {
        // A table's map is found by its `source`, since the user may have renamed the file.
        let path =
            existing.get(&draft.source).map_or_else(|| folder.join(file_name(draft.source)), |(path, _)| path.clone());
        let saved = match fs::read(&path) {
            Ok(bytes) if input::text(&bytes).lines().eq(draft.text.lines()) => Saved::Unchanged,
            Ok(_) if force => Saved::Replaced,
            Ok(bytes) if lacks_only_default_null(&input::text(&bytes), &draft.text) => Saved::Unchanged,
            Ok(_) => Saved::Kept,
            Err(_) => Saved::Written,
        };
        if saved != Saved::Kept {
            existing.remove(&draft.source);
        }
        plan.push((path, saved));
    }
    let new = drafts.iter().zip(&plan).filter(|(_, (_, saved))| *saved != Saved::Kept);
    let staying = existing.values().map(|(path, map)| (path, map));
    refuse_clashes(staying.chain(new.clone().map(|(draft, (path, _))| (path, &draft.map))))?;
    for (draft, (path, saved)) in new.filter(|(_, (_, saved))| *saved != Saved::Unchanged) {
        write(folder, path, &draft.text, *saved)
            .map_err(|error| Error::usage(format!("cannot write {}: {error}", path.display())))?;
    }
    Ok(plan)
}

/// Release 0.1.0 wrote no `default_null`. Its maps are still right, and only tell less.
fn lacks_only_default_null(existing: &str, draft: &str) -> bool {
    let unaligned = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    draft.contains(", default_null = true")
        && unaligned(existing) == unaligned(&draft.replace(", default_null = true", ""))
}

/// The maps that load. One that does not is reported by whichever command uses the folder.
fn existing_maps(folder: &Path) -> HashMap<ObjectName, (PathBuf, TableMap)> {
    let paths = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let maps = paths.filter(|path| path.is_file() && !input::is_hidden(path) && input::has_extension(path, &["toml"]));
    maps.filter_map(|path| {
        let map = TableMap::parse(&input::text(&input::bytes(&path).ok()?), &path.display().to_string()).ok()?;
        Some((map.source, (path, map)))
    })
    .collect()
}

fn file_name(source: ObjectName) -> String {
    let [library, name] = [source.library, source.name].map(|name| name.to_string().to_lowercase());
    format!(
        "{}.{}.toml",
        utf8_percent_encode(&library, NOT_IN_FILE_NAMES),
        utf8_percent_encode(&name, NOT_IN_FILE_NAMES)
    )
}

fn refuse_clashes<'a>(maps: impl Iterator<Item = (&'a PathBuf, &'a TableMap)>) -> Result<()> {
    let mut owners = HashMap::new();
    for (path, map) in maps {
        for place in [format!("the table {}", map.target), format!("the file {}", path.display())] {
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
fn write(folder: &Path, path: &Path, text: &str, saved: Saved) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let open = |path: &Path| fs::File::create_new(path);
    let mut file = tempfile::Builder::new().make_in(folder, open)?;
    file.write_all(text.as_bytes())?;
    let persisted = if saved == Saved::Replaced { file.persist(path) } else { file.persist_noclobber(path) };
    persisted.map(drop).map_err(|failure| failure.error)
}
