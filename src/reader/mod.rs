//! Entries to committed transactions, and what is new, replayed or missing.
//!
//! A [`Survey`] of each extract's headers and the replica's [`History`] give a [`Plan`]. Its [`Merge`] yields the
//! entries in journal order, and the [`Reader`] holds them until their cycle ends.

mod commit_times;
mod cycle;
mod fast_clear;
mod forgotten;
mod history;
mod merge;
mod numbering;
mod passed;
mod plan;
mod spill;
mod survey;
#[cfg(test)]
mod tests;
mod transactions;

pub use cycle::OpenCycle;
pub use forgotten::Forgotten;
pub use history::{AppliedRange, History, LastEntry, MappedAt, Span};
pub use merge::Merge;
pub use passed::PassedReceiver;
pub use plan::{Gap, Part, Plan, Rules};
pub use spill::Spill;
pub use survey::Survey;
pub use transactions::{CycleUpdate, Outcome, Reader, ReaderState, Transaction};
