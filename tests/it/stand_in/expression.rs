//! Db2's expressions over strings that have a CCSID, parsed once so that they can be evaluated for many rows.

use std::sync::LazyLock;

use sha2::{Digest, Sha256};

use super::datum::Datum;
use super::select::{Failure, Fields, cast_type, cut, not_understood, split, unquote};
use super::tables::Column;
use super::writer::ebcdic;

const MAX_STRING_BYTES: usize = 32_740;
const UTF8: i64 = 1208;
const UNTAGGED: i64 = 65535;

/// Latin-1, by the bytes of CCSID 37.
static LETTERS: LazyLock<[char; 256]> = LazyLock::new(|| {
    let mut letters = ['\0'; 256];
    ('\0'..='ÿ').for_each(|letter| letters[usize::from(ebcdic(&letter.to_string())[0])] = letter);
    letters
});

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    /// Text that a function has made, or a date or time.
    Text(String),
    /// Stored or converted text, with its CCSID.
    Encoded(Vec<u8>, i64),
    Binary(Vec<u8>),
    /// A number as it is stored.
    Stored(Vec<u8>),
    Number(i128),
}

pub enum Expression {
    Constant(Value),
    /// With its CCSID, and whether it is a binary string.
    Column(String, Option<i64>, bool),
    Concat(Vec<Self>),
    /// What is tested for NULL, the result if it is, and the result if not.
    Case(Box<[Self; 3]>),
    /// To a VARCHAR of this length and CCSID.
    Cast(Box<Self>, usize, i64),
    Call(String, Vec<Self>),
}

impl Expression {
    /// `row` shows which names there are.
    pub fn parse(sql: &str, columns: &[Column], row: &Fields) -> Result<Self, Failure> {
        let parse = |sql: &str| Self::parse(sql, columns, row);
        if let (first, Some(rest)) = cut_operand(sql) {
            let mut operands = vec![parse(first)?];
            match parse(rest)? {
                Self::Concat(more) => operands.extend(more),
                last => operands.push(last),
            }
            return Ok(Self::Concat(operands));
        }
        if let Some(case) = sql.strip_prefix("CASE WHEN ").and_then(|rest| rest.strip_suffix(" END")) {
            let (tested, results) = cut(case, " IS NULL THEN ");
            let (then, otherwise) = cut(results.unwrap_or_default(), " ELSE ");
            return Ok(Self::Case([parse(tested)?, parse(then)?, parse(otherwise.unwrap_or_default())?].into()));
        }
        if let Some(digits) = sql.strip_prefix("BX'").and_then(|rest| hex::decode(rest.strip_suffix('\'')?).ok()) {
            return Ok(Self::Constant(Value::Binary(digits)));
        }
        if let Ok(number) = sql.parse() {
            return Ok(Self::Constant(Value::Number(number)));
        }
        let name = unquote(sql);
        if let Some(column) = columns.iter().find(|column| column.name == name) {
            return Ok(Self::Column(name, column.ccsid, column.data_type.contains("BIN")));
        }
        if sql == "RRN(T)" || row.contains_key(sql) {
            return Ok(Self::Column(name, sql.ends_with("CCSID 37)").then_some(37), false));
        }
        let (function, inner) =
            sql.strip_suffix(')').and_then(|call| call.split_once('(')).ok_or_else(|| not_understood(sql))?;
        let (arguments, target) = cut(inner, " AS ");
        let arguments = split(arguments, ",").into_iter().filter(|argument| *argument != "ISO");
        let mut arguments = arguments.map(parse).collect::<Result<Vec<_>, _>>()?;
        match (cast_type(sql), target.and_then(|target| target.split_once(" CCSID ")?.1.parse().ok())) {
            (Some(("VARCHAR", length)), Some(ccsid)) => Ok(Self::Cast(arguments.remove(0).into(), length, ccsid)),
            _ => Ok(Self::Call(target.map_or(function.to_owned(), |it| format!("{function} AS {it}")), arguments)),
        }
    }

    /// Db2 refuses a string by what it could hold, and not by what it does.
    pub fn check_lengths(&self) -> Result<usize, Failure> {
        let each = |parts: &[Self]| parts.iter().map(Self::check_lengths).collect::<Result<Vec<_>, _>>();
        let length = match self {
            Self::Constant(Value::Binary(bytes)) => bytes.len(),
            Self::Cast(_, length, _) => *length,
            Self::Concat(parts) => each(parts)?.into_iter().sum(),
            Self::Case(parts) => each(&parts[..])?.into_iter().max().unwrap(),
            Self::Call(_, arguments) => each(arguments)?[0],
            _ => 0,
        };
        if length > MAX_STRING_BYTES { Err(Failure::sql("54006", "Result too long.")) } else { Ok(length) }
    }

