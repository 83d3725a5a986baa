//! A job of the database host server: connecting, deadlines, and its failures as errors.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::failures::{distrust, garbled, printable, sql_error, within};
use super::login::Login;
use super::transport::{Heading, Job, SignOn};
use crate::error::{Error, Result};
use crate::host_server::{self, Block, Column, Failure, PORT, Stream};

const START: &str = "check that the database host server runs (STRHOSTSVR *DATABASE) and can be reached";

pub(super) struct Connection {
    inner: host_server::Connection,
    pub timeout: Duration,
}

impl Connection {
    pub async fn sign_on(login: &Login, tls: Option<Arc<ClientConfig>>) -> Result<SignOn> {
        let stream = within(login.timeout, connect(login, tls)).await??;
        let (user, mut is_unanswered) = (login.user.to_string(), false);
        let signing_on = host_server::Connection::sign_on(stream, &user, login.password.reveal(), &mut is_unanswered);
        let error = match within(login.timeout, signing_on).await {
            Ok(Ok(inner)) => {
                return Ok(SignOn::Accepted(Job::Database(Box::new(Self { inner, timeout: login.timeout }))));
            }
            Ok(Err(Failure::Refused(reason))) => return Ok(SignOn::Refused(printable(&reason))),
            Ok(Err(failure)) => error(failure),
            Err(silence) => silence,
        };
        if is_unanswered { Ok(SignOn::Unanswered(error)) } else { Err(error) }
    }

    pub async fn execute(&mut self, sql: &str) -> Result<u64> {
        within(self.timeout, self.inner.execute(sql)).await?.map_err(error)
    }

    pub async fn begin(&mut self) -> Result<()> {
        within(self.timeout, self.inner.begin()).await?.map_err(error)
    }

    pub async fn commit(&mut self) -> Result<()> {
        within(self.timeout, self.inner.commit()).await?.map_err(error)
    }

    pub async fn roll_back(&mut self) -> Result<()> {
        within(self.timeout, self.inner.roll_back()).await?.map_err(error)
    }

    pub async fn open(&mut self, sql: &str) -> Result<Vec<Heading>> {
        let heading = |column: &Column| Heading {
            name: column.name.clone(),
            flat_length: column.is_flat().then_some(column.length),
        };
        Ok(within(self.timeout, self.inner.open(sql)).await?.map_err(error)?.iter().map(heading).collect())
    }

    pub async fn fetch(&mut self) -> Result<Option<Block>> {
        within(self.timeout, self.inner.fetch()).await?.map_err(error)
    }

    pub async fn close(&mut self) -> Result<()> {
        within(self.timeout, self.inner.close()).await?.map_err(error)
    }

    /// Ends one transaction each way, with nothing in it but a query.
    pub async fn try_commitment_control(&mut self, query: &str) -> Result<()> {
        let Self { inner, timeout } = self;
        let both = async {
            for commits in [true, false] {
                inner.begin().await?;
                inner.open(query).await?;
                inner.fetch().await?;
                if commits { inner.commit().await? } else { inner.roll_back().await? }
            }
            Ok(())
        };
        within(*timeout, both).await?.map_err(error)
    }
}

async fn connect(login: &Login, tls: Option<Arc<ClientConfig>>) -> Result<Box<dyn Stream>> {
    let name = login.address.name();
    let tcp = TcpStream::connect((name, login.port())).await.and_then(|tcp| tcp.set_nodelay(true).map(|()| tcp));
    let Some(tls) = tls else { return Ok(Box::new(tcp.map_err(|cause| error(cause.into()))?)) };
    let server = ServerName::try_from(name.to_owned()).map_err(|error| Error::usage(format!("--system: {error}")))?;
    let secured = async { TlsConnector::from(tls).connect(server, tcp?).await };
    Ok(Box::new(secured.await.map_err(|error| distrust(&error).unwrap_or_else(|| no_tls(&error)))?))
}

fn no_tls(error: &io::Error) -> Error {
    Error::unreachable(format!(
        "{error}; {START}. It speaks TLS only once Digital Certificate Manager has given it a certificate. Until then \
         --no-tls connects to port {PORT}, and whoever is on the network between can read and change every row, and \
         try passwords against the sign-on that they saw"
    ))
}

fn error(failure: Failure) -> Error {
    match failure {
        Failure::Io(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            Error::unreachable(format!("the host has closed the connection; {START}"))
        }
        Failure::Io(error) => Error::unreachable(format!("{error}; {START}")),
        Failure::Unavailable(cause) => Error::unreachable(format!("{cause}; {START}")),
        Failure::Damaged(cause) => garbled(cause),
        Failure::Sql { state, text } => sql_error(state.as_deref(), &text),
        Failure::Refused(cause) | Failure::Unreadable(cause) => Error::halted(printable(&cause)),
    }
}
