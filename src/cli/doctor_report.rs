//! What `doctor` tries on a live host, as findings and as a file for a bug report.

use std::path::Path;

use serde_json::json;

use crate::derive::LibraryQuery;
use crate::error::{Error, Result};
use crate::finding::{Findings, Severity};
use crate::name::ObjectName;
use crate::pipeline::catalog_rows::of_library;
use crate::schema::Maps;
use crate::source::live::{Host, Outcome, Probe, Server, probe};

const SEND: &str = "attach the file of `jrnsync doctor --report FILE` to a bug report";

pub async fn try_queries(host: &Host, journal: ObjectName, maps: &Maps, findings: &mut Findings) -> Vec<Probe> {
    // QTEMP is in no catalog, so the queries are checked and find nothing.
    let catalog: Vec<_> =
        LibraryQuery::all().iter().map(|query| (query.facts, of_library(&query.sql, "QTEMP"))).collect();
    let probes = Box::pin(probe(host, journal, maps, &catalog)).await;
    // A failed sign-on is told once.
    let is_told = findings.0.iter().any(|finding| finding.check == "host");
    for Probe { assumption, outcome, is_essential, .. } in probes.iter().skip(is_told.into()) {
        if let Outcome::Fails(cause) = outcome {
            let severity = if *is_essential { Severity::Problem } else { Severity::Advice };
            findings.add(severity, "assumption", "host", format!("jrnsync assumes that {assumption}: {cause}"), SEND);
        }
    }
    probes
}

/// A finding's message can show a value or an address, so the report has only its kind.
pub fn write(path: &Path, host: &Host, probes: &[Probe], findings: &Findings) -> Result<()> {
    let findings: Vec<_> =
        findings.0.iter().map(|finding| json!({"severity": finding.severity, "check": finding.check})).collect();
    let server = if host.server() == Server::Database { "database" } else { "mapepire" };
    let report =
        json!({"version": env!("CARGO_PKG_VERSION"), "server": server, "probes": probes, "findings": findings});
    std::fs::write(path, format!("{report:#}\n"))
        .map_err(|error| Error::usage(format!("--report {}: {error}", path.display())))
}
