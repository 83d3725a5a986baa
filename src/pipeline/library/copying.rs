//! One job: takes loads and audits from the schedule, and runs them as the commands would.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Instant;

use tokio::sync::Notify;

use super::needs::Work;
use super::schedule::{Schedule, Task, Via};
use crate::error::{Error, ErrorKind, Result};
use crate::pipeline::copies::{Copier, Origin, VerifyOptions};
use crate::pipeline::settings::Settings;
use crate::pipeline::stored_maps::parse;
use crate::replica::DifferenceKind;
use crate::schema::TableMap;
use crate::verdict::{Doubt, TableState, TableVerdict};

/// Of each kind of difference, in the log.
const KEYS_NAMED: u32 = 3;

/// Never ends. It has connections only while it has work, since one that lay idle for a week may be dead.
pub(super) async fn work(
    settings: &Settings,
    schedule: &RefCell<Schedule>,
    woken: &Notify,
    live_origin: &dyn Fn() -> Option<Origin>,
) {
    let mut connected = None;
    loop {
        let next = schedule.borrow_mut().next(Instant::now());
        let Some(task) = next else {
            connected = None;
            woken.notified().await;
            continue;
        };
        let outcome = async {
            let (copier, live) = match &mut connected {
                Some(connected) => connected,
                None => connected.insert((Copier::connect(settings).await?, live_origin())),
            };
            let progress = |rows| schedule.borrow_mut().advance(task.table, rows);
            Box::pin(copy(copier, &task, live.as_ref(), &progress)).await
        };
        let outcome = Box::pin(outcome).await;
        let is_outage = outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Unreachable);
        if let Via::File(file) = &task.via
            && !is_outage
        {
            file.put_away(outcome.is_ok());
        }
        if let Err(error) = &outcome {
            tracing::warn!("the {} failed: {error}", if task.work == Work::Audit { "audit" } else { "load" });
            connected = None;
        }
        let mut schedule = schedule.borrow_mut();
        schedule.end(task.table, outcome.err().map(|error| error.to_string()), Instant::now());
        // The other tables would fare no better.
        if is_outage {
            schedule.open(None);
        }
    }
}

async fn copy(copier: &mut Copier, task: &Task, live: Option<&Origin>, progress: &dyn Fn(u64)) -> Result<()> {
    let (table, map) = (task.table, parse(task.table, &task.map)?);
    let file = if let Via::File(file) = &task.via { Some(file.origin(&map).await?) } else { None };
    let origin = file.as_ref().or(live).ok_or_else(|| Error::usage("no copy of it is at hand").at(table))?;
    let state = match task.work {
        Work::Audit => return verify(copier, &map, origin, false, progress).await.map(drop),
        Work::Repair => verify(copier, &map, origin, true, progress).await?,
        Work::Confirm => match verify(copier, &map, origin, false, progress).await? {
            state if state.verdict() == TableVerdict::Proven => state,
            _ => load(copier, &map, origin, progress).await?,
        },
        Work::Load | Work::LoadStale => load(copier, &map, origin, progress).await?,
    };
    match state.verdict() {
        TableVerdict::Proven | TableVerdict::Unproven(Doubt::CopyEndAhead(_)) => Ok(()),
        verdict => Err(Error::halted(verdict.reason().unwrap_or_default()).at(table)),
    }
}

async fn load(copier: &mut Copier, map: &Arc<TableMap>, origin: &Origin, progress: &dyn Fn(u64)) -> Result<TableState> {
    let started = Instant::now();
    let loaded = Box::pin(copier.load(map, origin, progress)).await??;
    tracing::info!("{}: loaded {} rows in {:.2} s", map.source, loaded.rows, started.elapsed().as_secs_f64());
    Ok(loaded.state)
}

async fn verify(
    copier: &mut Copier,
    map: &Arc<TableMap>,
    origin: &Origin,
    repair: bool,
    progress: &dyn Fn(u64),
) -> Result<TableState> {
    let (table, options) = (map.source, VerifyOptions { repair, show: KEYS_NAMED, hashes: true });
    let verified = Box::pin(copier.verify(map, origin, options, progress)).await?;
    if verified.differences.total() == 0 {
        tracing::info!("{table}: audited {} rows, with no differences", verified.rows);
    } else {
        let counts = DifferenceKind::ALL.iter().zip(verified.differences.counts);
        let counts: Vec<_> = counts.map(|(kind, count)| format!("{count} {}", kind.name())).collect();
        let keys: Vec<_> = verified.differences.first.iter().map(|row| row.describe_key()).collect();
        let verb = if repair { "repaired" } else { "the audit found" };
        tracing::warn!("{table}: {verb} {} rows, such as {}", counts.join(", "), keys.join("; "));
    }
    Ok(verified.state)
}
