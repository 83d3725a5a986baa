//! Tables from the rows of the catalog query.

mod objects;
mod whole_library;

pub use self::objects::{QUERIES, Query};
pub use self::whole_library::{Catalog, Export, Journaling, LibraryQuery, Listed};
use super::access_path::{AccessPath, Owner, Uniqueness};
use super::rows::{Row, Rows, sorted};
use super::table::{Field, Literal, Storage, Table, label};
use super::{Findings, ddl};
use crate::error::Result;
use crate::name::{Name, ObjectName};
use crate::schema::Generated;

/// A row for each field of each physical data file in the library that its one parameter names.
pub const CATALOG_QUERY: &str = include_str!("fields.sql");

/// The columns that are read. The first two tell a catalog export from other CSV.
pub const COLUMNS: [&str; 27] = [
    "SYSTEM_COLUMN_NAME",
    "DATA_TYPE",
    "SYSTEM_TABLE_NAME",
    "ORDINAL_POSITION",
    "LENGTH",
    "NUMERIC_SCALE",
    "CCSID",
    "IS_NULLABLE",
    "BUFFER_POSITION",
    "BUFFER_LENGTH",
    "SYSTEM_TABLE_SCHEMA",
    "TABLE_NAME",
    "TEXT_DESCRIPTION",
    "NUMBER_MEMBERS",
    "ACCESS_PATH_TYPE",
    "COLUMN_COUNT",
    "COLUMN_NAME",
    "DATE_FORMAT",
    "TIME_FORMAT",
    "IS_IDENTITY",
    "HAS_FLDPROC",
    "HAS_DEFAULT",
    "COLUMN_DEFAULT",
    "COLUMN_TEXT",
    "COLUMN_HEADING",
    "CONSTRAINT_POSITION",
    "KEY_POSITION",
];
/// How many of them, from the first on, every export must have.
const REQUIRED: usize = 10;

pub fn read(origin: &str, rows: &Rows, findings: &mut Findings) -> Result<()> {
    rows.require(&COLUMNS[..REQUIRED])?;
    if !rows.has("CONSTRAINT_POSITION") || !rows.has("KEY_POSITION") {
        findings.notes.push(format!(
            "{origin}: without CONSTRAINT_POSITION and KEY_POSITION, keys are missing and rows are identified by \
             record number. The documented catalog query has both"
        ));
    }
    for (name, rows) in rows.by_table("SYSTEM_TABLE_SCHEMA", "SYSTEM_TABLE_NAME")? {
        findings.add(table(origin, name, rows).map_err(|error| error.at(origin)));
    }
    Ok(())
}

fn table(origin: &str, name: ObjectName, rows: Vec<Row>) -> Result<Table> {
    let rows: Vec<_> = sorted(rows, "ORDINAL_POSITION")?.into_iter().map(|(_, row)| row).collect();
    let first = rows[0];
    if let Some(count) = first.number("COLUMN_COUNT")?.filter(|&count| count as usize != rows.len()) {
        return Err(
            first.fault(format!("{name} has {count} columns, and the export holds {}: export all rows", rows.len()))
        );
    }
    let is_unique = first.is("ACCESS_PATH_TYPE", "KEYED UNIQUE");
    let own = if is_unique { Uniqueness::WhereNotNull } else { Uniqueness::Duplicates };
    let constraint = key_fields(&rows, "CONSTRAINT_POSITION")?;
    let access_path = key_fields(&rows, "KEY_POSITION")?;
    let null_rule_is_unknown = is_unique && access_path != constraint;
    let paths = [
        AccessPath::ascending(Owner::Constraint, constraint, Uniqueness::WhereNotNull),
        AccessPath::ascending(Owner::PhysicalFile, access_path, own),
    ];
    Ok(Table {
        origin: format!("{origin}: {}", first.place),
        library: Some(name.library).filter(|library| !library.is_blank()),
        name: name.name,
        long_name: first.text("TABLE_NAME").map(str::to_owned),
        comment: first.text("TEXT_DESCRIPTION").and_then(label),
        fields: rows.iter().map(field).collect::<Result<_>>()?,
        paths: paths.into_iter().filter(|path| !path.fields.is_empty()).collect(),
        null_rule_is_unknown,
        several_members: first.number("NUMBER_MEMBERS")? > Some(1),
        ..Table::default()
    })
}

fn key_fields(rows: &[Row], position: &str) -> Result<Vec<Name>> {
    let in_key = rows.iter().copied().filter(|row| row.text(position).is_some());
    sorted(in_key, position)?.iter().map(|(_, row)| row.name("SYSTEM_COLUMN_NAME")).collect()
}

