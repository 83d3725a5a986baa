//! All SQL: connecting, the applier, stored state, faults and the change feed.

mod connect;

pub use connect::{Connection, Target};
