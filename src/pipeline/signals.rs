//! The signals that stop a command.

use tokio::signal::unix::{SignalKind, signal};

use crate::error::{Error, Result};

/// Listens for SIGTERM and SIGINT from this call on. The future gives the name of the first to come.
pub fn stop_signal() -> Result<impl Future<Output = &'static str>> {
    let listen = |kind| signal(kind).map_err(|error| Error::usage(format!("cannot listen for signals: {error}")));
    let (mut terminate, mut interrupt) = (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => "SIGTERM",
            _ = interrupt.recv() => "SIGINT",
        }
    })
}
