//! A client of the database host server, which every IBM i runs for ODBC and JDBC.

mod block;
mod connection;
mod failure;
mod format;
mod frame;
mod link;
mod password;
mod rows;
mod sign_on;
#[cfg(test)]
mod tests;

pub use block::{Block, BlockBuilder, Value};
pub use connection::Connection;
pub use failure::Failure;
pub use format::Column;
pub use link::Stream;

pub const PORT: u16 = 8471;
pub const TLS_PORT: u16 = 9471;
