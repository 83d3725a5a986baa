//! One thing that promotion adds to a table.

use std::collections::HashSet;

use sha2::{Digest, Sha256};

use crate::schema::{MAX_NAME_BYTES, TargetTable};

pub struct Rule {
    pub table: TargetTable,
    pub kind: Kind,
    /// The column of a generator, a default or a NOT NULL, or else the constraint's name.
    pub name: String,
    /// As a DBA would read it.
    pub definition: String,
    pub state: State,
    /// `None` if no row can break it.
    pub old_rows: Option<OldRows>,
    /// The statement that makes it hold for the old rows too. It reads them all.
    pub validation: Option<String>,
    pub(super) breach: Option<Breach>,
    /// It binds already: its statements would only move a generator forward, or remove a stand-in.
    pub(super) is_in_place: bool,
    /// The statements that remove it, if the table has it.
    pub(super) removal: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Generator,
    Default,
    NotNull,
    Check,
    Unique,
    ForeignKey,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Generator => "generator",
            Self::Default => "default",
            Self::NotNull => "not-null",
            Self::Check => "check",
            Self::Unique => "unique",
            Self::ForeignKey => "foreign-key",
        }
    }
}

#[derive(Clone)]
pub enum State {
    /// With the statements that put it in force.
    Pending(String),
    InForce,
    /// The maps or the DBA's own objects rule it out, so it is no failure.
    LeftOut(String),
    /// Rights, a lock or a missing column are in the way.
    Blocked(String),
}

#[derive(Clone)]
pub enum OldRows {
    Unchecked,
    Pass,
    /// `example` is the key of one.
    Break {
        count: i64,
        example: String,
    },
}

/// The rows that break a rule: those of `from` that meet `condition`.
pub(super) struct Breach {
    pub from: String,
    pub condition: String,
    /// The columns that identify a row.
    pub key: String,
    /// The tables that it takes to find them.
    pub reads: Vec<u32>,
}

impl Rule {
    pub(super) fn new(table: TargetTable, kind: Kind, name: &str, definition: String, state: State) -> Self {
        let (old_rows, validation, breach, is_in_place, removal) = Default::default();
        Self {
            table,
            kind,
            name: name.to_owned(),
            definition,
            state,
            old_rows,
            validation,
            breach,
            is_in_place,
            removal,
        }
    }

    /// The query that lists the rows that break it.
    pub fn breaking_rows(&self) -> Option<String> {
        self.breach.as_ref().map(|Breach { from, condition, .. }| format!("SELECT * FROM {from} WHERE {condition}"))
    }

    pub fn obstacle(&self) -> Option<&str> {
        match &self.state {
            State::Blocked(cause) => Some(cause),
            _ => None,
        }
    }

    /// For a replica that is promoted, and so should have it.
    pub fn mark_overdue(&mut self) {
        if matches!(self.state, State::Pending(_)) && !self.is_in_place {
            self.state = State::Blocked("it waits for another run of promote --yes".to_owned());
        }
    }

    /// Adds the means to check the old rows, unless the rule is left out.
    pub(super) fn broken_by(self, breach: Breach, validation: String) -> Self {
        match self.state {
            State::LeftOut(_) => self,
            _ => {
                Self { old_rows: Some(OldRows::Unchecked), validation: Some(validation), breach: Some(breach), ..self }
            }
        }
    }
}

/// The names of one table's constraints, which must differ though the map's need not.
#[derive(Default)]
pub(super) struct Names(HashSet<String>);

impl Names {
    /// The name that the map has `given`, in lower case, or else one of the `words`.
    pub fn claim(&mut self, given: Option<&str>, words: &[&str]) -> String {
        let wanted = given.filter(|name| !name.is_empty()).map_or_else(|| words.join("_"), str::to_lowercase);
        let mut name = object_name(&[&wanted]);
        if self.0.contains(&name) {
            name = object_name(&[&wanted, &self.0.len().to_string()]);
        }
        self.0.insert(name.clone());
        name
    }
}

/// The name of something new in PostgreSQL. One that is too long ends in a digest, since cutting could make two alike.
pub(super) fn object_name(words: &[&str]) -> String {
    let name = words.join("_");
    match name.len() > MAX_NAME_BYTES {
        true => format!("{}_{}", &name[..name.floor_char_boundary(MAX_NAME_BYTES - 9)], digest(&name)),
        false => name,
    }
}

pub(super) fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..4])
}
