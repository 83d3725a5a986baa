//! `/metrics`, `/healthz` and `/readyz`.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::SyncOptions;
use super::state::Snapshot;
use crate::error::{Error, Result};
use crate::pipeline::metrics::Metrics;

#[derive(Clone)]
struct Context {
    metrics: Metrics,
    zone: jiff::tz::TimeZone,
    snapshots: watch::Receiver<Arc<Snapshot>>,
}

/// Binds the address, and returns the server, which ends only by failing.
pub async fn serve(
    options: &SyncOptions,
    metrics: Metrics,
    snapshots: watch::Receiver<Arc<Snapshot>>,
) -> Result<impl Future<Output = Error> + use<>> {
    let (address, context) = (options.listen, Context { metrics, zone: options.zone.clone(), snapshots });
    let failed = move |cause| Error::usage(format!("--listen {address}: {cause}. Choose another address"));
    let listener = TcpListener::bind(address).await.map_err(failed)?;
    tracing::info!("serving metrics at http://{}/metrics", listener.local_addr().map_err(failed)?);
    let routes =
        Router::new().route("/metrics", get(render)).route("/healthz", get("ok\n")).route("/readyz", get(ready));
    Ok(async move {
        let ended = axum::serve(listener, routes.with_state(context)).await;
        failed(ended.err().unwrap_or_else(|| std::io::ErrorKind::NotConnected.into()))
    })
}

async fn render(State(Context { metrics, zone, snapshots }): State<Context>) -> Response {
    let snapshot = snapshots.borrow().clone();
    // With thousands of tables this takes long enough to hold up `/healthz`.
    let text = tokio::task::spawn_blocking(move || metrics.render(&snapshot.gauges, &zone)).await;
    match text.unwrap_or_else(|error| Err(Error::halted(error.to_string()))) {
        Ok(text) => ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

/// The cause stays in the log: it can quote a row, and this port asks for no password.
async fn ready(State(context): State<Context>) -> (StatusCode, String) {
    match context.snapshots.borrow().unready {
        None => (StatusCode::OK, "ready\n".to_owned()),
        Some(why) => (StatusCode::SERVICE_UNAVAILABLE, format!("not ready: {why}\n")),
    }
}
