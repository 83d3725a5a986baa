//! Stores which libraries a subscription follows. The writer does that before it runs, so that no failover is clean until
//! they are listed.

use crate::error::Result;
use crate::name::ObjectName;
use crate::pipeline::session::Session;
use crate::replica::{Failure, Library, Subscription};
use crate::schema::{Maps, Selection};
use crate::verdict::{DdlEvent, Event};

/// How the catalog and the copies come.
#[derive(Clone, Copy)]
pub enum Route {
    Live,
    /// No extract says which journal it is from, so a person does.
    Files(Option<ObjectName>),
}

/// With no `selection`, the libraries are left only if the `folder` can stand in for every map that the replica has.
pub async fn store_selection(
    session: &mut Session,
    selection: Option<&Selection>,
    route: Route,
    folder: &Maps,
) -> Result<()> {
    session.restart_point().await?;
    let Subscription { library: old, tables, .. } = &session.writer.subscription;
    let new = match selection {
        Some(selection) => Some(select(old.clone().unwrap_or_default(), selection, route)),
        None => old
            .clone()
            .filter(|_| tables.iter().any(|(name, table)| table.map.is_some() && folder.get(&name).is_none())),
    };
    if new == *old {
        return Ok(());
    }
    session.restart_point = None;
    session.ask_mut(async |writer| store(&mut writer.subscription, new).await).await
}

fn select(old: Library, selection: &Selection, route: Route) -> Library {
    let excludes_no_less = old.selection.excluded.is_subset(&selection.excluded);
    let listed = old.listed.into_iter().filter(|library| excludes_no_less && selection.libraries.contains(library));
    let (is_live, journal) = match route {
        Route::Live => (true, old.journal),
        Route::Files(journal) => (false, journal),
    };
    Library { selection: selection.clone(), is_live, journal, system: old.system, listed: listed.collect() }
}

async fn store(subscription: &mut Subscription, library: Option<Library>) -> Result<(), Failure> {
    let stored = subscription.lock_unless_promoted().await?;
    if library.is_none() {
        tracing::warn!("no --library is given, and --maps has every map: only those tables count from now on");
        for (&name, table) in &stored.tables {
            if table.map.is_none() {
                subscription.forget(name).await?;
                continue;
            }
            [Event::Obstacle(None), Event::Ddl(DdlEvent::Ended)]
                .iter()
                .for_each(|one| subscription.tables.record(name, one));
            subscription.tables.set_listing(name, |listing| *listing = Default::default());
        }
    }
    Library::store(library, subscription).await?;
    subscription.commit().await
}
