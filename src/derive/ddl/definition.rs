//! One table, as the statements of a script build and change it.

use std::collections::HashMap;

use super::column::{self, Column, UniqueKey};
use super::cursor::{Cursor, Qualified};
use super::data_type;
use super::names::{Generator, as_system_name};
use crate::derive::table::{Key, MAX_FIELDS, Table, label};
use crate::error::{Error, Result};
use crate::name::Name;

/// Options of a table that change neither its layout nor its members.
const HARMLESS: [&str; 13] = [
    "NOT LOGGED INITIALLY",
    "NOT VOLATILE CARDINALITY",
    "NOT VOLATILE",
    "VOLATILE CARDINALITY",
    "VOLATILE",
    "UNIT ANY",
    "UNIT SSD",
    "KEEP IN MEMORY YES",
    "KEEP IN MEMORY NO",
    "ON REPLACE PRESERVE ALL ROWS",
    "ON REPLACE PRESERVE ROWS",
    "ON REPLACE DELETE ROWS",
    "WITH RESTRICT ON DROP",
];
const HARMLESS_CHANGES: [&str; 8] = [
    "ACTIVATE NOT LOGGED INITIALLY",
    "ACTIVATE ROW ACCESS CONTROL",
    "ACTIVATE COLUMN ACCESS CONTROL",
    "DEACTIVATE ROW ACCESS CONTROL",
    "DEACTIVATE COLUMN ACCESS CONTROL",
    "ADD RESTRICT ON DROP",
    "DROP RESTRICT ON DROP",
    "DROP VERSIONING",
];
/// IBM i allows 300 constraints on a table.
const MAX_KEYS: usize = 1_000;

#[derive(Default)]
pub struct Definition {
    pub origin: String,
    pub schema: Option<String>,
    pub sql_name: String,
    pub system_name: Option<Name>,
    pub comment: Option<String>,
    columns: Vec<Column>,
    /// Where each SQL name and system name is in `columns`.
    places: HashMap<String, usize>,
    keys: Vec<UniqueKey>,
    partitioned: bool,
}

impl Definition {
    pub fn new(origin: String, name: Qualified) -> Self {
        let system_name = as_system_name(&name.name);
        Self { origin, schema: name.schema, sql_name: name.name, system_name, ..Self::default() }
    }

