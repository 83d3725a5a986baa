//! The generators and rules in the report of `promote`. The text fits a screen, and the JSON has them all.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::output::{shortened, some_names, thousands};
use super::status::say_list;
use crate::replica::{Kind, OldRows, Rule, State};

pub fn print(all: &[Rule], is_promoted: bool) {
    let (mut generators, rules): (Vec<_>, Vec<_>) = all.iter().partition(|rule| rule.kind == Kind::Generator);
    generators.sort_by_key(|rule| rank(rule));
    say_some("Generators", generators.into_iter().map(generator_line));
    if rules.is_empty() {
        return;
    }
    let (mut missing, binding): (Vec<_>, Vec<_>) = rules.into_iter().partition(|rule| cause(rule).is_some());
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    binding.iter().for_each(|&rule| kinds.entry(rule.kind).or_default().push(rule));
    say_list(
        if is_promoted { "Rules" } else { "Rules to come" },
        kinds.iter().map(|(&kind, rules)| summary(kind, rules)),
    );
    if !missing.is_empty() {
        missing.sort_by_key(|rule| rank(rule));
        say_some("Not in force", missing.chunk_by(|one, next| cause(one) == cause(next)).map(missing_line));
    }
    print_old_rows(all);
}

fn print_old_rows(rules: &[Rule]) {
    let broken = rules.iter().filter_map(|rule| match rule.old_rows.as_ref()? {
        OldRows::Break { count, example } => {
            Some(format!("{} against the {}, such as key {example}", counted(*count as usize, "row"), title(rule)))
        }
        _ => None,
    });
    let mut lines = shortened(broken);
    let unchecked: Vec<_> = rules.iter().filter(|rule| matches!(rule.old_rows, Some(OldRows::Unchecked))).collect();
    let tables: BTreeSet<_> = unchecked.iter().map(|rule| &rule.table).collect();
    if let Some(first) = tables.first() {
        let others =
            if tables.len() > 1 { format!(" and {}", counted(tables.len() - 1, "other table")) } else { String::new() };
        lines.push(format!("not checked in {first}{others}: `jrnsync promote --check-for 1h` reads them"));
    }
    if lines.is_empty() && rules.iter().any(|rule| rule.old_rows.is_some()) {
        lines.push("all meet the rules".to_owned());
    }
    if !lines.is_empty() {
        say_list("Old rows", lines.into_iter());
    }
}

fn generator_line(rule: &Rule) -> String {
    let remark = match &rule.state {
        State::Blocked(cause) => format!(" cannot get one: {cause}"),
        State::LeftOut(cause) => format!(" gets none: {cause}"),
        _ => String::new(),
    };
    format!("{}.{}{remark}", rule.table, rule.name)
}

/// Such as `3 checks: shop.orders.positive, shop.orders.known and 1 more`.
fn summary(kind: Kind, rules: &[&Rule]) -> String {
    let names: Vec<_> = rules.iter().map(|rule| format!("{}.{}", rule.table, rule.name)).collect();
    format!("{}: {}", counted(rules.len(), noun(kind)), some_names(&names))
}

fn missing_line(alike: &[&Rule]) -> String {
    let [first, others @ ..] = alike else { return String::new() };
    let others =
        if others.is_empty() { String::new() } else { format!(" and {}", counted(others.len(), "other rule")) };
    format!("{}{others}: {}", title(first), cause(first).unwrap_or_default())
}

fn say_some(heading: &str, lines: impl Iterator<Item = String>) {
    say_list(heading, shortened(lines).into_iter());
}

fn title(rule: &Rule) -> String {
    format!("{} {}.{}", noun(rule.kind), rule.table, rule.name)
}

fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", thousands(count), if count == 1 { "" } else { "s" })
}

fn noun(kind: Kind) -> &'static str {
    match kind {
        Kind::Generator => "generator",
        Kind::Default => "default",
        Kind::NotNull => "NOT NULL column",
        Kind::Check => "check",
        Kind::Unique => "unique key",
        Kind::ForeignKey => "foreign key",
    }
}

/// What needs an operator comes first.
fn rank(rule: &Rule) -> (bool, bool) {
    (rule.obstacle().is_none(), cause(rule).is_none())
}

fn cause(rule: &Rule) -> Option<&str> {
    match &rule.state {
        State::Blocked(cause) | State::LeftOut(cause) => Some(cause),
        State::Pending(_) | State::InForce => None,
    }
}

pub fn generators_json(rules: &[Rule]) -> Vec<Value> {
    let generator = |rule: &Rule| {
        let (table, counts) = (rule.table.to_string(), cause(rule).is_none().then_some(&rule.definition));
        json!({ "table": table, "column": rule.name, "obstacle": rule.obstacle(), "cause": cause(rule), "counts": counts })
    };
    rules.iter().filter(|rule| rule.kind == Kind::Generator).map(generator).collect()
}

pub fn rules_json(rules: &[Rule]) -> Vec<Value> {
    rules.iter().filter_map(rule_json).collect()
}

fn rule_json(rule: &Rule) -> Option<Value> {
    let kind = match rule.kind {
        Kind::Generator => return None,
        kind => kind.name(),
    };
    let state = match rule.state {
        State::Pending(_) => "pending",
        State::InForce => "in-force",
        State::LeftOut(_) => "left-out",
        State::Blocked(_) => "blocked",
    };
    let old_rows = rule.old_rows.as_ref().map(|old_rows| {
        let (breaking, example) = match old_rows {
            OldRows::Unchecked => (None, None),
            OldRows::Pass => (Some(0), None),
            OldRows::Break { count, example } => (Some(*count), Some(example)),
        };
        json!({ "breaking": breaking, "example": example, "query": rule.breaking_rows(), "validation": rule.validation })
    });
    Some(json!({
        "table": rule.table.to_string(),
        "kind": kind,
        "name": rule.name,
        "definition": rule.definition,
        "state": state,
        "cause": cause(rule),
        "old_rows": old_rows,
    }))
}
