//! One WebSocket to Mapepire, which is one database job. One request is in flight at a time.

pub mod reply;

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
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

use self::reply::Reply;
use super::failures::{distrust, garbled, within};
use super::login::Login;
use super::transport::{Heading, Job, SignOn};
use crate::error::{Error, Result};
use crate::host_server::Block;

pub(super) const PORT: u16 = 8076;
const MAX_REPLY_BYTES: usize = 32 << 20;
const MAX_PAGE_ROWS: usize = 5000;
const JDBC_PROPERTIES: &str =
    "naming=sql;date format=iso;time format=iso;decimal separator=.;transaction isolation=none;errors=full";
/// The JDBC driver's words for an I/O failure, and for a refusal. Mapepire drops the SQLSTATE of both.
const OUTAGE: &str = "cannot establish the connection";
const REFUSAL: &str = "rejected the connection";
/// The driver fails near 9,999 open statements, and each takes room in the job.
pub(super) const MAX_LEAKED_STATEMENTS: usize = 500;

pub(super) struct Connection {
    socket: WebSocketStream<MaybeTlsStream<TcpStream>>,
    pub timeout: Duration,
    requests: u64,
    leaked_statements: usize,
    query: Query,
}

#[derive(Default)]
struct Query {
    id: String,
    width: usize,
    page_rows: usize,
    /// The rows that came when it was opened.
    first: Option<Block>,
    is_done: bool,
}

pub(super) fn authorization(login: &Login) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{}:{}", login.user, login.password.reveal())))
}

impl Connection {
    pub async fn sign_on(login: &Login, tls: Option<Arc<ClientConfig>>) -> Result<SignOn> {
        let uri =
            format!("wss://{}/db/", login.place()).parse().map_err(|error| Error::usage(format!("--host: {error}")))?;
        let upgrade = ClientRequestBuilder::new(uri).with_header("Authorization", authorization(login));
        let limits =
            WebSocketConfig::default().max_message_size(Some(MAX_REPLY_BYTES)).max_frame_size(Some(MAX_REPLY_BYTES));
        // The WebSocket library traces the upgrade request, password and all.
        let opening = connect_async_tls_with_config(upgrade, Some(limits), true, tls.map(Connector::Rustls))
            .with_subscriber(NoSubscriber::new());
        let socket = match within(login.timeout, opening).await? {
            Ok((socket, _)) => socket,
            Err(tungstenite::Error::Http(response)) if matches!(response.status().as_u16(), 401 | 403) => {
                return Ok(SignOn::Refused(format!("HTTP {}", response.status())));
            }
            Err(error) => return Err(broken(error)),
        };
        let mut connection =
            Self { socket, timeout: login.timeout, requests: 0, leaked_statements: 0, query: Query::default() };
        let connect =
            json!({"type": "connect", "technique": "tcp", "application": "jrnsync", "props": JDBC_PROPERTIES});
        let mut reply = connection.exchange(connect).await?;
        if reply.success {
            return Ok(SignOn::Accepted(Job::Mapepire(Box::new(connection))));
        }
        // Any other text, a translated one too, may stand for a wrong password.
        let is_outage = reply.error.as_ref().is_some_and(|text| text.contains(OUTAGE) && !text.contains(REFUSAL));
        reply.error = reply.error.map(|text| text.replace(login.password.reveal(), "***"));
        let reason = reply.failure().to_string();
        if is_outage {
            return Err(Error::unreachable(format!(
                "Mapepire cannot reach the database ({reason}); check that the host servers run (STRHOSTSVR)"
            )));
        }
        Ok(SignOn::Refused(reason))
    }

    pub async fn execute(&mut self, sql: &str) -> Result<()> {
        let reply = self.request(json!({"type": "sql", "sql": sql, "rows": 1, "terse": true})).await?;
        self.query = Query { id: reply.id, ..Query::default() };
        self.close().await
    }

    pub async fn open(&mut self, sql: &str, row_bytes: usize) -> Result<Vec<Heading>> {
        let page_rows = (MAX_REPLY_BYTES / 2 / row_bytes).clamp(1, MAX_PAGE_ROWS);
        let mut reply = self.request(json!({"type": "sql", "sql": sql, "rows": page_rows, "terse": true})).await?;
        let (id, headings) = (reply.id.clone(), reply.headings()?);
        let (first, is_done) = reply.page(headings.len(), page_rows)?;
        self.query = Query { id, width: headings.len(), page_rows, first: Some(first), is_done };
        Ok(headings)
    }

    pub async fn fetch(&mut self) -> Result<Option<Block>> {
        let mut block = self.query.first.take();
        if block.is_none() && !self.query.is_done {
            let Query { ref id, width, page_rows, .. } = self.query;
            let reply = self.request(json!({"type": "sqlmore", "cont_id": id, "rows": page_rows})).await?;
            let (next, is_done) = reply.page(width, page_rows)?;
            (block, self.query.is_done) = (Some(next), is_done);
        }
        Ok(block.filter(|block| block.rows() > 0))
    }

    /// The server keeps a query until it is told this. Even then it closes only the result: the statement stays open
    /// until the connection ends, unless a fetch has passed its last row.
    pub async fn close(&mut self) -> Result<()> {
        let Query { id, is_done, .. } = std::mem::take(&mut self.query);
        self.leaked_statements += usize::from(!is_done);
        self.exchange(json!({"type": "sqlclose", "cont_id": id})).await.map(drop)
    }

    pub fn is_reusable(&self) -> bool {
        self.leaked_statements < MAX_LEAKED_STATEMENTS
    }

    async fn request(&mut self, request: Value) -> Result<Reply> {
        let reply = self.exchange(request).await?;
        if reply.success { Ok(reply) } else { Err(reply.failure()) }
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

fn broken(error: tungstenite::Error) -> Error {
    if let tungstenite::Error::Io(error) = &error
        && let Some(distrust) = distrust(error)
    {
        return distrust;
    }
    Error::unreachable(format!("{error}; check that the Mapepire server is running and can be reached"))
}
