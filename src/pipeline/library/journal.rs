//! Which journal a library's subscription follows on a live host.

use std::collections::BTreeMap;

use crate::error::{Error, Result};
use crate::name::ObjectName;
use crate::pipeline::settings::Settings;
use crate::replica::Library;
use crate::schema::Selection;
use crate::source::live::{Bookmark, Host, LiveJournal, Start};

/// The journal that the subscription follows. A new one takes the one that is `named`, or else that of most tables.
pub async fn find_journal(
    host: &Host,
    settings: &Settings,
    selection: &Selection,
    named: Option<ObjectName>,
) -> Result<ObjectName> {
    match (stored_library(settings).await?.journal, named) {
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

fn commonest(journals: impl Iterator<Item = ObjectName>) -> Option<ObjectName> {
    let mut counts = BTreeMap::<_, usize>::new();
    journals.for_each(|journal| *counts.entry(journal).or_default() += 1);
    counts.into_iter().max_by_key(|&(_, count)| count).map(|(journal, _)| journal)
}

/// A system is stored only once the position has been seen to follow its journal. `--allow-gap` vouches for any.
pub async fn start_after_loss(journal: &LiveJournal, settings: &Settings, at: Bookmark) -> Result<Option<Start>> {
    let (is_vouched, stored) = (settings.rules.allow_gap, stored_library(settings).await?);
    if !is_vouched && (stored.system, stored.journal) != (Some(journal.host().place()), Some(journal.name())) {
        return Ok(None);
    }
    journal.start_after_loss(at, is_vouched).await
}

async fn stored_library(settings: &Settings) -> Result<Library> {
    let Settings { target, subscription, patience, .. } = settings;
    let reading = async {
        let client = target.connect().await?;
        Library::read(&client, subscription).await
    };
    Ok(target.within(*patience, reading).await?.unwrap_or_default())
}
