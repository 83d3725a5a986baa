//! Maps of data areas, from `QSYS2.DATA_AREA_INFO` or from CL source. Each has one column, which the user can cut up.

pub mod cl;

use std::collections::{BTreeMap, HashSet};

use super::draft::without_place;
use super::map_text::{MapText, Settings};
use super::render::{SIGNATURE, as_comment, quoted};
use super::rows::{Row, Rows};
use super::{Defaults, Draft, Findings, Folder};
use crate::error::{Error, Result};
use crate::name::{Name, ObjectName};
use crate::schema::{TableMap, TargetTable};

/// The first two tell an export of the view.
pub const COLUMNS: [&str; 7] = [
    "DATA_AREA_NAME",
    "DATA_AREA_TYPE",
    "DATA_AREA_LIBRARY",
    "LENGTH",
    "DECIMAL_POSITIONS",
    "TEXT_DESCRIPTION",
    "SQL_SEQUENCE",
];
/// What ends the name of an area's table, if a file has the area's name.
const SUFFIX: &str = "_dtaara";

pub struct DataArea {
    origin: String,
    library: Option<Name>,
    name: Name,
    /// As a map spells it.
    column_type: String,
    text: Option<String>,
}

/// The query of a library's areas. `?` stands for the library.
pub fn query() -> String {
    format!("SELECT {} FROM QSYS2.DATA_AREA_INFO WHERE DATA_AREA_LIBRARY = ?", COLUMNS.join(", "))
}

fn column_type(area_type: &str, length: u32, decimals: u32) -> Result<String, String> {
    match (area_type, length) {
        ("*CHAR", 1..=2000) => Ok(format!("char({length})")),
        ("*DEC", 1..=24) if decimals <= length => Ok(format!("packed({length},{decimals})")),
        ("*LGL", _) => Ok("boolean".to_owned()),
        _ => Err(format!(
            "no data area of this system is {area_type} of length {length}, with {decimals} decimal positions"
        )),
    }
}

impl DataArea {
    fn from_row(origin: &str, row: Row) -> Result<Option<Self>> {
        // A DDM area that cannot be reached has no type, and the bytes of a sequence are not described.
        let Some(area_type) = row.text("DATA_AREA_TYPE").filter(|_| !row.is("SQL_SEQUENCE", "YES")) else {
            return Ok(None);
        };
        let column_type =
            column_type(area_type, row.required("LENGTH")?, row.number("DECIMAL_POSITIONS")?.unwrap_or(0));
        Ok(Some(Self {
            origin: format!("{origin}, {}", row.place),
            library: row.text("DATA_AREA_LIBRARY").map(|_| row.name("DATA_AREA_LIBRARY")).transpose()?,
            name: row.name("DATA_AREA_NAME")?,
            column_type: column_type.map_err(|cause| row.fault(cause))?,
            text: row.text("TEXT_DESCRIPTION").map(str::to_owned),
        }))
    }

    fn draft(&self, source: ObjectName, target: Option<String>, ccsid: u32) -> Result<Draft> {
        let is_text = self.column_type.starts_with("char");
        let mut heading = format!("{SIGNATURE}. With --force it brings this map up to date, and keeps your edits.\n");
        heading.extend(is_text.then(|| as_comment("if the area holds fields, list them in place of VALUE")));
        let table = Settings::of([
            ("source", Some(quoted(&source.untyped().to_string()))),
            ("type", Some(quoted("data-area"))),
            ("target", target.as_deref().map(quoted)),
            ("comment", self.text.as_deref().map(quoted)),
            ("ccsid", is_text.then(|| ccsid.to_string())),
        ]);
        let columns = vec![Settings::of([("name", Some(quoted("VALUE"))), ("type", Some(quoted(&self.column_type)))])];
        let text = MapText { heading, table, columns, ..MapText::default() }.to_string();
        let map = TableMap::parse(&text, "").map_err(|error| Error::refused(without_place(&error)).at(&self.origin))?;
        let (origin, remarks, omissions) = (self.origin.clone(), Vec::new(), Vec::new());
        Ok(Draft { origin, source, text, map, remarks, omissions, assumes_ccsid: is_text, may_lack_key: false })
    }
}

impl Findings {
    /// Adds the maps of a live host's areas, which are the rows of [`query`]. Only one that is journaled gets a map.
    pub fn add_data_areas(
        &mut self,
        rows: &Rows,
        journaled: &HashSet<Name>,
        defaults: Defaults,
        folder: &Folder,
    ) -> Result<()> {
        self.read_data_areas("QSYS2.DATA_AREA_INFO", rows)?;
        for area in self.data_areas.extract_if(.., |area| !journaled.contains(&area.name)) {
            self.notes.push(format!("the data area {} gets no map, since it is not journaled (STRJRNOBJ)", area.name));
        }
        self.draft_data_areas(defaults, folder);
        Ok(())
    }

    pub(super) fn read_data_areas(&mut self, origin: &str, rows: &Rows) -> Result<()> {
        rows.require(&["LENGTH", "DECIMAL_POSITIONS"])?;
        for row in rows.grouped([]).into_values().flatten() {
            match DataArea::from_row(origin, row) {
                Ok(Some(area)) => self.data_areas.push(area),
                Ok(None) => self.passed_over.push(format!("{origin}: {} is a sequence or a DDM data area", row.place)),
                Err(error) => self.problems.push(error.at(origin)),
            }
        }
        Ok(())
    }

    /// Comes after the drafts of files, whose names in PostgreSQL come first. Says whether it added any.
    pub(super) fn draft_data_areas(&mut self, defaults: Defaults, folder: &Folder) -> bool {
        let mut areas = BTreeMap::<_, Vec<_>>::new();
        for area in std::mem::take(&mut self.data_areas) {
            let DataArea { origin, name, .. } = &area;
            match (area.library, defaults.library) {
                (Some(own), Some(wanted)) if own != wanted => {
                    self.passed_over.push(format!("{origin}: the data area {own}/{name} is not in {wanted}"))
                }
                (Some(library), _) | (None, Some(library)) => {
                    areas.entry(ObjectName::new(library, *name).data_area()).or_default().push(area)
                }
                (None, None) => self.notes.push(format!("{origin}: the data area {name} gets no map: give --library")),
            }
        }
        let taken: HashSet<_> = self.drafts.iter().flat_map(|draft| relations(&draft.map)).collect();
        let before = self.drafts.len();
        for (source, definitions) in areas {
            let [area, others @ ..] = &definitions[..] else { continue };
            if let Some(other) = others.iter().find(|other| other.column_type != area.column_type) {
                self.notes.push(format!(
                    "{source} gets no map, since {} and {} define it differently",
                    area.origin, other.origin
                ));
                continue;
            }
            let had_suffix = folder.map_of(source).is_some_and(|map| map.target.table.ends_with(SUFFIX));
            let draft = area.draft(source, None, defaults.ccsid).and_then(|plain| {
                match had_suffix || folder.has(source.untyped()) || taken.contains(&plain.map.target) {
                    true => area.draft(source, Some(format!("{}{SUFFIX}", plain.map.target)), defaults.ccsid),
                    false => Ok(plain),
                }
            });
            match draft {
                Ok(draft) => self.drafts.push(draft),
                Err(error) => self.problems.push(error),
            }
        }
        self.drafts.sort_by_key(|draft| draft.source);
        self.drafts.len() > before
    }
}

/// The map's table and its views.
fn relations(map: &TableMap) -> impl Iterator<Item = TargetTable> {
    let views = map.views.iter().map(|view| TargetTable { table: view.name.clone(), ..map.target.clone() });
    views.chain([map.target.clone()])
}
