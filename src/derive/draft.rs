//! The choices that turn a table into a map: its key, CCSIDs and PostgreSQL names. The map is then loaded as a check.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use super::Defaults;
use super::access_path::{AccessPath, choose_key};
use super::omission::{Kind, Omission};
use super::plan::Plan;
use super::table::{Field, NO_CCSID, Storage, Table};
use super::{default, sift};
use crate::error::{Error, Result};
use crate::name::{Name, ObjectName};
use crate::schema::{MAX_NAME_BYTES, SYSTEM_COLUMNS, TableMap};

/// What PostgreSQL allows in a table, less room for `_member` and `_rrn`.
const MAX_COLUMNS: usize = 1598;
/// Each mixed CCSID, and the CCSID of its double-byte half.
const DOUBLE_BYTE: [(u32, u32); 12] = [
    (930, 300),
    (939, 300),
    (5026, 300),
    (5035, 300),
    (1390, 16684),
    (1399, 16684),
    (933, 834),
    (1364, 4930),
    (935, 837),
    (1388, 4933),
    (937, 835),
    (1371, 9027),
];

/// A map that loads, and is not saved yet.
pub struct Draft {
    pub origin: String,
    pub source: ObjectName,
    pub text: String,
    pub map: TableMap,
    pub remarks: Vec<String>,
    pub omissions: Vec<Omission>,
    /// Some text field names no CCSID, and got the default.
    pub assumes_ccsid: bool,
    /// A query that could have given it another key has failed.
    pub may_lack_key: bool,
}

impl Draft {
    /// A map that was derived earlier.
    pub fn of(map: &TableMap) -> Self {
        let (origin, text, remarks, omissions) = (map.file.clone(), map.text.clone(), Vec::new(), Vec::new());
        let (assumes_ccsid, may_lack_key) = (false, false);
        Self { origin, source: map.source, text, map: map.clone(), remarks, omissions, assumes_ccsid, may_lack_key }
    }
}

impl Plan {
    /// `existing` is the map that the table has.
    pub fn new(mut table: Table, source: ObjectName, defaults: Defaults, existing: Option<&TableMap>) -> Result<Self> {
        if table.fields.is_empty() {
            return Err(Error::refused(format!("{source} has no fields")));
        }
        let assumes_ccsid = table.fields.iter().any(|field| field.storage.is_text() && field.ccsid.is_none());
        for field in &mut table.fields {
            table.remarks.extend(choose_ccsid(field, defaults.ccsid));
            table.remarks.extend(choose_target(field));
            table.remarks.extend(choose_skip(field, defaults.lobs, existing));
            if let Err(cause) = default::settle(field) {
                table.omissions.push(Omission::new(Kind::Default, format!("{}.{}", table.name, field.name), cause));
            }
        }
        refuse_clashes(&table)?;
        let target = table.long_name.as_deref().and_then(|name| table_target(source, name));
        let own_paths = table.paths.iter().filter(|path| path.owner.is_table());
        let mut in_keys: HashSet<_> = own_paths.flat_map(AccessPath::names).collect();
        let key = choose_key(&mut table, existing);
        in_keys.extend(key.iter().flat_map(AccessPath::names));
        skip_surplus(&mut table, &in_keys);
        let ccsid = commonest_ccsid(&table).unwrap_or(defaults.ccsid);
        Ok(Self { table, source, target, ccsid, key, assumes_ccsid })
    }

    /// Leaves out each part that the map's parser refuses.
    pub fn draft(&mut self) -> Result<Draft> {
        let (source, parse) = (self.source, |plan: &Self| TableMap::parse(&plan.render(), ""));
        let map = parse(self).or_else(|_| {
            let refused = sift::refused(&self.parts(), |parts| self.with_only(parts).render())?;
            self.leave_out(refused);
            parse(self)
        });
        let map = map.map_err(|error| Error::refused(without_place(&error)).at(source))?;
        check_layout(&self.table, &map)?;
        let Table { origin, remarks, omissions, .. } = &self.table;
        let (origin, remarks, omissions) = (origin.clone(), remarks.clone(), omissions.clone());
        Ok(Draft {
            origin,
            source,
            text: map.text.clone(),
            map,
            remarks,
            omissions,
            assumes_ccsid: self.assumes_ccsid,
            may_lack_key: false,
        })
    }
}

/// Drops the file and line from the message: they point into a map that is never saved.
pub(super) fn without_place(error: &Error) -> String {
    let message = error.to_string();
    message.split_once(": ").map_or(&*message, |(_, cause)| cause).to_owned()
}

/// A LOB that the existing map replicates stays so.
fn choose_skip(field: &mut Field, lobs: bool, existing: Option<&TableMap>) -> Option<String> {
    let mut replicated = existing.iter().flat_map(|map| &map.columns).filter(|column| column.lob().is_some());
    let reason = match field.storage {
        Storage::Lob(_)
            if lobs || replicated.any(|column| column.name.eq_ignore_ascii_case(&field.name.to_string())) =>
        {
            return None;
        }
        Storage::Lob(kind) => {
            format!(
                "an outfile does not carry {kind} contents. A CSV export and a live host do: for those, give --lobs"
            )
        }
        Storage::Opaque { name, .. } => format!("the journal does not carry {name} contents"),
        _ => return None,
    };
    field.skip = true;
    Some(format!("{} is skipped, since {reason}", field.name))
}

