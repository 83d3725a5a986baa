//! A column's definition.

use super::cursor::Cursor;
use super::lexer::{Statements, Token};
use super::{constraint, data_type};
use crate::derive::declaration::{Declaration, Object};
use crate::derive::omission::Kind;
use crate::derive::table::{Field, Literal, NO_CCSID, Storage};
use crate::error::Result;
use crate::name::Name;
use crate::schema::Generated;

/// Clauses that change neither the layout nor the values.
const HARMLESS: [&str; 7] =
    ["NORMALIZED", "NOT NORMALIZED", "IMPLICITLY HIDDEN", "NOT HIDDEN", "FOR SBCS DATA", "NULL", "WITHOUT TIME ZONE"];
/// The words that can follow a DEFAULT that has no value.
const CLAUSES: [&str; 16] = [
    ",",
    ")",
    "NOT",
    "CONSTRAINT",
    "PRIMARY",
    "UNIQUE",
    "CHECK",
    "REFERENCES",
    "CCSID",
    "FOR",
    "IMPLICITLY",
    "ALLOCATE",
    "FIELDPROC",
    "ADD",
    "ALTER",
    "BEFORE",
];

#[derive(Clone)]
pub struct Column {
    pub sql_name: String,
    /// Its name is blank until the system name is known.
    pub field: Field,
}

pub fn read(sql: &mut Cursor, declarations: &mut Vec<(usize, Declaration)>) -> Result<Column> {
    let sql_name = sql.identifier()?;
    let is_named = !sql.sees(&["FOR EACH ROW"]) && sql.eat_any(&["FOR COLUMN", "FOR"]);
    let name = if is_named { system_name(sql)? } else { Name::BLANK };
    let generated_only = sql.sees(&["GENERATED", "FOR EACH ROW", "NOT NULL"]);
    let generated = sql.sees(&["ROWID"]).then_some(Generated::Always);
    let default = generated.is_none().then_some(Literal::Null);
    let (storage, ccsid) =
        if generated_only { (Storage::Timestamp { digits: 6 }, None) } else { data_type::read(sql)? };
    let field = Field { ccsid, nullable: true, generated, default, ..Field::new(name, storage) };
    let mut column = Column { sql_name, field };
    let start = *sql;
    let (mut timestamp_implied, mut has_type_default, mut is_bit_data) = (false, false, false);
    loop {
        let mut ahead = *sql;
        has_type_default |= ahead.eat_any(&["WITH DEFAULT", "DEFAULT"]) && lacks_value(&ahead);
        timestamp_implied |= sql.sees(&["FOR EACH ROW"]);
        is_bit_data |= sql.sees(&["FOR BIT DATA"]);
        let line = sql.line();
        declarations.extend(other_counting(*sql, &column.sql_name).map(|declaration| (line, declaration)));
        if !clause(sql, &mut column.field)? {
            let Some(constraint) = constraint::read(sql, Some(&column.sql_name))? else { break };
            declarations.push((line, constraint));
        }
    }
    // Only a row change timestamp may leave out its type.
    if generated_only && !timestamp_implied {
        return Err(start.unexpected("a built-in data type"));
    }
    // A nullable column with a bare DEFAULT may get NULL instead.
    if !column.field.nullable && has_type_default {
        let Field { storage, default, new_rows_only, .. } = &mut column.field;
        *default = if is_bit_data { Some(Literal::Blanks) } else { storage.own_default() };
        *new_rows_only = storage.blank().is_none();
    } else if !column.field.nullable {
        column.field.default.take_if(|default| *default == Literal::Null);
    }
    Ok(column)
}

/// The number that follows `words` among the options of an identity.
fn identity_option(options: &[(usize, Token)], words: &str) -> Option<i64> {
    let mut sql = Cursor::new(options);
    while !sql.eat(words) {
        sql.advance()?;
    }
    whole_number(&mut sql)
}

pub fn whole_number(sql: &mut Cursor) -> Option<i64> {
    if let Ok(Some(Literal::Number(number))) = default(sql) { number.parse().ok() } else { None }
}

/// Names an identity that comes next, if it does not count as the replica's will: by 1, to the end of its type.
fn other_counting(mut sql: Cursor, column: &str) -> Option<Declaration> {
    let options = sql.eat("AS IDENTITY").then(|| sql.group().ok())??;
    let step = identity_option(options, "INCREMENT BY").filter(|&step| step != 1);
    let most = identity_option(options, "MAXVALUE")
        .filter(|most| ![i16::MAX.into(), i32::MAX.into(), i64::MAX].contains(most));
    let cycle = options.iter().position(|(_, token)| token.is("CYCLE"));
    let cycles = cycle.is_some_and(|at| options[..at].last().is_none_or(|(_, before)| !before.is("NO")));
    let ways = [
        step.map(|step| format!(" by {step}")),
        most.map(|most| format!(" up to {most}")),
        cycles.then(|| " in a cycle".to_owned()),
    ];
    let ways = Some(ways.into_iter().flatten().collect::<String>()).filter(|ways| !ways.is_empty())?;
    let cause = format!("{column} counts{ways}, and in the replica by 1 to the end of its type");
    Some(Declaration { name: None, object: Object::Omitted(Kind::Default, cause) })
}

