//! Mapepire's side of one connection.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::handshake::server::{Callback, ErrorResponse, Request, Response};
use tokio_tungstenite::tungstenite::{Message, accept_hdr};

use super::datum::Datum;
use super::fault::Fault;
use super::job::{JOB, Job};
use super::link::Link;
use super::result::{Column, Kind, ResultSet};
use super::select::Failure;
use super::system::System;

const OUTAGE: &str =
    "java.sql.SQLException: The application requester cannot establish the connection. (Connection refused)";
const REFUSAL: &str = "java.sql.SQLException: The application server rejected the connection. (Password is incorrect.)";

#[derive(Default)]
struct Session {
    credentials: String,
    connected: bool,
    job: Job,
    cursors: HashMap<String, Rows>,
    /// Only a fetch that passes the last row closes a statement.
    open_statements: HashSet<String>,
}

/// A page, or what a cursor has left.
#[derive(Clone, Default)]
struct Rows {
    result: Arc<ResultSet>,
    range: Range<usize>,
    terse: bool,
}

/// The rows are written straight from the result, so that a benchmark measures the client.
#[derive(Serialize)]
struct Reply {
    #[serde(flatten)]
    fields: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Rows>,
}

/// Serves until the client leaves.
pub fn serve(link: Link, system: &Mutex<System>) -> Option<()> {
    let mut session = Session::default();
    let mut socket = accept_hdr(link, &mut session).ok()?;
    loop {
        let Message::Text(text) = socket.read().ok()? else { continue };
        let request: Value = serde_json::from_str(&text).ok()?;
        let mut system = system.lock().unwrap();
        let reply = match system.fault_for(&text) {
            None | Some(Fault::Damage(_) | Fault::Rows(_)) => session.reply(&request, &mut system, false).text(),
            Some(Fault::EndEarly) => session.reply(&request, &mut system, true).text(),
            Some(Fault::Hang) => continue,
            Some(Fault::Disconnect) => return None,
            Some(Fault::Fail(state, text)) => envelope(&request, Err(Failure::sql(state, text))).text(),
            Some(Fault::Rewrite(rewrite)) => rewrite(json!(session.reply(&request, &mut system, false))),
        };
        let delay = system.delay;
        drop(system);
        socket.get_ref().hold_back(delay);
        socket.send(Message::text(reply + "\n\n")).ok()?;
    }
}

impl Callback for &mut Session {
    fn on_request(self, request: &Request, response: Response) -> Result<Response, ErrorResponse> {
        let header = request.headers().get("Authorization").and_then(|value| value.to_str().ok());
        let credentials = header.and_then(|value| BASE64_STANDARD.decode(value.strip_prefix("Basic ")?).ok());
        self.credentials = String::from_utf8_lossy(&credentials.unwrap_or_default()).into_owned();
        if request.uri().path() == "/db/" && self.credentials.matches(':').count() == 1 {
            return Ok(response);
        }
        Err(Response::builder().status(403).body(None).unwrap())
    }
}

impl Session {
    fn reply(&mut self, request: &Value, system: &mut System, ends_early: bool) -> Reply {
        let mut reply = envelope(request, self.answer(request, system));
        let id = || request["cont_id"].as_str().or(request["id"].as_str()).unwrap();
        if let Some(page) = reply.data.as_mut().filter(|_| ends_early) {
            page.range.next_back();
            reply.fields["is_done"] = true.into();
            self.cursors.insert(id().to_owned(), Rows::default());
        }
        if reply.fields["is_done"] == true {
            self.open_statements.remove(id());
        }
        system.most_open_statements = system.most_open_statements.max(self.open_statements.len());
        reply
    }

