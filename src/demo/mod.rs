//! A throwaway server and a journal writer, for the demo and the tests. Not a stable API.

mod port;
mod programs;
pub(crate) mod sample;
mod server;

pub use port::ReservedPort;
#[cfg(test)]
pub(crate) use server::test_database;
pub use server::{Server, ServerOptions};
pub mod writer;
