//! The wiring of catch-up, sync, load and verify.

mod attempt;
mod catch_up;
mod discard;
mod input;
mod producer;
mod replay;
mod session;
mod settings;

pub use catch_up::{Report, catch_up};
pub use discard::decode_and_discard;
pub use session::Event;
pub use settings::{Cutoff, OnTableError, Settings};
