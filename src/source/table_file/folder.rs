//! A folder of copies, each named after its table.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::name::ObjectName;
use crate::schema::Maps;

/// The file of each mapped table that has one: `FILE` or `LIB.FILE`, in any letter case and with any ending.
/// `.DTAARA` after that names a data area, which needs it only beside a file of its name.
pub fn files_of_tables(folder: &Path, maps: &Maps) -> Result<BTreeMap<ObjectName, PathBuf>> {
    let mut names = HashMap::<String, Vec<ObjectName>>::new();
    for table in maps.iter().map(|map| map.source) {
        let qualified = ['.', '_', '-'].map(|between| format!("{}{between}{}", table.library, table.name));
        for name in qualified.into_iter().chain([table.name.to_string()]) {
            let name = name.replace('"', "").to_lowercase();
            if table.is_data_area() {
                names.entry(format!("{name}.dtaara")).or_default().push(table);
            }
            if table.untyped().or_data_area(|name| maps.get(name).is_some()) == table {
                names.entry(name).or_default().push(table);
            }
        }
    }
    let listed = std::fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> =
        listed.map_err(|error| Error::usage(format!("cannot be read: {error}")).at(folder.display()))?;
    paths.sort();
    let mut files = BTreeMap::new();
    for path in paths.into_iter().filter(|path| path.is_file()) {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        // Hidden files, maps and the CL of an export may lie among the copies.
        if name.starts_with('.') || name.ends_with(".toml") || name.ends_with(".clle") {
            continue;
        }
        let name = name.strip_suffix(".gz").unwrap_or(&name);
        let tables = names.get(name).or_else(|| names.get(name.rsplit_once('.')?.0));
        let wrong = |cause: String| Error::usage(cause).at(path.display());
        match *tables.map_or(&[][..], Vec::as_slice) {
            [] => tracing::warn!("{} is left out: it is named after no mapped table", path.display()),
            [table] => {
                if let Some(other) = files.insert(table, path.clone()) {
                    return Err(wrong(format!("{} is a copy of {table} too: remove one", other.display())));
                }
            }
            [one, other, ..] => return Err(wrong(format!("it could be {one} or {other}: name it LIBRARY.FILE.csv"))),
        }
    }
    Ok(files)
}
