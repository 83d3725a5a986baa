//! What SQL or the catalog declares on a table, with names as they are written there.

use super::access_path::{KeyField, Owner, Uniqueness};
use super::ddl::Condition;
use super::omission::Kind;
use super::table::Storage;

#[derive(Clone, Debug)]
pub struct Declaration {
    pub name: Option<String>,
    pub object: Object,
}

/// A column goes by its SQL name or by its system name.
#[derive(Clone, Debug)]
pub enum Object {
    /// Also a primary key or a unique constraint.
    Index {
        owner: Owner,
        columns: Vec<KeyField<String>>,
        condition: Option<Condition>,
        uniqueness: Uniqueness,
    },
    Check(Condition),
    /// An empty `parent_key` is the parent's primary key.
    ForeignKey {
        columns: Vec<String>,
        parent: Qualified,
        parent_key: Vec<String>,
        rules: Rules,
    },
    /// A logical file that shows every row of one physical file.
    View {
        columns: Vec<ViewColumn>,
        comment: Option<String>,
    },
    /// Of the identity column.
    NextValue(i64),
    Omitted(Kind, String),
}

/// A name with its schema, if one is written.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Qualified {
    pub schema: Option<String>,
    pub name: String,
}

/// The actions of a foreign key, as a map spells them. `None` is NO ACTION.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rules {
    pub on_delete: Option<&'static str>,
    pub on_update: Option<&'static str>,
}

#[derive(Clone, Debug)]
pub struct ViewColumn {
    pub name: String,
    pub column: String,
    pub storage: Storage,
    pub ccsid: Option<u32>,
}

impl Rules {
    /// As SQL and as a map spell each.
    pub const ACTIONS: [(&str, Option<&str>); 5] = [
        ("NO ACTION", None),
        ("RESTRICT", Some("restrict")),
        ("CASCADE", Some("cascade")),
        ("SET NULL", Some("set-null")),
        ("SET DEFAULT", Some("set-default")),
    ];
}

impl Object {
    /// A primary key or a unique constraint. Db2 for i lets the latter hold any number of NULLs.
    pub fn key(owner: Owner, columns: Vec<String>) -> Self {
        let columns = columns.into_iter().map(|name| KeyField { name, descending: false }).collect();
        Self::Index { owner, columns, condition: None, uniqueness: Uniqueness::WhereNotNull }
    }

    pub fn sql_view() -> Self {
        Self::Omitted(Kind::SqlView, "it is written in Db2's SQL".to_owned())
    }

    pub fn trigger() -> Self {
        Self::Omitted(Kind::Trigger, "it runs only on the IBM i".to_owned())
    }

    pub fn owner(&self) -> Option<Owner> {
        match self {
            Self::Index { owner, .. } => Some(*owner),
            _ => None,
        }
    }

    /// Under which it is reported if it is left out.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Index { .. } => Kind::Index,
            Self::Check(_) => Kind::Check,
            Self::ForeignKey { .. } => Kind::ForeignKey,
            Self::View { .. } => Kind::LogicalFile,
            Self::NextValue(_) => Kind::Default,
            Self::Omitted(kind, _) => *kind,
        }
    }

    /// Whether it names one of its table's columns for which `is_meant` holds.
    pub fn uses(&self, is_meant: impl Fn(&str) -> bool) -> bool {
        match self {
            Self::Index { columns, condition, .. } => {
                columns.iter().any(|column| is_meant(&column.name))
                    || condition.iter().flat_map(Condition::names).any(is_meant)
            }
            Self::Check(condition) => condition.names().any(is_meant),
            Self::ForeignKey { columns, .. } => columns.iter().any(|name| is_meant(name)),
            _ => false,
        }
    }
}

impl From<Vec<String>> for Qualified {
    fn from(mut parts: Vec<String>) -> Self {
        let name = parts.pop().unwrap_or_default();
        Self { schema: parts.pop(), name }
    }
}

impl std::fmt::Display for Qualified {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.schema.iter().try_for_each(|schema| write!(f, "{schema}/"))?;
        f.write_str(&self.name)
    }
}
