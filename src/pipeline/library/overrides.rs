//! Tells the replica which maps are a person's and which tables are excluded, so that a process with no folder agrees.

use crate::name::ObjectName;
use crate::replica::{Failure, Stored, Subscription};
use crate::schema::{Maps, Selection};
use crate::verdict::{DdlEvent, Event};

enum Update<'a> {
    Override(&'a str),
    EndOverride,
    Exclude,
}

/// With no `folder`, the overrides stay as they are. Returns whether anything has changed.
pub(super) async fn store(
    subscription: &mut Subscription,
    stored: &Stored,
    selection: &Selection,
    folder: Option<&Maps>,
) -> Result<bool, Failure> {
    if updates(stored, selection, folder).is_empty() {
        return Ok(false);
    }
    for (name, update) in updates(&subscription.lock_unless_promoted().await?, selection, folder) {
        let next_map = match update {
            Update::Exclude => {
                tracing::info!("{name} is excluded. Its rows stay in the replica, and no longer count in a verdict");
                subscription.forget(name).await?;
                continue;
            }
            Update::Override(text) => Some(text.to_owned()),
            Update::EndOverride => None,
        };
        subscription.tables.record(name, &Event::Ddl(DdlEvent::Undescribed));
        subscription.tables.set_listing(name, |listing| {
            (listing.is_overridden, listing.next_map) = (next_map.is_some(), next_map);
            listing.overridden_map = None;
        });
    }
    subscription.commit().await.map(|()| true)
}

fn updates<'a>(stored: &Stored, selection: &Selection, folder: Option<&'a Maps>) -> Vec<(ObjectName, Update<'a>)> {
    let mut updates = Vec::new();
    for map in folder.into_iter().flat_map(Maps::iter) {
        let table = stored.tables.get(&map.source);
        if !table.is_some_and(|table| table.is_overridden() && table.wanted_map() == Some(&map.text)) {
            updates.push((map.source, Update::Override(&map.text)));
        }
    }
    for (&name, table) in stored.tables.iter().filter(|(name, _)| folder.is_none_or(|maps| maps.get(name).is_none())) {
        match table.is_overridden() {
            true => updates.extend(folder.map(|_| (name, Update::EndOverride))),
            false if selection.excludes(name) && !table.state.is_being_copied() => {
                updates.push((name, Update::Exclude))
            }
            false => {}
        }
    }
    updates
}
