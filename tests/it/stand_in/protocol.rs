//! Mapepire's side of one connection.

use std::collections::{HashMap, HashSet, VecDeque};
use std::net::TcpStream;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::handshake::server::{Callback, ErrorResponse, Request, Response};
use tokio_tungstenite::tungstenite::{Message, accept_hdr};

use super::select::{Failure, split};
use super::system::{Fault, System};
use super::{CATALOG, PASSWORD, USER, result_of};

const JOB: &str = "123456/QUSER/QZDASOINIT";
const OUTAGE: &str =
    "java.sql.SQLException: The application requester cannot establish the connection. (Connection refused)";
const REFUSAL: &str = "java.sql.SQLException: The application server rejected the connection. (Password is incorrect.)";

#[derive(Default)]
struct Session {
    credentials: String,
    connected: bool,
    /// The member that `QTEMP`'s alias stands for.
    alias: Option<String>,
    cursors: HashMap<String, VecDeque<Value>>,
    /// Only a fetch that passes the last row closes a statement.
    open_statements: HashSet<String>,
}

/// Serves until the client leaves.
pub fn serve(client: &TcpStream, tls: Arc<ServerConfig>, system: &Mutex<System>) -> Option<()> {
    client.set_nodelay(true).ok()?;
    let mut session = Session::default();
    let mut socket = accept_hdr(StreamOwned::new(ServerConnection::new(tls).ok()?, client), &mut session).ok()?;
    loop {
        let Message::Text(text) = socket.read().ok()? else { continue };
        let request: Value = serde_json::from_str(&text).ok()?;
        let mut system = system.lock().unwrap();
        let reply = match system.fault_for(&text) {
            None => session.reply(&request, &mut system).to_string(),
            Some(Fault::Hang) => continue,
            Some(Fault::Disconnect) => return None,
            Some(Fault::Fail(state, text)) => envelope(&request, Err(Failure::sql(state, text))).to_string(),
            Some(Fault::Rewrite(rewrite)) => rewrite(session.reply(&request, &mut system)),
        };
        drop(system);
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
    fn reply(&mut self, request: &Value, system: &mut System) -> Value {
        let reply = envelope(request, self.answer(request, system));
        if reply["is_done"] == true {
            self.open_statements.remove(request["cont_id"].as_str().or(request["id"].as_str()).unwrap());
        }
        system.most_open_statements = system.most_open_statements.max(self.open_statements.len());
        reply
    }

    fn answer(&mut self, request: &Value, system: &mut System) -> Result<Value, Failure> {
        let text = |key: &str| request[key].as_str().unwrap_or_default();
        let unknown_cursor = || Failure::plain("Bad request: invalid correlation ID");
        match text("type") {
            // A failed sign-on never has a SQLSTATE.
            "connect" if system.database_is_down => Err(Failure::plain(OUTAGE)),
            "connect" => {
                system.sign_ons += 1;
                self.connected = self.credentials == format!("{USER}:{PASSWORD}");
                self.connected.then(|| json!({"job": JOB})).ok_or(Failure::plain(REFUSAL))
            }
            "exit" => Ok(json!({})),
            _ if !self.connected => Err(Failure::plain("Not connected")),
            _ if system.database_is_down => Err(Failure::sql("08S01", "Communication link failure.")),
            "sql" => {
                self.open_statements.insert(text("id").to_owned());
                let reply = self.execute(text("id"), text("sql"), request, system)?;
                system.open_queries += 1;
                Ok(reply)
            }
            "sqlmore" => Ok(page(self.cursors.get_mut(text("cont_id")).ok_or_else(unknown_cursor)?, request)),
            "sqlclose" => {
                self.cursors.remove(text("cont_id")).ok_or_else(unknown_cursor)?;
                system.open_queries -= 1;
                Ok(json!({}))
            }
            other => Err(Failure::plain(&format!("Unknown request type: {other}"))),
        }
    }

    fn execute(&mut self, id: &str, sql: &str, request: &Value, system: &mut System) -> Result<Value, Failure> {
        system.statements.push(sql.to_owned());
        let sql = &without_joins(sql).or_else(|| of_result(sql)).unwrap_or(sql.to_owned());
        if !sql.starts_with("SELECT ") && !sql.starts_with("WITH SLICES ") {
            if let Some((_, member)) =
                sql.strip_prefix("CREATE OR REPLACE ALIAS QTEMP.").and_then(|rest| rest.split_once(" FOR "))
            {
                self.alias = Some(member.to_owned());
            }
            self.cursors.insert(id.to_owned(), VecDeque::new());
            return Ok(json!({"has_results": false, "update_count": 0}));
        }
        if let Some(file) = sql.strip_prefix("SELECT * FROM ").and_then(|rest| rest.strip_suffix(" WHERE 0 = 1")) {
            let columns = system.headings.get(file).ok_or(Failure::sql("42704", &format!("{file} not found.")))?;
            self.cursors.insert(id.to_owned(), VecDeque::new());
            return Ok(json!({"has_results": true, "metadata": {"columns": columns}, "data": [], "is_done": true}));
        }
        let (names, rows) = system.select(sql, self.alias.as_deref())?;
        let shape = |row: Vec<Value>| match request["terse"].as_bool() {
            Some(true) => Value::Array(row),
            _ => Value::Object(names.iter().cloned().zip(row).collect()),
        };
        let mut rows = rows.into_iter().map(shape).collect();
        let mut reply = page(&mut rows, request);
        self.cursors.insert(id.to_owned(), rows);
        let column = |name| json!({"name": name, "label": name, "type": "VARCHAR", "display_size": 32000});
        let columns: Vec<_> = names.iter().map(column).collect();
        reply["metadata"] = json!({"column_count": columns.len(), "job": JOB, "columns": columns});
        (reply["has_results"], reply["update_count"]) = (true.into(), (-1).into());
        Ok(reply)
    }
}

/// The catalog query, with its own columns and library, as a query of one view.
fn without_joins(sql: &str) -> Option<String> {
    let (list, rest) = sql.strip_prefix("WITH ")?.split_once("\nSELECT ")?.1.split_once(" FROM ")?;
    let names: Vec<_> = split(list, ",").into_iter().filter_map(|item| item.trim().rsplit([' ', '.']).next()).collect();
    let condition = rest.split_once(" WHERE C.")?.1.split_once(" AND ")?.0;
    Some(format!("SELECT {} FROM {CATALOG} WHERE {condition}", names.join(", ")))
}

/// One of `map`'s queries for objects, as a query of the view [`result_of`] the first catalog view that it reads.
fn of_result(sql: &str) -> Option<String> {
    let (list, rest) = sql.strip_prefix("SELECT ")?.split_once("\n  FROM QSYS2.")?;
    let names: Vec<_> = split(list, ",").into_iter().filter_map(|item| item.trim().rsplit([' ', '.']).next()).collect();
    let library = split(rest.split_once("\n WHERE ")?.1, " AND ")[0].split_once(" = ")?.1;
    let view = result_of(rest.split(' ').next()?);
    Some(format!("SELECT {} FROM {view} WHERE SYSTEM_TABLE_SCHEMA = {library}", names.join(", ")))
}

/// The end is known only once a fetch passes it, so the last page can be empty.
fn page(rows: &mut VecDeque<Value>, request: &Value) -> Value {
    let asked = request["rows"].as_u64().unwrap_or(1000) as usize;
    let data: Vec<_> = rows.drain(..asked.min(rows.len())).collect();
    json!({"is_done": data.len() < asked, "data": data})
}

fn envelope(request: &Value, outcome: Result<Value, Failure>) -> Value {
    let success = outcome.is_ok();
    let mut reply = outcome.unwrap_or_else(|Failure { state, text }| {
        json!({"error": text, "sql_state": state, "sql_rc": if state.is_some() { -443 } else { 0 }})
    });
    (reply["id"], reply["success"], reply["execution_time"]) = (request["id"].clone(), success.into(), 0.into());
    reply
}
