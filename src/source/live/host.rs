//! SQL on the host: connecting when needed, statements and cursors.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rustls::ClientConfig;
use serde_json::json;

use super::connection::{Connection, MAX_REPLY_BYTES, SignOn};
use super::login::Login;
use super::reply::{Heading, Row};
use crate::error::{Error, Result};
use crate::name::ObjectName;

const MAX_PAGE_ROWS: usize = 5000;
const MAX_RESULT_BYTES: usize = 512 << 20;
/// Db2's longest row, with room for UTF-8.
const ANY_ROW_BYTES: usize = 64 << 10;

/// An IBM i behind a Mapepire server. Clones share a spare connection, and the memory of a refused password.
///
/// Whoever runs a statement owns its connection, and gives it back only after a clean end. So an error or a
/// cancelled future closes the connection, and no late reply can be taken for another's.
#[derive(Clone)]
pub struct Host(Arc<Shared>);

struct Shared {
    login: Login,
    tls: Arc<ClientConfig>,
    spare: Mutex<Option<Connection>>,
    /// Sign-ons take turns, so that a wrong password counts against the profile only once.
    signing_on: tokio::sync::Mutex<()>,
    refusal: OnceLock<Error>,
}

impl Host {
    /// Does not connect yet.
    pub fn new(login: Login) -> Result<Self> {
        let tls = Arc::new(login.trust.client_config()?);
        let (spare, signing_on, refusal) = Default::default();
        Ok(Self(Arc::new(Shared { login, tls, spare, signing_on, refusal })))
    }

    /// Once true, every call fails with the same error, and nothing more is sent.
    pub fn password_refused(&self) -> bool {
        self.0.refusal.get().is_some()
    }

    /// Whether the operator vouches that the user sees all of this table.
    pub(super) fn is_rcac_exempt(&self, table: ObjectName) -> bool {
        self.0.login.rcac_exempt.contains(&table)
    }

    /// A whole result. Select fractions, dates and bytes as text, with `VARCHAR()` and `HEX()`.
    pub async fn query(&self, sql: &str) -> Result<Vec<Row>> {
        let mut cursor = self.cursor(&[], sql, ANY_ROW_BYTES).await?;
        let (mut rows, mut bytes) = (Vec::new(), 0);
        while let Some(row) = cursor.next().await? {
            bytes += row.size();
            if bytes > MAX_RESULT_BYTES {
                return Err(self.blame(Error::refused("a result is larger than 512 MiB; ask for fewer tables")));
            }
            rows.push(row);
        }
        Ok(rows)
    }

    /// The columns of a query's result.
    pub(super) async fn headings(&self, sql: &str) -> Result<Vec<Heading>> {
        let mut cursor = self.cursor(&[], sql, ANY_ROW_BYTES).await?;
        cursor.close().await?;
        Ok(cursor.headings)
    }

    /// Runs a statement that gives no rows, outside commitment control.
    pub async fn execute(&self, sql: &str) -> Result<()> {
        let mut connection = self.connection().await?;
        execute(&mut connection, sql).await.map_err(|error| self.blame(error))?;
        self.give_back(connection);
        Ok(())
    }

    /// Opens a query whose rows take at most `row_bytes` each, after running `setup` in the same job.
    pub(super) async fn cursor(&self, setup: &[String], sql: &str, row_bytes: usize) -> Result<Cursor> {
        let mut connection = self.connection().await?;
        let page_rows = (MAX_REPLY_BYTES / 2 / row_bytes).clamp(1, MAX_PAGE_ROWS);
        let opening = async {
            for statement in setup {
                execute(&mut connection, statement).await?;
            }
            let mut reply =
                connection.request(json!({"type": "sql", "sql": sql, "rows": page_rows, "terse": true})).await?;
            let (id, headings) = (reply.id.clone(), reply.headings()?);
            let columns = headings.iter().map(|heading| heading.name.clone()).collect();
            let (rows, done) = reply.page(&columns, page_rows)?;
            let (connection, page) = (Some(connection), rows.into_iter());
            Ok(Cursor { host: self.clone(), connection, id, headings, columns, page_rows, page, done })
        };
        opening.await.map_err(|error| self.blame(error))
    }

    fn blame(&self, error: Error) -> Error {
        error.at(format_args!("IBM i {}", self.0.login.address))
    }

    async fn connection(&self) -> Result<Connection> {
        let Shared { login, tls, spare, signing_on, refusal } = &*self.0;
        let _turn = signing_on.lock().await;
        if let Some(refusal) = refusal.get() {
            return Err(refusal.clone());
        }
        if let Some(connection) = spare.lock().unwrap_or_else(PoisonError::into_inner).take() {
            return Ok(connection);
        }
        match Connection::sign_on(login, tls.clone()).await.map_err(|error| self.blame(error))? {
            SignOn::Accepted(connection) => Ok(*connection),
            SignOn::Refused(reason) => {
                let error = self.blame(Error::halted(format!(
                    "the sign-on of {} was refused ({reason}). It is not tried again, since that would disable the \
                     profile: correct the password or the profile, then start jrnsync anew",
                    login.user
                )));
                Err(refusal.get_or_init(|| error).clone())
            }
        }
    }

    fn give_back(&self, connection: Connection) {
        if connection.is_reusable() {
            *self.0.spare.lock().unwrap_or_else(PoisonError::into_inner) = Some(connection);
        }
    }
}

async fn execute(connection: &mut Connection, sql: &str) -> Result<()> {
    let reply = connection.request(json!({"type": "sql", "sql": sql, "rows": 1, "terse": true})).await?;
    connection.close_statement(&reply.id, false).await
}

/// An open query, with a connection to itself.
pub(super) struct Cursor {
    host: Host,
    connection: Option<Connection>,
    id: String,
    headings: Vec<Heading>,
    columns: Arc<[String]>,
    page_rows: usize,
    page: std::vec::IntoIter<Row>,
    done: bool,
}

impl Cursor {
    /// Closes the query after its last row. A cursor that was closed on the host also reports its last row, too early.
    pub async fn next(&mut self) -> Result<Option<Row>> {
        if self.page.len() == 0 && !self.done {
            self.fetch().await.map_err(|error| self.host.blame(error))?;
        }
        let row = self.page.next();
        if row.is_none() {
            self.close().await?;
        }
        Ok(row)
    }

    pub async fn close(&mut self) -> Result<()> {
        if let Some(mut connection) = self.connection.take() {
            connection.close_statement(&self.id, self.done).await.map_err(|error| self.host.blame(error))?;
            self.host.give_back(connection);
        }
        Ok(())
    }

    async fn fetch(&mut self) -> Result<()> {
        let mut connection = self.connection.take().ok_or_else(|| Error::unreachable("the query was broken off"))?;
        let reply = connection.request(json!({"type": "sqlmore", "cont_id": self.id, "rows": self.page_rows})).await?;
        let (rows, done) = reply.page(&self.columns, self.page_rows)?;
        (self.connection, self.page, self.done) = (Some(connection), rows.into_iter(), done);
        Ok(())
    }
}