/// The name after FOR COLUMN or FOR SYSTEM NAME.
pub fn system_name(sql: &mut Cursor) -> Result<Name> {
    let start = *sql;
    let name = sql.identifier()?;
    super::names::as_system_name(&name).ok_or_else(|| start.fault(format!("{name} is too long for a system name")))
}

/// Reads one clause of a column, if one comes next.
pub fn clause(sql: &mut Cursor, field: &mut Field) -> Result<bool> {
    if sql.eat("NOT NULL") {
        field.nullable = false;
    } else if sql.eat("CCSID") {
        field.ccsid = Some(sql.number()?);
    } else if sql.eat("FOR BIT DATA") {
        match field.storage {
            Storage::Char { length, varying } => field.storage = Storage::Binary { length, varying },
            _ => field.ccsid = Some(NO_CCSID),
        }
    } else if sql.eat("FOR MIXED DATA") {
        if let Storage::Char { length, varying } = field.storage {
            field.storage = Storage::Mixed { length, varying };
        }
    } else if sql.eat_any(&["WITH DEFAULT", "DEFAULT"]) {
        field.default = default(sql)?;
    } else if sql.eat("AS IDENTITY") {
        (field.identity, field.nullable, field.default) = (true, false, None);
        field.generated.get_or_insert(Generated::Always);
        field.next_value = identity_option(sql.group()?, "START WITH").filter(|&start| start > 1);
    } else if sql.eat("ALLOCATE") {
        sql.skip_group()?;
    } else if sql.eat_any(&["AS ROW BEGIN", "AS ROW END", "AS TRANSACTION START ID"])
        || (sql.sees(&["AS ("]) && sql.eat("AS"))
    {
        (field.generated, field.default) = (Some(Generated::Expression), None);
        sql.skip_group()?;
    } else if sql.eat("GENERATED BY DEFAULT") {
        (field.generated, field.default) = (Some(Generated::ByDefault), None);
    } else if sql.eat("GENERATED ALWAYS") {
        (field.generated, field.default) = (Some(Generated::Always), None);
    } else if sql.eat("FOR EACH ROW ON UPDATE AS ROW CHANGE TIMESTAMP") {
        (field.generated, field.default) = (field.generated.or(Some(Generated::Always)), None);
    } else if sql.sees(&["FIELDPROC"]) {
        return Err(sql.fault("FIELDPROC stores encoded values, whose layout the DDL does not give"));
    } else {
        return Ok(sql.eat_any(&HARMLESS));
    }
    Ok(true)
}

fn lacks_value(after_default: &Cursor) -> bool {
    after_default.peek().is_none() || after_default.sees(&CLAUSES)
}

/// A default as the catalog spells it.
pub fn default_of(text: &str) -> Literal {
    let parsed = || {
        let statement = Statements::new(text).next_statement().ok()??;
        let mut sql = Cursor::new(&statement);
        default(&mut sql).ok()?.filter(|_| sql.peek().is_none())
    };
    Literal::number(text).or_else(parsed).unwrap_or_else(|| Literal::Other(text.to_owned()))
}

/// The value after DEFAULT, if there is one.
fn default(sql: &mut Cursor) -> Result<Option<Literal>> {
    if lacks_value(sql) {
        return Ok(None);
    }
    if sql.eat("NULL") {
        return Ok(Some(Literal::Null));
    }
    if sql.sees(&["("]) {
        return sql.skip_group().map(|()| Some(Literal::Other("an expression".to_owned())));
    }
    if let Ok(text) = sql.clone().text() {
        sql.text()?;
        return Ok(Some(Literal::Text(text.to_owned())));
    }
    if sql.sees(&["TRUE", "FALSE"]) {
        return Ok(sql.advance().map(|token| Literal::Boolean(token.is("TRUE"))));
    }
    let mut number = String::new();
    while let Some(token) = sql.peek() {
        match token {
            Token::Symbol(sign @ ('+' | '-' | '.')) => number.push(*sign),
            Token::Word(digits) if digits.starts_with(|c: char| c.is_ascii_digit()) => number.push_str(digits),
            _ => break,
        }
        sql.advance();
    }
    if !number.is_empty() {
        return Ok(Literal::number(&number).or(Some(Literal::Other(number))));
    }
    if sql.eat_any(&["X", "BX"]) {
        return Ok(Some(Literal::Hex(sql.text()?.to_owned())));
    }
    if sql.eat_any(&["GX", "UX"]) {
        return sql.text().map(|_| Some(Literal::Other("a graphic constant in hex".to_owned())));
    }
    // What is left: a special register or a cast.
    let name = if sql.eat("CURRENT") { "CURRENT_" } else { "" }.to_owned() + &sql.path()?.join(".");
    sql.skip_group()?;
    let current = ["DATE", "TIME", "TIMESTAMP"].into_iter().find(|kind| name.strip_prefix("CURRENT_") == Some(kind));
    Ok(Some(current.map_or(Literal::Other(name), Literal::Current)))
}
