//! CREATE INDEX.

use super::condition::Condition;
use super::cursor::Cursor;
use super::lexer::Token;
use crate::derive::access_path::{KeyField, Owner, Uniqueness};
use crate::derive::declaration::{Object, Qualified};
use crate::derive::omission::Kind;
use crate::error::Result;

const CREATE_INDEX: [(&str, Uniqueness); 4] = [
    ("CREATE INDEX", Uniqueness::Duplicates),
    ("CREATE ENCODED VECTOR INDEX", Uniqueness::Duplicates),
    ("CREATE UNIQUE WHERE NOT NULL INDEX", Uniqueness::WhereNotNull),
    ("CREATE UNIQUE INDEX", Uniqueness::Unique),
];
/// The options that can follow the condition of an index.
const INDEX_OPTIONS: [&str; 11] = [
    "RCDFMT",
    "PAGESIZE",
    "UNIT ANY",
    "UNIT SSD",
    "KEEP IN MEMORY",
    "NOT PARTITIONED",
    "PARTITIONED",
    "INCLUDE (",
    "WITH",
    "ADD ALL COLUMNS",
    "ADD KEYS ONLY",
];

pub struct Index {
    pub name: Qualified,
    pub system_name: Option<String>,
    pub table: Qualified,
    pub object: Object,
}

/// The index, if the statement creates one.
pub fn read(mut sql: Cursor) -> Option<Result<Index>> {
    let (_, uniqueness) = CREATE_INDEX.into_iter().find(|(words, _)| sql.eat(words))?;
    Some(named(&mut sql, uniqueness))
}

fn named(sql: &mut Cursor, uniqueness: Uniqueness) -> Result<Index> {
    let name = sql.qualified()?;
    let system_name = sql.eat("FOR SYSTEM NAME").then(|| sql.identifier()).transpose()?;
    sql.expect("ON")?;
    Ok(Index { name, system_name, table: sql.qualified()?, object: index_on(sql, uniqueness) })
}

/// Reads what follows the table's name.
fn index_on(sql: &mut Cursor, uniqueness: Uniqueness) -> Object {
    let columns = sql.list(|sql| {
        let name = sql.identifier()?;
        Ok(KeyField { name, descending: !sql.eat("ASC") && sql.eat("DESC") })
    });
    let Ok(columns) = columns else {
        return Object::Omitted(Kind::DerivedKey, "its key is not a list of columns".to_owned());
    };
    while sql.peek().is_some_and(|token| !token.is("WHERE")) {
        sql.advance();
    }
    let condition = sql.eat("WHERE").then(|| {
        let start = *sql;
        while sql.peek().is_some() && !ends_condition(*sql) {
            sql.advance();
        }
        Condition::new(sql.since(start))
    });
    Object::Index { owner: Owner::Index, columns, condition, uniqueness }
}

/// A column may be called like an option, and then a comparison follows it.
fn ends_condition(mut sql: Cursor) -> bool {
    sql.eat_any(&INDEX_OPTIONS)
        && !matches!(sql.peek(), Some(Token::Symbol(_)))
        && !sql.sees(&["AND", "OR", "IS", "IN"])
}