    /// Reads what follows the name in CREATE TABLE. `like` gives the table that a LIKE clause names.
    pub fn create<'a>(&mut self, sql: &mut Cursor, like: impl Fn(&mut Cursor) -> Result<&'a Self>) -> Result<()> {
        if sql.eat("FOR SYSTEM NAME") {
            self.system_name = Some(column::system_name(sql)?);
        }
        let mut after_list = *sql;
        if after_list.skip_group().is_ok() && after_list.sees(&["AS"]) {
            return Err(
                after_list.fault("CREATE TABLE … AS takes its columns from a query, which only the system can run")
            );
        }
        let mut element = |sql: &mut Cursor| {
            if sql.eat("LIKE") {
                let model = like(sql)?;
                return self.copy_columns(model, sql);
            }
            self.element(sql)
        };
        if sql.sees(&["LIKE"]) {
            element(sql)?
        } else {
            sql.list(element).map(drop)?
        }
        while sql.peek().is_some() {
            if sql.eat("RCDFMT") {
                sql.identifier()?;
            } else if sql.eat("PARTITION BY") {
                self.partitioned = true;
                break;
            } else if !sql.eat_any(&HARMLESS) {
                return Err(sql.unexpected("an option of the table, or a semicolon"));
            }
        }
        Ok(())
    }

    /// LIKE copies names, types and nullability, and neither keys nor generated values.
    fn copy_columns(&mut self, model: &Self, sql: &Cursor) -> Result<()> {
        for mut column in model.columns.iter().cloned() {
            (column.field.identity, column.field.default) = (false, None);
            self.insert(self.columns.len(), column, sql)?;
        }
        Ok(())
    }

    fn element(&mut self, sql: &mut Cursor) -> Result<()> {
        let start = *sql;
        if sql.eat_any(&["PERIOD FOR SYSTEM_TIME", "PERIOD SYSTEM_TIME"]) {
            sql.skip_group()?;
        } else if !column::constraint(sql, None, &mut self.keys)? {
            let column = column::read(sql, &mut self.keys)?;
            let place = if sql.eat("BEFORE") { self.place(sql)? } else { self.columns.len() };
            self.insert(place, column, &start)?;
        }
        self.limit_keys(&start)
    }

    fn limit_keys(&self, sql: &Cursor) -> Result<()> {
        if self.keys.len() > MAX_KEYS { Err(sql.fault(format!("the table has over {MAX_KEYS} keys"))) } else { Ok(()) }
    }

    fn insert(&mut self, place: usize, column: Column, sql: &Cursor) -> Result<()> {
        if self.columns.len() == MAX_FIELDS {
            return Err(sql.fault(format!("the table has more than {MAX_FIELDS} columns")));
        }
        if let Some(name) = names(&column).find(|name| self.places.contains_key(name)) {
            return Err(sql.fault(format!("column {name} is defined twice")));
        }
        if place < self.columns.len() {
            self.places.values_mut().filter(|later| **later >= place).for_each(|later| *later += 1);
        }
        self.places.extend(names(&column).map(|name| (name, place)));
        self.columns.insert(place, column);
        Ok(())
    }

    /// Reads the name of a column, and finds it.
    fn place(&self, sql: &mut Cursor) -> Result<usize> {
        let start = *sql;
        self.place_of(&sql.identifier()?, &start)
    }

    fn place_of(&self, name: &str, sql: &Cursor) -> Result<usize> {
        self.places.get(name).copied().ok_or_else(|| sql.fault(format!("{} has no column {name}", self.sql_name)))
    }

    /// Reads what follows the name in ALTER TABLE.
    pub fn alter(&mut self, sql: &mut Cursor) -> Result<()> {
        while sql.peek().is_some() {
            if sql.eat_any(&HARMLESS) || sql.eat_any(&HARMLESS_CHANGES) || sql.eat(",") {
            } else if sql.eat_any(&["ADD VERSIONING USE HISTORY TABLE", "ADD SYSTEM VERSIONING USE HISTORY TABLE"]) {
                sql.path()?;
                sql.eat("ON DELETE ADD EXTRA ROW");
            } else if sql.eat_any(&["ADD PARTITION", "ALTER PARTITION", "DROP PARTITION"]) {
                self.partitioned = true;
                break;
            } else if sql.eat_any(&["ADD COLUMN", "ADD"]) {
                self.element(sql)?;
            } else if sql.eat("DROP") {
                self.drop_part(sql)?;
                sql.eat_any(&["CASCADE", "RESTRICT"]);
            } else if sql.eat_any(&["ALTER COLUMN", "ALTER"]) {
                self.alter_column(sql)?;
            } else {
                return Err(sql.unexpected("ADD, ALTER, DROP or a semicolon"));
            }
        }
        Ok(())
    }

    fn drop_part(&mut self, sql: &mut Cursor) -> Result<()> {
        if sql.eat("PRIMARY KEY") {
            self.keys.retain(|key| !key.primary);
        } else if sql.eat_any(&["FOREIGN KEY", "CHECK"]) {
            sql.path()?;
        } else if sql.eat_any(&["CONSTRAINT", "UNIQUE"]) {
            let start = *sql;
            let name = sql.qualified()?.name;
            if !self.drop_key(&name) && self.keys.iter().any(|key| key.constraint.is_none()) {
                return Err(start.fault(format!("{name} may be the name that the system gave to a key of this table")));
            }
        } else {
            sql.eat("COLUMN");
            let place = self.place(sql)?;
            self.keys.retain(|key| key.columns.iter().all(|name| self.places.get(name) != Some(&place)));
            self.columns.remove(place);
            self.places.retain(|_, other| *other != place);
            self.places.values_mut().filter(|later| **later > place).for_each(|later| *later -= 1);
        }
        Ok(())
    }

    /// Forgets the key that a constraint or an index of this name gave, and says whether there was one.
    pub fn drop_key(&mut self, name: &str) -> bool {
        self.keys.extract_if(.., |key| key.constraint.as_deref() == Some(name)).count() > 0
    }

    fn alter_column(&mut self, sql: &mut Cursor) -> Result<()> {
        let place = self.place(sql)?;
        let field = &mut self.columns[place].field;
        let added_with = field.default.clone();
        loop {
            if sql.eat("SET DATA TYPE") {
                let (storage, ccsid) = data_type::read(sql)?;
                let same_family = std::mem::discriminant(&storage) == std::mem::discriminant(&field.storage);
                (field.storage, field.ccsid) = (storage, ccsid.or(field.ccsid.filter(|_| same_family)));
            } else if sql.eat("DROP NOT NULL") {
                field.nullable = true;
            } else if sql.eat("DROP DEFAULT") {
                field.default = None;
            } else if sql.eat("DROP IDENTITY") {
                field.identity = false;
            } else if sql.eat("RESTART") {
                if sql.eat("WITH") {
                    column::default(sql)?;
                }
            } else if !sql.eat("SET") && !column::clause(sql, field)? {
                // A new default leaves the rows as they are, so it does not tell what older ones got.
                field.default.take_if(|default| Some(&*default) != added_with.as_ref());
                return Ok(());
            }
        }
    }

    /// Reads the column list of CREATE UNIQUE INDEX. An index on expressions, or on some rows only, is no key.
    pub fn unique_index(&mut self, name: String, sql: &mut Cursor) -> Result<()> {
        let start = *sql;
        let columns = sql.list(|sql| {
            let name = sql.identifier();
            sql.eat_any(&["ASC", "DESC"]);
            name
        });
        let is_sparse = std::iter::from_fn(|| sql.advance()).any(|token| token.is("WHERE"));
        if let (Ok(columns), false) = (columns, is_sparse) {
            self.keys.push(UniqueKey { constraint: Some(name), primary: false, columns, line: start.line() });
        }
        self.limit_keys(&start)
    }

    /// Reads `[TEXT] IS '…'` for a column. LABEL without TEXT gives the heading.
    pub fn describe_column(&mut self, name: &str, is_label: bool, sql: &mut Cursor) -> Result<()> {
        let place = self.place_of(name, sql)?;
        let field = &mut self.columns[place].field;
        let slot = if sql.eat("TEXT") || !is_label { &mut field.text } else { &mut field.heading };
        sql.expect("IS")?;
        *slot = label(sql.text()?);
        Ok(())
    }

    pub fn into_table(mut self, table_names: &mut Generator) -> Result<Table> {
        let mut remarks = vec![];
        let name = self.system_name.unwrap_or_else(|| {
            let name = table_names.name_for(&self.sql_name);
            remarks.push(format!(
                "{} has no FOR SYSTEM NAME, so the journal carries a name that the system generated. {name} is a guess: \
                 compare `source` with SYSTEM_TABLE_NAME in QSYS2.SYSTABLES, or the table is not replicated",
                self.sql_name
            ));
            name
        });
        remarks.extend(self.name_columns());
        self.keys.sort_by_key(|key| !key.primary);
        let mut keys = vec![];
        for key in &self.keys {
            let mut fields = vec![];
            for name in &key.columns {
                let missing =
                    || Error::refused(format!("the key of line {} names {name}, which is no column", key.line));
                let field = &mut self.columns[*self.places.get(name).ok_or_else(missing)?].field;
                // Db2 for i adds a check constraint where a primary key's column lacks NOT NULL.
                field.nullable &= !key.primary;
                fields.push(field.name);
            }
            keys.push(Key { fields, unique: true });
        }
        Ok(Table {
            origin: self.origin,
            library: self.schema.as_deref().and_then(as_system_name),
            name,
            long_name: Some(self.sql_name),
            comment: self.comment,
            fields: self.columns.into_iter().map(|column| column.field).collect(),
            keys,
            several_members: self.partitioned,
            record_length: None,
            remarks,
        })
    }

    /// Gives every column a system name, and returns the remark that generated ones need.
    fn name_columns(&mut self) -> Option<String> {
        for Column { sql_name, field } in &mut self.columns {
            field.long_name = Some(sql_name.clone());
            if field.name.is_blank() {
                field.name = as_system_name(sql_name).filter(|name| name.to_string() == *sql_name).unwrap_or_default();
            }
        }
        let mut generator = Generator::avoiding(self.columns.iter().map(|column| column.field.name));
        let mut guessed = vec![];
        for Column { sql_name, field } in self.columns.iter_mut().filter(|column| column.field.name.is_blank()) {
            field.name = generator.name_for(sql_name);
            guessed.push(field.name.to_string());
        }
        (!guessed.is_empty()).then(|| {
            let guessed = guessed.join(", ");
            format!("these columns have no FOR COLUMN, so their system names are guesses, which only a CSV's header uses: {guessed}")
        })
    }
}

fn names(column: &Column) -> impl Iterator<Item = String> {
    let system_name = (!column.field.name.is_blank()).then(|| column.field.name.to_string());
    system_name.into_iter().chain([column.sql_name.clone()])
}
