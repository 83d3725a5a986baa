//! The record format of a logical file: each field as an expression over those of the physical files.

use std::collections::HashMap;

use super::source::file_name;
use crate::derive::dds::field::{PRESENTATION, ccsid, first_value, unknown};
use crate::derive::dds::specification::{Keyword, Specification};
use crate::derive::library::{Entry, Omitted};
use crate::derive::omission::Kind;
use crate::derive::sql;
use crate::derive::table::{Field, Storage};
use crate::name::Name;

/// Each use of a field repeats its expression. This has room for a CONCAT of 100 fields.
const MAX_EXPRESSION: usize = 3_000;

/// A field of a logical file, or one of a physical file that it uses.
#[derive(Clone)]
pub struct Operand {
    pub sql: String,
    pub storage: Storage,
    pub nullable: bool,
    /// Its physical file's place in PFILE or JFILE.
    pub file: usize,
    /// The physical fields that an index on it has. Empty if it has only a part of one.
    pub parts: Vec<Name>,
    /// The number whose sign the source shows in this text, and the replica does not.
    pub unsigned: Option<Name>,
    ccsid: Option<u32>,
}

pub struct Format<'a> {
    pub files: Vec<&'a Entry>,
    /// A field that cannot be carried over costs only what uses it.
    fields: HashMap<String, Result<Operand, Omitted>>,
    /// The columns of the view. None stand for all of the physical file's.
    pub columns: Vec<Result<String, Omitted>>,
    pub unsigned: Vec<Name>,
}

pub fn invalid(cause: impl ToString) -> Omitted {
    (Kind::LogicalFile, cause.to_string())
}

impl<'a> Format<'a> {
    pub fn new(files: Vec<&'a Entry>, fields: &[Specification]) -> Self {
        let mut format = Self { files, fields: HashMap::new(), columns: vec![], unsigned: vec![] };
        for spec in fields {
            let operand = format.define(spec).map_err(|(kind, cause)| (kind, format!("field {}: {cause}", spec.name)));
            format.unsigned.extend(operand.iter().filter_map(|operand| operand.unsigned));
            if spec.usage != "N" {
                format.columns.push(operand.clone().map(|operand| column(spec, operand.sql)));
            }
            format.fields.insert(spec.name.clone(), operand);
        }
        format
    }

    /// The field of the format, or else of a physical file. `file` is where it must be, if that is known.
    pub fn operand(&self, name: &str, file: Option<usize>) -> Result<Operand, Omitted> {
        match self.fields.get(name) {
            Some(Ok(own)) if file.is_some_and(|file| file != own.file) => self.physical(name, file),
            Some(own) => own.clone(),
            None => self.physical(name, file),
        }
    }

    /// The place of the file that JOIN or JREF gives by its name or its number.
    pub fn file(&self, given: &str) -> Result<usize, Omitted> {
        let name = file_name(given).name;
        let is_meant = |at: &usize| given.parse() == Ok(at + 1) || self.files[*at].source.name.to_string() == name;
        match (0..self.files.len()).filter(is_meant).collect::<Vec<_>>()[..] {
            [only] => Ok(only),
            _ => Err(invalid(format!("{given} is not one file of JFILE"))),
        }
    }

    fn physical(&self, name: &str, file: Option<usize>) -> Result<Operand, Omitted> {
        let files = self.files.iter().enumerate().filter(|(at, _)| file.is_none_or(|file| file == *at));
        let found: Vec<_> = files.filter_map(|(at, entry)| Some((at, entry.field(name).ok()?))).collect();
        let (file, Field { name, storage, nullable, ccsid, .. }) = match found[..] {
            [only] => only,
            [] => return Err(invalid(format!("the physical file has no field {name}"))),
            _ => return Err(invalid(format!("{name} is in several of the files, and has no JREF"))),
        };
        let table = if self.files.len() > 1 { format!("T{}.", file + 1) } else { String::new() };
        let (sql, storage, parts) = (table + &sql::identifier(name), storage.clone(), vec![*name]);
        Ok(Operand { sql, storage, nullable: *nullable, file, parts, unsigned: None, ccsid: *ccsid })
    }

