//! What a file in the watched folder holds, if it is no extract.
//!
//! The script names its files `LIB.NAME.NUMBERING-START-END-ROWS.csv`, with the journal's last number before and after
//! the query. The numbering is that of the position when `status` wrote the script.

use std::path::Path;

use crate::derive::LibraryQuery;
use crate::journal::Position;
use crate::name::{Name, ObjectName};
use crate::pipeline::catalog_rows::open_csv;
use crate::schema::Selection;

const CATALOG: &str = "catalog-";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Content {
    Catalog { library: Option<Name>, facts: &'static str },
    Copy(ObjectName),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Stamp {
    pub start: Position,
    pub end: Position,
    pub rows: u64,
}

/// How the script's file for a query begins. No file on the IBM i can have such a name.
pub fn export_name(library: Name, query: &LibraryQuery) -> String {
    format!("{library}.{CATALOG}{}", query.facts.replace(' ', "-"))
}

pub(super) fn classify(path: &Path, selection: &Selection) -> Option<(Content, Option<Stamp>)> {
    // As on the IBM i, letter case counts only within quotes.
    let given = path.file_name()?.to_string_lossy();
    let parts = given
        .split('"')
        .enumerate()
        .map(|(at, part)| if at % 2 == 0 { part.to_ascii_uppercase() } else { part.into() });
    let name = parts.collect::<Vec<_>>().join("\"");
    let name = name.strip_suffix(".GZ").unwrap_or(&name);
    let name = [".CSV", ".TSV", ".TXT", ".BIN"].iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name);
    let stamped = name.rsplit_once('.').and_then(|(name, stamp)| Some((name, Some(read_stamp(stamp)?))));
    let (name, stamp) = stamped.unwrap_or((name, None));
    let in_library = |&library: &Name| Some((library, name.strip_prefix(&format!("{library}."))?));
    let (library, rest) = selection.libraries.iter().find_map(in_library).unzip();
    let copy = library.zip(rest).and_then(|(library, rest)| {
        let area = rest.strip_suffix(".DTAARA");
        let table = ObjectName::new(library, area.unwrap_or(rest).parse().ok()?);
        Some(if area.is_some() { table.data_area() } else { table })
    });
    let is_surely_copy = copy.is_some_and(|table| stamp.is_some() || table.is_data_area());
    let has_header = |query: &LibraryQuery| open_csv(path, &query.columns).is_ok_and(|file| file.is_some());
    let query = LibraryQuery::all().into_iter().find(|query| !is_surely_copy && has_header(query));
    let content = query.map(|query| Content::Catalog { library, facts: query.facts }).or(copy.map(Content::Copy))?;
    Some((content, stamp))
}

fn read_stamp(text: &str) -> Option<Stamp> {
    match text.split('-').map(|number| number.parse().ok()).collect::<Option<Vec<u64>>>()?[..] {
        [numbering, start, end, rows] => {
            let numbering = i32::try_from(numbering).ok()?;
            let [start, end] = [start, end].map(|sequence| Position { numbering, sequence });
            Some(Stamp { start, end, rows })
        }
        _ => None,
    }
}
