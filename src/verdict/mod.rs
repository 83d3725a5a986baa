//! The two claims that an operator fails over on: "this table is proven" and "a failover now would be clean".
//!
//! Nothing here does input or output. The other folders report what happened, and only this one draws conclusions.
//! The replica stores these types as JSON, so they are part of its format.

mod backlog;
mod copy;
mod ddl;
mod doubt;
mod failover;
mod format1;
mod table;
#[cfg(test)]
mod tests;

pub use backlog::{Backlog, HighWaterMark};
pub use copy::{CopyEnd, CopyFacts, CopyStart, Mark, MarkedBy};
pub use ddl::{Ddl, DdlEvent};
pub use doubt::{Doubt, Remedy, Stale};
pub use failover::{Halt, HaltReason, Verdict, WriterState};
pub use format1::{read_backlog, read_table_state};
pub use table::{Event, TableState, TableVerdict};
