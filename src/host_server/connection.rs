//! One job of the server, with one statement. The requests follow those of JTOpen's JDBC driver.

use super::block::{Block, BlockBuilder};
use super::failure::{Failure, damaged};
use super::format::{self, Column, Layout};
use super::frame::{Reply, length, short, shown, slice};
use super::link::{Handle, Link, Stream, wants};
use super::password::utf16;
use super::rows::{self, Locator};
use super::sign_on::sign_on;

const SET_ATTRIBUTES: u16 = 0x1F80;
const SEND_RESULTS: u16 = 0x1F00;
const CREATE_REQUEST_BLOCK: u16 = 0x1D00;
const PREPARE_AND_DESCRIBE: u16 = 0x1803;
const EXECUTE_IMMEDIATE: u16 = 0x1806;
const COMMIT: u16 = 0x1807;
const ROLLBACK: u16 = 0x1808;
const CLOSE: u16 = 0x180A;
const FETCH: u16 = 0x180B;
const OPEN_AND_FETCH: u16 = 0x180E;
const RETRIEVE_LOB: u16 = 0x1816;

/// A class of errors.
const EXIT_PROGRAM: u16 = 8;
/// Y and N in EBCDIC.
const YES: &[u8] = &[0xE8];
const NO: &[u8] = &[0xD5];
const UCS2: [u8; 2] = 13488u16.to_be_bytes();
/// The most that JDBC asks for.
const BLOCK_BYTES: &[u8] = &(512u32 << 10).to_be_bytes();
/// Over a distance, one block for each round trip would be slow.
const MOST_FETCHES_AHEAD: usize = 8;
const LOBS_AT_ONCE: usize = 64;
const MAX_LOB_BYTES: usize = 16 << 20;

/// Each statement commits itself, with COMMIT(*NONE).
const AUTO_COMMIT: [(u16, &[u8]); 2] = [(0x3824, YES), (0x380E, &[0, 0])];
const CURSOR_STABILITY: [(u16, &[u8]); 2] = [(0x3824, NO), (0x380E, &[0, 1])];
const ATTRIBUTES: [(u16, &[u8]); 14] = [
    (0x3801, &UCS2),
    (0x3803, b"\x00\x25\xE5\xF7\xD9\xF2\xD4\xF0\xF1\x40\x40\x40\x00\x00"), // The client's level, V7R2M01.
    (0x3805, &[0xF0]),                                                     // Text keeps its CCSID.
    (0x3807, &[0, 5]),                                                     // Dates in ISO format,
    (0x3809, &[0, 2]),                                                     // and times too.
    (0x380B, &[0, 0]),                                                     // A decimal point.
    (0x380C, &[0, 0]),                                                     // SQL naming.
    (0x3811, &[0, 1]),                                                     // Cursors only read.
    (0x3821, &[0xF2]),                                                     // The super extended format.
    (0x3822, &[0, 0, 0x80, 0]),                                            // LOBs to 32 KiB come in the row.
    (0x3825, &[0xF6, 0, 0, 0]),                                            // Long names and newer types.
    (0x3828, &[0]),                                                        // X'…' is characters.
    (0x3830, &[0, 1]),                                                     // Locators outlast their row.
    (0x383F, YES),                                                         // The last rows close the cursor.
];

pub struct Connection {
    link: Link,
    columns: Vec<Column>,
    cursor: Cursor,
}

#[derive(Clone, Copy, PartialEq)]
enum Cursor {
    Closed,
    /// So many blocks have come.
    Reading(usize),
    AtEnd,
}

impl Connection {
    /// `is_unanswered` is set while the system may have counted the password as wrong without saying so.
    pub async fn sign_on(
        stream: Box<dyn Stream>,
        user: &str,
        password: &str,
        is_unanswered: &mut bool,
    ) -> Result<Self, Failure> {
        let mut connection = Self { link: Link::new(stream), columns: Vec::new(), cursor: Cursor::Closed };
        sign_on(&mut connection.link, user, password, is_unanswered).await?;
        connection.ask(SET_ATTRIBUTES, Handle::Job, wants::REPLY, &[&ATTRIBUTES[..], &AUTO_COMMIT].concat()).await?;
        // STMT0001 and CRSR0001, each after its CCSID and length.
        let names: [(_, &[u8]); 2] = [
            (0x3806, b"\x00\x25\x00\x08\xE2\xE3\xD4\xE3\xF0\xF0\xF0\xF1"),
            (0x380B, b"\x00\x25\x00\x08\xC3\xD9\xE2\xD9\xF0\xF0\xF0\xF1"),
        ];
        connection.link.send(CREATE_REQUEST_BLOCK, Handle::Statement, wants::NOTHING, &names);
        Ok(connection)
    }

