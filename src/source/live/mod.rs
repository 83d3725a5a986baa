//! A live IBM i, asked in SQL through a Mapepire server.

mod access_control;
mod area;
mod chain;
mod connection;
mod entries;
mod host;
mod journal;
mod lobs;
mod login;
mod publish;
mod record;
mod reply;
mod settings;
mod slices;
mod start;
mod table;
#[cfg(test)]
mod tests;
mod tls;

pub use chain::Receiver;
pub use entries::Limit;
pub use host::Host;
pub use journal::LiveJournal;
pub use login::{Address, Login, Password};
pub use settings::{CACHING, Minimizing};
pub use start::{Bookmark, Start};
pub use table::TableCopy;
pub use tls::{Fingerprint, Trust};
