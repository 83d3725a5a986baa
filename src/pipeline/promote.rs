//! Failover: ends a subscription's applying, and says what that loses.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use super::settings::Settings;
use crate::error::{Error, Result};
use crate::name::ObjectName;
use crate::replica::held::{HeldEntry, HeldReader};
use crate::replica::{CheckLimits, Failure, Promoter, Rule, Status, Subscription, Watchdog, read_verdict};
use crate::transformer::counts_as_change;
use crate::verdict::WriterState;

/// A `sync` that keeps up is still behind for a moment at each arrival.
const WRITER_WAIT: Duration = Duration::from_secs(3);
/// Time for a writer to finish its batch.
const FENCE_WAIT: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(50);
const CHECK_IN_REHEARSAL: CheckLimits = CheckLimits { time: Duration::from_secs(30), bytes: u64::MAX };
/// Applications are starting, and need the disks.
const CHECK_IN_FAILOVER: CheckLimits = CheckLimits { time: Duration::from_secs(5), bytes: 1 << 20 };

#[derive(Clone, Copy, PartialEq)]
pub enum Intent {
    Rehearse,
    Promote,
    /// Also while committed work is known and not applied.
    Force,
}

pub struct Report {
    pub status: Status,
    /// The stale tables that have committed changes held, with the count of those.
    pub held: Vec<(ObjectName, u64)>,
    /// The generators too.
    pub rules: Vec<Rule>,
    pub was_promoted: bool,
}

impl Report {
    pub fn has_unapplied_work(&self) -> bool {
        self.status.verdict.has_unapplied_work() || !self.held.is_empty()
    }

    pub fn has_blocked_rule(&self) -> bool {
        self.rules.iter().any(|rule| rule.obstacle().is_some())
    }

    pub fn is_clean(&self) -> bool {
        self.status.verdict.is_clean() && !self.has_blocked_rule()
    }
}

/// A refusal is no error: the report then shows a subscription that is not promoted. An older format is not upgraded,
/// since a failover must not depend on that. `check_for` is how long old rows may be checked against the rules.
pub async fn promote(settings: &Settings, intent: Intent, check_for: Option<Duration>) -> Result<Report> {
    let Settings { target, subscription, patience, .. } = settings;
    let promoting = async {
        let subscription = Subscription::open(target.connect().await?, subscription).await?;
        let watchdog = Watchdog::new(subscription.backend().clone(), target.clone(), *patience);
        watchdog.watch(run(&mut Promoter { subscription }, &watchdog, intent, check_for)).await
    };
    Box::pin(promoting).await.map_err(|failure| failure.into_error(target))
}

async fn run(
    promoter: &mut Promoter,
    watchdog: &Watchdog,
    intent: Intent,
    check_for: Option<Duration>,
) -> Result<Report, Failure> {
    let status = await_writer(&mut promoter.subscription, watchdog, intent).await?;
    let (held, was_promoted) =
        (held_changes(&promoter.subscription, &status).await?, status.stored.promoted_at.is_some());
    let mut report = Report { status, held, rules: Vec::new(), was_promoted };
    let promotes = match intent {
        Intent::Rehearse => false,
        Intent::Promote => was_promoted || !report.has_unapplied_work(),
        Intent::Force => true,
    };
    // The fence closes first, and by itself: a rule may have to wait for a table, or fail.
    if promotes {
        report.status.stored.promoted_at = promoter.promote().await?;
    }
    promoter.subscription.roll_back().await?;
    report.rules = promoter.rules(&report.status.stored, was_promoted).await?;
    if promotes {
        promoter.put_in_force(&mut report.rules).await?;
    } else if was_promoted {
        report.rules.iter_mut().for_each(Rule::mark_overdue);
    }
    let limits = match (check_for, intent) {
        (Some(time), _) => CheckLimits { time, bytes: u64::MAX },
        (None, Intent::Rehearse) => CHECK_IN_REHEARSAL,
        (None, _) => CHECK_IN_FAILOVER,
    };
    if let Err(failure) = promoter.check_old_rows(&mut report.rules, limits).await {
        tracing::warn!("not all old rows were checked: {}", failure.into_error(promoter.subscription.name()));
    }
    Ok(report)
}

/// The status once a writer has had its moment to catch up. Unless this is a rehearsal, the fence is then held.
async fn await_writer(subscription: &mut Subscription, watchdog: &Watchdog, intent: Intent) -> Result<Status, Failure> {
    let started = Instant::now();
    loop {
        if intent != Intent::Rehearse {
            tokio::select! {
                locked = subscription.lock() => drop(locked?),
                failure = clear_the_way(watchdog, intent) => return failure.map(|never| match never {}),
            }
        }
        let status = read_verdict(subscription).await?;
        let may_catch_up = status.verdict.writer == WriterState::Behind && !status.verdict.is_halted();
        if !may_catch_up || intent == Intent::Force || started.elapsed() >= WRITER_WAIT {
            return Ok(status);
        }
        subscription.roll_back().await?;
        tokio::time::sleep(POLL).await;
    }
}

/// Runs while the fence is waited for. Its holder may be frozen, so `--force` ends it, and without that it is named.
async fn clear_the_way(watchdog: &Watchdog, intent: Intent) -> Result<Infallible, Failure> {
    loop {
        tokio::time::sleep(FENCE_WAIT).await;
        for pid in watchdog.blockers().await? {
            let holds = format!("PostgreSQL process {pid} has held the subscription for {} s", FENCE_WAIT.as_secs());
            if intent != Intent::Force {
                return Err(Failure::Replica(Error::halted(format!(
                    "{holds}: a writer in a long transaction, or a frozen one. Nothing was changed: wait and run again, \
                     or end it and give its work up with --yes --force"
                ))));
            }
            // Said first: the lock is granted as the process ends, and then this future is dropped.
            tracing::warn!("{holds}: ending it");
            watchdog.terminate(pid).await?;
        }
    }
}

async fn held_changes(subscription: &Subscription, status: &Status) -> Result<Vec<(ObjectName, u64)>, Failure> {
    let mut tables = Vec::new();
    for table in status.verdict.tables_that_are("stale") {
        let (mut reader, mut count) = (HeldReader::new(table), 0);
        let mut take = |held: HeldEntry| {
            count += u64::from(!held.applied && counts_as_change(held.entry));
            Ok(())
        };
        while reader.next(subscription, &mut take).await? {}
        tables.extend((count > 0).then_some((table, count)));
    }
    Ok(tables)
}
