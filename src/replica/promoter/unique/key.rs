//! SQL that compares a unique key as Db2 does: trailing blanks do not count, and NULLs are equal unless the map says
//! otherwise. A `row` is what stands before a column's name, such as `NEW.`.

use crate::replica::expression;
use crate::replica::promoter::rule::State;
use crate::replica::promoter::table::{Column, Table};
use crate::replica::sql::{identifier, list, literal};
use crate::schema::{Capacity, Index};

/// Nothing keeps an application from padding a short column past its length.
const FEWEST_BLANKS: usize = 64;

pub(super) struct Key<'a> {
    pub table: &'a Table,
    pub index: &'a Index,
    /// The index's columns, and `_member` if the table has it: a key is unique within a member.
    parts: Vec<Part<'a>>,
}

struct Part<'a> {
    field: usize,
    name: String,
    column: &'a Column,
    /// Of text, the most blanks that can trail it.
    blanks: Option<usize>,
}

impl<'a> Key<'a> {
    pub fn new(table: &'a Table, index: &'a Index) -> Result<Self, State> {
        let map = &table.map;
        table.columns(&index.condition.iter().flat_map(|condition| condition.fields()).collect::<Vec<_>>())?;
        let member = map.key.iter().filter(|&&field| map.fields[field].column.is_none() && !map.fields[field].identity);
        let part = |&field: &usize| {
            let (own, column) = (&map.fields[field], table.column(&map.fields[field])?);
            let is_text = own.column.is_some() && ["text", "varchar"].contains(&&*column.base);
            let length = if let Capacity::Characters(length) = map.capacity(own) { length } else { 0 };
            Ok(Part {
                field,
                name: identifier(&own.name),
                column,
                blanks: is_text.then_some(length.max(FEWEST_BLANKS)),
            })
        };
        Ok(Self { table, index, parts: index.fields.iter().chain(member).map(part).collect::<Result<_, State>>()? })
    }

    /// Whether a unique index that the table has, such as its primary key, already allows no duplicate.
    pub fn is_implied(&self) -> bool {
        let is_exact = |name: &String| {
            let part = self.parts.iter().find(|part| self.table.map.fields[part.field].name == *name);
            part.is_some_and(|part| part.blanks.is_none() && (part.column.is_not_null || self.index.nulls_distinct))
        };
        let mut indexes = self.table.found.unique_indexes.values();
        indexes.any(|index| !index.columns.is_empty() && index.columns.iter().all(is_exact))
    }

    pub fn listed(&self, row: &str) -> String {
        list(self.parts.iter().map(|part| part.of(row)), ", ")
    }

    /// The same for all rows that have one key, whatever a session's settings. NULL for a row that is exempt.
    pub fn digest(&self, row: &str) -> String {
        let value = |part: &Part| match (&*part.column.base, part.of(row)) {
            ("text" | "varchar" | "bpchar", value) => format!("rtrim({value})"),
            ("numeric", value) => format!("trim_scale({value})"),
            ("float4" | "float8", value) => format!("encode(float8send({value}::float8 + 0), 'hex')"),
            ("bytea", value) => format!("encode({value}, 'hex')"),
            ("timestamptz", value) => format!("{value} AT TIME ZONE 'UTC'"),
            (_, value) => value,
        };
        let values = list(self.parts.iter().map(value), ", ");
        let given =
            self.parts.iter().filter(|_| self.index.nulls_distinct).map(|part| format!("{} IS NOT NULL", part.of(row)));
        let counts = list(given.chain([self.selects(row)]), " AND ");
        format!(
            "CASE WHEN {counts} THEN substr(sha256(convert_to(json_build_array({values})::text, 'UTF8')), 1, 16) END"
        )
    }

    /// The PL/pgSQL that counts, up to 2, the rows that have this row's key.
    pub fn count_into(&self, variable: &str, row: &str) -> String {
        let plain = format!("{variable} := ({});", self.count(row));
        if self.index.nulls_distinct {
            return plain;
        }
        // No index serves IS NOT DISTINCT FROM. So a key with a NULL is planned anew, which settles each CASE.
        let test = |(place, part): (usize, &Part)| {
            let value = format!("${}", place + 1);
            format!("CASE WHEN {value} IS NULL THEN {} IS NULL ELSE {} END", part.of("t."), part.equals(&value))
        };
        let query = format!(
            "SELECT count(*) FROM ({} LIMIT 2) twins",
            self.select("", self.parts.iter().enumerate().map(test))
        );
        let values = self.listed(row);
        format!(
            "IF num_nulls({values}) = 0 THEN {plain} ELSE EXECUTE {} INTO {variable} USING {values}; END IF;",
            literal(&query)
        )
    }

