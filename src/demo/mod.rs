//! A throwaway server and a journal writer, for the demo and the tests. Not a stable API.

mod programs;
pub(crate) mod sample;
mod server;

#[cfg(test)]
pub(crate) use server::test_database;
pub use server::{Server, ServerOptions};
pub mod writer;
