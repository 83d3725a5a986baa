//! SQL on the host: connecting when needed, statements and cursors.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rustls::ClientConfig;

use super::login::{Login, Server};
use super::pace::Pace;
use super::row::{Page, Row};
use super::transport::{Binary, Heading, Job, SignOn};
use crate::error::{Error, Result};
use crate::name::ObjectName;

const MAX_RESULT_BYTES: usize = 512 << 20;
/// A password that may be wrong is not sent more often than this. By default, the third disables the profile.
const MOST_UNANSWERED: usize = 2;
/// Db2's longest row, with room for UTF-8.
const ANY_ROW_BYTES: usize = 64 << 10;

/// An IBM i. Clones share a spare connection, and the memory of a refused password.
///
/// Whoever runs a statement owns its connection, and gives it back only after a clean end. So an error or a
/// cancelled future closes the connection, and no late reply can be taken for another's.
#[derive(Clone)]
pub struct Host(Arc<Shared>, Arc<Own>);

#[derive(Default)]
struct Own {
    spare: Mutex<Option<Job>>,
    pace: Option<Arc<Pace>>,
}

struct Shared {
    login: Login,
    tls: Option<Arc<ClientConfig>>,
    /// Sign-ons take turns, so that a wrong password counts against the profile only once.
    signing_on: tokio::sync::Mutex<SignOns>,
    refusal: OnceLock<Error>,
}

#[derive(Default)]
struct SignOns {
    is_password_right: bool,
    unanswered: usize,
}

impl Host {
    /// Does not connect yet.
    pub fn new(login: Login) -> Result<Self> {
        let tls = login.trust.as_ref().map(|trust| trust.client_config().map(Arc::new)).transpose()?;
        let (signing_on, refusal) = Default::default();
        Ok(Self(Arc::new(Shared { login, tls, signing_on, refusal }), Arc::default()))
    }

    /// The same system with a spare connection of its own, as another thread needs. It fetches rows no faster than `pace`.
    pub fn apart(&self, pace: Option<Arc<Pace>>) -> Self {
        Self(self.0.clone(), Arc::new(Own { spare: Mutex::default(), pace }))
    }

    /// Once true, every call fails with the same error, and nothing more is sent.
    pub fn password_refused(&self) -> bool {
        self.0.refusal.get().is_some()
    }

    pub fn place(&self) -> String {
        self.0.login.place().to_string()
    }

    pub fn server(&self) -> Server {
        self.0.login.server
    }

    pub(super) fn binary(&self) -> Binary {
        if self.server() == Server::Database { Binary::AsBytes } else { Binary::AsHex }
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
            bytes += size_of::<Row>() + if row.place == 0 { row.page.block.size() } else { 0 };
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
        connection.execute(sql).await.map_err(|error| self.blame(error))?;
        self.give_back(connection);
        Ok(())
    }

    /// Commits and rolls back a transaction that only reads. Mapepire is never asked for one.
    pub(super) async fn try_commitment_control(&self, query: &str) -> Result<()> {
        let mut connection = self.connection().await?;
        if let Job::Database(connection) = &mut connection {
            connection.try_commitment_control(query).await.map_err(|error| self.blame(error))?;
        }
        self.give_back(connection);
        Ok(())
    }

    /// Opens a query whose rows take at most `row_bytes` each, after running `setup` in the same job.
    pub(super) async fn cursor(&self, setup: &[String], sql: &str, row_bytes: usize) -> Result<Cursor> {
        self.slow_cursor(setup, sql, row_bytes, 1).await
    }

    /// As [`Self::cursor`], but each reply may take so many times the usual time.
    pub(super) async fn slow_cursor(
        &self,
        setup: &[String],
        sql: &str,
        row_bytes: usize,
        times: u32,
    ) -> Result<Cursor> {
        let mut connection = self.connection().await?;
        connection.set_timeout(self.0.login.timeout.saturating_mul(times));
        let opening = async {
            for statement in setup {
                connection.execute(statement).await?;
            }
            let headings = connection.open(sql, row_bytes).await?;
            let columns = headings.iter().map(|heading| heading.name.clone()).collect();
            let page = Arc::new(Page { columns, block: Default::default() });
            Ok(Cursor { host: self.clone(), connection: Some(connection), headings, page, next: 0, is_done: false })
        };
        opening.await.map_err(|error| self.blame(error))
    }

