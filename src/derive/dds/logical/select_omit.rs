//! Select/omit lines as one condition.

use super::format::{Format, Operand, invalid};
use crate::derive::dds::specification::{Specification, Value};
use crate::derive::library::Omitted;
use crate::derive::sql;
use crate::derive::table::{Literal, Storage};

const RELATIONS: [(&str, &str); 8] =
    [("EQ", "="), ("NE", "<>"), ("LT", "<"), ("NL", ">="), ("GT", ">"), ("NG", "<="), ("LE", "<="), ("GE", ">=")];

/// An S or O line with the lines that are ANDed to it. One without tests is ALL.
struct Group {
    selects: bool,
    tests: Vec<String>,
    /// A NULL can make a test neither true nor false.
    has_nulls: bool,
}

/// Which rows the groups from some point on select.
enum Rows {
    All,
    None,
    Where { sql: String, is_or: bool },
}

/// `None` if every row is selected.
pub fn condition(lines: &[Specification], format: &Format) -> Result<Option<String>, Omitted> {
    let mut groups: Vec<Group> = vec![];
    for spec in lines {
        if !spec.name_type.is_empty() {
            groups.push(Group { selects: spec.name_type == "S", tests: vec![], has_nulls: false });
        }
        let Some(group) = groups.last_mut() else { continue };
        group.add(spec, format).map_err(|(kind, cause)| (kind, format!("line {}: {cause}", spec.line)))?;
    }
    // A row that no group matches gets the opposite of the last. Going back from there lets the first match decide.
    let unmatched = if groups.last().is_some_and(|last| last.selects) { Rows::None } else { Rows::All };
    Ok(match groups.iter().rev().fold(unmatched, |later, group| group.before(later)) {
        Rows::All => None,
        Rows::None => Some("1 = 0".to_owned()),
        Rows::Where { sql, .. } => Some(sql),
    })
}

impl Group {
    fn before(&self, later: Rows) -> Rows {
        let tests = self.tests.join(" AND ");
        let fails = if self.has_nulls { format!("({tests}) IS NOT TRUE") } else { format!("NOT ({tests})") };
        let (sql, is_or) = match (self.selects, later) {
            (true, _) if tests.is_empty() => return Rows::All,
            (false, _) if tests.is_empty() => return Rows::None,
            (true, Rows::All) => return Rows::All,
            (false, Rows::None) => return Rows::None,
            (true, Rows::None) => (tests, false),
            (false, Rows::All) => (fails, false),
            (true, Rows::Where { sql, .. }) => (format!("{tests} OR {sql}"), true),
            (false, Rows::Where { sql, is_or: true }) => (format!("{fails} AND ({sql})"), false),
            (false, Rows::Where { sql, is_or: false }) => (format!("{fails} AND {sql}"), false),
        };
        Rows::Where { sql, is_or }
    }

    fn add(&mut self, spec: &Specification, format: &Format) -> Result<(), Omitted> {
        let [keyword] = &spec.keywords[..] else {
            return Err(invalid("a select/omit line needs one COMP, RANGE, VALUES or ALL"));
        };
        if keyword.name == "ALL" && !spec.name_type.is_empty() {
            return Ok(());
        }
        let field = format.operand(&spec.name, None)?;
        self.has_nulls |= field.nullable;
        let (subject, is_null) = (&field.sql, |value: &Value| matches!(value, Value::Word(word) if word == "*NULL"));
        let constant = |value: &Value| spelled(value, &field).map_err(invalid);
        let mut value = |value: &Value| match value {
            Value::Word(name) if Literal::number(name).is_none() => {
                let other = format.operand(name, None)?;
                self.has_nulls |= other.nullable;
                Ok(other.sql)
            }
            other => constant(other),
        };
        let test = match (keyword.name.as_str(), &keyword.values[..]) {
            ("COMP" | "CMP", [relation, other]) => {
                match RELATIONS.iter().find(|(word, _)| *word == relation.text()).map(|(_, operator)| *operator) {
                    Some("=") if is_null(other) => format!("{subject} IS NULL"),
                    Some("<>") if is_null(other) => format!("{subject} IS NOT NULL"),
                    Some(operator) if !is_null(other) => format!("{subject} {operator} {}", value(other)?),
                    _ => return Err(invalid(format!("COMP({} {}) is not understood", relation.text(), other.text()))),
                }
            }
            ("RANGE", [low, high]) => format!("{subject} BETWEEN {} AND {}", constant(low)?, constant(high)?),
            ("VALUES", values @ [_, ..]) => {
                let list = values.iter().filter(|one| !is_null(one)).map(constant).collect::<Result<Vec<_>, _>>()?;
                match (list.len(), list.join(", ")) {
                    (0, _) => format!("{subject} IS NULL"),
                    (count, list) if count < values.len() => format!("({subject} IN ({list}) OR {subject} IS NULL)"),
                    (_, list) => format!("{subject} IN ({list})"),
                }
            }
            (name, _) => return Err(invalid(format!("{name} is not understood here, or with these values"))),
        };
        self.tests.push(test);
        Ok(())
    }
}

fn spelled(constant: &Value, field: &Operand) -> Result<String, String> {
    match (constant, &field.storage) {
        (Value::Hex(digits), _) => Ok(format!("X{}", sql::string(digits)?)),
        (Value::Quoted(text), Storage::Date { format }) => {
            iso_date(text, format).map(|date| format!("'{date}'")).ok_or(format!("'{text}' is no date in its format"))
        }
        (Value::Quoted(text), _) => sql::string(text),
        (Value::Word(word), _) => match Literal::number(word) {
            Some(Literal::Number(number)) => Ok(number),
            _ => Err(format!("{word} is no number")),
        },
    }
}

fn iso_date(text: &str, format: &str) -> Option<jiff::civil::Date> {
    let parts: Vec<_> = text.trim().split(['-', '/', '.', ',', ' ']).collect();
    let year = |digits: &str| match (digits.len(), digits.parse::<i16>().ok()?) {
        (2, year @ 40..) => Some(1900 + year),
        (2, year @ 0..) => Some(2000 + year),
        (4, year) => Some(year),
        _ => None,
    };
    let [y, m, d] = match (format, &parts[..]) {
        ("jul", &[y, day]) => {
            return jiff::civil::Date::new(year(y)?, 1, 1).ok()?.with().day_of_year(day.parse().ok()?).build().ok();
        }
        (_, &[y, m, d]) if y.len() == 4 || format == "ymd" => [y, m, d],
        ("usa" | "mdy", &[m, d, y]) | ("eur" | "dmy", &[d, m, y]) => [y, m, d],
        _ => return None,
    };
    jiff::civil::Date::new(year(y)?, m.parse().ok()?, d.parse().ok()?).ok()
}
