//! The statement that reverses one change. Errors say why there is none.

use hashbrown::{HashMap, HashSet};

use super::literal::{column_name, literal, system_name};
use crate::cli::inspect::values::{Row, RowId, Side, Value, row_id};
use crate::journal::{Entry, EntryType, Minimized};
use crate::name::{Name, ObjectName};
use crate::schema::{Capacity, Cell, Maps, Members, TableMap, ValueType};

/// Is given the changes newest first.
pub struct Reverser<'a> {
    maps: &'a Maps,
    aliases: HashMap<(ObjectName, Name), String>,
    /// Rows of tables without a key that the script has inserted again, at record numbers that it cannot know.
    moved: HashSet<RowId>,
}

impl<'a> Reverser<'a> {
    pub fn new(maps: &'a Maps) -> Self {
        Self { maps, aliases: HashMap::new(), moved: HashSet::new() }
    }

    /// The statement, after the alias for its member if it is the first to need one.
    pub fn reverse(&mut self, entry: &Entry, first_half: Option<&Entry>) -> Result<String, String> {
        let Some(side) = Side::of(entry.kind) else {
            return Err(if entry.is_fast_clear() || entry.kind == EntryType::CR {
                "the table was cleared, and a clear journals no rows; restore them from a save or a delayed replica"
            } else {
                "it changes the file or a member, not rows"
            }
            .to_owned());
        };
        let map = self.maps.get(&entry.table).ok_or("the table has no map")?;
        let decode = |entry: &Entry| match entry.minimized {
            Minimized::No => Row::decode(map, entry),
            _ => Err("the entry is minimized (MINENTDTA), so it lacks a part of the row".to_owned()),
        };
        let row = decode(entry)?;
        let (table, alias) = self.table(map, entry)?;
        let statement = match (side, first_half) {
            (Side::Deleted, _) => self.insert(&table, entry, &row)?,
            (_, Some(before)) => self.update(&table, entry, &decode(before)?, &row)?,
            _ if entry.kind == EntryType::UP => {
                return Err("the update's before-image is missing; journal the file with IMAGES(*BOTH)".to_owned());
            }
            _ => format!("DELETE FROM {table} T WHERE {};", self.condition(&table, entry, &row, |_| true)?),
        };
        if !alias.is_empty() {
            self.aliases.insert((entry.table, entry.member), table);
        }
        Ok(alias + &statement)
    }

    /// SQL reaches only a file's first member, unless an alias names another.
    fn table(&self, map: &TableMap, entry: &Entry) -> Result<(String, String), String> {
        let table = format!("{}.{}", system_name(entry.table.library)?, system_name(entry.table.name)?);
        if map.members == Members::Own && entry.member == entry.table.name {
            return Ok((table, String::new()));
        } else if let Some(alias) = self.aliases.get(&(entry.table, entry.member)) {
            return Ok((alias.clone(), String::new()));
        }
        let alias = format!("QTEMP.UNDO{}", self.aliases.len() + 1);
        let create = format!("CREATE OR REPLACE ALIAS {alias} FOR {table} ({});\n", system_name(entry.member)?);
        Ok((alias, create))
    }

    fn insert(&mut self, table: &str, entry: &Entry, row: &Row<'_>) -> Result<String, String> {
        if let Some(invalid) = row.invalid_values.first() {
            return Err(format!("SQL cannot write the deleted row's bytes: {invalid}"));
        } else if let Some(column) = row.map.columns.iter().find(|column| column.skip) {
            return Err(format!("the map skips the column {}, so its deleted value is not known", column.name));
        }
        let names = list(row.values().map(|value| column_name(value.name)), ", ")?;
        let values = list(row.values().map(|value| exact(row.map, value)), ", ")?;
        let overriding = if row.values().any(|value| value.field.identity) { " OVERRIDING SYSTEM VALUE" } else { "" };
        if row.map.by_rrn() {
            self.moved.insert(row_id(entry));
        }
        Ok(format!("INSERT INTO {table} ({names}){overriding} VALUES ({values});"))
    }

