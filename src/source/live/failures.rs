//! What goes wrong with either server, in the same words.

use std::fmt;
use std::time::Duration;

use crate::error::{Error, Result};

pub(super) fn garbled(cause: impl fmt::Display) -> Error {
    Error::unreachable(format!("the host's reply cannot be read: {}", printable(&cause.to_string())))
}

/// The host's words, made fit for a terminal and a log line.
pub(super) fn printable(text: &str) -> String {
    text.chars().take(1000).map(|letter| if letter.is_control() { ' ' } else { letter }).collect()
}

pub(super) fn sql_error(state: Option<&str>, text: &str) -> Error {
    let text = printable(text);
    match state.map(printable) {
        // Class 42 is a missing object or authority; 38 is what a table function reports, for the same causes.
        Some(state) if state.starts_with("42") || state.starts_with("38") => Error::halted(format!(
            "{text} (SQLSTATE {state}). Check that the object exists and that the user has authority to it"
        )),
        // A constraint, which no second try satisfies.
        Some(state) if state.starts_with("23") => Error::halted(format!("{text} (SQLSTATE {state})")),
        Some(state) => Error::unreachable(format!("{text} (SQLSTATE {state})")),
        None => Error::unreachable(text),
    }
}

pub(super) async fn within<T>(timeout: Duration, work: impl Future<Output = T>) -> Result<T> {
    tokio::time::timeout(timeout, work).await.map_err(|_| {
        Error::unreachable(format!("no answer within {timeout:?}; if the host is only slow, raise --source-timeout"))
    })
}

/// The message of [`super::tls`], if the host's certificate is the cause.
pub(super) fn distrust(error: &std::io::Error) -> Option<Error> {
    let rustls::Error::General(distrust) = error.get_ref()?.downcast_ref()? else { return None };
    Some(Error::unreachable(distrust))
}
