//! Maps from what a shop has at hand: DDS, DDL, the catalog and DSPFFD.
//!
//! Each format has a parser that gives [`Table`]s, and one renderer writes those as maps.

mod access_path;
mod between_maps;
mod catalog;
mod data_area;
mod ddl;
mod dds;
mod declaration;
mod default;
mod draft;
mod dspffd;
mod edits;
mod folder;
mod input;
mod library;
mod map_text;
mod omission;
mod plan;
mod precedence;
mod render;
mod rows;
mod sift;
mod sql;
mod table;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

pub use self::catalog::{
    CATALOG_QUERY, COLUMNS as CATALOG_COLUMNS, Catalog, Export, Journaling, LibraryQuery, Listed, QUERIES, Query,
};
pub use self::data_area::{COLUMNS as DATA_AREA_COLUMNS, query as data_area_query};
use self::declaration::{Declaration, Qualified};
pub use self::draft::Draft;
pub use self::folder::{Folder, Outcome, Saved};
use self::input::Input;
use self::library::Library;
use self::omission::Kind;
pub use self::omission::Omission;
use self::plan::Plan;
pub use self::rows::Rows;
use self::table::Table;
use crate::error::{Error, Result};
use crate::name::{Name, ObjectName};
use crate::schema::CodePage;
use crate::text::ENCODING_ADVICE;

/// What definitions may leave unsaid.
#[derive(Clone, Copy)]
pub struct Defaults {
    pub library: Option<Name>,
    /// Of text fields that name none, and of a DSPFFD outfile.
    pub ccsid: u32,
    /// Whether LOBs are replicated. No outfile can feed a map that does so.
    pub lobs: bool,
}

/// Reads those of the named columns that a CSV file has. `None` if its header lacks any of the first two.
pub type ReadCsv<'a> = &'a dyn Fn(&Path, &[&str]) -> Result<Option<Rows>>;

#[derive(Default)]
pub struct Findings {
    tables: Vec<Table>,
    /// Each with the table that it names, for which the script that holds it has no definition.
    declarations: Vec<(Option<Qualified>, Declaration)>,
    logical_files: dds::LogicalFiles,
    data_areas: Vec<data_area::DataArea>,
    /// The SQL name of each index that has a system name too, by the latter.
    index_names: HashMap<String, String>,
    /// The catalog's list of keyed files is among the inputs.
    has_access_paths: bool,
    pub drafts: Vec<Draft>,
    /// Those that concern no draft.
    pub omissions: Vec<Omission>,
    /// Files and tables that need no map, each with the reason.
    pub passed_over: Vec<String>,
    pub notes: Vec<String>,
    /// Why a file or a table got no map.
    pub problems: Vec<Error>,
}

impl Findings {
    /// The maps that files and folders describe. A definition that is not understood does not stop the others.
    /// A field reference file gets a map only if `folder` has one for it already.
    pub fn from_files(paths: &[PathBuf], defaults: Defaults, read_csv: ReadCsv, folder: &Folder) -> Result<Self> {
        let inputs = input::list(paths)?;
        let mut reader = Reader {
            findings: Self::default(),
            script: ddl::Script::new(defaults.library),
            physical_files: vec![],
            references: dds::References::new(inputs.iter().map(|input| input.path.clone())),
            catalog: None,
            has_catalog_objects: false,
            code_page: CodePage::get(defaults.ccsid).filter(|page| page.is_ebcdic()).ok_or_else(|| {
                Error::usage(format!(
                    "--ccsid {} is no EBCDIC CCSID of single-byte or mixed text: give the one that DSPFFD shows",
                    defaults.ccsid
                ))
            })?,
            read_csv,
        };
        for input in &inputs {
            if let Err(error) = reader.read(input) {
                reader.findings.problems.push(error.at(input.path.display()));
            }
        }
        if let Some(origin) = reader.catalog.filter(|_| !reader.has_catalog_objects) {
            reader.findings.notes.push(format!(
                "{origin}: this export has no logical files, indexes, checks, foreign keys or triggers: export the \
                 further catalog queries too"
            ));
        }
        let with_logical: HashSet<_> = reader.findings.logical_files.physical_files().map(str::to_owned).collect();
        for table in reader.physical_files {
            let Table { origin, name, .. } = &table;
            let is_mapped = defaults.library.is_some_and(|library| folder.has(ObjectName::new(library, *name)));
            // DDS does not say which files hold no data, and data files are referred to as well. But those have an
            // access path.
            if reader.references.is_lender(*name) && table.paths.is_empty() && !with_logical.contains(&name.to_string())
            {
                let way_out = match is_mapped {
                    true => "If it holds no data, remove its map, which keeps a failover from being clean",
                    false => "It gets no map: if it holds data, run `map` on it alone",
                };
                reader.findings.notes.push(format!(
                    "{origin}: {name} seems to be a field reference file, since others refer to it and it has no key or \
                     logical file. {way_out}"
                ));
                if !is_mapped {
                    continue;
                }
            }
            reader.findings.tables.push(table);
        }
        reader.script.finish(&mut reader.findings);
        reader.findings.drafted(defaults, folder)
    }

