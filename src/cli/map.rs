//! `jrnsync map`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use tracing::{info, warn};

use super::host::HostArgs;
use super::output::{Table, printable, say};
use crate::db2::quote;
use crate::derive::{CATALOG_COLUMNS, CATALOG_QUERY, Defaults, Findings, Folder, Outcome, Rows, Saved};
use crate::error::{Error, ErrorKind, Result};
use crate::name::Name;
use crate::source::live::Host;
use crate::source::{CsvFile, PinnedFile};

const DEFAULT_CCSID: u32 = 37;

#[derive(clap::Args)]
pub struct Args {
    /// DDS of physical files, SQL DDL, a CSV export of the catalog query, a DSPFFD outfile, or folders of them
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// The library that the tables are in; needed where the definitions name none, and with --host
    #[arg(long, value_name = "LIB", value_parser = Name::typed)]
    library: Option<Name>,

    /// The folder to write the maps to
    #[arg(long, value_name = "DIR")]
    out: PathBuf,

    /// The CCSID of text fields that name none, and of a DSPFFD outfile; 37 if not given
    #[arg(long, value_name = "N")]
    ccsid: Option<u32>,

    /// Bring existing maps up to date with their definitions; edits to them are kept, and what changes is listed
    #[arg(long)]
    force: bool,

    #[command(flatten)]
    host: HostArgs,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let defaults = Defaults { library: args.library, ccsid: args.ccsid.unwrap_or(DEFAULT_CCSID) };
    let folder = Folder::read(&args.out);
    // A configuration file may name a host for other commands, so files that are typed come first.
    let findings = match args.files.is_empty() {
        true => read_catalog(args.host.host()?, defaults).await?,
        false => Findings::from_files(&args.files, defaults, &read_csv, &folder)?,
    };
    for reason in &findings.passed_over {
        info!("passed over: {}", printable(reason));
    }
    // A clash of column names, like one of tables, is for the user to settle before anything is written.
    if findings.problems.iter().any(|problem| problem.kind() == ErrorKind::Usage) {
        return Err(Error::usage(listed("nothing was written", &findings.problems)));
    }
    let saved = folder.save(&findings.drafts, args.force)?;
    warn_of(&findings, args.ccsid.is_none());
    show(&saved);

    let kept = saved.iter().filter(|outcome| outcome.saved == Saved::Kept).map(|Outcome { path, conflict, .. }| {
        let usual = "it was edited, or its definition has changed: --force brings it up to date, and keeps the edits";
        conflict.clone().unwrap_or_else(|| Error::usage(usual)).at(format!("{} is kept", path.display()))
    });
    let failures: Vec<_> = findings.problems.iter().cloned().chain(kept).collect();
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

async fn read_catalog(host: Option<Host>, defaults: Defaults) -> Result<Findings> {
    let host = host.ok_or_else(|| Error::usage("give a FILE that defines tables, or --host and --library"))?;
    let library = defaults.library.ok_or_else(|| Error::usage("--host needs --library, whose tables are mapped"))?;
    let found = host.query(&CATALOG_QUERY.trim_end().replace('?', &quote::string(library))).await?;
    if found.is_empty() {
        return Err(Error::refused(format!(
            "the host lists no physical file in {library}. Give the library's system name, and the user *USE \
             authority to it and its files"
        )));
    }
    let mut rows = Rows::new(CATALOG_COLUMNS);
    for (number, row) in (1..).zip(found) {
        let cells = CATALOG_COLUMNS.map(|column| row.get(column).unwrap_or_default().to_owned());
        rows.push(format!("row {number}"), cells.into());
    }
    Findings::from_catalog(&format!("the catalog of {library}"), &rows, defaults)
}

fn read_csv(path: &Path, names: &[&str]) -> Result<Option<Rows>> {
    let Some(file) = CsvFile::with_header(&PinnedFile::pin(path)?, names)? else { return Ok(None) };
    let mut columns = vec![];
    for (number, name) in names.iter().enumerate() {
        match file.column(name)? {
            Some(place) => columns.push((name, place)),
            None if number < 2 => return Ok(None),
            None => {}
        }
    }
    let mut rows = Rows::new(columns.iter().map(|(name, _)| name));
    let mut reader = file.rows()?;
    while let Some(row) = reader.read()? {
        if !row.is_blank() {
            row.require_fields(2)?;
            let line = format!("line {}", row.line);
            rows.push(line, columns.iter().map(|&(_, place)| String::from_utf8_lossy(row.get(place)).into()).collect());
        }
    }
    Ok(Some(rows))
}

fn warn_of(findings: &Findings, ccsid_is_assumed: bool) {
    for note in &findings.notes {
        warn!("{}", printable(note));
    }
    for draft in &findings.drafts {
        for remark in &draft.remarks {
            warn!("{}", printable(&format!("{}: {remark}", draft.source)));
        }
    }
    if ccsid_is_assumed && findings.drafts.iter().any(|draft| draft.assumes_ccsid) {
        warn!("text fields that name no CCSID are taken as {DEFAULT_CCSID}: give --ccsid if DSPFFD shows another");
    }
}

fn show(outcomes: &[Outcome]) {
    let mut table = Table::new(["Table", "Columns", "Bytes", "Key", "Map", "Result"]);
    for Outcome { path, saved, map, .. } in outcomes {
        let key: Vec<_> =
            map.key.iter().filter_map(|&field| Some(&*map.columns[map.fields[field].column?].name)).collect();
        let result = match saved {
            Saved::Written => "written",
            Saved::Unchanged => "unchanged",
            Saved::Replaced => "replaced",
            Saved::Kept => "kept",
        };
        table.row([
            map.source.to_string(),
            map.columns.len().to_string(),
            map.width().to_string(),
            if key.is_empty() { "record number".to_owned() } else { key.join(" ") },
            path.display().to_string(),
            result.to_owned(),
        ]);
    }
    if !outcomes.is_empty() {
        say!("{table}");
    }
    for Outcome { path, saved, changes, edits, .. } in outcomes {
        let (label, changes) = match saved {
            Saved::Replaced => ("changed", &changes[..]),
            Saved::Kept => ("to change", &changes[..]),
            Saved::Written | Saved::Unchanged => ("", &[][..]),
        };
        if changes.len() + edits.len() > 0 {
            say!("\n{}", printable(&path.display().to_string()));
        }
        changes.iter().for_each(|change| say!("  {label}: {}", printable(change)));
        edits.iter().for_each(|edit| say!("  edit kept: {}", printable(edit)));
    }
}

fn listed(heading: &str, failures: &[Error]) -> String {
    failures.iter().fold(format!("{heading}:"), |text, failure| text + "\n  " + &printable(&failure.to_string()))
}
