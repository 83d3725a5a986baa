//! The values that a new row gets in the columns that its insert leaves out.

use super::rule::{Kind, Rule, State};
use super::table::Table;
use crate::replica::sql::{identifier, literal};
use crate::schema::{Capacity, Field, TableMap, ValueType};

/// Db2 reads the clock for each statement, and `now()` is the transaction's start.
const NOW: &str = "statement_timestamp()";

pub(super) fn rules(table: &Table) -> Vec<Rule> {
    let fields = table.map.fields.iter().filter(|field| table.map.promote_with.defaults && !field.identity);
    let rule = |field: &Field| {
        let default = field.default.as_deref().map(literal).or_else(|| current(&table.map, field))?;
        let alter = format!("ALTER TABLE {} ALTER {}", table.sql_name(), identifier(&field.name));
        let state = table.column(field).map(|column| match &column.default {
            Some(own) if is_default_of(field, own) => State::InForce,
            Some(own) => State::LeftOut(format!("the column has a default of its own, {own}")),
            None if column.sequence.is_some() => State::LeftOut("the column has a generator of its own".to_owned()),
            None => State::Pending(format!("{alter} SET DEFAULT {default};")),
        });
        let rule = table.rule(Kind::Default, &field.name, format!("DEFAULT {}", default.trim_start()), state);
        Some(Rule { removal: matches!(rule.state, State::InForce).then(|| format!("{alter} DROP DEFAULT;")), ..rule })
    };
    fields.filter_map(rule).collect()
}

/// Has no more digits than the source's column, so that the value can go back.
fn current(map: &TableMap, field: &Field) -> Option<String> {
    field.default_current.then(|| match (field.value_type, map.capacity(field)) {
        (ValueType::Date, _) => format!("{NOW}::date"),
        (ValueType::Time, _) => format!("date_trunc('second', {NOW})::time"),
        (_, Capacity::Fraction(0)) => format!("date_trunc('second', {NOW})::timestamp"),
        (_, Capacity::Fraction(digits @ ..6)) => format!("{NOW}::timestamp({digits})"),
        _ => format!("{NOW}::timestamp"),
    })
}

/// `shown` is as PostgreSQL gives a default back: `0.00`, `true` or `'O''Brien'::text`.
fn is_default_of(field: &Field, shown: &str) -> bool {
    let Some(default) = &field.default else { return shown.contains(NOW) };
    let quoted = shown.rsplit_once("'::").and_then(|(value, _)| value.strip_prefix('\''));
    let value = quoted.map_or_else(|| shown.to_owned(), |value| value.replace("''", "'"));
    value == *default || (field.value_type == ValueType::Boolean && value.starts_with(default))
}
