//! As much of Db2's SELECT as jrnsync uses, with the limits that make its queries awkward.

use std::collections::HashMap;

use super::datum::Datum;
use super::writer::ebcdic;

const MAX_HEX_BYTES: usize = 16_336;

#[derive(Clone)]
pub struct Failure {
    pub state: Option<&'static str>,
    pub text: String,
}

impl Failure {
    pub fn plain(text: &str) -> Self {
        Self { state: None, text: text.to_owned() }
    }

    pub fn sql(state: &'static str, text: &str) -> Self {
        Self { state: Some(state), text: text.to_owned() }
    }
}

pub type Fields = HashMap<String, Datum>;

pub struct Select<'a> {
    /// Each expression, and its name.
    pub list: Vec<(&'a str, &'a str)>,
    pub from: &'a str,
    conditions: Vec<&'a str>,
    pub most: usize,
}

impl<'a> Select<'a> {
    /// Rows keep the order that the test gave them, whatever ORDER BY says.
    pub fn parse(sql: &'a str) -> Self {
        let sql = sql.trim_start_matches("SELECT ").trim_end_matches(" WITH CS").trim_end_matches(" FOR READ ONLY");
        let (sql, most) = cut(sql.trim_end_matches(" ROWS ONLY"), " FETCH FIRST ");
        let (sql, conditions) = cut(cut(sql, " ORDER BY ").0, " WHERE ");
        let (list, from) = cut(sql, " FROM ");
        let named = |item| (cut(item, " AS ").0, cut(item, " AS ").1.unwrap_or(item));
        Self {
            list: split(list, ",").into_iter().map(named).collect(),
            from: from.unwrap_or_default(),
            conditions: conditions.map_or(Vec::new(), |conditions| split(conditions, " AND ")),
            most: most.map_or(usize::MAX, |most| most.parse().unwrap()),
        }
    }

    /// Each row is joined with the `starts`, if there are any.
    pub fn run(&self, rows: impl Iterator<Item = Fields>, starts: &[usize]) -> Result<Vec<Vec<Datum>>, Failure> {
        let mut result = Vec::new();
        for mut row in rows {
            let mut wanted = result.len() < self.most;
            if !wanted {
                break;
            }
            for condition in &self.conditions {
                wanted &= holds(condition, &row)?;
            }
            for index in (0..starts.len().max(1)).filter(|_| wanted) {
                row.extend(starts.get(index).map(|start| ("SLICE_START".to_owned(), Datum::text(start))));
                let cells = self.list.iter().map(|(expression, _)| evaluate(expression, &row));
                result.push(cells.collect::<Result<Vec<_>, _>>()?);
            }
        }
        if self.list[0].0.contains("MIN(") {
            let least = result.into_iter().min_by_key(|row| row[0].shown().map(|text| text.parse::<u64>().ok()));
            return Ok(vec![least.unwrap_or(vec![Datum::Null])]);
        }
        Ok(result)
    }
}

/// The rows of a recursive `WITH SLICES`, last first since no order is promised, and the query that follows it.
pub fn slice_starts(sql: &str) -> (Vec<usize>, &str) {
    let Some(rest) = sql.strip_prefix("WITH SLICES (SLICE_START) AS ") else { return (Vec::new(), sql) };
    let (recursion, query) = rest.split_at(rest.find(") SELECT ").unwrap() + 2);
    let numbers: Vec<usize> = recursion.split([' ', ')']).filter_map(|word| word.parse().ok()).collect();
    let [first, step, bound] = numbers[..] else { panic!("the stand-in does not understand {recursion}") };
    let mut starts: Vec<_> =
        std::iter::successors(Some(first), |&start| (start < bound).then(|| start + step)).collect();
    starts.reverse();
    (starts, query)
}

fn holds(condition: &str, row: &Fields) -> Result<bool, Failure> {
    let value = |expression| evaluate(expression, row).map(|datum| datum.shown().map(String::from));
    let number = |expression| Ok(value(expression)?.map(|text| text.parse::<u64>().unwrap()));
    if let (left, Some(list)) = cut(condition, " IN ") {
        let left = value(left)?;
        return Ok(split(&list[1..list.len() - 1], ",").into_iter().any(|item| left == Some(unquote(item))));
    }
    match (cut(condition, " = "), cut(condition, " > ")) {
        ((left, Some(right)), _) => Ok(value(left)? == value(right)?),
        (_, (left, Some(right))) => Ok(number(left)? > number(right)?),
        _ => Err(not_understood(condition)),
    }
}

