//! The files of an export. Each gets its name only once its table is whole.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, Permissions};
use std::io::{self, BufWriter, Write};
use std::ops::Bound;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempPath};

use crate::db2::loading::Upload;
use crate::error::{Error, Result};
use crate::name::{Name, ObjectName, is_unprintable};
use crate::schema::{Members, TableMap};

pub struct Folder {
    path: PathBuf,
    /// All those of the subscription.
    tables: BTreeSet<ObjectName>,
    /// How the names of their files start.
    starts: BTreeSet<String>,
    /// The files that were there before this run, and still are.
    found: BTreeSet<String>,
    /// System names may hold points, so two tables could claim one file.
    taken: HashSet<String>,
}

/// Those of one table. Its rows must come member by member.
pub struct Files<'a> {
    folder: &'a mut Folder,
    map: &'a TableMap,
    stem: String,
    ending: &'static str,
    /// A file with a header has the rows of all members.
    header: Option<String>,
    open: Option<(Upload, BufWriter<NamedTempFile>)>,
    closed: Vec<(Upload, TempPath)>,
}

impl Folder {
    pub fn create(path: &Path, tables: BTreeSet<ObjectName>) -> Result<Self> {
        let (starts, found, taken) = Default::default();
        let mut folder = Self { path: path.to_owned(), tables, starts, found, taken };
        fs::create_dir_all(path).map_err(|error| folder.error(&error))?;
        folder.starts = folder.tables.iter().map(|&table| folder.stem(table) + ".").collect();
        let files = fs::read_dir(path).into_iter().flatten().flatten();
        folder.found = files.filter_map(|file| file.file_name().into_string().ok()).collect();
        Ok(folder)
    }

    pub fn files<'a>(&'a mut self, map: &'a TableMap, ending: &'static str, header: Option<String>) -> Files<'a> {
        let stem = self.stem(map.source);
        Files { folder: self, map, stem, ending, header, open: None, closed: Vec::new() }
    }

    /// The table's files that this run has not written.
    pub fn earlier(&self, map: &TableMap) -> Vec<String> {
        let stem = self.stem(map.source);
        let mut names = ["bin", "csv", "clle"].map(|ending| format!("{stem}.{ending}")).to_vec();
        names.retain(|name| !self.taken.contains(name) && self.path.join(name).is_file());
        [self.earlier_members(map), names].concat()
    }

    fn earlier_members(&self, map: &TableMap) -> Vec<String> {
        if map.members != Members::All {
            return Vec::new();
        }
        let start = self.stem(map.source) + ".";
        // A.B.C.bin may also be the file of the table A/B.C.
        let longer: Vec<_> = extending(&self.starts, &start).collect();
        let is_stale = |name: &&String| {
            let member = name.strip_prefix(&start).and_then(|rest| rest.strip_suffix(".bin"));
            member.is_some_and(|member| Name::typed(member).is_ok_and(|name| part(name) == member))
                && !self.taken.contains(*name)
                && !longer.iter().any(|other| name.starts_with(*other))
        };
        extending(&self.found, &start).filter(is_stale).cloned().collect()
    }

    fn stem(&self, table: ObjectName) -> String {
        let has_namesake = table.is_data_area() && self.tables.contains(&table.untyped());
        format!("{}.{}{}", part(table.library), part(table.name), if has_namesake { ".DTAARA" } else { "" })
    }

    fn remove(&mut self, name: &str) -> Result<()> {
        match fs::remove_file(self.path.join(name)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(self.error(&error)),
            _ => self.found.remove(name),
        };
        Ok(())
    }

    fn temporary(&self) -> io::Result<NamedTempFile> {
        tempfile::Builder::new().prefix(".jrnsync-").permissions(Permissions::from_mode(0o666)).tempfile_in(&self.path)
    }

    fn error(&self, error: &io::Error) -> Error {
        Error::usage(format!("cannot write to {}: {error}. Give --out a folder with room", self.path.display()))
    }
}

/// The names that begin with `start`, and go on.
fn extending<'a>(names: &'a BTreeSet<String>, start: &'a str) -> impl Iterator<Item = &'a String> {
    names.range::<str, _>((Bound::Excluded(start), Bound::Unbounded)).take_while(move |name| name.starts_with(start))
}

fn part(name: Name) -> String {
    name.to_string().replace('"', "").replace(|letter| letter == '/' || is_unprintable(letter), "_")
}

impl Files<'_> {
    pub fn add(&mut self, member: Name, row: &[u8]) -> Result<()> {
        self.try_add(member, row).map_err(|error| self.folder.error(&error))
    }

    fn try_add(&mut self, member: Name, row: &[u8]) -> io::Result<()> {
        if self.open.as_ref().is_none_or(|(upload, _)| self.is_one_a_member() && upload.member != member) {
            self.start(member)?;
        }
        let Some((upload, file)) = &mut self.open else { return Ok(()) };
        upload.rows += 1;
        file.write_all(row)
    }

    fn is_one_a_member(&self) -> bool {
        self.header.is_none() && self.map.members == Members::All
    }

    fn start(&mut self, member: Name) -> io::Result<()> {
        self.close()?;
        let Self { stem, ending, .. } = &*self;
        let name = match self.is_one_a_member() {
            true => format!("{stem}.{}.{ending}", part(member)),
            false => format!("{stem}.{ending}"),
        };
        let mut file = BufWriter::with_capacity(256 << 10, self.folder.temporary()?);
        file.write_all(self.header.as_deref().unwrap_or_default().as_bytes())?;
        self.open = Some((Upload { name, member, rows: 0 }, file));
        Ok(())
    }

    fn close(&mut self) -> io::Result<()> {
        if let Some((upload, file)) = self.open.take() {
            let file = file.into_inner()?;
            file.as_file().sync_data()?;
            self.closed.push((upload, file.into_temp_path()));
        }
        Ok(())
    }

    /// Gives the files their names. The CL and the members of an earlier export go first, since they do not match them.
    pub fn keep(&mut self) -> Result<Vec<Upload>> {
        let closed = match self.open {
            None if !self.is_one_a_member() => self.start(self.map.member_of(&[]).unwrap_or_default()),
            _ => Ok(()),
        };
        closed.and_then(|()| self.close()).map_err(|error| self.folder.error(&error))?;
        let is_one_a_member = self.is_one_a_member();
        let Self { folder, map, stem, closed, .. } = self;
        if let Some((upload, _)) = closed.iter().find(|(upload, _)| !folder.taken.insert(upload.name.clone())) {
            let cause = format!("another table has the file {} too. Export this one to another folder", upload.name);
            return Err(Error::usage(cause));
        }
        folder.remove(&format!("{stem}.clle"))?;
        if is_one_a_member {
            folder.earlier_members(map).iter().try_for_each(|name| folder.remove(name))?;
        }
        let keep = |(upload, file): (Upload, TempPath)| {
            file.persist(folder.path.join(&upload.name)).map(|()| upload).map_err(|error| folder.error(&error.error))
        };
        closed.drain(..).map(keep).collect()
    }

    pub fn keep_program(&self, source: &str) -> Result<()> {
        let write = |mut file: NamedTempFile| {
            file.write_all(source.as_bytes())?;
            file.as_file().sync_data()?;
            file.persist(self.folder.path.join(format!("{}.clle", self.stem)))?;
            Ok(())
        };
        self.folder.temporary().and_then(write).map_err(|error| self.folder.error(&error))
    }
}