    fn define(&self, spec: &Specification) -> Result<Operand, Omitted> {
        let value = |keyword| first_value(keyword).map_err(invalid);
        let file = spec.keyword("JREF").map(|keyword| self.file(value(keyword)?)).transpose()?;
        let operand = if let Some(keyword) = spec.keyword("SST") {
            substring(self.operand(value(keyword)?, file)?, keyword, spec)?
        } else if let Some(keyword) = spec.keyword("CONCAT") {
            let parts = keyword.values.iter().map(|part| self.physical(part.text(), file));
            concatenation(parts.collect::<Result<_, _>>()?)?
        } else {
            self.physical(spec.keyword("RENAME").map_or(Ok(&*spec.name), value)?, file)?
        };
        if operand.sql.len() > MAX_EXPRESSION {
            return Err(invalid(format!("its expression would have over {MAX_EXPRESSION} characters")));
        }
        spec.keywords.iter().try_fold(restated(operand, spec)?, apply)
    }
}

fn column(spec: &Specification, value: String) -> String {
    let alias = spec.keyword("ALIAS").and_then(|keyword| first_value(keyword).ok());
    let is_derived = ["RENAME", "SST", "CONCAT"].iter().any(|name| spec.keyword(name).is_some());
    match alias.or(is_derived.then_some(&spec.name)) {
        Some(name) => sql::named(&value, name),
        None => value,
    }
}

fn retyped(cause: impl ToString) -> Omitted {
    (Kind::Retyped, cause.to_string())
}

/// Columns 30 to 37 may repeat the field's type, or give one that holds the same values.
fn restated(operand: Operand, spec: &Specification) -> Result<Operand, Omitted> {
    let (types, length, decimals): (&[&str], _, _) = match operand.storage {
        Storage::Char { length, .. } => (&["A"], Some(length), None),
        Storage::Mixed { length, .. } => (&["J", "E", "O"], Some(length), None),
        Storage::Graphic { length, .. } => (&["G"], Some(length), None),
        Storage::Binary { length, .. } => (&["H", "5"], Some(length), None),
        Storage::Packed { digits, scale } | Storage::Zoned { digits, scale } => {
            (&["P", "S"], Some(digits), Some(scale))
        }
        Storage::Date { .. } => (&["L"], None, None),
        Storage::Time { .. } => (&["T"], None, None),
        Storage::Timestamp { .. } => (&["Z"], None, None),
        _ => (&[], None, None),
    };
    let repeats = |given: &str, own: Option<u32>| given.is_empty() || own.is_some_and(|own| given.parse() == Ok(own));
    let is_same = (spec.data_type.is_empty() || types.contains(&spec.data_type.as_str()))
        && repeats(&spec.length, length)
        && repeats(&spec.decimals, decimals);
    if is_same {
        Ok(operand)
    } else {
        Err(retyped(format!("columns 30 to 37 change its type from {}", operand.storage)))
    }
}

fn apply(mut operand: Operand, keyword: &Keyword) -> Result<Operand, Omitted> {
    match (keyword.name.as_str(), &operand.storage) {
        ("ALIAS" | "COLHDG" | "CONCAT" | "JREF" | "RENAME" | "SST" | "TEXT", _) | ("TIMFMT", Storage::Time { .. }) => {}
        // It changes no date, but how select/omit spells one.
        ("DATFMT", Storage::Date { .. }) => {
            operand.storage = Storage::date(Some(first_value(keyword).map_err(invalid)?)).map_err(retyped)?
        }
        ("CCSID", _) if ccsid(keyword).ok() == operand.ccsid => {}
        ("VARLEN", storage) if storage.is_varying() => {}
        (name @ ("CCSID" | "DATFMT" | "FLTPCN" | "TIMFMT" | "TRNTBL" | "VARLEN"), _) => {
            return Err(retyped(format!("{name} changes its values")));
        }
        (name, _) if PRESENTATION.contains(&name) => {}
        _ => return Err(invalid(unknown(keyword, "a field of a logical file"))),
    }
    Ok(operand)
}

