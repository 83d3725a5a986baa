//! The tables that `--library` and `--exclude` name.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use crate::name::{Name, ObjectName};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    pub libraries: BTreeSet<Name>,
    /// `FILE` or `LIB/FILE`, with `*` and `?`.
    pub excluded: BTreeSet<String>,
}

impl Selection {
    pub fn contains(&self, table: ObjectName) -> bool {
        self.libraries.contains(&table.library) && !self.excludes(table)
    }

    pub fn excludes(&self, table: ObjectName) -> bool {
        self.excluded.iter().any(|pattern| {
            let name = if pattern.contains('/') { table.untyped().to_string() } else { table.name.to_string() };
            WildMatch::new_case_insensitive(pattern.trim()).matches(&name)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_names_files_and_data_areas_of_one_library_or_of_all() {
        let selection = Selection {
            libraries: ["A", "B"].map(|name| name.parse().unwrap()).into(),
            excluded: ["wrk*", "B/*_BAK", "T?"].map(String::from).into(),
        };
        let contains = |table: &str| selection.contains(table.parse().unwrap());
        assert!(["A/ORDERS", "A/OLD_BAK", "B/T12", "A/MYWRK"].into_iter().all(contains));
        assert!(!["C/ORDERS", "A/WRK", "B/WRK1:DTAARA", "B/OLD_BAK", "A/T1"].into_iter().any(contains));
    }
}
