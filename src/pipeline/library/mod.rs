//! Keeps whole libraries in step: does beside the writer what a person would do with `map`, `load` and `verify`.
//!
//! All that it knows of a table is in the replica, so a restart or a standby carries on from there. It proves nothing
//! itself: it only decides which command is due, and those report to the verdict as ever.

mod arrivals;
mod changes;
mod copying;
mod following;
mod host;
mod journal;
mod marks;
mod names;
mod needs;
mod overrides;
mod planner;
mod schedule;
mod selection;
#[cfg(test)]
mod tests;
mod window;

use std::cell::RefCell;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use arrivals::{Arrivals, Delivery};
use futures_util::future::join_all;
pub use host::LiveSource;
use jiff::tz::TimeZone;
pub use journal::{find_journal, start_after_loss};
pub use names::export_name;
use planner::Planner;
use schedule::Schedule;
pub use selection::{Route, store_selection};
use tokio::sync::{Notify, watch};
pub use window::Window;

use super::settings::Settings;
use crate::error::{Error, Result};
use crate::schema::Selection;
use crate::source::live::Pace;

#[derive(Clone)]
pub struct LibraryOptions {
    pub selection: Selection,
    /// Between readings of the catalog that no entry asks for.
    pub catalog_interval: Duration,
    pub jobs: u8,
    /// Rows a second, of all jobs together.
    pub rate: Option<NonZeroU32>,
    pub window: Option<Window>,
    pub audit_every: Option<Duration>,
    pub auto_repair: bool,
    /// Of data areas, which name none.
    pub ccsid: u32,
}

/// Where the catalog and the copies come from.
pub enum Supply {
    Host(LiveSource),
    Folder(Arrivals),
}

pub struct Context {
    pub options: LibraryOptions,
    pub settings: Settings,
    pub maps: Option<PathBuf>,
    pub zone: TimeZone,
    /// Between looks at the replica.
    pub interval: Duration,
    /// Tells why the library cannot be followed, or that it can again.
    pub halt: Box<dyn Fn(Option<Error>) + Send>,
}

/// Works while this process is the writer, and ends with the writer's thread.
pub async fn follow(context: Context, mut supply: Supply, mut is_writer: watch::Receiver<bool>) -> Result<()> {
    let (schedule, woken) = (RefCell::new(Schedule::new(2 * context.interval)), Notify::new());
    let pace = context.options.rate.map(|rate| Arc::new(Pace::new(rate)));
    let live = if let Supply::Host(live) = &supply { Some(live.clone()) } else { None };
    while is_writer.wait_for(|&is_writer| is_writer).await.is_ok() {
        let origin = || live.as_ref().map(|live| live.origin(pace.clone()));
        let job = |_| Box::pin(copying::work(&context.settings, &schedule, &woken, &origin));
        let planning = Box::pin(Planner::run(&context, &mut supply, &schedule, &woken));
        // A copy that is dropped here ends as if it had been killed, and the next writer puts its table back.
        tokio::select! {
            _ = join_all((0..context.options.jobs).map(job)) => {}
            _ = planning => {}
            _ = is_writer.changed() => {}
        }
        schedule.borrow_mut().interrupt();
        (context.halt)(None);
    }
    Ok(())
}
