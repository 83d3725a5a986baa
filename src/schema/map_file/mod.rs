//! A map from its TOML, with every check that needs no other map.

mod column_type;
mod data_area;
pub(super) mod limits;
pub(super) mod names;
mod objects;
mod section;

use std::collections::HashMap;

use section::{MapError, Parsed, Section, Setting};
use toml::de::DeTable;

use super::column::{Column, Generated, OnInvalid};
use super::encoding::Encoding;
use super::numeric_date::NumericDate;
use super::table_map::{Field, Members, TableMap};
use super::value::ValueType;
use crate::error::{Error, Result};
use crate::name::{Name, ObjectName};

const MAP_KEYS: &[&str] = &[
    "source",
    "type",
    "target",
    "ccsid",
    "key",
    "members",
    "columns",
    "indexes",
    "views",
    "checks",
    "foreign_keys",
    "promote_with",
    "comment",
];
const COLUMN_KEYS: &[&str] = &[
    "name",
    "type",
    "target",
    "ccsid",
    "nullable",
    "format",
    "scale",
    "length",
    "skip",
    "invalid",
    "default",
    "default_null",
    "default_current",
    "new_rows_only",
    "date",
    "identity",
    "next_value",
    "generated",
    "comment",
];
const COLUMNS_EXAMPLE: &str = "[{ name = \"ORDNO\", type = \"packed(9,0)\" }]";
const POLICIES: [(&str, OnInvalid); 3] =
    [("null", OnInvalid::Null), ("zero", OnInvalid::Zero), ("stop", OnInvalid::Stop)];

/// PostgreSQL's limits on the columns of a table and of an index.
const MAX_FIELDS: usize = 1600;
const MAX_INDEX_FIELDS: usize = 32;

impl TableMap {
    /// `file` is for messages.
    pub fn parse(text: &str, file: &str) -> Result<Self> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        read_map(text, file).map_err(|MapError { offset, message }| match offset {
            Some(offset) => {
                let line = 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
                Error::usage(message).at(format_args!("{file}, line {line}"))
            }
            None => Error::usage(message).at(file),
        })
    }
}

fn read_map(text: &str, file: &str) -> Parsed<TableMap> {
    limits::check(text)?;
    let document = DeTable::parse(text).map_err(|error| MapError {
        offset: error.span().map(|span| span.start),
        message: format!("this is not TOML: {}", error.message()),
    })?;
    let map = Section::new(document.get_ref(), None, "a map", MAP_KEYS)?;
    let source = map.require("source", "\"PRODLIB/ORDERS\"")?;
    let source = ObjectName::typed(source.text()?).map_err(|cause| source.mistake(cause))?;
    let source = data_area::typed(&map, source)?;
    let members = map.get("members").map_or(Ok(Members::Own), read_members)?;
    let mut record = Record::read(&map)?;
    let key = record.read_key(&map, members)?;
    if source.is_data_area() {
        record.add_area_bytes(&map)?;
    }
    record.check_date_names(&map)?;
    let count = record.fields.len() + record.fields.iter().filter(|field| field.date.is_some()).count();
    if count > MAX_FIELDS {
        return Err(map.mistake(format!(
            "the table would have {count} columns, and PostgreSQL allows {MAX_FIELDS}: leave some out with skip = true"
        )));
    }
    let table = TableMap {
        source,
        target: names::target_table(&map, source)?,
        members,
        comment: map.comment()?,
        indexes: Vec::new(),
        checks: Vec::new(),
        foreign_keys: Vec::new(),
        views: Vec::new(),
        promote_with: Default::default(),
        file: file.to_owned(),
        text: text.to_owned(),
        key,
        open_ended: record.unmeasured.is_some(),
        columns: record.columns,
        fields: record.fields,
    };
    objects::add(table, &map, &record.positions)
}

fn read_members(members: Setting) -> Parsed<Members> {
    match members.text()?.trim() {
        all if all.trim_start_matches('*').eq_ignore_ascii_case("all") => Ok(Members::All),
        special if special.starts_with('*') => Err(members.must_be("\"all\" or the name of a member")),
        one => Name::typed(one).map(Members::One).map_err(|cause| members.mistake(cause)),
    }
}

/// The columns read so far, and the fields that they make.
#[derive(Default)]
struct Record {
    columns: Vec<Column>,
    fields: Vec<Field>,
    positions: Positions,
    /// The column that has taken each name in PostgreSQL.
    owners: HashMap<String, String>,
    /// The first column of unknown width. The offsets of all columns after it are unknown too.
    unmeasured: Option<String>,
}

