//! Applies extracts once.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::input::Input;
use super::session::{Event, Session};
use super::settings::{Cutoff, Settings};
use crate::error::{Error, ErrorKind, Result};
use crate::name::ObjectName;
use crate::reader::{Head, OpenCycle};
use crate::replica::Backlog;
use crate::schema::Maps;
use crate::source::{Extract, ReadOptions};
use crate::transformer::{TableState, Tally};

/// The process behind a writer that was just killed may take a moment to let go of the subscription.
const LOCK_WAIT: Duration = Duration::from_secs(3);

/// What a run did, and where it left the replica.
#[derive(Default)]
pub struct Report {
    pub tally: Tally,
    pub head: Option<Head>,
    pub open_cycles: Vec<OpenCycle>,
    /// Of the mapped tables.
    pub states: BTreeMap<ObjectName, TableState>,
    pub took: Duration,
    /// What an operator must act on.
    pub halt: Option<Error>,
}

/// Input that is refused, and a replica that cannot be reached, are errors. A stop is in the report, with all before it.
pub async fn catch_up(
    files: &[PathBuf],
    reading: &ReadOptions,
    maps: &Maps,
    settings: &Settings,
    cutoff: &Cutoff,
    mut observe: impl FnMut(&Event),
) -> Result<Report> {
    let started = Instant::now();
    let (files, reading) = (files.to_vec(), reading.clone());
    let survey =
        move || files.iter().map(|file| Input::survey(Extract::open(file, &reading)?)).collect::<Result<Vec<_>>>();
    let surveying =
        async { tokio::task::spawn_blocking(survey).await.map_err(|error| Error::halted(error.to_string()))? };
    // Connecting overlaps the first pass. A fault of the input is told first, whichever is found first.
    let (inputs, session) = tokio::try_join!(surveying, async { Ok(connect(settings).await) })?;
    let mut session = session?;

    let (mut report, mut unread) = (Report::default(), 0);
    let observe = |event: Event| {
        match event {
            Event::Planned { entries } => unread = entries,
            Event::Committed { tally, .. } => {
                report.tally.add(tally);
                unread = unread.saturating_sub(tally.entries);
            }
        }
        observe(&event);
    };
    report.halt = match session.apply(maps, &inputs, cutoff, observe).await {
        Err(error) if error.kind() != ErrorKind::Halted => return Err(error),
        outcome => outcome.err(),
    };
    let standing = match session.standing().await {
        Ok(standing) => standing,
        Err(error) => return Err(report.halt.unwrap_or(error)),
    };
    (report.head, report.open_cycles) = (standing.history.head, standing.reader.open_cycles());
    let reason = match (&report.halt, cutoff) {
        (Some(halt), _) => Some(format!("catch-up stopped: {halt}")),
        (None, Cutoff::Until(point)) if unread > 0 => Some(format!("catch-up ended at --until {point}")),
        (None, _) => None,
    };
    // A run that finds nothing new says nothing of what an earlier one left.
    if reason.is_some() || report.tally.entries > 0 {
        let backlog = reason.map(|reason| Backlog { entries: unread, reason });
        let stored = session.watchdog.watch(session.applier.set_backlog(backlog.as_ref())).await;
        stored.map_err(|failure| session.error(failure))?;
    }
    report.states = maps.iter().map(|map| (map.source, session.applier.state(map.source))).collect();
    report.halt = report.halt.or_else(|| staleness(&report.states));
    report.took = started.elapsed();
    Ok(report)
}

async fn connect(settings: &Settings) -> Result<Session> {
    let mut session = Session::connect(settings, None).await?;
    match session.become_writer(LOCK_WAIT).await? {
        true => Ok(session),
        false => Err(Error::unreachable(format!(
            "subscription {:?} of {} is in use by another jrnsync. Stop that one, or wait for it to end",
            settings.subscription, settings.target
        ))),
    }
}

fn staleness(states: &BTreeMap<ObjectName, TableState>) -> Option<Error> {
    let stale =
        states.iter().filter_map(|(table, state)| Some(format!("{table} is stale: {}", state.stale.as_ref()?.reason)));
    stale.reduce(|all, next| format!("{all}\n{next}")).map(Error::halted)
}
