//! `jrnsync status --check`: one line, and the exit codes of a Nagios plugin.

use std::process::ExitCode;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::output::{printable, say, some_names};
use super::overview::totals;
use super::status::{ago, unapplied};
use crate::error::Result;
use crate::replica::Status;
use crate::verdict::WriterState;

/// In the order of their exit codes.
#[derive(Clone, Copy)]
enum Level {
    Ok,
    Warning,
    Critical,
}

pub fn check(status: Result<Status>, max_age: Duration, zone: &TimeZone) -> ExitCode {
    let (level, words) = match &status {
        Ok(status) => judge(status, max_age, zone),
        Err(error) => (Level::Critical, error.to_string()),
    };
    // Nagios takes what follows a bar for figures.
    let mut line = printable(&words).replace('|', "/");
    if let Ok(Status { stored, verdict, .. }) = &status {
        let age = stored.last_entry.map(|last| format!("age={}s ", last.time.age(zone, Timestamp::now()).as_secs()));
        let counts = ["unproven", "stale"].map(|state| format!("{state}={}", verdict.tables_that_are(state).count()));
        line += &format!(" | {}{}", age.unwrap_or_default(), counts.join(" "));
    }
    say!("{}: {line}", ["OK", "WARNING", "CRITICAL"][level as usize]);
    ExitCode::from(level as u8)
}

fn judge(
    Status { stored, verdict, has_writer, copies, .. }: &Status,
    max_age: Duration,
    zone: &TimeZone,
) -> (Level, String) {
    let tables = |state| verdict.tables_that_are(state).collect::<Vec<_>>();
    // A library's loads are routine.
    let is_routine =
        |name: &_| stored.library.is_some() && stored.tables.get(name).is_some_and(|one| one.state.is_loading());
    let (loading, stale): (Vec<_>, Vec<_>) = tables("stale").into_iter().partition(is_routine);
    let unproven = [loading, tables("unproven")].concat();
    let waiting = || unapplied(verdict).collect::<Vec<_>>().join("; ");
    if let Some(at) = stored.promoted_at {
        return (Level::Critical, format!("promoted at {at:.0}, so nothing is applied"));
    }
    let Some(last_entry) = stored.last_entry else { return (Level::Critical, "no entry has been read yet".to_owned()) };
    let (is_old, age) = (last_entry.time.age(zone, Timestamp::now()) > max_age, ago(last_entry.time, zone));
    if verdict.is_halted() || verdict.standby().is_some() || verdict.writer == WriterState::Lost {
        (Level::Critical, format!("not applied: {}", waiting()))
    } else if !stale.is_empty() {
        (Level::Critical, format!("stale: {}", some_names(&stale)))
    } else if is_old && verdict.writer != WriterState::CaughtUp {
        (Level::Critical, format!("the position is {age} old"))
    // Work that a running writer is at is no news.
    } else if !verdict.halts.is_empty() || !verdict.unlisted.is_empty() || (verdict.has_unapplied_work() && !has_writer)
    {
        (Level::Warning, format!("not applied: {}", waiting()))
    } else if *has_writer && !copies.failing.is_empty() {
        (
            Level::Warning,
            format!("the load or audit keeps failing: {}", some_names(&Vec::from_iter(copies.failing.keys()))),
        )
    } else if !unproven.is_empty() {
        (Level::Warning, format!("unproven: {}", some_names(&unproven)))
    } else {
        (Level::Ok, format!("{}, and the position is {age} old", totals(verdict.tables.values())))
    }
}