fn evaluate(expression: &str, row: &Fields) -> Result<Datum, Failure> {
    if expression.starts_with('\'') || expression.parse::<u64>().is_ok() {
        return Ok(Datum::Text(unquote(expression)));
    }
    if let Some(digits) = expression.strip_prefix("BX'") {
        return hex::decode(digits.trim_end_matches('\'')).map(Datum::Bytes).map_err(|_| not_understood(expression));
    }
    if let Some(datum) = row.get(&unquote(expression)) {
        return Ok(datum.clone());
    }
    let call = expression.strip_suffix(')').and_then(|call| call.split_once('('));
    let (function, arguments) =
        call.ok_or_else(|| Failure::sql("42703", &format!("Column {expression} not found.")))?;
    let arguments = split(cut(arguments, " AS ").0, ",");
    let number = |index: usize| match evaluate(arguments[index], row) {
        Ok(Datum::Text(digits)) => digits.parse::<usize>().unwrap(),
        _ => panic!("{} is no number", arguments[index]),
    };
    let part = |bytes: &[u8], unit: usize| {
        let [start, length] = [1, 2].map(|index| number(index) * unit);
        let mut part: Vec<_> = bytes.iter().skip(start - unit).take(length).copied().collect();
        // SUBSTR pads to the length asked for; SUBSTRING does not.
        part.resize(if function == "SUBSTR" { length } else { part.len() }, 0x40);
        part
    };
    Ok(match (function, evaluate(arguments[0], row)?) {
        (_, absent @ (Datum::Null | Datum::Unmappable)) => absent,
        ("CAST", datum) => match cast_type(expression) {
            Some(("VARBINARY", room)) => Datum::Bytes(binary(&datum, room).ok_or_else(|| not_understood(expression))?),
            Some(("BLOB", room)) => Datum::Blob(binary(&datum, room).ok_or_else(|| not_understood(expression))?.into()),
            _ => datum,
        },
        ("VARBINARY", datum) => Datum::Bytes(binary(&datum, usize::MAX).ok_or_else(|| not_understood(expression))?),
        ("BLOB", Datum::Clob(bytes)) | ("XMLSERIALIZE", Datum::Xml(bytes)) => Datum::Blob(bytes),
        ("LENGTH", Datum::Blob(bytes)) => Datum::text(bytes.len()),
        ("SUBSTRING", Datum::Blob(bytes)) => Datum::Blob(part(&bytes, 1).into()),
        ("MIN", datum) | ("VARCHAR" | "CHAR", datum @ Datum::Text(_)) => datum,
        ("VARCHAR", datum) if datum.bytes().is_none() => Datum::text(datum.shown().unwrap()),
        ("HEX", Datum::Bytes(bytes) | Datum::Graphic(bytes)) if bytes.len() <= MAX_HEX_BYTES => {
            Datum::Text(hex::encode_upper(bytes))
        }
        ("LENGTH", Datum::Bytes(bytes)) => Datum::text(bytes.len()),
        ("LENGTH", Datum::Graphic(bytes)) => Datum::text(bytes.len() / 2),
        ("SUBSTR" | "SUBSTRING", Datum::Bytes(bytes)) => Datum::Bytes(part(&bytes, 1)),
        ("SUBSTR", Datum::Graphic(bytes)) => Datum::Graphic(part(&bytes, 2)),
        _ => return Err(not_understood(expression)),
    })
}

/// The type that a `CAST` gives, and its length.
pub fn cast_type(expression: &str) -> Option<(&str, usize)> {
    let (name, rest) = cut(expression.strip_prefix("CAST(")?.strip_suffix(')')?, " AS ").1?.split_once('(')?;
    let length = rest.split_once(')')?.0;
    let shift = ["K", "M", "G"].iter().position(|unit| length.ends_with(unit)).map_or(0, |index| 10 * (index + 1));
    Some((name, length.trim_end_matches(['K', 'M', 'G']).parse::<usize>().ok()? << shift))
}

/// A string's bytes, cut in silence.
fn binary(datum: &Datum, room: usize) -> Option<Vec<u8>> {
    match datum {
        Datum::Text(text) => Some(ebcdic(text).into_iter().take(room).collect()),
        Datum::Xml(_) => None,
        _ => datum.bytes().map(|bytes| bytes[..bytes.len().min(room)].to_vec()),
    }
}

pub fn not_understood(sql: &str) -> Failure {
    Failure::sql("42601", &format!("The stand-in does not understand {sql}"))
}

/// The text of a constant or a delimited identifier.
pub fn unquote(text: &str) -> String {
    match text.chars().next() {
        Some('\'') => text[1..text.len() - 1].replace("''", "'"),
        Some('"') => text[1..text.len() - 1].replace("\"\"", "\""),
        _ => text.to_owned(),
    }
}

/// Cuts at the first separator outside quotes and brackets.
pub fn cut<'a>(text: &'a str, separator: &str) -> (&'a str, Option<&'a str>) {
    let (mut depth, mut quote) = (0, None);
    for (index, letter) in text.char_indices() {
        match (quote, letter) {
            (Some(open), _) => quote = (open != letter).then_some(open),
            _ if depth == 0 && text[index..].starts_with(separator) => {
                return (text[..index].trim(), Some(text[index + separator.len()..].trim()));
            }
            (None, '\'' | '"') => quote = Some(letter),
            (None, '(') => depth += 1,
            (None, ')') => depth -= 1,
            _ => {}
        }
    }
    (text.trim(), None)
}

pub fn split<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let parts = std::iter::successors(Some(cut(text, separator)), |(_, rest)| rest.map(|rest| cut(rest, separator)));
    parts.map(|(part, _)| part).collect()
}
