//! Views, triggers, routines and the like: objects that a map only names.

use super::cursor::Cursor;
use crate::derive::declaration::{Declaration, Object, Qualified};
use crate::derive::omission::Kind;

/// What the statement creates, if it is one of those, and the first table that it is built on.
pub fn read(mut sql: Cursor) -> Option<(Declaration, Option<Qualified>)> {
    if !sql.eat_any(&["CREATE OR REPLACE", "CREATE"]) {
        return None;
    }
    let (object, before_table) = if sql.eat_any(&["VIEW", "RECURSIVE VIEW"]) {
        (Object::sql_view(), Some("FROM"))
    } else if sql.eat("TRIGGER") {
        (Object::trigger(), Some("ON"))
    } else if sql.eat_any(&["SEQUENCE", "PROCEDURE", "FUNCTION"]) {
        (Object::Omitted(Kind::Routine, "it is a sequence or a routine".to_owned()), None)
    } else if sql.eat_any(&["MASK", "PERMISSION"]) {
        (
            Object::Omitted(Kind::Mask, "it is a mask or a permission, and the replica shows every value".to_owned()),
            Some("ON"),
        )
    } else if sql.eat("ALIAS") {
        (Object::Omitted(Kind::Alias, "the replica has one name for a table".to_owned()), Some("FOR"))
    } else {
        return None;
    };
    let name = sql.qualified().ok()?.name;
    let table = before_table.and_then(|word| {
        while !sql.advance()?.is(word) {}
        sql.qualified().ok()
    });
    Some((Declaration { name: Some(name), object }, table))
}
