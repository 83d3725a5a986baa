//! Failover: ends a subscription's applying for good, and says what that loses.

use super::copies::HeldPages;
use super::session::Session;
use super::settings::Settings;
use crate::error::{ErrorKind, Result};
use crate::name::ObjectName;
use crate::replica::{Applier, Failure, Generator, Stored};
use crate::schema::TableMap;
use crate::transformer::counts_as_change;

#[derive(Clone, Copy, PartialEq)]
pub enum Intent {
    Rehearse,
    Promote,
    /// Also while committed work is known and not applied.
    Force,
}

pub struct Report {
    pub stored: Stored,
    /// The stale tables that have committed changes kept aside, with the count of those.
    pub held: Vec<(ObjectName, u64)>,
    /// Each with the reason why it cannot be added, if there is one.
    pub generators: Vec<(Generator, Option<String>)>,
    pub was_promoted: bool,
}

impl Report {
    pub fn has_unapplied_work(&self) -> bool {
        self.stored.backlog.is_some() || !self.held.is_empty()
    }

    /// An open cycle does not count: as far as the journal tells, the source never committed it.
    pub fn is_clean(&self) -> bool {
        let proven = self.stored.tables.values().all(|table| table.state.verdict().1.is_none());
        let writable = self.generators.iter().all(|(_, obstacle)| obstacle.is_none());
        proven && writable && self.stored.last_entry.is_some() && !self.has_unapplied_work()
    }
}

/// A refusal is no error: the report then shows a subscription that is not promoted.
pub async fn promote(settings: &Settings, intent: Intent) -> Result<Report> {
    let mut session = Session::connect(settings, None).await?;
    let outcome = session.watchdog.watch(run(&mut session.applier, intent)).await;
    outcome.map_err(|failure| session.error(failure))
}

async fn run(applier: &mut Applier, intent: Intent) -> Result<Report, Failure> {
    let stored = if intent == Intent::Rehearse { applier.snapshot().await? } else { applier.seize().await? };
    let (held, was_promoted) = (held_changes(applier, &stored).await?, stored.promoted_at.is_some());
    let mut report = Report { stored, held, generators: Vec::new(), was_promoted };
    let promotes = match intent {
        Intent::Rehearse => false,
        Intent::Promote => was_promoted || !report.has_unapplied_work(),
        Intent::Force => true,
    };
    // The fence closes first, and by itself: a generator may have to wait for a table, or fail.
    if promotes {
        applier.promote().await?;
        applier.commit().await?;
        report.stored.promoted_at = applier.resume().await?.promoted_at;
    }
    applier.roll_back().await?;
    for text in report.stored.tables.values().filter_map(|table| table.map.as_ref()) {
        for generator in Generator::all_of(&TableMap::parse(text, "a map that the replica stored")?) {
            let outcome = if promotes {
                applier.add_generator(&generator).await
            } else {
                applier.check_generator(&generator).await
            };
            let obstacle = match outcome {
                Ok(()) => None,
                Err(Failure::Rejected(rejection)) => Some(rejection.cause),
                Err(Failure::Error(error)) if error.kind() == ErrorKind::Usage => Some(error.to_string()),
                Err(failure) => return Err(failure),
            };
            report.generators.push((generator, obstacle));
        }
    }
    Ok(report)
}

async fn held_changes(applier: &Applier, stored: &Stored) -> Result<Vec<(ObjectName, u64)>, Failure> {
    let mut tables = Vec::new();
    for (&table, _) in stored.tables.iter().filter(|(_, table)| table.state.stale.is_some()) {
        let (mut pages, mut count) = (HeldPages::new(table), 0);
        while pages.next(applier, |_, held, entry| count += u64::from(!held.applied && counts_as_change(entry))).await?
        {
        }
        tables.extend((count > 0).then_some((table, count)));
    }
    Ok(tables)
}
