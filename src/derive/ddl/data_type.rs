//! The data types of Db2 for i, with their defaults and other spellings.

use super::cursor::Cursor;
use crate::derive::table::Storage;
use crate::error::Result;

const UTF_16: u32 = 1200;

/// The type that comes next, and the CCSID that its name implies.
pub fn read(sql: &mut Cursor) -> Result<(Storage, Option<u32>)> {
    if sql.eat_any(&["NCLOB", "NCHAR LARGE OBJECT", "NATIONAL CHARACTER LARGE OBJECT"]) {
        return Ok((lob(sql, "dbclob")?, Some(UTF_16)));
    }
    if sql.eat_any(&["NVARCHAR", "NCHAR VARYING", "NATIONAL CHARACTER VARYING", "NATIONAL CHAR VARYING"]) {
        return Ok((Storage::Graphic { length: length(sql, None)?, varying: true }, Some(UTF_16)));
    }
    if sql.eat_any(&["NCHAR", "NATIONAL CHARACTER", "NATIONAL CHAR"]) {
        return Ok((Storage::Graphic { length: length(sql, Some(1))?, varying: false }, Some(UTF_16)));
    }
    let storage = if sql.eat_any(&["CLOB", "CHARACTER LARGE OBJECT", "CHAR LARGE OBJECT"]) {
        lob(sql, "clob")?
    } else if sql.eat_any(&["BLOB", "BINARY LARGE OBJECT"]) {
        lob(sql, "blob")?
    } else if sql.eat("DBCLOB") {
        lob(sql, "dbclob")?
    } else if sql.eat("XML") {
        Storage::Lob("xml")
    } else if sql.eat_any(&["VARCHAR", "CHARACTER VARYING", "CHAR VARYING"]) {
        Storage::Char { length: length(sql, None)?, varying: true }
    } else if sql.eat_any(&["CHARACTER", "CHAR"]) {
        Storage::Char { length: length(sql, Some(1))?, varying: false }
    } else if sql.eat_any(&["VARGRAPHIC", "GRAPHIC VARYING"]) {
        Storage::Graphic { length: length(sql, None)?, varying: true }
    } else if sql.eat("GRAPHIC") {
        Storage::Graphic { length: length(sql, Some(1))?, varying: false }
    } else if sql.eat_any(&["VARBINARY", "BINARY VARYING"]) {
        Storage::Binary { length: length(sql, None)?, varying: true }
    } else if sql.eat("BINARY") {
        Storage::Binary { length: length(sql, Some(1))?, varying: false }
    } else if sql.eat("ROWID") {
        Storage::Binary { length: 40, varying: true }
    } else if sql.eat("BOOLEAN") {
        Storage::Boolean
    } else if sql.eat("DATE") {
        Storage::Date { format: "iso" }
    } else if sql.eat_any(&["TIME ( 0 )", "TIME"]) {
        Storage::Time { format: "iso" }
    } else if sql.eat("TIMESTAMP") {
        Storage::Timestamp { digits: length(sql, Some(6))? }
    } else {
        number(sql)?
    };
    Ok((storage, None))
}

fn number(sql: &mut Cursor) -> Result<Storage> {
    Ok(if sql.eat("SMALLINT") {
        Storage::Integer { bytes: 2, scale: 0 }
    } else if sql.eat_any(&["INTEGER", "INT"]) {
        Storage::Integer { bytes: 4, scale: 0 }
    } else if sql.eat("BIGINT") {
        Storage::Integer { bytes: 8, scale: 0 }
    } else if sql.eat_any(&["DECIMAL", "DEC"]) {
        precision(sql).map(|(digits, scale)| Storage::Packed { digits, scale })?
    } else if sql.eat_any(&["NUMERIC", "NUM"]) {
        precision(sql).map(|(digits, scale)| Storage::Zoned { digits, scale })?
    } else if sql.eat("DECFLOAT") {
        Storage::DecFloat { digits: length(sql, Some(34))? }
    } else if sql.eat("REAL") {
        Storage::Real
    } else if sql.eat_any(&["DOUBLE PRECISION", "DOUBLE"]) {
        Storage::Double
    } else if sql.eat("FLOAT") {
        if length(sql, Some(53))? <= 24 { Storage::Real } else { Storage::Double }
    } else if sql.sees(&["DATALINK", "LONG"]) {
        return Err(sql.fault("only the system knows the width of a DATALINK or LONG column"));
    } else {
        return Err(sql.unexpected("a built-in data type"));
    })
}

fn lob(sql: &mut Cursor, name: &'static str) -> Result<Storage> {
    sql.skip_group().map(|()| Storage::Lob(name))
}

fn length(sql: &mut Cursor, default: Option<u32>) -> Result<u32> {
    if !sql.eat("(") {
        return default.ok_or_else(|| sql.unexpected("a length in parentheses"));
    }
    let length = sql.number()?;
    sql.expect(")").map(|()| length)
}

fn precision(sql: &mut Cursor) -> Result<(u32, u32)> {
    if !sql.eat("(") {
        return Ok((5, 0));
    }
    let digits = sql.number()?;
    let scale = if sql.eat(",") { sql.number()? } else { 0 };
    sql.expect(")").map(|()| (digits, scale))
}