    fn answer(&mut self, request: &Value, system: &mut System) -> Result<Reply, Failure> {
        let text = |key: &str| request[key].as_str().unwrap_or_default();
        let unknown_cursor = || Failure::plain("Bad request: invalid correlation ID");
        match text("type") {
            // A failed sign-on never has a SQLSTATE.
            "connect" if system.database_is_down => Err(Failure::plain(OUTAGE)),
            "connect" => {
                system.sign_ons += 1;
                self.connected = self.credentials == format!("{}:{}", system.user(), system.password());
                self.connected.then(|| json!({"job": JOB}).into()).ok_or(Failure::plain(REFUSAL))
            }
            "exit" => Ok(json!({}).into()),
            _ if !self.connected => Err(Failure::plain("Not connected")),
            _ if system.database_is_down => Err(Failure::sql("08S01", "Communication link failure.")),
            "sql" => {
                self.open_statements.insert(text("id").to_owned());
                let reply = self.execute(text("id"), text("sql"), request, system)?;
                system.open_queries += 1;
                Ok(reply)
            }
            "sqlmore" => Ok(self.cursors.get_mut(text("cont_id")).ok_or_else(unknown_cursor)?.page(request)),
            "sqlclose" => {
                self.cursors.remove(text("cont_id")).ok_or_else(unknown_cursor)?;
                system.open_queries -= 1;
                Ok(json!({}).into())
            }
            other => Err(Failure::plain(&format!("Unknown request type: {other}"))),
        }
    }

    fn execute(&mut self, id: &str, sql: &str, request: &Value, system: &mut System) -> Result<Reply, Failure> {
        let Some(result) = self.job.run(sql, system)? else {
            self.cursors.insert(id.to_owned(), Rows::default());
            return Ok(json!({"has_results": false, "update_count": 0}).into());
        };
        let columns: Vec<_> = result.columns.iter().map(heading).collect();
        let mut rows = Rows { range: 0..result.rows.len(), result, terse: request["terse"] == true };
        let mut reply = rows.page(request);
        self.cursors.insert(id.to_owned(), rows);
        reply.fields["metadata"] = json!({"column_count": columns.len(), "job": JOB, "columns": columns});
        (reply.fields["has_results"], reply.fields["update_count"]) = (true.into(), (-1).into());
        Ok(reply)
    }
}

fn heading(Column { name, kind }: &Column) -> Value {
    let Kind::Stored(column) = kind else {
        return json!({"name": name, "label": name, "type": "VARCHAR", "display_size": 32000});
    };
    let data_type = if column.data_type == "CHAR" { "CHAR () FOR BIT DATA" } else { column.data_type };
    json!({"name": name, "type": data_type, "precision": column.sizes.first()})
}

impl Rows {
    /// The end is known only once a fetch passes it, so the last page can be empty.
    fn page(&mut self, request: &Value) -> Reply {
        let asked = request["rows"].as_u64().unwrap_or(1000) as usize;
        let range = self.range.start..self.range.start + asked.min(self.range.len());
        self.range.start = range.end;
        Reply { fields: json!({"is_done": range.len() < asked}), data: Some(Self { range, ..self.clone() }) }
    }
}

impl Serialize for Rows {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let rows = self.result.rows[self.range.clone()].iter();
        if self.terse {
            return out.collect_seq(rows);
        }
        let names = || self.result.columns.iter().map(|column| &column.name);
        out.collect_seq(rows.map(|row| names().zip(row).collect::<HashMap<_, _>>()))
    }
}

impl Serialize for Datum {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            // As newer servers send a BLOB.
            Self::Blob(bytes) | Self::Clob(bytes) | Self::Xml(bytes) => {
                json!({"blob_url": "/blob", "size": bytes.len()}).serialize(out)
            }
            Self::Integer(number) => number.serialize(out),
            Self::Decimal { .. } => self.shown().and_then(|digits| digits.parse::<f64>().ok()).serialize(out),
            _ => self.shown().serialize(out),
        }
    }
}

impl From<Value> for Reply {
    fn from(fields: Value) -> Self {
        Self { fields, data: None }
    }
}

impl Reply {
    fn text(&self) -> String {
        serde_json::to_string(self).unwrap()
    }
}

fn envelope(request: &Value, outcome: Result<Reply, Failure>) -> Reply {
    let success = outcome.is_ok();
    let mut reply = outcome.unwrap_or_else(|Failure { state, text }| {
        json!({"error": text, "sql_state": state, "sql_rc": if state.is_some() { -443 } else { 0 }}).into()
    });
    let fields = &mut reply.fields;
    (fields["id"], fields["success"], fields["execution_time"]) = (request["id"].clone(), success.into(), 0.into());
    reply
}
