//! Copying a data area, through `QSYS2.DATA_AREA_INFO`.

use super::host::Host;
use super::journal::LiveJournal;
use crate::db2::cl;
use crate::db2::quote::string;
use crate::error::{Error, Result};
use crate::name::ObjectName;
use crate::schema::{AreaInfo, TableMap};

impl LiveJournal {
    /// Few data areas are journaled, and a copy of one that is not would be proven and never change.
    pub async fn require_journaled(&self, area: ObjectName) -> Result<()> {
        let (journal, journaled) = (self.name, self.host.journaled_files(area.library).await?);
        if journaled.iter().any(|object| (object.file, object.journal) == (area, journal)) {
            return Ok(());
        }
        let start = cl::start_journaling(area, journal);
        Err(Error::halted(format!(
            "it is not journaled to {journal}, or the user may not see it. Start that with {start}"
        ))
        .at(area))
    }
}

impl Host {
    /// The area's bytes as they are now. Checks that the map fits it.
    pub async fn read_data_area(&self, map: &TableMap) -> Result<Vec<u8>> {
        let area = map.source;
        let sql = format!(
            "SELECT DATA_AREA_TYPE, VARCHAR(LENGTH) AS LENGTH, VARCHAR(DECIMAL_POSITIONS) AS DECIMAL_POSITIONS, \
             DATA_AREA_VALUE, HEX(DATA_AREA_BINARY_VALUE) AS DATA_AREA_BINARY_VALUE FROM QSYS2.DATA_AREA_INFO \
             WHERE DATA_AREA_LIBRARY = {} AND DATA_AREA_NAME = {}",
            string(area.library),
            string(area.name)
        );
        let rows = self.query(&sql).await.map_err(|error| error.at(area))?;
        let Some(row) = rows.first().filter(|row| row.get("DATA_AREA_TYPE").is_some()) else {
            let cause = "the host has no such data area, or the user lacks *USE authority to it";
            return Err(Error::halted(cause).at(area));
        };
        let [area_type, length, decimals, value, hex] = AreaInfo::COLUMNS.map(|column| row.get(column));
        let info = AreaInfo { area_type, length, decimals, value, hex };
        map.area_from_info(&info).map_err(|cause| Error::usage(cause).at(area))
    }
}
