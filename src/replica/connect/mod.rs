//! Reaches PostgreSQL the way libpq does, from the same strings, variables and files.

mod connection;
mod parameters;
mod password_file;
mod syntax;
mod target;
#[cfg(test)]
mod tests;
mod tls;
mod verifier;

pub use connection::Connection;
pub use target::Target;
