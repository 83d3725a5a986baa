//! What `doctor` finds, wherever it looks.

use std::fmt::Display;

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// It could not be checked at all.
    Unreachable,
    /// A run would stop, or the replica could not be trusted.
    Problem,
    Advice,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub severity: Severity,
    /// A name for scripts, which stays the same when the words change.
    pub check: &'static str,
    pub subject: String,
    pub message: String,
    /// SQL, CL or a shell command.
    pub fix: String,
}

#[derive(Default)]
pub struct Findings(pub Vec<Finding>);

impl Findings {
    pub fn add(
        &mut self,
        severity: Severity,
        check: &'static str,
        subject: impl Display,
        message: impl Display,
        fix: impl Display,
    ) {
        let [subject, message, fix] = [subject.to_string(), message.to_string(), fix.to_string()];
        self.0.push(Finding { severity, check, subject, message, fix });
    }
}

/// One word of a shell command, whatever it holds.
pub fn shell_word(text: impl Display) -> String {
    let text = text.to_string();
    match text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-:".contains(c)) {
        true => text,
        false => format!("'{}'", text.replace('\'', "'\\''")),
    }
}

/// The command that gives a table its rows anew.
pub fn load_command(table: impl Display) -> String {
    format!("jrnsync load COPY_OF_THE_TABLE --table {}", shell_word(table))
}