/// A field's characters, and how many they are at most. Those of a whole number are its digits.
fn as_text(operand: &Operand) -> Result<(String, u32), Omitted> {
    match operand.storage {
        Storage::Char { length, .. } | Storage::Graphic { length, .. } => Ok((operand.sql.clone(), length)),
        Storage::Zoned { digits, .. } | Storage::Packed { digits, .. } => {
            Ok((format!("DIGITS({})", operand.sql), digits))
        }
        _ => Err(retyped(format!("it takes the bytes of a field of type {} as text", operand.storage))),
    }
}

/// The sign of a zoned number is in its last byte, where it makes the digit a letter.
fn signed(operand: &Operand) -> Option<Name> {
    if operand.storage.is_number() { operand.parts.last().copied() } else { operand.unsigned }
}

fn substring(whole: Operand, keyword: &Keyword, spec: &Specification) -> Result<Operand, Omitted> {
    let (text, room) = as_text(&whole)?;
    let number = |at: usize| keyword.values.get(at).map(|value| value.text());
    let (start, length) = (number(1).unwrap_or_default().parse(), number(2).unwrap_or(&spec.length).parse());
    let (start, length): (u32, u32) = match (start, length) {
        (Ok(start @ 1..), Ok(length @ 1..)) if start <= room && length <= room - start + 1 => (start, length),
        _ => return Err(invalid(format!("SST needs a start and a length within the field's {room} characters"))),
    };
    let storage = match whole.storage {
        Storage::Packed { .. } => return Err(retyped("SST takes the bytes of a packed field")),
        Storage::Graphic { .. } => Storage::Graphic { length, varying: false },
        _ => Storage::Char { length, varying: false },
    };
    let unsigned = signed(&whole).filter(|_| !whole.storage.is_number() || start - 1 + length == room);
    Ok(Operand { sql: format!("SUBSTR({text}, {start}, {length})"), storage, parts: vec![], unsigned, ..whole })
}

fn concatenation(parts: Vec<Operand>) -> Result<Operand, Omitted> {
    let [.., last] = &parts[..] else { return Err(invalid("CONCAT has no value")) };
    if parts.iter().any(|part| part.file != last.file) {
        return Err(invalid("CONCAT takes fields of several files"));
    }
    let (texts, lengths): (Vec<_>, Vec<_>) = parts.iter().map(as_text).collect::<Result<_, _>>()?;
    let (text, length) = (texts.join(" || "), lengths.into_iter().fold(0, u32::saturating_add));
    let varying = parts.iter().any(|part| part.storage.is_varying());
    let (sql, storage, unsigned) = if parts.iter().all(|part| part.storage.is_number()) {
        // Numbers make a number, with the sign of the last.
        let sql = format!("DECIMAL({text}) * CASE WHEN {} < 0 THEN -1 ELSE 1 END", last.sql);
        (sql, Storage::Zoned { digits: length, scale: 0 }, None)
    } else if matches!(last.storage, Storage::Graphic { .. }) {
        (text, Storage::Graphic { length, varying }, None)
    } else {
        (text, Storage::Char { length, varying }, parts.iter().find_map(signed))
    };
    let (nullable, ccsid) = (parts.iter().any(|part| part.nullable), parts.iter().find_map(|part| part.ccsid));
    // Parts of varying length can differ and still make the same text.
    let names = if varying { vec![] } else { parts.iter().flat_map(|part| part.parts.clone()).collect() };
    Ok(Operand { sql, storage, nullable, file: last.file, parts: names, unsigned, ccsid })
}
