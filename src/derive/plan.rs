//! A table with every choice made, and the parts that its map can do without.

use std::collections::HashSet;

use super::access_path::AccessPath;
use super::omission::{Kind, Omission};
use super::table::{Literal, Table};
use crate::name::ObjectName;

#[derive(Clone)]
pub struct Plan {
    pub table: Table,
    pub source: ObjectName,
    pub target: Option<String>,
    pub ccsid: u32,
    pub key: Option<AccessPath>,
    pub assumes_ccsid: bool,
}

/// By its place in the table's list of that kind.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Part {
    /// Of a field. For an identity, its next value.
    Default(usize),
    Index(usize),
    Check(usize),
    ForeignKey(usize),
    View(usize),
}

impl Plan {
    pub fn parts(&self) -> Vec<Part> {
        let Table { fields, paths, checks, foreign_keys, views, .. } = &self.table;
        let has_default =
            |&at: &usize| fields[at].next_value.is_some() || !matches!(fields[at].default, None | Some(Literal::Null));
        let defaults = (0..fields.len()).filter(has_default).map(Part::Default);
        let rules = (0..checks.len()).map(Part::Check).chain((0..foreign_keys.len()).map(Part::ForeignKey));
        defaults.chain((0..paths.len()).map(Part::Index)).chain(rules).chain((0..views.len()).map(Part::View)).collect()
    }

    pub fn with_only(&self, parts: &[Part]) -> Self {
        let kept: HashSet<_> = parts.iter().collect();
        let mut plan = self.clone();
        plan.remove(&self.parts().into_iter().filter(|part| !kept.contains(part)).collect());
        plan
    }

    /// Each part comes with the cause.
    pub fn leave_out(&mut self, parts: Vec<(Part, String)>) {
        let removed = parts.iter().map(|(part, _)| *part).collect();
        let omissions: Vec<_> = parts.into_iter().map(|(part, cause)| self.omission(part, cause)).collect();
        self.table.omissions.extend(omissions);
        self.remove(&removed);
    }

    fn omission(&self, part: Part, cause: String) -> Omission {
        let table = &self.table;
        let (kind, name, cause) = match part {
            Part::Default(at) => (Kind::Default, Some(format!("{}.{}", table.name, table.fields[at].name)), cause),
            Part::Index(at) => (Kind::Index, table.paths[at].name.clone(), cause),
            Part::Check(at) => {
                (Kind::Check, table.checks[at].name.clone(), format!("{cause}. It is {}", table.checks[at].condition))
            }
            Part::ForeignKey(at) => (Kind::ForeignKey, table.foreign_keys[at].name.clone(), cause),
            Part::View(at) => (Kind::LogicalFile, Some(table.views[at].name.clone()), cause),
        };
        Omission::new(kind, name.unwrap_or_else(|| table.name.to_string()), cause)
    }

    fn remove(&mut self, parts: &HashSet<Part>) {
        fn remove_from<T>(list: &mut Vec<T>, part: fn(usize) -> Part, parts: &HashSet<Part>) {
            let mut is_kept = (0..).map(|at| !parts.contains(&part(at)));
            list.retain(|_| is_kept.next() == Some(true));
        }
        let table = &mut self.table;
        for (_, field) in table.fields.iter_mut().enumerate().filter(|(at, _)| parts.contains(&Part::Default(*at))) {
            (field.default, field.next_value) = (None, None);
        }
        remove_from(&mut table.paths, Part::Index, parts);
        remove_from(&mut table.checks, Part::Check, parts);
        remove_from(&mut table.foreign_keys, Part::ForeignKey, parts);
        remove_from(&mut table.views, Part::View, parts);
    }
}
