//! The wiring of each command.

mod attempt;
mod backlog;
mod backoff;
pub mod catalog_rows;
mod catch_up;
pub mod copies;
mod discard;
mod doctor;
pub mod export;
pub mod failback;
pub mod feed;
mod input;
pub mod inspect;
pub mod library;
mod locks;
mod metrics;
mod producer;
pub mod promote;
mod receivers;
pub mod rejoin;
mod reloading;
mod replay;
mod session;
mod settings;
mod signals;
mod stored_maps;
mod sync;
mod tables;
mod temporary;
mod way_back;

pub use catch_up::{CatchUp, Report};
pub use discard::decode_and_discard;
pub use doctor::{ExtractCheck, check_host};
pub use receivers::{ReceiverStatus, Retention};
pub use session::Progress;
pub use settings::{OnTableError, Settings};
pub use signals::stop_signal;
pub use stored_maps::wanted_maps;
pub use sync::{Polling, Source, SyncOptions, sync};

/// For a thread that runs a writer: what a main thread has. Unoptimized, its nested futures outgrow the usual 2 MiB.
pub const STACK_BYTES: usize = 8 << 20;