    pub fn evaluate(&self, row: &Fields) -> Result<Value, Failure> {
        Ok(match self {
            Self::Constant(value) => value.clone(),
            Self::Column(name, ccsid, is_binary) => match (&row[name], ccsid) {
                (Datum::Null | Datum::Unmappable, _) => Value::Null,
                (Datum::Text(text), _) => Value::Text(text.clone()),
                (datum, Some(ccsid)) => Value::Encoded(datum.bytes().unwrap().to_vec(), *ccsid),
                (datum, None) if *is_binary => Value::Binary(datum.bytes().unwrap().to_vec()),
                (datum, None) => Value::Stored(datum.bytes().unwrap().to_vec()),
            },
            Self::Concat(operands) => {
                let mut whole = Vec::new();
                for operand in operands {
                    match operand.evaluate(row)? {
                        Value::Null => return Ok(Value::Null),
                        Value::Binary(bytes) => whole.extend(bytes),
                        _ => return Err(Failure::sql("42815", "Operands of CONCAT not compatible.")),
                    }
                }
                Value::Binary(whole)
            }
            Self::Case(parts) => parts[if parts[0].evaluate(row)? == Value::Null { 1 } else { 2 }].evaluate(row)?,
            Self::Cast(operand, length, ccsid) => cast(operand.evaluate(row)?, *length, *ccsid)?,
            Self::Call(function, arguments) => {
                call(function, &arguments.iter().map(|it| it.evaluate(row)).collect::<Result<Vec<_>, _>>()?)?
            }
        })
    }
}

/// Cuts at the first CONCAT that is not within a CASE.
fn cut_operand(sql: &str) -> (&str, Option<&str>) {
    match sql.starts_with("CASE ").then(|| cut(sql, " END CONCAT ")) {
        Some((case, Some(rest))) => (&sql[..case.len() + " END".len()], Some(rest)),
        Some(_) => (sql, None),
        None => cut(sql, " CONCAT "),
    }
}

/// What does not fit is cut in silence.
fn cast(value: Value, length: usize, ccsid: i64) -> Result<Value, Failure> {
    let mut bytes = match (value, ccsid) {
        (Value::Null, _) => return Ok(Value::Null),
        (Value::Encoded(bytes, UNTAGGED), _) | (Value::Encoded(bytes, UTF8), UTF8) => bytes,
        (Value::Text(text), UTF8) => text.into_bytes(),
        (Value::Encoded(bytes, 37), UTF8) => {
            bytes.iter().map(|&byte| LETTERS[usize::from(byte)]).collect::<String>().into_bytes()
        }
        (Value::Encoded(bytes, 1200), UTF8) => {
            let units: Vec<_> = bytes.as_chunks().0.iter().map(|&pair| u16::from_be_bytes(pair)).collect();
            String::from_utf16_lossy(&units).into_bytes()
        }
        _ => return Err(Failure::sql("57017", "Character conversion not defined.")),
    };
    bytes.truncate(length);
    Ok(Value::Encoded(bytes, ccsid))
}

fn call(function: &str, arguments: &[Value]) -> Result<Value, Failure> {
    use Value::{Binary, Encoded, Null, Number, Stored, Text};
    Ok(match (function, arguments) {
        (_, [Null, ..]) => Null,
        ("HEX", [Encoded(bytes, _) | Binary(bytes) | Stored(bytes)]) => Text(hex::encode_upper(bytes)),
        ("BIGINT", [Text(digits)]) => Stored(digits.parse::<i64>().unwrap().to_be_bytes().into()),
        ("CHAR" | "VARCHAR", [text @ Text(_)]) => text.clone(),
        ("CAST AS TIMESTAMP(6)", [Text(time)]) => {
            Text(format!("{}.{:0<6.6}", &time[..19], time.get(20..).unwrap_or_default()))
        }
        ("RTRIM", [Encoded(bytes, UTF8)]) => {
            Encoded(bytes[..bytes.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1)].into(), UTF8)
        }
        ("VARBINARY", [Encoded(bytes, _)]) => Binary(bytes.clone()),
        ("SUBSTR" | "SUBSTRING", [Binary(bytes), Number(start), Number(length)]) => {
            let mut part: Vec<_> = bytes.iter().skip(*start as usize - 1).take(*length as usize).copied().collect();
            part.resize(if function == "SUBSTR" { *length as usize } else { part.len() }, 0);
            Binary(part)
        }
        ("HASH_SHA256", [Binary(bytes)]) => Binary(Sha256::digest(bytes).to_vec()),
        ("INTERPRET AS BIGINT", [Binary(bytes)]) if bytes.len() == 8 => {
            Number(i64::from_be_bytes(bytes[..].try_into().unwrap()).into())
        }
        ("DECIMAL", [Number(number), Number(19..=31), Number(0)]) => Number(*number),
        _ => return Err(not_understood(&format!("{function} of {arguments:?}"))),
    })
}
