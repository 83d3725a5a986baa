//! The dates that stand beside numbers. PostgreSQL generates them, so they also follow what applications write after a
//! promotion.

use crate::replica::catalog::TableDefinition;
use crate::replica::sql::{identifier, list, table_name};
use crate::schema::{Field, NumericDate, TableMap};

pub fn column_definition(field: &Field) -> Option<String> {
    let date = date_in(&identifier(&field.name), field.date?);
    Some(format!("{} date GENERATED ALWAYS AS ({date}) STORED", identifier(&field.date_name())))
}

/// Whether the table has a number, and lacks its date.
pub fn are_missing(map: &TableMap, definition: &TableDefinition) -> bool {
    let has = |name: &str| definition.column(name).is_some();
    definition.is_table
        && map.fields.iter().any(|field| field.date.is_some() && has(&field.name) && !has(&field.date_name()))
}

/// The dates of `old` that `new` does not have in the same form and on the same type. They go before their numbers change.
pub fn outdated(old: &TableMap, new: &TableMap, definition: &TableDefinition) -> Vec<String> {
    let stays = |field: &Field| {
        let same = new.fields.iter().find(|same| same.name == field.name);
        same.is_some_and(|same| (same.date, same.value_type) == (field.date, field.value_type))
    };
    let names = old.fields.iter().filter(|field| field.date.is_some() && !stays(field)).map(Field::date_name);
    names.filter(|name| definition.column(name).is_some_and(|column| column.is_computed)).collect()
}

/// One statement, since each rewrites the table.
pub fn add(map: &TableMap, definition: &TableDefinition, dropped: &[String]) -> String {
    let is_missing = |name: String| definition.column(&name).is_none() || dropped.contains(&name);
    let missing = map.fields.iter().filter(|field| field.date.is_some() && is_missing(field.date_name()));
    let clauses = list(missing.filter_map(column_definition).map(|column| format!("ADD {column}")), ", ");
    if clauses.is_empty() { clauses } else { format!("ALTER TABLE {} {clauses};", table_name(&map.target)) }
}

/// NULL for a number that is no date. Each WHEN guards those after it, since `make_date` would raise an error.
fn date_in(number: &str, form: NumericDate) -> String {
    let part = |letters: &str| {
        let (divisor, modulus) = (10_u32.pow(form.digits_after(letters)? as u32), 10_u32.pow(letters.len() as u32));
        Some(format!("({number}::int / {divisor} % {modulus})"))
    };
    // A year of two digits lies in IBM's window of 1940 to 2039.
    let year = (part("yyyy").or_else(|| Some(format!("(1900 + {})", part("cyy")?))))
        .unwrap_or_else(|| format!("(1940 + ({} + 60) % 100)", part("yy").unwrap_or_default()));
    let (month, day, span) = match part("ddd") {
        Some(day) => ("1".to_owned(), day, "year"),
        None => (part("mm").unwrap_or_default(), part("dd").unwrap_or_default(), "month"),
    };
    let first = format!("make_date({year}, {month}, 1)");
    format!(
        "CASE WHEN {number} NOT BETWEEN 1 AND {} THEN NULL
              WHEN {year} = 0 OR {month} NOT BETWEEN 1 AND 12 OR {day} = 0 THEN NULL
              WHEN {first} + {day} <= {first} + interval '1 {span}' THEN {first} + {day} - 1 END",
        "9".repeat(form.digits())
    )
}
