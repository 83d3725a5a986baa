//! Writes the replica's tables as files that the IBM i can load, all from one snapshot.

mod csv;
mod files;
mod records;

use std::path::Path;
use std::sync::Arc;

use files::{Files, Folder};

use super::settings::Settings;
use super::way_back::{self, Misfits, not_one_row};
use crate::db2::{area, loading};
use crate::error::{Error, Result};
use crate::reader::LastEntry;
use crate::replica::{Exporter, Failure, ReplicaRow, TableReader, Target};
use crate::schema::{Members, TableMap};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Records,
    Csv,
}

pub struct Export {
    exporter: Exporter,
    target: Target,
    folder: Folder,
    format: Format,
}

pub struct Exported {
    pub rows: u64,
    pub files: Vec<String>,
    /// The CL that loads them, or why none can.
    pub program: Result<String, String>,
}

/// One of the formats, for one table.
trait Writer {
    fn write(&mut self, row: &ReplicaRow, misfits: &mut Misfits, files: &mut Files) -> Result<()>;

    /// Why the format cannot carry the rows that it was given.
    fn refusal(&self) -> Option<Error> {
        None
    }

    /// The commands that load one of its files, or why none can.
    fn commands(&self, upload: &loading::Upload) -> Result<Vec<String>, String>;
}

impl Export {
    pub async fn begin(settings: &Settings, folder: &Path, format: Format) -> Result<Self> {
        let exporter = way_back::snapshot(settings).await?;
        let folder = Folder::create(folder, exporter.status.stored.tables.keys().copied().collect())?;
        Ok(Self { exporter, target: settings.target.clone(), folder, format })
    }

    /// The position of the snapshot, and whether the replica was promoted by then.
    pub fn position(&self) -> (Option<LastEntry>, bool) {
        let stored = &self.exporter.status.stored;
        (stored.last_entry, stored.promoted_at.is_some())
    }

    /// A table that is refused gets no file, and leaves those of an earlier export as they are.
    pub async fn table(&mut self, map: &Arc<TableMap>, progress: &dyn Fn(u64)) -> Result<Exported> {
        let Self { exporter, target, folder, format } = self;
        let exporting = async {
            let reader = way_back::open(exporter, map).await?;
            match format {
                Format::Records => {
                    let files = folder.files(&reader.map, "bin", None);
                    write(&reader, records::Records::new(&reader.map)?, files, progress).await
                }
                Format::Csv => {
                    let files = folder.files(&reader.map, "csv", Some(csv::header(&reader.map)));
                    write(&reader, csv::Csv::new(&reader), files, progress).await
                }
            }
        };
        let error = match exporting.await {
            Ok(exported) => return Ok(exported),
            Err(failure) => failure.into_error(target).at(map.source),
        };
        Err(match folder.earlier(map).join(", ").as_str() {
            "" => error,
            files => Error::new(error.kind(), format!("{error}. Do not load what an earlier export has left: {files}")),
        })
    }
}

async fn write(
    reader: &TableReader<'_>,
    mut writer: impl Writer,
    mut files: Files<'_>,
    progress: &dyn Fn(u64),
) -> Result<Exported, Failure> {
    let (map, mut misfits, mut rows, mut area) = (&reader.map, Misfits::of(reader).await?, 0_u64, None);
    let take = |row: &ReplicaRow| {
        rows += 1;
        if rows.is_multiple_of(10_000) {
            progress(rows);
        }
        misfits.check_row(row);
        if map.source.is_data_area() {
            area = map.area_of_row(&row.cells).ok();
        }
        writer.write(row, &mut misfits, &mut files)
    };
    reader.rows(take).await?;
    match (misfits.finish(), writer.refusal()) {
        (Ok(()), None) => {}
        (Err(misfits), Some(refusal)) => return Err(Error::refused(format!("{misfits}. Also, {refusal}")).into()),
        (Err(error), None) | (Ok(()), Some(error)) => return Err(error.into()),
    }
    if map.source.is_data_area() && rows != 1 {
        return Err(not_one_row(map).into());
    }
    let restarts = way_back::restarts(reader).await?.iter().map(|sql| loading::run_sql(sql)).collect();
    let uploads = files.keep()?;
    let commands = match area {
        Some(bytes) => area::commands(map, &bytes, |_| true),
        None if map.source.is_data_area() => Err("a column of the data area has no value".to_owned()),
        None if uploads.is_empty() => {
            Err("the replica has no row to name a member by, and CLRPFM has to empty each of the source's".to_owned())
        }
        None => {
            uploads.iter().map(|upload| writer.commands(upload)).collect::<Result<Vec<_>, _>>().map(|it| it.concat())
        }
    };
    let program = commands.map(|commands| loading::program(&[commands, restarts].concat()));
    if let Ok(source) = &program {
        files.keep_program(source)?;
        if map.members == Members::All {
            let members: Vec<_> = uploads.iter().map(|upload| upload.member.to_string()).collect();
            tracing::warn!(
                "{}: the CL fills only the members that have rows in the replica: {}. Empty any other with CLRPFM",
                map.source,
                members.join(", ")
            );
        }
    }
    Ok(Exported { rows, files: uploads.into_iter().map(|upload| upload.name).collect(), program })
}
