//! A logical file, which the replica shows as a view.

use std::collections::HashSet;

use super::expression::{Expression, Scope};
use super::table_map::{Members, TableMap};
use crate::name::ObjectName;

/// PostgreSQL's limit.
const MAX_COLUMNS: usize = 1600;

/// Its expressions stay text, since they may name the columns of other maps.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct View {
    /// In PostgreSQL, in the schema of the map's table.
    pub name: String,
    pub comment: Option<String>,
    pub joins: Vec<Join>,
    /// A row that a join does not find stands there with its defaults, as with JDFTVAL.
    pub join_defaults: bool,
    /// With none, all of the map's table.
    pub(super) columns: Vec<String>,
    pub(super) condition: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Join {
    pub table: ObjectName,
    pub(super) on: String,
}

/// A view whose names are resolved.
pub struct Query {
    pub columns: Vec<(String, Expression)>,
    /// The condition of each join.
    pub joins: Vec<Expression>,
    pub condition: Option<Expression>,
}

impl View {
    /// `joined` has the map of each join's table, in order. An error gives the cause.
    pub fn check(&self, map: &TableMap, joined: &[&TableMap]) -> Result<Query, String> {
        let within = |text: &str, cause: String| format!("in {:?}, {cause}", &text[..text.floor_char_boundary(80)]);
        let (mut scope, mut joins) = (Scope::new(map), Vec::new());
        for (place, Join { table, on }) in self.joins.iter().enumerate() {
            let other = joined.get(place).ok_or_else(|| format!("it joins {table}, which has no map"))?;
            if other.members == Members::All {
                return Err(format!("it joins {table}, whose map has all members, and a join file reads one"));
            }
            joins.push(scope.join(other, on, self.join_defaults).map_err(|cause| within(on, cause))?);
        }
        let listed = self.columns.iter().map(|text| scope.view_column(text).map_err(|cause| within(text, cause)));
        let mut columns = listed.collect::<Result<Vec<_>, _>>()?;
        // Without `_member`, the rows of different members could not be told apart.
        let own = map.fields.iter().enumerate().filter(|(_, field)| match field.column {
            Some(_) => self.columns.is_empty(),
            None => field.name == Members::FIELD,
        });
        columns.extend(own.map(|(field, own)| (own.name.clone(), Expression::Field { table: 0, field })));
        let mut names = HashSet::new();
        if let Some((name, _)) = columns.iter().find(|(name, _)| !names.insert(name)) {
            return Err(format!("two columns are called {name:?}: give one another name with AS"));
        }
        if columns.len() > MAX_COLUMNS {
            return Err(format!("it has more than the {MAX_COLUMNS} columns that PostgreSQL allows"));
        }
        let condition = self.condition.as_ref().map(|text| scope.condition(text).map_err(|cause| within(text, cause)));
        Ok(Query { columns, joins, condition: condition.transpose()? })
    }
}