    /// The message, for others to read: without the host's address and the profile.
    pub(super) fn without_names(&self, error: &Error) -> String {
        let login = &self.0.login;
        let message = error.to_string().replace(&format!("IBM i {}: ", login.place()), "");
        if message.contains("--pin") {
            return "the host's certificate is not trusted".to_owned();
        }
        // Db2 calls the system by the first part of its name, in upper case.
        let name = login.address.name();
        let system = name.split('.').next().filter(|first| first.parse::<u8>().is_err()).unwrap_or(name).to_uppercase();
        message.replace(name, "HOST").replace(&system, "HOST").replace(&login.user.to_string(), "PROFILE")
    }

    pub(super) fn blame(&self, error: Error) -> Error {
        error.at(format_args!("IBM i {}", self.0.login.place()))
    }

    pub(super) async fn connection(&self) -> Result<Job> {
        let Shared { login, tls, signing_on, refusal } = &*self.0;
        let mut sign_ons = signing_on.lock().await;
        if let Some(refusal) = refusal.get() {
            return Err(refusal.clone());
        }
        if let Some(connection) = self.1.spare.lock().unwrap_or_else(PoisonError::into_inner).take() {
            return Ok(connection);
        }
        let reason = match Box::pin(Job::sign_on(login, tls.clone())).await.map_err(|error| self.blame(error))? {
            SignOn::Accepted(connection) => {
                sign_ons.is_password_right = true;
                return Ok(connection);
            }
            SignOn::Refused(reason) => reason,
            SignOn::Unanswered(error) => {
                sign_ons.unanswered += 1;
                if sign_ons.is_password_right || sign_ons.unanswered < MOST_UNANSWERED {
                    return Err(self.blame(error));
                }
                format!("or so it may be, since it was twice left unanswered: {error}")
            }
        };
        let error = self.blame(Error::halted(format!(
            "the sign-on of {} was refused ({reason}). It is not tried again, since that would disable the profile: \
             correct the password or the profile, then start jrnsync anew",
            login.user
        )));
        Err(refusal.get_or_init(|| error).clone())
    }

    fn give_back(&self, mut connection: Job) {
        connection.set_timeout(self.0.login.timeout);
        if connection.is_reusable() {
            *self.1.spare.lock().unwrap_or_else(PoisonError::into_inner) = Some(connection);
        }
    }
}

/// An open query, with a connection to itself.
pub(super) struct Cursor {
    host: Host,
    connection: Option<Job>,
    headings: Vec<Heading>,
    page: Arc<Page>,
    next: usize,
    is_done: bool,
}

impl Cursor {
    /// Closes the query after its last row. A cursor that was closed on the host also reports its last row, too early.
    pub async fn next(&mut self) -> Result<Option<Row>> {
        if self.next == self.page.block.rows() && !self.is_done {
            self.fetch().await.map_err(|error| self.host.blame(error))?;
        }
        if self.is_done {
            return self.close().await.map(|()| None);
        }
        self.next += 1;
        Ok(Some(Row { page: self.page.clone(), place: self.next - 1, last_column: 0.into() }))
    }

    pub async fn close(&mut self) -> Result<()> {
        if let Some(mut connection) = self.connection.take() {
            connection.close().await.map_err(|error| self.host.blame(error))?;
            self.host.give_back(connection);
        }
        Ok(())
    }

    async fn fetch(&mut self) -> Result<()> {
        if let Some(pace) = &self.host.1.pace {
            pace.wait(self.page.block.rows()).await;
        }
        let mut connection = self.connection.take().ok_or_else(|| Error::unreachable("the query was broken off"))?;
        match Box::pin(connection.fetch()).await? {
            Some(block) => (self.page, self.next) = (Arc::new(Page { columns: self.page.columns.clone(), block }), 0),
            None => self.is_done = true,
        }
        self.connection = Some(connection);
        Ok(())
    }
}
