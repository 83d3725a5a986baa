//! The queries for what is built on tables. Each stands alone, so one that is missing costs only its own facts.

use super::storage;
use crate::derive::Findings;
use crate::derive::access_path::{KeyField, Owner, Uniqueness};
use crate::derive::ddl::Condition;
use crate::derive::declaration::{Declaration, Object, Qualified, Rules, ViewColumn};
use crate::derive::omission::Kind;
use crate::derive::rows::{Row, Rows, sorted};
use crate::derive::table::label;
use crate::error::Result;

/// The column that names a keyed file.
const ACCESS_PATH: &str = "SYSTEM_INDEX_NAME";

pub struct Query {
    /// What is missing without it.
    pub facts: &'static str,
    /// Its one parameter is the library.
    pub sql: &'static str,
    pub gives_keys: bool,
    /// The column that names an object, and the one that tells objects of one name apart.
    object: [&'static str; 2],
    /// Under which an object is reported if its rows are not understood.
    kind: Kind,
    read: fn(&[Row]) -> Result<Option<Object>>,
}

pub static QUERIES: [Query; 7] = [
    Query {
        facts: "keys and indexes of logical files",
        sql: include_str!("access_paths.sql"),
        gives_keys: true,
        object: [ACCESS_PATH, "SYSTEM_INDEX_SCHEMA"],
        kind: Kind::Index,
        read: access_path,
    },
    Query {
        facts: "views of logical files",
        sql: include_str!("logical_files.sql"),
        gives_keys: false,
        object: ["LOGICAL_FILE"; 2],
        kind: Kind::LogicalFile,
        read: logical_file,
    },
    Query {
        facts: "SQL indexes",
        sql: include_str!("indexes.sql"),
        gives_keys: true,
        object: ["INDEX_NAME", "INDEX_SCHEMA"],
        kind: Kind::Index,
        read: index,
    },
    Query {
        facts: "constraints",
        sql: include_str!("constraints.sql"),
        gives_keys: true,
        object: ["CONSTRAINT_NAME"; 2],
        kind: Kind::Check,
        read: constraint,
    },
    Query {
        facts: "next values of identity columns",
        sql: include_str!("identities.sql"),
        gives_keys: false,
        object: ["SYSTEM_TABLE_NAME", "NEXT_IDENTITY_VALUE"],
        kind: Kind::Default,
        read: next_value,
    },
    Query {
        facts: "names of SQL views",
        sql: include_str!("views.sql"),
        gives_keys: false,
        object: ["VIEW_NAME"; 2],
        kind: Kind::SqlView,
        read: |_| Ok(Some(Object::sql_view())),
    },
    Query {
        facts: "names of triggers",
        sql: include_str!("triggers.sql"),
        gives_keys: false,
        object: ["TRIGGER_NAME"; 2],
        kind: Kind::Trigger,
        read: |_| Ok(Some(Object::trigger())),
    },
];

impl Query {
    /// The columns of its result. The first two tell an export of it from other CSV.
    pub fn columns(&self) -> Vec<&'static str> {
        let list = self.sql.split("\n  FROM ").next().unwrap_or_default();
        let items = list.split(',').filter(|item| item.matches('(').count() <= item.matches(')').count());
        items.filter_map(|item| item.trim_end().rsplit([' ', '.']).next()).collect()
    }

    pub(in crate::derive) fn declare(&self, rows: &Rows, findings: &mut Findings) -> Result<()> {
        rows.require(&self.columns())?;
        let [name, other] = self.object;
        findings.has_access_paths |= name == ACCESS_PATH;
        for ([schema, table, name, _], rows) in rows.grouped(["SYSTEM_TABLE_SCHEMA", "SYSTEM_TABLE_NAME", name, other])
        {
            let object = (self.read)(&rows).unwrap_or_else(|error| Some(Object::Omitted(self.kind, error.to_string())));
            // A file's own access path has no name.
            let name = (object.as_ref().and_then(Object::owner) != Some(Owner::PhysicalFile)).then(|| name.to_owned());
            let table = Qualified { schema: Some(schema.to_owned()), name: table.to_owned() };
            findings.declarations.extend(object.map(|object| (Some(table), Declaration { name, object })));
        }
        Ok(())
    }
}

fn omitted(kind: Kind, cause: &str) -> Result<Option<Object>> {
    Ok(Some(Object::Omitted(kind, cause.to_owned())))
}

/// The rows in order. A key that lacks a column would merge rows, so all must be there.
fn whole<'a>(rows: &[Row<'a>], position: &str, count: &str) -> Result<Vec<Row<'a>>> {
    let (first, wanted) = (rows[0], rows[0].required(count)?);
    if wanted as usize != rows.len() {
        return Err(
            first.fault(format!("it has {wanted} columns, and the export holds {}: export all rows", rows.len()))
        );
    }
    Ok(sorted(rows.iter().copied(), position)?.into_iter().map(|(_, row)| row).collect())
}

fn cell(row: &Row, column: &str) -> Result<String> {
    row.text(column).map(str::to_owned).ok_or_else(|| row.fault(format!("{column} is empty")))
}

fn cells(rows: &[Row], column: &str) -> Result<Vec<String>> {
    rows.iter().map(|row| cell(row, column)).collect()
}

fn key_fields(rows: &[Row], column: &str) -> Result<Vec<KeyField<String>>> {
    rows.iter().map(|row| Ok(KeyField { name: cell(row, column)?, descending: row.is("ORDERING", "D") })).collect()
}

fn condition(row: &Row, column: &str) -> Result<Condition> {
    let condition = row.text(column).and_then(Condition::parse);
    condition.ok_or_else(|| row.fault(format!("{column} is empty or cut, as when the condition is too long")))
}

