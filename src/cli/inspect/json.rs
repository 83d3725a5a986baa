//! The report for programs: one document, with each entry on a line of its own.
//!
//! Sequence numbers and values are strings, since they exceed what a JSON reader keeps exact.

use serde_json::{Value, json};

use super::{Report, outcome_words};
use crate::cli::output::printable;
use crate::journal::Entry;
use crate::name::Name;
use crate::pipeline::inspect::{Change, CycleOutcome, FileSummary, Listing, Place, table_of};
use crate::schema::{Cell, SourceRow};

#[derive(Default)]
pub struct Json {
    has_entries: bool,
}

impl Report for Json {
    fn summary(&mut self, listing: &Listing, entries_follow: bool, out: &mut String) {
        let files: Value = listing.files.iter().map(file).collect();
        let outcomes = &listing.outcomes;
        let open: Value = outcomes.open().iter().map(u64::to_string).collect();
        let cycles = json!({"committed": outcomes.committed, "rolled_back": outcomes.rolled_back(), "open": open});
        let counts = listing.counts.iter();
        let counts: Value = counts
            .map(|((table, kind), count)| json!({"table": table, "type": kind.to_string(), "entries": count}))
            .collect();
        out.push_str(&printable(&format!(r#"{{"files":{files},"cycles":{cycles},"counts":{counts}"#)));
        out.push_str(if entries_follow { r#","entries":["# } else { "}\n" });
    }

    fn entry(&mut self, entry: &Entry, outcome: Option<CycleOutcome>, change: Option<&Change<'_>>, out: &mut String) {
        let name = |name: Name| (!name.is_blank()).then_some(name);
        let mut object = json!({
            "sequence": entry.sequence.to_string(),
            "time": entry.time.to_string(),
            "type": entry.kind.to_string(),
            "table": table_of(entry),
            "member": table_of(entry).and(name(entry.member)),
            "record": (entry.kind.code() == b'R').then_some(entry.rrn),
            "cycle": (entry.cycle != 0).then(|| entry.cycle.to_string()),
            "outcome": outcome.map(outcome_words),
            "receiver": entry.receiver.known(),
            "related": entry.related.known(),
            "job_number": entry.job.number,
            "job": name(entry.job.name),
            "user": name(entry.job.user),
            "program": name(entry.job.program),
        });
        if let Some(change) = change {
            object["before"] = change.before.as_ref().map(row).into();
            object["after"] = change.after.as_ref().map(row).into();
            object["problems"] = json!(change.problems);
        }
        out.push_str(if self.has_entries { ",\n" } else { "\n" });
        out.push_str(&printable(&object.to_string()));
        self.has_entries = true;
    }

    fn end(&mut self, out: &mut String) {
        out.push_str("\n]}\n");
    }
}

fn file(file: &FileSummary) -> Value {
    let place = |Place { sequence, time, receiver }| json!({"sequence": sequence.to_string(), "time": time.to_string(), "receiver": receiver});
    json!({
        "name": file.extract.name(),
        "format": file.extract.format(),
        "doubt": file.extract.doubt(),
        "entries": file.entries,
        "first": file.span.map(|(first, _)| place(first)),
        "last": file.span.map(|(_, last)| place(last)),
    })
}

fn row(row: &SourceRow<'_>) -> Value {
    row.values().filter(|value| value.cell != Cell::Absent).map(|value| (value.name, value.text())).collect()
}
