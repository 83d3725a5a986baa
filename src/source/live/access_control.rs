//! Row and column access control (RCAC). It acts on every query with no sign in the result, and not on the journal.

use super::failures::printable;
use super::host::Host;
use super::record::Record;
use crate::db2::quote::string;
use crate::error::{Error, Result};
use crate::name::ObjectName;

pub(super) const COLUMNS: &str = "RCAC_NAME, CONTROL_TYPE, SYSTEM_COLUMN_NAME, ENABLE";
const MOST_NAMED: usize = 10;

/// Fails unless the user is known to see every row, and every value that `record` reads, as it is stored.
pub(super) async fn check(host: &Host, table: ObjectName, record: &Record) -> Result<()> {
    if host.is_rcac_exempt(table) {
        return Ok(());
    }
    let sql = format!(
        "SELECT {COLUMNS} FROM QSYS2.SYSCONTROLS WHERE SYSTEM_TABLE_SCHEMA = {} AND SYSTEM_TABLE_NAME = {}",
        string(table.library),
        string(table.name)
    );
    let unknown = |error: Error| error.at("QSYS2.SYSCONTROLS must tell whether it has row permissions or column masks");
    let mut controls = Vec::new();
    for row in host.query(&sql).await.map_err(unknown)? {
        let (name, column) = (row.text("RCAC_NAME")?, row.text("SYSTEM_COLUMN_NAME")?);
        match (row.text("ENABLE")?, row.text("CONTROL_TYPE")?) {
            ("N", _) => {}
            (_, "M") if record.skips(column) => {}
            (_, "M") => controls.push(format!("the column mask {name} on {column}")),
            _ => controls.push(format!("the row permission {name}")),
        }
    }
    if controls.is_empty() {
        return Ok(());
    }
    controls.truncate(MOST_NAMED);
    Err(Error::halted(format!(
        "a copy could lack rows or hold masked values, because of {}. Have the rules show this user everything, and say \
         so with --rcac-exempt. A masked column can also be left out, with skip = true",
        printable(&controls.join(", "))
    )))
}
