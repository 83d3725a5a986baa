//! Copying a table's committed rows.

use std::sync::Arc;

use super::access_control;
use super::failures::garbled;
use super::host::{Cursor, Host};
use super::lobs::RowOnHost;
use super::record::Record;
use super::row::Row;
use crate::db2::quote::{identifier, qualified, string};
use crate::error::{Error, Result};
use crate::name::Name;
use crate::schema::row::{self, Cell};
use crate::schema::{Image, InvalidValue, LobKind, Members, TableMap, ValueType};

const ALIAS: &str = "QTEMP.JRNSYNC";
/// The record number of an extra row that the query puts last. A cursor that was closed on the host looks like one that
/// is done, so only this row proves that the copy is whole.
pub(super) const END: &str = "END";

/// The rows of each member that the map replicates, a page at a time. It is no snapshot.
pub struct TableCopy {
    pub(super) host: Host,
    pub(super) map: Arc<TableMap>,
    record: Record,
    /// Those that are yet to be read.
    pub(super) members: std::vec::IntoIter<Name>,
    /// SQL reaches only the first member of a file by the file's name.
    needs_alias: bool,
    /// A WHERE clause, or nothing.
    filter: String,
    /// How many times `--source-timeout` a reply may take.
    timeouts: u32,
    reading: Option<Reading>,
    decoded: Vec<u8>,
}

struct Reading {
    member: Name,
    cursor: Cursor,
    complete: bool,
}

impl TableCopy {
    /// Checks that the map fits the table, and that the user sees all of it.
    pub async fn open(host: Host, map: Arc<TableMap>) -> Result<Self> {
        let (table, copy) = (map.source, Self::check_layout(host, map).await?);
        copy.check_access_control().await?;
        if copy.host.is_rcac_exempt(table) {
            tracing::warn!("{table}: the copy is taken to be whole and unmasked, as --rcac-exempt says");
        }
        Ok(copy)
    }

    pub async fn check_layout(host: Host, map: Arc<TableMap>) -> Result<Self> {
        let table = map.source;
        Self::prepare(host, map).await.map_err(|error| error.at(table))
    }

    pub async fn check_access_control(&self) -> Result<()> {
        let table = self.map.source;
        access_control::check(&self.host, table, &self.record).await.map_err(|error| error.at(table))
    }

    /// Leaves out the rows that fail the condition. The host may go through all of them before it answers.
    pub(super) fn restrict(&mut self, condition: String, timeouts: u32) {
        (self.filter, self.timeouts) = (format!(" WHERE {condition}"), timeouts);
    }

