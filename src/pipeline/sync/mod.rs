//! Continuous sync: a source reads extracts, the writer applies them, and the metrics tell how far apart they are.
//!
//! The source, the writer and the owner of the state each have a thread, and share nothing but messages. The calling
//! thread only answers HTTP and signals, so it does so whatever the others wait for.

mod http;
mod messages;
mod polling;
mod position;
mod queue;
mod reloading;
mod reporting;
mod state;
mod unread;
mod watching;
mod writer;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use futures_util::FutureExt;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Notify, watch};

use self::messages::StateHandle;
use self::reloading::MapsFolder;
use self::state::State;
use super::metrics::Metrics;
use super::settings::Settings;
use crate::error::{Error, Result};
use crate::source::live::{LiveJournal, Start};
use crate::source::{Folder, ReadOptions};

/// How long the writer has, after a signal, to store what it leaves unapplied.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct SyncOptions {
    pub maps: PathBuf,
    pub listen: SocketAddr,
    pub zone: TimeZone,
    pub delay: Duration,
    /// Between looks at a folder, the maps and the replica.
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
        /// Between polls.
        interval: Duration,
    },
}

impl SyncOptions {
    /// The time of the youngest entry that `--delay` lets pass now.
    fn due(&self) -> Timestamp {
        Timestamp::now().checked_sub(self.delay).unwrap_or(Timestamp::MIN)
    }
}

/// Runs until SIGTERM or SIGINT. Only a wrong set-up, found at the start, is an error.
pub async fn sync(source: Source, settings: Settings, options: SyncOptions) -> Result<()> {
    let listen = |kind| signal(kind).map_err(|cause| Error::usage(format!("cannot listen for signals: {cause}")));
    let (mut terminate, mut interrupt) = (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?);
    let metrics = Metrics::new(&settings.subscription)?;
    let ((sender, messages), wake_writer) = (mpsc::channel(), Arc::new(Notify::new()));
    let (handle, (stop, stopped)) = (StateHandle(sender), watch::channel(()));

    let (watched, read_options) = match &source {
        Source::Folder { path, reading, .. } => (Some(path.clone()), Some(reading.clone())),
        Source::Live { .. } => (None, None),
    };
    let (wake_source, reading): (Box<dyn Fn() + Send>, _) = match source {
        Source::Folder { path, reading, remove_after } => {
            let (folder, handle) = (Folder::new(&path, options.interval), handle.clone());
            let wake = Box::new(folder.waker());
            (wake, on_own_thread(move || watching::watch(folder, reading, remove_after, handle)).left_future())
        }
        Source::Live { journal, start, interval } => {
            let (woken, handle) = (Arc::new(Notify::new()), handle.clone());
            let wake = woken.clone();
            let polling = on_own_thread(move || polling::poll(*journal, start, interval, woken, handle));
            (Box::new(move || wake.notify_one()), polling.right_future())
        }
    };
    let state = State::new(options.clone(), settings.rules, wake_source, wake_writer.clone());
    let (publisher, snapshots) = watch::channel(Arc::new(state.snapshot()));
    // The state ends with its last reader, and the writer still needs it after HTTP has stopped.
    let serving = http::serve(&options, metrics.clone(), snapshots.clone()).await?;
    let owning = on_own_thread(move || async move {
        state.run(&messages, &publisher);
        Ok(())
    });
    let mut writing = Box::pin(on_own_thread(move || async move {
        // A wrong set-up must end the process before anything is written.
        let maps = MapsFolder::load(&options.maps, read_options)?;
        watched.as_deref().map_or(Ok(()), watching::check)?;
        writer::write(settings, options, maps, metrics, handle, wake_writer, stopped).await
    }));

    let signal = tokio::select! {
        error = serving => return Err(error),
        Err(error) = owning => return Err(error),
        ended = reading => return ended,
        ended = &mut writing => return ended,
        _ = terminate.recv() => "SIGTERM",
        _ = interrupt.recv() => "SIGINT",
    };
    tracing::info!("stopping on {signal}");
    drop(stop);
    // A writer that is still busy ends with the process, and the replica rolls its open transaction back.
    _ = tokio::time::timeout(SHUTDOWN_GRACE, writing).await;
    Ok(())
}

/// Gives `work` a thread and a runtime to itself, so that it may block.
async fn on_own_thread<F: Future<Output = Result<()>>>(work: impl FnOnce() -> F + Send + 'static) -> Result<()> {
    let thread = tokio::task::spawn_blocking(|| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| Error::usage(format!("cannot start: {error}")))?;
        let outcome = runtime.block_on(work());
        runtime.shutdown_background();
        outcome
    });
    thread.await.map_err(|error| Error::halted(format!("a thread of sync failed: {error}")))?
}

/// Waits that double after each failure, up to `longest`. They never run out.
fn backoff(longest: Duration) -> ExponentialBackoff {
    ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(100))
        .with_max_delay(longest)
        .without_max_times()
        .build()
}
