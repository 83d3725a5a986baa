//! What `jrnsync map` says of a run. It fits a screen for any number of tables, and the debug log has the rest.

use std::collections::HashMap;

use tracing::{debug, info, warn};

use super::output::{Table, first_names, printable, say, thousands};
use crate::derive::{Findings, Omission, Outcome, Saved};

/// A longer list is summed up.
pub const MOST_LINES: usize = 20;
/// How many names or messages stand for a list that is summed up.
const EXAMPLES: usize = 3;
const ALL: &str = "--log-level debug lists all";

pub fn passed_over(findings: &Findings) {
    let lines = findings.passed_over.iter().map(|reason| format!("passed over: {reason}"));
    summed_up(lines.collect(), EXAMPLES).iter().for_each(|line| info!("{line}"));
}

pub fn warn_of(findings: &Findings) {
    let remarks = findings
        .drafts
        .iter()
        .flat_map(|draft| draft.remarks.iter().map(|remark| format!("{}: {remark}", draft.source)));
    let lines = findings.notes.iter().cloned().chain(remarks).collect();
    summed_up(lines, MOST_LINES / 2).iter().for_each(|line| warn!("{line}"));
}

/// Of a long list, the first message of each wording with its count, for at most `wordings` of them.
fn summed_up(lines: Vec<String>, wordings: usize) -> Vec<String> {
    if lines.len() <= MOST_LINES {
        return lines.iter().map(|line| printable(line).into_owned()).collect();
    }
    let (mut groups, mut places) = (Vec::<(&String, usize)>::new(), HashMap::new());
    for line in &lines {
        debug!("{}", printable(line));
        // Names, numbers and paths have other characters than these.
        let wording: Vec<_> = line.split(' ').filter(|word| word.bytes().all(|c| c.is_ascii_lowercase())).collect();
        let place = *places.entry(wording).or_insert(groups.len());
        match groups.get_mut(place) {
            Some((_, count)) => *count += 1,
            None => groups.push((line, 1)),
        }
    }
    let others: usize = groups.iter().skip(wordings).map(|(_, count)| count).sum();
    let shown = groups.iter().take(wordings).map(|(line, count)| match count - 1 {
        0 => printable(line).into_owned(),
        more => format!("{} (and {} like it; {ALL})", printable(line), thousands(more)),
    });
    shown.chain((others > 0).then(|| format!("and {} others; {ALL}", thousands(others)))).collect()
}

fn result(saved: Saved) -> &'static str {
    match saved {
        Saved::Written => "written",
        Saved::Unchanged => "unchanged",
        Saved::Replaced => "replaced",
        Saved::Kept => "kept",
    }
}

pub fn show(outcomes: &[Outcome]) {
    let mut table = Table::new(["Table", "Columns", "Bytes", "Key", "Map", "Result"]);
    for Outcome { path, saved, map, .. } in outcomes {
        let key: Vec<_> =
            map.key.iter().filter_map(|&field| Some(&*map.columns[map.fields[field].column?].name)).collect();
        table.row([
            map.source.to_string(),
            map.columns.len().to_string(),
            map.width().to_string(),
            match key[..] {
                [] if map.source.is_data_area() => "one row".to_owned(),
                [] => "record number".to_owned(),
                _ => key.join(" "),
            },
            path.display().to_string(),
            result(*saved).to_owned(),
        ]);
    }
    let details: Vec<_> = outcomes.iter().flat_map(details).collect();
    if outcomes.len() > MOST_LINES {
        table.to_string().lines().chain(details.iter().map(String::as_str)).for_each(|line| debug!("{line}"));
        show_counts(outcomes);
        details.iter().take(MOST_LINES / 2).for_each(|line| say!("{line}"));
        if details.len() > MOST_LINES / 2 {
            say!("… and more changes and edits; {ALL}");
        }
    } else if !outcomes.is_empty() {
        say!("{table}");
        details.iter().for_each(|line| say!("{line}"));
    }
    if let Some(maps) = named(outcomes.iter().filter(|outcome| outcome.doubts_key)) {
        warn!(
            "the maps of {maps} keep a `key` that their definitions do not make unique. Rows with one key merge: unless \
             you know that it is unique, take it out and `load` the table"
        );
    }
    let is_behind = |outcome: &&Outcome| outcome.saved == Saved::Unchanged && !outcome.changes.is_empty();
    if let Some(maps) = named(outcomes.iter().filter(is_behind)) {
        say!("\n--force would add defaults, next values or notes to the maps of {maps}");
    }
    for (saved, verb) in [(Saved::Replaced, "has changed"), (Saved::Kept, "would change with --force")] {
        if let Some(tables) = named(outcomes.iter().filter(|outcome| outcome.changes_key && outcome.saved == saved)) {
            say!("\nThe key {verb} for {tables}. With a new key, a table that the replica has needs a `load`");
        }
    }
}

