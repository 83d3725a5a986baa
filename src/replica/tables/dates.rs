//! The dates that stand beside numbers. PostgreSQL generates them, so they also follow what applications write after a
//! promotion.

use crate::replica::catalog::{ColumnDefinition, TableDefinition};
use crate::replica::sql::{identifier, list, literal, table_name};
use crate::schema::{Field, NumericDate, TableMap};

pub fn column_definition(field: &Field) -> Option<String> {
    let date = date_in(&identifier(&field.name), field.date?);
    Some(format!("{} date GENERATED ALWAYS AS ({date}) STORED", identifier(&field.date_name())))
}

/// The comment tells a later run that jrnsync made the column, and for which form.
pub fn comment(table: &str, field: &Field) -> String {
    let sql =
        |text: String| format!("COMMENT ON COLUMN {table}.{} IS {};", identifier(&field.date_name()), literal(&text));
    field.date.map(NumericDate::comment).map(sql).unwrap_or_default()
}

/// Whether the table has all that the map's dates need, and other dates than the map's.
pub fn differ(map: &TableMap, definition: &TableDefinition) -> bool {
    definition.is_table
        && (definition.columns.iter().any(|column| is_outdated(map, definition, column, &[]))
            || missing(map, definition).any(|field| definition.column(&field.name).is_some()))
}

/// Takes out of `definition` the dates that the map does not have, and those of the numbers that are to change.
pub fn drop_outdated(map: &TableMap, definition: &mut TableDefinition, changing: &[&str]) -> String {
    let columns = std::mem::take(&mut definition.columns).into_iter();
    let (gone, kept): (Vec<_>, _) = columns.partition(|column| is_outdated(map, definition, column, changing));
    definition.columns = kept;
    let drop = |column: &ColumnDefinition| {
        format!("ALTER TABLE {} DROP {};", table_name(&map.target), identifier(&column.name))
    };
    list(gone.iter().map(drop), "")
}

/// One statement, since each rewrites the table.
pub fn add(map: &TableMap, definition: &TableDefinition) -> String {
    let table = table_name(&map.target);
    let clauses =
        list(missing(map, definition).filter_map(column_definition).map(|column| format!("ADD {column}")), ", ");
    let comments = list(missing(map, definition).map(|field| comment(&table, field)), "");
    if clauses.is_empty() { clauses } else { format!("ALTER TABLE {table} {clauses}; {comments}") }
}

fn missing<'a>(map: &'a TableMap, definition: &'a TableDefinition) -> impl Iterator<Item = &'a Field> {
    let dated = map.fields.iter().filter(|field| field.date.is_some() && definition.is_owner);
    dated.filter(|field| definition.column(&field.date_name()).is_none())
}

fn is_outdated(map: &TableMap, definition: &TableDefinition, column: &ColumnDefinition, changing: &[&str]) -> bool {
    let wants = |field: &Field| field.date == column.date() && field.date_name() == column.name;
    let stays = || map.fields.iter().any(|field| wants(field) && !changing.contains(&field.name.as_str()));
    definition.is_owner && column.date().is_some() && !stays()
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