impl Record {
    fn read(map: &Section) -> Parsed<Self> {
        let ccsid = map.get("ccsid");
        ccsid.map(column_type::code_page).transpose()?;
        let mut record = Self::default();
        let columns = map.require("columns", COLUMNS_EXAMPLE)?;
        for column in columns.list(COLUMNS_EXAMPLE)? {
            let column = column.section("a column", COLUMN_KEYS, COLUMNS_EXAMPLE)?;
            let name = column.require("name", "\"ORDNO\"")?.text()?.trim();
            record.add_column(name, &column, ccsid).map_err(|MapError { offset, message }| MapError {
                offset,
                message: format!("column {}: {message}", name.escape_debug()),
            })?;
        }
        if record.fields.is_empty() {
            return Err(columns.mistake("no column is replicated: list the table's columns, and do not skip them all"));
        }
        if let Some(unmeasured) = &record.unmeasured
            && let Some(lob) = record.columns.iter().find(|column| column.lob().is_some())
        {
            return Err(columns.mistake(format!(
                "the contents of {} follow the record, whose length is not known: give {unmeasured} a `length`, the \
                 buffer length that DSPFFD shows",
                lob.name
            )));
        }
        Ok(record)
    }

    fn add_column(&mut self, name: &str, section: &Section, ccsid: Option<Setting>) -> Parsed<()> {
        let offset = self.columns.last().map_or(0, |last| last.place.end);
        let encoding = column_type::encoding(section, ccsid, offset)?;
        let kinds = [Generated::Always, Generated::ByDefault, Generated::Expression].map(|kind| (kind.name(), kind));
        let column = Column {
            name: name.to_owned(),
            nullable: section.flag("nullable")?,
            skip: section.flag("skip")?,
            generated: section.get("generated").map(|kind| kind.choice(&kinds)).transpose()?,
            encoding,
            place: offset..offset + encoding.width(),
            on_invalid: section.get("invalid").map_or(Ok(OnInvalid::Null), |policy| policy.choice(&POLICIES))?,
            in_key: false,
        };
        if self.positions.by_name.insert(name.to_uppercase(), (!column.skip).then_some(self.fields.len())).is_some() {
            return Err(section.mistake("it is listed twice: remove or rename one"));
        }
        self.positions.lobs.extend(column.lob().map(|_| self.fields.len()));
        if !column.skip {
            self.add_field(&column, section)?;
        } else if column.place.is_empty() {
            self.unmeasured.get_or_insert_with(|| column.name.clone());
        }
        self.columns.push(column);
        Ok(())
    }

    fn add_field(&mut self, column: &Column, section: &Section) -> Parsed<()> {
        if let Some(unmeasured) = &self.unmeasured {
            return Err(section.mistake(format!(
                "it follows {unmeasured}, whose width is not known: give {unmeasured} a `length`, the buffer length \
                 that DSPFFD shows"
            )));
        }
        let name = names::field_name(section, &column.name)?;
        if let Some(owner) = self.owners.insert(name.clone(), column.name.clone()) {
            return Err(section.mistake(format!(
                "it and {owner} would both be {name:?} in PostgreSQL: give one of them another `target`"
            )));
        }
        let value_type = column.encoding.value_type();
        let identity = section.flag("identity")?;
        let whole = matches!(
            value_type,
            ValueType::SmallInt | ValueType::Integer | ValueType::BigInt | ValueType::Numeric(Some((_, 0)))
        );
        if identity && !whole {
            return Err(section.mistake("only a whole number can be an identity: remove `identity`"));
        }
        let next_value = section.get("next_value").map(|next| read_next_value(next, identity)).transpose()?;
        let default = section.get("default").map(|default| read_default(default, column)).transpose()?;
        let default_null = section.flag("default_null")?;
        if default_null && default.is_some() {
            return Err(section.mistake("it has both `default` and `default_null`: remove one"));
        }
        if default_null && !column.nullable {
            return Err(section.mistake("`default_null` needs `nullable = true`: add that, or give a `default`"));
        }
        let default_current = section.flag("default_current")?;
        let is_moment = matches!(value_type, ValueType::Date | ValueType::Time | ValueType::Timestamp);
        if default_current && (!is_moment || default.is_some() || default_null) {
            return Err(section.mistake("`default_current` is for a date, time or timestamp with no other default"));
        }
        let new_rows_only = section.flag("new_rows_only")?;
        if new_rows_only && default.is_none() {
            return Err(section.mistake("`new_rows_only` is said of a `default`: give one, or remove it"));
        }
        let date = section.get("date").map(|form| form.choice(&NumericDate::choices())).transpose()?;
        if date.is_some() && !whole {
            return Err(section.mistake("only a whole number can hold a date: remove `date`"));
        }
        let (column, comment) = (Some(self.columns.len()), section.comment()?);
        self.fields.push(Field {
            name,
            value_type,
            column,
            comment,
            identity,
            next_value,
            default,
            default_null,
            default_current,
            new_rows_only,
            date,
        });
        Ok(())
    }

