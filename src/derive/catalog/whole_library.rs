//! Every table of a library, with its map or the reason why it has none, and how it is journaled.

use std::collections::{BTreeMap, HashMap};

use super::{CATALOG_QUERY, COLUMNS, QUERIES};
use crate::derive::plan::Plan;
use crate::derive::rows::{Row, Rows};
use crate::derive::{Defaults, Findings, Folder, data_area};
use crate::error::{Error, Result};
use crate::name::ObjectName;
use crate::schema::TableMap;

const ORIGIN: &str = "the catalog";
const AREAS: &str = "data areas";
const MEMBERS: &str = "members";
const JOURNALS: &str = "journals";

/// One of the queries that together describe a library.
pub struct LibraryQuery {
    pub facts: &'static str,
    /// Its one parameter is the library.
    pub sql: String,
    /// The first two tell an export of it from other CSV.
    pub columns: Vec<&'static str>,
}

/// The results at hand, by their queries' `facts`.
#[derive(Default)]
pub struct Export(pub HashMap<&'static str, Rows>);

#[derive(Default)]
pub struct Catalog {
    pub tables: BTreeMap<ObjectName, Listed>,
    /// The maps may lack keys, indexes or views, since a query is missing.
    pub is_partial: bool,
}

pub struct Listed {
    pub map: Result<TableMap>,
    pub journaling: Journaling,
    pub rows: u64,
    /// A file with no member, or a data area that is not journaled. Libraries are full of both.
    pub is_idle: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Journaling {
    Unknown,
    Off,
    To { journal: ObjectName, both_images: bool },
}

impl LibraryQuery {
    pub const FIELDS: &str = "fields";

    pub fn all() -> Vec<Self> {
        let fields = Self { facts: Self::FIELDS, sql: CATALOG_QUERY.into(), columns: COLUMNS.into() };
        let objects = QUERIES.iter().map(|one| Self { facts: one.facts, sql: one.sql.into(), columns: one.columns() });
        let areas = Self { facts: AREAS, sql: data_area::query(), columns: data_area::COLUMNS.into() };
        let members = Self {
            facts: MEMBERS,
            sql: "SELECT SYSTEM_TABLE_MEMBER, VARCHAR(NUMBER_ROWS) AS NUMBER_ROWS, SYSTEM_TABLE_SCHEMA, \
                  SYSTEM_TABLE_NAME, SOURCE_TYPE FROM QSYS2.SYSPARTITIONSTAT WHERE SYSTEM_TABLE_SCHEMA = ?"
                .into(),
            columns: vec![
                "SYSTEM_TABLE_MEMBER",
                "NUMBER_ROWS",
                "SYSTEM_TABLE_SCHEMA",
                "SYSTEM_TABLE_NAME",
                "SOURCE_TYPE",
            ],
        };
        let columns =
            vec!["OBJECT_NAME", "JOURNAL_NAME", "OBJECT_LIBRARY", "OBJECT_TYPE", "JOURNAL_LIBRARY", "JOURNAL_IMAGES"];
        let sql = format!(
            "SELECT {} FROM QSYS2.JOURNALED_OBJECTS WHERE OBJECT_LIBRARY = ? AND OBJECT_TYPE IN ('*FILE', '*DTAARA')",
            columns.join(", ")
        );
        [fields].into_iter().chain(objects).chain([areas, members, Self { facts: JOURNALS, sql, columns }]).collect()
    }

    /// Without it, a live host's tables could be left out or be called proven wrongly.
    pub fn is_essential(&self) -> bool {
        [Self::FIELDS, MEMBERS, JOURNALS].contains(&self.facts)
    }
}

impl Export {
    /// `existing` are the maps that the tables follow, whose keys stay for as long as they hold.
    pub fn catalog(mut self, defaults: Defaults, existing: &Folder) -> Result<Catalog> {
        let fields = self.0.remove(LibraryQuery::FIELDS).unwrap_or_else(|| Rows::new(COLUMNS));
        let members = self.0.get(MEMBERS).map(|rows| by_object(rows, "SYSTEM_TABLE_SCHEMA", "SYSTEM_TABLE_NAME"));
        let journals = self.0.get(JOURNALS).map(|rows| by_object(rows, "OBJECT_LIBRARY", "OBJECT_NAME"));
        let (members, journals) = (members.transpose()?, journals.transpose()?);
        let mut maps = self.maps(&fields, members.as_ref(), defaults, existing)?;
        for (&table, rows) in members.iter().flatten() {
            let is_source = rows.iter().any(|row| row.text("SOURCE_TYPE").is_some());
            if !is_source || rows_of(journals.as_ref(), table).is_some_and(|rows| !rows.is_empty()) {
                let cause = "the catalog has no fields of it, as of a program-described or source file";
                maps.entry(table).or_insert_with(|| Err(Error::refused(cause)));
            }
        }
        let mut tables = BTreeMap::new();
        for (table, map) in maps {
            let journaling = match rows_of(journals.as_ref(), table) {
                None => Journaling::Unknown,
                Some([]) => Journaling::Off,
                Some([row, ..]) => Journaling::To {
                    journal: ObjectName::new(row.name("JOURNAL_LIBRARY")?, row.name("JOURNAL_NAME")?),
                    both_images: row.is("JOURNAL_IMAGES", "*BOTH"),
                },
            };
            let members = rows_of(members.as_ref(), table);
            let counts = members.into_iter().flatten().filter_map(|row| row.text("NUMBER_ROWS")?.parse().ok());
            let is_idle = match table.is_data_area() {
                true => !matches!(journaling, Journaling::To { .. }),
                false => members.is_some_and(<[Row]>::is_empty),
            };
            tables.insert(table, Listed { map, journaling, rows: counts.fold(0, u64::saturating_add), is_idle });
        }
        let is_partial = QUERIES.iter().any(|query| query.gives_keys && !self.0.contains_key(query.facts));
        Ok(Catalog { tables, is_partial })
    }

    fn maps(
        &self,
        fields: &Rows,
        members: Option<&ByObject>,
        defaults: Defaults,
        existing: &Folder,
    ) -> Result<BTreeMap<ObjectName, Result<TableMap>>> {
        let mut findings = Findings::default();
        super::read(ORIGIN, fields, &mut findings)?;
        for table in &mut findings.tables {
            // By default, a map takes only the member that is named like its file.
            let rows = rows_of(members, ObjectName::new(table.library.unwrap_or_default(), table.name));
            table.several_members |=
                rows.into_iter().flatten().any(|row| row.name("SYSTEM_TABLE_MEMBER") != Ok(table.name));
        }
        for query in &QUERIES {
            self.0.get(query.facts).map_or(Ok(()), |rows| query.declare(rows, &mut findings))?;
        }
        self.0.get(AREAS).map_or(Ok(()), |rows| findings.read_data_areas(ORIGIN, rows))?;
        let drafts = findings.drafted(defaults, existing)?.drafts;
        let mut maps: BTreeMap<_, _> = drafts.into_iter().map(|draft| (draft.source, Ok(draft.map))).collect();
        // The problems of a run do not say which table each is of, so one that got no map is tried alone.
        for (name, rows) in fields.by_table("SYSTEM_TABLE_SCHEMA", "SYSTEM_TABLE_NAME")? {
            let alone = || Ok(Plan::new(super::table(ORIGIN, name, rows)?, name, defaults, None)?.draft()?.map);
            maps.entry(name).or_insert_with(alone);
        }
        Ok(maps)
    }
}

type ByObject<'a> = BTreeMap<ObjectName, Vec<Row<'a>>>;

fn by_object<'a>(rows: &'a Rows, library: &str, name: &str) -> Result<ByObject<'a>> {
    let mut objects = ByObject::new();
    for row in rows.grouped([]).into_values().flatten() {
        let object = ObjectName::new(row.name(library)?, row.name(name)?);
        objects
            .entry(if row.is("OBJECT_TYPE", "*DTAARA") { object.data_area() } else { object })
            .or_default()
            .push(row);
    }
    Ok(objects)
}

/// `None` if the result is missing, or is of other libraries.
fn rows_of<'a, 'r>(objects: Option<&'a ByObject<'r>>, table: ObjectName) -> Option<&'a [Row<'r>]> {
    let objects = objects?;
    let has_library = || objects.is_empty() || objects.keys().any(|other| other.library == table.library);
    objects.get(&table).map(Vec::as_slice).or_else(|| has_library().then_some(&[]))
}
