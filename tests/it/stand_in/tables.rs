//! The journal writer's tables and records, as the catalog and SQL show them.

use super::datum::Datum;
use super::select::Fields;
use super::system::System;
use super::writer::{Record, Table, ebcdic};

#[derive(Clone)]
pub struct Column {
    pub name: String,
    pub data_type: &'static str,
    /// The numbers in the brackets of its type.
    pub sizes: Vec<usize>,
    pub width: usize,
    pub nullable: bool,
    /// Of a column of text.
    pub ccsid: Option<i64>,
}

impl System {
    /// Replaces the rows of a member. A new file or member enters the catalog. Dates and times must be in ISO format.
    pub fn set_rows(&mut self, table: &Table, member: &str, records: &[Record]) {
        let source = table.source();
        let (library, file) = source.split_once('/').unwrap();
        let listed = [("SYSTEM_TABLE_SCHEMA", library), ("SYSTEM_TABLE_NAME", file), ("SYSTEM_TABLE_MEMBER", member)];
        let map: toml::Table = table.map().parse().unwrap();
        let mut columns = Vec::new();
        for line in map["columns"].as_array().unwrap() {
            columns.push(Column::new(line, columns.iter().map(|column: &Column| column.width).sum()));
        }
        let rows: Vec<_> = records.iter().map(|record| row(&columns, record)).collect();
        let name = format!("\"{library}\".\"{file}\"");
        let alias = format!("{name} (\"{member}\")");
        if self.views.insert(alias.clone(), rows.clone()).is_none() {
            self.add_to_view("QSYS2.SYSPARTITIONSTAT", &listed);
        }
        if !self.views.contains_key(&name) {
            self.list_columns(&listed[..2], &columns);
            self.headings.insert(name.clone(), columns);
        }
        // Without an alias, SQL reads a file's first member.
        if *self.first_members.entry(name.clone()).or_insert(alias.clone()) == alias {
            self.views.insert(name, rows);
        }
    }

    /// Empties a view, as the catalog is for program-described files.
    pub fn clear_view(&mut self, view: &str) {
        self.views.remove(view);
    }

    /// Lists a row permission or, with a column, a mask. The test gives the rows as they then look.
    pub fn add_control(&mut self, table: &Table, name: &str, column: Option<&str>, enabled: bool) {
        let source = table.source();
        let (library, file) = source.split_once('/').unwrap();
        let row = [
            ("SYSTEM_TABLE_SCHEMA", library),
            ("SYSTEM_TABLE_NAME", file),
            ("RCAC_NAME", name),
            ("CONTROL_TYPE", if column.is_some() { "M" } else { "R" }),
            ("SYSTEM_COLUMN_NAME", column.unwrap_or(" ")),
            ("ENABLE", if enabled { "Y" } else { "N" }),
        ];
        self.add_to_view("QSYS2.SYSCONTROLS", &row);
    }

    fn list_columns(&mut self, table: &[(&str, &str)], columns: &[Column]) {
        let mut position = 1;
        for (index, column) in columns.iter().enumerate() {
            let row = [
                ("COLUMN_NAME", column.name.as_str()),
                ("SYSTEM_COLUMN_NAME", &column.name),
                ("ORDINAL_POSITION", &(index + 1).to_string()),
                ("DATA_TYPE", column.data_type),
                ("LENGTH", &column.sizes.first().unwrap_or(&column.width).to_string()),
                ("NUMERIC_SCALE", &column.sizes.get(1).map(usize::to_string).unwrap_or_default()),
                ("CCSID", &column.ccsid.map(|ccsid| ccsid.to_string()).unwrap_or_default()),
                ("IS_NULLABLE", if column.nullable { "Y" } else { "N" }),
                ("BUFFER_POSITION", &position.to_string()),
                ("BUFFER_LENGTH", &column.width.to_string()),
            ];
            self.add_to_view("QSYS2.SYSCOLUMNS2", &[table, &row].concat());
            position += column.width;
        }
    }
}

