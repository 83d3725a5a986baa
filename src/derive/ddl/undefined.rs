//! The constraints of tables that no script creates, and that another kind of input may define, such as DDS.

use std::collections::BTreeMap;

use super::cursor::Cursor;
use super::definition::Definition;
use crate::derive::declaration::{Declaration, Qualified};

/// By name, and then by schema.
#[derive(Default)]
pub struct Undefined(BTreeMap<String, BTreeMap<Option<String>, Definition>>);

impl Undefined {
    /// Reads what follows the name in ALTER TABLE, and says whether all of it could be followed.
    pub fn alter(&mut self, table: Qualified, sql: Cursor) -> bool {
        let alike = self.0.entry(table.name).or_default();
        let is_followed = alike.entry(table.schema.clone()).or_default().alter_constraints(sql);
        if drops(sql) {
            for (schema, definition) in alike {
                // A name without a schema may mean the same table as one with it.
                let is_in_doubt =
                    if *schema == table.schema { !is_followed } else { schema.is_none() || table.schema.is_none() };
                if is_in_doubt {
                    definition.omit_keys(&format!("the ALTER TABLE of line {} may drop it", sql.line()));
                }
            }
        }
        is_followed
    }

    pub fn finish(self) -> Vec<(Option<Qualified>, Declaration)> {
        let mut all = vec![];
        for (name, alike) in self.0 {
            for (schema, definition) in alike {
                let table = Some(Qualified { schema, name: name.clone() });
                all.extend(definition.into_declarations().map(|declaration| (table.clone(), declaration)));
            }
        }
        all
    }
}

pub fn only_adds_constraints(sql: Cursor) -> bool {
    !drops(sql) && Definition::default().alter_constraints(sql)
}

/// Whether the rest of an ALTER TABLE drops a column or a constraint.
fn drops(mut sql: Cursor) -> bool {
    while sql.peek().is_some() {
        if sql.sees(&["DROP"]) && !sql.sees(&["DROP DEFAULT", "DROP NOT NULL", "DROP IDENTITY"]) {
            return true;
        }
        sql.advance();
    }
    false
}