fn show_counts(outcomes: &[Outcome]) {
    let count = |is_counted: &dyn Fn(&Outcome) -> bool| outcomes.iter().filter(|outcome| is_counted(outcome)).count();
    let results = [Saved::Written, Saved::Unchanged, Saved::Replaced, Saved::Kept].map(|saved| {
        let maps = count(&|outcome| outcome.saved == saved);
        (maps > 0).then(|| format!("{} {}", thousands(maps), result(saved)))
    });
    let sum = |of: fn(&Outcome) -> usize| thousands(outcomes.iter().map(of).sum::<usize>());
    say!("{} maps: {}", thousands(outcomes.len()), results.into_iter().flatten().collect::<Vec<_>>().join(", "));
    say!(
        "Tables with a key: {}; by record number: {}. Indexes: {}; views: {}; checks: {}; foreign keys: {}",
        thousands(count(&|outcome| !outcome.map.by_rrn())),
        thousands(count(&|outcome| outcome.map.by_rrn())),
        sum(|outcome| outcome.map.indexes.len()),
        sum(|outcome| outcome.map.views.len()),
        sum(|outcome| outcome.map.checks.len()),
        sum(|outcome| outcome.map.foreign_keys.len()),
    );
}

fn details(Outcome { path, saved, changes, edits, .. }: &Outcome) -> Vec<String> {
    let (label, changes) = match saved {
        Saved::Replaced => ("changed", &changes[..]),
        Saved::Kept => ("to change", &changes[..]),
        Saved::Written | Saved::Unchanged => ("", &[][..]),
    };
    let heading = (changes.len() + edits.len() > 0).then(|| format!("\n{}", printable(&path.display().to_string())));
    let changes = changes.iter().map(|change| format!("  {label}: {}", printable(change)));
    heading
        .into_iter()
        .chain(changes)
        .chain(edits.iter().map(|edit| format!("  edit kept: {}", printable(edit))))
        .collect()
}

fn named<'a>(outcomes: impl Iterator<Item = &'a Outcome>) -> Option<String> {
    let names: Vec<_> = outcomes.map(|outcome| outcome.map.source.to_string()).collect();
    (!names.is_empty()).then(|| printable(&examples(&names)).into_owned())
}

fn examples(names: &[String]) -> String {
    first_names(&names.iter().map(|name| format!("{name:.30}")).collect::<Vec<_>>(), EXAMPLES)
}

/// What is not carried over, by kind.
pub fn report(findings: &Findings) {
    let mut omissions = findings.all_omissions();
    // A view is listed for each table that it reads.
    omissions.dedup();
    if omissions.is_empty() {
        return;
    }
    let unnoted = findings.omissions.iter().map(Omission::to_string).collect();
    summed_up(unnoted, EXAMPLES).iter().for_each(|line| info!("{line}"));
    let mut table = Table::new(["Not carried over", "Count", "Names"]);
    for alike in omissions.chunk_by(|one, other| one.kind == other.kind) {
        let mut names: Vec<_> = alike.iter().map(|omission| omission.name.clone()).collect();
        names.dedup();
        table.row([alike[0].kind.plural().to_owned(), thousands(alike.len()), examples(&names)]);
    }
    say!("\n{table}\nThe notes at the top of each map give the causes.");
}
