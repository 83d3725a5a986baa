//! The queries that group a table's rows by an expression, or pick them by one.

use std::collections::{BTreeMap, HashSet};

use super::datum::Datum;
use super::expression::{Expression, Value};
use super::select::{Failure, Fields, Select, cut, not_understood, split, unquote};
use super::system::System;

const MAX_STATEMENT_BYTES: usize = 2 << 20;

type Rows = Vec<Vec<Datum>>;

/// `None` for any other query.
pub fn select(sql: &str, alias: Option<&str>, system: &System) -> Option<Result<Rows, Failure>> {
    let (first, last) = cut(sql, " UNION ALL ");
    let rows = match (cut(first, " GROUP BY "), cut(first, " T WHERE ")) {
        _ if last.is_none() => return None,
        _ if sql.len() > MAX_STATEMENT_BYTES => Err(Failure::sql("54001", "SQL statement too long or complex.")),
        ((query, Some(group)), _) => grouped(&Select::parse(query), group, alias, system),
        (_, (query, Some(condition))) => picked(&Select::parse(query), condition, alias, system),
        _ => return None,
    };
    let last = last?;
    Some(rows.and_then(|rows| Ok([rows, system.select(last, alias)?].concat())))
}

/// Each row of the table, with the values of the expressions.
fn evaluated(
    from: &str,
    expressions: &[&str],
    alias: Option<&str>,
    system: &System,
) -> Result<Vec<(Fields, Vec<Value>)>, Failure> {
    let name = alias.filter(|_| from.starts_with("QTEMP.")).unwrap_or(from.trim_end_matches(" T"));
    let (rows, columns) = (system.view(name)?, system.headings.get(cut(name, " (").0).cloned().unwrap_or_default());
    let names = rows.first().cloned().unwrap_or_default();
    let parse = |sql: &&str| Expression::parse(sql, &columns, &names).and_then(|it| it.check_lengths().map(|_| it));
    let expressions = expressions.iter().map(parse).collect::<Result<Vec<_>, _>>()?;
    let with_values = |row| Ok((expressions.iter().map(|it| it.evaluate(&row)).collect::<Result<_, _>>()?, row));
    rows.into_iter().map(|row| with_values(row).map(|(values, row)| (row, values))).collect()
}

fn picked(query: &Select, condition: &str, alias: Option<&str>, system: &System) -> Result<Rows, Failure> {
    let (expression, Some(list)) = cut(condition, " IN ") else { return Err(not_understood(condition)) };
    let wanted: HashSet<_> = split(&list[1..list.len() - 1], ",").into_iter().map(unquote).collect();
    let rows = evaluated(query.from, &[expression], alias, system)?.into_iter();
    let rows = rows.filter(|(_, values)| matches!(&values[0], Value::Text(text) if wanted.contains(text)));
    query.run(rows.map(|(row, _)| row), &[])
}

fn grouped(query: &Select, group: &str, alias: Option<&str>, system: &System) -> Result<Rows, Failure> {
    let inner = query.from.strip_prefix('(').and_then(|rest| Some(rest.rsplit_once(')')?.0));
    let inner = Select::parse(inner.ok_or_else(|| not_understood(query.from))?);
    let (expressions, names): (Vec<_>, Vec<_>) = inner.list.iter().copied().unzip();
    let place = |name: &str| names.iter().position(|known| *known == name).ok_or_else(|| not_understood(name));
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (_, values) in evaluated(inner.from, &expressions, alias, system)? {
        let key = if let Value::Text(text) = &values[place(group)?] { Some(text.clone()) } else { None };
        groups.entry(key).or_default().push(values);
    }
    let cell = |expression: &str, key: &Option<String>, rows: &[Vec<Value>]| {
        if let Some(name) = expression.strip_prefix("VARCHAR(SUM(").and_then(|rest| rest.strip_suffix("))")) {
            let place = place(name)?;
            let numbers =
                rows.iter().filter_map(|row| if let Value::Number(it) = row[place] { Some(it) } else { None });
            return Ok(numbers.reduce(|sum, number| sum + number).map_or(Datum::Null, Datum::text));
        }
        match expression {
            "VARCHAR(COUNT_BIG(*))" => Ok(Datum::text(rows.len())),
            _ if expression == group => Ok(key.clone().map_or(Datum::Null, Datum::Text)),
            _ => Err(not_understood(expression)),
        }
    };
    groups.iter().map(|(key, rows)| query.list.iter().map(|(it, _)| cell(it, key, rows)).collect()).collect()
}