fn row(columns: &[Column], record: &Record) -> Fields {
    let mut row = Fields::from([("RRN(T)".to_owned(), Datum::text(record.rrn))]);
    let (mut image, mut lobs) = (record.image.as_slice(), record.lobs.iter());
    for (index, column) in columns.iter().enumerate() {
        let bytes = image.split_off(..column.width).unwrap();
        let bytes = if column.is_lob() { lobs.next().unwrap().as_deref().unwrap_or_default() } else { bytes };
        let null = record.nulls.as_bytes().get(index) == Some(&b'1');
        row.insert(column.name.clone(), if null { Datum::Null } else { column.datum(bytes) });
    }
    row
}

impl Column {
    fn new(line: &toml::Value, offset: usize) -> Self {
        let mut parts = line["type"].as_str().unwrap().split(['(', ',', ')']);
        let kind = parts.next().unwrap();
        let sizes: Vec<usize> = parts.filter_map(|size| size.parse().ok()).collect();
        let lob_width = (offset + 29).next_multiple_of(16) - offset;
        let (data_type, width) = match (kind, &sizes[..]) {
            ("char", &[size]) => ("CHAR", size),
            ("binary", &[size]) => ("BINARY", size),
            ("graphic", &[size]) => ("GRAPHIC", 2 * size),
            ("varchar", &[size]) => ("VARCHAR", 2 + size),
            ("varbinary", &[size]) => ("VARBIN", 2 + size),
            ("vargraphic", &[size]) => ("VARG", 2 + 2 * size),
            ("zoned", &[digits, ..]) => ("NUMERIC", digits),
            ("packed", &[digits, ..]) => ("DECIMAL", digits / 2 + 1),
            ("decfloat", &[digits]) => ("DECFLOAT", if digits == 16 { 8 } else { 16 }),
            ("blob", _) => ("BLOB", lob_width),
            ("clob", _) => ("CLOB", lob_width),
            ("dbclob", _) => ("DBCLOB", lob_width),
            ("xml", _) => ("XML", lob_width),
            ("rowid", _) => ("ROWID", 42),
            ("smallint", _) => ("SMALLINT", 2),
            ("integer", _) => ("INTEGER", 4),
            ("bigint", _) => ("BIGINT", 8),
            ("real", _) => ("FLOAT", 4),
            ("double", _) => ("FLOAT", 8),
            ("boolean", _) => ("BOOLEAN", 1),
            ("date", _) => ("DATE", 10),
            ("time", _) => ("TIME", 8),
            ("timestamp", [0]) => ("TIMESTMP", 19),
            ("timestamp", digits) => ("TIMESTMP", 20 + digits.first().unwrap_or(&6)),
            _ => panic!("the stand-in has no {kind}"),
        };
        let name = line["name"].as_str().unwrap().to_owned();
        let ccsid = line.get("ccsid").and_then(toml::Value::as_integer).or(data_type.ends_with("CHAR").then_some(37));
        Self { name, data_type, sizes, width, nullable: line.get("nullable").is_some(), ccsid }
    }

    fn is_lob(&self) -> bool {
        self.data_type.ends_with("LOB") || self.data_type == "XML"
    }

    /// SQL shows no length prefix, and dates and times as text.
    fn datum(&self, bytes: &[u8]) -> Datum {
        let varying = |unit: usize| bytes[2..][..unit * usize::from(u16::from_be_bytes([bytes[0], bytes[1]]))].to_vec();
        match self.data_type {
            "VARCHAR" | "VARBIN" => Datum::Bytes(varying(1)),
            "BLOB" => Datum::Blob(bytes.into()),
            "CLOB" | "DBCLOB" => Datum::Clob(bytes.into()),
            "XML" => Datum::Xml(bytes.into()),
            "ROWID" => Datum::RowId(varying(1)),
            "VARG" => Datum::Graphic(varying(2)),
            "GRAPHIC" => Datum::Graphic(bytes.to_vec()),
            "BOOLEAN" => Datum::text(if bytes == [0xF1] { "TRUE" } else { "FALSE" }),
            "DATE" | "TIME" | "TIMESTMP" => {
                let letter =
                    |byte| "0123456789-.".chars().find(|letter| ebcdic(&letter.to_string()) == [byte]).unwrap();
                Datum::Text(bytes.iter().copied().map(letter).collect())
            }
            _ => Datum::Bytes(bytes.to_vec()),
        }
    }
}
