//! Applies extracts once.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::backlog::{Pending, file_name};
use super::input::{self, Input};
use super::metrics::{self, Gauges, Metrics, ReplicaFacts};
use super::session::{Progress, RestartPoint, Session};
use super::settings::{Cutoff, Settings};
use crate::error::{Error, ErrorKind, Result};
use crate::journal::Point;
use crate::name::ObjectName;
use crate::reader::{LastEntry, OpenCycle};
use crate::replica::{FrozenWriter, Heartbeat};
use crate::schema::Maps;
use crate::source::{Extract, ReadOptions};
use crate::transformer::Counters;
use crate::verdict::{Backlog, HaltReason, TableState};

/// The process behind a writer that was just killed may take a moment to let go of the subscription.
const LOCK_WAIT: Duration = Duration::from_secs(3);

/// What a run did, and where it left the replica.
#[derive(Default)]
pub struct Report {
    pub counters: Counters,
    pub last_entry: Option<LastEntry>,
    pub open_cycles: Vec<OpenCycle>,
    /// Of the mapped tables.
    pub states: BTreeMap<ObjectName, TableState>,
    pub took: Duration,
    /// What an operator must act on.
    pub halt: Option<Error>,
}

pub struct CatchUp {
    pub files: Vec<PathBuf>,
    pub reading: ReadOptions,
    pub maps: Maps,
    pub settings: Settings,
    pub until: Option<Point>,
    pub zone: TimeZone,
    /// Where to leave the metrics, however the run ends.
    pub metrics_file: Option<PathBuf>,
}

impl CatchUp {
    pub fn new(files: Vec<PathBuf>, maps: Maps, settings: Settings) -> Self {
        Self {
            files,
            reading: ReadOptions::default(),
            maps,
            settings,
            until: None,
            zone: TimeZone::UTC,
            metrics_file: None,
        }
    }

    /// Input that is refused, and a replica that cannot be reached, are errors. A stop is in the report.
    pub async fn run(&self, observe: impl FnMut(&Progress)) -> Result<Report> {
        let (metrics, mut gauges) = (Metrics::new(&self.settings.subscription)?, Gauges::default());
        let outcome = self.apply(&metrics, &mut gauges, observe).await;
        if let Some(path) = &self.metrics_file {
            match outcome.as_ref().map_err(Error::kind) {
                Ok(_) | Err(ErrorKind::Unreachable) => {}
                Err(ErrorKind::Refused) => gauges.halts.push(HaltReason::RefusedFile),
                Err(_) => gauges.halts.push(HaltReason::Stopped),
            }
            match (metrics::write_file(path, &metrics.render(&gauges, &self.zone)?), &outcome) {
                (Err(error), Ok(Report { halt: None, .. })) => return Err(error),
                (Err(error), _) => tracing::warn!("{error}"),
                (Ok(()), _) => {}
            }
        }
        outcome
    }

