//! Tries each host, address and way until a server of the wanted kind lets us in.

use std::error::Error as _;
use std::net::IpAddr;
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::task::JoinHandle;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::password_file;
use super::target::{Host, Target, Wanted};
use crate::error::{Error, Result};
use crate::replica::failure::Failure;

/// A client whose socket closes when it is dropped, even while a request waits for a peer that is gone.
#[derive(Debug)]
pub struct Connection {
    client: Client,
    /// Reads and writes the socket.
    task: JoinHandle<()>,
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Deref for Connection {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl DerefMut for Connection {
    fn deref_mut(&mut self) -> &mut Client {
        &mut self.client
    }
}

impl Target {
    pub async fn connect(&self) -> Result<Connection> {
        let connection = match self.first_host(self.wanted).await {
            Err(_) if self.wanted == Wanted::PreferStandby => self.first_host(Wanted::Any).await,
            outcome => outcome,
        };
        let connection =
            connection.map_err(|cause| Error::unreachable(format!("cannot connect to the replica {self}: {cause}")))?;
        // The server probes too, so that the locks of a client whose machine died are freed.
        if self.config.get_keepalives() {
            let idle = self.config.get_keepalives_idle().as_secs();
            let interval = self.config.get_keepalives_interval().unwrap_or_default().as_secs();
            let count = self.config.get_keepalives_retries().unwrap_or_default();
            let settings = [("idle", idle), ("interval", interval), ("count", count.into())];
            send(&connection, &settings.map(|(name, value)| format!("SET tcp_keepalives_{name} = {value};")).concat());
        }
        if let Some(limit) = self.config.get_tcp_user_timeout() {
            send(&connection, &format!("SET tcp_user_timeout = {}", limit.as_millis()));
        }
        Ok(connection)
    }

    /// For work that no watchdog looks after. It gets two seconds at least.
    pub async fn within<T>(&self, patience: Duration, work: impl Future<Output = Result<T, Failure>>) -> Result<T> {
        let silent = |_| Err(Failure::Replica(Error::unreachable("no answer in time (--target-timeout)")));
        let outcome = tokio::time::timeout(patience.max(Duration::from_secs(2)), Box::pin(work)).await;
        outcome.unwrap_or_else(silent).map_err(|failure| failure.into_error(self))
    }

    async fn first_host(&self, wanted: Wanted) -> Result<Connection, String> {
        let tls = self.tls.connector().map_err(|error| error.to_string())?;
        let mut causes = Vec::new();
        for host in &self.hosts {
            match self.first_address(host, wanted, &tls).await {
                Ok(connection) => return Ok(connection),
                Err(cause) if self.hosts.len() == 1 => return Err(cause),
                Err(cause) => causes.push(format!("{host}: {cause}")),
            }
        }
        Err(causes.join("; "))
    }

    async fn first_address(&self, host: &Host, wanted: Wanted, tls: &MakeRustlsConnect) -> Result<Connection, String> {
        let mut causes = Vec::new();
        for address in self.in_time(addresses(host)).await? {
            match self.in_time(self.log_in(host, address, wanted, tls)).await {
                Ok(connection) => return Ok(connection),
                Err(cause) => causes.push(cause),
            }
        }
        causes.dedup();
        Err(causes.join("; "))
    }

    async fn in_time<T>(&self, step: impl Future<Output = Result<T, String>>) -> Result<T, String> {
        let Some(&limit) = self.config.get_connect_timeout() else { return step.await };
        let late = |_| format!("no answer within {} s (connect_timeout)", limit.as_secs());
        tokio::time::timeout(limit, step).await.map_err(late)?
    }

    async fn log_in(
        &self,
        host: &Host,
        address: Option<IpAddr>,
        wanted: Wanted,
        tls: &MakeRustlsConnect,
    ) -> Result<Connection, String> {
        let mut config = self.config.clone();
        config.host(&host.name).port(host.port);
        if let Some(address) = address {
            config.hostaddr(address);
        }
        let mut password_note = "give it in the URL, PGPASSWORD or ~/.pgpass".to_owned();
        if let (None, Some(path)) = (config.get_password(), &self.password_file) {
            let line = [host.name_in_password_file(), &host.port.to_string(), self.database(), self.user()];
            match password_file::look_up(path, line) {
                Ok(password) => _ = config.password(password),
                Err(why) => password_note = format!("{password_note} ({why})"),
            }
        }
        let explain = |error: &tokio_postgres::Error| match cause(error) {
            text if text.ends_with("password missing") => format!("the server asks for a password: {password_note}"),
            text => text,
        };

        let (first, second) = if host.is_socket() { (SslMode::Disable, None) } else { self.tls.ways() };
        let (connection, reported) = match (start(config.ssl_mode(first), tls).await, second) {
            (Err(error), Some(second)) if another_way_may_work(&error) => {
                let both = |again| {
                    let mut causes = vec![explain(&error), explain(&again)];
                    causes.dedup();
                    causes.join("; then ")
                };
                let started = start(config.ssl_mode(second), tls).await.map_err(both)?;
                if second == SslMode::Disable {
                    tracing::warn!("connected to {host} without TLS, as sslmode=prefer allows: {}", cause(&error));
                }
                started
            }
            (outcome, _) => outcome.map_err(|error| explain(&error))?,
        };
        check_kind(&connection, reported, wanted).await.map(|()| connection)
    }
}

/// A Unix socket has one address, `None`.
async fn addresses(host: &Host) -> Result<Vec<Option<IpAddr>>, String> {
    if host.is_socket() || host.address.is_some() {
        return Ok(vec![host.address]);
    }
    let found = tokio::net::lookup_host((host.name.as_str(), host.port)).await.map_err(|error| error.to_string())?;
    Ok(found.map(|address| Some(address.ip())).collect())
}

struct Kind {
    standby: bool,
    read_only: bool,
}

/// PostgreSQL 14 and later report their kind unasked, which saves a round trip.
async fn start(config: &Config, tls: &MakeRustlsConnect) -> Result<(Connection, Option<Kind>), tokio_postgres::Error> {
    let (client, socket) = config.connect(tls.clone()).await?;
    let is_on = |name| socket.parameter(name).map(|value| value == "on");
    let reported = is_on("in_hot_standby").zip(is_on("default_transaction_read_only"));
    let kind = reported.map(|(standby, by_default)| Kind { standby, read_only: standby || by_default });
    let task = tokio::spawn(async move {
        if let Err(error) = socket.await {
            tracing::warn!("lost a connection to the replica: {}", cause(&error));
        }
    });
    Ok((Connection { client, task }, kind))
}

async fn check_kind(client: &Client, reported: Option<Kind>, wanted: Wanted) -> Result<(), String> {
    let kind = match reported {
        _ if wanted == Wanted::Any => return Ok(()),
        Some(kind) => kind,
        None => ask_kind(client).await.map_err(|error| cause(&error))?,
    };
    let mismatch = match wanted {
        Wanted::ReadWrite | Wanted::Primary if kind.standby => "is a standby",
        Wanted::ReadWrite if kind.read_only => "is read-only",
        Wanted::ReadOnly if !kind.read_only => "is not read-only",
        Wanted::Standby | Wanted::PreferStandby if !kind.standby => "is not a standby",
        _ => return Ok(()),
    };
    Err(format!("the server {mismatch} (target_session_attrs)"))
}

async fn ask_kind(client: &Client) -> Result<Kind, tokio_postgres::Error> {
    let query = "SELECT pg_catalog.pg_is_in_recovery(), pg_catalog.current_setting('transaction_read_only') = 'on'";
    let row = client.query_typed_one(query, &[]).await?;
    Ok(Kind { standby: row.try_get(0)?, read_only: row.try_get(1)? })
}

/// Queues settings ahead of the caller's first request, with no wait for the answer. PgBouncer would refuse them as
/// start-up options.
fn send(client: &Client, settings: &str) {
    _ = client.batch_execute(settings).now_or_never();
}

/// tokio-postgres tells a failed handshake from other errors by its words alone.
fn another_way_may_work(error: &tokio_postgres::Error) -> bool {
    error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION) || error.to_string().contains("TLS handshake")
}

fn cause(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => refusal.message().to_owned(),
        (None, Some(source)) => format!("{error}: {source}"),
        (None, None) => error.to_string(),
    }
}
