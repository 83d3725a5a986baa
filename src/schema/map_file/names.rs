//! The names that a map's tables and columns get in PostgreSQL.

use super::section::{Parsed, Section};
use crate::name::ObjectName;
use crate::schema::table_map::TargetTable;

/// PostgreSQL cuts a longer name.
pub const MAX_NAME_BYTES: usize = 63;
pub const SYSTEM_COLUMNS: [&str; 6] = ["tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"];

fn cut(name: &str) -> String {
    name[..name.floor_char_boundary(MAX_NAME_BYTES)].to_owned()
}

fn unquoted(name: &str) -> &str {
    name.strip_prefix('"').and_then(|name| name.strip_suffix('"')).unwrap_or(name)
}

pub fn default_name(source: &str) -> String {
    cut(&unquoted(source).to_lowercase())
}

pub(super) fn target_table(map: &Section, source: ObjectName) -> Parsed<TargetTable> {
    let (target, setting) = match map.get("target") {
        Some(setting) => {
            let (schema, table) = split(setting.text()?.trim())
                .ok_or_else(|| setting.must_be("a schema and a table, as in \"sales.orders\""))?;
            (TargetTable { schema: cut(schema), table: cut(table) }, setting)
        }
        None => {
            let [schema, table] = [source.library, source.name].map(|name| default_name(&name.to_string()));
            (TargetTable { schema, table }, map.require("source", "")?)
        }
    };
    if target.schema.is_empty() || target.table.is_empty() {
        return Err(setting.mistake("the name of the schema or the table is empty"));
    }
    let owner = match target.schema.as_str() {
        "jrnsync" => "jrnsync",
        schema if schema.starts_with("pg_") || schema == "information_schema" => "PostgreSQL",
        _ => return Ok(target),
    };
    Err(setting.mistake(format!("the schema {} belongs to {owner}: set `target` to a table elsewhere", target.schema)))
}

fn split(target: &str) -> Option<(&str, &str)> {
    // A schema name in quotes may itself contain a dot.
    let quoted = target.find("\".").filter(|_| target.starts_with('"')).map(|quote| quote + 1);
    let point = quoted.or_else(|| target.find('.'))?;
    Some((unquoted(&target[..point]), unquoted(&target[point + 1..])))
}

pub(super) fn field_name(column: &Section, source: &str) -> Parsed<String> {
    let name = column.get("target").map_or_else(|| Ok(default_name(source)), |target| target.text().map(cut))?;
    if name.is_empty() {
        return Err(column.mistake("its name in PostgreSQL is empty: give it a `target`"));
    }
    if SYSTEM_COLUMNS.contains(&name.as_str()) {
        return Err(column.mistake(format!("PostgreSQL keeps the name {name} for itself: give it another `target`")));
    }
    Ok(name)
}
