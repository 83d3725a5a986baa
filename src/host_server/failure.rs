use std::io;

use super::block::InvalidText;

/// After any of these, the connection is of no more use.
#[derive(Debug)]
pub enum Failure {
    Io(io::Error),
    /// The reply is not what a host server sends, or passes a limit.
    Damaged(String),
    /// The profile, its password or an exit program says no. Another sign-on could count against the profile.
    Refused(String),
    /// The system cannot start a job now.
    Unavailable(String),
    /// Db2's error. Those of the server itself have no state.
    Sql {
        state: Option<String>,
        text: String,
    },
    /// A value that cannot be had as it is stored.
    Unreadable(String),
}

#[cold]
pub(super) fn damaged(cause: impl Into<String>) -> Failure {
    Failure::Damaged(cause.into())
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<InvalidText> for Failure {
    fn from(cause: InvalidText) -> Self {
        damaged(cause.to_string())
    }
}
