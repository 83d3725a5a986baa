//! A table's keyed access paths: which of them is its key, and which are worth an index.

use std::collections::{HashMap, HashSet};

use super::omission::{Kind, Omission};
use super::table::{Storage, Table};
use crate::name::Name;
use crate::schema::{Members, TableMap};

/// What PostgreSQL allows in an index, less room for `_member`.
const MAX_KEY_FIELDS: usize = 31;
/// PostgreSQL rejects a row whose index entry has more than 2,704 bytes, headers and `_member` included.
const MAX_KEY_BYTES: u32 = 2_650;

#[derive(Clone, Debug)]
pub struct AccessPath {
    pub name: Option<String>,
    pub owner: Owner,
    pub fields: Vec<KeyField>,
    /// Which rows it holds, if not all.
    pub condition: Option<String>,
    pub uniqueness: Uniqueness,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyField<N = Name> {
    pub name: N,
    pub descending: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Uniqueness {
    #[default]
    Duplicates,
    /// Any number of rows may have a NULL in the key.
    WhereNotNull,
    /// NULLs count as equal.
    Unique,
}

/// What an access path belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    PrimaryKey,
    Constraint,
    PhysicalFile,
    /// Like a logical file, it need not cover every member.
    Index,
    /// It covers the members that it was created over, which no source tells.
    LogicalFile,
    /// A logical file whose uniqueness over all rows is only assumed, so that it must not identify them.
    UncertainLogicalFile,
}

impl Owner {
    /// Whether the path is part of the table's own definition.
    pub fn is_table(self) -> bool {
        matches!(self, Self::PrimaryKey | Self::Constraint | Self::PhysicalFile)
    }
}

impl AccessPath {
    pub fn ascending(owner: Owner, names: impl IntoIterator<Item = Name>, uniqueness: Uniqueness) -> Self {
        let fields = names.into_iter().map(|name| KeyField { name, descending: false }).collect();
        Self { name: None, owner, fields, condition: None, uniqueness }
    }

    pub fn names(&self) -> impl Iterator<Item = Name> {
        self.fields.iter().map(|field| field.name)
    }

    pub fn is_unique(&self) -> bool {
        self.uniqueness != Uniqueness::Duplicates
    }

    fn holds_rows_of(&self, other: &Self) -> bool {
        self.condition.is_none() || self.condition == other.condition
    }

    /// An index is read backwards as well as forwards.
    fn covers(&self, other: &Self) -> bool {
        let Some(start) = self.fields.get(..other.fields.len()) else { return false };
        let matches = |reversed: bool| {
            let mut pairs = start.iter().zip(&other.fields);
            pairs.all(|(own, other)| own.name == other.name && (own.descending != other.descending) == reversed)
        };
        (matches(false) || matches(true)) && self.holds_rows_of(other)
    }

