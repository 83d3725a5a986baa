//! INSERT, UPDATE and DELETE of one row at the source. An error says why no statement can do it exactly.
//!
//! UPDATE and DELETE name the values that they replace, so they leave alone a row that has changed since. In a table
//! without a key they find the row by `rrn` or, where that is not known, as the last row with all the same values.

use hashbrown::{HashMap, HashSet};

use super::clauses::{is_comparable, is_cut, is_writable, push_insert, push_test, push_update};
use super::literal::{column_name, literal, system_name, table_name};
use crate::name::{Name, ObjectName};
use crate::schema::{ColumnValue, Generated, Members, SourceRow, TableMap};

/// The aliases that a script has created. SQL reaches only a file's first member, unless an alias names another.
pub struct Aliases {
    prefix: &'static str,
    count: usize,
    names: HashMap<(ObjectName, Name), String>,
}

impl Aliases {
    pub fn new(prefix: &'static str) -> Self {
        Self { prefix, count: 0, names: HashMap::new() }
    }

    /// What `write` makes of the member's name in SQL, after the CREATE ALIAS if it is the first to need that.
    pub fn on_member(
        &mut self,
        map: &TableMap,
        member: Name,
        write: impl FnOnce(&str) -> Result<String, String>,
    ) -> Result<String, String> {
        let (creation, name) = self.name_of(map, member)?;
        match (write(&name), creation) {
            (Ok(statement), Some(creation)) => Ok(format!("{creation};\n{statement}")),
            (Err(cause), Some(_)) => {
                self.names.remove(&(map.source, member));
                Err(cause)
            }
            (outcome, None) => outcome,
        }
    }

    /// The member's name in SQL, with the CREATE ALIAS if this is the first time that it needs one.
    pub fn name_of(&mut self, map: &TableMap, member: Name) -> Result<(Option<String>, String), String> {
        if let Some(name) = self.names.get(&(map.source, member)) {
            return Ok((None, name.clone()));
        }
        let (table, mut creation) = (table_name(map.source)?, None);
        let name = if map.members == Members::Own && member == map.source.name {
            table
        } else {
            self.count += 1;
            let alias = format!("QTEMP.{}{}", self.prefix, self.count);
            creation = Some(format!("CREATE OR REPLACE ALIAS {alias} FOR {table} ({})", system_name(member)?));
            alias
        };
        self.names.insert((map.source, member), name.clone());
        Ok((creation, name))
    }
}

pub fn insert(table: &str, row: &SourceRow<'_>) -> Result<String, String> {
    if let Some(invalid) = row.invalid_values.first() {
        return Err(format!("SQL cannot write the deleted row's bytes: {invalid}"));
    } else if let Some(column) = skipped(row.map).next() {
        return Err(format!("the map skips the column {column}, so its deleted value is not known"));
    }
    let given: Vec<_> = row.values().filter(is_writable).collect();
    given.iter().try_for_each(|&value| exact(row.map, value).map(drop))?;
    let mut sql = String::new();
    push_insert(table, &given, |value| column_name(value.name), &mut sql)?;
    Ok(sql + ";")
}

pub fn delete(table: &str, row: &SourceRow<'_>, rrn: Option<u64>) -> Result<String, String> {
    Ok(format!("DELETE FROM {table} T WHERE {};", condition(table, row, rrn, |_| true)?))
}

/// Turns `current` into `wanted`. `None` if no value differs.
pub fn update(
    table: &str,
    current: &SourceRow<'_>,
    wanted: &SourceRow<'_>,
    rrn: Option<u64>,
) -> Result<Option<String>, String> {
    if let Some(invalid) = wanted.invalid_values.iter().find(|invalid| !current.invalid_values.contains(invalid)) {
        return Err(format!("SQL cannot write the row's old bytes: {invalid}"));
    }
    // Invalid bytes are decoded as NULL or zero, which can look equal to the wanted value.
    let is_invalid = |name| {
        current.invalid_values.iter().any(|invalid| invalid.column == name && !wanted.invalid_values.contains(invalid))
    };
    let pairs = wanted.values().zip(current.values()).filter(|(new, _)| is_writable(new));
    let changed: Vec<_> =
        pairs.filter(|(new, old)| new.cell != old.cell || is_invalid(new.name)).map(|(new, _)| new).collect();
    if changed.is_empty() {
        return Ok(None);
    }
    let columns: HashSet<_> = changed.iter().map(|new| new.field.column).collect();
    let condition = condition(table, current, rrn, |value| columns.contains(&value.field.column))?;
    changed.iter().try_for_each(|&value| exact(wanted.map, value).map(drop))?;
    let mut sql = String::new();
    push_update(table, &changed, |value| column_name(value.name), &mut sql)?;
    Ok(Some(format!("{sql} WHERE {condition};")))
}

/// The columns that a statement could write, if the map did not skip them.
fn skipped(map: &TableMap) -> impl Iterator<Item = &str> {
    let lost = map.columns.iter().filter(|column| column.skip && column.generated != Some(Generated::Expression));
    lost.map(|column| column.name.as_str())
}

/// The names of the columns that the map skips, which no UPDATE sets. Empty if there are none.
pub fn skipped_columns(map: &TableMap) -> Result<String, String> {
    list(skipped(map).map(column_name), ", ")
}

/// Finds the row, but only while its `guarded` columns have these values.
fn condition(
    table: &str,
    row: &SourceRow<'_>,
    rrn: Option<u64>,
    guarded: impl Fn(&ColumnValue<'_>) -> bool,
) -> Result<String, String> {
    let by_values = row.map.by_rrn() && rrn.is_none();
    let key: HashSet<_> = row.map.key.iter().map(|&field| row.map.fields[field].column).collect();
    let comparable = |value: &ColumnValue<'_>| {
        // An invalid value was decoded as something else.
        is_comparable(row.map, value)
            && !row.invalid_values.iter().any(|invalid| invalid.column == value.name)
            && exact(row.map, *value).is_ok()
    };
    let tested = row.values().filter(|v| key.contains(&v.field.column) || (by_values || guarded(v)) && comparable(v));
    let test = |value: ColumnValue<'_>| {
        let mut sql = String::new();
        exact(row.map, value)?;
        push_test(row.map, &column_name(value.name)?, value, &mut sql).map(|()| sql)
    };
    let number = rrn.filter(|_| row.map.by_rrn()).map(|rrn| Ok(format!("RRN(T) = {rrn}")));
    let tests = list(number.into_iter().chain(tested.map(test)), " AND ")?;
    match tests.as_str() {
        "" => Err("the row has no key, and no value to find it by".to_owned()),
        tests if by_values => Ok(format!("RRN(T) = (SELECT MAX(RRN(X)) FROM {table} X WHERE {tests})")),
        _ => Ok(tests),
    }
}

fn exact(map: &TableMap, value: ColumnValue<'_>) -> Result<String, String> {
    if is_cut(map, &value) {
        return Err(format!("{} has digits past microseconds, which jrnsync does not decode", value.name));
    }
    literal(value)
}

fn list(items: impl Iterator<Item = Result<String, String>>, separator: &str) -> Result<String, String> {
    Ok(items.collect::<Result<Vec<_>, _>>()?.join(separator))
}
