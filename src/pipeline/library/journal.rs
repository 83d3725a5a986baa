//! Which libraries a subscription follows, and through which journal.

use std::collections::BTreeMap;

use crate::error::{Error, Result};
use crate::name::ObjectName;
use crate::pipeline::session::Session;
use crate::pipeline::settings::Settings;
use crate::replica::Library;
use crate::schema::Selection;
use crate::source::live::{Bookmark, Host, LiveJournal, Start};

/// The writer does this before its first run, so that no failover is clean until the libraries are listed.
pub async fn store_selection(session: &mut Session, selection: &Selection, is_live: bool) -> Result<()> {
    session.restart_point().await?;
    let old = session.writer.subscription.library.clone();
    let mut new = Library { selection: selection.clone(), is_live, ..old.clone().unwrap_or_default() };
    let excludes_no_less = old.as_ref().is_some_and(|old| old.selection.excluded.is_subset(&selection.excluded));
    new.listed.retain(|library| excludes_no_less && selection.libraries.contains(library));
    if old.as_ref() == Some(&new) {
        return Ok(());
    }
    session.restart_point = None;
    let subscription = &mut session.writer.subscription;
    let storing = async {
        subscription.lock().await?;
        new.store(subscription).await?;
        subscription.commit().await
    };
    session.watchdog.watch(storing).await.map_err(|failure| session.error(failure))
}

/// The journal that the subscription follows. A new one takes the one that is `named`, or else that of most tables.
pub async fn find_journal(
    host: &Host,
    settings: &Settings,
    selection: &Selection,
    named: Option<ObjectName>,
) -> Result<ObjectName> {
    match (stored_journal(settings).await?, named) {
        (Some(stored), Some(named)) if stored != named && !settings.rules.allow_gap => Err(Error::usage(format!(
            "subscription {:?} follows journal {stored}. Leave --journal out, or give {named} a --subscription of its own",
            settings.subscription
        ))),
        (_, Some(journal)) | (Some(journal), _) => Ok(journal),
        (None, None) => {
            let mut journals = Vec::new();
            for &library in &selection.libraries {
                let files = host.journaled_files(library).await?;
                journals.extend(files.iter().filter(|one| selection.contains(one.file)).map(|one| one.journal));
            }
            commonest(journals.into_iter()).ok_or_else(|| {
                Error::usage(
                    "the host lists no journaled file in the libraries. Give their system names, and the user *USE \
                     authority to them and their files. If none is journaled yet, give --journal: `jrnsync status` then \
                     has the commands that start it",
                )
            })
        }
    }
}

pub(super) fn commonest(journals: impl Iterator<Item = ObjectName>) -> Option<ObjectName> {
    let mut counts = BTreeMap::<_, usize>::new();
    journals.for_each(|journal| *counts.entry(journal).or_default() += 1);
    counts.into_iter().max_by_key(|&(_, count)| count).map(|(journal, _)| journal)
}

/// A journal is stored only once the position has been seen to follow it. `--allow-gap` vouches for any.
pub async fn start_after_loss(journal: &LiveJournal, settings: &Settings, at: Bookmark) -> Result<Option<Start>> {
    let is_vouched = settings.rules.allow_gap;
    if !is_vouched && stored_journal(settings).await? != Some(journal.name()) {
        return Ok(None);
    }
    journal.start_after_loss(at, is_vouched).await
}

async fn stored_journal(settings: &Settings) -> Result<Option<ObjectName>> {
    let Settings { target, subscription, patience, .. } = settings;
    let reading = async {
        let client = target.connect().await?;
        Library::read(&client, subscription).await
    };
    Ok(target.within(*patience, reading).await?.and_then(|library| library.journal))
}
