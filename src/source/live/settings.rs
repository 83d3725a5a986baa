//! How a journal is set up, and how files are journaled.

use super::host::Host;
use super::reply::Row;
use crate::db2::quote::string;
use crate::error::{Error, Result};
use crate::name::{Name, ObjectName};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JournalSettings {
    pub minimizes: Minimizing,
    /// DLTRCV(*YES).
    pub deletes_receivers: bool,
    /// MNGRCV(*SYSTEM).
    pub system_managed: bool,
}

/// MINENTDTA, as it concerns files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Minimizing {
    None,
    FieldBoundaries,
    File,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JournaledFile {
    pub file: ObjectName,
    pub journal: ObjectName,
    /// IMAGES(*BOTH).
    pub both_images: bool,
}

impl Host {
    pub async fn journal_settings(&self, journal: ObjectName) -> Result<JournalSettings> {
        let sql = format!(
            "SELECT MINIMIZE_ESD_FOR_FILES, DELETE_RECEIVER_OPTION, MANAGE_RECEIVER_OPTION FROM QSYS2.JOURNAL_INFO \
             WHERE JOURNAL_LIBRARY = {} AND JOURNAL_NAME = {}",
            string(journal.library),
            string(journal.name)
        );
        let rows = self.query(&sql).await?;
        let row = rows.first().ok_or_else(|| {
            Error::halted(format!("journal {journal} does not exist, or the user lacks *USE authority to it"))
        })?;
        let option = |column| row.text(column).map(|text| text.trim_start_matches('*'));
        Ok(JournalSettings {
            minimizes: match option("MINIMIZE_ESD_FOR_FILES")? {
                "" | "NO" | "NONE" => Minimizing::None,
                "FLDBDY" => Minimizing::FieldBoundaries,
                _ => Minimizing::File,
            },
            deletes_receivers: row.switch("DELETE_RECEIVER_OPTION")? == Some(true),
            system_managed: option("MANAGE_RECEIVER_OPTION")? == "SYSTEM",
        })
    }

    /// A library's journaled files. One that is not among them is not journaled, or hidden from the user.
    pub async fn journaled_files(&self, library: Name) -> Result<Vec<JournaledFile>> {
        let sql = format!(
            "SELECT OBJECT_NAME, JOURNAL_LIBRARY, JOURNAL_NAME, JOURNAL_IMAGES FROM QSYS2.JOURNALED_OBJECTS \
             WHERE OBJECT_LIBRARY = {} AND OBJECT_TYPE = '*FILE'",
            string(library)
        );
        let file = |row: &Row| {
            Ok(JournaledFile {
                file: ObjectName { library, name: row.required("OBJECT_NAME")? },
                journal: ObjectName { library: row.required("JOURNAL_LIBRARY")?, name: row.required("JOURNAL_NAME")? },
                both_images: row.text("JOURNAL_IMAGES")? == "*BOTH",
            })
        };
        self.query(&sql).await?.iter().map(file).collect()
    }
}
