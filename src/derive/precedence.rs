//! Which input holds where several describe one logical file. DDS tells the most, but it can be older than the file,
//! so the catalog and SQL decide the access path.

use std::collections::HashMap;

use super::Findings;
use super::access_path::{AccessPath, Owner, Uniqueness};
use super::folder::Folder;
use super::library::Library;
use super::omission::{Kind, Omission};
use super::table::Table;

/// Gives the tables their logical files, and all that is declared on them.
pub fn attach(findings: &mut Findings, library: &mut Library, folder: &Folder) {
    let Findings { logical_files, declarations, omissions, index_names, has_access_paths, .. } = findings;
    omissions.extend(logical_files.attach(library));
    declarations.retain(|(_, one)| {
        one.object.kind() != Kind::LogicalFile || !one.name.as_ref().is_some_and(|name| logical_files.has(name))
    });
    let ends: Vec<_> = library.entries.iter().map(|one| (one.table.paths.len(), one.table.omissions.len())).collect();
    let is_told = |one: &Omission| (is_of_path(one.kind) || one.kind == Kind::NoTable) && logical_files.has(&one.name);
    omissions.extend(library.declare_all(std::mem::take(declarations), folder).into_iter().filter(|one| !is_told(one)));
    for (entry, (paths, omitted)) in library.entries.iter_mut().zip(ends) {
        let table = &mut entry.table;
        let declared = Declared {
            paths: table.paths.split_off(paths),
            omissions: table.omissions.split_off(omitted),
            index_names,
            has_access_paths: *has_access_paths,
        };
        let differing = declared.overrule(table);
        table.paths.extend(declared.paths);
        let untold = declared.omissions.into_iter().filter(|one| !is_told(one) || differing.contains(&one.name));
        table.omissions.extend(untold);
        table.remarks.extend(differing.iter().map(|name| {
            format!("the catalog or SQL gives {name} another access path than its DDS, whose key is not used: check that source")
        }));
    }
}

fn is_of_path(kind: Kind) -> bool {
    matches!(kind, Kind::Index | Kind::DerivedKey | Kind::Sequence)
}

/// What the catalog and SQL say of one table.
struct Declared<'a> {
    paths: Vec<AccessPath>,
    omissions: Vec<Omission>,
    index_names: &'a HashMap<String, String>,
    has_access_paths: bool,
}

impl Declared<'_> {
    /// `table` has only what DDS and its own definition give. Returns the logical files whose DDS differs.
    fn overrule(&self, table: &mut Table) -> Vec<String> {
        let mut differing = vec![];
        table.paths.retain_mut(|path| {
            let Some(name) = path.name.clone() else { return true };
            let is_same = |other: &String| *other == name || self.index_names.get(&name) == Some(other);
            let mut indexes = self.paths.iter().filter(|other| !other.owner.is_table());
            if let Some(other) = indexes.find(|other| other.name.as_ref().is_some_and(is_same)) {
                if (&path.fields, path.is_unique(), &path.condition)
                    != (&other.fields, other.is_unique(), &other.condition)
                {
                    differing.push(name);
                }
                return false;
            }
            let is_listed = |one: &Omission| (is_of_path(one.kind) || one.kind == Kind::SqlView) && is_same(&one.name);
            let cause = match self.omissions.iter().any(is_listed) {
                // Select/omit or a join is why the catalog could not give it.
                true if path.owner == Owner::UncertainLogicalFile => return true,
                true => {
                    differing.push(name.clone());
                    "only its DDS has it, and the catalog or SQL differs"
                }
                false if self.has_access_paths => "the export of access paths lacks it, so it seems to be gone",
                false => return true,
            };
            if std::mem::take(&mut path.uniqueness) != Uniqueness::Duplicates {
                table.omissions.push(Omission::new(Kind::Uniqueness, name, cause));
            }
            true
        });
        differing
    }
}
