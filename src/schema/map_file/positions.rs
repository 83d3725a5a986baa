//! Finds the columns that a key, an index or a foreign key lists.

use std::collections::HashMap;

use super::section::{Parsed, Setting};

/// PostgreSQL's limit.
pub(super) const MAX_INDEX_FIELDS: usize = 32;

/// The position in `fields` of each column.
#[derive(Default)]
pub(super) struct Positions {
    /// By its name in upper case; `None` if it is skipped.
    pub(super) by_name: HashMap<String, Option<usize>>,
    /// Those of LOBs, which no index can hold.
    pub(super) lobs: Vec<usize>,
}

impl Positions {
    pub(super) fn has(&self, name: &str) -> bool {
        self.by_name.contains_key(&name.to_uppercase())
    }

    /// Those of the columns that a key or an index lists. `others` counts the columns that it has besides, such as
    /// `_member`, and `name_in` finds the name in an item.
    pub(super) fn of<'a>(
        &self,
        names: Setting<'a>,
        what: &str,
        others: usize,
        mut name_in: impl FnMut(&'a str) -> &'a str,
    ) -> Parsed<Vec<usize>> {
        let list = names.list("[\"ORDNO\", \"LINE\"]")?;
        if list.len() + others > MAX_INDEX_FIELDS {
            let cause = format!("{what} has more than the {MAX_INDEX_FIELDS} columns that PostgreSQL can index");
            return Err(names.mistake(format!("{cause}: remove it")));
        }
        let mut positions = Vec::new();
        for setting in list {
            let name = name_in(setting.text()?.trim());
            let cause = match self.by_name.get(&name.to_uppercase()) {
                None => ", which is not among the columns: use a column's `name`",
                Some(None) => ", which is skipped: remove its `skip`",
                Some(Some(position)) if self.lobs.contains(position) => {
                    ", which is a LOB, and too long to index: remove it"
                }
                Some(Some(position)) if positions.contains(position) => " twice: remove one",
                Some(&Some(position)) => {
                    positions.push(position);
                    continue;
                }
            };
            return Err(setting.mistake(format!("{what} names {name:?}{cause}")));
        }
        Ok(positions)
    }
}
