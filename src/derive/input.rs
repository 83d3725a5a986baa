//! The files of a run, and what kind of definition each holds.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::dds::Source;
use crate::error::{Error, Result};
use crate::text;

/// DSPFFD of 250,000 fields fits.
const MAX_MIB: u64 = 256;

pub const LOGICAL: &str = "a logical file";

pub struct Input {
    pub path: PathBuf,
    /// It was found in a folder, so it is no error if it holds no definition.
    pub in_folder: bool,
}

/// The files named, and those anywhere below the folders named: each once, in a stable order.
pub fn list(paths: &[PathBuf]) -> Result<Vec<Input>> {
    let mut inputs = vec![];
    let mut seen = HashSet::new();
    let mut pending: Vec<_> = paths.iter().rev().map(|path| Input { path: path.clone(), in_folder: false }).collect();
    while let Some(input) = pending.pop() {
        let unreadable = |error| Error::usage(format!("cannot read {}: {error}", input.path.display()));
        let real_path = input.path.canonicalize().map_err(unreadable)?;
        let is_file = real_path.is_file();
        if !seen.insert(real_path) {
            continue;
        }
        if is_file {
            inputs.push(input);
            continue;
        }
        let entries = input.path.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>).map_err(unreadable)?;
        let shown = entries.iter().map(fs::DirEntry::path).filter(|path| !is_hidden(path));
        let mut children: Vec<_> = shown.filter(|path| path.is_file() || path.is_dir()).collect();
        children.sort();
        pending.extend(children.into_iter().rev().map(|path| Input { path, in_folder: true }));
    }
    Ok(inputs)
}

pub fn bytes(path: &Path) -> Result<Vec<u8>> {
    let limit = MAX_MIB << 20;
    let unreadable = |error| Error::refused(format!("cannot be read: {error}"));
    let file = File::open(path).map_err(unreadable)?;
    let mut bytes = vec![];
    let is_large = file.metadata().map_err(unreadable)?.len() > limit
        || file.take(limit + 1).read_to_end(&mut bytes).map_err(unreadable)? as u64 > limit;
    if is_large {
        return Err(Error::refused(format!(
            "is larger than the limit of {MAX_MIB} MiB: export fewer tables at a time"
        )));
    }
    Ok(bytes)
}

/// A byte that is not UTF-8 stays one character, so that DDS keeps its columns.
pub fn text(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(&text::decode(bytes)).into_owned();
    if text.contains('\n') { text } else { text.replace('\r', "\n") }
}

/// What the DDS describes, if not a physical file. An extension such as `.lf` decides it before the content does.
pub fn other_dds_kind(path: &Path, source: &Source) -> Option<&'static str> {
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("pf" | "pf38") => source.other_kind().filter(|kind| *kind == LOGICAL),
        Some("lf" | "lf38") => Some(LOGICAL),
        Some("dspf" | "dspf38" | "mnudds") => Some("a display file"),
        Some("prtf" | "prtf38") => Some("a printer file"),
        Some("icff") => Some("a communications file"),
        _ => source.other_kind(),
    }
}

pub fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension)))
}
