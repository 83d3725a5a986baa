//! `jrnsync map`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use tracing::{info, warn};

use super::host::HostArgs;
use super::output::{Table, printable, say};
use crate::db2::quote;
use crate::derive::{self, CATALOG_COLUMNS, CATALOG_QUERY, Defaults, Draft, Findings, Rows, Saved};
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

    /// Replace maps that differ from what would be written, and lose any edits to them
    #[arg(long)]
    force: bool,

    #[command(flatten)]
    host: HostArgs,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let defaults = Defaults { library: args.library, ccsid: args.ccsid.unwrap_or(DEFAULT_CCSID) };
    // A configuration file may name a host for other commands, so files that are typed come first.
    let findings = match args.files.is_empty() {
        true => read_catalog(args.host.host()?, defaults).await?,
        false => Findings::from_files(&args.files, defaults, &read_csv)?,
    };
    for reason in &findings.passed_over {
        info!("passed over: {}", printable(reason));
    }
    // A clash of column names, like one of tables, is for the user to settle before anything is written.
    if findings.problems.iter().any(|problem| problem.kind() == ErrorKind::Usage) {
        return Err(Error::usage(listed("nothing was written", &findings.problems)));
    }
    let saved = derive::save(&findings.drafts, &args.out, args.force)?;
    warn_of(&findings, args.ccsid.is_none());
    show(&findings.drafts, &saved);

    let kept = saved.iter().filter(|(_, saved)| *saved == Saved::Kept).map(|(path, _)| {
        Error::usage(format!(
            "{} was edited, or its definition has changed, and is kept: compare it with a map written to another \
             folder, or replace it with --force",
            path.display()
        ))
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
            let line = format!("line {}", row.line());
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

fn show(drafts: &[Draft], saved: &[(PathBuf, Saved)]) {
    let mut table = Table::new(["Table", "Columns", "Bytes", "Key", "Map", "Result"]);
    for (draft, (path, saved)) in drafts.iter().zip(saved) {
        let key: Vec<_> = draft.key.iter().map(Name::to_string).collect();
        let result = match saved {
            Saved::Written => "written",
            Saved::Unchanged => "unchanged",
            Saved::Replaced => "replaced",
            Saved::Kept => "kept",
        };
        table.row([
            draft.source.to_string(),
            draft.map.columns.len().to_string(),
            draft.map.width().to_string(),
            if key.is_empty() { "record number".to_owned() } else { key.join(" ") },
            path.display().to_string(),
            result.to_owned(),
        ]);
    }
    if !drafts.is_empty() {
        say!("{table}");
    }
}

fn listed(heading: &str, failures: &[Error]) -> String {
    failures.iter().fold(format!("{heading}:"), |text, failure| text + "\n  " + &printable(&failure.to_string()))
}
