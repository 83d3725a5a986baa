//! The tables of a run, among which logical files and declarations find theirs.

use std::collections::HashMap;

use super::access_path::{AccessPath, KeyField, Owner, key_names};
use super::ddl::as_system_name;
use super::declaration::{Declaration, Object, Qualified, ViewColumn};
use super::folder::Folder;
use super::omission::{Kind, Omission};
use super::sql;
use super::table::{Check, Field, ForeignKey, Table, View};
use crate::name::{Name, ObjectName};

pub const SEVERAL_MEMBERS: &str = "the table has several members, and it may not show them all";

#[derive(Default)]
pub struct Library {
    pub entries: Vec<Entry>,
    /// Where each SQL name and system name is in `entries`.
    places: HashMap<String, Vec<usize>>,
}

pub struct Entry {
    pub source: ObjectName,
    /// The `source` of its map, which a person may have corrected. Other maps refer to it by this.
    pub mapped_as: ObjectName,
    pub table: Table,
    /// Where each SQL name and system name is in the table's fields.
    places: HashMap<String, usize>,
}

impl Entry {
    pub fn field(&self, name: &str) -> Result<&Field, String> {
        let place = self.places.get(name).ok_or_else(|| format!("{} has no field {name}", self.source.name))?;
        Ok(&self.table.fields[*place])
    }

    fn names(&self, columns: &[String]) -> Result<Vec<Name>, String> {
        columns.iter().map(|name| Ok(self.field(name)?.name)).collect()
    }

    fn view_column(&self, shown: &ViewColumn) -> Result<String, Omitted> {
        let field = self.field(&shown.column).map_err(|cause| (Kind::LogicalFile, cause))?;
        if !field.storage.holds_the_same_as(&shown.storage) || field.ccsid != shown.ccsid {
            return Err((Kind::Retyped, format!("{} is not of the type of {}", shown.name, field.name)));
        }
        let value = sql::identifier(field.name);
        Ok(if field.sql_name() == shown.name { value } else { sql::named(&value, &shown.name) })
    }
}

/// An omission that has no name yet.
pub type Omitted = (Kind, String);

impl Library {
    pub fn add(&mut self, source: ObjectName, mapped_as: ObjectName, table: Table) {
        let name = table.name.to_string();
        for name in table.long_name.clone().filter(|long| *long != name).into_iter().chain([name]) {
            self.places.entry(name).or_default().push(self.entries.len());
        }
        let fields = table.fields.iter().zip(0..);
        let long_names = fields.clone().filter_map(|(field, at)| Some((field.long_name.clone()?, at)));
        let places = long_names.chain(fields.map(|(field, at)| (field.name.to_string(), at))).collect();
        self.entries.push(Entry { source, mapped_as, table, places });
    }

    /// A name without a schema means the only table so called, or else the one in the library `near`.
    pub fn find(&self, wanted: &Qualified, near: Option<Name>) -> Result<usize, String> {
        let library = wanted.schema.as_deref().and_then(as_system_name);
        let fits = |Entry { source, table, .. }: &Entry| {
            wanted.schema.is_none()
                || wanted.schema == table.schema
                || library.is_some_and(|library| table.library == Some(library) || library == source.library)
        };
        let named = self.places.get(&wanted.name).into_iter().flatten().copied();
        let mut found: Vec<_> = named.filter(|&at| fits(&self.entries[at])).collect();
        if found.is_empty() {
            return Err(format!("{wanted} is not among the tables that are mapped with it"));
        }
        if found.len() > 1 {
            found.retain(|&at| Some(self.entries[at].source.library) == near);
        }
        match found[..] {
            [only] => Ok(only),
            _ => Err(format!("several tables are called {wanted}")),
        }
    }

    /// Gives each table what its script declares, and what `others` declare on it. Returns the omissions that concern no
    /// table.
    pub fn declare_all(&mut self, others: Vec<(Option<Qualified>, Declaration)>, folder: &Folder) -> Vec<Omission> {
        let (mut placed, mut elsewhere) = (vec![], vec![]);
        for (at, entry) in self.entries.iter_mut().enumerate() {
            placed.extend(entry.table.declarations.drain(..).map(|declaration| (at, declaration)));
        }
        for (table, declaration) in others {
            let table = table.unwrap_or_default();
            match (self.find(&table, None), declaration) {
                (Ok(at), declaration) => placed.push((at, declaration)),
                (Err(missing), Declaration { name, object }) => {
                    let (kind, cause) = match object {
                        Object::Omitted(kind, cause) => (kind, cause),
                        _ => (Kind::NoTable, missing),
                    };
                    elsewhere.push(Omission::new(kind, name.unwrap_or(table.name), cause));
                }
            }
        }
        placed.sort_by_key(|(_, declaration)| declaration.object.kind() == Kind::ForeignKey);
        placed.into_iter().for_each(|(at, declaration)| self.declare(at, declaration, folder));
        elsewhere
    }

