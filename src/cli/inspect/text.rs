//! The report for people.

use super::{Report, outcome_words};
use crate::cli::output::{Table, printable, thousands};
use crate::journal::{Entry, EntryType};
use crate::pipeline::inspect::{Change, CycleOutcome, FileSummary, Listing, Place, table_of};
use crate::schema::{Cell, ColumnValue, SourceRow, ValueType};

const SHOWN_CYCLES: usize = 10;
/// The characters of a LOB that are shown. JSON has them all.
const SHOWN_OF_LOB: usize = 60;

pub struct Text;

impl Report for Text {
    fn summary(&mut self, listing: &Listing, entries_follow: bool, out: &mut String) {
        listing.files.iter().for_each(|file| describe_file(file, out));
        let (outcomes, open) = (&listing.outcomes, listing.outcomes.open());
        let mut ids: Vec<_> = open.iter().take(SHOWN_CYCLES).map(u64::to_string).collect();
        ids.extend((open.len() > SHOWN_CYCLES).then(|| "…".to_owned()));
        let ids = if open.is_empty() { String::new() } else { format!(" ({})", ids.join(", ")) };
        let (committed, rolled_back) = (thousands(outcomes.committed), thousands(outcomes.rolled_back()));
        line(
            out,
            &format!("Cycles: {committed} committed, {rolled_back} rolled back, {} open{ids}", thousands(open.len())),
        );
        if listing.counts.is_empty() {
            return line(out, "No entries to list.");
        }
        let mut table = Table::new(["Table", "Type", "Entries"]);
        for ((name, kind), count) in &listing.counts {
            table.row([name.map_or_else(|| "(none)".to_owned(), String::from), kind.to_string(), thousands(count)]);
        }
        out.push_str(&format!("\n{table}\n{}", if entries_follow { "\n" } else { "" }));
    }

    fn entry(&mut self, entry: &Entry, outcome: Option<CycleOutcome>, change: Option<&Change<'_>>, out: &mut String) {
        let mut parts = vec![entry.sequence.to_string(), entry.time.to_string(), entry.kind.to_string()];
        if let Some(table) = table_of(entry) {
            let own_member = entry.member.is_blank() || entry.member == table.name;
            parts.push(if own_member { table.to_string() } else { format!("{table}({})", entry.member) });
        }
        parts.extend(detail(entry));
        parts.extend(outcome.map(|outcome| format!("cycle {} {}", entry.cycle, outcome_words(outcome))));
        let job = &entry.job;
        parts.push(if job.name.is_blank() { format!("job {:06}", job.number) } else { format!("job {job}") });
        parts.extend((!job.program.is_blank()).then(|| format!("program {}", job.program)));
        line(out, &parts.join("  "));
        if let Some(change) = change {
            describe_change(change, out);
        }
    }
}

fn line(out: &mut String, text: &str) {
    out.push_str(&printable(text));
    out.push('\n');
}

fn describe_file(file: &FileSummary, out: &mut String) {
    line(out, &format!("{}: {}", file.extract.name(), file.extract.format()));
    line(out, &format!("  Entries: {}", thousands(file.entries)));
    if let Some((first, last)) = file.span {
        let show = |Place { sequence, time, receiver }| match receiver {
            Some(receiver) => format!("{sequence} at {time} in {receiver}"),
            None => format!("{sequence} at {time}"),
        };
        line(out, &format!("  First:   {}", show(first)));
        line(out, &format!("  Last:    {}", show(last)));
    }
    if let Some(doubt) = file.extract.doubt() {
        line(out, &format!("  Note:    {doubt}"));
    }
}

fn detail(entry: &Entry) -> Option<String> {
    match entry.kind {
        EntryType::SQ | EntryType::SU => entry.savepoint().map(|savepoint| format!("savepoint {savepoint}")),
        EntryType::PR => entry.related.known().map(|receiver| format!("after {receiver}")),
        EntryType::NR => entry.related.known().map(|receiver| format!("before {receiver}")),
        _ if entry.is_fast_clear() => Some("cleared".to_owned()),
        _ if entry.is_alter() => Some("altered".to_owned()),
        kind if kind.code() == b'R' => Some(format!("record {}", entry.rrn)),
        kind if kind.has_area_value() => {
            entry.area_value().ok().map(|value| format!("positions {} to {}", value.start + 1, value.end()))
        }
        EntryType::EM | EntryType::EN => entry.related.known().map(|name| format!("other name {name}")),
        _ => entry.related.known().map(|name| format!("now {name}")),
    }
}

fn describe_change(change: &Change<'_>, out: &mut String) {
    let list = |row: &SourceRow<'_>| {
        let recorded = row.values().filter(|value| value.cell != Cell::Absent);
        recorded.map(|value| format!("{}={}", value.name, show(value))).collect::<Vec<_>>().join(", ")
    };
    match (&change.before, &change.after) {
        (_, Some(after)) => line(out, &format!("    after:   {}", list(after))),
        (Some(before), None) => line(out, &format!("    before:  {}", list(before))),
        (None, None) => {}
    }
    if let (Some(before), Some(after)) = (&change.before, &change.after) {
        let step =
            |(old, new): (ColumnValue<'_>, ColumnValue<'_>)| format!("{} {} -> {}", old.name, show(old), show(new));
        let pairs = before.values().zip(after.values());
        let steps: Vec<_> =
            pairs.filter(|(old, new)| old.cell != new.cell && new.cell != Cell::Absent).map(step).collect();
        line(out, &format!("    changed: {}", if steps.is_empty() { "nothing".to_owned() } else { steps.join(", ") }));
    }
    change.problems.iter().for_each(|problem| line(out, &format!("    problem: {problem}")));
}

fn show(value: ColumnValue<'_>) -> String {
    let is_text = value.field.value_type == ValueType::Text;
    let quoted = |text: &str| if is_text { format!("'{}'", text.replace('\'', "''")) } else { text.to_owned() };
    match value.text() {
        Some(text) => match (text.char_indices().nth(SHOWN_OF_LOB), value.cell) {
            (Some((cut, _)), Cell::Value(bytes)) if value.lob.is_some() => {
                let (size, unit) = if is_text { (text.chars().count(), "characters") } else { (bytes.len(), "bytes") };
                format!("{}… ({} {unit})", quoted(&text[..cut]), thousands(size))
            }
            _ => quoted(&text),
        },
        None if value.cell == Cell::Null => "NULL".to_owned(),
        None => "(not recorded)".to_owned(),
    }
}
