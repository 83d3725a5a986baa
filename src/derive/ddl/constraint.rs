//! The constraints of CREATE TABLE and ALTER TABLE.

use super::condition::Condition;
use super::cursor::Cursor;
use crate::derive::access_path::Owner;
use crate::derive::declaration::{Declaration, Object, Rules};
use crate::derive::omission::Kind;
use crate::error::Result;

/// Reads one constraint, if one comes next: of the table, or of `column` inside its definition.
pub fn read(sql: &mut Cursor, column: Option<&str>) -> Result<Option<Declaration>> {
    let mut name = if sql.eat("CONSTRAINT") { Some(sql.qualified()?.name) } else { None };
    let columns = |sql: &mut Cursor| column.map_or_else(|| sql.list(Cursor::identifier), |own| Ok(vec![own.into()]));
    let object = if sql.eat("PRIMARY KEY") {
        Object::key(Owner::PrimaryKey, columns(sql)?)
    } else if sql.eat("UNIQUE") {
        Object::key(Owner::Constraint, columns(sql)?)
    } else if sql.sees(&["CHECK ("]) {
        sql.advance();
        check(sql)?
    } else if sql.eat("FOREIGN KEY") {
        if !sql.sees(&["("]) {
            name = Some(sql.identifier()?);
        }
        let columns = sql.list(Cursor::identifier)?;
        references(sql, columns)?
    } else if let Some(column) = column.filter(|_| sql.sees(&["REFERENCES"])) {
        references(sql, vec![column.to_owned()])?
    } else if name.is_some() {
        return Err(sql.unexpected("PRIMARY KEY, UNIQUE, FOREIGN KEY or CHECK"));
    } else {
        return Ok(None);
    };
    Ok(Some(Declaration { name, object }))
}

fn check(sql: &mut Cursor) -> Result<Object> {
    let condition = Condition::new(sql.group()?);
    if !sql.sees(&["ON INSERT VIOLATION", "ON UPDATE VIOLATION"]) {
        return Ok(Object::Check(condition));
    }
    if sql.eat("ON INSERT VIOLATION SET") {
        sql.identifier()?;
        sql.expect("= DEFAULT")?;
    }
    if sql.eat("ON UPDATE VIOLATION PRESERVE") {
        sql.identifier()?;
    }
    Ok(Object::Omitted(Kind::Check, "on a violation it changes the row, which a check in PostgreSQL cannot".to_owned()))
}

fn references(sql: &mut Cursor, columns: Vec<String>) -> Result<Object> {
    sql.expect("REFERENCES")?;
    let parent = sql.qualified()?;
    let parent_key = if sql.sees(&["("]) { sql.list(Cursor::identifier)? } else { vec![] };
    let mut rules = Rules::default();
    while sql.sees(&["ON DELETE", "ON UPDATE"]) {
        let rule = if sql.sees(&["ON DELETE"]) { &mut rules.on_delete } else { &mut rules.on_update };
        sql.eat_any(&["ON DELETE", "ON UPDATE"]);
        let action = Rules::ACTIONS.into_iter().find(|(words, _)| sql.eat(words));
        *rule = action.ok_or_else(|| sql.unexpected("the rule of a foreign key"))?.1;
    }
    Ok(Object::ForeignKey { columns, parent, parent_key, rules })
}
