//! Reaches PostgreSQL the way libpq does, from the same strings, variables and files.

mod connection;
mod copy;
mod parameters;
mod password_file;
mod pipe;
mod syntax;
mod target;
#[cfg(test)]
mod tests;
mod tls;
mod verifier;
mod wal_writer;
mod watchdog;

pub use connection::Connection;
pub use copy::{COPY_HEADER, copy_in};
pub use pipe::Pipe;
pub use target::Target;
pub use wal_writer::WalWaker;
pub use watchdog::{Backend, Watchdog};
