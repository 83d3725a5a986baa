//! How a live host keeps its journal, and how it journals the mapped files.

use std::collections::{BTreeSet, HashMap};

use crate::db2::cl;
use crate::error::{ErrorKind, Result};
use crate::finding::Severity::{Advice, Problem};
use crate::finding::{Findings, shell_word};
use crate::name::ObjectName;
use crate::reader::LastEntry;
use crate::schema::Maps;
use crate::source::live::{CACHING, Host, Minimizing, TableCopy};

/// `last_entry` is the replica's position, if it has one.
pub async fn check_host(
    host: &Host,
    journal: ObjectName,
    maps: &Maps,
    last_entry: Option<LastEntry>,
    findings: &mut Findings,
) -> Result<()> {
    let (settings, subject) = (host.journal_settings(journal).await?, format!("journal {journal}"));
    let mut add = |severity, check, message: &str, fix: String| findings.add(severity, check, &subject, message, fix);
    if let Some(inactivity) = settings.inactivity() {
        add(Problem, "journal-state", &inactivity.to_string(), cl::activate_journal(journal));
    }
    if settings.caches {
        add(Advice, "journal-cache", CACHING, cl::stop_caching(journal));
    }
    match settings.minimizes {
        Minimizing::None => {}
        Minimizing::FieldBoundaries if let Some(map) = maps.iter().find(|map| map.first_lob().is_some()) => {
            let message =
                format!("MINENTDTA(*FLDBDY) stops {} at the first minimized entry that changes a LOB", map.source);
            add(Problem, "minimized", &message, cl::stop_minimizing(Some(journal)));
        }
        Minimizing::FieldBoundaries => {
            let message = "MINENTDTA(*FLDBDY) leaves fields out, so updates are written one by one, and stop if the key is among them";
            add(Advice, "minimized", message, cl::stop_minimizing(Some(journal)));
        }
        Minimizing::File => {
            add(Problem, "minimized", "MINENTDTA(*FILE) makes images unreadable", cl::stop_minimizing(Some(journal)))
        }
    }
    // DLTRCV has no effect on receivers that the user manages.
    if settings.deletes_receivers && settings.system_managed {
        let message = "DLTRCV(*YES) deletes receivers whether or not they have been read";
        add(Problem, "deletes-receivers", message, cl::keep_receivers(journal));
    }
    if let Some(receiver) = last_entry.and_then(|last_entry| last_entry.next_receiver.or(last_entry.receiver)) {
        let chain = host.receivers(journal).await?;
        let mut needed = chain.iter().skip_while(|listed| listed.name != receiver).peekable();
        let lost = if needed.peek().is_none() {
            Some(receiver)
        } else {
            needed.find(|one| !one.is_readable()).map(|one| one.name)
        };
        if let Some(lost) = lost {
            let message =
                format!("the replica has yet to read in {lost}, which is gone, unreadable or of another journal");
            add(Problem, "receiver-lost", &message, cl::restore_receiver(lost));
        }
    }
    check_files(host, journal, maps, findings).await
}

fn write_map_from_host(table: ObjectName) -> String {
    format!("jrnsync map --system HOST --library {} --out NEW_FOLDER", shell_word(table.library))
}

async fn check_files(host: &Host, journal: ObjectName, maps: &Maps, findings: &mut Findings) -> Result<()> {
    let mut journaled = HashMap::new();
    for library in maps.iter().map(|map| map.source.library).collect::<BTreeSet<_>>() {
        journaled.extend(host.journaled_files(library).await?.into_iter().map(|file| (file.file, file)));
    }
    for map in maps.iter() {
        let table = map.source;
        match journaled.get(&table) {
            None => {
                let fix = cl::start_journaling(table, journal);
                findings.add(Problem, "not-journaled", table, "it is not journaled, or the user may not see it", fix);
            }
            Some(file) if file.journal != journal => {
                let message =
                    format!("it is journaled to {}, so its map belongs to another subscription", file.journal);
                findings.add(
                    Problem,
                    "other-journal",
                    table,
                    message,
                    format!("mv -- {} OTHER_MAPS/", shell_word(&map.file)),
                );
            }
            Some(file) if !file.both_images && !map.by_rrn() => {
                let message = "with IMAGES(*AFTER), a changed key leaves the old row behind, and a delete stops";
                findings.add(Problem, "before-images", table, message, cl::journal_both_images(table));
            }
            Some(_) => {}
        }
        if table.is_data_area() {
            match host.read_data_area(map).await {
                Err(error) if error.kind() == ErrorKind::Unreachable => return Err(error),
                Err(error) => findings.add(Problem, "layout", table, error, write_map_from_host(table)),
                Ok(_) => {}
            }
            continue;
        }
        match TableCopy::check_layout(host.clone(), map.clone()).await {
            Err(error) if error.kind() == ErrorKind::Unreachable => return Err(error),
            Err(error) => findings.add(Problem, "layout", table, error, write_map_from_host(table)),
            Ok(copy) => match copy.check_access_control().await {
                Err(error) if error.kind() == ErrorKind::Unreachable => return Err(error),
                Err(error) => {
                    let table_word = shell_word(table);
                    let fix = format!(
                        "jrnsync load --table {table_word} --user PROFILE_THAT_SEES_ALL --rcac-exempt {table_word}"
                    );
                    findings.add(Problem, "access-control", table, error, fix);
                }
                Ok(()) => {}
            },
        }
    }
    Ok(())
}