    /// Gives the table what is declared on it, or a note of why not.
    fn declare(&mut self, at: usize, Declaration { name, object }: Declaration, folder: &Folder) {
        if let Err((kind, cause)) = self.attach(at, &name, object, folder) {
            let table = &mut self.entries[at].table;
            table.omissions.push(Omission::new(kind, name.unwrap_or_else(|| table.name.to_string()), cause));
        }
    }

    fn attach(&mut self, at: usize, name: &Option<String>, object: Object, folder: &Folder) -> Result<(), Omitted> {
        let (entry, name, kind) = (&self.entries[at], name.clone(), object.kind());
        let omitted = |cause| (kind, cause);
        let column = |name: &str| entry.field(name).ok().map(|field| field.name);
        match object {
            Object::Index { owner, columns, condition, uniqueness } => {
                let field = |KeyField { name, descending }: KeyField<String>| {
                    Ok(KeyField { name: entry.field(&name)?.name, descending })
                };
                let fields = columns.into_iter().map(field).collect::<Result<_, _>>().map_err(omitted)?;
                let condition = condition.map(|condition| condition.spelled(column)).transpose().map_err(omitted)?;
                let path = AccessPath { name, owner, fields, condition, uniqueness };
                let table = &mut self.entries[at].table;
                // The query of fields knows a file's own path too, but not its order or its rule for NULLs.
                match table.paths.iter_mut().find(|own| owner == Owner::PhysicalFile && own.owner == owner) {
                    Some(own) => (*own, table.null_rule_is_unknown) = (path, false),
                    None => table.paths.push(path),
                }
            }
            Object::Check(condition) => {
                let condition = condition.spelled(column).map_err(omitted)?;
                self.entries[at].table.checks.push(Check { name, condition });
            }
            Object::ForeignKey { columns, parent, parent_key, rules } => {
                let (parent, parent_key) = self.parent(entry, &parent, &parent_key, folder).map_err(omitted)?;
                let key =
                    ForeignKey { name, columns: entry.names(&columns).map_err(omitted)?, parent, parent_key, rules };
                self.entries[at].table.foreign_keys.push(key);
            }
            Object::View { .. } if entry.table.several_members => {
                return Err(omitted(SEVERAL_MEMBERS.to_owned()));
            }
            Object::View { columns, comment } => {
                let mut columns =
                    columns.iter().map(|shown| entry.view_column(shown)).collect::<Result<Vec<_>, _>>()?;
                if columns.iter().cloned().eq(entry.table.fields.iter().map(|field| sql::identifier(field.name))) {
                    columns.clear();
                }
                let view = View { name: name.unwrap_or_default(), columns, comment, ..View::default() };
                self.entries[at].table.views.push(view);
            }
            Object::NextValue(value) => {
                for field in self.entries[at].table.fields.iter_mut().filter(|field| field.identity) {
                    field.next_value = field.next_value.max(Some(value));
                }
            }
            Object::Omitted(kind, cause) => return Err((kind, cause)),
        }
        Ok(())
    }

    /// What a foreign key of `child` refers to. A table that is not in this run may have a map from an earlier one.
    fn parent(
        &self,
        child: &Entry,
        parent: &Qualified,
        key: &[String],
        folder: &Folder,
    ) -> Result<(ObjectName, Vec<Name>), String> {
        let missing = match self.find(parent, Some(child.source.library)).map(|at| &self.entries[at]) {
            Ok(parent) if key.is_empty() => return Ok((parent.mapped_as, primary_key(parent)?)),
            Ok(parent) => return Ok((parent.mapped_as, parent.names(key)?)),
            Err(missing) => missing,
        };
        let other_schema = parent.schema.as_deref().filter(|_| parent.schema != child.table.schema);
        let library = other_schema.map_or(Some(child.source.library), as_system_name);
        let source = library.zip(as_system_name(&parent.name)).map(|(library, name)| ObjectName::new(library, name));
        let map = source.and_then(|source| folder.map_of(source)).ok_or(missing)?;
        let column = |name: &String| {
            let is_there = |own: &Name| map.columns.iter().any(|column| Name::typed(&column.name) == Ok(*own));
            as_system_name(name)
                .filter(is_there)
                .ok_or_else(|| format!("the map of {} has no column {name}", map.source))
        };
        let key =
            if key.is_empty() { key_names(map).collect() } else { key.iter().map(column).collect::<Result<_, _>>()? };
        Ok((map.source, key))
    }
}

/// Foreign keys are declared after all keys, so it is among the paths by then.
fn primary_key(parent: &Entry) -> Result<Vec<Name>, String> {
    let key = parent.table.paths.iter().find(|path| path.owner == Owner::PrimaryKey);
    key.map(|path| path.names().collect()).ok_or_else(|| format!("{} has no primary key", parent.source.name))
}
