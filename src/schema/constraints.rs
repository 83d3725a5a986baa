//! A table's access paths and constraints. The source has checked every journaled row, so these bind only from
//! promotion on.

use super::expression::Expression;
use crate::name::ObjectName;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Index {
    /// At the source.
    pub name: Option<String>,
    /// Positions in the map's `fields`.
    pub fields: Vec<usize>,
    /// Those of them that descend.
    pub descending: Vec<usize>,
    /// Only the rows that meet it are in the index.
    pub condition: Option<Expression>,
    pub unique: bool,
    /// Rows with a NULL in `fields` are never duplicates.
    pub nulls_distinct: bool,
}

impl Index {
    /// Whether an ascending index of all rows serves as this one, read forwards or backwards.
    pub fn is_plain(&self) -> bool {
        self.condition.is_none() && [0, self.fields.len()].contains(&self.descending.len())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Check {
    pub name: Option<String>,
    pub condition: Expression,
    /// The condition as the map spells it.
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ForeignKey {
    pub name: Option<String>,
    /// Positions in the map's `fields`.
    pub fields: Vec<usize>,
    pub parent: ObjectName,
    /// The `name`s of columns of the parent's map. With none, its `key` is meant.
    pub parent_key: Vec<String>,
    pub on_delete: ReferentialRule,
    pub on_update: ReferentialRule,
}

/// What a foreign key does to the rows that refer to one that is deleted or updated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReferentialRule {
    NoAction,
    Restrict,
    Cascade,
    SetNull,
    SetDefault,
}

/// What the columns get at promotion.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PromoteWith {
    pub defaults: bool,
    pub not_null: bool,
}
