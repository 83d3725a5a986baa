//! `jrnsync map`

use std::path::PathBuf;
use std::process::ExitCode;

use tracing::warn;

use super::host::HostArgs;
use super::map_summary;
use super::output::printable;
use super::shared::{self, ReplicaArgs};
use crate::derive::{CATALOG_COLUMNS, CATALOG_QUERY, Defaults, Draft, Findings, Folder, Outcome, QUERIES, Saved};
use crate::derive::{DATA_AREA_COLUMNS, data_area_query};
use crate::error::{Error, ErrorKind, Result};
use crate::name::Name;
use crate::pipeline::catalog_rows;
use crate::schema::Maps;
use crate::source::live::Host;

const DEFAULT_CCSID: u32 = 37;

#[derive(clap::Args)]
pub struct Args {
    /// DDS of physical and logical files, SQL DDL, CSV exports of the catalog queries, a DSPFFD outfile, or folders of them.
    /// With none, the maps come from the catalog of a live IBM i, or else from a replica that follows a library
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// The library that the tables are in; needed where the definitions name none, and with --system or --host
    #[arg(long, value_name = "LIB", value_parser = Name::typed)]
    library: Option<Name>,

    /// The folder to write the maps to
    #[arg(long, value_name = "DIR")]
    out: PathBuf,

    /// The CCSID of text fields that name none, and of a DSPFFD outfile; 37 if not given
    #[arg(long, value_name = "N")]
    ccsid: Option<u32>,

    /// Replicate LOB and XML columns; the journal must then come from a CSV export or a live host, not an outfile
    #[arg(long)]
    lobs: bool,

    /// Bring existing maps up to date with their definitions; edits to them are kept, and what changes is listed
    #[arg(long)]
    force: bool,

    #[command(flatten)]
    replica: ReplicaArgs,

    #[command(flatten)]
    host: HostArgs,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let defaults = Defaults { library: args.library, ccsid: args.ccsid.unwrap_or(DEFAULT_CCSID), lobs: args.lobs };
    let folder = Folder::read(&args.out);
    // A configuration file may name a host and a replica for other commands, so files that are typed come first.
    let findings = match args.files.is_empty() {
        true if args.replica.is_named() && !(args.host.is_named() && args.library.is_some()) => {
            let unnamed = "give a FILE that defines tables, or --system and --library. The replica follows no library";
            let maps = shared::library_maps(&args.replica, &Maps::default()).await?;
            let mut findings = Findings::default();
            findings.drafts = maps.ok_or_else(|| Error::usage(unnamed))?.iter().map(|map| Draft::of(map)).collect();
            findings.drafts.retain(|draft| args.library.is_none_or(|library| library == draft.source.library));
            findings
        }
        true => read_catalog(args.host.host()?, defaults, &folder).await?,
        false => Findings::from_files(&args.files, defaults, &catalog_rows::read_csv, &folder)?,
    };
    map_summary::passed_over(&findings);
    // A clash of column names, like one of tables, is for the user to settle before anything is written.
    if findings.problems.iter().any(|problem| problem.kind() == ErrorKind::Usage) {
        return Err(Error::usage(listed("nothing was written", &findings.problems)));
    }
    let saved = folder.save(&findings.drafts, args.force)?;
    map_summary::warn_of(&findings);
    if args.ccsid.is_none() && findings.drafts.iter().any(|draft| draft.assumes_ccsid) {
        warn!("text fields that name no CCSID are taken as {DEFAULT_CCSID}: give --ccsid if DSPFFD shows another");
    }
    map_summary::show(&saved);
    map_summary::report(&findings);

    let failures: Vec<_> = findings.problems.iter().cloned().chain(kept(&saved)).collect();
    match failures.first().map(Error::kind) {
        Some(ErrorKind::Usage) => Err(Error::usage(listed("not every map was written", &failures))),
        Some(_) => Err(Error::refused(listed(
            "these got no map; correct them, or map those tables from the catalog query or DSPFFD",
            &failures,
        ))),
        None if saved.is_empty() => Err(Error::refused("the files define no physical file or table")),
        None => Ok(ExitCode::SUCCESS),
    }
}

/// Why maps were left alone. Many with the usual cause make one line.
fn kept(outcomes: &[Outcome]) -> Vec<Error> {
    const WAY_OUT: &str = "--force brings it up to date, and keeps the edits";
    let kept = outcomes.iter().filter(|outcome| outcome.saved == Saved::Kept);
    let usual = kept.clone().filter(|outcome| outcome.conflict.is_none()).count();
    let is_many = usual > map_summary::MOST_LINES;
    let mut errors = Vec::from_iter(is_many.then(|| {
        Error::usage(format!(
            "{usual} maps are kept, each since it was edited or its definition has changed: {WAY_OUT}"
        ))
    }));
    for Outcome { path, conflict, .. } in kept.filter(|outcome| outcome.conflict.is_some() || !is_many) {
        let usual = || Error::usage(format!("it was edited, or its definition has changed: {WAY_OUT}"));
        errors.push(conflict.clone().unwrap_or_else(usual).at(format!("{} is kept", path.display())));
    }
    errors
}

async fn read_catalog(host: Option<Host>, defaults: Defaults, folder: &Folder) -> Result<Findings> {
    let host = host.ok_or_else(|| Error::usage("give a FILE that defines tables, or --system and --library"))?;
    let library =
        defaults.library.ok_or_else(|| Error::usage("a live IBM i needs --library, whose tables are mapped"))?;
    let read = async |sql: &str, columns: &[&str]| catalog_rows::query(&host, sql, columns, library).await;
    let fields = read(CATALOG_QUERY, &CATALOG_COLUMNS).await?;
    if fields.is_empty() {
        return Err(Error::refused(format!(
            "the host lists no physical file in {library}. Give the library's system name, and the user *USE \
             authority to it and its files"
        )));
    }
    let (mut objects, mut may_lack_key) = (vec![], false);
    for query in &QUERIES {
        match read(query.sql, &query.columns()).await {
            Ok(rows) => objects.push((query, rows)),
            Err(error) => {
                warn!("the maps lack the {}: {}", query.facts, printable(&error.to_string()));
                may_lack_key |= query.gives_keys;
            }
        }
    }
    let mut findings =
        Findings::from_catalog(&format!("the catalog of {library}"), &fields, &objects, defaults, folder)?;
    findings.drafts.iter_mut().for_each(|draft| draft.may_lack_key = may_lack_key);
    let data_areas = async {
        let rows = read(&data_area_query(), &DATA_AREA_COLUMNS).await?;
        let objects = if rows.is_empty() { Vec::new() } else { host.journaled_files(library).await? };
        let journaled = objects.iter().filter(|object| object.file.is_data_area()).map(|object| object.file.name);
        findings.add_data_areas(&rows, &journaled.collect(), defaults, folder)
    };
    if let Err(error) = data_areas.await {
        warn!("no data area gets a map: {}", printable(&error.to_string()));
    }
    Ok(findings)
}

fn listed(heading: &str, failures: &[Error]) -> String {
    failures.iter().fold(format!("{heading}:"), |text, failure| text + "\n  " + &printable(&failure.to_string()))
}
