//! The script that exports, on the IBM i, the catalogs and the copies that a replica lacks.

use super::quote::string;
use crate::name::{Name, ObjectName};

const TEMPLATE: &str = include_str!("fetch.sql");
/// One row of `VALUES` that the script passes over, since the list cannot be empty.
const NO_QUERY: &str = "('', '')";

/// The tables to copy.
pub enum Copies<'a> {
    AllOf(&'a [Name]),
    Only(&'a [ObjectName]),
}

/// `queries` are those of the catalog, each with how its file's name begins.
pub fn script(journal: ObjectName, queries: &[(String, String)], copies: &Copies) -> String {
    let is_wanted = |library: &str, name: &str, is_data_area: bool| {
        let (value, list): (_, Vec<_>) = match copies {
            Copies::AllOf(libraries) => (library.to_owned(), libraries.iter().map(string).collect()),
            Copies::Only(tables) => {
                let tables = tables.iter().filter(|table| table.is_data_area() == is_data_area);
                (
                    format!("RTRIM({library}) CONCAT '/' CONCAT {name}"),
                    tables.map(|one| string(one.untyped())).collect(),
                )
            }
        };
        if list.is_empty() { "0 = 1".to_owned() } else { format!("{value} IN (\n      {})", list.join(",\n      ")) }
    };
    let queries = queries.iter().map(|(name, sql)| format!("({},\n{})", string(name), string(sql)));
    let (export, script) = TEMPLATE.split_once("\n\n").unwrap_or_default();
    // Names go in last and in one pass, so that none is taken for a placeholder.
    let script = script.replace("{export}", export);
    let parts = script.split(['{', '}']).map(|part| match part {
        "journal" => {
            format!("JOURNAL_LIBRARY = {} AND JOURNAL_NAME = {}", string(journal.library), string(journal.name))
        }
        "queries" => queries.clone().chain([NO_QUERY.to_owned()]).collect::<Vec<_>>().join(",\n"),
        "areas" => is_wanted("OBJECT_LIBRARY", "OBJECT_NAME", true),
        "files" => is_wanted("SYSTEM_TABLE_SCHEMA", "SYSTEM_TABLE_NAME", false),
        text => text.to_owned(),
    });
    parts.collect()
}
