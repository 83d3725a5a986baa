//! Tables from Db2 for i DDL. All scripts of a run are read as one, since keys and labels often have a file of their
//! own.

mod column;
mod condition;
mod constraint;
mod cursor;
mod data_type;
mod definition;
mod index;
mod index_statements;
mod indexes;
mod lexer;
mod names;
mod undefined;
mod unmapped;

use std::collections::HashMap;

pub use self::column::default_of;
pub use self::condition::Condition;
use self::cursor::Cursor;
use self::definition::Definition;
use self::indexes::{Indexes, NewName};
use self::lexer::{Statement, Statements};
use self::names::Generator;
pub use self::names::as_system_name;
use self::undefined::Undefined;
use super::Findings;
use super::declaration::{Declaration, Qualified};
use super::table::label;
use crate::error::Result;
use crate::name::Name;

const CREATE_TABLE: [&str; 2] = ["CREATE TABLE", "CREATE OR REPLACE TABLE"];
/// The words that an SQL statement can start with. A statement that starts with one, and is not handled, is skipped.
const FIRST_WORDS: [&str; 26] = [
    "ALTER", "BEGIN", "CALL", "CL", "COMMENT", "COMMIT", "CONNECT", "CREATE", "DECLARE", "DELETE", "DROP", "GRANT",
    "INSERT", "LABEL", "MERGE", "REFRESH", "RENAME", "REVOKE", "ROLLBACK", "SELECT", "SET", "STOP", "TRUNCATE",
    "UPDATE", "VALUES", "WITH",
];

/// Whether the text starts with the first word of an SQL statement.
pub fn recognize(text: &str) -> bool {
    matches!(Statements::new(text).token(), Ok(Some(first)) if Cursor::new(std::slice::from_ref(&first)).sees(&FIRST_WORDS))
}

#[derive(Default)]
pub struct Script {
    tables: Vec<Entry>,
    /// Where each SQL name and system name is in `tables`, in any schema.
    places: HashMap<String, Vec<usize>>,
    indexes: Indexes,
    undefined: Undefined,
    /// Of the tables that name no schema.
    library: Option<Name>,
    /// What is declared on tables that no script creates, or on none.
    elsewhere: Vec<(Option<Qualified>, Declaration)>,
    schema: Option<String>,
    /// Statements about tables that were not defined yet, with their file and its current schema.
    waiting: Vec<(String, Option<String>, Statement)>,
}

struct Entry {
    definition: Definition,
    state: State,
    /// The file that creates it.
    file: String,
    /// The other files that alter it, in the order read.
    altered_in: Vec<String>,
}

#[derive(PartialEq)]
enum State {
    Defined,
    Dropped,
    /// A statement about it was not understood, so it gets no map.
    Failed,
}

enum Outcome {
    Done,
    UnknownTable(String),
}

impl Script {
    pub fn new(library: Option<Name>) -> Self {
        Self { library, ..Self::default() }
    }

    pub fn read(&mut self, file: &str, text: &str, findings: &mut Findings) {
        self.schema = None;
        let (first_table, first_waiting) = (self.tables.len(), self.waiting.len());
        let mut statements = Statements::new(text);
        loop {
            match statements.next_statement() {
                Ok(Some(statement)) => match self.run(file, &statement) {
                    Ok(Outcome::Done) => {}
                    Ok(Outcome::UnknownTable(_)) => {
                        self.waiting.push((file.to_owned(), self.schema.clone(), statement))
                    }
                    Err(error) => findings.problems.push(error.at(file)),
                },
                Ok(None) => break,
                Err(error) => {
                    // The part that cannot be read may have changed any of the file's tables.
                    self.tables[first_table..].iter_mut().for_each(|entry| entry.state = State::Failed);
                    findings.problems.push(error.at(file));
                    break;
                }
            }
        }
        // An ALTER that comes before its table's CREATE in one file was meant for an older table, so it is skipped.
        for (file, schema, statement) in self.waiting.split_off(first_waiting) {
            let mut sql = Cursor::new(&statement);
            if !(sql.eat("ALTER TABLE") && sql.qualified().is_ok_and(|name| self.find_in(&file, &name).is_some())) {
                self.waiting.push((file, schema, statement));
            }
        }
    }

