//! A map from its TOML, with every check that needs no other map.

mod column_type;
mod data_area;
pub(super) mod limits;
pub(super) mod names;
mod objects;
mod positions;
mod record;
mod section;

use record::Record;
use section::{MapError, Parsed, Section, Setting};
use toml::de::DeTable;

use super::table_map::{Members, TableMap};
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
/// PostgreSQL's limit.
const MAX_FIELDS: usize = 1600;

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
