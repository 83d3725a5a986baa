//! Logical files as views and indexes of their physical files.

mod format;
mod join;
mod select_omit;
mod source;

use std::collections::BTreeMap;
use std::path::Path;

use self::format::{Format, invalid};
use self::source::Logical;
use super::key::{Key, KeyLine};
use super::specification::{Source, Specification};
use super::table_name;
use crate::derive::access_path::{AccessPath, KeyField, Owner, Uniqueness};
use crate::derive::declaration::Qualified;
use crate::derive::library::{Library, Omitted, SEVERAL_MEMBERS};
use crate::derive::omission::{Kind, Omission};
use crate::derive::table::View;

/// How many files deep FORMAT and REFACCPTH are followed.
const MAX_DEPTH: usize = 32;

/// The logical files of a run, by name, so that the order of the inputs decides nothing.
#[derive(Default)]
pub struct LogicalFiles(BTreeMap<String, File>);

struct File {
    text: String,
    logical: Logical,
    /// Why `logical` is not all of it.
    fault: Option<String>,
}

/// What a logical file gives to its tables.
#[derive(Default)]
struct Gifts {
    view: Option<View>,
    /// With the place of each one's table among the file's.
    paths: Vec<(usize, AccessPath)>,
    omitted: Vec<Omitted>,
}