    fn implies_uniqueness_of(&self, other: &Self) -> bool {
        // A foreign key needs a unique index on just the columns of the constraint that it refers to.
        let is_narrow_enough = other.owner != Owner::Constraint || self.fields.len() == other.fields.len();
        self.uniqueness >= other.uniqueness
            && is_narrow_enough
            && self.holds_rows_of(other)
            && self.names().all(|name| other.names().any(|other| other == name))
    }
}

/// Makes the paths fit PostgreSQL, and picks the one that identifies rows. `existing` is the map that the table has.
pub fn choose_key(table: &mut Table, existing: Option<&TableMap>) -> Option<AccessPath> {
    let nullable: HashSet<_> = table.fields.iter().filter(|field| field.nullable).map(|field| field.name).collect();
    let nullable_field = |path: &AccessPath| path.names().find(|name| nullable.contains(name));
    let columns = existing.iter().flat_map(|map| &map.columns);
    let skipped: HashSet<_> = columns.filter(|one| one.skip).filter_map(|one| Name::typed(&one.name).ok()).collect();
    let is_skipped = |path: &AccessPath| path.names().any(|name| skipped.contains(&name));
    let own_key = table.paths.iter().find(|path| path.owner.is_table() || path.is_unique());
    let why_not = own_key.filter(|path| path.owner.is_table()).map(|path| match nullable_field(path) {
        _ if !path.is_unique() => "is not declared unique".to_owned(),
        Some(name) => format!("has the nullable field {name}"),
        None if is_skipped(path) => "has a field that the map skips".to_owned(),
        None => "has more fields than PostgreSQL can index".to_owned(),
    });
    let present_key: Vec<_> = existing.iter().flat_map(|map| key_names(map)).collect();
    let is_present_key = |path: &AccessPath| path.names().eq(present_key.iter().copied());
    let has_members = table.several_members || existing.is_some_and(|map| map.members != Members::Own);
    leave_out_wide_paths(table, |path| path.is_unique() && (path.owner == Owner::PrimaryKey || is_present_key(path)));
    for path in &mut table.paths {
        let doubt = if path.fields.len() > MAX_KEY_FIELDS {
            Some(format!("PostgreSQL cannot index more than {MAX_KEY_FIELDS} of its fields"))
        } else if has_members && !path.owner.is_table() && (table.several_members || !is_present_key(path)) {
            Some("the table has several members, and it may not cover them all".to_owned())
        } else {
            None
        };
        if table.null_rule_is_unknown && path.owner == Owner::PhysicalFile && nullable_field(path).is_some() {
            let cause = "the export does not tell whether its NULLs count as equal, so the index takes any number";
            table.omissions.push(Omission::new(Kind::Uniqueness, table.name, cause));
        }
        path.fields.truncate(MAX_KEY_FIELDS);
        if let Some(cause) = doubt.filter(|_| path.is_unique()) {
            path.uniqueness = Uniqueness::Duplicates;
            let name = path.name.clone().unwrap_or_else(|| table.name.to_string());
            table.omissions.push(Omission::new(Kind::Uniqueness, name, cause));
        } else if path.is_unique() && nullable_field(path).is_none() {
            path.uniqueness = Uniqueness::Unique;
        }
    }
    let identifies = |path: &&AccessPath| {
        let is_whole = path.condition.is_none() && path.owner != Owner::UncertainLogicalFile;
        path.is_unique() && is_whole && nullable_field(path).is_none() && !is_skipped(path)
    };
    // Another key needs a load, so the present one stays while it holds.
    let key = table.paths.iter().filter(identifies).min_by_key(|path| {
        let among_files = (!path.owner.is_table()).then_some((path.fields.len(), &path.name));
        (path.owner != Owner::PrimaryKey, !is_present_key(path), among_files)
    });
    if let (None, Some(why_not)) = (key, why_not) {
        table
            .remarks
            .push(format!("the key {why_not}, so it is only an index, and rows are identified by record number"));
    }
    let key = key?;
    if let Some(name) = key.name.as_ref().filter(|_| has_members && !key.owner.is_table()) {
        table.remarks.push(format!(
            "the map has `members`, and its key is that of {name}, which may not cover them all. In a member that it \
             does not cover, rows with one key merge: if there is one, take `key` out of the map and `load` the table"
        ));
    }
    Some(AccessPath { name: key.name.clone(), ..AccessPath::ascending(key.owner, key.names(), Uniqueness::Unique) })
}

/// No derived index may reject a row that the source took. A character takes up to three bytes in UTF-8.
fn leave_out_wide_paths(table: &mut Table, must_stay: impl Fn(&AccessPath) -> bool) {
    let bytes = |storage: &Storage| match *storage {
        Storage::Char { length, .. } | Storage::Mixed { length, .. } | Storage::Graphic { length, .. } => {
            length.saturating_mul(3)
        }
        Storage::Binary { length, .. } => length,
        _ => 36,
    };
    let widths: HashMap<_, _> = table.fields.iter().map(|field| (field.name, bytes(&field.storage))).collect();
    let is_wide = |path: &mut AccessPath| {
        let fields = path.names().take(MAX_KEY_FIELDS).filter_map(|name| widths.get(&name));
        fields.map(|&width| u64::from(width) + 8).sum::<u64>() > MAX_KEY_BYTES.into() && !must_stay(path)
    };
    for path in table.paths.extract_if(.., is_wide) {
        let name = path.name.unwrap_or_else(|| table.name.to_string());
        table.omissions.push(Omission::new(Kind::Index, name, "its values can be longer than PostgreSQL can index"));
    }
}

pub fn key_names(map: &TableMap) -> impl Iterator<Item = Name> {
    names_of(map, &map.key)
}

fn names_of(map: &TableMap, fields: &[usize]) -> impl Iterator<Item = Name> {
    let columns = fields.iter().filter_map(|&field| map.fields[field].column);
    columns.filter_map(|column| Name::typed(&map.columns[column].name).ok())
}

/// The columns of the map's key, and of each unique index of all rows.
pub fn unique_keys(map: &TableMap) -> impl Iterator<Item = HashSet<Name>> {
    let indexes = map.indexes.iter().filter(|index| index.unique && index.condition.is_none());
    let all = indexes.map(|index| &index.fields).chain([&map.key]);
    all.map(|fields| names_of(map, fields).collect::<HashSet<_>>()).filter(|names| !names.is_empty())
}

/// The paths that neither the key nor another path makes needless. Of two alike, the first stays.
pub fn indexes<'a>(paths: &'a [AccessPath], key: Option<&AccessPath>) -> Vec<&'a AccessPath> {
    let mut kept: Vec<_> = paths.iter().collect();
    for at in (0..kept.len()).rev() {
        let path = kept[at];
        let others = || kept[..at].iter().chain(&kept[at + 1..]).copied().chain(key);
        if others().any(|other| other.covers(path))
            && (!path.is_unique() || others().any(|other| other.implies_uniqueness_of(path)))
        {
            kept.remove(at);
        }
    }
    kept
}
