//! Sorts PostgreSQL's errors by what the pipeline can do about them.

use std::error::Error as _;

use tokio_postgres::error::SqlState;

use super::Target;
use crate::error::Error;
use crate::name::ObjectName;
use crate::schema::TargetTable;

#[derive(Debug)]
pub enum Failure {
    /// Another command changed the subscription. Resuming from the replica is all that it takes.
    Fenced,
    /// A deadlock, which a second try is unlikely to meet.
    Collided(String),
    /// The replica will not take a row: it breaks a constraint, or a trigger raised an error.
    Rejected(Box<Rejection>),
    Error(Error),
}

#[derive(Debug)]
pub struct Rejection {
    pub cause: String,
    /// It broke a unique index.
    pub is_duplicate: bool,
    /// The table that was being written.
    pub table: Option<ObjectName>,
    /// The table that PostgreSQL names, which is all there is to go by when a commit fails.
    pub named: Option<TargetTable>,
}

impl Failure {
    pub fn rejected(cause: String) -> Self {
        Self::Rejected(Box::new(Rejection { cause, is_duplicate: false, table: None, named: None }))
    }

    pub(super) fn writing(mut self, table: ObjectName) -> Self {
        if let Self::Rejected(rejection) = &mut self {
            rejection.table = Some(table);
        }
        self
    }

    /// The failure as an operator sees it, once nothing more is tried.
    pub fn into_error(self, target: &Target) -> Error {
        let error = match self {
            Self::Fenced => Error::unreachable("another command changed the subscription meanwhile. Run again"),
            Self::Collided(cause) => Error::unreachable(format!("{cause}. Nothing is lost: run again")),
            Self::Rejected(rejection) => Error::halted(rejection.cause),
            Self::Error(error) => error,
        };
        error.at(format_args!("replica {target}"))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(refusal) = error.as_db_error() else {
            let cause = error.source().map_or_else(|| error.to_string(), |source| format!("{error}: {source}"));
            return Self::Error(Error::unreachable(cause));
        };
        let cause = match refusal.detail() {
            Some(detail) => format!("{} ({})", refusal.message(), detail.trim_end_matches('.')),
            None => refusal.message().to_owned(),
        };
        match refusal.code().code().get(..2).unwrap_or_default() {
            "40" => Self::Collided(cause),
            // The connection, a read-only server, resources, locks, a shutdown, the disk, or a fault of the server.
            "08" | "25" | "53" | "55" | "57" | "58" | "XX" => Self::Error(Error::unreachable(cause)),
            // Rights, or an object that is not as expected.
            "42" | "3F" => Self::Error(Error::usage(cause)),
            _ => {
                let named = refusal.schema().zip(refusal.table());
                let named = named.map(|(schema, table)| TargetTable { schema: schema.into(), table: table.into() });
                let is_duplicate = *refusal.code() == SqlState::UNIQUE_VIOLATION;
                Self::Rejected(Box::new(Rejection { cause, is_duplicate, table: None, named }))
            }
        }
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        Self::Error(Error::halted(format!("the state in the jrnsync schema cannot be read: {error}")))
    }
}
