//! The statements that create and extend the replica's tables.

use std::collections::BTreeSet;

use super::{dates, indexes};
use crate::replica::catalog::TableDefinition;
use crate::replica::sql::{column_type, identifier, list, literal, names, table_name};
use crate::schema::{Field, TableMap};

/// `CREATE SCHEMA IF NOT EXISTS` needs the right to create even when the schema is there.
pub fn create_schema(schema: &str) -> String {
    let body = format!(
        "BEGIN IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = {}) THEN CREATE SCHEMA {}; END IF; END",
        literal(schema),
        identifier(schema)
    );
    format!("DO {};", literal(&body))
}

pub fn create_table(map: &TableMap) -> String {
    let table = table_name(&map.target);
    let columns = map.fields.iter().flat_map(|field| [Some(column_definition(field)), dates::column_definition(field)]);
    let columns = list(columns.flatten(), ", ");
    let mut sql = format!("CREATE TABLE {table} ({columns}, PRIMARY KEY ({}));", names(map, &map.key));
    sql += &indexes::create_all(map);
    if let Some(comment) = &map.comment {
        sql += &format!("COMMENT ON TABLE {table} IS {};", literal(comment));
    }
    sql + &list(map.fields.iter().map(|field| comment(&table, field) + &dates::comment(&table, field)), "")
}

/// Adds the columns that the table lacks. A field's `default` is for the rows that are there, and no others.
pub fn add_columns(old: &TableMap, map: &TableMap, definition: &TableDefinition) -> String {
    let table = table_name(&map.target);
    let add = |field: &Field| {
        let (name, column) = (identifier(&field.name), column_definition(field));
        let default = field.default_of_older_rows().filter(|_| !map.had_lob(old, field));
        let default = default.map_or_else(|| "NULL".to_owned(), literal);
        format!(
            "ALTER TABLE {table} ADD {column} DEFAULT {default}; ALTER TABLE {table} ALTER {name} DROP DEFAULT; {}",
            comment(&table, field)
        )
    };
    list(map.fields.iter().filter(|field| definition.column(&field.name).is_none()).map(add), "")
}

/// Gives the rows their `default` in those new columns that a DBA has added ahead of the ALTER.
pub fn fill_added_columns(old: &TableMap, new: &TableMap, definition: &TableDefinition) -> String {
    let is_new = |field: &&Field| old.fields.iter().all(|known| known.name != field.name) && !new.had_lob(old, field);
    let assign = |field: &Field| {
        definition.column(&field.name)?;
        let default = field.default_of_older_rows().map(literal).or(field.default_null.then(|| "NULL".to_owned()))?;
        Some(format!("{} = {default}", identifier(&field.name)))
    };
    let assignments = list(new.fields.iter().filter(is_new).filter_map(assign), ", ");
    if assignments.is_empty() { assignments } else { format!("UPDATE {} SET {assignments};", table_name(&new.target)) }
}

/// The columns of `old` that `new` lacks, or has with another type: then with that field.
pub fn outdated_columns<'a>(
    old: &'a TableMap,
    new: &'a TableMap,
    definition: &TableDefinition,
) -> Vec<(&'a str, Option<&'a Field>)> {
    let outdated = |field: &'a Field| match new.fields.iter().find(|same| same.name == field.name) {
        Some(same) if same.value_type == field.value_type => None,
        same => Some((field.name.as_str(), same)),
    };
    old.fields.iter().filter(|field| definition.column(&field.name).is_some()).filter_map(outdated).collect()
}

/// Gives an empty table that jrnsync created for `old` the columns and key of `new`. Grants and other indexes stay.
pub fn reshape(old: &TableMap, new: &TableMap, definition: &TableDefinition) -> String {
    let table = table_name(&new.target);
    let change = |(name, now): (&str, Option<&Field>)| match now {
        None => format!("ALTER TABLE {table} DROP {};", identifier(name)),
        Some(now) => {
            format!("ALTER TABLE {table} ALTER {} TYPE {} USING NULL;", identifier(name), column_type(now.value_type))
        }
    };
    let mut sql = list(outdated_columns(old, new, definition).into_iter().map(change), "");
    if !sql.is_empty() {
        sql = indexes::drop_named(new, definition) + &sql;
    }
    sql += &add_columns(old, new, definition);
    let key = |map: &TableMap| map.key.iter().map(|&field| map.fields[field].name.clone()).collect::<BTreeSet<_>>();
    if key(old) != key(new) {
        let drop_key = format!(
            "DECLARE key name := (SELECT conname FROM pg_constraint WHERE conrelid = {0}::regclass AND contype = 'p');
             BEGIN IF key IS NOT NULL THEN EXECUTE format('ALTER TABLE %s DROP CONSTRAINT %I', {0}, key); END IF; END",
            literal(&table)
        );
        sql += &format!("DO {};", literal(&drop_key));
        for field in new.fields.iter().filter(|field| key(old).contains(&field.name)) {
            sql += &format!("ALTER TABLE {table} ALTER {} DROP NOT NULL;", identifier(&field.name));
        }
        sql += &format!("ALTER TABLE {table} ADD PRIMARY KEY ({});", names(new, &new.key));
    }
    sql
}

fn column_definition(field: &Field) -> String {
    format!("{} {}", identifier(&field.name), column_type(field.value_type))
}

fn comment(table: &str, field: &Field) -> String {
    let comment =
        |text: &String| format!("COMMENT ON COLUMN {table}.{} IS {};", identifier(&field.name), literal(text));
    field.comment.as_ref().map(comment).unwrap_or_default()
}
