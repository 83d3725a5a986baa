//! Continuous sync. A source fills the inbox, the writer empties it, and the metrics tell how far apart they are.
//!
//! The two run side by side, so that lag keeps rising while the replica is down or hangs.

mod board;
mod http;
mod inbox;
mod polling;
mod reloading;
mod watching;
mod writer;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use jiff::tz::TimeZone;
use tokio::signal::unix::{SignalKind, signal};

use self::board::Board;
use self::reloading::MapsFolder;
use super::settings::Settings;
use crate::error::{Error, Result};
use crate::source::ReadOptions;
use crate::source::live::{LiveJournal, Start};

pub struct SyncOptions {
    pub maps: PathBuf,
    pub listen: SocketAddr,
    pub zone: TimeZone,
    pub delay: Duration,
    /// Between looks at the source, the maps and the replica.
    pub interval: Duration,
}

pub enum Source {
    Folder {
        path: PathBuf,
        reading: ReadOptions,
        remove_after: Option<Duration>,
    },
    /// `start` counts only while the subscription has no position.
    Live {
        journal: Box<LiveJournal>,
        start: Start,
    },
}

/// Runs until SIGTERM or SIGINT. Only a wrong set-up, found at the start, is an error.
pub async fn sync(source: Source, settings: Settings, options: SyncOptions) -> Result<()> {
    let listen = |kind| signal(kind).map_err(|cause| Error::usage(format!("cannot listen for signals: {cause}")));
    let (mut terminate, mut interrupt) = (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?);
    let maps = MapsFolder::load(&options.maps)?;
    let board = Board::new(&settings.subscription, &options, maps.current().clone())?;
    let serving = http::serve(options.listen, board.clone()).await?;
    let reading = async {
        match source {
            Source::Folder { path, reading, remove_after } => {
                watching::watch(&path, reading, remove_after, &board).await
            }
            Source::Live { journal, start } => polling::poll(*journal, start, &board).await,
        }
    };
    // Dropping the writer closes its connection, and the replica rolls back to the last transaction boundary.
    let signal = tokio::select! {
        error = serving => return Err(error),
        error = reading => return Err(error),
        error = writer::write(&settings, maps, &board) => return Err(error),
        _ = terminate.recv() => "SIGTERM",
        _ = interrupt.recv() => "SIGINT",
    };
    tracing::info!("stopping on {signal}");
    Ok(())
}
