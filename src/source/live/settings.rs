//! How a journal is set up, and how files are journaled.

use super::failures::printable;
use super::host::Host;
use super::row::Row;
use crate::db2::quote::string;
use crate::error::{Error, Result};
use crate::name::{Name, ObjectName};

pub const CACHING: &str = "JRNCACHE(*YES) holds entries in memory for up to CACHEWAIT seconds (CHGJRNA), so the replica \
                           can lack committed changes while its lag is 0";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JournalSettings {
    /// `ACTIVE`, `STANDBY`, or a state of a remote journal such as `FAILED`.
    pub state: String,
    /// JRNCACHE(*YES).
    pub caches: bool,
    pub minimizes: Minimizing,
    /// DLTRCV(*YES).
    pub deletes_receivers: bool,
    /// MNGRCV(*SYSTEM).
    pub system_managed: bool,
}

impl JournalSettings {
    /// Changes in standby are lost to the journal, which is a halt. In any other state they still come later, as they
    /// do after an outage.
    pub fn inactivity(&self) -> Option<Error> {
        match self.state.as_str() {
            "ACTIVE" => None,
            "STANDBY" => Some(Error::halted(
                "its state is *STANDBY, so changes to the tables are not journaled, and never reach the replica. Run \
                 CHGJRN JRNSTATE(*ACTIVE), then load the tables anew",
            )),
            state => Some(Error::unreachable(format!(
                "its state is *{state}, so it gets no new entries. Activate it with CHGJRN or, if it is a remote \
                 journal, with CHGRMTJRN at its source"
            ))),
        }
    }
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
            "SELECT JOURNAL_STATE, JOURNAL_CACHE, MINIMIZE_ESD_FOR_FILES, DELETE_RECEIVER_OPTION, \
             MANAGE_RECEIVER_OPTION FROM QSYS2.JOURNAL_INFO WHERE JOURNAL_LIBRARY = {} AND JOURNAL_NAME = {}",
            string(journal.library),
            string(journal.name)
        );
        let rows = self.query(&sql).await?;
        let row = rows.first().ok_or_else(|| {
            Error::halted(format!("journal {journal} does not exist, or the user lacks *USE authority to it"))
        })?;
        let option = |column| row.text(column).map(|text| text.trim_start_matches('*'));
        Ok(JournalSettings {
            state: printable(row.required::<String>("JOURNAL_STATE")?.trim_start_matches('*')),
            caches: row.switch("JOURNAL_CACHE")? == Some(true),
            minimizes: match option("MINIMIZE_ESD_FOR_FILES")? {
                "" | "NO" | "NONE" => Minimizing::None,
                "FLDBDY" => Minimizing::FieldBoundaries,
                _ => Minimizing::File,
            },
            deletes_receivers: row.switch("DELETE_RECEIVER_OPTION")? == Some(true),
            system_managed: option("MANAGE_RECEIVER_OPTION")? == "SYSTEM",
        })
    }

    /// A library's journaled files and data areas. One that is not among them is not journaled, or hidden from the user.
    pub async fn journaled_files(&self, library: Name) -> Result<Vec<JournaledFile>> {
        let sql = format!(
            "SELECT OBJECT_NAME, OBJECT_TYPE, JOURNAL_LIBRARY, JOURNAL_NAME, JOURNAL_IMAGES FROM QSYS2.JOURNALED_OBJECTS \
             WHERE OBJECT_LIBRARY = {} AND OBJECT_TYPE IN ('*FILE', '*DTAARA')",
            string(library)
        );
        let file = |row: &Row| {
            let name = ObjectName::new(library, row.required("OBJECT_NAME")?);
            Ok(JournaledFile {
                file: if row.text("OBJECT_TYPE")? == "*DTAARA" { name.data_area() } else { name },
                journal: ObjectName::new(row.required("JOURNAL_LIBRARY")?, row.required("JOURNAL_NAME")?),
                both_images: row.text("JOURNAL_IMAGES")? == "*BOTH",
            })
        };
        self.query(&sql).await?.iter().map(file).collect()
    }
}
