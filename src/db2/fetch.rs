//! The script that exports, on the IBM i, the catalogs and the copies that a replica lacks.

use super::quote::string;
use crate::name::ObjectName;
use crate::schema::Selection;

/// The statements that export one result, an empty line, and the script.
const TEMPLATE: &str = include_str!("fetch.sql");

pub struct Fetch<'a> {
    pub journal: ObjectName,
    /// How often the replica has seen the journal's numbers restart.
    pub numbering: i32,
    /// Those of the catalog, each with how its file's name begins.
    pub queries: Vec<(String, String)>,
    pub copies: Copies<'a>,
}

pub enum Copies<'a> {
    AllOf(&'a Selection),
    Only(&'a [ObjectName]),
}

impl Fetch<'_> {
    pub fn script(&self) -> String {
        let (library, name) = (string(self.journal.library), string(self.journal.name));
        let queries = self.queries.iter().map(|(name, sql)| format!("({},\n{})", string(name), string(sql)));
        let (export, script) = TEMPLATE.split_once("\n\n").unwrap_or_default();
        // Names go in last and in one pass, so that none is taken for a placeholder.
        let script = script.replace("{export}", export);
        let parts = script.split(['{', '}']).map(|part| match part {
            "journal" => format!("JOURNAL_LIBRARY = {library} AND JOURNAL_NAME = {name}"),
            "numbering" => self.numbering.to_string(),
            "queries" => queries.clone().collect::<Vec<_>>().join(",\n"),
            "areas" => self.copies.condition("OBJECT_LIBRARY", "OBJECT_NAME", true),
            "files" => self.copies.condition("SYSTEM_TABLE_SCHEMA", "SYSTEM_TABLE_NAME", false),
            text => text.to_owned(),
        });
        parts.collect()
    }
}

impl Copies<'_> {
    fn condition(&self, library: &str, name: &str, is_data_area: bool) -> String {
        let qualified = format!("RTRIM({library}) CONCAT '/' CONCAT RTRIM({name})");
        let is_in = |value: &str, list: Vec<String>| match list.is_empty() {
            true => "0 = 1".to_owned(),
            false => format!("{value} IN (\n      {})", list.join(",\n      ")),
        };
        match self {
            Self::Only(tables) => {
                let tables = tables.iter().filter(|table| table.is_data_area() == is_data_area);
                is_in(&qualified, tables.map(|table| string(table.untyped())).collect())
            }
            Self::AllOf(selection) => {
                let exclusions = selection.excluded.iter().map(|pattern| {
                    let value = if pattern.contains('/') { &qualified } else { &format!("RTRIM({name})") };
                    let escaped =
                        pattern.trim().to_uppercase().replace('+', "++").replace('%', "+%").replace('_', "+_");
                    let like = string(escaped.replace('*', "%").replace('?', "_"));
                    format!("\n      AND UPPER({value}) NOT LIKE {like} ESCAPE '+'")
                });
                is_in(library, selection.libraries.iter().map(string).collect()) + &exclusions.collect::<String>()
            }
        }
    }
}
