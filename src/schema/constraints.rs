//! A table's access paths and constraints. The source has checked every journaled row, so these bind only from
//! promotion on.

use super::expression::Expression;
use super::table_map::TableMap;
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

impl ForeignKey {
    /// The positions in the parent's `fields` that it refers to. An error is why they are not known.
    pub fn parent_fields(&self, parent: &TableMap) -> Result<Vec<usize>, String> {
        let position = |name: &String| {
            let mut fields = parent.fields.iter();
            let found =
                fields.position(|field| field.column.is_some() && parent.source_name(field) == name.to_uppercase());
            found.ok_or_else(|| format!("the map of its parent {} replicates no column {name}", parent.source))
        };
        let fields = match self.parent_key.as_slice() {
            [] => parent.key.iter().copied().filter(|&field| parent.fields[field].column.is_some()).collect(),
            names => names.iter().map(position).collect::<Result<Vec<_>, _>>()?,
        };
        match fields.len() == self.fields.len() {
            true => Ok(fields),
            false => Err(format!("it has no `parent_key`, and the `key` of {} has not as many columns", parent.source)),
        }
    }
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