    pub fn finish(mut self, findings: &mut Findings) {
        self.find_tables_of_indexes();
        for (file, schema, statement) in std::mem::take(&mut self.waiting) {
            self.schema = schema;
            let mut sql = Cursor::new(&statement);
            match self.run(&file, &statement) {
                // Labels and comments are also given to views.
                Ok(Outcome::UnknownTable(name))
                    if !sql.eat_any(&["LABEL", "COMMENT"]) && !self.alter_undefined(sql) =>
                {
                    let line = sql.line();
                    findings
                        .notes
                        .push(format!("{file}: line {line}: passed over, since no script given creates {name}"));
                }
                Ok(_) => {}
                Err(error) => findings.problems.push(error.at(file)),
            }
        }
        self.declare_indexes(findings);
        findings.declarations.append(&mut self.elsewhere);
        findings.declarations.extend(self.undefined.finish());
        let mut names = Generator::avoiding(self.tables.iter().filter_map(|entry| entry.definition.system_name));
        for Entry { definition, state, altered_in, .. } in self.tables {
            let origin = definition.origin.clone();
            if altered_in.len() > 1 {
                let (table, files) = (&definition.sql_name, altered_in.join(", "));
                findings
                    .notes
                    .push(format!("{table} is altered by {files}: if they ran in another order, name them in that"));
            }
            match state {
                State::Defined => findings.add(definition.into_table(&mut names).map_err(|error| error.at(origin))),
                State::Dropped => {
                    findings.passed_over.push(format!("{origin}: {} is dropped again", definition.sql_name))
                }
                State::Failed => {}
            }
        }
    }

    fn alter_undefined(&mut self, mut sql: Cursor) -> bool {
        let table = sql.eat("ALTER TABLE").then(|| sql.qualified().ok()).flatten();
        table.map(|table| self.in_schema(table)).is_some_and(|table| self.undefined.alter(table, sql))
    }

    fn in_schema(&self, name: Qualified) -> Qualified {
        Qualified { schema: name.schema.or_else(|| self.schema.clone()), ..name }
    }

    fn run(&mut self, file: &str, statement: &Statement) -> Result<Outcome> {
        let sql = &mut Cursor::new(statement);
        if sql.eat_any(&CREATE_TABLE) {
            self.create(file, Cursor::new(statement).sees(&["CREATE OR REPLACE"]), sql)?;
        } else if sql.eat("ALTER TABLE") {
            return self.alter(file, sql);
        } else if let Some(index) = index::read(*sql) {
            self.refuse_definitions_inside(statement)?;
            self.create_index(file, index, sql.line());
        } else if sql.eat_any(&["LABEL ON TABLE", "COMMENT ON TABLE"]) {
            return self.change(sql.qualified()?, |table| {
                sql.expect("IS")?;
                table.comment = label(sql.text()?);
                end(sql)
            });
        } else if sql.sees(&["LABEL ON COLUMN", "COMMENT ON COLUMN"]) || labels_columns(*sql) {
            return self.describe_columns(sql);
        } else if sql.eat_any(&["RENAME TABLE", "RENAME"]) && !sql.eat("INDEX") {
            return self.rename(sql);
        } else {
            self.other(file, statement)?;
        }
        Ok(Outcome::Done)
    }

