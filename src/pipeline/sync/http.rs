//! `/metrics`, `/healthz` and `/readyz`.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use tokio::net::TcpListener;

use super::board::Board;
use crate::error::{Error, Result};

/// Binds the address, and returns the server, which ends only by failing.
pub async fn serve(address: SocketAddr, board: Arc<Board>) -> Result<impl Future<Output = Error>> {
    let failed = move |cause| Error::usage(format!("--listen {address}: {cause}. Choose another address"));
    let listener = TcpListener::bind(address).await.map_err(failed)?;
    tracing::info!("serving metrics at http://{}/metrics", listener.local_addr().map_err(failed)?);
    let routes =
        Router::new().route("/metrics", get(metrics)).route("/healthz", get("ok\n")).route("/readyz", get(ready));
    Ok(async move {
        let ended = axum::serve(listener, routes.with_state(board)).await;
        failed(ended.err().unwrap_or_else(|| std::io::ErrorKind::NotConnected.into()))
    })
}

async fn metrics(State(board): State<Arc<Board>>) -> Response {
    match board.metrics.render(&board.gauges(), &board.zone) {
        Ok(text) => ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

/// The cause stays in the log: it can quote a row, and this port asks for no password.
async fn ready(State(board): State<Arc<Board>>) -> (StatusCode, String) {
    match board.state().unready() {
        None => (StatusCode::OK, "ready\n".to_owned()),
        Some(why) => (StatusCode::SERVICE_UNAVAILABLE, format!("not ready: {why}\n")),
    }
}
