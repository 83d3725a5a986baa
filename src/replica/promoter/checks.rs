//! Checks, and NOT NULL in the form of one: SET NOT NULL would read the table.

use super::rule::{Kind, Names, Rule, State, digest};
use super::table::Table;
use crate::replica::expression;
use crate::replica::sql::{identifier, literal};
use crate::schema::{Check, Field};

pub(super) fn rules(table: &Table, names: &mut Names) -> Vec<Rule> {
    let fields = table.map.fields.iter().filter(|_| table.map.promote_with.not_null);
    let mut rules: Vec<_> = fields.filter_map(|field| not_null(table, field, names)).collect();
    rules.extend(table.map.checks.iter().map(|check| self::check(table, check, names)));
    rules
}

fn not_null(table: &Table, field: &Field, names: &mut Names) -> Option<Rule> {
    let (source, column) = (&table.map.columns[field.column?], table.column(field));
    if source.nullable || column.as_ref().is_ok_and(|column| column.is_not_null) {
        return None;
    }
    let name = names.claim(None, &[&table.name().table, &field.name, "not_null"]);
    let condition = format!("{} IS NOT NULL", identifier(&field.name));
    let state = column.map(|column| {
        let has_default = table.map.promote_with.defaults && (field.default.is_some() || field.default_current);
        match source.generated.is_some() && !(field.identity || has_default || column.default.is_some()) {
            true => State::LeftOut("Db2 generates the column's values, and nothing here does".to_owned()),
            false => table.add_constraint(&name, 'c', &format!("CHECK ({condition})"), ""),
        }
    });
    let rule = Rule {
        removal: table.drop_constraint(&name),
        ..table.rule(Kind::NotNull, &field.name, "NOT NULL".to_owned(), state)
    };
    Some(table.validating(rule, &name, table.breach(table.sql_name(), format!("NOT {condition}"))))
}

fn check(table: &Table, check: &Check, names: &mut Names) -> Rule {
    let name = names.claim(check.name.as_deref(), &[&table.name().table, &digest(&check.text), "check"]);
    let state = table.columns(&check.condition.fields()).map(|_| {
        let functions = expression::create_functions(&table.name().schema, [&check.condition]);
        let condition = expression::condition(&table.map, "", &check.condition);
        // PostgreSQL does not give a condition back as it was written, so the comment tells this check from a namesake.
        let is_own = table.found.constraints.get(&name).is_some_and(|own| own.comment.as_ref() == Some(&check.text));
        match table.add_constraint(&name, 'c', &format!("CHECK ({condition})"), &functions) {
            State::InForce if !is_own => State::LeftOut("the table has a check of its own by that name".to_owned()),
            State::Pending(add) => State::Pending(format!(
                "{add} COMMENT ON CONSTRAINT {} ON {} IS {};",
                identifier(&name),
                table.sql_name(),
                literal(&check.text)
            )),
            state => state,
        }
    });
    let rule = table.rule(Kind::Check, &name, format!("CHECK ({})", check.text), state);
    let rule = Rule { removal: table.drop_constraint(&name), ..rule };
    let condition = expression::condition_without_functions(&table.map, &check.condition);
    table.validating(rule, &name, table.breach(table.sql_name(), format!("NOT {condition}")))
}