    fn refuse_definitions_inside(&mut self, statement: &Statement) -> Result<()> {
        let mut ahead = Cursor::new(statement);
        while !lexer::is_routine(statement) && ahead.advance().is_some() {
            if ahead.sees(&CREATE_TABLE) || ahead.sees(&["ALTER TABLE"]) {
                let (start, mut altered) = (Cursor::new(statement).line(), ahead);
                if altered.eat("ALTER TABLE")
                    && let Some(place) = self.find(&altered.qualified()?)
                {
                    self.tables[place].state = State::Failed;
                }
                return Err(ahead.fault(format!(
                    "this definition is inside the statement or text that starts on line {start}: end that with a \
                     semicolon, or move the definition out of it"
                )));
            }
        }
        Ok(())
    }

    fn other(&mut self, file: &str, statement: &Statement) -> Result<()> {
        self.refuse_definitions_inside(statement)?;
        let sql = &mut Cursor::new(statement);
        if sql.eat_any(&["SET SCHEMA", "SET CURRENT SCHEMA", "SET CURRENT_SCHEMA"]) {
            sql.eat("=");
            self.schema = match sql.sees(&["DEFAULT", "USER", "SESSION_USER", "SYSTEM_USER"]) {
                true => None,
                false => sql.text().map(str::to_owned).or_else(|_| sql.identifier()).ok(),
            };
        } else if sql.eat_any(&["DROP TABLE IF EXISTS", "DROP TABLE"]) {
            // A DROP in another file, such as a clean-up script, does not remove a definition.
            if let Some(place) = self.find_in(file, &sql.qualified()?) {
                self.tables[place].state = State::Dropped;
            }
        } else if sql.eat_any(&["DROP INDEX IF EXISTS", "DROP INDEX"]) {
            let index = self.in_schema(sql.qualified()?);
            self.indexes.remove(file, index);
        } else if sql.eat("RENAME INDEX") {
            let index = self.in_schema(sql.qualified()?);
            self.indexes.rename(file, index, NewName::read(sql)?);
        } else if let Some((declaration, table)) = unmapped::read(*sql) {
            self.elsewhere.push((table, declaration));
        } else if !sql.sees(&FIRST_WORDS) {
            return Err(sql.unexpected("the start of an SQL statement"));
        }
        Ok(())
    }

    fn create(&mut self, file: &str, keeps_indexes: bool, sql: &mut Cursor) -> Result<()> {
        let origin = format!("{file}: line {}", sql.line());
        let name = self.in_schema(sql.qualified()?);
        // A later definition in the same script replaces the earlier. Across files the two clash.
        let replaced = self.find_in(file, &name).filter(|&place| self.tables[place].definition.schema == name.schema);
        let is_temporary = matches!(name.schema.as_deref(), Some("QTEMP" | "SESSION"));
        let mut definition = Definition::new(origin, name);
        let result = definition.create(sql, |sql| {
            let start = *sql;
            let model = sql.qualified()?;
            let entry =
                self.find(&model).map(|place| &self.tables[place]).filter(|entry| entry.state == State::Defined);
            let missing = || start.fault(format!("LIKE needs the definition of {} before it", model.name));
            entry.map(|entry| &entry.definition).ok_or_else(missing)
        });
        if is_temporary {
            return Ok(());
        }
        let state = if result.is_ok() { State::Defined } else { State::Failed };
        let entry = Entry { definition, state, file: file.to_owned(), altered_in: vec![] };
        match replaced {
            Some(place) => {
                self.tables[place] = entry;
                self.indexes.remove_of(place, |_| !keeps_indexes);
            }
            None => self.tables.push(entry),
        }
        self.register(replaced.unwrap_or(self.tables.len() - 1));
        result
    }

    fn register(&mut self, place: usize) {
        let definition = &self.tables[place].definition;
        for name in definition.system_name.map(String::from).into_iter().chain([definition.sql_name.clone()]) {
            let places = self.places.entry(name).or_default();
            if places.last() != Some(&place) {
                places.push(place);
            }
        }
    }

