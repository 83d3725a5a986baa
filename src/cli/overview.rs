//! The states of many tables on one screen: what needs a person first, and the tables with one reason on one line.

use std::collections::BTreeMap;

use super::output::{Table, say, some_names, thousands};
use crate::name::ObjectName;
use crate::verdict::TableVerdict;

/// More tables than this are not listed one by one.
pub const SCREENFUL: usize = 20;
const MOST_REASONS: usize = 8;

/// Such as `2,990 proven, 8 unproven, 2 stale`.
pub fn totals<'a>(verdicts: impl Iterator<Item = &'a TableVerdict> + Clone) -> String {
    let count = |state| verdicts.clone().filter(|verdict| verdict.name() == state).count();
    let counts = ["proven", "unproven", "stale"].map(|state| (count(state), state));
    let shown = counts.iter().filter(|(count, state)| *count > 0 || *state == "proven");
    shown.map(|(count, state)| format!("{} {state}", thousands(count))).collect::<Vec<_>>().join(", ")
}

/// Says why tables are not proven. Reasons that differ only in their numbers are one, in the words of its first table.
pub fn say_reasons<'a>(verdicts: impl Iterator<Item = (&'a ObjectName, &'a TableVerdict)>) {
    let mut alike = BTreeMap::<_, (String, Vec<_>)>::new();
    for (&table, verdict) in verdicts {
        let Some(reason) = verdict.reason() else { continue };
        let is_name = |word: &str| word.contains('/') && !word.contains(char::is_lowercase);
        let plain = |word: &str| word.replace(|letter: char| letter.is_ascii_digit() && !is_name(word), "");
        let words: String = reason.replace(&table.to_string(), "").split(' ').map(plain).collect();
        alike.entry((verdict.name(), words)).or_insert((reason, Vec::new())).1.push(table);
    }
    let mut groups: Vec<_> = alike.into_iter().map(|((state, _), (reason, tables))| (state, reason, tables)).collect();
    // A stale table takes no changes. And a rare reason is more likely to be news than one that all tables share.
    groups.sort_by_key(|(state, _, tables)| (*state != "stale", tables.len()));
    let mut listing = Table::new(["Not proven", "State", "Because"]);
    groups
        .iter()
        .take(MOST_REASONS)
        .for_each(|(state, reason, tables)| listing.row([&some_names(tables), *state, reason]));
    if !groups.is_empty() {
        say!("\n{listing}");
    }
    if let Some(others @ [_, ..]) = groups.get(MOST_REASONS..) {
        let tables = others.iter().map(|(_, _, tables)| tables.len()).sum::<usize>();
        say!("and {} more tables, for {} other reasons (status --all)", thousands(tables), thousands(others.len()));
    }
}