    /// Runs a statement that gives no rows, and returns how many it has changed.
    pub async fn execute(&mut self, sql: &str) -> Result<u64, Failure> {
        let parameters = [(0x3831, &statement_text(sql)[..]), (0x3812, &[0, 1]), (0x3809, &[0xF0]), (0x3808, &[0])];
        let reply = self.ask(EXECUTE_IMMEDIATE, Handle::Statement, wants::SQLCA, &parameters).await?;
        // SQLERRD(3), at 104 in the SQLCA.
        Ok(reply.parameter(0x3807)?.map_or(Ok(0), |sqlca| length(sqlca, 104))? as u64)
    }

    /// Statements are under commitment control from here to [`Self::commit`] or [`Self::roll_back`].
    pub async fn begin(&mut self) -> Result<(), Failure> {
        self.ask(SET_ATTRIBUTES, Handle::Job, wants::REPLY, &CURSOR_STABILITY).await.map(drop)
    }

    pub async fn commit(&mut self) -> Result<(), Failure> {
        self.end_transaction(COMMIT).await
    }

    pub async fn roll_back(&mut self) -> Result<(), Failure> {
        self.end_transaction(ROLLBACK).await
    }

    /// Opens a query, whose rows [`Self::fetch`] gives.
    pub async fn open(&mut self, sql: &str) -> Result<&[Column], Failure> {
        let parameters = [(0x3831, &statement_text(sql)[..]), (0x3812, &[0, 2]), (0x3808, &[0])];
        let reply =
            self.ask(PREPARE_AND_DESCRIBE, Handle::Statement, wants::FORMAT | wants::SQLCA, &parameters).await?;
        self.columns = format::columns(reply.parameter(0x3812)?.ok_or_else(|| damaged("a query has no result"))?)?;
        // Read only, in packed rows, forward only, and held over a commit.
        let parameters =
            [(0x3809, &[0x80][..]), (0x3833, YES), (0x3834, BLOCK_BYTES), (0x380D, &[0, 0]), (0x3830, YES)];
        self.link.send(OPEN_AND_FETCH, Handle::Statement, wants::ROWS | wants::SQLCA, &parameters);
        self.cursor = Cursor::Reading(0);
        Ok(&self.columns)
    }

    /// The next rows, or `None` once the server has said that there are no more.
    pub async fn fetch(&mut self) -> Result<Option<Block>, Failure> {
        let Cursor::Reading(blocks) = self.cursor else { return Ok(None) };
        if self.link.replies_due() == 0 {
            self.ask_for_rows();
        }
        let reply = self.receive(Handle::Statement).await?;
        // A reply that tells of the end still carries rows.
        self.cursor = cursor_after(&reply).unwrap_or(Cursor::Reading(blocks + 1));
        let has_locators = self.columns.iter().any(|column| matches!(column.layout, Layout::Locator(_)));
        if matches!(self.cursor, Cursor::Reading(_)) && !has_locators {
            (self.link.replies_due()..MOST_FETCHES_AHEAD.min(2 * blocks + 1)).for_each(|_| self.ask_for_rows());
            self.link.flush().await?;
        }
        let mut values = BlockBuilder::default();
        if let Some(data) = reply.parameter(0x380E)? {
            for locators in rows::decode(data, reply.has_packed_rows, &self.columns, &mut values)?.chunks(LOBS_AT_ONCE)
            {
                self.retrieve_lobs(locators, &mut values).await?;
            }
        }
        match (values.finish(self.columns.len())?, self.cursor) {
            (block, _) if block.rows() > 0 => Ok(Some(block)),
            (_, Cursor::Reading(_)) => Err(damaged("a block has no rows, and is not the last")),
            _ => Ok(None),
        }
    }

    /// Ends the query, wherever it is.
    pub async fn close(&mut self) -> Result<(), Failure> {
        while self.link.replies_due() > 0 {
            if cursor_after(&self.link.receive().await?) == Some(Cursor::Closed) {
                self.cursor = Cursor::Closed;
            }
        }
        if std::mem::replace(&mut self.cursor, Cursor::Closed) != Cursor::Closed {
            self.link.send(CLOSE, Handle::Statement, wants::NOTHING, &[(0x3810, &[0xF1])]);
        }
        self.link.flush().await
    }

