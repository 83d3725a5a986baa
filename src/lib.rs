//! Keeps a PostgreSQL disaster-recovery replica of IBM i tables by applying their journal.

#[doc(hidden)]
pub mod cli;
mod db2;
#[doc(hidden)]
pub mod demo;
mod derive;
mod embedding;
mod error;
mod finding;
#[doc(hidden)]
pub mod host_server;
mod journal;
mod name;
mod parallel;
mod pipeline;
mod reader;
mod replica;
mod schema;
mod source;
mod text;
mod transformer;
mod verdict;

pub use embedding::{CatchUp, Summary};
pub use error::{Error, ErrorKind};
#[doc(hidden)]
pub use pipeline::decode_and_discard;
