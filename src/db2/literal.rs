//! Names and values for a script that people read and run. An error says why there is no exact spelling.

use super::quote;
use crate::name::{Name, ObjectName, is_unprintable};
use crate::schema::{Cell, ColumnValue, Generated, LobKind, ValueType, db2_timestamp};

/// A constant has at most 32,740 characters or hex digits.
const PIECE: usize = 4000;
/// Constants that are joined make a varying string, which has at most 16,370 double bytes.
const LONGEST_LOB: usize = 16_000;
const JOIN: &str = " CONCAT ";

pub fn system_name(name: Name) -> Result<String, String> {
    delimited(&name.to_string())
}

pub fn table_name(table: ObjectName) -> Result<String, String> {
    Ok(format!("{}.{}", system_name(table.library)?, system_name(table.name)?))
}

/// A map may spell an ordinary name in lower case.
pub fn column_name(name: &str) -> Result<String, String> {
    let ordinary = name.chars().all(|c| c.is_ascii_alphanumeric() || "_#$@".contains(c));
    delimited(&if ordinary { name.to_ascii_uppercase() } else { name.to_owned() })
}

fn delimited(name: &str) -> Result<String, String> {
    if name.contains(is_unprintable) {
        return Err(format!("the name {name} has a control character"));
    }
    Ok(quote::identifier(name))
}

/// Whether it is short enough to be a string, and so to be compared.
pub fn is_short(value: &ColumnValue<'_>) -> bool {
    !matches!(value.cell, Cell::Value(bytes) if bytes.len() > LONGEST_LOB)
}

/// The constant of any value but a LOB that is not [short](is_short).
pub fn literal(value: ColumnValue<'_>) -> Result<String, String> {
    if let (Cell::Value(bytes), false) = (value.cell, value.lob.is_none() || is_short(&value)) {
        let (name, length) = (value.name, bytes.len());
        return Err(format!("{name} has {length} bytes, and a script holds LOBs of up to {LONGEST_LOB}"));
    }
    let mut sql = String::new();
    push_constant(value, &mut sql).map(|()| sql)
}

/// The error that [`push_constant`] would give, at less cost.
pub fn check_constant(value: ColumnValue<'_>) -> Result<(), String> {
    match value.field.value_type {
        ValueType::Real | ValueType::Double => literal(value).map(drop),
        _ => Ok(()),
    }
}

pub fn push_constant(value: ColumnValue<'_>, sql: &mut String) -> Result<(), String> {
    let Cell::Value(bytes) = value.cell else {
        sql.push_str("NULL");
        return Ok(());
    };
    // What is joined to a LOB is a LOB, and so can be longer than any string.
    let as_lob = |function: &str, pieces: String| match pieces.split_once(JOIN).filter(|_| !is_short(&value)) {
        Some((first, rest)) => format!("{function}({first}){JOIN}{rest}"),
        None => pieces,
    };
    let text = match value.field.value_type {
        ValueType::Text => String::from_utf8_lossy(bytes),
        other => other.render(bytes).into(),
    };
    let float = || match text.parse::<f64>() {
        Ok(number) if number.is_finite() => Ok(format!("{number:E}")),
        _ => Err(format!("{} is {text}, which SQL has no constant for", value.name)),
    };
    match value.field.value_type {
        ValueType::Text if value.lob == Some(LobKind::Xml) => {
            sql.extend(["XMLPARSE(DOCUMENT ", &as_lob("DBCLOB", string(&text)), " PRESERVE WHITESPACE)"])
        }
        ValueType::Text if is_plain(&text) && !text.contains('\'') => sql.extend(["'", &text, "'"]),
        ValueType::Text => sql.push_str(&as_lob("DBCLOB", string(&text))),
        ValueType::Bytea if matches!(value.generated, Some(Generated::Always | Generated::ByDefault)) => {
            sql.extend(["ROWID(X'", &hex::encode_upper(bytes), "')"])
        }
        ValueType::Bytea if bytes.is_empty() => sql.push_str("BX''"),
        ValueType::Bytea => {
            let pieces = bytes.chunks(PIECE).map(|piece| format!("BX'{}'", hex::encode_upper(piece)));
            sql.push_str(&as_lob("BLOB", joined(pieces)))
        }
        ValueType::SmallInt | ValueType::Integer | ValueType::BigInt | ValueType::Numeric(Some(_)) => {
            sql.push_str(&text)
        }
        ValueType::Numeric(None) => sql.extend(["DECFLOAT('", &with_exponent(&text), "', 34)"]),
        ValueType::Real => sql.extend(["REAL(", &float()?, ")"]),
        ValueType::Double => sql.push_str(&float()?),
        ValueType::Boolean => sql.push_str(if text == "t" { "TRUE" } else { "FALSE" }),
        ValueType::Date => sql.extend(["DATE('", &text, "')"]),
        ValueType::Time => sql.extend(["TIME('", &text.replace(':', "."), "')"]),
        ValueType::Timestamp => sql.extend(["TIMESTAMP('", &db2_timestamp(bytes), "')"]),
    }
    Ok(())
}

fn is_plain(text: &str) -> bool {
    text.len() <= PIECE && text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}

/// Anything but plain ASCII is written as UTF-16 in hex, which no transfer or job CCSID can change.
fn string(text: &str) -> String {
    if is_plain(text) {
        return quote::string(text);
    }
    // PostgreSQL's text cannot hold NUL, so it was decoded as U+2400.
    let characters: Vec<_> = text.replace('\u{2400}', "\0").chars().collect();
    joined(characters.chunks(PIECE).map(|piece| {
        let bytes: Vec<_> = String::from_iter(piece).encode_utf16().flat_map(u16::to_be_bytes).collect();
        format!("UX'{}'", hex::encode_upper(bytes))
    }))
}

fn joined(pieces: impl Iterator<Item = String>) -> String {
    pieces.collect::<Vec<_>>().join(JOIN)
}

/// A DECFLOAT written out can have thousands of zeros.
fn with_exponent(plain: &str) -> String {
    if plain.len() <= 36 {
        return plain.to_owned();
    }
    let (sign, unsigned) = plain.split_at(usize::from(plain.starts_with('-')));
    match unsigned.split_once('.') {
        Some((whole, fraction)) => {
            let digits = format!("{whole}{fraction}");
            format!("{sign}{:0>1}E-{}", digits.trim_start_matches('0'), fraction.len())
        }
        None => {
            let digits = unsigned.trim_end_matches('0');
            format!("{sign}{digits}E{}", unsigned.len() - digits.len())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_and_names_stay_text() {
        assert_eq!(string("'); drop table t; --"), "'''); drop table t; --'");
        assert_eq!(string("ü\n\u{2400}"), "UX'00FC000A0000'");
        assert_eq!(string(&"a".repeat(PIECE + 1)).rsplit_once(" CONCAT ").unwrap().1, "UX'0061'");
        assert_eq!(column_name("a\"b").unwrap(), "\"a\"\"b\"");
        assert_eq!(system_name("\"Mixed\"".parse().unwrap()).unwrap(), "\"Mixed\"");
        assert!(system_name("A\x1bB".parse().unwrap()).is_err());
    }

    #[test]
    fn long_decfloats_get_an_exponent() {
        let zeros = "0".repeat(40);
        assert_eq!(with_exponent(&format!("-12{zeros}")), "-12E40");
        assert_eq!(with_exponent(&format!("0.{zeros}750")), "750E-43");
        assert_eq!(with_exponent("-7.50"), "-7.50");
    }
}
