//! The LOBs of a table's rows. A row comes with the first slice of each, and a longer one takes a query of its own.

use super::failures::garbled;
use super::host::Host;
use super::slices::{self, Length, LongValue};
use crate::error::{Error, Result};
use crate::host_server::Value;
use crate::schema::{LobKind, MAX_LOB_BYTES, TableMap, too_large};

/// How often a value may change while it is read.
const TRIES: usize = 5;

/// A LOB that is not NULL, as far as it has been read.
pub struct Lob {
    /// Its position among the columns.
    pub column: usize,
    /// The column in SQL, as a BLOB.
    pub expression: String,
    pub length: usize,
    /// `None` if it has become NULL since its row was read.
    pub bytes: Option<Vec<u8>>,
}

/// The column as a BLOB, whose length and slices count bytes. XML comes as UTF-8.
pub fn as_blob(column: &str, kind: LobKind) -> String {
    match kind {
        LobKind::Blob => column.to_owned(),
        LobKind::Clob | LobKind::Dbclob => format!("BLOB({column})"),
        LobKind::Xml => format!("XMLSERIALIZE({column} AS BLOB(2G))"),
    }
}

impl Lob {
    /// From the length and the first slice that came with the row.
    pub fn new(column: usize, expression: &str, length: &str, slice: Value) -> Result<Self> {
        let (length, bytes): (usize, _) =
            (length.trim().parse().map_err(garbled)?, slices::decode(slice)?.unwrap_or_default());
        if bytes.len() != length.min(slices::SLICE) {
            return Err(garbled(format!("a LOB of {length} bytes starts with a slice of {}", bytes.len())));
        }
        Ok(Self { column, expression: expression.to_owned(), length, bytes: Some(bytes) })
    }
}

/// One row of a table on the host.
pub struct RowOnHost<'a> {
    pub host: &'a Host,
    pub map: &'a TableMap,
    pub setup: &'a [String],
    pub table: &'a str,
    pub rrn: u64,
}

impl RowOnHost<'_> {
    /// Reads the rest of each LOB. False if the row has been deleted in the meantime.
    ///
    /// The row may have been changed too. Its entry is then replayed over the copy, and replaces the whole row.
    pub async fn complete(&self, lobs: &mut [Lob]) -> Result<bool> {
        let (table, condition) = (format!("{} T", self.table), format!("RRN(T) = {} WITH CS", self.rrn));
        for index in 0..lobs.len() {
            for tries in 0.. {
                self.check_size(lobs)?;
                let lob = &mut lobs[index];
                if lob.bytes.as_ref().is_none_or(|bytes| bytes.len() == lob.length) {
                    break;
                } else if tries == TRIES {
                    let name = &self.map.columns[lob.column].name;
                    return Err(Error::unreachable(format!(
                        "column {name}: it changes whenever it is read; try again"
                    )));
                }
                let (host, setup) = (self.host, self.setup);
                let value = LongValue { host, setup, value: &lob.expression, table: &table, condition: &condition };
                (lob.length, lob.bytes) = match value.read(lob.length).await? {
                    Some(bytes) => (bytes.len(), Some(bytes)),
                    None => match value.length().await? {
                        Length::NoRow => return Ok(false),
                        Length::Null => (0, None),
                        Length::Bytes(length) => (length, Some(Vec::new())),
                    },
                };
            }
        }
        Ok(true)
    }

    fn check_size(&self, lobs: &[Lob]) -> Result<()> {
        let bytes = lobs.iter().map(|lob| lob.length).fold(0, usize::saturating_add);
        let Some(largest) = lobs.iter().max_by_key(|lob| lob.length).filter(|_| bytes > MAX_LOB_BYTES) else {
            return Ok(());
        };
        Err(Error::halted(format!(
            "column {}: {}. Shorten the value at the source, or give the table's LOBs skip = true in {}",
            self.map.columns[largest.column].name,
            too_large(bytes as u64),
            self.map.file
        )))
    }
}