    /// The maps that the rows of [`CATALOG_QUERY`] and of any of the [`QUERIES`] describe. `origin` names the rows in
    /// messages.
    pub fn from_catalog(
        origin: &str,
        fields: &Rows,
        objects: &[(&Query, Rows)],
        defaults: Defaults,
        folder: &Folder,
    ) -> Result<Self> {
        let mut findings = Self::default();
        catalog::read(origin, fields, &mut findings).map_err(|error| error.at(origin))?;
        objects.iter().try_for_each(|(query, rows)| query.declare(rows, &mut findings))?;
        findings.drafted(defaults, folder)
    }

    /// All that is not carried over, sorted by kind and name.
    pub fn all_omissions(&self) -> Vec<&Omission> {
        let mut all: Vec<_> = self.drafts.iter().flat_map(|draft| &draft.omissions).chain(&self.omissions).collect();
        all.sort();
        all
    }

    fn add(&mut self, table: Result<Table>) {
        match table {
            Ok(table) => self.tables.push(table),
            Err(error) => self.problems.push(error),
        }
    }

    fn drafted(mut self, defaults: Defaults, folder: &Folder) -> Result<Self> {
        let mut library = self.place_tables(defaults, folder)?;
        precedence::attach(&mut self, &mut library, folder);
        let mut planned = vec![];
        for library::Entry { source, mapped_as, table, .. } in library.entries {
            let origin = table.origin.clone();
            let plan = Plan::new(table, source, defaults, folder.map_of(source));
            match plan.and_then(|mut plan| Ok((mapped_as, plan.draft()?, plan))) {
                Ok(one) => planned.push(one),
                Err(error) => self.problems.push(error.at(origin)),
            }
        }
        for draft in between_maps::settle(planned, folder) {
            match draft {
                Ok(draft) => self.drafts.push(draft),
                Err(error) => self.problems.push(error),
            }
        }
        if self.draft_data_areas(defaults, folder) {
            let note = "data areas are seldom journaled: start that with STRJRNOBJ, or remove their maps. `doctor --system` tells";
            self.notes.push(note.to_owned());
        }
        Ok(self)
    }

    fn place_tables(&mut self, defaults: Defaults, folder: &Folder) -> Result<Library> {
        let mut placed = Library::default();
        let tables = std::mem::take(&mut self.tables);
        // If the definitions name the library of `--library`, only its tables are taken. Otherwise the flag overrides
        // theirs.
        let named: HashSet<_> = tables.iter().filter_map(|table| table.library).collect();
        let picks = defaults.library.is_some_and(|library| named.contains(&library));
        let mut replaced = HashSet::new();
        for table in tables {
            let origin = table.origin.clone();
            let library = defaults.library.or(table.library).ok_or_else(|| {
                Error::usage(format!("{origin}: nothing says which library {} is in: give --library", table.name))
            })?;
            match table.library.filter(|&own| own != library) {
                Some(own) if picks => {
                    self.passed_over.push(format!("{origin}: {own}/{} is not in {library}", table.name));
                    continue;
                }
                Some(own) if replaced.insert(own) => {
                    self.notes.push(format!("{origin}: the maps name {library}, as --library says, and not {own}"));
                }
                _ => {}
            }
            let source = ObjectName::new(library, table.name);
            placed.add(source, folder.map_of(source).map_or(source, |map| map.source), table);
        }
        Ok(placed)
    }
}

