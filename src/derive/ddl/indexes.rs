//! The indexes of all scripts, as CREATE, RENAME and DROP leave them.

use std::collections::HashMap;

use super::cursor::Cursor;
use super::index::Index;
use super::names::as_system_name;
use crate::derive::access_path::Uniqueness;
use crate::derive::declaration::{Declaration, Object, Qualified};
use crate::derive::omission::Kind;
use crate::error::Result;

#[derive(Default)]
pub struct Indexes {
    all: Vec<Created>,
    /// Where each name that an index has had is in `all`.
    places: HashMap<String, Vec<usize>>,
    /// Those that may mean an index of another file, each with its own file.
    drops: Vec<(String, Qualified)>,
    renames: Vec<(String, Qualified, NewName)>,
}

pub struct Created {
    pub index: Index,
    pub file: String,
    pub line: usize,
    /// The place of its table among those of the scripts.
    pub table: Option<usize>,
    is_gone: bool,
    /// A file that drops it, if that ran after its own.
    dropped_by: Option<String>,
}

pub struct NewName {
    sql: Option<String>,
    system: Option<String>,
}

impl NewName {
    /// Reads what follows the old name in RENAME INDEX.
    pub fn read(sql: &mut Cursor) -> Result<Self> {
        sql.expect("TO")?;
        let name = (!sql.sees(&["SYSTEM NAME"])).then(|| sql.identifier()).transpose()?;
        let system = sql.eat_any(&["FOR SYSTEM NAME", "SYSTEM NAME"]).then(|| sql.identifier()).transpose()?;
        Ok(Self { sql: name, system })
    }
}

impl Indexes {
    pub fn create(&mut self, index: Index, file: &str, line: usize, table: Option<usize>) {
        self.all.push(Created { index, file: file.to_owned(), line, table, is_gone: false, dropped_by: None });
        self.register(self.all.len() - 1);
    }

    fn register(&mut self, at: usize) {
        for name in names(&self.all[at].index) {
            self.places.entry(name).or_default().push(at);
        }
    }

    fn called(&self, name: &str, schema: &Option<String>) -> Vec<usize> {
        let is_meant = |&at: &usize| {
            let Created { index, is_gone, .. } = &self.all[at];
            let fits = schema.as_ref().zip(index.name.schema.as_ref()).is_none_or(|(wanted, own)| wanted == own);
            !is_gone && fits && names(index).any(|own| own == name)
        };
        self.places.get(name).into_iter().flatten().copied().filter(is_meant).collect()
    }

    pub fn remove(&mut self, file: &str, name: Qualified) {
        for at in self.called(&name.name, &name.schema) {
            let created = &mut self.all[at];
            created.is_gone = created.file == file;
        }
        if let Some(places) = self.places.get_mut(&name.name) {
            places.retain(|&at| !self.all[at].is_gone);
        }
        self.drops.push((file.to_owned(), name));
    }

    pub fn remove_of(&mut self, table: usize, is_meant: impl Fn(&Object) -> bool) {
        for created in self.all.iter_mut().filter(|created| created.table == Some(table)) {
            created.is_gone |= is_meant(&created.index.object);
        }
    }

    pub fn rename(&mut self, file: &str, old: Qualified, new: NewName) {
        match self.called(&old.name, &old.schema).pop() {
            Some(at) => self.give_name(at, new),
            None => self.renames.push((file.to_owned(), old, new)),
        }
    }

    fn give_name(&mut self, at: usize, new: NewName) {
        let Index { name, system_name, .. } = &mut self.all[at].index;
        let has_one_name = system_name.is_none() && as_system_name(&name.name).is_some();
        if let Some(sql) = new.sql.or_else(|| new.system.clone().filter(|_| has_one_name)) {
            name.name = sql;
        }
        *system_name = new.system.or_else(|| system_name.take().filter(|_| as_system_name(&name.name).is_none()));
        self.register(at);
    }

    /// For those that came before their table.
    pub fn find_tables(&mut self, find: impl Fn(&Qualified) -> Option<usize>) {
        for created in &mut self.all {
            created.table = created.table.or_else(|| find(&created.index.table));
        }
    }

    /// The indexes that are left. Nothing tells in which order files ran, so a DROP in another file is only a doubt.
    pub fn finish(mut self, notes: &mut Vec<String>) -> impl Iterator<Item = Created> + use<> {
        for (file, old, new) in std::mem::take(&mut self.renames) {
            if let Some(at) = self.called(&old.name, &old.schema).into_iter().rfind(|&at| self.all[at].file != file) {
                self.give_name(at, new);
            }
        }
        let mut replaced = vec![];
        for (file, Qualified { schema, name }) in &self.drops {
            let (own, others): (Vec<_>, Vec<_>) =
                self.called(name, schema).into_iter().partition(|&at| self.all[at].file == *file);
            let is_numbered = name.chars().count() == 10 && name.chars().skip(5).all(|c| c.is_ascii_digit());
            let guessed = if is_numbered { self.called(&generated(name), schema) } else { vec![] };
            for &at in others.iter().chain(&guessed) {
                self.all[at].dropped_by = Some(file.clone());
            }
            replaced.extend(own.first().into_iter().flat_map(|&new| others.iter().map(move |&old| (old, new))));
        }
        // A file that drops an index and creates it anew has the last word, unless another does the same.
        for (old, new) in replaced {
            let is_certain = self.all[new].dropped_by.is_none();
            self.all[old].is_gone |= is_certain;
        }
        self.all.retain(|created| !created.is_gone);
        notes.extend(self.all.iter().filter_map(|Created { index, file, dropped_by, .. }| {
            let (name, other) = (&index.name.name, dropped_by.as_ref()?);
            Some(format!(
                "{file}: {other} may drop the index {name}, so it is kept, but is not unique and gives no key: leave out \
                 the statement that does not hold"
            ))
        }));
        self.all.into_iter()
    }
}

impl Created {
    /// The index, and what is left out of it.
    pub fn declarations(&self) -> Vec<Declaration> {
        let (mut object, mut omitted) = (self.index.object.clone(), None);
        if let Object::Index { uniqueness, .. } = &mut object
            && self.dropped_by.is_some()
            && std::mem::take(uniqueness) != Uniqueness::Duplicates
        {
            omitted = Some(Object::Omitted(Kind::Uniqueness, "a script may have dropped the index".to_owned()));
        }
        let named = |object| Declaration { name: Some(self.index.name.name.clone()), object };
        [object].into_iter().chain(omitted).map(named).collect()
    }
}

fn names(index: &Index) -> impl Iterator<Item = String> + use<> {
    let name = index.name.name.clone();
    let system_name = index.system_name.clone().or_else(|| as_system_name(&name).is_none().then(|| generated(&name)));
    system_name.filter(|system_name| *system_name != name).into_iter().chain([name])
}

/// Stands for every system name that can be generated from this name.
fn generated(name: &str) -> String {
    format!("{name:.5}*")
}