impl LogicalFiles {
    pub fn read(&mut self, path: &Path, text: &str, source: &Source) {
        let mut logical = Logical::default();
        let fault = logical.read(source).err().map(|error| error.to_string());
        let (name, fault) = match table_name(path) {
            Ok(name) => (name.to_string(), fault),
            Err(cause) => {
                let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
                (name, Some(format!("DDS takes its name from the file's, and {cause}")))
            }
        };
        let file = self.0.entry(name).or_insert_with(|| File { text: text.to_owned(), logical, fault });
        if !file.text.lines().eq(text.lines()) {
            file.fault = Some("two sources of that name differ: leave one out".to_owned());
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Whether one of them is built on a physical file of each name.
    pub fn physical_files(&self) -> impl Iterator<Item = &str> {
        self.0.values().flat_map(|file| &file.logical.files).map(|file| file.name.as_str())
    }

    /// Returns the omissions that concern no table of the library.
    pub fn attach(&self, library: &mut Library) -> Vec<Omission> {
        let mut elsewhere = vec![];
        for (name, file) in &self.0 {
            let found: Vec<_> = file.logical.files.iter().map(|file| library.find(file, None)).collect();
            let tables: Vec<_> = found.iter().flatten().copied().collect();
            let is_table = library.find(&Qualified { schema: None, name: name.clone() }, None).is_ok();
            let gifts = match (&file.fault, found.into_iter().find_map(Result::err)) {
                _ if file.logical.is_multi_format() => {
                    Err((Kind::MultiFormat, "no one view has its several formats or files".to_owned()))
                }
                (Some(fault), _) => Err(invalid(fault)),
                (None, Some(missing)) => Err((Kind::NoTable, missing)),
                _ if is_table => Err(invalid("a table has the same name")),
                _ => self.gifts(name, &file.logical, &tables, library),
            };
            let Gifts { view, paths, omitted } =
                gifts.unwrap_or_else(|omitted| Gifts { omitted: vec![omitted], ..Gifts::default() });
            let omissions = omitted.into_iter().map(|(kind, cause)| Omission::new(kind, name, cause));
            let Some(&primary) = tables.first() else {
                elsewhere.extend(omissions);
                continue;
            };
            library.entries[primary].table.omissions.extend(omissions);
            library.entries[primary].table.views.extend(view);
            for (file, path) in paths {
                library.entries[tables[file]].table.paths.push(path);
            }
        }
        elsewhere
    }

    /// Follows FORMAT or REFACCPTH to the last logical file, and to the physical file that this one names, if any.
    fn follow<'a>(
        &'a self,
        mut logical: &'a Logical,
        next: fn(&Logical) -> Option<&Qualified>,
        library: &Library,
    ) -> Result<(&'a Logical, Option<usize>), Omitted> {
        for _ in 0..MAX_DEPTH {
            let Some(name) = next(logical) else { return Ok((logical, None)) };
            logical = match self.0.get(&name.name) {
                Some(File { logical, fault: None, .. }) if !logical.is_multi_format() && !logical.is_join => logical,
                Some(_) => return Err(invalid(format!("it is defined by {name}, which is not carried over"))),
                None => return Ok((logical, Some(library.find(name, None).map_err(|cause| (Kind::NoTable, cause))?))),
            };
        }
        Err(invalid("FORMAT or REFACCPTH goes in a circle"))
    }

    fn gifts(&self, name: &str, logical: &Logical, tables: &[usize], library: &Library) -> Result<Gifts, Omitted> {
        let files: Vec<_> = tables.iter().map(|&at| &library.entries[at]).collect();
        let format = match self.follow(logical, |logical| logical.format_of.as_ref(), library)? {
            (_, Some(shared)) => Format::new(files, &shared_fields(library, shared, tables[0])?),
            (owner, None) if owner.fields.is_empty() && !owner.is_join => {
                let shared = library.find(&owner.files[0], None).map_err(|cause| (Kind::NoTable, cause))?;
                Format::new(files, &shared_fields(library, shared, tables[0])?)
            }
            (owner, None) if owner.fields.iter().all(|field| field.usage == "N") => {
                return Err(invalid("it shows no field"));
            }
            (owner, None) => Format::new(files, &owner.fields),
        };
        let (path_owner, physical) = self.follow(logical, |logical| logical.access_path_of.as_ref(), library)?;
        let key = physical.map_or_else(|| path_owner.key.clone(), |at| physical_key(library, at));
        let condition = select_omit::condition(&path_owner.select_omit, &format)?;
        let joins = if logical.is_join { join::joins(&logical.joins, &format)? } else { vec![] };

        let mut gifts = Gifts::default();
        // With DYNSLT the access path holds every row, and a join's condition may need the other files.
        let is_sparse = !path_owner.dynamic_selection && !logical.is_join;
        let is_certain = path_owner.select_omit.is_empty() && logical.access_path_of.is_none() && !logical.is_join;
        match key_fields(&key, &format) {
            Ok(fields) if fields.is_empty() => {}
            Ok(fields) => {
                let owner = if is_certain { Owner::LogicalFile } else { Owner::UncertainLogicalFile };
                let condition = condition.clone().filter(|_| is_sparse);
                let uniqueness = if logical.is_join { Uniqueness::Duplicates } else { key.uniqueness };
                gifts.paths.push((0, AccessPath { name: Some(name.to_owned()), owner, fields, condition, uniqueness }));
            }
            Err(omitted) => gifts.omitted.push(omitted),
        }
        let mut view = View { name: name.to_owned(), condition, comment: logical.comment.clone(), ..View::default() };
        view.join_defaults = logical.join_defaults && logical.is_join;
        for (file, join) in (1..).zip(joins) {
            view.joins.push((format.files[file].mapped_as, join.condition));
            let path = AccessPath::ascending(Owner::LogicalFile, join.to_fields, Uniqueness::Duplicates);
            gifts.paths.extend((!path.fields.is_empty()).then_some((file, path)));
        }
        match format.columns.into_iter().collect() {
            Ok(_) if format.files.iter().any(|file| file.table.several_members) => {
                gifts.omitted.push(invalid(SEVERAL_MEMBERS));
            }
            Ok(columns) => {
                gifts.view = Some(View { columns, ..view });
                let sign =
                    |name| (Kind::Sign, format!("its view shows the digits of {name}, also if that is negative"));
                gifts.omitted.extend(format.unsigned.first().map(sign));
            }
            Err(omitted) if gifts.omitted.contains(&omitted) => {}
            Err(omitted) => gifts.omitted.push(omitted),
        }
        Ok(gifts)
    }
}

/// The fields of the format of the physical file `shared`, for a logical file over `own`. None stand for all.
fn shared_fields(library: &Library, shared: usize, own: usize) -> Result<Vec<Specification>, Omitted> {
    let fields = if shared == own { &[] } else { &library.entries[shared].table.fields[..] };
    let mut specifications = vec![];
    for field in fields {
        let name = field.name.to_string();
        let own = library.entries[own].field(&name).map_err(invalid)?;
        if !own.storage.holds_the_same_as(&field.storage) || own.ccsid != field.ccsid {
            return Err((Kind::Retyped, format!("the format that it shares gives {name} another type")));
        }
        specifications.push(Specification { name, ..Specification::default() });
    }
    Ok(specifications)
}

fn physical_key(library: &Library, at: usize) -> Key {
    let mut key = Key::default();
    if let Some(path) = library.entries[at].table.paths.iter().find(|path| path.owner.is_table()) {
        key.uniqueness = path.uniqueness;
        key.lines = path.fields.iter().map(|field| KeyLine::plain(field.name, field.descending)).collect();
    }
    key
}

/// A key field made by CONCAT stands for its parts.
fn key_fields(key: &Key, format: &Format) -> Result<Vec<KeyField>, Omitted> {
    let mut fields: Vec<KeyField> = vec![];
    for line in &key.lines {
        let operand = format.operand(&line.name, Some(0))?;
        if let Some(cause) = line.other_order(&operand.storage) {
            return Err((Kind::Sequence, cause + ", so it gets no index"));
        }
        if operand.parts.is_empty() {
            return Err((Kind::DerivedKey, format!("its key field {} is made by SST or CONCAT", line.name)));
        }
        for name in operand.parts {
            if fields.iter().all(|field| field.name != name) {
                fields.push(KeyField { name, descending: line.descending });
            }
        }
    }
    Ok(fields)
}