    /// Appends a row and its invalid values as [`TableMap::decode_row`] does, or returns false at the end.
    /// After an error the copy is incomplete, and must be begun anew.
    pub async fn read(&mut self, out: &mut Vec<u8>, invalid_values: &mut Vec<InvalidValue>) -> Result<bool> {
        let table = self.map.source;
        while let Some((member, row)) = self.next_row().await.map_err(|error| error.at(table))? {
            let rrn = record_number(&row).and_then(|rrn| rrn.parse().ok());
            let rrn = rrn.ok_or_else(|| garbled("a row has no record number").at(table))?;
            let locate = |error: Error| error.at(format_args!("{table}, member {member}, record {rrn}"));
            self.record.fill(row.values().skip(1)).map_err(locate)?;
            if self.record.lobs.is_empty() || self.complete_lobs(member, rrn).await.map_err(locate)? {
                let start = out.len();
                self.decode(member, rrn, out, invalid_values).inspect_err(|_| out.truncate(start)).map_err(locate)?;
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// False if the row is gone.
    async fn complete_lobs(&mut self, member: Name, rrn: u64) -> Result<bool> {
        let (alias, table) = self.name_of(member);
        let row = RowOnHost { host: &self.host, map: &self.map, setup: alias.as_slice(), table: &table, rrn };
        row.complete(&mut self.record.lobs).await
    }

    async fn prepare(host: Host, map: Arc<TableMap>) -> Result<Self> {
        let (library, file) = (string(map.source.library), string(map.source.name));
        let table = format!("WHERE SYSTEM_TABLE_SCHEMA = {library} AND SYSTEM_TABLE_NAME = {file}");
        let columns = Record::CATALOG_COLUMNS;
        let catalog =
            host.query(&format!("SELECT {columns} FROM QSYS2.SYSCOLUMNS2 {table} ORDER BY ORDINAL_POSITION")).await?;
        let members = host.query(&format!("SELECT SYSTEM_TABLE_MEMBER FROM QSYS2.SYSPARTITIONSTAT {table}")).await?;
        let members: Vec<_> = members.iter().map(|row| row.required("SYSTEM_TABLE_MEMBER")).collect::<Result<_>>()?;
        let record = if catalog.is_empty() {
            // The catalog leaves out program-described files, which SQL can still read.
            let sql = format!("SELECT * FROM {} WHERE 0 = 1", qualified(map.source));
            Record::program_described(&host.headings(&sql).await?, &map)?
        } else {
            Record::from_catalog(&catalog, &map)?
        };
        Ok(Self {
            record,
            needs_alias: members.len() != 1,
            members: replicated(members, &map)?.into_iter(),
            filter: String::new(),
            timeouts: 1,
            reading: None,
            decoded: Vec::new(),
            host,
            map,
        })
    }

    async fn next_row(&mut self) -> Result<Option<(Name, Row)>> {
        loop {
            let Some(Reading { member, cursor, complete }) = &mut self.reading else {
                let Some(member) = self.members.next() else { return Ok(None) };
                self.reading = Some(Reading { member, cursor: self.select(member).await?, complete: false });
                continue;
            };
            match cursor.next().await? {
                Some(row) if !*complete && record_number(&row) == Some(END) => *complete = true,
                Some(row) => return Ok(Some((*member, row))),
                None if *complete && self.members.len() > 0 => self.reading = None,
                None if *complete => {
                    self.reading = None;
                    // A rule may have come since the copy was opened.
                    access_control::check(&self.host, self.map.source, &self.record).await?;
                }
                None => {
                    return Err(Error::unreachable(format!("the host ended the rows of {member} early; try again")));
                }
            }
        }
    }

    /// A member's name in SQL, after the statement that creates it if it needs one.
    pub(super) fn name_of(&self, member: Name) -> (Option<String>, String) {
        let file = qualified(self.map.source);
        match self.needs_alias {
            true => {
                (Some(format!("CREATE OR REPLACE ALIAS {ALIAS} FOR {file} ({})", identifier(member))), ALIAS.into())
            }
            false => (None, file),
        }
    }

    async fn select(&self, member: Name) -> Result<Cursor> {
        let (alias, table) = self.name_of(member);
        let (list, row_bytes) = self.record.select_list(self.host.binary());
        let sql = format!(
            "SELECT VARCHAR(RRN(T)){} FROM {table} T{} UNION ALL SELECT '{END}'{} FROM SYSIBM.SYSDUMMY1 FOR READ ONLY WITH CS",
            list.iter().flat_map(|cell| [", ", &cell.sql]).collect::<String>(),
            self.filter,
            list.iter().map(|cell| if cell.is_binary { ", BX''" } else { ", ''" }).collect::<String>(),
        );
        self.host.slow_cursor(alias.as_slice(), &sql, row_bytes + 32, self.timeouts).await
    }

    fn decode(
        &mut self,
        member: Name,
        rrn: u64,
        out: &mut Vec<u8>,
        invalid_values: &mut Vec<InvalidValue>,
    ) -> Result<()> {
        let Self { map, record, decoded, .. } = self;
        decoded.clear();
        let image = Image { data: &record.image, nulls: &record.nulls, member, rrn };
        let stop = |invalid| {
            Error::halted(format!("{invalid}. Correct the row at the source, or change `invalid` in {}", map.file))
        };
        map.decode_row(&image, decoded, invalid_values).map_err(stop)?;
        let (mut texts, mut lobs) = (record.texts.iter(), record.lobs.iter());
        for (field, cell) in map.fields.iter().zip(row::cells(decoded)) {
            let Some(column) = field.column.filter(|_| cell == Cell::Absent).map(|index| &map.columns[index]) else {
                cell.write(out);
                continue;
            };
            let text = match column.lob().map(|kind| (kind, lobs.next().and_then(|lob| lob.bytes.as_deref()))) {
                None => texts.next().map(String::as_str),
                Some((_, None)) => None,
                Some((LobKind::Xml, Some(bytes))) if field.value_type == ValueType::Text => {
                    Some(str::from_utf8(bytes).map_err(garbled)?)
                }
                Some((_, Some(bytes))) => {
                    invalid_values.extend(column.decode_lob(field, bytes, out).map_err(stop)?);
                    continue;
                }
            };
            match text {
                Some(text) => row::write_value(out, |out| column.parse(text, out))
                    .map_err(|cause| Error::halted(format!("column {}: {cause}", column.name)))?,
                None => Cell::Null.write(out),
            }
        }
        Ok(())
    }
}

fn record_number(row: &Row) -> Option<&str> {
    super::row::text(row.values().next()?).ok()?.map(str::trim)
}

fn replicated(members: Vec<Name>, map: &TableMap) -> Result<Vec<Name>> {
    let names = members.iter().take(10).map(Name::to_string).collect::<Vec<_>>().join(", ");
    match map.members {
        // If the member is not there, its alias fails.
        Members::One(member) if members.is_empty() => Ok(vec![member]),
        _ if members.is_empty() => Err(Error::halted(format!(
            "the host lists no member of it. If it has one, check that the user has *USE authority to the file, or \
             name the member in {}: members = \"NAME\"",
            map.file
        ))),
        Members::All => Ok(members),
        Members::Own if members == [map.source.name] => Ok(members),
        Members::One(member) if members.contains(&member) => Ok(vec![member]),
        Members::Own | Members::One(_) => Err(Error::halted(format!(
            "the file's members include {names}. Say in {} which to replicate: members = \"all\", or one of these names",
            map.file
        ))),
    }
}
