//! `jrnsync doctor`

use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::json;

use super::doctor_report;
use super::host::HostArgs;
use super::output::{printable, say, say_json};
use super::reading::ReadArgs;
use super::shared::{ReplicaArgs, library_maps};
use crate::db2::{cl, export};
use crate::error::{Error, ErrorKind, Result};
use crate::finding::{Finding, Findings, Severity};
use crate::name::ObjectName;
use crate::pipeline::{ExtractCheck, check_host};
use crate::replica::{Stored, Target, check_replica};
use crate::schema::Maps;
use crate::source::live::Server;

#[derive(clap::Args)]
pub struct Args {
    /// Extracts to check against the maps
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// The folder of schema maps; without it, no table is checked
    #[arg(long, value_name = "DIR")]
    maps: Option<PathBuf>,

    #[command(flatten)]
    replica: ReplicaArgs,

    /// The journal: needed with --system or --host, and completes the commands that are printed
    #[arg(long, value_name = "LIB/JOURNAL", value_parser = ObjectName::typed)]
    journal: Option<ObjectName>,

    /// Write what each query of the IBM i gave to this file, with no row data and no secrets, for a bug report
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,

    /// Print one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    reading: ReadArgs,

    #[command(flatten)]
    host: HostArgs,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let (live, reading) = (args.host.with_journal(args.journal)?, args.reading.options()?);
    if args.report.is_some() && live.is_none() {
        return Err(Error::usage("--report tells of a live IBM i: give --system and --journal"));
    }
    let has_other_work = live.is_some() || !args.files.is_empty() || args.maps.is_some();
    let target = (args.replica.is_named() || !has_other_work).then(|| args.replica.target()).transpose()?;
    let (mut findings, mut checked, mut maps, mut stored) = (Findings::default(), Vec::new(), Maps::default(), None);
    if let Some(folder) = &args.maps {
        checked.push("maps");
        match reading.load_maps(folder) {
            Ok(loaded) => maps = loaded,
            Err(error) => findings.add(
                Severity::Problem,
                "maps",
                folder.display(),
                error,
                "jrnsync map DEFINITION --out NEW_FOLDER",
            ),
        }
    }
    if let Some(target) = &target {
        checked.push("replica");
        // A replica that cannot be asked is reported below.
        maps = library_maps(&args.replica, &maps).await.ok().flatten().unwrap_or(maps);
        match ask_replica(target, &args.replica.subscription, &maps, &mut findings).await {
            Ok(read) => stored = Some(read),
            Err(error) => findings.add(severity(&error), "replica", "replica", error, "pg_isready --dbname TARGET"),
        }
    }
    let last_entry = stored.as_ref().and_then(|stored| stored.last_entry);
    if !args.files.is_empty() {
        checked.push("extracts");
        let start = stored.as_ref().map_or(cl::Start::Oldest, super::status::extract_start);
        let again = match maps.iter().any(|map| map.first_lob().is_some()) {
            true => export::query(args.journal, start).join(" "),
            false => cl::extract(args.journal, start, maps.iter().map(|map| &**map)).join(" "),
        };
        ExtractCheck { maps: &maps, stored: stored.as_ref(), journal: args.journal, again: &again }.run(
            &args.files,
            &reading,
            &mut findings,
        );
    }
    if let Some((host, journal)) = live {
        checked.push("host");
        if let Err(error) = Box::pin(check_host(&host, journal, &maps, last_entry, &mut findings)).await {
            let fix = match error.kind() {
                ErrorKind::Unreachable if host.server() == Server::Database => cl::start_host_server(),
                ErrorKind::Unreachable => "sc start mapepire".to_owned(),
                _ if host.password_refused() => cl::enable_profile(),
                _ => cl::grant_journal(journal),
            };
            findings.add(severity(&error), "host", "host", error, fix);
        }
        if host.server() == Server::Database || args.report.is_some() {
            checked.push("assumptions");
            let probes = doctor_report::try_queries(&host, journal, &maps, &mut findings).await;
            args.report.as_ref().map_or(Ok(()), |path| doctor_report::write(path, &host, &probes, &findings))?;
        }
    }
    findings.0.sort_by_key(|finding| finding.severity);
    show(&findings.0, &checked, args.json);
    Ok(match findings.0.first().map(|worst| worst.severity) {
        Some(Severity::Unreachable) => ErrorKind::Unreachable.exit_code().into(),
        Some(Severity::Problem) => ErrorKind::Halted.exit_code().into(),
        Some(Severity::Advice) | None => ExitCode::SUCCESS,
    })
}

async fn ask_replica(target: &Target, subscription: &str, maps: &Maps, findings: &mut Findings) -> Result<Stored> {
    let client = target.connect().await?;
    check_replica(&client, subscription, maps, findings).await.map_err(|failure| failure.into_error(target))
}

fn severity(error: &Error) -> Severity {
    if error.kind() == ErrorKind::Unreachable { Severity::Unreachable } else { Severity::Problem }
}

fn show(findings: &[Finding], checked: &[&str], as_json: bool) {
    let problems = findings.iter().filter(|finding| finding.severity != Severity::Advice).count();
    if as_json {
        return say_json(&json!({ "ok": problems == 0, "checked": checked, "findings": findings }));
    }
    for Finding { severity, subject, message, fix, .. } in findings {
        // Errors that other commands print too begin with their subject already.
        let message = message.strip_prefix(&format!("{subject}: ")).unwrap_or(message);
        say!("{severity:?}: {}: {}\n  Fix: {}\n", printable(subject), printable(message), printable(fix));
    }
    let verdict = if problems == 0 { "Nothing must be fixed".to_owned() } else { format!("{problems} must be fixed") };
    say!("Checked: {}. {verdict}.", checked.join(", "));
}