    fn ask_for_rows(&mut self) {
        let parameters = [(0x380E, &[0, 0][..]), (0x3833, YES), (0x3834, BLOCK_BYTES)];
        self.link.send(FETCH, Handle::Statement, wants::ROWS | wants::SQLCA, &parameters);
    }

    async fn retrieve_lobs(&mut self, locators: &[Locator], values: &mut BlockBuilder) -> Result<(), Failure> {
        for Locator { handle, column, most_units, .. } in locators {
            let most = (MAX_LOB_BYTES / self.columns[*column].unit).min(*most_units);
            let [most, column] = [most, column + 1].map(|number| (number as u32).to_be_bytes());
            // From the start, not compressed, and with the whole length.
            let parameters = [
                (0x3818, &handle[..]),
                (0x3819, &most),
                (0x381A, &[0; 4]),
                (0x381B, &[0xF0]),
                (0x3821, &[0xF1]),
                (0x3828, &column),
            ];
            self.link.send(RETRIEVE_LOB, Handle::Statement, wants::ROWS, &parameters);
        }
        for locator in locators {
            let reply = self.receive(Handle::Statement).await?;
            let column = &self.columns[locator.column];
            let whole = reply.parameter(0x3810)?.ok_or_else(|| damaged("a LOB has no length"))?;
            let whole =
                slice(whole, 2, short(whole, 0)?.into())?.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte));
            let data = reply.parameter(0x380F)?.unwrap_or(&[0; 6]);
            if length(data, 2)? != whole {
                let limit = MAX_LOB_BYTES >> 20;
                return Err(rows::unreadable(
                    column,
                    &format!("a LOB of length {whole} came cut; the limit is {limit} MiB"),
                ));
            }
            rows::push(column, slice(data, 6, whole * column.unit)?, values)?;
            values.move_last_to(locator.place);
            rows::check_size(values.size())?;
        }
        Ok(())
    }

    async fn end_transaction(&mut self, function: u16) -> Result<(), Failure> {
        self.ask(function, Handle::Job, wants::SQLCA, &[(0x380F, &[1])]).await?;
        self.ask(SET_ATTRIBUTES, Handle::Job, wants::REPLY, &AUTO_COMMIT).await.map(drop)
    }

    async fn ask(
        &mut self,
        function: u16,
        handle: Handle,
        wants: u32,
        parameters: &[(u16, &[u8])],
    ) -> Result<Reply, Failure> {
        self.close().await?;
        self.link.send(function, handle, wants, parameters);
        self.receive(handle).await
    }

    async fn receive(&mut self, handle: Handle) -> Result<Reply, Failure> {
        let reply = self.link.receive().await?;
        if !reply.is_error() {
            return Ok(reply);
        }
        // The SQLCA has the values for the message at 18, after their length, and the state at 131.
        let sqlca = reply.parameter(0x3807)?.filter(|_| reply.class <= 2);
        let state = sqlca.map(|sqlca| slice(sqlca, 131, 5).map(|state| shown(37, state))).transpose()?;
        let mut text = match sqlca {
            Some(sqlca) => {
                let values = slice(sqlca, 18, usize::from(short(sqlca, 16)?).min(70))?;
                let values: Vec<_> = values.iter().map(|&byte| byte.max(0x40)).collect();
                format!("[SQL{:04}] {}", reply.code.unsigned_abs(), shown(37, &values).trim_start())
            }
            None => format!("error {} of class {}", reply.code, reply.class),
        };
        // The server keeps only the last request's message.
        if self.link.replies_due() == 0 {
            self.link.send(SEND_RESULTS, handle, wants::MESSAGE | wants::SQLCA, &[]);
            let message = self.link.receive().await?;
            if let (Some(id @ [_, _, ..]), Some(words @ [_, _, _, _, ..])) =
                (message.parameter(0x3801)?, message.parameter(0x3802)?)
            {
                text = format!("[{}] {}", shown(short(id, 0)?, &id[2..]), shown(short(words, 0)?, &words[4..]));
            }
        }
        Err(match reply.class {
            EXIT_PROGRAM => Failure::Refused(format!("an exit program does not allow it: {text}")),
            _ => Failure::Sql { state, text },
        })
    }
}

fn cursor_after(reply: &Reply) -> Option<Cursor> {
    match (reply.class, reply.code) {
        (2, 700) => Some(Cursor::Closed),
        (2, 701) | (1, 100) => Some(Cursor::AtEnd),
        _ => None,
    }
}

fn statement_text(sql: &str) -> Vec<u8> {
    let text = utf16(sql);
    [&UCS2[..], &(text.len() as u32).to_be_bytes(), &text].concat()
}
