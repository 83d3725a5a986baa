//! A map's expressions as PostgreSQL's SQL.

use std::collections::BTreeMap;

use super::sql::{column_type, identifier, list, literal};
use crate::schema::{CodePage, Expression, TableMap};

/// A condition on the map's own table. `row` stands before each column: nothing, or a name with its point.
pub fn condition(map: &TableMap, row: &str, condition: &Expression) -> String {
    render(condition, &map.target.schema, &|_, field| format!("{row}{}", identifier(&map.fields[field].name)))
}

/// The same for a database that may lack the functions. It is long, and matches no index.
pub fn condition_without_functions(map: &TableMap, condition: &Expression) -> String {
    spell(condition, None, &|_, field| identifier(&map.fields[field].name))
}

/// `column` spells a field, given the place of its table. `schema` has what [`create_functions`] made.
pub fn render(expression: &Expression, schema: &str, column: &dyn Fn(usize, usize) -> String) -> String {
    spell(expression, Some(schema), column)
}

fn spell(expression: &Expression, schema: Option<&str>, column: &dyn Fn(usize, usize) -> String) -> String {
    let sql = |inner: &Expression| spell(inner, schema, column);
    let all = |operands: &[Expression], separator| list(operands.iter().map(sql), separator);
    match expression {
        Expression::Field { table, field } => column(*table, *field),
        Expression::Number(digits) => digits.clone(),
        Expression::Literal(text, value_type) => format!("{}::{}", literal(text), column_type(*value_type)),
        Expression::Prefix(operator, operand) => format!("({operator} {})", sql(operand)),
        Expression::Postfix(operand, test) => format!("({} {test})", sql(operand)),
        Expression::Infix(first, rest) => {
            let rest = rest.iter().map(|(operator, operand)| format!(" {operator} {}", sql(operand)));
            format!("({}{})", sql(first), list(rest, ""))
        }
        Expression::Between(operands) => format!("({} BETWEEN {})", sql(&operands[0]), all(&operands[1..], " AND ")),
        Expression::In(operands) => format!("({} IN ({}))", sql(&operands[0]), all(&operands[1..], ", ")),
        Expression::Like(text, pattern) => format!("({} LIKE {} ESCAPE '')", sql(text), literal(pattern)),
        Expression::Case(arms, otherwise) => {
            let arms = arms.iter().map(|(when, then)| format!("WHEN {} THEN {}", sql(when), sql(then)));
            format!("CASE {} END", list(arms.chain(otherwise.iter().map(|last| format!("ELSE {}", sql(last)))), " "))
        }
        Expression::Decimal(number) => format!("{}::numeric", sql(number)),
        Expression::Padded(text, length) => format!("rpad({}, {length})", sql(text)),
        Expression::Trimmed(text, blanks) => format!("rtrim({}, {})", sql(text), literal(&blanks.concat())),
        Expression::Substring { text, start, length } => format!("substr({}, {start}, {length})", sql(text)),
        Expression::Digits { number, digits, scale } => {
            format!("lpad(trunc(abs({}::numeric) * 1e{scale})::text, {digits}, '0')", sql(number))
        }
        Expression::SortKey(text, Some(page)) => match schema {
            Some(schema) => format!("({}({}) COLLATE \"C\")", sort_key(schema, *page), sql(text)),
            None => format!("({} COLLATE \"C\")", ranked(&sql(text), *page)),
        },
        Expression::SortKey(text, None) => format!("({} COLLATE \"C\")", sql(text)),
    }
}

/// The statements that create the functions that the expressions call, unless the schema has them.
pub fn create_functions<'a>(schema: &str, expressions: impl IntoIterator<Item = &'a Expression>) -> String {
    let mut pages = BTreeMap::new();
    for expression in expressions {
        expression.visit(&mut |part| {
            if let Expression::SortKey(_, Some(page)) = part {
                pages.insert(page.ccsid(), *page);
            }
        });
    }
    list(pages.into_values().map(|page| create_sort_key(schema, page)), "")
}

fn sort_key(schema: &str, page: CodePage) -> String {
    format!("{}.ebcdic_{}", identifier(schema), page.ccsid())
}

/// Replaces each character by one that ranks as its byte does. Escapes keep control characters out of a dump.
fn ranked(text: &str, page: CodePage) -> String {
    let escaped = |letter: u32| format!("\\u{letter:04X}");
    let from = list(page.characters().map(|letter| escaped(letter.into())), "");
    let to = list((0x100..).zip(page.characters()).map(|(rank, _)| escaped(rank)), "");
    format!("translate({text}, E'{from}', E'{to}')")
}

fn create_sort_key(schema: &str, page: CodePage) -> String {
    let (function, body) = (format!("{}(text)", sort_key(schema, page)), format!("SELECT {}", ranked("$1", page)));
    let block = format!(
        "BEGIN IF to_regprocedure({}) IS NULL THEN
           CREATE FUNCTION {function} RETURNS text LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS {}; END IF; END",
        literal(&function),
        literal(&body)
    );
    format!("DO {};", literal(&block))
}
