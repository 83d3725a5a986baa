//! All SQL: connecting, the applier, stored state, faults and the change feed.

mod applier;
mod catalog;
mod columns;
mod connect;
mod copying;
mod differences;
mod failure;
mod feed;
mod format;
mod kept;
mod ordered;
mod pipe;
mod promotion;
mod records;
mod sets;
mod sql;
mod staging;
mod status;
mod store;
mod tables;
mod watchdog;
mod writing;

pub use applier::{Applier, Prepared, promoted};
pub use connect::{Connection, Target};
pub use copying::{Chunk, Chunks};
pub use differences::{Difference, DifferenceKind, Differences};
pub use failure::{Failure, Rejection};
pub use feed::{Feed, Overview};
pub use promotion::Generator;
pub use status::Status;
pub use store::{Backlog, Stored};
pub use watchdog::Watchdog;