    async fn apply(
        &self,
        metrics: &Metrics,
        gauges: &mut Gauges,
        mut observe: impl FnMut(&Progress),
    ) -> Result<Report> {
        let started = Instant::now();
        // Connecting overlaps the first pass. A fault of the input is told first, whichever is found first.
        let (surveyed, session) = tokio::join!(self.survey(), async {
            let mut session = connect(&self.settings).await?;
            gauges.target_up = true;
            session.look_ahead(&self.maps).await.map(|()| session)
        });
        let is_down = session.as_ref().is_err_and(|error| error.kind() == ErrorKind::Unreachable);
        (gauges.source_up, gauges.target_up) = (true, gauges.target_up && !is_down);
        let (inputs, unreadable) = surveyed?;
        if let Some((_, refusal)) = unreadable.first() {
            if let Ok(mut session) = session {
                _ = self.note_refused(&mut session, &inputs, &unreadable).await;
                _ = self.read_verdict(&session, gauges).await;
            }
            return Err(refusal.clone());
        }
        let mut session = session?;
        let modified = |file: &PathBuf| Timestamp::try_from(file.metadata().ok()?.modified().ok()?).ok();
        gauges.source_alive = self.files.iter().filter_map(modified).max();

        let mut report = Report::default();
        let observe = |event: Progress| {
            if let Progress::Committed { counters, took, .. } = event {
                report.counters.add(counters);
                metrics.committed(counters, took);
            }
            observe(&event);
        };
        let cutoff = self.until.map_or(Cutoff::None, Cutoff::Until);
        let failure = session.apply(&self.maps, &inputs, &cutoff, observe).await.err();
        if let Some(error) = failure.as_ref().filter(|error| error.kind() == ErrorKind::Unreachable) {
            gauges.target_up = false;
            return Err(error.clone());
        }
        let RestartPoint { reader, history, .. } =
            session.restart_point().await.map_err(|error| failure.clone().unwrap_or(error))?;
        (report.last_entry, report.open_cycles) = (history.last_entry, reader.open_cycles());
        let (history, maps) = (history.clone(), session.maps(&self.maps)?);
        let plan = input::plan(history, &inputs, &maps);
        let pending = Pending::of(&plan, report.last_entry, &self.zone, |_| Timestamp::now());
        (gauges.oldest_pending, gauges.pending_entries) = (pending.oldest, pending.entries);
        let is_applied = failure.as_ref().is_none_or(|error| error.kind() == ErrorKind::Halted);
        if is_applied && report.counters.entries > 0 {
            // The operator has taken over from any `sync` that was lost, with newer extracts than it had applied.
            session.ask(Heartbeat::sign_off(&session.writer.subscription)).await?;
        }
        self.read_verdict(&session, gauges).await?;
        if let Some(error) = failure.as_ref().filter(|_| !is_applied) {
            return Err(error.clone());
        }
        gauges.halts.extend(failure.is_some().then_some(HaltReason::Stopped));
        let tables = &session.writer.subscription.tables;
        report.states = maps.iter().map(|map| (map.source, tables.state(map.source))).collect();
        report.halt = failure.or_else(|| staleness(&report.states));
        report.took = started.elapsed();
        Ok(report)
    }

    async fn read_verdict(&self, session: &Session, gauges: &mut Gauges) -> Result<()> {
        if self.metrics_file.is_some() {
            gauges.replica = ReplicaFacts::of(&session.status().await?);
        }
        Ok(())
    }

    /// The extracts, and the files that cannot be read as one.
    async fn survey(&self) -> Result<(Vec<Input>, Vec<(PathBuf, Error)>)> {
        let (files, reading) = (self.files.clone(), self.reading.clone());
        let survey = move || {
            let (mut inputs, mut unreadable) = (Vec::new(), Vec::new());
            for file in files {
                match Extract::open(&file, &reading).and_then(Input::survey) {
                    Ok(input) => inputs.push(input),
                    Err(error) => unreadable.push((file, error)),
                }
            }
            (inputs, unreadable)
        };
        tokio::task::spawn_blocking(survey).await.map_err(|error| Error::halted(error.to_string()))
    }

    /// A file that cannot be read may hold any work, also beyond the others. A mistyped name holds none.
    async fn note_refused(
        &self,
        session: &mut Session,
        inputs: &[Input],
        unreadable: &[(PathBuf, Error)],
    ) -> Result<()> {
        let end = session.note_unapplied(&self.maps, inputs, "another file of their call was refused", true).await?;
        let note = |backlog: &mut Backlog| {
            for (file, cause) in unreadable.iter().filter(|(file, _)| file.is_file()) {
                backlog.note_unreadable(file_name(file), cause.to_string(), end);
            }
        };
        session.update_backlog(note).await.map(drop)
    }
}

async fn connect(settings: &Settings) -> Result<Session> {
    let mut session = Session::connect(settings).await?;
    let mut is_writer = session.become_writer(LOCK_WAIT).await?;
    if !is_writer {
        let client = settings.target.connect().await?;
        if let Some(frozen) =
            session.ask(FrozenWriter::find(&client, &settings.subscription, settings.patience)).await?
        {
            session.ask(frozen.terminate(&client)).await?;
            is_writer = session.become_writer(LOCK_WAIT).await?;
        }
    }
    match is_writer {
        true => Ok(session),
        false => Err(Error::unreachable(format!(
            "subscription {:?} of {} is in use by another jrnsync. Stop that one, or wait for it to end",
            settings.subscription, settings.target
        ))),
    }
}

fn staleness(states: &BTreeMap<ObjectName, TableState>) -> Option<Error> {
    let stale = states.iter().filter_map(|(table, state)| Some(format!("{table} is stale: {}", state.stale()?.reason)));
    stale.reduce(|all, next| format!("{all}\n{next}")).map(Error::halted)
}