    /// The latest table of that name, unless the two name different schemas.
    fn find(&self, name: &Qualified) -> Option<usize> {
        let schema = name.schema.as_ref().or(self.schema.as_ref());
        self.places.get(&name.name)?.iter().rev().copied().find(|&place| {
            let Entry { definition, state, .. } = &self.tables[place];
            *state != State::Dropped && schema.zip(definition.schema.as_ref()).is_none_or(|(wanted, own)| wanted == own)
        })
    }

    /// The same for a key, which must not come from a namesake: a table without a schema is in the run's library.
    fn find_surely(&self, name: &Qualified) -> Option<usize> {
        let schema = name.schema.as_deref().or(self.schema.as_deref());
        let is_ours = schema.is_none_or(|schema| as_system_name(schema) == self.library);
        self.find(name).filter(|&place| is_ours || self.tables[place].definition.schema.is_some())
    }

    fn find_in(&self, file: &str, name: &Qualified) -> Option<usize> {
        self.find(name).filter(|&place| self.tables[place].file == file)
    }

    fn alter(&mut self, file: &str, sql: &mut Cursor) -> Result<Outcome> {
        let name = sql.qualified()?;
        let place = self.find(&name);
        if place != self.find_surely(&name) && undefined::only_adds_constraints(*sql) {
            let table = self.in_schema(name);
            self.undefined.alter(table, *sql);
            return Ok(Outcome::Done);
        }
        if let Some(entry) = place.map(|place| &mut self.tables[place])
            && entry.file != file
            && entry.altered_in.last().is_none_or(|last| last != file)
        {
            entry.altered_in.push(file.to_owned());
        }
        let outcome = self.change(name, |table| table.alter(sql));
        if let Some(place) = place {
            for dropped in self.tables[place].definition.dropped_names.drain(..) {
                self.indexes.remove_of(place, |index| index.uses(|name| name == dropped));
            }
        }
        outcome
    }

    fn change(&mut self, name: Qualified, change: impl FnOnce(&mut Definition) -> Result<()>) -> Result<Outcome> {
        let Some(place) = self.find(&name) else { return Ok(Outcome::UnknownTable(name.name)) };
        let entry = &mut self.tables[place];
        if entry.state == State::Defined {
            change(&mut entry.definition).inspect_err(|_| entry.state = State::Failed)?;
        }
        Ok(Outcome::Done)
    }

    fn describe_columns(&mut self, sql: &mut Cursor) -> Result<Outcome> {
        let is_label = sql.sees(&["LABEL"]);
        sql.eat_any(&["LABEL ON", "COMMENT ON"]);
        sql.eat("COLUMN");
        let mut path = sql.path()?;
        let column = if sql.sees(&["("]) { None } else { path.pop() };
        self.change(path.into(), |table| {
            match column {
                Some(column) => table.describe_column(&column, is_label, sql)?,
                None => sql.list(|sql| table.describe_column(&sql.identifier()?, is_label, sql)).map(drop)?,
            }
            end(sql)
        })
    }

    fn rename(&mut self, sql: &mut Cursor) -> Result<Outcome> {
        let old = sql.qualified()?;
        let place = self.find(&old);
        let outcome = self.change(old, |table| {
            sql.expect("TO")?;
            if !sql.sees(&["SYSTEM NAME"]) {
                table.sql_name = sql.identifier()?;
                table.system_name = as_system_name(&table.sql_name);
            }
            if sql.eat_any(&["FOR SYSTEM NAME", "SYSTEM NAME"]) {
                table.system_name = Some(column::system_name(sql)?);
            }
            end(sql)
        });
        place.into_iter().for_each(|place| self.register(place));
        outcome
    }
}

/// `LABEL ON ORDERS (…)`, with the word COLUMN left out.
fn labels_columns(mut sql: Cursor) -> bool {
    sql.eat_any(&["LABEL ON", "COMMENT ON"]) && sql.path().is_ok() && sql.sees(&["("])
}

fn end(sql: &Cursor) -> Result<()> {
    sql.peek().map_or(Ok(()), |_| Err(sql.unexpected("a semicolon")))
}
