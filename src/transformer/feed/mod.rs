//! The change feed: each committed change, unfolded and in order, as JSON.

mod body;
mod recorder;
mod settings;
mod side;

pub use recorder::FeedChange;
pub(super) use recorder::Recorder;
pub use settings::{FeedSettings, Operation, Procedure};
