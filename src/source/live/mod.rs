//! A live IBM i, asked in SQL through its database host server or through Mapepire.

mod access_control;
mod area;
mod chain;
mod database;
mod entries;
mod failures;
mod host;
mod journal;
mod lobs;
mod login;
mod lost;
mod mapepire;
mod pace;
mod probes;
mod publish;
mod range_hashes;
mod record;
mod row;
mod settings;
mod slices;
mod start;
mod table;
#[cfg(test)]
mod tests;
mod tls;
mod transaction;
mod transport;

pub use chain::Receiver;
pub use entries::Limit;
pub use host::Host;
pub use journal::{LiveJournal, Polled};
pub use login::{Address, Login, Password, Server};
pub use pace::Pace;
pub use probes::{Outcome, Probe, probe};
pub use range_hashes::RangeQuery;
pub use settings::{CACHING, Minimizing};
pub use start::{Bookmark, Start};
pub use table::TableCopy;
pub use tls::{Fingerprint, Trust};