struct Reader<'a> {
    findings: Findings,
    script: ddl::Script,
    physical_files: Vec<Table>,
    references: dds::References,
    /// An export of the catalog's fields.
    catalog: Option<String>,
    has_catalog_objects: bool,
    code_page: CodePage,
    read_csv: ReadCsv<'a>,
}

impl Reader<'_> {
    fn read(&mut self, input: &Input) -> Result<()> {
        let origin = input.path.display().to_string();
        let bytes = input::bytes(&input.path)?;
        if dspffd::recognize(&bytes) {
            return dspffd::read(&origin, &dspffd::rows(&bytes, self.code_page)?, &mut self.findings);
        }
        let text = input::text(&bytes);
        let is_sql = ddl::recognize(&text);
        if !is_sql && data_area::cl::recognize(&input.path, &text) {
            data_area::cl::read(&origin, &text, &mut self.findings);
        } else if !is_sql && let Some(source) = dds::Source::recognize(&text) {
            self.read_dds(&input.path, &text, &source)?;
        } else if let Some(rows) = (self.read_csv)(&input.path, &catalog::COLUMNS)? {
            catalog::read(&origin, &rows, &mut self.findings)?;
            self.catalog = Some(origin);
        } else if let Some(rows) = (self.read_csv)(&input.path, &dspffd::columns())? {
            dspffd::read(&origin, &rows, &mut self.findings)?;
        } else if !is_sql && let Some(rows) = (self.read_csv)(&input.path, &data_area::COLUMNS)? {
            self.findings.read_data_areas(&origin, &rows)?;
        } else if let Some((query, rows)) = self.catalog_objects(&input.path, is_sql, &text)? {
            query.declare(&rows, &mut self.findings)?;
            self.has_catalog_objects = true;
        } else if is_sql || (input::has_extension(&input.path, &["sql", "table"]) && !text.contains('\u{FFFD}')) {
            self.script.read(&origin, &text, &mut self.findings);
        } else if input.in_folder && input::has_extension(&input.path, &["lf", "lf38"]) {
            let name = dds::table_name(&input.path).map_or_else(|_| origin.clone(), String::from);
            let cause = format!("{origin} is not recognised as DDS: check the columns of its lines, and its encoding");
            self.findings.omissions.push(Omission::new(Kind::LogicalFile, name, cause));
        } else if input.in_folder && !input::has_extension(&input.path, &["pf", "sql", "table"]) {
            self.findings.passed_over.push(format!("{origin} is no table definition"));
        } else if text.trim().is_empty() {
            return Err(Error::refused("is empty, as after a transfer that failed"));
        } else {
            return Err(Error::refused(format!(
                "is not DDS with a record format in column 17, SQL DDL, a catalog export with its header, or a DSPFFD \
                 outfile transferred in binary mode. {ENCODING_ADVICE}"
            )));
        }
        Ok(())
    }

    fn catalog_objects(&self, path: &Path, is_sql: bool, text: &str) -> Result<Option<(&'static Query, Rows)>> {
        // Most files of a source folder are programs, which need not be opened once for each query.
        let head = text[..text.floor_char_boundary(4096)].to_ascii_uppercase();
        for query in QUERIES.iter().filter(|_| !is_sql && head.contains("SYSTEM_TABLE_NAME")) {
            if let Some(rows) = (self.read_csv)(path, &query.columns())? {
                return Ok(Some((query, rows)));
            }
        }
        Ok(None)
    }

    fn read_dds(&mut self, path: &Path, text: &str, source: &dds::Source) -> Result<()> {
        let origin = path.display().to_string();
        if let Some(kind) = input::other_dds_kind(path, source) {
            match kind {
                input::LOGICAL => self.findings.logical_files.read(path, text, source),
                _ => self.findings.passed_over.push(format!("{origin} is {kind}")),
            }
            return Ok(());
        }
        let name = dds::table_name(path).map_err(|cause| {
            Error::refused(format!(
                "DDS takes the table's name from the file's, and {cause}: rename the file, as in ORDERS.pf"
            ))
        })?;
        let mut table = dds::read(source, path, &mut self.references)?.table;
        if table::plain_name(&name.to_string()).is_err() {
            table.remarks.push(format!("no IBM i file can be called {name}: put the real name in `source`"));
        }
        self.physical_files.push(Table { origin, name, ..table });
        Ok(())
    }
}