/// Gives a text field its CCSID. Double-byte text whose CCSID is unknown stays bytes, which loses nothing.
fn choose_ccsid(field: &mut Field, default: u32) -> Option<String> {
    let half_of = |ccsid| DOUBLE_BYTE.iter().find(|(mixed, _)| *mixed == ccsid).map(|(_, half)| *half);
    field.ccsid = match (&field.storage, field.ccsid) {
        (Storage::Char { .. } | Storage::Mixed { .. } | Storage::Lob("clob"), Some(own)) => Some(own),
        (Storage::Graphic { .. } | Storage::Lob("dbclob"), Some(own)) => half_of(own).or(Some(own)),
        (Storage::Char { .. } | Storage::Lob("clob"), None) => Some(default),
        (Storage::Mixed { .. }, None) => Some(half_of(default).map_or(NO_CCSID, |_| default)),
        (Storage::Graphic { .. } | Storage::Lob("dbclob"), None) => Some(half_of(default).unwrap_or(NO_CCSID)),
        _ => None,
    };
    (field.ccsid == Some(NO_CCSID)).then(|| {
        format!("{} has no known CCSID and is kept as bytes: if it holds text, give it its `ccsid`", field.name)
    })
}

/// Leaves in `long_name` the column's name in PostgreSQL, where that is not the default.
fn choose_target(field: &mut Field) -> Option<String> {
    let default = default_target(field.name);
    let wanted = field.long_name.take().map_or_else(|| default.clone(), |name| name.to_lowercase());
    let (target, reason) = if wanted.len() > MAX_NAME_BYTES {
        (default.clone(), Some("its long name is too long for PostgreSQL"))
    } else if SYSTEM_COLUMNS.contains(&wanted.as_str()) {
        (wanted + "_", Some("PostgreSQL keeps its name for itself"))
    } else {
        (wanted, None)
    };
    let remark = reason.map(|reason| format!("{} is called {target} in the replica, since {reason}", field.name));
    field.long_name = (target != default).then_some(target);
    remark
}

fn default_target(name: Name) -> String {
    name.to_string().trim_matches('"').to_lowercase()
}

fn table_target(source: ObjectName, long_name: &str) -> Option<String> {
    let name = long_name.to_lowercase();
    let is_usable = name.len() <= MAX_NAME_BYTES && !name.contains(['.', '"']);
    let library = default_target(source.library);
    let is_default = name == default_target(source.name);
    (is_usable && !is_default && !library.contains(['.', '"'])).then(|| format!("{library}.{name}"))
}

fn refuse_clashes(table: &Table) -> Result<()> {
    let mut owners = HashMap::new();
    for field in table.fields.iter().filter(|field| !field.skip) {
        let target = field.long_name.clone().unwrap_or_else(|| default_target(field.name));
        if let Some(other) = owners.insert(target.clone(), field.name) {
            return Err(Error::usage(format!(
                "{other} and {} would both be the column {target:?}: change one's long name in a copy of the definition",
                field.name
            )));
        }
    }
    Ok(())
}

fn skip_surplus(table: &mut Table, in_keys: &HashSet<Name>) {
    let others = table.fields.iter_mut().filter(|field| !field.skip && !in_keys.contains(&field.name));
    let mut surplus: Vec<_> = others.skip(MAX_COLUMNS.saturating_sub(in_keys.len())).collect();
    surplus.iter_mut().for_each(|field| field.skip = true);
    if let Some(first) = surplus.first() {
        let (count, name) = (surplus.len(), first.name);
        table.remarks.push(format!(
            "{count} fields from {name} on are skipped, since a PostgreSQL table has at most 1,600 columns: move `skip` \
             to those that you can do without"
        ));
    }
}

/// Of the single-byte and mixed fields. Bytes and Unicode are always spelled out on their columns.
fn commonest_ccsid(table: &Table) -> Option<u32> {
    let mut counts = BTreeMap::<_, usize>::new();
    for field in table.fields.iter().filter(|field| !matches!(field.storage, Storage::Graphic { .. } | Storage::Lob(_)))
    {
        if let Some(ccsid) = field.ccsid.filter(|ccsid| ![NO_CCSID, 1200, 1208, 13488].contains(ccsid)) {
            *counts.entry(ccsid).or_default() += 1;
        }
    }
    counts.into_iter().min_by_key(|&(_, count)| Reverse(count)).map(|(ccsid, _)| ccsid)
}

/// Compares the places that the map gives its columns with those that the system reported.
fn check_layout(table: &Table, map: &TableMap) -> Result<()> {
    let misfit = |what: String| {
        Err(Error::refused(format!("{what}. If the export is whole and unedited, write this map by hand")))
    };
    for (field, column) in table.fields.iter().zip(&map.columns) {
        let Some(reported) = field.reported else { continue };
        let (position, bytes) = (column.place.start + 1, column.place.len());
        // A LOB is reported with or without its padding. The next field's position, or the record length, checks it.
        let is_lob = matches!(field.storage, Storage::Lob(_));
        if !is_lob && (position, bytes) != (reported.position as usize, reported.bytes as usize) {
            return misfit(format!(
                "{} of {} is reported as {} bytes at position {}, but as {} it takes {bytes} at position {position}",
                field.name, table.name, reported.bytes, reported.position, field.storage
            ));
        }
    }
    match table.record_length.filter(|&length| length as usize != map.width()) {
        Some(length) => {
            misfit(format!("{} is reported as {length} bytes long, but its fields take {}", table.name, map.width()))
        }
        None => Ok(()),
    }
}
