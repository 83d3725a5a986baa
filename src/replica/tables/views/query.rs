//! The statements that create a view.

use crate::replica::expression::{create_functions, render};
use crate::replica::sql::{identifier, list, literal, table_name};
use crate::schema::{TableMap, TargetTable, View};

pub fn view_name(map: &TableMap, view: &str) -> String {
    table_name(&TargetTable { table: view.to_owned(), ..map.target.clone() })
}

pub struct Statements {
    pub functions: String,
    /// What follows CREATE or CREATE OR REPLACE.
    pub definition: String,
}

/// `joined` has the map of each join's table. An error gives the cause.
pub fn statements(view: &View, map: &TableMap, joined: &[&TableMap]) -> Result<Statements, String> {
    let (query, schema, name) = (view.check(map, joined)?, &map.target.schema, view_name(map, &view.name));
    let tables: Vec<_> = [map].into_iter().chain(joined.iter().copied()).collect();
    let column =
        |table: usize, field: usize| format!("t{}.{}", table + 1, identifier(&tables[table].fields[field].name));
    let sql = |expression| render(expression, schema, &column);
    let columns =
        list(query.columns.iter().map(|(name, value)| format!("{} AS {}", sql(value), identifier(name))), ", ");
    let join = if view.join_defaults { "LEFT JOIN" } else { "JOIN" };
    let joins = joined.iter().zip(&query.joins).zip(2..);
    let joins =
        joins.map(|((other, on), place)| format!(" {join} {} t{place} ON {}", table_name(&other.target), sql(on)));
    let definition = format!(
        "VIEW {name} AS SELECT {columns} FROM {} t1{}{}; COMMENT ON VIEW {name} IS {};",
        table_name(&map.target),
        list(joins, ""),
        query.condition.as_ref().map(|condition| format!(" WHERE {}", sql(condition))).unwrap_or_default(),
        view.comment.as_deref().map_or_else(|| "NULL".to_owned(), literal)
    );
    let expressions = query.columns.iter().map(|(_, value)| value).chain(&query.joins).chain(&query.condition);
    Ok(Statements { functions: create_functions(schema, expressions), definition })
}
