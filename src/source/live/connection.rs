//! One WebSocket to Mapepire, which is one database job. One request is in flight at a time.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use rustls::ClientConfig;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::client::ClientRequestBuilder;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{self, Message};
use tokio_tungstenite::{Connector, MaybeTlsStream, WebSocketStream, connect_async_tls_with_config};
use tracing::instrument::WithSubscriber;
use tracing::subscriber::NoSubscriber;

use super::login::Login;
use super::reply::{Reply, garbled};
use crate::error::{Error, Result};

pub(super) const MAX_REPLY_BYTES: usize = 32 << 20;
const JDBC_PROPERTIES: &str =
    "naming=sql;date format=iso;time format=iso;decimal separator=.;transaction isolation=none;errors=full";
/// The JDBC driver's words for an I/O failure, and for a refusal. Mapepire drops the SQLSTATE of both.
const OUTAGE: &str = "cannot establish the connection";
const REFUSAL: &str = "rejected the connection";
/// The driver fails near 9,999 open statements, and each takes room in the job.
pub(super) const MAX_LEAKED_STATEMENTS: usize = 500;

pub(super) struct Connection {
    socket: WebSocketStream<MaybeTlsStream<TcpStream>>,
    timeout: Duration,
    requests: u64,
    leaked_statements: usize,
}

pub(super) enum SignOn {
    Accepted(Box<Connection>),
    /// With the host's reason.
    Refused(String),
}

impl Connection {
    pub async fn sign_on(login: &Login, tls: Arc<ClientConfig>) -> Result<SignOn> {
        let upgrade = ClientRequestBuilder::new(login.address.uri()?).with_header("Authorization", login.basic());
        let limits =
            WebSocketConfig::default().max_message_size(Some(MAX_REPLY_BYTES)).max_frame_size(Some(MAX_REPLY_BYTES));
        // The WebSocket library traces the upgrade request, password and all.
        let opening = connect_async_tls_with_config(upgrade, Some(limits), true, Some(Connector::Rustls(tls)))
            .with_subscriber(NoSubscriber::new());
        let socket = match within(login.timeout, opening).await? {
            Ok((socket, _)) => socket,
            Err(tungstenite::Error::Http(response)) if matches!(response.status().as_u16(), 401 | 403) => {
                return Ok(SignOn::Refused(format!("HTTP {}", response.status())));
            }
            Err(error) => return Err(broken(error)),
        };
        let mut connection = Self { socket, timeout: login.timeout, requests: 0, leaked_statements: 0 };
        let connect =
            json!({"type": "connect", "technique": "tcp", "application": "jrnsync", "props": JDBC_PROPERTIES});
        let mut reply = connection.exchange(connect).await?;
        if reply.success {
            return Ok(SignOn::Accepted(Box::new(connection)));
        }
        // Any other text, a translated one too, may stand for a wrong password.
        let is_outage = reply.error.as_ref().is_some_and(|text| text.contains(OUTAGE) && !text.contains(REFUSAL));
        reply.error = reply.error.map(|text| login.password.hide_in(&text));
        let reason = reply.failure().to_string();
        if is_outage {
            return Err(Error::unreachable(format!(
                "Mapepire cannot reach the database ({reason}); check that the host servers run (STRHOSTSVR)"
            )));
        }
        Ok(SignOn::Refused(reason))
    }

    /// After an error the connection is of no more use.
    pub async fn request(&mut self, request: Value) -> Result<Reply> {
        let reply = self.exchange(request).await?;
        if reply.success { Ok(reply) } else { Err(reply.failure()) }
    }

    /// The server keeps a query until it is told this. Even then it closes only the result: the statement stays open
    /// until the connection ends, unless a fetch has passed its last row.
    pub async fn close_statement(&mut self, id: &str, is_done: bool) -> Result<()> {
        self.leaked_statements += usize::from(!is_done);
        self.exchange(json!({"type": "sqlclose", "cont_id": id})).await.map(drop)
    }

    pub fn is_reusable(&self) -> bool {
        self.leaked_statements < MAX_LEAKED_STATEMENTS
    }

    async fn exchange(&mut self, mut request: Value) -> Result<Reply> {
        self.requests += 1;
        let id = self.requests.to_string();
        request["id"] = id.as_str().into();
        let text = within(self.timeout, async {
            self.socket.send(Message::text(request.to_string())).await?;
            loop {
                if let Message::Text(text) = self.socket.next().await.ok_or(tungstenite::Error::ConnectionClosed)?? {
                    return Ok(text);
                }
            }
        });
        let reply = Reply::parse(&text.await?.map_err(broken)?)?;
        if reply.id == id { Ok(reply) } else { Err(garbled(format!("request {id} is answered as {:?}", reply.id))) }
    }
}

async fn within<T>(timeout: Duration, work: impl Future<Output = T>) -> Result<T> {
    tokio::time::timeout(timeout, work).await.map_err(|_| {
        Error::unreachable(format!("no answer within {timeout:?}; if the host is only slow, raise --source-timeout"))
    })
}

fn broken(error: tungstenite::Error) -> Error {
    if let tungstenite::Error::Io(error) = &error
        && let Some(rustls::Error::General(distrust)) = error.get_ref().and_then(|cause| cause.downcast_ref())
    {
        return Error::unreachable(distrust);
    }
    Error::unreachable(format!("{error}; check that the Mapepire server is running and can be reached"))
}
