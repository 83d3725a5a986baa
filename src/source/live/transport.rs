//! What jrnsync needs of a database job, whichever server gives it one. After an error, a job is of no more use.

use std::sync::Arc;
use std::time::Duration;

use rustls::ClientConfig;

use super::login::{Login, Server};
use super::{database, mapepire};
use crate::error::{Error, Result};
use crate::host_server::Block;

pub(super) enum Job {
    Database(Box<database::Connection>),
    Mapepire(Box<mapepire::Connection>),
}

pub(super) enum SignOn {
    Accepted(Job),
    /// With the host's reason.
    Refused(String),
    /// The password has left, and it is not known what the host made of it.
    Unanswered(Error),
}

pub(super) struct Heading {
    pub name: String,
    /// Its length, if it is a CHAR or a BINARY.
    pub flat_length: Option<usize>,
}

/// How bytes are best selected. Mapepire's JSON has no type for them.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Binary {
    AsBytes,
    AsHex,
}

impl Binary {
    /// For an expression whose type is binary.
    pub fn select(self, expression: String) -> String {
        if self == Self::AsHex { format!("HEX({expression})") } else { expression }
    }
}

impl Job {
    /// `tls` is `None` only for a host server.
    pub async fn sign_on(login: &Login, tls: Option<Arc<ClientConfig>>) -> Result<SignOn> {
        match login.server {
            Server::Database => database::Connection::sign_on(login, tls).await,
            Server::Mapepire => mapepire::Connection::sign_on(login, tls).await,
        }
    }

    /// Runs a statement that gives no rows, outside commitment control.
    pub async fn execute(&mut self, sql: &str) -> Result<()> {
        match self {
            Self::Database(connection) => connection.execute(sql).await.map(drop),
            Self::Mapepire(connection) => connection.execute(sql).await,
        }
    }

    /// Opens a query whose rows take at most `row_bytes` each.
    pub async fn open(&mut self, sql: &str, row_bytes: usize) -> Result<Vec<Heading>> {
        match self {
            Self::Database(connection) => connection.open(sql).await,
            Self::Mapepire(connection) => connection.open(sql, row_bytes).await,
        }
    }

    /// At least one row, or `None` at the end. A cursor that was closed on the host also seems to be at its end.
    pub async fn fetch(&mut self) -> Result<Option<Block>> {
        match self {
            Self::Database(connection) => connection.fetch().await,
            Self::Mapepire(connection) => connection.fetch().await,
        }
    }

    /// Ends the query.
    pub async fn close(&mut self) -> Result<()> {
        match self {
            Self::Database(connection) => connection.close().await,
            Self::Mapepire(connection) => connection.close().await,
        }
    }

    pub fn set_timeout(&mut self, timeout: Duration) {
        match self {
            Self::Database(connection) => connection.timeout = timeout,
            Self::Mapepire(connection) => connection.timeout = timeout,
        }
    }

    pub fn is_reusable(&self) -> bool {
        match self {
            Self::Database(_) => true,
            Self::Mapepire(connection) => connection.is_reusable(),
        }
    }
}
