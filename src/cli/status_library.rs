//! What `status` says of a subscription that follows libraries: its loads, its audits, and what a person has to fetch.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::output::{printable, say, shortened, some_names, thousands};
use super::status::{age, say_list};
use crate::db2::fetch::{Copies, Fetch};
use crate::derive::LibraryQuery;
use crate::error::{Error, Result};
use crate::name::{Name, ObjectName};
use crate::pipeline::catalog_rows::of_library;
use crate::pipeline::library::export_name;
use crate::replica::{CopyProgress, Library, RunningCopy, Status, Stored};

/// What a person has to fetch. A copy is asked for only once its table is marked, since an earlier one would be of no use.
struct Missing {
    catalogs: Vec<Name>,
    copies: Vec<ObjectName>,
}

impl Missing {
    fn of(stored: &Stored) -> Option<Self> {
        let library = stored.library.as_ref().filter(|library| !library.is_live && stored.promoted_at.is_none())?;
        let selected = || stored.tables.iter().filter(|&(&name, _)| library.selection.contains(name));
        let marked = selected().filter(|(_, table)| table.state.mark().is_some() && !table.state.is_being_copied());
        Some(Self {
            catalogs: stored.undescribed_libraries().into_iter().collect(),
            copies: marked.map(|(&name, _)| name).collect(),
        })
    }

    fn words(&self) -> Option<String> {
        let catalogs = (!self.catalogs.is_empty()).then(|| format!("the catalog of {}", some_names(&self.catalogs)));
        let copies = (!self.copies.is_empty()).then(|| format!("a copy of {}", some_names(&self.copies)));
        catalogs.into_iter().chain(copies).reduce(|catalogs, copies| format!("{catalogs}, and {copies}"))
    }
}

/// The script that makes all that is missing. It always exports the catalogs, which may show what no entry does.
pub fn script(stored: &Stored) -> Result<String> {
    let unfit = || Error::usage("--script is for a subscription that `sync --watch DIR --library LIB` has written");
    let (library, missing) = stored.library.as_ref().zip(Missing::of(stored)).ok_or_else(unfit)?;
    let mut queries = Vec::new();
    for &name in &library.selection.libraries {
        queries
            .extend(LibraryQuery::all().iter().map(|query| (export_name(name, query), of_library(&query.sql, name))));
    }
    // No table is known yet, and none needs a mark before the first extract.
    let is_first = stored.last_entry.is_none() && library.listed.is_empty();
    let copies = if is_first { Copies::AllOf(&library.selection) } else { Copies::Only(&missing.copies) };
    let numbering = stored.last_entry.unwrap_or_default().position.numbering;
    Ok(Fetch { journal: library.journal.ok_or_else(unfit)?, numbering, queries, copies }.script())
}

pub fn print(status: &Status) {
    let Status { stored, copies, has_writer, .. } = status;
    let Some(library) = stored.library.as_ref().filter(|_| stored.promoted_at.is_none()) else { return };
    say!("Libraries     {}", printable(&describe(library)));
    if let Some(missing) = Missing::of(stored).and_then(|missing| missing.words()) {
        say!("To fetch      {}: `jrnsync status --script` makes it all", printable(&missing));
    }
    if *has_writer {
        say_list("Loading", loads(copies).into_iter().chain(copies.running.iter().map(running)));
        if !copies.failing.is_empty() {
            say_list("Failing", shortened(copies.failing.values().cloned()).into_iter());
        }
    }
    if let Some((at, table)) = stored.tables.iter().filter_map(|(name, table)| Some((table.proven_at?, name))).min() {
        say!("Oldest proof  {} old, of {}", age(seconds_since(at)), printable(&table.to_string()));
    }
}

pub fn json(Status { stored, copies, has_writer, .. }: &Status) -> Option<Value> {
    let (library, missing) = (stored.library.as_ref()?, Missing::of(stored));
    Some(json!({
        "libraries": library.selection.libraries,
        "excluded": library.selection.excluded,
        "journal": library.journal,
        "unlisted": library.unlisted().collect::<Vec<_>>(),
        "copies": has_writer.then_some(copies),
        "missing": missing.map(|missing| json!({ "catalogs": missing.catalogs, "copies": missing.copies })),
    }))
}

pub fn seconds_since(at: Timestamp) -> u64 {
    Timestamp::now().duration_since(at).as_secs().try_into().unwrap_or(0)
}

fn describe(library: &Library) -> String {
    let mut words = library.selection.libraries.iter().map(Name::to_string).collect::<Vec<_>>().join(", ");
    if !library.selection.excluded.is_empty() {
        words += &format!(", without {}", Vec::from_iter(library.selection.excluded.iter().cloned()).join(", "));
    }
    words + &library.journal.map(|journal| format!(", through journal {journal}")).unwrap_or_default()
}

fn loads(copies: &CopyProgress) -> Option<String> {
    let when = match (&copies.waits_for, copies.seconds_left) {
        (Some(window), _) => format!(", in the window {window}"),
        (None, Some(seconds)) => format!(", about {} left", age(seconds)),
        (None, None) => String::new(),
    };
    let tables = if copies.to_load == 1 { "table" } else { "tables" };
    (copies.to_load > 0)
        .then(|| format!("{} {tables} with {} rows{when}", thousands(copies.to_load), thousands(copies.rows_left)))
}

fn running(RunningCopy { table, is_audit, rows, expected_rows }: &RunningCopy) -> String {
    let audit = if *is_audit { ", for an audit" } else { "" };
    format!("{table}: {} of {} rows{audit}", thousands(rows), thousands(expected_rows.max(rows)))
}
