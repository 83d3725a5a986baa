//! Makes a promoted subscription a replica again, with the rows that it has.

use super::settings::Settings;
use crate::error::{Error, Result};
use crate::name::ObjectName;
use crate::replica::{Failure, Library, Promoter, Rule, Stored, Subscription, refresh_area};
use crate::schema::TableMap;
use crate::verdict::Event;

pub struct Report {
    /// As it was before.
    pub stored: Stored,
    /// Those that were in force. If one is blocked, the subscription is still promoted.
    pub rules: Vec<Rule>,
    pub stale: Vec<ObjectName>,
    pub unproven: Vec<ObjectName>,
}

/// Unless it `is_confirmed`, only reports.
pub async fn rejoin(settings: &Settings, is_confirmed: bool) -> Result<Report> {
    let Settings { target, subscription, .. } = settings;
    let rejoining = async {
        let subscription = match is_confirmed {
            true => Subscription::create(target.connect().await?, subscription).await?,
            false => Subscription::open(target.connect().await?, subscription).await?,
        };
        run(&mut Promoter { subscription }, is_confirmed).await
    };
    Box::pin(rejoining).await.map_err(|failure| failure.into_error(target))
}

async fn run(promoter: &mut Promoter, is_confirmed: bool) -> Result<Report, Failure> {
    let stored = require_promoted(promoter.subscription.read().await?)?;
    let maps = stored.tables.values().filter_map(|table| table.map.as_ref());
    let maps = maps.map(|text| TableMap::parse(text, "a map that the replica stored")).collect::<Result<Vec<_>>>()?;
    let (stale, unproven): (Vec<_>, Vec<_>) = maps.iter().partition(|map| has_record_numbers(map));
    let [stale, unproven] = [stale, unproven].map(|maps| maps.iter().map(|map| map.source).collect());
    let mut report = Report { rules: promoter.removals(&stored).await?, stored, stale, unproven };
    if !is_confirmed {
        return Ok(report);
    }
    // A sync that has outlived the promotion remembers the old position, and would go on at once.
    if !promoter.subscription.exclude_writers().await? {
        return Err(Failure::Replica(Error::unreachable("a sync still runs on the subscription. Stop it first")));
    }
    promoter.take_out_of_force(&mut report.rules).await?;
    if report.rules.iter().any(|rule| rule.obstacle().is_some()) {
        return Ok(report);
    }
    let subscription = &mut promoter.subscription;
    let stored = require_promoted(subscription.lock().await?)?;
    for (&name, table) in stored.tables.iter().filter(|(_, table)| table.map.is_none()) {
        subscription.forget(name).await?;
        if let Some(listing) = &table.listing {
            subscription.tables.set_listing(name, |new| new.clone_from(listing));
        }
    }
    for (&name, _) in stored.tables.iter().filter(|(_, table)| table.listing.is_some()) {
        subscription.tables.set_listing(name, |listing| listing.is_marked = false);
    }
    // The restored system has a catalog of its own, and may have another journal.
    let unread = |Library { selection, is_live, .. }| Library { selection, is_live, ..Library::default() };
    Library::store(stored.library.clone().map(unread), subscription).await?;
    for map in &maps {
        subscription.tables.record(map.source, &Event::Rejoined { by_rrn: has_record_numbers(map) });
        if map.source.is_data_area() {
            refresh_area(subscription, map).await?;
        }
    }
    subscription.rejoin(&stored).await?;
    Ok(report)
}

/// A data area's one row has the same number on both sides.
fn has_record_numbers(map: &TableMap) -> bool {
    map.by_rrn() && !map.source.is_data_area()
}

fn require_promoted(stored: Stored) -> Result<Stored, Failure> {
    match stored.promoted_at {
        Some(_) => Ok(stored),
        None => Err(Failure::Replica(Error::usage("the subscription is not promoted, so it is a replica already"))),
    }
}