    fn update(&self, table: &str, entry: &Entry, before: &Row<'_>, after: &Row<'_>) -> Result<String, String> {
        if let Some(invalid) = before.invalid_values.iter().find(|invalid| !after.invalid_values.contains(invalid)) {
            return Err(format!("SQL cannot write the row's old bytes: {invalid}"));
        }
        // A value that the update spoiled may have been replaced by one that equals the old.
        let spoiled = |name| {
            after
                .invalid_values
                .iter()
                .any(|invalid| invalid.column == name && !before.invalid_values.contains(invalid))
        };
        let pairs = before.values().zip(after.values());
        let changed: Vec<_> =
            pairs.filter(|(old, new)| old.cell != new.cell || spoiled(old.name)).map(|(old, _)| old).collect();
        let skipped: Vec<_> = after.map.columns.iter().filter(|column| column.skip).map(|c| c.name.as_str()).collect();
        let caveat = match skipped.as_slice() {
            [] => String::new(),
            names => format!(" -- not restored, if changed: {}", list(names.iter().map(|n| column_name(n)), ", ")?),
        };
        if changed.is_empty() {
            return Ok(format!("-- Entry {} changed no value.{caveat}", entry.sequence));
        }
        let set = |old: &Value<'_>| Ok(format!("{} = {}", column_name(old.name)?, exact(after.map, *old)?));
        let columns: HashSet<_> = changed.iter().map(|old| old.field.column).collect();
        let condition = self.condition(table, entry, after, |value| columns.contains(&value.field.column))?;
        Ok(format!("UPDATE {table} T SET {} WHERE {condition};{caveat}", list(changed.iter().map(set), ", ")?))
    }

    /// Finds the row, but only while its `guarded` columns are as the entry left them.
    fn condition(
        &self,
        table: &str,
        entry: &Entry,
        row: &Row<'_>,
        guarded: impl Fn(&Value<'_>) -> bool,
    ) -> Result<String, String> {
        let moved = self.moved.contains(&row_id(entry));
        let key: HashSet<_> = row.map.key.iter().map(|&field| row.map.fields[field].column).collect();
        let comparable = |value: &Value<'_>| {
            // An invalid value was decoded as something else, and floats do not compare reliably.
            let float = matches!(value.field.value_type, ValueType::Real | ValueType::Double);
            !float
                && !row.invalid_values.iter().any(|invalid| invalid.column == value.name)
                && exact(row.map, *value).is_ok()
        };
        let tested = row.values().filter(|v| key.contains(&v.field.column) || (moved || guarded(v)) && comparable(v));
        let test = |value: Value<'_>| match value.cell {
            Cell::Null => Ok(format!("{} IS NULL", column_name(value.name)?)),
            _ => Ok(format!("{} = {}", column_name(value.name)?, exact(row.map, value)?)),
        };
        let number = (row.map.by_rrn() && !moved).then(|| Ok(format!("RRN(T) = {}", entry.rrn)));
        let tests = list(number.into_iter().chain(tested.map(test)), " AND ")?;
        match tests.as_str() {
            "" => Err("the row has no key, and no value to find it by".to_owned()),
            tests if moved => Ok(format!("RRN(T) = (SELECT MAX(RRN(X)) FROM {table} X WHERE {tests})")),
            _ => Ok(tests),
        }
    }
}

fn exact(map: &TableMap, value: Value<'_>) -> Result<String, String> {
    if value.cell != Cell::Null && matches!(map.capacity(value.field), Capacity::Fraction(7..)) {
        return Err(format!("{} has digits past microseconds, which jrnsync does not decode", value.name));
    }
    literal(value)
}

fn list(items: impl Iterator<Item = Result<String, String>>, separator: &str) -> Result<String, String> {
    Ok(items.collect::<Result<Vec<_>, _>>()?.join(separator))
}
