//! The parts of a statement that an undo and a failback share. Each is appended to the `sql` that is given.

use super::literal::{is_short, push_constant};
use crate::schema::{Capacity, Cell, ColumnValue, Generated, LobKind, TableMap, ValueType, db2_hour_24};

/// `name` gives that of a value's column in SQL.
pub fn push_insert<N: AsRef<str>>(
    table: &str,
    values: &[ColumnValue],
    name: impl Fn(&ColumnValue) -> Result<N, String>,
    sql: &mut String,
) -> Result<(), String> {
    sql.extend(["INSERT INTO ", table, " ("]);
    push_list(values, ", ", sql, |value, sql| name(value).map(|name| sql.push_str(name.as_ref())))?;
    sql.extend([")", overriding(values), " VALUES ("]);
    push_list(values, ", ", sql, |&value, sql| push_constant(value, sql))?;
    sql.push(')');
    Ok(())
}

/// All that comes before the WHERE.
pub fn push_update<N: AsRef<str>>(
    table: &str,
    values: &[ColumnValue],
    name: impl Fn(&ColumnValue) -> Result<N, String>,
    sql: &mut String,
) -> Result<(), String> {
    sql.extend(["UPDATE ", table, " T", overriding(values), " SET "]);
    push_list(values, ", ", sql, |value, sql| {
        sql.extend([name(value)?.as_ref(), " = "]);
        push_constant(*value, sql)
    })
}

/// That the column has this value. A midnight may be hour 24 at the source, which Db2 for i takes for another value.
pub fn push_test(map: &TableMap, name: &str, value: ColumnValue, sql: &mut String) -> Result<(), String> {
    let Cell::Value(bytes) = value.cell else {
        sql.extend([name, " IS NULL"]);
        return Ok(());
    };
    // Hour 24 in a key is refused when it is read.
    let twin = (value.field.value_type == ValueType::Timestamp && !is_in_key(map, &value))
        .then(|| db2_hour_24(bytes))
        .flatten();
    sql.extend([name, if twin.is_some() { " IN (" } else { " = " }]);
    push_constant(value, sql)?;
    sql.extend(twin.iter().flat_map(|twin| [", TIMESTAMP('", twin, "'))"]));
    Ok(())
}

pub fn push_list<T>(
    items: impl IntoIterator<Item = T>,
    separator: &str,
    sql: &mut String,
    push: impl Fn(T, &mut String) -> Result<(), String>,
) -> Result<(), String> {
    items.into_iter().enumerate().try_for_each(|(place, item)| {
        sql.push_str(if place > 0 { separator } else { "" });
        push(item, sql)
    })
}

/// Db2 needs the clause for a value of a GENERATED ALWAYS column, and forbids it without one.
pub fn overriding(given: &[ColumnValue]) -> &'static str {
    if given.iter().any(|value| value.generated == Some(Generated::Always)) { " OVERRIDING SYSTEM VALUE" } else { "" }
}

pub fn is_in_key(map: &TableMap, value: &ColumnValue) -> bool {
    map.key.iter().any(|&field| map.fields[field].column == value.field.column)
}

pub fn is_writable(value: &ColumnValue) -> bool {
    value.generated != Some(Generated::Expression)
}

/// Floats do not compare reliably, and XML not at all. A script's own statements give an expression's column new values.
pub fn is_comparable(map: &TableMap, value: &ColumnValue) -> bool {
    let is_float = matches!(value.field.value_type, ValueType::Real | ValueType::Double);
    !is_float && value.lob != Some(LobKind::Xml) && is_writable(value) && is_short(value) && !is_cut(map, value)
}

/// Whether the source may have digits past the microseconds that were decoded.
pub fn is_cut(map: &TableMap, value: &ColumnValue) -> bool {
    value.cell != Cell::Null && matches!(map.capacity(value.field), Capacity::Fraction(7..))
}