    /// The query for a key with no NULL.
    ///
    /// Padding makes text a range, and an index cannot narrow a range down by its next column. So each text column
    /// before the last is first probed for the spellings that the table has, which is nearly always one.
    pub fn count(&self, row: &str) -> String {
        let (mut sources, mut tests) = (String::new(), Vec::new());
        for (place, part) in self.parts.iter().enumerate() {
            let (column, value) = (part.of("t."), part.of(row));
            if part.blanks.is_none() || place + 1 >= self.index.fields.len() {
                tests.push(part.equals(&value));
                continue;
            }
            let first = |bound: String| {
                let range = [format!("{column} {bound}"), format!("{column} <= {}", part.padded(&value))];
                let query = self.select(&format!("{column}::text"), tests.iter().cloned().chain(range));
                format!("({query} ORDER BY {column} LIMIT 1)")
            };
            sources += &format!(
                "LATERAL (WITH RECURSIVE s (spelling) AS (SELECT {} UNION ALL SELECT {} FROM s WHERE s.spelling IS NOT NULL)
                 SELECT s.spelling FROM s WHERE rtrim(s.spelling) = rtrim({value})) s{place}, ",
                first(format!(">= rtrim({value})")),
                first("> s.spelling".to_owned())
            );
            tests.push(format!("{column} = s{place}.spelling"));
        }
        format!("SELECT count(*) FROM {sources}LATERAL ({} LIMIT 2) twins", self.select("", tests.into_iter()))
    }

    /// The test for more trailing blanks than the search for a twin allows for.
    pub fn is_overpadded(&self, row: &str) -> String {
        let test = |part: &Part| Some(format!("length({0}) - length(rtrim({0})) > {1}", part.of(row), part.blanks?));
        list(self.parts.iter().filter_map(test).chain(["false".to_owned()]), " OR ")
    }

    /// The test that an update touches the key, or what selects its row.
    pub fn may_change(&self) -> String {
        let selecting = self.index.condition.iter().flat_map(|condition| condition.fields());
        let fields = self.parts.iter().map(|part| part.field).chain(selecting);
        let names = fields.map(|field| identifier(&self.table.map.fields[field].name));
        list(names.map(|name| format!("OLD.{name} IS DISTINCT FROM NEW.{name}")), " OR ")
    }

    /// The columns of a real unique index, and its rule for NULLs.
    pub fn indexed(&self) -> String {
        let has_nulls = |part: &Part| {
            let (map, field) = (&self.table.map, &self.table.map.fields[part.field]);
            field.column.is_some_and(|column| map.columns[column].nullable || !map.promote_with.not_null)
                && !part.column.is_not_null
        };
        let nulls = !self.index.nulls_distinct && self.parts.iter().any(has_nulls);
        format!("({}){}", self.trimmed(), if nulls { " NULLS NOT DISTINCT" } else { "" })
    }

    /// The rows that share their key.
    pub fn duplicates(&self) -> String {
        let given =
            self.parts.iter().filter(|_| self.index.nulls_distinct).map(|part| format!("{} IS NOT NULL", part.name));
        let selects =
            self.index.condition.iter().map(|it| expression::condition_without_functions(&self.table.map, it));
        format!(
            "(SELECT * FROM (SELECT *, count(*) OVER (PARTITION BY {}) AS \"rows with its key\" FROM {} WHERE {}) counted \
             WHERE \"rows with its key\" > 1) duplicates",
            self.trimmed(),
            self.table.sql_name(),
            list(given.chain(selects).chain(["true".to_owned()]), " AND ")
        )
    }

    fn trimmed(&self) -> String {
        let trimmed =
            |part: &Part| if part.blanks.is_some() { format!("rtrim({})", part.name) } else { part.name.clone() };
        list(self.parts.iter().map(trimmed), ", ")
    }

    fn select(&self, what: &str, tests: impl Iterator<Item = String>) -> String {
        format!(
            "SELECT {what} FROM {} t WHERE {}",
            self.table.sql_name(),
            list(tests.chain([self.selects("t.")]), " AND ")
        )
    }

    fn selects(&self, row: &str) -> String {
        self.index
            .condition
            .as_ref()
            .map_or_else(|| "true".to_owned(), |it| expression::condition(&self.table.map, row, it))
    }
}

impl Part<'_> {
    fn of(&self, row: &str) -> String {
        format!("{row}{}", self.name)
    }

    fn padded(&self, value: &str) -> String {
        format!("rtrim({value}) || repeat(' ', {})", self.blanks.unwrap_or(0))
    }

    /// The test that the table's row `t` has the value.
    fn equals(&self, value: &str) -> String {
        let column = self.of("t.");
        match self.blanks {
            Some(_) => format!(
                "{column} BETWEEN rtrim({value}) AND {} AND rtrim({column}) = rtrim({value})",
                self.padded(value)
            ),
            None => format!("{column} = {value}"),
        }
    }
}
