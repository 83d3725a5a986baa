//! Continuous sync: a source reads extracts, the writer applies them, and the metrics tell how far apart they are.
//!
//! The source, the writer and the owner of the state each have a thread, and share nothing but messages. The calling
//! thread only answers HTTP and signals, so it does so whatever the others wait for. A library has a thread too, which
//! meets the writer only in the replica.

mod http;
mod messages;
mod polling;
mod position;
mod queue;
mod reporting;
mod state;
mod unread;
mod watching;
mod writer;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use futures_util::FutureExt;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use tokio::sync::{Notify, oneshot, watch};

use self::messages::{Message, StateHandle};
use self::state::State;
use super::library::{self, Arrivals, LibraryOptions, LiveSource, Route, Supply};
use super::metrics::Metrics;
use super::reloading::{Load, MapsFolder};
use super::settings::Settings;
use super::signals::stop_signal;
use crate::error::{Error, Result};
use crate::name::ObjectName;
use crate::schema::CodePage;
use crate::source::live::{Host, Start};
use crate::source::{Folder, ReadOptions};
use crate::verdict::HaltReason;

/// How long the writer has, after a signal, to store what it leaves unapplied.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct SyncOptions {
    pub maps: Option<PathBuf>,
    pub library: Option<LibraryOptions>,
    /// A library can do without it.
    pub journal: Option<ObjectName>,
    pub listen: SocketAddr,
    pub zone: TimeZone,
    pub delay: Duration,
    /// Between looks at a folder, the maps and the replica.
    pub interval: Duration,
}

pub enum Source {
    Folder { path: PathBuf, reading: ReadOptions, remove_after: Option<Duration> },
    Live(Polling),
}

pub struct Polling {
    pub host: Host,
    pub code_page: CodePage,
    /// Counts only while the subscription has no position.
    pub start: Start,
    /// Between polls.
    pub interval: Duration,
}

impl SyncOptions {
    /// The time of the youngest entry that `--delay` lets pass now.
    fn due(&self) -> Timestamp {
        Timestamp::now().checked_sub(self.delay).unwrap_or(Timestamp::MIN)
    }
}

/// Runs until SIGTERM or SIGINT. Only a wrong set-up, found at the start, is an error.
pub async fn sync(source: Source, mut settings: Settings, options: SyncOptions) -> Result<()> {
    let signal = stop_signal()?;
    let metrics = Metrics::new(&settings.subscription)?;
    let ((sender, messages), wake_writer) = (mpsc::channel(), Arc::new(Notify::new()));
    let (handle, (stop, stopped)) = (StateHandle(sender), watch::channel(()));

    let (watched, load) = match &source {
        Source::Folder { path, reading, .. } => (Some(path.clone()), Load::ForFiles(reading.clone())),
        Source::Live { .. } => (None, Load::ForHost),
    };
    settings.selection = options.library.as_ref().map(|library| library.selection.clone());
    let ((supplier, supply), (writing, is_writer)) = (oneshot::channel(), watch::channel(false));
    let (wake_source, reading): (Box<dyn Fn() + Send>, _) = match source {
        Source::Folder { path, reading, remove_after } => {
            let (folder, handle) = (Folder::new(&path, options.interval), handle.clone());
            let opening = settings.selection.as_ref().map(|selection| Arrivals::open(&path, selection));
            let (arrivals, delivery) = opening.transpose()?.unzip();
            _ = arrivals.map(|arrivals| supplier.send(Supply::Folder(arrivals)));
            let wake = Box::new(folder.waker());
            let watching = move || watching::watch(folder, reading, remove_after, delivery, handle);
            (wake, on_own_thread(watching).left_future())
        }
        Source::Live(source) => {
            let (woken, handle, as_given) = (Arc::new(Notify::new()), handle.clone(), settings.clone());
            let (wake, named) = (woken.clone(), options.journal);
            // The poller alone decides which gap is passed.
            settings.rules.holes_end_cycles = settings.selection.is_some();
            settings.rules.allow_gap |= settings.selection.is_some();
            let polling = on_own_thread(move || async move {
                let journal = polling::find_journal(&source.host, named, &as_given, &handle).await?;
                let (host, code_page) = (source.host.clone(), source.code_page);
                _ = supplier.send(Supply::Host(LiveSource { host, journal, code_page }));
                polling::poll(source, journal, as_given, woken, handle).await
            });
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
    let following = follow_library(&settings, &options, handle.clone(), supply, is_writer);
    let mut writing = Box::pin(on_own_thread(move || async move {
        // A wrong set-up must end the process before anything is written.
        let load = if options.library.is_some() { Load::AsOverrides } else { load };
        let maps = MapsFolder::load(options.maps.as_deref(), load)?;
        watched.as_deref().map_or(Ok(()), watching::check)?;
        let route = if watched.is_some() { Route::Files(options.journal) } else { Route::Live };
        let links = writer::Links { state: handle, route, is_writer: writing };
        writer::write(settings, options, maps, metrics, links, wake_writer, stopped).await
    }));

    let signal = tokio::select! {
        error = serving => return Err(error),
        Err(error) = owning => return Err(error),
        Err(error) = following => return Err(error),
        ended = reading => return ended,
        ended = &mut writing => return ended,
        name = signal => name,
    };
    tracing::info!("stopping on {signal}");
    drop(stop);
    // A writer that is still busy ends with the process, and the replica rolls its open transaction back.
    _ = tokio::time::timeout(SHUTDOWN_GRACE, writing).await;
    Ok(())
}

fn follow_library(
    settings: &Settings,
    options: &SyncOptions,
    state: StateHandle,
    supply: oneshot::Receiver<Supply>,
    is_writer: watch::Receiver<bool>,
) -> impl Future<Output = Result<()>> + use<> {
    let context = options.library.clone().map(|library| library::Context {
        options: library,
        settings: settings.clone(),
        maps: options.maps.clone(),
        zone: options.zone.clone(),
        interval: options.interval.min(Duration::from_secs(1)),
        halt: Box::new(move |cause| state.send(Message::Halt(HaltReason::Library, cause))),
    });
    async move {
        let Some(context) = context else { return Ok(()) };
        let Ok(supply) = supply.await else { return Ok(()) };
        on_own_thread(move || Box::pin(library::follow(context, supply, is_writer))).await
    }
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
