//! A map's columns and key, and the fields that they make in the replica.

use std::collections::HashMap;

use super::positions::Positions;
use super::section::{MapError, Parsed, Section, Setting};
use super::{column_type, names};
use crate::schema::column::{Column, Generated, OnInvalid};
use crate::schema::encoding::Encoding;
use crate::schema::numeric_date::NumericDate;
use crate::schema::table_map::{Field, Members};
use crate::schema::value::ValueType;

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

/// The columns read so far, and the fields that they make.
#[derive(Default)]
pub(super) struct Record {
    pub(super) columns: Vec<Column>,
    pub(super) fields: Vec<Field>,
    pub(super) positions: Positions,
    /// The column that has taken each name in PostgreSQL.
    owners: HashMap<String, String>,
    /// The first column of unknown width. The offsets of all columns after it are unknown too.
    pub(super) unmeasured: Option<String>,
}

impl Record {
    pub(super) fn read(map: &Section) -> Parsed<Self> {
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
            separator: column_type::time_separator(section),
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

    pub(super) fn read_key(&mut self, map: &Section, members: Members) -> Parsed<Vec<usize>> {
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

    pub(super) fn add_own_field(&mut self, map: &Section, name: &str, value_type: ValueType) -> Parsed<usize> {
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
    pub(super) fn check_date_names(&self, map: &Section) -> Parsed<()> {
        let mut dated = self.fields.iter().filter(|field| field.date.is_some()).map(Field::date_name);
        match dated.find(|name| name.len() > names::MAX_NAME_BYTES || self.owners.contains_key(name)) {
            Some(name) => Err(map.mistake(format!(
                "a `date` would be the column {name:?}, which is taken or too long: give its number another `target`"
            ))),
            None => Ok(()),
        }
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