fn field(row: &Row) -> Result<Field> {
    let name = row.name("SYSTEM_COLUMN_NAME")?;
    if row.flag("HAS_FLDPROC")? {
        return Err(row.fault(format!("{name} has a field procedure, so the journal holds it encoded")));
    }
    let extent = row.extent("BUFFER_POSITION", "BUFFER_LENGTH")?;
    let storage = storage(row, extent.bytes)?;
    let nullable = row.flag("IS_NULLABLE")?;
    let tells_older_rows = if nullable { !storage.is_datetime() } else { storage.blank().is_some() };
    Ok(Field {
        long_name: row.text("COLUMN_NAME").map(str::to_owned),
        ccsid: if storage.is_text() { row.number("CCSID")? } else { None },
        nullable,
        identity: row.flag("IS_IDENTITY")?,
        generated: row.text("HAS_DEFAULT").and_then(generated),
        default: default(row, &storage, nullable),
        // Older rows may have got the default of the type, which can be the current time.
        new_rows_only: row.is("HAS_DEFAULT", "Y") && row.text("COLUMN_DEFAULT").is_none() && !tells_older_rows,
        text: row.text("COLUMN_TEXT").and_then(label),
        // The catalog gives the column's name as its heading when it has none.
        heading: row.text("COLUMN_HEADING").and_then(label).filter(|heading| !is_own_name(row, heading)),
        reported: Some(extent),
        ..Field::new(name, storage)
    })
}

/// The letters are for a ROWID, a row change timestamp and an identity, in that order.
fn generated(has_default: &str) -> Option<Generated> {
    match has_default {
        "Y" | "N" => None,
        "A" | "E" | "I" => Some(Generated::Always),
        "D" | "F" | "J" => Some(Generated::ByDefault),
        _ => Some(Generated::Expression),
    }
}

fn is_own_name(row: &Row, heading: &str) -> bool {
    row.is("COLUMN_NAME", heading) || row.is("SYSTEM_COLUMN_NAME", heading)
}

/// A generated column has no COLUMN_DEFAULT either, and only HAS_DEFAULT tells it from one whose default is NULL.
fn default(row: &Row, storage: &Storage, nullable: bool) -> Option<Literal> {
    match (row.text("HAS_DEFAULT"), row.text("COLUMN_DEFAULT")) {
        (None | Some("Y" | "N"), Some(sql)) => Some(ddl::default_of(sql)),
        (Some("Y"), None) if !nullable && row.has_column("COLUMN_DEFAULT") => storage.own_default(),
        (Some("Y" | "N"), None) if row.has_column("COLUMN_DEFAULT") => Some(Literal::Null),
        _ => None,
    }
}

fn storage(row: &Row, bytes: u32) -> Result<Storage> {
    let (length, scale) = (row.required("LENGTH")?, row.number("NUMERIC_SCALE")?.unwrap_or(0));
    let format =
        |column| row.text(column).ok_or_else(|| format!("{column} is empty, and the format cannot be guessed"));
    let data_type = row.text("DATA_TYPE").unwrap_or_default().to_ascii_uppercase();
    Ok(match data_type.as_str() {
        "CHAR" | "VARCHAR" => Storage::Char { length, varying: data_type == "VARCHAR" },
        "GRAPHIC" => Storage::Graphic { length, varying: false },
        "VARG" | "VARGRAPHIC" => Storage::Graphic { length, varying: true },
        "BINARY" => Storage::Binary { length, varying: false },
        "VARBIN" | "VARBINARY" => Storage::Binary { length, varying: true },
        "ROWID" => Storage::Binary { length: bytes.saturating_sub(2), varying: true },
        "DECIMAL" => Storage::Packed { digits: length, scale },
        "NUMERIC" => Storage::Zoned { digits: length, scale },
        "SMALLINT" => Storage::Integer { bytes: 2, scale },
        "INTEGER" => Storage::Integer { bytes: 4, scale },
        "BIGINT" => Storage::Integer { bytes: 8, scale },
        "FLOAT" | "REAL" if bytes == 4 => Storage::Real,
        "FLOAT" | "DOUBLE" => Storage::Double,
        "DECFLOAT" => Storage::DecFloat { digits: if bytes == 8 { 16 } else { 34 } },
        "BOOLEAN" => Storage::Boolean,
        "DATE" => {
            format("DATE_FORMAT").and_then(|format| Storage::date(Some(format))).map_err(|cause| row.fault(cause))?
        }
        "TIME" => {
            format("TIME_FORMAT").and_then(|format| Storage::time(Some(format))).map_err(|cause| row.fault(cause))?
        }
        "TIMESTMP" | "TIMESTAMP" => Storage::Timestamp { digits: bytes.saturating_sub(20) },
        "BLOB" => Storage::Lob("blob"),
        "CLOB" => Storage::Lob("clob"),
        "DBCLOB" => Storage::Lob("dbclob"),
        "XML" => Storage::Lob("xml"),
        "DATALINK" => Storage::Opaque { name: "datalink", bytes },
        "DISTINCT" => {
            return Err(row.fault("the catalog hides what a distinct type is stored as: map this table from DSPFFD"));
        }
        other => return Err(row.fault(format!("DATA_TYPE {other:?} is not understood"))),
    })
}
