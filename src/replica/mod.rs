//! All SQL for PostgreSQL, in a folder for each role. `docs/architecture.md` says which may use which.

mod catalog;
mod connect;
mod doctor;
mod exporter;
mod expression;
mod failure;
mod feed;
mod loader;
mod promoter;
mod rows;
mod sql;
mod subscription;
mod tables;
mod writer;

pub use catalog::LockTable;
pub use connect::{Target, Watchdog};
pub use doctor::check_replica;
pub use exporter::{Exporter, InvalidValues, ReplicaRow, TableReader, refresh_area};
pub use failure::{Blocked, Failure, Rejection};
pub use feed::{Feed, Overview};
pub use loader::{Chunk, Chunks, Difference, DifferenceKind, Differences, Loader, StagedRanges};
pub use promoter::{CheckLimits, Kind, OldRows, Promoter, Rule, State};
pub use subscription::{
    CopyProgress, FeedBacklog, FrozenWriter, Heartbeat, Library, ReceiverHistory, ReceiverRecord, Registry,
    RunningCopy, Status, Stored, StoredTable, Subscription, TableLock, held, promoted, read_open_entries, read_verdict,
};
pub use tables::{Prepared, check_applies, check_owner, copy_aside, set_aside};
pub use writer::Writer;
