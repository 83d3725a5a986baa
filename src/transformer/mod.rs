//! Transactions to net row changes.
//!
//! The [`Transformer`] takes the entries of committed transactions and gathers a [`Batch`] for the writer.

mod area;
mod barriers;
mod batch;
mod before_images;
mod ddl;
mod feed;
mod fold;
mod gather;
mod high_water;
mod layout;
mod rows;
mod table;
#[cfg(test)]
mod tests;
mod unmapped;

pub use area::fitting_value;
pub use barriers::{BarrierScan, Replay, counts_as_change};
pub use batch::{
    Action, Batch, Checkpoint, Counters, Fault, FaultKind, HeldEntries, HighWaterMark, NetChange, Repair, RowChange,
    Step,
};
pub use before_images::{BeforeImage, BeforeImages};
pub use feed::{FeedChange, FeedSettings, Operation, Procedure};
pub use fold::Set;
pub use gather::{TableError, Transformer};
pub use table::TableSetup;
