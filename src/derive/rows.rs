//! Rows of text that describe fields, read by column name.

use std::collections::{BTreeMap, HashMap};

use super::table::{Extent, MAX_FIELDS};
use crate::error::{Error, Result};
use crate::name::{Name, ObjectName};

pub struct Rows {
    columns: HashMap<String, usize>,
    rows: Vec<(String, Vec<String>)>,
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    of: &'a Rows,
    pub place: &'a str,
    cells: &'a [String],
}

impl Rows {
    pub fn new(header: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let columns = header.into_iter().map(|name| name.as_ref().trim().to_ascii_uppercase()).zip(0..).collect();
        Self { columns, rows: vec![] }
    }

    /// `place` names the row in messages, as in `line 7`. A null is an empty cell.
    pub fn push(&mut self, place: String, cells: Vec<String>) {
        self.rows.push((place, cells));
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub(super) fn has(&self, column: &str) -> bool {
        self.columns.contains_key(column)
    }

    pub(super) fn require(&self, columns: &[&str]) -> Result<()> {
        let missing: Vec<_> = columns.iter().copied().filter(|column| !self.has(column)).collect();
        if missing.is_empty() {
            return Ok(());
        }
        Err(Error::refused(format!("the header lacks {}: export every column", missing.join(", "))))
    }

    /// The rows that agree in these columns, however the export was sorted.
    pub(super) fn grouped<const N: usize>(&self, columns: [&str; N]) -> BTreeMap<[&str; N], Vec<Row<'_>>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for row in self.rows.iter().map(|(place, cells)| Row { of: self, place, cells }) {
            groups.entry(columns.map(|column| row.text(column).unwrap_or_default())).or_default().push(row);
        }
        groups
    }

    /// The rows of each table, however the export was sorted.
    pub(super) fn by_table(&self, library: &str, table: &str) -> Result<BTreeMap<ObjectName, Vec<Row<'_>>>> {
        let mut tables = BTreeMap::<_, Vec<_>>::new();
        for (place, cells) in &self.rows {
            let row = Row { of: self, place, cells };
            let library = row.text(library).map_or(Ok(Name::BLANK), |_| row.name(library))?;
            let rows = tables.entry(ObjectName::new(library, row.name(table)?)).or_default();
            if rows.len() == MAX_FIELDS {
                return Err(row.fault(format!("the table has more than {MAX_FIELDS} fields")));
            }
            rows.push(row);
        }
        Ok(tables)
    }
}

impl<'a> Row<'a> {
    pub fn fault(&self, cause: impl std::fmt::Display) -> Error {
        Error::refused(format!("{}: {cause}", self.place))
    }

    /// `None` if the cell is missing, blank, or one of the ways in which clients write a null.
    pub fn text(&self, column: &str) -> Option<&'a str> {
        let cell = self.cells.get(*self.of.columns.get(column)?)?.trim();
        (!matches!(cell, "" | "-") && !cell.eq_ignore_ascii_case("null")).then_some(cell)
    }

    pub fn has_column(&self, column: &str) -> bool {
        self.of.has(column)
    }

    pub fn is(&self, column: &str, value: &str) -> bool {
        self.text(column).is_some_and(|cell| cell.eq_ignore_ascii_case(value))
    }

    pub fn flag(&self, column: &str) -> Result<bool> {
        match self.text(column).map(str::to_ascii_uppercase).as_deref() {
            Some("Y" | "YES") => Ok(true),
            Some("N" | "NO") | None => Ok(false),
            Some(other) => Err(self.fault(format!("{column} is {other:?}, not Y or N"))),
        }
    }

    pub fn name(&self, column: &str) -> Result<Name> {
        let cell = self.of.columns.get(column).and_then(|&at| self.cells.get(at)).map_or("", String::as_str);
        if cell.contains(|c: char| c.is_control() || c == char::REPLACEMENT_CHARACTER) {
            return Err(self.fault(format!("{column} is {cell:?}, which is not a name in this encoding")));
        }
        if cell.trim().is_empty() {
            return Err(self.fault(format!("{column} is empty: remove the row if it is a total or a second header")));
        }
        Name::typed(cell).map_err(|cause| self.fault(format!("{column}: {cause}")))
    }

    pub fn number(&self, column: &str) -> Result<Option<u32>> {
        let parse = |cell: &str| {
            // Tools such as pandas write 5 as 5.0 in a column that has nulls. 5.000 is refused, since it could be five
            // thousand.
            let whole = cell.strip_suffix(".0").unwrap_or(cell).parse();
            whole.map_err(|_| self.fault(format!("{column} is {cell:?}: export whole numbers, without separators")))
        };
        self.text(column).map(parse).transpose()
    }

    pub fn required(&self, column: &str) -> Result<u32> {
        self.number(column)?.ok_or_else(|| self.fault(format!("{column} is empty")))
    }

    pub fn extent(&self, position: &str, bytes: &str) -> Result<Extent> {
        Ok(Extent { position: self.required(position)?, bytes: self.required(bytes)? })
    }
}

/// The rows in the order of a numeric column.
pub fn sorted<'a>(rows: impl IntoIterator<Item = Row<'a>>, column: &str) -> Result<Vec<(u32, Row<'a>)>> {
    let mut rows = rows.into_iter().map(|row| Ok((row.required(column)?, row))).collect::<Result<Vec<_>>>()?;
    rows.sort_by_key(|(number, _)| *number);
    match rows.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        Some([(number, first), (_, second)]) => {
            Err(second.fault(format!("{column} {number} of this table is also in {}", first.place)))
        }
        _ => Ok(rows),
    }
}