    fn read_key(&mut self, map: &Section, members: Members) -> Parsed<Vec<usize>> {
        let mut key = Vec::new();
        if members == Members::All {
            key.push(self.add_own_field(map, Members::FIELD, ValueType::Text)?);
        }
        let named = map
            .get("key")
            .map(|names| Ok((names, self.positions.of(names, "the key", key.len(), |name| name)?)))
            .transpose()?;
        let Some((names, positions)) = named.filter(|(_, positions)| !positions.is_empty()) else {
            key.push(self.add_own_field(map, "_rrn", ValueType::BigInt)?);
            return Ok(key);
        };
        for index in positions.iter().filter_map(|&position| self.fields[position].column) {
            let column = &mut self.columns[index];
            if column.nullable {
                return Err(names.mistake(format!(
                    "the key has the nullable column {}: list these columns under `indexes`, and remove `key` so \
                     that record numbers identify the rows",
                    column.name
                )));
            }
            column.in_key = true;
        }
        key.extend(positions);
        Ok(key)
    }

    fn add_own_field(&mut self, map: &Section, name: &str, value_type: ValueType) -> Parsed<usize> {
        if let Some(owner) = self.owners.get(name) {
            return Err(map.mistake(format!(
                "column {owner}: jrnsync needs the name {name} to tell rows apart: give the column another `target`"
            )));
        }
        let identity = value_type == ValueType::BigInt;
        self.fields.push(Field {
            name: name.into(),
            value_type,
            column: None,
            comment: None,
            identity,
            next_value: None,
            default: None,
            default_null: false,
            default_current: false,
            new_rows_only: false,
            date: None,
        });
        Ok(self.fields.len() - 1)
    }

    /// The date beside a number needs a name of its own.
    fn check_date_names(&self, map: &Section) -> Parsed<()> {
        let mut dated = self.fields.iter().filter(|field| field.date.is_some()).map(Field::date_name);
        match dated.find(|name| name.len() > names::MAX_NAME_BYTES || self.owners.contains_key(name)) {
            Some(name) => Err(map.mistake(format!(
                "a `date` would be the column {name:?}, which is taken or too long: give its number another `target`"
            ))),
            None => Ok(()),
        }
    }
}

/// The position in `fields` of each column.
#[derive(Default)]
struct Positions {
    /// By its name in upper case; `None` if it is skipped.
    by_name: HashMap<String, Option<usize>>,
    /// Those of LOBs, which no index can hold.
    lobs: Vec<usize>,
}

impl Positions {
    fn has(&self, name: &str) -> bool {
        self.by_name.contains_key(&name.to_uppercase())
    }

    /// Those of the columns that a key or an index lists. `others` counts the columns that it has besides, such as
    /// `_member`, and `name_in` finds the name in an item.
    fn of<'a>(
        &self,
        names: Setting<'a>,
        what: &str,
        others: usize,
        mut name_in: impl FnMut(&'a str) -> &'a str,
    ) -> Parsed<Vec<usize>> {
        let list = names.list("[\"ORDNO\", \"LINE\"]")?;
        if list.len() + others > MAX_INDEX_FIELDS {
            let cause = format!("{what} has more than the {MAX_INDEX_FIELDS} columns that PostgreSQL can index");
            return Err(names.mistake(format!("{cause}: remove it")));
        }
        let mut positions = Vec::new();
        for setting in list {
            let name = name_in(setting.text()?.trim());
            let cause = match self.by_name.get(&name.to_uppercase()) {
                None => ", which is not among the columns: use a column's `name`",
                Some(None) => ", which is skipped: remove its `skip`",
                Some(Some(position)) if self.lobs.contains(position) => {
                    ", which is a LOB, and too long to index: remove it"
                }
                Some(Some(position)) if positions.contains(position) => " twice: remove one",
                Some(&Some(position)) => {
                    positions.push(position);
                    continue;
                }
            };
            return Err(setting.mistake(format!("{what} names {name:?}{cause}")));
        }
        Ok(positions)
    }
}

fn read_next_value(next: Setting, identity: bool) -> Parsed<i128> {
    if !identity {
        return Err(next.mistake("`next_value` needs `identity = true`: add that, or remove it"));
    }
    let number = next.literal().ok().and_then(|digits| digits.trim().parse().ok());
    number.ok_or_else(|| next.must_be("a whole number of at most 38 digits"))
}

fn read_default(default: Setting, column: &Column) -> Parsed<String> {
    let (literal, mut value) = (default.literal()?, Vec::new());
    match column.encoding {
        // Blanks, so that the default holds whether a field is taken as text or as bytes.
        Encoding::Bytes(slot) if literal.is_empty() && !slot.varying => value.resize(column.place.len(), 0x40),
        _ => column.parse(&literal, &mut value).map_err(|cause| default.mistake(format!("the default {cause}")))?,
    }
    Ok(column.encoding.value_type().render(&value))
}
