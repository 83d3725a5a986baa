//! What the source has and a map cannot give exactly. It is left out and named, never approximated.

use std::fmt;

/// A cause can quote a definition of any length.
const MAX_CAUSE: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    MultiFormat,
    Retyped,
    LogicalFile,
    Sequence,
    DerivedKey,
    Index,
    Uniqueness,
    Check,
    ForeignKey,
    Default,
    Sign,
    SqlView,
    Trigger,
    Routine,
    Mask,
    Alias,
    NoTable,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Omission {
    pub kind: Kind,
    /// Of the object, or of its table if it has none.
    pub name: String,
    pub cause: String,
}

impl Kind {
    /// The heading under which the report counts them.
    pub fn plural(self) -> &'static str {
        match self {
            Self::MultiFormat => "multi-format logical files",
            Self::Retyped => "logical files that retype a field",
            Self::LogicalFile => "other logical files",
            Self::Sequence => "key orders such as ALTSEQ",
            Self::DerivedKey => "indexes on expressions",
            Self::Index => "other indexes",
            Self::Uniqueness => "unique rules",
            Self::Check => "checks",
            Self::ForeignKey => "foreign keys",
            Self::Default => "defaults and generated values",
            Self::Sign => "signs of numbers inside text",
            Self::SqlView => "SQL views",
            Self::Trigger => "triggers",
            Self::Routine => "sequences and routines",
            Self::Mask => "masks and permissions",
            Self::Alias => "aliases",
            Self::NoTable => "objects whose table has no map here",
        }
    }

    fn part(self) -> &'static str {
        match self {
            Self::MultiFormat | Self::Retyped | Self::LogicalFile => "logical file",
            Self::Sequence => "key order of",
            Self::DerivedKey | Self::Index => "index",
            Self::Uniqueness => "uniqueness of",
            Self::Check => "check",
            Self::ForeignKey => "foreign key",
            Self::Default => "default of",
            Self::Sign => "sign in",
            Self::SqlView => "view",
            Self::Trigger => "trigger",
            Self::Alias => "alias",
            Self::Routine | Self::Mask | Self::NoTable => "object",
        }
    }
}

impl Omission {
    pub(super) fn new(kind: Kind, name: impl ToString, cause: impl ToString) -> Self {
        let mut cause = cause.to_string();
        if cause.len() > MAX_CAUSE {
            cause.replace_range(cause.floor_char_boundary(MAX_CAUSE).., "…");
        }
        Self { kind, name: name.to_string(), cause }
    }
}

impl fmt::Display for Omission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {} {} is not carried over: {}", self.kind.part(), self.name, self.cause)
    }
}
