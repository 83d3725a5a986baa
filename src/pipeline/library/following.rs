//! Carries out, behind the fence, what a reading of the catalog means for each table.

use std::collections::BTreeSet;

use super::changes::{Change, Mapping, Reading};
use crate::db2::cl;
use crate::derive::{Folder, Journaling};
use crate::journal::JournalTime;
use crate::name::ObjectName;
use crate::pipeline::replay::resume;
use crate::pipeline::stored_maps::parse;
use crate::replica::{Failure, Library, Registry, Stored, StoredTable, Subscription, Writer, set_aside};
use crate::schema::Selection;
use crate::transformer::TableSetup;
use crate::verdict::{DdlEvent, Doubt, Event, Remedy, Stale};

/// What needs a transaction of its own, since it locks a table.
enum Step {
    SetAside(JournalTime),
    PassAlter,
}

pub(super) fn followed_maps(stored: &Stored) -> Folder {
    Folder::of(stored.tables.values().filter_map(StoredTable::followed))
}

/// A table that a reader keeps from being set aside stays undescribed, so the next reading tries again.
pub(super) async fn follow(writer: &mut Writer, selection: &Selection, reading: &Reading) -> Result<(), Failure> {
    let stored = writer.subscription.lock_unless_promoted().await?;
    let is_read = |name: &ObjectName| reading.libraries.contains(&name.library) && selection.contains(*name);
    let names: BTreeSet<_> =
        stored.tables.keys().chain(reading.catalog.tables.keys()).copied().filter(is_read).collect();
    let (unknown, mut steps) = (StoredTable::default(), Vec::new());
    for name in names {
        let table = stored.tables.get(&name).unwrap_or(&unknown);
        let derived = reading.catalog.tables.get(&name).and_then(|listed| listed.map.as_ref().ok());
        // Most tables follow the very map that was derived, which then need not be parsed.
        let same = derived.filter(|map| Some(&map.text) == table.map.as_ref());
        let other = table.map.as_deref().filter(|_| same.is_none()).map(|text| parse(name, text)).transpose()?;
        let (subscription, described) = (&mut writer.subscription, Event::Ddl(DdlEvent::Described));
        match reading.change(name, table, same.or(other.as_deref())) {
            Change::Unknown => subscription.tables.set_listing(name, |_| {}),
            Change::Nothing => subscription.tables.record(name, &described),
            Change::Forget if stored.tables.contains_key(&name) => subscription.forget(name).await?,
            Change::Forget => {}
            Change::SetAside(time) => steps.push((name, Step::SetAside(time))),
            Change::Obstacle(obstacle) => {
                if table.state.verdict().reason().as_ref() != Some(&obstacle) {
                    tracing::warn!("{name} is not replicated: {obstacle}");
                }
                [Event::Obstacle(Some(obstacle)), described]
                    .iter()
                    .for_each(|one| subscription.tables.record(name, one));
            }
            Change::Map(mapping) => {
                steps.extend(mapping.passes_alter.then_some((name, Step::PassAlter)));
                remap(&mut subscription.tables, name, mapping, reading);
            }
        }
    }
    writer.subscription.commit().await?;
    let mut outcome = Ok(());
    for (name, step) in steps {
        match take(writer, name, step, reading).await {
            Err(blocked @ Failure::Blocked(_)) => outcome = Err(blocked),
            Err(Failure::Fenced) | Ok(()) => {}
            Err(failure) => return Err(failure),
        }
        writer.subscription.roll_back().await?;
    }
    outcome
}

fn remap(tables: &mut Registry, name: ObjectName, mapping: Mapping, reading: &Reading) {
    let listed = reading.catalog.tables.get(&name);
    if let Some(Journaling::To { both_images, .. }) = listed.map(|listed| listed.journaling) {
        if !both_images && !name.is_data_area() && !tables.state(name).ddl().is_described() {
            tracing::warn!(
                "{name} is journaled with no before-images, so a delete or a change of key can cost a load. Run {}",
                cl::journal_both_images(name)
            );
        }
        // The entry that says so may have been lost.
        tables.record(name, &Event::JournalingStarted);
    }
    let reason = "the catalog shows another record than its map, which takes a load".to_owned();
    let stale = mapping.was_misread.then_some(Event::Stale(Stale { reason, remedy: Remedy::Load }));
    let is_at_alter = tables.state(name).is_stale_at_alter();
    for event in stale.into_iter().chain([Event::Obstacle(None), Event::Ddl(DdlEvent::Described)]) {
        tables.record(name, &event);
    }
    tables.set_listing(name, |listing| {
        listing.rows = listed.map_or(0, |listed| listed.rows);
        if listing.is_overridden && !is_at_alter {
            listing.overridden_map = listed.and_then(|listed| Some(listed.map.as_ref().ok()?.text.clone()));
        }
        listing.next_map = mapping.text.or(listing.next_map.take());
    });
}

async fn take(writer: &mut Writer, name: ObjectName, step: Step, reading: &Reading) -> Result<(), Failure> {
    let stored = writer.resume().await?;
    let Some(text) = stored.tables.get(&name).and_then(|table| table.map.as_deref()) else { return Ok(()) };
    let followed = parse(name, text)?;
    let ordered = match step {
        Step::PassAlter => writer.prepare(&[&followed]).await?.iter().any(|prepared| prepared.ordered),
        Step::SetAside(_) => false,
    };
    let mut stored = writer.subscription.lock_unless_promoted().await?;
    let is_as_read = |table: &StoredTable| table.state.ddl().precedes(reading.after) && !table.state.is_being_copied();
    let Some(table) = stored.tables.remove(&name).filter(is_as_read) else { return Ok(()) };
    match (step, table.state.awaited_alter().zip(table.wanted_map())) {
        (Step::SetAside(time), _) => {
            set_aside(&writer.subscription, &followed, time).await?;
            writer.subscription.forget(name).await?;
            writer.subscription.commit().await
        }
        (Step::PassAlter, Some((alter, wanted))) => {
            let wanted = parse(name, wanted)?;
            // An earlier ALTER among the held changes makes this fail as a whole, and the table is then loaded.
            let accepted = Vec::from_iter(wanted.same_layout(&followed).then_some(alter));
            // No catalog tells an ALTER that changed no value from one that dropped a column and added it again.
            accepted
                .iter()
                .for_each(|&alter| writer.subscription.tables.record(name, &Event::Doubt(Doubt::Altered(alter))));
            let setup =
                TableSetup { stored: followed, ordered, alter_ahead: true, ..TableSetup::new(&wanted, table.state) };
            resume(writer, setup, &accepted).await.map(drop)
        }
        (Step::PassAlter, None) => Ok(()),
    }
}

/// Comes last, since a failover can be clean from here on.
pub(super) async fn note_listed(subscription: &mut Subscription, reading: &Reading) -> Result<(), Failure> {
    let with_reading = |library: Library| Library {
        journal: reading.journal.or(library.journal),
        system: reading.system.clone().or(library.system),
        listed: library.listed.iter().chain(reading.libraries.iter().filter(|_| reading.is_whole)).copied().collect(),
        ..library
    };
    let library = subscription.read_position().await?.library;
    if library.clone().map(with_reading) != library
        && let Some(library) = subscription.lock_unless_promoted().await?.library
    {
        Library::store(Some(with_reading(library)), subscription).await?;
        subscription.commit().await?;
    }
    Ok(())
}
