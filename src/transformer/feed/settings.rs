//! What a subscription's feed carries. The replica stores it as JSON, so it is part of the format.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::name::ObjectName;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FeedSettings {
    /// Empty for every mapped table.
    pub tables: BTreeSet<ObjectName>,
    pub operations: BTreeSet<Operation>,
    pub procedure: Option<Procedure>,
    /// No row is written to the replica's tables.
    pub instead_of_tables: bool,
    /// Those before a `rejoin`, which ids count too, so that none is given twice. The subscription stores it.
    #[serde(skip)]
    pub earlier_numberings: i32,
}

/// A procedure of the user's that takes one change, as `jsonb`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Procedure {
    pub schema: String,
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    Insert,
    Update,
    Delete,
    Clear,
}

impl FeedSettings {
    pub fn has_table(&self, table: ObjectName) -> bool {
        self.tables.is_empty() || self.tables.contains(&table) || self.tables.contains(&table.untyped())
    }
}

impl Operation {
    pub const ALL: [Self; 4] = [Self::Insert, Self::Update, Self::Delete, Self::Clear];

    pub fn name(self) -> &'static str {
        match self {
            Self::Insert => "insert",
            Self::Update => "update",
            Self::Delete => "delete",
            Self::Clear => "clear",
        }
    }
}

impl FromStr for Operation {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let named = Self::ALL.into_iter().find(|operation| operation.name().eq_ignore_ascii_case(text.trim()));
        named.ok_or("write insert, update, delete or clear")
    }
}

impl fmt::Display for Procedure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.schema, self.name)
    }
}
