//! Holds the imports to the tables in docs/architecture.md.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

const OPEN_TO_ALL: [&str; 5] = ["error", "finding", "name", "parallel", "text"];

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Each folder, and the folders that it may use.
fn documented() -> BTreeMap<String, BTreeSet<String>> {
    let page = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let row = |line: &str| {
        let (folder, rest) = line.strip_prefix("| `")?.split_once("/` |")?;
        let uses = rest.split('|').nth(1)?.split(',').map(|name| name.trim().to_owned());
        Some((folder.to_owned(), uses.collect()))
    };
    page.lines().filter_map(row).collect()
}

/// The source files in a folder, less those that hold only tests.
fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|item| item.unwrap().path());
    let product = paths.filter(|path| !path.file_stem().unwrap().to_string_lossy().ends_with("tests"));
    let files = product.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|ending| ending == "rs")).collect()
}

/// The first word of each path from the crate's root, outside the file's tests.
fn imports(code: &str) -> BTreeSet<String> {
    let product = code.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let word = |rest: &str| rest.chars().take_while(|&c| c.is_alphanumeric() || "_{".contains(c)).collect();
    // An exported macro lives at the root, wherever it is defined.
    let folder = |word: String| if word == "row" { "demo".to_owned() } else { word };
    product.split("crate::").skip(1).map(word).map(folder).collect()
}

#[test]
fn a_folder_uses_only_what_the_architecture_page_lets_it() {
    let documented = documented();
    let mut offences = Vec::new();
    for folder in
        fs::read_dir(root().join("src")).unwrap().map(|item| item.unwrap().path()).filter(|path| path.is_dir())
    {
        let name = folder.file_name().unwrap().to_str().unwrap();
        let allowed = documented.get(name).unwrap_or_else(|| panic!("src/{name} is not on the page"));
        for file in sources(&folder) {
            let is_allowed =
                |used: &String| used == name || allowed.contains(used) || OPEN_TO_ALL.contains(&used.as_str());
            let used = imports(&fs::read_to_string(&file).unwrap());
            offences.extend(
                used.iter().filter(|used| !is_allowed(used)).map(|used| format!("{} uses {used}", file.display())),
            );
        }
    }
    assert!(offences.is_empty(), "{offences:#?}");
}

#[test]
fn a_role_in_the_replica_folder_uses_only_what_the_architecture_page_lets_it() {
    let (documented, mut offences) = (documented(), Vec::new());
    let paths = fs::read_dir(root().join("src/replica")).unwrap().map(|item| item.unwrap().path());
    let roles: Vec<_> = paths.filter(|path| path.is_dir()).collect();
    let name = |role: &PathBuf| role.file_name().unwrap().to_str().unwrap().to_owned();
    for role in &roles {
        let forbidden =
            roles.iter().map(name).filter(|other| *other != name(role) && !documented[&name(role)].contains(other));
        for (file, other) in sources(role).iter().flat_map(|file| forbidden.clone().map(move |other| (file, other))) {
            let parent = if file.ends_with("mod.rs") { "super" } else { "super::super" };
            let code = fs::read_to_string(file).unwrap();
            if [parent, "crate::replica"].iter().any(|path| code.contains(&format!("{path}::{other}"))) {
                offences.push(format!("{} uses {other}", file.display()));
            }
        }
    }
    assert!(roles.len() > 5 && offences.is_empty(), "{offences:#?}");
}

#[test]
fn only_the_replica_folder_speaks_to_postgresql() {
    let speaks = |file: &PathBuf| {
        fs::read_to_string(file).unwrap().split("#[cfg(test)]").next().unwrap().contains("tokio_postgres")
    };
    let outside = |file: &PathBuf| !file.starts_with(root().join("src/replica"));
    let offenders: Vec<_> = sources(&root().join("src")).into_iter().filter(outside).filter(speaks).collect();
    assert!(offenders.is_empty(), "{offenders:?}");
}

#[test]
fn imports_are_found_wherever_they_stand() {
    let code =
        "use crate::replica::Target;\nfn f() { crate::source::open() }\n#[cfg(test)]\nmod tests { use crate::demo; }";
    assert_eq!(imports(code), ["replica", "source"].map(String::from).into());
}