fn access_path(rows: &[Row]) -> Result<Option<Object>> {
    let first = rows[0];
    if first.number("NUMBER_BASED_ON_FILES")? > Some(1) || first.flag("SPARSE")? {
        return omitted(Kind::Index, "the catalog does not tell which rows it holds: give its DDS too");
    }
    if first.flag("DERIVED_KEY")? {
        return omitted(Kind::DerivedKey, "its key is not a list of fields");
    }
    if first.text("SORT_SEQUENCE").is_some() && !first.is("SORT_SEQUENCE", "BY HEX VALUE") {
        return omitted(Kind::Sequence, "it has ALTSEQ or a sort sequence");
    }
    let uniqueness = match first.text("UNIQUE_RULE") {
        Some("UNIQUE") => Uniqueness::Unique,
        Some("UNIQUE WHERE NOT NULL") => Uniqueness::WhereNotNull,
        _ => Uniqueness::Duplicates,
    };
    let owner = if first.is("INDEX_TYPE", "PHYSICAL") { Owner::PhysicalFile } else { Owner::LogicalFile };
    let columns = key_fields(&whole(rows, "KEY_POSITION", "NUMBER_KEY_COLUMNS")?, "PHYSICAL_FIELD")?;
    Ok(Some(Object::Index { owner, columns, condition: None, uniqueness }))
}

fn logical_file(rows: &[Row]) -> Result<Option<Object>> {
    let first = rows[0];
    if first.required("NUMBER_BASED_ON_FILES")? != 1 {
        return omitted(Kind::LogicalFile, "it is a join or has several formats: give its DDS too");
    }
    if !first.is("SELECT_OMIT", "NO") {
        return omitted(Kind::LogicalFile, "the catalog does not hold its select/omit: give its DDS too");
    }
    let column = |row: &Row| {
        let storage = storage(row, row.required("BUFFER_LENGTH")?)?;
        let ccsid = if storage.is_text() { row.number("CCSID")? } else { None };
        Ok(ViewColumn { name: cell(row, "COLUMN_NAME")?, column: cell(row, "PHYSICAL_FIELD")?, storage, ccsid })
    };
    let columns = whole(rows, "ORDINAL_POSITION", "COLUMN_COUNT")?.iter().map(column).collect::<Result<_>>()?;
    Ok(Some(Object::View { columns, comment: first.text("TEXT_DESCRIPTION").and_then(label) }))
}

fn index(rows: &[Row]) -> Result<Option<Object>> {
    let rows = whole(rows, "ORDINAL_POSITION", "COLUMN_COUNT")?;
    if rows.iter().any(|row| row.is("COLUMN_IS_EXPRESSION", "Y")) {
        return omitted(Kind::DerivedKey, "its key is not a list of columns");
    }
    let uniqueness = match rows[0].text("IS_UNIQUE") {
        Some("U") => Uniqueness::Unique,
        Some("V") => Uniqueness::WhereNotNull,
        _ => Uniqueness::Duplicates,
    };
    let is_sparse = !rows[0].is("INDEX_HAS_SEARCH_CONDITION", "N");
    let condition = is_sparse.then(|| condition(&rows[0], "SEARCH_CONDITION")).transpose()?;
    Ok(Some(Object::Index { owner: Owner::Index, columns: key_fields(&rows, "COLUMN_NAME")?, condition, uniqueness }))
}

fn constraint(rows: &[Row]) -> Result<Option<Object>> {
    let first = rows[0];
    if first.is("ENABLED", "NO") {
        return Ok(None);
    }
    let key = || whole(rows, "ORDINAL_POSITION", "CONSTRAINT_KEYS");
    let unique = |owner| Ok(Object::key(owner, cells(&key()?, "COLUMN_NAME")?));
    let (kind, object) = match first.text("CONSTRAINT_TYPE").unwrap_or_default() {
        "CHECK" => (Kind::Check, condition(&first, "CHECK_CLAUSE").map(Object::Check)),
        "PRIMARY KEY" => (Kind::Uniqueness, unique(Owner::PrimaryKey)),
        "UNIQUE" => (Kind::Uniqueness, unique(Owner::Constraint)),
        "FOREIGN KEY" => (Kind::ForeignKey, key().and_then(|rows| foreign_key(&rows))),
        other => return Err(first.fault(format!("CONSTRAINT_TYPE {other:?} is not understood"))),
    };
    Ok(Some(object.unwrap_or_else(|error| Object::Omitted(kind, error.to_string()))))
}

fn foreign_key(rows: &[Row]) -> Result<Object> {
    let first = &rows[0];
    let rule = |column| {
        let action = Rules::ACTIONS.into_iter().find(|(words, _)| first.is(column, words));
        action.map(|(_, action)| action).ok_or_else(|| first.fault(format!("{column} is not understood")))
    };
    Ok(Object::ForeignKey {
        columns: cells(rows, "COLUMN_NAME")?,
        parent: Qualified { schema: Some(cell(first, "PARENT_SCHEMA")?), name: cell(first, "PARENT_TABLE")? },
        parent_key: cells(rows, "PARENT_COLUMN")?,
        rules: Rules { on_delete: rule("DELETE_RULE")?, on_update: rule("UPDATE_RULE")? },
    })
}

fn next_value(rows: &[Row]) -> Result<Option<Object>> {
    let text = cell(&rows[0], "NEXT_IDENTITY_VALUE")?;
    let value = text.parse().map_err(|_| rows[0].fault(format!("the next value {text} is no whole number of 64 bits")));
    Ok(Some(Object::NextValue(value?)))
}
