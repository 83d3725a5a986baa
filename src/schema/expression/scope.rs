//! The columns that an expression may name.

use std::collections::HashMap;

use super::Expression;
use super::parser::Parser;
use super::typing::{Kind, Typed};
use crate::schema::map_file::names::default_name;
use crate::schema::table_map::TableMap;
use crate::schema::value::ValueType;

/// A map's table, T1, and those joined to it so far.
pub struct Scope<'a> {
    tables: Vec<Table<'a>>,
}

struct Table<'a> {
    map: &'a TableMap,
    /// The position in `fields` of each column, by its name in upper case; `None` if it is skipped.
    fields: HashMap<String, Option<usize>>,
    /// A row that the join does not find stands there with its defaults, as with JDFTVAL.
    has_defaults: bool,
}

impl<'a> Scope<'a> {
    pub fn new(map: &'a TableMap) -> Self {
        Self { tables: vec![Table::new(map)] }
    }

    /// Adds a table, and gives the condition that joins it.
    pub fn join(&mut self, map: &'a TableMap, on: &str, has_defaults: bool) -> Result<Expression, String> {
        self.tables.push(Table::new(map));
        let condition = self.condition(on)?;
        self.tables.iter_mut().skip(1).for_each(|table| table.has_defaults = has_defaults);
        Ok(condition)
    }

    pub fn condition(&self, text: &str) -> Result<Expression, String> {
        let mut parser = Parser::new(text, self)?;
        let condition = parser.expression()?.condition()?;
        parser.end().map(|()| condition)
    }

    /// A column of a view, with its name in PostgreSQL.
    pub fn view_column(&self, text: &str) -> Result<(String, Expression), String> {
        let mut parser = Parser::new(text, self)?;
        let value = parser.expression()?;
        let name = parser.alias()?.map(|alias| default_name(&alias)).or_else(|| value.name.clone());
        parser.end()?;
        Ok((name.filter(|name| !name.is_empty()).ok_or("it has no name: add AS and one")?, value.value()?))
    }

    /// `table` is a qualifier such as T2.
    pub(super) fn column(&self, table: Option<&str>, name: &str) -> Result<Typed, String> {
        let is_meant = |(place, _): &(usize, _)| table.is_none_or(|table| table == format!("T{}", place + 1));
        let mut found = self.tables.iter().enumerate().filter(is_meant).filter_map(|(place, table)| {
            let upper = name.to_uppercase();
            Some((place, table, *table.fields.get(&upper).or_else(|| table.fields.get(&format!("\"{upper}\"")))?))
        });
        let name = format!("{}{name:.128}", table.map(|table| format!("{table:.10}.")).unwrap_or_default());
        let name = name.escape_debug();
        match (found.next(), found.next()) {
            (None, _) => Err(format!("{name} is not among the columns: use a column's `name`")),
            (Some(_), Some(_)) => Err(format!("{name} is in several tables: say which, as in T1.{name}")),
            (Some((_, _, None)), _) => Err(format!("{name} is skipped: remove its `skip`")),
            (Some((place, table, Some(field))), _) => table.field(place, field),
        }
    }
}

impl<'a> Table<'a> {
    fn new(map: &'a TableMap) -> Self {
        let mut positions = 0..;
        let columns = map.columns.iter();
        let fields =
            columns.map(|column| (column.name.to_uppercase(), if column.skip { None } else { positions.next() }));
        Self { map, fields: fields.collect(), has_defaults: false }
    }

    fn field(&self, table: usize, position: usize) -> Result<Typed, String> {
        let field = &self.map.fields[position];
        let column = &self.map.columns[field.column.unwrap_or_default()];
        let mut expression = Expression::Field { table, field: position };
        let default = match (&field.default, field.value_type) {
            _ if !self.has_defaults => None,
            (Some(default), _) => Some(default.as_str()),
            _ if column.nullable && !field.default_current => None,
            (None, ValueType::Text) => Some(""),
            (None, ValueType::Date | ValueType::Time | ValueType::Timestamp | ValueType::Bytea) => {
                return Err(format!(
                    "{} has no constant for a row that the join misses: give it a `default`",
                    column.name
                ));
            }
            (None, _) => Some("0"),
        };
        if let Some(default) = default {
            let key = Box::new(Expression::Field { table, field: self.map.key[0] });
            let missed =
                (Expression::Postfix(key, "IS NULL"), Expression::Literal(default.to_owned(), field.value_type));
            expression = Expression::Case(vec![missed], Some(Box::new(expression)));
        }
        Ok(Typed { expression, kind: Kind::of(column.encoding), name: Some(field.name.clone()) })
    }
}
